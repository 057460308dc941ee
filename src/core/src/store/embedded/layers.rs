//! What the store holds: the checkpoints, the tree with the same entries, and over them the commits since.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Mutex, RwLock};
use sled::IVec;

use super::base::Base;
use super::checkpoint::{self, Checkpoint};
use super::dir::{self, Kind, StoreDir};
use super::manifest::Manifest;
use super::tree::{Digest, Tree};
use crate::store::{Batch, Fill, Sink, StoreError};

/// The entries that may be only in the log, each with the commit that wrote it.
#[derive(Default)]
pub struct Memtable(pub BTreeMap<IVec, (u64, Option<IVec>)>);

impl Memtable {
    pub fn add(&mut self, version: u64, batch: Batch) {
        self.0.extend(batch.into_iter().map(|(key, value)| (key.into(), (version, value.map(IVec::from)))));
    }

    /// The values are shared, not copied.
    pub fn entries(&self) -> Vec<(IVec, Option<IVec>)> {
        self.0.iter().map(|(key, (_, value))| (key.clone(), value.clone())).collect()
    }
}

pub struct Layers {
    pub memtable: RwLock<Memtable>,
    base: RwLock<Base>,
    /// Held while checkpoints are merged or mended, and taken before the manifest.
    rewriting: Mutex<()>,
    /// As it is on disk. Held while the tree is written or replaced, and taken before the base and the memtable.
    manifest: Mutex<Manifest>,
    /// A rebuild reads the whole store, so one that failed is not tried again by every read.
    failed_rebuild: Mutex<Option<StoreError>>,
    /// For the next checkpoint or tree.
    next_number: AtomicU64,
    /// Last, so that the folder stays locked until sled is closed.
    pub dir: Arc<StoreDir>,
}

/// A tree and a checkpoint with the same entries, which no manifest names yet.
pub struct Replacement {
    tree: Tree,
    number: u64,
    digest: Digest,
    checkpoint: Checkpoint,
}

impl Layers {
    /// The base and the checkpoints must hold what the manifest says.
    pub fn new(dir: Arc<StoreDir>, manifest: Manifest, base: Base, memtable: Memtable) -> Self {
        Self {
            memtable: RwLock::new(memtable),
            base: RwLock::new(base),
            rewriting: Mutex::default(),
            next_number: AtomicU64::new(manifest.unused_number()),
            manifest: Mutex::new(manifest),
            failed_rebuild: Mutex::default(),
            dir,
        }
    }

    fn next_number(&self) -> u64 {
        self.next_number.fetch_add(1, Ordering::Relaxed)
    }

    pub fn base(&self) -> Base {
        self.base.read().clone()
    }

    /// Opens sled if it is not open yet, and reads from it from then on. The manifest must be locked.
    fn tree(&self, manifest: &Manifest) -> Result<Arc<Tree>, StoreError> {
        if let Base::Sled(tree) = self.base() {
            return Ok(tree);
        }
        let tree = Arc::new(Tree::open_unless_suspect(&self.dir.file(Kind::Tree, manifest.tree), manifest.digest)?);
        *self.base.write() = Base::Sled(tree.clone());
        Ok(tree)
    }

    /// Writes the checkpoints again from sled, if one of them is damaged.
    fn mend_checkpoints(&self) -> Result<(), StoreError> {
        // Without a lock at first, so that flushes go on. A file that a merge has just removed then looks damaged.
        let checkpoints = self.manifest.lock().checkpoints.clone();
        if checkpoint::verify_all(&self.dir, &checkpoints).is_ok() {
            return Ok(());
        }
        let _rewriting = self.rewriting.lock();
        let mut manifest = self.manifest.lock();
        match checkpoint::verify_all(&self.dir, &manifest.checkpoints) {
            Err(StoreError::Damaged(how)) => {
                let tree = self.tree(&manifest);
                manifest.rewrite_checkpoints(&self.dir, self.next_number(), &how, || tree).map(drop)
            }
            verified => verified,
        }
    }

    /// From the checkpoints and not from sled, so it is of one moment, and proves that they can be read.
    pub fn export(&self, sink: Sink<'_>) -> Result<(), StoreError> {
        // First, since what the sink has been given cannot be taken back.
        self.mend_checkpoints()?;
        let manifest = self.manifest.lock();
        let mut sources = checkpoint::open_all(&self.dir, &manifest.checkpoints)?;
        let recent = self.memtable.read().entries();
        drop(manifest);
        sources.push(Box::new(recent.into_iter().map(|(key, value)| Ok((key.to_vec(), value.map(|it| it.to_vec()))))));
        checkpoint::merge_whole(sources, sink)
    }

