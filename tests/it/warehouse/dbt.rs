use serde_json::{Value, json};

use super::{import, tasks};
use crate::support::*;

pub fn artifact(kind: &str, day: u8, mut content: Value) -> String {
    content["metadata"] = json!({
        "dbt_schema_version": format!("https://schemas.getdbt.com/dbt/{kind}/v12.json"),
        "generated_at": format!("2025-03-{day:02}T00:00:00Z"), "invocation_id": format!("run{day}"),
        "project_name": "zoo", "adapter_type": "postgres",
    });
    content.to_string()
}

pub fn model(name: &str, sql: Option<&str>, parents: &[&str]) -> Value {
    json!({
        "resource_type": "model", "package_name": "zoo", "database": "db", "schema": "s", "name": name,
        "compiled_code": sql, "depends_on": { "nodes": parents },
    })
}

fn project(sql: Option<&str>) -> Value {
    let mut awake = model("awake", None, &["source.zoo.raw.animals"]);
    awake["config"] = json!({ "materialized": "ephemeral" });
    let mut diets = model("diets", sql, &["model.zoo.awake"]);
    diets["meta"] = json!({ "owner": "keepers", "tier": "core" });
    diets["columns"] = json!({ "food": { "name": "food", "tags": ["secret"] }, "gone": { "name": "gone" } });
    let test = json!({ "resource_type": "test", "name": "not_null_food", "attached_node": "model.zoo.diets" });
    let source = json!({ "resource_type": "source", "database": "db", "schema": "raw", "identifier": "animals" });
    json!({
        "sources": { "source.zoo.raw.animals": source },
        "nodes": { "model.zoo.awake": awake, "model.zoo.diets": diets, "test.zoo.not_null_food": test },
    })
}

const SQL: &str = "with __dbt__cte__awake as (select * from raw.animals) select food from __dbt__cte__awake";

#[test]
fn columns_are_traced_through_an_ephemeral_model() {
    let server = Server::start();
    import(&server, "dbt", &artifact("manifest", 1, project(Some(SQL))), &[]).ok();
    assert_eq!(server.column_edges(), ["db.raw.animals.food > db.s.diets.food"]);
    assert_eq!(server.columns("db.s.diets"), ["food"]);
    assert_eq!(server.asset("db.s.diets", "owners tier"), json!({ "owners": ["keepers"], "tier": "CORE" }));
    assert_eq!(tasks(&server, "name"), ["model.zoo.diets"]);
}

#[test]
fn without_usable_sql_the_tables_are_still_joined() {
    for (sql, status, said) in [(None, 0, "table lineage only"), (Some("select ) from ("), 3, "model.zoo.diets:1")] {
        let server = Server::start();
        let output = import(&server, "dbt", &artifact("manifest", 1, project(sql)), &[]);
        assert_eq!(output.status, status, "{output:?}");
        assert_contains(&output.stderr, said);
        assert_eq!(server.edges(), ["db.raw.animals > db.s.diets"]);
    }
}

#[test]
fn results_count_unless_docs_generate_wrote_them() {
    for (command, changes) in [("build", 2), ("generate", 0)] {
        let server = Server::start();
        let results = json!({ "args": { "which": command }, "results": [
            { "unique_id": "model.zoo.diets", "status": "error", "message": "no such table" },
            { "unique_id": "test.zoo.not_null_food", "status": "fail" },
        ] });
        server.folder.write("target/manifest.json", artifact("manifest", 1, project(Some(SQL))));
        server.folder.run(&["import", "dbt", "target"]).ok();
        let before = server.revision();
        server.folder.write("target/run_results.json", artifact("run-results", 2, results));
        server.folder.run(&["import", "dbt", "target/manifest.json"]).ok();
        assert_eq!(server.changes_after(&before).len(), changes, "{:?}", server.changes_after(&before));
    }
}

#[test]
fn only_a_whole_import_prunes() {
    let server = Server::start();
    import(&server, "dbt", &artifact("manifest", 1, project(Some(SQL))), &[]).ok();
    let smaller = artifact("manifest", 2, json!({ "nodes": { "model.zoo.new": model("new", None, &[]) } }));
    assert_contains(&import(&server, "dbt", &smaller[..smaller.len() - 9], &["--prune"]).stderr, "cut short");
    assert_eq!(import(&server, "dbt", &artifact("manifest", 2, json!({})), &["--prune"]).status, 2);
    assert_eq!(tasks(&server, "name"), ["model.zoo.diets"]);
    import(&server, "dbt", &smaller, &["--prune"]).ok();
    assert_eq!(tasks(&server, "name"), ["model.zoo.new"]);
    assert_eq!(server.assets(), ["db.s.new"]);
}

