import type { ResultOf } from "gql.tada";
import { lazy, Suspense, useState, type ReactNode } from "react";

import { graphql, useData } from "../api/client";
import { TaskRef } from "../api/fragments";
import { Chips, Facts, Section, State, Time } from "../ui/bits";
import { count, lookOf } from "../ui/kinds";
import { OuterLink, RefLink } from "../ui/links";
import { Loaded, Loading } from "../ui/states";

const Code = lazy(() => import("../ui/Code"));

export const TaskFields = graphql(
  `
    fragment TaskFields on Task {
      ...TaskRef
      description
      creator
      owners
      tags
      url
      createdAt
      updatedAt
      code
      parent {
        ...TaskRef
      }
      children(first: 50) {
        totalCount
        nodes {
          ...TaskRef
        }
      }
      runs(first: 8) {
        totalCount
        nodes {
          id
          state
          startedAt
          endedAt
          error
          rowsWritten
        }
      }
      versions(first: 100) {
        nodes {
          number
          at
          author
        }
      }
    }
  `,
  [TaskRef],
);
type Task = ResultOf<typeof TaskFields>;

const Versions = graphql(`
  query Versions($id: ID!, $first: Int!) {
    node(id: $id) {
      __typename
      ... on Task {
        versions(first: $first) {
          nodes {
            number
            code
          }
        }
      }
    }
  }
`);

export function TaskDetails({ task }: { task: Task }): ReactNode {
  return (
    <>
      {task.description && <p className="prose">{task.description}</p>}
      <Facts
        of={{
          Kind: lookOf(task).label,
          Workflow: task.parent && <RefLink to={task.parent} />,
          Creator: task.creator,
          Owners: task.owners.length > 0 && <Chips of={task.owners} />,
          Tags: task.tags.length > 0 && <Chips of={task.tags} />,
          "In its tool": task.url && <OuterLink url={task.url} />,
          Created: <Time at={task.createdAt} />,
          Updated: <Time at={task.updatedAt} />,
        }}
      />
      <Runs runs={task.runs} />
      {task.children.totalCount > 0 && (
        <Section title="Steps" aside={<span className="muted">{task.children.totalCount}</span>}>
          <ul className="rows tight">
            {task.children.nodes.map((step) => (
              <li key={step.id} className="line">
                <RefLink to={step} />
                <span className="end">{step.lastRun && <State of={step.lastRun.state} />}</span>
              </li>
            ))}
          </ul>
        </Section>
      )}
      <TaskCode task={task} />
    </>
  );
}

function duration(start: string, end: string): string {
  const seconds = Math.round((Date.parse(end) - Date.parse(start)) / 1000);
  return seconds < 120
    ? `${seconds} s`
    : seconds < 7200
      ? `${Math.round(seconds / 60)} min`
      : `${Math.round(seconds / 3600)} h`;
}

function Runs({ runs }: { runs: Task["runs"] }): ReactNode {
  return (
    <Section title="Runs" aside={<span className="muted">{runs.totalCount.toLocaleString("en")}</span>}>
      {runs.totalCount === 0 && <p className="muted">None have been reported.</p>}
      <ul className="rows tight">
        {runs.nodes.map(({ id, state, startedAt, endedAt, error, rowsWritten }) => {
          const at = endedAt ?? startedAt;
          const sizes = [
            rowsWritten !== null && count(rowsWritten, "row"),
            startedAt && endedAt && duration(startedAt, endedAt),
          ];
          return (
            <li key={id}>
              <div className="line">
                <State of={state} /> {at && <Time at={at} />}
                <span className="muted end">{sizes.filter(Boolean).join(" · ")}</span>
              </div>
              {error && (
                <pre className="code error" tabIndex={0}>
                  {error}
                </pre>
              )}
            </li>
          );
        })}
      </ul>
    </Section>
  );
}

function TaskCode({ task: { id, code, versions } }: { task: Task }): ReactNode {
  // Counted from the newest, which is 0.
  const [shown, setShown] = useState(0);
  const [base, setBase] = useState(-1);
  const history = useData(Versions, shown > 0 || base >= 0 ? { id, first: Math.max(shown, base) + 1 } : null);
  const options = versions.nodes.map(({ number, at, author }, index) => (
    <option key={number} value={index}>
      {[`Version ${number}`, new Date(at).toLocaleDateString(), author].filter(Boolean).join(" · ")}
    </option>
  ));
  const show = (code?: string | null, before?: string | null) =>
    typeof code !== "string" || before === null ? (
      <p className="muted">There is none that you may read.</p>
    ) : (
      <Code code={code} before={before} />
    );
  return (
    <Section title="Code">
      {options.length > 1 && (
        <div className="toolbar">
          <select
            aria-label="Version of the code"
            value={shown}
            onChange={({ target }) => setShown(Number(target.value))}
          >
            {options}
          </select>
          <select aria-label="Compare with" value={base} onChange={({ target }) => setBase(Number(target.value))}>
            <option value={-1}>Compare with…</option>
            {options}
          </select>
        </div>
      )}
      <Suspense fallback={<Loading />}>
        {shown === 0 && base < 0 ? (
          show(code)
        ) : history.isPlaceholderData ? (
          <Loading />
        ) : (
          <Loaded query={history}>
            {({ node }) =>
              node?.__typename === "Task" && show(node.versions.nodes[shown]?.code, node.versions.nodes[base]?.code)
            }
          </Loaded>
        )}
      </Suspense>
    </Section>
  );
}
