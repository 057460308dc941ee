//! From a producer's name for an asset to the graph's. Two servers are never merged silently.

use std::borrow::Cow;
use std::collections::BTreeMap;

use lineage_model::{
    AssetId, AssetName, CatalogOwner, CatalogSetting, Diagnostic, Parts, Reported, Server, Sym, Timestamp, WriteError,
    WriteErrorCode, fold, holds_placeholder, quoted, same_without_case,
};

use super::draft::Draft;
use crate::graph::{Graph, Records};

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
        let Some((name, contested)) = self.place_name(reported)? else { return Ok(None) };
        let id = self.find_asset(&name).unwrap_or_else(|| self.new_asset(name));
        self.note_existence(id, self.at);
        if let Some(diagnostic) = contested {
            if !self.asset(id).extras().diagnostics.contains(&diagnostic) {
                self.asset_mut(id).extras_mut().diagnostics = vec![diagnostic.clone()];
            }
            self.note(Some(id), None, diagnostic);
        }
        Ok(Some(id))
    }

    pub fn resolve_all(&mut self, reported: &[Reported]) -> Result<Vec<AssetId>, WriteError> {
        reported.iter().filter_map(|name| self.resolve(name).transpose()).collect()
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
        let parts = reported.name.parts();
        let mut catalogs = Catalogs { base: self.base, catalog_owners: &mut self.catalog_owners };
        let (name, contested) = match reported.server.as_ref().map(|server| catalogs.choose(server, &parts)) {
            Some((catalog, contested)) if catalog != parts.catalog => {
                let name = Parts { catalog: catalog.into(), ..parts.clone() }.join();
                (Cow::Owned(name.map_err(|why| WriteErrorCode::Invalid.because(why))?), contested)
            }
            _ => (Cow::Borrowed(&reported.name), None),
        };
        let name = naming.normal(&name).into_owned();
        Ok((name == reported.name || !naming.leaves_out(&name)).then_some((name, contested)))
    }
}

/// What the graph calls the catalog of a name on this server.
pub fn catalog_on(graph: &Graph, server: &Server, name: &AssetName) -> String {
    Catalogs { base: graph, catalog_owners: &mut BTreeMap::new() }.choose(server, &name.parts()).0
}

/// Which server holds which catalog: in the graph, and by the report in hand.
struct Catalogs<'a> {
    base: &'a Graph,
    catalog_owners: &'a mut BTreeMap<Sym, CatalogOwner>,
}

impl Catalogs<'_> {
    fn choose(&mut self, server: &Server, parts: &Parts<'_>) -> (String, Option<Diagnostic>) {
        let settings = &self.base.naming().catalogs;
        let database = fold(if server.two_level { &parts.schema } else { &parts.catalog });
        let us = CatalogOwner { server: server.namespace.clone(), database: Sym::new(&database) };
        let lists_server = |setting: &CatalogSetting| setting.namespaces.iter().any(|listed| *listed == *us.server);
        let lists_database = |setting: &CatalogSetting| {
            let mut databases =
                setting.namespaces.iter().filter_map(|listed| listed.strip_prefix(&*us.server)?.strip_prefix('/'));
            databases.any(|listed| same_without_case(listed, &database))
        };
        let is_plain = |setting: &&CatalogSetting| same_without_case(&setting.name, &parts.catalog);

        let chosen = settings.iter().find(|setting| lists_database(setting));
        let chosen = chosen.or_else(|| {
            settings.iter().find(|setting| lists_server(setting) && (server.two_level || is_plain(setting)))
        });
        let plain_is_reserved = settings.iter().filter(is_plain).any(|setting| !setting.namespaces.is_empty());
        let plain_key = Sym::new(&if server.two_level {
            format!("{}.{database}", fold(&parts.catalog))
        } else {
            database.to_string()
        });
        if let Some(setting) = chosen {
            self.hold(Sym::new(&fold(&setting.name)), &us);
            return (setting.name.clone(), None);
        }
        // A setting that gives a server another name takes one of its databases, never two: the first one reported.
        let renaming = settings.iter().filter(|setting| lists_server(setting));
        for setting in renaming.filter(|setting| !self.is_other_database(setting, &us)).collect::<Vec<_>>() {
            if self.hold(Sym::new(&fold(&setting.name)), &us) || setting.namespaces.len() > 1 {
                return (setting.name.clone(), None);
            }
        }
        if !plain_is_reserved && self.hold(plain_key, &us) {
            return (parts.catalog.to_string(), None);
        }
        let host = us.server.split_once("://").map_or(us.server.as_str(), |(_, host)| host);
        let catalog = format!("{host}/{}", parts.catalog);
        let diagnostic = contested(&parts.catalog, &catalog, &us, server.two_level);
        (catalog, Some(diagnostic))
    }

    /// A setting that joins servers stands for the database of its own name, until it is seen to name another.
    fn is_other_database(&self, setting: &CatalogSetting, us: &CatalogOwner) -> bool {
        let key = Sym::new(&fold(&setting.name));
        match self.catalog_owners.get(&key).or_else(|| self.base.catalog_owner(&key)) {
            Some(owner) => owner.database != us.database,
            None => setting.namespaces.len() > 1,
        }
    }

    /// Claims the catalog if it is free. True if it is ours.
    fn hold(&mut self, catalog: Sym, us: &CatalogOwner) -> bool {
        self.base
            .catalog_owner(&catalog)
            .unwrap_or_else(|| self.catalog_owners.entry(catalog).or_insert_with(|| us.clone()))
            == us
    }
}

/// The other server goes unnamed, since the reader may not be allowed to know of it.
fn contested(plain: &str, catalog: &str, us: &CatalogOwner, two_level: bool) -> Diagnostic {
    let ours = if two_level { us.server.to_string() } else { format!("{}/{}", us.server, us.database) };
    let message = format!(
        "another server already reports the catalog {}, so this one's is named {}. If they are one server, add to \
         the configuration:\n[[catalog]]\nname = {plain:?}\nnamespaces = [\"<the other server>\", {:?}]\nIf not, give \
         this one a name of its own:\n[[catalog]]\nname = \"{plain}_2\"\nnamespaces = [{ours:?}]",
        quoted(plain),
        quoted(catalog),
        us.server.as_str(),
    );
    Diagnostic::new("CATALOG_CONTESTED", message)
}
