//! Where a contract's tables lie.

use lineage_model::defaults::{Defaults, dialect_defaults};
use lineage_model::{AssetName, Dialect, quoted};
use serde_json::Value;

use super::Contracts;
use crate::support::json::{members, text};
use crate::support::yaml::word;

const PRODUCTION: [&str; 4] = ["prod", "production", "prd", "live"];

/// Only its kind and the names of its catalog and schema are read: never its host or its login.
pub struct Server {
    pub dialect: Dialect,
    catalog: Option<String>,
    schema: Option<String>,
    /// Of the files of an object store.
    location: Option<String>,
}

impl Server {
    /// The one asked for, else the production one, else the first.
    pub fn choose(contract: &Value, settings: &Contracts) -> Result<Self, String> {
        let servers = members(&contract["servers"]);
        let called = |wanted: &[&str]| {
            let is_wanted = |name: &Value| wanted.iter().any(|wanted| word(name).eq_ignore_ascii_case(wanted));
            servers.iter().find(|server| is_wanted(&server["environment"]) || is_wanted(&server["server"]))
        };
        let server = match settings.target.as_deref().filter(|_| servers.len() > 1) {
            Some(target) => Some(called(&[target]).ok_or_else(|| format!("it has no server {}", quoted(target)))?),
            None => called(&PRODUCTION).or(servers.first()),
        };
        let server = server.unwrap_or(&Value::Null);
        let first = |keys: &[&str]| keys.iter().find_map(|key| text(&server[key])).map(String::from);
        let dialect = Dialect::parse(&word(&server["type"])).ok().or(settings.sql.dialect).unwrap_or(Dialect::Generic);
        let (usual_catalog, usual_schema) = dialect_defaults(dialect);
        // In a system without catalogs, a database is a schema.
        let (catalog, schema) = match usual_catalog {
            Some(_) => (None, first(&["schema", "database"])),
            None => (first(&["catalog", "project", "database"]), first(&["schema", "dataset"])),
        };
        let names = settings.sql.names.clone();
        Ok(Self {
            dialect,
            catalog: catalog.or(names.catalog).or(usual_catalog.map(String::from)),
            schema: schema.or(names.schema).or(usual_schema.map(String::from)),
            location: first(&["location"]).filter(|location| location.contains("://")),
        })
    }

    /// With whether a part of it had to be called `default`.
    pub fn table(&self, name: &str) -> Result<(AssetName, bool), String> {
        let known = Defaults { catalog: self.catalog.as_deref(), schema: self.schema.as_deref() };
        if let Some(location) = &self.location {
            let path = ["{model}", "{object}", "{schema}"]
                .iter()
                .fold(location.clone(), |path, mark| path.replace(mark, name));
            return Ok((known.complete(&path)?.asset, false));
        }
        let or_default =
            Defaults { catalog: known.catalog.or(Some("default")), schema: known.schema.or(Some("default")) };
        known.complete(name).map(|name| (name.asset, false)).or_else(|_| Ok((or_default.complete(name)?.asset, true)))
    }
}
