// What worked against the released schema must go on working.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { URL } from "node:url";

import { DangerousChangeType, buildSchema, findBreakingChanges, findDangerousChanges } from "graphql";

const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");
const released = read("fixtures/released/schema.graphql");

// Another default changes what an unchanged query means, so it counts too.
function breaks(text) {
  const schemas = [buildSchema(released), buildSchema(text)];
  const defaults = findDangerousChanges(...schemas).filter(
    ({ type }) => type === DangerousChangeType.ARG_DEFAULT_VALUE_CHANGE,
  );
  return [...findBreakingChanges(...schemas), ...defaults];
}

test("schema.graphql breaks nothing that was released", () => {
  assert.deepEqual(breaks(read("schema.graphql")), []);
});

const edits = [
  ["  viewer: Viewer!", "  someone: Viewer!", ["FIELD_REMOVED"]],
  ["  viewer: Viewer!", "  viewer: Viewer", ["FIELD_CHANGED_KIND"]],
  ["node(id: ID!)", "node(id: ID!, why: String!)", ["REQUIRED_ARG_ADDED"]],
  ["  EDGE_REMOVED\n", "  EDGE_GONE\n", ["VALUE_REMOVED_FROM_ENUM"]],
  ["search(text: String!, first: Int! = 20", "search(text: String!, first: Int! = 5", ["ARG_DEFAULT_VALUE_CHANGE"]],
  ["node(id: ID!)", "added: Int\n  node(id: ID!, why: String)", []],
];

for (const [before, after, expected] of edits) {
  test(`${JSON.stringify(after)} is ${expected[0] ?? "no break"}`, () => {
    assert.ok(released.includes(before));
    assert.deepEqual(
      breaks(released.replace(before, after)).map(({ type }) => type),
      expected,
    );
  });
}
