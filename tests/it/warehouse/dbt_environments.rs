//! A project's environments stay apart, whatever reports them and in whichever order.

use serde_json::{Value, json};

use super::import;
use crate::support::*;

/// Defines models as the manifest of one environment does. Each is a name and its schema.
fn define(server: &Server, namespace: &str, models: &[(&str, &str)]) {
    let task = |(name, schema): &(&str, &str)| {
        let flows = json!([{ "inputs": ["db.raw.animals"], "output": format!("db.{schema}.{name}") }]);
        json!({ "namespace": namespace, "name": format!("model.zoo.{name}"), "flows": flows, "at": hour(-9) })
    };
    server.import(json!({ "origin": namespace, "tasks": models.iter().map(task).collect::<Vec<_>>() }));
}

/// As dbt-ol sends it: a FAIL names no output.
fn run_of(model: &str, schema: &str, kind: &str) -> Value {
    let output = json!({ "namespace": DATABASE, "name": format!("db.{schema}.{model}") });
    let outputs = Vec::from_iter((kind != "FAIL").then_some(output));
    let at = if kind == "START" { -2 } else { -1 };
    let input = json!({ "namespace": DATABASE, "name": "db.raw.animals" });
    let mut event = event(kind, &format!("db.{schema}.zoo.{model}.build.run/1"), at, &[input], &outputs);
    event["job"]["facets"] = json!({
        "jobType": { "integration": "DBT", "jobType": "MODEL" },
        "dbt_node": { "unique_id": format!("model.zoo.{model}") },
    });
    event
}

/// Each task as its namespace and name, with the state of its last run.
fn tasks(server: &Server) -> Vec<String> {
    let found = server.query("{ tasks { nodes { namespace name runs(first: 1) { nodes { state } } } } }");
    let shown = |task: &Value| {
        [texts(task, "namespace"), texts(task, "name"), texts(task, "runs.nodes.state")].concat().join(" ")
    };
    let mut tasks: Vec<_> = found["tasks"]["nodes"].as_array().unwrap().iter().map(shown).collect();
    tasks.sort();
    tasks
}

fn health(server: &Server, asset: &str) -> Value {
    server.asset(asset, "health")["health"].clone()
}

#[test]
fn a_dev_runs_failure_stays_in_dev_in_either_order() {
    for kinds in [["START", "FAIL"], ["FAIL", "START"]] {
        let server = Server::start();
        define(&server, "dbt:zoo", &[("diets", "s")]);
        for kind in kinds {
            server.emit(&run_of("diets", "dbt_ann", kind));
        }
        assert_eq!(tasks(&server), ["dbt:zoo model.zoo.diets", "dbt:zoo@db.dbt_ann model.zoo.diets FAILED"]);
        assert_eq!([health(&server, "db.s.diets"), health(&server, "db.dbt_ann.diets")], ["UNKNOWN", "FAILED"]);
    }
}

#[test]
fn a_run_goes_to_the_environment_that_builds_its_table() {
    let server = Server::start();
    define(&server, "dbt:zoo", &[("diets", "dbt_ann")]);
    define(&server, "dbt:zoo@prod", &[("diets", "s")]);
    server.emit(&run_of("diets", "s", "FAIL"));
    server.emit(&run_of("new", "s", "COMPLETE"));
    server.emit(&run_of("draft", "dbt_bo", "COMPLETE"));
    assert_eq!(
        tasks(&server),
        [
            "dbt:zoo model.zoo.diets",
            "dbt:zoo@db.dbt_bo model.zoo.draft SUCCEEDED",
            "dbt:zoo@prod model.zoo.diets FAILED",
            "dbt:zoo@prod model.zoo.new SUCCEEDED",
        ]
    );
    assert_eq!(health(&server, "db.s.diets"), "FAILED");
}

#[test]
fn events_alone_keep_a_project_of_several_schemas_together() {
    let server = Server::start();
    for (model, schema) in [("diets", "s"), ("costs", "s_finance"), ("diets", "dbt_ann")] {
        server.emit(&run_of(model, schema, "COMPLETE"));
    }
    let expected = ["dbt:zoo model.zoo.costs", "dbt:zoo model.zoo.diets", "dbt:zoo@db.dbt_ann model.zoo.diets"];
    assert_eq!(tasks(&server), expected.map(|task| format!("{task} SUCCEEDED")));
}

#[test]
fn a_model_that_moves_has_one_task_again_once_the_manifest_says_so() {
    let server = Server::start();
    define(&server, "dbt:zoo", &[("diets", "s")]);
    server.emit(&run_of("diets", "s_food", "COMPLETE"));
    define(&server, "dbt:zoo", &[("diets", "s_food")]);
    assert_eq!(tasks(&server), ["dbt:zoo model.zoo.diets"]);
    assert_eq!(server.edges(), ["db.raw.animals > db.s_food.diets"]);
}

