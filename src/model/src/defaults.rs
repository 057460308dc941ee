//! Completing the names that people and tools write with fewer than three parts, and writing names into SQL.

use super::datasets;
use crate::{AssetName, Dialect, FullName, quoted, split_parts};

#[derive(Clone, Copy, Default)]
pub struct Defaults<'a> {
    pub catalog: Option<&'a str>,
    pub schema: Option<&'a str>,
}

impl Defaults<'_> {
    /// An asset or a column; a URL or an absolute path is a file.
    pub fn complete(&self, text: &str) -> Result<FullName, String> {
        if is_location(text) {
            return Ok(FullName { asset: datasets::location(text)?.name, column: None });
        }
        let text = if text.contains('"') { text.to_owned() } else { text.replace('`', "\"") };
        let needed = |what: &str| format!("{} has no {what}; give one with --{what}", quoted(&text));
        let catalog = || self.catalog.ok_or_else(|| needed("catalog"));
        let asset = match split_parts(&text).as_deref() {
            Ok([object]) => AssetName::new(catalog()?, self.schema.ok_or_else(|| needed("schema"))?, object),
            Ok([schema, object]) => AssetName::new(catalog()?, schema, object),
            _ => return FullName::parse(&text),
        };
        Ok(FullName { asset: asset?, column: None })
    }
}

/// A relative path is not one: it means another file to each who writes it.
pub fn is_location(text: &str) -> bool {
    let has_scheme = text.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(['.', '"', ' ']));
    has_scheme || text.starts_with('/') || text.starts_with("dbfs:/")
}

/// One part of a name, quoted as the dialect quotes it.
pub fn identifier(part: &str, dialect: Dialect) -> String {
    match dialect {
        Dialect::Mysql | Dialect::Bigquery | Dialect::Databricks | Dialect::Spark | Dialect::Hive | Dialect::Flink => {
            format!("`{}`", part.replace('`', "``"))
        }
        _ => format!("\"{}\"", part.replace('"', "\"\"")),
    }
}

/// What a dialect takes for a name's missing catalog and schema.
pub fn dialect_defaults(dialect: Dialect) -> (Option<&'static str>, Option<&'static str>) {
    match dialect {
        Dialect::Postgres | Dialect::Redshift | Dialect::Snowflake => (None, Some("public")),
        Dialect::Mssql => (None, Some("dbo")),
        Dialect::Duckdb => (None, Some("main")),
        Dialect::Sqlite => (Some("sqlite"), Some("main")),
        Dialect::Mysql => (Some("mysql"), None),
        Dialect::Clickhouse => (Some("clickhouse"), Some("default")),
        Dialect::Hive | Dialect::Spark => (Some("hive"), Some("default")),
        Dialect::Teradata => (Some("teradata"), None),
        Dialect::Flink => (Some("default_catalog"), Some("default_database")),
        Dialect::Databricks => (None, Some("default")),
        Dialect::Generic | Dialect::Bigquery | Dialect::Trino | Dialect::Oracle => (None, None),
    }
}
