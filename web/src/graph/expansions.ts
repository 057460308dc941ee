// An opened side of an asset, as the address holds it: `<name` for upstream, `>name` for downstream.

export interface Expansion {
  asset: string;
  direction: "UPSTREAM" | "DOWNSTREAM";
}

/** How many neighbours one expansion shows. */
export const STEP = 10;

export const writeExpansion = ({ asset, direction }: Expansion): string =>
  (direction === "UPSTREAM" ? "<" : ">") + asset;

export function readExpansion(text: string): Expansion {
  return { asset: text.slice(1), direction: text.startsWith("<") ? "UPSTREAM" : "DOWNSTREAM" };
}
