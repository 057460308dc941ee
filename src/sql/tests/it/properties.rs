//! What must hold of every fixture, whatever it expects.

use std::fs;

use serde_json::Value;

use crate::case::{Case, read_cases};
use crate::facts::{Facts, facts};
use crate::fixtures::files;

/// A dialect, and a clause that may follow a query there and changes nothing. Each takes a repair.
const CLAUSES: [(&str, &str); 12] = [
    ("generic", "WITH READ ONLY"),
    ("generic", "OPTION (MAXDOP 1)"),
    ("postgres", "FOR NO KEY UPDATE"),
    ("postgres", "WITH CHECK OPTION"),
    ("redshift", "WITH NO SCHEMA BINDING"),
    ("mysql", "LOCK IN SHARE MODE"),
    ("mssql", "OPTION (RECOMPILE)"),
    ("oracle", "WITH READ ONLY"),
    ("clickhouse", "COMMENT 'note'"),
    ("duckdb", "ON COMMIT PRESERVE ROWS"),
    ("teradata", "WITH CHECK OPTION"),
    ("", "WITH CASCADED CHECK OPTION"),
];

fn cases() -> impl Iterator<Item = Case> {
    files().into_iter().flat_map(|file| read_cases(&fs::read_to_string(file).unwrap()).1)
}

fn lineage(result: &Value) -> Vec<(&'static str, Facts)> {
    let counts = |(key, _): &(&str, Facts)| *key != "diagnostic";
    facts(result)
        .into_iter()
        .filter(counts)
        .chain([("error", Facts::from_iter(result["error"].as_str().map(|_| "yes".into())))])
        .collect()
}

/// Whether the last statement is plain SQL that ends with a query.
fn ends_with_query(sql: &str) -> bool {
    let last = sql.trim_end().rsplit([';', '\n']).next().unwrap_or_default().trim().to_uppercase();
    let is_plain =
        ["SELECT", "WITH", "INSERT", "CREATE VIEW", "CREATE TABLE"].iter().any(|verb| last.starts_with(verb));
    is_plain && last.contains("SELECT") && !["$$", "'", "{%", " WITH "].iter().any(|mark| last.contains(mark))
}

#[test]
fn a_harmless_clause_leaves_the_lineage_as_it_was() {
    let mut tried = 0;
    let mut changed = Vec::new();
    for case in cases().filter(|case| ends_with_query(&case.sql)) {
        let before = case.run();
        let dialect = case.dialect.as_deref().unwrap_or("generic");
        for (_, clause) in CLAUSES.iter().filter(|(own, _)| [dialect, ""].contains(own) && before["error"].is_null()) {
            let longer = case.with_sql(format!("{} {clause}", case.sql.trim_end()));
            changed.extend((lineage(&longer.run()) != lineage(&before)).then(|| format!("{}: {clause}", case.name)));
            tried += 1;
        }
    }
    assert_eq!(changed, [""; 0]);
    assert!(tried > 300, "only {tried} were tried");
}

#[test]
fn comments_and_a_statement_that_moves_nothing_leave_it_too() {
    let is_changed = |case: &Case| {
        let longer = case.with_sql(format!("/* ; END */ GRANT SELECT ON g TO r; -- it's\n{}", case.sql));
        lineage(&longer.run()) != lineage(&case.run())
    };
    assert_eq!(Vec::from_iter(cases().filter(is_changed).map(|case| case.name)), [""; 0]);
}
