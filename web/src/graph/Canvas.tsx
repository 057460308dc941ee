// Any drawing, to pan, zoom, search and export.

import "@xyflow/react/dist/base.css";
import "../styles/graph.css";

import { Background, MiniMap, ReactFlow, ReactFlowProvider, useReactFlow, useStore, useStoreApi } from "@xyflow/react";
import { Maximize, Minus, Plus, WandSparkles } from "lucide-react";
import { useEffect, useMemo, useRef, useState, type ReactNode } from "react";

import { amend, useAddress } from "../address";
import { useAction } from "../api/client";
import { Failure, Loading } from "../ui/states";
import { CARD_WIDTH, heightOf, type Card, type Drawing } from "./drawing";
import { Legend } from "./Legend";
import { boundsOf, exportPicture } from "./picture";
import { routesOf } from "./routes";
import { CardShape, WireShape, type CardNode, type WireEdge } from "./shapes";
import { useLayout, type Placed } from "./useLayout";

const NODE_TYPES = { card: CardShape };
const EDGE_TYPES = { wire: WireShape };
/** Smaller than this, the words cannot be read, so a large graph opens on its centre instead of whole. */
const LEGIBLE = 0.72;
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
  const placed = useLayout(drawing, `${scene} ${tidied}`);
  const { panel } = useAddress();
  const flow = useReactFlow();
  const area = useRef<HTMLDivElement>(null);
  const nodes = useMemo(() => (placed ? nodesOf(placed, panel, found) : []), [placed, panel, found]);
  const edges = useMemo(() => (placed ? edgesOf(placed, panel) : []), [placed, panel]);
  const exporting = useAction(async (format: "svg" | "png") => {
    if (placed && area.current) await exportPicture(placed, area.current, name, format);
  });
  useOpeningView(placed);
  useKeptInSight(nodes.find(({ data }) => panel !== undefined && data.card.panel === panel)?.position.x);

  const show = (card: Card | undefined) => {
    setFound(card?.id);
    const box = card && placed?.layout.boxes.get(card.id);
    if (box)
      void flow.setCenter(box.x + CARD_WIDTH / 2, box.y + box.height / 2, {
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
      <div className="canvas" ref={area} aria-busy={!error && (!placed || placed.drawing !== drawing)}>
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
          onEdgeClick={(_, { data }) => data?.route.wire.panel && amend({ panel: data.route.wire.panel })}
        >
          <Background gap={20} />
          {nodes.length > 8 && (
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
              onClick={() => placed && void flow.fitBounds(boundsOf(placed), { padding: 0.02 })}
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
    const size = { width: CARD_WIDTH, height: heightOf(card) };
    return {
      id: card.id,
      type: "card",
      position: layout.boxes.get(card.id) ?? { x: 0, y: 0 },
      ...size,
      measured: size,
      data: { card, chosen: card.id === found || (panel !== undefined && card.panel === panel) },
    };
  });
}

function edgesOf(placed: Placed, panel?: string): WireEdge[] {
  return routesOf(placed).map((route) => {
    const { id, from, to, description } = route.wire;
    const chosen = panel !== undefined && route.wire.panel === panel;
    return { id, type: "wire", source: from, target: to, ariaLabel: description, data: { route, chosen } };
  });
}

/** Fits each new scene, or as much around its centre as can be read. */
function useOpeningView(placed: Placed | undefined): void {
  const flow = useReactFlow();
  const store = useStoreApi();
  const opened = useRef<string>(undefined);
  useEffect(() => {
    if (!placed || opened.current === placed.scene) return;
    opened.current = placed.scene;
    const { width, height } = store.getState();
    const bounds = boundsOf(placed);
    const zoom = Math.min(1, Math.max(LEGIBLE, Math.min(width / bounds.width, height / bounds.height)));
    const centre = placed.layout.boxes.get(placed.drawing.cards.find((card) => card.centre)?.id ?? "") ?? bounds;
    // As near the centre as leaves no empty margin.
    const along = (wanted: number, start: number, length: number, room: number) =>
      length <= room ? start + length / 2 : Math.min(Math.max(wanted, start + room / 2), start + length - room / 2);
    const x = along(centre.x + CARD_WIDTH / 2, bounds.x, bounds.width, width / zoom);
    void flow.setCenter(x, along(centre.y + centre.height / 2, bounds.y, bounds.height, height / zoom), { zoom });
  }, [placed, flow, store]);
}

/** The side panel narrows the canvas, and must not cover the card that it describes. */
function useKeptInSight(left: number | undefined): void {
  const flow = useReactFlow();
  const width = useStore((state) => state.width);
  useEffect(() => {
    if (left === undefined) return;
    const { x, y, zoom } = flow.getViewport();
    const covered = x + (left + CARD_WIDTH) * zoom - width;
    // Not at once, so that a double click's second half still finds the card.
    const timer = setTimeout(
      () => covered > 0 && void flow.setViewport({ x: x - covered - 40, y, zoom }, { duration: 200 }),
      400,
    );
    return () => clearTimeout(timer);
  }, [left, width, flow]);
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
