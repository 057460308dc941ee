//! What a restricted viewer may see and do. Everything hidden here has `secret` in its name.

use serde_json::{Value, json};

use crate::support::*;

const GRANTS: &str = r#"
[[grant]]
groups = ["analysts", "readers"]
read = ["db.*", "workspace:emea"]
deny = ["db.secret.*", "db.s.staff.secret_pay"]

[[grant]]
groups = ["analysts"]
code = true
write = ["db.sandbox.*"]
tasks = ["adhoc"]
"#;

/// `a` → hidden → hidden → `b` → `c`, and a table with a hidden column.
fn company() -> Server {
    let server = Server::configured(GRANTS);
    server.define("ddl", "create table s.a (id int); create table s.staff (id int, secret_pay int); create table secret.source (secret_id int)");
    server.define("secret one", "create table secret.first as select id as secret_id from s.a");
    server.define("secret two", "create table secret.second as select secret_id from secret.first");
    server
        .define("make b", "create table s.b as select secret_id + 1 as id from secret.second where secret_nothing > 0");
    server.define("make c", "create table s.c as select id * 2 as id from s.b");
    server.define("make costs", "create table s.costs as select secret_pay * 12 as yearly from s.staff");
    server.define("make end", "create table secret.end as select id from s.c");
    for task in ["make b", "make c", "secret one"] {
        let error = if task == "make c" { "division by zero" } else { "secret.second is missing" };
        server
            .import(json!({ "runs": [{ "task": { "name": task }, "runId": "1", "state": "FAILED", "error": error }] }));
    }
    server
}

#[test]
fn a_hidden_stretch_is_one_hop_with_no_names() {
    let server = company();
    let analyst = server.member_of(&["analysts"]);
    let walk = analyst.asset("db.s.a", "downstream { reachesHidden assets { totalCount edges { depth } } assetEdges { nodes { from { name } to { name } throughHidden flows { totalCount } } } }");
    assert_eq!(arrows(pluck(&walk, "downstream.assetEdges.nodes")), ["db.s.a > db.s.b", "db.s.b > db.s.c"]);
    assert_eq!(texts(&walk, "downstream.assetEdges.nodes.throughHidden"), ["true", "false"]);
    assert_eq!(texts(&walk, "downstream.assetEdges.nodes.flows.totalCount"), ["0", "1"]);
    assert_eq!(
        (texts(&walk, "downstream.assets.edges.depth"), &walk["downstream"]["reachesHidden"]),
        (vec!["1".into(), "2".into()], &json!(true))
    );
    assert_eq!(
        analyst.asset("db.s.c", "downstream(depth: 1) { truncated reachesHidden }")["downstream"],
        json!({ "truncated": false, "reachesHidden": true })
    );

    let path = analyst.query(
        r#"{ path(from: "db.s.a.id", to: "db.s.c.id") { columnEdges { throughHidden expression task { name } } } }"#,
    );
    let hops = json!([{ "throughHidden": true, "expression": null, "task": null }, { "throughHidden": false, "expression": "id * 2", "task": { "name": "make c" } }]);
    assert_eq!(path["path"]["columnEdges"], hops);
}

