import { useState, type ReactNode } from "react";

import { Refusal, write } from "../api/client";
import type { AssetRef, ColumnRef, Ref } from "../api/fragments";
import { Finder } from "../ui/Finder";
import { Edit, Reason, type Values } from "./forms";
import { AddEdge } from "./mutations";

const nameOf = (ref: Ref) => (ref.__typename === "Column" ? ref.fullName : ref.name);

/** Adds an edge into an asset or a column, by hand. */
export function AddSource({ to }: { to: AssetRef | ColumnRef }): ReactNode {
  const [from, setFrom] = useState<Ref>();
  const save = async (values: Values) => {
    if (!from) throw new Refusal("Search for the source, and pick it.");
    await write(AddEdge, { from: nameOf(from), to: nameOf(to), reason: values("reason") });
    setFrom(undefined);
  };
  return (
    <Edit label="Add a source" verb="Add the edge" save={save}>
      <Finder label="Find the source" only={to.__typename} chosen={from && nameOf(from)} onPick={setFrom} />
      <Reason />
    </Edit>
  );
}
