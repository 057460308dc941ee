//! `lineage impact`

use anyhow::Context;
use clap::Args;
use lineage_model::{AssetName, Direction, FullName, counted};
use serde::Serialize;

use self::compare_versions::{CompareVersionsModelCompare as Comparison, Feature, NamedAsset};
use self::impact_of::{Hop, Reach};
use super::client::{Capability, Client};
use super::graphql::operation;
use super::output::{Document, Drawing, Edge, Format, Node, Table, Unknowns, located, print_json, tell, titled, words};
use super::{Options, Status};

operation!(ImpactOf, "src/cli/impact.graphql", extern_enums("TaskKind"));
operation!(CompareVersions, "src/cli/impact.graphql");

type TaskKind = String;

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

#[derive(Serialize)]
struct Answer {
    name: String,
    impact: Reach,
    #[serde(skip_serializing_if = "Option::is_none")]
    comparison: Option<Comparison>,
}

impl Impact {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        let client = Client::connect(options, Capability::Data)?;
        let name = FullName::parse(&self.name).map_err(|_| client.not_found("asset or column", &self.name))?;
        let is_column = name.column.is_some();
        let variables = impact_of::Variables {
            name: self.name.clone(),
            is_column,
            first: self.limit.into(),
            as_of: self.as_of.clone(),
        };
        let found = client.run::<ImpactOf>(variables)?;
        let found = found.asset.map(|it| (it.name, it.impact)).or(found.column.map(|it| (it.full_name, it.impact)));
        let Some((start, impact)) = found else {
            return Err(client.not_found_at(
                if is_column { "column" } else { "asset" },
                &self.name,
                self.as_of.as_deref(),
            ));
        };
        let comparison = self.to.as_ref().map(|to| compare(&client, &name.asset, to)).transpose()?;
        let answer = Answer { name: start, impact, comparison };

        let impact = &answer.impact;
        match options.format {
            Format::Json => return print_json(&answer),
            Format::Csv => assets(impact, Format::Csv).print(Format::Csv)?,
            Format::Mermaid | Format::Dot => drawing(&name, impact).print(options.format, Direction::Downstream)?,
            Format::Table | Format::Markdown => report(&answer, options.format).print()?,
            Format::Github => assets(impact, Format::Github).print(Format::Github)?,
        };
        if impact.affected.total_count.max(impact.tasks.total_count) > self.limit.into() {
            tell("note", "--limit shows more");
        }
        let gaps = impact.gaps.nodes.iter().map(|gap| located!(gap)).collect();
        Unknowns { truncated: false, reaches_hidden: impact.reaches_hidden, gaps, gap_count: impact.gaps.total_count }
            .tell();
        Ok(Status::Done)
    }
}

fn compare(client: &Client, version: &AssetName, to: &str) -> anyhow::Result<Comparison> {
    let from = version.parts().version.context("--to compares versions of a model; name one as MODEL@VERSION")?;
    let model = version.without_version().to_string();
    let variables = compare_versions::Variables { model, from: from.into(), to: to.trim_start_matches('@').into() };
    Ok(client.run::<CompareVersions>(variables)?.model.context("the model is gone")?.compare)
}

/// What lies between a route's two ends, where `…` is hidden.
fn via(hops: &[Hop]) -> String {
    let mut between = Vec::new();
    for hop in hops {
        between.extend(hop.through_hidden.then_some("…"));
        between.push(&hop.to.name);
    }
    // One column of an asset may be made from another.
    between.dedup();
    between.pop();
    between.join(" → ")
}

