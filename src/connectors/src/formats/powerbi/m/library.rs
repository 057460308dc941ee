//! M's functions that are neither steps nor sources. Most only compute something from their arguments.

use std::rc::Rc;

use lineage_model::{Sym, Transform};

use super::eval::{Call, Evaluator};
use super::frame::{Cell, Frame};
use super::value::{OTHER_COLUMNS, UNKNOWN, Value};
use crate::support::bi::Trace;

/// No function of these reaches data by itself.
const PURE: [&str; 33] = [
    "Binary",
    "BinaryFormat",
    "Byte",
    "Character",
    "Combiner",
    "Comparer",
    "Currency",
    "Date",
    "DateTime",
    "DateTimeZone",
    "Decimal",
    "Diagnostics",
    "Double",
    "Duration",
    "Error",
    "Function",
    "Guid",
    "Int16",
    "Int32",
    "Int64",
    "Int8",
    "List",
    "Logical",
    "Number",
    "Percentage",
    "Record",
    "Replacer",
    "Single",
    "Splitter",
    "Text",
    "Time",
    "Type",
    "Uri",
];
const AGGREGATES: [&str; 9] =
    ["Sum", "Average", "Count", "NonNullCount", "Min", "Max", "Median", "Mode", "StandardDeviation"];

impl Evaluator<'_> {
    pub(super) fn call(&mut self, call: &Call<'_>) -> Value {
        if let Some(value) = self.source(call).or_else(|| self.construct(call)).or_else(|| self.on_values(call)) {
            return value;
        }
        let (namespace, function) = call.name.split_once('.').unwrap_or(("", call.name));
        match namespace {
            "Table" => self.step(function, call).into(),
            "List" if AGGREGATES.contains(&function) => {
                self.compute(call).trace().used_in(Transform::Aggregation).into()
            }
            "Expression" => Trace::not_understood(call.failure("runs code that is made at a refresh")).into(),
            "" | "Value" | "Json" | "Lines" => self.compute(call),
            _ if PURE.contains(&namespace) => self.compute(call),
            _ => self.service(namespace, call),
        }
    }

    /// Any function among the arguments is called on the others.
    fn compute(&mut self, call: &Call<'_>) -> Value {
        let data = Value::computed(call.arguments);
        let functions = call.arguments.iter().filter(|argument| matches!(argument, Value::Function(..)));
        let results: Vec<_> = functions.map(|it| self.apply(it, &[data.clone(), data.clone()], &call.script)).collect();
        Value::computed(results.iter().chain([&data]))
    }

    /// Those that names, SQL and lists of steps are often built with.
    fn on_values(&mut self, call: &Call<'_>) -> Option<Value> {
        let first = call.argument(0);
        let changed = |text: String| Some(Value::Text(text.into(), Rc::new(Value::computed(call.arguments).trace())));
        match call.name {
            "Text.From" | "Number.ToText" if let (Value::Number(number), 1) = (first, call.arguments.len()) => {
                changed(number.to_string())
            }
            "List.First" | "List.PositionOf" if first.has_other_columns() => None,
            "List.First" => first.members()?.first().cloned(),
            "List.Last" => first.members()?.last().cloned(),
            "List.RemoveNulls" => {
                Some(Value::list(first.members()?.iter().filter(|it| !matches!(it, Value::Null)).cloned().collect()))
            }
            "List.Combine" => {
                Some(Value::list(first.members()?.iter().map(Value::members).collect::<Option<Vec<_>>>()?.concat()))
            }
            "List.PositionOf" => {
                let is_same = |member: &Value| match (member, call.argument(1)) {
                    (Value::List(own), Value::List(wanted)) => Rc::ptr_eq(own, wanted),
                    (own, wanted) => own.name().is_some() && own.name() == wanted.name(),
                };
                let position = u32::try_from(first.members()?.iter().position(is_same)?).ok()?;
                Some(Value::Number(position.into()))
            }
            "Text.From" | "Text.Trim" | "Text.Clean" => changed(first.text()?.trim().into()),
            // Columns match without case.
            "Text.Upper" | "Text.Lower" if first.text() == Some(OTHER_COLUMNS) => Some(first.clone()),
            "Text.Upper" => changed(first.name()?.to_uppercase()),
            "Text.Lower" => changed(first.name()?.to_lowercase()),
            "Text.Replace" if first.text() != Some(OTHER_COLUMNS) => {
                let old = call.argument(1).name().filter(|old| !old.is_empty())?;
                let (text, new) = (first.text()?, call.argument(2).text().unwrap_or(UNKNOWN));
                (text.matches(&*old).count().saturating_mul(new.len()) < 1 << 20)
                    .then(|| changed(text.replace(&*old, new)))?
            }
            "Text.Combine" => {
                let separator = call.argument(1).text().filter(|it| it.len() < 256).unwrap_or_default();
                changed(
                    first.members()?.iter().map(|it| it.text().unwrap_or(UNKNOWN)).collect::<Vec<_>>().join(separator),
                )
            }
            "Record.Field" | "Record.FieldOrDefault" => Some(first.field(&call.argument(1).name()?)),
            "Record.SelectFields" => Some(Value::record(
                call.argument(1).names()?.into_iter().map(|name| (name.clone(), first.field(&name))),
            )),
            "List.Buffer"
            | "Binary.Buffer"
            | "Value.ReplaceType"
            | "Value.ReplaceMetadata"
            | "Value.RemoveMetadata" => Some(first.clone()),
            "Binary.Decompress" | "Binary.Combine" | "Text.FromBinary" => match first.members() {
                Some([file @ Value::File(_)]) => Some(file.clone()),
                _ => matches!(first, Value::File(_)).then(|| first.clone()),
            },
            "List.Transform" => {
                let members = first.members()?.iter();
                let results = members.map(|it| self.apply(call.argument(1), std::slice::from_ref(it), &call.script));
                Some(Value::list(results.collect()))
            }
            "List.Zip" => {
                let [left, right] = first.members()? else { return None };
                let pairs = left.members()?.iter().zip(right.members()?);
                Some(Value::list(pairs.map(|(a, b)| Value::list(vec![a.clone(), b.clone()])).collect()))
            }
            "Function.InvokeAfter" => Some(self.apply(first, &[], &call.script)),
            "Table.Column" => Some(Value::from(Frame::of(first)).field(&call.argument(1).name()?)),
            "Table.First" | "Table.Last" | "Table.SingleRow" | "Table.Max" | "Table.Min" => {
                Some(Value::Row(Rc::new(Frame::of(first))))
            }
            "Table.RowCount" | "Table.IsEmpty" => Some(Frame::of(first).rows().into()),
            "Table.ColumnNames" => {
                let frame = Frame::of(first);
                let names = frame.names();
                let names = names.iter().map(|name| name.as_str()).chain(frame.is_open().then_some(OTHER_COLUMNS));
                Some(Value::list(names.map(Value::from).collect()))
            }
            "Table.HasColumns" | "Table.ColumnCount" | "Table.ColumnsOfType" | "Value.Type" => {
                Some(Trace::default().into())
            }
            _ => None,
        }
    }

    /// Tables that are made from other values.
    fn construct(&mut self, call: &Call<'_>) -> Option<Value> {
        let first = call.argument(0);
        let (rows, names) = match call.name {
            "#table" => (call.argument(1), first),
            "Table.FromRows" | "Table.FromColumns" => (first, call.argument(1)),
            "Table.FromList" => return Some(one_column(first, call.argument(2)).into()),
            "Table.FromValue" | "Table.FromRecords" | "Record.ToTable" => {
                let frame = match first.members().unwrap_or(std::slice::from_ref(first)) {
                    _ if call.name == "Record.ToTable" => name_and_value(first),
                    [Value::Row(frame)] => Frame::clone(frame),
                    records => Frame::append(records.iter().map(of_record).collect()),
                };
                return Some(
                    if frame.size() == 0 && !frame.is_open() { Frame::made_from(Trace::default()) } else { frame }
                        .into(),
                );
            }
            _ => return None,
        };
        if let (Some([lines @ Value::Row(_)]), "Table.FromColumns") = (rows.members(), call.name) {
            return Some(Frame::of(lines).into());
        }
        let (Some(names), Some(lists)) = (names.names(), rows.members()) else {
            return Some(Frame::made_from(rows.trace().used_in(Transform::Transformation)).into());
        };
        let mut frame = Frame::default();
        for (position, name) in names.into_iter().enumerate() {
            let trace = match call.name {
                _ if rows.trace().is_empty() => Trace::default(),
                "Table.FromColumns" => lists.get(position).map(Value::trace).unwrap_or_default(),
                _ => lists
                    .iter()
                    .map(|row| row.members().and_then(|row| row.get(position)).unwrap_or(row).trace())
                    .collect(),
            };
            frame.set(name, trace.into());
        }
        Some(frame.into())
    }
}

fn one_column(list: &Value, names: &Value) -> Frame {
    let value = match list {
        Value::Row(_) | Value::Computed(_) => list.clone(),
        _ => list.trace().into(),
    };
    let mut frame = Frame::default();
    if let Value::Row(document) = list {
        frame.depend_on(document);
    }
    for name in names.names().unwrap_or_else(|| vec![Sym::new("Column1")]) {
        frame.set(name, Cell::new(value.clone(), ""));
    }
    if list.trace().is_empty() {
        frame.add_others(Cell::default());
    }
    frame
}

fn name_and_value(record: &Value) -> Frame {
    let mut frame = Frame::default();
    frame.set("Name".into(), Cell::default());
    frame.set("Value".into(), Cell::new(record.clone(), ""));
    frame
}

fn of_record(record: &Value) -> Frame {
    let Value::Record(items) = record else { return Frame::made_from(record.trace()) };
    let mut frame = Frame::default();
    for (name, value) in items.names.iter().zip(&items.values) {
        frame.set(name.clone(), Cell::new(value.clone(), ""));
    }
    frame
}
