//! The environments of a dbt project. The first has the namespace `dbt:shop`, and any other `dbt:shop@NAME`.

use std::fmt;

use super::{AssetName, fold};

/// The project of any of its environments' namespaces. None for a namespace that has no environments.
pub fn project_of(namespace: &str) -> Option<&str> {
    namespace.starts_with("dbt:").then(|| namespace.split_once('@').map_or(namespace, |(project, _)| project))
}

/// Where an environment builds a table, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    /// None in a system without catalogs, for which each producer makes one up.
    catalog: Option<String>,
    schema: String,
}

impl Target {
    pub fn new(catalog: Option<&str>, schema: &str) -> Self {
        Self { catalog: catalog.map(|catalog| fold(catalog).into_owned()), schema: fold(schema).into_owned() }
    }

    pub fn of(table: &AssetName) -> Self {
        let parts = table.parts();
        Self::new(Some(&parts.catalog), &parts.schema)
    }

    /// From `catalog.schema` or `schema`.
    pub fn parse(text: &str) -> Self {
        match text.rsplit_once('.') {
            Some((catalog, schema)) => Self::new(Some(catalog), schema),
            None => Self::new(None, text),
        }
    }

    /// None without a catalog.
    pub fn table(&self, name: &str) -> Option<AssetName> {
        AssetName::new(self.catalog.as_ref()?, &self.schema, name).ok()
    }

    pub fn matches(&self, other: &Self) -> bool {
        let catalogs = self.catalog.as_ref().zip(other.catalog.as_ref());
        self.schema == other.schema && catalogs.is_none_or(|(ours, theirs)| ours == theirs)
    }
}

/// As it stands in a namespace. With a port's `:`, that would read as `user:password@host:port` and be masked.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.catalog {
            Some(catalog) => write!(f, "{}.{}", catalog.replace(':', "_"), self.schema),
            None => f.write_str(&self.schema),
        }
    }
}
