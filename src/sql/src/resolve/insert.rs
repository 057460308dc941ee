//! INSERT: which column of the target each value goes to.

use std::rc::Rc;

use lineage_model::Transform;
use sqlparser::ast::{
    BinaryOperator, ConflictTarget, Expr, Ident, Insert, OnConflictAction, OnInsert, Query, SetExpr, TableObject,
};

use super::call::{arguments, expression, function_name, string};
use super::change::Target;
use super::functions::{self, Returns};
use super::scope::{Binding, Lookup, Scope};
use super::{Field, Form, Key, Replaces, Shape, TableId, Tracer, Value, last_part, parts};

/// The columns of a PARTITION clause.
#[derive(Default)]
struct Partition<'a> {
    /// Given a value in the clause: the query has no column for them.
    fixed: Vec<&'a Ident>,
    /// Filled from the query's last columns.
    dynamic: Vec<&'a Ident>,
}

impl<'a> Partition<'a> {
    fn of(insert: &'a Insert) -> Self {
        let mut partition = Self::default();
        for entry in insert.partitioned.iter().flatten() {
            match entry {
                Expr::Identifier(name) => partition.dynamic.push(name),
                Expr::BinaryOp { left, op: BinaryOperator::Eq, .. } if let Expr::Identifier(name) = &**left => {
                    partition.fixed.push(name);
                }
                _ => {}
            }
        }
        partition
    }
}

impl<'a> Tracer<'a, '_, '_> {
    pub(super) fn insert(&mut self, insert: &'a Insert) -> Option<Rc<Shape>> {
        let first_row = self.rows.len();
        let given = insert.source.as_ref().map(|query| self.query(query)).unwrap_or_default();
        if let TableObject::TableQuery(view) = &insert.table {
            self.insert_through(view, &given, first_row);
            return None;
        }
        if let TableObject::TableName(name) = &insert.table
            && let Some(cte) = self.cte(&parts(name)).filter(|_| self.semantics.changes_ctes)
        {
            let listed = insert.columns.iter().filter_map(last_part);
            let listed: Shape =
                listed.filter_map(|it| cte.shape.find(Key::of(&it.value), &it.value)).cloned().collect();
            self.fill_copies(if insert.columns.is_empty() { &cte.shape } else { &listed }, &given, first_row);
            self.read.clear();
            return None;
        }
        let (table, name) = self.insert_target(&insert.table)?;
        let mut partition = Partition::of(insert);
        if !self.semantics.partitions_are_columns {
            partition.dynamic.clear();
        }
        let mut listed: Vec<&Ident> =
            insert.columns.iter().filter_map(last_part).chain(&insert.after_columns).collect();
        let is_values = insert.source.as_ref().is_some_and(|query| match &*query.body {
            SetExpr::Values(values) => {
                !values.rows.iter().all(|row| matches!(row.content[..], [Expr::QualifiedWildcard(..)]))
            }
            _ => false,
        });
        let mut row = if insert.by_name {
            self.by_name(table, &given)
        } else if listed.is_empty() {
            self.by_position(table, &given, &partition, is_values)
        } else {
            partition.dynamic.retain(|name| !listed.iter().any(|other| Key::of(&other.value) == Key::of(&name.value)));
            listed.extend(&partition.dynamic);
            self.by_list(table, &listed, &given)
        };
        row.extend(partition.fixed.iter().map(|name| self.target_column(table, name, Value::Constant)));

        let mut fields = row.fields().to_vec();
        let mut returned = None;
        if insert.on.is_some()
            || insert.returning.is_some()
            || insert.output.is_some()
            || !insert.assignments.is_empty()
        {
            let alias = insert.table_alias.as_ref().map(|alias| &alias.alias);
            let binding = Binding {
                table: Some(table),
                aliased: false,
                ..Binding::new(alias.or(name), self.tables.shape(table))
            };
            returned = self.within(Scope::of(binding.clone()), |this| {
                let mut targets = [Target::new(table, binding)];
                this.assign(&insert.assignments, &mut targets);
                this.on_conflict(insert, Rc::new(row), &mut targets);
                let [target] = targets;
                fields.extend(target.fields.iter().cloned());
                let inserted = Target { fields: fields.clone(), ..target };
                this.returning(first_row, &inserted, insert.returning.as_deref(), insert.output.as_ref())
            });
        }
        self.write_since(first_row, Some(table), &fields);
        if let Some(write) = self.traced.writes.last_mut().filter(|_| insert.overwrite && insert.partitioned.is_none())
        {
            write.replaces = Replaces::Everything;
        }
        returned
    }

