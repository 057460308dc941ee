// List mode: an asset's first level, both ways.

import type { ResultOf } from "gql.tada";
import { ArrowLeft, ArrowRight } from "lucide-react";
import type { ReactNode } from "react";

import { amend, useAddress } from "../address";
import { graphql } from "../api/client";
import { isRef, NodeRef, Paged, TaskRef } from "../api/fragments";
import { State } from "../ui/bits";
import { refField, timeField, typeField } from "../ui/fields";
import { words } from "../ui/kinds";
import { RefLink } from "../ui/links";
import { Narrow, PagedTable, useNarrowing, type Field } from "../ui/PagedTable";
import { Empty } from "../ui/states";

const NeighborFields = graphql(
  `
    fragment NeighborFields on Neighbor {
      direction
      lastSeen
      node {
        ...NodeRef
      }
      via {
        ...TaskRef
      }
      edge {
        assumed
        throughHidden
      }
    }
  `,
  [NodeRef, TaskRef],
);
type Neighbor = ResultOf<typeof NeighborFields>;

const FirstLevel = graphql(
  `
    query FirstLevel($name: String!, $direction: Direction, $text: String, $first: Int!, $after: String) {
      asset(name: $name) {
        neighbors(direction: $direction, text: $text, first: $first, after: $after) {
          totalCount
          pageInfo {
            ...Paged
          }
          nodes {
            ...NeighborFields
          }
        }
      }
    }
  `,
  [NeighborFields, Paged],
);

const DIRECTIONS = ["UPSTREAM", "DOWNSTREAM"] as const;
const ref = ({ node }: Neighbor) => (isRef(node) ? node : null);

/** What to say of a link besides its tasks. */
function remark({ edge, via, direction }: Neighbor): string {
  if (!edge) return direction === "UPSTREAM" ? "Writes it" : "Reads it";
  if (edge.throughHidden) return "Through hidden assets";
  if (edge.assumed) return "Assumed";
  return via.length === 0 ? "No task" : "";
}

const FIELDS: Field<Neighbor>[] = [
  {
    title: "Direction",
    text: ({ direction }) => words(direction),
    show: ({ direction }) => (
      <span className="line">
        {direction === "UPSTREAM" ? <ArrowLeft size={14} aria-hidden /> : <ArrowRight size={14} aria-hidden />}
        {words(direction)}
      </span>
    ),
  },
  refField("Name", ref),
  typeField(ref),
  {
    title: "Process",
    tight: "clip",
    text: (row) => [...row.via.map(({ name }) => name), remark(row)].filter(Boolean).join("; "),
    show: (row) => (
      <span className="chips">
        {row.via.map((task) => (
          <RefLink key={task.id} to={task} peek />
        ))}
        {remark(row) && <span className="muted">{remark(row)}</span>}
        {[row.node, ...row.via].some((task) => task.__typename === "Task" && task.lastRun?.state === "FAILED") && (
          <State of="FAILED" />
        )}
      </span>
    ),
  },
  timeField("Last update", ({ lastSeen }) => lastSeen),
];

export function Neighbors({ name }: { name: string }): ReactNode {
  const address = useAddress();
  const direction = DIRECTIONS.find((known) => known === address.direction);
  const text = useNarrowing();
  const tools = (
    <>
      <Narrow label="Search this list" />
      <select
        aria-label="Direction"
        value={direction ?? ""}
        onChange={({ target }) => amend({ direction: target.value, after: undefined })}
      >
        <option value="">Both directions</option>
        {DIRECTIONS.map((known) => (
          <option key={known} value={known}>
            {words(known)}
          </option>
        ))}
      </select>
    </>
  );
  return (
    <PagedTable
      name={`Lineage of ${name}`}
      tools={tools}
      document={FirstLevel}
      variables={{ name, direction, text }}
      page={({ asset }) => asset?.neighbors}
      fields={FIELDS}
      empty={
        text || direction ? (
          <Empty title="Nothing matches">Clear the search, or look both ways.</Empty>
        ) : (
          <Empty title="No lineage is known for it">No task that you may see has reported reading or writing it.</Empty>
        )
      }
    />
  );
}
