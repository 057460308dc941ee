//! The feed's entries: what one revision changed, with the values before and after.

use serde::{Deserialize, Serialize};

use super::{AssetId, AssetName, ChangeKind, Class, ColumnId, Field, Standing, Sym, TaskId, Timestamp, Value};

/// One accepted report that changed something a reader can see.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub number: u64,
    pub at: Timestamp,
    pub actor: Sym,
    /// The reason that a person gave.
    pub reason: Option<Sym>,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub kind: ChangeKind,
    /// For an edge, its target.
    pub asset: Option<AssetId>,
    /// For an edge, its source.
    pub from: Option<AssetId>,
    pub task: Option<TaskId>,
    pub edits: Box<[Edit]>,
}

/// One value before and after.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Edit {
    Field {
        column: Option<ColumnId>,
        field: Field,
        before: Value,
        after: Value,
    },
    Name {
        before: AssetName,
        after: AssetName,
    },
    Alias {
        name: AssetName,
        added: bool,
    },
    Dropped(bool),
    Column {
        column: ColumnId,
        added: bool,
    },
    ColumnType {
        column: ColumnId,
        before: Option<Sym>,
        after: Option<Sym>,
    },
    ColumnOrder {
        before: Box<[ColumnId]>,
        after: Box<[ColumnId]>,
    },
    /// Without `to`, the column affects every row.
    ColumnEdge {
        from: ColumnId,
        to: Option<ColumnId>,
        added: bool,
    },
    CodeVersion {
        before: Option<u32>,
        after: Option<u32>,
    },
    ModelAlias {
        alias: Sym,
        before: Option<AssetId>,
    },
    Check {
        name: Sym,
        column: Option<Sym>,
    },
    /// Without `column`, on the whole asset.
    Class {
        column: Option<ColumnId>,
        class: Class,
        before: Option<Standing>,
        after: Option<Standing>,
    },
    /// Of a task that only reads.
    Input {
        asset: AssetId,
        added: bool,
    },
}

impl Change {
    pub fn of_asset(kind: ChangeKind, asset: AssetId, edits: Vec<Edit>) -> Self {
        Self { kind, asset: Some(asset), from: None, task: None, edits: edits.into() }
    }

    pub fn of_task(kind: ChangeKind, task: TaskId, edits: Vec<Edit>) -> Self {
        Self { kind, asset: None, from: None, task: Some(task), edits: edits.into() }
    }
}

/// How much a write added that its sender may see.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Added {
    pub assets: usize,
    pub tasks: usize,
    pub edges: usize,
}

impl Added {
    pub fn among(changes: &[Change], is_visible: impl Fn(AssetId) -> bool) -> Self {
        let count = |kind| {
            let of_kind = changes.iter().filter(|change| change.kind == kind);
            of_kind.filter(|change| change.asset.into_iter().chain(change.from).all(&is_visible)).count()
        };
        Self {
            assets: count(ChangeKind::AssetCreated),
            tasks: count(ChangeKind::TaskCreated),
            edges: count(ChangeKind::EdgeAdded),
        }
    }

    pub fn add(&mut self, more: Self) {
        self.assets += more.assets;
        self.tasks += more.tasks;
        self.edges += more.edges;
    }
}

/// The newest revision that retention has trimmed. The graph just after it is the oldest that can be had.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Horizon {
    pub revision: u64,
    pub at: Timestamp,
    /// How many it had, so that a cursor at the last of them is known to have missed nothing.
    pub changes: u32,
}
