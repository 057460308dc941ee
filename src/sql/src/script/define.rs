//! Statements that make or alter tables.

use std::rc::Rc;

use lineage_model::{AssetKind, Sym};
use sqlparser::ast::{Ident, ObjectName, Query};

use super::Interpreter;
use crate::NOT_FOLLOWED;
use crate::parse::{ColumnChange, ColumnDefinition, Content, Definition, Position, Unit};
use crate::resolve::{Tracer, parts};
use crate::state::{Field, Key, Replaces, Shape, TableId, Tables, Value};

/// Gives a new table the columns of a result, and writes the result to it.
pub fn fill_new(tracer: &mut Tracer<'_, '_, '_>, table: TableId, shape: &Shape) {
    let fields: Vec<Field> = shape.with_twins_apart().collect();
    tracer.tables.set_columns(table, fields.iter().cloned(), &shape.ordered_by);
    tracer.write(Some(table), &fields);
}

fn field(column: &ColumnDefinition) -> Field {
    Field::new(&column.name.value, Value::Constant)
}

fn note_definition(tables: &mut Tables<'_>, table: TableId, column: &ColumnDefinition) {
    let key = Key::of(&column.name.value);
    let table = tables.table_mut(table);
    table.generated.extend(column.generated.then_some(key));
    table.types.extend(column.data_type.as_deref().map(|data_type| (key, Sym::new(data_type))));
}

/// Gives a new table the kind and the types of the one that it copies.
fn take_after(tables: &mut Tables<'_>, new: TableId, old: TableId) {
    let old = tables.table(old);
    let kind = old.kind;
    let declared = old.declared;
    let types = old.types.clone();
    let generated = old.generated.clone();
    let new = tables.table_mut(new);
    new.kind = kind;
    new.declared = declared;
    new.types = types;
    new.generated = generated;
}

