//! Hidden names in free text, and names that a writer guesses.

use serde_json::{Value, json};

use crate::support::*;

const GRANTS: &str = r#"
[[grant]]
groups = ["analysts", "others", "readers"]
read = ["db.*", "kafka.*"]
deny = ["db.hr.*", "db.s.staff.pay", "kafka.broker.pay*"]
code = true

[[grant]]
groups = ["analysts", "others"]
write = ["db.mine.*"]
tasks = ["default"]
"#;

fn company() -> Server {
    let server = Server::configured(GRANTS);
    server.define("ddl", "create table s.staff (id int, pay int, layoffs int); create table s.orders (id int)");
    let hidden =
        ["db.hr.layoffs", "db.hr.orders", "db.hr.bonus_20260301", "db.hr.\"Exit Plan\"", "s3.lake.\"hr/raises.csv\""];
    server.import(json!({ "assets": hidden.map(|name| json!({ "name": name })) }));
    server
}

#[test]
fn errors_and_comments_that_name_something_hidden_are_withheld() {
    let server = company();
    let analyst = server.member_of(&["analysts"]);
    let cases = [
        ("permission denied for table db.hr.layoffs", false),
        (r#"relation "LAYOFFS" does not exist"#, false),
        ("no access to [hr].[orders]", false),
        ("hr.never_reported is locked", false),
        ("bonus_20260402 is late", false),
        ("see the Exit Plan", false),
        ("cannot open raises.csv", false),
        ("staff.pay is null", false),
        (r#"column "pay" of relation "staff" does not exist"#, false),
        ("constraint layoffs_pkey is violated", false),
        (r"one line\nlayoffs is missing", false),
        ("staff has no id, says orders_pkey", true),
        ("orders has no rows, nor db.s.orders", true),
        ("org.apache.spark.SparkException: no plan for o.id", true),
    ];
    for (number, (text, is_shown)) in cases.into_iter().enumerate() {
        let name = format!("t{number}");
        server.define(&name, &format!("-- {text}\ncreate table s.{name} as select id from s.orders"));
        server
            .import(json!({ "runs": [{ "task": { "name": name }, "runId": "1", "state": "FAILED", "error": text }] }));
        let task = analyst.query(&format!("{{ task(name: {name:?}) {{ code lastRun {{ error }} }} }}"))["task"].take();
        assert_eq!([task["code"].is_string(), task["lastRun"]["error"].is_string()], [is_shown; 2], "{text}");
    }
}

#[test]
fn checks_and_tasks_that_are_named_after_something_hidden_are_hidden() {
    let server = company();
    let checks = ["not_null_orders_id", "relationships_orders_id__id__ref_layoffs_", "source_unique_hr_orders_id"];
    let checks = checks.map(|name| json!({ "name": name, "passed": true }));
    let task = |name: &str, flows: Value| json!({ "name": name, "flows": flows });
    let flow = |input: &str, output: Option<&str>| json!({ "inputs": [input], "output": output });
    server.import(json!({ "assets": [{ "name": "db.s.orders", "qualityChecks": checks }], "tasks": [
        task("db.hr.layoffs#1", json!([flow("db.s.staff", Some("db.hr.layoffs")), flow("db.s.staff", Some("db.s.sum"))])),
        task("test_orders_layoffs", json!([flow("db.s.orders", None), flow("db.hr.layoffs", None)])),
        task("copy_layoffs", json!([flow("db.hr.layoffs", Some("db.s.copy"))])),
        task("not_null_staff_pay", json!([flow("db.s.staff", None)])),
        { "name": "step", "parent": { "name": "db.hr.layoffs" }, "flows": [flow("db.s.staff", None)] },
        task("stg_orders", json!([flow("db.hr.orders", Some("db.s.stg_orders"))])),
    ] }));
    let analyst = server.member_of(&["analysts"]);
    let shown = analyst.asset("db.s.orders", "qualityChecks { name }");
    assert_eq!(texts(&shown, "qualityChecks.name"), ["not_null_orders_id"]);
    assert_eq!(
        texts(&analyst.query("{ tasks { nodes { name } } }"), "tasks.nodes.name"),
        ["ddl", "step", "stg_orders"]
    );
    assert_eq!(analyst.edges(), ["db.s.staff > db.s.copy", "db.s.staff > db.s.sum"]);
}

#[test]
fn a_denial_holds_through_a_second_address() {
    let server = Server::configured(&GRANTS.replace(r#""db.*", "kafka.*""#, r#""*""#));
    for (number, (database, broker)) in [("db1:5432", "broker:9092"), ("pooler:6432", "broker:9093")].iter().enumerate()
    {
        let table = |name| json!({ "namespace": format!("postgres://{database}"), "name": name });
        let topic = json!({ "namespace": format!("kafka://{broker}"), "name": "payments" });
        server.emit(&event("COMPLETE", &format!("j{number}/1"), 1, &[table("db.s.a")], &[table("db.hr.b"), topic]));
    }
    assert_eq!(server.assets().len(), 6);
    assert_eq!(server.member_of(&["analysts"]).assets(), ["db.s.a", "pooler:6432/db.s.a"]);
}

#[test]
fn a_guessed_input_tells_its_writer_nothing_of_what_reaches_it() {
    let answers = |guess: &str| {
        let server = company();
        server.define("secret", "create table hr.first as select id from s.orders");
        server.write(r#"edgeAdd(from: "db.s.orders.id", to: "db.s.staff.pay", reason: "r")"#);
        server.write(r#"classificationSet(column: "db.s.orders.id", class: "pii", reason: "r")"#);
        server.import(json!({ "runs": [{ "task": { "name": "ddl" }, "runId": "1", "state": "FAILED" }] }));
        let edges =
            [format!("db.hr.{guess}.id"), "db.s.staff.pay".into()].map(|from| json!({ "from": from, "to": "id" }));
        let flows = [json!({ "inputs": [], "output": "db.mine.t", "columnEdges": edges })];
        server.member_of(&["analysts"]).import(json!({ "tasks": [{ "name": "mine", "flows": flows }] }));
        let document = r#"{
            asset(name: "db.mine.t") { upstream { reachesHidden assets { nodes { name } } } rootCauses { asset { name } } }
            column(name: "db.mine.t.id") { upstream { columns { totalCount } } classifications { source { asset { name } } } }
            from: column(name: "db.s.orders.id") { downstream { columns { totalCount } } }
            path(from: "db.s.orders.id", to: "db.mine.t.id") { __typename }
        }"#;
        let edges = server.edges();
        assert!(edges.contains(&format!("db.hr.{guess} > db.mine.t")), "the lineage is whole");
        ["analysts", "others", "readers"].map(|group| server.member_of(&[group]).query(document))
    };
    let [right, wrong] = ["first", "never"].map(answers);
    assert_eq!(right[..2], wrong[..2]);
    assert_eq!((&right[0]["path"], &right[0]["asset"]["upstream"]["reachesHidden"]), (&Value::Null, &json!(true)));
    assert!(right[2]["path"].is_object(), "one who cannot write has guessed nothing");
}

#[test]
fn a_guessed_input_is_not_reached_by_impact_check_or_the_feed() {
    let server = company();
    server.define("secret", "create table hr.first as select id from s.orders");
    let analyst = server.member_of(&["analysts"]);
    analyst.define("mine", "create table mine.t as select id from hr.first");
    let document = r#"{
        asset(name: "db.s.orders") { impact { assets { nodes { name } } } }
        changes(filter: { downstreamOf: "db.s.orders" }) { nodes { summary } }
        check(input: { tasks: [{ name: "new", sql: { text: "drop table db.s.orders" } }] }) { breaks { nodes { asset { name } } } }
    }"#;
    for field in ["asset", "changes", "check"] {
        let names_it = |client: &Client| client.query(document)[field].to_string().contains("db.mine.t");
        assert_eq!([names_it(&analyst), names_it(&server.member_of(&["readers"]))], [false, true], "{field}");
    }
}

#[test]
fn a_namespace_does_not_show_others_workflows() {
    let server = company();
    let [analyst, other] = ["analysts", "others"].map(|group| server.member_of(&[group]));
    let reads = |input: &str| json!([{ "inputs": [input] }]);
    other.import(json!({ "tasks": [
        { "name": "empty" }, { "name": "export", "parent": { "name": "flow" }, "flows": reads("db.hr.layoffs") },
    ] }));
    let parent = analyst
        .import(json!({ "tasks": [{ "name": "mine", "parent": { "name": "flow" }, "flows": reads("db.s.orders") }] }));
    assert_eq!(texts(&parent, "diagnostics.code"), ["PARENT_SKIPPED"]);
    let added = analyst
        .attempt_import(json!({ "origin": "x", "tasks": [{ "name": "export", "flows": reads("db.s.orders") }] }));
    assert_eq!(texts(&added, "userErrors.code"), ["FORBIDDEN"]);
    assert_eq!(texts(&analyst.attempt(r#"taskDelete(name: "flow")"#), "userErrors.code"), ["NOT_FOUND"]);
    let tasks = |client: &Client| texts(&client.query("{ tasks { nodes { name } } }"), "tasks.nodes.name");
    assert_eq!(tasks(&analyst), ["ddl", "mine"]);

    other.import(json!({ "tasks": [{ "name": "next", "parent": { "name": "flow" }, "flows": reads("db.s.orders") }] }));
    assert_eq!(tasks(&other), ["ddl", "empty", "flow", "mine", "next"], "its own reporter may go on");
}
