// graphql-js judges how documents are validated, coerced, collected and completed; graphql-http how they travel.
//
// graphql-js runs each random document on our schema. Its resolvers ask a server for one field at a time, with every
// argument written out, so it decides all that the specification decides. `LINEAGE_SEEDS=2000` for a longer look.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import * as graphql from "graphql";
import { auditServer } from "graphql-http";

import { Writer } from "./documents.mjs";
import { serve } from "./server.mjs";

const SEEDS = Number(process.env.LINEAGE_SEEDS ?? 200);
const schema = graphql.buildSchema(readFileSync(new URL("../../schema.graphql", import.meta.url), "utf8"));
const [demo, ours, twin] = await Promise.all([serve("--demo"), serve(), serve()]);

function literal(value, type) {
  const inner = graphql.getNullableType(type);
  if (value === null) return "null";
  if (graphql.isListType(inner)) return `[${value.map((item) => literal(item, inner.ofType)).join(", ")}]`;
  if (graphql.isInputObjectType(inner)) return `{ ${members(value, Object.values(inner.getFields()))} }`;
  return graphql.isEnumType(inner) ? value : JSON.stringify(value);
}

function members(values, declared) {
  const given = declared.filter(({ name }) => values[name] !== undefined);
  return given.map(({ name, type }) => `${name}: ${literal(values[name], type)}`).join(", ");
}

function written(values, { parentType, fieldName }) {
  const given = members(values, parentType.getFields()[fieldName].args);
  return `it: ${fieldName}${given && `(${given})`}`;
}

const answers = new Map();

/** An object stands for the way to it: the fields that were asked, and the places in lists. */
async function askForField({ steps = [], path = [] } = {}, values, _, info) {
  const own = [...steps, `... on ${info.parentType} { ${written(values, info)}`];
  const isLeaf = graphql.isLeafType(graphql.getNamedType(info.returnType));
  const query = own.reduceRight((inner, step) => `{ ${step} ${inner} } }`, isLeaf ? "" : "{ __typename }");
  if (!answers.has(query)) answers.set(query, demo.ask(query));
  const { data, errors } = await answers.get(query);
  if (errors) throw new Error(errors[0].message);
  const marked = (value, at) => {
    if (isLeaf || value === null) return value;
    return Array.isArray(value) ? value.map((item, place) => marked(item, [...at, place])) : { ...value, steps: own, path: at };
  };
  const at = [...path, "it"];
  return marked(at.reduce((value, step) => value[step], data), at);
}

const PAYLOAD = "{ revision catalogs }";

async function writeToTwin(source, values, _, info) {
  if (info.parentType !== schema.getMutationType()) return source[info.fieldName];
  const { data, errors } = await twin.ask(`mutation { ${written(values, info)} ${PAYLOAD} }`);
  if (errors) throw new Error(errors[0].message);
  return data.it;
}

/** Gives the kind of outcome. */
async function compare(server, kind, seed, fieldResolver) {
  const writer = new Writer(schema, seed);
  const source = writer.document(kind);
  const expected = await graphql.graphql({ schema, source, variableValues: writer.variables, fieldResolver });
  const got = await server.ask(source, writer.variables);
  const context = [seed, source, ...[writer.variables, expected, got].map((it) => JSON.stringify(it))].join("\n");
  // As text, since the order of fields counts.
  assert.equal(JSON.stringify(got.data), JSON.stringify(expected.data), context);
  assert.equal(got.errors === undefined, expected.errors === undefined, context);
  // graphql-js gives up on an object at its first fatal error, and we report each.
  const paths = new Set(got.errors?.map(({ path }) => String(path)));
  assert.ok((expected.errors ?? []).every(({ path }) => paths.has(String(path))), context);
  if (expected.data === undefined) return "refused";
  return expected.data === null ? "null" : expected.errors ? "in part" : "whole";
}

test("queries are answered as graphql-js answers them", async (t) => {
  const outcomes = { refused: 0, null: 0, "in part": 0, whole: 0 };
  for (let seed = 0; seed < SEEDS; seed++) outcomes[await compare(demo, "query", seed, askForField)]++;
  t.diagnostic(JSON.stringify(outcomes));
  assert.ok(Object.values(outcomes).every((count) => count > SEEDS / 50));
});

test("mutations write what graphql-js would have them write", async (t) => {
  const fields = "name title description domain owners tags tier certified url columns { nodes { name description tags } }";
  const state = (server) => server.ask(`{ revision assets { nodes { ${fields} } } }`);
  const outcomes = { refused: 0, null: 0, whole: 0 };
  for (let seed = 0; seed < SEEDS; seed++) {
    outcomes[await compare(ours, "mutation", seed, writeToTwin)]++;
    assert.deepEqual(await state(ours), await state(twin), `seed ${seed}`);
  }
  t.diagnostic(JSON.stringify(outcomes));
  assert.ok(outcomes.refused > 0 && outcomes.whole > SEEDS / 3);
});

test("what graphql-js refuses is refused, and no more", async () => {
  const documents = [
    "{ revision revision }",
    "{ a: revision a: viewer { admin } }",
    "{ assets(first: 1) { totalCount } assets(first: 2) { totalCount } }",
    "{ viewer { a: subject } viewer { a: name } }",
    "{ viewer { subject @skip(if: true) } }",
    "{ revision { a } }",
    "{ viewer }",
    "{ ...F } fragment F on Asset { name }",
    "{ revision } fragment F on Query { revision }",
    "{ ...Missing }",
    "{ revision @skip(if: true) @skip(if: true) }",
    "{ revision @defer }",
    "query @skip(if: true) { revision }",
    "query ($a: Int) { revision }",
    "query ($a: Int, $a: Int) { assets(first: $a) { totalCount } }",
    "query ($a: Asset) { assets(first: $a) { totalCount } }",
    "query ($a: [Nothing] = [1]) { assets(first: $a) { totalCount } }",
    "query ($a: Tier) { assets(filter: { kinds: $a }) { totalCount } }",
    "{ assets(first: $a) { totalCount } }",
    "{ assets(first: 1, first: 1) { totalCount } }",
    "{ assets(first: 1.0) { totalCount } }",
    '{ assets(filter: { tier: "CORE" }) { totalCount } }',
    "{ node(id: 5) { id } }",
    '{ __type(name: "Asset") { fields(includeDeprecated: true) { name } } }',
    "subscription { a: lineageChanged { at } b: lineageChanged { at } }",
    graphql.getIntrospectionQuery({ specifiedByUrl: true, directiveIsRepeatable: true, inputValueDeprecation: true }),
  ];
  for (const document of documents) {
    const isValid = graphql.validate(schema, graphql.parse(document)).length === 0;
    const { data, errors } = await demo.ask(document);
    assert.equal(data !== undefined, isValid, document);
    if (!isValid) assert.equal(errors[0].extensions.code, "GRAPHQL_VALIDATION_FAILED", document);
  }
});

test("graphql-http's audit finds nothing", async () => {
  const fetchFn = (url, init = {}) => fetch(url, { ...init, headers: { ...init.headers, ...demo.headers } });
  const results = await auditServer({ url: demo.url, fetchFn });
  assert.ok(results.length > 50);
  assert.deepEqual(results.filter(({ status }) => status !== "ok").map(({ name, reason }) => `${name}: ${reason}`), []);
});
