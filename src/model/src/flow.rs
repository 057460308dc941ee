//! Flows: which inputs make an output, down to the column.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{AssetId, ColumnId, Dependence, Origin, Sym, Timestamp, Transform};

/// This origin says that the task makes this output from these inputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flow {
    pub origin: Origin,
    /// None for a task that only reads.
    pub output: Option<AssetId>,
    /// Sorted by asset.
    pub inputs: Box<[Input]>,
    /// Usually shared with the claim it came from, so the codec stores it separately.
    #[serde(skip)]
    pub columns: Option<Arc<ColumnLineage>>,
    pub first_seen: Timestamp,
    pub last_seen: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Input {
    pub asset: AssetId,
    /// Nothing says that this input, among several, feeds this output, among several.
    pub assumed: bool,
}

impl Flow {
    pub fn input(&self, asset: AssetId) -> Option<&Input> {
        self.inputs.binary_search_by_key(&asset, |input| input.asset).ok().map(|place| &self.inputs[place])
    }

    /// Its inputs and its output.
    pub fn assets(&self) -> impl Iterator<Item = AssetId> {
        self.inputs.iter().map(|input| input.asset).chain(self.output)
    }

    pub fn links(&self) -> impl Iterator<Item = Link<'_>> {
        self.columns.iter().flat_map(|columns| columns.links())
    }

    /// Equal but for when it was seen.
    pub fn same_lineage(&self, other: &Self) -> bool {
        self.origin == other.origin
            && self.output == other.output
            && self.inputs == other.inputs
            && self.columns == other.columns
    }
}

/// One column's part in a flow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link<'a> {
    pub from: ColumnId,
    /// None where the column affects every row, as a filter or a join key does.
    pub to: Option<ColumnId>,
    pub kind: Dependence,
    pub transform: Transform,
    pub expression: Option<&'a Sym>,
}

/// A flow's links at twelve bytes each, one for each target, source and kind, in that order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ColumnLineage {
    links: Box<[PackedLink]>,
    expressions: Box<[Sym]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct PackedLink {
    /// One more than the column's id; 0 for every row.
    to: u32,
    from: ColumnId,
    kind: Dependence,
    transform: Transform,
    /// One more than its place in `expressions`; 0 for none.
    expression: u16,
}

impl ColumnLineage {
    /// None without links. Of repeated links, the best informed stays.
    pub fn pack<'a>(links: impl IntoIterator<Item = Link<'a>>) -> Option<Arc<Self>> {
        let mut links: Vec<_> = links.into_iter().collect();
        links.sort_unstable_by(|a, b| {
            let informed = |link: &Link<'a>| (link.expression.is_some(), link.transform, link.expression);
            (a.to, a.from, a.kind).cmp(&(b.to, b.from, b.kind)).then_with(|| informed(b).cmp(&informed(a)))
        });
        links.dedup_by_key(|link| (link.to, link.from, link.kind));
        let mut expressions = Vec::new();
        let mut places = FxHashMap::default();
        let mut place_of = |expression: &'a Sym| {
            *places.entry(expression).or_insert_with(|| {
                let place = u16::try_from(expressions.len() + 1).unwrap_or(0);
                expressions.extend((place > 0).then(|| expression.clone()));
                place
            })
        };
        let pack = |link: &Link<'a>| PackedLink {
            to: link.to.map_or(0, |to| to.0 + 1),
            from: link.from,
            kind: link.kind,
            transform: link.transform,
            expression: link.expression.map_or(0, &mut place_of),
        };
        let links: Box<[_]> = links.iter().map(pack).collect();
        (!links.is_empty()).then(|| Arc::new(Self { links, expressions: expressions.into() }))
    }

    pub fn links(&self) -> impl Iterator<Item = Link<'_>> {
        self.links.iter().map(|link| self.unpack(link))
    }

    /// The links into one column, or those that affect every row.
    pub fn links_into(&self, to: Option<ColumnId>) -> impl Iterator<Item = Link<'_>> {
        let to = to.map_or(0, |to| to.0 + 1);
        let first = self.links.partition_point(|link| link.to < to);
        self.links[first..].iter().take_while(move |link| link.to == to).map(|link| self.unpack(link))
    }

    fn unpack(&self, link: &PackedLink) -> Link<'_> {
        Link {
            from: link.from,
            to: link.to.checked_sub(1).map(ColumnId),
            kind: link.kind,
            transform: link.transform,
            expression: link.expression.checked_sub(1).and_then(|place| self.expressions.get(usize::from(place))),
        }
    }
}
