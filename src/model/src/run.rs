//! One run of a task: the union of its events.

use arcstr::ArcStr;
use minicbor::{Decode, Encode};

use super::{AssetId, Pairing, RunKey, RunMark, RunState, Script, Shape, Timestamp, into_set};

/// Each part keeps the time of the event that gave it, so that the order of arrival never matters.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub struct Run {
    #[cbor(n(0), with = "crate::stored::text")]
    pub id: ArcStr,
    #[n(1)]
    pub started_at: Timestamp,
    /// Its latest event.
    #[n(2)]
    pub at: Timestamp,
    /// Its latest end. An end survives a late start.
    #[n(3)]
    pub end: Option<(Timestamp, RunState)>,
    #[n(4)]
    pub ever_succeeded: bool,
    #[n(5)]
    pub error: Option<RunError>,
    /// Its latest event that stands alone. Datasets that only earlier events name do not count.
    #[n(6)]
    pub restated_at: Timestamp,
    #[cbor(n(7), decode_with = "crate::stored::list")]
    pub reads: Vec<(AssetId, Timestamp)>,
    #[cbor(n(8), decode_with = "crate::stored::list")]
    pub writes: Vec<(AssetId, Timestamp)>,
    #[cbor(n(9), decode_with = "crate::stored::list")]
    pub pairings: Vec<(Pairing, Timestamp)>,
    #[n(10)]
    pub script: Option<(Script, Timestamp)>,
    #[cbor(n(11), decode_with = "crate::stored::list")]
    pub rows_written: Vec<(AssetId, Timestamp, u64)>,
    #[n(12)]
    pub parent: Option<RunKey>,
    /// The latest event that shows it running as a stream.
    #[cbor(n(13), skip_if = "crate::stored::is_default")]
    pub streamed_at: Timestamp,
    /// What it does to whole tables, the latest for each. They take effect when it succeeds.
    #[cbor(n(14), skip_if = "crate::stored::is_default")]
    pub table_changes: Vec<TableChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub struct TableChange {
    #[n(0)]
    pub table: AssetId,
    #[n(1)]
    pub at: Timestamp,
    /// If not, it is made, which cancels an earlier drop.
    #[n(2)]
    pub is_drop: bool,
    #[n(3)]
    pub renamed_from: Option<AssetId>,
}

/// Of two, the later counts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub struct RunError {
    #[n(0)]
    pub at: Timestamp,
    #[cbor(n(1), with = "crate::stored::text")]
    pub message: ArcStr,
}

impl Run {
    #[inline]
    pub fn state(&self) -> RunState {
        self.end.map_or(RunState::Running, |(_, state)| state)
    }

    pub fn succeeded_at(&self) -> Option<Timestamp> {
        self.end.filter(|(_, state)| *state == RunState::Succeeded).map(|(at, _)| at)
    }

    pub fn mark(&self) -> RunMark {
        RunMark { at: self.at, key: RunKey::of(&self.id), state: self.state() }
    }

    fn current<T: Clone>(&self, items: &[(T, Timestamp)]) -> Box<[T]> {
        items.iter().filter(|(_, at)| *at >= self.restated_at).map(|(item, _)| item.clone()).collect()
    }

    pub fn shape(&self) -> Shape {
        Shape {
            reads: self.current(&self.reads),
            writes: self.current(&self.writes),
            pairings: self.current(&self.pairings),
            script: self.script.as_ref().map(|(script, _)| Box::new(script.clone())),
            analysis: None,
            template: None,
        }
    }

    /// A dataset named only in column lineage is an input too.
    pub fn inputs(&self) -> Vec<AssetId> {
        let paired = self.current(&self.pairings).into_iter().flat_map(|pairing| pairing.inputs);
        into_set(self.current(&self.reads).into_iter().chain(paired))
    }

    pub fn outputs(&self) -> Vec<AssetId> {
        self.current(&self.writes).into()
    }
}
