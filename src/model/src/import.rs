//! The requests that begin, prune, end and undo an import, and what the writer notes of it in between.

use std::sync::Arc;

use minicbor::{Decode, Encode};

use super::{
    Asset, AssetId, AssetName, ColumnId, Effect, FieldSet, ImportOptions, Location, Run, RunKey, RunStatus, Sym, Task,
    TaskId, TaskName, Timestamp, Trouble,
};

/// Says which source is meant.
#[derive(Clone, Debug, Default)]
pub struct SourceQuery {
    pub format: Sym,
    pub scope: Option<Sym>,
    /// With a scope: it replaces the unnamed source that was at these locations.
    pub takes_over: bool,
    /// Without a scope or a project the first decides. With none, the source is the format's one default.
    pub locations: Vec<Location>,
    /// Each task is named by its file's path.
    pub tasks_are_files: bool,
    pub project: Option<ProjectQuery>,
}

/// A project that names itself, and is built in several environments.
#[derive(Clone, Debug)]
pub struct ProjectQuery {
    pub name: Sym,
    /// The catalog and the schema that it is built in.
    pub target: String,
    /// Some of its tasks, each with what it builds.
    pub outputs: Vec<(String, AssetName)>,
}

/// The import that a write belongs to.
#[derive(Clone, Debug)]
pub struct ImportTag {
    pub id: u64,
    pub options: ImportOptions,
    /// The server itself makes this write, because the import put some SQL out of date.
    pub is_consequence: bool,
}

#[derive(Clone, Debug)]
pub enum ImportStep {
    Begin {
        source: SourceQuery,
        prunes: bool,
        force: bool,
    },
    /// The source still has this task, but could not read it.
    Keep(TaskName),
    /// Removes what the source stated up to `as_of`, and this import did not.
    Sweep {
        marks: Marks,
        as_of: Option<Timestamp>,
    },
    End {
        wrote: bool,
        effect: Effect,
        error: Option<Sym>,
        trouble: Vec<Trouble>,
    },
    Undo(Reversal),
}

/// What some of an import's writes did, for counting and for undoing it.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub struct ImportLog {
    #[n(0)]
    pub revisions: Vec<u64>,
    /// Revisions in which the server analysed SQL again.
    #[n(1)]
    pub consequences: Vec<u64>,
    /// Oldest first.
    #[n(2)]
    pub runs: Vec<RunEdit>,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct RunEdit {
    #[n(0)]
    pub task: TaskId,
    #[n(1)]
    pub key: RunKey,
    /// The time of its latest event afterwards.
    #[n(2)]
    pub left_at: Timestamp,
    /// None for a new run.
    #[n(3)]
    pub before: Option<Box<Run>>,
}

/// What some of an import's writes stated, which pruning spares.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub struct Marks {
    /// Each with whether it is new to the source.
    #[n(0)]
    pub tasks: Vec<(TaskId, bool)>,
    /// Tasks that were left as they were.
    #[n(1)]
    pub kept: Vec<TaskId>,
    #[n(2)]
    pub assets: Vec<AssetMark>,
    #[n(3)]
    pub columns: Vec<(ColumnId, FieldSet)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct AssetMark {
    #[n(0)]
    pub id: AssetId,
    #[n(1)]
    pub fields: FieldSet,
    #[n(2)]
    pub is_new: bool,
}

/// An import's history, ready to be taken back.
#[derive(Clone, Debug, Default)]
pub struct Reversal {
    /// Newest first.
    pub steps: Vec<RecordChanges>,
    pub runs: Vec<UndoneRun>,
    /// For each task that loses a run, the status that its other runs give.
    pub statuses: Vec<(TaskId, Option<RunStatus>)>,
}

#[derive(Clone, Debug)]
pub struct UndoneRun {
    pub task: TaskId,
    pub key: RunKey,
    /// When it ended, if it succeeded and no other run of its task ended then.
    pub wrote_at: Option<Timestamp>,
    pub outputs: Vec<AssetId>,
    /// What it goes back to, if the import only added to it.
    pub before: Option<Box<Run>>,
}

/// The records that one revision replaced.
#[derive(Clone, Debug, Default)]
pub struct RecordChanges {
    pub is_consequence: bool,
    pub assets: Vec<(AssetId, Replaced<Asset>)>,
    pub tasks: Vec<(TaskId, Replaced<Task>)>,
}

#[derive(Clone, Debug)]
pub struct Replaced<T> {
    /// None for a new record.
    pub before: Option<Arc<T>>,
    /// Its times may be later ones, since history leaves out mere activity.
    pub after: Arc<T>,
}

impl ImportLog {
    pub fn is_empty(&self) -> bool {
        self.revisions.is_empty() && self.consequences.is_empty() && self.runs.is_empty()
    }

    pub fn append(&mut self, more: Self) {
        self.revisions.extend(more.revisions);
        self.consequences.extend(more.consequences);
        self.runs.extend(more.runs);
    }
}

impl Marks {
    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty() && self.kept.is_empty() && self.assets.is_empty() && self.columns.is_empty()
    }

    pub fn append(&mut self, more: Self) {
        self.tasks.extend(more.tasks);
        self.kept.extend(more.kept);
        self.assets.extend(more.assets);
        self.columns.extend(more.columns);
    }
}
