//! What a change would break: the graph as it is, judged against a draft that has the change applied.
//!
//! `shifts` finds how tables differ, `sql` and `stated` judge the tasks that use those tables, and `effects` lists
//! what else changes. Whatever cannot be told is a gap, and a gap is never safe.

mod effects;
mod reading;
mod shards;
mod shifts;
mod spread;
mod sql;
mod stated;
mod types;

use std::collections::BTreeSet;
use std::sync::Arc;

use arcstr::ArcStr;
use lineage_model::{AssetId, ColumnId, Diagnostic, Direction, Finding, Flow, Rank, TaskId, into_set, quoted};
use rustc_hash::FxHashMap;

pub use self::effects::{Effect, EffectKind, Term};
pub use self::reading::{Made, Output, Reading};
use self::shifts::Shifts;
use super::classes::Violation;
use crate::graph::{Graph, Records};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
}

/// Reads tasks' SQL against the columns of either graph.
pub trait Scripts {
    type Error;

    /// None for a task without SQL.
    fn read(&self, side: Side, task: TaskId) -> Result<Option<Reading>, Self::Error>;
}

/// A graph, and the same graph with a change applied. The draft keeps every id of the base.
pub struct Trial {
    pub base: Arc<Graph>,
    pub draft: Arc<Graph>,
    pub users: Users,
    /// The tasks that the change defines or deletes.
    pub changed: BTreeSet<TaskId>,
    /// The tables that those tasks make.
    pub remade: BTreeSet<AssetId>,
    /// The assets whose record, incoming edges or classes may differ.
    pub touched: BTreeSet<AssetId>,
    /// The tasks whose SQL could not be applied to the draft.
    pub unsettled: BTreeSet<TaskId>,
}

impl Trial {
    pub fn new(users: Users, base: Arc<Graph>) -> Self {
        let (changed, remade, touched, unsettled) = Default::default();
        Self { draft: base.clone(), base, users, changed, remade, touched, unsettled }
    }

    pub fn graph(&self, side: Side) -> &Arc<Graph> {
        if side == Side::Before { &self.base } else { &self.draft }
    }
}

/// The tasks whose SQL names a table that is in none of their flows, as an unused CTE does.
pub struct Users(FxHashMap<AssetId, Vec<TaskId>>);

impl Users {
    pub fn of(graph: &Graph) -> Self {
        let mut users = FxHashMap::<_, Vec<_>>::default();
        for (id, task) in graph.task_records() {
            let analyses = task.counted_claims().filter_map(|claim| claim.shape.analysis.as_ref());
            for (table, _) in analyses.flat_map(|analysis| &analysis.depends) {
                if !task.flows.iter().any(|flow| flow.output == Some(*table) || flow.input(*table).is_some()) {
                    users.entry(graph.surviving(*table)).or_default().push(id);
                }
            }
        }
        Self(users)
    }

