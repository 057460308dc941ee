//! What one statement writes, in terms of the script's tables.

use std::cmp::Reverse;

use lineage_model::{Sym, Transform};

use super::{ColumnId, Field, TableId};

#[derive(Clone)]
pub struct Edge {
    pub column: ColumnId,
    pub transform: Transform,
    pub expression: Option<Sym>,
}

impl Edge {
    /// This edge, as seen from one step further on.
    pub fn behind(&self, transform: Transform, expression: &Option<Sym>) -> Self {
        let expression = expression.as_ref().or(self.expression.as_ref()).cloned();
        Self { column: self.column, transform: compose(transform, self.transform), expression }
    }
}

#[derive(Default)]
pub struct Write {
    /// None for a plain query.
    pub target: Option<TableId>,
    /// The tables whose rows are read. Those of the edges count too.
    pub inputs: Vec<TableId>,
    pub columns: Vec<(Field, Vec<Edge>)>,
    pub rows: Vec<Edge>,
    /// What the target held before is gone.
    pub replaces: bool,
    /// The table that RENAME or SWAP has made the target of.
    pub moved: Option<TableId>,
    pub line: u32,
}

/// Whether the value is made from the column, as opposed to being picked by it.
pub fn is_direct(transform: Transform) -> bool {
    transform <= Transform::Aggregation
}

/// The transform of a path of two steps. The first step that only picks decides, unless that is a condition: classes
/// follow conditions, and in `CASE WHEN EXISTS (… WHERE a = b)` the keys are still only a filter.
pub fn compose(outer: Transform, inner: Transform) -> Transform {
    match outer {
        _ if is_direct(outer) => outer.max(inner),
        Transform::Conditional if !is_direct(inner) => inner,
        _ => outer,
    }
}

/// Leaves one edge for each column: a direct one if there is any, and of those the one that says most.
pub fn settle(edges: &mut Vec<Edge>) {
    edges.sort_by_key(|edge| (edge.column, !is_direct(edge.transform), Reverse(edge.transform)));
    edges.dedup_by_key(|edge| edge.column);
}
