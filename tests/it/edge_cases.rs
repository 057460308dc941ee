//! Unusual input, and roundabout ways to what a viewer has no right to.

use serde_json::{Value, json};

use crate::support::*;

const GRANTS: &str = r#"
[[grant]]
groups = ["writers"]
write = ["db.s.*", "workspace:emea"]
deny = ["db.s.hidden", "db.s.staff.salary"]
tasks = ["jobs"]
"#;

#[test]
fn a_denied_column_stays_denied_whatever_its_table_is_called() {
    let server = Server::configured(GRANTS);
    server.define("ddl", "create table s.staff (id int, salary int)");
    let writer = server.member_of(&["writers"]);
    writer.write(r#"assetRename(name: "db.s.staff", to: "db.s.people")"#);
    let refused = writer.attempt(r#"assetAliasRemove(name: "db.s.people", alias: "db.s.staff")"#);
    assert_eq!(texts(&refused, "userErrors.code"), ["FORBIDDEN"]);
    assert_eq!(writer.columns("db.s.people"), ["id"]);
    writer.write(r#"assetAliasAdd(name: "db.s.people", alias: "db.s.other")"#);
    writer.write(r#"assetAliasRemove(name: "db.s.people", alias: "db.s.other")"#);
}

#[test]
fn naming_a_hidden_workflow_as_parent_or_root_does_not_show_it() {
    let server = Server::configured(GRANTS);
    let payroll = json!({ "namespace": "hr", "name": "payroll" });
    let flows = json!([{ "inputs": [], "output": "db.s.hidden" }]);
    server.import(json!({ "tasks": [{ "namespace": "hr", "name": "pay", "parent": payroll, "flows": flows }] }));
    let writer = server.member_of(&["writers"]);
    for parent in [
        json!({ "job": payroll }),
        json!({ "job": { "namespace": "jobs", "name": "dag" }, "root": { "job": payroll } }),
    ] {
        let mut event = plain_event("COMPLETE", "mine/1", 1, &[], &["mine"]);
        event["run"]["facets"]["parent"] = parent;
        assert_eq!(texts(&writer.post("/api/v1/lineage", &event).json(), "diagnostics.code"), ["PARENT_SKIPPED"]);
    }
    assert_eq!(texts(&writer.query("{ tasks { nodes { name } } }"), "tasks.nodes.name"), ["dag", "mine"]);
}

#[test]
fn a_workspace_grant_makes_new_assets_but_takes_over_no_vanished_one() {
    let server = Server::configured(GRANTS);
    server.define("load", "insert into hr.pay (amount) select 1");
    server.write(r#"taskDelete(name: "load")"#);
    assert_eq!(server.assets(), [""; 0]);
    let claim = |name: &str| format!("assetUpsert(input: {{ name: {name:?}, workspace: \"emea\" }})");
    let writer = server.member_of(&["writers"]);
    assert_eq!(texts(&writer.attempt(&claim("db.hr.pay")), "userErrors.code"), ["FORBIDDEN"]);
    writer.write(&claim("db.hr.new"));
    writer.write(r#"assetDelete(name: "db.hr.new")"#);
    writer.write(&claim("db.hr.new"));
}

#[test]
fn a_dbt_definition_needs_the_right_to_end_observed_flows() {
    let server = Server::configured(GRANTS);
    server.emit(&plain_event("COMPLETE", "job/1", 1, &["a"], &["hidden"]));
    let task = json!({ "namespace": "jobs", "name": "job" });
    let inputs = [
        json!({ "origin": "dbt:shop", "tasks": [{ "namespace": "jobs", "name": "job", "flows": [] }] }),
        json!({ "origin": "dbt:shop", "modelVersions": [{ "model": "db.s.m", "version": "1", "task": task }] }),
    ];
    for input in inputs {
        assert_eq!(texts(&server.member_of(&["writers"]).attempt_import(input), "userErrors.code"), ["FORBIDDEN"]);
    }
    assert_eq!(server.edges(), ["db.s.a > db.s.hidden"]);
}

#[test]
fn many_short_walks_still_run_out_of_time() {
    let mut server = Server::start();
    let flow = |n: usize| json!({ "inputs": [format!("d.s.t{n}")], "output": format!("d.s.t{}", n + 1) });
    server.import(json!({ "tasks": [{ "name": "chain", "flows": (0..900).map(flow).collect::<Vec<_>>() }] }));
    server.folder.write("lineage.toml", "[limits]\ntime = \"100ms\"");
    server.restart();
    let walks: String = (0..100).map(|n| format!("w{n}: upstream {{ truncated }} ")).collect();
    let reply = server.graphql(&format!("{{ assets(first: 900) {{ nodes {{ {walks} }} }} }}"), json!({}));
    assert_eq!(reply["errors"][0]["extensions"]["code"], "TIMEOUT");
}

#[test]
fn introspection_gives_the_whole_schema_but_does_not_multiply_it() {
    let server = Server::start();
    let reference = (0..10).fold("kind name".to_owned(), |inner, _| format!("kind name ofType {{ {inner} }}"));
    let value = format!("name description defaultValue isDeprecated deprecationReason type {{ {reference} }}");
    let whole = format!(
        "{{ __schema {{ directives {{ name args {{ {value} }} }} types {{
            name fields {{ name description isDeprecated args {{ {value} }} type {{ {reference} }} }} inputFields {{ {value} }}
            interfaces {{ {reference} }} possibleTypes {{ {reference} }} enumValues {{ name description }} }} }} }}"
    );
    assert!(texts(&server.query(&whole), "__schema.types.name").contains(&"Asset".to_owned()));

    let names: String = (0..200).map(|n| format!("n{n}: name ")).collect();
    let nested =
        |levels| (0..levels).fold(names.clone(), |inner, _| format!("fields {{ type {{ ofType {{ {inner} }} }} }}"));
    for document in [
        format!("{{ __schema {{ types {{ {} }} }} }}", nested(2)),
        format!("{{ ...F }} fragment F on Query {{ __type(name: \"Asset\") {{ {} }} }}", nested(4)),
    ] {
        assert_eq!(texts(&server.graphql(&document, json!({})), "errors.extensions.code"), ["LIMIT_EXCEEDED"]);
    }
}

