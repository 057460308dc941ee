//! Which classes each column has: an index that follows from the records and the policy.
//!
//! Every class is held with its distance from the nearest place where it was stated. Distance grows along each hop,
//! so a cycle cannot keep a class alive once its cause has gone, and a write redoes only the assets whose
//! distances change.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use lineage_model::{
    Asset, AssetId, AssetKind, Change, ChangeKind, Class, ClassAt, ClassMark, ColumnId, DenseId, Dependence, Direction,
    Edit, Policy, Standing, into_set,
};
use rustc_hash::FxHashSet;

use super::chunked::Table;
use super::{Delta, Graph, Records};

/// Any route with column lineage all the way is nearer than every route without.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Distance {
    blind_hops: u32,
    hops: u32,
}

impl Distance {
    fn further(self, blind: bool) -> Self {
        Self { blind_hops: self.blind_hops + u32::from(blind), hops: self.hops + 1 }
    }

    pub fn is_uncertain(self) -> bool {
        self.blind_hops > 0
    }

    /// None where the class is stated.
    pub fn inheritance(self) -> Option<Standing> {
        (self.hops > 0).then_some(if self.is_uncertain() { Standing::Uncertain } else { Standing::Inherited })
    }
}

pub type Holding = (ClassAt, Distance);

/// A column, or with None a whole asset.
pub type Place = (AssetId, Option<ColumnId>);

/// One way in which a class reaches a place of the asset in hand.
pub struct Offer {
    pub to: ClassAt,
    pub distance: Distance,
    /// None where it is stated.
    pub from: Option<Place>,
    /// Indirect where it comes through a condition.
    pub kind: Dependence,
}

#[derive(Clone, Default)]
pub(super) struct Classes {
    policy: Arc<Policy>,
    /// Each asset's holdings, sorted.
    held: Table<Option<Arc<[Holding]>>, 64>,
}

/// Assets waiting for a visit, each once.
#[derive(Default)]
struct Queue {
    order: VecDeque<AssetId>,
    waiting: FxHashSet<AssetId>,
}

impl Queue {
    fn add(&mut self, assets: impl IntoIterator<Item = AssetId>) {
        self.order.extend(assets.into_iter().filter(|asset| self.waiting.insert(*asset)));
    }

    fn next(&mut self) -> Option<AssetId> {
        self.order.pop_front().inspect(|asset| _ = self.waiting.remove(asset))
    }
}

/// What assets held before a write.
type Before = BTreeMap<AssetId, Vec<Holding>>;

impl Graph {
    pub fn policy(&self) -> &Policy {
        &self.classes.policy
    }

    /// Works every class out afresh.
    pub fn adopt_policy(&mut self, policy: Arc<Policy>) {
        self.classes = Classes { policy, held: Table::default() };
        let states = |id: &AssetId| self.try_asset(*id).is_some_and(|asset| !self.policy().stated(asset).is_empty());
        let sources = (0..self.asset_count()).map(AssetId::from_index).filter(states).collect();
        self.spread(sources, &mut Before::new());
    }

    pub fn holdings(&self, asset: AssetId) -> &[Holding] {
        self.classes.held.get(asset.index()).and_then(Option::as_deref).unwrap_or_default()
    }

    pub fn holdings_at(&self, (asset, column): Place) -> &[Holding] {
        let all = self.holdings(asset);
        &all[all.partition_point(|((own, _), _)| *own < column)..all.partition_point(|((own, _), _)| *own <= column)]
    }

    /// What reading this column reads: its own classes, and for `address.city` those of `address`.
    pub fn classes_read(&self, column: ColumnId) -> impl Iterator<Item = (Place, &Class, Distance)> {
        let (asset, _) = self.place(column);
        let holders = (!self.holdings(asset).is_empty()).then(|| self.structs_around(column).chain([column]));
        holders.into_iter().flatten().flat_map(move |holder| {
            let place = (asset, Some(holder));
            self.holdings_at(place).iter().map(move |((_, class), distance)| (place, class, *distance))
        })
    }

    /// How each class stands at the asset and its columns, overrides too.
    pub fn standings(&self, asset: AssetId) -> BTreeMap<ClassAt, Standing> {
        self.standings_of(self.try_asset(asset).map(Arc::as_ref), self.holdings(asset))
    }

    fn standings_of(&self, asset: Option<&Asset>, holdings: &[Holding]) -> BTreeMap<ClassAt, Standing> {
        let inherited = holdings.iter().filter_map(|(at, distance)| Some((at.clone(), distance.inheritance()?)));
        inherited.chain(asset.into_iter().flat_map(|asset| self.policy().stated(asset))).collect()
    }

