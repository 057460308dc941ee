//! Keeps a producer whose clock runs ahead from freezing the graph.
//!
//! Event time decides, so a report dated in the future outranks all that follow until then. Moving its time to its
//! arrival would make the graph depend on the order of arrival, so one that is far ahead is refused instead.

use std::time::Duration;

use lineage_model::{Diagnostic, Operation, Timestamp, WriteError, WriteErrorCode};

use super::draft::Draft;

/// More than a missing time zone accounts for.
pub const MAX_AHEAD: Duration = Duration::from_secs(86_400);
/// More than clocks drift apart.
const TOLERATED_SKEW: Duration = Duration::from_secs(3_600);

fn latest_stated(step: &Operation) -> Option<Timestamp> {
    match step {
        Operation::Asset(asset) => asset.checks.iter().map(|check| check.at).chain(asset.at).max(),
        Operation::Task(task) => task.at,
        Operation::Usage(usage) => usage.reads.iter().map(|(_, reads)| reads.last).max(),
        Operation::ImplyParent { at, .. } => *at,
        _ => None,
    }
}

impl Draft<'_> {
    pub fn admit_times(&mut self, step: &Operation) -> Result<(), WriteError> {
        let now = self.context.now;
        match latest_stated(step) {
            Some(at) if at.since(now) > MAX_AHEAD => Err(WriteErrorCode::Invalid.because(format!(
                "the time {at} is more than a day ahead of the server's ({now}), and would outrank every report \
                 until then; check the sender's clock"
            ))),
            Some(at) if at.since(now) > TOLERATED_SKEW => {
                let message = format!("the time {at} is in the future; until then, it outranks reports of the present");
                self.note(None, None, Diagnostic::new("FUTURE_TIME", message));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// A step without a time of its own is the newest word, so it moves past the times that would hold it off.
    /// True if it had to.
    pub fn overtake(&mut self, newest: Timestamp) -> bool {
        let is_behind = newest > self.at;
        if is_behind {
            self.at = newest.next();
        }
        is_behind
    }
}
