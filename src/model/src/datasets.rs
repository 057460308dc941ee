//! From a platform's own way of naming data to `catalog.schema.object`.

use crate::{
    AssetKind, AssetName, Reported, Server, Sym, UNITY_CATALOG, is_broker, is_file_system, normal_namespace, redact,
    without_secrets,
};

pub struct Dataset {
    pub name: Reported,
    pub platform: Option<Sym>,
    /// Where the name alone would imply another.
    pub kind: Option<AssetKind>,
    /// For a file, its URL.
    pub location: Option<String>,
}

/// An OpenLineage namespace, taken apart.
struct Address<'a> {
    /// Empty for free text.
    scheme: &'a str,
    authority: &'a str,
    path: &'a str,
}

impl<'a> Address<'a> {
    fn of(namespace: &'a str) -> Self {
        match namespace.split_once("://") {
            Some((scheme, rest)) => {
                let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
                Self { scheme, authority, path }
            }
            None => match namespace.split_once(':').unwrap_or((namespace, "")) {
                (scheme @ ("file" | "dbfs" | "hdfs"), path) => Self { scheme, authority: "", path },
                (scheme @ ("bigquery" | "pubsub"), "") => Self { scheme, authority: "", path: "" },
                (UNITY_CATALOG, "") => Self { scheme: "databricks", authority: "", path: "" },
                _ if namespace.starts_with("arn:aws:glue:") => Self { scheme: "glue", authority: namespace, path: "" },
                _ => Self { scheme: "", authority: "", path: "" },
            },
        }
    }

    /// Of a list of brokers, the first.
    fn host(&self) -> &'a str {
        let first = self.authority.split(',').next().unwrap_or_default();
        match first
            .rsplit_once(':')
            .filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()))
            .map_or(first, |(host, _)| host)
        {
            "" if self.scheme == "file" => "localhost",
            "" => "default",
            host => host,
        }
    }
}

pub fn dataset(namespace: &str, name: &str) -> Result<Dataset, String> {
    dataset_with_parts(namespace, name, None)
}

/// `parts` is the name already split, for names whose parts hold dots.
pub fn dataset_with_parts(namespace: &str, name: &str, parts: Option<Vec<&str>>) -> Result<Dataset, String> {
    if namespace.trim().is_empty() || name.trim().is_empty() {
        return Err("a dataset needs a namespace and a name".into());
    }
    // A signed URL differs each time in its other parameters too.
    let name = &*if redact(name) == name { name.into() } else { without_secrets(name) };
    let namespace = normal_namespace(namespace);
    let address = Address::of(&namespace);
    let Address { scheme, authority, .. } = address;
    let platform = (!scheme.is_empty()).then(|| Sym::new(scheme));
    let kind = matches!(scheme, "elasticsearch" | "opensearch").then_some(AssetKind::Index);
    let (name, location) = if is_file_system(scheme) {
        let path = segments(&address, name);
        // A local path keeps its root; elsewhere the bucket or host is the root.
        let is_rooted = path.is_empty() || (scheme == "file" && (name.starts_with('/') || !address.path.is_empty()));
        let object = if is_rooted { format!("/{path}") } else { path.clone() };
        (AssetName::new(scheme, address.host(), &object)?.into(), Some(format!("{scheme}://{authority}/{path}")))
    } else if is_broker(scheme) || kind.is_some() {
        let in_project =
            name.strip_prefix("topic:").and_then(|rest| rest.split_once(':')).filter(|_| scheme == "pubsub");
        let (schema, object) = in_project.unwrap_or((address.host(), name));
        let server = (scheme == "kafka").then(|| Server { namespace: Sym::new(&namespace), two_level: true });
        (Reported { name: AssetName::new(scheme, schema, object)?, server }, None)
    } else if is_path_on_host(&address, name) {
        let path = format!("/{}", segments(&address, name));
        (AssetName::new(scheme, address.host(), &path)?.into(), Some(format!("{scheme}://{authority}{path}")))
    } else {
        (table(&namespace, &address, parts.unwrap_or_else(|| split_table(scheme, name)))?, None)
    };
    Ok(Dataset { name, platform, kind, location })
}

