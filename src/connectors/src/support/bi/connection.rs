//! How a file reaches a database, and what that says of its tables' names.

use std::collections::BTreeMap;
use std::str::FromStr;

use lineage_model::defaults::dialect_defaults;
use lineage_model::{Dialect, Sym, TableName, holds_placeholder, normal_namespace, same_without_case, split_parts};
use serde::{Deserialize, Serialize};

use super::Table;
use crate::support::SqlSettings;

/// What a connection's label stands for: `[DIALECT:]CATALOG[.SCHEMA]`, or `DIALECT:` alone.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct ConnectionSetting {
    text: String,
    pub(crate) dialect: Option<Dialect>,
    pub(crate) parts: Vec<String>,
}

impl FromStr for ConnectionSetting {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (dialect, names) = match text.split_once(':').filter(|(dialect, _)| !dialect.contains('"')) {
            Some((dialect, names)) => (Some(Dialect::parse(dialect)?), names),
            None => (None, text),
        };
        let parts = if names.is_empty() && dialect.is_some() { Vec::new() } else { split_parts(names)? };
        if parts.len() > 2 || parts.iter().any(|part| part.is_empty()) {
            return Err("a connection is CATALOG or CATALOG.SCHEMA, with DIALECT: in front if need be".into());
        }
        Ok(Self { text: text.into(), dialect, parts: parts.into_iter().map(String::from).collect() })
    }
}

impl TryFrom<String> for ConnectionSetting {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<ConnectionSetting> for String {
    fn from(setting: ConnectionSetting) -> Self {
        setting.text
    }
}

/// For what the files do not say.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct ConnectionSettings {
    #[serde(flatten)]
    pub sql: SqlSettings,
    /// By label.
    pub connections: BTreeMap<String, ConnectionSetting>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Connection {
    pub dialect: Option<Dialect>,
    /// The names by which a setting may mean it: its own, its DSN, its host.
    pub labels: Vec<String>,
    /// With its port, if it has one.
    pub host: Option<String>,
    pub catalog: Option<String>,
    pub schema: Option<String>,
}

/// Not what a template leaves blank, nor what is worked out only at a refresh.
fn known(text: &str) -> Option<String> {
    Some(text.trim()).filter(|text| !text.is_empty() && !holds_placeholder(text)).map(String::from)
}

fn is_guid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && text.bytes().all(|c| c == b'-' || c.is_ascii_hexdigit())
}

/// From any spelling of a driver's or a connector's name, such as `{PostgreSQL Unicode}` or `azure_sqldb`.
pub fn dialect_of_driver(driver: &str) -> Option<Dialect> {
    const WORDS: [(&str, Dialect); 22] = [
        ("snowflake", Dialect::Snowflake),
        ("redshift", Dialect::Redshift),
        ("postgres", Dialect::Postgres),
        ("greenplum", Dialect::Postgres),
        ("bigquery", Dialect::Bigquery),
        ("databricks", Dialect::Databricks),
        ("spark", Dialect::Spark),
        ("hive", Dialect::Hive),
        ("mysql", Dialect::Mysql),
        ("mariadb", Dialect::Mysql),
        ("sqlserver", Dialect::Mssql),
        ("azuresql", Dialect::Mssql),
        ("sqlncli", Dialect::Mssql),
        ("oledbsql", Dialect::Mssql),
        ("sqloledb", Dialect::Mssql),
        ("sqlclient", Dialect::Mssql),
        ("oracle", Dialect::Oracle),
        ("clickhouse", Dialect::Clickhouse),
        ("duckdb", Dialect::Duckdb),
        ("trino", Dialect::Trino),
        ("presto", Dialect::Trino),
        ("athena", Dialect::Trino),
    ];
    let driver = driver.to_lowercase().replace([' ', '_'], "");
    WORDS.iter().find(|(word, _)| driver.contains(word)).map(|(_, dialect)| *dialect)
}

impl Connection {
    pub fn new(dialect: Option<Dialect>, host: &str) -> Self {
        let host = known(host);
        Self { dialect, labels: Vec::from_iter(host.clone()), host, ..Self::default() }
    }

