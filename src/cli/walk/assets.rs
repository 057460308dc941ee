//! Walks and routes between assets.

use anyhow::Context;
use lineage_model::into_set;

use super::{Level, Walk, Walked};
use crate::cli::client::Client;
use crate::cli::graphql::{GONE, all_pages, operation, page};
use crate::cli::output::{Edge, Node, Unknowns, located};

operation!(Find, "src/cli/walk/assets.graphql");
operation!(Nodes, "src/cli/walk/assets.graphql");
operation!(Edges, "src/cli/walk/assets.graphql");
operation!(Gaps, "src/cli/walk/assets.graphql");
operation!(Shortest, "src/cli/walk/assets.graphql");

// Each operation has its own types for the fragments that they share.
macro_rules! node {
    ($asset:expr, $depth:expr) => {
        Node::asset(&$asset.name, &$asset.kind, &$asset.title, &$asset.object, $depth)
    };
}

macro_rules! edge {
    ($hop:expr) => {{
        let flows = $hop.flows.nodes;
        Edge {
            from: $hop.from.name,
            to: $hop.to.name,
            tasks: into_set(flows.iter().filter_map(|flow| Some(flow.task.as_ref()?.name.clone()))),
            reason: flows.into_iter().find_map(|flow| flow.reason),
            assumed: $hop.assumed,
            through_hidden: $hop.through_hidden,
            ..Edge::default()
        }
    }};
}

pub struct Assets;

impl Level for Assets {
    fn noun(&self) -> &'static str {
        "asset"
    }

    fn find(&self, client: &Client, name: &str, as_of: Option<&str>) -> anyhow::Result<Option<Node>> {
        let found = client.run::<Find>(find::Variables { name: name.into(), as_of: as_of.map(String::from) })?;
        Ok(found.asset.map(|asset| node!(asset, 0)))
    }

    fn walk(&self, client: &Client, walk: &Walk, is_upstream: bool) -> anyhow::Result<Walked> {
        macro_rules! ask {
            ($operation:ident, $module:ident $(, $after:ident)?) => {{
                let found = client.run::<$operation>($module::Variables {
                    name: walk.name.clone(),
                    as_of: walk.as_of.clone(),
                    is_upstream,
                    depth: walk.depth.map(i64::from),
                    $($after,)?
                })?;
                found.up.map(|it| it.upstream).or(found.down.map(|it| it.downstream)).context(GONE)?
            }};
        }
        let nodes = all_pages(|after| Ok(page!(ask!(Nodes, nodes, after).assets, edges)))?;
        let edges = all_pages(|after| Ok(page!(ask!(Edges, edges, after).asset_edges)))?;
        let gaps::GapsFound { truncated, reaches_hidden, gaps } = ask!(Gaps, gaps);
        let messages = gaps.nodes.iter().map(|gap| located!(gap)).collect();
        Ok(Walked {
            nodes: nodes.iter().map(|reached| node!(reached.node, reached.depth as u64)).collect(),
            edges: edges.into_iter().map(|hop| edge!(hop)).collect(),
            unknowns: Unknowns { truncated, reaches_hidden, gaps: messages, gap_count: gaps.total_count },
            omitted_indirect: None,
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
        let hops = path.map(|path| path.asset_edges.into_iter().zip(1..));
        Ok(hops.map(|hops| hops.map(|(it, depth)| (edge!(it.hop), node!(it.end, depth))).collect()))
    }
}
