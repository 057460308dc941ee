// Follows the feed of changes, and refreshes what is on screen.

import { print } from "@0no-co/graphql.web";
import type { ResultOf } from "gql.tada";
import { createClient } from "graphql-ws";
import { useEffect, useState } from "react";

import { cache, graphql } from "./client";
import { authorization, SOCKET } from "./session";

const Follow = graphql(`
  subscription Follow($after: String) {
    lineageChanged(after: $after) {
      cursor
    }
  }
`);

/** A burst of changes costs one refresh in this time. */
const CALM_MS = 700;
const LONGEST_WAIT_MS = 10_000;
/** A successful run is no change, so only asking again shows it. */
const RUNS_EVERY_MS = 60_000;

export type Connection = "connecting" | "live" | "lost";

const refresh = () => void cache.invalidateQueries(undefined, { cancelRefetch: false });

async function follow(from: string, report: (state: Connection) => void, signal: AbortSignal): Promise<void> {
  let after: string | null = from;
  let failures = 0;
  let timer: number | undefined;
  const refreshSoon = () => {
    timer ??= window.setTimeout(() => {
      timer = undefined;
      // An answer that is under way may be older than the change.
      if (cache.isFetching() > 0) refreshSoon();
      else refresh();
    }, CALM_MS);
  };
  const connected = () => {
    if (failures > 0) refreshSoon();
    failures = 0;
    report("live");
  };
  const client = createClient({ url: SOCKET, connectionParams: authorization, retryAttempts: 0, on: { connected } });
  signal.addEventListener("abort", () => void client.dispose());

  while (!signal.aborted) {
    try {
      const feed: AsyncIterable<{ data?: ResultOf<typeof Follow> | null }> = client.iterate<ResultOf<typeof Follow>>({
        query: print(Follow),
        variables: { after },
      });
      for await (const { data } of feed) {
        // A cursor that the server refuses gives no data, and the next try starts from now.
        after = data?.lineageChanged.cursor ?? null;
        refreshSoon();
      }
    } catch (failure) {
      if (Array.isArray(failure)) after = null;
      // The token has expired, which the next request will say.
      if (failure instanceof CloseEvent && failure.code === 4403) refresh();
    }
    if (!signal.aborted) report("lost");
    await new Promise((resolve) => setTimeout(resolve, Math.min(500 * 2 ** failures++, LONGEST_WAIT_MS)));
  }
}

/** Follows the changes after the revision that it is first given. */
export function useLive(revision: string): Connection {
  const [from] = useState(revision);
  const [state, setState] = useState<Connection>("connecting");
  useEffect(() => {
    const stop = new AbortController();
    void follow(from, setState, stop.signal);
    const runs = setInterval(() => document.hidden || refresh(), RUNS_EVERY_MS);
    return () => {
      stop.abort();
      clearInterval(runs);
    };
  }, [from]);
  return state;
}
