// Paste SQL, and see what it would break. Nothing is written.

import type { ResultOf, VariablesOf } from "gql.tada";
import { useState, type ReactNode } from "react";

import { go, href, useAddress, type Address } from "../address";
import { graphql, useData } from "../api/client";
import { AssetRef, ColumnRef, Gap, TaskRef } from "../api/fragments";
import { Section, State, useTitle } from "../ui/bits";
import { listField, messageField, refField } from "../ui/fields";
import { words } from "../ui/kinds";
import { Table, type Field } from "../ui/PagedTable";
import { Failure, Loading, Unknowns } from "../ui/states";
import { VIOLATION_FIELDS, ViolationFields } from "./Reports";

const Try = graphql(
  `
    query Try($sql: SqlInput!) {
      check(input: { tasks: [{ namespace: "explorer", name: "pasted SQL", sql: $sql }] }) {
        verdict
        reachesHidden
        gaps(first: 20) {
          totalCount
          nodes {
            ...Gap
          }
        }
        breaks(first: 200) {
          totalCount
          nodes {
            kind
            summary
            usage {
              readers {
                user
              }
            }
            task {
              ...TaskRef
            }
            asset {
              ...AssetRef
              owners
            }
          }
        }
        effects(first: 200) {
          totalCount
          nodes {
            kind
            before
            after
            asset {
              ...AssetRef
            }
            column {
              ...ColumnRef
            }
          }
        }
        changedAssets(first: 200) {
          totalCount
          nodes {
            ...AssetRef
            owners
          }
        }
        changedColumns(first: 200) {
          totalCount
          nodes {
            ...ColumnRef
          }
        }
        violations {
          totalCount
          nodes {
            ...ViolationFields
          }
        }
      }
    }
  `,
  [AssetRef, ColumnRef, TaskRef, Gap, ViolationFields],
);
type Sql = VariablesOf<typeof Try>["sql"];
type Checked = ResultOf<typeof Try>["check"];

const DIALECTS: Record<NonNullable<Sql["dialect"]>, string> = {
  GENERIC: "Standard SQL",
  BIGQUERY: "BigQuery",
  CLICKHOUSE: "ClickHouse",
  DATABRICKS: "Databricks",
  DUCKDB: "DuckDB",
  FLINK: "Flink",
  HIVE: "Hive",
  MYSQL: "MySQL",
  ORACLE: "Oracle",
  POSTGRES: "PostgreSQL",
  REDSHIFT: "Redshift",
  SNOWFLAKE: "Snowflake",
  SPARK: "Spark",
  MSSQL: "SQL Server",
  SQLITE: "SQLite",
  TERADATA: "Teradata",
  TRINO: "Trino",
};

const MEANINGS = {
  SAFE: "Nothing that is known would break.",
  BREAKING: "This would break something.",
  UNKNOWN: "No break was found, but not all of it could be checked.",
};

const BREAKS: Field<Checked["breaks"]["nodes"][number]>[] = [
  refField("What", ({ task, asset }) => asset ?? task, true),
  { title: "How", text: ({ kind }) => words(kind) },
  messageField("Why", ({ summary }) => summary),
  listField("Owners", ({ asset }) => asset?.owners ?? []),
  listField("Recent readers", ({ usage }) => usage.readers.flatMap(({ user }) => user ?? [])),
];

const CHANGED_ASSETS: Field<Checked["changedAssets"]["nodes"][number]>[] = [
  refField("Asset", (asset) => asset, true),
  listField("Owners", ({ owners }) => owners),
];

const CHANGED_COLUMNS: Field<Checked["changedColumns"]["nodes"][number]>[] = [
  { title: "Column", text: ({ fullName }) => fullName, tight: "wrap" },
];

const EFFECTS: Field<Checked["effects"]["nodes"][number]>[] = [
  { title: "Where", text: ({ column, asset }) => column?.fullName ?? asset.name, tight: "wrap" },
  { title: "What", text: ({ kind }) => words(kind) },
  { title: "Before", text: ({ before }) => before.join(", "), tight: "wrap" },
  { title: "After", text: ({ after }) => after.join(", "), tight: "wrap" },
];

