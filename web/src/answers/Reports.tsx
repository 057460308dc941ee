// Lists across the whole graph, each with its export.

import type { ResultOf } from "gql.tada";
import type { ReactNode } from "react";

import { useAddress } from "../address";
import { graphql } from "../api/client";
import { AssetRef, ColumnRef, Paged, TaskRef } from "../api/fragments";
import { STANDINGS } from "../panel/Classes";
import { State, useTitle } from "../ui/bits";
import { listField, messageField, refField, timeField, typeField } from "../ui/fields";
import { Link, Tabs } from "../ui/links";
import { PagedTable, type Field } from "../ui/PagedTable";
import { Empty } from "../ui/states";
import { Popular, Unchecked, Unused } from "./usageReports";

const REPORTS = {
  failing: { title: "Failing and stale", Report: Failing },
  classified: { title: "Classified", Report: Classified },
  violations: { title: "Violations", Report: Violations },
  popular: { title: "Popular", Report: Popular },
  unused: { title: "Unused", Report: Unused },
  unchecked: { title: "Unchecked", Report: Unchecked },
  coverage: { title: "Coverage", Report: Coverage },
};

export default function Reports(): ReactNode {
  const { view = "" } = useAddress();
  const chosen = Object.hasOwn(REPORTS, view) ? (view as keyof typeof REPORTS) : "failing";
  const { title, Report } = REPORTS[chosen];
  useTitle(title);
  const tabs = Object.fromEntries(Object.entries(REPORTS).map(([name, { title }]) => [name, title]));
  return (
    <div className="subject-page">
      <header className="heading">
        <div className="line">
          <h1>Reports</h1>
        </div>
        <Tabs label="Reports" tabs={tabs} chosen={chosen} to={(view) => ({ page: "reports", view })} />
      </header>
      <div className="page">
        <Report />
      </div>
    </div>
  );
}

const AllUnhealthy = graphql(
  `
    query AllUnhealthy($first: Int!, $after: String) {
      list: unhealthy(first: $first, after: $after) {
        totalCount
        pageInfo {
          ...Paged
        }
        nodes {
          ...AssetRef
          health
          owners
          dataChangedAt
        }
      }
    }
  `,
  [AssetRef, Paged],
);

const UNHEALTHY_FIELDS: Field<ResultOf<typeof AllUnhealthy>["list"]["nodes"][number]>[] = [
  refField("Asset", (asset) => asset),
  typeField((asset) => asset),
  {
    title: "Health",
    text: ({ health }) => health,
    show: ({ name, health }) => (
      <>
        <State of={health} /> <Link to={{ asset: name, view: "causes" }}>Why?</Link>
      </>
    ),
  },
  listField("Owners", ({ owners }) => owners),
  timeField("Data changed", ({ dataChangedAt }) => dataChangedAt),
];

function Failing(): ReactNode {
  return (
    <PagedTable
      name="Failing and stale"
      about="Assets whose last run or check failed, that are late, or that rest on such an asset."
      document={AllUnhealthy}
      variables={{}}
      page={({ list }) => list}
      fields={UNHEALTHY_FIELDS}
      empty={<Empty title="Nothing has failed or is late" />}
    />
  );
}

const AllClassified = graphql(
  `
    query AllClassified($first: Int!, $after: String) {
      list: classifications(first: $first, after: $after) {
        totalCount
        pageInfo {
          ...Paged
        }
        nodes {
          class
          standing
          asset {
            ...AssetRef
          }
          column {
            ...ColumnRef
          }
          source {
            asset {
              ...AssetRef
            }
            column {
              ...ColumnRef
            }
          }
        }
      }
    }
  `,
  [AssetRef, ColumnRef, Paged],
);

const CLASSIFIED_FIELDS: Field<ResultOf<typeof AllClassified>["list"]["nodes"][number]>[] = [
  refField("Column or asset", ({ column, asset }) => column ?? asset, true),
  { title: "Class", text: (row) => row.class, show: (row) => <span className="chip class">{row.class}</span> },
  { title: "How", text: ({ standing }) => STANDINGS[standing] },
  refField("From", ({ source }) => source && (source.column ?? source.asset), true),
];

function Classified(): ReactNode {
  return (
    <PagedTable
      name="Classified"
      about="Everything that holds classified data, and where it got its class."
      document={AllClassified}
      variables={{}}
      page={({ list }) => list}
      fields={CLASSIFIED_FIELDS}
      empty={
        <Empty title="Nothing that you may see has a class">Set one on a column, and it follows the lineage.</Empty>
      }
    />
  );
}

export const ViolationFields = graphql(
  `
    fragment ViolationFields on Violation {
      classes
      reason
      uncertain
      asset {
        ...AssetRef
      }
      columns {
        fullName
      }
    }
  `,
  [AssetRef],
);

const AllViolations = graphql(
  `
    query AllViolations($first: Int!, $after: String) {
      list: violations(first: $first, after: $after) {
        totalCount
        pageInfo {
          ...Paged
        }
        nodes {
          ...ViolationFields
        }
      }
    }
  `,
  [ViolationFields, Paged],
);

export const VIOLATION_FIELDS: Field<ResultOf<typeof ViolationFields>>[] = [
  refField("Asset", ({ asset }) => asset, true),
  listField("Classes", ({ classes }) => classes),
  { title: "Rule", text: ({ reason, uncertain }) => (uncertain ? `${reason} (they may meet)` : reason), tight: "wrap" },
  { title: "Columns", text: ({ columns }) => columns.map(({ fullName }) => fullName).join("; "), tight: "wrap" },
];

function Violations(): ReactNode {
  return (
    <PagedTable
      name="Violations"
      about="Where classes meet that must be kept apart."
      document={AllViolations}
      variables={{}}
      page={({ list }) => list}
      fields={VIOLATION_FIELDS}
      empty={<Empty title="No rule is broken in what you may see" />}
    />
  );
}

const AllGaps = graphql(
  `
    query AllGaps($first: Int!, $after: String) {
      list: coverage(first: $first, after: $after) {
        totalCount
        pageInfo {
          ...Paged
        }
        nodes {
          message
          fix
          asset {
            ...AssetRef
          }
          task {
            ...TaskRef
          }
        }
      }
    }
  `,
  [AssetRef, TaskRef, Paged],
);

const GAP_FIELDS: Field<ResultOf<typeof AllGaps>["list"]["nodes"][number]>[] = [
  refField("Where", ({ task, asset }) => asset ?? task, true),
  messageField("What is missing", ({ message }) => message),
  messageField("To mend it", ({ fix }) => fix),
];

function Coverage(): ReactNode {
  return (
    <PagedTable
      name="Coverage"
      about="Where the chain from source to dashboard breaks. The fix that reconnects the most comes first."
      document={AllGaps}
      variables={{}}
      page={({ list }) => list}
      fields={GAP_FIELDS}
      empty={<Empty title="The chain has no break that you may see" />}
    />
  );
}
