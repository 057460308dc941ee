//! From a producer's name for an asset to the graph's.

use lineage_model::{
    AssetId, AssetName, Diagnostic, Parts, Reported, Server, Timestamp, UNITY_CATALOG, WriteError, WriteErrorCode,
    fold, holds_placeholder, into_set, is_system, quoted,
};

use super::catalogs::{Catalogs, is_stored_as};
use super::draft::Draft;
use crate::graph::{Records, plain_name, table_in_folder};

impl Draft<'_> {
    /// It was there at this time, unless it has been deleted since.
    pub(super) fn note_existence(&mut self, id: AssetId, at: Timestamp) {
        let asset = self.asset(id);
        if at > asset.extras().deleted_at && asset.created_at.known().is_none_or(|created| at < created) {
            self.asset_mut(id).created_at = at;
        }
    }

    /// The asset's record, which is made if need be. None for a name that is no asset.
    pub fn resolve(&mut self, reported: &Reported) -> Result<Option<AssetId>, WriteError> {
        Ok(self.resolve_as_named(reported)?.map(|id| self.surviving(id)))
    }

    /// The same, but of merged assets the one whose name this was. Claims keep that, so that the merge can be undone.
    pub fn resolve_as_named(&mut self, reported: &Reported) -> Result<Option<AssetId>, WriteError> {
        let Some((name, contested)) = self.place_name(reported)? else { return Ok(None) };
        let in_folder = table_in_folder(self, &reported.name, |folder| self.find_asset(folder));
        let found = match in_folder {
            Some(table) => Some(table),
            None => self.find_renamed(reported, &name)?,
        };
        let id = found.unwrap_or_else(|| self.new_asset(name.clone()));
        self.note_existence(id, self.at);
        if let Some(diagnostic) = contested {
            if !self.asset(id).extras().diagnostics.contains(&diagnostic) {
                self.asset_mut(id).extras_mut().diagnostics = vec![diagnostic.clone()];
            }
            self.note(Some(id), None, diagnostic);
        }
        Ok(Some(self.merged_under(id, &name).unwrap_or(id)))
    }

    pub fn resolve_all(&mut self, reported: &[Reported]) -> Result<Vec<AssetId>, WriteError> {
        reported.iter().filter_map(|name| self.resolve_as_named(name).transpose()).collect()
    }

    /// The record that a person means by the name. It is as [`crate::graph::Graph::find_asset`] has it.
    pub fn find_as_given(&self, name: &AssetName) -> Option<AssetId> {
        let as_given = self.find_asset(name).filter(|id| self.exists(*id));
        as_given
            .or_else(|| table_in_folder(self, name, |folder| self.find_asset(folder)))
            .or_else(|| self.find_asset(&self.base.naming().normal(name)))
    }

    /// Deleting or renaming one shard must not do that to all of them.
    pub fn require_whole(&self, id: AssetId, name: &AssetName) -> Result<(), WriteError> {
        let naming = self.base.naming();
        if !naming.is_part(name) || naming.same(&self.asset(id).name, name) {
            return Ok(());
        }
        Err(WriteErrorCode::Invalid.because(format!(
            "{} is one part of {}; give that name if you mean all of it",
            quoted(name.as_str()),
            quoted(self.asset(id).name.as_str())
        )))
    }

    /// The name in the graph, and a diagnostic if another server holds the plain one.
    pub fn place_name(&mut self, reported: &Reported) -> Result<Option<(AssetName, Option<Diagnostic>)>, WriteError> {
        let naming = self.base.naming();
        if holds_placeholder(reported.name.as_str()) {
            let message = format!("{} still holds a placeholder, so it is left out", quoted(reported.name.as_str()));
            self.note(None, None, Diagnostic::new("PLACEHOLDER", message));
            return Ok(None);
        }
        if naming.leaves_out(&reported.name) {
            return Ok(None);
        }
        let (name, contested) = match &reported.server {
            Some(server) => {
                let parts = reported.name.parts();
                if is_system(scheme_of(server), &parts) {
                    return Ok(None);
                }
                let (parts, contested) = self.catalogs().place(server, parts);
                (parts.join().map_err(|why| WriteErrorCode::Invalid.because(why))?, contested)
            }
            None => (reported.name.clone(), None),
        };
        let name = naming.normal(&name).into_owned();
        Ok((name == reported.name || !naming.leaves_out(&name)).then_some((name, contested)))
    }

    fn catalogs(&mut self) -> Catalogs<'_> {
        Catalogs { base: self.base, catalog_owners: &mut self.catalog_owners }
    }

    /// The asset of this name, joined by those that earlier rules or settings named differently. It takes no right to
    /// write them, since the rules say that they are one.
    pub fn find_renamed(&mut self, reported: &Reported, name: &AssetName) -> Result<Option<AssetId>, WriteError> {
        let found = self.find_asset(name);
        let plain = reported.server.as_ref().map(|_| plain_name(&reported.name)).filter(|plain| **plain != *name);
        let candidates = self.namesakes(name).chain(plain.iter().flat_map(|plain| self.namesakes(plain)));
        let mut earlier = Vec::new();
        for id in into_set(candidates.filter(|id| Some(*id) != found)) {
            let own: Vec<_> = self.asset(id).renamable_names().cloned().collect();
            if own.iter().any(|own| self.is_named_today(own, reported.server.as_ref(), name)) {
                earlier.push(id);
            }
        }
        earlier.extend(unqualified_stages(name).iter().filter_map(|stage| self.find_asset(stage)));
        earlier.retain(|id| Some(*id) != found && !self.are_kept_apart(found, *id, name));
        if earlier.is_empty() { Ok(found) } else { self.gather(found, into_set(earlier), name).map(Some) }
    }

    /// Whether what was stored as `stored` would be called `name` now.
    fn is_named_today(&mut self, stored: &AssetName, server: Option<&Server>, name: &AssetName) -> bool {
        let naming = self.base.naming();
        let mut parts = stored.parts();
        let catalog = parts.catalog.to_string();
        match (catalog.rsplit_once('/'), server) {
            _ if naming.same(&naming.normal(stored), name) => {
                return server.is_none_or(|server| self.catalogs().may_hold(&fold(&catalog), &server.namespace));
            }
            (Some((UNITY_CATALOG, plain)), _) => parts.catalog = plain.into(),
            (Some((host, plain)), Some(server)) => {
                let scheme = server.namespace.split_once("://").map(|(scheme, _)| format!("{scheme}://"));
                if !is_stored_as(&server.namespace, &format!("{}{host}", scheme.unwrap_or_default())) {
                    return false;
                }
                parts.catalog = plain.into();
                parts = self.catalogs().place(server, parts).0;
            }
            _ => return false,
        }
        parts.join().is_ok_and(|today| naming.same(&naming.normal(&today), name))
    }
}

fn scheme_of(server: &Server) -> &str {
    server.namespace.split_once("://").map_or("", |(scheme, _)| scheme)
}

/// `@stg/out` and `@s.stg/out` for `@db.s.stg/out`, as they are named where the database is not known.
fn unqualified_stages(name: &AssetName) -> Vec<AssetName> {
    if !name.as_str().starts_with("stage.") {
        return Vec::new();
    }
    let parts = name.parts();
    let shorter = parts.schema.match_indices('.').map(|(dot, _)| &parts.schema[dot + 1..]);
    shorter.filter_map(|stage| Parts { schema: stage.into(), ..parts.clone() }.join().ok()).collect()
}
