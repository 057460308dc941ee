//! The `Table.*` steps that work on one table's columns or rows.

use std::rc::Rc;

use lineage_model::{Presence, Sym, Transform};

use super::eval::{Call, Evaluator};
use super::frame::{Cell, Frame};
use super::value::{OTHER_COLUMNS, Value};
use crate::support::bi::Trace;

/// A column that a step only tidies away may be a link to another table, which no catalog lists.
const TIDIED: Presence = Presence::Likely;

pub fn select(mut frame: Frame, names: &[Sym]) -> Frame {
    let cells: Vec<_> = names.iter().map(|name| (name.clone(), frame.require(name, TIDIED))).collect();
    let mut selected = frame.without_columns();
    for (name, cell) in cells {
        selected.set(name, cell);
    }
    selected
}

/// Notes that the columns are there, and where they come from.
fn mention(frame: &mut Frame, names: impl IntoIterator<Item = Sym>, presence: Presence) {
    for name in names {
        let cell = frame.require(&name, presence);
        frame.set(name, cell);
    }
}

fn first_names(list: &Value) -> Vec<Sym> {
    let entries = list.members().unwrap_or(std::slice::from_ref(list));
    let name = |entry: &Value| entry.members().and_then(<[_]>::first).unwrap_or(entry).name();
    entries.iter().filter_map(name).collect()
}