#[test]
fn an_older_manifest_prunes_nothing_that_a_newer_one_gave() {
    let server = Server::start();
    import(&server, "dbt", &artifact("manifest", 2, project(Some(SQL))), &[]).ok();
    let older = artifact("manifest", 1, json!({ "nodes": { "model.zoo.old": model("old", None, &[]) } }));
    import(&server, "dbt", &older, &["--prune"]).ok();
    assert_eq!(tasks(&server, "name"), ["model.zoo.diets", "model.zoo.old"]);
}

#[test]
fn a_dry_run_says_the_same_and_writes_nothing() {
    let server = Server::start();
    let manifest = artifact("manifest", 1, project(Some(SQL)));
    let before = server.revision();
    assert_contains(&import(&server, "dbt", &manifest, &["--dry-run"]).ok(), "Would add 2 assets, 1 task and 1 edge.");
    assert_eq!((server.revision(), server.assets().len()), (before, 0));
    assert_contains(&import(&server, "dbt", &manifest, &[]).ok(), "Added 2 assets, 1 task and 1 edge.");
    assert_contains(
        &import(&server, "dbt", &manifest, &["--dry-run"]).ok(),
        "Would add 0 assets, 0 tasks and 0 edges.",
    );

    let folder = Folder::new();
    folder.write("manifest.json", manifest).run(&["import", "dbt", ".", "--dry-run"]).ok();
    assert!(!folder.path().join("lineage-data").exists());
}

#[test]
fn a_dry_run_is_its_owners_alone() {
    let server = Server::start();
    let path = format!("{}/graphql", texts(&server.post("/rehearsals", &json!({})).json(), "path")[0]);
    let query = json!({ "query": "{ revision }" });
    assert_eq!(server.post(&path, &query).status, 200);
    assert_eq!(server.member_of(&["others"]).post(&path, &query).status, 404);
}

#[test]
fn the_wrong_format_suggests_the_right_one() {
    let server = Server::start();
    let manifest = artifact("manifest", 1, project(None));
    for (asked, content, right) in [
        ("openlineage", manifest.as_str(), "dbt"),
        ("dbt", "table_name,column_name,data_type\nt,a,int\n", "columns"),
        ("columns", "QUERY_TEXT,USER_NAME\nselect 1,ann\n", "query-log"),
        ("query-log", "select a from t;\n", "sql"),
        ("columns", "asset,owners\ndb.s.t,sales\n", "csv"),
        ("sql", "2025-03-01 08:00:00 UTC [7] LOG:  statement: begin; drop table t;\n", "query-log"),
    ] {
        assert_contains(&import(&server, asked, content, &[]).stderr, &format!("`lineage import {right}`"));
    }
}

/// Imports a `target` folder of one invocation.
fn import_target(server: &Server, day: u8, manifest: Value, results: Value) -> Output {
    server.folder.write("target/manifest.json", artifact("manifest", day, manifest));
    server.folder.write("target/run_results.json", artifact("run-results", day, results));
    server.folder.run(&["import", "dbt", "target"])
}

fn ran(status: &str, arguments: Value) -> Value {
    json!({ "args": arguments, "results": [{ "unique_id": "model.zoo.diets", "status": status }] })
}

#[test]
fn a_run_counts_from_the_first_import_unless_it_was_empty() {
    for (status, empty, health, changed) in [
        ("success", false, "OK", json!("2025-03-01T00:00:00Z")),
        ("error", false, "FAILED", Value::Null),
        ("success", true, "UNKNOWN", Value::Null),
    ] {
        let server = Server::start();
        import_target(&server, 1, project(Some(SQL)), ran(status, json!({ "which": "run", "empty": empty }))).ok();
        let found = server.asset("db.s.diets", "health dataChangedAt");
        assert_eq!(found, json!({ "health": health, "dataChangedAt": changed }), "{status} {empty}");
    }
}

