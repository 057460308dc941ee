// Any drawing, to pan, zoom, search and export.

import "@xyflow/react/dist/base.css";
import "../styles/graph.css";

import { Background, MiniMap, Position, ReactFlow, ReactFlowProvider, useReactFlow } from "@xyflow/react";
import { Maximize, Minus, Plus, WandSparkles } from "lucide-react";
import { useMemo, useRef, useState, type ReactNode } from "react";

import { amend, useAddress } from "../address";
import { useAction } from "../api/client";
import { Failure, Loading } from "../ui/states";
import type { Card, Drawing } from "./drawing";
import { Legend } from "./Legend";
import { exportPicture } from "./picture";
import { routesOf, type Route } from "./routes";
import { CardShape, WireShape, type CardNode, type WireEdge } from "./shapes";
import { heightOf } from "./sizes";
import { trace } from "./trace";
import { useLayout, type Placed } from "./useLayout";
import { boundsOf, useFollowFocus, useIsAllInSight, useKeptInSight, useOpeningView, withControls } from "./viewport";

const NODE_TYPES = { card: CardShape };
const EDGE_TYPES = { wire: WireShape };
/** With more cards than this, only those in sight are in the document. */
const MANY = 80;

interface Props {
  /** Undefined while the next one loads. It must keep its identity while it is unchanged. */
  drawing: Drawing | undefined;
  /** When this changes, the drawing is laid out afresh and fitted. */
  scene: string;
  name: string;
  tools?: ReactNode;
  error: Error | null;
  notes?: ReactNode;
}

export function Canvas(props: Props): ReactNode {
  return (
    <ReactFlowProvider>
      <Board {...props} />
    </ReactFlowProvider>
  );
}

function Board({ drawing, scene, name, tools, error, notes }: Props): ReactNode {
  const [tidied, setTidied] = useState(0);
  const [found, setFound] = useState<string>();
  const [pointed, setPointed] = useState<string>();
  const placed = useLayout(drawing, `${scene} ${tidied}`);
  const { panel } = useAddress();
  const flow = useReactFlow();
  const area = useRef<HTMLDivElement>(null);
  const nodes = useMemo(() => (placed ? nodesOf(placed, panel, found) : []), [placed, panel, found]);
  const chosen = nodes.find(({ data }) => panel !== undefined && data.card.panel === panel)?.id;
  const traced = nodes.find(({ id }) => id === pointed)?.id ?? chosen;
  const routes = useMemo(() => (placed ? routesOf(placed) : []), [placed]);
  const edges = useMemo(() => edgesOf(routes, panel, traced), [routes, panel, traced]);
  const isAllInSight = useIsAllInSight(useMemo(() => placed && boundsOf(placed, 0), [placed]));
  const followFocus = useFollowFocus();
  const exporting = useAction(async (format: "svg" | "png") => {
    if (placed && area.current) await exportPicture(placed, area.current, name, format);
  });
  useOpeningView(placed);
  const described =
    chosen ?? placed?.drawing.cards.find(({ rows }) => panel && rows.some(({ click }) => click.panel === panel))?.id;
  useKeptInSight(placed?.layout.boxes.get(described ?? ""));

  const show = (card: Card | undefined) => {
    setFound(card?.id);
    const box = card && placed?.layout.boxes.get(card.id);
    if (box)
      void flow.setCenter(box.x + box.width / 2, box.y + Math.min(box.height / 2, 100), {
        zoom: Math.max(flow.getZoom(), 0.9),
        duration: 200,
      });
  };
  return (
    <div className="board">
      <div className="toolbar">
        {tools}
        <FindCard cards={placed?.drawing.cards ?? []} show={show} />
        <span className="group">
          <button aria-label="Export as PNG" title="Export as PNG" onClick={() => exporting.mutate("png")}>
            PNG
          </button>
          <button aria-label="Export as SVG" title="Export as SVG" onClick={() => exporting.mutate("svg")}>
            SVG
          </button>
        </span>
      </div>
      {notes}
      <Failure error={error ?? exporting.error} />
      <div
        className="canvas"
        ref={area}
        onFocus={followFocus}
        aria-busy={!error && (!placed || placed.drawing !== drawing)}
      >
        <ReactFlow<CardNode, WireEdge>
          nodes={nodes}
          edges={edges}
          nodeTypes={NODE_TYPES}
          edgeTypes={EDGE_TYPES}
          minZoom={0.03}
          maxZoom={1.75}
          nodesDraggable={false}
          nodesConnectable={false}
          nodesFocusable={false}
          edgesFocusable={false}
          elementsSelectable={false}
          zoomOnDoubleClick={false}
          onlyRenderVisibleElements={nodes.length > MANY}
          attributionPosition="top-right"
          onPointerOver={({ target }) =>
            setPointed((target as Element).closest<HTMLElement>(".react-flow__node")?.dataset.id)
          }
          onPointerLeave={() => setPointed(undefined)}
          onEdgeClick={(_, { data }) => data?.route.wire.panel && amend({ panel: data.route.wire.panel })}
        >
          <Background gap={20} />
          {!isAllInSight && (
            <MiniMap<CardNode>
              pannable
              zoomable
              ariaLabel="Minimap"
              style={{ width: 150, height: 90 }}
              nodeClassName={({ data }) => (data.card.centre ? "centre" : "")}
            />
          )}
        </ReactFlow>
        {!placed && !error && <Loading />}
        <div className="corner">
          <span className="group">
            <button aria-label="Zoom in" title="Zoom in" onClick={() => void flow.zoomIn()}>
              <Plus size={14} />
            </button>
            <button aria-label="Zoom out" title="Zoom out" onClick={() => void flow.zoomOut()}>
              <Minus size={14} />
            </button>
            <button
              aria-label="Fit"
              title="Fit everything"
              onClick={() => placed && void flow.fitBounds(withControls(boundsOf(placed)), { padding: 0.02 })}
            >
              <Maximize size={14} />
            </button>
            <button aria-label="Tidy" title="Lay out afresh" onClick={() => setTidied(tidied + 1)}>
              <WandSparkles size={14} />
            </button>
          </span>
          {placed && <Legend drawing={placed.drawing} />}
        </div>
      </div>
    </div>
  );
}

