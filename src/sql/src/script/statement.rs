//! One statement of plain SQL.

use std::borrow::Cow;
use std::rc::Rc;

use lineage_model::AssetKind;
use sqlparser::ast::{Ident, ObjectName, Statement};

use super::{Interpreter, define};
use crate::parse::{self, Body, Destination, Origin, Run, SourceText, Token, Tokens, Transfer, Unit};
use crate::resolve::{Tracer, parts};
use crate::state::{Contents, Replaces, Shape, TableId, Value, Write, has_hole};
use crate::{AMBIGUOUS_COLUMN, DYNAMIC, NOT_FOLLOWED, NOT_UNDERSTOOD, STAR, UNEXPANDED_STAR};

/// Where the rows that a statement returns go.
#[derive(Clone, Copy, PartialEq)]
pub enum Output {
    Client,
    Nothing,
    /// They are added to this variable.
    Rows(TableId),
    /// Its one column is this variable's value.
    Value(TableId),
}

impl<'a, 's> Interpreter<'_, 'a, 's> {
    pub(super) fn sql(&mut self, tokens: Tokens<'_, 'a>, output: Output) {
        if self.with_named_tables(tokens, output) {
            return;
        }
        if let Some(why) = self.try_sql(tokens, output) {
            match self.script.is_one_of_many || tokens.iter().any(|token| has_hole(token.text)) {
                true => self.report_dynamic(),
                false => self.report(NOT_UNDERSTOOD, why),
            }
        }
    }

    pub(super) fn report_dynamic(&mut self) {
        self.report(DYNAMIC, "dynamic SQL is built from values that are known only when it runs".into());
    }

    /// Gives the reason if it cannot be read.
    pub(super) fn try_sql(&mut self, tokens: Tokens<'_, 'a>, output: Output) -> Option<String> {
        self.script.steps_left = self.script.steps_left.saturating_sub(tokens.len());
        let tokens = with_status_variables(tokens);
        let is_open = !self.tables.holes.is_empty() || self.script.text_depth > 0;
        let is_lost = self.tables.catalog.iter().chain(&self.tables.schema).any(|name| has_hole(name));
        let is_open = is_lost || (is_open && tokens.iter().any(may_be_any_text));
        let first_write = self.tables.history.writes.len();
        let mut failure = None;
        parse::read(self.script.source, &tokens, self.script.syntax, &mut |unit| {
            if let Body::NotUnderstood(why) = &unit.body {
                failure.get_or_insert_with(|| why.clone());
                return;
            }
            if is_open && may_move_data(&unit.body) {
                self.report_dynamic();
            }
            self.unit(&unit, output);
        });
        if output == Output::Client {
            let writes = &self.tables.history.writes;
            let result =
                writes.len().checked_sub(1).filter(|last| *last >= first_write && writes[*last].target.is_none());
            self.tables.results.push(result);
        }
        if failure.is_none() {
            self.follow_defaults(&tokens, first_write);
        }
        failure
    }

    fn unit(&mut self, unit: &Unit<'_>, output: Output) {
        match &unit.body {
            Body::Statement(statement) => self.statement(unit, statement, output),
            Body::Read(query) => {
                self.trace(unit, |tracer| _ = tracer.query(query), |tracer, ()| tracer.write(None, &[]));
            }
            Body::Define(definition) => self.define(unit, definition),
            Body::Generated(table, columns) => self.generate(unit, table, columns),
            Body::Copy(transfer) => self.transfer(unit, transfer),
            Body::Alter { table, changes } => self.alter(table, changes),
            Body::Rename { from, to, keeps_schema } => self.rename(unit, from, to, *keeps_schema),
            Body::Swap(one, other) => self.swap(unit, one, other),
            Body::Drop(table) => {
                let table = self.last_named(table);
                self.drop_table(table);
            }
            Body::DropSchema(name) => {
                let star = Ident::new(STAR);
                let all = self.tables.relation(&[parts(name), vec![&star]].concat());
                self.script.dropped_schemas.extend((!has_hole(&all.to_string())).then_some(all));
            }
            Body::Undrop(table) => {
                let table = self.last_named(table);
                self.undrop_table(table);
            }
            Body::Transaction(step) => self.transaction(step),
            Body::Truncate(table) => {
                let target = Some(self.tables.find(&parts(table)));
                self.record(Write {
                    target,
                    replaces: Replaces::Everything,
                    line: unit.line,
                    is_shown: true,
                    ..Write::default()
                });
            }
            Body::Use { catalog, schema } => self.tables.use_defaults(catalog.as_ref(), schema.as_ref()),
            Body::UseDatabase(name) => self.tables.use_database(name),
            Body::NotFollowed(what) => self.report(NOT_FOLLOWED, what.clone()),
            Body::NotUnderstood(why) => self.report(NOT_UNDERSTOOD, why.clone()),
        }
    }

    /// The last table that has had the name, dropped or not.
    fn last_named(&mut self, name: &ObjectName) -> TableId {
        let name = parts(name);
        let table = self.tables.newest(&name);
        self.tables.note_name(table, &name)
    }

    fn record(&mut self, write: Write) -> usize {
        if let Some(table) = write.target.filter(|_| write.replaces == Replaces::Everything && self.is_certain()) {
            self.tables.table_mut(table).emptied = true;
        }
        if let Some(table) = write.target.filter(|_| write.replaces != Replaces::Nothing) {
            self.note_overwritten(table);
        }
        self.tables.record(write)
    }

    /// For what has no SQL of its own.
    pub(super) fn with_tracer<T>(&mut self, work: impl FnOnce(&mut Tracer<'_, '_, 's>) -> T) -> T {
        let written = SourceText::default();
        let mut tracer = Tracer::new(&written, self.script.line, self.tables, self.script);
        let result = work(&mut tracer);
        let traced = tracer.finish();
        // Whether a row's columns must be known shows where it is written to a table.
        self.add_diagnostics(traced.diagnostics.into_iter().filter(|found| *found.code != *UNEXPANDED_STAR));
        for write in traced.writes {
            self.record(write);
        }
        result
    }

    /// Runs `read`, which changes no table, and then `write`. If a name was ambiguous, and a later clause has shown
    /// more of some table's columns, `read` runs once more with that knowledge. Gives the place of the last write.
    pub(super) fn trace<'u, T>(
        &mut self,
        unit: &'u Unit<'u>,
        read: impl Fn(&mut Tracer<'u, '_, 's>) -> T,
        write: impl FnOnce(&mut Tracer<'u, '_, 's>, T),
    ) -> Option<usize> {
        let evidence = self.tables.evidence();
        let mut tracer = Tracer::new(&unit.written, unit.line, self.tables, self.script);
        let mut result = read(&mut tracer);
        if tracer.has_reported(AMBIGUOUS_COLUMN) && tracer.tables.evidence() > evidence {
            tracer = Tracer::new(&unit.written, unit.line, self.tables, self.script);
            result = read(&mut tracer);
        }
        write(&mut tracer, result);
        let traced = tracer.finish();
        self.add_diagnostics(traced.diagnostics);
        traced.writes.into_iter().map(|write| self.record(write)).last()
    }

    fn statement<'u>(&mut self, unit: &'u Unit<'u>, statement: &'u Statement, output: Output) {
        let read = |tracer: &mut Tracer<'u, '_, 's>| {
            tracer.fills_variables = matches!(output, Output::Rows(_) | Output::Value(_));
            tracer.is_for_effect = !tracer.fills_variables;
            tracer.statement(statement)
        };
        let mut assigned = None;
        let written = self.trace(unit, read, |tracer, shape| match (shape, tracer.take_into(), output) {
            (Some(shape), Some((name, temporary)), _) => {
                let table = tracer.tables.make(&Vec::from_iter(&name), temporary);
                tracer.tables.table_mut(table).kind = Some(AssetKind::Table);
                define::fill_new(tracer, table, &shape);
            }
            (Some(shape), None, Output::Rows(id)) => assigned = Some(tracer.assign_row(id, &shape, Replaces::Nothing)),
            (Some(shape), None, Output::Value(id)) => assign_value(tracer, id, &shape),
            (Some(shape), None, Output::Client) if returns_own_rows(statement) => tracer.write(None, shape.fields()),
            _ if !tracer.has_written() => tracer.write(None, &[]),
            _ => {}
        });
        let target = written.and_then(|write| self.tables.history.writes[write].target).map(|id| self.tables.table(id));
        if target.is_some_and(|table| table.temporary && table.kind == Some(AssetKind::View)) {
            self.report(NOT_FOLLOWED, "a change through a temporary view is not followed to its table".into());
        }
        if let Some(write) = written.or(assigned) {
            let status = self.tables.history.add(Contents::RowsOf(write));
            self.tables.set_variable(self.script.row_count, status, None);
        }
    }

    fn transfer<'u>(&mut self, unit: &'u Unit<'u>, transfer: &'u Transfer) {
        let read = |tracer: &mut Tracer<'u, '_, 's>| -> Vec<Rc<Shape>> {
            let origins = transfer.from.iter().map(|origin| match origin {
                Origin::Query(query) => tracer.query(query),
                Origin::Location(path) => {
                    let file = tracer.tables.location(path);
                    tracer.read_table(file);
                    Rc::default()
                }
            });
            origins.collect()
        };
        self.trace(unit, read, |tracer, shapes| {
            let target = match &transfer.to {
                Destination::Table { name, .. } => Some(tracer.tables.find(&parts(name))),
                Destination::Location(path) => Some(tracer.tables.location(path)),
                Destination::Client => None,
            };
            let mut fields = Vec::new();
            for shape in shapes.iter().chain(shapes.is_empty().then(Rc::default).as_ref()) {
                let row = match (&transfer.to, target) {
                    (Destination::Table { columns, .. }, Some(table)) if columns.is_empty() => {
                        tracer.in_order(table, shape, false)
                    }
                    (Destination::Table { columns, .. }, Some(table)) => {
                        tracer.by_list(table, &Vec::from_iter(columns), shape)
                    }
                    _ => (**shape).clone(),
                };
                fields.extend(row.fields().iter().cloned());
            }
            tracer.write(target, &fields);
        });
    }
}

