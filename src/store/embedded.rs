//! The store in a folder, on sled.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use parking_lot::Mutex;

use super::{Batch, Store, StoreError, Visit};

/// The graph is in memory anyway, so sled's cache only serves runs, code and history.
const CACHE_BYTES: u64 = 32 << 20;

pub struct Embedded {
    db: sled::Db,
    log: File,
    blobs: Mutex<Blobs>,
}

impl Embedded {
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let config = sled::Config::new().path(folder).cache_capacity(CACHE_BYTES).flush_every_ms(None);
        let db = config.open().map_err(|error| match error {
            sled::Error::Io(error) if error.to_string().contains("could not acquire lock") => {
                StoreError::InUse(folder.parent().unwrap_or(folder).display().to_string())
            }
            error => error.into(),
        })?;
        let blobs = Blobs { folder: folder.join("blobs"), synced: HashSet::new(), listed: None };
        File::open(folder)?.sync_all()?;
        Ok(Self { db, log: File::open(folder.join("db"))?, blobs: Mutex::new(blobs) })
    }
}

impl Store for Embedded {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.db.get(key)?.map(|value| value.to_vec()))
    }

    fn scan(&self, from: &[u8], to: &[u8], visit: Visit<'_>) -> Result<(), StoreError> {
        for entry in self.db.range(from..to) {
            let (key, value) = entry?;
            if visit(&key, &value)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    fn commit(&self, batch: Batch) -> Result<(), StoreError> {
        let mut writes = sled::Batch::default();
        for (key, value) in batch {
            match value {
                Some(value) => writes.insert(key, value),
                None => writes.remove(key),
            }
        }
        self.db.apply_batch(writes)?;
        // On Linux sled's flush stops at `sync_file_range`, which leaves data in the disk's own cache.
        self.db.flush()?;
        self.blobs.lock().sync_new()?;
        Ok(self.log.sync_data()?)
    }
}

/// sled puts large pages in files of their own, and never syncs those.
struct Blobs {
    folder: PathBuf,
    synced: HashSet<OsString>,
    /// The folder's modification time when it was last listed, if that was long enough after to trust.
    listed: Option<SystemTime>,
}

impl Blobs {
    fn sync_new(&mut self) -> io::Result<()> {
        let modified = fs::metadata(&self.folder)?.modified()?;
        if self.listed == Some(modified) {
            return Ok(());
        }
        // A file made within the same tick of the file system's clock would not move the time.
        let is_settled = modified.elapsed().is_ok_and(|age| age.as_secs() >= 2);
        let names =
            fs::read_dir(&self.folder)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<HashSet<_>>>()?;
        let mut any_new = false;
        for name in names.difference(&self.synced) {
            match File::open(self.folder.join(name)) {
                Ok(blob) => blob.sync_data()?,
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
            any_new = true;
        }
        if any_new {
            File::open(&self.folder)?.sync_all()?;
        }
        (self.synced, self.listed) = (names, is_settled.then_some(modified));
        Ok(())
    }
}

impl From<sled::Error> for StoreError {
    fn from(error: sled::Error) -> Self {
        match error {
            sled::Error::Corruption { .. } => Self::Damaged(error.to_string()),
            error => Self::Failed(error.to_string()),
        }
    }
}

impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}
