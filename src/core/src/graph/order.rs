//! Tasks in the order in which data passes through them.

use std::collections::BTreeSet;

use lineage_model::{TaskId, into_set};
use petgraph::graph::DiGraph;
use rustc_hash::FxHashMap;

use super::{Graph, Records};

impl Graph {
    /// Writers before their readers, so that one round carries new columns down a whole chain.
    pub fn upstream_first(&self, tasks: &BTreeSet<TaskId>) -> Vec<TaskId> {
        let mut order = DiGraph::<TaskId, ()>::new();
        let nodes: FxHashMap<_, _> = tasks.iter().map(|task| (*task, order.add_node(*task))).collect();
        for task in tasks {
            let writers = into_set(self.task(*task).inputs().into_iter().flat_map(|input| self.producers(input)));
            for writer in writers.into_iter().filter_map(|writer| nodes.get(writer)) {
                order.add_edge(nodes[task], *writer, ());
            }
        }
        petgraph::algo::kosaraju_scc(&order).into_iter().flatten().map(|node| order[node]).collect()
    }
}
