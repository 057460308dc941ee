//! The `Table.*` steps that join, expand, group or pivot.

use std::rc::Rc;

use lineage_model::{Presence, Sym, Transform};

use super::eval::{Call, Evaluator};
use super::frame::{Cell, Frame};
use super::value::Value;
use crate::support::bi::Trace;

fn traces(frame: &Frame, names: &[Sym]) -> Trace {
    names.iter().map(|name| frame.column(name).trace()).collect()
}

fn bracketed(names: &[Sym]) -> String {
    names.iter().map(|name| format!("[{name}]")).collect::<Vec<_>>().join(", ")
}

impl Evaluator<'_> {
    /// None if it is no such step, or the names that it is given are not known.
    pub(super) fn reshape(&mut self, step: &str, call: &Call<'_>, frame: &mut Frame) -> Option<()> {
        match step {
            "NestedJoin" | "FuzzyNestedJoin" | "AddJoinColumn" | "Join" | "FuzzyJoin" => join(step, call, frame),
            "ExpandTableColumn" | "ExpandRecordColumn" => expand(call, frame),
            "AggregateTableColumn" => self.aggregate_nested(call, frame),
            "Group" => self.group(call, frame),
            "Pivot" => pivot(call, frame),
            "Unpivot" | "UnpivotOtherColumns" => unpivot(step == "Unpivot", call, frame),
            _ => None,
        }
    }

    fn aggregate_nested(&mut self, call: &Call<'_>, frame: &mut Frame) -> Option<()> {
        let name = call.argument(1).name()?;
        let nested = frame.column(&name).value;
        frame.remove(&name);
        for (column, rest) in call.argument(2).by_column()? {
            let value = self.apply(rest.first()?, &[nested_field(&nested, &column)], &call.script);
            frame.set(rest.get(1)?.name()?, Cell::new(value.trace().used_in(Transform::Aggregation), &call.written()));
        }
        Some(())
    }

    fn group(&mut self, call: &Call<'_>, frame: &mut Frame) -> Option<()> {
        let keys = call.argument(1).names()?;
        let mut grouped = super::steps::select(frame.clone(), &keys);
        grouped.restrict(&format!("group by {}", bracketed(&keys)), traces(frame, &keys), Transform::GroupBy);
        // The conditions so far are the whole table's, and need no repeating for each aggregate.
        let mut group = frame.clone();
        group.conditions.clear();
        let group = Value::Table(Rc::new(group));
        for (name, rest) in call.argument(2).by_column()? {
            let value = match self.apply(rest.first()?, std::slice::from_ref(&group), &call.script) {
                value @ (Value::Table(_) | Value::Row(_)) => value,
                value => value.trace().used_in(Transform::Aggregation).into(),
            };
            grouped.set(name, Cell::new(value, &call.written()));
        }
        *frame = grouped;
        Some(())
    }
}

fn join(step: &str, call: &Call<'_>, frame: &mut Frame) -> Option<()> {
    let mut other = Frame::of(call.argument(2));
    let (own_keys, other_keys) = call.argument(1).names().zip(call.argument(3).names())?;
    let condition = format!("{} = {}", bracketed(&own_keys), bracketed(&other_keys));
    let keys = traces(frame, &own_keys).and(traces(&other, &other_keys));
    frame.restrict(&condition, keys, Transform::Join);
    for (side, keys) in [(&mut *frame, own_keys), (&mut other, other_keys)] {
        for key in keys {
            let cell = side.column(&key);
            side.set(key, cell);
        }
    }
    if matches!(step, "Join" | "FuzzyJoin") {
        frame.join(&other);
    } else {
        frame.depend_on(&other);
        other.conditions.clear();
        frame.set(call.argument(4).name()?, Cell::new(other, ""));
    }
    Some(())
}

fn nested_cell(nested: &Value, name: &str) -> Cell {
    match nested {
        Value::Table(inner) | Value::Row(inner) => inner.column(name),
        Value::Source(source) => source.frame().column(name),
        Value::List(items) if items.values.len() == 1 => nested_cell(&items.values[0], name),
        _ => Cell::new(nested.field(name), ""),
    }
}

fn nested_field(nested: &Value, name: &str) -> Value {
    nested_cell(nested, name).value
}

fn expand(call: &Call<'_>, frame: &mut Frame) -> Option<()> {
    let name = call.argument(1).name()?;
    let nested = frame.column(&name).value;
    let inner = matches!(nested, Value::Table(_) | Value::Row(_) | Value::Source(_)).then(|| Frame::of(&nested));
    let Some(names) = call.argument(2).names() else {
        // They are listed at a refresh, as when a folder's files are combined.
        let inner = inner.filter(|_| call.arguments.len() == 3 || call.text(3) == call.text(2))?;
        frame.remove(&name);
        frame.join(&inner);
        return Some(());
    };
    let new_names = call.argument(3).names().unwrap_or_else(|| names.clone());
    frame.remove(&name);
    if let Some(inner) = &inner {
        frame.depend_on(inner);
    }
    for (old, new) in names.iter().zip(new_names) {
        frame.set(new, nested_cell(&nested, old));
    }
    Some(())
}

fn pivot(call: &Call<'_>, frame: &mut Frame) -> Option<()> {
    let (attribute, value) = call.argument(2).name().zip(call.argument(3).name())?;
    let label = frame.require(&attribute, Presence::Required).trace().used_in(Transform::Conditional);
    let trace = frame.require(&value, Presence::Required).trace().used_in(Transform::Aggregation).and(label);
    frame.remove(&attribute);
    frame.remove(&value);
    match call.argument(1).names() {
        Some(names) => {
            for name in names {
                frame.set(name, Cell::new(trace.clone(), &call.written()));
            }
        }
        None if frame.is_open() => {
            frame.add_others(Trace::not_understood(call.failure("may have made it, or passed it on")).into());
        }
        None => frame.add_others(Cell::new(trace, &call.written())),
    }
    Some(())
}

fn unpivot(names_the_unpivoted: bool, call: &Call<'_>, frame: &mut Frame) -> Option<()> {
    let names = call.argument(1).names()?;
    let (attribute, value) = call.argument(2).name().zip(call.argument(3).name())?;
    let mut rest = frame.clone();
    for name in &names {
        rest.remove(name);
    }
    let values = if names_the_unpivoted { traces(frame, &names) } else { rest.all_columns() };
    *frame = if names_the_unpivoted { rest } else { super::steps::select(std::mem::take(frame), &names) };
    frame.set(attribute, Cell::default());
    frame.set(value, Cell::new(values, &call.written()));
    Some(())
}