    /// Every way in which a class reaches the asset or one of its columns, given what its inputs hold now.
    pub fn offers(&self, id: AssetId) -> Vec<Offer> {
        let Some(asset) = self.try_asset(id).filter(|asset| asset.merged_into().is_none()) else { return Vec::new() };
        let stated = self.policy().stated(asset);
        let is_overridden = |at: ClassAt| stated.binary_search(&(at, Standing::Overridden)).is_ok();
        let mut offers = self.offers_of_inputs(id, asset);
        offers.retain(|offer| !is_overridden((None, offer.to.1.clone())));
        let own = stated.iter().filter(|(_, standing)| *standing != Standing::Overridden);
        offers.extend(own.map(|(at, _)| Offer {
            to: at.clone(),
            distance: Distance::default(),
            from: None,
            kind: Dependence::Direct,
        }));

        // A class on the whole asset covers its columns.
        for ((_, class), distance) in nearest(offers.iter().filter(|offer| offer.to.0.is_none())) {
            offers.extend(asset.columns.present().map(|column| Offer {
                to: (Some(column.id), class.clone()),
                distance: distance.further(false),
                from: Some((id, None)),
                kind: Dependence::Direct,
            }));
        }
        offers.retain(|offer| !is_overridden(offer.to.clone()));
        offers
    }

    fn offers_of_inputs(&self, id: AssetId, asset: &Asset) -> Vec<Offer> {
        let mut offers = Vec::new();
        let inputs = self.next_assets(id, Direction::Upstream).iter().copied();
        let mut inputs = inputs.filter(|input| !self.holdings(*input).is_empty()).peekable();
        if inputs.peek().is_none() {
            return offers;
        }
        let is_dashboard = asset.kind() == AssetKind::Dashboard;
        for input in inputs.filter(|input| *input != id) {
            // A dashboard shows its charts and pages whole, whatever is known of their columns.
            let is_shown = is_dashboard && matches!(self.asset(input).kind(), AssetKind::Chart | AssetKind::Dashboard);
            if is_shown || self.is_blind_hop(input, id) {
                offers.extend(self.holdings(input).iter().map(|((column, class), distance)| Offer {
                    to: (None, class.clone()),
                    distance: distance.further(!is_shown),
                    from: Some((input, *column)),
                    kind: Dependence::Direct,
                }));
            }
        }
        let direct = asset.columns.present().flat_map(|column| {
            let sources = self.direct_edges.next(column.id, Direction::Upstream).iter();
            sources.map(|from| (column.id, *from, Dependence::Direct))
        });
        let deciding = self.deciding_edges(id).into_iter().filter(|(to, _)| self.column_place(*to).present);
        for (to, from, kind) in direct.chain(deciding.map(|(to, from)| (to, from, Dependence::Indirect))) {
            offers.extend(self.classes_read(from).map(|(place, class, distance)| Offer {
                to: (Some(to), class.clone()),
                distance: distance.further(false),
                from: Some(place),
                kind,
            }));
        }
        offers
    }

    /// Brings the index up to date after a delta. `undo` holds the records as they were, and `relinked` are the
    /// assets whose incoming edges may differ.
    pub(super) fn reclassify(&mut self, undo: &Delta, relinked: impl Iterator<Item = AssetId>) -> Vec<Change> {
        let touched = self.touched_by_classes(undo, relinked);
        if touched.is_empty() {
            return Vec::new();
        }
        let mut before: Before = touched.iter().map(|id| (*id, self.holdings(*id).to_vec())).collect();
        self.withdraw(touched, &mut before);
        self.spread(before.keys().copied().collect(), &mut before);

        let records: BTreeMap<_, _> = undo.assets.iter().map(|(id, asset)| (*id, asset.as_deref())).collect();
        let change = |(id, held): (&AssetId, &Vec<Holding>)| {
            let record = records.get(id).copied().unwrap_or_else(|| self.try_asset(*id).map(Arc::as_ref));
            let edits = self.class_edits(*id, record, held);
            (!edits.is_empty()).then(|| Change::of_asset(ChangeKind::ClassificationChanged, *id, edits))
        };
        before.iter().filter(|(id, _)| self.exists(**id)).filter_map(change).collect()
    }