    pub fn labelled(mut self, label: &str) -> Self {
        self.labels.splice(0..0, known(label));
        self
    }

    /// From `key=value;…`, as ODBC and OLE DB write it. Nothing of its login is kept.
    pub fn from_text(text: &str) -> Self {
        let value = |keys: &[&str]| {
            let pairs = text.split(';').filter_map(|pair| pair.split_once('='));
            let mut wanted = pairs.filter(|(key, _)| keys.iter().any(|own| key.trim().eq_ignore_ascii_case(own)));
            wanted.next().map_or("", |(_, value)| value.trim().trim_matches(['{', '}', '"', '\'']))
        };
        let host = match (value(&["server", "host", "servername", "data source"]), value(&["port"])) {
            (host, port) if host.is_empty() || port.is_empty() => host.to_owned(),
            (host, port) => format!("{host}:{port}"),
        };
        let dsn = if text.contains('=') { value(&["dsn"]) } else { text };
        let connection = Self::new(dialect_of_driver(value(&["driver", "provider"])), &host).labelled(dsn);
        connection.in_database(value(&["database", "db", "initial catalog", "catalog"])).in_schema(value(&["schema"]))
    }

    /// In MySQL and the like, a database is what we call a schema.
    pub fn has_two_levels(&self) -> bool {
        self.dialect.is_some_and(|dialect| dialect_defaults(dialect).0.is_some())
    }

    pub fn in_database(self, database: &str) -> Self {
        match known(database) {
            // Fabric gives a lakehouse's id, where all other tools give its name.
            Some(id) if is_guid(&id) => self.labelled(&id),
            Some(database) if self.has_two_levels() => Self { schema: Some(database), ..self },
            database => Self { catalog: database.or(self.catalog), ..self },
        }
    }

    pub fn in_schema(self, schema: &str) -> Self {
        Self { schema: known(schema).or(self.schema), ..self }
    }

    /// The file's own word counts first, then the setting for its label, then those for all.
    pub fn with_settings(self, settings: &ConnectionSettings) -> Self {
        let is_meant = |label: &str| self.labels.iter().any(|own| same_without_case(own, label));
        let own = settings.connections.iter().find(|(label, _)| is_meant(label)).map(|(_, setting)| setting);
        let part = |position: usize| own.and_then(|own| own.parts.get(position).cloned());
        Self {
            dialect: self.dialect.or(own.and_then(|own| own.dialect)).or(settings.sql.dialect),
            // A catalog that a person names is the graph's name for it already.
            host: self.host.filter(|_| self.catalog.is_some() || part(0).is_none()),
            catalog: self.catalog.or(part(0)).or_else(|| settings.sql.names.catalog.clone()),
            schema: self.schema.or(part(1)).or_else(|| settings.sql.names.schema.clone()),
            labels: self.labels,
        }
    }

    /// The table that these one to three parts name.
    pub fn table(&self, parts: &[&str]) -> Option<Table> {
        let mut parts = parts.iter().rev().map(|part| known(part));
        let name = parts.next()??;
        let (usual_catalog, usual_schema) = self.dialect.map(dialect_defaults).unwrap_or_default();
        let schema = parts.next().flatten();
        let catalog = parts.next().flatten();
        let schema = schema.as_deref().or(self.schema.as_deref()).or(usual_schema);
        let catalog = catalog.as_deref().or(self.catalog.as_deref()).or(usual_catalog);
        let name = TableName { catalog: catalog.map(Sym::new), schema: schema.map(Sym::new), name: Sym::new(&name) };
        Some(Table { name, server: self.server() })
    }

    /// BigQuery has no servers: no two of its projects have one name.
    pub fn server(&self) -> Option<Sym> {
        let platform = self.dialect.filter(|dialect| !matches!(dialect, Dialect::Generic | Dialect::Bigquery))?;
        let host = self.host.as_deref()?;
        let host = host.rsplit(['@']).next()?.trim_start_matches("tcp:").trim_start_matches("https://");
        let host = host.split(['/', ';']).next()?.replace(',', ":");
        let host = if matches!(&*host, "." | "(local)") { "localhost" } else { &host };
        Some(Sym::new(&normal_namespace(&format!("{}://{host}", platform.name()))))
    }
}
