//! What a connector is.

use lineage_model::{Origin, Role};
use serde::de::DeserializeOwned;

use super::Emitter;
use crate::input::Input;
use crate::source::Identity;

/// A reader of one format. Its fields are its settings, named as the flags of `lineage import` are.
pub trait Connector: DeserializeOwned {
    const FORMAT: Format;

    /// How `lineage scan` finds this format in a repository. None for what does not lie in one, such as a log.
    const DISCOVERY: Option<Discovery> = None;

    /// With [`Identity::Project`], splits the inputs into projects. Each is a source; one that fails costs only itself.
    fn projects<'a>(&self, inputs: &'a [Input]) -> Vec<Vec<&'a Input>> {
        vec![inputs.iter().collect()]
    }

    /// The tables that a file writes, if that is quick to tell. By these an edited copy of a folder is known.
    fn outputs_of(&self, _input: &Input) -> Vec<String> {
        Vec::new()
    }

    /// Emits what the inputs say. A record or a file that cannot be read is skipped; an `Err` ends the import.
    fn read(&self, inputs: &[&Input], emitter: &mut Emitter<'_>) -> anyhow::Result<Coverage>;
}

/// What is known of a connector before it reads anything.
pub struct Format {
    /// As in `lineage import NAME`, and in the origin `NAME:SCOPE`.
    pub name: &'static str,
    /// One line, for the command's help.
    pub description: &'static str,
    /// What the summary counts, in the singular.
    pub record: &'static str,
    /// Whether the source defines what it speaks of, or observes it.
    pub role: Role,
    pub identity: Identity,
    /// Why a source of this format may give no edge, unless the connector has a better reason.
    pub without_lineage: &'static str,
    /// Of the files to take from a folder.
    pub extensions: &'static [&'static str],
    /// Of the URLs that only this format reads.
    pub url_schemes: &'static [&'static str],
    /// Words, in lower case, that the start of such a file holds together.
    pub signatures: &'static [(Evidence, &'static [&'static str])],
}

impl Format {
    pub fn origin(&self, scope: &str) -> Origin {
        Origin::new(&format!("{}:{scope}", self.name), self.role)
    }

    /// Events never list all the tasks there are.
    pub fn can_prune(&self) -> bool {
        self.identity != Identity::Events
    }
}

/// Which of a repository's files a connector reads, and when.
#[derive(Clone, Copy)]
pub struct Discovery {
    pub stage: Stage,
    /// Is asked of each file that has one of the format's extensions. All that it takes are read in one run.
    pub recognizes: fn(&Input) -> bool,
}

/// The order of a scan. Each stage finds in the graph the tables of those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// What only describes tables, such as contracts.
    Declarations,
    /// What builds tables: dbt, SQL, DAGs and notebooks.
    Warehouse,
    /// What reads them: dashboards and semantic models.
    Consumers,
}

/// How much a signature says, from least to most. Where a file fits several, the strongest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    /// Words that other formats hold too, such as `select` and `from`.
    CommonWords,
    /// Field names that another format may happen to use.
    UsualFields,
    /// Field names that are the tool's own.
    OwnFields,
    /// The mark by which the tool itself knows its files.
    Marker,
}

/// Whether a connector saw all that its source holds, skipped records aside.
#[derive(Clone, Copy)]
pub enum Coverage {
    Complete,
    /// Nothing may be pruned, "because" of this.
    Partial(&'static str),
}
