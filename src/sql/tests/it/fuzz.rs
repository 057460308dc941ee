//! Mutates the SQL fixtures, and checks that the analyser answers every result.
//!
//! `LINEAGE_FUZZ_CASES` makes the run longer.

use std::{env, fs, panic};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::case::read_cases;

const DIALECTS: &str = "generic postgres mysql sqlite duckdb snowflake bigquery redshift databricks spark hive trino \
    mssql oracle clickhouse teradata flink";
const FRAGMENTS: &str =
    "' \" ` ( ) [ ] { } {{ }} {% ${ $$ $ /* */ -- ; , . : @ # % & \\ é \u{feff} \n \nGO\n \n/\n q' 1e";

/// A case's dialect, and its SQL as words and the single characters between them.
type Seed = (String, Vec<String>);

fn seeds() -> Vec<Seed> {
    let files = crate::fixtures::files();
    let cases = files.iter().flat_map(|file| read_cases(&fs::read_to_string(file).unwrap()).1);
    let pieces = |sql: &str| {
        let words = sql.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_');
        let halves = words.flat_map(|word| {
            <[&str; 2]>::from(word.split_at(word.trim_end_matches(|c: char| !c.is_alphanumeric()).len()))
        });
        halves.filter(|piece| !piece.is_empty()).map(str::to_owned).collect::<Vec<_>>()
    };
    cases
        .map(|case| (case.dialect.unwrap_or("generic".into()), pieces(&case.sql)))
        .filter(|it| !it.1.is_empty())
        .collect()
}

fn mutant(pieces: &[String], seeds: &[Seed], rng: &mut Rng) -> String {
    let mut pieces = pieces.to_vec();
    for _ in 0..rng.usize(1..5) {
        let at = rng.usize(..=pieces.len());
        let (_, donor) = rng.choice(seeds).unwrap();
        let from = rng.usize(..donor.len());
        match rng.u8(..5) {
            0 => pieces.truncate(at),
            1 => drop(pieces.drain(at..pieces.len().min(at + rng.usize(1..6)))),
            2 => pieces.insert(at, rng.choice(FRAGMENTS.split(' ').collect::<Vec<_>>()).unwrap().to_owned()),
            _ => drop(pieces.splice(at..at, donor[from..].iter().take(rng.usize(1..12)).cloned())),
        }
    }
    pieces.concat()
}

fn answers(cases: &[Value]) -> Vec<Value> {
    let answer = |case: &Value| {
        panic::catch_unwind(|| crate::answer(&case.to_string())).unwrap_or_else(|_| panic!("it panicked on {case}"))
    };
    cases.iter().map(answer).collect()
}

#[test]
fn no_mutant_stops_the_analyser() {
    let count = env::var("LINEAGE_FUZZ_CASES").map_or(1000, |count| count.parse().unwrap());
    let seeds = seeds();
    let mut rng = Rng::with_seed(1);
    let dialects = DIALECTS.split(' ').collect::<Vec<_>>();
    let case = |id| {
        // In its own dialect, a mutant of a program is still mostly a program.
        let (own, pieces) = rng.choice(&seeds).unwrap();
        let dialect = if rng.u8(..4) == 0 { rng.choice(&dialects).unwrap() } else { own.as_str() };
        json!({"id": format!("{id}"), "dialect": dialect, "sql": mutant(pieces, &seeds, &mut rng)})
    };
    let answers = answers(&(0..count).map(case).collect::<Vec<_>>());
    let understood = answers.iter().filter(|answer| answer.get("error").is_none()).count();
    assert!(understood > count / 20, "only {understood} mutants got as far as the resolver");
}

#[test]
fn limits_refuse_only_the_statement_that_passes_them() {
    let nested = |depth| format!("SELECT {}a{} FROM s", "(".repeat(depth), ")".repeat(depth));
    let derived = format!("{}SELECT a FROM s{}", "SELECT a FROM (".repeat(200), ") q".repeat(200));
    let large = format!("SELECT '{}' FROM s", "x".repeat(8 << 20));
    let expected =
        [(nested(200), ""), (derived, ""), (nested(201), "nested more than 200"), (large, "larger than 8 MiB")];
    let cases = expected
        .each_ref()
        .map(|(sql, _)| json!({"id": "", "dialect": "generic", "sql": format!("{sql}; INSERT INTO t VALUES (1)")}));
    for (answer, (_, reason)) in answers(&cases).iter().zip(expected) {
        let error = answer["error"].as_str().unwrap_or_default();
        assert!(error.contains(reason) && error.is_empty() == reason.is_empty(), "{error}");
        assert_eq!(answer["outputs"], json!(["t"]));
    }
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let sql = "CREATE VIEW v AS\nSELECT a +\n  b AS c FROM s\nGO\nSELECT FROM FROM\n";
    let texts = [sql.to_owned(), format!("\u{feff}{}", sql.replace('\n', "\r\n"))];
    let answers = answers(&texts.map(|sql| json!({"id": "", "dialect": "mssql", "sql": sql, "detail": true})));
    assert_eq!(answers[0]["outputs"], json!(["v"]));
    assert_eq!(answers[0], answers[1]);
}

#[test]
fn what_is_not_sql_is_reported_in_every_dialect() {
    let texts = ["selec name from people", "selec oops", "selec\n  name\nfrom people;", "oops", "Dear reader, hello."];
    let case = |dialect, sql| json!({"id": format!("{dialect}: {sql}"), "dialect": dialect, "sql": sql});
    let cases = DIALECTS.split(' ').flat_map(|dialect| texts.map(|sql| case(dialect, sql)));
    for answer in answers(&cases.collect::<Vec<_>>()) {
        // T-SQL calls a procedure by its bare name.
        let code = if answer["id"] == "mssql: oops" { "SQL_UNKNOWN_ROUTINE" } else { "SQL_NOT_UNDERSTOOD" };
        assert_eq!(answer["diagnostics"][0]["code"], code, "{}", answer["id"]);
    }
}

#[test]
fn a_routine_that_defines_its_own_caller_is_not_run_without_end() {
    let sql = "CREATE PROC g AS BEGIN INSERT o (p) SELECT x FROM a END\nCREATE PROC h AS BEGIN EXEC g END\nEXEC h\n";
    let answers = answers(&[json!({"id": "", "dialect": "teradata", "sql": sql})]);
    assert!(!answers[0].to_string().contains("million steps"));
}
