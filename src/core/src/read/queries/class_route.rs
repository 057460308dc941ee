//! How a class came to a place, as a viewer sees it. Only visible hops count and only visible names break ties, so
//! that the choice of route tells nothing of what is hidden.

use lineage_model::{AssetId, Class, Dependence, Direction};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{ColumnEdge, Route};
use crate::analysis::classes::class_route;
use crate::graph::{Cancellation, Offer, Place, Records};
use crate::plan::Authority;
use crate::read::view::{ReadError, View, VisibilityFilter};

/// One step between two visible places.
#[derive(Clone, Copy)]
struct Hop {
    from: Place,
    to: Place,
    /// Column lineage leads all the way from one to the other.
    by_columns: bool,
    through_hidden: bool,
    /// Indirect if any part of it is a condition.
    kind: Dependence,
}

struct Search<'a> {
    view: &'a View,
    class: &'a Class,
    /// Whether hops without column lineage may be crossed.
    uncertain: bool,
    cancellation: &'a Cancellation,
    offers: FxHashMap<AssetId, Vec<Offer>>,
}

impl Search<'_> {
    /// Where the class comes from, one step back. None stands for the place itself, if the class is stated there.
    fn givers(&mut self, (asset, column): Place) -> Vec<Option<(Place, Dependence)>> {
        let offers = self.offers.entry(asset).or_insert_with(|| self.view.graph().offers(asset)).iter();
        let offers = offers.filter(|offer| offer.to.0 == column && offer.to.1 == *self.class);
        let offers = offers.filter(|offer| self.uncertain || !offer.distance.is_uncertain());
        offers.map(|offer| Some((offer.from?, offer.kind))).collect()
    }

    /// From the visible places that are one visible hop back, those by columns first.
    fn hops_into(&mut self, to: Place) -> Result<Vec<Hop>, ReadError> {
        let visibility = VisibilityFilter::new(self.view);
        let mut hops = Vec::new();
        let mut seen = FxHashSet::default();
        let mut pending = vec![(to, to.1.is_some(), Dependence::Direct)];
        while let Some((place, so_far, kind_so_far)) = pending.pop() {
            self.cancellation.check_size(self.offers.len() + seen.len())?;
            for (from, kind) in self.givers(place).into_iter().flatten() {
                if !visibility.may_step(Direction::Upstream, || (place, from)) {
                    continue;
                }
                let by_columns = so_far && from.1.is_some();
                let kind = kind.max(kind_so_far);
                if self.view.shows_place(from) {
                    hops.push(Hop { from, to, by_columns, through_hidden: place != to, kind });
                } else if seen.insert((from, by_columns, kind)) {
                    pending.push((from, by_columns, kind));
                }
            }
        }
        hops.sort_by_key(|hop| (!hop.by_columns, hop.through_hidden, hop.kind));
        Ok(hops)
    }

    /// From the nearest visible place where the class is stated. Empty if there is none.
    fn hops_from_origin(&mut self, end: Place) -> Result<Vec<Hop>, ReadError> {
        let graph = self.view.graph();
        let name = |&(asset, column): &Place| (&graph.asset(asset).name, column.map(|id| &graph.column(id).name));
        let mut onward = FxHashMap::<Place, Hop>::default();
        let mut level = vec![end];
        while !level.is_empty() {
            for place in std::mem::take(&mut level) {
                for hop in self.hops_into(place)? {
                    if hop.from != end && !onward.contains_key(&hop.from) {
                        onward.insert(hop.from, hop);
                        level.push(hop.from);
                    }
                }
            }
            level.sort_by_key(name);
            if let Some(origin) = level.iter().find(|place| self.givers(**place).contains(&None)) {
                return Ok(std::iter::successors(onward.get(origin), |hop| onward.get(&hop.to)).copied().collect());
            }
        }
        Ok(Vec::new())
    }
}

impl View {
    /// Where an inherited class is stated, and its route from there. None if every such place is hidden.
    pub(in crate::read) fn class_origin(
        &self,
        place: Place,
        class: &Class,
        uncertain: bool,
        cancellation: &Cancellation,
    ) -> Result<Option<(Place, Route)>, ReadError> {
        let hops = if self.permissions().reads_everything() {
            // The graph's own distances lead straight there.
            let places = class_route(self.graph(), place, class, cancellation)?;
            let hop = |ends: &[(Place, Dependence)]| {
                let (from, kind) = ends[0];
                Hop { from, to: ends[1].0, by_columns: true, through_hidden: false, kind }
            };
            places.windows(2).map(hop).collect()
        } else {
            Search { view: self, class, uncertain, cancellation, offers: FxHashMap::default() }
                .hops_from_origin(place)?
        };
        Ok(hops.first().map(|first| (first.from, self.route_over(&hops))))
    }

    /// A hop without column lineage has no column edge.
    fn route_over(&self, hops: &[Hop]) -> Route {
        let column_edge = |hop: &Hop| {
            let (from, to) = hop.from.1.zip(hop.to.1).filter(|_| hop.by_columns)?;
            self.authorize(ColumnEdge { from, to, kind: hop.kind, through_hidden: hop.through_hidden })
        };
        let between_assets = hops.iter().filter(|hop| hop.from.0 != hop.to.0);
        Route {
            assets: between_assets.filter_map(|hop| self.asset_edge(hop.from.0, hop.to.0)).collect(),
            columns: hops.iter().filter_map(column_edge).collect(),
        }
    }
}
