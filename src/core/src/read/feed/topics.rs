//! Wakes only the subscribers that a revision may concern, so that a thousand of them cost little more than one.
//!
//! A topic is a condition that every change passing a filter must meet. Being woken proves nothing: the subscriber
//! still reads the feed through its filter and its rights.

use std::hash::BuildHasher;
use std::sync::Arc;

use lineage_model::{AssetId, Change, ChangeKind, Facts, Field, Flow, Revision, TaskId, fold};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tokio::sync::mpsc;

use super::ChangeFilter;
use crate::graph::{Graph, Records};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::read) enum Topic {
    Everything,
    Kind(ChangeKind),
    /// A hash of a name's first one, two or three parts.
    Name(u64),
    Owner(u64),
    Asset(AssetId),
    Task(TaskId),
}

impl Topic {
    pub fn of_owner(owner: &str) -> Self {
        Self::Owner(hashed(&[owner]))
    }
}

fn hashed(parts: &[&str]) -> u64 {
    parts.iter().fold(0, |hash, part| FxBuildHasher.hash_one((hash, fold(lineage_model::usual_catalog(part)))))
}

/// The narrowest topics that cover a filter which follows no edges.
pub(in crate::read) fn topics_of_filter(filter: &ChangeFilter) -> Vec<Topic> {
    let literal = filter.pattern.as_ref().map(|pattern| pattern.literal_parts()).filter(|parts| !parts.is_empty());
    match (literal, &filter.owner, &filter.kinds) {
        (Some(parts), ..) => vec![Topic::Name(hashed(&parts))],
        (_, Some(owner), _) => vec![Topic::of_owner(owner)],
        (.., Some(kinds)) => kinds.iter().copied().map(Topic::Kind).collect(),
        _ => vec![Topic::Everything],
    }
}

fn topics_of_change(graph: &Graph, change: &Change, found: &mut Vec<Topic>) {
    let owners = |facts: &Facts| facts.list(Field::Owners).into_iter().map(|owner| Topic::of_owner(&owner));
    found.push(Topic::Kind(change.kind));
    found.extend(change.task.map(Topic::Task));
    let task = change.task.filter(|_| change.asset.is_none()).map(|task| graph.task(task));
    found.extend(task.into_iter().flat_map(|task| owners(&task.facts)));
    let of_task = task
        .into_iter()
        .flat_map(|task| task.flows.iter().flat_map(Flow::assets).chain(task.last_assets.iter().copied()));
    for id in change.asset.into_iter().chain(change.from).chain(of_task) {
        let asset = graph.asset(graph.surviving(id));
        found.extend([id, graph.surviving(id)].map(Topic::Asset));
        found.extend(owners(&asset.facts));
        for name in asset.names().map(|name| name.parts()) {
            let parts = [&*name.catalog, &name.schema, &name.object];
            found.extend((1..=parts.len()).map(|count| Topic::Name(hashed(&parts[..count]))));
        }
    }
}

pub struct Topics(Mutex<Waiting>);

struct Waiting {
    /// The newest revision that everyone waiting has been told of.
    announced: u64,
    subscribers: FxHashMap<Topic, Vec<mpsc::Sender<u64>>>,
}

impl Topics {
    pub fn new(revision: u64) -> Self {
        Self(Mutex::new(Waiting { announced: revision, subscribers: FxHashMap::default() }))
    }

    /// Waits for a revision from `first` on that may have one of the topics. None before the result does.
    pub(in crate::read) async fn next_revision(&self, topics: Vec<Topic>, first: u64) -> u64 {
        let (sender, mut woken) = mpsc::channel(1);
        {
            let mut waiting = self.0.lock();
            if first <= waiting.announced {
                return first;
            }
            for topic in topics {
                let subscribers = waiting.subscribers.entry(topic).or_default();
                // Those that were woken by another topic make room.
                if subscribers.len() == subscribers.capacity() {
                    subscribers.retain(|subscriber| !subscriber.is_closed());
                    subscribers.reserve_exact(subscribers.len() + 1);
                }
                subscribers.push(sender.clone());
            }
        }
        woken.recv().await.map_or(first, |revision| revision.max(first))
    }

    /// For the revisions that led to `graph`, once it is published. `rewired` are the tasks whose flows differ, which
    /// no change need name.
    pub fn announce(&self, graph: &Graph, revisions: &[Arc<Revision>], rewired: impl Iterator<Item = TaskId>) {
        let mut topics: Vec<_> = rewired.map(Topic::Task).collect();
        let mut waiting = self.0.lock();
        waiting.announced = graph.revision;
        for revision in revisions {
            topics.push(Topic::Everything);
            if !waiting.subscribers.is_empty() {
                for change in revision.changes.iter() {
                    topics_of_change(graph, change, &mut topics);
                }
            }
            for subscriber in topics.drain(..).filter_map(|topic| waiting.subscribers.remove(&topic)).flatten() {
                // One that waits on several topics keeps the first revision.
                subscriber.try_send(revision.number).ok();
            }
        }
    }

    pub fn wake_all(&self) {
        let mut waiting = self.0.lock();
        let next = waiting.announced + 1;
        for subscriber in waiting.subscribers.drain().flat_map(|(_, subscribers)| subscribers) {
            subscriber.try_send(next).ok();
        }
    }

    /// Forgets the subscribers who have left.
    pub fn tidy(&self) {
        self.0.lock().subscribers.retain(|_, subscribers| {
            subscribers.retain(|subscriber| !subscriber.is_closed());
            !subscribers.is_empty()
        });
    }
}
