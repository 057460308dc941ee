//! Applies a report to a private copy of the graph, and carries its columns downstream. Nothing is stored.

use std::collections::BTreeSet;
use std::sync::Arc;

use arcstr::ArcStr;
use lineage_model::{
    Actor, Asset, AssetName, AssetReport, Claim, CodeKey, ColumnReport, Operation, Origin, ReanalysisCause, Script,
    Sym, TaskId, TaskName, TaskReport, Timestamp, WriteError, WriteErrorCode, WriteRequest, fold, format_of, quoted,
};
use lineage_sql::NOT_UNDERSTOOD;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Engine;
use super::analyser::{Analyser, analyse_with, records};
use super::refresh::upstream_first;
use crate::analysis::check::{Made, Reading, Scripts, Side, Trial, Users, judge};
use crate::graph::{Cancellation, Delta, Graph, Records};
use crate::plan::{self, Authority, Rules, Runs, needs_analysis};
use crate::policy::Permissions;
use crate::read::{Archive, Check, KnownColumns, ReadError, View};

/// Each round settles at least one more hop. SQL that feeds on itself could go on for ever.
const MAX_ROUNDS: usize = 1_000;

/// Trying a change needs only the right to read what it names.
struct CheckAuthority<'a>(&'a Permissions);

impl Authority for CheckAuthority<'_> {
    fn reads_everything(&self) -> bool {
        self.0.reads_everything()
    }

    fn may_read(&self, asset: &Asset) -> bool {
        self.0.may_read(asset)
    }

    fn may_read_column(&self, asset: &Asset, column: &str) -> bool {
        self.0.may_read_column(asset, column)
    }

    fn hides_columns_of(&self, asset: &Asset) -> bool {
        self.0.hides_columns_of(asset)
    }

    fn may_write(&self, asset: &Asset) -> bool {
        self.0.may_read(asset)
    }

    fn may_report(&self, _: &str) -> bool {
        true
    }

    fn may_select(&self, groups: Option<&[String]>) -> bool {
        self.0.may_select(groups)
    }
}

struct CheckDraft<'a> {
    engine: &'a Engine,
    rules: &'a Rules,
    cancellation: &'a Cancellation,
    trial: Trial,
    clock: Timestamp,
    /// The code that the report brought.
    code: Arc<FxHashMap<CodeKey, ArcStr>>,
    /// The tables that each changed task alters, as it found them.
    as_found: FxHashMap<TaskId, Vec<(AssetName, KnownColumns)>>,
    /// The columns that each unchanged task last gave the tables that it makes.
    last_made: FxHashMap<TaskId, Vec<Made>>,
    /// Tasks that use a table whose columns have changed since they were last read.
    pending: BTreeSet<TaskId>,
}

impl Engine {
    /// What the report would do to the newest graph.
    pub fn check(
        &self,
        permissions: &Arc<Permissions>,
        report: &WriteRequest,
        cancellation: &Cancellation,
    ) -> Result<Result<Check, WriteError>, ReadError> {
        let rules = &self.settings.rules;
        cancellation.check()?;
        let base = self.shared.graph.load_full();
        let mut drafting = CheckDraft {
            engine: self,
            rules,
            cancellation,
            trial: Trial::new(Users::of(&base), base),
            // The draft wins over a producer whose clock runs ahead.
            clock: Timestamp::now().plus(2 * plan::MAX_AHEAD),
            code: Arc::default(),
            as_found: FxHashMap::default(),
            last_made: FxHashMap::default(),
            pending: BTreeSet::new(),
        };
        for step in &report.steps {
            cancellation.check()?;
            let origin = drafting.origin_for(step, &report.origin);
            if let Err(error) = drafting.take(permissions, &origin, step.clone()) {
                return Ok(Err(error));
            }
        }
        drafting.settle()?;
        let evaluation = judge(&drafting.trial, &drafting)?;
        let is_own = |task: &TaskId| {
            scripts(&drafting.trial.draft, *task).iter().all(|(_, script)| drafting.code.contains_key(&script.code))
        };
        let own = drafting.trial.changed.iter().copied().filter(is_own).collect();
        Ok(Ok(drafting.view(Side::Before, permissions.clone()).check(&drafting.trial, evaluation, &own)))
    }
}

