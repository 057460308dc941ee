//! The graph as the server knew it at an earlier moment: the present one, with what later revisions replaced put back.
//!
//! Activity is not lineage, and has no history. Runs and reads are cut off at the moment by their own times instead.

use std::sync::Arc;

use lineage_model::{Horizon, Timestamp, quoted};

use super::{ReadError, View};
use crate::graph::{Cancellation, Graph};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Moment {
    Time(Timestamp),
    Revision(u64),
}

impl Moment {
    pub fn parse(text: &str) -> Result<Self, String> {
        let time = || Timestamp::parse(text).map(Self::Time);
        text.trim().parse().map(Self::Revision).or_else(|_| time()).map_err(|_| {
            format!("{} is neither a time such as 2025-01-31T08:00:00Z nor a revision such as 42", quoted(text))
        })
    }
}

impl ReadError {
    pub(in crate::read) fn before_horizon(what: &str, horizon: Horizon) -> Self {
        let Horizon { revision, at, .. } = horizon;
        Self::TooOld(format!(
            "{what} is before the history that is kept, which starts at revision {revision} ({at}); `history` under [keep] sets how long that is"
        ))
    }
}

impl View {
    /// The same viewer at an earlier moment. A time still to come is the present.
    pub fn as_of(&self, moment: Moment, cancellation: &Cancellation) -> Result<Self, ReadError> {
        cancellation.check()?;
        let (revision, time) = self.locate(moment)?;
        Ok(self.of_past(self.rewound(revision, cancellation)?, time))
    }

    pub(in crate::read) fn locate(&self, moment: Moment) -> Result<(u64, Timestamp), ReadError> {
        let archive = &self.sources().archive;
        let last = self.revision();
        let horizon = archive.horizon();
        match moment {
            Moment::Revision(revision) if revision > last => {
                Err(ReadError::NotFound(format!("there is no revision {revision} yet; the newest is {last}")))
            }
            Moment::Revision(revision) if revision < horizon.revision => {
                Err(ReadError::before_horizon(&format!("revision {revision}"), horizon))
            }
            Moment::Revision(revision) if revision == last => Ok((last, self.now())),
            Moment::Revision(revision) => {
                Ok((revision, archive.first_stamp(revision, last)?.map_or(self.now(), |(_, at)| at)))
            }
            Moment::Time(time) if time < horizon.at => Err(ReadError::before_horizon(&time.to_string(), horizon)),
            Moment::Time(time) => {
                // Revisions that hold only activity are not stored, so each probe takes the next one that is.
                let mut low = horizon.revision.min(last);
                let mut high = last;
                while low < high {
                    let middle = low + (high - low).div_ceil(2);
                    match archive.first_stamp(middle, high)? {
                        Some((revision, at)) if at <= time => low = revision,
                        _ => high = middle - 1,
                    }
                }
                Ok((low, time.min(self.now())))
            }
        }
    }

    pub(in crate::read) fn rewound(&self, revision: u64, cancellation: &Cancellation) -> Result<Arc<Graph>, ReadError> {
        let pages = &self.sources().pages;
        if revision == self.revision() {
            return Ok(self.graph().clone());
        }
        if let Some(graph) = pages.past(revision) {
            return Ok(graph);
        }
        let mut graph = Graph::clone(self.graph());
        graph.apply(&self.replaced(revision, self.graph(), cancellation)?);
        graph.revision = revision;
        let graph = Arc::new(graph);
        pages.keep_past(&graph);
        Ok(graph)
    }

    /// The records as they were at `from`, of all that changed between it and the revision of `to`.
    pub(in crate::read) fn replaced(
        &self,
        from: u64,
        to: &Graph,
        cancellation: &Cancellation,
    ) -> Result<crate::graph::Delta, ReadError> {
        let archive = &self.sources().archive;
        let delta = archive.replaced(from + 1, to, cancellation);
        // Trimming may have overtaken the read.
        let horizon = archive.horizon();
        if from < horizon.revision {
            Err(ReadError::before_horizon(&format!("revision {from}"), horizon))
        } else {
            delta
        }
    }

    /// The time after which runs and reads are left out. None where nothing has been learned since the moment.
    pub(in crate::read) fn activity_ends(&self) -> Option<Timestamp> {
        (self.is_past() && self.revision() < self.today().revision).then(|| self.now())
    }

    /// An object read as of a moment has an id of its own, so that client caches keep past and present apart.
    pub(in crate::read) fn dated(&self, key: String) -> String {
        if self.is_past() { format!("{key}@{}", self.revision()) } else { key }
    }
}