    /// Every task that reads, writes or names the asset.
    pub fn of_asset<'a>(&'a self, graph: &'a Graph, asset: AssetId) -> impl Iterator<Item = TaskId> + 'a {
        let naming = self.0.get(&asset).into_iter().flatten();
        graph.consumers(asset).iter().chain(graph.producers(asset)).chain(naming).copied()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Safe,
    Breaking,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BreakKind {
    MissingTable,
    MissingColumn,
    Retyped,
    Ambiguous,
    Position,
    DuplicateColumn,
    Downstream,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cause {
    pub kind: BreakKind,
    /// The table that changes, or for `Downstream` the input that breaks.
    pub table: Option<AssetId>,
    pub column: Option<ColumnId>,
    pub line: Option<u32>,
    /// May quote the task's SQL.
    pub detail: Option<ArcStr>,
}

impl Cause {
    fn new(kind: BreakKind, table: Option<AssetId>, line: Option<u32>) -> Self {
        Self { kind, table, column: None, line, detail: None }
    }

    fn at_column(kind: BreakKind, graph: &Graph, column: ColumnId, line: Option<u32>) -> Self {
        Self { column: Some(column), ..Self::new(kind, Some(graph.place(column).0), line) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Break {
    pub cause: Cause,
    pub task: Option<TaskId>,
    /// What can no longer be built as it was. None for a task that only reads.
    pub asset: Option<AssetId>,
    /// Set where only this column of the asset breaks, as one measure of a BI model does.
    pub field: Option<ColumnId>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gap {
    pub finding: Finding,
    /// The table that the message names. Without one, it may quote the task's SQL.
    pub table: Option<AssetId>,
}

#[derive(Default)]
pub struct Evaluation {
    pub breaks: Vec<Break>,
    pub gaps: Vec<Gap>,
    pub effects: Vec<Effect>,
    /// Those that are new.
    pub violations: Vec<Violation>,
}

impl Evaluation {
    pub fn verdict(&self) -> Verdict {
        if !self.breaks.is_empty() || self.violations.iter().any(|violation| !violation.uncertain) {
            Verdict::Breaking
        } else if self.gaps.is_empty() && self.violations.is_empty() {
            Verdict::Safe
        } else {
            Verdict::Unknown
        }
    }
}

/// A judgement in the making.
struct Evaluator<'a> {
    trial: &'a Trial,
    base: &'a Graph,
    draft: &'a Graph,
    shifts: &'a Shifts,
    found: Evaluation,
}

pub fn judge<S: Scripts>(trial: &Trial, scripts: &S) -> Result<Evaluation, S::Error> {
    let base = &*trial.base;
    let draft = &*trial.draft;
    let shifts = &Shifts::of(trial, scripts)?;
    let mut judge = Evaluator { trial, base, draft, shifts, found: Evaluation::default() };
    let users = shifts.tables().flat_map(|table| trial.users.of_asset(draft, table));
    for task in into_set(users.chain(trial.changed.iter().copied())) {
        let after = scripts.read(Side::After, task)?;
        if judge.is_obsolete(task, after.as_ref()) {
            continue;
        }
        judge.stated_flows(task, after.as_ref());
        if let Some(after) = after {
            if trial.changed.contains(&task) {
                judge.changed_shards(&after, scripts)?;
            }
            judge.script(task, &scripts.read(Side::Before, task)?.unwrap_or_default(), &after);
        }
    }
    for table in shifts.tables() {
        judge.edges_by_hand(table);
        judge.unsure_readers(table);
    }
    judge.abandoned_tables();
    for task in &trial.unsettled {
        judge.gap(
            Some(*task),
            None,
            Diagnostic::new("NOT_SETTLED", "the columns that this task gives could not be settled"),
        );
    }
    judge.follow_breaks();
    let Evaluation { breaks, gaps, .. } = judge.found;
    let effects = effects::all(trial, shifts);
    let violations = effects::new_violations(trial);
    Ok(Evaluation { breaks: into_set(breaks), gaps: into_set(gaps), effects, violations })
}

impl Evaluator<'_> {
    /// Whether an unchanged task will not run as it is: the change replaces or drops all that it makes, or it is
    /// only the runs of a task that is defined elsewhere.
    fn is_obsolete(&self, id: TaskId, reading: Option<&Reading>) -> bool {
        let task = self.draft.task(id);
        let graph = self.draft;
        let made = reading.map(|it| into_set(it.made.iter().filter_map(|made| graph.find_asset(&made.table))));
        let is_obsolete = |flow: &Flow| {
            let Some(output) = flow.output else { return false };
            // A staging table is gone between runs, but its job still runs for what is built from it.
            let is_staging =
                !self.shifts.gone.contains(&output) && !graph.next_assets(output, Direction::Downstream).is_empty();
            let is_dropped =
                graph.asset(output).dropped_at().is_some() && !(is_staging && flow.origin.rank() == Rank::Observation);
            let is_replaced = match &made {
                Some(made) => made.contains(&output) && (is_dropped || self.trial.remade.contains(&output)),
                None => is_dropped,
            };
            let was_dropped = is_dropped && !self.shifts.gone.contains(&output);
            is_replaced || was_dropped || (flow.origin.rank() == Rank::Observation && self.is_defined(flow, output))
        };
        !self.trial.changed.contains(&id) && !task.flows.is_empty() && task.flows.iter().all(is_obsolete)
    }

    /// Whether defined SQL makes the same output from the same inputs as this observed flow.
    fn is_defined(&self, observed: &Flow, output: AssetId) -> bool {
        self.base.flows_into(output).any(|(task, flow)| {
            flow.origin.rank() > Rank::Observation
                && !observed.inputs.is_empty()
                && observed.inputs.iter().all(|input| flow.input(input.asset).is_some())
                && self.base.task(task).traced_outputs().any(|(_, traced, _)| traced == output)
        })
    }

    /// The task breaks, and with it each output that the cause has a part in.
    fn breaks(&mut self, task: TaskId, cause: Cause) {
        let flows = &self.draft.task(task).flows;
        let has_part = |flow: &&Flow| cause.table.is_some_and(|table| flow.assets().any(|asset| asset == table));
        let mut outputs: Vec<_> = flows.iter().filter(has_part).map(|flow| flow.output).collect();
        if outputs.is_empty() {
            outputs = flows.iter().map(|flow| flow.output).chain(flows.is_empty().then_some(None)).collect();
        }
        let breaks =
            outputs.into_iter().map(|asset| Break { cause: cause.clone(), task: Some(task), asset, field: None });
        self.found.breaks.extend(breaks);
    }

    fn gap(&mut self, task: Option<TaskId>, table: Option<AssetId>, diagnostic: Diagnostic) {
        self.found.gaps.push(Gap { finding: Finding { asset: table, task, diagnostic }, table });
    }

    /// `say` gets the table's quoted name.
    fn gap_at(&mut self, task: Option<TaskId>, table: AssetId, code: &str, say: impl FnOnce(String) -> String) {
        let message = say(quoted(self.draft.asset(table).name.as_str()));
        self.gap(task, Some(table), Diagnostic::new(code, message));
    }

    /// Tables that others read, and that nothing would write any more.
    fn abandoned_tables(&mut self) {
        let tasks = self.trial.changed.iter().filter_map(|task| self.base.try_task(*task));
        for table in into_set(tasks.flat_map(|task| task.outputs())) {
            let is_read = !self.draft.consumers(table).is_empty();
            if is_read && self.draft.producers(table).is_empty() && !self.shifts.gone.contains(&table) {
                self.gap_at(None, table, "NO_WRITER", |name| {
                    format!("{name} is still read, but nothing would write it")
                });
            }
        }
    }

    /// A BI tool's name that fits several tables has no edge to any of them, and may mean this one.
    fn unsure_readers(&mut self, table: AssetId) {
        let base = self.base;
        for task in into_set(base.try_asset(table).into_iter().flat_map(|asset| base.seekers_of(asset))) {
            let record = base.task(task);
            let is_unmatched = |fitting: Vec<AssetId>| {
                fitting.contains(&table) && !fitting.iter().any(|other| base.consumers(*other).contains(&task))
            };
            if record.sought().map(|name| base.tables_like(name)).any(is_unmatched) {
                self.gap_at(Some(task), table, "DEFAULT_NAME", |table| {
                    format!("this task may read {table}; import it with --connection to say which table it means")
                });
            }
        }
    }
}
