//! All that went into one column: the tasks on its derivation, and the changes that touched it.

use lineage_model::{Direction, TaskId};
use rustc_hash::FxHashSet;

use super::ColumnWalk;
use crate::graph::{Cancellation, EdgeFlow, Records};
use crate::read::feed::Derivation;
use crate::read::view::{Authorized, Listing, Page, Paging, ReadError};

impl Authorized<ColumnWalk> {
    /// The tasks on the walk's edges, each with the depth of the nearest.
    fn tasks_on_edges(&self, cancellation: &Cancellation) -> Result<Vec<(u64, TaskId)>, ReadError> {
        let mut tasks = Vec::new();
        let mut found = FxHashSet::default();
        for (iteration, (depth, column)) in self.item.expanded(self.walk(cancellation)?).enumerate() {
            cancellation.check_at(iteration)?;
            let edges = self.view.column_edges_at(column, Direction::Upstream, true, cancellation)?;
            let edges = edges.into_iter().filter(|edge| !edge.through_hidden);
            for flow in edges.flat_map(|edge| self.graph().column_edge_flows(edge.from, edge.to, edge.kind)) {
                if let EdgeFlow::Reported { task, .. } = flow
                    && found.insert(task)
                    && self.view.task_by_id(task).is_some()
                {
                    tasks.push((depth, task));
                }
            }
        }
        Ok(tasks)
    }

    /// For a walk upstream. Nearest first.
    pub fn deriving_tasks(&self, paging: Paging<'_>) -> Result<Page<TaskId>, ReadError> {
        self.page(("deriving tasks", ()), paging, |walk| Ok(Listing::ranked(walk.tasks_on_edges(paging.cancellation)?)))
    }

    pub fn derivation(&self, cancellation: &Cancellation) -> Result<Derivation, ReadError> {
        let columns: FxHashSet<_> = self.walk(cancellation)?.nodes().map(|(_, column)| column).collect();
        Ok(Derivation {
            assets: columns.iter().map(|column| self.graph().place(*column).0).collect(),
            columns,
            tasks: self.tasks_on_edges(cancellation)?.into_iter().map(|(_, task)| task).collect(),
            revision: self.view.revision(),
        })
    }
}
