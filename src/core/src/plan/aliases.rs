//! Renames and aliases. A path that two tables share does not make them one.

use lineage_model::defaults::is_location;
use lineage_model::{
    Asset, AssetId, AssetName, AssetReport, Diagnostic, Field, Parts, WriteError, WriteErrorCode, datasets,
    holds_placeholder, quoted, table_folder,
};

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
        let usable = self.usable_name(id, alias)?;
        let is_other_asset = self.find_asset(alias).is_some_and(|other| self.exists(other));
        let alias = if is_other_asset { alias.clone() } else { self.as_folder_of(id, alias).unwrap_or(usable) };
        self.require_alias_write(&alias)?;
        // The asset keeps its name, unless that is a path and the alias a table's.
        if self.find_asset(&alias) != Some(id) && (alias.is_path() || !self.asset(id).name.is_path()) {
            self.asset_mut(id).extras_mut().named_at = self.context.now;
        }
        self.join(id, alias).map(drop)
    }

    /// The aliases that a report gives its asset. Returns the asset's id after any merge.
    pub fn add_reported_aliases(&mut self, mut id: AssetId, report: &AssetReport) -> Result<AssetId, WriteError> {
        let name = &report.name.name;
        let is_others_path = name.is_location() && !self.asset(id).name.is_location();
        for reported in &report.aliases {
            let Some((placed, _)) = self.place_name(reported)? else { continue };
            let alias = self.as_folder_of(id, &reported.name).unwrap_or(placed);
            let mut holder = self.find_renamed(reported, &alias)?;
            id = self.surviving(id);
            if holder == Some(id) || self.are_kept_apart(holder, id, &alias) {
                continue;
            }
            if let Some(table) = holder.filter(|table| self.has_left(*table, &alias)) {
                self.release_alias(table, &alias)?;
                holder = self.find_asset(&alias);
            }
            let is_tables = holder.is_some_and(|holder| !self.asset(holder).name.is_location());
            let is_shared =
                if alias.is_location() { is_tables && !self.asset(id).name.is_location() } else { is_others_path };
            if is_shared {
                self.note(Some(id), None, shared_path(name, &alias));
                continue;
            }
            match self.require_alias_write(&alias) {
                Ok(()) => id = self.join(id, alias)?,
                Err(_) if report.optional => self.skip_details(name),
                Err(error) => return Err(error),
            }
        }
        Ok(id)
    }

    /// The path with the `key=value` folders that are the table's own. None if it has none.
    fn as_folder_of(&self, table: AssetId, path: &AssetName) -> Option<AssetName> {
        let table = &self.asset(table).name;
        if table.is_location() || !path.is_path() {
            return None;
        }
        let parts = path.parts();
        let folder = table_folder(&parts.object, &table.parts().object);
        let is_partition = folder.rsplit('/').next().is_some_and(|last| last.contains('='));
        Parts { object: folder.into(), ..parts }.join().ok().filter(|_| is_partition)
    }

    /// Whether the table that has this path as an alias was dropped, or lies elsewhere by now.
    fn has_left(&self, id: AssetId, path: &AssetName) -> bool {
        let table = self.asset(id);
        let may_free = self.authority.may_write(table) && !self.authority.hides_columns_of(table);
        if table.name.is_location() || !path.is_path() || !may_free {
            return false;
        }
        let naming = self.base.naming();
        let location = table.facts.text(Field::Location).filter(|location| is_location(location));
        let location = location.and_then(|location| datasets::location(location).ok());
        let has_moved = location.is_some_and(|own| !naming.same(&naming.normal(&own.name), &naming.normal(path)));
        let is_deleted = table.extras().deleted_at > table.created_at;
        has_moved || is_deleted || table.dropped_at().is_some()
    }

    /// Whether a person has said that `id` is not the asset named `alias`, which is `holder` if there is one.
    pub fn are_kept_apart(&self, holder: Option<AssetId>, id: AssetId, alias: &AssetName) -> bool {
        let naming = self.base.naming();
        let refuses = |asset: &Asset, name| asset.extras().removed_aliases.iter().any(|own| naming.same(own, name));
        let asset = self.asset(id);
        refuses(asset, alias)
            || holder.map(|holder| self.asset(holder)).is_some_and(|holder| {
                asset.names().any(|name| refuses(holder, name)) || holder.names().any(|name| refuses(asset, name))
            })
    }

    pub fn remove_alias(&mut self, name: &AssetName, alias: &AssetName) -> Result<(), WriteError> {
        let id = self.writable(name)?;
        let naming = self.base.naming();
        let own = self.asset(id).name.clone();
        let normal = naming.normal(alias);
        let aliases = &self.asset(id).extras().aliases;
        let found = [alias, &*normal].into_iter().find_map(|it| aliases.iter().find(|own| naming.same(own, it)));
        let alias = &found.cloned().ok_or_else(|| {
            WriteErrorCode::NotFound.because(format!("{} is not one of its aliases", quoted(alias.as_str())))
        })?;
        let bearer = Asset::new(alias.clone());
        self.require_write(&bearer, alias)?;
        // A denial follows the name, so without it the columns would show.
        if self.authority.hides_columns_of(&bearer) {
            let who = quoted(self.actor.label());
            let alias = quoted(alias.as_str());
            return Err(
                WriteErrorCode::Forbidden.because(format!("{who} has no grant to write every column of {alias}"))
            );
        }
        if naming.same(&normal, &own) {
            return Err(WriteErrorCode::Invalid.because(format!(
                "{} is named {} by rule; a [[rename]] can give it a name of its own",
                quoted(alias.as_str()),
                quoted(own.as_str())
            )));
        }
        let (kept, freed) = self.release_alias(id, alias)?;
        for side in [kept].into_iter().chain(freed) {
            self.require_write(self.asset(side), alias)?;
        }
        // The other side's denials go with it, while what was written since the merge may stay.
        if freed.is_some_and(|freed| self.authority.hides_columns_of(self.asset(freed))) {
            let who = quoted(self.actor.label());
            return Err(WriteErrorCode::Forbidden.because(format!("{who} has no grant to write all of its columns")));
        }
        self.asset_mut(kept).extras_mut().removed_aliases.push(alias.clone());
        Ok(())
    }

    /// The old name stays as an alias, so that producers who still use it reach the same asset.
    pub fn rename_asset(&mut self, name: &AssetName, to: &AssetName) -> Result<(), WriteError> {
        let mut id = self.writable(name)?;
        self.require_whole(id, name)?;
        let to = self.usable_name(id, to)?;
        self.require_write(&Asset { name: to.clone(), extras: None, ..self.asset(id).clone() }, &to)?;
        if let Some(other) = self.find_asset(&to).filter(|other| *other != id) {
            self.require_write(self.asset(other), &to)?;
            if self.exists(other) {
                let message =
                    format!("{} is another asset; if the two are one, add it as an alias", quoted(to.as_str()));
                return Err(WriteErrorCode::NameTaken.because(message));
            }
            id = self.merge(id, other, None)?;
        }
        let names = self.asset(id).names().cloned().collect();
        self.set_names(id, to, names);
        self.asset_mut(id).extras_mut().named_at = self.context.now;
        Ok(())
    }
}

/// The other table goes unnamed, since the reader may not be allowed to know of it.
fn shared_path(name: &AssetName, alias: &AssetName) -> Diagnostic {
    let (table, path) = if alias.is_location() { (name, alias) } else { (alias, name) };
    let message = format!(
        "{} lies in {}, which is another table's already. What names only the path counts for that one. If the two \
         are one table, join them with assetAliasAdd",
        quoted(table.as_str()),
        quoted(path.as_str()),
    );
    Diagnostic::new("SHARED_PATH", message)
}
