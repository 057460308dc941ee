// What part of a drawing is in sight.

import { useReactFlow, useStore, useStoreApi } from "@xyflow/react";
import { useEffect, useLayoutEffect, useRef, type FocusEvent } from "react";

import type { Box } from "./layout";
import type { Placed } from "./useLayout";

const MARGIN = 44;
/** Smaller than this, the words cannot be read, so a large graph opens on its centre instead of whole. */
const LEGIBLE = 0.72;
/** Down to this the titles can be made out, and seeing all of a graph is worth more than its small print. */
const WHOLE = 0.55;

export function boundsOf({ layout }: Placed, margin = MARGIN): Box {
  const boxes = layout.boxes.size > 0 ? [...layout.boxes.values()] : [{ x: 0, y: 0, width: 0, height: 0 }];
  const x = Math.min(...boxes.map((box) => box.x)) - margin;
  const y = Math.min(...boxes.map((box) => box.y)) - margin;
  const right = Math.max(...boxes.map((box) => box.x + box.width)) + margin;
  return { x, y, width: right - x, height: Math.max(...boxes.map((box) => box.y + box.height)) + margin - y };
}

/** With room below for the buttons that lie over the canvas. */
export const withControls = (bounds: Box): Box => ({ ...bounds, height: bounds.height + MARGIN });

/** Fits each new scene, or as much around its centre as can be read. */
export function useOpeningView(placed: Placed | undefined): void {
  const flow = useReactFlow();
  const store = useStoreApi();
  const opened = useRef<string>(undefined);
  useLayoutEffect(() => {
    if (!placed || opened.current === placed.scene) return;
    opened.current = placed.scene;
    const { width, height } = store.getState();
    const bounds = withControls(boundsOf(placed));
    const fitting = Math.min(1, width / bounds.width, height / bounds.height);
    const zoom = fitting >= WHOLE ? fitting : LEGIBLE;
    const centre = placed.layout.boxes.get(placed.drawing.cards.find((card) => card.centre)?.id ?? "") ?? bounds;
    // As near the centre as leaves no empty margin.
    const along = (wanted: number, start: number, length: number, room: number) =>
      length <= room ? start + length / 2 : Math.min(Math.max(wanted, start + room / 2), start + length - room / 2);
    const x = along(centre.x + centre.width / 2, bounds.x, bounds.width, width / zoom);
    // A card that is too tall to see whole shows its head.
    const middle = centre.y + Math.min(centre.height / 2, height / zoom / 4);
    void flow.setCenter(x, along(middle, bounds.y, bounds.height, height / zoom), { zoom });
  }, [placed, flow, store]);
}

/** The side panel narrows the canvas, and must not cover the card that it describes. */
export function useKeptInSight(box: Box | undefined): void {
  const flow = useReactFlow();
  const width = useStore((state) => state.width);
  const right = box && box.x + box.width;
  useEffect(() => {
    if (right === undefined) return;
    // Not at once, so that a double click's second half still finds the card.
    const timer = setTimeout(() => {
      const { x, y, zoom } = flow.getViewport();
      const covered = x + right * zoom - width;
      if (covered > 0) void flow.setViewport({ x: x - covered - MARGIN, y, zoom }, { duration: 200 });
    }, 400);
    return () => clearTimeout(timer);
  }, [right, width, flow]);
}

export function useIsAllInSight(cards: Box | undefined): boolean {
  return useStore(({ transform: [left, top, zoom], width, height }) => {
    if (!cards) return true;
    const [x, y] = [left + cards.x * zoom, top + cards.y * zoom];
    return x >= 0 && y >= 0 && x + cards.width * zoom <= width && y + cards.height * zoom <= height;
  });
}

/** Brings what the Tab key has reached into sight. */
export function useFollowFocus(): (event: FocusEvent<HTMLElement>) => void {
  const flow = useReactFlow();
  return ({ target, currentTarget }) => {
    if (!target.matches(".card :focus-visible")) return;
    // The browser has scrolled to it, which a canvas that pans must not keep.
    for (let around = target.parentElement; around; around = around.parentElement) around.scrollTo(0, 0);
    const [own, canvas] = [target.getBoundingClientRect(), currentTarget.getBoundingClientRect()];
    if (own.left >= canvas.left && own.right <= canvas.right && own.top >= canvas.top && own.bottom <= canvas.bottom)
      return;
    const { x, y } = flow.screenToFlowPosition({ x: own.x + own.width / 2, y: own.y + own.height / 2 });
    void flow.setCenter(x, y, { zoom: flow.getZoom() });
  };
}
