//! The net effect of some revisions: a table that one adds and the next removes was never there.

use std::hash::Hash;

use lineage_model::{AssetId, Change, ChangeKind, ColumnId, Counts, Edit, Effect, Field, Sym, TaskId, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// For each thing, whether it was there before the first change to it, and after the last.
struct Net<K>(FxHashMap<K, (bool, bool)>);

impl<K> Default for Net<K> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<K: Hash + Eq> Net<K> {
    fn note(&mut self, key: K, before: bool, after: bool) {
        self.0.entry(key).or_insert((before, after)).1 = after;
    }

    fn with(&self, states: (bool, bool)) -> impl Iterator<Item = &K> {
        self.0.iter().filter(move |(_, own)| **own == states).map(|(key, _)| key)
    }

    fn stayed(&self, key: &K) -> bool {
        self.0.get(key).is_none_or(|states| *states == CHANGED)
    }
}

const ADDED: (bool, bool) = (false, true);
const CHANGED: (bool, bool) = (true, true);
const REMOVED: (bool, bool) = (true, false);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Bearer {
    Asset(AssetId, Option<ColumnId>),
    Task(TaskId),
}

#[derive(Default)]
pub struct NetChanges {
    assets: Net<AssetId>,
    tasks: Net<TaskId>,
    edges: Net<(AssetId, AssetId)>,
    columns: Net<(AssetId, ColumnId)>,
    owners: Net<(Bearer, Sym)>,
    tags: Net<(Bearer, Sym)>,
}

impl NetChanges {
    /// In the order of the feed.
    pub fn add(&mut self, change: &Change) {
        use ChangeKind::*;
        match (change.kind, change.asset, change.from, change.task) {
            (AssetCreated, Some(asset), ..) => self.assets.note(asset, false, true),
            (AssetDeleted, Some(asset), ..) => self.assets.note(asset, true, false),
            (AssetUpdated | AssetRenamed | SchemaChanged | ModelAliasMoved, Some(asset), ..) => {
                self.assets.note(asset, true, true);
                self.add_edits(change, |column| Bearer::Asset(asset, column));
            }
            (TaskCreated, .., Some(task)) => self.tasks.note(task, false, true),
            (TaskDeleted, .., Some(task)) => self.tasks.note(task, true, false),
            (TaskUpdated | CodeChanged, .., Some(task)) => {
                self.tasks.note(task, true, true);
                self.add_edits(change, |_| Bearer::Task(task));
            }
            (kind @ (EdgeAdded | EdgeRemoved | ColumnEdgesChanged), Some(to), Some(from), task) => {
                self.edges.note((from, to), kind != EdgeAdded, kind != EdgeRemoved);
                if let Some(task) = task {
                    self.tasks.0.entry(task).or_insert(CHANGED);
                }
            }
            _ => {}
        }
    }

    fn add_edits(&mut self, change: &Change, bearer: impl Fn(Option<ColumnId>) -> Bearer) {
        for edit in &change.edits {
            match (edit, change.asset) {
                (Edit::Column { column, added }, Some(asset)) => self.columns.note((asset, *column), !added, *added),
                (Edit::ColumnType { column, .. }, Some(asset)) => self.columns.note((asset, *column), true, true),
                (Edit::Field { column, field: field @ (Field::Owners | Field::Tags), before, after }, _) => {
                    let net = if *field == Field::Owners { &mut self.owners } else { &mut self.tags };
                    let [before, after] = [before, after].map(items);
                    for item in before.symmetric_difference(&after) {
                        net.note((bearer(*column), Sym::clone(item)), before.contains(item), after.contains(item));
                    }
                }
                _ => {}
            }
        }
    }

    pub fn effect(&self) -> Effect {
        Effect { added: self.counts(ADDED), changed: self.counts(CHANGED), removed: self.counts(REMOVED) }
    }

    fn counts(&self, states: (bool, bool)) -> Counts {
        let stayed = |(bearer, _): &&(Bearer, Sym)| match bearer {
            Bearer::Asset(asset, _) => self.assets.stayed(asset),
            Bearer::Task(task) => self.tasks.stayed(task),
        };
        let items = |net: &Net<(Bearer, Sym)>| {
            if states == CHANGED { 0 } else { net.with(states).filter(stayed).count() as u32 }
        };
        Counts {
            assets: self.assets.with(states).count() as u32,
            tasks: self.tasks.with(states).count() as u32,
            edges: self.edges.with(states).count() as u32,
            columns: self.columns.with(states).filter(|(asset, _)| self.assets.stayed(asset)).count() as u32,
            owners: items(&self.owners),
            tags: items(&self.tags),
            runs: 0,
        }
    }

    pub fn removed_assets(&self) -> impl Iterator<Item = AssetId> {
        self.assets.with(REMOVED).copied()
    }

    pub fn removed_tasks(&self) -> impl Iterator<Item = TaskId> {
        self.tasks.with(REMOVED).copied()
    }
}

fn items(value: &Value) -> FxHashSet<&Sym> {
    match value {
        Value::List(items) => items.iter().collect(),
        _ => FxHashSet::default(),
    }
}