#[test]
fn the_same_schema_on_another_server_is_another_environment() {
    let server = Server::start();
    define(&server, "dbt:zoo", &[("diets", "s")]);
    server.emit(&run_of("diets", "s", "COMPLETE"));
    for kind in ["FAIL", "START"] {
        let event = run_of("diets", "s", kind).to_string().replace(DATABASE, "postgres://laptop:5432");
        server.emit(&serde_json::from_str(&event.replace("run/1", "run/2")).unwrap());
    }
    let expected = ["dbt:zoo model.zoo.diets SUCCEEDED", "dbt:zoo@laptop_5432/db.s model.zoo.diets FAILED"];
    assert_eq!(tasks(&server), expected);
    assert_eq!(health(&server, "db.s.diets"), "OK");
}

#[test]
fn a_statement_of_a_dev_run_is_under_the_dev_task() {
    let server = Server::start();
    define(&server, "dbt:zoo", &[("diets", "s")]);
    let model = run_of("diets", "dbt_ann", "START");
    server.emit(&model);
    let mut statement = event("FAIL", "model.zoo.diets.sql.1/1", -1, &[], &[]);
    statement["job"]["facets"] = json!({ "jobType": { "integration": "DBT", "jobType": "SQL" } });
    let parent = json!({ "job": { "namespace": "jobs", "name": "model.zoo.diets" }, "run": model["run"] });
    statement["run"]["facets"] = json!({ "parent": parent });
    server.emit(&statement);
    let found = server
        .query(r#"{ task(namespace: "dbt:zoo@db.dbt_ann", name: "model.zoo.diets.sql.1") { parent { namespace } } }"#);
    assert_eq!(found["task"]["parent"]["namespace"], "dbt:zoo@db.dbt_ann");
}

#[test]
fn one_query_log_can_hold_two_environments() {
    let server = Server::start();
    define(&server, "dbt:zoo", &[("diets", "s")]);
    let line = |session: u8, schema: &str| {
        let comment = r#"/* {"app": "dbt", "node_id": "model.zoo.diets"} */"#;
        let hook = "insert into db.audit.log select 1";
        let sql = format!("{comment} {hook}; create table db.{schema}.diets as select food from db.raw.animals");
        format!("2025-03-01 08:00:0{session} UTC [{session}] u@db LOG:  statement: {sql}\n")
    };
    import(&server, "query-log", &(line(1, "dbt_ann") + &line(2, "dbt_bo")), &[]).ok();
    assert_eq!(
        tasks(&server),
        [
            "dbt:zoo model.zoo.diets",
            "dbt:zoo@db.dbt_ann model.zoo.diets SUCCEEDED",
            "dbt:zoo@db.dbt_bo model.zoo.diets SUCCEEDED",
        ]
    );
    assert_eq!(server.asset("db.s.diets", "dataChangedAt")["dataChangedAt"], Value::Null);
}

#[test]
fn a_grant_on_a_project_covers_its_environments() {
    let server =
        Server::configured("[[grant]]\ngroups = [\"dev\"]\nwrite = [\"db.*\"]\ntasks = [\"dbt:zoo\", \"jobs\"]\n");
    define(&server, "dbt:zoo", &[("diets", "s")]);
    let developer = server.member_of(&["dev"]);
    developer.emit(&run_of("diets", "dbt_ann", "COMPLETE"));
    assert_eq!(tasks(&server), ["dbt:zoo model.zoo.diets", "dbt:zoo@db.dbt_ann model.zoo.diets SUCCEEDED"]);
    for namespace in ["dbt:zoo2", "jobs@other"] {
        let refused = developer.attempt_import(json!({ "tasks": [{ "namespace": namespace, "name": "t" }] }));
        assert_contains(&refused.to_string(), "no grant to report tasks");
    }
}

#[test]
fn the_event_of_an_empty_run_is_no_write() {
    let server = Server::start();
    let mut event = run_of("diets", "s", "COMPLETE");
    let query = "select food from (select * from db.raw.animals where false limit 0) _dbt_limit_subq_animals";
    event["job"]["facets"]["sql"] = json!({ "query": query });
    server.emit(&event);
    assert_eq!(server.edges(), ["db.raw.animals > db.s.diets"]);
    assert_eq!(server.asset("db.s.diets", "dataChangedAt")["dataChangedAt"], Value::Null);
}

#[test]
fn the_first_environments_description_of_a_source_stands() {
    let server = Server::start();
    for (origin, description) in [("dbt:zoo", "All animals"), ("dbt:zoo@db.dbt_ann", "A draft")] {
        server
            .import(json!({ "origin": origin, "assets": [{ "name": "db.raw.animals", "description": description }] }));
    }
    assert_eq!(server.asset("db.raw.animals", "description")["description"], "All animals");
}