/// A value that is another variable's, as a function's result is, keeps that one's strings.
fn assign_value(tracer: &mut Tracer<'_, '_, '_>, id: TableId, shape: &Shape) {
    let value = shape.fields().first().map_or(Value::Constant, |field| field.value);
    let texts = tracer.copied_variable(value).and_then(|copied| tracer.tables.texts(copied));
    tracer.assign_value(id, &[], value, Replaces::Everything);
    tracer.tables.set_texts(id, texts);
}

/// PL/SQL's `SQL%ROWCOUNT` and `c%NOTFOUND`, as the variables that stand for them.
fn with_status_variables<'t, 'a>(tokens: Tokens<'t, 'a>) -> Cow<'t, [Token<'a>]> {
    const ATTRIBUTE: &str = "<name> % FOUND|NOTFOUND|ROWCOUNT|ISOPEN|BULK_ROWCOUNT|BULK_EXCEPTIONS ()?";
    if !tokens.iter().any(|token| token.text == "%") {
        return tokens.into();
    }
    let mut done = Vec::with_capacity(tokens.len());
    let mut rest = tokens;
    while let Some((first, others)) = rest.split_first() {
        let after = rest.after(ATTRIBUTE);
        let name = if first.is("SQL") { "@@ROWCOUNT" } else { "@@FETCH_STATUS" };
        done.push(if after.is_some() {
            Token { text: name, keyword: sqlparser::keywords::Keyword::NoKeyword, ..*first }
        } else {
            *first
        });
        rest = after.unwrap_or(others);
    }
    done.into()
}

/// Whether it is a hole that may be filled with names or clauses, and not just with one value.
fn may_be_any_text(token: &Token) -> bool {
    let is_one_literal = token.text.starts_with("${=") && token.text.find('}') == Some(token.text.len() - 1);
    has_hole(token.text) && !token.is_string() && !is_one_literal
}

fn may_move_data(body: &Body) -> bool {
    matches!(
        body,
        Body::Statement(_) | Body::Read(_) | Body::Copy(_) | Body::Define(_) | Body::Rename { .. } | Body::Swap(..)
    )
}

/// A query, as opposed to a change whose RETURNING only echoes its target.
fn returns_own_rows(statement: &Statement) -> bool {
    use sqlparser::ast::SetExpr::{Delete, Insert, Merge, Update};
    matches!(statement, Statement::Query(query) if !matches!(*query.body, Insert(_) | Update(_) | Delete(_) | Merge(_)))
}
