//! What an import, a dry run and `lineage sources` say.

use serde_json::json;

use super::{copy, counts, edges, import, remove, run};
use crate::support::*;

#[test]
fn a_dry_run_says_what_the_import_then_does() {
    let server = Server::start();
    server
        .folder
        .write("sql/same.sql", copy("a", "b"))
        .write("sql/edited.sql", copy("a", "c"))
        .write("sql/gone.sql", copy("a", "d"));
    import(&server, "sql sql");
    server.folder.write("sql/edited.sql", copy("b", "c")).write("sql/new.sql", copy("a", "e"));
    remove(&server, "sql/gone.sql");

    let revision = server.revision();
    let (dry, _) = import(&server, "sql sql --prune --dry-run");
    let words = run(&server, "import sql sql --prune --dry-run").ok();
    assert_eq!(server.revision(), revision);
    assert_contains(&words, "Would remove 1 asset, 1 task and 2 edges.\n  assets: w.s.d\n  tasks: gone.sql\n");

    let (real, _) = import(&server, "sql sql --prune");
    for (which, expected) in
        [("added", "assets 1, tasks 1, edges 2"), ("changed", "tasks 1"), ("removed", "assets 1, tasks 1, edges 2")]
    {
        assert_eq!([counts(&dry, which), counts(&real, which)], [expected; 2], "{which}");
    }
    assert_eq!(real["imports"], json!([{ "id": "2", "source": "sql:sql" }]));
    assert_contains(
        &run(&server, "import sql sql --prune").ok(),
        "Added 0 assets, 0 tasks and 0 edges.\nChanged nothing. Removed nothing.",
    );
    assert_eq!(edges(&server), "a>b a>e b>c");
}

#[test]
fn an_import_without_lineage_says_why() {
    let server = Server::start();
    let cases = [
        ("sql", "q.sql", "select a from w.s.t;", "its queries fill no table"),
        ("sql", "d.sql", "create table w.s.t (a int);", "no statement in it fills"),
        ("sql", "p.sql", "insert into w.${env}.t select a from w.s.u;", "--var"),
        ("sql", "m.sql", "select a from {{ ref('t') }}", "lineage import dbt"),
        ("csv", "o.csv", "asset,owner\nw.s.t,finance\n", "source and target"),
    ];
    for (position, (format, file, content, why)) in cases.into_iter().enumerate() {
        server.folder.write(&format!("{position}/{file}"), content);
        let said = run(&server, &format!("import {format} {position}")).stdout;
        assert!(said.contains("gives no lineage") && said.contains(why), "{file}: {said}");
    }
    server.folder.write("fine/a.sql", copy("a", "b")).write("fine/q.sql", "select a from w.s.b;");
    for words in ["sql fine", "sql fine", "sql fine/q.sql"] {
        assert_eq!(import(&server, words).0["withoutLineage"], json!([]));
    }
}

#[test]
fn sources_lists_counts_and_the_last_trouble_after_a_restart() {
    let mut server = Server::start();
    server
        .folder
        .write("sql/a.sql", copy("a", "b"))
        .write("sql/bad.sql", [0; 16])
        .write("e.csv", "source,target\nw.s.b,w.s.c\n");
    assert_eq!(import(&server, "sql sql").0["kept"], json!([]));
    import(&server, "csv e.csv");
    server.restart();
    let listed = run(&server, "sources --format json").json();
    let shown = |path| texts(&listed, path).join(" ");
    assert_eq!(
        ["name", "assetCount", "taskCount", "edgeCount", "lastImport.id"].map(shown),
        ["csv:e.csv sql:sql", "2 2", "1 1", "1 1", "2 1"]
    );
    assert_eq!(shown("lastImport.trouble.example"), "sql/bad.sql");
    assert_contains(&run(&server, "sources sql:sql").ok(), "for example: sql/bad.sql");

    remove(&server, "sql/bad.sql");
    import(&server, "sql sql");
    assert_eq!(run(&server, "sources sql:sql --format json").json()["lastImport"]["trouble"], json!([]));
}