impl<'s> Interpreter<'_, '_, 's> {
    pub(super) fn define<'a>(&mut self, unit: &'a Unit<'a>, definition: &'a Definition) {
        let read = |tracer: &mut Tracer<'a, '_, 's>| match &definition.content {
            Content::Empty => (Rc::default(), None),
            Content::Query(query) => (tracer.query(query), None),
            Content::Like(other) | Content::Clone(other) => {
                let other = tracer.tables.find(&parts(other));
                (tracer.read_table(other), Some(other))
            }
            Content::Files(paths) => {
                for path in paths {
                    let file = tracer.tables.location(path);
                    tracer.read_table(file);
                }
                (Rc::default(), None)
            }
        };
        let written = self.trace(unit, read, |tracer, (given, model): (Rc<Shape>, _)| {
            let name = parts(&definition.name);
            if definition.if_not_exists && tracer.tables.is_made(&name, definition.temporary) {
                return tracer.write(None, &[]);
            }
            let table = tracer.tables.make(&name, definition.temporary);
            tracer.tables.table_mut(table).if_not_exists = definition.if_not_exists;
            let own = &definition.columns;
            if let Some(model) = model {
                take_after(tracer.tables, table, model);
            }
            for column in own.iter() {
                note_definition(tracer.tables, table, column);
            }
            tracer.tables.table_mut(table).kind = Some(definition.kind);
            match &definition.content {
                Content::Query(_) | Content::Clone(_) if own.is_empty() => fill_new(tracer, table, &given),
                Content::Query(_) | Content::Clone(_) => {
                    let shape = named_by_list(tracer, own, &given);
                    fill_new(tracer, table, &shape);
                }
                Content::Like(_) | Content::Empty | Content::Files(_) => {
                    let mut fields = given.fields().iter().cloned().chain(own.iter().map(field)).peekable();
                    if fields.peek().is_some() {
                        tracer.tables.set_columns(table, fields, &given.ordered_by);
                        tracer.tables.table_mut(table).declared = true;
                    }
                    tracer.write(Some(table), &[]);
                }
            }
        });
        if let (Content::Like(model) | Content::Clone(model), true) = (&definition.content, definition.temporary) {
            let model = self.tables.newest(&parts(model));
            if self.tables.table(model).has_generated_columns() {
                self.report(NOT_FOLLOWED, "generated columns are not followed in a copy of their table".into());
            }
        }
        let target = written.and_then(|write| self.tables.history.writes[write].target);
        if let Some((view, write)) = target.zip(written).filter(|_| definition.kind == AssetKind::View) {
            self.tables.derive(view, write);
        }
    }

    /// Generated columns are worked out whenever a table that is stepped over is read.
    pub(super) fn generate<'a>(&mut self, unit: &'a Unit<'a>, name: &ObjectName, columns: &'a Query) {
        let table = self.tables.newest(&parts(name));
        if !self.tables.table(table).made {
            return;
        }
        let mut tracer = Tracer::new(&unit.written, unit.line, self.tables, self.script);
        let shape = tracer.query(columns);
        tracer.write(Some(table), shape.fields());
        for mut write in tracer.finish().writes {
            (write.replaces, write.is_shown) = (Replaces::Columns, false);
            self.tables.derive_columns(table, write);
        }
    }

    pub(super) fn alter(&mut self, name: &ObjectName, changes: &[ColumnChange]) {
        let table = self.tables.find(&parts(name));
        let shape = self.tables.shape(table);
        let mut fields = shape.fields().to_vec();
        let is = |name: &Ident| {
            let key = Key::of(&name.value);
            move |field: &Field| field.key == key
        };
        for change in changes {
            match change {
                ColumnChange::Add(column) | ColumnChange::Retype(column) => {
                    note_definition(self.tables, table, column);
                    if !fields.iter().any(is(&column.name)) {
                        fields.push(field(column));
                    }
                    if let Some(position) = &column.position
                        && let Some(at) = fields.iter().position(is(&column.name))
                    {
                        let moved = fields.remove(at);
                        let place = match position {
                            Position::First => 0,
                            Position::After(other) => fields.iter().position(is(other)).map_or(at, |other| other + 1),
                        };
                        fields.insert(place, moved);
                    }
                }
                ColumnChange::Drop(name) => {
                    self.tables.alter_contents(table, &name.value, None);
                    fields = fields.iter().filter_map(|it| it.without(&[Key::of(&name.value)])).collect()
                }
                ColumnChange::Rename { from, to } => {
                    let new = Field::new(&to.value, Value::Constant);
                    let types = &mut self.tables.table_mut(table).types;
                    let data_type = types.remove(&Key::of(&from.value));
                    types.extend(data_type.map(|data_type| (new.key, data_type)));
                    self.tables.alter_contents(table, &from.value, Some(&to.value));
                    match fields.iter().position(is(from)) {
                        Some(at) => fields[at] = new,
                        None => fields.push(new),
                    }
                }
                ColumnChange::Replace(columns) => {
                    for column in columns.iter() {
                        note_definition(self.tables, table, column);
                    }
                    fields = columns.iter().map(field).collect();
                }
            }
        }
        self.tables.alter_columns(table, fields.into_iter());
        self.tables.table_mut(table).altered = true;
    }

    /// A copy and a drop.
    pub(super) fn rename<'a>(&mut self, unit: &'a Unit<'a>, from: &ObjectName, to: &ObjectName, keeps_schema: bool) {
        let old = self.tables.find(&parts(from));
        self.drop_table(old);
        if let Some(new) = self.copy_as(unit, old, &parts(to)) {
            self.tables.table_mut(new).keeps_schema = keeps_schema;
        }
    }

    pub(super) fn swap<'a>(&mut self, unit: &'a Unit<'a>, one: &ObjectName, other: &ObjectName) {
        let names = [parts(one), parts(other)];
        let [one, other] = [&names[0], &names[1]].map(|name| self.tables.find(name));
        self.copy_as(unit, one, &names[1]);
        self.copy_as(unit, other, &names[0]);
    }

    fn copy_as<'a>(&mut self, unit: &'a Unit<'a>, old: TableId, name: &[&Ident]) -> Option<TableId> {
        let written = self.trace(
            unit,
            |tracer| tracer.read_table(old),
            |tracer, shape| {
                let is_temporary = tracer.tables.table(old).temporary;
                let new = tracer.tables.make(name, is_temporary);
                take_after(tracer.tables, new, old);
                fill_new(tracer, new, &shape);
            },
        );
        let write = &mut self.tables.history.writes[written?];
        write.moved = Some(old);
        let new = write.target;
        let branch = self.tables.branch;
        let old = self.tables.table_mut(old);
        old.moved = old.made_in >= branch;
        new
    }
}

/// The columns of `CREATE TABLE t (a, b) AS SELECT …`.
fn named_by_list(tracer: &mut Tracer<'_, '_, '_>, listed: &[ColumnDefinition], given: &Shape) -> Shape {
    if !(tracer.tables.semantics.create_matches_names && listed.iter().all(|column| column.data_type.is_some())) {
        let mut shape = tracer.renamed(given, listed.iter().map(|column| &column.name));
        shape.ordered_by.clear();
        return shape;
    }
    // MySQL puts the columns that only the list has before those of the query.
    let only_listed = listed.iter().map(field).filter(|field| given.find(field.key, &field.name).is_none());
    only_listed.chain(given.fields().iter().cloned()).collect()
}
