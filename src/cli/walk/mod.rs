//! `lineage upstream`, `downstream` and `path`

mod assets;
mod breaks;
mod columns;

use clap::Args;
use lineage_model::{Direction, FullName, counted};
use serde_json::{Value, json};

use super::client::{Capability, Client};
use super::output::{Drawing, Edge, Format, Node, Unknowns, print_json, tell};
use super::{Options, Status};

/// The graph of assets, or that of columns.
trait Level {
    fn noun(&self) -> &'static str;
    fn find(&self, client: &Client, name: &str, as_of: Option<&str>) -> anyhow::Result<Option<Node>>;
    fn walk(&self, client: &Client, walk: &Walk, is_upstream: bool) -> anyhow::Result<Walked>;
    /// Each hop, with the node that it leads to. None if there is no route.
    fn route(&self, client: &Client, ends: [&str; 2], as_of: Option<&str>)
    -> anyhow::Result<Option<Vec<(Edge, Node)>>>;
}

struct Walked {
    /// Without the start.
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    unknowns: Unknowns,
    /// How many more columns `--indirect` would reach. None for assets.
    omitted_indirect: Option<usize>,
    /// As the API gave them.
    gaps: Value,
}

/// The level of a name, and the asset or column that bears it.
fn find(client: &Client, name: &str, as_of: Option<&str>) -> anyhow::Result<(&'static dyn Level, Node)> {
    let Ok(parsed) = FullName::parse(name) else { return Err(client.not_found("asset or column", name)) };
    let level: &dyn Level = if parsed.column.is_some() { &columns::Columns } else { &assets::Assets };
    let node = level.find(client, name, as_of)?.ok_or_else(|| client.not_found_at(level.noun(), name, as_of))?;
    Ok((level, node))
}

#[derive(Args)]
pub struct Walk {
    /// An asset (catalog.schema.object) or a column (catalog.schema.object.column)
    name: String,
    /// The most hops to follow [default: all]
    #[arg(long, value_name = "N")]
    depth: Option<u16>,
    /// For a column, also follow filters, joins and conditions
    #[arg(long)]
    indirect: bool,
    /// Read the graph as it was at this time or revision, or this long ago
    #[arg(long, value_name = "MOMENT", value_parser = super::moment)]
    as_of: Option<String>,
}

impl Walk {
    pub fn run(self, options: &Options, direction: Direction) -> anyhow::Result<Status> {
        let client = Client::connect(options, Capability::Data)?;
        let (level, start) = find(&client, &self.name, self.as_of.as_deref())?;
        let Walked { mut nodes, edges, unknowns, omitted_indirect, gaps } =
            level.walk(&client, &self, direction == Direction::Upstream)?;
        let way = lineage_model::in_words(direction);
        if options.format == Format::Json {
            let mut walked = json!({
                "start": start.name, "direction": way, format!("{}s", level.noun()): nodes, "edges": edges,
                "truncated": unknowns.truncated, "reachesHidden": unknowns.reaches_hidden, "gaps": gaps,
            });
            if let Some(count) = omitted_indirect {
                walked["omittedIndirect"] = count.into();
            }
            return print_json(&walked);
        }
        let count = counted(nodes.len(), level.noun());
        nodes.insert(0, start);
        Drawing { nodes, edges }.print(options.format, direction)?;
        tell("note", &format!("{count} {way}"));
        if let Some(count) = omitted_indirect.filter(|count| *count > 0) {
            let count = counted(count, "more column");
            tell("note", &format!("--indirect would add {count}, over filters, joins and conditions"));
        }
        unknowns.tell();
        Ok(Status::Done)
    }
}

#[derive(Args)]
pub struct Route {
    /// The asset or column that the data comes from
    from: String,
    /// The asset or column that it reaches
    to: String,
    /// Read the graph as it was at this time or revision, or this long ago
    #[arg(long, value_name = "MOMENT", value_parser = super::moment)]
    as_of: Option<String>,
}

impl Route {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        let client = Client::connect(options, Capability::Data)?;
        let as_of = self.as_of.as_deref();
        let ends = [self.from.as_str(), self.to.as_str()];
        let found = find(&client, &self.to, as_of);
        let found = find(&client, &self.from, as_of).and_then(|start| found.map(|_| start));
        let (level, start) = found.inspect_err(|_| breaks::explain_missing_end(&client, ends, as_of))?;
        let Some(hops) = level.route(&client, ends, as_of)? else {
            breaks::explain(&client, ends, as_of)?;
            return if options.format == Format::Json { print_json(&Value::Null) } else { Ok(Status::Done) };
        };
        let (edges, mut nodes): (Vec<_>, Vec<_>) = hops.into_iter().unzip();
        nodes.insert(0, start);
        Drawing { nodes, edges }.print(options.format, Direction::Downstream)
    }
}