    /// `INSERT INTO (SELECT a FROM t) …` fills the columns that the query copies.
    fn insert_through(&mut self, view: &'a Query, given: &Shape, first_row: usize) {
        let rows = self.rows.len();
        let read = self.read.len();
        let view = self.query(view);
        self.rows.truncate(rows);
        self.read.truncate(read);
        self.fill_copies(&view, given, first_row);
    }

    fn fill_copies(&mut self, view: &Shape, given: &Shape, first_row: usize) {
        let columns: Vec<_> = view.fields().iter().filter_map(|field| self.values.column_of(field.value)).collect();
        let places = columns.iter().map(|column| Field::named(self.tables.name_of(*column).clone(), Value::Constant));
        let row = self.fill(&Vec::from_iter(places), given);
        if columns.len() < view.fields().len() {
            self.not_understood("the target of this INSERT has a column that is no table's");
        }
        self.write_since(first_row, columns.first().map(|column| self.tables.table_of(*column)), row.fields());
    }

    fn insert_target(&mut self, target: &'a TableObject) -> Option<(TableId, Option<&'a Ident>)> {
        match target {
            TableObject::TableName(name) => return Some((self.tables.find(&parts(name)), last_part(name))),
            TableObject::TableFunction(call)
                if let Returns::Files = functions::returns(&function_name(&call.name))
                    && let Some(path) = arguments(call).first().and_then(expression).and_then(string) =>
            {
                return Some((self.tables.location(path), None));
            }
            _ => self.not_understood("the target of this INSERT is not a table"),
        }
        self.write(None, &[]);
        None
    }

    /// A column that is written by name.
    pub(super) fn target_column(&mut self, table: TableId, name: &Ident, value: Value) -> Field {
        // Of a stored table, the graph judges the names. A leading `_` marks a column that the database adds.
        let record = self.tables.table(table);
        if record.made && !record.if_not_exists && record.variable.is_none() && !name.value.starts_with('_') {
            let shape = self.tables.shape(table);
            let key = Key::of(&name.value);
            if shape.is_complete() && !shape.fields().is_empty() && shape.find(key, &name.value).is_none() {
                self.accept(Lookup::Unknown, name);
            }
        }
        let column = self.tables.column(table, &name.value);
        self.tables.mark_named(column, self.line_of(name));
        Field::new(&name.value, value)
    }

    pub fn by_list(&mut self, table: TableId, names: &[&Ident], given: &Shape) -> Shape {
        let places: Vec<Field> = names.iter().map(|name| self.target_column(table, name, Value::Constant)).collect();
        if given.is_complete() && !given.fields().is_empty() && given.fields().len() < places.len() {
            self.report_count(given.fields().len(), places.len());
        }
        self.fill(&places, given)
    }

    /// Each column of the target from the one of its name, if there is one.
    pub(super) fn by_name(&mut self, table: TableId, given: &Shape) -> Shape {
        let target = self.tables.shape(table);
        if !target.is_complete() {
            return given.clone();
        }
        let given = [Rc::new(given.clone())];
        let fields = target.fields().iter().filter_map(|place| {
            let name = Ident::new(place.name.as_str());
            let lookup = self.look_in(&given, &name);
            (!matches!(lookup, Lookup::Unknown)).then(|| place.with_value(self.accept(lookup, &name)))
        });
        fields.collect()
    }

