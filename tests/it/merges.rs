//! Which names make two assets one, and taking that back.

use serde_json::{Value, json};

use crate::support::*;

fn path(folder: &str) -> Value {
    json!({ "namespace": "s3://lake", "name": folder })
}

/// As Spark reports a table.
fn stored(folder: &str, table: &str) -> Value {
    let link = json!({ "namespace": "hive://metastore:9083", "name": table, "type": "TABLE" });
    with_facet(path(folder), "symlinks", json!({ "identifiers": [link] }))
}

fn run(server: &Server, job: &str, at: i64, input: Value, output: Value) {
    server.emit(&event("COMPLETE", &format!("{job}/{at}"), at, &[input], &[output]));
}

fn remove_alias(server: &Server, name: &str, alias: &str) {
    server.write(&format!("assetAliasRemove(name: {name:?}, alias: {alias:?})"));
}

#[test]
fn tables_in_sibling_folders_stay_apart_and_each_has_the_readers_of_its_folder() {
    let server = Server::start();
    run(&server, "clicks", 1, table("web"), stored("events/type=click", "db.clicks"));
    run(&server, "payments", 2, table("cards"), stored("events/type=payment", "db.payments"));
    run(&server, "read", 3, path("events/type=payment/dt=2025-01-01/part-0000.parquet"), table("x"));
    run(&server, "partition", 4, table("a"), stored("orders/region=eu", "db.orders"));
    run(&server, "whole", 5, path("orders"), table("y"));
    assert_eq!(
        server.edges(),
        [
            "db.s.a > hive.db.orders",
            "db.s.cards > hive.db.payments",
            "db.s.web > hive.db.clicks",
            "hive.db.orders > db.s.y",
            "hive.db.payments > db.s.x"
        ]
    );
}

#[test]
fn a_shared_path_stays_with_its_first_table_until_that_leaves_it() {
    let server = Server::start();
    run(&server, "live", 1, table("a"), stored("blue", "s.live"));
    let blue = |at| event("COMPLETE", &format!("blue/{at}"), at, &[table("b")], &[stored("blue", "s.blue")]);
    assert_eq!(texts(&server.post("/api/v1/lineage", &blue(2)).json(), "diagnostics.code"), ["SHARED_PATH"]);
    server.import(json!({ "assets": [{ "name": "s3.lake.blue", "aliases": ["hive.s.blue"] }] }));
    assert_eq!(server.edges(), ["db.s.a > hive.s.live", "db.s.b > hive.s.blue"]);
    assert_eq!(server.asset("s3.lake.blue", "name")["name"], "hive.s.live");

    run(&server, "live", 3, table("a"), stored("green", "s.live"));
    server.emit(&blue(4));
    assert_eq!(server.asset("s3.lake.blue", "name")["name"], "hive.s.blue");
    assert_eq!(server.edges(), ["db.s.a > hive.s.live", "db.s.b > hive.s.blue"]);
}

/// `from_NAME` feeds the table, which feeds `to_NAME`. It has the columns `id` and NAME.
fn build(server: &Server, name: &str, at: i64) {
    let source = format!("from_{name}");
    let built = copy_of(name, &[(&format!("{source}.id"), "id"), (&format!("{source}.v"), name)]);
    let built = with_facet(built, "documentation", json!({ "description": format!("All of {name}") }));
    run(server, &format!("write_{name}"), at, table(&source), built);
    run(
        server,
        &format!("read_{name}"),
        at,
        table(name),
        copy_of(&format!("to_{name}"), &[(&format!("{name}.id"), "id")]),
    );
}

fn state(server: &Server) -> Value {
    let assets = "{ assets { nodes { id name aliases description owners columns { nodes { id name } } } } }";
    json!([server.query(assets), server.edges(), server.column_edges()])
}

