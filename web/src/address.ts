// All of a view's state is in the query string, so every view has an address and Back works.

import { useMemo, useSyncExternalStore } from "react";

import type { Ref } from "./api/fragments";

export interface Address {
  /** What the page is about: an asset, a task, or one of the other pages. */
  asset?: string;
  task?: string;
  namespace?: string;
  page?: "browse" | "overview" | "reports" | "check" | "compare" | "changes";
  /** The tab within the page. */
  view?: string;
  /** The side panel, as `panel/Panel.tsx` reads it. */
  panel?: string;
  /** What the list is narrowed by, and the cursors of the pages turned. */
  q?: string;
  direction?: string;
  catalog?: string;
  schema?: string;
  domain?: string;
  after?: string;
  /** The graph: how far it reaches, what was opened and added, and the column followed. */
  depth?: string;
  open?: string;
  with?: string;
  level?: "columns";
  column?: string;
  indirect?: "yes";
  from?: string;
  to?: string;
  asOf?: string;
  /** The two columns that are compared, or the other version of a model. */
  a?: string;
  b?: string;
  /** How to read the SQL in `q` that is checked, with `catalog` and `schema`. */
  dialect?: string;
  output?: string;
}

const MOVED = "popstate";

const current = (): Address => Object.fromEntries(new URLSearchParams(location.search));

function subscribe(changed: () => void): () => void {
  addEventListener(MOVED, changed);
  return () => removeEventListener(MOVED, changed);
}

export function useAddress(): Address {
  const search = useSyncExternalStore(subscribe, () => location.search);
  return useMemo(() => Object.fromEntries(new URLSearchParams(search)), [search]);
}

export function href(address: Address): string {
  const given = Object.entries(address).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return given.length > 0 ? `?${new URLSearchParams(given).toString()}` : "./";
}

export function go(address: Address, how: "push" | "replace" = "push"): void {
  if (href(address) === href(current())) return;
  history[`${how}State`](null, "", href(address));
  dispatchEvent(new Event(MOVED));
}

/** Changes a part of the address, and keeps the rest. */
export function amend(part: Address, how?: "push" | "replace"): void {
  go({ ...current(), ...part }, how);
}

/** A list within one value. No name holds a line break. */
export const split = (list?: string): string[] => (list ? list.split("\n") : []);
export const join = (...items: string[]): string => items.join("\n");

export function addressOf(ref: Ref): Address {
  switch (ref.__typename) {
    case "Asset":
      return { asset: ref.name };
    case "Task":
      return { task: ref.name, namespace: ref.namespace };
    case "Column":
      return { asset: ref.asset.name, view: "graph", level: "columns", column: ref.fullName };
  }
}
