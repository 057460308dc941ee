//! Where an import goes: a server, a dry run on a server, or a list.
//!
//! A sink carries out what the runner has decided. An `Err` means that it cannot go on; what it only refuses is in its
//! [`Receipt`].

mod list;
mod server;

use std::fmt;

use lineage_model::{Added, Origin};
use serde::Deserialize;

pub use self::list::{ListSink, Write};
pub use self::server::ServerSink;
use crate::items::{Item, TaskRef, Time};

pub trait Sink {
    /// Writes all the items, or none if it refuses any.
    fn write(&mut self, origin: &Origin, items: &[&Item]) -> anyhow::Result<Receipt>;

    /// Writes each OpenLineage event that it does not refuse. An event is well-formed JSON.
    fn write_events(&mut self, events: &[&str]) -> anyhow::Result<Receipt>;

    /// Deletes the origin's tasks, but for those in `keep` and those defined after `as_of`.
    fn prune(&mut self, origin: &Origin, keep: &[TaskRef], as_of: Option<Time>) -> anyhow::Result<Receipt>;
}

/// What came of a write.
#[derive(Default)]
pub struct Receipt {
    pub rejections: Vec<Rejection>,
    pub diagnostics: Vec<Diagnostic>,
    pub added: Added,
    /// For each asset that names its server, what the graph calls its catalog.
    pub catalogs: Vec<String>,
}

#[derive(Deserialize)]
pub struct Rejection {
    /// Of the item or the event, if the fault is one's.
    pub index: Option<usize>,
    pub reason: String,
}

/// Something that was left out or unclear in what was written.
#[derive(Deserialize)]
pub struct Diagnostic {
    pub code: String,
    pub message: String,
    pub task: Option<String>,
    pub line: Option<i64>,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.task, self.line) {
            (Some(task), Some(line)) => write!(f, "{task}:{line}: {}", self.message),
            (Some(task), None) => write!(f, "{task}: {}", self.message),
            (None, _) => f.write_str(&self.message),
        }
    }
}
