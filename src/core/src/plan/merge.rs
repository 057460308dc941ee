//! Renames and aliases, and the merge that follows when an alias shows two assets to be one.

use std::cmp::Reverse;
use std::sync::Arc;

use lineage_model::{
    Asset, AssetId, AssetName, ClassMark, Merged, Timestamp, WriteError, WriteErrorCode, holds_placeholder, quoted,
};

use super::assets::record_check;
use super::draft::Draft;
use crate::graph::Records;

impl Draft<'_> {
    pub fn require_alias_write(&self, alias: &AssetName) -> Result<(), WriteError> {
        match self.find_asset(alias) {
            Some(other) => self.require_write(self.asset(other), alias),
            None => self.require_write(&Asset::new(alias.clone()), alias),
        }
    }

    /// The name as it will be stored, if `id` can bear it.
    fn usable_name(&self, id: AssetId, name: &AssetName) -> Result<AssetName, WriteError> {
        let naming = self.base.naming();
        let name = naming.normal(name).into_owned();
        let why = if naming.leaves_out(&name) || holds_placeholder(name.as_str()) {
            "names like it are left out of the graph"
        } else if name.has_version() != self.asset(id).name.has_version() {
            "a model version's names, and no others, end in @version"
        } else {
            return Ok(name);
        };
        Err(WriteErrorCode::Invalid.because(format!("{} cannot be its name: {why}", quoted(name.as_str()))))
    }

    pub fn add_alias(&mut self, name: &AssetName, alias: &AssetName) -> Result<(), WriteError> {
        let id = self.writable(name)?;
        let alias = self.usable_name(id, alias)?;
        self.require_alias_write(&alias)?;
        // The asset keeps its name, unless that is a path and the alias a table's.
        if self.find_asset(&alias) != Some(id) && (alias.is_path() || !self.asset(id).name.is_path()) {
            self.asset_mut(id).extras_mut().named_at = self.context.now;
        }
        self.join(id, alias).map(drop)
    }

    pub fn remove_alias(&mut self, name: &AssetName, alias: &AssetName) -> Result<(), WriteError> {
        let id = self.writable(name)?;
        let naming = self.base.naming();
        let place = self.asset(id).extras().aliases.iter().position(|own| naming.same(own, alias));
        let place = place.ok_or_else(|| {
            WriteErrorCode::NotFound.because(format!("{} is not one of its aliases", quoted(alias.as_str())))
        })?;
        let bearer = Asset::new(alias.clone());
        self.require_write(&bearer, alias)?;
        // A denial follows the name, so without it the columns would show.
        if self.authority.hides_columns_of(&bearer) {
            let who = quoted(&self.actor.subject);
            let alias = quoted(alias.as_str());
            return Err(
                WriteErrorCode::Forbidden.because(format!("{who} has no grant to write every column of {alias}"))
            );
        }
        self.asset_mut(id).extras_mut().aliases.remove(place);
        Ok(())
    }

    /// The old name stays as an alias, so that producers who still use it reach the same asset.
    pub fn rename_asset(&mut self, name: &AssetName, to: &AssetName) -> Result<(), WriteError> {
        let mut id = self.writable(name)?;
        let to = self.usable_name(id, to)?;
        self.require_write(&Asset { name: to.clone(), extras: None, ..self.asset(id).clone() }, &to)?;
        if let Some(other) = self.find_asset(&to).filter(|other| *other != id) {
            self.require_write(self.asset(other), &to)?;
            if self.exists(other) {
                let message =
                    format!("{} is another asset; if the two are one, add it as an alias", quoted(to.as_str()));
                return Err(WriteErrorCode::NameTaken.because(message));
            }
            id = self.merge(id, other)?;
        }
        let names = self.asset(id).names().cloned().collect();
        self.set_names(id, to, names);
        self.asset_mut(id).extras_mut().named_at = self.context.now;
        Ok(())
    }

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
        // A table's name wins over a path's, and a plain catalog over a contested one.
        let best =
            || names.iter().max_by_key(|name| (!name.is_path(), !name.parts().catalog.contains('/'), Reverse(*name)));
        let name = chosen.map(|asset| &asset.name).or_else(best).unwrap_or(&alias).clone();
        let survivor = match other {
            // A deletion must not reach the flows of the asset that was not deleted.
            Some(other)
                if (self.asset(other).extras().deleted_at, other) < (self.asset(id).extras().deleted_at, id) =>
            {
                self.merge(other, id)?
            }
            Some(other) => self.merge(id, other)?,
            None => id,
        };
        self.set_names(survivor, name, names);
        Ok(survivor)
    }

    fn set_names(&mut self, id: AssetId, name: AssetName, mut aliases: Vec<AssetName>) {
        let naming = self.base.naming();
        aliases.retain(|alias| !naming.same(alias, &name));
        aliases.sort_by(|a, b| lineage_model::fold(a.as_str()).cmp(&lineage_model::fold(b.as_str())));
        aliases.dedup_by(|a, b| naming.same(a, b));
        for name in aliases.iter().chain([&name]) {
            self.index_name(id, name);
        }
        let asset = self.asset_mut(id);
        (asset.name, asset.extras_mut().aliases) = (name, aliases);
    }

    /// Moves all that is known of `loser` to `id`. Flows follow when their tasks are settled.
    fn merge(&mut self, id: AssetId, loser: AssetId) -> Result<AssetId, WriteError> {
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
        self.asset_mut(loser).extras_mut().merged = Some(Merged { into: id, columns });
        self.unsettled.extend([id, loser]);
        self.check_width(id).map(|()| id)
    }
}
