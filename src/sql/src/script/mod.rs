//! A script as a whole: the tables that its statements make, change and drop, and the flows that are left.
//!
//! Statements run in the order written, and every branch of a routine counts, but for its `drops`. Each adds `Write`s between the
//! script's own tables; only at the end is it known which of those last, so only then do writes become flows.

mod define;
mod drops;
mod flows;
mod outcome;
mod outline;

use std::rc::Rc;

use lineage_model::{AssetKind, Diagnostic, Sym};
use rustc_hash::FxHashMap;
use sqlparser::ast::{Ident, ObjectName, Statement};

use self::drops::OpenTransaction;
pub use self::flows::LooseEnds;
pub use self::outline::{Made, NamedTable};
use super::parse::{Body, Branch, Destination, Origin, Transfer, Unit};
use super::resolve::{Key, Shape, TableId, Tables, Tracer, Write, diagnostic, parts};
use super::{AMBIGUOUS_COLUMN, Analysis, NOT_UNDERSTOOD, Options, Schemas};

pub struct Script<'s> {
    tables: Tables<'s>,
    steps: Vec<Step>,
    diagnostics: Vec<Diagnostic>,
    /// How many times each name is declared by the routines that are open.
    variables: FxHashMap<Key, usize>,
    /// The variables of each open routine.
    routines: Vec<Vec<Key>>,
    transaction: Option<OpenTransaction>,
}

enum Step {
    Write(Write),
    RenameColumn { table: TableId, from: Key, to: Sym },
}

impl<'s> Script<'s> {
    pub fn new(options: Options<'_>, schemas: &'s mut dyn Schemas) -> Self {
        Self {
            tables: Tables::new(options, schemas),
            steps: Vec::new(),
            diagnostics: Vec::new(),
            variables: FxHashMap::default(),
            routines: Vec::new(),
            transaction: None,
        }
    }

    /// For `named_tables`.
    pub fn noting_places(mut self) -> Self {
        self.tables.notes_places = true;
        self
    }

    pub fn named_tables(&self, sql: &str) -> Vec<NamedTable> {
        outline::outline(&self.tables, &self.steps, sql)
    }

    pub fn run(&mut self, unit: &Unit<'_>) {
        let name = |ident: &Ident| Some(Sym::new(&ident.value));
        self.tables.branch = unit.branch;
        let first_step = self.steps.len();
        match unit.body {
            Body::Statement(statement) => self.statement(unit, statement),
            Body::Read(query) => {
                self.trace(unit, |tracer| _ = tracer.query(query), |tracer, ()| tracer.write(None, &[]))
            }
            Body::Define(definition) => self.define(unit, definition),
            Body::Copy(transfer) => self.transfer(unit, transfer),
            Body::Alter { table, changes } => self.alter(table, changes),
            Body::Rename { from, to, keeps_schema } => self.rename(unit, from, to, *keeps_schema),
            Body::Swap(one, other) => self.swap(unit, one, other),
            Body::Drop(table) => {
                let table = self.last_named(table);
                self.drop_table(table);
            }
            Body::Undrop(table) => {
                let table = self.last_named(table);
                self.undrop_table(table);
            }
            Body::Transaction(step) => self.transaction(step),
            Body::Truncate(table) => {
                let target = Some(self.tables.find(&parts(table)));
                self.steps.push(Step::Write(Write { target, replaces: true, line: unit.line, ..Write::default() }));
            }
            Body::Use { catalog, schema } => {
                self.tables.catalog = catalog.as_ref().and_then(name).or(self.tables.catalog.take());
                self.tables.schema = schema.as_ref().and_then(name).or(self.tables.schema.take());
            }
            Body::UseDatabase(schema) if self.tables.semantics.use_names_schema => self.tables.schema = name(schema),
            Body::UseDatabase(catalog) => self.tables.catalog = name(catalog),
            Body::Variables(names) => self.declare(names),
            Body::BeginRoutine => self.routines.push(Vec::new()),
            Body::EndRoutine => self.end_routine(),
            Body::NotUnderstood(why) => self.diagnostics.push(diagnostic(NOT_UNDERSTOOD, unit.line, why.clone())),
        }
        for step in self.steps[first_step..].iter().filter(|_| unit.branch == Branch::MAIN) {
            if let Step::Write(Write { target: Some(table), replaces: true, .. }) = step {
                self.tables.table_mut(*table).emptied = true;
            }
        }
    }

