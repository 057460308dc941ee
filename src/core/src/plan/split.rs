//! Undoing a merge.
//!
//! A merged record stays whole, and claims go on naming it. So each side's flows follow once it no longer points at the
//! other, and only the survivor's details have to be taken apart.

use std::cmp::Reverse;

use lineage_model::{Asset, AssetId, AssetName, ClassMark, Column, ColumnId, Merged, Timestamp, WriteError, into_set};

use super::draft::Draft;
use super::merge::best_name;
use crate::graph::Records;

impl Draft<'_> {
    /// Of the records that were merged into `id`, the one that had this name first.
    pub fn merged_under(&self, id: AssetId, name: &AssetName) -> Option<AssetId> {
        if self.asset(id).extras().aliases.is_empty() {
            return None;
        }
        let members = self.namesakes(name).filter(|other| *other != id && self.surviving(*other) == id);
        members.filter(|other| self.bears(*other, name)).max_by_key(|other| self.merge_chain(*other).len())
    }

    fn bears(&self, id: AssetId, name: &AssetName) -> bool {
        self.asset(id).names().any(|own| self.base.naming().same(own, name))
    }

    /// The record, the one that it was merged into, and so on to the survivor.
    pub fn merge_chain(&self, id: AssetId) -> Vec<AssetId> {
        std::iter::successors(Some(id), |id| self.asset(*id).merged_into()).collect()
    }

    /// The records that were merged straight into `id` and can part from it, the last first.
    fn members(&self, id: AssetId) -> Vec<AssetId> {
        let namesakes = self.asset(id).names().flat_map(|name| self.namesakes(name));
        let is_member = |other: &AssetId| self.asset(*other).merged_into() == Some(id) && !self.is_overtaken(*other);
        let mut members = into_set(namesakes.filter(is_member));
        members.sort_by_key(|member| Reverse(before_merge(self.asset(*member)).map(|it| it.names().count())));
        members
    }

    /// The names that the record had before anything was merged into it.
    fn own_names(&self, id: AssetId) -> Vec<AssetName> {
        let members = self.members(id);
        let first = members.last().and_then(|member| before_merge(self.asset(*member)));
        let former = self.asset(id).extras().former_names.iter().map(|(_, name)| name);
        let earlier: Vec<_> = first.map_or_else(|| former.collect(), |before| before.names().collect());
        let is_own = |name: &&AssetName| self.bears(id, name) && !members.iter().any(|it| self.bears(*it, name));
        earlier.into_iter().filter(is_own).cloned().collect()
    }

    /// Takes an alias away. Returns the asset that keeps the name, and the alias's own if it was one before a merge.
    pub fn release_alias(&mut self, id: AssetId, alias: &AssetName) -> Result<(AssetId, Option<AssetId>), WriteError> {
        let naming = self.base.naming();
        let name = self.asset(id).name.clone();
        let mut names: Vec<_> = self.asset(id).names().cloned().collect();
        let of_name = self.merge_chain(self.merged_under(id, &name).unwrap_or(id));
        let bearer = self.merged_under(id, alias).unwrap_or(id);
        let mut leaving = self.own_names(bearer);
        let was_own = !of_name.contains(&bearer) || leaving.iter().any(|own| naming.same(own, alias));
        leaving.push(alias.clone());
        let (kept, freed) = if bearer != of_name[0] && was_own {
            self.split(bearer)?;
            // What had been merged into it stays behind, but for the paths that it had from the first.
            let mut others = self.members(bearer);
            while let Some(path) = others.pop_if(|it| self.asset(*it).name.is_location() && !of_name.contains(it)) {
                leaving.extend(self.asset(path).names().cloned());
            }
            if others.is_empty() {
                leaving = self.asset(bearer).names().cloned().collect();
            }
            others.iter().try_for_each(|member| self.split(*member))?;
            others.extend((bearer != id).then_some(id));
            let kept = others.pop().unwrap_or(id);
            others.into_iter().rev().try_for_each(|other| self.merge_again(kept, other))?;
            let own = leaving.iter().find(|own| **own == self.asset(bearer).name).unwrap_or(alias).clone();
            self.set_names(bearer, own, leaving.clone());
            (kept, Some(bearer))
        } else {
            for record in self.merge_chain(bearer) {
                self.asset_mut(record).extras_mut().aliases.retain(|own| !naming.same(own, alias));
            }
            leaving = vec![alias.clone()];
            (id, None)
        };
        names.retain(|own| !leaving.iter().any(|gone| naming.same(own, gone)));
        self.set_names(kept, name, names);
        Ok((kept, freed))
    }

    /// Makes a merged record an asset again, with its names and whatever had been merged into it.
    pub fn split(&mut self, id: AssetId) -> Result<(), WriteError> {
        let Some(parent) = self.asset(id).merged_into() else { return Ok(()) };
        let survivor = self.surviving(id);
        let name = self.asset(survivor).name.clone();
        // Only the last merge can be taken back exactly, so the later ones are undone too, and made again.
        self.split(parent)?;
        let later: Vec<_> = self.members(parent).into_iter().take_while(|member| *member != id).collect();
        for member in later.iter().chain([&id]) {
            self.take_out(*member, parent);
        }
        for member in later.into_iter().rev() {
            self.merge_again(parent, member)?;
        }
        if parent != survivor {
            self.merge_again(survivor, parent)?;
        }
        if self.bears(survivor, &name) {
            self.set_names(survivor, name, self.asset(survivor).names().cloned().collect());
        }
        Ok(())
    }

    fn merge_again(&mut self, id: AssetId, member: AssetId) -> Result<(), WriteError> {
        let before = Box::new(self.asset(id).clone());
        let name = before.name.clone();
        let names = before.names().chain(self.asset(member).names()).cloned().collect();
        self.merge(id, member, Some(before))?;
        self.set_names(id, name, names);
        Ok(())
    }

    fn take_out(&mut self, id: AssetId, survivor: AssetId) {
        let Some(Merged { columns, other, .. }) = self.asset_mut(id).extras_mut().merged.take() else { return };
        let mut leaving = self.asset(id).clone();
        let slots: Vec<_> = columns.iter().map(|column| self.place(*column).1).collect();
        let mut kept = self.asset(survivor).clone();
        let mut before = other.map_or_else(|| Asset::new(kept.name.clone()), |before| *before);
        for side in [&mut leaving, &mut before] {
            forget_deleted(side, kept.extras().deleted_at);
        }

        let names: Vec<_> = kept.names().filter(|name| !self.bears(id, name)).cloned().collect();
        let name = [&kept.name, &before.name].into_iter().find(|name| names.contains(name));
        let former = kept.extras().former_names.last().map(|(_, name)| name);
        let name = name.or(best_name(&names)).or(former).unwrap_or(&before.name).clone();

        kept.facts.release(&leaving.facts, &before.facts);
        release_columns(&mut kept, &leaving, &before, &slots);
        release_marks(&mut kept, &mut leaving, &before, &columns);
        release_activity(&mut kept, &leaving, &before);
        // A drop may have ended flows of either side.
        leaving.extras_mut().lives.former_writers.clone_from(&kept.extras().lives.former_writers);
        let leaving_names: Vec<_> = leaving.names().cloned().collect();
        *self.asset_mut(id) = leaving;
        *self.asset_mut(survivor) = kept;
        self.set_names(id, leaving_names[0].clone(), leaving_names);
        self.set_names(survivor, name, names);
        self.unsettle(id);
        self.unsettle(survivor);
    }
}