/// Selects every field that needs no argument, found by introspection so that new ones are covered too.
fn selection(schema: &Value, type_name: &str, depth: usize) -> String {
    let own = pluck(schema, "__schema.types").into_iter().find(|own| own["name"] == type_name).unwrap();
    if let Some(members) = own["possibleTypes"].as_array() {
        let on = |member: &Value| {
            format!(
                "... on {0} {1}",
                texts(member, "name")[0],
                selection(schema, &texts(member, "name")[0], depth.min(1))
            )
        };
        return format!("{{ {} }}", members.iter().map(on).collect::<String>());
    }
    let Some(fields) = own["fields"].as_array() else { return String::new() };
    let needs_nothing = |field: &&Value| {
        pluck(field, "args")
            .iter()
            .all(|argument| argument["type"]["kind"] != "NON_NULL" || !argument["defaultValue"].is_null())
    };
    let select = |field: &Value| {
        let inner = std::iter::successors(Some(&field["type"]), |wrapper| Some(&wrapper["ofType"]))
            .find(|inner| !inner["name"].is_null())
            .unwrap();
        let name = &texts(field, "name")[0];
        let is_leaf = inner["kind"] == "SCALAR" || inner["kind"] == "ENUM";
        let wanted = is_leaf || (depth > 0 && name != "edges") || name == "nodes";
        wanted.then(|| {
            format!(
                "{type_name}_{name}: {name} {} ",
                selection(schema, &texts(inner, "name")[0], depth.saturating_sub(usize::from(name != "nodes")))
            )
        })
    };
    format!("{{ __typename {} }}", fields.iter().filter(needs_nothing).filter_map(select).collect::<String>())
}

