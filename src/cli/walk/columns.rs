//! Walks and routes between columns.

use anyhow::Context;

use super::{Level, Walk, Walked};
use crate::cli::client::Client;
use crate::cli::graphql::{GONE, all_pages, operation, page};
use crate::cli::output::{Edge, Node, Unknowns, located, wire_name};

operation!(Find, "src/cli/walk/columns.graphql");
operation!(Nodes, "src/cli/walk/columns.graphql");
operation!(Edges, "src/cli/walk/columns.graphql");
operation!(Gaps, "src/cli/walk/columns.graphql");
operation!(Shortest, "src/cli/walk/columns.graphql");

// Each operation has its own types for the fragments that they share.
macro_rules! node {
    ($column:expr, $depth:expr) => {
        Node::column(&$column.full_name, $column.data_type.clone(), $depth)
    };
}

macro_rules! edge {
    ($hop:expr) => {
        Edge {
            from: $hop.from.full_name,
            to: $hop.to.full_name,
            tasks: $hop.task.into_iter().map(|task| task.name).collect(),
            kind: Some(wire_name(&$hop.kind)),
            transform: Some(wire_name(&$hop.transform)),
            expression: $hop.expression,
            through_hidden: $hop.through_hidden,
            ..Edge::default()
        }
    };
}

pub struct Columns;

impl Level for Columns {
    fn noun(&self) -> &'static str {
        "column"
    }

    fn find(&self, client: &Client, name: &str, as_of: Option<&str>) -> anyhow::Result<Option<Node>> {
        let found = client.run::<Find>(find::Variables { name: name.into(), as_of: as_of.map(String::from) })?;
        Ok(found.column.map(|column| node!(column, 0)))
    }

    fn walk(&self, client: &Client, walk: &Walk, is_upstream: bool) -> anyhow::Result<Walked> {
        macro_rules! ask {
            ($operation:ident, $module:ident $(, $after:ident)?) => {{
                let found = client.run::<$operation>($module::Variables {
                    name: walk.name.clone(),
                    as_of: walk.as_of.clone(),
                    is_upstream,
                    depth: walk.depth.map(i64::from),
                    indirect: walk.indirect,
                    $($after,)?
                })?;
                found.up.map(|it| it.upstream).or(found.down.map(|it| it.downstream)).context(GONE)?
            }};
        }
        let nodes = all_pages(|after| Ok(page!(ask!(Nodes, nodes, after).columns, edges)))?;
        let edges = all_pages(|after| Ok(page!(ask!(Edges, edges, after).column_edges)))?;
        let gaps::GapsFound { truncated, reaches_hidden, omitted_indirect, gaps } = ask!(Gaps, gaps);
        let messages = gaps.nodes.iter().map(|gap| located!(gap)).collect();
        Ok(Walked {
            nodes: nodes.iter().map(|reached| node!(reached.node, reached.depth as u64)).collect(),
            edges: edges.into_iter().map(|hop| edge!(hop)).collect(),
            unknowns: Unknowns { truncated, reaches_hidden, gaps: messages, gap_count: gaps.total_count },
            omitted_indirect: Some(omitted_indirect as usize),
            gaps: serde_json::to_value(gaps.nodes)?,
        })
    }

    fn route(
        &self,
        client: &Client,
        ends: [&str; 2],
        as_of: Option<&str>,
    ) -> anyhow::Result<Option<Vec<(Edge, Node)>>> {
        let [from, to] = ends.map(String::from);
        let path = client.run::<Shortest>(shortest::Variables { from, to, as_of: as_of.map(String::from) })?.path;
        let hops = path.map(|path| path.column_edges.into_iter().zip(1..));
        Ok(hops.map(|hops| hops.map(|(it, depth)| (edge!(it.hop), node!(it.end, depth))).collect()))
    }
}
