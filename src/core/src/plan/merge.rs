//! The merge that follows when an alias shows two assets to be one.

use std::cmp::Reverse;
use std::sync::Arc;

use lineage_model::{Asset, AssetId, AssetName, ClassMark, Merged, Timestamp, WriteError};

use super::assets::record_check;
use super::draft::Draft;
use crate::graph::Records;

/// A table's name wins over a path's, and a plain catalog over a contested one.
pub(super) fn best_name(names: &[AssetName]) -> Option<&AssetName> {
    names.iter().max_by_key(|name| (!name.is_location(), !name.parts().catalog.contains('/'), Reverse(*name)))
}

impl Draft<'_> {
    /// Gives `id` another name, merging it with the asset that bears that name already. Returns the survivor.
    pub fn join(&mut self, id: AssetId, alias: AssetName) -> Result<AssetId, WriteError> {
        let other = self.find_asset(&alias);
        if other == Some(id) {
            return Ok(id);
        }
        let records = || [Some(id), other].into_iter().flatten().map(|id| self.asset(id));
        let names: Vec<_> = records().flat_map(Asset::names).cloned().chain([alias.clone()]).collect();
        let chosen = records()
            .filter(|asset| asset.extras().named_at != Timestamp::NEVER)
            .max_by_key(|asset| asset.extras().named_at);
        let name = chosen.map(|asset| &asset.name).or_else(|| best_name(&names)).unwrap_or(&alias).clone();
        let survivor = other.map_or(Ok(id), |other| self.unite(id, other, true))?;
        self.set_names(survivor, name, names);
        Ok(survivor)
    }

    /// Merges the assets that the rules now call `name`, and `found`, which bears that name already.
    pub fn gather(
        &mut self,
        found: Option<AssetId>,
        earlier: Vec<AssetId>,
        name: &AssetName,
    ) -> Result<AssetId, WriteError> {
        let naming = self.base.naming();
        let all: Vec<_> = found.into_iter().chain(earlier).collect();
        let names = all.iter().flat_map(|id| self.asset(*id).names()).cloned().chain([name.clone()]).collect();
        let is_chosen =
            |asset: &&Asset| asset.extras().named_at != Timestamp::NEVER && *naming.normal(&asset.name) == asset.name;
        let chosen = all.iter().map(|id| self.asset(*id)).find(is_chosen).or(found.map(|id| self.asset(id)));
        let name = chosen.map_or(name, |asset| &asset.name).clone();
        // The family of a shard that was dropped is still there.
        for id in &all {
            if naming.is_part(&self.asset(*id).name) && self.asset(*id).extras().dropped_at != Timestamp::NEVER {
                self.asset_mut(*id).extras_mut().dropped_at = Timestamp::NEVER;
                self.unsettle(*id);
            }
        }
        let mut survivor = all[0];
        for other in &all[1..] {
            let is_for_good = self.is_overtaken(*other);
            survivor = self.unite(survivor, *other, !is_for_good)?;
        }
        if !self.asset(survivor).extras().diagnostics.is_empty() {
            self.asset_mut(survivor).extras_mut().diagnostics.clear();
        }
        self.set_names(survivor, name, names);
        Ok(survivor)
    }

    /// The rules give the record another name than its own, so it can never be an asset of its own again.
    pub fn is_overtaken(&self, id: AssetId) -> bool {
        let name = &self.asset(id).name;
        *self.base.naming().normal(name) != *name
    }

    /// The older record survives, unless it was deleted: that must not reach the flows of the one that was not.
    fn unite(&mut self, a: AssetId, b: AssetId, is_undoable: bool) -> Result<AssetId, WriteError> {
        let order = |id| (self.asset(id).extras().deleted_at, id);
        let (survivor, loser) = if order(a) < order(b) { (a, b) } else { (b, a) };
        let other = is_undoable.then(|| Box::new(self.asset(survivor).clone()));
        self.merge(survivor, loser, other)
    }

    pub fn set_names(&mut self, id: AssetId, name: AssetName, mut aliases: Vec<AssetName>) {
        let naming = self.base.naming();
        aliases.retain(|alias| !naming.same(alias, &name));
        aliases.sort_by(|a, b| lineage_model::fold(a.as_str()).cmp(&lineage_model::fold(b.as_str())));
        aliases.dedup_by(|a, b| naming.same(a, b));
        for name in aliases.iter().chain([&name]) {
            self.index_name(id, name);
        }
        let asset = self.asset_mut(id);
        let is_borne = |removed: &AssetName| aliases.iter().chain([&name]).any(|own| naming.same(own, removed));
        asset.extras_mut().removed_aliases.retain(|removed| !is_borne(removed));
        (asset.name, asset.extras_mut().aliases) = (name, aliases);
    }

    /// Moves all that is known of `loser` to `id`. Flows follow when their tasks are settled.
    pub fn merge(&mut self, id: AssetId, loser: AssetId, other: Option<Box<Asset>>) -> Result<AssetId, WriteError> {
        let gone = self.asset(loser).clone();
        let slots = self.slots_for(id, gone.columns.slots.iter().map(|column| &column.name))?;
        let asset = self.asset_mut(id);

        let takes_list = gone.columns.list > asset.columns.list;
        if takes_list {
            asset.columns.list = gone.columns.list;
            for column in asset.columns.slots.iter_mut() {
                column.listed = false;
            }
        }
        for (slot, theirs) in slots.iter().zip(&gone.columns.slots) {
            let ours = &mut asset.columns.slots[*slot];
            if (takes_list && theirs.listed) || (!ours.listed && ours.added_at == Timestamp::NEVER) {
                (ours.listed, ours.position) = (takes_list && theirs.listed, theirs.position);
            }
            ours.added_at.raise(theirs.added_at);
            ours.mentioned |= theirs.mentioned;
            for data_type in theirs.data_type.iter() {
                ours.set_type(theirs.typed, data_type);
            }
            for facts in theirs.facts.iter() {
                ours.facts.get_or_insert_default().absorb(facts);
            }
        }
        asset.facts.absorb(&gone.facts);
        asset.created_at.lower(gone.created_at);
        asset.data_changed_at.raise(gone.data_changed_at);
        asset.writes.absorb(&gone.writes);
        asset.written_at.raise(gone.written_at);
        asset.declared_at.raise(gone.declared_at);
        for check in gone.extras().checks.iter() {
            record_check(asset, check);
        }
        let extras = asset.extras_mut();
        let theirs = gone.extras();
        extras.named_at.raise(theirs.named_at);
        extras.dropped_at.raise(theirs.dropped_at);
        super::lifecycle::absorb(&mut extras.lives, &theirs.lives);
        for usage in theirs.usage.iter() {
            Arc::make_mut(extras.usage.get_or_insert_default()).absorb(usage);
        }
        extras.check_failed_at.raise(theirs.check_failed_at);
        extras.failure = extras.failure.max(theirs.failure);
        extras.removed_aliases.extend(theirs.removed_aliases.iter().cloned());
        extras.edits.extend(theirs.edits.iter().cloned());
        extras.model_aliases.extend(theirs.model_aliases.iter().cloned());

        let columns: Vec<_> = slots.iter().map(|slot| asset.columns.slots[*slot].id).collect();
        let became = |old| gone.columns.slots.iter().position(|column| column.id == old).map(|slot| columns[slot]);
        let marks = &mut asset.extras_mut().marks;
        marks
            .extend(theirs.marks.iter().map(|mark| ClassMark { column: mark.column.and_then(became), ..mark.clone() }));
        // Of two words on one class at one place, the newer stands.
        marks.sort_by_key(|mark| (mark.column, mark.class.clone(), Reverse(mark.at)));
        marks.dedup_by_key(|mark| (mark.column, mark.class.clone()));
        self.asset_mut(loser).extras_mut().merged = Some(Merged { into: id, columns, other });
        self.unsettled.extend([id, loser]);
        self.check_width(id).map(|()| id)
    }
}
