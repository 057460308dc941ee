//! Which changes touch the derivation of a column.

use lineage_model::{AssetId, Change, ColumnId, Edit, TaskId};
use rustc_hash::FxHashSet;

use crate::read::view::View;

/// What a derivation is made of.
#[derive(Debug, Default)]
pub struct Derivation {
    pub(in crate::read) columns: FxHashSet<ColumnId>,
    pub(in crate::read) assets: FxHashSet<AssetId>,
    pub(in crate::read) tasks: FxHashSet<TaskId>,
    /// The revision that it was read at. Later changes are no part of it.
    pub(in crate::read) revision: u64,
}

impl Derivation {
    /// A change to other columns of the same tables is no part of it, and neither is one that touches it unseen.
    pub(in crate::read) fn is_touched_by(&self, view: &View, revision: u64, change: &Change) -> bool {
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
