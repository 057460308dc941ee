//! `lineage sql`

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use clap::Args;
use lineage_connectors::input::Input;
use lineage_connectors::job::{SourceSettings, Variables};
use lineage_connectors::support::{DefaultNames, SqlSettings, is_unreadable};
use lineage_model::{Dependence, Dialect, Direction, Sym, TextEncoding, check_text, in_words, into_set};
use lineage_sql::{self as sql, Analysis, Flow, Relation, Source};
use serde_json::json;

use super::output::{Drawing, Edge, Format, Node, plain, print_json, tell};
use super::{Options, Status, print};

#[derive(Args)]
pub struct Sql {
    /// The script [default: standard input]
    file: Option<PathBuf>,
    #[command(flatten)]
    reading: SqlOptions,
    /// Read cases as JSON Lines, and write one result a line
    #[arg(long)]
    batch: bool,
}

/// How SQL is read, for every command that takes some.
#[derive(Args)]
pub struct SqlOptions {
    /// generic, postgres, mysql, sqlite, duckdb, snowflake, bigquery, redshift, databricks, spark, hive, trino, mssql, oracle, clickhouse, teradata or flink [default: generic]
    #[arg(long, value_parser = Dialect::parse)]
    pub dialect: Option<Dialect>,
    /// The catalog of names that have none
    #[arg(long)]
    pub catalog: Option<String>,
    /// The schema of names that have none
    #[arg(long)]
    pub schema: Option<String>,
    /// The value of a ${NAME} or {{ NAME }} placeholder; give it once for each
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = parse_variable)]
    pub variables: Vec<(String, String)>,
    /// The encoding of files that are not UTF-8 or UTF-16, such as windows-1252, shift_jis or gbk
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<TextEncoding>,
}

fn parse_variable(text: &str) -> Result<(String, String), String> {
    text.split_once('=')
        .map(|(name, value)| (name.trim().to_owned(), value.to_owned()))
        .ok_or_else(|| "it must be NAME=VALUE".into())
}

impl SqlOptions {
    pub fn settings(&self) -> SqlSettings {
        let names = DefaultNames { catalog: self.catalog.clone(), schema: self.schema.clone() };
        let vars = self.variables.iter().cloned().collect();
        SqlSettings { dialect: self.dialect, names, vars, ..SqlSettings::default() }
    }

    /// As a source that has no name and no paths yet.
    pub fn as_source(&self, format: &str) -> SourceSettings {
        SourceSettings {
            format: format.into(),
            dialect: self.dialect,
            catalog: self.catalog.clone(),
            schema: self.schema.clone(),
            vars: Variables(self.variables.iter().cloned().collect()),
            encoding: self.encoding,
            ..SourceSettings::default()
        }
    }
}

impl Sql {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        let input = Input::file(self.file.as_deref().unwrap_or(Path::new("-"))).with_encoding(self.reading.encoding);
        if self.batch {
            return batch(&input);
        }
        let settings = self.reading.settings();
        let file = input.shown();
        let script = settings.read_script(&input, |_| ()).with_context(|| format!("cannot read {file}"))?;
        let analysis = settings.analyze_rendered(&script);
        for diagnostic in &analysis.diagnostics {
            tell(
                "warning",
                &format!(
                    "{file}{}: {}",
                    diagnostic.line.map(|line| format!(":{line}")).unwrap_or_default(),
                    diagnostic.message
                ),
            );
        }
        if is_unreadable(&analysis) {
            bail!("nothing in {file} was understood as {} SQL; --dialect chooses another", settings.dialect().name());
        }
        match options.format {
            Format::Table => print(&analysis.flows.iter().map(describe).collect::<Vec<_>>().join("\n"))?,
            Format::Json => print_json(&as_json(&analysis))?,
            format => drawing(&analysis).print(format, Direction::Downstream)?,
        };
        Ok(if analysis.is_whole() { Status::Done } else { Status::InPart })
    }
}

fn batch(cases: &Input) -> anyhow::Result<Status> {
    let mut input = BufReader::new(cases.open(|_| ()).with_context(|| format!("cannot read {}", cases.shown()))?);
    let mut output = BufWriter::new(std::io::stdout().lock());
    let mut line = String::new();
    while input.read_line(&mut line)? > 0 {
        if !line.trim().is_empty() {
            let answer = match check_text(&line) {
                Ok(()) => sql::batch::answer(&line),
                Err(error) => sql::batch::refusal(&line, error.why),
            };
            writeln!(output, "{answer}")?;
        }
        line.clear();
        // A caller may wait for each result before it sends the next case.
        if input.buffer().is_empty() {
            output.flush()?;
        }
    }
    Ok(output.flush().map(|()| Status::Done)?)
}

