//! Where a dataset's tables are. A database's `database_name` is only a label, so its URI is what tells.

use lineage_model::datasets::has_two_levels;
use lineage_model::defaults::dialect_defaults;
use lineage_model::{AssetName, Dialect, normal_namespace};
use serde_json::Value;
use url::Url;

use crate::support::SqlSettings;
use crate::support::json::text;

/// A server, and a database on it by its catalog and, in a system that has none, its schema.
pub type Place = (String, String, Option<String>);

pub struct Database {
    pub dialect: Dialect,
    pub catalog: Option<String>,
    pub schema: Option<String>,
    server: Option<String>,
}

impl Database {
    /// The dataset's own word counts first, then its database's URI, then the settings.
    pub fn of(dataset: &Value, database: Option<&Value>, settings: &SqlSettings) -> Self {
        let uri = database.and_then(|database| text(&database["sqlalchemy_uri"]));
        let backend = uri.and_then(|uri| uri.split(['+', ':']).next()).or(text(&dataset["database"]["backend"]));
        let dialect = backend.map(|backend| backend.replace("clickhousedb", "clickhouse"));
        let known = dialect.as_ref().and_then(|name| Dialect::parse(name).ok());
        let is_athena = backend == Some("awsathena");
        let platform =
            known.filter(|_| !is_athena).map(|dialect| dialect.name().to_owned()).or(dialect).unwrap_or_default();
        let dialect = known.or(settings.dialect).unwrap_or(Dialect::Generic);
        // A driver's name may hold an underscore, which a URL's scheme may not.
        let uri = uri.and_then(|uri| Url::parse(&format!("db://{}", uri.split_once("://")?.1)).ok());
        let (catalog, schema) = uri.as_ref().map(|uri| named_in(uri, dialect, is_athena)).unwrap_or_default();
        let (usual_catalog, usual_schema) = dialect_defaults(dialect);
        let usual_catalog = if is_athena { Some("awsdatacatalog") } else { usual_catalog };
        let choose = |key: &str, in_uri: Option<String>, otherwise: Option<&str>| {
            text(&dataset[key]).map(String::from).or(in_uri).or(otherwise.map(String::from))
        };
        Self {
            dialect,
            catalog: choose("catalog", catalog, settings.names.catalog.as_deref().or(usual_catalog)),
            schema: choose("schema", schema, settings.names.schema.as_deref().or(usual_schema)),
            // BigQuery's host is a project, whose name no other has.
            server: uri.filter(|_| dialect != Dialect::Bigquery).and_then(|uri| {
                let port = uri.port().map(|port| format!(":{port}")).unwrap_or_default();
                Some(normal_namespace(&format!("{platform}://{}{port}", uri.host_str()?)))
            }),
        }
    }

    pub fn place(&self) -> Option<Place> {
        let is_shared = self.catalog.as_deref().is_some_and(|catalog| lineage_model::usual_catalog(catalog) != catalog);
        let schema = self.schema.clone().filter(|_| is_shared || has_two_levels(self.dialect.name()));
        Some((self.server.clone()?, self.catalog.clone()?, schema))
    }

    pub fn table(&self, name: &str) -> Result<AssetName, String> {
        AssetName::new(self.catalog.as_deref().unwrap_or("default"), self.schema.as_deref().unwrap_or("default"), name)
    }

    pub fn doubt(&self) -> Option<String> {
        const DOUBT: &str = "a dataset's catalog or schema is not known, so it is named `default`; give them with --catalog and --schema";
        (self.catalog.is_none() || self.schema.is_none()).then(|| DOUBT.into())
    }
}

/// The catalog and the schema that a SQLAlchemy URI names.
fn named_in(uri: &Url, dialect: Dialect, is_athena: bool) -> (Option<String>, Option<String>) {
    let decoded = |part: &str| percent_encoding::percent_decode_str(part).decode_utf8_lossy().into_owned();
    let mut path = uri.path().split('/').filter(|part| !part.is_empty()).map(decoded);
    let parameter = |name: &str| uri.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned());
    match dialect {
        _ if is_athena => (parameter("catalog_name"), path.next()),
        Dialect::Sqlite => (None, None),
        Dialect::Duckdb => (path.next_back().and_then(|file| file.split('.').next().map(String::from)), None),
        Dialect::Mysql | Dialect::Clickhouse | Dialect::Hive | Dialect::Spark | Dialect::Teradata => {
            (None, path.next())
        }
        Dialect::Bigquery => (uri.host_str().map(String::from), path.next()),
        Dialect::Databricks => (parameter("catalog"), parameter("schema").or(path.next())),
        _ => (path.next(), path.next()),
    }
}
