//! `lineage impact`

use anyhow::{Context, ensure};
use clap::Args;
use lineage_model::{AssetName, Direction, FullName, counted};
use serde_json::{Value, json};

use super::client::{Capability, Client, items, joined, text};
use super::output::{Document, Drawing, Format, Table, print_json, tell, titled, words};
use super::walk::{edge, node, tell_unknowns};
use super::{Options, Status};

const IMPACT: &str = "impact {
  affected(first: $first) {
    totalCount
    nodes {
      depth
      asset { name title object kind tier owners }
      columns { name }
      path { assetEdges { from { name } to { name title object kind } throughHidden assumed } }
    }
  }
  tasks(first: $first) { totalCount nodes { namespace name kind owners } }
  owners
  reachesHidden
  gaps { totalCount nodes { code message line task { name } } }
}";

const COMPARISON: &str = "query($model: String!, $from: String!, $to: String!) {
  model(name: $model) {
    compare(from: $from, to: $to) {
      to { name }
      addedTrainingData { name } removedTrainingData { name }
      addedFeatures { name } removedFeatures { name } changedFeatures { name }
      reachesHidden
    }
  }
}";

#[derive(Args)]
pub struct Impact {
    /// An asset, a column, or a model version such as ml.prod.churn@champion
    name: String,
    /// For a model version, also show how this other version differs from it
    #[arg(long, value_name = "VERSION")]
    to: Option<String>,
    /// The most assets and tasks to show
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: u16,
    /// Read the graph as it was at this time or revision, or this long ago
    #[arg(long, value_name = "MOMENT", value_parser = super::moment, conflicts_with = "to")]
    as_of: Option<String>,
}

impl Impact {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        let client = Client::connect(options, Capability::Data)?;
        let name = FullName::parse(&self.name).map_err(|_| client.not_found("asset or column", &self.name))?;
        let (root, naming) = if name.column.is_some() { ("column", "name: fullName") } else { ("asset", "name") };
        let document = format!(
            "query($name: String!, $first: Int!, $asOf: Moment) {{ start: {root}(name: $name, asOf: $asOf) {{ {naming} {IMPACT} }} }}"
        );
        let variables = json!({ "name": self.name, "first": self.limit, "asOf": self.as_of });
        let mut start = client.call(&document, variables)?["start"].take();
        ensure!(!start.is_null(), client.not_found_at(root, &self.name, self.as_of.as_deref()));
        if let Some(to) = &self.to {
            start["comparison"] = compare(&client, &name.asset, to)?;
        }

        let impact = &start["impact"];
        match options.format {
            Format::Json => return print_json(&start),
            Format::Csv => assets(impact, Format::Csv).print(Format::Csv)?,
            Format::Mermaid | Format::Dot => drawing(&name, impact).print(options.format, Direction::Downstream)?,
            Format::Table | Format::Markdown => report(&start, options.format).print()?,
        };
        if ["affected", "tasks"].iter().any(|list| total(&impact[list]) > usize::from(self.limit)) {
            tell("note", "--limit shows more");
        }
        tell_unknowns(impact);
        Ok(Status::Done)
    }
}

fn compare(client: &Client, version: &AssetName, to: &str) -> anyhow::Result<Value> {
    let from = version.parts().version.context("--to compares versions of a model; name one as MODEL@VERSION")?;
    let variables = json!({ "model": version.without_version(), "from": from, "to": to.trim_start_matches('@') });
    Ok(client.call(COMPARISON, variables)?["model"]["compare"].take())
}

fn total(list: &Value) -> usize {
    list["totalCount"].as_u64().unwrap_or_default() as usize
}

/// What lies between a route's two ends, where `…` is hidden.
fn via(path: &Value) -> String {
    let hops = items(&path["assetEdges"])
        .flat_map(|edge| (edge["throughHidden"] == true).then_some("…").into_iter().chain([text(&edge["to"]["name"])]));
    let mut between: Vec<_> = hops.collect();
    between.pop();
    between.join(" → ")
}

fn assets(impact: &Value, format: Format) -> Table {
    let has_columns = items(&impact["affected"]["nodes"]).any(|affected| items(&affected["columns"]).next().is_some());
    let header = ["asset", "kind", "tier", "owners", "columns", "via"];
    let is_shown = |name: &str| has_columns || name != "columns";
    let mut table = Table::new(&header.into_iter().filter(|name| is_shown(name)).collect::<Vec<_>>());
    for affected in items(&impact["affected"]["nodes"]) {
        let asset = &affected["asset"];
        let columns: Vec<_> = items(&affected["columns"]).map(|column| text(&column["name"])).collect();
        let name = if format == Format::Csv { text(&asset["name"]).to_owned() } else { titled(asset) };
        let owners = joined(&asset["owners"]);
        let row =
            [name, words(&asset["kind"]), words(&asset["tier"]), owners, columns.join(", "), via(&affected["path"])];
        table.push(header.into_iter().zip(row).filter(|(name, _)| is_shown(name)).map(|(_, cell)| cell).collect());
    }
    table
}

fn report(start: &Value, format: Format) -> Document {
    let impact = &start["impact"];
    let mut document = Document::new(format);
    let asset_count = counted(total(&impact["affected"]), "asset");
    let task_count = counted(total(&impact["tasks"]), "task");
    document.line(&format!("A change to {} affects {asset_count} and {task_count}.", text(&start["name"])));
    document.table(&assets(impact, format));
    let mut tasks = Table::new(&["task", "namespace", "kind", "owners"]);
    for task in items(&impact["tasks"]["nodes"]) {
        let name = text(&task["name"]).into();
        let namespace = text(&task["namespace"]).into();
        tasks.push(vec![name, namespace, words(&task["kind"]), joined(&task["owners"])]);
    }
    document.table(&tasks);
    if items(&impact["owners"]).next().is_some() {
        document.line(&format!("Tell: {}", joined(&impact["owners"])));
    }
    if !start["comparison"].is_null() {
        add_comparison(&mut document, &start["comparison"]);
    }
    document
}

fn add_comparison(document: &mut Document, comparison: &Value) {
    let mut differences = Table::new(&["difference", "name"]);
    for (difference, list) in [
        ("training data added", "addedTrainingData"),
        ("training data removed", "removedTrainingData"),
        ("feature added", "addedFeatures"),
        ("feature removed", "removedFeatures"),
        ("feature changed", "changedFeatures"),
    ] {
        for item in items(&comparison[list]) {
            differences.push(vec![difference.into(), text(&item["name"]).into()]);
        }
    }
    let verdict = if differences.is_empty() { "has the same training data and features." } else { "differs:" };
    document.line(&format!("{} {verdict}", text(&comparison["to"]["name"])));
    document.table(&differences);
    if comparison["reachesHidden"] == true {
        document.line("They were also trained on what you may not see.");
    }
}

/// The routes, as one tree.
fn drawing(start: &FullName, impact: &Value) -> Drawing {
    let routes = || items(&impact["affected"]["nodes"]).map(|affected| &affected["path"]["assetEdges"]);
    let root = routes().next().map_or(start.asset.as_str(), |edges| text(&edges[0]["from"]["name"]));
    let mut drawing = Drawing { nodes: vec![node(&json!({ "name": root }), 0)], edges: Vec::new() };
    let mut drawn = std::collections::HashSet::from([root]);
    for (hop, depth) in routes().flat_map(|edges| items(edges).zip(1..)) {
        if drawn.insert(text(&hop["to"]["name"])) {
            drawing.nodes.push(node(&hop["to"], depth));
            drawing.edges.push(edge(hop));
        }
    }
    drawing
}
