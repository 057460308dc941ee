import type { Wire } from "./drawing";

/** The wires that lead to a card or away from it, however far. */
export function trace(wires: Wire[], card: string): Set<Wire> {
  const follow = (near: "from" | "to", far: "from" | "to") => {
    const leaving = Map.groupBy(wires, (wire) => wire[near]);
    const reached = new Set([card]);
    // A set's iterator also visits what is added on the way.
    for (const id of reached) for (const wire of leaving.get(id) ?? []) reached.add(wire[far]);
    return wires.filter((wire) => reached.has(wire[near]));
  };
  return new Set([...follow("from", "to"), ...follow("to", "from")]);
}
