//! Which source an import is, with no flag.

use std::process::Command;

use serde_json::json;

use super::{copy, counts, edges, import, remove, run, tasks};
use crate::support::*;

fn git(server: &Server, words: &str) {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]);
    let output = git.args(words.split(' ')).current_dir(server.folder.path()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn commit_all(server: &Server, folder: &str) {
    for words in ["init -q", "add .", "commit -qm files"] {
        git(server, &format!("-C {folder} {words}"));
    }
}

#[test]
fn two_folders_or_sheets_never_overwrite_each_other() {
    let server = Server::start();
    server.folder.write("finance/sql/load.sql", copy("a", "b")).write("hr/sql/load.sql", copy("c", "d"));
    server.folder.write("one.csv", "source,target\nw.s.e,w.s.t\n").write("two.csv", "source,target\nw.s.f,w.s.t\n");
    for words in
        ["sql finance/sql", "sql hr/sql", "csv one.csv", "csv two.csv", "sql finance/sql hr/sql", "csv two.csv one.csv"]
    {
        let (summary, status) = import(&server, &format!("{words} --prune"));
        assert_eq!(
            (counts(&summary, "changed"), counts(&summary, "removed"), status),
            ("".into(), "".into(), 0),
            "{words}"
        );
    }
    assert_eq!(edges(&server), "a>b c>d e>t f>t");
    let expected = ["csv:one.csv to w.s.t", "csv:two.csv to w.s.t", "sql:hr/sql load.sql", "sql:sql load.sql"];
    assert_eq!(tasks(&server), expected);
}

#[test]
fn a_part_of_a_folder_updates_only_its_own_tasks() {
    let server = Server::start();
    let folder = &server.folder;
    folder
        .write("sql/top.sql", copy("a", "b"))
        .write("sql/mart/x.sql", copy("b", "c"))
        .write("sql/mart/y.sql", copy("b", "d"));
    import(&server, "sql sql");
    folder.write("sql/mart/x.sql", copy("new", "c"));
    import(&server, "sql sql/mart/x.sql --prune");
    assert_eq!(edges(&server), "a>b b>d new>c");
    remove(&server, "sql/mart/y.sql");
    import(&server, "sql ./sql/../sql/mart/ --prune");
    assert_eq!(tasks(&server), ["sql:sql mart/x.sql", "sql:sql top.sql"]);
}

#[test]
fn a_folder_takes_over_its_parts_that_came_first() {
    let server = Server::start();
    server
        .folder
        .write("sql/top.sql", copy("a", "b"))
        .write("sql/mart/x.sql", copy("b", "c"))
        .write("sql/raw/y.sql", copy("z", "a"));
    import(&server, "sql sql/mart");
    import(&server, "sql sql/raw/y.sql");
    server.folder.write("sql/mart/x.sql", copy("new", "c"));
    import(&server, "sql sql");
    assert_eq!(tasks(&server), ["sql:sql mart/x.sql", "sql:sql raw/y.sql", "sql:sql top.sql"]);
    assert_eq!(edges(&server), "a>b new>c z>a");
}

#[test]
fn one_sheet_of_a_folder_is_read_with_the_others() {
    let server = Server::start();
    server
        .folder
        .write("sheets/a.csv", "source,target\nw.s.a,w.s.t\n")
        .write("sheets/b.csv", "source,target\nw.s.b,w.s.t\n");
    import(&server, "csv sheets");
    server.folder.write("sheets/a.csv", "source,target\nw.s.new,w.s.t\n");
    import(&server, "csv sheets/a.csv --prune");
    assert_eq!(edges(&server), "b>t new>t");
}

#[test]
fn another_checkout_is_the_same_source_and_another_repository_is_not() {
    let server = Server::start();
    server.folder.write("dwh/sql/load.sql", copy("a", "b")).write("other/sql/load.sql", copy("c", "d"));
    commit_all(&server, "dwh");
    commit_all(&server, "other");
    git(&server, "clone -q dwh ci/build-7");
    server.folder.write("ci/build-7/sql/load.sql", copy("new", "b"));
    for folder in ["dwh", "other", "ci/build-7"] {
        import(&server, &format!("sql {folder}/sql --prune"));
    }
    assert_eq!(tasks(&server), ["sql:dwh/sql load.sql", "sql:other/sql load.sql"]);
    assert_eq!(edges(&server), "c>d new>b");
}

#[test]
fn a_copy_outside_git_is_known_by_its_files() {
    let server = Server::start();
    for folder in ["here/sql", "there/sql"] {
        server
            .folder
            .write(&format!("{folder}/a.sql"), copy("a", "b"))
            .write(&format!("{folder}/b.sql"), copy("b", "c"));
        import(&server, &format!("sql {folder}"));
    }
    assert_eq!(tasks(&server), ["sql:sql a.sql", "sql:sql b.sql"]);
}

#[test]
fn an_export_is_one_source_whatever_its_date() {
    let server = Server::start();
    let export = |tables: &[&str]| {
        let rows = tables.iter().map(|table| format!("w,s,{table},a\n"));
        format!("table_catalog,table_schema,table_name,column_name\n{}", rows.collect::<String>())
    };
    server.folder.write("columns-2025-03-01.csv", export(&["a", "b"])).write("columns-2025-03-02.csv", export(&["a"]));
    server.folder.write("other.csv", export(&["c"]));
    for file in ["columns-2025-03-01.csv", "other.csv", "columns-2025-03-02.csv"] {
        import(&server, &format!("columns {file} --prune"));
    }
    assert_eq!(server.assets(), ["w.s.a", "w.s.c"]);
}

/// As version 0.1.0 imported a file with no scope.
fn import_as_released(server: &Server, name: &str, sql: &str) {
    let task = json!({ "namespace": "sql:default", "name": name, "sql": { "text": sql, "dialect": "GENERIC" } });
    server.import(json!({ "origin": "sql:default", "tasks": [task] }));
}

#[test]
fn an_import_adopts_only_the_released_tasks_that_it_states() {
    let server = Server::start();
    let files =
        [("finance", "a.sql", copy("a", "b")), ("hr", "b.sql", copy("c", "d")), ("hr", "load.sql", copy("e", "f"))];
    for (folder, name, sql) in &files {
        import_as_released(&server, name, sql);
        server.folder.write(&format!("{folder}/{name}"), sql);
    }
    let id =
        |namespace: &str| server.query(&format!(r#"{{ task(namespace: "{namespace}", name: "a.sql") {{ id }} }}"#));
    let before = id("sql:default");
    server.folder.write("finance/load.sql", copy("g", "h"));

    let (summary, _) = import(&server, "sql finance --prune");
    assert_eq!(
        (counts(&summary, "added"), counts(&summary, "removed")),
        ("assets 2, tasks 1, edges 1".into(), "".into())
    );
    assert_eq!(
        tasks(&server),
        ["sql:default b.sql", "sql:default load.sql", "sql:finance a.sql", "sql:finance load.sql"]
    );
    assert_eq!(id("sql:finance"), before);

    run(&server, "undo").ok();
    assert_eq!(tasks(&server), ["sql:default a.sql", "sql:default b.sql", "sql:default load.sql"]);
    assert_eq!(edges(&server), "a>b c>d e>f");
    import(&server, "sql finance hr --prune");
    assert_eq!(tasks(&server), ["sql:finance a.sql", "sql:finance load.sql", "sql:hr b.sql", "sql:hr load.sql"]);
}

#[test]
fn a_scope_is_one_source_wherever_its_files_lie() {
    let server = Server::start();
    server
        .folder
        .write("one/a.sql", copy("a", "b"))
        .write("one/b.sql", copy("b", "c"))
        .write("two/a.sql", copy("new", "b"));
    import(&server, "sql one --scope team");
    import(&server, "sql two --scope team --prune");
    assert_eq!((tasks(&server), edges(&server)), (vec!["sql:team a.sql".into()], "new>b".into()));
}

#[test]
fn check_finds_the_task_of_a_file_in_or_outside_its_folder() {
    let server = Server::start();
    let view = |name: &str, columns: &str| format!("create view w.s.{name} as select {columns} from w.s.raw;");
    for (folder, name) in [("finance", "f"), ("hr", "h")] {
        server.folder.write(&format!("{folder}/load.sql"), view(name, "a, b"));
        server.folder.write(&format!("{folder}/use.sql"), format!("insert into w.s.{name}2 select b from w.s.{name};"));
        import(&server, &format!("sql {folder}"));
    }
    for path in ["hr/load.sql", "pr/hr/load.sql", "pr/load.sql"] {
        server.folder.write(path, view("renamed", "a, b"));
    }
    for words in ["hr/load.sql", "hr finance", "pr/hr/load.sql", "pr/load.sql --scope hr"] {
        let checked = run(&server, &format!("check {words}"));
        assert!(
            checked.status == 1 && checked.stdout.contains("w.s.h2") && !checked.stdout.contains("w.s.f2"),
            "{words}: {checked:#?}"
        );
    }
    assert_contains(&run(&server, "check pr/load.sql").stderr, "of sql:finance or of sql:hr");
}

#[test]
fn folders_that_share_some_scripts_are_two_sources_and_an_edited_copy_is_one() {
    let server = Server::start();
    for (folder, load) in [("eu", copy("a", "eu")), ("us", copy("a", "us")), ("ci", copy("new", "eu"))] {
        server
            .folder
            .write(&format!("{folder}/sql/1.sql"), copy("x", "y"))
            .write(&format!("{folder}/sql/2.sql"), copy("y", "z"));
        server.folder.write(&format!("{folder}/sql/load.sql"), load);
        let inside = server.folder.path().join(folder);
        crate::support::run(&inside, &["import", "sql", "sql", "--prune", "--data", "../lineage-data"], b"").ok();
    }
    assert_eq!(edges(&server), "a>us new>eu x>y y>z");
}

#[test]
fn a_folder_that_has_moved_is_told_of_its_old_source_which_can_be_removed() {
    let server = Server::start();
    server.folder.write("sql/a.sql", copy("old", "b")).write("models/a.sql", copy("new", "b"));
    import(&server, "sql sql");
    assert_contains(&run(&server, "import sql models").stderr, "sql:sql has a task of that name too");
    run(&server, "sources sql:sql --remove").ok();
    assert_eq!(edges(&server), "new>b");
    run(&server, "undo").ok();
    assert_eq!(edges(&server), "new>b old>b");
}

#[test]
fn a_configured_name_does_not_overwrite_other_files_of_that_name() {
    let server = Server::start();
    for (repository, sql) in [("one", copy("a", "b")), ("two", copy("c", "d"))] {
        server.folder.write(&format!("{repository}/sql/load.sql"), sql);
        server
            .folder
            .write(&format!("{repository}/lineage.toml"), "[[source]]\nname = 'sql'\nformat = 'sql'\npaths = 'sql'");
        commit_all(&server, repository);
    }
    run(&server, "sync --config one/lineage.toml").ok();
    assert_contains(&run(&server, "sync --config two/lineage.toml").stderr, "already the source of other files");
    assert_eq!(edges(&server), "a>b");
}

#[test]
fn one_file_of_a_released_folder_updates_its_task_and_check_finds_the_others() {
    let server = Server::start();
    let view = |name: &str| format!("create view w.s.{name} as select a from w.s.raw;");
    import_as_released(&server, "mart/use.sql", &copy("v", "b"));
    import_as_released(&server, "mart/v.sql", &view("v"));
    server
        .folder
        .write("sql/mart/use.sql", copy("v", "b") + &copy("more", "b"))
        .write("sql/mart/v.sql", view("renamed"));
    import(&server, "sql sql/mart/use.sql");
    assert_eq!(tasks(&server), ["sql:default mart/v.sql", "sql:mart use.sql"]);
    assert_eq!(run(&server, "check sql/mart/v.sql").status, 1);
}
