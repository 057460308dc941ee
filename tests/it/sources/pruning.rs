//! Pruning covers all that a source no longer states, and nothing else.

use serde_json::json;

use super::{copy, counts, edges, import, remove, run, tasks};
use crate::support::*;

fn columns_export(columns: &[&str]) -> String {
    let rows = columns.iter().map(|column| format!("w,s,{}\n", column.replace('.', ",")));
    format!("table_catalog,table_schema,table_name,column_name\n{}", rows.collect::<String>())
}

#[test]
fn tables_go_unless_another_source_or_a_person_states_them() {
    let server = Server::start();
    server.folder.write("c.csv", columns_export(&["stays.a", "gone.a", "read.a", "listed.a", "described.a"]));
    server.folder.write("other.csv", columns_export(&["listed.a"])).write("sql/a.sql", copy("read", "out"));
    for words in ["columns c.csv", "columns other.csv", "sql sql"] {
        import(&server, words);
    }
    server.write(r#"assetUpsert(input: { name: "w.s.described", description: "Mine" })"#);
    server.folder.write("c.csv", columns_export(&["stays.a"]));
    assert_eq!(import(&server, "columns c.csv").0["removedAssets"], json!([]));
    assert_eq!(import(&server, "columns c.csv --prune").0["removedAssets"], json!(["w.s.gone"]));
    assert_eq!(server.assets(), ["w.s.described", "w.s.listed", "w.s.out", "w.s.read", "w.s.stays"]);
    assert_eq!(server.columns("w.s.listed"), ["a"]);
    assert_eq!(server.column_edges(), ["w.s.read.a > w.s.out.a"]);
}

#[test]
fn owners_tags_and_columns_go_with_their_rows() {
    let server = Server::start();
    let header = "asset,column,owner,tags\n";
    server.folder.write("a.csv", format!("{header}w.s.t,,finance,gold\nw.s.t,email,,pii\nw.s.u,,finance,\n"));
    server.folder.write("b.csv", format!("{header}w.s.t,,,silver\n"));
    import(&server, "csv a.csv b.csv");
    server.folder.write("a.csv", format!("{header}w.s.u,,finance,\n"));
    let (summary, _) = import(&server, "csv a.csv --prune");
    assert_eq!(
        server.asset("w.s.t", "owners tags columns { totalCount }"),
        json!({ "owners": [], "tags": ["silver"], "columns": { "totalCount": 0 } })
    );
    assert_contains(&counts(&summary, "removed"), "columns 1, owners 1");
    assert_eq!(server.asset("w.s.u", "owners")["owners"], json!(["finance"]));
}

#[test]
fn a_table_goes_with_the_script_that_created_it() {
    let server = Server::start();
    server.folder.write("sql/a.sql", "create table w.s.a (x int);").write("sql/b.sql", "create table w.s.b (x int);");
    import(&server, "sql sql");
    remove(&server, "sql/b.sql");
    import(&server, "sql sql --prune");
    assert_eq!((server.assets(), tasks(&server)), (vec!["w.s.a".into()], vec!["sql:sql a.sql".into()]));
}

#[test]
fn more_than_half_and_more_than_twenty_things_need_force() {
    for (files, removed, is_refused) in [(30, 20, false), (30, 21, true), (44, 22, false), (44, 23, true)] {
        let server = Server::start();
        for number in 0..files {
            server.folder.write(&format!("sql/{number}.sql"), copy("a", &format!("t{number}")));
        }
        import(&server, "sql sql");
        for number in 0..removed {
            remove(&server, &format!("sql/{number}.sql"));
        }
        for words in ["import sql sql --prune --dry-run", "import sql sql --prune"] {
            let output = run(&server, words);
            assert_eq!(
                (output.status, output.stderr.contains("--force")),
                (if is_refused { 3 } else { 0 }, is_refused),
                "{output:#?}"
            );
        }
        assert_eq!(tasks(&server).len(), if is_refused { files } else { files - removed });
        import(&server, "sql sql --prune --force");
        assert_eq!(tasks(&server).len(), files - removed);
    }
}

#[test]
fn what_was_pruned_can_come_back() {
    let server = Server::start();
    server.folder.write("sql/a.sql", copy("a", "b")).write("sql/b.sql", copy("b", "c"));
    import(&server, "sql sql");
    import(&server, "sql sql --prune --exclude b.sql");
    assert_eq!(edges(&server), "a>b");
    import(&server, "sql sql --prune");
    assert_eq!(edges(&server), "a>b b>c");
}

#[test]
fn a_table_that_a_person_has_named_stays() {
    let server = Server::start();
    server.folder.write("c.csv", columns_export(&["a.x", "b.x", "c.x"]));
    import(&server, "columns c.csv");
    server.write(r#"assetAliasAdd(name: "w.s.b", alias: "w.s.other")"#);
    server.folder.write("c.csv", columns_export(&["a.x"]));
    import(&server, "columns c.csv --prune");
    assert_eq!(server.assets(), ["w.s.a", "w.s.b"]);
}

#[test]
fn a_source_in_a_folder_that_is_left_out_stays() {
    let server = Server::start();
    server.folder.write("sql/a.sql", copy("a", "b")).write("sql/hr/a.sql", copy("c", "d"));
    import(&server, "sql sql/hr");
    import(&server, "sql sql --exclude hr --prune");
    assert_eq!(edges(&server), "a>b c>d");
}

#[test]
fn losing_the_owners_of_most_tables_needs_force() {
    let server = Server::start();
    let sheet = |header: &str| {
        format!("source,target,{header}\n{}", (0..30).map(|n| format!("w.s.a,w.s.t{n},finance\n")).collect::<String>())
    };
    server.folder.write("e.csv", sheet("owners"));
    import(&server, "csv e.csv");
    server.folder.write("e.csv", sheet("onwers"));
    assert_eq!(import(&server, "csv e.csv --prune").1, 3);
    assert_eq!(server.asset("w.s.t0", "owners")["owners"], json!(["finance"]));
}
