//! What a restricted viewer is shown in place of something hidden. Twins can only tell that it is the same.

use serde_json::json;

use crate::support::*;

const GRANT: &str = r#"
[[grant]]
groups = ["analysts"]
read = ["db.*"]
deny = ["db.secret.*", "db.s.staff.pay", "db.s.staff.address.door"]
write = ["db.mine.*"]
tasks = ["default"]
"#;

#[test]
fn a_change_to_hidden_columns_leaves_the_last_visible_one_in_place() {
    let server = Server::configured(GRANT);
    for (at, id, pay) in [(1, "int", "int"), (2, "text", "int"), (3, "text", "text")] {
        let address = json!({ "name": "address", "dataType": format!("struct<city:text,door:{pay}>") });
        let columns = json!([{ "name": "id", "dataType": id }, { "name": "pay", "dataType": pay }, address]);
        server.import(json!({ "assets": [{ "name": "db.s.staff", "at": hour(at), "columns": columns }] }));
    }
    let selection =
        r#"schemaChangedAt rootCauses(since: "2020-01-01") { at summary } column(name: "address") { dataType }"#;
    let cause = json!({ "at": hour(2), "summary": "the columns of db.s.staff changed: type of id int → text" });
    assert_eq!(
        server.member_of(&["analysts"]).asset("db.s.staff", selection),
        json!({ "schemaChangedAt": hour(2), "rootCauses": [cause], "column": { "dataType": "struct" } })
    );
    let whole = server.asset("db.s.staff", selection);
    assert_eq!(whole["schemaChangedAt"], hour(3));
    assert_eq!(whole["column"]["dataType"], "struct<city:text,door:text>");
}

#[test]
fn a_check_of_a_hidden_column_does_not_count_as_one() {
    let server = Server::configured(GRANT);
    server.import(json!({ "assets": [
        { "name": "db.s.staff", "qualityChecks": [{ "name": "is set", "column": "pay", "passed": true }] },
        { "name": "db.s.report", "kind": "DASHBOARD", "tier": "CORE" },
    ] }));
    server.link(&[("db.s.staff", "db.s.report")]);
    let unchecked = |client: &Client| {
        texts(&client.query("{ uncheckedAssets { nodes { asset { name } } } }"), "uncheckedAssets.nodes.asset.name")
    };
    assert_eq!(unchecked(&server), [""; 0]);
    assert_eq!(unchecked(&server.member_of(&["analysts"])), ["db.s.staff"]);
}

#[test]
fn a_class_is_traced_to_a_visible_origin_even_if_a_hidden_one_is_nearer() {
    let server = Server::configured(GRANT);
    server.define("ddl", "create table s.a (x int); create table secret.near (x int)");
    server.define("far", "create table secret.far as select x from s.a");
    server.define("b", "create table s.b as select far.x + near.x as x from secret.far, secret.near");
    for table in ["s.a", "secret.near"] {
        server.write(&format!(r#"classificationSet(column: "db.{table}.x", class: "pii", reason: "r")"#));
    }
    let why =
        r#"column(name: "x") { classifications { source { asset { name } } why { columnEdges { throughHidden } } } }"#;
    let traced = |client: &Client| client.asset("db.s.b", why)["column"]["classifications"][0].take();
    assert_eq!(traced(&server)["source"]["asset"]["name"], "db.secret.near");
    assert_eq!(
        traced(&server.member_of(&["analysts"])),
        json!({ "source": { "asset": { "name": "db.s.a" } }, "why": { "columnEdges": [{ "throughHidden": true }] } })
    );
}

#[test]
fn a_hidden_task_cannot_be_brought_into_sight() {
    let server = Server::configured(GRANT);
    server.link(&[("db.s.a", "db.secret.b")]);
    let analyst = server.member_of(&["analysts"]);
    let name = "db.s.a to db.secret.b";
    let task = json!({ "name": name, "flows": [{ "inputs": [], "output": "db.mine.c" }] });
    let refusal = analyst.attempt_import(json!({ "origin": "other", "tasks": [task] }));
    assert_eq!(texts(&refusal, "userErrors.code"), ["FORBIDDEN"]);
    // A scheduler that reports only runs needs no more than the namespace.
    analyst.import(json!({ "runs": [{ "task": { "name": name }, "runId": "1", "state": "SUCCEEDED" }] }));
    assert_eq!(analyst.query("{ tasks { totalCount } }")["tasks"]["totalCount"], 0);
}

#[test]
fn a_check_names_only_what_its_sender_may_read() {
    let server = Server::configured(GRANT);
    server.define("ddl", "create table s.staff (id int, pay int); create table secret.b (id int)");
    let analyst = server.member_of(&["analysts"]);
    let document =
        r#"query($text: String!) { check(input: { tasks: [{ name: "new", sql: { text: $text } }] }) { verdict } }"#;
    let check = |query: &str| analyst.graphql(document, json!({ "text": format!("create table db.s.new as {query}") }));
    assert_eq!(check("select * from db.s.staff")["data"]["check"]["verdict"], "SAFE");
    for (query, name) in [
        ("select id from db.secret.b", "db.secret.b"),
        ("select id from db.secret.never", "db.secret.never"),
        ("select id from db.s.staff where pay > 0", "db.s.staff.pay"),
    ] {
        assert_eq!(
            check(query)["errors"][0]["message"],
            format!("`new` names `{name}`, which `analysts` has no grant to read")
        );
    }
}

#[test]
fn denying_a_part_denies_the_asset_that_it_is_folded_into() {
    let cases = [
        ("s3.lake.hr/*", r#"s3.lake."hr/part-0000.parquet""#),
        ("s3.lake.payroll/*", "s3.lake.payroll/2026/03/01"),
        ("s3.lake.data/dept=hr/*", r#"s3.lake."data/dept=hr/part-0000.parquet""#),
        ("db.s.pay_2026*", "db.s.pay_20260301"),
        ("db.s.bonus_20260301", "db.s.bonus_20260301"),
    ];
    let denials = json!(cases.map(|(denial, _)| denial));
    let server = Server::configured(&format!("[[grant]]\ngroups = ['analysts']\nread = ['*']\ndeny = {denials}"));
    let names = cases.iter().map(|(_, name)| *name).chain(["db.s.pay_scale"]);
    server.import(json!({ "assets": names.map(|name| json!({ "name": name })).collect::<Vec<_>>() }));
    assert_eq!(server.assets().len(), 6);
    assert_eq!(server.member_of(&["analysts"]).assets(), ["db.s.pay_scale"]);
}

#[test]
fn a_denial_holds_under_the_spelling_that_the_graph_gives_its_assets() {
    let cases = [
        ("dbfs.default.Volumes/hr/*", "dbfs.default.Volumes/hr/pay/files/salaries"),
        ("file.localhost./dbfs/hr/*", "file.localhost./dbfs/hr/bonuses"),
    ];
    let denials = json!(cases.map(|(denial, _)| denial));
    let server = Server::configured(&format!("[[grant]]\ngroups = ['analysts']\nread = ['*']\ndeny = {denials}"));
    let names = cases.iter().map(|(_, name)| *name).chain(["db.s.open"]);
    server.import(json!({ "assets": names.map(|name| json!({ "name": name })).collect::<Vec<_>>() }));
    assert_eq!(server.assets().len(), 3);
    assert_eq!(server.member_of(&["analysts"]).assets(), ["db.s.open"]);
}
