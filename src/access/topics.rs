//! Wakes only the subscribers that a revision may concern, so that a thousand of them cost little more than one.
//!
//! A topic is a condition that every change passing a filter must meet. Being woken proves nothing: the subscriber
//! still reads the feed through its filter and its rights.

use std::hash::BuildHasher;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tokio::sync::mpsc;

use super::ChangeFilter;
use crate::graph::{Graph, Records};
use crate::model::{Change, ChangeKind, Facts, Field, Flow, Revision, fold};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Topic {
    Everything,
    Kind(ChangeKind),
    /// A hash of a name's first one, two or three parts.
    Name(u64),
    Owner(u64),
}

fn hashed(parts: &[&str]) -> u64 {
    parts.iter().fold(0, |hash, part| FxBuildHasher.hash_one((hash, fold(part))))
}

/// The narrowest topics that cover the filter.
fn topics_of_filter(filter: &ChangeFilter) -> Vec<Topic> {
    let follows_edges =
        filter.upstream_of.is_some() || filter.downstream_of.is_some() || filter.upstream_of_owner.is_some();
    let literal = filter.pattern.as_ref().map(|pattern| pattern.literal_parts()).filter(|parts| !parts.is_empty());
    match (literal, &filter.owner, &filter.kinds) {
        // It must see every edge come and go, to know what lies on its side.
        _ if follows_edges => vec![Topic::Everything],
        (Some(parts), ..) => vec![Topic::Name(hashed(&parts))],
        (_, Some(owner), _) => vec![Topic::Owner(hashed(&[owner]))],
        (.., Some(kinds)) => kinds.iter().copied().map(Topic::Kind).collect(),
        _ => vec![Topic::Everything],
    }
}

fn topics_of_change(graph: &Graph, change: &Change, found: &mut Vec<Topic>) {
    let owners = |facts: &Facts| facts.list(Field::Owners).into_iter().map(|owner| Topic::Owner(hashed(&[&owner])));
    found.push(Topic::Kind(change.kind));
    let task = change.task.filter(|_| change.asset.is_none()).map(|task| graph.task(task));
    found.extend(task.into_iter().flat_map(|task| owners(&task.facts)));
    let of_task = task
        .into_iter()
        .flat_map(|task| task.flows.iter().flat_map(Flow::assets).chain(task.last_assets.iter().copied()));
    for asset in change.asset.into_iter().chain(change.from).chain(of_task).map(|id| graph.asset(graph.surviving(id))) {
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

    /// Waits for a revision from `first` on that may concern the filter. None before the result does.
    pub async fn next_revision(&self, filter: &ChangeFilter, first: u64) -> u64 {
        let (sender, mut woken) = mpsc::channel(1);
        {
            let mut waiting = self.0.lock();
            if first <= waiting.announced {
                return first;
            }
            topics_of_filter(filter)
                .into_iter()
                .for_each(|topic| waiting.subscribers.entry(topic).or_default().push(sender.clone()));
        }
        woken.recv().await.map_or(first, |revision| revision.max(first))
    }

    /// For the revisions that led to `graph`, once it is published.
    pub fn announce(&self, graph: &Graph, revisions: &[Arc<Revision>]) {
        let (mut waiting, mut topics) = (self.0.lock(), Vec::new());
        waiting.announced = graph.revision;
        for revision in revisions {
            topics.push(Topic::Everything);
            if !waiting.subscribers.is_empty() {
                revision.changes.iter().for_each(|change| topics_of_change(graph, change, &mut topics));
            }
            for subscriber in topics.drain(..).filter_map(|topic| waiting.subscribers.remove(&topic)).flatten() {
                // One that waits on several topics keeps the first revision.
                subscriber.try_send(revision.number).ok();
            }
        }
    }

    /// Forgets the subscribers who have left.
    pub(super) fn tidy(&self) {
        self.0.lock().subscribers.retain(|_, subscribers| {
            subscribers.retain(|subscriber| !subscriber.is_closed());
            !subscribers.is_empty()
        });
    }
}
