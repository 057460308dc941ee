//! What an asset remembers of the runs that wrote it, and of changes to its columns.

use lineage_model::{
    Asset, AssetId, Edit, Failure, Run, RunState, SchemaChange, Shape, Sym, TaskId, Timestamp, Write, into_set,
};

use super::draft::Draft;
use crate::graph::Records;

/// Of a larger change to an asset's columns, only so much is remembered. The feed has it all.
const MAX_EDITS: usize = 50;
/// The newest may be about hidden columns alone, and a viewer is then shown an earlier one.
const MAX_SCHEMA_CHANGES: usize = 16;

impl Draft<'_> {
    /// `earlier_end` is when the run was thought to have ended before this event.
    pub(super) fn note_end(&mut self, task: TaskId, run: &Run, shape: &Shape, earlier_end: Option<Timestamp>) {
        let Some((at, state @ (RunState::Succeeded | RunState::Failed))) = run.end else { return };
        for output in self.outputs_of_run(task, shape, state) {
            if !self.authority.may_write(self.asset(output)) {
                continue;
            }
            if state == RunState::Failed {
                let failure = Some(Failure { at, run: run.mark().key, task });
                if self.asset(output).extras().failure < failure {
                    self.asset_mut(output).extras_mut().failure = failure;
                }
                continue;
            }
            self.note_existence(output, at);
            let rows = run.rows_written.iter().find(|(asset, ..)| self.surviving(*asset) == output);
            let write = Write::new(at, rows.map(|(.., rows)| *rows));
            let writes = self.asset(output).writes.with(write, earlier_end);
            if writes != self.asset(output).writes {
                let asset = self.asset_mut(output);
                asset.writes = writes;
                asset.data_changed_at.raise(at);
            }
        }
    }

    /// A stream keeps its outputs fresh, and mends their failure, by running. It has no cadence, so no write is noted.
    pub(super) fn note_streaming(&mut self, task: TaskId, run: &Run, shape: &Shape) {
        let Some(at) = run.streamed_at.known() else { return };
        for output in self.outputs_of_run(task, shape, RunState::Running) {
            if self.asset(output).data_changed_at < at && self.authority.may_write(self.asset(output)) {
                self.asset_mut(output).data_changed_at = at;
            }
        }
    }

    /// A run counts for all that its task writes if it names no dataset, or failed before it named an output.
    /// So does a run of a task that a manifest defines: dbt names the tables that it builds on the way.
    fn outputs_of_run(&self, task: TaskId, shape: &Shape, state: RunState) -> Vec<AssetId> {
        let is_silent = shape.reads.is_empty() || state == RunState::Failed;
        let counts_for_all = (shape.writes.is_empty() && is_silent) || self.task(task).has_manifest();
        let of_task = if counts_for_all { self.current_outputs(task) } else { Vec::new() };
        into_set(shape.writes.iter().chain(&of_task).map(|output| self.surviving(*output)))
    }

    /// Flows are worked out when the report is done, which is too late for a run that follows its task's definition.
    fn current_outputs(&self, id: TaskId) -> Vec<AssetId> {
        if !self.redefined.contains(&id) {
            return self.task(id).outputs();
        }
        let mut task = self.task(id).clone();
        super::flows::settle(&mut task, self, self.context.rules, &|_, _| false);
        task.outputs()
    }
}

/// Learning an asset's columns or their types is no change to them.
pub(super) fn note_schema_change(before: &Asset, after: &mut Asset, mut edits: Vec<Edit>, at: Timestamp, author: &Sym) {
    let was_complete = before.columns.list.is_some();
    edits.retain(|edit| match edit {
        Edit::ColumnType { before, .. } => before.is_some(),
        _ => was_complete,
    });
    edits.truncate(MAX_EDITS);
    if !edits.is_empty() && after.extras().schema_changes.last().is_none_or(|known| known.at <= at) {
        let schema_changes = &mut after.extras_mut().schema_changes;
        schema_changes.drain(..schema_changes.len().saturating_sub(MAX_SCHEMA_CHANGES - 1));
        schema_changes.reserve_exact(1);
        schema_changes.push(SchemaChange { at, author: author.clone(), edits: edits.into() });
    }
}
