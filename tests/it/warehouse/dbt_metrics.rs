//! Metrics' column lineage, from the same definitions as the connector's golden case.

use serde_json::Value;

use super::import;
use crate::support::*;

fn manifest() -> String {
    std::fs::read_to_string(repository("fixtures/connectors/dbt/metrics/input/manifest.json")).unwrap()
}

/// The columns one step upstream of a metric, each with `~` before it if it only picks rows.
fn sources(server: &Server, metric: &str) -> Vec<String> {
    let selection = "upstream(depth: 1, indirect: $indirect) { columns { nodes { fullName } } }";
    let document = format!(
        r#"query($indirect: Boolean!) {{ column(name: "dbt.shop_metrics.{metric}.{metric}") {{ {selection} }} }}"#
    );
    let [direct, all] = [false, true].map(|indirect| {
        let found = server.query_with(&document, serde_json::json!({ "indirect": indirect }));
        texts(&found, "column.upstream.columns.nodes.fullName")
    });
    let shown = |name: &String| {
        let short = name.splitn(3, '.').last().unwrap();
        if direct.contains(name) { short.to_owned() } else { format!("~{short}") }
    };
    let mut shown: Vec<_> = all.iter().map(shown).collect();
    shown.sort();
    shown
}

#[test]
fn each_type_of_metric_is_traced_in_every_dialect() {
    let cases: &[(&str, &[&str])] = &[
        ("gross", &["orders.amount"]),
        ("net", &["orders.amount", "orders.rebate", "~orders.status"]),
        ("northern", &["orders.amount", "~customers.id", "~customers.region", "~orders.customer_id"]),
        ("rebates", &["gross.gross", "net.net"]),
        ("paid_share", &["gross.gross", "~orders.status"]),
        ("weekly", &["orders.amount", "~orders.ordered_at"]),
        ("returning", &["orders.id", "~orders.customer_id", "~orders.ordered_at"]),
        ("buyers", &["orders.customer_id", "~gross.gross"]),
    ];
    for adapter in ["postgres", "snowflake", "bigquery", "databricks", "sqlserver", "clickhouse"] {
        let server = Server::start();
        import(&server, "dbt", &manifest().replace("postgres", adapter), &[]).ok();
        for (metric, expected) in cases {
            assert_eq!(sources(&server, metric), *expected, "{metric} on {adapter}");
        }
    }
}

#[test]
fn a_fork_says_why_two_metrics_differ() {
    let server = Server::start();
    import(&server, "dbt", &manifest(), &[]).ok();
    let fork = server.query(
        r#"{ fork(left: "dbt.shop_metrics.gross.gross", right: "dbt.shop_metrics.net.net") {
            points { fullName } left { steps { expression } } right { steps { expression } }
        } }"#,
    );
    let expressions = |side: &str| {
        let steps = pluck(&fork, &format!("fork.{side}.steps.expression"));
        steps.into_iter().filter_map(Value::as_str).map(String::from).collect::<Vec<_>>()
    };
    assert_eq!(texts(&fork, "fork.points.fullName"), ["db.s.orders.amount"]);
    assert_eq!(expressions("left"), ["sum(amount)"]);
    assert_eq!(expressions("right"), ["status = 'paid'", "sum(amount - rebate)"]);
}