function nodesOf({ drawing, layout }: Placed, panel?: string, found?: string): CardNode[] {
  return drawing.cards.map((card) => {
    const { x = 0, y = 0, width = 0 } = layout.boxes.get(card.id) ?? {};
    const size = { width, height: heightOf(card) };
    return {
      id: card.id,
      type: "card",
      position: { x, y },
      ...size,
      measured: size,
      // Given these, React Flow need not draw every card once to find them.
      handles: [
        { type: "target", position: Position.Left, x: 0, y: 0 },
        { type: "source", position: Position.Right, x: width, y: 0 },
      ],
      data: { card, chosen: card.id === found || (panel !== undefined && card.panel === panel) },
    };
  });
}

function edgesOf(routes: Route[], panel?: string, card?: string): WireEdge[] {
  const wires = routes.map(({ wire }) => wire);
  // A column's route is already a trace, and a finer one.
  const traced = card !== undefined && !wires.some(({ toRow }) => toRow) ? trace(wires, card) : undefined;
  return routes.map((route) => {
    const { id, from, to, description } = route.wire;
    const isChosen = panel !== undefined && route.wire.panel === panel;
    const emphasis = isChosen ? "chosen" : traced && (traced.has(route.wire) ? "traced" : "dim");
    return { id, type: "wire", source: from, target: to, ariaLabel: description, data: { route, emphasis } };
  });
}

/** Enter goes on to the next match. */
function FindCard({ cards, show }: { cards: Card[]; show: (card: Card | undefined) => void }): ReactNode {
  const [{ text, turn }, setSearch] = useState({ text: "", turn: 0 });
  const matching = (text: string) =>
    text ? cards.filter((card) => `${card.name} ${card.title}`.toLowerCase().includes(text.toLowerCase())) : [];
  const search = (text: string, turn: number) => {
    setSearch({ text, turn });
    const matches = matching(text);
    show(matches[turn % matches.length]);
  };
  const matches = matching(text).length;
  return (
    <span className="line end">
      <span className="muted" role="status">
        {text && (matches > 0 ? `${(turn % matches) + 1} of ${matches}` : "Not on the canvas")}
      </span>
      <input
        type="search"
        aria-label="Find a node"
        placeholder="Find a node"
        value={text}
        onChange={({ target }) => search(target.value, 0)}
        onKeyDown={({ key }) => key === "Enter" && search(text, turn + 1)}
      />
    </span>
  );
}
