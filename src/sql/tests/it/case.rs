//! One case of a fixture file: SQL between comments. `CONTRIBUTING.md` describes the format.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::facts::{Facts, facts};

/// Checked even where a case does not mention them.
const ALWAYS_CHECKED: [&str; 2] = ["in", "out"];

#[derive(Clone, Default)]
pub struct Case {
    pub name: String,
    /// As they stand in the file.
    pub lines: Vec<String>,
    pub dialect: Option<String>,
    defaults: String,
    tables: BTreeMap<String, Vec<Value>>,
    pub sql: String,
    expected: BTreeMap<String, Facts>,
}

/// What a case expects under one key, where the analyser says otherwise.
pub struct Mismatch {
    key: &'static str,
    expected: Facts,
    found: Facts,
}

impl Mismatch {
    pub fn describe(&self) -> String {
        let missing = self.expected.difference(&self.found).map(|fact| format!("    missing {}: {fact}\n", self.key));
        let extra = self.found.difference(&self.expected).map(|fact| format!("    extra {}: {fact}\n", self.key));
        missing.chain(extra).collect()
    }

    /// The comments that say what was found.
    fn comments(&self) -> Vec<String> {
        let facts: Vec<&str> = self.found.iter().map(String::as_str).collect();
        let texts = match self.key {
            "in" | "out" | "error" if facts.is_empty() => Vec::new(),
            _ if facts.is_empty() => vec!["none".to_owned()],
            "edge" => {
                let mut targets = BTreeMap::<&str, Vec<&str>>::new();
                for (target, source) in facts.iter().filter_map(|edge| edge.split_once(" <- ")) {
                    targets.entry(target).or_default().push(source);
                }
                targets.iter().map(|(target, sources)| format!("{target} <- {}", sources.join(", "))).collect()
            }
            "how" | "effect" => facts.iter().map(|fact| fact.to_string()).collect(),
            _ => vec![facts.join(", ")],
        };
        texts.iter().map(|text| format!("-- {}: {text}", self.key)).collect()
    }
}

fn list(text: &str) -> impl Iterator<Item = String> {
    text.split(", ").map(str::trim).filter(|item| !["", "none"].contains(item)).map(str::to_owned)
}

fn key_and_text(line: &str) -> (&str, &str) {
    let (key, text) = line.strip_prefix("-- ").and_then(|rest| rest.split_once(':')).unwrap_or_default();
    (key, text.trim())
}

/// The file's heading, whose settings every case starts from, and then its cases.
pub fn read_cases(text: &str) -> (Case, Vec<Case>) {
    let mut heading = Case::default();
    let mut cases: Vec<Case> = Vec::new();
    for line in text.lines() {
        match key_and_text(line) {
            ("case", name) => cases.push(Case { name: name.into(), lines: vec![line.into()], ..heading.clone() }),
            _ => cases.last_mut().unwrap_or(&mut heading).read(line),
        }
    }
    (heading, cases)
}

impl Case {
    fn read(&mut self, line: &str) {
        self.lines.push(line.to_owned());
        let (key, text) = key_and_text(line);
        match key {
            "dialect" => self.dialect = Some(text.to_owned()),
            "defaults" => self.defaults = text.to_owned(),
            "table" => {
                let (name, columns) = text.split_once('(').expect("a table is `name(a, b)`");
                let column = |text: String| text.split_once(' ').map_or(json!(text), |typed| json!(typed));
                self.tables
                    .insert(name.to_owned(), list(columns.strip_suffix(')').unwrap_or(columns)).map(column).collect());
            }
            "edge" => match text.split_once(" <- ") {
                Some((target, sources)) => self.expect(key, list(sources).map(|it| format!("{target} <- {it}"))),
                None => self.expect(key, list(text)),
            },
            "in" | "out" | "rows" | "uses" | "type" | "order" | "diagnostic" => self.expect(key, list(text)),
            "how" | "effect" | "columns" | "error" => self.expect(key, (text != "none").then(|| text.to_owned())),
            _ if self.name.is_empty() => {}
            _ => self.sql.extend([line, "\n"]),
        }
    }

    fn expect(&mut self, key: &str, facts: impl IntoIterator<Item = String>) {
        self.expected.entry(key.to_owned()).or_default().extend(facts);
    }

    pub fn with_sql(&self, sql: String) -> Self {
        Self { sql, ..self.clone() }
    }

    pub fn run(&self) -> Value {
        let (catalog, schema) = self.defaults.split_once('.').unwrap_or(("", &self.defaults));
        let request = json!({
            "dialect": self.dialect, "sql": self.sql, "schemas": self.tables, "detail": true,
            "default_catalog": catalog, "default_schema": schema,
        });
        crate::answer(&request.to_string())
    }

    pub fn mismatches(&self, result: &Value) -> Vec<Mismatch> {
        let mut mismatches = Vec::new();
        let error = result["error"].as_str();
        let part = self.expected.get("error").and_then(Facts::first);
        if error.is_some() != part.is_some() || error.zip(part).is_some_and(|(error, part)| !error.contains(part)) {
            let found = error.and_then(|error| error.lines().next()).map(str::to_owned).into_iter().collect();
            mismatches.push(Mismatch { key: "error", expected: part.into_iter().cloned().collect(), found });
        }
        let lower = |facts: &Facts| facts.iter().map(|fact| fact.to_lowercase()).collect::<Facts>();
        for (key, found) in facts(result) {
            let expected = match self.expected.get(key) {
                Some(expected) => expected.clone(),
                None if ALWAYS_CHECKED.contains(&key) => Facts::new(),
                None => continue,
            };
            // Only an expression keeps its case.
            let is_met = if key == "how" { expected == found } else { lower(&expected) == lower(&found) };
            if !is_met {
                mismatches.push(Mismatch { key, expected, found });
            }
        }
        mismatches
    }

    /// Expects what was found, in the place of the old comments or else at the end.
    pub fn accept(&mut self, mismatch: &Mismatch) {
        let is_old = |line: &String| key_and_text(line).0 == mismatch.key;
        let end = self.lines.iter().rposition(|line| !line.is_empty()).map_or(0, |last| last + 1);
        let place = self.lines.iter().position(is_old).unwrap_or(end);
        self.lines.retain(|line| !is_old(line));
        self.lines.splice(place..place, mismatch.comments());
    }
}
