//! Which server a catalog's name stands for. Two servers are never merged silently.

use std::collections::BTreeMap;

use lineage_model::{
    AssetName, CatalogOwner, CatalogSetting, Diagnostic, Parts, Server, Sym, UNITY_CATALOG, fold, is_file_system,
    is_same_server, normal_namespace, quoted, same_without_case, usual_catalog,
};

use crate::graph::Graph;

/// What the graph calls the catalog of a name on this server.
pub fn catalog_on(graph: &Graph, server: &Server, name: &AssetName) -> String {
    Catalogs { base: graph, catalog_owners: &mut BTreeMap::new() }.choose(server, &name.parts()).0
}

/// Which server holds which catalog: in the graph, and by the report in hand.
pub(super) struct Catalogs<'a> {
    pub base: &'a Graph,
    pub catalog_owners: &'a mut BTreeMap<Sym, CatalogOwner>,
}

impl Catalogs<'_> {
    /// The name with the catalog that it has on this server, or for a topic with the cluster.
    pub fn place<'n>(&mut self, server: &Server, parts: Parts<'n>) -> (Parts<'n>, Option<Diagnostic>) {
        if parts.catalog == "kafka" && server.namespace.starts_with("kafka://") {
            let (cluster, contested) = self.choose_cluster(server, &parts.schema);
            return (Parts { schema: cluster.into(), ..parts }, contested);
        }
        let (catalog, contested) = self.choose(server, &parts);
        (Parts { catalog: catalog.into(), ..parts }, contested)
    }

    /// A cluster is named after its first broker's host. Another port there is another cluster.
    fn choose_cluster(&mut self, server: &Server, host: &str) -> (String, Option<Diagnostic>) {
        for setting in &self.base.naming().catalogs {
            let mut listed = setting.namespaces.iter().flat_map(|namespace| brokers(namespace));
            let first = listed.clone().next().unwrap_or_default();
            if listed.any(|broker| brokers(&server.namespace).any(|own| own == broker)) {
                let first_host = first.rsplit_once(':').map_or(first, |(host, _)| host);
                return (if setting.name == "kafka" { first_host } else { &setting.name }.to_owned(), None);
            }
        }
        let broker = brokers(&server.namespace).next().unwrap_or(host);
        let us = CatalogOwner { server: Sym::new(&format!("kafka://{broker}")), database: Sym::new(host) };
        if self.hold(Sym::new(&format!("kafka.{host}")), &us) {
            return (host.to_owned(), None);
        }
        let message = format!(
            "another port of {} already has topics, so this one's cluster is named {}. If they are one cluster, add to \
             the configuration:\n[[catalog]]\nname = \"kafka\"\nnamespaces = [\"<the other broker>\", {:?}]",
            quoted(host),
            quoted(broker),
            us.server.as_str(),
        );
        (broker.to_owned(), Some(Diagnostic::new("CATALOG_CONTESTED", message)))
    }

    fn choose(&mut self, server: &Server, parts: &Parts<'_>) -> (String, Option<Diagnostic>) {
        let settings = &self.base.naming().catalogs;
        let database = fold(if server.two_level { &parts.schema } else { &parts.catalog });
        let us = CatalogOwner { server: server.namespace.clone(), database: Sym::new(&database) };
        let lists_server =
            |setting: &CatalogSetting| setting.namespaces.iter().any(|listed| is_same_server(listed, &us.server));
        let lists_database = |setting: &CatalogSetting| {
            let mut databases =
                setting.namespaces.iter().filter_map(|listed| listed.strip_prefix(&*us.server)?.strip_prefix('/'));
            databases.any(|listed| same_without_case(listed, &database))
        };
        let usual = usual_catalog(&parts.catalog);
        let is_plain = |setting: &&CatalogSetting| same_without_case(usual_catalog(&setting.name), usual);
        // Folders contend only with each other, since a metastore's tables lie in one too.
        let is_folder = us.server.split_once("://").is_some_and(|(scheme, _)| is_file_system(scheme));

        let chosen = settings.iter().find(|setting| lists_database(setting));
        let chosen = chosen.or_else(|| {
            settings.iter().find(|setting| lists_server(setting) && (server.two_level || is_plain(setting)))
        });
        let plain_is_reserved = !is_folder && settings.iter().filter(is_plain).any(|it| !it.namespaces.is_empty());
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
        let is_ours = !plain_is_reserved
            && if server.two_level || usual != parts.catalog {
                let schema = fold(&parts.schema);
                let key = format!("{}.{schema}{}", fold(usual), if is_folder { " in a folder" } else { "" });
                let by_schema = CatalogOwner { server: us.server.clone(), database: Sym::new(&schema) };
                (server.two_level || self.may_hold(&database, &us.server)) && self.hold(Sym::new(&key), &by_schema)
            } else {
                self.hold(us.database.clone(), &us)
            };
        if is_ours {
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
        match self.owner(&key) {
            Some(owner) => owner.database != us.database,
            None => setting.namespaces.len() > 1,
        }
    }

    fn owner(&self, catalog: &Sym) -> Option<&CatalogOwner> {
        let owner = self.catalog_owners.get(catalog).or_else(|| self.base.catalog_owner(catalog));
        owner.filter(|owner| *owner.server != *UNITY_CATALOG)
    }

    /// Whether the catalog is free, or this server's.
    pub fn may_hold(&self, catalog: &str, server: &str) -> bool {
        self.owner(&Sym::new(catalog)).is_none_or(|owner| is_stored_as(server, &owner.server))
    }

    /// Claims the catalog if it is free. True if it is ours.
    fn hold(&mut self, catalog: Sym, us: &CatalogOwner) -> bool {
        let owner = self.owner(&catalog);
        let is_ours = owner.is_none_or(|it| it.database == us.database && is_stored_as(&us.server, &it.server));
        // Glue tells the account, which Athena does not.
        if is_ours && owner.is_none_or(|owner| owner != us && us.server.starts_with("arn:")) {
            self.catalog_owners.insert(catalog, us.clone());
        }
        is_ours
    }
}

/// What is stored may be spelled as an earlier release spelled it.
pub(super) fn is_stored_as(server: &str, stored: &str) -> bool {
    server == stored || is_same_server(server, &normal_namespace(stored))
}

fn brokers(namespace: &str) -> impl Iterator<Item = &str> + Clone {
    namespace.strip_prefix("kafka://").into_iter().flat_map(|list| list.split(','))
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
