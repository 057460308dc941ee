//! Reverting an asset: its details, its columns, its names and what is known of its data.

use std::sync::Arc;

use lineage_model::{Asset, AssetId, Column, Columns, Field, Origin, Sym, Timestamp, Usage};

use super::Undoing;
use crate::graph::{Records, is_version_of};
use crate::plan::draft::Draft;
use crate::plan::statements::is_spoken_of;

/// Naming an asset as an input takes no right to write it.
pub(super) fn needs_write(before: &Asset, after: &Asset) -> bool {
    !before.facts.same_values(&after.facts) || before.extras().usage != after.extras().usage
}

impl Draft<'_> {
    pub(super) fn revert_asset(&mut self, id: AssetId, before: &Asset, after: &Asset, undoing: &mut Undoing) {
        if self.asset(id).extras().deleted_at > after.extras().deleted_at {
            return;
        }
        // Shards that joined their family stay in it, and so do the columns that they brought.
        let survivor = self.surviving(id);
        let is_merged =
            |name| self.base.namesakes(name).iter().any(|other| self.asset(*other).merged_into() == Some(id));
        let has_new_merge = after.names().any(|name| !before.names().any(|own| own == name) && is_merged(name));
        let mut asset = self.asset(survivor).clone();
        for origin in &undoing.origins {
            asset.facts.revert(&before.facts, &after.facts, origin, undoing.until());
        }
        if before.declared_at <= before.extras().deleted_at {
            undoing.new_declarations.push(survivor);
        }
        asset.declared_at.raise(before.declared_at);
        if survivor == id && !has_new_merge {
            if before.name != after.name || before.extras().aliases != after.extras().aliases {
                revert_names(&mut asset, before, after);
            }
            revert_columns(&mut asset, before, after, undoing);
            revert_activity(&mut asset, before, after, undoing);
            let is_among =
                |alias: &Sym, asset: &Asset| asset.extras().model_aliases.iter().any(|(own, _)| own == alias);
            if before.extras().model_aliases != after.extras().model_aliases {
                let is_imported = |entry: &(Sym, Timestamp)| {
                    after.extras().model_aliases.contains(entry) && !is_among(&entry.0, before)
                };
                asset.extras_mut().model_aliases.retain(|entry| !is_imported(entry));
                undoing.model_aliases.retain(|(own, alias, at)| *own != id || !is_imported(&(alias.clone(), *at)));
                let taken = before.extras().model_aliases.iter().filter(|(alias, _)| !is_among(alias, after));
                undoing.model_aliases.extend(taken.map(|(alias, at)| (id, alias.clone(), *at)));
            }
        }
        let now = self.asset(survivor);
        if asset.last_drop() != now.last_drop() || asset.extras().lives != now.extras().lives {
            self.unsettle(survivor);
        }
        *self.asset_mut(survivor) = asset;
    }

    /// Unless another version has the alias by now.
    pub(super) fn restore_model_aliases(&mut self, aliases: Vec<(AssetId, Sym, Timestamp)>) {
        for (id, alias, at) in aliases {
            let name = &self.asset(id).name;
            let mut versions = self.namesakes(name).map(|other| self.asset(other)).filter(|it| is_version_of(it, name));
            if !versions.any(|version| version.extras().model_aliases.iter().any(|(own, _)| *own == alias)) {
                drop(versions);
                self.asset_mut(id).extras_mut().model_aliases.push((alias, at));
            }
        }
    }
}

fn revert_names(asset: &mut Asset, before: &Asset, after: &Asset) {
    if asset.names().eq(after.names()) {
        asset.name = before.name.clone();
        asset.extras_mut().aliases = before.extras().aliases.clone();
    }
}

fn revert_columns(asset: &mut Asset, before: &Asset, after: &Asset, undoing: &mut Undoing) {
    let list = after.columns.list_fingerprint();
    let is_other = |origin: &Origin| !undoing.origins.contains(origin);
    let lists_it = |asset: &Asset, origin| asset.facts.statement(origin).is_some_and(|it| list != 0 && it.list == list);
    let is_restated = asset.columns.list.is_some_and(|list| undoing.is_restated(list.at))
        || asset.facts.origins().any(|origin| is_other(origin) && lists_it(asset, origin) && !lists_it(before, origin));
    let reverts_list =
        !is_restated && asset.columns.list_fingerprint() == list && before.columns.list_fingerprint() != list;
    if reverts_list {
        asset.columns.list = before.columns.list;
    }
    for (slot, written) in after.columns.slots.iter().enumerate() {
        let blank = Column::new(written.id, written.name.clone());
        let old = before.columns.slots.get(slot).unwrap_or(&blank);
        let column = &mut asset.columns.slots[slot];
        let stated_at = column.facts().stated_at(&undoing.origins[0], Field::Statement);
        if let Some(facts) = &mut column.facts {
            for origin in &undoing.origins {
                facts.revert(old.facts(), written.facts(), origin, undoing.until());
            }
        }
        if reverts_list {
            column.listed = old.listed;
            column.position = old.position;
            column.name = old.name.clone();
        }
        if !is_restated && old.data_type != written.data_type && column.data_type == written.data_type {
            column.data_type = old.data_type.clone();
            column.typed = old.typed;
        }
        column.mentioned |= old.mentioned;
        if written.mentioned && !old.mentioned {
            undoing.new_mentions.push(column.id);
        }
        let was_added = is_added(&before.columns, old);
        let is_ours = column.added_at <= undoing.ended_at || stated_at >= Some(column.added_at);
        if was_added {
            column.added_at.raise(old.added_at);
        } else if is_ours && !is_spoken_of(asset, slot) {
            asset.columns.slots[slot].added_at = old.added_at;
        } else if reverts_list && written.listed && !old.listed && is_spoken_of(asset, slot) {
            // Somebody has described it since.
            asset.columns.slots[slot].added_at.raise(undoing.ended_at);
        }
    }
}

fn is_added(columns: &Columns, column: &Column) -> bool {
    column.added_at > columns.list.map_or(Timestamp::NEVER, |list| list.at)
}

fn revert_activity(asset: &mut Asset, before: &Asset, after: &Asset, undoing: &Undoing) {
    if asset.written_at <= undoing.ended_at && asset.written_at == after.written_at {
        asset.written_at = before.written_at;
    }
    let old = before.extras();
    let written = after.extras();
    if old == written {
        return;
    }
    let extras = asset.extras_mut();
    if extras.dropped_at == written.dropped_at {
        extras.dropped_at = old.dropped_at;
    }
    if extras.lives == written.lives {
        extras.lives = old.lives.clone();
    }
    if extras.failure == written.failure && written.failure.is_none_or(|failure| failure.at <= undoing.ended_at) {
        extras.failure = old.failure;
    }
    if extras.check_failed_at == written.check_failed_at && written.check_failed_at <= undoing.ended_at {
        extras.check_failed_at = old.check_failed_at;
    }
    for check in written.checks.iter().filter(|check| check.at <= undoing.ended_at && !old.checks.contains(check)) {
        if let Some(place) = extras.checks.iter().position(|own| own == check) {
            extras.checks.splice(place..=place, old.checks.iter().find(|own| own.is_same_check(check)).cloned());
        }
    }
    if old.usage != written.usage {
        let none = Usage::default();
        let [old, written] = [old, written].map(|extras| extras.usage.as_deref().unwrap_or(&none));
        let mut usage = extras.usage.as_deref().cloned().unwrap_or_default();
        for origin in &undoing.origins {
            usage.revert(old, written, origin);
        }
        extras.usage = (!usage.is_empty()).then(|| Arc::new(usage));
    }
}
