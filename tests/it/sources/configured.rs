//! `[[source]]` and `lineage sync`.

use super::{copy, edges, import, remove, run, tasks};
use crate::support::*;

const CONFIG: &str = r#"
[[source]]
name = "warehouse"
format = "sql"
paths = ["sql"]
exclude = ["old/"]
dialect = "postgresql"
catalog = "w"
prune = true
vars = { params.schema = "s", from = "a" }
file_vars = { "eu/*.sql" = { from = "eu" } }

[[source]]
name = "by hand"
format = "csv"
paths = "edges.csv"
"#;

fn fill(to: &str) -> String {
    format!("create table {{{{ params.schema }}}}.{to} as select x from s.${{from}};")
}

fn configured() -> Server {
    let server = Server::configured(CONFIG);
    server.folder.write("sql/b.sql", fill("b")).write("sql/eu/c.sql", fill("c")).write("sql/old/d.sql", fill("d"));
    server.folder.write("edges.csv", "source,target\nw.s.c,w.s.report\n");
    server
}

#[test]
fn sync_imports_all_sources_or_those_named() {
    let server = configured();
    run(&server, "sync warehouse").ok();
    assert_eq!(edges(&server), "a>b eu>c");
    remove(&server, "sql/b.sql");
    let elsewhere = server.folder.path().join("sql");
    let results = crate::support::run(
        &elsewhere,
        &["sync", "--config", "../lineage.toml", "--data", "../lineage-data", "--format", "json"],
        b"",
    );
    assert_eq!(texts(&results.json(), "imports.source"), ["sql:warehouse", "csv:by hand"]);
    assert_eq!(edges(&server), "c>report eu>c");
    assert_contains(&run(&server, "sync nope").stderr, "it has `warehouse`, `by hand`");
}

#[test]
fn a_source_that_fails_costs_only_itself() {
    let server = configured();
    std::fs::remove_dir_all(server.folder.path().join("sql")).unwrap();
    let synced = run(&server, "sync");
    assert!(synced.status == 3 && synced.stderr.contains("warehouse: cannot read"), "{synced:#?}");
    assert_eq!(edges(&server), "c>report");
}

#[test]
fn import_and_check_use_the_settings_of_the_source_around_a_file() {
    let server = configured();
    import(&server, "sql sql/eu/c.sql");
    server.folder.write("sql/use.sql", "create view s.v as select x from s.c;").write("loose.sql", copy("y", "z"));
    import(&server, "sql . --prune");
    assert_eq!(edges(&server), "a>b c>v eu>c y>z");
    assert_eq!(tasks(&server).iter().filter(|task| task.starts_with("sql:warehouse ")).count(), 3);

    assert_eq!(run(&server, "check sql").status, 0);
    for path in ["sql/eu/c.sql", "pr/eu/c.sql"] {
        server.folder.write(path, fill("c").replace("select x", "select y"));
        let checked = run(&server, &format!("check {path} sql/old/d.sql"));
        assert!(
            checked.status == 1 && checked.stdout.contains("w.s.v") && checked.stderr.contains("left out"),
            "{checked:#?}"
        );
    }
}

#[test]
fn sync_takes_over_what_was_imported_without_a_name() {
    for earlier in ["repo/sql", "repo/sql/mart", "repo"] {
        let server = Server::start();
        server.folder.write("repo/sql/mart/a.sql", copy("a", "b"));
        import(&server, &format!("sql {earlier}"));
        server.folder.write("repo/sql/mart/a.sql", copy("new", "b"));
        server.folder.write("lineage.toml", "[[source]]\nname = 'named'\nformat = 'sql'\npaths = ['repo/sql']");
        run(&server, "sync").ok();
        assert_eq!(
            (tasks(&server), edges(&server)),
            (vec!["sql:named mart/a.sql".into()], "new>b".into()),
            "{earlier}"
        );
    }
}

#[test]
fn a_source_that_cannot_be_used_is_refused_with_its_cause() {
    let source = |more: &str| format!("[[source]]\nname = 'a'\npaths = ['x']\n{more}\n");
    let cases = [
        (source("format = 'sequel'"), "there is no format `sequel`"),
        (source("format = 'sql'\ndialet = 'hive'"), "unknown field `dialet`"),
        (source("format = 'sql'\nexclude = ['[a']"), "not a valid pattern"),
        (source("format = 'sql'\nvars = { day = 2025-01-01 }"), "in quotes"),
        (source("format = 'openlineage'\nprune = true"), "does not apply"),
        (source("format = 'sql'").repeat(2), "the same name"),
        (String::new(), "there is no [[source]]"),
    ];
    for (config, why) in cases {
        let refused = Folder::embedded().write("lineage.toml", config).run(&["sync"]);
        assert!(refused.status == 2 && refused.stderr.contains(why), "{why}: {refused:#?}");
    }
}
