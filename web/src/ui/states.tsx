// Loading, empty and failed, and what an answer does not know.

import type { UseQueryResult } from "@tanstack/react-query";
import { EyeOff, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";

import type { Gap } from "../api/fragments";
import { Message } from "./bits";
import { count } from "./kinds";
import { RefLink } from "./links";

export function Loaded<Data>({
  query,
  children,
}: {
  query: UseQueryResult<Data>;
  children: (data: Data) => ReactNode;
}): ReactNode {
  if (query.data !== undefined) return children(query.data);
  if (!query.error) return <Loading />;
  return (
    <div className="empty" role="alert">
      <strong>This could not be loaded</strong>
      <p>{query.error.message}</p>
      <button onClick={() => void query.refetch()}>Try again</button>
    </div>
  );
}

export function Loading(): ReactNode {
  return (
    <p className="loading" role="status">
      Loading…
    </p>
  );
}

export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <strong>{title}</strong>
      {children && <div>{children}</div>}
    </div>
  );
}

export function Failure({ error }: { error: Error | null }): ReactNode {
  return (
    error && (
      <p className="note bad" role="alert">
        {error.message}
      </p>
    )
  );
}

export function Unknowns({
  reachesHidden,
  gaps,
}: {
  reachesHidden?: boolean;
  gaps?: { totalCount: number; nodes: Gap[] };
}): ReactNode {
  return (
    <>
      {reachesHidden && (
        <p className="note">
          <EyeOff size={14} aria-hidden /> This also reaches data that you may not see.
        </p>
      )}
      {gaps && gaps.totalCount > 0 && (
        <details className="note warn">
          <summary>
            <TriangleAlert size={14} aria-hidden /> This may be incomplete: {count(gaps.totalCount, "gap")}
          </summary>
          <ul>
            {gaps.nodes.map((gap, index) => {
              const about = gap.task ?? gap.asset;
              return (
                <li key={index}>
                  {about && <RefLink to={about} peek />} {gap.line !== null && `Line ${gap.line}: `}
                  <Message text={gap.message} />
                </li>
              );
            })}
          </ul>
        </details>
      )}
    </>
  );
}
