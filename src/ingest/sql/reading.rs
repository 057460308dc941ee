//! What a script relies on and what it makes, under the graph's names: all that a check needs to know of it.

use rustc_hash::FxHashMap;

use super::{Analyser, Datasets, Names};
use crate::access::KnownColumns;
use crate::model::{Asset, AssetName, Dependence, Diagnostic, Dialect, Script, Sym, fold, into_set};
use crate::sql::{self, Effect, Relation, STAR};

#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// The tables that must be there before it runs.
    pub needs: Vec<AssetName>,
    /// Each column that it names, with the first line that does.
    pub named: Vec<(AssetName, Sym, u32)>,
    /// The tables whose columns it matches by position, with the first line that does.
    pub positional: Vec<(AssetName, u32)>,
    pub results: Vec<Output>,
    pub made: Vec<Made>,
    pub altered: Vec<AssetName>,
    pub dropped: Vec<AssetName>,
    pub diagnostics: Vec<Diagnostic>,
    /// The columns of some table that it reads are not known.
    pub reads_unlisted: bool,
    /// Its dialect lets an INSERT without a list leave the last columns out.
    pub may_insert_fewer: bool,
}

/// What a statement writes or returns.
#[derive(Clone, Debug)]
pub struct Output {
    pub table: Option<AssetName>,
    /// Each column with those that its value is made from.
    pub columns: Vec<(Sym, Vec<(AssetName, Sym)>)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Made {
    pub table: AssetName,
    /// None if not all are known.
    pub columns: Option<Vec<Sym>>,
    /// Its columns come from a query, not from DDL.
    pub from_query: bool,
}

impl Reading {
    /// For a task with several scripts.
    pub fn absorb(&mut self, other: Self) {
        self.needs.extend(other.needs);
        self.named.extend(other.named);
        self.positional.extend(other.positional);
        self.results.extend(other.results);
        self.made.extend(other.made);
        self.altered.extend(other.altered);
        self.dropped.extend(other.dropped);
        self.diagnostics.extend(other.diagnostics);
        self.reads_unlisted |= other.reads_unlisted;
        self.may_insert_fewer |= other.may_insert_fewer;
    }

    /// Whether it is known to do anything.
    pub fn is_idle(&self) -> bool {
        self.results.is_empty() && self.made.is_empty() && self.altered.is_empty()
    }
}

impl Analyser {
    /// Has later scripts see a table as it was at another moment.
    pub fn assume(&mut self, table: &AssetName, columns: KnownColumns) {
        self.learned.insert(fold(table.as_str()).into_owned(), columns);
    }

    /// `datasets` are those that the script's claim names outright.
    pub fn read(&self, code: &str, script: &Script, datasets: &[&Asset]) -> Reading {
        let datasets = script.explains_only.then(|| Datasets::of_records(datasets, &[]));
        let mut names = Names {
            analyser: self,
            script,
            datasets: datasets.as_ref(),
            tables: FxHashMap::default(),
            gaps: Vec::new(),
        };
        let analysis = sql::analyze(code, super::options(script), &mut names);
        let asked: Vec<_> =
            names.tables.values().flatten().filter(|it| it.counts && it.fingerprint.is_some()).collect();
        let mut reading = Reading {
            needs: asked.iter().map(|table| table.name.name.clone()).collect(),
            reads_unlisted: asked.iter().any(|table| self.known(&table.name.name).names.is_none()),
            may_insert_fewer: matches!(script.dialect, Dialect::Postgres | Dialect::Redshift),
            ..Reading::default()
        };
        let mut name = |relation: &Relation| names.name(relation).map(|reported| reported.name);
        reading.note_effects(&analysis, &mut name);
        reading.note_results(&analysis, script.output.as_ref(), &mut name);
        reading.named =
            analysis.uses.iter().filter_map(|it| Some((name(&it.table)?, it.column.clone(), it.line))).collect();
        reading.positional = analysis.order_uses.iter().filter_map(|it| Some((name(&it.table)?, it.line))).collect();

        let Reading { needs, named, positional, made, .. } = &mut reading;
        let is_others = |table: &AssetName| !made.iter().any(|own| own.table == *table);
        named.retain(|(table, ..)| is_others(table));
        positional.retain(|(table, _)| is_others(table));
        *needs = into_set(needs.iter().filter(|table| is_others(table)).cloned());
        reading.diagnostics = into_set(analysis.diagnostics.into_iter().chain(names.gaps));
        reading
    }
}

impl Reading {
    /// `filled` is the asset that the last plain query fills.
    fn note_results(
        &mut self,
        analysis: &sql::Analysis,
        filled: Option<&AssetName>,
        name: &mut impl FnMut(&Relation) -> Option<AssetName>,
    ) {
        let last_query = analysis.flows.iter().rposition(|flow| flow.output.is_none());
        for (place, flow) in analysis.flows.iter().enumerate() {
            let filled = filled.filter(|_| Some(place) == last_query);
            if let Some(table) = filled {
                let columns: Vec<_> = flow.columns.iter().map(|column| column.name.clone()).collect();
                let columns = Some(columns).filter(|columns| columns.iter().all(|column| **column != *STAR));
                self.made.push(Made { table: table.clone(), columns, from_query: true });
            }
            self.needs.extend(flow.inputs.iter().chain(&flow.output).filter_map(&mut *name));
            let table = flow.output.as_ref().and_then(&mut *name).or(filled.cloned());
            let columns = flow.columns.iter().map(|column| {
                let direct = column.sources.iter().filter(|source| source.kind == Dependence::Direct);
                (column.name.clone(), direct.filter_map(|it| Some((name(&it.table)?, it.column.clone()))).collect())
            });
            self.results.push(Output { table, columns: columns.collect() });
        }
    }

    fn note_effects(&mut self, analysis: &sql::Analysis, name: &mut impl FnMut(&Relation) -> Option<AssetName>) {
        // The new name of a renamed table has no kind either, but its columns were never asked for.
        let asked = self.needs.clone();
        for effect in &analysis.effects {
            match effect {
                Effect::Dropped(table) => self.dropped.extend(name(table)),
                Effect::Defined { table, kind: None, .. } if name(table).is_some_and(|it| asked.contains(&it)) => {
                    self.altered.extend(name(table));
                }
                Effect::Defined { table, columns, declared, .. } => {
                    let columns =
                        columns.as_ref().map(|columns| columns.iter().map(|(name, _)| name.clone()).collect());
                    self.made.extend(name(table).map(|table| Made { table, columns, from_query: !declared }));
                }
            }
        }
    }
}
