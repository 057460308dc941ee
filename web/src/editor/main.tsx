// GraphiQL, signed in as the explorer is.

import "graphiql/style.css";
import "./editor.css";

import { createGraphiQLFetcher } from "@graphiql/toolkit";
import { GraphiQL } from "graphiql";
import { createClient } from "graphql-ws";
import { createRoot } from "react-dom/client";

import { authorization, ENDPOINT, SOCKET, startSession } from "../api/session";

const WELCOME = `# You are signed in as in the explorer.
# Ctrl-Space completes, and Ctrl-Enter runs.
query Search {
  search(text: "orders", first: 5) {
    nodes {
      ... on Asset {
        name
        upstream(depth: 1) { assets { nodes { name } } }
      }
    }
  }
}

subscription Follow {
  lineageChanged { at summary }
}
`;

// Each request takes the token as it is then.
startSession(() => undefined);
const fetcher = createGraphiQLFetcher({
  url: ENDPOINT,
  fetch: async (url, init) => fetch(url, { ...init, headers: { ...(await authorization()), ...init?.headers } }),
  enableIncrementalDelivery: false,
  wsClient: createClient({ url: SOCKET, connectionParams: authorization }),
});
const root = document.getElementById("root");
if (root) createRoot(root).render(<GraphiQL fetcher={fetcher} defaultQuery={WELCOME} />);
