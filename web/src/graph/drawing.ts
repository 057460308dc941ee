// What is on the canvas, whichever question it answers. The screen and the exported picture both draw from this.

import { addressOf, type Address } from "../address";
import type { AssetRef, TaskRef } from "../api/fragments";
import { lookOf, placeOf, titleOf, type Look } from "../ui/kinds";

/** How something differs between an earlier time and now. */
export type Difference = "added" | "removed" | "changed";

export interface Badge {
  text: string;
  tone?: "bad" | "warn" | "class" | Difference;
  title?: string;
}

/** A line under a card's head: a task that writes it, or a column. */
export interface Row {
  id: string;
  text: string;
  look?: Look;
  badges?: Badge[];
  lit?: boolean;
  /** What a click changes in the address. */
  click: Address;
}

/** What is not drawn on one side of a card. */
export interface Side {
  more: number;
  hidden: boolean;
  click: Address;
}

export interface Card {
  id: string;
  look: Look;
  title: string;
  place: string;
  name: string;
  badges: Badge[];
  rows: Row[];
  upstream?: Side;
  downstream?: Side;
  centre?: boolean;
  dim?: boolean;
  difference?: Difference;
  /** What a click shows in the side panel. */
  panel?: string;
  /** Where a double click leads. */
  home: Address;
}

export type Stroke = "plain" | "assumed" | "hidden" | "manual" | "direct" | "indirect";

export interface Wire {
  id: string;
  from: string;
  to: string;
  fromRow?: string;
  toRow?: string;
  stroke: Stroke;
  /** For those who cannot see it. */
  description: string;
  label?: string;
  dim?: boolean;
  difference?: Difference;
  panel?: string;
}

export interface Drawing {
  cards: Card[];
  wires: Wire[];
}

export function runBadges(task: TaskRef): Badge[] {
  return task.lastRun?.state === "FAILED" ? [{ text: "Failed", tone: "bad" }] : [];
}

export function cardOf(ref: AssetRef | TaskRef): Card {
  return {
    id: ref.key,
    look: lookOf(ref),
    title: titleOf(ref),
    place: placeOf(ref),
    name: ref.name,
    badges: ref.__typename === "Task" ? runBadges(ref) : [],
    rows: [],
    panel: ref.id,
    home: { ...addressOf(ref), view: "graph" },
  };
}

export function plainWire(from: Pick<Card, "id" | "title">, to: Pick<Card, "id" | "title">): Wire {
  return {
    id: `${from.id} ${to.id}`,
    from: from.id,
    to: to.id,
    stroke: "plain",
    description: `${from.title} to ${to.title}`,
  };
}

export function unique<Item>(items: Item[], key: (item: Item) => string): Item[] {
  return [...new Map(items.map((item) => [key(item), item])).values()];
}
