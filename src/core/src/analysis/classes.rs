//! Why a column has a class, and where classes meet that must not.

use lineage_model::{AssetId, Class, ColumnId, DenseId, Dependence, Direction, into_set};

use crate::graph::{Cancellation, Cancelled, Graph, Place, Records};

/// The places that a class passed on its shortest way to `place`, starting where it is stated, each with the kind of
/// the step from it to the next. Of equally short ways, the one whose names come first.
pub fn class_route(
    graph: &Graph,
    place: Place,
    class: &Class,
    cancellation: &Cancellation,
) -> Result<Vec<(Place, Dependence)>, Cancelled> {
    let name = |(asset, column): Place| (graph.asset(asset).name.as_str(), column.map(|id| &graph.column(id).name));
    let mut route = vec![(place, Dependence::Direct)];
    loop {
        cancellation.check_at(route.len())?;
        let ((asset, column), _) = route[route.len() - 1];
        let offers = graph.offers(asset).into_iter().filter(|offer| offer.to.0 == column && offer.to.1 == *class);
        let nearest = offers.min_by_key(|offer| (offer.distance, offer.from.map(name), offer.kind));
        match nearest.and_then(|offer| Some((offer.from?, offer.kind))) {
            Some(step) => route.push(step),
            None => break,
        }
    }
    route.reverse();
    Ok(route)
}

/// Classes of one `[[forbid]]` rule that meet in one asset, or in the joins and filters that make it.
#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    pub asset: AssetId,
    /// A place in the policy's rules.
    pub rule: usize,
    pub classes: Vec<Class>,
    pub columns: Vec<ColumnId>,
    /// They meet only if a class crosses a hop that has no column lineage.
    pub uncertain: bool,
}

pub fn violations(graph: &Graph, cancellation: &Cancellation) -> Result<Vec<Violation>, Cancelled> {
    if graph.policy().forbids.is_empty() {
        return Ok(Vec::new());
    }
    cancellation.check_size(graph.asset_count())?;
    let holders = (0..graph.asset_count()).map(AssetId::from_index).filter(|id| !graph.holdings(*id).is_empty());
    let mut found = Vec::new();
    for (iteration, asset) in with_readers(graph, holders).into_iter().enumerate() {
        cancellation.check_at(iteration)?;
        found.extend(violations_at(graph, asset));
    }
    Ok(found)
}

/// The assets themselves, and those that they feed.
pub fn with_readers(graph: &Graph, assets: impl Iterator<Item = AssetId>) -> Vec<AssetId> {
    into_set(assets.flat_map(|id| graph.next_assets(id, Direction::Downstream).iter().copied().chain([id])))
}

pub fn violations_at(graph: &Graph, asset: AssetId) -> Vec<Violation> {
    if graph.policy().forbids.is_empty() || !graph.exists(asset) || graph.asset(asset).dropped_at().is_some() {
        return Vec::new();
    }
    let marks = &graph.asset(asset).extras().marks;
    let is_overridden =
        |class: &Class| marks.iter().any(|it| it.overrides && it.column.is_none() && it.class == *class);
    let own = graph.holdings(asset).iter().map(|((column, class), distance)| (*column, class, distance.is_uncertain()));
    let in_keys = graph.keys_of(asset).flat_map(|column| graph.classes_read(column));
    let in_keys = in_keys
        .filter(|(_, class, _)| !is_overridden(class))
        .map(|((_, column), class, distance)| (column, class, distance.is_uncertain()));
    let present: Vec<_> = own.chain(in_keys).collect();

    let rules = graph.policy().forbids.iter().enumerate();
    rules
        .filter_map(|(rule, forbid)| {
            [false, true].into_iter().find_map(|uncertain| {
                let met =
                    present.iter().filter(|(_, class, unsure)| forbid.classes.contains(class) && *unsure <= uncertain);
                let classes = into_set(met.clone().map(|(_, class, _)| (*class).clone()));
                let columns = into_set(met.filter_map(|(column, ..)| *column));
                (classes.len() > 1).then_some(Violation { asset, rule, classes, columns, uncertain })
            })
        })
        .collect()
}
