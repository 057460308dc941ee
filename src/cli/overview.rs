//! `lineage overview`

use clap::{Args, ValueEnum};
use lineage_model::{Direction, counted, in_words};
use serde_json::{Value, json};

use super::client::{Capability, Client, text};
use super::output::{Drawing, Edge, Format, Node, Table, print_json, words};
use super::{Options, Status};

const GROUPS: (&str, &str) = ("groups", "key name kind assetCount health { ok failed stale unknown }");
const EDGES: (&str, &str) = ("groupEdges", "from { key name kind } to { key name kind } edgeCount throughHidden");

#[derive(Clone, Copy, Debug, ValueEnum, strum::AsRefStr)]
enum Grouping {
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
        let variables = json!({ "by": in_words(self.by).to_uppercase(), "filter": { "pattern": self.pattern }, "asOf": self.as_of });
        let all = |(list, fields): (&str, &str)| {
            let document = format!(
                "query($by: Grouping!, $filter: AssetFilter, $asOf: Moment, $after: String) {{ overview(by: $by, filter: $filter, asOf: $asOf) {{ list: {list}(first: 5000, after: $after) {{ nodes {{ {fields} }} pageInfo {{ hasNextPage endCursor }} }} }} }}"
            );
            client.all(&document, variables.clone(), "/overview/list", "nodes")
        };
        let groups = all(GROUPS)?;
        let edges = all(EDGES)?;
        match options.format {
            Format::Json => print_json(&json!({ "groups": groups, "edges": edges })),
            Format::Mermaid | Format::Dot => drawing(&groups, &edges).print(options.format, Direction::Downstream),
            format => table(&groups, &edges).print(format),
        }
    }
}

fn table(groups: &[Value], edges: &[Value]) -> Table {
    let mut feeds = std::collections::HashMap::<_, Vec<_>>::new();
    for edge in edges {
        feeds.entry(text(&edge["from"]["key"])).or_default().push(format!(
            "{} ({})",
            text(&edge["to"]["name"]),
            edge["edgeCount"]
        ));
    }
    let mut table = Table::new(&["group", "kind", "assets", "failed", "stale", "feeds"]);
    for group in groups {
        let counts =
            [&group["assetCount"], &group["health"]["failed"], &group["health"]["stale"]].map(Value::to_string);
        let fed = feeds.remove(text(&group["key"])).unwrap_or_default().join(", ");
        table.push(
            [text(&group["name"]).into(), words(&group["kind"])].into_iter().chain(counts).chain([fed]).collect(),
        );
    }
    table
}

fn drawing(groups: &[Value], edges: &[Value]) -> Drawing {
    // A drawing tells nodes apart by name, and two workflows or dashboards may share one.
    let mut uses = std::collections::HashMap::<_, usize>::new();
    for group in groups.iter() {
        *uses.entry(text(&group["name"])).or_default() += 1;
    }
    let name = |group: &Value| match text(&group["name"]) {
        name if uses.get(name) == Some(&1) => name.to_owned(),
        name => format!("{name} ({})", text(&group["key"])),
    };
    let size = |group: &Value| counted(group["assetCount"].as_u64().unwrap_or_default() as usize, "asset");
    let edge = |edge: &Value| Edge {
        from: name(&edge["from"]),
        to: name(&edge["to"]),
        through_hidden: edge["throughHidden"] == true,
        ..Edge::default()
    };
    Drawing {
        nodes: groups
            .iter()
            .map(|group| Node { name: name(group), remark: Some(size(group)), ..Node::default() })
            .collect(),
        edges: edges.iter().map(edge).collect(),
    }
}
