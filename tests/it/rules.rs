//! What a report does to the graph.

use serde_json::{Value, json};

use crate::support::*;

fn edges(arrows: &[&str]) -> Vec<String> {
    arrows.iter().map(|arrow| format!("db.s.{}", arrow.replace(" > ", " > db.s."))).collect()
}

/// Each case is events as `(type, job/run, hour, inputs, outputs)`, and the edges that they leave in either order.
#[test]
fn runs_decide_flows() {
    type Event = (&'static str, &'static str, i64, &'static [&'static str], &'static [&'static str]);
    let cases: &[(&str, &[Event], &[&str])] = &[
        (
            "an empty end erases nothing",
            &[("START", "j/1", 1, &["a"], &["x"]), ("COMPLETE", "j/1", 2, &[], &[])],
            &["a > x"],
        ),
        (
            "a run is the union of its events",
            &[("START", "j/1", 1, &["a"], &[]), ("COMPLETE", "j/1", 2, &["b"], &["x"])],
            &["a > x", "b > x"],
        ),
        (
            "the newest success replaces",
            &[("COMPLETE", "j/1", 1, &["a"], &["x"]), ("COMPLETE", "j/2", 2, &["b"], &["x"])],
            &["b > x"],
        ),
        (
            "a later failure adds",
            &[("COMPLETE", "j/1", 1, &["a"], &["x"]), ("FAIL", "j/2", 2, &["b"], &["x"])],
            &["a > x", "b > x"],
        ),
        (
            "a success ends an earlier failure's",
            &[("FAIL", "j/1", 1, &["a"], &["x"]), ("COMPLETE", "j/2", 2, &["b"], &["x"])],
            &["b > x"],
        ),
        (
            "a stream never ends",
            &[("RUNNING", "j/1", 1, &["a"], &["x"]), ("OTHER", "j/1", 2, &["b"], &[])],
            &["a > x", "b > x"],
        ),
        (
            "each output has its own newest run",
            &[("COMPLETE", "j/1", 1, &["a"], &["x"]), ("COMPLETE", "j/2", 2, &["b"], &["y"])],
            &["a > x", "b > y"],
        ),
        (
            "a run without datasets changes nothing",
            &[("COMPLETE", "j/1", 1, &["a"], &["x"]), ("COMPLETE", "j/2", 2000, &[], &[])],
            &["a > x"],
        ),
        (
            "a flow outlasts 99 days without it",
            &[("COMPLETE", "j/1", 0, &["a"], &["x"]), ("COMPLETE", "j/2", 2376, &["b"], &["y"])],
            &["a > x", "b > y"],
        ),
        (
            "but not 101",
            &[("COMPLETE", "j/1", 0, &["a"], &["x"]), ("COMPLETE", "j/2", 2424, &["b"], &["y"])],
            &["b > y"],
        ),
        (
            "unless its task only fails",
            &[("COMPLETE", "j/1", 0, &["a"], &["x"]), ("FAIL", "j/2", 2424, &["b"], &["y"])],
            &["a > x", "b > y"],
        ),
        ("a table can feed itself", &[("COMPLETE", "j/1", 1, &["a", "x"], &["x"])], &["a > x", "x > x"]),
    ];
    let forwards = Server::start();
    let backwards = Server::start();
    for (number, (case, events, expected)) in cases.iter().enumerate() {
        let own =
            |text: String| text.replace("db.s.", &format!("db.s{number}.")).replace("\"j\"", &format!("\"j{number}\""));
        let events = events
            .iter()
            .map(|(kind, run, at, inputs, outputs)| own(plain_event(kind, run, *at, inputs, outputs).to_string()));
        let events: Vec<Value> = events.map(|event| event.parse().unwrap()).collect();
        for event in events.iter() {
            forwards.emit(event);
        }
        for event in events.iter().rev() {
            backwards.emit(event);
        }
        for server in [&forwards, &backwards] {
            let found: Vec<_> =
                server.edges().into_iter().filter(|edge| edge.starts_with(&format!("db.s{number}."))).collect();
            assert_eq!(found, edges(expected).into_iter().map(own).collect::<Vec<_>>(), "{case}");
        }
    }
}

