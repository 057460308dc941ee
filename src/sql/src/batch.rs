//! The protocol of `lineage sql --batch`: one JSON case in, one JSON result out.

use std::collections::{BTreeMap, BTreeSet};

use lineage_model::{Dependence, Diagnostic, Dialect, Sym, fold, in_words};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Analysis, Effect, NOT_UNDERSTOOD, Options, Relation, Schemas, Source, analyze_alone};

#[derive(Deserialize)]
struct Case {
    #[serde(default)]
    id: Value,
    dialect: Option<String>,
    sql: String,
    default_catalog: Option<String>,
    default_schema: Option<String>,
    schemas: Option<BTreeMap<String, Vec<GivenColumn>>>,
    /// Asks for transforms, expressions, uses and effects too.
    #[serde(default)]
    detail: bool,
}

#[derive(Default, Serialize)]
struct Answer<'a> {
    id: Value,
    inputs: BTreeSet<String>,
    outputs: BTreeSet<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    columns: Vec<Target<'a>>,
    rows: Vec<Target<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    diagnostics: &'a [Diagnostic],
    #[serde(flatten)]
    detail: Option<Value>,
}

#[derive(Serialize)]
struct Target<'a> {
    table: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    column: Option<&'a str>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    data_type: Option<&'a str>,
    sources: Vec<Edge<'a>>,
}

#[derive(Serialize)]
struct Edge<'a> {
    table: String,
    column: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    transform: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expression: Option<&'a str>,
}

/// The result for one line. A line that is no case gets a result with an `error`.
pub fn answer(line: &str) -> String {
    let case: Case = match serde_json::from_str(line) {
        Ok(case) => case,
        Err(error) => return refusal(line, &error.to_string()),
    };
    let dialect = match case.dialect.as_deref().map_or(Ok(Dialect::Generic), Dialect::parse) {
        Ok(dialect) => dialect,
        Err(error) => return error_answer(case.id, error),
    };
    let [catalog, schema] = [&case.default_catalog, &case.default_schema].map(|it| it.as_deref());
    let [catalog, schema] = [catalog, schema].map(|it| it.filter(|name| !name.is_empty()));
    let options = Options { dialect, catalog, schema };
    let mut schemas = Given::new(case.schemas.unwrap_or_default(), options);
    let analysis = analyze_alone(&case.sql, options, &mut schemas);
    Answer::new(case.id, &analysis, case.detail).to_json()
}

/// The result for a line that is no case.
pub fn refusal(line: &str, why: &str) -> String {
    let id = serde_json::from_str::<Value>(line).ok().and_then(|it| it.get("id").cloned());
    error_answer(id.unwrap_or_default(), format!("this line is not a case: {why}"))
}

fn error_answer(id: Value, error: String) -> String {
    Answer { id, error: Some(error), ..Answer::default() }.to_json()
}

impl<'a> Answer<'a> {
    fn new(id: Value, analysis: &'a Analysis, detailed: bool) -> Self {
        let mut answer = Self { id, diagnostics: &analysis.diagnostics, ..Self::default() };
        let edge = |source: &'a Source| Edge {
            table: source.table.to_string(),
            column: &source.column,
            kind: Some(if source.kind == Dependence::Direct { "direct" } else { "indirect" }),
            transform: detailed.then(|| in_words(source.transform)),
            expression: source.expression.as_deref().filter(|_| detailed),
        };
        for flow in &analysis.flows {
            let table = flow.output.as_ref().map(Relation::to_string);
            answer.inputs.extend(flow.inputs.iter().map(Relation::to_string));
            answer.outputs.extend(table.clone());
            answer.columns.extend(flow.columns.iter().map(|column| Target {
                table: table.clone(),
                column: Some(&column.name),
                data_type: column.data_type.as_deref().filter(|_| detailed),
                sources: column.sources.iter().map(edge).collect(),
            }));
            if !flow.rows.is_empty() {
                let sources = flow.rows.iter().map(|source| Edge { kind: None, ..edge(source) }).collect();
                answer.rows.push(Target { table, column: None, data_type: None, sources });
            }
        }
        for effect in &analysis.effects {
            if let Effect::Defined { table, .. } = effect {
                answer.outputs.insert(table.to_string());
            }
        }
        let failure = analysis.diagnostics.iter().find(|it| it.code.as_str() == NOT_UNDERSTOOD);
        answer.error = failure.map(|it| format!("line {}: {}", it.line.unwrap_or(1), it.message));
        answer.detail = detailed.then(|| detail(analysis));
        answer
    }

    fn to_json(&self) -> String {
        serde_json::to_string(self).expect("an answer holds only strings, numbers and lists")
    }
}

