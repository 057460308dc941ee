//! The few snapshots and long lists that are kept for clients who are paging through them.

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::graph::Graph;

const TIME_TO_LIVE: Duration = Duration::from_secs(600);
const MAX_SNAPSHOTS: usize = 16;
/// Each holds all that has changed since, which may be much.
const MAX_PAST_SNAPSHOTS: usize = 4;
const MAX_LISTS: usize = 32;
const MAX_ITEMS: usize = 8_000_000;
/// A shorter list is quicker to make again than to keep.
const MIN_LIST_LENGTH: usize = 1_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::read) struct ListKey {
    pub revision: u64,
    pub visibility: u64,
    pub list: u64,
}

struct Entry<K, V> {
    key: K,
    value: V,
    size: usize,
    used_at: Instant,
    /// Most first pages are never followed by a second, and must not push out the lists that are.
    resumed: bool,
}

struct Slots<K, V>(Mutex<Vec<Entry<K, V>>>);

impl<K, V> Default for Slots<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: PartialEq, V: Clone> Slots<K, V> {
    fn get(&self, key: K) -> Option<V> {
        let mut entries = self.0.lock();
        let entry = entries.iter_mut().find(|entry| entry.key == key)?;
        entry.used_at = Instant::now();
        entry.resumed = true;
        Some(entry.value.clone())
    }

    fn put(&self, key: K, value: &V, size: usize, most: usize) {
        // Freed after the lock is released, since that can take a while.
        let mut dropped = Vec::new();
        let mut entries = self.0.lock();
        if entries.iter().any(|entry| entry.key == key) {
            return;
        }
        while !entries.is_empty()
            && (entries.len() >= most || entries.iter().map(|entry| entry.size).sum::<usize>() + size > MAX_ITEMS)
        {
            let spare_resumed = entries.iter().filter(|entry| entry.resumed).count() <= most / 2;
            let victim = (0..entries.len())
                .min_by_key(|place| (spare_resumed && entries[*place].resumed, entries[*place].used_at));
            dropped.extend(victim.map(|place| entries.swap_remove(place)));
        }
        entries.push(Entry { key, value: value.clone(), size, used_at: Instant::now(), resumed: false });
    }

    fn expire(&self) {
        let _dropped: Vec<_> = self.0.lock().extract_if(.., |entry| entry.used_at.elapsed() > TIME_TO_LIVE).collect();
    }
}

#[derive(Default)]
pub(in crate::read) struct Pages {
    snapshots: Slots<u64, Arc<Graph>>,
    past: Slots<u64, Arc<Graph>>,
    lists: Slots<ListKey, Arc<dyn Any + Send + Sync>>,
}

impl Pages {
    pub fn snapshot(&self, revision: u64) -> Option<Arc<Graph>> {
        self.snapshots.get(revision)
    }

    pub fn past(&self, revision: u64) -> Option<Arc<Graph>> {
        self.past.get(revision)
    }

    pub fn keep_past(&self, graph: &Arc<Graph>) {
        self.past.put(graph.revision, graph, 0, MAX_PAST_SNAPSHOTS);
    }

    pub fn list<L: Any + Send + Sync>(&self, key: ListKey) -> Option<Arc<L>> {
        self.lists.get(key)?.downcast().ok()
    }

    pub fn keep(&self, graph: &Arc<Graph>, key: ListKey, len: usize, list: Arc<dyn Any + Send + Sync>) {
        self.snapshots.put(graph.revision, graph, 0, MAX_SNAPSHOTS);
        if len >= MIN_LIST_LENGTH {
            self.lists.put(key, &list, len, MAX_LISTS);
        }
    }

    pub fn expire(&self) {
        self.snapshots.expire();
        self.past.expire();
        self.lists.expire();
    }
}
