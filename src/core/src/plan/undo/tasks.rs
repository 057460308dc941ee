//! Reverting a task: its name, its definitions, its code and its runs.

use lineage_model::{
    Claim, Field, Origin, Reversal, RunKey, RunMark, Task, TaskId, Timestamp, Write, WriteError, into_set,
};

use super::Undoing;
use crate::graph::Records;
use crate::plan::draft::Draft;

fn definition<'a>(task: &'a Task, origin: &Origin) -> Option<&'a Claim> {
    task.definitions().find(|claim| claim.origin == *origin)
}

pub(super) fn has_same_sql(now: &Task, then: &Task) -> bool {
    let mut scripts = then.claims.iter().filter(|claim| claim.shape.script.is_some());
    scripts.all(|old| now.claims.iter().any(|claim| claim.origin == old.origin && claim.shape.same_report(&old.shape)))
}

impl Draft<'_> {
    /// `runs` are the import's, in rising order.
    pub(super) fn revert_task(
        &mut self,
        id: TaskId,
        before: &Task,
        after: &Task,
        runs: &[(TaskId, RunKey)],
        undoing: &mut Undoing,
    ) {
        let is_restated = definition(self.task(id), self.origin).is_some_and(|claim| undoing.is_restated(claim.at));
        if is_restated || self.task(id).deleted_at > after.deleted_at {
            return;
        }
        if before.name != after.name && self.task(id).name == after.name && self.find_task(&before.name).is_none() {
            self.rename_task(id, &before.name);
        }
        if before.seen_at <= before.deleted_at {
            undoing.new_tasks.push(id);
        }
        let task = self.task_mut(id);
        if before.deleted_at < after.deleted_at && task.seen_at <= task.deleted_at {
            *task = Task { name: task.name.clone(), ..before.clone() };
            return;
        }
        task.deleted_at = before.deleted_at;
        for origin in &undoing.origins {
            task.facts.revert(&before.facts, &after.facts, origin, undoing.until());
        }
        if before.code().map(|version| version.code) != after.code().map(|version| version.code)
            && task.code().map(|version| version.code) == after.code().map(|version| version.code)
        {
            task.versions = before.versions.clone();
        }
        // A definition that the import took over has two origins, and goes back as one.
        let is_as_left = |origin: &Origin| match (definition(task, origin), definition(after, origin)) {
            (Some(now), Some(left)) => now.shape.same_report(&left.shape),
            (now, left) => now.is_none() && left.is_none(),
        };
        let shape = |task, origin| definition(task, origin).map(|claim| &claim.shape);
        let mut origins = into_set(before.definitions().chain(after.definitions()).map(|claim| &claim.origin));
        origins.retain(|origin| shape(before, origin) != shape(after, origin));
        if origins.iter().all(|origin| is_as_left(origin)) {
            task.claims.retain(|claim| claim.run.is_some() || !origins.contains(&&claim.origin));
            task.claims.extend(before.definitions().filter(|claim| origins.contains(&&claim.origin)).cloned());
        }

        // Which of the runs count is decided afresh when the task is settled.
        let is_imported = |claim: &Claim| claim.run.is_some_and(|run| runs.binary_search(&(id, run)).is_ok());
        task.claims.retain(|claim| !is_imported(claim));
        for claim in before.claims.iter().filter(|claim| claim.run.is_some()) {
            if task.claims.iter().all(|own| own.run != claim.run) {
                task.claims.push(claim.clone());
            }
        }
    }

    pub(super) fn remove_runs(&mut self, reversal: &Reversal, runs: &[(TaskId, RunKey)]) -> Result<(), WriteError> {
        for (id, status) in &reversal.statuses {
            let name = &self.task(*id).name;
            self.require_right(name.is_anonymous() || self.authority.may_report(&name.namespace))?;
            let is_removed = |mark: &RunMark| runs.binary_search(&(*id, mark.key)).is_ok();
            let Some(mut now) = self.task(*id).runs.as_deref().cloned() else { continue };
            if now.finished.as_ref().is_some_and(is_removed) {
                now.finished = status.as_ref().and_then(|status| status.finished);
            }
            let latest =
                if is_removed(&now.latest) { status.as_ref().map(|status| status.latest) } else { Some(now.latest) };
            self.task_mut(*id).runs = latest.map(|latest| Box::new(lineage_model::RunStatus { latest, ..now }));
        }
        for run in &reversal.runs {
            let outputs = run.outputs.iter().copied().chain(self.base.task(run.task).outputs());
            for id in into_set(outputs.map(|id| self.surviving(id))) {
                let has_failed =
                    self.asset(id).extras().failure.is_some_and(|it| (it.task, it.run) == (run.task, run.key));
                let writes = run.wrote_at.map(|at| self.asset(id).writes.without(at));
                let earlier = run.before.as_ref().and_then(|before| before.succeeded_at());
                let writes =
                    writes.map(|writes| earlier.map_or(writes.clone(), |at| writes.with(Write::new(at, None), None)));
                let writes = writes.filter(|writes| *writes != self.asset(id).writes);
                if !has_failed && writes.is_none() {
                    continue;
                }
                self.require_right(self.authority.may_write(self.asset(id)))?;
                let asset = self.asset_mut(id);
                if has_failed {
                    asset.extras_mut().failure = None;
                }
                if let Some(writes) = writes {
                    asset.data_changed_at = writes.last().unwrap_or_default();
                    asset.writes = writes;
                }
            }
        }
        Ok(())
    }

    /// Of the tasks that the import made, removes those that nobody has added to.
    pub(super) fn remove_empty_tasks(&mut self, tasks: Vec<TaskId>) {
        let mut tasks = into_set(tasks);
        loop {
            let is_empty = |id: &mut TaskId| {
                let task = self.task(*id);
                task.claims.is_empty()
                    && task.runs.is_none()
                    && task.facts.live().all(|(origin, ..)| origin == self.origin)
                    && !self
                        .base
                        .children(*id)
                        .iter()
                        .map(|child| self.task(*child))
                        .any(|child| child.exists() && child.parent() == Some(*id))
            };
            let empty: Vec<_> = tasks.extract_if(.., is_empty).collect();
            if empty.is_empty() {
                return;
            }
            for id in empty {
                // Its parent is one more way to tell who may learn of the deletion.
                let facts = self.base.task(id).facts.clone();
                let task = self.task_mut(id);
                task.facts = facts;
                task.facts.forget_all_but(Field::Parent);
                task.seen_at = Timestamp::NEVER;
                task.created_at = Timestamp::NEVER;
                task.versions = Box::default();
            }
        }
    }
}
