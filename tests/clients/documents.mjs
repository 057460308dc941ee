// Seeded random documents and variables for a schema. Some are not valid.
import * as graphql from "graphql";

const ASSETS = ["warehouse.mart.daily_revenue", "warehouse.mart.customers", "warehouse.mart.nowhere", "no name"];
const TEXTS = {
  name: [...ASSETS, "warehouse.mart.daily_revenue.revenue"],
  from: ASSETS,
  to: ASSETS,
  text: ["orders", "revenue", ""],
  pattern: ["warehouse.mart.*", "not a pattern"],
  after: ["no cursor"],
};
const WRONG = [1.5, 2 ** 31, "7", true, { odd: 1 }, [[1]], "core"];
const QUERIES = ["asset", "assets", "column", "search", "path", "revision", "viewer", "catalogs", "tasks"];
const MUTATIONS = ["assetUpsert", "assetUpdate", "assetDelete", "edgeAdd"];
/** What differs from one request or server to the next, or would only make the graphs drift apart. */
const LEFT_OUT = /cursor|^(at|asOf|aliases|renamedFrom|server|qualityChecks|properties|seenAfter|seenBefore|since)$/i;

export class Writer {
  variables = {};
  #definitions = [];
  #fragments = [];

  constructor(schema, seed) {
    this.schema = schema;
    this.state = seed * 2654435761 + 1;
  }

  /** A whole number below `limit`. */
  below(limit) {
    this.state = (Math.imul(this.state, 1664525) + 1013904223) >>> 0;
    return Math.floor((this.state / 2 ** 32) * limit);
  }

  pick = (choices) => choices[this.below(choices.length)];
  oneIn = (count) => this.below(count) === 0;

