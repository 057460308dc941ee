//! All that went into one column: the tasks on its derivation, and the changes that touched it.

use rustc_hash::FxHashSet;

use super::listing::Listing;
use super::{ColumnWalk, Page, Paging, ReadError, Seen, View};
use crate::graph::{EdgeFlow, Interrupt, Records};
use crate::model::{AssetId, Change, ColumnId, Direction, Edit, TaskId};

/// What a derivation is made of.
#[derive(Debug, Default)]
pub struct Derivation {
    columns: FxHashSet<ColumnId>,
    assets: FxHashSet<AssetId>,
    tasks: FxHashSet<TaskId>,
    /// The revision that it was read at. Later changes are no part of it.
    revision: u64,
}

impl Derivation {
    /// A change to other columns of the same tables is no part of it, and neither is one that touches it unseen.
    pub(super) fn is_touched_by(&self, view: &View, revision: u64, change: &Change) -> bool {
        let touches = |edit: &Edit| match edit {
            Edit::Field { column: Some(column), .. }
            | Edit::Class { column: Some(column), .. }
            | Edit::Column { column, .. }
            | Edit::ColumnType { column, .. }
            | Edit::ColumnEdge { to: Some(column), .. } => self.columns.contains(column),
            _ => true,
        };
        let is_about = match change.asset {
            Some(asset) => self.assets.contains(&asset),
            None => change.task.is_some_and(|task| self.tasks.contains(&task)),
        };
        let mut visible = change.edits.iter().filter(|edit| view.shows_edit(change.asset, edit));
        revision <= self.revision && is_about && (change.edits.is_empty() || visible.any(touches))
    }
}

impl Seen<ColumnWalk> {
    /// The tasks on the walk's edges, each with the depth of the nearest.
    fn tasks_on_edges(&self, interrupt: &Interrupt) -> Result<Vec<(u64, TaskId)>, ReadError> {
        let (mut tasks, mut found) = (Vec::new(), FxHashSet::default());
        for (turn, (depth, column)) in self.item.expanded(self.walk(interrupt)?).enumerate() {
            interrupt.check_at(turn)?;
            let edges = self.view.column_edges_at(column, Direction::Upstream, true, interrupt)?;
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
        self.page(("deriving tasks", ()), paging, |walk| Ok(Listing::ranked(walk.tasks_on_edges(paging.interrupt)?)))
    }

    pub fn derivation(&self, interrupt: &Interrupt) -> Result<Derivation, ReadError> {
        let columns: FxHashSet<_> = self.walk(interrupt)?.nodes().map(|(_, column)| column).collect();
        Ok(Derivation {
            assets: columns.iter().map(|column| self.graph().place(*column).0).collect(),
            columns,
            tasks: self.tasks_on_edges(interrupt)?.into_iter().map(|(_, task)| task).collect(),
            revision: self.view.revision(),
        })
    }
}
