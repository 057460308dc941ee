//! Runs a connector into a sink.
//!
//! Whatever the connector, no URL's password reaches the sink or the summary, a record counts as loaded only once the
//! sink has acknowledged it, and nothing is pruned after an import that may have missed something.

mod batch;
mod connector;
mod emitter;
mod summary;
#[cfg(test)]
mod tests;
mod warnings;

use lineage_model::{Origin, counted};

pub use self::connector::{Connector, Coverage, Evidence, Format};
pub use self::emitter::Emitter;
use self::summary::Recorder;
pub use self::summary::{NoProgress, Progress, Reason, Summary};
pub use self::warnings::{Cause, WarningGroup};
use crate::input::Input;
use crate::sink::Sink;

/// One import: all that does not depend on the connector.
pub struct Run<'a> {
    pub inputs: &'a [Input],
    /// Tells this import's tasks from those of other imports of the same format.
    pub scope: &'a str,
    /// Delete the origin's tasks that the inputs no longer hold.
    pub prune: bool,
    pub sink: &'a mut dyn Sink,
    pub progress: &'a dyn Progress,
}

impl Run<'_> {
    pub fn import<C: Connector>(self, connector: &C) -> anyhow::Result<Summary> {
        let projects = connector.projects(self.inputs);
        let is_alone = projects.len() == 1;
        let mut summary = Summary::default();
        for inputs in projects {
            let mut emitter =
                Emitter::new(C::FORMAT.origin(self.scope), self.sink, Recorder { summary, progress: self.progress });
            let outcome = match connector.read(&inputs, &mut emitter) {
                Ok(coverage) => {
                    // What other projects loaded must not let an empty one prune.
                    let prunes = self.prune && (is_alone || emitter.has_items());
                    emitter.write_rest().and_then(|()| if prunes { emitter.prune(coverage) } else { Ok(()) })
                }
                Err(error) if is_alone => Err(error),
                Err(error) => {
                    emitter.skip("a project", error);
                    Ok(())
                }
            };
            summary = emitter.recorder.summary;
            outcome.map_err(|error| stopped(error, summary.loaded, &C::FORMAT))?;
        }
        Ok(summary)
    }
}

impl Format {
    pub fn origin(&self, scope: &str) -> Origin {
        Origin::new(&format!("{}:{scope}", self.name), self.role)
    }
}

fn stopped(error: anyhow::Error, loaded: usize, format: &Format) -> anyhow::Error {
    if loaded == 0 {
        return error;
    }
    error.context(format!("stopped after {}; running the import again is harmless", counted(loaded, format.record)))
}
