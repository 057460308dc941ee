// Places cards, upstream to the left. It runs in a worker, so it knows only sizes and links.

import dagre, { type EdgeLabel, type GraphLabel, type NodeLabel } from "@dagrejs/dagre";

export interface Point {
  x: number;
  y: number;
}

export interface Box extends Point {
  height: number;
}

export interface Problem {
  heights: Map<string, number>;
  links: [string, string][];
  width: number;
  /** Between two ranks. */
  gap: number;
  /** What is on screen, and is to stay where it is. */
  kept?: Layout;
}

export interface Layout {
  boxes: Map<string, Box>;
  /** Where a link passes the ranks between its ends, by `from to`. */
  lanes: Map<string, Point[]>;
  /** The number of the cycle that a card is on. */
  cycles: Map<string, number>;
}

type Graph = InstanceType<typeof dagre.graphlib.Graph<GraphLabel, NodeLabel, EdgeLabel>>;

const SPACING = 20;

export function layOut(problem: Problem): Layout {
  const graph: Graph = new dagre.graphlib.Graph();
  graph.setGraph({ rankdir: "LR", nodesep: SPACING, edgesep: 8, ranksep: problem.gap });
  for (const [id, height] of problem.heights) graph.setNode(id, { width: problem.width, height });
  for (const [from, to] of problem.links) if (from !== to) graph.setEdge(from, to, {});
  const rings = dagre.graphlib.alg.tarjan(graph).filter((ring) => ring.length > 1);
  const cycles = new Map(rings.flatMap((ring, number) => ring.map((id) => [id, number] as const)));
  return { cycles, ...(problem.kept ? extend(graph, problem, problem.kept) : afresh(graph, problem)) };
}

function afresh(graph: Graph, { width }: Problem): Omit<Layout, "cycles"> {
  dagre.layout(graph);
  const boxes = new Map<string, Box>();
  for (const id of graph.nodes()) {
    const { x = 0, y = 0, height } = graph.node(id);
    boxes.set(id, { x: x - width / 2, y: y - height / 2, height });
  }
  // Between its ends, a link's points are in turn between two ranks and within one.
  const within = (points: Point[]) => points.slice(1, -1).filter((_, index) => index % 2 === 1);
  return {
    boxes,
    lanes: new Map(graph.edges().map((edge) => [`${edge.v} ${edge.w}`, within(graph.edge(edge).points ?? [])])),
  };
}

/** Puts each new card beside a neighbour, in the nearest free place. */
function extend(graph: Graph, { heights, width, gap }: Problem, kept: Layout): Omit<Layout, "cycles"> {
  const boxes = new Map([...kept.boxes].filter(([id, box]) => (heights.get(id) ?? Infinity) <= box.height));
  const place = (id: string, near: Point) => {
    const height = heights.get(id) ?? 0;
    const rank = [...boxes.values()].filter((box) => Math.abs(box.x - near.x) < width);
    const isFree = (y: number) =>
      rank.every((box) => y + height + SPACING <= box.y + 0.5 || y >= box.y + box.height + SPACING - 0.5);
    const choices = [near.y, ...rank.flatMap((box) => [box.y + box.height + SPACING, box.y - height - SPACING])];
    const y = choices.sort((a, b) => Math.abs(a - near.y) - Math.abs(b - near.y)).find(isFree) ?? near.y;
    boxes.set(id, { x: near.x, y, height });
  };
  for (const [id, box] of kept.boxes) if (heights.has(id) && !boxes.has(id)) place(id, box);
  // A map's iterator also visits what is added on the way.
  for (const [id, { x, y }] of boxes) {
    for (const next of graph.predecessors(id) ?? []) if (!boxes.has(next)) place(next, { x: x - width - gap, y });
    for (const next of graph.successors(id) ?? []) if (!boxes.has(next)) place(next, { x: x + width + gap, y });
  }
  for (const id of heights.keys()) if (!boxes.has(id)) place(id, { x: 0, y: 0 });
  return { boxes, lanes: kept.lanes };
}