impl Evaluator<'_> {
    pub(super) fn step(&mut self, step: &str, call: &Call<'_>) -> Frame {
        if step == "Combine" {
            return match call.argument(0).members() {
                Some(parts) if !parts.is_empty() => Frame::append(parts.iter().map(Frame::of).collect()),
                _ => Frame::of(call.argument(0)),
            };
        }
        let mut frame = Frame::of(call.argument(0));
        let is_followed = self.on_rows(step, call, &mut frame)
            || self.on_columns(step, call, &mut frame).is_some()
            || self.on_cells(step, call, &mut frame).is_some()
            || self.reshape(step, call, &mut frame).is_some();
        if is_followed { frame } else { frame.obscured(&call.failure("is not understood")) }
    }

    /// What a function gives for any row of the table.
    pub(super) fn for_row(&mut self, function: &Value, frame: &Frame, call: &Call<'_>) -> Value {
        self.apply(function, &[Value::Row(Rc::new(frame.clone()))], &call.script)
    }

    fn on_rows(&mut self, step: &str, call: &Call<'_>, frame: &mut Frame) -> bool {
        let second = call.argument(1);
        match step {
            "SelectRows" | "FirstN" | "LastN" | "Skip" | "RemoveFirstN" | "RemoveLastN" => {
                let condition = self.for_row(second, frame, call);
                frame.restrict(call.text(1), condition.trace(), Transform::Filter);
            }
            "Distinct" | "MaxN" | "MinN" | "RemoveRowsWithErrors" | "SelectRowsWithErrors" => {
                let keys = first_names(second).iter().map(|name| frame.column(name).trace()).collect();
                frame.restrict(
                    &call.written(),
                    keys,
                    if step == "Distinct" { Transform::GroupBy } else { Transform::Filter },
                );
            }
            "Sort" | "FillDown" | "FillUp" | "ReplaceErrorValues" | "TransformColumnTypes" | "AddKey" => {
                mention(frame, first_names(second), presence_with(call.argument(2)));
            }
            "ReorderColumns" | "ExpandListColumn" => mention(frame, first_names(second), TIDIED),
            "Buffer"
            | "StopFolding"
            | "ReverseRows"
            | "Repeat"
            | "Range"
            | "RemoveRows"
            | "AlternateRows"
            | "InsertRows"
            | "ReplaceKeys"
            | "RemoveMatchingRows"
            | "ReplaceRows"
            | "ReplaceRelationshipIdentity" => {}
            _ => return false,
        }
        true
    }

    /// None if it is no such step, or the names that it is given are not known.
    fn on_columns(&mut self, step: &str, call: &Call<'_>, frame: &mut Frame) -> Option<()> {
        let second = call.argument(1);
        match step {
            // Whichever columns are left are as they were.
            "SelectColumns" | "RemoveColumns" if second.names().is_none() => {}
            "SelectColumns" => {
                let names = second.names()?;
                for name in names.iter().filter(|_| presence_with(call.argument(2)) != Presence::Required) {
                    let cell = frame.find(name).unwrap_or_default();
                    frame.set(name.clone(), cell);
                }
                *frame = select(std::mem::take(frame), &names);
            }
            "RemoveColumns" => {
                for name in second.names()? {
                    if presence_with(call.argument(2)) == Presence::Required {
                        frame.require(&name, TIDIED);
                    }
                    frame.remove(&name);
                }
            }
            "RenameColumns" => {
                let is_kept = |pair: &&Value| {
                    pair.members().is_some_and(|names| names.iter().all(|name| name.text() == Some(OTHER_COLUMNS)))
                };
                let renames = Value::list(second.members()?.iter().filter(|pair| !is_kept(pair)).cloned().collect());
                let pairs = renames.by_column()?.into_iter().map(|(old, rest)| Some((old, rest.first()?.name()?)));
                let pairs = pairs.collect::<Option<Vec<_>>>()?;
                let presence = presence_with(call.argument(2));
                let cells: Vec<_> = pairs.iter().map(|(old, _)| frame.require(old, presence)).collect();
                for (old, _) in &pairs {
                    frame.remove(old);
                }
                for ((_, new), cell) in pairs.into_iter().zip(cells) {
                    frame.set(new, cell);
                }
            }
            "DuplicateColumn" => {
                let cell = frame.require(&second.name()?, Presence::Required);
                frame.set(call.argument(2).name()?, cell);
            }
            "TransformColumnNames" | "PrefixColumns" => {
                let mut rename = |name: &Sym| match step {
                    "PrefixColumns" => Some(Sym::new(&format!("{}.{name}", second.name()?))),
                    _ => self.apply(second, &[name.as_str().into()], &call.script).name(),
                };
                // Columns match without case, so to change that changes nothing.
                let keeps_names = matches!(second, Value::Library(name) if matches!(&**name, "Text.Upper" | "Text.Lower" | "Text.Proper" | "Text.Trim" | "Text.Clean"));
                let renamed: Vec<_> = frame.names().iter().map(|old| (rename(old), frame.column(old))).collect();
                if !keeps_names {
                    *frame = std::mem::take(frame).obscured(&call.failure("renames columns that are not known"));
                }
                for (new, cell) in renamed.into_iter().filter_map(|(new, cell)| Some((new?, cell))) {
                    frame.set(new, cell);
                }
            }
            "PromoteHeaders" => {
                let file = frame.source().filter(|table| table.name.complete().is_some_and(|name| name.is_location()));
                let is_plain = frame.names().iter().all(|name| frame.column(name).trace().as_copy().is_some());
                // Before it had names, a file's columns were known by their places alone.
                *frame = Frame::of_table(file.filter(|_| is_plain)?);
            }
            _ => return None,
        }
        Some(())
    }

    fn on_cells(&mut self, step: &str, call: &Call<'_>, frame: &mut Frame) -> Option<()> {
        let second = call.argument(1);
        let transformed = |trace: Trace| Cell::new(trace.used_in(Transform::Transformation), &call.written());
        match step {
            "AddColumn" => {
                let value = self.for_row(call.argument(2), frame, call);
                frame.needs.reads.extend(value.trace().reads);
                frame.set(second.name()?, Cell::new(value, call.text(2)));
            }
            "AddIndexColumn" => frame.set(second.name()?, Cell::default()),
            "AddRankColumn" => {
                let keys: Trace = first_names(call.argument(2)).iter().map(|name| frame.column(name).trace()).collect();
                frame.set(second.name()?, transformed(keys.used_in(Transform::Window)));
            }
            "TransformColumns" => {
                // Whichever columns they are, each is still made from itself.
                for (name, rest) in second.by_column().unwrap_or_default() {
                    let old = frame.require(&name, presence_with(call.argument(3))).value;
                    let new = self.apply(rest.first().unwrap_or(&Value::Null), &[old], &call.script);
                    let operation = if call.text(1).len() < 200 {
                        call.written()
                    } else {
                        format!("{}(…, {{{name:?}, …}})", call.name)
                    };
                    frame.set(name, Cell::new(new, &operation));
                }
            }
            "ReplaceValue" => {
                let mut of_argument = |position| match call.argument(position) {
                    function @ Value::Function(..) => self.for_row(function, frame, call).trace(),
                    value => value.trace(),
                };
                let others = of_argument(1).used_in(Transform::Conditional).and(of_argument(2));
                for name in call.argument(4).names().unwrap_or_default() {
                    let own = frame.require(&name, Presence::Required).trace();
                    frame.set(name, transformed(own.and(others.clone())));
                }
            }
            "SplitColumn" => {
                let name = second.name()?;
                let cell = transformed(frame.require(&name, Presence::Required).trace());
                let count = if let Value::Number(count) = call.argument(3) { (*count as usize).min(100) } else { 10 };
                let numbered = || (1..=count).map(|position| Sym::new(&format!("{name}.{position}"))).collect();
                frame.remove(&name);
                for part in call.argument(3).names().unwrap_or_else(numbered) {
                    frame.set(part, cell.clone());
                }
            }
            "CombineColumns" => {
                let (names, combined) = second.names().zip(call.argument(3).name())?;
                let cell =
                    transformed(names.iter().map(|name| frame.require(name, Presence::Required).trace()).collect());
                for name in &names {
                    frame.remove(name);
                }
                frame.set(combined, cell);
            }
            _ => return None,
        }
        Some(())
    }
}

/// Given an argument that may say `MissingField.Ignore`.
fn presence_with(option: &Value) -> Presence {
    match option.get("MissingField").unwrap_or(option) {
        Value::Library(name) if matches!(&**name, "MissingField.Ignore" | "MissingField.UseNull") => Presence::Possible,
        _ => Presence::Required,
    }
}
