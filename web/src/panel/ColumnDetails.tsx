import type { ResultOf } from "gql.tada";
import type { ReactNode } from "react";

import { graphql, write } from "../api/client";
import { ColumnRef } from "../api/fragments";
import { Chips, Facts, Section } from "../ui/bits";
import { Link, RefLink } from "../ui/links";
import { Step, Steps } from "../ui/Steps";
import { AddSource } from "./AddSource";
import { Classes, ClassFields } from "./Classes";
import { EditColumn } from "./EditDetails";
import { Edit, Reason } from "./forms";
import { RemoveEdge } from "./mutations";

export const ColumnFields = graphql(
  `
    fragment ColumnFields on Column {
      ...ColumnRef
      dataType
      description
      tags
      asset {
        writable
      }
      access {
        groups
      }
      classifications {
        ...ClassFields
      }
      overrides {
        ...ClassFields
      }
      direct: upstream(depth: 1) {
        columnEdges(first: 50) {
          totalCount
          nodes {
            ...Step
          }
        }
      }
      all: upstream(depth: 1, indirect: true) {
        columnEdges(first: 50) {
          totalCount
          nodes {
            ...Step
          }
        }
      }
    }
  `,
  [ColumnRef, Step, ClassFields],
);
type Column = ResultOf<typeof ColumnFields>;

export function ColumnDetails({ column }: { column: Column }): ReactNode {
  const { asset, description, tags, fullName } = column;
  const [edges, all] = [column.direct.columnEdges, column.all.columnEdges];
  const indirect = all.nodes.filter(({ kind }) => kind === "INDIRECT");
  const sources = [...new Set([...edges.nodes, ...indirect].map(({ from }) => from.fullName))];
  return (
    <>
      <p className={description ? "prose" : "muted"}>{description ?? "No description yet."}</p>
      <Facts
        of={{
          Of: <RefLink to={asset} peek />,
          Type: column.dataType && <code>{column.dataType}</code>,
          Tags: tags.length > 0 && <Chips of={tags} />,
          "May select it": column.access.groups && (column.access.groups.join(", ") || "No group"),
        }}
      />
      <div className="toolbar">
        <Link className="button" to={{ asset: asset.name, view: "impact", column: fullName }}>
          Impact
        </Link>
        <Link className="button" to={{ page: "compare", a: fullName }}>
          Compare with…
        </Link>
      </div>
      {asset.writable && (
        <div className="toolbar">
          <EditColumn name={fullName} details={column} />
          <AddSource to={column} />
          {sources.length > 0 && (
            <Edit
              label="Remove a source"
              verb="Remove the edge"
              save={(values) => write(RemoveEdge, { from: values("from"), to: fullName, reason: values("reason") })}
            >
              <label>
                Source
                <select name="from">
                  {sources.map((source) => (
                    <option key={source}>{source}</option>
                  ))}
                </select>
              </label>
              <Reason />
            </Edit>
          )}
        </div>
      )}
      <Section title="Made from" aside={<span className="muted">{edges.totalCount.toLocaleString("en")}</span>}>
        {edges.totalCount === 0 ? (
          <p className="muted">No column that you may see.</p>
        ) : (
          <Steps steps={edges.nodes} show="from" />
        )}
      </Section>
      <Classes of={fullName} classes={[...column.classifications, ...column.overrides]} writable={asset.writable} />
      {indirect.length > 0 && (
        <Section
          title="Filtered, joined or chosen by"
          aside={<span className="muted">{(all.totalCount - edges.totalCount).toLocaleString("en")}</span>}
        >
          <Steps steps={indirect} show="from" />
        </Section>
      )}
    </>
  );
}
