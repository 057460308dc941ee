//! Replays one session: leaves out what failed, and joins the statements that share a passing table into one script.
//!
//! A passing table is a temporary one, or one that the session makes and that is gone at its end.

use std::collections::BTreeMap;

use lineage_model::defaults::identifier;
use lineage_model::{Dialect, Sym, Timestamp};
use lineage_sql::Relation;
use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::aggregator::QueryAggregator;
use super::shape::{Shape, Shapes, Transaction, object};
use super::window::Ran;
use crate::runner::Emitter;

pub const MOVES_NO_DATA: &str = "the statement moves no data";

pub struct Replay<'a, 'e> {
    pub shapes: &'a mut Shapes,
    pub aggregator: &'a mut QueryAggregator,
    pub emitter: &'a mut Emitter<'e>,
}

type Kept<'s> = (&'s Ran, &'s Shape);

/// The tables that dbt builds under another name, or keeps while it replaces them.
fn is_dbt_scratch(name: &str) -> bool {
    name.contains("__dbt_")
}

impl Replay<'_, '_> {
    pub fn run(&mut self, session: &mut [Ran]) {
        carry_settings(session);
        let mut kept = Vec::new();
        for (ran, lost) in session.iter().zip(undone(session)) {
            let Some(shape) = ran.shape.as_deref() else {
                self.pass_over(ran, "the line holds no statement");
                continue;
            };
            match (lost.or_else(|| reason_to_pass_over(ran, shape)), &shape.error) {
                (Some(why), _) => self.pass_over(ran, why),
                (None, Some(error)) if shape.names.is_empty() => {
                    self.emitter.skip(self.aggregator.place(ran.file, ran.line), error)
                }
                (None, _) if shape.only_reads() && shape.reads.is_empty() => self.pass_over(ran, MOVES_NO_DATA),
                (None, _) => kept.push((ran, shape)),
            }
        }
        if kept.iter().all(|(ran, shape)| ran.node.is_none() && shape.session.makes.is_empty()) {
            return kept.iter().for_each(|statement| self.record(&[*statement]));
        }
        for script in scripts(&kept).into_values() {
            self.record(&script);
        }
    }

    fn pass_over(&mut self, ran: &Ran, why: &str) {
        self.emitter.pass_over(self.aggregator.place(ran.file, ran.line), why);
    }

