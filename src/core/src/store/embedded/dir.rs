//! The store's folder, and putting another in its place so that a crash leaves one or the other.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::store::StoreError;

pub struct StoreDir {
    pub folder: PathBuf,
    /// Where its replacement is made.
    pub next: PathBuf,
    old: PathBuf,
    _lock: File,
}

fn remove(folder: &Path) -> io::Result<()> {
    if folder.exists() { fs::remove_dir_all(folder) } else { Ok(()) }
}

impl StoreDir {
    /// Locks it, and finishes or forgets a replacement that was under way.
    pub fn claim(folder: &Path) -> Result<Self, StoreError> {
        let lock = File::create(folder.with_extension("lock"))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => {
                StoreError::InUse(format!("the data folder {}", folder.parent().unwrap_or(folder).display()))
            }
            TryLockError::Error(error) => error.into(),
        })?;
        let next = folder.with_extension("next");
        let old = folder.with_extension("old");
        let dir = Self { folder: folder.to_owned(), next, old, _lock: lock };
        if dir.old.exists() && !dir.folder.exists() {
            fs::rename(&dir.next, &dir.folder)?;
            dir.sync()?;
        }
        remove(&dir.old)?;
        dir.discard_next()?;
        fs::create_dir_all(&dir.folder)?;
        dir.sync()?;
        Ok(dir)
    }

    fn sync(&self) -> io::Result<()> {
        File::open(self.folder.join(".."))?.sync_all()
    }

    pub fn copy_to_next(&self) -> io::Result<()> {
        WalkDir::new(&self.folder).into_iter().try_for_each(|entry| {
            let entry = entry?;
            let copy = self.next.join(entry.path().strip_prefix(&self.folder).map_err(io::Error::other)?);
            if entry.path().is_dir() { fs::create_dir_all(copy) } else { fs::copy(entry.path(), copy).map(drop) }
        })
    }

    pub fn discard_next(&self) -> io::Result<()> {
        remove(&self.next)
    }

    pub fn switch_to_next(&self) -> io::Result<()> {
        WalkDir::new(&self.next).into_iter().try_for_each(|entry| File::open(entry?.path())?.sync_all())?;
        fs::rename(&self.folder, &self.old)?;
        fs::rename(&self.next, &self.folder)?;
        self.sync()?;
        remove(&self.old)
    }

    pub fn bytes(&self) -> io::Result<u64> {
        WalkDir::new(&self.folder).into_iter().map(|entry| Ok(entry?.metadata()?.len())).sum()
    }
}
