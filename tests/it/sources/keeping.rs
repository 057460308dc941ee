//! Worse input never replaces better.

use serde_json::{Value, json};

use super::{copy, edges, import, remove, tasks};
use crate::support::*;

const TEMPLATE: &str = "insert into w.{{ params.schema }}.b (a) select a from w.s.a;";

#[test]
fn a_task_keeps_its_lineage_when_its_file_gets_worse() {
    let half_broken = format!("{}insert into w.s.b (a) selec a frm w.s.a;", copy("x", "y"));
    let worse: [&[u8]; 5] = [b"", &[0; 4096], b"<<<<<<< HEAD\n", TEMPLATE.as_bytes(), half_broken.as_bytes()];
    for content in worse {
        let server = Server::start();
        server
            .folder
            .write("sql/t.sql", TEMPLATE)
            .write("sql/fine.sql", copy("c", "d"))
            .write("sql/gone.sql", copy("e", "f"));
        import(&server, "sql sql --var params.schema=s");
        server.folder.write("sql/t.sql", content);
        remove(&server, "sql/gone.sql");
        let (summary, _) = import(&server, "sql sql --prune");
        assert_eq!((&summary["kept"], edges(&server).as_str()), (&json!(["t.sql"]), "a>b c>d"), "{summary:#}");
        assert_eq!(server.column_edges(), ["w.s.a.a > w.s.b.a", "w.s.c.a > w.s.d.a"]);
    }
}

#[test]
fn force_takes_worse_input() {
    let server = Server::start();
    server.folder.write("sql/t.sql", TEMPLATE);
    import(&server, "sql sql --var params.schema=s");
    assert_eq!(import(&server, "sql sql").1, 3);
    assert_eq!(import(&server, "sql sql --force").0["kept"], json!([]));
    assert_eq!(edges(&server), "");
}

fn manifest(schema: &str, hours: i64, sql: Option<&str>, checksum: &str) -> String {
    let source = json!({ "resource_type": "source", "database": "w", "schema": "s", "name": "a" });
    let model = json!({
        "resource_type": "model", "package_name": "shop", "database": "w", "schema": schema, "name": "b",
        "compiled_code": sql, "checksum": { "checksum": checksum }, "depends_on": { "nodes": ["source.shop.s.a"] },
    });
    let metadata = json!({
        "dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json", "project_name": "shop",
        "adapter_type": "postgres", "generated_at": hour(hours),
    });
    json!({ "metadata": metadata, "sources": { "source.shop.s.a": source }, "nodes": { "model.shop.b": model } })
        .to_string()
}

fn import_manifest(server: &Server, folder: &str, manifest: String) -> (Value, i32) {
    server.folder.write(&format!("{folder}/manifest.json"), manifest);
    import(server, &format!("dbt {folder} --prune"))
}

#[test]
fn a_model_that_was_not_compiled_keeps_its_columns_until_its_code_changes() {
    let server = Server::start();
    import_manifest(&server, "target", manifest("s", -3, Some("select x from w.s.a"), "one"));
    let (summary, status) = import_manifest(&server, "target", manifest("s", -2, None, "one"));
    assert_eq!((&summary["kept"], status), (&json!(["model.shop.b"]), 0));
    assert_eq!(server.column_edges(), ["w.s.a.x > w.s.b.x"]);

    import_manifest(&server, "target", manifest("s", -1, None, "two"));
    assert_eq!((server.column_edges(), edges(&server)), (Vec::new(), "a>b".into()));
}

#[test]
fn a_dbt_source_is_its_project_and_environment_wherever_its_files_lie() {
    let server = Server::start();
    import_manifest(&server, "target", manifest("s", -3, Some("select x from w.s.a"), "one"));
    import_manifest(&server, "target", manifest("dev", -2, Some("select y from w.s.a"), "two"));
    import_manifest(&server, "artifacts", manifest("s", -1, Some("select z from w.s.a"), "three"));
    assert_eq!(tasks(&server), ["dbt:shop model.shop.b", "dbt:shop@w.dev model.shop.b"]);
    assert_eq!(server.column_edges(), ["w.s.a.y > w.dev.b.y", "w.s.a.z > w.s.b.z"]);
}

#[test]
fn a_sheet_or_a_notebook_that_is_read_in_part_loses_nothing() {
    let sheet = "source,target\nw.s.a,w.s.t\nw.s.b,w.s.t\n";
    let notebook = "# Databricks notebook source\nspark.sql('insert into w.s.t select a from w.s.a, w.s.b')\n";
    let cases = [
        ("csv", "e.csv", sheet, sheet.replace("w.s.b,", "w.s.b,x,y,")),
        ("notebook", "n.py", notebook, notebook.replace("')", "")),
        (
            "sql --catalog w",
            "a.sql",
            "insert into s.t select 1 from s.a, s.b",
            "insert into s.t select 2 from s.a, s.b".into(),
        ),
    ];
    for (format, file, whole, worse) in cases {
        let server = Server::start();
        server.folder.write(&format!("in/{file}"), whole);
        import(&server, &format!("{format} in"));
        server.folder.write(&format!("in/{file}"), worse);
        let (summary, status) = import(&server, &format!("{} in", format.split(' ').next().unwrap()));
        assert_eq!((edges(&server).as_str(), status, texts(&summary, "kept").len()), ("a>t b>t", 3, 1), "{format}");
    }
}
