//! One run of a task: the union of its events.

use arcstr::ArcStr;
use serde::{Deserialize, Serialize};

use super::{AssetId, Pairing, RunKey, RunMark, RunState, Script, Shape, Timestamp, into_set};

/// Each part keeps the time of the event that gave it, so that the order of arrival never matters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: ArcStr,
    pub started_at: Timestamp,
    /// Its latest event.
    pub at: Timestamp,
    /// Its latest end. An end survives a late start.
    pub end: Option<(Timestamp, RunState)>,
    pub ever_succeeded: bool,
    pub error: Option<(Timestamp, ArcStr)>,
    /// Its latest event that stands alone. Datasets that only earlier events name do not count.
    pub restated_at: Timestamp,
    pub reads: Vec<(AssetId, Timestamp)>,
    pub writes: Vec<(AssetId, Timestamp)>,
    pub pairings: Vec<(Pairing, Timestamp)>,
    pub script: Option<(Script, Timestamp)>,
    pub rows_written: Vec<(AssetId, Timestamp, u64)>,
}

impl Run {
    pub fn state(&self) -> RunState {
        self.end.map_or(RunState::Running, |(_, state)| state)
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
