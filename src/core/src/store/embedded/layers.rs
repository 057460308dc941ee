//! A commit goes to the journal and to a map in memory. The tree takes it in later, with many others and on another
//! thread, so a commit waits for one flush of the disk, and a record that is rewritten often reaches sled once.

use std::collections::BTreeMap;
use std::ops::{Bound, ControlFlow};
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use parking_lot::{Mutex, MutexGuard, RwLock};
use sled::IVec;

use super::journal::Journal;
use super::tree::Tree;
use crate::store::{Batch, Sink, StoreError, Visit, WriteTransaction};

/// What the tree may not hold yet, each with the version that wrote it.
type Fresh = BTreeMap<IVec, (u64, Option<IVec>)>;

pub struct Layers {
    tree: Arc<Tree>,
    fresh: Arc<RwLock<Fresh>>,
    writing: Mutex<Writing>,
}

struct Writing {
    journal: Journal,
    absorbing: Option<JoinHandle<Result<(), StoreError>>>,
    /// The exports under way, which need all that is committed meanwhile.
    exports: Vec<mpsc::Sender<Batch>>,
    /// After one failure nothing is known of what is on disk.
    failure: Option<StoreError>,
}

fn add(fresh: &mut Fresh, batch: Batch, version: u64) {
    fresh.extend(batch.into_iter().map(|(key, value)| (key.into(), (version, value.map(IVec::from)))));
}

impl Layers {
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let tree = Tree::open(folder)?;
        let mut fresh = Fresh::new();
        let (journal, batch) = Journal::open(folder, tree.version()?)?;
        add(&mut fresh, batch, journal.version());
        let writing = Writing { journal, absorbing: None, exports: Vec::new(), failure: None };
        Ok(Self { tree: Arc::new(tree), fresh: Arc::new(RwLock::new(fresh)), writing: Mutex::new(writing) })
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, StoreError> {
        let fresh = self.fresh.read().get(key).map(|(_, value)| value.clone());
        Ok(fresh.map_or_else(|| self.tree.get(key), Ok)?.map(|value| value.to_vec()))
    }

    pub fn scan(&self, from: &[u8], to: &[u8], visit: Visit<'_>) -> Result<(), StoreError> {
        /// Fresh entries are copied so many at a time, so that `visit` holds no lock.
        const STRETCH: usize = 256;
        let mut start = IVec::from(from);
        while *start < *to {
            let mut fresh: Vec<_> = (self.fresh.read())
                .range::<[u8], _>((Bound::Included(&*start), Bound::Excluded(to)))
                .take(STRETCH + 1)
                .map(|(key, (_, value))| (key.clone(), value.clone()))
                .collect();
            let end = fresh.drain(STRETCH.min(fresh.len())..).next().map_or_else(|| to.into(), |(key, _)| key);
            if self.scan_beneath(&start, &end, fresh, visit)?.is_break() {
                break;
            }
            start = end;
        }
        Ok(())
    }

    /// The tree's entries with these laid over them.
    fn scan_beneath(
        &self,
        from: &[u8],
        to: &[u8],
        fresh: Vec<(IVec, Option<IVec>)>,
        visit: Visit<'_>,
    ) -> Result<ControlFlow<()>, StoreError> {
        let mut fresh = fresh.into_iter().peekable();
        let mut up_to = |key: &[u8], mut stored: Option<&[u8]>| {
            while let Some((next, value)) = fresh.next_if(|(next, _)| **next <= *key) {
                stored = stored.filter(|_| *next != *key);
                if let Some(value) = value
                    && visit(&next, &value)?.is_break()
                {
                    return Ok(ControlFlow::Break(()));
                }
            }
            stored.map_or(Ok(ControlFlow::Continue(())), |value| visit(key, value))
        };
        match self.tree.scan(from, to, &mut |key, value| up_to(key, Some(value)))? {
            ControlFlow::Continue(()) => up_to(to, None),
            stopped => Ok(stopped),
        }
    }