#[test]
fn a_get_names_its_operation_and_a_misdirected_request_is_told_why() {
    let server = Server::start();
    let two = "/graphql?query=query+A%7Brevision%7Dquery+B%7Bviewer%7Badmin%7D%7D&operationName=B";
    assert_eq!(server.request(two, &[], None).json()["data"], json!({ "viewer": { "admin": true } }));
    for (path, status, message) in
        [("/graphql", 400, "holds no document"), ("/api/v1/lineage", 405, "does not take GET; use POST")]
    {
        let reply = server.request(path, &[], None);
        assert_eq!(reply.status, status);
        assert_contains(&texts(&reply.json(), "errors.message")[0], message);
    }
}

fn refusal(server: &Server, event: &Value) -> String {
    let reply = server.post("/api/v1/lineage", event);
    assert_eq!(reply.status, 422, "{reply:?}");
    texts(&reply.json(), "errors.message").remove(0)
}

#[test]
fn inputs_times_outputs_is_bounded_but_paired_ones_are_not() {
    let server = Server::start();
    let tables = |prefix: &str| (0..501).map(|n| table(&format!("{prefix}{n}"))).collect::<Vec<_>>();
    server.emit(&event("START", "sync/1", 1, &tables("in"), &[]));
    let mut definition = event("COMPLETE", "sync/2", 2, &tables("in"), &tables("out"));
    definition["run"].take();
    for too_many in [event("COMPLETE", "sync/1", 2, &[], &tables("out")), definition] {
        assert_contains(&refusal(&server, &too_many), "nothing pairs 501 inputs with 501 outputs");
    }
    let copies: Vec<_> = (0..501).map(|n| copy_of(&format!("out{n}"), &[(&format!("in{n}.id"), "id")])).collect();
    server.emit(&event("COMPLETE", "sync/1", 2, &[], &copies));
    assert_eq!(server.edges().len(), 501);
}

