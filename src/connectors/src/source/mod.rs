//! Which source an import's inputs are. This side says where they lie; the server knows what lay there before.

mod git;
mod locate;

use lineage_model::DEFAULT_SCOPE;
use serde::{Deserialize, Serialize};

pub(crate) use self::git::root_of as git_root;
pub use self::locate::{Meaning, Place, places};

/// What makes one source of a format.
#[derive(Clone, Copy, PartialEq)]
pub enum Identity {
    /// A folder whose files are tasks, named by their paths. A file or a folder within it is a part of it.
    Folder,
    /// Each file or folder that is named. The files of a folder are read together.
    Sheet,
    /// A server, or the files that are named together. A date in a file's name does not count.
    Export,
    /// All of them, whatever the files are called: logs add up.
    System,
    /// As `System`, and one with the events that producers post.
    Events,
    /// The connector says so, with `Emitter::begin_project`.
    Project,
}

/// A `SourceInput`. `schema.graphql` describes each field.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    pub format: &'static str,
    pub scope: Option<String>,
    pub takes_over: bool,
    pub locations: Vec<Location>,
    pub tasks_are_files: bool,
    pub project: Option<Project>,
}

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Location {
    pub address: String,
    pub repository: Option<Repository>,
    pub shallow: bool,
    pub given_as: String,
    pub sample: Vec<SampleFile>,
}

#[derive(Clone, Serialize)]
pub struct SampleFile {
    pub name: String,
    pub content: String,
    pub outputs: Option<String>,
}

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Repository {
    pub remote: Option<String>,
    pub first_commit: Option<String>,
    pub path: String,
}

#[derive(Clone, Serialize)]
pub struct Project {
    pub name: String,
    pub target: String,
    pub outputs: Vec<ProjectOutput>,
}

#[derive(Clone, Serialize)]
pub struct ProjectOutput {
    pub task: String,
    pub asset: String,
}

/// A source as the server knows it.
#[derive(Clone, Deserialize)]
pub struct Placement {
    pub name: String,
    /// For each location, its path from the source's folder.
    pub prefixes: Vec<String>,
}

impl Placement {
    /// It holds the tasks of any number of folders, so being in it says nothing of a location.
    pub fn is_default(&self) -> bool {
        self.name.split_once(':').is_none_or(|(_, scope)| scope == DEFAULT_SCOPE)
    }
}
