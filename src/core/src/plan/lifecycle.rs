//! Creating, replacing, renaming, dropping and restoring tables. What that does to flows is in `flows` and `settling`.

use lineage_model::{
    AssetId, AssetReport, Lifecycle, Lives, Run, TableChange, TableRename, Timestamp, WriteError, into_set,
};

use super::draft::Draft;
use crate::graph::Records;

/// An older claim follows the oldest rename that is kept, which is mostly to the same name.
const MAX_RENAMES: usize = 8;

pub(super) fn absorb(lives: &mut Lives, other: &Lives) {
    lives.restored_at.raise(other.restored_at);
    lives.replaced_at.raise(other.replaced_at);
    lives.earlier_drop.raise(other.earlier_drop);
    lives.ended_at.raise(other.ended_at);
    lives.renamed_onto_at.raise(other.renamed_onto_at);
    lives.renames = into_set(lives.renames.iter().chain(&other.renames).copied());
    lives.renames.dedup_by(|later, earlier| {
        let is_same = (later.at, later.to) == (earlier.at, earlier.to);
        if is_same {
            earlier.since = later.since;
        }
        is_same
    });
    lives.renames.drain(..lives.renames.len().saturating_sub(MAX_RENAMES));
    lives.former_writers = into_set(lives.former_writers.iter().chain(&other.former_writers).copied());
}

/// The table that bore this name at that time: the name that it has today, and since when.
pub(super) fn present_name(records: &impl Records, mut id: AssetId, mut at: Timestamp) -> (AssetId, Timestamp) {
    loop {
        id = records.surviving(id);
        match records.asset(id).extras().lives.renames.iter().find(|rename| rename.at > at) {
            Some(rename) if rename.since <= at => (at, id) = (rename.at, rename.to),
            _ => return (id, at),
        }
    }
}