#[test]
fn runs_add_up_where_configured_and_each_keeps_its_own_datasets() {
    let latest = Server::start();
    let adding = Server::configured(r#"accumulate = ["jobs"]"#);
    for server in [&latest, &adding] {
        server.emit(&plain_event("COMPLETE", "j/1", 1, &["a"], &["x"]));
        server.emit(&plain_event("COMPLETE", "j/2", 2, &["b"], &["x"]));
        let runs =
            server.query(r#"{ task(namespace: "jobs", name: "j") { runs { nodes { inputs { nodes { name } } } } } }"#);
        assert_eq!(texts(&runs, "task.runs.nodes.inputs.nodes.name"), ["db.s.b", "db.s.a"]);
    }
    assert_eq!(latest.edges(), edges(&["b > x"]));
    assert_eq!(adding.edges(), edges(&["a > x", "b > x"]));
}

#[test]
fn a_late_start_changes_neither_the_end_nor_the_first_start() {
    let server = Server::start();
    for (kind, at) in [("COMPLETE", 3), ("START", 1), ("START", 2), ("START", 4)] {
        server.emit(&plain_event(kind, "j/1", at, &["a"], &["x"]));
    }
    let task = server
        .query(r#"{ task(namespace: "jobs", name: "j") { runs { totalCount } lastRun { state startedAt endedAt } } }"#);
    assert_eq!(
        task["task"],
        json!({ "runs": { "totalCount": 1 }, "lastRun": { "state": "SUCCEEDED", "startedAt": hour(1), "endedAt": hour(3) } })
    );
}

#[test]
fn an_unchanged_rerun_adds_a_run_and_no_change() {
    let server = Server::start();
    let run = |id: &str, at| {
        server.emit(&plain_event("START", id, at, &["a", "b"], &[]));
        server.emit(&plain_event("RUNNING", id, at + 1, &["a", "b"], &["x", "y"]));
        server.emit(&event(
            "COMPLETE",
            id,
            at + 2,
            &[],
            &[copy_of("x", &[("a.id", "id")]), copy_of("y", &[("b.id", "id")])],
        ));
    };
    run("j/1", 0);
    let before = server.revision();
    run("j/1", 0);
    assert_eq!(server.revision(), before, "a repeat writes nothing");
    run("j/2", 24);
    assert_eq!(server.changes_after(&before), [""; 0]);
    assert_eq!(server.edges(), edges(&["a > x", "b > y"]));
    assert_eq!(
        server.asset("db.s.x", "dataChangedAt producers { nodes { runs { totalCount } } }"),
        json!({ "dataChangedAt": hour(26), "producers": { "nodes": [{ "runs": { "totalCount": 2 } }] } })
    );
}

#[test]
fn a_definition_replaces_its_own_origin_and_no_other() {
    let server = Server::start();
    let define = |origin: &str, input: &str| {
        server.import(json!({ "origin": origin, "tasks": [{ "namespace": "jobs", "name": "j", "flows": [{ "inputs": [input], "output": "db.s.x" }] }] }))
    };
    server.emit(&plain_event("COMPLETE", "j/1", 1, &["a"], &["x"]));
    define("bi:one", "db.s.a");
    let edge = server.asset(
        "db.s.x",
        "upstream { assets { totalCount } assetEdges { totalCount nodes { flows { nodes { origin } } } } }",
    );
    assert_eq!(texts(&edge, "upstream.assetEdges.nodes.flows.nodes.origin"), ["bi:one", "openlineage"]);
    assert_eq!(
        (&edge["upstream"]["assets"]["totalCount"], &edge["upstream"]["assetEdges"]["totalCount"]),
        (&json!(1), &json!(1))
    );

    define("bi:one", "db.s.b");
    assert_eq!(server.edges(), edges(&["a > x", "b > x"]));
    let before = server.revision();
    define("bi:one", "db.s.c");
    assert_eq!(server.edges(), edges(&["a > x", "c > x"]));
    assert_eq!(
        server.changes_after(&before),
        ["db.s.c was added", "db.s.b no longer feeds db.s.x", "db.s.c now feeds db.s.x", "db.s.b was removed"]
    );
}

#[test]
fn a_manifest_silences_dbts_events_whichever_comes_first() {
    let manifest = json!({ "origin": "dbt:shop", "tasks": [{ "namespace": "dbt:shop", "name": "model.shop.x", "flows": [{ "inputs": ["db.s.a"], "output": "db.s.x" }] }] });
    let mut run = plain_event("COMPLETE", "db.s.shop.x.build.run/1", 1, &["phantom"], &["x"]);
    run["job"]["facets"] =
        json!({ "dbt_node": { "unique_id": "model.shop.x" }, "jobType": { "integration": "DBT", "jobType": "MODEL" } });
    for manifest_first in [true, false] {
        let server = Server::start();
        (!manifest_first).then(|| server.emit(&run));
        server.import(manifest.clone());
        manifest_first.then(|| server.emit(&run));
        assert_eq!(server.assets(), ["db.s.a", "db.s.x"]);
        assert_eq!(
            texts(&server.query("{ tasks { nodes { lastRun { state } } } }"), "tasks.nodes.lastRun.state"),
            ["SUCCEEDED"]
        );
    }
}

#[test]
fn an_older_report_revives_nothing() {
    let server = Server::start();
    let define = |input: &str, at| {
        server.import(json!({ "tasks": [{ "name": "t", "at": hour(at), "description": input, "flows": [{ "inputs": [input], "output": "db.s.x" }] }] }))
    };
    define("db.s.new", 2);
    define("db.s.old", 1);
    assert_eq!(server.edges(), edges(&["new > x"]));
    assert_eq!(server.query(r#"{ task(name: "t") { description } }"#)["task"]["description"], "db.s.new");
    server.write(r#"taskDelete(name: "t")"#);
    define("db.s.new", 3);
    assert_eq!(server.assets(), [""; 0]);

    server.emit(&plain_event("COMPLETE", "j/1", 1, &["a"], &["y"]));
    server.write(r#"assetDelete(name: "db.s.a")"#);
    server.emit(&plain_event("COMPLETE", "j/2", 2, &["a"], &["y"]));
    assert_eq!(server.assets(), ["db.s.y"]);
    server.link(&[("db.s.a", "db.s.y")]);
    assert_eq!(server.edges(), edges(&["a > y"]), "a newer report does");
}

#[test]
fn what_is_dated_in_the_future_can_still_be_deleted_and_stated_again() {
    let server = Server::start();
    server.emit(&plain_event("COMPLETE", "j/1", this_hour() + 14, &["a", "b"], &["x"]));
    server.write(r#"assetDelete(name: "db.s.a")"#);
    assert_eq!(server.edges(), edges(&["b > x"]));
    server.write(r#"taskDelete(namespace: "jobs", name: "j")"#);
    assert_eq!(server.assets(), [""; 0]);

    for description in ["first", "second"] {
        server.write(&format!(r#"assetUpsert(input: {{ name: "db.s.a", description: "{description}" }})"#));
        assert_eq!(server.asset("db.s.a", "description")["description"], description);
    }
    for (namespace, output) in [("jobs", "y"), ("jobs", "z"), ("other", "z")] {
        let flows = json!([{ "inputs": ["db.s.a"], "output": format!("db.s.{output}") }]);
        server.import(json!({ "tasks": [{ "namespace": namespace, "name": "j", "flows": flows }] }));
        assert_eq!(server.edges(), edges(&[&format!("a > {output}")]));
    }
    assert_eq!(server.asset("db.s.a", "consumers { totalCount }")["consumers"]["totalCount"], 2);
}

#[test]
fn a_person_wins_over_a_definition_and_that_over_an_observation() {
    let server = Server::start();
    let details = || server.asset("db.s.x", "description tags owners");
    let observe = |at, text: &str| {
        let documented = with_facet(table("x"), "documentation", json!({ "description": text }));
        server.emit(&dataset_event(
            at,
            with_facet(documented, "tags", json!({ "tags": [{ "key": "env", "value": "prod" }] })),
        ));
    };
    observe(1, "observed");
    server.import(
        json!({ "assets": [{ "name": "db.s.x", "description": "defined", "tags": ["gold"], "owners": ["team-a"] }] }),
    );
    observe(this_hour() + 2, "observed again");
    assert_eq!(details(), json!({ "description": "defined", "tags": ["env:prod", "gold"], "owners": ["team-a"] }));
    server.write(r#"assetUpsert(input: { name: "db.s.x", description: "by hand", owners: ["team-b"] })"#);
    server.import(json!({ "assets": [{ "name": "db.s.x", "description": "defined again", "tags": [] }] }));
    assert_eq!(details(), json!({ "description": "by hand", "tags": ["env:prod"], "owners": ["team-a", "team-b"] }));
    server.write(r#"assetUpsert(input: { name: "db.s.x", description: null })"#);
    assert_eq!(details()["description"], "defined again");
}

#[test]
fn the_newest_complete_list_decides_and_partial_ones_only_add() {
    let server = Server::start();
    let list = |at, complete: bool, names: &[&str]| {
        let columns: Vec<_> = names.iter().map(|name| json!({ "name": name })).collect();
        server.import(json!({ "assets": [{ "name": "db.s.x", "at": hour(at), "columns": columns, "columnsComplete": complete }] }));
        server.columns("db.s.x")
    };
    assert_eq!(list(1, false, &["z", "a"]), ["z", "a"]);
    assert_eq!(list(3, true, &["c", "a", "b"]), ["c", "a", "b"]);
    assert_eq!(list(2, true, &["old"]), ["c", "a", "b"]);
    assert_eq!(list(2, false, &["older"]), ["c", "a", "b"]);
    assert_eq!(list(4, false, &["B", "d"]), ["c", "a", "b", "d"]);
    let before = server.revision();
    assert_eq!(list(5, true, &["a", "c"]), ["a", "c"]);
    assert_eq!(
        server.changes_after(&before),
        ["the columns of db.s.x changed: column b removed, column d removed, column order c, a → a, c"]
    );
}

#[test]
fn sql_is_analysed_again_as_columns_become_known_and_change() {
    let server = Server::start();
    server.define("second", "create view s.c as select * from s.b");
    let first = server.define("first", "create table s.b as select * from s.a");
    assert_eq!(first["diagnostics"].as_array().unwrap().len(), 1, "{first}");
    assert_eq!(server.column_edges(), [""; 0]);

    server.define("ddl", "create table s.a (id int, name text)");
    assert_eq!(server.column_edges(), edges(&["a.id > b.id", "a.name > b.name", "b.id > c.id", "b.name > c.name"]));
    assert_eq!(server.query("{ diagnostics { totalCount } }")["diagnostics"]["totalCount"], 0);
    server.define("ddl", "create table s.a (id int)");
    assert_eq!(server.column_edges(), edges(&["a.id > b.id", "b.id > c.id"]));
    assert_eq!(server.columns("db.s.c"), ["id"]);
}

#[test]
fn a_dropped_table_keeps_its_details_and_a_later_write_revives_it() {
    let server = Server::start();
    let drop = |name, at| {
        server.emit(&dataset_event(
            at,
            with_facet(table(name), "lifecycleStateChange", json!({ "lifecycleStateChange": "DROP" })),
        ))
    };
    server.emit(&plain_event("COMPLETE", "load/1", 1, &["a"], &["x"]));
    server.emit(&plain_event("COMPLETE", "read/1", 1, &["x"], &["y"]));
    server.write(r#"assetUpsert(input: { name: "db.s.x", description: "kept" })"#);
    let id = server.asset("db.s.x", "id")["id"].clone();
    drop("x", 5);
    drop("never_seen", 5);
    server.emit(&plain_event("COMPLETE", "load/0", 2, &["a"], &["x"]));
    assert_eq!(server.edges(), edges(&["a > x", "x > y"]));
    assert_eq!(server.assets(), ["db.s.a", "db.s.x", "db.s.y"]);
    assert_eq!(server.asset("db.s.x", "droppedAt description"), json!({ "droppedAt": hour(5), "description": "kept" }));

    server.emit(&plain_event("COMPLETE", "load/2", 6, &["b"], &["x"]));
    assert_eq!(server.edges(), edges(&["b > x", "x > y"]));
    assert_eq!(server.asset("db.s.x", "id droppedAt"), json!({ "id": id, "droppedAt": null }));
}

#[test]
fn deleting_a_workflow_cleans_up_after_its_children() {
    let server = Server::start();
    let mut step = plain_event("COMPLETE", "step/1", 1, &["plain", "described"], &["x"]);
    step["run"]["facets"] =
        json!({ "parent": { "run": { "runId": "p" }, "job": { "namespace": "jobs", "name": "nightly" } } });
    server.emit(&step);
    server.link(&[("db.s.x", "db.s.y")]);
    server.write(r#"assetUpsert(input: { name: "db.s.described", description: "stays" })"#);
    let workflow = server
        .query(r#"{ task(namespace: "jobs", name: "nightly") { kind children { nodes { name parent { name } } } } }"#);
    assert_eq!(
        workflow["task"],
        json!({ "kind": "WORKFLOW", "children": { "nodes": [{ "name": "step", "parent": { "name": "nightly" } }] } })
    );

    server.write(r#"taskDelete(namespace: "jobs", name: "nightly")"#);
    server.emit(&step);
    assert_eq!(server.assets(), ["db.s.described", "db.s.x", "db.s.y"]);
    assert_eq!(server.query("{ tasks { totalCount } }")["tasks"]["totalCount"], 1);
    assert!(server.changes_after("0").contains(&"db.s.plain no longer feeds db.s.x".to_owned()), "history keeps them");
}

#[test]
fn edges_that_people_add_or_suppress_outlive_imports() {
    let server = Server::start();
    let sql = "create table s.x as select a.id, b.total from s.a join s.b on a.id = b.id";
    server.define("t", sql);
    server.write(r#"edgeAdd(from: "db.s.a.id", to: "db.s.x.total", reason: "a trigger adds it")"#);
    server.write(r#"edgeRemove(from: "db.s.b", to: "db.s.x", reason: "only in tests")"#);
    server.define("t", &format!("{sql};"));
    assert_eq!(server.edges(), edges(&["a > x"]));
    assert_eq!(server.column_edges(), edges(&["a.id > x.id", "a.id > x.total"]));
    let flows = server.query(r#"{ column(name: "db.s.x.total") { upstream { columnEdges { nodes { flows { nodes { origin author reason } } } } } } }"#);
    assert_eq!(
        pluck(&flows, "column.upstream.columnEdges.nodes.flows.nodes"),
        [&json!({ "origin": "manual", "author": "admin", "reason": "a trigger adds it" })]
    );
    let removal = server.query("{ changes(filter: { kinds: [EDGE_REMOVED] }) { nodes { actor reason } } }");
    assert_eq!(removal["changes"]["nodes"], json!([{ "actor": "admin", "reason": "only in tests" }]));

    server.write(r#"edgeAdd(from: "db.s.b", to: "db.s.x", reason: "it is real")"#);
    server.write(r#"edgeRemove(from: "db.s.a.id", to: "db.s.x.total", reason: "the trigger is gone")"#);
    assert_eq!(server.column_edges(), edges(&["a.id > x.id", "b.total > x.total"]));
    server.write(r#"taskDelete(name: "t")"#);
    assert_eq!(server.edges(), [""; 0], "restoring an edge did not add one by hand");
}

#[test]
fn a_report_applies_whole_or_not_at_all() {
    let server = Server::configured("[[grant]]\ngroups = [\"etl\"]\nwrite = [\"db.s.*\"]\ntasks = [\"default\"]");
    let good = json!({ "name": "good", "flows": [{ "inputs": ["db.s.a"], "output": "db.s.x" }] });
    let cases = [
        (
            json!({ "name": "bad", "flows": [{ "inputs": ["db.s.a", "two.parts"] }] }),
            "INVALID",
            json!(["input", "tasks", "1", "flows", "0", "inputs", "1"]),
        ),
        (
            json!({ "name": "bad", "flows": [{ "inputs": [], "output": "db.other.x" }] }),
            "FORBIDDEN",
            json!(["input", "tasks", "1"]),
        ),
    ];
    for (bad, code, field) in cases {
        let payload = server
            .member_of(&["etl"])
            .attempt_import(json!({ "assets": [{ "name": "db.s.declared" }], "tasks": [good, bad] }));
        assert_eq!(
            (&payload["userErrors"][0]["code"], &payload["userErrors"][0]["field"], &payload["revision"]),
            (&json!(code), &field, &Value::Null)
        );
        assert_eq!((server.revision(), server.assets()), ("0".into(), vec![]));
    }
}

#[test]
fn code_has_versions_in_event_time() {
    let server = Server::start();
    for (code, at) in [("one", 1), ("one", 5), ("two", 3), ("one", 6)] {
        server.import(
            json!({ "tasks": [{ "name": "t", "code": code, "at": hour(at), "author": format!("team-{code}") }] }),
        );
    }
    let task = server.query(r#"{ task(name: "t") { code versions { nodes { number code author at } } } }"#);
    assert_eq!(task["task"]["code"], "one");
    assert_eq!(texts(&task, "task.versions.nodes.code"), ["one", "two", "one"]);
    assert_eq!(
        task["task"]["versions"]["nodes"][1],
        json!({ "number": 2, "code": "two", "author": "team-two", "at": hour(3) })
    );
}

#[test]
fn a_model_version_stands_alone_between_its_features_and_its_predictions() {
    let server = Server::start();
    for (version, feature) in [("1", "db.s.a.age"), ("2", "db.s.b.spend"), ("10", "db.s.b.spend")] {
        server.write(&format!(r#"modelVersionRegister(input: {{ model: "ml.prod.churn", version: "{version}", features: ["{feature}"], task: {{ name: "train" }} }})"#));
    }
    server.write(r#"modelAliasSet(model: "ml.prod.churn", alias: "champion", version: "1")"#);
    server.import(json!({ "tasks": [{ "name": "serve", "kind": "MODEL_SERVICE", "flows": [{ "inputs": ["ml.prod.churn@champion"], "output": "ml.prod.scores" }] }] }));
    let reached = server.asset("db.s.a", "downstream { assets { nodes { name kind } } tasks { nodes { kind } } }");
    assert_eq!(texts(&reached, "downstream.assets.nodes.name"), ["ml.prod.churn@1", "ml.prod.scores"]);
    assert_eq!(texts(&reached, "downstream.tasks.nodes.kind"), ["TRAINING", "MODEL_SERVICE"]);
    assert_eq!(
        server.column_edges(),
        [
            "db.s.a.age > ml.prod.churn@1.age",
            "db.s.b.spend > ml.prod.churn@10.spend",
            "db.s.b.spend > ml.prod.churn@2.spend"
        ]
    );

    let before = server.revision();
    server.write(r#"modelAliasSet(model: "ml.prod.churn", alias: "champion", version: "2")"#);
    assert_eq!(server.changes_after(&before), ["@champion now points at ml.prod.churn@2"]);
    let model = server.query(
        r#"{ model(name: "ml.prod.churn") { versions { nodes { version } } version(version: "champion") { name } } }"#,
    );
    assert_eq!(texts(&model, "model.versions.nodes.version"), ["10", "2", "1"]);
    assert_eq!(model["model"]["version"]["name"], "ml.prod.churn@2");
}

#[test]
fn an_origin_ranks_by_the_role_that_it_states_or_that_its_name_implies() {
    let server = Server::start();
    // Each speaks after a definition and an observation: its description may win, and it may silence the observed flow.
    let cases = [
        ("crawler", Some("OBSERVES"), false, false),
        ("crawler", Some("DEFINES"), true, false),
        ("crawler", Some("MANIFEST"), true, true),
        ("crawler", None, true, false),
        ("query-log:a", None, false, false),
        ("query-log:a", Some("DEFINES"), true, false),
        ("unity-catalog:a", None, false, false),
        ("dbt:a", None, true, true),
    ];
    for (number, (origin, role, wins, silences)) in cases.into_iter().enumerate() {
        let output = format!("d.s.t{number}");
        let state = |origin: &str, role: Option<&str>, word: &str| {
            let task = json!({ "name": output, "flows": [{ "inputs": [format!("d.s.{word}")], "output": output }] });
            let asset = json!({ "name": output, "description": word });
            server.import(json!({ "origin": origin, "role": role, "assets": [asset], "tasks": [task] }));
        };
        state("files", None, "defined");
        state("logs", Some("OBSERVES"), "observed");
        // The role that it gave last counts.
        state(origin, Some("MANIFEST"), "tested");
        state(origin, role, "tested");
        let description = server.asset(&output, "description")["description"].take();
        assert_eq!(description, if wins { "tested" } else { "defined" }, "{origin} as {role:?}");
        assert_eq!(!server.edges().contains(&format!("d.s.observed > {output}")), silences, "{origin} as {role:?}");
    }
    let refusal = server.attempt_import(json!({ "origin": "manual", "role": "OBSERVES" }));
    assert_eq!(texts(&refusal, "userErrors.field"), ["input", "role"]);
}
