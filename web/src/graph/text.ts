// How wide text is in the fonts that graph.css gives it, whichever typeface this machine has.

function ruler(font: string): (text: string) => number {
  const context = new OffscreenCanvas(1, 1).getContext("2d");
  if (context) context.font = `${font} system-ui, sans-serif`;
  return (text) => Math.ceil(context?.measureText(text).width ?? 0);
}

export const WIDTH_AS = { title: ruler("600 13.5px"), small: ruler("12px"), lit: ruler("600 12px") };

/** More letters than the widest card has room for. */
const PLENTY = 64;

/** Cuts the middle out, since names that are alike differ at one end or the other. */
export function fitted(text: string, font: keyof typeof WIDTH_AS, room: number): string {
  const letters = [...text];
  let cut = text;
  for (let kept = Math.min(letters.length - 1, PLENTY); kept > 2 && WIDTH_AS[font](cut) > room; kept--) {
    cut = [...letters.slice(0, kept >> 1), "…", ...letters.slice(-Math.ceil(kept / 2))].join("");
  }
  return cut;
}
