//! What an asset remembers of its recent past: enough to tell its cadence, its usual size and what last went wrong.

use std::time::Duration;

use minicbor::{Decode, Encode};

use super::{Edit, RunKey, Sym, TaskId, Timestamp};

/// Six writes span a weekend even for a job that runs on weekdays alone.
const WRITES_KEPT: usize = 6;
const MIN_WRITES_FOR_CADENCE: usize = 4;
const MIN_CADENCE: Duration = Duration::from_secs(60);
const MIN_GRACE: Duration = Duration::from_secs(15 * 60);

/// One successful run's write.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct Write {
    #[n(0)]
    pub at: Timestamp,
    /// One more than the rows written; 0 if nobody said.
    #[n(1)]
    rows: u64,
}

impl Write {
    pub fn new(at: Timestamp, rows: Option<u64>) -> Self {
        Self { at, rows: rows.map_or(0, |rows| rows.saturating_add(1)) }
    }

    fn rows(&self) -> Option<u64> {
        self.rows.checked_sub(1)
    }
}

/// The newest few writes, oldest first. Their order of arrival never matters.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
#[cbor(transparent)]
pub struct Writes(#[cbor(n(0), decode_with = "crate::stored::list")] Box<[Write]>);

/// How often an asset is written.
#[derive(Clone, Copy, Debug)]
pub struct Cadence {
    pub usual: Duration,
    /// After this it is late.
    pub due_at: Timestamp,
}

impl Writes {
    /// `replaced` is an earlier end of the same run.
    pub fn with(&self, write: Write, replaced: Option<Timestamp>) -> Self {
        let mut all: Vec<_> = self.0.iter().copied().filter(|own| Some(own.at) != replaced).chain([write]).collect();
        all.sort_unstable_by_key(|own| (own.at, std::cmp::Reverse(own.rows)));
        all.dedup_by_key(|own| own.at);
        Self(all[all.len().saturating_sub(WRITES_KEPT)..].into())
    }

    pub fn without(&self, at: Timestamp) -> Self {
        Self(self.0.iter().copied().filter(|own| own.at != at).collect())
    }

    pub fn last(&self) -> Option<Timestamp> {
        self.0.last().map(|write| write.at)
    }

    pub fn absorb(&mut self, other: &Self) {
        for write in other.0.iter() {
            *self = self.with(*write, None);
        }
    }

    /// Writes before this one may have been forgotten.
    #[inline]
    pub fn complete_since(&self) -> Timestamp {
        if self.0.len() == WRITES_KEPT { self.0[0].at } else { Timestamp::NEVER }
    }

    /// The first write at or after a time; if that may be forgotten, the time itself.
    pub fn first_from(&self, time: Timestamp) -> Option<Timestamp> {
        if time <= self.complete_since() {
            return Some(time);
        }
        self.0.iter().map(|write| write.at).find(|at| *at >= time)
    }

    pub fn last_before(&self, time: Timestamp) -> Option<Timestamp> {
        self.0.iter().map(|write| write.at).rfind(|at| *at < time)
    }

    pub fn cadence(&self) -> Option<Cadence> {
        cadence(&self.0)
    }

    /// The newest write that ended a wait.
    pub fn last_overdue(&self) -> Option<Timestamp> {
        let is_overdue = |place: &usize| cadence(&self.0[..*place]).is_some_and(|own| self.0[*place].at > own.due_at);
        (MIN_WRITES_FOR_CADENCE..self.0.len()).rfind(is_overdue).map(|place| self.0[place].at)
    }

    /// The newest write's rows and the usual number, if one is less than half the other.
    pub fn unusual_volume(&self) -> Option<(u64, u64)> {
        let (last, earlier) = self.0.split_last()?;
        let rows = last.rows()?;
        let mut earlier: Vec<_> = earlier.iter().filter_map(Write::rows).collect();
        earlier.sort_unstable();
        let usual = *earlier.get(earlier.len() / 2).filter(|_| earlier.len() >= 2)?;
        let is_outside = rows < earlier[0] || rows > earlier[earlier.len() - 1];
        (is_outside && rows.min(usual).saturating_mul(2) < rows.max(usual)).then_some((rows, usual))
    }
}

/// Most gaps must be near the usual one, or the writes are by hand. The longest gap is allowed again, with some grace.
fn cadence(writes: &[Write]) -> Option<Cadence> {
    let count = writes.len().checked_sub(1).filter(|_| writes.len() >= MIN_WRITES_FOR_CADENCE)?;
    let mut gaps = [Duration::ZERO; WRITES_KEPT];
    for (gap, pair) in gaps.iter_mut().zip(writes.windows(2)) {
        *gap = pair[1].at.since(pair[0].at);
    }
    let gaps = gaps.get_mut(..count)?;
    gaps.sort_unstable();
    let usual = gaps[count / 2];
    let regular = gaps.iter().filter(|gap| gap.abs_diff(usual) <= usual / 4).count();
    let due_at = writes[count].at.plus(gaps[count - 1] + MIN_GRACE.max(usual / 4));
    (usual >= MIN_CADENCE && 2 * regular > count).then_some(Cadence { usual, due_at })
}

/// A run that was to write the asset, and failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub struct Failure {
    #[n(0)]
    pub at: Timestamp,
    #[n(1)]
    pub run: RunKey,
    #[n(2)]
    pub task: TaskId,
}

/// A change to columns that were known before.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct SchemaChange {
    #[n(0)]
    pub at: Timestamp,
    #[n(1)]
    pub author: Sym,
    #[cbor(n(2), decode_with = "crate::stored::list")]
    pub edits: Box<[Edit]>,
}
