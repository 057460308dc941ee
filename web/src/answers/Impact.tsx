// What a change to an asset, or to one of its columns, would reach, and whom to tell.

import type { ResultOf } from "gql.tada";
import type { ReactNode } from "react";

import { amend, useAddress } from "../address";
import { graphql, useData } from "../api/client";
import { AssetRef, Gap, Paged, TaskRef } from "../api/fragments";
import { Chips } from "../ui/bits";
import { listField, refField, typeField } from "../ui/fields";
import { count, words } from "../ui/kinds";
import { Link, RefLink } from "../ui/links";
import { PagedTable, type Field } from "../ui/PagedTable";
import { Empty, Unknowns } from "../ui/states";

const ImpactFields = graphql(
  `
    fragment ImpactFields on Impact {
      owners
      reachesHidden
      tasks(first: 100) {
        totalCount
        nodes {
          ...TaskRef
        }
      }
      gaps(first: 20) {
        totalCount
        nodes {
          ...Gap
        }
      }
      affected(first: $first, after: $after) {
        totalCount
        pageInfo {
          ...Paged
        }
        nodes {
          depth
          columns {
            name
          }
          asset {
            ...AssetRef
            tier
            owners
          }
        }
      }
    }
  `,
  [AssetRef, Gap, Paged, TaskRef],
);
type Reached = ResultOf<typeof ImpactFields>;
type Affected = Reached["affected"]["nodes"][number];

const OfAsset = graphql(
  `
    query OfAsset($name: String!, $first: Int!, $after: String) {
      start: asset(name: $name) {
        impact {
          ...ImpactFields
        }
      }
    }
  `,
  [ImpactFields],
);

const OfColumn = graphql(
  `
    query OfColumn($name: String!, $first: Int!, $after: String) {
      start: column(name: $name) {
        impact {
          ...ImpactFields
        }
      }
    }
  `,
  [ImpactFields],
);

const ColumnNames = graphql(`
  query ColumnNames($name: String!) {
    asset(name: $name) {
      columns {
        nodes {
          name
          fullName
        }
      }
    }
  }
`);

const FIELDS: Field<Affected>[] = [
  refField("Affected", ({ asset }) => asset, true),
  typeField(({ asset }) => asset),
  { title: "Tier", text: ({ asset }) => words(asset.tier) },
  { title: "Hops", text: ({ depth }) => String(depth) },
  listField("Owners", ({ asset }) => asset.owners),
];
const WITH_COLUMNS = [...FIELDS, listField<Affected>("Columns", ({ columns }) => columns.map(({ name }) => name))];

export function Impact({ name }: { name: string }): ReactNode {
  const { column } = useAddress();
  const columns = useData(ColumnNames, { name }).data?.asset?.columns.nodes ?? [];
  const tools = (
    <>
      <label className="line">
        A change to
        <select value={column ?? ""} onChange={({ target }) => amend({ column: target.value, after: undefined })}>
          <option value="">the whole asset</option>
          {column && !columns.some(({ fullName }) => fullName === column) && <option>{column}</option>}
          {columns.map(({ name, fullName }) => (
            <option key={name} value={fullName}>
              {name}
            </option>
          ))}
        </select>
      </label>
      <Link
        to={{
          asset: name,
          view: "graph",
          ...(column ? { level: "columns", column, indirect: "yes" } : { depth: "all" }),
        }}
      >
        Show in the graph
      </Link>
    </>
  );
  return (
    <PagedTable
      name={`Impact of ${column ?? name}`}
      tools={tools}
      document={column ? OfColumn : OfAsset}
      variables={{ name: column ?? name }}
      page={({ start }) => start?.impact.affected}
      fields={column ? WITH_COLUMNS : FIELDS}
      above={({ start }) => start && <Summary impact={start.impact} />}
      empty={<Empty title="No asset that you may see depends on it" />}
    />
  );
}

function Summary({ impact }: { impact: Reached }): ReactNode {
  return (
    <>
      <div className="tile summary">
        <p>
          <strong>{count(impact.affected.totalCount, "asset")}</strong> and{" "}
          <strong>{count(impact.tasks.totalCount, "task")}</strong> would be affected. The most important come first.
        </p>
        {impact.owners.length > 0 && (
          <p>
            Tell <Chips of={impact.owners} />
          </p>
        )}
        {impact.tasks.totalCount > 0 && (
          <details>
            <summary className="muted">
              {impact.tasks.totalCount > impact.tasks.nodes.length
                ? `The first ${impact.tasks.nodes.length} tasks`
                : "The tasks"}
            </summary>
            <div className="toolbar">
              {impact.tasks.nodes.map((task) => (
                <RefLink key={task.id} to={task} peek />
              ))}
            </div>
          </details>
        )}
      </div>
      <Unknowns {...impact} />
    </>
  );
}
