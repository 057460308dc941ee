//! Joins a script's writes into flows, stepping over the tables that do not last.
//!
//! The writes are replayed in order. A table that does not last only collects what is written to it, already in
//! terms of lasting tables, and hands that to whoever reads it next.

use lineage_model::{Dependence, Diagnostic, Sym, Transform, quoted};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Step;
use super::outcome::{is_public, lasts};
use crate::resolve::{ColumnId, Edge, Field, Key, Shape, TableId, Tables, Value, Write, diagnostic, is_direct, settle};
use crate::{AMBIGUOUS_COLUMN, Flow, OutputColumn, Source, UNKNOWN_TEMPORARY};

/// What becomes of a temporary table that a script only fills, or only reads.
#[derive(Clone, Copy, PartialEq)]
pub enum LooseEnds {
    Hidden,
    Shown,
}

/// All that is written to one table, or that one query returns.
#[derive(Default)]
struct Contents {
    inputs: Vec<TableId>,
    columns: Shape,
    /// For each column.
    edges: Vec<Vec<Edge>>,
    rows: Vec<Edge>,
    /// One write put several `*` side by side, so a name could be in any of them.
    has_rival_stars: bool,
    /// It may hold the same edge twice.
    is_unsettled: bool,
    /// Nothing has read it since the last write.
    is_unread: bool,
    /// The table that was renamed to this one. To rename a table and then drop it is not to read it.
    moved: Option<TableId>,
}

impl Contents {
    /// `merge` is false for a query, which may return two columns of one name.
    fn add(&mut self, write: Write, merge: bool) {
        self.inputs.extend(write.inputs);
        self.rows.extend(write.rows);
        self.moved = self.moved.or(write.moved);
        self.has_rival_stars |= write.columns.iter().filter(|(field, _)| field.is_star()).count() > 1;
        self.is_unsettled = true;
        self.is_unread = true;
        for (field, edges) in write.columns {
            match self.columns.position(field.key, &field.name).filter(|_| merge || field.is_star()) {
                Some(at) => self.edges[at].extend(edges),
                None => {
                    self.columns.push(field);
                    self.edges.push(edges);
                }
            }
        }
    }

    fn settle(&mut self) {
        if std::mem::take(&mut self.is_unsettled) {
            self.edges.iter_mut().chain([&mut self.rows]).for_each(settle);
            self.inputs.sort_unstable();
            self.inputs.dedup();
        }
    }
}

struct Replay<'r, 's> {
    tables: &'r mut Tables<'s>,
    diagnostics: &'r mut Vec<Diagnostic>,
    loose_ends: LooseEnds,
    /// What each table that does not last holds now.
    passing: FxHashMap<TableId, Contents>,
    /// Their columns that the script names, with the lines.
    named: FxHashMap<TableId, Vec<(ColumnId, u32)>>,
    /// Those of them that were ever read.
    read: FxHashSet<TableId>,
    flows: Vec<(Option<TableId>, Contents)>,
    flow_of: FxHashMap<TableId, usize>,
    /// The tables that were read for a result that nothing used.
    only_read: Vec<TableId>,
}