/// The namespace's path and the name, as one.
fn segments(address: &Address<'_>, name: &str) -> String {
    let both = [address.path.trim_matches('/'), name.trim_matches('/')];
    both.into_iter().filter(|segment| !segment.is_empty()).collect::<Vec<_>>().join("/")
}

/// A web address, or a path in a store that is not known by name. Its dots separate nothing.
fn is_path_on_host(address: &Address<'_>, name: &str) -> bool {
    let starts_as_path =
        name.split('.').next().is_some_and(|first| first.contains('/') && !first.starts_with(['"', '`', '[']));
    matches!(address.scheme, "http" | "https") || (starts_as_path && !matches!(address.scheme, "" | "glue"))
}

/// What the `catalog` facet says of a table's catalog.
#[derive(Clone, Copy, Default)]
pub struct Catalog<'a> {
    /// Such as `iceberg`.
    pub framework: &'a str,
    /// Such as `rest`.
    pub kind: &'a str,
    /// A location, or the name by which a REST server knows the catalog.
    pub warehouse: &'a str,
}

/// What a `symlinks` facet calls a table. `of` is the dataset that has the facet.
pub fn linked_table(namespace: &str, name: &str, of: &Dataset, catalog: Catalog<'_>) -> Result<Dataset, String> {
    let normal = normal_namespace(namespace);
    let address = Address::of(&normal);
    let in_catalog = |catalog: &str| {
        // Iceberg's namespaces nest.
        let (schema, table) = name.rsplit_once('.').unwrap_or(("default", name));
        AssetName::new(catalog, schema.trim_matches('`'), table.trim_matches('`'))
    };
    let (name, platform) = if is_file_system(address.scheme) {
        // Athena and Snowflake call a table's location a table.
        if name.contains('/') || !(of.name.name.is_path() || name.contains('.')) {
            return dataset(namespace, if name.is_empty() { "/" } else { name });
        }
        let hive = Address { scheme: "hive", authority: "", path: "" };
        let name = table("", &hive, split_table("hive", name))?.name;
        // Databricks gives whichever folder the table's own lies in.
        let server = warehouse_of(&name, &address, of).filter(|_| catalog.framework != "delta");
        (Reported { name, server }, None)
    } else if !matches!(address.scheme, "http" | "https") {
        return dataset(namespace, name);
    } else if !catalog.warehouse.is_empty() && !catalog.warehouse.contains(['/', ':']) {
        let is_unity = address.path.contains(UNITY_CATALOG);
        let namespace = if is_unity { format!("databricks://{}", address.authority) } else { normal.clone() };
        let server = Server { namespace: Sym::new(&normal_namespace(&namespace)), two_level: false };
        (Reported { name: in_catalog(catalog.warehouse)?, server: Some(server) }, Some("iceberg".into()))
    } else {
        // A REST server has a catalog for each warehouse. To Nessie a warehouse is only where new tables go.
        let warehouse = normal_namespace(catalog.warehouse);
        let warehouse = warehouse.split_once("://").filter(|_| catalog.kind == "rest");
        let namespace = warehouse.map_or(normal.clone(), |(_, warehouse)| format!("{normal}/{warehouse}"));
        let server = Server { namespace: Sym::new(&namespace), two_level: true };
        (Reported { name: in_catalog("iceberg")?, server: Some(server) }, Some("iceberg".into()))
    };
    Ok(Dataset { name, platform, kind: None, location: None })
}