fn before_merge(member: &Asset) -> Option<&Asset> {
    member.extras().merged.as_ref()?.other.as_deref()
}

/// A deletion of the merged asset was one of both sides.
fn forget_deleted(side: &mut Asset, deleted_at: Timestamp) {
    if deleted_at > side.extras().deleted_at {
        side.facts.forget_until(deleted_at);
        let extras = side.extras_mut();
        extras.deleted_at = deleted_at;
        extras.edits.retain(|edit| edit.at > deleted_at);
        extras.marks.retain(|mark| mark.at > deleted_at);
    }
}

/// `slots` are those of `kept` that the columns of `leaving` became.
fn release_columns(kept: &mut Asset, leaving: &Asset, before: &Asset, slots: &[usize]) {
    let earlier = |slot: usize, now: &Column| {
        before.columns.slots.get(slot).cloned().unwrap_or_else(|| Column::new(now.id, now.name.clone()))
    };
    if kept.columns.list == leaving.columns.list && kept.columns.list != before.columns.list {
        kept.columns.list = before.columns.list;
        for (slot, column) in kept.columns.slots.iter_mut().enumerate() {
            let earlier = earlier(slot, column);
            (column.listed, column.position) = (earlier.listed, earlier.position);
        }
    }
    for (slot, theirs) in slots.iter().zip(&leaving.columns.slots) {
        let column = &mut kept.columns.slots[*slot];
        let earlier = earlier(*slot, column);
        restore(&mut column.added_at, &theirs.added_at, &earlier.added_at);
        restore(&mut column.mentioned, &theirs.mentioned, &earlier.mentioned);
        if column.typed == theirs.typed {
            (column.typed, column.data_type) = (earlier.typed, earlier.data_type.clone());
        }
        if let Some(facts) = &mut column.facts {
            facts.release(theirs.facts(), earlier.facts());
        }
    }
}

