// Why two numbers differ: where their lineage parts, and what each does from there.

import type { ResultOf } from "gql.tada";
import type { ReactNode } from "react";

import { amend, useAddress } from "../address";
import { graphql, useData } from "../api/client";
import { AssetRef, ColumnRef, Gap, TaskRef } from "../api/fragments";
import { Section, Time, useTitle } from "../ui/bits";
import { Finder } from "../ui/Finder";
import { titleOf, transformInWords } from "../ui/kinds";
import { RefLink } from "../ui/links";
import { Empty, Loaded, Unknowns } from "../ui/states";

const BranchFields = graphql(
  `
    fragment BranchFields on Branch {
      column {
        ...ColumnRef
      }
      upstream {
        gaps(first: 20) {
          totalCount
          nodes {
            ...Gap
          }
        }
      }
      steps {
        transform
        expression
        shared
        taskVersion {
          number
          at
          author
        }
        asset {
          ...AssetRef
        }
        column {
          ...ColumnRef
        }
        sources {
          name
        }
        task {
          ...TaskRef
        }
      }
    }
  `,
  [AssetRef, ColumnRef, TaskRef, Gap],
);

const Forked = graphql(
  `
    query Forked($a: String!, $b: String!) {
      fork(left: $a, right: $b) {
        reachesHidden
        points {
          ...ColumnRef
        }
        left {
          ...BranchFields
        }
        right {
          ...BranchFields
        }
      }
    }
  `,
  [BranchFields, ColumnRef],
);

export default function Compare(): ReactNode {
  useTitle("Compare columns");
  const { a, b } = useAddress();
  const query = useData(Forked, a && b ? { a, b } : null);
  const picker = (side: "a" | "b", label: string, chosen?: string) => (
    <Finder
      only="Column"
      label={label}
      chosen={chosen}
      onPick={(ref) => ref.__typename === "Column" && amend({ [side]: ref.fullName })}
    />
  );
  return (
    <div className="page stack">
      <h1>Why do two columns differ?</h1>
      <div className="tiles">
        {picker("a", "Find the first column", a)}
        {picker("b", "Find the second column", b)}
      </div>
      {!a || !b ? (
        <Empty title="Pick two columns">
          You will see where their lineage parts, and the expressions and filters of each.
        </Empty>
      ) : (
        <Loaded query={query}>
          {({ fork }) => (
            <>
              <div className="tile summary">
                <strong>
                  {fork.points.length > 0
                    ? "Their lineage parts after"
                    : "They have no source in common that you may see."}
                </strong>
                <span className="toolbar">
                  {fork.points.map((column) => (
                    <RefLink key={column.id} to={column} place peek />
                  ))}
                </span>
              </div>
              <Unknowns reachesHidden={fork.reachesHidden} />
              <div className="tiles">
                <Branch branch={fork.left} />
                <Branch branch={fork.right} />
              </div>
            </>
          )}
        </Loaded>
      )}
    </div>
  );
}

function Branch({ branch: { column, steps, upstream } }: { branch: ResultOf<typeof BranchFields> }): ReactNode {
  return (
    <Section title={`To ${titleOf(column.asset)}.${column.name}`}>
      <Unknowns gaps={upstream.gaps} />
      {steps.length === 0 && <p className="muted">It does nothing that the other does not.</p>}
      <ol className="rows">
        {steps.map(({ asset, column, transform, expression, sources, task, taskVersion, shared }, index) => (
          <li key={index}>
            <div className="line">
              <RefLink to={column ?? asset} place peek />
              <span className={`chip end ${shared ? "" : "changed"}`}>
                {sources.length === 0 ? "Source" : transformInWords(transform)}
                {shared && ", in both"}
              </span>
            </div>
            <code className="expression">{expression ?? sources.map(({ name }) => name).join(", ")}</code>
            {task && !shared && (
              <p className="line muted indented">
                <RefLink to={task} peek />
                {taskVersion && (
                  <span className="end">
                    version {taskVersion.number} · {taskVersion.author && `${taskVersion.author} · `}
                    <Time at={taskVersion.at} />
                  </span>
                )}
              </p>
            )}
          </li>
        ))}
      </ol>
    </Section>
  );
}
