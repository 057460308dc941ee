//! Carrying the draft's new columns downstream.

use lineage_model::{
    Actor, AssetReport, ColumnReport, Operation, Origin, ReanalysisCause, Sym, TaskId, WriteRequest, fold,
};
use rustc_hash::FxHashSet;

use super::Drafter;
use super::scripts::scripts;
use crate::analysis::check::{Made, Scripts, Side};
use crate::graph::{Graph, Records};
use crate::plan::needs_analysis;
use crate::read::ReadError;

/// Each round settles at least one more hop. SQL that feeds on itself could go on for ever.
pub const MAX_ROUNDS: usize = 1_000;

/// The columns that a query now gives, then those of its table that it never gave, such as a dbt snapshot's own.
fn with_unexplained(graph: &Graph, made: &Made, last: &[Made]) -> Option<Vec<Sym>> {
    let new = made.columns.as_ref()?;
    let old = last.iter().find(|old| old.table == made.table).and_then(|old| old.columns.as_ref());
    let known = old.and(graph.find_asset(&made.table)).into_iter().flat_map(|id| graph.asset(id).columns.in_order());
    let given: FxHashSet<_> = new.iter().chain(old.into_iter().flatten()).map(|name| fold(name)).collect();
    let others = known.filter(|column| column.listed && !given.contains(&fold(&column.name)));
    Some(new.iter().chain(others.map(|column| &column.name)).cloned().collect())
}

impl Drafter<'_> {
    /// Reads the dependants' SQL again until no table's columns change any more.
    pub(super) fn settle(&mut self) -> Result<(), ReadError> {
        for task in self.state.trial.changed.clone() {
            let made = self.read(Side::After, task)?.into_iter().flat_map(|reading| reading.made);
            let made: Vec<_> = made.filter_map(|made| self.state.trial.draft.find_asset(&made.table)).collect();
            self.state.trial.remade.extend(made);
        }
        for _ in 0..MAX_ROUNDS {
            let tasks = self.state.pending.union(&self.state.trial.changed).copied().collect();
            for task in self.state.trial.draft.upstream_first(&tasks) {
                self.state.pending.remove(&task);
                self.analyse_again(task)?;
                self.pass_columns_on(task)?;
            }
            if self.state.pending.is_empty() {
                break;
            }
        }
        self.state.trial.unsettled.append(&mut self.state.pending);
        Ok(())
    }

    pub(super) fn analyse_again(&mut self, task: TaskId) -> Result<(), ReadError> {
        let graph = self.state.trial.draft.clone();
        for (claim, script) in scripts(&graph, task)
            .into_iter()
            .filter(|(it, _)| needs_analysis(&*graph, it) || graph.has_other_matches(it))
        {
            let Some(code) = self.code_of(task, script)? else { continue };
            let mut step = self.analyser(Side::After, task, script).analyse_again(
                &graph,
                task,
                claim,
                script,
                &code,
                ReanalysisCause::Columns,
            );
            if self.state.trial.changed.contains(&task) {
                super::change::count_possible_drops(&mut step);
            }
            self.apply_for(task, &claim.origin, &script.submitter, vec![step]);
        }
        Ok(())
    }

    /// A `*` gives its table new columns when it next runs, whatever a catalog has said of that table since.
    pub(super) fn pass_columns_on(&mut self, task: TaskId) -> Result<(), ReadError> {
        let graph = self.state.trial.draft.clone();
        let Some(&(claim, script)) =
            scripts(&graph, task).first().filter(|_| !self.state.trial.changed.contains(&task))
        else {
            return Ok(());
        };
        let last = match self.state.last_made.remove(&task) {
            Some(last) => last,
            None => self.read(Side::Before, task)?.unwrap_or_default().made,
        };
        let made = self.read(Side::After, task)?.unwrap_or_default().made;
        let is_remade =
            |made: &Made| graph.find_asset(&made.table).is_some_and(|id| self.state.trial.remade.contains(&id));
        let lists = made.iter().filter(|made| !last.contains(made) && !is_remade(made)).filter_map(|made| {
            let columns = with_unexplained(&graph, made, &last)?.iter().map(|name| ColumnReport::named(name)).collect();
            let list = AssetReport { columns, columns_complete: true, ..AssetReport::new(made.table.clone(), None) };
            Some(Operation::Asset(Box::new(list)))
        });
        let lists = lists.collect();
        self.apply_for(task, &claim.origin, &script.submitter, lists);
        self.state.last_made.insert(task, made);
        Ok(())
    }

    pub(super) fn apply_for(&mut self, task: TaskId, origin: &Origin, submitter: &Actor, steps: Vec<Operation>) {
        let report = WriteRequest::new(origin.clone(), submitter.clone(), steps);
        if self.apply(&report, &self.engine.permissions(submitter.clone())).is_err() {
            self.state.trial.unsettled.insert(task);
        }
    }
}
