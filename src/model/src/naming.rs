//! The settings that decide which names are the same asset, and which are no asset at all.

use std::borrow::Cow;

use minicbor::{Decode, Encode};
use serde::{Deserialize, Deserializer};

use super::{AssetName, Parts, Pattern, Sym, is_broker, is_file_system, kafka_cluster, same_without_case, whole_of};

#[derive(Clone, Debug, Default)]
pub struct Naming {
    pub ignore: Vec<Pattern>,
    pub renames: Vec<Rename>,
    pub catalogs: Vec<CatalogSetting>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rename {
    /// A pattern, such as `"ga.export.events_*"`.
    pub from: Pattern,
    /// The one name that they get, such as `"ga.export.events"`.
    #[serde(deserialize_with = "asset_name")]
    pub to: AssetName,
}

fn asset_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<AssetName, D::Error> {
    AssetName::parse(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CatalogSetting {
    /// The first part of its assets' names. For a Kafka cluster, the second.
    pub name: String,
    /// Its servers as OpenLineage names them, each optionally followed by `/database`.
    #[serde(default)]
    pub namespaces: Vec<String>,
    /// Whether names that differ only in case are different tables.
    #[serde(default)]
    pub case_sensitive: bool,
}

/// The server that first reported a catalog, and so keeps its plain name.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct CatalogOwner {
    #[n(0)]
    pub server: Sym,
    #[n(1)]
    pub database: Sym,
}

/// What no platform lets a user name a schema.
const SYSTEM_SCHEMAS: [&str; 3] = ["information_schema", "pg_catalog", "pg_toast"];
/// A platform, a catalog or `*` for any, and the schemas that the platform keeps there for itself.
const PLATFORM_SCHEMAS: [(&str, &str, &[&str]); 9] = [
    ("clickhouse", "*", &["system"]),
    ("crate", "*", &["sys"]),
    ("databricks", "system", &["access", "billing", "compute", "lakeflow", "query"]),
    ("hive", "*", &["sys"]),
    ("mssql", "*", &["sys"]),
    ("mysql", "*", &["mysql", "performance_schema", "sys"]),
    ("oracle", "*", &["sys"]),
    ("snowflake", "snowflake", &["account_usage", "organization_usage"]),
    ("trino", "system", &["jdbc", "metadata", "runtime"]),
];
/// What engines call a catalog that has a name of its own.
const CATALOG_SYNONYMS: [(&str, &str); 3] =
    [("awsdatacatalog", "glue"), ("hive_metastore", "hive"), ("spark_catalog", "hive")];

/// Whether the name lies in a schema of the platform's own. `sys` is SQL Server's, and anyone's in PostgreSQL.
pub fn is_system(platform: &str, name: &Parts<'_>) -> bool {
    let platform = if platform == "fabric-warehouse" { "mssql" } else { platform };
    PLATFORM_SCHEMAS.iter().any(|(own, catalog, schemas)| {
        own.eq_ignore_ascii_case(platform)
            && (*catalog == "*" || catalog.eq_ignore_ascii_case(&name.catalog))
            && schemas.iter().any(|schema| schema.eq_ignore_ascii_case(&name.schema))
    })
}

/// `hive` for `spark_catalog`.
pub fn usual_catalog(catalog: &str) -> &str {
    CATALOG_SYNONYMS.iter().find(|(other, _)| other.eq_ignore_ascii_case(catalog)).map_or(catalog, |(_, usual)| usual)
}

/// The name that every tool's spelling comes to, whatever the settings.
pub fn usual_name(name: &AssetName) -> Cow<'_, AssetName> {
    let name = respelled(name).map_or(Cow::Borrowed(name), Cow::Owned);
    whole_of(&name).map_or(name, Cow::Owned)
}

pub(crate) fn respelled(name: &AssetName) -> Option<AssetName> {
    let catalog = name.first_part();
    if usual_catalog(catalog) == catalog && !matches!(catalog, "dbfs" | "file" | "kafka") {
        return None;
    }
    let parts = name.parts();
    let respelled = match (catalog, &*parts.schema) {
        // Databricks mounts its volumes and its file system on each machine.
        ("dbfs", "default") if parts.object.starts_with("Volumes/") => {
            AssetName::new("file", "localhost", &format!("/{}", parts.object))
        }
        ("file", "localhost") => AssetName::new("dbfs", "default", parts.object.strip_prefix("/dbfs/")?),
        ("kafka", host) => AssetName::new(catalog, kafka_cluster(host), &parts.object),
        _ => Parts { catalog: usual_catalog(catalog).into(), ..parts.clone() }.join(),
    };
    respelled.ok().filter(|respelled| respelled != name)
}

impl Naming {
    pub fn keeps_case(&self, catalog: &str) -> bool {
        is_file_system(catalog)
            || is_broker(catalog)
            || self.catalogs.iter().any(|setting| setting.case_sensitive && same_without_case(&setting.name, catalog))
    }

    pub fn same(&self, a: &AssetName, b: &AssetName) -> bool {
        if a == b {
            return true;
        }
        if !same_without_case(a.as_str(), b.as_str()) {
            return false;
        }
        let a = a.parts();
        let b = b.parts();
        !self.keeps_case(&a.catalog) || (a.schema == b.schema && a.object == b.object)
    }

    /// The name that a `[[rename]]` gives, or else the usual one.
    pub fn normal<'a>(&'a self, name: &'a AssetName) -> Cow<'a, AssetName> {
        let usual = usual_name(name);
        match self.rename_of(name).or_else(|| self.rename_of(&usual)) {
            Some(rename) => Cow::Borrowed(&rename.to),
            None if self.renames.iter().any(|rename| self.same(&rename.to, name)) => Cow::Borrowed(name),
            None => usual,
        }
    }

    fn rename_of(&self, name: &AssetName) -> Option<&Rename> {
        self.renames.iter().find(|rename| self.matches(&rename.from, &name.parts()))
    }

    /// Whether it names one partition or shard of an asset, and so cannot speak for the others.
    pub fn is_part(&self, name: &AssetName) -> bool {
        let is_one_of_many = self.rename_of(name).map(|rename| rename.from.literal_parts().len() < 3);
        is_one_of_many.unwrap_or_else(|| whole_of(name).is_some()) && !self.same(&self.normal(name), name)
    }

    /// System catalogs, BigQuery's cached results, dbt's inlined models, and whatever `ignore` names.
    pub fn leaves_out(&self, name: &AssetName) -> bool {
        let parts = name.parts();
        let is = |part: &str, known: &str| part.eq_ignore_ascii_case(known);
        // Where a catalog is named after its platform, the name tells which that is.
        let is_own = SYSTEM_SCHEMAS.iter().any(|schema| is(&parts.schema, schema))
            || is_system(usual_catalog(&parts.catalog), &parts);
        let is_hash = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        (is_own && !name.is_path())
            || (parts.object.starts_with("anon") && parts.schema.strip_prefix('_').is_some_and(is_hash))
            || parts.object.get(..12).is_some_and(|start| is(start, "__dbt__cte__"))
            || self.ignore.iter().any(|pattern| !pattern.names_columns() && self.matches(pattern, &parts))
    }

    pub fn matches(&self, pattern: &Pattern, name: &Parts<'_>) -> bool {
        pattern.matches_asset(name, self.keeps_case(&name.catalog))
    }
}

/// Whether a name still holds `${name}` or `{{ name }}`, or has a part that is a `$variable`.
/// Such a name is a gap, not an asset.
pub fn holds_placeholder(name: &str) -> bool {
    name.contains("${") || name.contains("{{") || name.starts_with('$') || name.contains(".$")
}