    /// Moves the memtable's entries as of commit `version` into a checkpoint and the tree, and removes the segments
    /// before `first_segment`, which held them.
    pub fn flush(&self, entries: &[(IVec, Option<IVec>)], version: u64, first_segment: u64) -> Result<(), StoreError> {
        let fill: Fill<'_> = &mut |sink| entries.iter().try_for_each(|(key, value)| sink(key, value.as_deref()));
        let checkpoint = Checkpoint::write(&self.dir, self.next_number(), fill)?;

        let mut manifest = self.manifest.lock();
        let mut next = Manifest { version, first_segment, ..manifest.clone() };
        next.checkpoints.push(checkpoint);
        match self.tree(&manifest).and_then(|tree| tree.apply(manifest.digest, fill)) {
            Ok(digest) => {
                next.digest = digest;
                next.save(&self.dir)?;
                *manifest = next;
            }
            Err(error) => self.rebuild(&mut manifest, next, &error)?,
        }
        // `entries` still holds the values, so none is freed under the lock.
        self.memtable.write().0.retain(|_, (written, _)| *written > version);
        drop(manifest);
        self.dir.remove_where(Kind::Segment, |number| number < first_segment)
    }

    /// Returns a base to use in place of one that has failed.
    pub fn heal(&self, failed: &Base, error: &StoreError) -> Result<Base, StoreError> {
        let mut manifest = self.manifest.lock();
        if failed.is_same(&self.base()) {
            let next = manifest.clone();
            self.rebuild(&mut manifest, next, error)?;
        }
        Ok(self.base())
    }

    /// Makes a tree from the checkpoints of `next`, which then takes the manifest's place.
    fn rebuild(&self, manifest: &mut Manifest, mut next: Manifest, cause: &StoreError) -> Result<(), StoreError> {
        let mut failed_rebuild = self.failed_rebuild.lock();
        if let Some(error) = &*failed_rebuild {
            return Err(error.clone());
        }
        let tree = next.rebuild_tree(&self.dir, self.next_number(), cause);
        *self.base.write() = Base::sled(tree.inspect_err(|error| *failed_rebuild = Some(error.clone()))?);
        let old = std::mem::replace(manifest, next);
        // The next start removes what stays.
        dir::remove(&self.dir.file(Kind::Tree, old.tree)).ok();
        Ok(())
    }

    pub fn is_merge_due(&self) -> bool {
        checkpoint::merge_start(&self.manifest.lock().checkpoints).is_some()
    }

    /// Flushes may go on meanwhile, but no other merge and no replacement.
    pub fn merge(&self) -> Result<(), StoreError> {
        match self.merge_due_checkpoints() {
            // That leaves one checkpoint, and so nothing to merge.
            Err(StoreError::Damaged(_)) => self.mend_checkpoints(),
            merged => merged,
        }
    }

    fn merge_due_checkpoints(&self) -> Result<(), StoreError> {
        let _rewriting = self.rewriting.lock();
        let checkpoints = self.manifest.lock().checkpoints.clone();
        let Some(start) = checkpoint::merge_start(&checkpoints) else { return Ok(()) };
        let merge = if start == 0 { checkpoint::merge_whole } else { checkpoint::merge };
        let merged = Checkpoint::write(&self.dir, self.next_number(), &mut |sink| {
            merge(checkpoint::open_all(&self.dir, &checkpoints[start..])?, sink)
        })?;

        let mut manifest = self.manifest.lock();
        let mut next = manifest.clone();
        next.checkpoints.splice(start..checkpoints.len(), [merged]);
        next.save(&self.dir)?;
        *manifest = next;
        drop(manifest);
        checkpoints[start..].iter().try_for_each(|old| dir::remove(&self.dir.file(Kind::Checkpoint, old.number)))
    }

    /// Changes nothing that is read, so `fill` may read the store. A failure leaves nothing behind.
    pub fn prepare_replacement(&self, fill: Fill<'_>) -> Result<Replacement, StoreError> {
        let number = self.next_number();
        let folder = self.dir.file(Kind::Tree, number);
        // The tree also sorts the entries for the checkpoint.
        let (tree, digest) = Tree::build(&folder, fill)?;
        match Checkpoint::of_tree(&self.dir, number, &tree, digest) {
            Ok(checkpoint) => Ok(Replacement { tree, number, digest, checkpoint }),
            Err(error) => {
                drop(tree);
                dir::remove(&folder).ok();
                Err(error)
            }
        }
    }

    /// As commit `version`. No flush or merge may be under way.
    pub fn install(&self, replacement: Replacement, version: u64, first_segment: u64) -> Result<(), StoreError> {
        let Replacement { tree, number, digest, checkpoint } = replacement;
        let mut manifest = self.manifest.lock();
        let next = Manifest {
            checkpoints: vec![checkpoint],
            version,
            first_segment,
            salt: manifest.salt,
            tree: number,
            digest,
        };
        next.save(&self.dir)?;
        let mut memtable = self.memtable.write();
        *self.base.write() = Base::sled(tree);
        *memtable = Memtable::default();
        drop(memtable);
        *manifest = next;
        // The commit stands, and the next start removes what stays.
        manifest.remove_unused(&self.dir).ok();
        Ok(())
    }
}
