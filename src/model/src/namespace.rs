//! The addresses of servers, which each tool spells in its own way.

use super::without_secrets;

/// A scheme's usual port, then the ports of the same server's other protocols.
const PORTS: [(&str, &[&str]); 17] = [
    ("cassandra", &["9042"]),
    ("clickhouse", &["8123", "8443", "9000", "9440"]),
    ("crate", &["5432", "4200"]),
    ("db2", &["50000", "6789"]),
    ("fabric-warehouse", &["1433"]),
    ("hive", &["9083", "10000", "10001"]),
    ("kafka", &["9092"]),
    ("milvus", &["19530"]),
    ("mongodb", &["27017"]),
    ("mssql", &["1433"]),
    ("mysql", &["3306"]),
    ("oceanbase", &["2881"]),
    ("oracle", &["1521"]),
    ("postgres", &["5432"]),
    ("redshift", &["5439"]),
    ("teradata", &["1025"]),
    ("trino", &["8080", "443"]),
];

/// What Spark on Databricks calls the Unity Catalog of whichever workspace it runs in.
pub const UNITY_CATALOG: &str = "unity-catalog";

/// A namespace in the one spelling that identifies its server: no credentials, parameters or trailing slash, one
/// name for all loopback hosts, and the usual port spelled out. A path, which may name a database, is kept.
pub fn normal_namespace(namespace: &str) -> String {
    let namespace = without_secrets(namespace.trim());
    let Some((scheme, rest)) = namespace.strip_prefix("jdbc:").unwrap_or(&namespace).split_once("://") else {
        return namespace.into_owned();
    };
    let scheme = scheme.to_ascii_lowercase();
    let scheme = match scheme.as_str() {
        "postgresql" => "postgres",
        "sqlserver" => "mssql",
        "s3a" | "s3n" => "s3",
        "gcs" => "gs",
        "abfs" => "abfss",
        "wasb" => "wasbs",
        "unitycatalog" => "databricks",
        other => other,
    };
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let authority = authority.to_ascii_lowercase();
    let authority = match scheme {
        "kafka" => authority.split(',').map(|it| normal_authority(scheme, it.trim())).collect::<Vec<_>>().join(","),
        _ => normal_authority(scheme, &authority),
    };
    format!("{scheme}://{authority}{}", path.trim_end_matches('/'))
}

fn normal_authority(scheme: &str, authority: &str) -> String {
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => (host, Some(port)),
        _ => (authority, None),
    };
    let usual = PORTS.iter().find(|(known, _)| *known == scheme).map_or(&[][..], |(_, ports)| ports);
    let port = match (scheme, port) {
        ("snowflake" | "databricks" | "awsathena", Some("443")) => None,
        // Each port is another way to sign in to the same cluster.
        ("kafka", _) if is_managed_kafka(host) => usual.first().copied(),
        (_, Some(port)) if !usual.contains(&port) => Some(port),
        _ => usual.first().copied(),
    };
    let host = match scheme {
        _ if is_loopback_host(host) => "localhost".into(),
        "redshift" => redshift_cluster(host),
        "snowflake" => snowflake_account(host),
        "kafka" => kafka_cluster(host).into(),
        _ => host.into(),
    };
    port.map(|port| format!("{host}:{port}")).unwrap_or(host)
}

/// dbt gives the endpoint, `dw.abc123.eu-west-1.redshift.amazonaws.com`, and Airflow `dw.eu-west-1`.
fn redshift_cluster(host: &str) -> String {
    match host.split('.').collect::<Vec<_>>()[..] {
        [cluster, _, region, "redshift" | "redshift-serverless", "amazonaws", "com", ..] => {
            format!("{cluster}.{region}")
        }
        _ => host.into(),
    }
}

/// `org-account`, or a locator with its region and cloud as OpenLineage's producers complete it.
fn snowflake_account(host: &str) -> String {
    let account = host.strip_suffix(".snowflakecomputing.com").unwrap_or(host);
    let account = account.strip_suffix(".privatelink").unwrap_or(account);
    match account.split('.').collect::<Vec<_>>()[..] {
        [name, ..] if name.contains('-') => name.replace('_', "-"),
        [locator] | [locator, "us-west-2"] | [locator, "us-west-2", "aws"] => format!("{locator}.us-west-1.aws"),
        [locator, region] => format!("{locator}.{region}.aws"),
        _ => account.into(),
    }
}

fn is_managed_kafka(host: &str) -> bool {
    host.contains(".kafka.") && host.ends_with(".amazonaws.com")
}

/// Amazon MSK names a cluster's brokers `b-1.CLUSTER`, `b-2.CLUSTER` and so on.
pub fn kafka_cluster(host: &str) -> &str {
    let broker = host.split_once('.').filter(|(broker, _)| broker.starts_with("b-") && is_managed_kafka(host));
    broker.map_or(host, |(_, cluster)| cluster)
}

/// Whether two namespaces in their normal form can be one server. Athena tells the region of its Glue catalog, but not
/// the account.
pub fn is_same_server(a: &str, b: &str) -> bool {
    let reads = |athena: &str, glue: &str| {
        let region = athena.strip_prefix("awsathena://athena.").and_then(|rest| rest.split('.').next());
        region.is_some() && region == glue.strip_prefix("arn:aws:glue:").and_then(|rest| rest.split(':').next())
    };
    a == b || reads(a, b) || reads(b, a)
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
