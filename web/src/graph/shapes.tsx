// A card and a wire, as React Flow's node and edge.

import { Handle, Position, type Edge, type EdgeProps, type Node, type NodeProps } from "@xyflow/react";
import { EyeOff } from "lucide-react";
import { memo, type KeyboardEvent, type ReactNode } from "react";

import { amend, go } from "../address";
import { Place } from "../ui/bits";
import { KindIcon } from "../ui/links";
import type { Badge, Card, Side } from "./drawing";
import { STEP } from "./expansions";
import { arrowAt, classes, type Route } from "./routes";
import { HEAD_MARGINS, labelOf } from "./sizes";
import { fitted } from "./text";

export type CardNode = Node<{ card: Card; chosen: boolean }, "card">;
export type WireEdge = Edge<{ route: Route; emphasis?: "chosen" | "traced" | "dim" }, "wire">;

const COMPACT = new Intl.NumberFormat("en", { notation: "compact" });

export const CardShape = memo(function CardShape({
  data: { card, chosen },
  width = 0,
}: NodeProps<CardNode>): ReactNode {
  const recentre = (event: KeyboardEvent) => {
    if (event.key !== "Enter" || !event.shiftKey) return;
    event.preventDefault();
    go(card.home);
  };
  const trouble = card.badges.some(({ tone }) => tone === "bad");
  return (
    <div
      className={classes(
        "card",
        card.centre && "centre",
        chosen && "chosen",
        card.dim && "dim",
        trouble && "failed",
        card.difference,
      )}
      data-name={card.name}
    >
      <Handle type="target" position={Position.Left} isConnectable={false} />
      <button
        className="head"
        title={`${card.look.label} ${card.name}`}
        onKeyDown={recentre}
        onDoubleClick={() => go(card.home)}
        onClick={({ detail }) => detail < 2 && (card.panel ? amend({ panel: card.panel }) : go(card.home))}
      >
        <KindIcon look={card.look} size={17} />
        <span className="names">
          <span className="title">{fitted(card.title, "title", width - HEAD_MARGINS)}</span>
          <span className="line">
            <Place of={card.place} />
            <Badges of={card.badges} />
          </span>
        </span>
      </button>
      {card.rows.map((row) => (
        <button
          key={row.id}
          className={classes("row", row.look && "task", row.lit && "lit")}
          title={row.text}
          onClick={() => amend(row.click)}
        >
          {row.look && <KindIcon look={row.look} size={12} />}
          <span className="clip">
            <bdi>{row.text}</bdi>
          </span>
          <Badges of={row.badges ?? []} />
        </button>
      ))}
      {card.upstream && <Beyond side={card.upstream} way="upstream" of={card.title} />}
      {card.downstream && <Beyond side={card.downstream} way="downstream" of={card.title} />}
      <Handle type="source" position={Position.Right} isConnectable={false} />
    </div>
  );
});

function Badges({ of }: { of: Badge[] }): ReactNode {
  return of.map(({ text, tone, title }) => (
    <span key={text} className={classes("chip", tone)} title={title}>
      {text}
    </span>
  ));
}

function Beyond({ side: { more, hidden, click }, way, of }: { side: Side; way: string; of: string }): ReactNode {
  const label = `${more.toLocaleString("en")} more ${way} of ${of}`;
  const secret = `There is more ${way} that you may not see`;
  return (
    <span className={`beyond ${way}`}>
      {more > 0 && (
        <button
          className={more > STEP ? "primary" : undefined}
          aria-label={label}
          title={label}
          onClick={() => amend(click)}
        >
          +{COMPACT.format(more)}
          {more > STEP && " more"}
        </button>
      )}
      {hidden && (
        <span role="img" aria-label={secret} title={secret}>
          <EyeOff size={12} />
        </span>
      )}
    </span>
  );
}

export const WireShape = memo(function WireShape({ data }: EdgeProps<WireEdge>): ReactNode {
  if (!data) return null;
  const { wire, path, end, look } = data.route;
  return (
    <g className={classes(look, data.emphasis)}>
      <title>{wire.description}</title>
      <path className="grip" d={path} />
      <path className="stroke" d={path} />
      <path className="arrow" d={arrowAt(end)} />
      {wire.label && (
        <text x={end.x - 4} y={end.y - 5}>
          {labelOf(wire.label)}
        </text>
      )}
    </g>
  );
});
