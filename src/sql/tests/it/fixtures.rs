//! Runs every case under `fixtures/sql`. With `LINEAGE_UPDATE_EXPECTED=1` it rewrites what they expect instead.

use std::fs;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::Xxh3;

use crate::case::{Case, read_cases};

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/sql")
}

pub fn files() -> Vec<PathBuf> {
    let paths = walkdir::WalkDir::new(folder()).sort_by_file_name().into_iter().map(|it| it.unwrap().into_path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "sql")).collect()
}

fn is_updating() -> bool {
    std::env::var_os("LINEAGE_UPDATE_EXPECTED").is_some_and(|value| value == "1")
}

/// The file with each case expecting what the analyser says.
fn rewritten(text: &str) -> String {
    let (heading, mut cases) = read_cases(text);
    for case in &mut cases {
        for mismatch in case.mismatches(&case.run()) {
            case.accept(&mismatch);
        }
    }
    [heading].iter().chain(&cases).flat_map(|case| &case.lines).map(|line| format!("{line}\n")).collect()
}

fn failure(case: &Case) -> Option<String> {
    let details: String = case.mismatches(&case.run()).iter().map(|mismatch| mismatch.describe()).collect();
    (!details.is_empty()).then(|| format!("{}\n{details}", case.name))
}

#[test]
fn every_case_gives_its_expected_lineage() {
    let mut failures = Vec::new();
    let mut answers = Xxh3::new();
    for file in files() {
        if is_updating() {
            fs::write(&file, rewritten(&fs::read_to_string(&file).unwrap())).unwrap();
        }
        let (_, cases) = read_cases(&fs::read_to_string(&file).unwrap());
        assert!(!cases.is_empty(), "{} holds no case", file.display());
        for case in &cases {
            failures.extend(failure(case).map(|failure| format!("{}: {failure}", file.display())));
            answers.update(case.run().to_string().as_bytes());
        }
    }
    assert!(failures.is_empty(), "{} cases failed:\n{}", failures.len(), failures.join("\n"));
    check_version(answers.digest());
}

/// A fix reaches the graphs that exist only if `VERSION` rises with it. The file ties each version to its answers.
fn check_version(answers: u64) {
    let file = folder().join("version.txt");
    let recorded = fs::read_to_string(&file).unwrap();
    let current = format!("{} {answers:016x}\n", lineage_sql::VERSION);
    let version: u32 = recorded.split(' ').next().unwrap().parse().unwrap();
    if is_updating() && version < lineage_sql::VERSION {
        fs::write(&file, current).unwrap();
    } else {
        assert_eq!(current, recorded, "raise `VERSION` in src/sql/src/lib.rs, then run with LINEAGE_UPDATE_EXPECTED=1");
    }
}

#[test]
fn rewriting_changes_only_what_is_wrong() {
    let case = |comments: &str| format!("-- case: c\nINSERT INTO x SELECT a + b AS c FROM t\n{comments}\n-- case: d\n");
    let wrong = case("-- edge: x.c <- t.z\n-- in: T\n-- rows: t.a\n-- error: gone\n");
    assert!(failure(&read_cases(&wrong).1[0]).is_some_and(|failure| failure.contains("missing edge: x.c <- t.z")));
    assert_eq!(rewritten(&wrong), case("-- edge: x.c <- t.a, t.b\n-- in: T\n-- rows: none\n-- out: x\n"));
}

#[test]
fn rewriting_restores_every_expectation_of_the_fixtures() {
    let keys =
        ["in", "out", "edge", "rows", "uses", "type", "order", "columns", "effect", "how", "diagnostic", "error"];
    let spoil = |line: &str| match keys.iter().find(|key| line.starts_with(&format!("-- {key}:"))) {
        Some(key) => format!("-- {key}: wrong\n"),
        None => format!("{line}\n"),
    };
    for file in files().into_iter().filter(|_| !is_updating()) {
        let spoilt: String = fs::read_to_string(&file).unwrap().lines().map(spoil).collect();
        let failures: Vec<_> = read_cases(&rewritten(&spoilt)).1.iter().filter_map(failure).collect();
        assert_eq!(failures, [""; 0], "{}", file.display());
    }
}
