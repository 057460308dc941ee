//! Applying the steps of a change to the draft.

use std::sync::Arc;

use lineage_model::{
    AssetName, Operation, Origin, Script, TaskId, TaskName, TaskReport, WriteError, WriteErrorCode, WriteRequest,
    format_of, quoted,
};
use lineage_sql::NOT_UNDERSTOOD;

use super::Drafter;
use super::authority::CheckAuthority;
use super::scripts::scripts;
use crate::analysis::check::{Reading, Side};
use crate::engine::analyser::{Analyser, analyse_with};
use crate::graph::{Delta, Records};
use crate::plan::{self, Runs};
use crate::policy::Permissions;
use crate::read::{KnownColumns, View};

pub fn script_of(task: &TaskReport) -> Option<&Script> {
    task.lineage.as_ref()?.script.as_ref()
}

/// A change is safe only if it is so on every path through its SQL.
pub(super) fn count_possible_drops(step: &mut Operation) {
    let analysis = match step {
        Operation::Task(task) => task.lineage.as_mut().and_then(|lineage| lineage.analysis.as_mut()),
        Operation::Reanalysis { analysis, .. } => Some(&mut **analysis),
        _ => None,
    };
    if let Some(analysis) = analysis {
        analysis.effects.retain(|effect| analysis.possible_drops.iter().all(|possible| possible.name != effect.name));
        analysis.effects.append(&mut analysis.possible_drops);
    }
}

