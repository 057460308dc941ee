import type { ReactNode } from "react";

import { graphql, useData } from "../api/client";
import { TaskRef } from "../api/fragments";
import { State } from "../ui/bits";
import { RefLink } from "../ui/links";
import { Loaded } from "../ui/states";

const Failed = graphql(
  `
    query Failed {
      tasks(first: 1000) {
        nodes {
          ...TaskRef
        }
      }
    }
  `,
  [TaskRef],
);

export function Failing(): ReactNode {
  return (
    <Loaded query={useData(Failed, {})}>
      {({ tasks }) => (
        <ul className="rows">
          {tasks.nodes
            .filter((task) => task.lastRun?.state === "FAILED")
            .map((task) => (
              <li key={task.id} className="line">
                <RefLink to={task} />
                <State of="FAILED" />
              </li>
            ))}
        </ul>
      )}
    </Loaded>
  );
}