#[test]
fn a_schema_past_a_limit_is_refused_with_its_place() {
    let server = Server::start();
    let many: Vec<_> = (0..20_000).map(|n| json!({ "name": format!("f{n}") })).collect();
    let output = with_facet(table("t"), "schema", json!({ "fields": [{ "name": "s", "fields": many }] }));
    let refusal = refusal(&server, &event("COMPLETE", "job/1", 1, &[], &[output]));
    assert!(refusal.starts_with("outputs[0]: facets.schema:") && refusal.contains("at most 20000"), "{refusal}");
}

#[test]
fn a_time_a_little_ahead_is_taken_with_a_warning_and_one_far_ahead_is_refused() {
    let server = Server::start();
    let ahead = |hours| (chrono::Utc::now() + chrono::Duration::hours(hours)).to_rfc3339();
    let dated = |hours, output| {
        let mut event = plain_event("COMPLETE", &format!("{output}/1"), 0, &["a"], &[output]);
        event["eventTime"] = ahead(hours).into();
        event
    };
    for (hours, codes) in [(0, &[][..]), (14, &["FUTURE_TIME"])] {
        assert_eq!(
            texts(&server.post("/api/v1/lineage/batch", &json!([dated(hours, "b")])).json(), "diagnostics.code"),
            codes
        );
    }
    let before = server.revision();
    let reply = server.post("/api/v1/lineage", &dated(25, "c"));
    assert_eq!(reply.status, 422);
    assert_contains(&reply.text, "more than a day ahead of the server's");
    let at = ahead(25);
    for input in [
        json!({ "assets": [{ "name": "db.s.c", "at": at }] }),
        json!({ "assets": [{ "name": "db.s.c", "qualityChecks": [{ "name": "rows", "passed": false, "at": at }] }] }),
        json!({ "tasks": [{ "name": "t", "at": at }] }),
        json!({ "runs": [{ "task": { "name": "t" }, "runId": "1", "state": "SUCCEEDED", "at": at }] }),
        json!({ "usage": [{ "asset": "db.s.c", "reads": [{ "count": 1, "lastAt": at }] }] }),
    ] {
        assert_eq!(texts(&server.attempt_import(input.clone()), "userErrors.code"), ["INVALID"], "{input}");
    }
    assert_eq!((server.revision(), server.edges()), (before, vec!["db.s.a > db.s.b".to_owned()]));
}

#[test]
fn a_path_on_any_host_is_one_object_and_meets_its_name_in_sql() {
    let server = Server::start();
    let cases = [
        ("https://a.example.com", "/v1.2/users", r#"https."a.example.com"."/v1.2/users""#),
        ("https://b.example.com/v1", "users", r#"https."b.example.com"./v1/users"#),
        ("r2://lake", "gold/day.parquet", r#"r2.lake."/gold/day.parquet""#),
        ("hana://erp", "erp.sap./BIC/ORDERS", "erp.sap./BIC/ORDERS"),
    ];
    for (namespace, name, expected) in cases {
        server.emit(&dataset_event(1, json!({ "namespace": namespace, "name": name })));
        assert_eq!(server.asset(expected, "name")["name"], expected, "{:?}", server.assets());
    }
    let sql = json!({ "text": "insert into db.s.t select * from 'r2://lake/gold/day.parquet'", "dialect": "DUCKDB" });
    server.import(json!({ "tasks": [{ "name": "load", "sql": sql }] }));
    assert_eq!(server.edges(), [format!("{} > db.s.t", cases[2].2)]);
}

#[test]
fn every_columns_full_name_finds_it() {
    let server = Server::start();
    let names = ["a", "a\t", "a\n", " a", "a.b", "a.", "\"a\"", "a@1", "a\u{a0}"];
    server.import(json!({ "assets": [{ "name": "db.s.t", "columns": names.map(|name| json!({ "name": name })) }] }));
    let full_names = texts(&server.asset("db.s.t", "columns { nodes { fullName } }"), "columns.nodes.fullName");
    let find =
        |name| server.query_with("query($name: String!) { column(name: $name) { name } }", json!({ "name": name }));
    assert_eq!(full_names.iter().flat_map(|name| texts(&find(name), "column.name")).collect::<Vec<_>>(), names);
}
