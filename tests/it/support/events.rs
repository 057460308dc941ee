//! OpenLineage events, written briefly.

use serde_json::{Value, json};

pub const DATABASE: &str = "postgres://db1:5432";

/// So many hours into 2025.
pub fn hour(hours: i64) -> String {
    chrono::DateTime::from_timestamp(1_735_689_600 + hours * 3_600, 0)
        .unwrap()
        .to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}

/// The present hour, as `hour` takes it.
pub fn this_hour() -> i64 {
    (chrono::Utc::now().timestamp() - 1_735_689_600) / 3_600
}

/// The table `db.s.NAME`.
pub fn table(name: &str) -> Value {
    json!({ "namespace": DATABASE, "name": format!("db.s.{name}") })
}

pub fn with_facet(mut owner: Value, name: &str, facet: Value) -> Value {
    owner["facets"][name] = facet;
    owner
}

/// A table whose columns are copies: each pair is a `table.column` and its copy.
pub fn copy_of(name: &str, columns: &[(&str, &str)]) -> Value {
    let mut fields = json!({});
    for (from, to) in columns {
        let (source, field) = from.split_once('.').unwrap();
        fields[to] =
            json!({ "inputFields": [{ "namespace": DATABASE, "name": format!("db.s.{source}"), "field": field }] });
    }
    with_facet(table(name), "columnLineage", json!({ "fields": fields }))
}

/// An event of `run`, which is written `job/id`, in the namespace `jobs`.
pub fn event(kind: &str, run: &str, at: i64, inputs: &[Value], outputs: &[Value]) -> Value {
    let job = run.split('/').next().unwrap();
    json!({
        "eventType": kind, "eventTime": hour(at), "producer": "https://example.com/tests",
        "run": { "runId": run }, "job": { "namespace": "jobs", "name": job }, "inputs": inputs, "outputs": outputs,
    })
}

/// The same, of tables that have no facets.
pub fn plain_event(kind: &str, run: &str, at: i64, inputs: &[&str], outputs: &[&str]) -> Value {
    let tables = |names: &[&str]| names.iter().map(|name| table(name)).collect::<Vec<_>>();
    event(kind, run, at, &tables(inputs), &tables(outputs))
}

pub fn dataset_event(at: i64, dataset: Value) -> Value {
    json!({ "eventTime": hour(at), "producer": "https://example.com/tests", "dataset": dataset })
}
