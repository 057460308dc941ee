//! Replacing a stored SQL analysis: because its columns or routines changed, or because the analyser is newer.
//!
//! The first alerts people and the second does not. So that this holds on every server and across restarts, the
//! records tell the two apart: a stale claim has old fingerprints, an outdated one an old analyser's version.

use std::sync::Arc;

use lineage_model::{AnalysisReport, AssetId, Claim, Shape, TaskId, WriteError, into_set};

use super::draft::Draft;
use super::flows::is_deleted;
use crate::graph::Records;

/// Whether SQL gives the shape any lineage. An event's does not, where facets explain every output.
fn relies_on_sql(shape: &Shape) -> bool {
    let is_stated = |output: &AssetId| shape.pairings.iter().any(|pairing| pairing.output == Some(*output));
    let is_explained = || shape.reads.is_empty() || shape.writes.iter().all(is_stated);
    shape.script.as_ref().is_some_and(|script| !(script.explains_only && is_explained()))
}

/// Whether the claim's SQL has not been analysed against the columns, routines and datasets known now.
pub fn needs_analysis(records: &impl Records, claim: &Claim) -> bool {
    let shape = &claim.shape;
    let Some(script) = shape.script.as_ref().filter(|_| relies_on_sql(shape)) else { return false };
    let Some(analysis) = &shape.analysis else { return true };
    let is_depended_on =
        |id: &AssetId| analysis.depends.iter().any(|(known, _)| records.surviving(*known) == records.surviving(*id));
    // A table that was deleted since is cut from the claim's flows, whatever becomes of its name.
    let has_changed =
        |(id, then): &(AssetId, u64)| !is_deleted(*id, claim.at, records) && fingerprint(records, *id) != *then;
    analysis.depends.iter().any(has_changed)
        || analysis.calls.iter().any(|(key, then)| records.routine_fingerprint(*key) != *then)
        || (script.explains_only && !shape.datasets().iter().all(is_depended_on))
}

/// Whether nothing is wrong with the claim's analysis but that a version before `analyser` made it.
pub fn is_outdated(records: &impl Records, claim: &Claim, analyser: u32) -> bool {
    claim.shape.analysis.as_ref().is_some_and(|analysis| analysis.analyser < analyser)
        && relies_on_sql(&claim.shape)
        && !needs_analysis(records, claim)
}

fn fingerprint(records: &impl Records, id: AssetId) -> u64 {
    records.asset(records.surviving(id)).columns.fingerprint()
}

impl Draft<'_> {
    /// Does nothing where the claim was replaced while its SQL was being analysed.
    pub fn replace_analysis(&mut self, task: TaskId, shape: &Shape, report: &AnalysisReport) -> Result<(), WriteError> {
        let origin = self.origin;
        let is_meant = |claim: &Claim| claim.origin == *origin && claim.shape.same_report(shape);
        let Some(at) = self.task(task).claims.iter().filter(|claim| is_meant(claim)).map(|claim| claim.at).max() else {
            return Ok(());
        };
        self.at = at;
        let analysed = Arc::new(Shape { analysis: Some(self.resolve_analysis(task, report)?), ..shape.clone() });
        for claim in self.task_mut(task).claims.iter_mut().filter(|claim| is_meant(claim)) {
            claim.shape = analysed.clone();
        }
        self.widen_code_names(task, shape, report)
    }

    /// Does nothing where another server did it first. Nor where the columns have changed meanwhile: people must hear
    /// what follows from that.
    pub fn upgrade_analysis(&mut self, task: TaskId, shape: &Shape, report: &AnalysisReport) -> Result<(), WriteError> {
        let base = self.base;
        let origin = self.origin;
        let is_meant = |claim: &&Claim| claim.origin == *origin && claim.shape.same_report(shape);
        if !base.task(task).claims.iter().filter(is_meant).any(|claim| is_outdated(base, claim, report.analyser)) {
            return Ok(());
        }
        self.replace_analysis(task, shape, report)?;

        let mut affected = vec![task];
        for asset in self.assets_with_other_columns() {
            affected.extend(base.producers(asset).iter().chain(base.consumers(asset)));
        }
        for task in into_set(affected) {
            self.mark_outdated(task);
        }
        Ok(())
    }

    /// Only who may read all that code names may read it, and a routine or a newer analyser may bring more names.
    fn widen_code_names(&mut self, task: TaskId, shape: &Shape, report: &AnalysisReport) -> Result<(), WriteError> {
        let mut named = Vec::new();
        for (table, _) in &report.tables {
            named.extend(self.resolve(table)?);
        }
        let code = shape.script.as_ref().map(|script| script.code);
        for version in self.task_mut(task).versions.iter_mut().filter(|version| Some(version.code) == code) {
            version.names = into_set(version.names.iter().chain(&named).copied()).into();
            version.opaque |= report.opaque;
        }
        Ok(())
    }

    /// Turns the claims that this write made stale into outdated ones, so that redoing them alerts nobody either.
    fn mark_outdated(&mut self, task: TaskId) {
        let base = self.base;
        for (place, before) in base.task(task).claims.iter().enumerate() {
            let claim = &self.task(task).claims[place];
            if needs_analysis(base, before) || !needs_analysis(self, claim) {
                continue;
            }
            let mut shape = Shape::clone(&claim.shape);
            if let Some(analysis) = &mut shape.analysis {
                analysis.analyser = 0;
                for (table, then) in &mut analysis.depends {
                    *then = fingerprint(self, *table);
                }
            }
            self.task_mut(task).claims[place].shape = Arc::new(shape);
        }
    }
}