fn assets(impact: &Reach, format: Format) -> Table {
    let has_columns = impact.affected.nodes.iter().any(|affected| !affected.columns.is_empty());
    let header = ["asset", "kind", "tier", "owners", "columns", "via"];
    let is_shown = |name: &str| has_columns || name != "columns";
    let mut table = Table::new(&header.into_iter().filter(|name| is_shown(name)).collect::<Vec<_>>());
    for affected in &impact.affected.nodes {
        let asset = &affected.asset;
        let columns: Vec<_> = affected.columns.iter().map(|column| column.name.as_str()).collect();
        let name =
            if format == Format::Csv { asset.name.clone() } else { titled(&asset.name, &asset.title, &asset.object) };
        let route = via(&affected.path.asset_edges);
        let row = [name, words(&asset.kind), words(&asset.tier), asset.owners.join(", "), columns.join(", "), route];
        table.push(header.into_iter().zip(row).filter(|(name, _)| is_shown(name)).map(|(_, cell)| cell).collect());
    }
    table
}

fn report(answer: &Answer, format: Format) -> Document {
    let impact = &answer.impact;
    let mut document = Document::new(format);
    let asset_count = counted(impact.affected.total_count as usize, "asset");
    let task_count = counted(impact.tasks.total_count as usize, "task");
    document.line(&format!("A change to {} affects {asset_count} and {task_count}.", answer.name));
    document.table(&assets(impact, format));
    let mut tasks = Table::new(&["task", "namespace", "kind", "owners"]);
    for task in &impact.tasks.nodes {
        tasks.push(vec![task.name.clone(), task.namespace.clone(), words(&task.kind), task.owners.join(", ")]);
    }
    document.table(&tasks);
    if !impact.owners.is_empty() {
        document.line(&format!("Tell: {}", impact.owners.join(", ")));
    }
    let readers = impact.usage.readers.iter().map(|it| {
        format!("{} ({})", it.user.as_deref().unwrap_or("unknown users"), counted(it.reads as usize, "read"))
    });
    if !impact.usage.readers.is_empty() {
        document.line(&format!("Read in the last 30 days by: {}", readers.collect::<Vec<_>>().join(", ")));
    }
    if let Some(comparison) = &answer.comparison {
        add_comparison(&mut document, comparison);
    }
    document
}

fn add_comparison(document: &mut Document, comparison: &Comparison) {
    let assets = |list: &[NamedAsset]| list.iter().map(|asset| asset.name.clone()).collect::<Vec<_>>();
    let features = |list: &[Feature]| list.iter().map(|feature| feature.name.clone()).collect();
    let mut differences = Table::new(&["difference", "name"]);
    for (difference, names) in [
        ("training data added", assets(&comparison.added_training_data)),
        ("training data removed", assets(&comparison.removed_training_data)),
        ("feature added", features(&comparison.added_features)),
        ("feature removed", features(&comparison.removed_features)),
        ("feature changed", features(&comparison.changed_features)),
    ] {
        for name in names {
            differences.push(vec![difference.into(), name]);
        }
    }
    let verdict = if differences.is_empty() { "has the same training data and features." } else { "differs:" };
    document.line(&format!("{} {verdict}", comparison.to.name));
    document.table(&differences);
    if comparison.reaches_hidden {
        document.line("They were also trained on what you may not see.");
    }
}

/// The routes, as one tree.
fn drawing(start: &FullName, impact: &Reach) -> Drawing {
    let routes = || impact.affected.nodes.iter().map(|affected| &affected.path.asset_edges);
    let root = routes().flatten().next().map_or(start.asset.as_str(), |hop| &hop.from.name);
    let mut drawing = Drawing { nodes: vec![Node { name: root.into(), ..Node::default() }], edges: Vec::new() };
    let mut drawn = std::collections::HashSet::from([root]);
    for (hop, depth) in routes().flat_map(|hops| hops.iter().zip(1..)) {
        let Hop { from, to, through_hidden, assumed } = hop.clone();
        if drawn.insert(&hop.to.name) {
            drawing.nodes.push(Node::asset(&to.name, &to.kind, &to.title, &to.object, depth));
            drawing.edges.push(Edge { from: from.name, to: to.name, through_hidden, assumed, ..Edge::default() });
        }
    }
    drawing
}
