//! On random graphs, where all that a viewer may not see has `secret` in its name.

use fastrand::Rng;
use serde_json::{Value, json};

use super::ago;
use crate::support::*;

const NODES: usize = 15;
const GRANT: &str = "[[grant]]\ngroups = [\"some\"]\nread = [\"db.open.*\"]\ndeny = [\"*.*.*.secret\"]\ncode = true";

const EVERY_ANSWER: &str = "query($past: Moment!) {
  assets { nodes { ...answers } }
  past: assets(asOf: $past) { nodes { ...answers } }
  diff(from: 0, first: 1000) { nodes { ...change } }
  recent: diff(from: $past, first: 1000) { nodes { ...change } }
  unhealthy { nodes { name } }
  popularAssets { nodes { name } } popularColumns { nodes { fullName usage { readers { user } } } }
  unusedAssets { nodes { name } } unusedColumns { nodes { fullName } }
  uncheckedAssets { nodes { asset { name } reports { nodes { name } } } }
  workflows: overview(by: WORKFLOW) { ...overview } dashboards: overview(by: DASHBOARD) { ...overview }
  domains: overview(by: DOMAIN) { ...overview } schemas: overview(by: SCHEMA) { ...overview }
}
fragment answers on Asset {
  impact { ...impact } qualityChecks { name column } usage { readers { user } }
  rootCauses(first: 100) { summary asset { name } task { name } run { error } path { ...path } }
  columns { nodes { impact { ...impact } audit { tasks { nodes { name } } changes { nodes { ...change } } } } }
}
fragment impact on Impact {
  owners tasks { nodes { name } } gaps { nodes { message } }
  affected { nodes { asset { name } columns { name } path { ...path } } }
}
fragment path on Path { assetEdges { from { name } to { name } } columnEdges { from { fullName } to { fullName } } }
fragment change on Change { summary assetName fromName taskName differences { what before after } }
fragment overview on Overview { groups { nodes { key name assets { nodes { name } } } } groupEdges { nodes { from { name } to { name } } } }";

fn name(node: usize) -> String {
    format!("db.{}.n{node:02}", if node % 3 == 2 { "secret" } else { "open" })
}

fn describe(node: usize, rng: &mut Rng, hours: i64) -> Value {
    let own = name(node);
    let at = ago(hours);
    let column = rng.choice(["c", "secret"]).unwrap();
    let inputs: Vec<_> = (0..rng.usize(..3)).map(|_| name(rng.usize(..NODES))).collect();
    let edges =
        inputs.iter().skip(rng.usize(..2)).map(|input| json!({ "from": format!("{input}.{column}"), "to": "c" }));
    let task = json!({ "name": format!("make {own}") });
    json!({
        "assets": [{
            "name": own, "at": at, "owners": [own], "domain": own, "tier": rng.choice(["CORE", "STANDARD"]),
            "kind": rng.choice(["TABLE", "TABLE", "CHART", "DASHBOARD"]), "columnsComplete": true,
            "columns": [{ "name": "c" }, { "name": "secret", "dataType": format!("type{hours}") }],
            "qualityChecks": if rng.bool() { json!([]) } else { json!([{ "name": format!("{column} is set"), "column": column, "passed": rng.u8(..4) > 0 }]) },
        }],
        "tasks": [{
            "name": task["name"], "at": at, "owners": [format!("runs {own}")], "code": format!("code {hours}"), "parent": { "name": format!("flow of {own}") },
            "flows": [{ "inputs": inputs, "output": own, "columnEdges": edges.collect::<Vec<_>>() }],
        }],
        "runs": [{ "task": task, "runId": at, "at": at, "state": if rng.u8(..6) == 0 { "FAILED" } else { "SUCCEEDED" }, "error": inputs.join(" ") }],
        "usage": if rng.bool() { json!([]) } else { json!([{ "asset": own, "user": own, "reads": [{ "count": 3 }, { "column": column, "count": 3 }] }]) },
    })
}

#[test]
fn a_restricted_viewers_answers_name_nothing_hidden_and_keep_their_verdicts() {
    for seed in 0..5 {
        let server = Server::configured(GRANT);
        let mut rng = Rng::with_seed(seed);
        let mut past = String::new();
        for hours in [30, 5] {
            past = server.revision();
            (0..NODES).for_each(|node| _ = server.import(describe(node, &mut rng, hours)));
        }
        let viewer = server.member_of(&["some"]);
        let answers = |client: &Client| client.query_with(EVERY_ANSWER, json!({ "past": past })).to_string();
        assert!(answers(&server).contains("secret"), "seed {seed} tests too little");
        let seen = answers(&viewer);
        let leak = seen.find("secret").map(|at| &seen[at.saturating_sub(200)..]);
        assert_eq!(leak.map(|text| text.chars().take(300).collect::<String>()), None, "seed {seed}");

        let verdicts = r#"{ assets(filter: { pattern: "db.open.*" }) { nodes { name health } } unusedAssets(filter: { pattern: "db.open.*" }) { nodes { name } } }"#;
        assert_eq!(viewer.query(verdicts), server.query(verdicts), "seed {seed}");
        let reach = viewer
            .query("{ assets { nodes { impact { assets { totalCount } } downstream { assets { totalCount } } } } }");
        assert_eq!(
            texts(&reach, "assets.nodes.impact.assets.totalCount"),
            texts(&reach, "assets.nodes.downstream.assets.totalCount")
        );
    }
}
