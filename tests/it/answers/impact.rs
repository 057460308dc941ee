use serde_json::json;

use super::link;
use crate::support::*;

#[test]
fn core_and_heavily_used_assets_come_first_with_their_owners() {
    let server = Server::start();
    link(&server, "a>plain a>minor plain>busy busy>core plain>board");
    server.import(json!({
        "assets": [
            { "name": "db.s.a", "owners": ["self"] },
            { "name": "db.s.core", "tier": "CORE", "owners": ["zoe"] },
            { "name": "db.s.minor", "tier": "EDGE", "owners": ["abe", "Zoe"] },
            { "name": "db.s.board", "kind": "DASHBOARD" },
        ],
        "tasks": [{ "name": "export", "owners": ["ops"], "flows": [{ "inputs": ["db.s.minor"] }] }],
        "usage": [{ "asset": "db.s.busy", "reads": [{ "count": 500 }] }],
    }));
    let found =
        server.asset("db.s.a", "impact { owners tasks { totalCount } assets { edges { depth node { object } } } }");
    assert_eq!(texts(&found, "impact.assets.edges.node.object"), ["core", "busy", "board", "plain", "minor"]);
    assert_eq!(texts(&found, "impact.assets.edges.depth"), ["3", "2", "2", "1", "1"]);
    assert_eq!(texts(&found, "impact.owners"), ["zoe", "abe", "ops"]);
    assert_eq!(found["impact"]["tasks"]["totalCount"], 6);

    // Among many other tasks, the owners are found another way.
    let other = |n| json!({ "name": format!("other{n}"), "owners": ["others"], "flows": [{ "inputs": ["db.s.far"] }] });
    for count in [1, 100] {
        server.import(json!({ "tasks": (0..count).map(other).collect::<Vec<_>>() }));
        assert_eq!(texts(&server.asset("db.s.a", "impact { owners }"), "impact.owners"), ["zoe", "abe", "ops"]);
    }
}

#[test]
fn a_star_that_is_not_expanded_may_pass_any_column_on() {
    let server = Server::start();
    server.import(json!({ "assets": [{ "name": "db.s.a", "columns": [{ "name": "x" }, { "name": "y" }] }] }));
    server.define("star", "create table s.b as select x as z, * from s.a");
    let found = server.asset("db.s.a", r#"column(name: "y") { impact { assets { nodes { name } } } }"#);
    assert_eq!(texts(&found, "column.impact.assets.nodes.name"), ["db.s.b"]);
}

#[test]
fn a_column_affects_who_filters_on_it_and_all_beyond_a_gap() {
    let server = Server::start();
    server.define("source", "create table s.a (x int, y int)");
    server.define("filters", "create table s.filtered as select y from s.a where x > 0");
    server.define("ignores", "create table s.other as select y from s.a");
    link(&server, "filtered>board board>wall other>elsewhere");
    let path = "path { assetEdges { to { object } } columnEdges { to { name } } }";
    let found = server.asset(
        "db.s.a",
        &format!("column(name: \"x\") {{ impact {{ tasks {{ nodes {{ name }} }} affected {{ nodes {{ asset {{ object }} columns {{ name }} {path} }} }} }} }}"),
    );
    let affected = pluck(&found, "column.impact.affected.nodes");
    assert_eq!(texts(&found, "column.impact.affected.nodes.asset.object"), ["filtered", "board", "wall"]);
    assert_eq!(texts(&found, "column.impact.affected.nodes.columns.name"), ["y"]);
    assert_eq!(texts(affected[2], "path.assetEdges.to.object"), ["filtered", "board", "wall"]);
    assert_eq!(texts(affected[2], "path.columnEdges.to.name"), ["y"]);
    assert_eq!(
        texts(&found, "column.impact.tasks.nodes.name"),
        ["filters", "db.s.filtered to db.s.board", "db.s.board to db.s.wall"]
    );
}

#[test]
fn two_versions_of_a_model_differ_in_training_data_and_features() {
    let server = Server::start();
    server.import(json!({ "modelVersions": [
        { "model": "ml.p.m", "version": "1", "features": ["db.s.a.kept", "db.s.old.gone", "db.s.old.moved"] },
        { "model": "ml.p.m", "version": "2", "features": ["db.s.a.kept", "db.s.new.fresh", "db.s.new.moved"] },
    ] }));
    let lists = ["addedTrainingData", "removedTrainingData", "addedFeatures", "removedFeatures", "changedFeatures"];
    let selection = lists.map(|list| format!("{list} {{ name }}")).join(" ");
    let found =
        server.query(&format!("{{ model(name: \"ml.p.m\") {{ compare(from: \"1\", to: \"2\") {{ {selection} }} }} }}"));
    let names = lists.map(|list| texts(&found, &format!("model.compare.{list}.name")).join(" "));
    assert_eq!(names, ["db.s.new", "db.s.old", "fresh", "gone", "moved"]);
}

#[test]
fn a_column_affects_a_dashboard_that_shows_it_and_has_no_columns() {
    let server = Server::start();
    server.define("source", "create table s.chart (shown int, other int)");
    let flow =
        json!({ "inputs": [], "output": "db.s.board", "columnEdges": [{ "from": "db.s.chart.shown", "to": "*" }] });
    server.import(json!({ "tasks": [{ "name": "board", "flows": [flow] }] }));
    link(&server, "board>mail");
    let affected = |column: &str| {
        let selection = "impact { affected { nodes { path { assetEdges { to { object } } } } } }";
        let found = server.asset("db.s.chart", &format!("column(name: {column:?}) {{ {selection} }}"));
        texts(&found, "column.impact.affected.nodes.path.assetEdges.to.object")
    };
    assert_eq!(affected("shown"), ["board", "board", "mail"]);
    assert_eq!(affected("other"), [""; 0]);
}