    fn touched_by_classes(&self, undo: &Delta, relinked: impl Iterator<Item = AssetId>) -> Vec<AssetId> {
        let restated = undo.assets.iter().filter(|(id, before)| {
            let before = before.as_deref();
            let after = self.try_asset(*id).map(Arc::as_ref);
            let stated = |asset: Option<&Asset>| asset.map(|asset| self.policy().stated(asset)).unwrap_or_default();
            stated(before) != stated(after) || marks(before) != marks(after)
        });
        let restated = restated.map(|(id, _)| *id);
        if self.classes.held.len() == 0 {
            return restated.collect();
        }
        let reshaped = undo
            .assets
            .iter()
            .filter(|(id, before)| !column_ids(before.as_deref()).eq(column_ids(self.try_asset(*id).map(Arc::as_ref))));
        let reread = undo.tasks.iter().filter_map(|(id, before)| {
            let after = self.try_task(*id)?;
            (!before.as_ref()?.traced_outputs().eq(after.traced_outputs())).then(|| after.outputs())
        });
        // Whether an asset is a chart or a dashboard decides what crosses its edges.
        let of_new_kind = undo.assets.iter().filter(|(id, before)| {
            before.as_ref().zip(self.try_asset(*id)).is_some_and(|(before, after)| before.kind() != after.kind())
        });
        let of_new_kind =
            of_new_kind.flat_map(|(id, _)| self.next_assets(*id, Direction::Downstream).iter().chain([id]).copied());
        let is_near_class = |id: &AssetId| {
            [id].into_iter().chain(self.next_assets(*id, Direction::Upstream)).any(|it| !self.holdings(*it).is_empty())
        };
        let others = relinked.chain(reshaped.map(|(id, _)| *id)).chain(reread.flatten()).chain(of_new_kind);
        into_set(restated.chain(others.filter(is_near_class)))
    }

    /// Empties every asset that holds a class which no longer reaches it from as near as it did.
    fn withdraw(&mut self, touched: Vec<AssetId>, before: &mut Before) {
        let mut queue = Queue::default();
        queue.add(touched);
        while let Some(id) = queue.next() {
            if self.holdings(id).is_empty() {
                continue;
            }
            let now = nearest(self.offers(id).iter());
            let is_founded = |(at, distance): &Holding| {
                now.binary_search_by(|(own, _)| own.cmp(at)).is_ok_and(|place| now[place].1 <= *distance)
            };
            if !self.holdings(id).iter().all(is_founded) {
                self.hold(id, Vec::new(), before, &mut queue);
            }
        }
    }

    /// Passes classes downstream until none comes any nearer.
    fn spread(&mut self, starts: Vec<AssetId>, before: &mut Before) {
        let mut queue = Queue::default();
        queue.add(starts);
        while let Some(id) = queue.next() {
            let now = nearest(self.offers(id).iter());
            if now != self.holdings(id) {
                self.hold(id, now, before, &mut queue);
            }
        }
    }

    fn hold(&mut self, id: AssetId, holdings: Vec<Holding>, before: &mut Before, queue: &mut Queue) {
        before.entry(id).or_insert_with(|| self.holdings(id).to_vec());
        self.classes.held.set(id.index(), (!holdings.is_empty()).then(|| holdings.into()));
        queue.add(self.next_assets(id, Direction::Downstream).iter().copied());
    }

    fn class_edits(&self, id: AssetId, record: Option<&Asset>, held: &[Holding]) -> Vec<Edit> {
        let before = self.standings_of(record, held);
        let after = self.standings(id);
        let is_restated = |(column, class): &ClassAt| {
            let mut new = self.asset(id).extras().marks.iter().filter(|mark| !marks(record).contains(mark));
            new.any(|mark| mark.column == *column && mark.class == *class)
        };
        let edit = |at: &ClassAt| {
            let before = before.get(at).copied();
            let after = after.get(at).copied();
            (before != after || is_restated(at)).then(|| Edit::Class {
                column: at.0,
                class: at.1.clone(),
                before,
                after,
            })
        };
        into_set(before.keys().chain(after.keys())).into_iter().filter_map(edit).collect()
    }
}

fn marks(asset: Option<&Asset>) -> &[ClassMark] {
    asset.map_or(&[], |asset| &asset.extras().marks)
}

fn column_ids(asset: Option<&Asset>) -> impl Iterator<Item = ColumnId> {
    asset.into_iter().flat_map(|asset| asset.columns.present()).map(|column| column.id)
}

/// The nearest offer for each place and class, sorted.
fn nearest<'a>(offers: impl Iterator<Item = &'a Offer>) -> Vec<Holding> {
    let mut holdings: Vec<_> = offers.map(|offer| (offer.to.clone(), offer.distance)).collect();
    holdings.sort_unstable();
    holdings.dedup_by(|later, earlier| later.0 == earlier.0);
    holdings
}