fn detail(analysis: &Analysis) -> Value {
    let uses = analysis.uses.iter();
    let uses = uses.map(|it| json!({"table": it.table.to_string(), "column": it.column, "line": it.line}));
    let order_uses = analysis.order_uses.iter().map(|it| json!({"table": it.table.to_string(), "line": it.line}));
    let effects = analysis.effects.iter().map(|effect| match effect {
        Effect::Dropped(table) => json!({"table": table.to_string(), "dropped": true}),
        Effect::Defined { table, kind, columns, declared } => {
            json!({"table": table.to_string(), "kind": kind.map(in_words), "columns": columns, "declared": declared})
        }
    });
    let possible_drops = analysis.possible_drops.iter();
    let effects =
        effects.chain(possible_drops.map(|table| json!({"table": table.to_string(), "may_be_dropped": true})));
    let flows = analysis.flows.iter().map(|flow| {
        let inputs = Vec::from_iter(flow.inputs.iter().map(Relation::to_string));
        json!({"output": flow.output.as_ref().map(Relation::to_string), "inputs": inputs})
    });
    json!({"flows": Value::from_iter(flows), "uses": Value::from_iter(uses), "order_uses": Value::from_iter(order_uses), "effects": Value::from_iter(effects)})
}

/// A case's `schemas`, by each table's last part.
struct Given {
    tables: FxHashMap<String, Vec<GivenTable>>,
    has_types: bool,
}

struct GivenTable {
    /// In lower case, completed with the case's defaults.
    name: String,
    columns: Vec<GivenColumn>,
}

/// `"price"` or `["price", "numeric"]`
#[derive(Deserialize)]
#[serde(untagged, expecting = "a column is its name, or a list of its name and its type")]
enum GivenColumn {
    Name(Sym),
    Typed(Sym, Sym),
}

impl Given {
    fn new(schemas: BTreeMap<String, Vec<GivenColumn>>, options: Options<'_>) -> Self {
        let has_types = schemas.values().flatten().any(|column| matches!(column, GivenColumn::Typed(..)));
        let mut tables: FxHashMap<String, Vec<GivenTable>> = FxHashMap::default();
        for (name, columns) in schemas {
            let name = name.replace(['"', '`', '[', ']'], "");
            let missing = 2usize.saturating_sub(name.matches('.').count());
            let defaults = [options.catalog, options.schema].into_iter().take(missing).flatten();
            let name = fold(&defaults.chain([name.as_str()]).collect::<Vec<_>>().join(".")).into_owned();
            tables.entry(last_part(&name).to_owned()).or_default().push(GivenTable { name, columns });
        }
        Self { tables, has_types }
    }
}

fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

impl Schemas for Given {
    fn columns(&mut self, table: &Relation) -> Option<Vec<Sym>> {
        let name = |(GivenColumn::Name(name) | GivenColumn::Typed(name, _)): &GivenColumn| name.clone();
        Some(self.find(table)?.columns.iter().map(name).collect())
    }

    fn data_type(&mut self, table: &Relation, column: &str) -> Option<Sym> {
        self.has_types.then(|| self.find(table))??.columns.iter().find_map(|given| match given {
            GivenColumn::Typed(name, data_type) if name.as_str() == column => Some(data_type.clone()),
            _ => None,
        })
    }
}

impl Given {
    /// The table of this very name, else the only one whose name ends with it.
    fn find(&self, table: &Relation) -> Option<&GivenTable> {
        let name = table.to_string();
        let name = fold(&name);
        let namesakes = self.tables.get(last_part(&name))?;
        namesakes.iter().find(|it| it.name == name).or_else(|| {
            let ends_with_it = |it: &&GivenTable| it.name.strip_suffix(&*name).is_some_and(|rest| rest.ends_with('.'));
            let mut longer = namesakes.iter().filter(ends_with_it);
            longer.next().filter(|_| longer.next().is_none())
        })
    }
}