impl Drafter<'_> {
    pub(super) fn view(&self, side: Side, permissions: Arc<Permissions>) -> View {
        View::new(self.state.trial.graph(side).clone(), permissions, self.engine.shared.sources.clone())
    }

    /// One change may edit the files of several sources. Each replaces what its own source said.
    pub(super) fn origin_for(&self, step: &Operation, stated: &Origin) -> Origin {
        match step {
            Operation::Task(task) if format_of(&task.name.namespace) == format_of(&stated.name) => {
                let graph = &self.state.trial.base;
                let claims = graph.find_task(&task.name).into_iter().flat_map(|id| graph.task(id).definitions());
                let origins: Vec<_> = claims.map(|claim| &claim.origin).collect();
                let own = origins.iter().find(|origin| origin.name == task.name.namespace);
                own.filter(|_| !origins.contains(&stated)).map_or(stated, |own| own).clone()
            }
            _ => stated.clone(),
        }
    }

    /// Applies one step of the report as the newest word, whatever time it gives.
    pub(super) fn take(&mut self, origin: &Origin, mut step: Operation) -> Result<(), WriteError> {
        let permissions = self.permissions;
        self.keep_code(&step);
        let view = self.view(Side::After, permissions.clone());
        let mut as_found = Vec::new();
        match &mut step {
            Operation::Asset(asset) => asset.at = None,
            Operation::Task(task) if task.run.is_some() || self.is_unchanged(&view, origin, task) => return Ok(()),
            Operation::Task(task) => {
                task.at = None;
                as_found = self.admit(&view, task)?;
                view.require_stated_names(task)?;
                for name in task.parent.iter().chain([&task.name]) {
                    self.set_aside(&view, name);
                }
            }
            // It may have gone with its parent.
            Operation::DeleteTask(name) if view.task(name).is_none() => return Ok(()),
            _ => {}
        }
        let mut report = WriteRequest::new(origin.clone(), permissions.actor.clone(), vec![step]);
        analyse_with(Analyser::of_draft(view, self.state.code.clone()), &mut report);
        count_possible_drops(&mut report.steps[0]);
        let tasks = self.apply(&report, permissions)?;
        let own = match &report.steps[0] {
            Operation::Task(task) => {
                Vec::from_iter(self.state.trial.draft.find_task(&task.name).filter(|_| task.lineage.is_some()))
            }
            Operation::Prune { .. } | Operation::DeleteTask(_) => tasks,
            _ => Vec::new(),
        };
        self.state.as_found.extend(own.first().map(|task| (*task, as_found)));
        self.state.trial.changed.extend(own);
        Ok(())
    }

    pub(super) fn keep_code(&mut self, step: &Operation) {
        if let Operation::Task(task) = step
            && let Some((code, script)) = task.code.as_ref().zip(script_of(task))
        {
            Arc::make_mut(&mut self.state.code).insert(script.code, code.clone());
        }
    }

    /// The graph has this very SQL already. Running an old migration again would undo the later ones.
    pub(super) fn is_unchanged(&self, view: &View, origin: &Origin, task: &TaskReport) -> bool {
        let graph = &self.state.trial.draft;
        let known = view.task(&task.name).and_then(|_| graph.find_task(&task.name));
        let template = task.lineage.as_ref().and_then(|lineage| lineage.template.as_ref());
        script_of(task).zip(known).is_some_and(|(new, known)| {
            scripts(graph, known).iter().any(|(claim, old)| {
                // Where a template has a gap, two versions of it may give the same SQL.
                let is_same_template = !new.has_template_gap() || claim.shape.template.as_ref() == template;
                claim.origin == *origin
                    && is_same_template
                    && **old == Script { submitter: old.submitter.clone(), ..new.clone() }
            })
        })
    }

    /// None for a task without SQL.
    pub(super) fn reading_of(&self, view: &View, task: &TaskReport) -> Option<Reading> {
        let (code, script) = task.code.as_ref().zip(script_of(task))?;
        Some(Analyser::of_draft(view.clone(), self.state.code.clone()).read(code, script, &[]))
    }

    /// Refuses SQL that cannot be read, or that changes a table which is not there. Returns the tables that it alters.
    pub(super) fn admit(&self, view: &View, task: &TaskReport) -> Result<Vec<(AssetName, KnownColumns)>, WriteError> {
        let Some(reading) = self.reading_of(view, task) else { return Ok(Vec::new()) };
        let fault = reading.diagnostics.iter().find(|diagnostic| *diagnostic.code == *NOT_UNDERSTOOD);
        if let Some(fault) =
            fault.filter(|_| reading.is_idle() && reading.dropped.is_empty() && !self.was_unreadable(view, task))
        {
            let name = quoted(&task.name.name);
            let line = fault.line.unwrap_or(1);
            return Err(WriteErrorCode::Invalid.because(format!("{name}, line {line}: {}", fault.message)));
        }
        // Scripts that do other work often tidy up tables that may not be there.
        let dropped = reading.dropped.iter().filter(|_| reading.is_idle());
        // A repository's own files need not make every table that they alter.
        let mut needed = reading.altered.iter().chain(dropped).filter(|_| !self.state.trial.has_own_base);
        if let Some(missing) = needed.find(|table| view.asset(table).is_none()) {
            let error = WriteError::not_found("table", missing);
            return Err(WriteError { message: format!("{}: {error}", quoted(&task.name.name)), ..error });
        }
        view.require_sql_names(&task.name, &reading)?;
        Ok(reading.altered.iter().map(|table| (table.clone(), view.known_columns(table))).collect())
    }

    fn was_unreadable(&self, view: &View, task: &TaskReport) -> bool {
        let graph = &self.state.trial.base;
        let known = view.task(&task.name).and_then(|_| graph.find_task(&task.name)).map(|id| graph.task(id));
        known.is_some_and(|known| {
            known.outputs().is_empty() && known.gaps().iter().any(|gap| *gap.code == *NOT_UNDERSTOOD)
        })
    }

    /// A hidden task answers like one that does not exist: it gives up its name, and a new task takes that.
    pub(super) fn set_aside(&mut self, view: &View, name: &TaskName) {
        let found = self.state.trial.base.find_task(name).filter(|id| self.state.trial.draft.task(*id).name == *name);
        if let Some(id) = found.filter(|_| !name.is_anonymous() && view.task(name).is_none()) {
            let mut task = self.state.trial.draft.task(id).clone();
            // No name that is reported can hold this character.
            task.name.name = format!("{}\0", name.name).into();
            let delta = Delta { tasks: vec![(id, Some(Arc::new(task)))], ..Delta::default() };
            Arc::make_mut(&mut self.state.trial.draft).apply(&delta);
        }
    }

    /// Returns the tasks whose records changed.
    pub(super) fn apply(
        &mut self,
        report: &WriteRequest,
        permissions: &Permissions,
    ) -> Result<Vec<TaskId>, WriteError> {
        self.state.clock = self.state.clock.next();
        let graph = &self.state.trial.draft;
        let runs = &Runs::default();
        let context = plan::Context {
            graph,
            rules: &self.engine.settings.rules,
            authority: &CheckAuthority(permissions),
            runs,
            now: self.state.clock,
        };
        let delta = plan::plan(&context, report)?.delta;
        for (id, after) in &delta.assets {
            let [before, after] =
                [graph.try_asset(*id), after.as_ref()].map(|it| it.map(|it| it.columns.fingerprint()));
            if before != after {
                self.state.pending.extend(self.state.trial.users.of_asset(graph, *id));
            }
        }
        // Whoever calls a routine that changes has new code too.
        for (id, after) in &delta.tasks {
            self.state.trial.changed.extend(graph.callers_of_changed(*id, after.as_deref()));
        }
        let changes = Arc::make_mut(&mut self.state.trial.draft).apply(&delta).changes;
        let touched = delta.assets.iter().map(|(id, _)| *id).chain(changes.iter().filter_map(|change| change.asset));
        self.state.trial.touched.extend(touched);
        Ok(delta.tasks.iter().map(|(id, _)| *id).collect())
    }
}