#[test]
fn merges_are_undone_in_any_order_with_each_sides_edges_columns_and_details() {
    let cases = [
        ("a=b", "a-b"),
        ("b=a", "b-a"),
        ("a=b a=c", "a-b a-c"),
        ("a=b a=c", "a-c a-b"),
        ("b=a b=c", "b-a b-c"),
        ("c=b a=c", "a-b a-c"),
        ("b=c a=b", "a-c a-b"),
        ("c=b c=a", "c-b c-a"),
        ("c=b c=a", "c-a c-b"),
    ];
    for (joins, removals) in cases {
        let mut server = Server::start();
        for name in ["a", "b", "c"] {
            build(&server, name, 1);
            server.write(&format!(r#"assetUpsert(input: {{ name: "db.s.{name}", owners: ["team-{name}"] }})"#));
        }
        let before = state(&server);
        for (name, alias) in joins.split(' ').filter_map(|pair| pair.split_once('=')) {
            server.write(&format!(r#"assetAliasAdd(name: "db.s.{name}", alias: "db.s.{alias}")"#));
        }
        for name in ["a", "b", "c"] {
            build(&server, name, 2);
        }
        let merged = (server.revision(), server.assets());
        for (name, alias) in removals.split(' ').filter_map(|pair| pair.split_once('-')) {
            let count = server.assets().len();
            remove_alias(&server, &format!("db.s.{name}"), &format!("db.s.{alias}"));
            assert_eq!(server.assets().len(), count + 1, "{joins}, {removals}");
            let sources = server.asset(&format!("db.s.{alias}"), "upstream { assets { nodes { name } } }");
            assert_eq!(texts(&sources, "upstream.assets.nodes.name"), [format!("db.s.from_{alias}")], "{joins}");
        }
        assert_eq!(state(&server), before, "{joins}, {removals}");
        server.restart();
        assert_eq!(state(&server), before, "{joins}, {removals}");
        let past = server.query(&format!("{{ assets(asOf: {}) {{ nodes {{ name }} }} }}", merged.0));
        assert_eq!(texts(&past, "assets.nodes.name"), merged.1);
    }
}

#[test]
fn what_was_reported_since_a_merge_goes_with_its_name_and_no_report_merges_them_again() {
    let server = Server::start();
    run(&server, "export", 1, table("a"), path("t"));
    run(&server, "load", 2, table("b"), stored("t", "s.t"));
    run(&server, "by_path", 3, path("t"), table("x"));
    let fields = json!({ "fields": [{ "name": "late" }] });
    run(&server, "by_table", 4, with_facet(stored("t", "s.t"), "schema", fields), table("y"));
    server.folder.run(&["classify", "hive.s.t.late", "pii", "--reason", "a name"]).ok();
    remove_alias(&server, "hive.s.t", "s3.lake.t");
    run(&server, "load", 5, table("b"), stored("t", "s.t"));
    assert_eq!(server.edges(), ["db.s.a > s3.lake.t", "db.s.b > hive.s.t", "hive.s.t > db.s.y", "s3.lake.t > db.s.x"]);
    assert_eq!((server.columns("hive.s.t"), server.columns("s3.lake.t")), (vec!["late".into()], vec![]));
    let classes = server.query(r#"{ classifications(pattern: "hive.*") { totalCount } }"#);
    assert_eq!(classes["classifications"]["totalCount"], 1);

    server.write(r#"assetAliasAdd(name: "hive.s.t", alias: "s3.lake.t")"#);
    assert_eq!(server.asset("s3.lake.t", "name")["name"], "hive.s.t");
}

#[test]
fn undoing_an_import_undoes_its_merges() {
    let server = Server::start();
    server.link(&[("db.s.a", "s3.lake.t"), ("hive.s.t", "db.s.x")]);
    let before = state(&server);
    server.folder.write("events.jsonl", dataset_event(1, stored("t", "s.t")).to_string());
    server.folder.run(&["import", "openlineage", "events.jsonl"]).ok();
    assert_eq!(server.edges(), ["db.s.a > hive.s.t", "hive.s.t > db.s.x"]);
    server.folder.run(&["undo"]).ok();
    assert_eq!(state(&server), before);
}

#[test]
fn one_shard_cannot_drop_its_family_or_end_the_others_edges_or_columns() {
    let server = Server::start();
    server.define("monday", "create table s.events_20250106 as select id, old from s.a");
    server.define("tuesday", "create or replace table s.events_20250107 as select id, new from s.b");
    server.define("read", "create table s.x as select * from s.events_20250107");
    run(&server, "load", 1, table("c"), table("events_20250108"));
    run(&server, "load", 2, table("d"), table("events_20250109"));
    run(&server, "plain", 3, table("e"), table("events$20250109"));
    for (at, name) in [(4, "events_20250106"), (5, "events$20250109")] {
        let dropped = with_facet(table(name), "lifecycleStateChange", json!({ "lifecycleStateChange": "DROP" }));
        server.emit(&event("COMPLETE", &format!("clean/{at}"), at, &[], &[dropped]));
    }
    server.define("expire", "drop table s.events_20250107");
    server.import(json!({ "assets": [{ "name": "db.s.events_20250108", "replaced": true }] }));
    for mutation in
        [r#"assetDelete(name: "db.s.events_20250108")"#, r#"assetRename(name: "db.s.events$2025", to: "a.b.c")"#]
    {
        assert_contains(&texts(&server.attempt(mutation), "userErrors.message")[0], "is one part of");
    }

    let into_family = ["a", "b", "c", "d"].map(|source| format!("db.s.{source} > db.s.events_*"));
    assert_eq!(
        server.edges(),
        [&into_family[..], &["db.s.e > db.s.events".into(), "db.s.events_* > db.s.x".into()]].concat()
    );
    assert_eq!(server.columns("db.s.events_20250101"), ["id", "old", "new"]);
    assert_eq!(server.columns("db.s.x"), ["id", "old", "new"]);
    for name in ["db.s.events_*", "db.s.events"] {
        assert_eq!(server.asset(name, "droppedAt")["droppedAt"], Value::Null);
    }
}

#[test]
fn a_check_knows_which_shard_a_task_reads() {
    let server = Server::start();
    server.define("make", "create table s.events_20250101 as select id, kind from s.a");
    server.define("one", "create table s.x as select kind from s.events_20250101");
    server.define("all", r#"create table s.y as select id from s."events_*""#);
    for (sql, verdict) in [
        ("drop table db.s.events_20250101", "BREAKING"),
        ("drop table db.s.events_20250102", "SAFE"),
        ("create table db.s.events_20250101 (id int)", "BREAKING"),
        ("create table db.s.events_20250102 (id int)", "SAFE"),
        ("create table db.s.events_20250102 (kind text)", "UNKNOWN"),
    ] {
        let output = server.folder.write("change.sql", sql).run(&["check", "change.sql", "--dialect", "postgres"]);
        assert!(output.stdout.starts_with(verdict), "{sql}: {output:?}");
    }
}

#[test]
fn a_rename_setting_keeps_a_dated_table_apart() {
    let server = Server::configured("[[rename]]\nfrom = \"db.s.census_20200401\"\nto = \"db.s.census_20200401\"");
    server.link(&[("db.s.census_20200401", "db.s.census_20100401")]);
    assert_eq!(server.edges(), ["db.s.census_20200401 > db.s.census_*"]);
}