    /// sled has no snapshots, so the scan is followed by all that was committed while it ran.
    pub fn export(&self, sink: Sink<'_>) -> Result<(), StoreError> {
        let (sender, committed) = mpsc::channel();
        self.writing.lock().exports.push(sender);
        let mut meanwhile = BTreeMap::new();
        self.scan(&[], &[0xff], &mut |key, value| {
            meanwhile.extend(committed.try_iter().flatten());
            sink(key, Some(value)).map(ControlFlow::Continue)
        })?;
        meanwhile.extend(committed.try_iter().flatten());
        drop(committed);
        meanwhile.iter().try_for_each(|(key, value)| sink(key, value.as_deref()))
    }

    pub fn begin(&self) -> Result<LocalTransaction<'_>, StoreError> {
        let mut writing = self.writing.lock();
        if writing.absorbing.as_ref().is_some_and(JoinHandle::is_finished) {
            writing.finish_absorbing();
        }
        writing.failure.clone().map_or(Ok(LocalTransaction { layers: self, writing }), Err)
    }

    /// For what the journal held when it was opened. Must come before the first commit.
    pub fn start_absorbing(&self) {
        if !self.fresh.read().is_empty() {
            self.absorb(&mut self.writing.lock());
        }
    }

    /// Even without entries, since an empty commit has a version too.
    fn absorb(&self, writing: &mut Writing) {
        let tree = self.tree.clone();
        let fresh = self.fresh.clone();
        let version = writing.journal.version();
        let entries: Vec<_> = fresh.read().iter().map(|(key, (_, value))| (key.clone(), value.clone())).collect();
        let thread = std::thread::Builder::new().name("absorber".into()).spawn(move || {
            tree.absorb(entries.iter().cloned(), version)?;
            // `entries` still holds the values, so none is freed under the lock.
            fresh.write().retain(|_, (written, _)| *written > version);
            Ok(())
        });
        match thread {
            Ok(thread) => writing.absorbing = Some(thread),
            Err(error) => writing.failure = Some(error.into()),
        }
    }

    /// Leaves all in the tree, and the journal empty.
    pub fn close_tightly(self) -> Result<(), StoreError> {
        let mut writing = self.writing.lock();
        writing.finish_absorbing();
        self.absorb(&mut writing);
        writing.finish_absorbing();
        writing.failure.clone().map_or_else(|| Ok(writing.journal.clear()?), Err)
    }
}

impl Drop for Layers {
    fn drop(&mut self) {
        self.writing.get_mut().finish_absorbing();
    }
}

impl Writing {
    fn finish_absorbing(&mut self) {
        let Some(thread) = self.absorbing.take() else { return };
        let done = thread.join().unwrap_or_else(|_| Err(StoreError::Failed("it met an internal error".into())));
        self.failure = self.failure.take().or(done.err());
    }
}

pub struct LocalTransaction<'a> {
    layers: &'a Layers,
    writing: MutexGuard<'a, Writing>,
}

impl LocalTransaction<'_> {
    fn write(&mut self, batch: Batch) -> Result<(), StoreError> {
        let writing = &mut *self.writing;
        if writing.journal.is_full() {
            // Commits wait here when they come faster than the tree can take them.
            writing.finish_absorbing();
            writing.failure.clone().map_or(Ok(()), Err)?;
            writing.journal.switch()?;
            self.layers.absorb(writing);
        }
        writing.journal.append(&batch)?;
        writing.exports.retain(|export| export.send(batch.clone()).is_ok());
        add(&mut self.layers.fresh.write(), batch, writing.journal.version());
        Ok(())
    }
}

impl WriteTransaction for LocalTransaction<'_> {
    fn version(&self) -> u64 {
        self.writing.journal.version()
    }

    fn commit(mut self: Box<Self>, batch: Batch) -> Result<(), StoreError> {
        self.write(batch).inspect_err(|error| self.writing.failure = Some(error.clone()))
    }
}
