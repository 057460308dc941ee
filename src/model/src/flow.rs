//! Flows: which inputs make an output, down to the column.

use std::sync::Arc;

use minicbor::{Decode, Decoder, Encode, Encoder, decode, encode};
use rustc_hash::FxHashMap;

use super::{AssetId, ColumnId, Dependence, Origin, Sym, Timestamp, Transform};

/// This origin says that the task makes this output from these inputs.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Flow {
    #[n(0)]
    pub origin: Origin,
    /// None for a task that only reads.
    #[n(1)]
    pub output: Option<AssetId>,
    /// Sorted by asset.
    #[cbor(n(2), decode_with = "crate::stored::list")]
    pub inputs: Box<[Input]>,
    /// Usually shared with the claim it came from, so the codec stores it separately.
    #[cbor(skip)]
    pub columns: Option<Arc<ColumnLineage>>,
    #[n(3)]
    pub first_seen: Timestamp,
    #[n(4)]
    pub last_seen: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub struct Input {
    #[n(0)]
    pub asset: AssetId,
    /// Nothing says that this input, among several, feeds this output, among several.
    #[n(1)]
    pub assumed: bool,
}

impl Flow {
    #[inline]
    pub fn input(&self, asset: AssetId) -> Option<&Input> {
        self.inputs.binary_search_by_key(&asset, |input| input.asset).ok().map(|place| &self.inputs[place])
    }

    /// Its inputs and its output.
    #[inline]
    pub fn assets(&self) -> impl Iterator<Item = AssetId> {
        self.inputs.iter().map(|input| input.asset).chain(self.output)
    }

    #[inline]
    pub fn links(&self) -> impl Iterator<Item = Link<'_>> {
        self.columns.iter().flat_map(|columns| columns.links())
    }

    /// Equal but for when it was seen.
    #[inline]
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

impl Link<'_> {
    /// Whether it is a condition that decides a value, as in `CASE WHEN`.
    #[inline]
    pub fn is_condition(&self) -> bool {
        self.to.is_some() && self.kind == Dependence::Indirect && self.transform == Transform::Conditional
    }
}

/// A flow's links at twelve bytes each, one for each target, source and kind, in that order.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct ColumnLineage {
    #[cbor(n(0), encode_with = "encode_links", decode_with = "decode_links")]
    links: Box<[PackedLink]>,
    #[cbor(n(1), decode_with = "crate::stored::list")]
    expressions: Box<[Sym]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct PackedLink {
    /// One more than the column's id; 0 for every row.
    to: u32,
    from: ColumnId,
    kind: Dependence,
    transform: Transform,
    /// One more than its place in `expressions`; 0 for none.
    expression: u16,
}

/// Links are most of a task's record. Neighbours have nearby ids, so each id is stored as a difference from the last.
#[derive(Encode, Decode)]
struct StoredLink {
    #[n(0)]
    to_step: u32,
    #[n(1)]
    from_step: i32,
    #[n(2)]
    transform: Transform,
    #[cbor(n(3), skip_if = "crate::stored::is_default")]
    expression: u16,
    #[cbor(n(4), skip_if = "crate::stored::is_default")]
    indirect: bool,
}

fn encode_links<C, W: encode::Write>(
    links: &[PackedLink],
    encoder: &mut Encoder<W>,
    context: &mut C,
) -> Result<(), encode::Error<W::Error>> {
    encoder.array(links.len() as u64)?;
    let mut to = 0;
    let mut from = 0;
    for link in links {
        let stored = StoredLink {
            to_step: link.to.wrapping_sub(to),
            from_step: link.from.0.wrapping_sub(from).cast_signed(),
            transform: link.transform,
            expression: link.expression,
            indirect: link.kind == Dependence::Indirect,
        };
        stored.encode(encoder, context)?;
        to = link.to;
        from = link.from.0;
    }
    Ok(())
}

fn decode_links<C>(decoder: &mut Decoder<'_>, context: &mut C) -> Result<Box<[PackedLink]>, decode::Error> {
    let stored: Vec<StoredLink> = crate::stored::list(decoder, context)?;
    let mut to = 0u32;
    let mut from = 0u32;
    let unpack = |link: StoredLink| {
        to = to.wrapping_add(link.to_step);
        from = from.wrapping_add_signed(link.from_step);
        let kind = if link.indirect { Dependence::Indirect } else { Dependence::Direct };
        PackedLink { to, from: ColumnId(from), kind, transform: link.transform, expression: link.expression }
    };
    Ok(stored.into_iter().map(unpack).collect())
}

impl ColumnLineage {
    /// None without links. Of repeated links a condition stays, since classes follow it; else the best informed.
    pub fn pack<'a>(links: impl IntoIterator<Item = Link<'a>>) -> Option<Arc<Self>> {
        let mut links: Vec<_> = links.into_iter().collect();
        links.sort_unstable_by(|a, b| {
            let informed =
                |link: &Link<'a>| (link.is_condition(), link.expression.is_some(), link.transform, link.expression);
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

    #[inline]
    pub fn links(&self) -> impl Iterator<Item = Link<'_>> {
        self.links.iter().map(|link| self.unpack(link))
    }

    /// The links into one column, or those that affect every row.
    #[inline]
    pub fn links_into(&self, to: Option<ColumnId>) -> impl Iterator<Item = Link<'_>> {
        let to = to.map_or(0, |to| to.0 + 1);
        let first = self.links.partition_point(|link| link.to < to);
        self.links[first..].iter().take_while(move |link| link.to == to).map(|link| self.unpack(link))
    }

    #[inline]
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