/// A task's claims that have SQL, without repeats.
fn scripts(graph: &Graph, task: TaskId) -> Vec<(&Claim, &Script)> {
    let claims = graph.try_task(task).into_iter().flat_map(|task| task.counted_claims());
    let mut scripts: Vec<_> = claims.filter_map(|claim| Some((claim, &**claim.shape.script.as_ref()?))).collect();
    scripts.dedup_by(|a, b| a.0.origin == b.0.origin && a.0.shape.same_report(&b.0.shape));
    scripts
}

/// The columns that a query now gives, then those of its table that it never gave, such as a dbt snapshot's own.
fn with_unexplained(graph: &Graph, made: &Made, last: &[Made]) -> Option<Vec<Sym>> {
    let new = made.columns.as_ref()?;
    let old = last.iter().find(|old| old.table == made.table).and_then(|old| old.columns.as_ref());
    let known = old.and(graph.find_asset(&made.table)).into_iter().flat_map(|id| graph.asset(id).columns.in_order());
    let given: FxHashSet<_> = new.iter().chain(old.into_iter().flatten()).map(|name| fold(name)).collect();
    let others = known.filter(|column| column.listed && !given.contains(&fold(&column.name)));
    Some(new.iter().chain(others.map(|column| &column.name)).cloned().collect())
}

/// A change is safe only if it is so on every path through its SQL.
fn count_possible_drops(step: &mut Operation) {
    if let Operation::Task(task) = step
        && let Some(analysis) = task.lineage.as_mut().and_then(|lineage| lineage.analysis.as_mut())
    {
        analysis.effects.append(&mut analysis.possible_drops);
    }
}