  document(kind) {
    this.isMutation = kind === "mutation";
    const root = this.isMutation ? this.schema.getMutationType() : this.schema.getQueryType();
    const body = this.selections(root, this.isMutation ? 1 : 3, this.isMutation ? MUTATIONS : QUERIES);
    const head = this.#definitions.length > 0 ? `(${this.#definitions.join(", ")})` : "";
    return [`${kind} ${head} ${body}`, ...this.#fragments].join("\n");
  }

  selections(type, depth, names) {
    return `{ ${Array.from({ length: 1 + this.below(3) }, () => this.selection(type, depth, names)).join(" ")} }`;
  }

  selection(type, depth, names) {
    if (this.oneIn(graphql.isAbstractType(type) ? 2 : 7)) {
      const on = graphql.isAbstractType(type) ? this.pick([type, ...this.schema.getPossibleTypes(type)]) : type;
      const inner = this.selections(on, depth, names);
      if (this.oneIn(2)) return `... ${on === type && this.oneIn(2) ? "" : `on ${on}`} ${this.directives()} ${inner}`;
      this.#fragments.push(`fragment F${this.#fragments.length} on ${on} ${inner}`);
      return `...F${this.#fragments.length - 1} ${this.directives()}`;
    }
    const isLeaf = (field) => graphql.isLeafType(graphql.getNamedType(field.type));
    const fields = Object.values(type.getFields()).filter((field) =>
      names ? names.includes(field.name) : !LEFT_OUT.test(field.name) && (depth > 0 || isLeaf(field)),
    );
    const composites = fields.filter((field) => !isLeaf(field));
    const field = this.pick(composites.length > 0 && !this.oneIn(3) ? composites : fields);
    if (!field || this.oneIn(15)) return `__typename ${this.directives()}`;
    const given = this.members(field.args, true);
    // The same field with the same arguments gets the same key, and so is merged.
    const head = `${type}_${field.name}_${hash(given)}: ${field.name}${given && `(${given})`}`;
    const inner = this.isMutation ? ["revision", "catalogs"] : undefined;
    const write = () =>
      `${head} ${this.directives()} ${isLeaf(field) ? "" : this.selections(graphql.getNamedType(field.type), depth - 1, inner)}`;
    return this.oneIn(6) ? `${write()} ${write()}` : write();
  }

  directives() {
    if (!this.oneIn(5)) return "";
    const condition = () => {
      const value = this.oneIn(2);
      const form = this.below(4);
      if (form === 0) return value;
      if (form === 1) return this.define("Boolean!", undefined, value);
      return this.define("Boolean", this.oneIn(2), form === 2 ? value : undefined);
    };
    return this.pick([["skip"], ["include"], ["include", "skip"]])
      .map((name) => `@${name}(if: ${condition()})`)
      .join(" ");
  }

  chosen(members) {
    const isRequired = (member) => graphql.isNonNullType(member.type) && member.defaultValue === undefined;
    const isWanted = (member) => member.name === "first" || this.oneIn(member.name === "after" ? 8 : 4);
    return members.filter((it) => (isRequired(it) ? !this.oneIn(150) : !LEFT_OUT.test(it.name) && isWanted(it)));
  }

  members(members, mayVary) {
    return this.chosen(members)
      .map((member) => `${member.name}: ${this.literal(member.name, member.type, mayVary, member.defaultValue)}`)
      .join(", ");
  }

  literal(name, type, mayVary, defaultValue) {
    if (mayVary && this.oneIn(2)) return this.variable(name, type, defaultValue !== undefined);
    if (this.oneIn(200)) return JSON.stringify(this.pick(WRONG)).replace('"odd"', "odd");
    if (this.oneIn(graphql.isNonNullType(type) ? 200 : 8)) return "null";
    const inner = graphql.getNullableType(type);
    if (graphql.isListType(inner)) {
      // A single value stands for a list of one, but a variable must have the list's type.
      if (this.oneIn(3)) return this.literal(name, inner.ofType, false);
      return `[${Array.from({ length: this.below(3) }, () => this.literal(name, inner.ofType, mayVary)).join(", ")}]`;
    }
    if (graphql.isInputObjectType(inner)) return `{ ${this.members(Object.values(inner.getFields()), mayVary)} }`;
    return graphql.isEnumType(inner) ? this.leaf(name, inner) : JSON.stringify(this.leaf(name, inner));
  }

  variable(name, type, placeHasDefault) {
    const ownDefault = this.oneIn(3) ? this.literal(name, type, false) : undefined;
    const mayBeNullable = placeHasDefault || ownDefault !== undefined || this.oneIn(60);
    const own = mayBeNullable && !this.oneIn(4) ? graphql.getNullableType(type) : type;
    const isLeftOut = this.oneIn(graphql.isNonNullType(own) && ownDefault === undefined ? 100 : 2);
    return this.define(own, ownDefault, isLeftOut ? undefined : this.json(name, own));
  }

  define(type, defaultValue, value) {
    const name = `v${this.#definitions.length}`;
    this.#definitions.push(`$${name}: ${type}${defaultValue === undefined ? "" : ` = ${defaultValue}`}`);
    if (value !== undefined) this.variables[name] = value;
    return `$${name}`;
  }

  json(name, type) {
    if (this.oneIn(100)) return this.pick(WRONG);
    if (this.oneIn(graphql.isNonNullType(type) ? 200 : 6)) return null;
    const inner = graphql.getNullableType(type);
    if (graphql.isListType(inner)) {
      const item = () => this.json(name, inner.ofType);
      return this.oneIn(3) ? item() : Array.from({ length: this.below(3) }, item);
    }
    if (!graphql.isInputObjectType(inner)) return this.leaf(name, inner);
    const members = this.chosen(Object.values(inner.getFields()));
    return Object.fromEntries(members.map((member) => [member.name, this.json(member.name, member.type)]));
  }

  leaf(name, type) {
    if (graphql.isEnumType(type)) return this.pick(type.getValues()).name;
    if (type.name === "Int") return this.pick([1, 2, 2, 2, 2, 0, -1]);
    if (type.name === "Boolean") return this.oneIn(2);
    if (this.isMutation && ["name", "from", "to"].includes(name)) return this.pick(["d.s.a", "d.s.b", "d.s.c"]);
    return this.pick(TEXTS[name] ?? ["one", "two"]);
  }
}

function hash(text) {
  return [...text].reduce((sum, letter) => (Math.imul(sum, 31) + letter.charCodeAt(0)) >>> 0, 0);
}
