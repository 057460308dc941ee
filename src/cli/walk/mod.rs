//! `lineage upstream`, `downstream` and `path`

mod assets;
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
        let Walked { mut nodes, edges, unknowns, gaps } =
            level.walk(&client, &self, direction == Direction::Upstream)?;
        let way = lineage_model::in_words(direction);
        if options.format == Format::Json {
            return print_json(&json!({
                "start": start.name, "direction": way, format!("{}s", level.noun()): nodes, "edges": edges,
                "truncated": unknowns.truncated, "reachesHidden": unknowns.reaches_hidden, "gaps": gaps,
            }));
        }
        let count = counted(nodes.len(), level.noun());
        nodes.insert(0, start);
        Drawing { nodes, edges }.print(options.format, direction)?;
        tell("note", &format!("{count} {way}"));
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
        let (level, start) = find(&client, &self.from, self.as_of.as_deref())?;
        find(&client, &self.to, self.as_of.as_deref())?;
        let route = |from: &str, to: &str| level.route(&client, [from, to], self.as_of.as_deref());
        let Some(hops) = route(&self.from, &self.to)? else {
            match route(&self.to, &self.from)? {
                Some(_) => tell("note", "there is no route this way, but there is one the other way round"),
                None => tell("note", "there is no route"),
            }
            return if options.format == Format::Json { print_json(&Value::Null) } else { Ok(Status::Done) };
        };
        let (edges, mut nodes): (Vec<_>, Vec<_>) = hops.into_iter().unzip();
        nodes.insert(0, start);
        Drawing { nodes, edges }.print(options.format, Direction::Downstream)
    }
}
