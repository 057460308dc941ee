//! Sources: which one an import is, what it says that it did, and what it may remove or take back.

mod configured;
mod identity;
mod keeping;
mod programs;
mod pruning;
mod rights;
mod summary;
mod undo;

use serde_json::Value;

use crate::support::*;

/// A script that fills `w.s.TO` from `w.s.FROM`.
fn copy(from: &str, to: &str) -> String {
    format!("insert into w.s.{to} (a) select a from w.s.{from};\n")
}

/// `lineage` with these words.
fn run(server: &Server, words: &str) -> Output {
    server.folder.run(&words.split(' ').collect::<Vec<_>>())
}

/// The summary of `lineage import` with these words, and the exit status.
#[track_caller]
fn import(server: &Server, words: &str) -> (Value, i32) {
    let output = run(server, &format!("import {words} --format json"));
    (serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output:#?}")), output.status)
}

/// As `a>b c>d`.
fn edges(server: &Server) -> String {
    let edges: Vec<_> =
        server.edges().iter().map(|edge| edge.replace("w.s.", "").replace("db.s.", "").replace(' ', "")).collect();
    edges.join(" ")
}

/// Each as `namespace name`, sorted.
fn tasks(server: &Server) -> Vec<String> {
    let found = server.query("{ tasks(first: 1000) { nodes { namespace name } } }");
    let names = texts(&found, "tasks.nodes.namespace").into_iter().zip(texts(&found, "tasks.nodes.name"));
    let mut tasks: Vec<_> = names.map(|(namespace, name)| format!("{namespace} {name}")).collect();
    tasks.sort();
    tasks
}

fn remove(server: &Server, path: &str) {
    std::fs::remove_file(server.folder.path().join(path)).unwrap();
}

/// The counts that are not zero, as `assets 2, tasks 1`.
fn counts(summary: &Value, which: &str) -> String {
    let kinds = ["assets", "tasks", "edges", "columns", "owners", "tags", "runs"];
    let given = kinds.iter().filter(|kind| summary[which][kind] != 0);
    given.map(|kind| format!("{kind} {}", summary[which][kind])).collect::<Vec<_>>().join(", ")
}
