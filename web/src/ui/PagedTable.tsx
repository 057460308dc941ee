// A table over a connection: its pages are in the address, and its export holds them all.

import type { TadaDocumentNode } from "gql.tada";
import { Download } from "lucide-react";
import type { ReactNode } from "react";

import { amend, join, split, useAddress } from "../address";
import { request, useAction, useData } from "../api/client";
import type { Paged } from "../api/fragments";
import { useSettled } from "./bits";
import { csv, download } from "./download";
import { Failure, Loaded } from "./states";

const PAGE = 25;
const EXPORT_PAGE = 2000;

export interface Field<Row> {
  title: string;
  /** For the export, and for the screen unless there is `show`. */
  text: (row: Row) => string;
  show?: (row: Row) => ReactNode;
  /** What becomes of it where room is short. Without this, it always has the room that it needs. */
  tight?: "clip" | "wrap";
}

interface Page<Row> {
  nodes: Row[];
  totalCount?: number;
  pageInfo: Paged;
}

interface Props<Data, Variables, Row> {
  /** Names the table and its file. */
  name: string;
  document: TadaDocumentNode<Data, Variables>;
  variables: NoInfer<Omit<Variables, "first" | "after">>;
  page: (data: Data) => Page<Row> | null | undefined;
  fields: Field<Row>[];
  empty: ReactNode;
  about?: string;
  tools?: ReactNode;
  /** What the answer says besides its rows. */
  above?: (data: Data) => ReactNode;
}

export function PagedTable<Data, Variables, Row>(props: Props<Data, Variables, Row>): ReactNode {
  const { name, document, variables, page, fields } = props;
  const cursors = split(useAddress().after);
  const asking = (first: number, after?: string | null) => ({ ...variables, first, after }) as Variables;
  const query = useData(document, asking(PAGE, cursors.at(-1)));
  const exporting = useAction(async () => {
    const rows = [fields.map(({ title }) => title)];
    let after: string | null | undefined;
    do {
      const next = page(await request(document, asking(EXPORT_PAGE, after)));
      rows.push(...(next?.nodes ?? []).map((row) => fields.map(({ text }) => text(row))));
      after = next?.pageInfo.hasNextPage ? next.pageInfo.endCursor : null;
    } while (after);
    download(`${name}.csv`, csv(rows));
  });
  return (
    <div className="stack">
      <div className="toolbar">
        {props.tools}
        {props.about && <p className="muted">{props.about}</p>}
        <button className="end" disabled={exporting.isPending} onClick={() => exporting.mutate()}>
          <Download size={14} aria-hidden /> {exporting.isPending ? "Exporting…" : "Export CSV"}
        </button>
      </div>
      <Failure error={exporting.error} />
      <Loaded query={query}>
        {(data) => {
          const shown = page(data);
          return (
            <>
              {props.above?.(data)}
              {shown?.nodes.length ? <Table name={name} rows={shown.nodes} fields={fields} /> : props.empty}
              {shown && <Pager page={shown} cursors={cursors} busy={query.isPlaceholderData} />}
            </>
          );
        }}
      </Loaded>
    </div>
  );
}

export function Table<Row>({ name, rows, fields }: { name: string; rows: Row[]; fields: Field<Row>[] }): ReactNode {
  const tracks = fields.map(({ tight }) => (tight ? "minmax(140px, auto)" : "minmax(max-content, auto)"));
  return (
    <div className="table">
      <table aria-label={name} style={{ gridTemplateColumns: tracks.join(" ") }}>
        <thead>
          <tr>
            {fields.map(({ title }) => (
              <th key={title}>{title}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={index}>
              {fields.map(({ title, text, show, tight }) => (
                <td key={title} className={tight}>
                  {(show ?? text)(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Pager<Row>({ page, cursors, busy }: { page: Page<Row>; cursors: string[]; busy: boolean }): ReactNode {
  const { hasNextPage, endCursor } = page.pageInfo;
  if (cursors.length === 0 && !hasNextPage) return null;
  const before = cursors.length * PAGE;
  return (
    <nav className="toolbar" aria-label="Pages">
      <span className="muted end">
        {before + 1}–{before + page.nodes.length}
        {page.totalCount !== undefined && ` of ${page.totalCount.toLocaleString("en")}`}
      </span>
      <button disabled={cursors.length === 0} onClick={() => amend({ after: join(...cursors.slice(0, -1)) })}>
        Previous
      </button>
      <button disabled={!hasNextPage || busy} onClick={() => amend({ after: join(...cursors, endCursor ?? "") })}>
        Next
      </button>
    </nav>
  );
}

/** A search box whose text is in the address. */
export function Narrow({ label }: { label: string }): ReactNode {
  const { q = "" } = useAddress();
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      value={q}
      onChange={({ target }) => amend({ q: target.value, after: undefined }, "replace")}
    />
  );
}

export function useNarrowing(): string | null {
  return useSettled(useAddress().q) ?? null;
}
