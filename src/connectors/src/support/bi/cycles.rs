//! Fields and queries that are made from each other. No tool can work them out.

use lineage_model::{Transform, fold};
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;

use super::{Node, Query, Trace};

/// Each gets a gap.
pub fn mark(nodes: &mut [Node]) {
    let mut graph = DiGraph::<(usize, usize), ()>::new();
    let mut places = FxHashMap::default();
    for (position, node) in nodes.iter().enumerate() {
        let fields = node.fields.iter().enumerate();
        let fields: FxHashMap<_, _> =
            fields.map(|(place, field)| (fold(&field.name), graph.add_node((position, place)))).collect();
        places.insert(node.table().name, fields);
    }
    for field in graph.node_indices() {
        let (node, place) = graph[field];
        // Only the first formula gives its value, and keys may well lead back to it.
        let reads = nodes[node].fields[place].formulas.iter().take(1).flat_map(|formula| &formula.trace.reads);
        for read in reads.filter(|read| read.transform != Transform::Join) {
            let source =
                read.tables.first().and_then(|table| places.get(&table.name)?.get(&*fold(read.column.as_ref()?)));
            if let Some(source) = source {
                graph.add_edge(*source, field, ());
            }
        }
    }
    let groups = petgraph::algo::kosaraju_scc(&graph).into_iter();
    let circular = groups.filter(|group| group.len() > 1 || graph.contains_edge(group[0], group[0])).flatten();
    for (node, place) in circular.map(|field| graph[field]) {
        nodes[node].fields[place].formulas[0].trace.add(Trace::not_understood("the reference is circular"));
    }
}

pub fn of_queries(queries: &[Query]) -> Vec<&Query> {
    let mut graph = DiGraph::<&Query, ()>::new();
    let places: FxHashMap<_, _> = queries.iter().map(|query| (query.table().name, graph.add_node(query))).collect();
    for (place, query) in queries.iter().enumerate() {
        for source in query.inputs().filter_map(|input| places.get(&input)) {
            graph.add_edge(*source, NodeIndex::new(place), ());
        }
    }
    let groups = petgraph::algo::kosaraju_scc(&graph).into_iter().filter(|group| group.len() > 1);
    groups.flatten().map(|query| graph[query]).collect()
}
