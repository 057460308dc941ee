//! `lineage overview`

use std::collections::HashMap;

use clap::{Args, ValueEnum};
use lineage_model::{Direction, counted};
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::group_edges::GroupEdgesOverviewGroupEdgesNodes as GroupEdge;
use self::groups::GroupsOverviewGroupsNodes as Group;
use super::client::{Capability, Client};
use super::graphql::{all_pages, operation, page};
use super::output::{Drawing, Edge, Format, Node, Table, print_json, words};
use super::{Options, Status};

operation!(Groups, "src/cli/overview.graphql", extern_enums("Grouping"));
operation!(GroupEdges, "src/cli/overview.graphql", extern_enums("Grouping"));

#[derive(Clone, Copy, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Grouping {
    Workflow,
    Dashboard,
    Domain,
    Schema,
    Catalog,
}

#[derive(Args)]
pub struct Overview {
    /// What gathers assets into a group
    #[arg(long, value_enum, value_name = "GROUPING", default_value_t = Grouping::Schema)]
    by: Grouping,
    /// Only assets that match, such as 'shop.*'
    #[arg(long)]
    pattern: Option<String>,
    /// Read the graph as it was at this time or revision, or this long ago
    #[arg(long, value_name = "MOMENT", value_parser = super::moment)]
    as_of: Option<String>,
}

impl Overview {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        let client = Client::connect(options, Capability::Data)?;
        let Self { by, pattern, as_of } = self;
        let groups = all_pages(|after| {
            let variables = groups::Variables { by, pattern: pattern.clone(), as_of: as_of.clone(), after };
            Ok(page!(client.run::<Groups>(variables)?.overview.groups))
        })?;
        let edges = all_pages(|after| {
            let variables = group_edges::Variables { by, pattern: pattern.clone(), as_of: as_of.clone(), after };
            Ok(page!(client.run::<GroupEdges>(variables)?.overview.group_edges))
        })?;
        match options.format {
            Format::Json => print_json(&json!({ "groups": groups, "edges": edges })),
            Format::Mermaid | Format::Dot => drawing(&groups, &edges).print(options.format, Direction::Downstream),
            format => table(&groups, &edges).print(format),
        }
    }
}

fn table(groups: &[Group], edges: &[GroupEdge]) -> Table {
    let mut feeds = HashMap::<_, Vec<_>>::new();
    for edge in edges {
        feeds.entry(&edge.from.key).or_default().push(format!("{} ({})", edge.to.name, edge.edge_count));
    }
    let mut table = Table::new(&["group", "kind", "assets", "failed", "stale", "feeds"]);
    for group in groups {
        table.push(vec![
            group.name.clone(),
            words(&group.kind),
            group.asset_count.to_string(),
            group.health.failed.to_string(),
            group.health.stale.to_string(),
            feeds.remove(&group.key).unwrap_or_default().join(", "),
        ]);
    }
    table
}

fn drawing(groups: &[Group], edges: &[GroupEdge]) -> Drawing {
    // A drawing tells nodes apart by name, and two workflows or dashboards may share one.
    let mut uses = HashMap::<&str, usize>::new();
    for group in groups {
        *uses.entry(&group.name).or_default() += 1;
    }
    let label =
        |name: &str, key: &str| if uses.get(name) == Some(&1) { name.into() } else { format!("{name} ({key})") };
    let node = |group: &Group| Node {
        name: label(&group.name, &group.key),
        remark: Some(counted(group.asset_count as usize, "asset")),
        ..Node::default()
    };
    let edge = |edge: &GroupEdge| Edge {
        from: label(&edge.from.name, &edge.from.key),
        to: label(&edge.to.name, &edge.to.key),
        through_hidden: edge.through_hidden,
        ..Edge::default()
    };
    Drawing { nodes: groups.iter().map(node).collect(), edges: edges.iter().map(edge).collect() }
}
