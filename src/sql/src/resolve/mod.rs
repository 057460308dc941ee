//! Traces one statement: which table columns each value that it writes or returns is made from.
//!
//! The tree is walked once, from the tables up. Each query gives a `Shape` of `Value`s, and leaves what decides its
//! rows on `Tracer::rows` for the query around it. Chains of operators and of set operations are walked by loops.

mod call;
mod change;
mod columns;
mod edge;
mod expr;
mod from;
mod functions;
mod insert;
mod join;
mod pipe;
mod pivot;
mod position;
mod query;
mod scope;
mod select;
mod shape;
mod table_function;
mod tables;
mod value;
mod wildcard;

use std::rc::Rc;

use lineage_model::{Diagnostic, Transform, quoted};
use rustc_hash::{FxHashMap, FxHashSet};
use sqlparser::ast::{Ident, ObjectName, Statement};

pub use self::edge::*;
use self::query::Cte;
use self::scope::{Binding, Scope};
pub use self::shape::{Field, Key, Shape};
pub use self::tables::{ColumnId, TableId, Tables};
pub use self::value::Value;
use self::value::{Form, Input, Values};
use super::dialect::semantics::Semantics;
use super::parse::{SourceText, Unit};
use super::{NOT_UNDERSTOOD, UNEXPANDED_STAR};

pub struct Tracer<'a, 't, 's> {
    pub tables: &'t mut Tables<'s>,
    semantics: &'static Semantics,
    variables: &'t FxHashMap<Key, usize>,
    written: &'a SourceText<'a>,
    line: u32,
    values: Values<'a>,
    /// Innermost last.
    scopes: Vec<Scope<'a>>,
    /// For each name, its definitions from the outermost in.
    ctes: FxHashMap<Key, Vec<Cte>>,
    /// The parameters of the lambdas that are open.
    parameters: Vec<(Key, Value)>,
    /// The inputs of the expressions that are open.
    operands: Vec<Input>,
    /// What decides the rows of the queries that are open.
    rows: Vec<Input>,
    /// Every table that is read, even by a CTE that nothing uses.
    read: Vec<TableId>,
    /// The tables of the SELECT that was traced last, which MySQL's ON DUPLICATE KEY UPDATE can name.
    last_from: Vec<Binding>,
    /// The table that `SELECT … INTO` makes, and whether it is temporary.
    into: Option<(Vec<Ident>, bool)>,
    /// How many columns its stars have stood for.
    expanded: usize,
    traced: Traced,
}

/// What a statement does.
#[derive(Default)]
pub struct Traced {
    pub writes: Vec<Write>,
    pub diagnostics: Vec<Diagnostic>,
}

impl<'a, 't, 's> Tracer<'a, 't, 's> {
    pub fn new(unit: &'a Unit<'a>, tables: &'t mut Tables<'s>, variables: &'t FxHashMap<Key, usize>) -> Self {
        Self {
            semantics: tables.semantics,
            tables,
            variables,
            written: &unit.written,
            line: unit.line,
            values: Values::default(),
            scopes: Vec::new(),
            ctes: FxHashMap::default(),
            parameters: Vec::new(),
            operands: Vec::new(),
            rows: Vec::new(),
            read: Vec::new(),
            last_from: Vec::new(),
            into: None,
            expanded: 0,
            traced: Traced::default(),
        }
    }

    /// The rows that it returns, if it returns any.
    pub fn statement(&mut self, statement: &'a Statement) -> Option<Rc<Shape>> {
        match statement {
            Statement::Query(query) => Some(self.query(query)).filter(|shape| !shape.fields().is_empty()),
            Statement::Insert(insert) => self.insert(insert),
            Statement::Update(update) => self.update(update),
            Statement::Delete(delete) => self.delete(delete),
            Statement::Merge(merge) => self.merge(merge),
            _ => {
                self.not_understood("this kind of statement is not read inside another");
                None
            }
        }
    }

    /// Whether the statement has written to a table so far.
    pub fn has_written(&self) -> bool {
        !self.traced.writes.is_empty()
    }

    pub fn has_reported(&self, code: &str) -> bool {
        self.traced.diagnostics.iter().any(|diagnostic| diagnostic.code.as_str() == code)
    }

    pub fn take_into(&mut self) -> Option<(Vec<Ident>, bool)> {
        self.into.take()
    }

    /// Writes these columns, with the rows of everything that is traced so far.
    pub fn write(&mut self, target: Option<TableId>, fields: &[Field]) {
        self.write_since(0, target, fields);
    }

    fn write_since(&mut self, first_row: usize, target: Option<TableId>, fields: &[Field]) {
        let mut inputs = Vec::new();
        let rows = self.values.edges(&self.rows[first_row..], self.written, &mut inputs);
        let mut columns = Vec::with_capacity(fields.len());
        for field in fields {
            let edges = self.values.edges(&[(field.value, Transform::Identity)], self.written, &mut inputs);
            for edge in edges.iter().filter(|edge| self.tables.is_star(edge.column)) {
                let table = self.tables.table(self.tables.table_of(edge.column));
                if !table.made {
                    let name = quoted(&table.relation.to_string());
                    let message = format!("the columns of {name} are not known, so `*` is not expanded");
                    self.traced.diagnostics.push(diagnostic(UNEXPANDED_STAR, self.line, message));
                }
            }
            columns.push((field.clone(), edges));
        }
        self.traced.writes.push(Write { target, inputs, columns, rows, line: self.line, ..Write::default() });
    }

    pub fn finish(mut self) -> Traced {
        // What only an unused CTE reads must exist all the same, so it is an input of the statement's main write.
        let reached: FxHashSet<TableId> = self.traced.writes.iter().flat_map(|it| &it.inputs).copied().collect();
        if let Some(last) = self.traced.writes.last_mut() {
            last.inputs.extend(self.read.iter().filter(|table| !reached.contains(table)));
        }
        self.traced
    }

    /// The columns of a table whose rows are read.
    pub fn read_table(&mut self, table: TableId) -> Rc<Shape> {
        self.read.push(table);
        self.rows.push((Value::Rows(table), Transform::Identity));
        self.tables.shape(table)
    }

    fn line_of(&self, ident: &Ident) -> u32 {
        u32::try_from(ident.span.start.line).ok().filter(|line| *line > 0).unwrap_or(self.line)
    }

    fn report(&mut self, code: &str, line: u32, message: String) {
        self.traced.diagnostics.push(diagnostic(code, line, message));
    }

    fn not_understood(&mut self, message: &str) {
        self.report(NOT_UNDERSTOOD, self.line, message.to_owned());
    }
}

pub fn diagnostic(code: &str, line: u32, message: String) -> Diagnostic {
    Diagnostic { line: Some(line), ..Diagnostic::new(code, message) }
}

pub fn parts(name: &ObjectName) -> Vec<&Ident> {
    name.0.iter().filter_map(|part| part.as_ident()).collect()
}

fn last_part(name: &ObjectName) -> Option<&Ident> {
    name.0.last()?.as_ident()
}
