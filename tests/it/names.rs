//! How reported names become assets: platforms, case, servers, aliases and renames.

use serde_json::{Value, json};

use crate::support::*;

fn declare(server: &Server, namespace: &str, name: &str) -> Reply {
    server.post("/api/v1/lineage", &dataset_event(1, json!({ "namespace": namespace, "name": name })))
}

#[test]
fn each_platform_has_one_name() {
    let server = Server::configured(
        "ignore = [\"*.test.*\"]\n[[rename]]\nfrom = \"ga.export.events_*\"\nto = \"ga.export.events\"",
    );
    let cases = std::fs::read_to_string(repository("fixtures/names.tsv")).unwrap();
    for case in cases.lines().skip(1) {
        let [namespace, name, expected] = case.split('\t').collect::<Vec<_>>()[..] else { panic!("{case}") };
        let before = server.assets();
        assert_eq!(declare(&server, namespace, name).status, 201, "{case}");
        let new: Vec<_> = server.assets().into_iter().filter(|asset| !before.contains(asset)).collect();
        assert_eq!(new, [expected].into_iter().filter(|name| *name != "-").collect::<Vec<_>>(), "{case}");
    }
    let everything = server.query("{ assets { nodes { name aliases location } } changes { nodes { summary } } }");
    assert!(!everything.to_string().contains("hunter2"));
}

#[test]
fn a_table_has_one_name_whoever_reports_it() {
    for line in std::fs::read_to_string(repository("fixtures/spellings.jsonl")).unwrap().lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let server =
            Server::configured("[[catalog]]\nname = \"events\"\nnamespaces = [\"kafka://b1\", \"kafka://b2\"]");
        for dataset in pluck(&case, "datasets").repeat(2) {
            server.emit(&dataset_event(1, dataset.clone()));
        }
        let mut assets = server.assets();
        assets.sort();
        assert_eq!(assets, texts(&case, "assets"), "{}", case["case"]);
    }
}