#[test]
fn results_and_a_catalog_that_another_target_left_are_not_used() {
    let server = Server::start();
    let mut manifest = project(None);
    manifest["nodes"]["model.zoo.diets"]["relation_name"] = json!("db.s.diets");
    let mut results = ran("error", json!({ "which": "run" }));
    results["results"][0]["relation_name"] = json!("db.dbt_ann.diets");
    let listed = json!({ "metadata": { "database": "db", "schema": "dbt_ann" }, "columns": { "x": { "name": "x" } } });
    server.folder.write("target/run_results.json", artifact("run-results", 1, results));
    server
        .folder
        .write("target/catalog.json", artifact("catalog", 1, json!({ "nodes": { "model.zoo.diets": listed } })));
    server.folder.write("target/manifest.json", artifact("manifest", 2, manifest));
    assert_contains(&server.folder.run(&["import", "dbt", "target"]).stderr, "names other tables");
    assert_eq!(server.asset("db.s.diets", "health")["health"], "UNKNOWN");
    assert_eq!(server.columns("db.s.diets"), ["food", "gone"]);
}

#[test]
fn a_manifest_without_sql_brings_back_no_column_that_is_gone() {
    let server = Server::start();
    import(&server, "dbt", &artifact("manifest", 1, project(Some(SQL))), &[]).ok();
    let mut parsed = project(None);
    import(&server, "dbt", &artifact("manifest", 2, parsed.clone()), &[]).ok();
    assert_eq!(server.columns("db.s.diets"), ["food"]);

    parsed["nodes"]["model.zoo.diets"]["columns"]["new"] = json!({ "name": "new", "tags": ["secret"] });
    import(&server, "dbt", &artifact("manifest", 3, parsed), &[]).ok();
    assert_eq!(server.columns("db.s.diets"), ["food", "new"]);
}

#[test]
fn a_snapshot_has_dbts_columns_and_a_harmless_edit_of_it_passes_the_check() {
    let manifest = |day, query: &str| {
        let mut snapshot = model("history", Some(query), &[]);
        snapshot["resource_type"] = json!("snapshot");
        snapshot["config"] = json!({
            "unique_key": ["id"], "updated_at": "at", "hard_deletes": "new_record",
            "snapshot_meta_column_names": { "dbt_valid_to": "until", "dbt_scd_id": null },
        });
        let current = model("current", Some("select id from history where until is null"), &["snapshot.zoo.history"]);
        artifact(
            "manifest",
            day,
            json!({ "nodes": { "snapshot.zoo.history": snapshot, "model.zoo.current": current } }),
        )
    };
    let server = Server::start();
    import(&server, "dbt", &manifest(1, "select id, at from raw.animals -- all"), &[]).ok();
    let columns = ["id", "at", "dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "until", "dbt_is_deleted"];
    assert_eq!(server.columns("db.s.history"), columns);
    assert!(server.column_edges().contains(&"db.raw.animals.at > db.s.history.dbt_valid_from".to_owned()));

    server.folder.write("new/manifest.json", manifest(2, "select id, at from raw.animals where id > 0"));
    server.folder.run(&["check", "new"]).ok();
}

#[test]
fn an_upstream_projects_model_keeps_its_task_and_its_kind() {
    let server = Server::start();
    let mut upstream = project(Some(SQL));
    upstream["nodes"]["model.zoo.diets"]["config"] = json!({ "materialized": "table" });
    import(&server, "dbt", &artifact("manifest", 1, upstream), &[]).ok();

    // dbt gives such a node the default settings, which make a view.
    let mut injected = model("diets", None, &[]);
    injected["config"] = json!({ "materialized": "view" });
    injected["original_file_path"] = json!("");
    let mut menu = model("menu", Some("select * from db.s.diets"), &["model.zoo.diets"]);
    menu["package_name"] = json!("cafe");
    let downstream =
        artifact("manifest", 2, json!({ "nodes": { "model.zoo.diets": injected, "model.cafe.menu": menu } }));
    let downstream = downstream.replace(r#""project_name":"zoo""#, r#""project_name":"cafe""#);
    import(&server, "dbt", &downstream, &["--prune"]).ok();

    let diets = server.asset("db.s.diets", "kind owners producers { nodes { namespace } }");
    let producers = json!({ "nodes": [{ "namespace": "dbt:zoo" }] });
    assert_eq!(diets, json!({ "kind": "TABLE", "owners": ["keepers"], "producers": producers }));
    assert_eq!(server.column_edges(), ["db.raw.animals.food > db.s.diets.food", "db.s.diets.food > db.s.menu.food"]);
}
