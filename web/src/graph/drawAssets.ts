// A neighbourhood as a drawing, with the route of a column lit if one is followed.

import { join, split, type Address } from "../address";
import { count, lookOf, words } from "../ui/kinds";
import {
  cardOf,
  plainWire,
  runBadges,
  unique,
  type Badge,
  type Card,
  type Drawing,
  type Row,
  type Side,
  type Wire,
} from "./drawing";
import { STEP, writeExpansion, type Expansion } from "./expansions";
import { edgesOn, type Centre, type DrawnColumn, type Followed, type Member } from "./queries";

const SHORT_LIST = 12;

export function drawAssets(centre: Centre, route: Followed | null, open?: string): Drawing {
  const { members, edges } = centre.neighborhood;
  const lit =
    route && Map.groupBy([route, ...edgesOn(route).flatMap(({ from, to }) => [from, to])], ({ asset }) => asset.key);
  const cards = new Map<string, Card>();
  // Beside a route, offers of other assets would only crowd the expressions.
  const offer = (beyond: Member["upstream"], expansion: Expansion) =>
    side(route ? { ...beyond, more: 0 } : beyond, expansion, open);
  for (const member of members) {
    const { asset } = member;
    const isCentre = asset.key === centre.key;
    const card = cardOf(asset);
    const columns = isCentre ? centre.allColumns : asset.columns;
    // Beside a route, only a short list is kept to pick another column from.
    const isListed = !lit || (isCentre && (columns?.totalCount ?? 0) <= SHORT_LIST);
    cards.set(asset.key, {
      ...card,
      centre: isCentre,
      dim: lit ? !lit.has(asset.key) : false,
      badges: badgesOf(asset),
      rows: columns
        ? columnRows(
            asset.id,
            isListed ? columns : { totalCount: isCentre ? columns.totalCount : 0, nodes: [] },
            lit?.get(asset.key) ?? [],
          )
        : taskRows(asset),
      home: { ...card.home, level: columns && "columns" },
      upstream: offer(member.upstream, { asset: asset.name, direction: "UPSTREAM" }),
      downstream: offer(member.downstream, { asset: asset.name, direction: "DOWNSTREAM" }),
    });
  }

  const columnWires = route ? drawRoute(route).filter(({ from, to }) => cards.has(from) && cards.has(to)) : [];
  const followed = new Set(columnWires.map(({ from, to }) => `${from} ${to}`));
  const wires = edges.flatMap((edge): Wire[] => {
    const [from, to] = [cards.get(edge.from.key), cards.get(edge.to.key)];
    if (!from || !to || followed.has(`${from.id} ${to.id}`)) return [];
    const stroke = edge.throughHidden
      ? "hidden"
      : edge.assumed
        ? "assumed"
        : edge.flows.nodes[0]?.author
          ? "manual"
          : "plain";
    const wire = plainWire(from, to);
    const description =
      wire.description +
      { hidden: ", through hidden assets", assumed: ", assumed", manual: ", added by hand", plain: "" }[stroke];
    return [{ ...wire, stroke, description, dim: route !== null, panel: join("edge", from.name, to.name) }];
  });
  for (const { asset, readingTasks } of centre.allColumns ? [] : members) {
    for (const reader of readingTasks.map(cardOf)) {
      cards.set(reader.id, reader);
      wires.push(plainWire(cardOf(asset), reader));
    }
  }
  return { cards: [...cards.values()], wires: [...wires, ...columnWires] };
}

function badgesOf(asset: Member["asset"]): Badge[] {
  const [gap] = asset.upstream.gaps.nodes;
  const badges: Badge[] = [];
  if (asset.health === "FAILED") badges.push({ text: "Failed", tone: "bad" });
  if (asset.health === "STALE") badges.push({ text: "Stale", tone: "warn" });
  if (asset.droppedAt) badges.push({ text: "Dropped", tone: "warn" });
  if (gap) badges.push({ text: "Gap", tone: "warn", title: gap.message });
  return badges;
}

/** A few more open at once; many are offered in the side panel, to search. */
function side({ more, hidden }: Member["upstream"], expansion: Expansion, open?: string): Side {
  const text = writeExpansion(expansion);
  return { more, hidden, click: more > STEP ? { panel: join("more", text) } : { open: join(...split(open), text) } };
}

function taskRows({ id, producers }: Member["asset"]): Row[] {
  const rows = producers.nodes.map((task) => ({
    id: task.key,
    text: task.name,
    look: lookOf(task),
    badges: runBadges(task),
    click: { panel: task.id },
  }));
  return [...rows, ...restRow(producers.totalCount - rows.length, "more task", { panel: id })];
}

function columnRows(asset: string, listed: Centre["allColumns"], lit: DrawnColumn[]): Row[] {
  const rows = unique([...(listed?.nodes ?? []), ...lit], ({ key }) => key).map((column): Row => ({
    id: column.key,
    text: column.name,
    badges: column.classifications.map((item) => ({ text: item.class + (item.uncertain ? "?" : ""), tone: "class" })),
    lit: lit.some(({ key }) => key === column.key),
    click: { column: column.fullName, panel: column.id },
  }));
  return [...rows, ...restRow((listed?.totalCount ?? 0) - rows.length, "more column", { panel: asset })];
}

function restRow(left: number, noun: string, click: Address): Row[] {
  return left > 0 ? [{ id: "rest", text: `${count(left, noun)}…`, click }] : [];
}

function drawRoute(route: Followed): Wire[] {
  const labelled = new Set<string>();
  const idOf = ({ from, to, kind }: ReturnType<typeof edgesOn>[number]) => `${from.key} ${to.key} ${kind}`;
  // The edges into one column end at one point, which has room for one label: a direct edge's, if there is one.
  const edges = unique(edgesOn(route), idOf).sort((a, b) => a.kind.localeCompare(b.kind));
  const made = new Set(edges.filter(({ kind }) => kind === "DIRECT").map(({ to }) => to.key));
  return edges.map((edge) => {
    const { from, to, kind, transform, expression } = edge;
    const how = edge.throughHidden
      ? "hidden steps"
      : (expression ?? (kind === "INDIRECT" && transform !== "UNKNOWN" ? words(transform).toLowerCase() : undefined));
    const label = labelled.has(to.key) || (kind === "INDIRECT" && made.has(to.key)) ? undefined : how;
    if (label) labelled.add(to.key);
    return {
      id: idOf(edge),
      from: from.asset.key,
      to: to.asset.key,
      fromRow: from.key,
      toRow: to.key,
      stroke: edge.throughHidden ? "hidden" : kind === "DIRECT" ? "direct" : "indirect",
      description: `${from.fullName} to ${to.fullName}, ${kind.toLowerCase()}${how ? `: ${how}` : ""}`,
      label,
      panel: to.id,
    };
  });
}
