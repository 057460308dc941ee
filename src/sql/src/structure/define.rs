//! Statements that make, alter, load or drop tables.

use std::rc::Rc;

use lineage_model::{Sym, fold};
use sqlparser::ast::{Ident, ObjectName};

use super::nodes::NodeId;
use super::rows::{Field, Rows};
use super::{Builder, Load};
use crate::parse::{
    Body, ColumnChange, ColumnDefinition, Content, Definition, Destination, Origin, Run, Tokens, Transfer,
};
use crate::resolve::parts;

/// What in a column's definition gives it values.
const COMPUTED: &str = "DEFAULT|AS|GENERATED|MATERIALIZED|ALIAS|USING|IDENTITY|COLLATE";
/// A load from such files goes by the columns' names.
const BY_NAME: &str = "MATCH_BY_COLUMN_NAME|PARQUET|JSON|AVRO|ORC|FILEFORMAT|XML";

fn names_of(columns: &[ColumnDefinition]) -> Vec<&Ident> {
    columns.iter().map(|column| &column.name).collect()
}

impl Builder<'_, '_, '_> {
    /// `tokens` are the statement's. Gives the rows that it returns, if it returns any.
    pub(super) fn unit(&mut self, body: Body, tokens: Tokens) -> Option<Rows> {
        match body {
            Body::Statement(statement) => {
                let rows = self.statement(*statement)?;
                let Some((name, is_temporary)) = self.into.take() else { return Some(rows) };
                self.make(&Vec::from_iter(&name), rows, is_temporary);
            }
            Body::Read(query) | Body::Generated(_, query) => {
                let whole = self.query(*query).whole(self.script.nodes());
                self.script.program.unseen.push(whole);
            }
            Body::Define(definition) => self.define(*definition, tokens),
            Body::Copy(transfer) => self.transfer(*transfer, tokens),
            Body::Alter { table, changes } => self.alter(&table, changes, tokens),
            Body::Rename { from, to, .. } => {
                let old = self.script.table(&parts(&from));
                let rows = Rows::clone(&self.script.contents(old));
                self.drop(old);
                self.make(&parts(&to), rows, false);
            }
            Body::Swap(one, other) => {
                let tables = [&one, &other].map(|name| self.script.table(&parts(name)));
                let [first, second] = tables.map(|table| Rows::clone(&self.script.contents(table)));
                self.script.replace(tables[0], second, false);
                self.script.replace(tables[1], first, false);
            }
            Body::Drop(table) => {
                let table = self.script.table(&parts(&table));
                self.drop(table);
            }
            Body::Truncate(table) => {
                let table = self.script.table(&parts(&table));
                let mut rows = Rows::clone(&self.script.contents(table));
                let emptied = self.script.nodes().add("truncate", [rows.rows]);
                rows.rows = self.script.nodes().shown(emptied, "TRUNCATE", self.line);
                self.script.change(table, rows);
            }
            Body::Use { catalog, schema } => self.script.tables.use_defaults(catalog.as_ref(), schema.as_ref()),
            Body::UseDatabase(name) => self.script.tables.use_database(&name),
            Body::Transaction(_) if !tokens.opens("ROLLBACK|ABORT") => {}
            Body::Transaction(_)
            | Body::DropSchema(_)
            | Body::Undrop(_)
            | Body::NotFollowed(_)
            | Body::NotUnderstood(_) => {
                self.script.not_taken_apart(tokens);
            }
        }
        None
    }

    fn make(&mut self, name: &[&Ident], rows: Rows, is_temporary: bool) {
        let is_temporary = is_temporary || name.last().is_some_and(|last| last.value.starts_with(['#', '@']));
        let table = self.script.table(name);
        self.script.replace(table, rows, is_temporary);
    }

    fn drop(&mut self, table: usize) {
        self.script.program.dropped.insert(table);
        if !self.script.program.is_in_branch() {
            self.script.written.remove(&table);
        }
    }

    fn define(&mut self, definition: Definition, tokens: Tokens) {
        let name = parts(&definition.name);
        let table = self.script.table(&name);
        let own = &definition.columns;
        let has_query = matches!(definition.content, Content::Query(_));
        let mut rows = match definition.content {
            Content::Query(query) => self.query(*query).renamed(&names_of(own), self.script.nodes()),
            Content::Clone(other) => Rows::clone(&self.named_table(&parts(&other)).rows),
            Content::Files(_) => Rows::unknown(self.script.code(tokens)),
            Content::Like(other) => {
                let model = self.named_table(&parts(&other)).rows;
                let fields = model.fields().iter().map(|it| Field {
                    node: self.script.nodes().leaf(table, Some(it.name.clone())),
                    origin: None,
                    ..it.clone()
                });
                let fields = fields.collect();
                self.declared(table, fields, own, tokens)
            }
            Content::Empty => self.declared(table, Vec::new(), own, tokens),
        };
        // A check sees a lasting table's types in the graph.
        if definition.temporary || name.last().is_some_and(|last| last.value.starts_with(['#', '@'])) {
            for column in own {
                let old = rows.column(&column.name.value, self.script.nodes()).node;
                rows.assign(&column.name.value, self.script.nodes().add(column.data_type.as_deref().map(fold), [old]));
            }
        }
        // A table that is there already keeps its rows, unless it is dropped first.
        if definition.if_not_exists && has_query != self.script.program.dropped.contains(&table) {
            let node = self.script.nodes().add("if not exists", [rows.rows]);
            rows.rows = self.script.nodes().shown(node, if has_query { "IF NOT EXISTS" } else { "DROP" }, self.line);
        }
        if !(definition.if_not_exists && self.script.written.contains_key(&table)) {
            self.make(&name, rows, definition.temporary);
        }
    }

    /// A new table holds what other scripts put there.
    fn declared(&mut self, table: usize, fields: Vec<Field>, columns: &[ColumnDefinition], tokens: Tokens) -> Rows {
        let mut rows = Rows::new(self.script.nodes().leaf(table, None), fields);
        for column in columns {
            rows.assign(&column.name.value, self.script.nodes().leaf(table, Some(Sym::new(&column.name.value))));
        }
        for column in columns {
            self.compute(&mut rows, column, tokens);
        }
        rows
    }

    /// Gives a column the default or the expression that its definition has, if it has one.
    fn compute(&mut self, rows: &mut Rows, column: &ColumnDefinition, tokens: Tokens) {
        let offset = (column.name.span.end.column as usize).saturating_sub(1);
        let rest = &tokens[tokens.partition_point(|token| token.start <= offset)..];
        let mut depth = 0_i32;
        let own = rest.iter().take_while(|token| {
            depth += i32::from(token.is("(")) - i32::from(token.is(")"));
            depth > 0 || (depth == 0 && !token.is(","))
        });
        let own = &rest[..own.count()];
        let Some(code) = own.find(COMPUTED).map(|at| &own[at..]) else { return };
        let named = code.iter().filter(|token| token.is_name()).filter_map(|token| rows.find(&token.value()));
        let mut inputs: Vec<_> = named.map(|field| field.node).collect();
        inputs.extend([rows.column(&column.name.value, self.script.nodes()).node, self.script.code(code)]);
        rows.assign(&column.name.value, self.script.nodes().add("computed", inputs));
    }

    fn alter(&mut self, name: &ObjectName, changes: Vec<ColumnChange>, tokens: Tokens) {
        let table = self.script.table(&parts(name));
        let mut rows = Rows::clone(&self.script.contents(table));
        let replaced = |rows: &Rows, name: &Ident, new: Option<Field>| {
            let mut fields = rows.fields().to_vec();
            let at = rows.position(&name.value);
            fields.splice(at.map_or(fields.len()..fields.len(), |at| at..at + 1), new);
            Rows::new(rows.rows, fields)
        };
        for change in changes {
            match change {
                ColumnChange::Add(column) if rows.find(&column.name.value).is_none() => {
                    let own = self.script.nodes().leaf(table, Some(Sym::new(&column.name.value)));
                    rows.assign(&column.name.value, own);
                    self.compute(&mut rows, &column, tokens);
                }
                ColumnChange::Add(column) | ColumnChange::Retype(column) => self.compute(&mut rows, &column, tokens),
                ColumnChange::Drop(name) => rows = replaced(&rows, &name, None),
                ColumnChange::Rename { from, to } => {
                    let old = rows.column(&from.value, self.script.nodes());
                    rows = replaced(&rows, &from, Some(Field::new(&to.value, old.node)));
                }
                ColumnChange::Replace(columns) => {
                    rows = rows.renamed(&names_of(&columns), self.script.nodes());
                }
            }
        }
        self.script.change(table, rows);
    }

    fn transfer(&mut self, transfer: Transfer, tokens: Tokens) {
        let is_load = transfer.from.iter().all(|origin| matches!(origin, Origin::Location(_)));
        let mut files = Vec::new();
        let mut sources = Vec::new();
        for origin in transfer.from {
            match origin {
                Origin::Query(query) => sources.push(self.query(*query)),
                Origin::Location(path) => files.push(self.script.location(&path)),
            }
        }
        if is_load {
            // Each option, and the order of its list, decides what a load gives.
            let contents: Vec<Rc<Rows>> = files.iter().map(|file| self.script.contents(*file)).collect();
            let mut inputs: Vec<NodeId> = contents.iter().map(|rows| rows.whole(self.script.nodes())).collect();
            inputs.push(self.script.code(tokens));
            sources.push(Rows::unknown(self.script.nodes().add("load", inputs)));
        }
        for source in sources {
            match &transfer.to {
                Destination::Table { name, columns } => {
                    let table = self.script.table(&parts(name));
                    if is_load
                        && columns.is_empty()
                        && !tokens.iter().any(|token| BY_NAME.split('|').any(|it| token.text.eq_ignore_ascii_case(it)))
                    {
                        self.script.structure.loads.push(Load { table, files: files.clone(), line: self.line });
                    }
                    let mut rows = Rows::clone(&self.script.contents(table));
                    self.append(&mut rows, &Vec::from_iter(columns), &source, false);
                    self.script.change(table, rows);
                }
                Destination::Location(path) => {
                    let file = self.script.location(path);
                    self.script.replace(file, source, false);
                }
                Destination::Client => {
                    let whole = source.whole(self.script.nodes());
                    self.script.program.results.push(whole);
                }
            }
        }
    }
}
