//! Working out the flows of all the tasks that a write touches.
//!
//! The flows into a dropped table last while something is built from it. So when one task's inputs change, the writers
//! of those that were dropped are settled too, and so on up a chain of dropped tables.

use std::collections::{BTreeMap, BTreeSet};

use lineage_model::{AssetId, AssetKind, Task, TaskId, Timestamp, fold, into_set, numbered_form};
use rustc_hash::{FxHashMap, FxHashSet};

use super::columns::Mention;
use super::draft::Draft;
use super::flows;
use super::lifecycle::present_name;
use crate::graph::Records;

/// The tasks that have come to read each table in this write.
type NewReaders = FxHashMap<AssetId, Vec<TaskId>>;

impl Draft<'_> {
    pub fn settle_flows(&mut self) {
        let base = self.base;
        let mut open: BTreeSet<_> = self.changed_tasks().collect();
        let mut revived: Vec<_> = self.changed_assets().filter(|id| self.is_made_again(*id)).collect();
        revived.extend(std::mem::take(&mut self.unsettled));
        for asset in revived {
            open.extend(self.writers(asset).chain(base.consumers(asset).iter().copied()));
        }
        let mut readers = NewReaders::default();
        let mut waiting = BTreeMap::<AssetId, BTreeSet<TaskId>>::new();
        let mut forgotten = Vec::new();
        let mut written = FxHashMap::<AssetId, Vec<TaskId>>::default();
        while let Some(id) = open.pop_first() {
            self.add_renamed_columns(id);
            let mut task = self.take_task(id);
            let before = self.reads_of_dropped(&task);
            if !before.is_empty() {
                // It may build from a table that it writes itself.
                self.task_mut(id).flows = task.flows.clone();
            }
            let feeds = |table, until| self.feeds(table, until, &readers);
            let dropped = flows::settle(&mut task, self, self.context.rules, &feeds);
            let after = self.reads_of_dropped(&task);
            for input in
                task.flows.iter().flat_map(|flow| &flow.inputs).filter(|input| self.asset(input.asset).extras.is_some())
            {
                readers.entry(input.asset).or_default().push(id);
            }
            let outputs = task.flows.iter().filter_map(|flow| flow.output).chain(dropped.waiting.iter().copied());
            for output in outputs.filter(|output| self.asset(*output).emptied_at().known().is_some()) {
                written.entry(output).or_default().push(id);
            }
            self.put_task(id, task);
            for table in dropped.waiting {
                waiting.entry(table).or_default().insert(id);
            }
            forgotten.extend(dropped.forgotten);
            if before != after {
                for table in into_set(before.iter().chain(&after).map(|(table, ..)| *table)) {
                    open.extend(self.writers(table).chain(written.get(&table).into_iter().flatten().copied()));
                }
            }
        }
        self.note_former_writers(waiting, &written, forgotten);
    }

    fn is_made_again(&self, id: AssetId) -> bool {
        self.base.try_asset(id).is_some_and(|before| before.dropped_at().is_some())
            && self.asset(id).dropped_at().is_none()
    }

    fn writers(&self, table: AssetId) -> impl Iterator<Item = TaskId> {
        self.base.producers(table).iter().chain(&self.asset(table).extras().lives.former_writers).copied()
    }

    /// Each table that was ever dropped or replaced, and that the task builds from, with what it builds and whether before the drop.
    fn reads_of_dropped(&self, task: &Task) -> Vec<(AssetId, Option<AssetId>, bool)> {
        let reads = task.flows.iter().flat_map(|flow| flow.inputs.iter().map(move |input| (input.asset, flow)));
        let of_dropped = reads.filter_map(|(table, flow)| {
            Some((table, flow.output, flow.last_seen <= self.asset(table).emptied_at().known()?))
        });
        of_dropped.collect()
    }

    /// Whether a flow leads from the table, through dropped ones, to one that exists. The first must not have been
    /// seen after `until`.
    fn feeds(&self, table: AssetId, until: Option<Timestamp>, readers: &NewReaders) -> bool {
        let is_of_earlier_table = until.is_some();
        let mut seen = FxHashSet::from_iter([table]);
        let mut open = vec![(table, until)];
        while let Some((table, until)) = open.pop() {
            let tasks = self.base.consumers(table).iter().chain(readers.get(&table).into_iter().flatten());
            let flows = tasks.flat_map(|task| &self.task(*task).flows).filter(|flow| {
                until.is_none_or(|until| flow.last_seen <= until)
                    && flow.inputs.iter().any(|input| input.asset == table)
            });
            for output in flows.filter_map(|flow| flow.output).filter(|output| seen.insert(*output)) {
                let asset = self.asset(output);
                // A view holds nothing of an earlier table of that name.
                if asset.dropped_at().is_none() && !(is_of_earlier_table && asset.kind() == AssetKind::View) {
                    return true;
                }
                open.push((output, until.filter(|_| asset.dropped_at().is_none())));
            }
        }
        false
    }

    /// A table takes its columns to its new name.
    fn add_renamed_columns(&mut self, id: TaskId) {
        let mut wanted = Vec::new();
        for claim in self.task(id).claims.iter().filter(|claim| claim.is_observed()) {
            for pairing in claim.shape.all_pairings() {
                let Some((named, columns)) = pairing.output.zip(pairing.columns.as_ref()) else { continue };
                let (table, since) = present_name(self, named, claim.at);
                if table != self.surviving(named) {
                    wanted.extend(
                        columns.links().filter_map(|link| Some((table, since, self.column(link.to?).name.clone()))),
                    );
                }
            }
        }
        for (table, since, name) in into_set(wanted) {
            self.at = since;
            // A table that is full loses only this column's edges.
            self.mention_column(table, &name, Mention::WriteResult).ok();
        }
    }

    /// `written` has, for each dropped table, the settled tasks that claim it; `waiting` those that were at any point
    /// left without a flow into it.
    fn note_former_writers(
        &mut self,
        waiting: BTreeMap<AssetId, BTreeSet<TaskId>>,
        written: &FxHashMap<AssetId, Vec<TaskId>>,
        mut forgotten: Vec<AssetId>,
    ) {
        let settled: FxHashSet<_> = self.changed_tasks().collect();
        for table in into_set(written.keys().copied()) {
            let writes = |id: &TaskId| self.task(*id).flows.iter().any(|flow| flow.output == Some(table));
            let known = &self.asset(table).extras().lives.former_writers;
            let others = known.iter().filter(|id| !settled.contains(id));
            let former =
                into_set(others.chain(waiting.get(&table).into_iter().flatten().filter(|id| !writes(id))).copied());
            if former != *known {
                self.asset_mut(table).extras_mut().lives.former_writers = former.clone();
            }
            if self.has_served(table, &former) {
                forgotten.push(table);
                for id in former {
                    self.end_task_of(table, id);
                }
            }
        }
        for table in forgotten {
            // Without a write to speak of, a dropped table does not stay to say that it was dropped.
            self.asset_mut(table).written_at = Timestamp::NEVER;
        }
    }

    /// A numbered table that was dropped earlier, and whose last reader has now moved on to the next.
    fn has_served(&self, table: AssetId, former_writers: &[TaskId]) -> bool {
        let asset = self.asset(table);
        self.base.try_asset(table).is_some_and(|before| before.dropped_at().is_some())
            && asset.dropped_at().is_some()
            && !self.base.producers(table).is_empty()
            && self.base.producers(table).iter().all(|id| former_writers.contains(id))
            && numbered_form(&asset.name.parts().object).is_some()
    }

    /// Spark, for one, names a job after the table that it writes. Such a task goes with its one table.
    fn end_task_of(&mut self, table: AssetId, id: TaskId) {
        let words = |name: &str| fold(name).replace(|c: char| !c.is_alphanumeric(), "_") + "_";
        let task = self.task(id);
        let is_its_own = words(&task.name.name).contains(&words(&self.asset(table).name.parts().object));
        if is_its_own
            && task.flows.is_empty()
            && task.claims.iter().all(|claim| claim.is_observed())
            && self.base.children(id).is_empty()
        {
            self.end_task(id, task.seen_at);
            self.task_mut(id).claims.clear();
        }
    }
}