    fn record(&mut self, script: &[Kept<'_>]) {
        if let [(ran, shape)] = script
            && !shape.session.makes_temporary
            && !shape.names.iter().any(|name| is_dbt_scratch(name))
        {
            if !(self.aggregator.write(ran, shape, 1) || self.aggregator.read(ran, shape)) {
                self.pass_over(ran, "the statement names only system tables");
            }
            return;
        }
        let (reads, writes): (Vec<Kept<'_>>, Vec<_>) = script.iter().partition(|(_, shape)| shape.only_reads());
        let Some(&(last, Shape { dialect, .. })) = writes.last() else {
            return reads.iter().for_each(|(ran, _)| self.pass_over(ran, "the statement reads only passing tables"));
        };
        let mut statements = without_repeats(&writes);
        let mut whole = self.shapes.of_script(&statements, *dialect);
        // Where dbt leaves a scratch table to expire, it is gone all the same.
        let lingering = whole.writes.iter().filter(|table| object(table).is_some_and(|name| is_dbt_scratch(&name)));
        let drops: Vec<_> =
            lingering.flat_map(|table| self.shapes.of(&drop_statement(table, *dialect), *dialect)).collect();
        if !drops.is_empty() {
            statements.extend(drops.iter().map(|shape| &**shape));
            whole = self.shapes.of_script(&statements, *dialect);
        }
        if !self.aggregator.write(last, &whole, writes.len()) {
            for (ran, _) in writes.iter() {
                self.pass_over(ran, "the statement writes only passing tables");
            }
        }
        // A read of a passing table is a read of what filled it.
        statements.retain(|shape| !(shape.writes.is_empty() && shape.session.makes.is_empty()));
        let mut known = FxHashMap::default();
        for (ran, shape) in reads {
            let through = known
                .entry(shape.key)
                .or_insert_with(|| self.shapes.of_script(&[&statements[..], &[shape]].concat(), *dialect));
            if !self.aggregator.read(ran, through) {
                self.pass_over(ran, "the statement reads only passing tables");
            }
        }
    }
}

fn drop_statement(table: &Relation, dialect: Dialect) -> String {
    let Relation::Table { catalog, schema, name } = table else { return String::new() };
    let parts = catalog.iter().chain(schema).chain([name]).map(|part| identifier(part, dialect));
    format!("DROP TABLE {}", parts.collect::<Vec<_>>().join("."))
}

/// Gives each statement the defaults that USE has set, and the dbt node of its transaction.
fn carry_settings(session: &mut [Ran]) {
    let mut catalog = None::<Sym>;
    let mut schema = None::<Sym>;
    let mut node = None;
    let mut in_transaction = false;
    for ran in session.iter_mut().filter(|ran| ran.at != Timestamp::NEVER) {
        let Some(shape) = &ran.shape else { continue };
        catalog = shape.session.catalog.clone().or(catalog);
        schema = shape.session.schema.clone().or(schema);
        // Snowflake's rows give the defaults themselves, and the export may have left out a later USE.
        if shape.dialect != Dialect::Snowflake || ran.catalog.is_none() {
            ran.catalog = catalog.clone().or(ran.catalog.take());
            ran.schema = schema.clone().or(ran.schema.take());
        }
        in_transaction = shape.transaction.map_or(in_transaction, |step| step == Transaction::Begin);
        node = ran.node.clone().or(node.filter(|_| in_transaction && shape.transaction.is_none()));
        ran.node.clone_from(&node);
    }
}

/// For each statement, why it came to nothing, if it did.
fn undone(session: &[Ran]) -> Vec<Option<&'static str>> {
    let mut undone = vec![None; session.len()];
    let mut begun = None;
    let mut is_aborted = false;
    for (at, ran) in session.iter().enumerate().filter(|(_, ran)| ran.at != Timestamp::NEVER) {
        let Some(shape) = &ran.shape else {
            let sent = session[..at].last().filter(|last| last.text_hash == ran.text_hash && last.shape.is_some());
            let first = at.saturating_sub(sent.map_or(0, |last| usize::from(last.part) + 1));
            undone[first..at].fill(Some("the statement failed"));
            is_aborted = begun.is_some();
            continue;
        };
        is_aborted &= !shape.text.get(..11).is_some_and(|start| start.eq_ignore_ascii_case("rollback to"));
        match shape.transaction {
            Some(Transaction::Begin) => begun = begun.or(Some(at)),
            Some(end) => {
                let first = begun.take().filter(|_| is_aborted || end == Transaction::Rollback).unwrap_or(at);
                // Only PostgreSQL takes DDL back too.
                let is_undone = |shape: &Shape| {
                    !shape.only_reads() && (shape.dialect == Dialect::Postgres || shape.session.makes.is_empty())
                };
                for place in (first..at).filter(|place| session[*place].shape.as_deref().is_some_and(is_undone)) {
                    undone[place].get_or_insert("the statement was rolled back");
                }
                is_aborted = false;
            }
            None => {}
        }
    }
    undone
}

fn reason_to_pass_over(ran: &Ran, shape: &Shape) -> Option<&'static str> {
    let needs_order = || !shape.session.removes.is_empty() || shape.names.iter().any(|name| is_dbt_scratch(name));
    match &ran.node {
        Some(node)
            if node.starts_with("test.") || shape.only_reads() && shape.error.is_none() && !shape.reads.is_empty() =>
        {
            Some("the statement is one of dbt's own tests or look-ups")
        }
        _ if ran.at == Timestamp::NEVER && needs_order() => {
            Some("a rename or a drop cannot be replayed without an order")
        }
        _ => None,
    }
}

/// Groups the statements. A passing table joins all that name it, a dbt node all that ran for it, and a table that
/// is dropped and made again those two.
fn scripts<'s>(kept: &[Kept<'s>]) -> BTreeMap<usize, Vec<Kept<'s>>> {
    let mut gone = FxHashSet::default();
    for (_, shape) in kept {
        gone.extend(&shape.session.removes);
        shape.session.makes.iter().for_each(|name| _ = gone.remove(name));
    }
    let mut groups = UnionFind::new(kept.len());
    let mut passing = FxHashMap::default();
    let mut removed = FxHashMap::default();
    let mut nodes = FxHashMap::default();
    for (at, (ran, shape)) in kept.iter().enumerate() {
        let effects = &shape.session;
        let named = shape.names.iter().filter(|name| !effects.makes.contains(name));
        let remade = effects.makes.iter().filter_map(|name| removed.remove(name));
        let node = ran.node.as_ref().map(|node| *nodes.entry(node).or_insert(at));
        named
            .filter_map(|name| passing.get(name).copied())
            .chain(remade)
            .chain(node)
            .for_each(|other| _ = groups.union(at, other));
        for name in &effects.removes {
            if passing.remove(name).is_none() {
                removed.insert(name, at);
            }
        }
        for name in &effects.makes {
            if effects.makes_temporary || gone.contains(name) || is_dbt_scratch(name) {
                passing.insert(name, at);
            }
        }
    }
    let mut scripts = BTreeMap::<_, Vec<_>>::new();
    for (at, statement) in kept.iter().enumerate() {
        scripts.entry(groups.find_mut(at)).or_default().push(*statement);
    }
    scripts
}

/// Keeps the first of the statements that repeat while no table comes or goes.
fn without_repeats<'s>(statements: &[Kept<'s>]) -> Vec<&'s Shape> {
    let mut seen = FxHashSet::default();
    let is_new = |shape: &&Shape| {
        if !(shape.session.makes.is_empty() && shape.session.removes.is_empty()) {
            seen.clear();
        }
        seen.insert(shape.key)
    };
    statements.iter().map(|(_, shape)| *shape).filter(is_new).collect()
}
