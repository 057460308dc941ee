//! Programs too large to be fixtures: what must stay linear, and what must meet a limit.

use serde_json::{Value, json};

use crate::answer;
use crate::facts::edges;

fn run(dialect: &str, sql: &str) -> Value {
    answer(&json!({"dialect": dialect, "sql": sql}).to_string())
}

fn each(count: usize, piece: impl Fn(usize) -> String) -> String {
    (1..=count).map(piece).collect()
}

/// Copying each table's sources to the next would take the square of this.
#[test]
fn a_chain_of_temporary_tables_may_add_a_source_at_each_link() {
    let link = |n| format!("CREATE TEMP TABLE t{n} AS SELECT t.x + s.x AS x FROM t{} t, s{n} s;", n - 1);
    let result = run("postgres", &(each(3_000, link) + "INSERT INTO o SELECT x FROM t3000"));
    assert_eq!((result["error"].as_str(), edges(&result["columns"]).count()), (None, 3_001));
}

/// Trying each path, or repeating each loop, would take 2^60 steps.
#[test]
fn branches_in_a_row_and_loops_in_loops_are_run_once() {
    let branches = each(60, |n| format!("IF c THEN n := n + (SELECT x FROM s{n}); END IF;"));
    let loops = format!("{}n := n + (SELECT x FROM s0);{}", "WHILE c LOOP ".repeat(60), "END LOOP;".repeat(60));
    let result =
        run("postgres", &format!("DO $$ DECLARE n int; BEGIN {branches} {loops} INSERT INTO o (p) VALUES (n); END $$"));
    assert_eq!((result["error"].as_str(), edges(&result["columns"]).count()), (None, 61));
}

#[test]
fn a_limit_is_named_and_the_rest_of_the_script_is_read() {
    let padding = "-".repeat(10_000);
    let doubling = each(40, |n| {
        format!("CREATE PROCEDURE p{n}() BEGIN {padding}\nCALL p{0}(); CALL p{0}(); END;", n - 1)
            .replacen("--", "-- ", 1)
    });
    let nested = each(70, |n| format!("CREATE PROCEDURE p{n}() CALL p{}();", n - 1));
    let cases = [
        (doubling + "CALL p40();", "more than 2 million steps"),
        (nested + "CALL p70();", "calls are nested more than 64 deep"),
        ("SET @q = 'EXECUTE IMMEDIATE @q'; EXECUTE IMMEDIATE @q;".into(), "nested in strings more than 8 deep"),
        (format!("{}\nGO\n", "BEGIN IF c THEN ".repeat(150)), "blocks are nested more than 200 deep"),
    ];
    for (sql, limit) in cases {
        let result = run("mysql", &format!("{sql} INSERT INTO t SELECT a FROM s"));
        assert!(result["error"].as_str().is_some_and(|error| error.contains(limit)), "{limit}: {}", result["error"]);
        assert_eq!(result["outputs"], json!(["t"]));
    }
}

#[test]
fn a_string_that_doubles_meets_the_limit() {
    let result = run("mssql", &format!("DECLARE @q text = 'SELECT 1 ' {} EXEC (@q)", "SET @q = @q + @q ".repeat(60)));
    let codes: Vec<_> =
        result["diagnostics"].as_array().unwrap().iter().map(|it| it["code"].as_str().unwrap()).collect();
    assert!(codes.contains(&"SQL_DYNAMIC") || codes.contains(&"SQL_NOT_UNDERSTOOD"), "{codes:?}");
}