fn name(relation: Option<&Relation>) -> String {
    match relation {
        None => "(query)".into(),
        Some(Relation::Location(location)) => location.to_string(),
        Some(Relation::Table { catalog, schema, name }) => {
            catalog.iter().chain(schema).chain([name]).map(Sym::as_str).collect::<Vec<_>>().join(".")
        }
    }
}

fn source_name(source: &Source) -> String {
    format!("{}.{}", name(Some(&source.table)), source.column)
}

fn describe(flow: &Flow) -> String {
    let inputs: Vec<_> = flow.inputs.iter().map(|input| name(Some(input))).collect();
    let mut text = plain(&name(flow.output.as_ref()))
        + &if inputs.is_empty() { "\n".into() } else { format!(" ← {}\n", plain(&inputs.join(", "))) };
    let rows = ("(rows)", &flow.rows);
    let lines: Vec<_> = flow
        .columns
        .iter()
        .map(|column| (column.name.as_str(), &column.sources))
        .chain((!flow.rows.is_empty()).then_some(rows))
        .collect();
    let width = lines.iter().map(|(name, _)| name.chars().count()).max().unwrap_or_default().min(40);
    for (column, sources) in lines {
        let shown = |source: &Source| match source.kind {
            Dependence::Direct => source_name(source),
            Dependence::Indirect => format!("{} ({})", source_name(source), in_words(source.transform)),
        };
        let expressions = into_set(
            sources
                .iter()
                .filter(|source| source.kind == Dependence::Direct)
                .filter_map(|source| source.expression.as_deref()),
        );
        let sources = sources.iter().map(shown).collect::<Vec<_>>().join(", ");
        let arrow = if sources.is_empty() { "" } else { " ← " };
        let expressions: String = expressions.iter().map(|expression| format!("  = {}", plain(expression))).collect();
        text += format!("  {:width$}{arrow}{}{expressions}", plain(column), plain(&sources)).trim_end();
        text.push('\n');
    }
    text
}

fn constant(member: impl AsRef<str>) -> String {
    member.as_ref().to_owned()
}

fn as_json(analysis: &Analysis) -> serde_json::Value {
    let sources = |sources: &[Source]| -> Vec<_> {
        let one = |source: &Source| {
            let table = name(Some(&source.table));
            let kind = constant(source.kind);
            let transform = constant(source.transform);
            json!({ "table": table, "column": source.column, "kind": kind, "transform": transform, "expression": source.expression })
        };
        sources.iter().map(one).collect()
    };
    let flows = analysis.flows.iter().map(|flow| {
        let columns: Vec<_> = flow.columns.iter().map(|column| json!({ "name": column.name, "sources": sources(&column.sources) })).collect();
        let inputs: Vec<_> = flow.inputs.iter().map(|input| name(Some(input))).collect();
        json!({ "output": flow.output.as_ref().map(|output| name(Some(output))), "inputs": inputs, "columns": columns, "rows": sources(&flow.rows) })
    });
    json!({ "flows": flows.collect::<Vec<_>>(), "diagnostics": analysis.diagnostics })
}

/// Column edges, and a table edge for each input that has none.
fn drawing(analysis: &Analysis) -> Drawing {
    let mut edges = Vec::new();
    for flow in &analysis.flows {
        let output = name(flow.output.as_ref());
        let links: Vec<_> = flow
            .columns
            .iter()
            .flat_map(|column| column.sources.iter().map(move |source| (&column.name, source)))
            .collect();
        edges.extend(links.iter().map(|(column, source)| Edge {
            from: source_name(source),
            to: format!("{output}.{column}"),
            kind: Some(constant(source.kind)),
            transform: Some(constant(source.transform)),
            expression: source.expression.as_deref().map(String::from),
            ..Edge::default()
        }));
        let unlinked = flow.inputs.iter().filter(|input| links.iter().all(|(_, source)| source.table != **input));
        edges.extend(unlinked.map(|input| Edge { from: name(Some(input)), to: output.clone(), ..Edge::default() }));
    }
    let names = into_set(edges.iter().flat_map(|edge| [edge.from.clone(), edge.to.clone()]));
    Drawing { nodes: names.into_iter().map(|name| Node { name, ..Node::default() }).collect(), edges }
}
