import { useEffect, useRef, useState } from "react";

import type { Drawing } from "./drawing";
import type { Layout, Problem } from "./layout";
import { sizesOf } from "./sizes";

export interface Placed {
  drawing: Drawing;
  layout: Layout;
  scene: string;
}

const start = () => new Worker(new URL("./layout.worker.ts", import.meta.url), { type: "module" });

/** Started with this module, so that it loads while the first answer is on its way. */
let idle: Worker | undefined = start();

/** Lays a drawing out off the main thread. Within one scene, what is already placed stays in place. */
export function useLayout(drawing: Drawing | undefined, scene: string): Placed | undefined {
  const [placed, setPlaced] = useState<Placed | Error>();
  const last = useRef<Placed>(undefined);
  useEffect(() => {
    if (!drawing) return;
    const worker = idle ?? start();
    idle = undefined;
    let isDone = false;
    worker.onerror = () => setPlaced(new Error("The graph could not be laid out."));
    worker.onmessage = ({ data: layout }: MessageEvent<Layout>) => {
      isDone = true;
      idle = worker;
      last.current = { drawing, layout, scene };
      setPlaced(last.current);
    };
    worker.postMessage({
      sizes: sizesOf(drawing),
      links: drawing.wires.map(({ from, to }) => [from, to]),
      kept: last.current?.scene === scene ? last.current.layout : undefined,
    } satisfies Problem);
    return () => {
      if (!isDone) worker.terminate();
    };
  }, [drawing, scene]);
  if (placed instanceof Error) throw placed;
  return placed;
}
