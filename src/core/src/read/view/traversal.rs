//! The graph as a viewer's walk meets it: each node visible, hidden or absent.

use std::cell::RefCell;

use lineage_model::{AssetId, ColumnId, Direction, Origin, Timestamp};

use super::View;
use crate::graph::{EdgeFlow, Graph, Traversal, Visibility};
use crate::policy::Cover;

/// Judges many assets quickly, by remembering the verdict on each schema.
pub struct VisibilityFilter<'a> {
    pub(in crate::read) view: &'a View,
    today: &'a Graph,
    everything: bool,
    schemas: RefCell<Vec<Option<Cover>>>,
}

impl<'a> VisibilityFilter<'a> {
    pub fn new(view: &'a View) -> Self {
        Self {
            view,
            today: view.today(),
            everything: view.permissions().reads_everything(),
            schemas: RefCell::default(),
        }
    }

    pub(super) fn shows_everything(&self) -> bool {
        self.everything
    }

    #[inline]
    fn cover(&self, asset: AssetId) -> Cover {
        if self.everything {
            return Cover::All;
        }
        let schema = self.today.schema_of(asset);
        let mut known = self.schemas.borrow_mut();
        if known.len() <= schema.index() {
            known.resize(schema.index() + 1, None);
        }
        *known[schema.index()].get_or_insert_with(|| self.view.permissions().cover(self.today.schema_key(schema)))
    }

    #[inline]
    pub fn shows(&self, asset: AssetId) -> bool {
        match self.cover(asset) {
            Cover::Part => self.view.may_read(asset),
            cover => cover == Cover::All,
        }
    }

    #[inline]
    pub fn column_visibility(&self, column: ColumnId) -> Visibility {
        let place = self.view.graph().column_place(column);
        match self.cover(AssetId(place.asset)) {
            _ if !place.present => Visibility::Absent,
            Cover::All => Visibility::Visible,
            Cover::Part if self.view.may_read_column(column) => Visibility::Visible,
            _ => Visibility::Hidden,
        }
    }
}

/// Narrows which edges are walked.
#[derive(Clone, Debug, Default, Hash)]
pub struct EdgeFilter {
    /// `dbt` stands for every `dbt:…`.
    pub origins: Option<Vec<String>>,
    pub seen_after: Option<Timestamp>,
    pub seen_before: Option<Timestamp>,
}

impl EdgeFilter {
    fn is_open(&self) -> bool {
        self.origins.is_none() && self.seen_after.is_none() && self.seen_before.is_none()
    }

    pub(in crate::read) fn passes(&self, flow: EdgeFlow<'_>) -> bool {
        let (origin, first_seen, last_seen) = match flow {
            EdgeFlow::Reported { flow, .. } => (flow.origin.name.as_str(), flow.first_seen, flow.last_seen),
            EdgeFlow::ByHand(edit) => (Origin::MANUAL, edit.at, edit.at),
        };
        let is_origin = |wanted: &String| {
            origin.strip_prefix(wanted.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
        };
        self.origins.as_ref().is_none_or(|origins| origins.iter().any(is_origin))
            && self.seen_after.is_none_or(|after| last_seen >= after)
            && self.seen_before.is_none_or(|before| first_seen <= before)
    }
}

pub(in crate::read) struct AssetTraversal<'a> {
    pub visibility: VisibilityFilter<'a>,
    graph: &'a Graph,
    direction: Direction,
    filter: Option<&'a EdgeFilter>,
}

impl<'a> AssetTraversal<'a> {
    pub fn new(view: &'a View, direction: Direction, filter: Option<&'a EdgeFilter>) -> Self {
        Self {
            visibility: VisibilityFilter::new(view),
            graph: view.graph(),
            direction,
            filter: filter.filter(|filter| !filter.is_open()),
        }
    }
}

/// The source and the target of the edge between a node and the next one in this direction.
pub(in crate::read) fn oriented<T>(direction: Direction, node: T, next: T) -> (T, T) {
    match direction {
        Direction::Upstream => (next, node),
        Direction::Downstream => (node, next),
    }
}

impl Traversal for AssetTraversal<'_> {
    type Node = AssetId;

    fn size(&self) -> usize {
        self.graph.asset_count()
    }

    #[inline]
    fn visibility(&self, asset: AssetId) -> Visibility {
        if self.visibility.shows(asset) { Visibility::Visible } else { Visibility::Hidden }
    }

    #[inline]
    fn next(&self, asset: AssetId, visit: impl FnMut(AssetId)) {
        let next = self.graph.next_assets(asset, self.direction).iter().copied();
        // Filtering a hidden edge would let the viewer probe its origins and times.
        let Some(filter) = self.filter.filter(|_| self.visibility.shows(asset)) else { return next.for_each(visit) };
        let passes = |next: &AssetId| {
            let (from, to) = oriented(self.direction, asset, *next);
            !self.visibility.shows(*next) || self.graph.edge_flows(from, to).any(|flow| filter.passes(flow))
        };
        next.filter(passes).for_each(visit);
    }
}

pub(in crate::read) struct ColumnTraversal<'a> {
    pub visibility: VisibilityFilter<'a>,
    graph: &'a Graph,
    direction: Direction,
    indirect: bool,
}

impl<'a> ColumnTraversal<'a> {
    pub fn new(view: &'a View, direction: Direction, indirect: bool) -> Self {
        Self { visibility: VisibilityFilter::new(view), graph: view.graph(), direction, indirect }
    }
}

impl Traversal for ColumnTraversal<'_> {
    type Node = ColumnId;

    fn size(&self) -> usize {
        self.graph.column_count()
    }

    #[inline]
    fn visibility(&self, column: ColumnId) -> Visibility {
        self.visibility.column_visibility(column)
    }

    #[inline]
    fn next(&self, column: ColumnId, mut visit: impl FnMut(ColumnId)) {
        self.graph.next_columns(column, self.direction, self.indirect, |step| visit(step.column));
    }
}
