// Changes: the latest ones, or the net difference since a time.

import type { ResultOf } from "gql.tada";
import type { ReactNode } from "react";

import { amend, useAddress } from "../address";
import { graphql, useData } from "../api/client";
import { AssetRef, Paged, TaskRef } from "../api/fragments";
import { Time, useTitle } from "../ui/bits";
import { refField, timeField } from "../ui/fields";
import { titleOf, words } from "../ui/kinds";
import { Link, RefLink } from "../ui/links";
import { PagedTable, Table, type Field } from "../ui/PagedTable";
import { Empty, Loaded } from "../ui/states";
import { TimeInput } from "../ui/TimeInput";

const ChangeFields = graphql(
  `
    fragment ChangeFields on Change {
      cursor
      revision
      at
      actor
      kind
      summary
      reason
      asset {
        ...AssetRef
      }
      from {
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

const Latest = graphql(
  `
    query Latest($filter: ChangeFilter, $first: Int!) {
      latestChanges(filter: $filter, first: $first) {
        ...ChangeFields
      }
    }
  `,
  [ChangeFields],
);

const Since = graphql(
  `
    query Since($from: Moment!, $filter: ChangeFilter, $first: Int!, $after: String) {
      diff(from: $from, filter: $filter, first: $first, after: $after) {
        totalCount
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

const LATEST = 50;
const said = ({ summary, reason }: Change) => (reason ? `${summary} (“${reason}”)` : summary);

/** With titles in place of full names, which would crowd out what happened. */
function briefly(change: Change): string {
  const { asset, from, kind, summary } = change;
  if (!asset || kind === "ASSET_RENAMED") return said(change);
  const named = from && titleOf(from) !== titleOf(asset) ? [asset, from] : [asset];
  const titles = new Map(named.map((ref) => [ref.name, titleOf(ref)]));
  return said({ ...change, summary: summary.replace(/[^\s:]+/g, (word) => titles.get(word) ?? word) });
}

const FIELDS: Field<Change>[] = [
  timeField("When", ({ at }) => at),
  refField("About", ({ asset, task }) => asset ?? task, true),
  {
    title: "Change",
    text: said,
    show: (change) => <span title={change.summary}>{briefly(change)}</span>,
    tight: "wrap",
  },
  { title: "By", text: ({ actor }) => actor },
];

export function Changes(): ReactNode {
  useTitle("Changes");
  return (
    <div className="page stack">
      <h1>Changes</h1>
      <History />
    </div>
  );
}

/** With an asset, the changes to it and to everything upstream. */
export function History({ of }: { of?: string }): ReactNode {
  const { asOf } = useAddress();
  const filter = { upstreamOf: of };
  const latest = useData(Latest, asOf ? null : { filter, first: LATEST });
  const before: Field<Change> = {
    title: "Graph",
    text: () => "",
    show: ({ revision }) => (
      <Link to={{ asset: of, view: "graph", asOf: String(Number(revision) - 1) }}>Just before</Link>
    ),
  };
  return (
    <div className="stack">
      <div className="toolbar inline">
        <TimeInput label="Net changes since" value={asOf} onChange={(asOf) => amend({ asOf, after: undefined })} />
        {asOf ? (
          <button onClick={() => amend({ asOf: undefined, after: undefined })}>Show the latest</button>
        ) : (
          <span className="muted end">
            The latest {LATEST}
            {of && ", here and upstream"}
          </span>
        )}
      </div>
      {asOf ? (
        <PagedTable
          name="Net changes"
          document={Since}
          variables={{ from: asOf, filter }}
          page={({ diff }) => diff}
          fields={FIELDS}
          empty={<Empty title="Nothing differs from then" />}
        />
      ) : (
        <Loaded query={latest}>
          {({ latestChanges }) =>
            latestChanges.length === 0 ? (
              <Empty title="Nothing has changed yet" />
            ) : (
              <Table name="Changes" rows={latestChanges} fields={of ? [...FIELDS, before] : FIELDS} />
            )
          }
        </Loaded>
      )}
    </div>
  );
}

export function RecentChanges(): ReactNode {
  return (
    <Loaded query={useData(Latest, { first: 7 })}>
      {({ latestChanges }) => (
        <ul className="rows">
          {latestChanges.map((change) => {
            const about = change.asset ?? change.task;
            return (
              <li key={change.cursor}>
                <div className="line">
                  {about ? <RefLink to={about} /> : words(change.kind)}
                  <span className="muted end">
                    <Time at={change.at} />
                  </span>
                </div>
                <p className="muted brief" title={change.summary}>
                  {briefly(change)}
                </p>
              </li>
            );
          })}
        </ul>
      )}
    </Loaded>
  );
}
