//! Runs every case under `fixtures/sql` through `lineage sql --batch`. `docs/sql.md` describes their format.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

type Facts = BTreeSet<String>;

#[derive(Clone, Default)]
struct Case {
    name: String,
    dialect: Option<String>,
    defaults: String,
    tables: BTreeMap<String, Vec<String>>,
    sql: String,
    expected: BTreeMap<String, Facts>,
}

fn list(text: &str) -> impl Iterator<Item = String> {
    text.split(", ").map(str::trim).filter(|item| !["", "none"].contains(item)).map(str::to_owned)
}

impl Case {
    fn take(&mut self, line: &str) {
        let (key, text) = line.strip_prefix("-- ").and_then(|rest| rest.split_once(':')).unwrap_or_default();
        let text = text.trim();
        let facts: Vec<String> = match key {
            "dialect" => return self.dialect = Some(text.to_owned()),
            "defaults" => return self.defaults = text.to_owned(),
            "table" => {
                let (name, columns) = text.split_once('(').expect("a table is `name(a, b)`");
                self.tables.insert(name.to_owned(), list(columns.trim_end_matches(')')).collect());
                return;
            }
            "edge" => match text.split_once(" <- ") {
                Some((target, sources)) => list(sources).map(|source| format!("{target} <- {source}")).collect(),
                None => list(text).collect(),
            },
            "in" | "out" | "rows" | "uses" | "order" | "diagnostic" => list(text).collect(),
            "how" | "effect" | "columns" | "error" => Vec::from_iter((text != "none").then(|| text.to_owned())),
            _ if self.name.is_empty() => return,
            _ => return self.sql.extend([line, "\n"]),
        };
        self.expected.entry(key.to_owned()).or_default().extend(facts);
    }

    fn request(&self) -> Value {
        let (catalog, schema) = self.defaults.split_once('.').unwrap_or(("", &self.defaults));
        json!({
            "id": self.name, "dialect": self.dialect, "sql": self.sql, "schemas": self.tables, "detail": true,
            "default_catalog": catalog, "default_schema": schema,
        })
    }

    fn complaints(&self, result: &Value) -> Vec<String> {
        let mut complaints = Vec::new();
        let error = result["error"].as_str();
        let wanted = self.expected.get("error").and_then(Facts::first);
        if error.is_some() != wanted.is_some() || error.zip(wanted).is_some_and(|(error, part)| !error.contains(part)) {
            complaints.push(format!("error: expected {wanted:?}, found {error:?}"));
        }
        let none = Facts::new();
        for (key, found) in facts(result) {
            let Some(expected) = self.expected.get(key).or(["in", "out"].contains(&key).then_some(&none)) else {
                continue;
            };
            let lower = |facts: &Facts| facts.iter().map(|fact| fact.to_lowercase()).collect::<Facts>();
            let (expected, found) =
                if key == "how" { (expected.clone(), found) } else { (lower(expected), lower(&found)) };
            complaints.extend(expected.difference(&found).map(|fact| format!("missing {key}: {fact}")));
            complaints.extend(found.difference(&expected).map(|fact| format!("extra {key}: {fact}")));
        }
        complaints
    }
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// `table.column`, or whichever of the two there is.
fn name(of: &Value) -> String {
    [of, &of["table"], &of["column"]].iter().filter_map(|part| part.as_str()).collect::<Vec<_>>().join(".")
}

fn edges(targets: &Value) -> impl Iterator<Item = (&Value, &Value)> {
    items(targets).flat_map(|target| items(&target["sources"]).map(move |source| (target, source)))
}

fn how(target: &str, source: &Value) -> String {
    let expression = source["expression"].as_str().map(|text| format!(": {text}")).unwrap_or_default();
    format!("{target} <- {}: {}{expression}", name(source), name(&source["transform"]))
}

fn effect(effect: &Value) -> String {
    if effect["dropped"] == true {
        return format!("dropped {}", name(effect));
    }
    let columns = items(&effect["columns"]).map(|it| items(it).filter_map(Value::as_str).collect::<Vec<_>>().join(" "));
    let columns = if effect["columns"].is_null() { "?".to_owned() } else { columns.collect::<Vec<_>>().join(", ") };
    format!("{} {}({columns})", effect["kind"].as_str().unwrap_or("altered"), name(effect))
}

/// A result in the words of the cases.
fn facts(result: &Value) -> [(&'static str, Facts); 10] {
    let names = |key: &str| items(&result[key]).map(name);
    let edge = |(target, source): (&Value, &Value)| {
        format!("{} <- {}{}", name(target), if source["kind"] == "indirect" { "~" } else { "" }, name(source))
    };
    let column_hows = edges(&result["columns"]).map(|(target, source)| how(&name(target), source));
    [
        ("in", names("inputs").collect()),
        ("out", names("outputs").collect()),
        ("columns", Facts::from([names("columns").collect::<Vec<_>>().join(", ")])),
        ("edge", edges(&result["columns"]).map(edge).collect()),
        ("rows", edges(&result["rows"]).map(|(_, source)| name(source)).collect()),
        ("how", column_hows.chain(edges(&result["rows"]).map(|(_, source)| how("rows", source))).collect()),
        ("uses", names("uses").collect()),
        ("order", names("order_uses").collect()),
        ("effect", items(&result["effects"]).map(effect).collect()),
        (
            "diagnostic",
            items(&result["diagnostics"]).map(|it| format!("{} {}", name(&it["code"]), it["line"])).collect(),
        ),
    ]
}

fn read_cases(file: &Path) -> Vec<Case> {
    let mut cases = vec![Case::default()];
    for line in fs::read_to_string(file).unwrap().lines() {
        match line.strip_prefix("-- case: ") {
            Some(name) => cases.push(Case { name: format!("{}: {name}", file.display()), ..cases[0].clone() }),
            None => cases.last_mut().unwrap().take(line),
        }
    }
    cases.split_off(1)
}

pub fn batch(lines: impl IntoIterator<Item = String>) -> Vec<Value> {
    let mut input = tempfile::tempfile().unwrap();
    for line in lines {
        writeln!(input, "{line}").unwrap();
    }
    input.rewind().unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_lineage")).args(["sql", "--batch"]).stdin(input).output().unwrap();
    assert!(output.status.code().is_some(), "it crashed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn every_case_gives_its_expected_lineage() {
    let files = walkdir::WalkDir::new("fixtures/sql").sort_by_file_name().into_iter().map(|it| it.unwrap().into_path());
    let files = files.filter(|path| path.extension().is_some_and(|extension| extension == "sql"));
    let cases: Vec<Case> = files.flat_map(|file| read_cases(&file)).collect();
    let results = batch(cases.iter().map(|case| case.request().to_string()));
    assert!(!cases.is_empty());
    assert_eq!(results.len(), cases.len());
    let complaints = cases.iter().zip(&results).map(|(case, result)| (&case.name, case.complaints(result)));
    let failed = complaints.filter(|(_, complaints)| !complaints.is_empty());
    let failed: Vec<String> = failed.map(|(name, all)| format!("{name}\n    {}", all.join("\n    "))).collect();
    assert!(failed.is_empty(), "{} of {} cases failed:\n{}", failed.len(), cases.len(), failed.join("\n"));
}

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
