// The graphql-ws and graphql-sse clients against the real binary.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, before, test } from "node:test";
import { URL, fileURLToPath } from "node:url";

import * as sse from "graphql-sse";
import * as ws from "graphql-ws";
import WebSocket from "ws";

const binary = fileURLToPath(new URL("../../target/debug/lineage", import.meta.url));
const cwd = mkdtempSync(join(tmpdir(), "lineage-"));
const lineage = (args, input) => execFileSync(binary, args, { cwd, input, encoding: "utf8" }).trim();
let server, url;

before(async () => {
  server = spawn(binary, ["serve", "--listen", "127.0.0.1:0"], { cwd, stdio: ["ignore", "pipe", "ignore"] });
  const [line] = await once(createInterface(server.stdout), "line");
  url = `${line.split(" ").at(-1)}/graphql`;
});

after(async () => {
  server.kill();
  await once(server, "exit");
  rmSync(cwd, { recursive: true });
});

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
    const client = connect(lineage(["token", "--admin"]));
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
