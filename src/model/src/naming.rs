//! The settings that decide which names are the same asset, and which are no asset at all.

use std::borrow::Cow;

use minicbor::{Decode, Encode};
use serde::{Deserialize, Deserializer};

use super::{AssetName, Parts, Pattern, Sym, is_broker, is_file_system, same_without_case, without_secrets};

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
    /// The first part of its assets' names.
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

const SYSTEM_SCHEMAS: [&str; 5] = ["information_schema", "pg_catalog", "pg_toast", "performance_schema", "sys"];
const SYSTEM_CATALOG_SCHEMAS: [(&str, &str); 9] = [
    ("snowflake", "account_usage"),
    ("snowflake", "organization_usage"),
    ("mysql", "mysql"),
    ("clickhouse", "system"),
    ("system", "access"),
    ("system", "billing"),
    ("system", "query"),
    ("system", "runtime"),
    ("system", "metadata"),
];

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

    /// The name without its partitions, and with dated or sharded names folded into one.
    pub fn normal<'a>(&'a self, name: &'a AssetName) -> Cow<'a, AssetName> {
        let name = without_partitions(name).map_or(Cow::Borrowed(name), Cow::Owned);
        let rename = self.renames.iter().find(|rename| self.matches(&rename.from, &name.parts()));
        rename.map_or(name, |rename| Cow::Borrowed(&rename.to))
    }

    /// System catalogs, dbt's inlined models, and whatever `ignore` names.
    pub fn leaves_out(&self, name: &AssetName) -> bool {
        let parts = name.parts();
        let is = |part: &str, known: &str| part.eq_ignore_ascii_case(known);
        let is_system = SYSTEM_SCHEMAS.iter().any(|schema| is(&parts.schema, schema))
            || SYSTEM_CATALOG_SCHEMAS
                .iter()
                .any(|(catalog, schema)| is(&parts.catalog, catalog) && is(&parts.schema, schema));
        (is_system && !name.is_path())
            || parts.object.get(..12).is_some_and(|start| is(start, "__dbt__cte__"))
            || self.ignore.iter().any(|pattern| !pattern.names_columns() && self.matches(pattern, &parts))
    }

    pub fn matches(&self, pattern: &Pattern, name: &Parts<'_>) -> bool {
        pattern.matches_asset(name, self.keeps_case(&name.catalog))
    }
}

fn without_partitions(name: &AssetName) -> Option<AssetName> {
    if !name.is_path() {
        return None;
    }
    let parts = name.parts();
    let path = unpartitioned(&parts.object);
    (path.len() < parts.object.len()).then(|| Parts { object: path.into(), ..parts.clone() }.join().ok()).flatten()
}

/// A path without its trailing `key=value` segments.
pub fn unpartitioned(path: &str) -> &str {
    let mut path = path.trim_end_matches('/');
    while let Some((folder, last)) = path.rsplit_once('/')
        && last.find('=').is_some_and(|at| at > 0)
    {
        path = folder;
    }
    path
}

/// Whether a name still holds `${name}` or `{{ name }}`, or has a part that is a `$variable`.
/// Such a name is a gap, not an asset.
pub fn holds_placeholder(name: &str) -> bool {
    name.contains("${") || name.contains("{{") || name.starts_with('$') || name.contains(".$")
}

/// A namespace in the one spelling that identifies its server: no credentials, parameters or trailing slash, one
/// name for all loopback hosts, and the usual port spelled out. A path, which may name a database, is kept.
pub fn normal_namespace(namespace: &str) -> String {
    const PORTS: [(&str, &str); 6] = [
        ("postgres", "5432"),
        ("mysql", "3306"),
        ("mssql", "1433"),
        ("oracle", "1521"),
        ("redshift", "5439"),
        ("hive", "9083"),
    ];
    let namespace = without_secrets(namespace.trim());
    let Some((scheme, rest)) = namespace.strip_prefix("jdbc:").unwrap_or(&namespace).split_once("://") else {
        return namespace.into_owned();
    };
    let scheme = match scheme.to_ascii_lowercase().as_str() {
        "postgresql" => "postgres".into(),
        "sqlserver" => "mssql".into(),
        "s3a" | "s3n" => "s3".into(),
        "gcs" => "gs".into(),
        "abfs" => "abfss".into(),
        "wasb" => "wasbs".into(),
        "unitycatalog" => "databricks".into(),
        other => other.to_owned(),
    };
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let authority = authority.to_ascii_lowercase();
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => (host, Some(port)),
        _ => (authority.as_str(), PORTS.iter().find(|(known, _)| *known == scheme).map(|(_, port)| *port)),
    };
    let host = if is_loopback_host(host) { "localhost" } else { host };
    let port = port.map(|port| format!(":{port}")).unwrap_or_default();
    format!("{scheme}://{host}{port}{}", path.trim_end_matches('/'))
}

pub fn is_loopback_url(url: &str) -> bool {
    url::Url::parse(url).is_ok_and(|url| url.host_str().is_some_and(is_loopback_host))
}

/// A name or an address, without a port.
pub fn is_loopback_host(host: &str) -> bool {
    let host = host.trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost")
        || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
}
