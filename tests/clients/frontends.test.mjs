// Apollo Client, urql and Relay, each with its default settings, against the real binary.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

import { ApolloClient, gql, HttpLink, InMemoryCache } from "@apollo/client";
import * as urql from "@urql/core";
import relay from "relay-runtime";

import { serve } from "./server.mjs";

const require = createRequire(import.meta.url);
const { url, headers, ask } = await serve();

const DESCRIBE = `mutation ($name: String!, $description: String, $tier: Tier) {
  assetUpsert(input: { name: $name, description: $description, tier: $tier }) { asset { id description tier } }
}`;
const READ = `query ($name: String!, $first: Int) {
  asset(name: $name) { id description columns(first: $first) { totalCount } }
  bad: asset(name: "no name") { id }
}`;
const FOLLOW = `subscription ($pattern: String) { lineageChanged(after: "0", filter: { pattern: $pattern }) { kind } }`;

/** Each gives `{ data, errors }`. */
const clients = {
  Apollo() {
    const client = new ApolloClient({ link: new HttpLink({ uri: url, headers }), cache: new InMemoryCache() });
    const plain = ({ data, error }) => ({ data, errors: error?.errors ?? error });
    return {
      mutate: (text, variables) => client.mutate({ mutation: gql(text), variables }).then(plain),
      query: (text, variables) => client.query({ query: gql(text), variables, errorPolicy: "all" }).then(plain),
      follow: (text, variables, next) =>
        client.subscribe({ query: gql(text), variables }).subscribe({ next: (it) => next(plain(it)), error: next }),
    };
  },
  urql() {
    const exchanges = [urql.cacheExchange, urql.fetchExchange];
    const client = new urql.Client({ url, exchanges, fetchOptions: { headers }, fetchSubscriptions: true });
    const plain = ({ data, error }) => ({ data, errors: error?.networkError ?? error?.graphQLErrors });
    return {
      mutate: (text, variables) => client.mutation(text, variables).toPromise().then(plain),
      query: (text, variables) => client.query(text, variables).toPromise().then(plain),
      follow: (text, variables, next) => client.subscription(text, variables).subscribe((it) => next(plain(it))),
    };
  },
};

for (const [title, connect] of Object.entries(clients)) {
  test(`${title} edits one field, reads a partial answer, and follows changes`, { timeout: 60_000 }, async () => {
    const client = connect();
    const name = `${title}.s.t`;
    await client.mutate(DESCRIBE, { name, description: "kept" });
    const { asset } = (await client.mutate(DESCRIBE, { name, tier: "CORE" })).data.assetUpsert;
    assert.deepEqual([asset.description, asset.tier], ["kept", "CORE"]);

    const { data, errors } = await client.query(READ, { name });
    assert.deepEqual([data.asset.columns.totalCount, data.bad, errors[0].path], [0, null, ["bad"]]);
    const refused = await client.query("{ revison }");
    assert.match(refused.errors[0].message, /did you mean `revision`/);

    // It ends with the server: under Node.js, urql leaves a rejection behind when it unsubscribes.
    const first = await new Promise((next) => client.follow(FOLLOW, { pattern: name }, next));
    assert.equal(first.data.lineageChanged.kind, "ASSET_CREATED");
  });
}

const RELAY_SOURCE = `
graphql\`query appQuery { ...app_assets search(text: "relay") { nodes { id ...app_asset @alias } } }\`;
graphql\`fragment app_asset on Asset @refetchable(queryName: "appAssetQuery") { name }\`;
graphql\`fragment app_assets on Query @refetchable(queryName: "appPageQuery")
  @argumentDefinitions(count: { type: "Int", defaultValue: 2 }, cursor: { type: "String" }) {
  assets(first: $count, after: $cursor, filter: { pattern: "relay.*" }) @connection(key: "app_assets") {
    edges { node { ...app_asset } }
  }
}\`;`;

test("Relay compiles, pages and refetches", { timeout: 60_000 }, async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "lineage-relay-"));
  t.after(() => rmSync(folder, { recursive: true }));
  mkdirSync(join(folder, "src"));
  writeFileSync(join(folder, "src/app.js"), RELAY_SOURCE);
  copyFileSync(new URL("../../schema.graphql", import.meta.url), join(folder, "schema.graphql"));
  const config = { src: "src", schema: "schema.graphql", language: "javascript", eagerEsModules: false };
  writeFileSync(join(folder, "relay.config.json"), JSON.stringify(config));
  execFileSync(require("relay-compiler"), { cwd: folder });

  for (const table of ["a", "b", "c"]) await ask(DESCRIBE, { name: `relay.s.${table}` });
  const network = relay.Network.create(({ text }, variables) => ask(text, variables));
  const environment = new relay.Environment({ network, store: new relay.Store(new relay.RecordSource()) });
  const run = (name, variables) =>
    relay.fetchQuery(environment, require(join(folder, `src/__generated__/${name}.graphql.js`)), variables).toPromise();
  const stored = () => environment.getStore().getSource().toJSON();
  const connection = () => stored()[Object.keys(stored()).find((key) => /__app_assets_connection[^:]*(:\{.*\}\))?$/.test(key))];

  const { search } = await run("appQuery", {});
  await run("appPageQuery", { cursor: stored()[connection().pageInfo.__ref].endCursor });
  const names = connection().edges.__refs.map((edge) => stored()[stored()[edge].node.__ref].name);
  assert.deepEqual(names, ["relay.s.a", "relay.s.b", "relay.s.c"]);
  assert.ok((await run("appAssetQuery", { id: search.nodes[0].id })).node);
});