#[test]
fn no_field_count_or_error_shows_a_trace() {
    let server = company();
    server.write(r#"edgeAdd(from: "db.s.staff.secret_pay", to: "db.s.costs.yearly", reason: "secret reason")"#);
    server.write(r#"assetUpsert(input: { name: "db.s.staff", columns: [{ name: "secret_pay", description: "secret", dataType: "secret" }] })"#);
    let analyst = server.member_of(&["analysts"]);
    let kind = "kind name ofType { kind name ofType { kind name ofType { kind name } } }";
    let schema = server.query(&format!("{{ __schema {{ types {{ name possibleTypes {{ name }} fields {{ name args {{ defaultValue type {{ kind }} }} type {{ {kind} }} }} }} }} }}"));
    let lists = [
        ("assets", "Asset", 2),
        ("tasks", "Task", 2),
        ("changes", "Change", 1),
        ("diagnostics", "Diagnostic", 1),
        ("search(text: \"secret\")", "Node", 0),
    ];
    let mut documents = lists
        .map(|(field, own, depth)| format!("{{ {field} {{ totalCount nodes {} }} }}", selection(&schema, own, depth)))
        .to_vec();
    documents.push(format!("{{ assets {{ nodes {{ columns {{ nodes {} }} }} }} }}", selection(&schema, "Column", 2)));
    documents.push(
        r#"{ catalogs { name schemas } suggestions(name: "db.s.first") a: suggestions(name: "db.s.staff.pay") }"#
            .into(),
    );
    for document in &documents {
        let everything = server.query(document).to_string();
        let restricted = analyst.query(document).to_string();
        assert!(everything.contains("secret"), "the administrator sees nothing secret in {document:.200}");
        let trace =
            restricted.find("secret").map(|at| &restricted[at.saturating_sub(200)..(at + 100).min(restricted.len())]);
        assert_eq!(trace, None, "{document:.200}");
    }
    let counts = analyst.query(r#"{ assets { totalCount } tasks { totalCount } catalogs { assetCount } asset(name: "db.s.a") { consumers { totalCount } neighbors { totalCount } } }"#);
    let totals = [
        "assets.totalCount",
        "tasks.totalCount",
        "catalogs.assetCount",
        "asset.consumers.totalCount",
        "asset.neighbors.totalCount",
    ];
    assert_eq!(totals.map(|path| texts(&counts, path).remove(0)), ["5", "4", "5", "0", "2"]);
}

#[test]
fn what_is_hidden_answers_like_what_does_not_exist() {
    let server = company();
    let analyst = server.member_of(&["analysts"]);
    let requests = [
        r#"{ asset(name: "db.secret.NAME") { id } column(name: "db.secret.NAME.secret_id") { id } path(from: "db.s.a", to: "db.secret.NAME") { __typename } }"#,
        r#"{ changes(filter: { upstreamOf: "db.secret.NAME" }) { totalCount } }"#,
        r#"{ changes(filter: { pattern: "db.secret.NAME" }) { totalCount } assets(filter: { pattern: "db.secret.NAME" }) { totalCount } }"#,
        r#"mutation { assetDelete(name: "db.secret.NAME") { userErrors { code message } } }"#,
        r#"mutation { assetUpsert(input: { name: "db.secret.NAME" }) { userErrors { code message } } }"#,
        r#"mutation { assetUpsert(input: { name: "db.sandbox.mine" }) { __typename } edgeAdd(from: "db.secret.NAME", to: "db.sandbox.mine", reason: "r") { userErrors { code message } } }"#,
        r#"mutation { taskUpsert(input: { namespace: "adhoc", name: "t", sql: { text: "create table db.sandbox.copy as select * from db.secret.NAME" } }) {
            diagnostics { code message } task { outputs { nodes { columns { totalCount } } } } } }"#,
    ];
    for request in requests {
        let answer =
            |name| analyst.graphql(&request.replace("NAME", name), json!({})).to_string().replace(name, "NAME");
        assert_eq!(answer("first"), answer("never"), "{request}");
    }
    let id = server.asset("db.secret.first", "id")["id"].take();
    assert_eq!(
        analyst.query_with("query($id: ID!) { node(id: $id) { id } }", json!({ "id": id }))["node"],
        Value::Null
    );

    analyst.write(r#"taskUpsert(input: { namespace: "adhoc", name: "t", sql: { text: "create table db.sandbox.copy as select * from db.s.staff" } })"#);
    server.define("ddl", "create table s.staff (id int, secret_pay int, team text)");
    assert_eq!(server.columns("db.sandbox.copy"), ["id", "team"], "SQL is analysed again with its submitter's rights");
}

#[test]
fn code_needs_its_own_grant_and_all_that_it_names() {
    let server = company();
    let readable = |client: &Client, task: &str| {
        let task = client.query(&format!("{{ task(name: {task:?}) {{ code lastRun {{ error }} }} }}"))["task"].take();
        (task["code"].is_string(), task["lastRun"]["error"].is_string())
    };
    let analyst = server.member_of(&["analysts"]);
    let reader = server.member_of(&["readers"]);
    assert_eq!(
        ["make c", "make b", "make costs"].map(|task| readable(&analyst, task)),
        [(true, true), (false, false), (false, false)]
    );
    assert_eq!(readable(&reader, "make c"), (false, false));
    let edge = reader.query(
        r#"{ column(name: "db.s.c.id") { upstream(depth: 1) { columnEdges { nodes { transform expression } } } } }"#,
    );
    assert_eq!(
        pluck(&edge, "column.upstream.columnEdges.nodes"),
        [&json!({ "transform": "TRANSFORMATION", "expression": null })]
    );
}

#[test]
fn grants_follow_workspaces_and_present_names_and_deny_follows_every_name() {
    let server = company();
    let reader = server.member_of(&["readers"]);
    server.import(json!({ "assets": [{ "name": "erp.s.emea", "workspace": "emea" }, { "name": "erp.s.apac", "workspace": "apac" }] }));
    server.write(r#"assetRename(name: "db.s.a", to: "erp.s.moved")"#);
    server.write(r#"assetAliasAdd(name: "db.s.c", alias: "db.secret.alias")"#);
    assert_eq!(reader.assets(), ["db.s.b", "db.s.costs", "db.s.staff", "erp.s.emea"]);
    assert!(
        reader.changes_after("0").iter().all(|summary| !summary.contains("db.s.a") && !summary.contains("db.s.c ")),
        "today's names apply to the past"
    );
}

#[test]
fn a_subscription_is_filtered_as_it_is_sent() {
    let server = company();
    let events = server_sent(
        &server.member_of(&["analysts"]),
        "subscription { lineageChanged { summary taskName fromName } }",
        None,
    );
    server.link(&[("db.s.c", "db.secret.more"), ("db.secret.more", "db.secret.most")]);
    server.define("ddl", "create table s.a (id int); create table s.staff (id int, secret_pay text)");
    server.write(r#"taskDelete(name: "secret one")"#);
    server.write(r#"assetUpsert(input: { name: "db.s.last" })"#);
    let summaries = events.map(|(_, event)| texts(&event, "data.lineageChanged.summary").remove(0));
    assert_eq!(
        summaries.take(2).collect::<Vec<_>>(),
        ["the code of task ddl changed: version 1 → 2", "db.s.last was added"]
    );
}

#[test]
fn every_write_needs_its_right() {
    let server = company();
    let analyst = server.member_of(&["analysts"]);
    server.write(r#"modelVersionRegister(input: { model: "db.s.model", version: "1" })"#);
    server.write(
        r#"taskUpsert(input: { namespace: "adhoc", name: "theirs", flows: [{ inputs: [], output: "db.s.a" }] })"#,
    );
    analyst.write(r#"assetUpsert(input: { name: "db.sandbox.mine" })"#);
    let before = server.revision();
    for mutation in [
        r#"graphImport(input: { assets: [{ name: "db.s.a" }] })"#,
        r#"graphImport(input: { pruneTo: [] })"#,
        r#"assetUpsert(input: { name: "db.s.a", workspace: "emea" })"#,
        r#"assetUpsert(input: { name: "db.sandbox.mine", aliases: ["db.s.a"] })"#,
        r#"assetRename(name: "db.s.a", to: "db.sandbox.a")"#,
        r#"assetRename(name: "db.sandbox.mine", to: "db.s.new")"#,
        r#"assetAliasAdd(name: "db.sandbox.mine", alias: "db.secret.first")"#,
        r#"assetDelete(name: "db.s.a")"#,
        r#"modelVersionRegister(input: { model: "db.s.model", version: "2" })"#,
        r#"modelAliasSet(model: "db.s.model", alias: "champion", version: "1")"#,
        r#"taskUpsert(input: { name: "elsewhere" })"#,
        r#"taskUpsert(input: { namespace: "adhoc", name: "t", sql: { text: "drop table db.s.a" } })"#,
        r#"taskUpsert(input: { namespace: "adhoc", name: "theirs", flows: [] })"#,
        r#"taskDelete(namespace: "adhoc", name: "theirs")"#,
        r#"taskDelete(name: "make c")"#,
        r#"runReport(input: { task: { name: "make c" }, runId: "2", state: FAILED })"#,
        r#"edgeAdd(from: "db.sandbox.mine", to: "db.s.a", reason: "r")"#,
        r#"edgeRemove(from: "db.s.b", to: "db.s.c", reason: "r")"#,
    ] {
        assert_eq!(texts(&analyst.attempt(mutation), "userErrors.code"), ["FORBIDDEN"], "{mutation}");
    }
    let report = |namespace: &str, output: &str| {
        let input = with_facet(table("a"), "documentation", json!({ "description": "mine now" }));
        let mut event = event("COMPLETE", "j/1", 1, &[input], &[json!({ "namespace": DATABASE, "name": output })]);
        event["job"]["namespace"] = namespace.into();
        event
    };
    for event in [report("jobs", "db.sandbox.out"), report("adhoc", "db.s.b"), dataset_event(1, table("a"))] {
        assert_eq!(
            [
                analyst.post("/api/v1/lineage", &event).status,
                analyst.post("/api/v1/lineage/batch", &json!([event])).status
            ],
            [403, 403]
        );
    }
    assert_eq!(server.revision(), before);

    let reply = analyst.post("/api/v1/lineage", &report("adhoc", "db.sandbox.out"));
    assert_eq!((reply.status, texts(&reply.json(), "diagnostics.code")), (201, vec!["DETAILS_SKIPPED".into()]));
    assert_eq!(server.asset("db.s.a", "description")["description"], Value::Null);
    assert!(analyst.edges().contains(&"db.s.a > db.sandbox.out".to_owned()));
}
