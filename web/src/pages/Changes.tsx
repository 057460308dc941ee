// The feed of changes: all of it, its last few, or those about one asset.

import type { ResultOf } from "gql.tada";
import type { ReactNode } from "react";

import { graphql, useData } from "../api/client";
import { AssetRef, Paged, TaskRef } from "../api/fragments";
import { Time, useTitle } from "../ui/bits";
import { refField, timeField } from "../ui/fields";
import { words } from "../ui/kinds";
import { RefLink } from "../ui/links";
import { PagedTable, type Field } from "../ui/PagedTable";
import { Empty, Loaded } from "../ui/states";

export const ChangeFields = graphql(
  `
    fragment ChangeFields on Change {
      cursor
      at
      actor
      kind
      summary
      reason
      asset {
        ...AssetRef
      }
      task {
        ...TaskRef
      }
    }
  `,
  [AssetRef, TaskRef],
);
type Change = ResultOf<typeof ChangeFields>;

const Feed = graphql(
  `
    query Feed($filter: ChangeFilter, $first: Int!, $after: String) {
      changes(filter: $filter, first: $first, after: $after) {
        nodes {
          ...ChangeFields
        }
        pageInfo {
          ...Paged
        }
      }
    }
  `,
  [ChangeFields, Paged],
);

export const CHANGE_FIELDS: Field<Change>[] = [
  timeField("When", ({ at }) => at),
  refField("About", ({ asset, task }) => asset ?? task, true),
  { title: "Change", text: said, show: (change) => <span className="wrap">{said(change)}</span> },
  { title: "By", text: ({ actor }) => actor },
];

function said({ summary, reason }: Change): string {
  return reason ? `${summary} (“${reason}”)` : summary;
}

export function Changes(): ReactNode {
  useTitle("Changes");
  return (
    <div className="page">
      <PagedTable
        name="Changes"
        tools={<h1>Changes</h1>}
        document={Feed}
        variables={{}}
        page={({ changes }) => changes}
        fields={CHANGE_FIELDS}
        empty={<Empty title="Nothing has changed yet" />}
      />
    </div>
  );
}

export function RecentChanges(): ReactNode {
  return (
    <Loaded query={useData(Feed, { first: 8 })}>
      {({ changes }) => (
        <ul className="rows">
          {changes.nodes.map((change) => {
            const about = change.asset ?? change.task;
            return (
              <li key={change.cursor}>
                <div className="line">
                  {about ? <RefLink to={about} /> : words(change.kind)}
                  <span className="muted end">
                    <Time at={change.at} />
                  </span>
                </div>
                <p className="muted clip" title={change.summary}>
                  {change.summary}
                </p>
              </li>
            );
          })}
        </ul>
      )}
    </Loaded>
  );
}