pub fn join(
    tables: &mut Tables<'_>,
    mut steps: Vec<Step>,
    loose_ends: LooseEnds,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<Flow> {
    let mut last_uses = last_uses(tables, &mut steps).into_iter().peekable();
    let mut named: FxHashMap<TableId, Vec<_>> = FxHashMap::default();
    for (id, column) in tables.columns().filter(|(_, column)| column.named.is_some() && !lasts(tables, column.table)) {
        named.entry(column.table).or_default().extend(column.named.map(|line| (id, line)));
    }
    let (passing, read, flows, flow_of, only_read) = Default::default();
    let mut replay = Replay { tables, diagnostics, loose_ends, passing, named, read, flows, flow_of, only_read };
    for (at, step) in steps.into_iter().enumerate() {
        match step {
            Step::Write(write) => replay.write(write),
            Step::RenameColumn { table, from, to } => replay.rename_column(table, from, &to),
        }
        while let Some((_, table)) = last_uses.next_if(|(last, _)| *last == at) {
            replay.release(table, true);
        }
    }
    let Replay { tables, flows, only_read, .. } = replay;
    let reads = (None, Contents { inputs: only_read, ..Contents::default() });
    let flows = std::iter::once(reads).chain(flows).map(|(output, contents)| flow(tables, output, contents));
    flows.filter(|flow| *flow != Flow::default()).collect()
}

/// Completes each write's inputs. Gives the last step that touches each table that does not last, in order.
fn last_uses(tables: &Tables<'_>, steps: &mut [Step]) -> Vec<(usize, TableId)> {
    let mut last = FxHashMap::default();
    for (at, step) in steps.iter_mut().enumerate() {
        match step {
            Step::Write(write) => {
                let edges = write.columns.iter().flat_map(|(_, edges)| edges).chain(&write.rows);
                write.inputs.extend(edges.map(|edge| tables.table_of(edge.column)));
                write.inputs.sort_unstable();
                write.inputs.dedup();
                let touched = write.inputs.iter().chain(&write.target);
                last.extend(touched.filter(|table| !lasts(tables, **table)).map(|table| (*table, at)));
            }
            Step::RenameColumn { table, .. } => _ = last.insert(*table, at),
        }
    }
    let mut last: Vec<(usize, TableId)> = last.into_iter().map(|(table, at)| (at, table)).collect();
    last.sort_unstable();
    last
}

impl Replay<'_, '_> {
    fn write(&mut self, mut write: Write) {
        self.step_over(&mut write);
        match write.target {
            Some(target) if !lasts(self.tables, target) => {
                if write.replaces {
                    self.release(target, false);
                }
                self.passing.entry(target).or_default().add(write, true);
            }
            Some(target) => {
                let target = self.tables.successor(target);
                let at = *self.flow_of.entry(target).or_insert(self.flows.len());
                if at == self.flows.len() {
                    self.flows.push((Some(target), Contents::default()));
                }
                self.flows[at].1.add(write, true);
            }
            None => {
                let mut contents = Contents::default();
                contents.add(write, false);
                self.flows.push((None, contents));
            }
        }
    }

    fn rename_column(&mut self, table: TableId, from: Key, to: &Sym) {
        let Some(contents) = self.passing.get_mut(&table) else { return };
        let rename = |it: &Field| if it.key == from { Field::named(to.clone(), Value::Constant) } else { it.clone() };
        contents.columns = contents.columns.fields().iter().map(rename).collect();
    }

    /// Rewrites a write in terms of the tables that others know.
    fn step_over(&mut self, write: &mut Write) {
        if write.inputs.iter().all(|input| lasts(self.tables, *input)) {
            return;
        }
        let mut inherited_rows = Vec::new();
        for input in std::mem::take(&mut write.inputs) {
            if self.is_source(input) {
                write.inputs.push(input);
            } else if !self.tables.table(input).made && !self.passing.contains_key(&input) {
                let name = quoted(&self.tables.table(input).relation.to_string());
                let message = format!("{name} is a temporary table that this script does not fill");
                self.diagnostics.push(diagnostic(UNKNOWN_TEMPORARY, write.line, message));
            }
            if let Some(contents) = self.passing.get_mut(&input) {
                contents.settle();
                // A table that is only updated from itself has passed nothing on.
                if write.target == Some(input) && !write.replaces {
                    continue;
                }
                contents.is_unread = false;
                self.read.insert(input);
                write.inputs.extend(&contents.inputs);
                inherited_rows.extend(contents.rows.iter().cloned());
            }
        }
        let mut columns = Vec::with_capacity(write.columns.len());
        for (field, edges) in std::mem::take(&mut write.columns) {
            self.split_rival_stars(&field, &edges, &mut columns);
            columns.push((field, self.followed(edges, write.line)));
        }
        write.columns = columns;
        write.rows = self.followed(std::mem::take(&mut write.rows), write.line);
        write.rows.extend(inherited_rows);
    }

    /// A copy of several `*` side by side is still several.
    fn split_rival_stars(&self, field: &Field, edges: &[Edge], columns: &mut Vec<(Field, Vec<Edge>)>) {
        let has_rivals =
            |edge: &Edge| self.passing.get(&self.tables.table_of(edge.column)).is_some_and(|it| it.has_rival_stars);
        if field.is_star() && edges.iter().any(has_rivals) {
            columns.push((field.clone(), Vec::new()));
        }
    }

    /// Whether edges from this table are kept as they are.
    fn is_source(&self, id: TableId) -> bool {
        let is_loose = || !self.tables.table(id).made && !self.passing.contains_key(&id);
        is_public(self.tables, id) || (self.loose_ends == LooseEnds::Shown && is_loose())
    }

    fn followed(&mut self, edges: Vec<Edge>, line: u32) -> Vec<Edge> {
        let mut followed = Vec::with_capacity(edges.len());
        for edge in edges {
            let sources = self.sources_of(edge.column, line);
            followed.extend(sources.iter().map(|inner| inner.behind(edge.transform, &edge.expression)));
            if self.is_source(self.tables.table_of(edge.column)) {
                followed.push(edge);
            }
        }
        followed
    }

    /// What has been written to a column of a table that does not last.
    fn sources_of(&mut self, column: ColumnId, line: u32) -> Vec<Edge> {
        let Some(contents) = self.passing.get(&self.tables.table_of(column)) else { return Vec::new() };
        let path = self.tables.name_of(column).clone();
        let name = self.tables.name_of(self.tables.root_of(column)).clone();
        let key = Key::of(&name);
        let (mut edges, members) = match (contents.columns.position(key, &name), contents.columns.stars().next()) {
            (Some(at), _) => (contents.edges[at].clone(), path.get(name.len() + 1..).unwrap_or("")),
            (None, Some(star)) if star.may_hold(key) || contents.has_rival_stars => {
                let at = contents.columns.position(star.key, &star.name).unwrap_or_default();
                let mut stars = contents.edges[at].clone();
                stars.retain(|star| !contents.has_rival_stars || self.tables.has_member(star.column, key));
                if contents.has_rival_stars && stars.len() != 1 {
                    let message = format!("{} could be a column of more than one table", quoted(&name));
                    self.diagnostics.push(diagnostic(AMBIGUOUS_COLUMN, line, message));
                    stars.clear();
                }
                (stars, path.as_str())
            }
            (None, _) => return Vec::new(),
        };
        for edge in edges.iter_mut().filter(|edge| edge.transform == Transform::Identity && !members.is_empty()) {
            edge.column = members.split('.').fold(edge.column, |column, member| self.tables.member(column, member));
        }
        edges
    }

    /// Forgets what a table holds, once nothing more will read it.
    fn release(&mut self, id: TableId, is_final: bool) {
        self.pass_on_uses(id);
        let Some(contents) = self.passing.remove(&id) else { return };
        let table = self.tables.table(id);
        let is_loose = is_final && table.temporary && !table.dropped && !self.read.contains(&id);
        if is_loose && self.loose_ends == LooseEnds::Shown {
            self.flows.push((Some(id), contents));
        } else if contents.is_unread {
            self.only_read.extend(contents.inputs.into_iter().filter(|input| Some(*input) != contents.moved));
        }
    }

    /// Naming a column of a temporary `SELECT *` names the column that it copies.
    fn pass_on_uses(&mut self, id: TableId) {
        let reported = self.diagnostics.len();
        for (column, line) in self.named.get(&id).cloned().unwrap_or_default() {
            for edge in self.sources_of(column, line).iter().filter(|edge| edge.transform == Transform::Identity) {
                self.tables.mark_named(edge.column, line);
            }
        }
        self.diagnostics.truncate(reported);
    }
}

fn flow(tables: &Tables<'_>, output: Option<TableId>, mut contents: Contents) -> Flow {
    for input in contents.inputs.iter_mut() {
        *input = tables.successor(*input);
    }
    // A table that is altered or made again has new columns under the old names.
    let mut first_of_name = FxHashMap::default();
    for edge in contents.edges.iter_mut().flatten().chain(&mut contents.rows) {
        let last = tables.successor(tables.table_of(edge.column));
        if tables.table(last).made || tables.table(last).altered {
            edge.column = *first_of_name.entry((last, tables.name_of(edge.column))).or_insert(edge.column);
        }
    }
    contents.is_unsettled = true;
    contents.settle();
    let relation = |id| tables.table(id).relation.clone();
    let sources = |edges: Vec<Edge>| {
        let source = |edge: Edge| Source {
            table: relation(tables.table_of(edge.column)),
            column: tables.name_of(edge.column).clone(),
            kind: if is_direct(edge.transform) { Dependence::Direct } else { Dependence::Indirect },
            transform: edge.transform,
            expression: edge.expression,
        };
        edges.into_iter().map(source).collect()
    };
    let columns = contents.columns.fields().iter().zip(contents.edges);
    Flow {
        output: output.map(relation),
        inputs: contents.inputs.into_iter().map(relation).collect(),
        columns: columns
            .map(|(field, edges)| OutputColumn { name: field.name.clone(), sources: sources(edges) })
            .collect(),
        rows: sources(contents.rows),
    }
}
