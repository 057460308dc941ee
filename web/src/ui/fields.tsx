// Table fields that several tables share.

import type { Ref } from "../api/fragments";
import { Chips, Message, Time } from "./bits";
import { lookOf } from "./kinds";
import { RefLink } from "./links";
import type { Field } from "./PagedTable";

export function refField<Row>(title: string, pick: (row: Row) => Ref | null, peek = false): Field<Row> {
  return {
    title,
    tight: "clip",
    text: (row) => {
      const ref = pick(row);
      return ref?.__typename === "Column" ? ref.fullName : (ref?.name ?? "");
    },
    show: (row) => {
      const ref = pick(row);
      return ref && <RefLink to={ref} place peek={peek} />;
    },
  };
}

export function typeField<Row>(pick: (row: Row) => Ref | null): Field<Row> {
  return {
    title: "Type",
    text: (row) => {
      const ref = pick(row);
      return ref ? lookOf(ref).label : "";
    },
  };
}

export function timeField<Row>(title: string, pick: (row: Row) => string | null): Field<Row> {
  return {
    title,
    text: (row) => pick(row) ?? "",
    show: (row) => {
      const at = pick(row);
      return at && <Time at={at} />;
    },
  };
}

export function messageField<Row>(title: string, text: (row: Row) => string): Field<Row> {
  return { title, tight: "wrap", text, show: (row) => <Message text={text(row)} /> };
}

export function listField<Row>(title: string, pick: (row: Row) => string[]): Field<Row> {
  return { title, tight: "wrap", text: (row) => pick(row).join("; "), show: (row) => <Chips of={pick(row)} /> };
}
