//! sled, made to reach the disk and to fail without a panic.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use sled::IVec;

use crate::store::{StoreError, Visit};

/// The graph is in memory anyway, so sled's cache only serves runs, code and history.
const CACHE_BYTES: u64 = 16 << 20;
/// Beyond the keys of entries.
const VERSION_KEY: &[u8] = b"\xffversion";

pub struct Tree {
    db: sled::Db,
    folder: PathBuf,
    /// sled puts large pages in files of their own, and never syncs those.
    synced_blobs: Mutex<HashSet<OsString>>,
}

/// sled asserts much of what it reads.
fn guarded<T>(work: impl FnOnce() -> sled::Result<T>) -> Result<T, StoreError> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(done)) => Ok(done),
        Ok(Err(sled::Error::Io(error)))
            if !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::UnexpectedEof) =>
        {
            Err(error.into())
        }
        Ok(Err(error)) => Err(StoreError::Damaged(error.to_string())),
        Err(_) => Err(StoreError::Damaged("its files contradict each other".into())),
    }
}

impl Tree {
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let db = guarded(|| sled::Config::new().path(folder).cache_capacity(CACHE_BYTES).flush_every_ms(None).open())?;
        Ok(Self { db, folder: folder.to_owned(), synced_blobs: Mutex::default() })
    }

    /// It holds every commit up to this one.
    pub fn version(&self) -> Result<u64, StoreError> {
        Ok(self.get(VERSION_KEY)?.and_then(|bytes| bytes.first_chunk().copied()).map_or(0, u64::from_be_bytes))
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<IVec>, StoreError> {
        guarded(|| self.db.get(key))
    }

    pub fn scan(&self, from: &[u8], to: &[u8], visit: Visit<'_>) -> Result<ControlFlow<()>, StoreError> {
        let mut entries = self.db.range(from..to);
        while let Some((key, value)) = guarded(|| entries.next().transpose())? {
            if visit(&key, &value)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Not atomic, and need not be: until the version is on disk, the journal has the same entries.
    pub fn absorb(&self, entries: impl Iterator<Item = (IVec, Option<IVec>)>, version: u64) -> Result<(), StoreError> {
        for (key, value) in entries {
            guarded(|| value.map_or_else(|| self.db.remove(&key), |value| self.db.insert(&key, value)))?;
        }
        self.sync()?;
        guarded(|| self.db.insert(VERSION_KEY, &version.to_be_bytes()))?;
        self.sync()
    }

    /// On Linux sled's flush stops at `sync_file_range`, which leaves data in the disk's own cache.
    fn sync(&self) -> Result<(), StoreError> {
        guarded(|| self.db.flush())?;
        let blobs = self.folder.join("blobs");
        let mut synced = self.synced_blobs.lock();
        let names = fs::read_dir(&blobs)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<HashSet<_>>>()?;
        for name in names.difference(&synced) {
            match File::open(blobs.join(name)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                blob => blob?.sync_data()?,
            }
        }
        if names != *synced {
            File::open(blobs)?.sync_all()?;
        }
        *synced = names;
        Ok(File::open(self.folder.join("db"))?.sync_data()?)
    }
}
