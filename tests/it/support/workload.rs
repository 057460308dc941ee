//! Numbered writes of several kinds, each with many records in a schema of its own, so that half of one would show.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Client, event, pluck, texts};

/// The assets, tasks and edges that each kind of write adds.
const ADDS: [[usize; 3]; 3] = [[20, 10, 10], [6, 1, 5], [4, 0, 0]];

fn code(number: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(number as u64);
    std::iter::repeat_with(|| rng.alphanumeric()).take(10_000).collect()
}

fn request(number: usize) -> (&'static str, Value) {
    let name = |object: &str, n: usize| format!("d.w{number}.{object}{n}");
    let import = |input: Value| {
        let document = "mutation($input: GraphImportInput!) { graphImport(input: $input) { revision } }";
        ("/graphql", json!({ "query": document, "variables": { "input": input } }))
    };
    match number % 3 {
        0 => {
            let task = |n| {
                let edge = json!({ "from": name("in", n) + ".c", "to": "c" });
                let flow = json!({ "inputs": [], "output": name("out", n), "columnEdges": [edge] });
                json!({ "name": format!("{number}/{n}"), "code": code(number), "flows": [flow] })
            };
            import(json!({ "tasks": (0..10).map(task).collect::<Vec<_>>() }))
        }
        1 => {
            let tables: Vec<_> =
                (0..6).map(|n| json!({ "namespace": "postgres://db", "name": name("t", n) })).collect();
            ("/api/v1/lineage", event("COMPLETE", &format!("job{number}/1"), 0, &tables[1..], &tables[..1]))
        }
        _ => {
            let asset = |n| json!({ "name": name("t", n), "owners": ["team"], "columns": [{ "name": "c" }] });
            import(json!({ "assets": (0..4).map(asset).collect::<Vec<_>>() }))
        }
    }
}

/// Whether it was acknowledged.
pub fn numbered_write(client: &Client, number: usize) -> bool {
    let (path, body) = request(number);
    client.open(path, &[], Some(body.to_string().as_bytes())).is_ok_and(|mut reply| {
        reply.status() == 201
            || reply.body_mut().read_json::<Value>().is_ok_and(|it| it["data"]["graphImport"]["revision"].is_string())
    })
}

/// The writes that the graph holds, after checking that it holds each of them whole.
#[track_caller]
pub fn whole_writes(client: &Client) -> BTreeSet<usize> {
    let data = client.query(
        "{ catalogs { schemas } assets { totalCount } tasks { totalCount } changes(filter: { kinds: [EDGE_ADDED] }) { totalCount } }",
    );
    let writes: BTreeSet<usize> = texts(&data, "catalogs.schemas").iter().map(|it| it[1..].parse().unwrap()).collect();
    for (place, list) in ["assets", "tasks", "changes"].into_iter().enumerate() {
        assert_eq!(
            data[list]["totalCount"],
            writes.iter().map(|write| ADDS[write % 3][place]).sum::<usize>(),
            "{list}"
        );
    }
    if let Some(last) = writes.iter().rfind(|write| *write % 3 == 0) {
        let producers = client.asset(&format!("d.w{last}.out9"), "producers { nodes { code } }");
        assert!(pluck(&producers, "producers.nodes.code") == [&json!(code(*last))]);
    }
    writes
}

/// All that a reader can tell of the graph and its history, ids and cursors included.
pub fn portrait(client: &Client) -> Value {
    client.query(
        "{ revision
           assets(first: 10000) { nodes { id name kind description owners tags columns { nodes { id name dataType } }
             upstream(depth: 1) { assets { nodes { id } } } } }
           tasks(first: 10000) { nodes { id name code runs { nodes { state startedAt endedAt } } } }
           changes(first: 10000) { nodes { cursor at actor summary } } }",
    )
}
