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