    pub fn in_order(&mut self, table: TableId, given: &Shape, is_values: bool) -> Shape {
        self.by_position(table, given, &Partition::default(), is_values)
    }

    fn by_position(&mut self, table: TableId, given: &Shape, partition: &Partition<'_>, is_values: bool) -> Shape {
        if given.fields().is_empty() {
            return Shape::default();
        }
        self.tables.mark_order(table, self.line);
        let target = self.tables.shape(table);
        let dynamic = partition.dynamic.iter().map(|name| self.target_column(table, name, Value::Constant));
        let dynamic: Vec<Field> = dynamic.collect();
        let mut places: Vec<Field> = if target.is_complete() {
            let mut apart: Vec<Key> =
                partition.fixed.iter().chain(&partition.dynamic).map(|it| Key::of(&it.value)).collect();
            if self.semantics.skips_generated && given.fields().len() < target.fields().len() {
                apart.extend(&self.tables.table(table).generated);
            }
            target.without(&apart).fields().to_vec()
        } else if is_values {
            // VALUES has no names to lend.
            let all = self.values.node(Form::Computed, given.fields().iter().map(|it| (it.value, Transform::Identity)));
            return (all != Value::Constant).then(|| Field::star(all)).into_iter().collect();
        } else {
            let named = given.fields().iter().rev().take(dynamic.len()).take_while(|field| !field.is_star()).count();
            self.depend_on_order(given);
            let (own, last) = given.fields().split_at(given.fields().len() - named);
            let last =
                dynamic[dynamic.len() - named..].iter().zip(last).map(|(place, field)| place.with_value(field.value));
            return own.iter().cloned().chain(last).collect();
        };
        places.extend(dynamic);
        self.fill(&places, given)
    }

    /// The row that could not be inserted is `excluded`, or the statement's alias for it, or `VALUES(column)`.
    fn on_conflict(&mut self, insert: &'a Insert, row: Rc<Shape>, targets: &mut [Target; 1]) {
        let mut binding = Binding::new(Some(&Ident::new("excluded")), row.clone());
        if let Some(alias) = &insert.insert_alias {
            binding.key = last_part(&alias.row_alias).map(|name| Key::of(&name.value)).or(binding.key);
            if let Some(names) = alias.col_aliases.as_ref().filter(|names| !names.is_empty()) {
                binding.shape = Rc::new(self.renamed(&row, names));
                self.scope().parts.push(binding.shape.clone());
            }
        }
        // A column that the statement does not fill has its default there.
        let mut shape = (*binding.shape).clone();
        shape.extend(shape.is_complete().then(|| Field::star(Value::Constant)));
        binding.shape = Rc::new(shape);
        self.scope().proposed = Some(binding.clone());
        self.scope().bindings.push(binding);
        match &insert.on {
            Some(OnInsert::DuplicateKeyUpdate(assignments)) => {
                let source_tables = std::mem::take(&mut self.last_from);
                // A bare name that the target lacks is one of the query's tables'.
                let own: Vec<Key> = targets[0].binding.shape.fields().iter().map(|field| field.key).collect();
                let is_closed = targets[0].binding.shape.is_complete();
                let shapes = source_tables.iter().map(|table| &table.shape).filter(|it| is_closed || it.is_complete());
                self.scope().parts.extend(shapes.map(|shape| Rc::new(shape.without(&own))));
                self.scope().bindings.extend(source_tables);
                self.assign(assignments, targets);
            }
            Some(OnInsert::OnConflict(conflict)) => {
                if let Some(ConflictTarget::Columns { columns, .. }) = &conflict.conflict_target {
                    for name in columns.iter() {
                        self.target_column(targets[0].table, name, Value::Constant);
                    }
                }
                if let OnConflictAction::DoUpdate(update) = &conflict.action {
                    self.assign(&update.assignments, targets);
                    for filter in update.selection.iter() {
                        self.condition(filter, Transform::Filter);
                    }
                }
            }
            _ => {}
        }
    }
}
