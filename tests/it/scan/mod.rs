//! `lineage scan`: from a repository's files as they are to the graph.

mod airflow;
mod bi;
mod contracts;
mod dbt;
mod sql;

use serde_json::{Value, json};

use crate::support::*;

/// Writes files into `repo/`. Each starts with a line `## PATH`.
fn write(server: &Server, files: &str) {
    for (name, text) in files.split("\n## ").skip(1).map(|file| file.split_once('\n').unwrap_or((file, ""))) {
        server.folder.write(&format!("repo/{name}"), text);
    }
}

fn holding(files: &str) -> Server {
    let server = Server::start();
    write(&server, files);
    server
}

fn scan(server: &Server, flags: &[&str]) -> Output {
    server.folder.run(&[&["scan", "repo"], flags].concat())
}

fn tasks(server: &Server) -> Vec<String> {
    let mut names = texts(&server.query("{ tasks(first: 1000) { nodes { name } } }"), "tasks.nodes.name");
    names.sort();
    names
}

fn task(server: &Server, namespace: &str, name: &str, selection: &str) -> Value {
    server.query(&format!("{{ task(namespace: {}, name: {}) {{ {selection} }} }}", json!(namespace), json!(name)))["task"]
        .take()
}

const MIXED: &str = r#"
## .gitignore
scratch/
## scratch/try.sql
insert into w.s.junk select * from w.s.raw
## ddl/raw.sql
create table w.s.raw (a bigserial, b jsonb)
## ddl/mssql/copy.sql
insert into [w].[dbo].[copy] (a) select a from [w].[s].[raw] with (nolock)
## shop/dbt_project.yml
name: shop
## shop/models/sources.yml
sources: [{name: s, database: w, tables: [{name: raw}]}]
## shop/models/clean.sql
select {{ dbt_utils.star(source('s', 'raw'), except=['b'], prefix='x_') }} from {{ source('s', 'raw') }}
## shop/tests/positive.sql
select * from {{ ref('clean') }}
## dags/load.py
from airflow import DAG
with DAG("load"):
    PostgresOperator(task_id="daily", sql="sql/daily.sql", params={"to": "daily"})
## dags/sql/daily.sql
insert into w.s.{{ params.to }} (a) select a from w.s.raw
## explore.py
spark.sql("insert into w.s.features select a from w.s.daily")
"#;
const PLACE: [&str; 4] = ["--catalog", "w", "--schema", "s"];

#[test]
fn each_kind_is_found_once_and_a_second_scan_changes_nothing() {
    let server = holding(MIXED);
    let said = scan(&server, &PLACE).ok();
    assert_contains(&said, "is read as mssql");
    let names = ["ddl/mssql/copy.sql", "ddl/raw.sql", "explore.py", "load", "load.daily", "model.shop.clean"];
    assert_eq!(tasks(&server), names);
    assert!(server.column_edges().contains(&"w.s.raw.a > w.s.clean.x_a".to_owned()));
    let revision = server.revision();
    scan(&server, &[&PLACE[..], &["--prune"]].concat()).ok();
    assert_eq!(server.changes_after(&revision), [""; 0]);
}

#[test]
fn written_sources_read_the_same_and_win_from_then_on() {
    let server = holding(MIXED);
    scan(&server, &[&PLACE[..], &["--write", "--connection", "dwh=w.s"]].concat()).ok();
    let revision = server.revision();
    server.folder.run(&["sync", "--prune"]).ok();
    assert_contains(&scan(&server, &["--write"]).stderr, "added 0 sources");
    assert_eq!(server.changes_after(&revision), [""; 0]);

    let config = std::fs::read_to_string(server.folder.path().join("lineage.toml")).unwrap();
    assert_contains(&config, r#"connections = { dwh = "w.s" }"#);
    server.folder.write("lineage.toml", config.replace("exclude = [", "exclude = [\"copy.sql\", "));
    scan(&server, &["--prune"]).ok();
    assert!(!tasks(&server).contains(&"ddl/mssql/copy.sql".to_owned()));
}

#[test]
fn a_part_of_a_scanned_folder_brings_in_nothing_that_the_scan_left_out() {
    let server = holding(&[MIXED, "## scratch/old.py\nfrom airflow import DAG\nDAG('old')"].concat());
    scan(&server, &PLACE).ok();
    let names = tasks(&server);
    server.folder.run(&["import", "airflow", "repo/dags", "--prune"]).ok();
    assert_eq!(tasks(&server), names);
    let output = server.folder.run(&["scan", "repo/dags"]);
    assert_contains(&output.stderr, "repo/dags is a part of airflow:repo, whose files are read together; scan ");
}

#[test]
fn a_scan_takes_over_the_parts_that_were_imported_before_it() {
    let server = holding(MIXED);
    for (format, part) in [("sql", "repo/ddl/raw.sql"), ("airflow", "repo/dags"), ("notebook", "repo/explore.py")] {
        server.folder.run(&["import", format, part]).ok();
    }
    scan(&server, &PLACE).ok();
    let fresh = holding(MIXED);
    scan(&fresh, &PLACE).ok();
    assert_eq!(tasks(&server), tasks(&fresh));
}

#[cfg(unix)]
#[test]
fn nothing_outside_the_folder_is_read() {
    let server = holding(
        "
## a.sql
insert into w.s.a select 1 {% include '../outside/part.sql' %}
## dbt_project.yml
name: shop
model-paths: [models, ../outside]
## packages.yml
packages: [{local: ../outside}]
## models/own.sql
select 1 as a",
    );
    server.folder.write("outside/part.sql", "from w.s.secret").write("outside/dbt_project.yml", "name: secret");
    let root = server.folder.path();
    for link in ["repo/linked.sql", "repo/models/linked.sql"] {
        std::os::unix::fs::symlink(root.join("outside/part.sql"), root.join(link)).unwrap();
    }
    let output = scan(&server, &PLACE);
    assert_contains(&output.stderr, "repo/linked.sql leads out of the folder");
    assert_eq!(tasks(&server), ["a.sql", "model.shop.own"]);
    assert_eq!(server.assets(), ["w.s.a", "w.s.own"]);
}

#[test]
fn a_folder_without_lineage_says_what_was_looked_for() {
    let output = scan(&holding("\n## README.md\nHello"), &[]);
    assert_eq!(output.status, 2);
    assert_contains(&output.stderr, "nothing was found in repo; a scan looks for");
}
