//! Pipelines as people run them: staging tables, renames, parallel runs, streams, and names that change each run.

mod junk;
mod runs;
mod staging;

use serde_json::{Value, json};

use crate::support::*;

fn changed(name: &str, change: &str) -> Value {
    with_facet(table(name), "lifecycleStateChange", json!({ "lifecycleStateChange": change }))
}

fn renamed(from: &str, to: &str) -> Value {
    let facet = json!({ "lifecycleStateChange": "RENAME", "previousIdentifier": table(from) });
    with_facet(table(to), "lifecycleStateChange", facet)
}

/// A run that copies the column `x`.
fn copy(run: &str, at: i64, from: &str, to: &str) -> Value {
    event("COMPLETE", run, at, &[table(from)], &[copy_of(to, &[(&format!("{from}.x"), "x")])])
}

fn drop_table(run: &str, at: i64, name: &str) -> Value {
    event("COMPLETE", run, at, &[], &[changed(name, "DROP")])
}

fn short(edges: Vec<String>) -> String {
    edges.iter().map(|edge| edge.replace("db.s.", "").replace(' ', "")).collect::<Vec<_>>().join(" ")
}

fn emit_all(server: &Server, events: &[Value]) {
    let reply = server.post("/api/v1/lineage/batch", &json!(events)).json();
    assert_eq!(reply["failed_events"], json!([]));
}

/// The events give these edges, as `a>b c>d`, in their own order, in the reverse and in a seeded one.
#[track_caller]
fn assert_edges(events: &[Value], expected: &str) -> Server {
    let mut shuffled = events.to_vec();
    fastrand::Rng::with_seed(7).shuffle(&mut shuffled);
    let orders = [shuffled, events.iter().rev().cloned().collect(), events.to_vec()];
    let servers = orders.map(|order| {
        let server = Server::start();
        emit_all(&server, &order);
        let runs: Vec<_> =
            order.iter().map(|event| format!("{} {}", event["eventType"], event["run"]["runId"])).collect();
        assert_eq!(short(server.edges()), expected, "{runs:?}");
        server
    });
    let [.., in_order] = servers;
    in_order
}