impl Draft<'_> {
    /// At the time of the step in hand.
    pub fn change_lifecycle(&mut self, id: AssetId, report: &AssetReport) -> Result<(), WriteError> {
        let at = self.at;
        match self.lifecycle_in_force(report) {
            None => {}
            Some(Lifecycle::Created) => self.asset_mut(id).written_at.raise(at),
            Some(Lifecycle::Replaced) => self.replace_table(id, at),
            Some(Lifecycle::Refilled) => self.refill_table(id, at),
            Some(Lifecycle::Dropped) => self.drop_table(id, at),
            Some(Lifecycle::Restored) => {
                self.asset_mut(id).extras_mut().lives.restored_at.raise(at);
                self.unsettle(id);
            }
        }
        let is_merged = self.asset(id).merged_into().is_some();
        match self.renamed_table(report)?.filter(|_| report.lifecycle.is_some() && !is_merged) {
            Some(from) if self.base.naming().is_part(&report.name.name) => self.drop_table(from, at),
            Some(from) => self.rename_table(from, id, at),
            None => {}
        }
        Ok(())
    }

    fn renamed_table(&mut self, report: &AssetReport) -> Result<Option<AssetId>, WriteError> {
        let Some(name) = report.renamed_from.as_ref().filter(|it| !self.base.naming().is_part(&it.name)) else {
            return Ok(None);
        };
        let Some(id) = self.resolve(name)? else { return Ok(None) };
        self.require_write(self.asset(id), &name.name).map(|()| Some(id))
    }

    fn drop_table(&mut self, id: AssetId, at: Timestamp) {
        self.empty_table(id, at);
        let extras = self.asset(id).extras();
        if at != extras.dropped_at && at > extras.lives.earlier_drop {
            let extras = self.asset_mut(id).extras_mut();
            extras.lives.earlier_drop.raise(at.min(extras.dropped_at));
            extras.dropped_at.raise(at);
            self.unsettle(id);
        }
    }

    /// A later rename of it may be known already.
    fn empty_table(&mut self, id: AssetId, at: Timestamp) {
        let renames = &self.asset(id).extras().lives.renames;
        if let Some(next) = renames.iter().position(|rename| rename.at > at).filter(|next| renames[*next].since < at) {
            self.asset_mut(id).extras_mut().lives.renames[next].since = at;
            self.unsettle(id);
        }
    }

    fn replace_table(&mut self, id: AssetId, at: Timestamp) {
        self.refill_table(id, at);
        self.asset_mut(id).extras_mut().lives.ended_at.raise(at);
    }

    fn refill_table(&mut self, id: AssetId, at: Timestamp) {
        self.empty_table(id, at);
        let asset = self.asset_mut(id);
        asset.written_at.raise(at);
        let lives = &mut asset.extras_mut().lives;
        if at != lives.replaced_at {
            lives.ended_at.raise(at.min(lives.replaced_at));
            lives.replaced_at.raise(at);
        }
        self.unsettle(id);
    }

    /// When the input was last read on the way to the table, by a few steps of one rebuild.
    fn built_from(&self, table: AssetId, input: AssetId) -> Option<Timestamp> {
        const MAX_STEPS: usize = 4;
        let is_rename = |at: &Timestamp| self.asset(input).extras().lives.renames.iter().any(|rename| rename.at == *at);
        let mut tables = vec![table];
        for _ in 0..MAX_STEPS {
            let known = tables.iter().filter(|table| self.base.try_asset(**table).is_some());
            let flows: Vec<_> = known.flat_map(|table| self.base.flows_into(*table)).map(|(_, flow)| flow).collect();
            let reads = flows.iter().filter(|flow| flow.input(input).is_some()).map(|flow| flow.last_seen);
            if let Some(at) = reads.filter(|at| !is_rename(at)).max() {
                return Some(at);
            }
            tables = into_set(
                flows.iter().flat_map(|flow| &flow.inputs).map(|read| read.asset).filter(|read| *read != input),
            );
        }
        None
    }

    /// A table that is rebuilt from itself keeps its sources, whatever became of the original in between.
    fn continue_table(&mut self, id: AssetId, built_at: Timestamp, at: Timestamp) {
        self.unsettle(id);
        let asset = self.asset_mut(id);
        asset.written_at.raise(at);
        let lives = &mut asset.extras_mut().lives;
        lives.restored_at.raise(at);
        lives.renames.retain(|rename| rename.at < built_at || rename.at >= at);
    }

    fn rename_table(&mut self, from: AssetId, to: AssetId, at: Timestamp) {
        if from == to {
            return;
        }
        let emptied = [self.asset(from).last_drop(), self.asset(from).extras().lives.replaced_at];
        let since = emptied.into_iter().filter(|emptied| *emptied < at).max().unwrap_or_default();
        match self.built_from(from, to).filter(|built_at| *built_at < at) {
            Some(built_at) => self.continue_table(to, built_at, at),
            None => self.replace_table(to, at),
        }
        self.asset_mut(to).extras_mut().lives.renamed_onto_at.raise(at);
        self.drop_table(from, at);
        self.unsettle(from);
        absorb(
            &mut self.asset_mut(from).extras_mut().lives,
            &Lives { renames: vec![TableRename { at, to, since }], ..Lives::default() },
        );
    }

    /// Has the flows worked out again that lead into or out of the asset, under whichever name they have followed it to.
    pub fn unsettle(&mut self, id: AssetId) {
        let mut open = vec![id];
        let mut seen = Vec::new();
        while let Some(id) = open.pop().map(|id| self.surviving(id)) {
            if !seen.contains(&id) {
                seen.push(id);
                open.extend(self.asset(id).extras().lives.renames.iter().map(|rename| rename.to));
            }
        }
        self.unsettled.extend(seen);
    }

    /// Notes what an event says that its run does to whole tables.
    pub fn note_table_changes(&mut self, run: &mut Run, reports: &[AssetReport]) -> Result<(), WriteError> {
        for report in reports {
            let Some(lifecycle) = self.lifecycle_in_force(report) else { continue };
            let Some(named) = self.resolve_as_named(&report.name)? else { continue };
            let table = self.surviving(named);
            if report.optional && !self.authority.may_write(self.asset(table)) {
                self.skip_details(&report.name.name);
                continue;
            }
            self.require_write(self.asset(table), &report.name.name)?;
            let renamed_from = self.renamed_table(report)?;
            let is_drop = lifecycle == Lifecycle::Dropped;
            run.table_changes.push(match renamed_from.filter(|_| self.base.naming().is_part(&report.name.name)) {
                // It became one more shard.
                Some(table) => TableChange { table, at: self.at, is_drop: true, renamed_from: None },
                None => TableChange { table: named, at: self.at, is_drop, renamed_from },
            });
        }
        run.table_changes.sort_unstable_by_key(|change| (change.table, std::cmp::Reverse(*change)));
        run.table_changes.dedup_by_key(|change| change.table);
        Ok(())
    }

    /// A partition or a shard that is dropped or replaced leaves the others as they are.
    fn lifecycle_in_force(&self, report: &AssetReport) -> Option<Lifecycle> {
        match report.lifecycle? {
            lifecycle if !self.base.naming().is_part(&report.name.name) => Some(lifecycle),
            Lifecycle::Created | Lifecycle::Replaced | Lifecycle::Refilled => Some(Lifecycle::Created),
            Lifecycle::Dropped | Lifecycle::Restored => None,
        }
    }

    /// Only a drop or a rename that happened counts, so they wait for their run's success.
    pub fn apply_table_changes(&mut self, run: &Run) {
        for change in run.table_changes.iter().filter(|_| run.ever_succeeded) {
            let table = self.surviving(change.table);
            let from = change.renamed_from.map(|from| self.surviving(from));
            if !from.iter().chain([&table]).all(|id| self.authority.may_write(self.asset(*id))) {
                continue;
            }
            // A later event may name the table again without repeating the facet.
            let named_at = run.writes.iter().find(|(id, _)| *id == change.table).map(|(_, at)| at.next());
            match from {
                _ if change.is_drop => {
                    for record in self.merge_chain(change.table) {
                        self.drop_table(record, named_at.unwrap_or_default().max(change.at));
                    }
                }
                Some(from) if !self.is_renamed_within(from, table, run) => self.rename_table(from, table, change.at),
                _ => {}
            }
        }
    }

    /// A run's start and its end may both tell of one rename.
    fn is_renamed_within(&self, from: AssetId, to: AssetId, run: &Run) -> bool {
        let span = run.started_at.known().unwrap_or(run.at)..=run.at;
        self.asset(from).extras().lives.renames.iter().any(|rename| rename.to == to && span.contains(&rename.at))
    }
}
