//! The reads that query logs tell of, as a viewer sees them.

use std::collections::BTreeMap;

use lineage_model::{Asset, AssetId, ColumnId, EVERY_COLUMN, Reads, Sym, Timestamp, fold};

use crate::graph::Records;
use crate::read::view::{Authorized, View};

/// The reads of one asset or column.
#[derive(Clone, Debug, Default)]
pub struct Readers {
    pub total: Reads,
    /// The busiest first. None stands for reads whose user is not known.
    pub by_user: Vec<(Option<Sym>, Reads)>,
}

impl Readers {
    pub(super) fn of(spans: impl IntoIterator<Item = (Option<Sym>, Reads)>) -> Self {
        let mut total = Reads::default();
        let mut by_user = BTreeMap::<_, Reads>::new();
        for (user, reads) in spans {
            total.add(&reads);
            by_user.entry(user).or_default().add(&reads);
        }
        let mut by_user: Vec<_> = by_user.into_iter().collect();
        by_user.sort_by_key(|(_, reads)| std::cmp::Reverse(reads.count));
        Self { total, by_user }
    }
}

/// A span counts whole if it ends from `since` to the view's moment. For an asset a span is usually one day.
pub(super) fn readers(view: &View, asset: &Asset, columns: &[Option<&str>], since: Timestamp) -> Readers {
    let counts = |reads: &Reads| reads.last >= since && view.activity_ends().is_none_or(|end| reads.last <= end);
    let spans = asset.extras().usage.iter().flat_map(|usage| columns.iter().flat_map(|column| usage.spans(*column)));
    Readers::of(spans.filter(|(_, reads)| counts(reads)).map(|(user, reads)| (user.cloned(), *reads)))
}

impl Authorized<AssetId> {
    pub fn readers(&self, since: Timestamp) -> Readers {
        readers(&self.view, self.record(), &[None], since)
    }
}

impl Authorized<ColumnId> {
    /// Those who name it, and those who select `*`.
    pub fn readers(&self, since: Timestamp) -> Readers {
        let asset = self.graph().asset(self.graph().place(self.item).0);
        readers(&self.view, asset, &[Some(&fold(self.name())), Some(EVERY_COLUMN)], since)
    }
}
