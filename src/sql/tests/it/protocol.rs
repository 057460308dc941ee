//! The batch protocol, and scripts too large to be fixtures.

use serde_json::{Value, json};

use crate::batch;
use crate::facts::{edges, name};

#[test]
fn a_bad_line_gets_an_error_and_the_run_goes_on() {
    let lines =
        ["{", r#"{"id": 2}"#, r#"{"id": 3, "dialect": "cobol", "sql": ""}"#, r#"{"id": 4, "sql": "SELECT a FROM t"}"#];
    let results = batch(lines.map(str::to_owned));
    assert_eq!(Value::from_iter(results.iter().map(|it| it["id"].clone())), json!([null, 2, 3, 4]));
    assert!(name(&results[1]["error"]).contains("missing field `sql`"));
    assert!(name(&results[2]["error"]).contains("`cobol` is not a dialect"));
    let column = json!({"table": null, "column": "a", "sources": [{"table": "t", "column": "a", "kind": "direct"}]});
    assert_eq!(results[3], json!({"id": 4, "inputs": ["t"], "outputs": [], "columns": [column], "rows": []}));
}

/// Tracing a CTE once for each reader would take 2^1000 steps, and recursing along a chain would overflow the stack.
#[test]
fn long_chains_are_traced_whole() {
    let chain = |count, link: &dyn Fn(usize) -> String, glue| (1..=count).map(link).collect::<Vec<_>>().join(glue);
    let ctes = |link: &dyn Fn(usize) -> String| {
        format!("WITH c0 AS (SELECT * FROM t), {} SELECT x FROM c1000", chain(1000, link, ", "))
    };
    let scripts = [
        (chain(10_000, &|n| format!("SELECT x FROM t{n}"), " UNION ALL "), 10_000),
        (format!("SELECT {} FROM t", chain(10_000, &|n| format!("c{n}"), " OR ")), 10_000),
        (format!("SELECT * FROM (SELECT {} FROM t) s", chain(5_000, &|n| format!("c{n}"), ", ")), 5_000),
        (ctes(&|n| format!("c{n} AS (SELECT a.x + b.x AS x FROM c{0} a, c{0} b)", n - 1)), 1),
        (ctes(&|n| format!("c{n} AS (SELECT * FROM c{0} UNION ALL SELECT * FROM c{0})", n - 1)), 1),
        (
            chain(2_000, &|n| format!("CREATE TEMP TABLE t{n} AS SELECT x FROM t{}", n - 1), ";")
                + "; SELECT x FROM t2000",
            1,
        ),
    ];
    let results = batch(scripts.iter().map(|(sql, _)| json!({"sql": sql}).to_string()));
    let found: Vec<_> = results.iter().map(|it| (it["error"].as_str(), edges(&it["columns"]).count())).collect();
    assert_eq!(found, scripts.map(|(_, edges)| (None, edges)));
}