/// A class that was set on the merged asset may be true of either side, so both keep it.
fn release_marks(kept: &mut Asset, leaving: &mut Asset, before: &Asset, columns: &[ColumnId]) {
    let is_same = |a: &ClassMark, b: &ClassMark| a.class == b.class && a.at == b.at;
    let is_among = |mark: &ClassMark, side: &Asset| side.extras().marks.iter().any(|own| is_same(own, mark));
    let mut since = std::mem::take(&mut kept.extras_mut().marks);
    since.retain(|mark| !is_among(mark, before) && !is_among(mark, leaving));
    let theirs = since.iter().filter_map(|mark| {
        let Some(column) = mark.column else { return Some(mark.clone()) };
        let slot = columns.iter().position(|own| *own == column)?;
        Some(ClassMark { column: Some(leaving.columns.slots[slot].id), ..mark.clone() })
    });
    let theirs: Vec<_> = theirs.collect();
    leaving.extras_mut().marks.extend(theirs);
    kept.extras_mut().marks = since.into_iter().chain(before.extras().marks.iter().cloned()).collect();
    for marks in [&mut kept.extras_mut().marks, &mut leaving.extras_mut().marks] {
        marks.sort_by_key(|mark| (mark.column, mark.class.clone(), Reverse(mark.at)));
        marks.dedup_by_key(|mark| (mark.column, mark.class.clone()));
    }
}

fn release_activity(kept: &mut Asset, leaving: &Asset, before: &Asset) {
    if kept.data_changed_at == leaving.data_changed_at.max(before.data_changed_at) {
        (kept.data_changed_at, kept.writes) = (before.data_changed_at, before.writes.clone());
    }
    restore(&mut kept.written_at, &leaving.written_at, &before.written_at);
    restore(&mut kept.declared_at, &leaving.declared_at, &before.declared_at);
    let (theirs, earlier) = (leaving.extras(), before.extras());
    let extras = kept.extras_mut();
    extras.named_at = earlier.named_at;
    restore(&mut extras.dropped_at, &theirs.dropped_at, &earlier.dropped_at);
    restore(&mut extras.lives.restored_at, &theirs.lives.restored_at, &earlier.lives.restored_at);
    restore(&mut extras.lives.replaced_at, &theirs.lives.replaced_at, &earlier.lives.replaced_at);
    restore(&mut extras.lives.renamed_onto_at, &theirs.lives.renamed_onto_at, &earlier.lives.renamed_onto_at);
    extras.lives.renames.retain(|rename| !theirs.lives.renames.contains(rename));
    restore(&mut extras.failure, &theirs.failure, &earlier.failure);
    restore(&mut extras.check_failed_at, &theirs.check_failed_at, &earlier.check_failed_at);
    if theirs.usage.is_some() {
        extras.usage = earlier.usage.clone();
    }
    extras.edits.retain(|edit| !theirs.edits.contains(edit));
    extras.model_aliases.retain(|alias| !theirs.model_aliases.contains(alias));
    let own = extras.checks.iter().filter_map(|check| {
        let is_theirs = theirs.checks.contains(check);
        if is_theirs { earlier.checks.iter().find(|own| own.is_same_check(check)) } else { Some(check) }
    });
    extras.checks = own.cloned().collect();
}

/// A value that came from the side that leaves goes back to what it was.
fn restore<T: Clone + PartialEq>(value: &mut T, theirs: &T, earlier: &T) {
    if value == theirs {
        value.clone_from(earlier);
    }
}
