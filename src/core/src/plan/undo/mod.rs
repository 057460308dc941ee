//! Taking an import back.
//!
//! Each of its revisions is reverted in turn, the newest first, and each record part by part: a part goes back to what
//! it was only if it still is as the import left it. So later work stays. Earlier times come back too, which lets the
//! same files be imported again.

mod assets;
mod tasks;

use lineage_model::{
    Asset, AssetId, ColumnId, Origin, Rank, Reversal, Run, Sym, Task, TaskId, Timestamp, WriteError, WriteErrorCode,
    quoted,
};

use super::adoption::earlier_origin;
use super::draft::Draft;
use crate::graph::Records;

struct Undoing {
    /// The import's own, those that it took over, and those whose SQL was analysed again in the step at hand.
    origins: Vec<Origin>,
    ended_at: Timestamp,
    /// When the source's next import began, if one stands. What that has stated again is its own.
    restated_from: Option<Timestamp>,
    /// What the import made, and may now go again.
    new_tasks: Vec<TaskId>,
    new_declarations: Vec<AssetId>,
    new_mentions: Vec<ColumnId>,
    /// Aliases that the import took from a version.
    model_aliases: Vec<(AssetId, Sym, Timestamp)>,
}

impl Undoing {
    /// Producers share their origin with imported events, and may have said the same since.
    fn until(&self) -> Option<Timestamp> {
        (self.origins[0].rank() == Rank::Observation).then_some(self.ended_at).or(self.restated_from)
    }

    fn is_restated(&self, at: Timestamp) -> bool {
        self.restated_from.is_some_and(|from| at >= from)
    }
}

impl Draft<'_> {
    pub fn undo(&mut self, reversal: &Reversal) -> Result<(), WriteError> {
        let (source, import) = self.this_import()?;
        let next = source.imports.iter().find(|next| next.id > import.id && next.can_be_undone());
        let mut undoing = Undoing {
            origins: [self.origin.clone()].into_iter().chain(self.adoptions().iter().map(earlier_origin)).collect(),
            ended_at: import.ended_at.known().unwrap_or(self.context.now),
            restated_from: next.map(|next| next.started_at),
            new_tasks: Vec::new(),
            new_declarations: Vec::new(),
            new_mentions: Vec::new(),
            model_aliases: Vec::new(),
        };
        let runs = lineage_model::into_set(reversal.runs.iter().map(|run| (run.task, run.key)));
        let own_origins = undoing.origins.len();
        for step in &reversal.steps {
            undoing.origins.truncate(own_origins);
            if step.is_consequence {
                // SQL that has been replaced since is analysed afresh, and speaks for itself.
                if !step.tasks.iter().all(|(id, replaced)| tasks::has_same_sql(self.task(*id), &replaced.after)) {
                    continue;
                }
                let claims = step.tasks.iter().flat_map(|(_, replaced)| &replaced.after.claims);
                undoing.origins.extend(claims.map(|claim| claim.origin.clone()));
            }
            for (id, replaced) in &step.assets {
                self.revert_merge(*id, replaced.before.as_deref(), &replaced.after)?;
            }
            for (id, replaced) in &step.tasks {
                let blank = Task::new(replaced.after.name.clone());
                let before = replaced.before.as_deref().unwrap_or(&blank);
                if !step.is_consequence {
                    self.require_rights_on_task(before, &replaced.after)?;
                }
                self.revert_task(*id, before, &replaced.after, &runs, &mut undoing);
            }
            for (id, replaced) in &step.assets {
                let blank = Asset::new(replaced.after.name.clone());
                let before = replaced.before.as_deref().unwrap_or(&blank);
                if !step.is_consequence && assets::needs_write(before, &replaced.after) {
                    self.require_right(self.authority.may_write(self.asset(self.surviving(*id))))?;
                }
                self.revert_asset(*id, before, &replaced.after, &mut undoing);
            }
        }
        self.remove_runs(reversal, &runs)?;
        for run in &reversal.runs {
            match &run.before {
                Some(before) => drop(self.runs.insert((run.task, run.key), Run::clone(before))),
                None => self.removed_runs.push((run.task, run.key)),
            }
        }
        self.remove_empty_tasks(undoing.new_tasks);
        for id in undoing.new_declarations {
            self.settle_declaration(id);
        }
        self.restore_model_aliases(undoing.model_aliases);
        self.forget_unused_mentions(undoing.new_mentions);
        Ok(())
    }

    fn revert_merge(&mut self, id: AssetId, before: Option<&Asset>, after: &Asset) -> Result<(), WriteError> {
        let was_merged = before.is_some_and(|before| before.merged_into().is_some());
        let is_undoable = after.extras().merged.as_ref().is_some_and(|merged| merged.other.is_some());
        if was_merged || !is_undoable || self.asset(id).merged_into() != after.merged_into() {
            return Ok(());
        }
        let survivor = self.surviving(id);
        self.require_right(self.authority.may_write(self.asset(survivor)))?;
        self.split(id)?;
        let frees_columns = [id, survivor].iter().any(|side| self.authority.hides_columns_of(self.asset(*side)));
        self.require_right(!frees_columns && self.authority.may_write(self.asset(id)))
    }

    /// A task can change merely because a table that it reads was merged or dropped. That took no right to it.
    fn require_rights_on_task(&self, before: &Task, after: &Task) -> Result<(), WriteError> {
        let origin = self.origin;
        let is_own =
            |task: &Task| task.claims.iter().any(|claim| claim.origin == *origin) || task.facts.has_origin(origin);
        if !is_own(before) && !is_own(after) {
            return Ok(());
        }
        let may_report = |task: &Task| task.name.is_anonymous() || self.authority.may_report(&task.name.namespace);
        let flows = before.flows.iter().chain(&after.flows).filter(|flow| flow.origin == *origin);
        let may_write = flows.filter_map(|flow| flow.output).all(|id| self.authority.may_write(self.asset(id)));
        self.require_right(may_report(before) && may_report(after) && may_write)
    }

    /// The message names nothing, since what is refused may be hidden.
    fn require_right(&self, has_it: bool) -> Result<(), WriteError> {
        let message = || format!("{} has no grant to write all that this import wrote", quoted(self.actor.label()));
        if has_it { Ok(()) } else { Err(WriteErrorCode::Forbidden.because(message())) }
    }
}
