// One task: what it reads and writes, beside its runs and code.

import { lazy, Suspense, type ReactNode } from "react";

import { graphql, useData } from "../api/client";
import { TaskRef } from "../api/fragments";
import { TaskDetails, TaskFields } from "../panel/TaskDetails";
import { State, useTitle } from "../ui/bits";
import { lookOf } from "../ui/kinds";
import { KindIcon } from "../ui/links";
import { Empty, Loaded, Loading } from "../ui/states";

const TaskGraph = lazy(() => import("../graph/TaskGraph"));

const OneTask = graphql(
  `
    query OneTask($namespace: String!, $name: String!) {
      task(namespace: $namespace, name: $name) {
        ...TaskRef
        ...TaskFields
      }
    }
  `,
  [TaskRef, TaskFields],
);

export function TaskPage({ namespace, name }: { namespace: string; name: string }): ReactNode {
  useTitle(name);
  return (
    <Loaded query={useData(OneTask, { namespace, name })}>
      {({ task }) =>
        !task ? (
          <Empty title={`There is no task ${name} that you may see`}>
            It may have been deleted. Try the search above.
          </Empty>
        ) : (
          <div className="subject-page">
            <header className="heading plain">
              <div className="line">
                <KindIcon look={lookOf(task)} size={20} />
                <h1>{task.name}</h1>
                <span className="muted">
                  {lookOf(task).label} in {task.namespace}
                </span>
                {task.lastRun && <State of={task.lastRun.state} />}
              </div>
            </header>
            <div className="halves">
              <Suspense fallback={<Loading />}>
                <TaskGraph namespace={namespace} name={name} />
              </Suspense>
              <div className="details">
                <TaskDetails task={task} />
              </div>
            </div>
          </div>
        )
      }
    </Loaded>
  );
}