#[test]
fn sql_meets_the_names_of_other_tools() {
    let cases = [
        ("SPARK", None, "insert into spark_catalog.s.y select a from s.x", "hive.s.x > hive.s.y"),
        ("TRINO", Some("AwsDataCatalog"), "insert into s.y select a from s.x", "glue.s.x > glue.s.y"),
        ("POSTGRES", Some("erp"), "insert into s.y select a from sys.users", "erp.sys.users > erp.s.y"),
        ("MSSQL", Some("erp"), "insert into s.y select x.a from s.x, sys.objects", "erp.s.x > erp.s.y"),
        ("SNOWFLAKE", Some("db"), "copy into s.y from @s.stg/out", r#"stage."db.s.stg".out > db.s.y"#),
        ("SNOWFLAKE", Some("db"), "use schema s; copy into y from @STG/out/", r#"stage."db.s.stg".out > db.s.y"#),
        ("BIGQUERY", Some("p"), "insert into s.y select a from `s.events_2025*`", "p.s.events_* > p.s.y"),
    ];
    for (dialect, catalog, text, edge) in cases {
        let server = Server::start();
        server.import(
            json!({ "tasks": [{ "name": "t", "sql": { "text": text, "dialect": dialect, "catalog": catalog } }] }),
        );
        assert_eq!(server.edges(), [edge], "{text}");
    }
}

#[test]
fn a_list_of_topics_is_each_of_them() {
    let server = Server::start();
    server.emit(&event("COMPLETE", "j/1", 1, &[json!({ "namespace": "kafka://mq", "name": "a;b" })], &[table("x")]));
    assert_eq!(server.edges(), ["kafka.mq.a > db.s.x", "kafka.mq.b > db.s.x"]);
}

#[test]
fn a_denial_holds_for_every_spelling_of_its_catalog() {
    let server = Server::configured("[[grant]]\ngroups = [\"all\"]\nread = [\"*\"]\ndeny = [\"AwsDataCatalog.hr.*\"]");
    server.link(&[("awsdatacatalog.hr.pay", "awsdatacatalog.s.t")]);
    assert_eq!(server.member_of(&["all"]).assets(), ["glue.s.t"]);
}

#[test]
fn sql_names_are_completed() {
    let server = Server::start();
    let cases = [
        (
            json!({ "text": "use crm; create table t (a int)", "dialect": "MYSQL", "schema": "other" }),
            "mysql.crm.t",
            false,
        ),
        (json!({ "text": "create table t (a int)", "dialect": "MSSQL", "catalog": "erp" }), "erp.dbo.t", false),
        (
            json!({ "text": "create table t (a int)", "dialect": "POSTGRES", "catalog": "shop", "schema": "raw" }),
            "shop.raw.t",
            false,
        ),
        (json!({ "text": "create table gold.t (a int)", "dialect": "SPARK" }), "hive.gold.t", false),
        (json!({ "text": "create table t (a int)", "dialect": "DUCKDB" }), "default.main.t", true),
    ];
    for (sql, expected, is_guess) in cases {
        let payload = server.import(json!({ "tasks": [{ "name": expected, "sql": sql }] }));
        assert_eq!(server.asset(expected, "name")["name"], expected);
        assert_eq!(texts(&payload, "diagnostics.code").contains(&"DEFAULT_NAME".to_owned()), is_guess, "{payload}");
    }
    let before = server.assets();
    let payload = server.define("templated", "insert into shop.raw.t select a from ${source_table}");
    assert!(texts(&payload, "diagnostics.code").contains(&"PLACEHOLDER".to_owned()), "{payload}");
    assert_eq!(server.assets(), before);
}

#[test]
fn tables_match_without_case_and_show_the_declared_spelling() {
    let server = Server::configured("[[catalog]]\nname = \"exact\"\ncase_sensitive = true");
    server.link(&[
        ("DB.S.ORDERS", "db.s.Über"),
        ("db.s.orders", "db.s.ÜBER"),
        ("exact.s.T", "exact.s.t"),
        ("s3.lake.A", "s3.lake.a"),
    ]);
    server.write(r#"assetUpsert(input: { name: "db.s.Orders" })"#);
    assert_eq!(server.edges(), ["db.s.Orders > db.s.Über", "exact.s.T > exact.s.t", "s3.lake.A > s3.lake.a"]);
}

#[test]
fn columns_match_exactly_or_else_uniquely() {
    let server = Server::start();
    server.import(json!({ "assets": [{ "name": "db.s.a", "columns": [{ "name": "Total" }, { "name": "id" }, { "name": "ID" }] }] }));
    let reply = server.post(
        "/api/v1/lineage",
        &event("COMPLETE", "j/1", 1, &[], &[copy_of("x", &[("a.TOTAL", "t"), ("a.ID", "exact"), ("a.Id", "unclear")])]),
    );
    assert_eq!(texts(&reply.json(), "diagnostics.code"), ["AMBIGUOUS_COLUMN"]);
    assert_eq!(server.column_edges(), ["db.s.a.ID > db.s.x.exact", "db.s.a.Total > db.s.x.t"]);
}

#[test]
fn two_servers_are_never_merged_silently() {
    let report = |config: &str, datasets: &[(&str, &str)]| {
        let server = Server::configured(config);
        for (host, name) in datasets.iter() {
            assert_eq!(declare(&server, &format!("postgres://{host}"), name).status, 201);
        }
        (server.assets(), texts(&server.query("{ diagnostics { nodes { message } } }"), "diagnostics.nodes.message"))
    };
    let both = [("db1:5432", "shop.s.t"), ("db2:5432", "shop.s.t"), ("db2:5432", "other.s.t")];
    let (assets, diagnostics) = report("", &both);
    assert_eq!(assets, ["db2:5432/shop.s.t", "other.s.t", "shop.s.t"]);
    assert_contains(&diagnostics[0], "[[catalog]]\nname = \"shop_2\"\nnamespaces = [\"postgres://db2:5432/shop\"]");

    let cases: [(&str, &[&str]); 3] = [
        ("name = \"shop\"\nnamespaces = [\"postgres://db1:5432\", \"postgres://db2\"]", &["other.s.t", "shop.s.t"]),
        ("name = \"shop_2\"\nnamespaces = [\"postgres://db2:5432/shop\"]", &["other.s.t", "shop.s.t", "shop_2.s.t"]),
        ("name = \"legacy\"\nnamespaces = [\"postgres://db2:5432\"]", &["legacy.s.t", "other.s.t", "shop.s.t"]),
    ];
    for (setting, expected) in cases {
        assert_eq!(
            report(&format!("[[catalog]]\n{setting}"), &both),
            (expected.iter().map(|name| name.to_string()).collect(), vec![]),
            "{setting}"
        );
    }
    assert_eq!(
        report("", &[("localhost", "shop.s.t"), ("127.0.0.1:5432", "shop.s.t"), ("[::1]:5432", "shop.s.t")]).0,
        ["shop.s.t"]
    );
}

#[test]
fn a_late_alias_merges_two_assets_with_their_edges_columns_and_details() {
    let server = Server::start();
    let path = json!({ "namespace": "s3://lake", "name": "gold/revenue" });
    let by_path = with_facet(
        path.clone(),
        "columnLineage",
        copy_of("", &[("a.amount", "TOTAL")])["facets"]["columnLineage"].clone(),
    );
    server.emit(&event("COMPLETE", "write/1", 1, &[], &[by_path]));
    server.import(json!({
        "tasks": [{ "name": "read", "flows": [{ "inputs": [], "output": "db.s.y", "columnEdges": [{ "from": "hive.gold.revenue.TOTAL", "to": "sum" }] }] }],
    }));
    server.write(r#"assetUpsert(input: { name: "hive.gold.revenue", owners: ["team-a"] })"#);
    server.write(r#"assetUpsert(input: { name: "s3.lake.gold/revenue", owners: ["team-b"] })"#);
    let ids: Vec<Value> = ["hive.gold.revenue", "s3.lake.gold/revenue"]
        .map(|name| server.asset(name, r#"id column(name: "total") { id }"#))
        .into();

    let link =
        json!({ "identifiers": [{ "namespace": "hive://metastore:9083", "name": "gold.revenue", "type": "TABLE" }] });
    server.emit(&dataset_event(2, with_facet(path, "symlinks", link)));
    assert_eq!(server.edges(), ["db.s.a > hive.gold.revenue", "hive.gold.revenue > db.s.y"]);
    assert_eq!(
        server.column_edges(),
        ["db.s.a.amount > hive.gold.revenue.TOTAL", "hive.gold.revenue.TOTAL > db.s.y.sum"]
    );
    let merged = json!({ "name": "hive.gold.revenue", "kind": "TABLE", "aliases": ["s3.lake.gold/revenue"], "owners": ["team-a", "team-b"], "location": "s3://lake/gold/revenue" });
    for old in ids {
        let document = "query($a: ID!, $c: ID!) { a: node(id: $a) { ... on Asset { name kind aliases owners location } } c: node(id: $c) { ... on Column { fullName } } }";
        let found = server.query_with(document, json!({ "a": old["id"], "c": old["column"]["id"] }));
        assert_eq!(found, json!({ "a": merged, "c": { "fullName": "hive.gold.revenue.TOTAL" } }));
    }
}

#[test]
fn a_rename_keeps_the_id_the_details_and_the_history() {
    let server = Server::start();
    server.link(&[("db.s.a", "db.s.old"), ("db.s.old", "db.s.z")]);
    server.write(r#"assetUpsert(input: { name: "db.s.old", description: "kept" })"#);
    let before = server.asset("db.s.old", "id description");
    assert_eq!(server.attempt(r#"assetRename(name: "db.s.old", to: "db.s.z")"#)["userErrors"][0]["code"], "NAME_TAKEN");
    server.write(r#"assetRename(name: "db.s.old", to: "db.t.new")"#);
    server.link(&[("db.s.b", "db.s.old")]);

    assert_eq!(server.asset("db.t.new", "id description"), before);
    assert_eq!(server.edges(), ["db.s.a > db.t.new", "db.s.b > db.t.new", "db.t.new > db.s.z"]);
    let added = server.query(r#"{ changes(filter: { kinds: [EDGE_ADDED], upstreamOf: "db.t.new" }) { nodes { assetName asset { name } } } }"#);
    assert_eq!(texts(&added, "changes.nodes.assetName"), ["db.s.old", "db.t.new"]);
    assert_eq!(texts(&added, "changes.nodes.asset.name"), ["db.t.new", "db.t.new"]);
    server.write(r#"assetAliasRemove(name: "db.t.new", alias: "db.s.old")"#);
    assert_eq!(server.asset("db.s.old", "id"), Value::Null);
}

#[test]
fn temporary_tables_and_a_build_that_is_renamed_are_stepped_over() {
    let server = Server::start();
    server.define("t", "create temp table scratch as select id * 2 as twice from s.a; create table s.x__tmp as select twice from scratch; drop table s.x; alter table s.x__tmp rename to x");
    assert_eq!(server.assets(), ["db.s.a", "db.s.x"]);
    assert_eq!(server.column_edges(), ["db.s.a.id > db.s.x.twice"]);
    assert_eq!(server.asset("db.s.x", "droppedAt")["droppedAt"], Value::Null);
}

#[test]
fn odd_names_come_back_as_they_went_in() {
    let server = Server::start();
    for object in ["a.b", "say \"hi\"", "x@y", "two words", "日本語", "<script>", "=1+1"] {
        let name = format!("c.s.\"{}\"", object.replace('"', "\"\""));
        server.import(json!({ "assets": [{ "name": name, "columns": [{ "name": object }] }] }));
        let asset = server.asset(&name, "name object columns { nodes { fullName } }");
        assert_eq!(asset["object"], object);
        let column = server.query_with(
            "query($name: String!) { column(name: $name) { name } }",
            json!({ "name": asset["columns"]["nodes"][0]["fullName"] }),
        );
        assert_eq!(column["column"]["name"], object);
    }
}

#[test]
fn a_bad_name_says_why_and_an_unknown_one_suggests() {
    let server = Server::start();
    server.link(&[("shop.raw.orders", "shop.mart.revenue")]);
    let too_long = format!("a.b.{}", "x".repeat(1025));
    for (name, why) in [
        ("a.b", "three parts"),
        ("a..c", "empty"),
        ("a.b.\"c", "not closed"),
        ("a.b.c.d", "more than three"),
        (&too_long, "longer than 1024"),
    ] {
        let reply = server.graphql("query($name: String!) { asset(name: $name) { id } }", json!({ "name": name }));
        assert_contains(&texts(&reply, "errors.message")[0], why);
        assert_eq!(texts(&reply, "errors.extensions.code"), ["BAD_USER_INPUT"]);
    }
    let refusal = server.attempt(r#"assetDelete(name: "shop.raw.ordres")"#);
    assert_eq!(
        texts(&refusal, "userErrors.message"),
        ["there is no asset `shop.raw.ordres`; did you mean `shop.raw.orders`?"]
    );
}
