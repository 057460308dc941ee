//! The end of the feed of changes, which itself can only be read forwards.

use super::{ChangeAt, ChangeFilter, Position};
use crate::graph::Cancellation;
use crate::read::view::{Authorized, ReadError, View};

const BATCH: usize = 1_000;

impl View {
    /// Newest first. It looks four times as far back each time, so the cost follows how far back they lie.
    pub fn latest_changes(
        &self,
        filter: &ChangeFilter,
        most: usize,
        cancellation: &Cancellation,
    ) -> Result<Vec<Authorized<ChangeAt>>, ReadError> {
        let reader_at = |position| self.change_reader(filter.clone(), position, cancellation);
        let mut span = 1_u64;
        loop {
            let before = self.revision().saturating_sub(span);
            // A revision that is no longer kept is refused, while the start always stands for the oldest that is.
            let (mut reader, is_whole) = match reader_at(Position::after_revision(before)) {
                Ok(reader) => (reader, before == 0),
                Err(_) => (reader_at(Position::START)?, true),
            };
            let mut found = Vec::new();
            while !reader.position.is_past(self.revision()) {
                cancellation.check()?;
                found.extend(reader.read(self, BATCH, cancellation)?);
                found.drain(..found.len().saturating_sub(most));
            }
            if is_whole || found.len() == most {
                found.reverse();
                return Ok(found);
            }
            span = span.saturating_mul(4);
        }
    }
}
