// The graphql-ws and graphql-sse clients against the real binary.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";

import * as sse from "graphql-sse";
import * as ws from "graphql-ws";
import WebSocket from "ws";

import { serve } from "./server.mjs";

const { url, token, run: lineage } = await serve();

const clients = {
  "graphql-ws": (token) =>
    ws.createClient({
      url: url.replace("http", "ws"),
      webSocketImpl: WebSocket,
      retryAttempts: 0,
      connectionParams: { Authorization: `Bearer ${token}` },
    }),
  "graphql-sse": (token) => sse.createClient({ url, retryAttempts: 0, headers: { Authorization: `Bearer ${token}` } }),
};

const CHANGES = `subscription ($after: String, $pattern: String) {
  lineageChanged(after: $after, filter: { pattern: $pattern }) { cursor asset { object } }
}`;

for (const [name, connect] of Object.entries(clients)) {
  test(`${name} queries, follows a filter and resumes from a cursor`, { timeout: 60_000 }, async (t) => {
    const client = connect(token);
    t.after(() => client.dispose());
    const first = async (query, variables, meanwhile) => {
      const results = client.iterate({ query, variables });
      meanwhile?.();
      for await (const result of results) return result.data;
    };
    const declare = (asset) => lineage(["query"], `mutation { assetUpsert(input: { name: "${asset}" }) { revision } }`);
    const pattern = `${name}.wanted.*`;

    const { revision } = await first("{ revision }");
    const { lineageChanged: one } = await first(CHANGES, { after: revision, pattern }, () =>
      ["other.zero", "wanted.one", "wanted.two"].forEach((asset) => declare(`${name}.${asset}`)),
    );
    const { lineageChanged: two } = await first(CHANGES, { after: one.cursor, pattern });
    assert.deepEqual([one.asset.object, two.asset.object], ["one", "two"]);
  });
}

test("graphql-ws is closed with 4403 for a wrong token", { timeout: 60_000 }, async () => {
  await assert.rejects(clients["graphql-ws"]("wrong").iterate({ query: CHANGES }).next(), { code: 4403 });
});

test("graphql-ws hears of a document that is not valid as an error", { timeout: 60_000 }, async (t) => {
  const client = clients["graphql-ws"](token);
  t.after(() => client.dispose());
  await assert.rejects(client.iterate({ query: "{ nothing }" }).next(), ([{ message }]) => /no field/.test(message));
});

const INIT = { type: "connection_init", payload: { Authorization: `Bearer ${token}` } };
const SUBSCRIBE = { type: "subscribe", id: "1", payload: { query: CHANGES } };

for (const [code, what, messages, protocols = ["graphql-transport-ws"]] of [
  [4400, "text that is no message", ["what"]],
  [4400, "an unknown type", [INIT, { type: "other" }]],
  [4400, "a subscription without an id", [INIT, { ...SUBSCRIBE, id: undefined }]],
  [4401, "subscribing before connection_init", [SUBSCRIBE]],
  [4406, "no subprotocol", [], []],
  [4409, "an id that is in use", [INIT, SUBSCRIBE, SUBSCRIBE]],
  [4429, "a second connection_init", [INIT, INIT]],
]) {
  test(`a socket is closed with ${code} for ${what}`, { timeout: 60_000 }, async () => {
    const socket = new WebSocket(url.replace("http", "ws"), protocols);
    socket.on("open", () => messages.forEach((message) => socket.send(JSON.stringify(message))));
    assert.equal((await once(socket, "close"))[0], code);
  });
}
