// Requests to the public GraphQL API, typed from schema.graphql.

import { print } from "@0no-co/graphql.web";
import { QueryClient, useMutation, useQuery, type UseMutationResult, type UseQueryResult } from "@tanstack/react-query";
import { initGraphQLTada, type TadaDocumentNode } from "gql.tada";

import type { introspection } from "./schema.d.ts";
import { authorization, ENDPOINT } from "./session";

export const graphql = initGraphQLTada<{
  introspection: introspection;
  disableMasking: true;
  scalars: { ID: string; DateTime: string; Moment: string; JSON: unknown };
}>();

/** The server answered, and said no. */
export class Refusal extends Error {
  constructor(
    message: string,
    readonly code?: string,
  ) {
    super(message);
  }
}

interface Answer<Data> {
  data?: Data;
  errors?: { message: string; extensions?: { code?: string } }[];
}

/** The newest revision written or heard of. Sending it keeps a replica from answering with an older one. */
let revision: string | null = null;

export function noteRevision(latest: string | null): void {
  revision = latest;
}

export async function request<Data, Variables>(
  document: TadaDocumentNode<Data, Variables>,
  variables: Variables,
  signal?: AbortSignal,
): Promise<Data> {
  const response = await fetch(ENDPOINT, {
    method: "POST",
    headers: {
      "Content-Type": "application/json",
      ...authorization(),
      ...(revision && { "Lineage-Revision": revision }),
    },
    body: JSON.stringify({ query: print(document), variables }),
    signal,
  }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  const answer = (await response.json().catch(() => ({}))) as Answer<Data>;
  const [error] = answer.errors ?? [];
  if (error?.extensions?.code === "REVISION_NOT_REACHED") noteRevision(null);
  if (error && response.status < 500) throw new Refusal(error.message, error.extensions?.code);
  if (error || !answer.data) throw new Error(error?.message ?? `The server answered with status ${response.status}.`);
  return answer.data;
}

/** Nothing goes stale by age: the feed of changes says when to ask again. */
export const cache = new QueryClient({
  defaultOptions: {
    queries: {
      staleTime: Infinity,
      networkMode: "always",
      retry: (failures, error) => failures < 2 && !(error instanceof Refusal),
    },
    mutations: { networkMode: "always" },
  },
});

/** Asks nothing while `variables` is null. While they change, the last answer stays on screen. */
export function useData<Data, Variables>(
  document: TadaDocumentNode<Data, Variables>,
  variables: NoInfer<Variables> | null,
): UseQueryResult<Data> {
  return useQuery<Data>({
    queryKey: [print(document), variables],
    queryFn: ({ signal }) => request(document, variables as Variables, signal),
    enabled: variables !== null,
    placeholderData: (previous) => (variables === null ? undefined : previous),
  });
}

interface Written {
  done: { revision: string | null; userErrors: { message: string }[] };
}

/** Runs a mutation whose field is aliased `done`. A user error fails it, and success refreshes the screen. */
export async function write<Variables>(
  document: TadaDocumentNode<Written, Variables>,
  variables: NoInfer<Variables>,
): Promise<void> {
  const { done } = await request(document, variables);
  if (done.userErrors.length > 0) throw new Refusal(done.userErrors.map(({ message }) => message).join(" "));
  noteRevision(done.revision);
  await cache.invalidateQueries();
}

/** The progress and failure of something that a person sets off. */
export function useAction<Input = void>(act: (input: Input) => Promise<void>): UseMutationResult<void, Error, Input> {
  return useMutation({ mutationFn: act });
}