const NAMING = [
  { name: "catalog", label: "Default catalog", size: 14 },
  { name: "schema", label: "Default schema", size: 14 },
  { name: "output", label: "The table that a SELECT fills", size: 28 },
] as const;

/** Proxies refuse an address much longer than this. */
const LONGEST_ADDRESS = 6000;

export default function Check(): ReactNode {
  useTitle("Check SQL");
  const address = useAddress();
  const [tooLong, setTooLong] = useState<Address>({});
  const asked = address.q ? address : tooLong;
  const dialect = Object.hasOwn(DIALECTS, asked.dialect ?? "") ? (asked.dialect as keyof typeof DIALECTS) : undefined;
  const sql = asked.q
    ? { text: asked.q, dialect, catalog: asked.catalog, schema: asked.schema, output: asked.output }
    : null;
  const query = useData(Try, sql && { sql });
  const submit = (form: FormData) => {
    const next: Address = {
      page: "check",
      ...Object.fromEntries([...form].filter(([, value]) => (value as string).trim())),
    };
    const fits = href(next).length <= LONGEST_ADDRESS;
    setTooLong(fits ? {} : next);
    go(fits ? next : { page: "check" });
  };
  return (
    <div className="page stack">
      <h1>What would this SQL break?</h1>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          submit(new FormData(event.currentTarget));
        }}
      >
        <textarea
          className="sql"
          key={`q ${asked.q}`}
          name="q"
          defaultValue={asked.q}
          aria-label="SQL"
          required
          rows={6}
          spellCheck={false}
          placeholder="ALTER TABLE shop.public.orders DROP COLUMN status"
        />
        <div className="toolbar inline">
          <button className="primary">Check</button>
          <select key={`dialect ${dialect}`} name="dialect" defaultValue={dialect} aria-label="Dialect">
            {Object.entries(DIALECTS).map(([value, title]) => (
              <option key={value} value={value}>
                {title}
              </option>
            ))}
          </select>
          {NAMING.map(({ name, label, size }) => (
            <input
              key={`${name} ${asked[name]}`}
              name={name}
              defaultValue={asked[name]}
              aria-label={label}
              placeholder={label}
              size={size}
            />
          ))}
          <span className="muted end">Nothing is run or saved.</span>
        </div>
      </form>
      <Failure error={query.error} />
      {sql &&
        !query.error &&
        (query.data && !query.isPlaceholderData ? <Verdict check={query.data.check} /> : <Loading />)}
    </div>
  );
}

function Verdict({ check }: { check: Checked }): ReactNode {
  return (
    <>
      <p className="tile summary" role="status">
        <span>
          <State of={check.verdict} /> {MEANINGS[check.verdict]}
          {check.changedAssets.totalCount > 0 && <strong> Values change.</strong>}
        </span>
      </p>
      <Unknowns {...check} />
      <Findings title="Breaks" found={check.breaks} fields={BREAKS} />
      <Findings title="Classes that must not meet" found={check.violations} fields={VIOLATION_FIELDS} />
      <Findings title="Effects" found={check.effects} fields={EFFECTS} />
      <Findings title="Assets whose values may differ" found={check.changedAssets} fields={CHANGED_ASSETS} />
      <Findings title="Columns whose values may differ" found={check.changedColumns} fields={CHANGED_COLUMNS} />
    </>
  );
}

function Findings<Row>({
  title,
  found: { totalCount, nodes },
  fields,
}: {
  title: string;
  found: { totalCount: number; nodes: Row[] };
  fields: Field<Row>[];
}): ReactNode {
  if (totalCount === 0) return null;
  return (
    <Section
      title={title}
      aside={
        <span className="muted">
          {nodes.length < totalCount && `The first ${nodes.length} of `}
          {totalCount.toLocaleString("en")}
        </span>
      }
    >
      <Table name={title} rows={nodes} fields={fields} />
    </Section>
  );
}