    /// The last table that has had the name, dropped or not.
    fn last_named(&mut self, name: &ObjectName) -> TableId {
        let name = parts(name);
        let table = self.tables.newest(&name);
        self.tables.note_name(table, &name)
    }

    pub fn finish(mut self, loose_ends: LooseEnds) -> Analysis {
        let flows = flows::join(&mut self.tables, self.steps, loose_ends, &mut self.diagnostics);
        self.diagnostics.sort();
        self.diagnostics.dedup();
        Analysis {
            flows,
            effects: outcome::effects(&self.tables),
            possible_drops: outcome::possible_drops(&self.tables),
            uses: outcome::uses(&self.tables),
            order_uses: outcome::order_uses(&self.tables),
            diagnostics: self.diagnostics,
        }
    }

    /// Runs `read`, which changes no table, and then `write`. If a name was ambiguous, and a later clause has shown
    /// more of some table's columns, `read` runs once more with that knowledge.
    fn trace<'a, T>(
        &mut self,
        unit: &'a Unit<'a>,
        read: impl Fn(&mut Tracer<'a, '_, 's>) -> T,
        write: impl FnOnce(&mut Tracer<'a, '_, 's>, T),
    ) {
        let evidence = self.tables.evidence();
        let mut tracer = Tracer::new(unit, &mut self.tables, &self.variables);
        let mut result = read(&mut tracer);
        if tracer.has_reported(AMBIGUOUS_COLUMN) && tracer.tables.evidence() > evidence {
            tracer = Tracer::new(unit, &mut self.tables, &self.variables);
            result = read(&mut tracer);
        }
        write(&mut tracer, result);
        let traced = tracer.finish();
        self.steps.extend(traced.writes.into_iter().map(Step::Write));
        self.diagnostics.extend(traced.diagnostics);
    }

    fn statement<'a>(&mut self, unit: &'a Unit<'a>, statement: &'a Statement) {
        self.trace(
            unit,
            |tracer| tracer.statement(statement),
            |tracer, shape| match (shape, tracer.take_into()) {
                (Some(shape), Some((name, temporary))) => {
                    let table = tracer.tables.make(&Vec::from_iter(&name), temporary);
                    tracer.tables.table_mut(table).kind = Some(AssetKind::Table);
                    define::fill_new(tracer, table, &shape);
                }
                (Some(shape), None) if returns_own_rows(statement) => tracer.write(None, shape.fields()),
                _ if !tracer.has_written() => tracer.write(None, &[]),
                _ => {}
            },
        );
    }

    fn transfer<'a>(&mut self, unit: &'a Unit<'a>, transfer: &'a Transfer) {
        let read = |tracer: &mut Tracer<'a, '_, 's>| -> Vec<Rc<Shape>> {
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

    fn declare(&mut self, names: &[Ident]) {
        for key in names.iter().map(|name| Key::of(&name.value)) {
            *self.variables.entry(key).or_default() += 1;
            if let Some(routine) = self.routines.last_mut() {
                routine.push(key);
            }
        }
    }

    fn end_routine(&mut self) {
        for key in self.routines.pop().unwrap_or_default() {
            match self.variables.get_mut(&key) {
                Some(count) if *count > 1 => *count -= 1,
                _ => _ = self.variables.remove(&key),
            }
        }
    }
}

/// A query, as opposed to a change whose RETURNING only echoes its target.
fn returns_own_rows(statement: &Statement) -> bool {
    use sqlparser::ast::SetExpr::{Delete, Insert, Merge, Update};
    matches!(statement, Statement::Query(query) if !matches!(*query.body, Insert(_) | Update(_) | Delete(_) | Merge(_)))
}