impl CheckDraft<'_> {
    fn view(&self, side: Side, permissions: Arc<Permissions>) -> View {
        View::new(self.trial.graph(side).clone(), permissions, self.engine.shared.sources.clone())
    }

    /// One change may edit the files of several sources. Each replaces what its own source said.
    fn origin_for(&self, step: &Operation, stated: &Origin) -> Origin {
        match step {
            Operation::Task(task) if format_of(&task.name.namespace) == format_of(&stated.name) => {
                let graph = &self.trial.base;
                let claims = graph.find_task(&task.name).into_iter().flat_map(|id| graph.task(id).definitions());
                let origins: Vec<_> = claims.map(|claim| &claim.origin).collect();
                let own = origins.iter().find(|origin| origin.name == task.name.namespace);
                own.filter(|_| !origins.contains(&stated)).map_or(stated, |own| own).clone()
            }
            _ => stated.clone(),
        }
    }

    /// Applies one step of the report as the newest word, whatever time it gives.
    fn take(&mut self, permissions: &Arc<Permissions>, origin: &Origin, mut step: Operation) -> Result<(), WriteError> {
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
            _ => {}
        }
        let mut report = WriteRequest::new(origin.clone(), permissions.actor.clone(), vec![step]);
        analyse_with(Analyser::of_draft(view, self.code.clone()), &mut report);
        count_possible_drops(&mut report.steps[0]);
        let tasks = self.apply(&report, permissions)?;
        let own = match &report.steps[0] {
            Operation::Task(task) => {
                Vec::from_iter(self.trial.draft.find_task(&task.name).filter(|_| task.lineage.is_some()))
            }
            Operation::Prune { .. } => tasks,
            _ => Vec::new(),
        };
        self.as_found.extend(own.first().map(|task| (*task, as_found)));
        self.trial.changed.extend(own);
        Ok(())
    }

    /// The graph has this very SQL already. Running an old migration again would undo the later ones.
    fn is_unchanged(&self, view: &View, origin: &Origin, task: &TaskReport) -> bool {
        let new = task.lineage.as_ref().and_then(|lineage| lineage.script.as_ref());
        let known = view.task(&task.name).and_then(|_| self.trial.draft.find_task(&task.name));
        new.zip(known).is_some_and(|(new, known)| {
            scripts(&self.trial.draft, known).iter().any(|(claim, old)| {
                claim.origin == *origin && **old == Script { submitter: old.submitter.clone(), ..new.clone() }
            })
        })
    }

    /// Refuses SQL that cannot be read, or that changes a table which is not there. Returns the tables that it alters.
    fn admit(&mut self, view: &View, task: &TaskReport) -> Result<Vec<(AssetName, KnownColumns)>, WriteError> {
        let script = task.lineage.as_ref().and_then(|lineage| lineage.script.as_ref());
        let Some((code, script)) = task.code.as_ref().zip(script) else { return Ok(Vec::new()) };
        Arc::make_mut(&mut self.code).insert(script.code, code.clone());
        let reading = Analyser::of_draft(view.clone(), self.code.clone()).read(code, script, &[]);
        let fault = reading.diagnostics.iter().find(|diagnostic| *diagnostic.code == *NOT_UNDERSTOOD);
        if let Some(fault) = fault.filter(|_| reading.is_idle() && reading.dropped.is_empty()) {
            let name = quoted(&task.name.name);
            let line = fault.line.unwrap_or(1);
            return Err(WriteErrorCode::Invalid.because(format!("{name}, line {line}: {}", fault.message)));
        }
        // Scripts that do other work often tidy up tables that may not be there.
        let dropped = reading.dropped.iter().filter(|_| reading.is_idle());
        if let Some(missing) = reading.altered.iter().chain(dropped).find(|table| view.asset(table).is_none()) {
            let error = WriteError::not_found("table", missing);
            return Err(WriteError { message: format!("{}: {error}", quoted(&task.name.name)), ..error });
        }
        view.require_sql_names(&task.name, &reading)?;
        Ok(reading.altered.iter().map(|table| (table.clone(), view.known_columns(table))).collect())
    }

    /// A hidden task answers like one that does not exist: it gives up its name, and a new task takes that.
    fn set_aside(&mut self, view: &View, name: &TaskName) {
        let found = self.trial.base.find_task(name).filter(|id| self.trial.draft.task(*id).name == *name);
        if let Some(id) = found.filter(|_| !name.is_anonymous() && view.task(name).is_none()) {
            let mut task = self.trial.draft.task(id).clone();
            // No name that is reported can hold this character.
            task.name.name = format!("{}\0", name.name).into();
            let delta = Delta { tasks: vec![(id, Some(Arc::new(task)))], ..Delta::default() };
            Arc::make_mut(&mut self.trial.draft).apply(&delta);
        }
    }

    /// Returns the tasks whose records changed.
    fn apply(&mut self, report: &WriteRequest, permissions: &Permissions) -> Result<Vec<TaskId>, WriteError> {
        self.clock = self.clock.next();
        let graph = &self.trial.draft;
        let runs = &Runs::default();
        let context =
            plan::Context { graph, rules: self.rules, authority: &CheckAuthority(permissions), runs, now: self.clock };
        let delta = plan::plan(&context, report)?.delta;
        for (id, after) in &delta.assets {
            let [before, after] =
                [graph.try_asset(*id), after.as_ref()].map(|it| it.map(|it| it.columns.fingerprint()));
            if before != after {
                self.pending.extend(self.trial.users.of_asset(graph, *id));
            }
        }
        // Whoever calls a routine that changes has new code too.
        for (id, after) in &delta.tasks {
            self.trial.changed.extend(graph.callers_of_changed(*id, after.as_deref()));
        }
        let changes = Arc::make_mut(&mut self.trial.draft).apply(&delta).changes;
        let touched = delta.assets.iter().map(|(id, _)| *id).chain(changes.iter().filter_map(|change| change.asset));
        self.trial.touched.extend(touched);
        Ok(delta.tasks.iter().map(|(id, _)| *id).collect())
    }

    /// Reads the dependants' SQL again until no table's columns change any more.
    fn settle(&mut self) -> Result<(), ReadError> {
        for task in self.trial.changed.clone() {
            let made = self.read(Side::After, task)?.into_iter().flat_map(|reading| reading.made);
            let made: Vec<_> = made.filter_map(|made| self.trial.draft.find_asset(&made.table)).collect();
            self.trial.remade.extend(made);
        }
        for _ in 0..MAX_ROUNDS {
            let tasks = self.pending.union(&self.trial.changed).copied().collect();
            for task in upstream_first(&self.trial.draft, &tasks) {
                self.pending.remove(&task);
                self.analyse_again(task)?;
                self.pass_columns_on(task)?;
            }
            if self.pending.is_empty() {
                break;
            }
        }
        self.trial.unsettled.append(&mut self.pending);
        Ok(())
    }

    fn analyse_again(&mut self, task: TaskId) -> Result<(), ReadError> {
        let graph = self.trial.draft.clone();
        for (claim, script) in scripts(&graph, task).into_iter().filter(|(it, _)| needs_analysis(&*graph, it)) {
            let Some(code) = self.code_of(task, script)? else { continue };
            let step = self.analyser(Side::After, task, script).analyse_again(
                &graph,
                task,
                claim,
                script,
                &code,
                ReanalysisCause::Columns,
            );
            self.apply_for(task, &claim.origin, &script.submitter, vec![step]);
        }
        Ok(())
    }

    /// A `*` gives its table new columns when it next runs, whatever a catalog has said of that table since.
    fn pass_columns_on(&mut self, task: TaskId) -> Result<(), ReadError> {
        let graph = self.trial.draft.clone();
        let Some(&(claim, script)) = scripts(&graph, task).first().filter(|_| !self.trial.changed.contains(&task))
        else {
            return Ok(());
        };
        let last = match self.last_made.remove(&task) {
            Some(last) => last,
            None => self.read(Side::Before, task)?.unwrap_or_default().made,
        };
        let made = self.read(Side::After, task)?.unwrap_or_default().made;
        let is_remade = |made: &Made| graph.find_asset(&made.table).is_some_and(|id| self.trial.remade.contains(&id));
        let lists = made.iter().filter(|made| !last.contains(made) && !is_remade(made)).filter_map(|made| {
            let columns = with_unexplained(&graph, made, &last)?.iter().map(|name| ColumnReport::named(name)).collect();
            let list = AssetReport { columns, columns_complete: true, ..AssetReport::new(made.table.clone(), None) };
            Some(Operation::Asset(Box::new(list)))
        });
        let lists = lists.collect();
        self.apply_for(task, &claim.origin, &script.submitter, lists);
        self.last_made.insert(task, made);
        Ok(())
    }

    fn apply_for(&mut self, task: TaskId, origin: &Origin, submitter: &Actor, steps: Vec<Operation>) {
        let report = WriteRequest::new(origin.clone(), submitter.clone(), steps);
        if self.apply(&report, &self.engine.permissions(submitter.clone())).is_err() {
            self.trial.unsettled.insert(task);
        }
    }

    fn code_of(&self, task: TaskId, script: &Script) -> Result<Option<ArcStr>, ReadError> {
        self.cancellation.check()?;
        match self.code.get(&script.code) {
            Some(code) => Ok(Some(code.clone())),
            None => Ok(self.engine.shared.archive.code(task, script.code)?.map(ArcStr::from)),
        }
    }

    fn analyser(&self, side: Side, task: TaskId, script: &Script) -> Analyser {
        let mut analyser =
            Analyser::of_draft(self.view(side, self.engine.permissions(script.submitter.clone())), self.code.clone());
        let as_found = self.as_found.get(&task).filter(|_| side == Side::After).into_iter().flatten();
        for (table, columns) in as_found {
            analyser.assume(table, columns.clone());
        }
        analyser
    }
}

impl Scripts for CheckDraft<'_> {
    type Error = ReadError;

    fn read(&self, side: Side, task: TaskId) -> Result<Option<Reading>, ReadError> {
        self.cancellation.check()?;
        let graph = self.trial.graph(side);
        let mut all = None::<Reading>;
        for (claim, script) in scripts(graph, task) {
            let Some(code) = self.code_of(task, script)? else { continue };
            let reading =
                self.analyser(side, task, script).read(&code, script, &records(graph, &claim.shape.datasets()));
            all.get_or_insert_default().absorb(reading);
        }
        Ok(all)
    }
}
