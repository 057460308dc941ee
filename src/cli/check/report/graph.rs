//! A small Mermaid graph: from what the change edits to what it breaks or alters.

use std::collections::{BTreeSet, HashSet};

use super::Report;
use crate::cli::output::{Drawing, Edge, Node};

const MAX_NODES: usize = 16;

impl Report<'_> {
    /// Empty if nothing is reached.
    pub(super) fn graph(&self) -> String {
        let found = self.found;
        let broken = found.breaks.nodes.iter().filter_map(|it| Some((&it.cause.as_ref()?.name, it.asset.as_ref()?)));
        let changed: HashSet<_> = found.changed_assets.nodes.iter().map(|it| &it.described.name).collect();
        let altered = found.changed_assets.nodes.iter().flat_map(|it| {
            let inputs = it.neighbors.nodes.iter().filter_map(|input| Some(&input.edge.as_ref()?.from.name));
            inputs.filter(|input| changed.contains(input)).map(|input| (input, &it.described))
        });
        let edges: Vec<_> = broken.map(|edge| (edge, "breaks")).chain(altered.map(|edge| (edge, "changes"))).collect();
        let edges: Vec<_> = edges.into_iter().filter(|((from, to), _)| **from != to.name).collect();
        let targets: HashSet<_> = edges.iter().map(|((_, to), _)| &to.name).collect();
        let edited: HashSet<_> =
            found.effects.nodes.iter().chain(&found.logic.nodes).map(|effect| &effect.asset.name).collect();
        let roots =
            edges.iter().map(|((from, _), _)| *from).filter(|from| !targets.contains(from) && edited.contains(from));
        let roots = BTreeSet::from_iter(roots).into_iter().take(MAX_NODES / 4);
        let mut drawing = Drawing {
            nodes: roots.map(|name| Node { name: name.clone(), ..Node::default() }).collect(),
            edges: Vec::new(),
        };
        let mut next = 0;
        while let Some(name) = drawing.nodes.get(next).map(|node| node.name.clone()) {
            for ((_, to), what) in edges.iter().filter(|((from, _), _)| **from == name) {
                let is_drawn = drawing.nodes.iter().any(|node| node.name == to.name);
                if !is_drawn && drawing.nodes.len() < MAX_NODES {
                    let node = Node::asset(&to.name, &to.kind, &to.title, &to.object, 0);
                    let remark = node.remark.as_ref().map_or((*what).into(), |kind| format!("{kind}, {what}"));
                    drawing.nodes.push(Node { remark: Some(remark), ..node });
                } else if !is_drawn || drawing.edges.iter().any(|edge| edge.from == name && edge.to == to.name) {
                    continue;
                }
                drawing.edges.push(Edge { from: name.clone(), to: to.name.clone(), ..Edge::default() });
            }
            next += 1;
        }
        if drawing.edges.is_empty() { String::new() } else { format!("```mermaid\n{}```\n", drawing.mermaid()) }
    }
}
