// Apollo Client for a Lineage server: HTTP for queries and mutations, a WebSocket for subscriptions.

import { ApolloClient, ApolloLink, HttpLink, InMemoryCache } from "@apollo/client";
import { GraphQLWsLink } from "@apollo/client/link/subscriptions";
import { relayStylePagination } from "@apollo/client/utilities";
import { OperationTypeNode } from "graphql";
import { createClient } from "graphql-ws";
// A browser has its own, and needs no `webSocketImpl`.
import WebSocket from "ws";

export function connect(server: string, token: string): ApolloClient {
  const headers = { Authorization: `Bearer ${token}` };
  const uri = `${server}/graphql`;
  const socket = createClient({ url: uri.replace(/^http/, "ws"), connectionParams: headers, webSocketImpl: WebSocket });
  return new ApolloClient({
    link: ApolloLink.split(
      ({ operationType }) => operationType === OperationTypeNode.SUBSCRIPTION,
      new GraphQLWsLink(socket),
      new HttpLink({ uri, headers }),
    ),
    cache: new InMemoryCache({
      possibleTypes: { Node: ["Asset", "Column", "Model", "Run", "Task"] },
      typePolicies: { Query: { fields: { assets: relayStylePagination(["filter", "asOf"]) } } },
    }),
  });
}