/// The folder, if the table lies where a warehouse there would put it.
fn warehouse_of(table: &AssetName, folder: &Address<'_>, files: &Dataset) -> Option<Server> {
    let namespace = format!("{}://{}/{}", folder.scheme, folder.authority, folder.path.trim_matches('/'));
    let namespace = namespace.trim_end_matches('/');
    let below = files.location.as_ref()?.strip_prefix(namespace)?.strip_prefix('/')?;
    let schema = below.rsplit_once('/').map_or("default", |(schema, _)| schema.trim_end_matches(".db"));
    let is_warehouse = schema.eq_ignore_ascii_case(&table.parts().schema);
    is_warehouse.then(|| Server { namespace: Sym::new(namespace), two_level: true })
}

/// A URL, a local path, or a warehouse's `@stage/path`.
pub fn location(location: &str) -> Result<Reported, String> {
    if let Some(stage) = location.strip_prefix('@') {
        let (stage, path) = stage.split_once('/').unwrap_or((stage, ""));
        let path = Some(path.trim_matches('/')).filter(|path| !path.is_empty());
        return Ok(AssetName::new("stage", &stage.to_lowercase(), path.unwrap_or("/"))?.into());
    }
    let location = without_secrets(location);
    let root =
        location.find("://").map(|at| location[at + 3..].find('/').map_or(location.len(), |slash| at + 3 + slash));
    let (namespace, path) = match root.or_else(|| location.starts_with("dbfs:").then_some(5)) {
        Some(root) => location.split_at(root),
        None => ("file", &*location),
    };
    let path = if path.is_empty() { "/" } else { path };
    match Address::of(&normal_namespace(namespace)) {
        address if is_file_system(address.scheme) => Ok(dataset(namespace, path)?.name),
        address => Ok(AssetName::new(address.scheme, address.host(), path)?.into()),
    }
}

fn split_table<'a>(scheme: &str, name: &'a str) -> Vec<&'a str> {
    if let Some(rest) = name.strip_prefix("table/").filter(|_| scheme == "glue") {
        return rest.splitn(2, '/').collect();
    }
    let mut in_quotes = false;
    let is_separator = |c: char| {
        in_quotes = if c == '[' || c == ']' { c == '[' } else { in_quotes ^ (c == '"' || c == '`') };
        c == '.' && !in_quotes
    };
    let parts: Vec<_> = name.splitn(3, is_separator).map(|part| part.trim_matches(['"', '`', '[', ']'])).collect();
    // A path under a free-text namespace has dots that separate nothing.
    if parts.contains(&"") || (scheme.is_empty() && name.contains('/')) { vec![name] } else { parts }
}

/// Its tables are named `database.table`.
pub fn has_two_levels(platform: &str) -> bool {
    matches!(platform, "mysql" | "hive" | "clickhouse" | "teradata" | "cassandra" | "mongodb")
}

fn table(namespace: &str, address: &Address<'_>, parts: Vec<&str>) -> Result<Reported, String> {
    // DuckDB's and SQLite's path is the server; elsewhere it names a database.
    let path_is_server = matches!(address.scheme, "duckdb" | "sqlite");
    let database = Some(address.path).filter(|path| !path.is_empty() && !path_is_server);
    let server =
        database.and_then(|path| namespace.strip_suffix(path)).map_or(namespace, |server| server.trim_end_matches('/'));
    let platform = match address.scheme {
        "" => namespace,
        "spark" => "hive",
        scheme => scheme,
    };
    let (catalog, schema, object, two_level) = match (parts.as_slice(), database) {
        ([catalog, schema, object], _) => (*catalog, *schema, *object, false),
        ([schema, object], Some(database)) if !has_two_levels(platform) => (database, *schema, *object, false),
        ([schema, object], _) => (platform, *schema, *object, true),
        ([object], database) => (platform, database.unwrap_or("default"), *object, true),
        _ => return Err("a table's name has one, two or three parts".into()),
    };
    let has_host =
        address.scheme.is_empty() || !address.authority.is_empty() || (path_is_server && !address.path.is_empty());
    Ok(Reported {
        name: AssetName::new(catalog, schema, object)?,
        server: has_host.then(|| Server { namespace: server.into(), two_level }),
    })
}
