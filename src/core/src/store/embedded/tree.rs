//! sled, made to fail without a panic, and never believed before its contents have been checked.

use std::fs::{self, File};
use std::io::ErrorKind::{InvalidData, InvalidInput, NotFound, Other, UnexpectedEof};
use std::ops::Bound;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::{Deserialize, Serialize};
use sled::IVec;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::dir;
use crate::store::{Fill, Sink, StoreError};

/// The graph is in memory anyway, so sled's cache only serves runs, code and history.
const CACHE_BYTES: u64 = 16 << 20;
/// A file in sled's folder for as long as that is checked. If the check hangs or aborts the process, it stays.
const MARKER: &str = "unverified";
/// Beyond the keys of entries.
const END: u8 = 0xff;

/// The sum of the hashes of all entries. It follows each change cheaply, and is the same in any order of writing.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Digest(u64);

impl Digest {
    fn add(&mut self, key: &[u8], value: &[u8]) {
        self.0 = self.0.wrapping_add(xxh3_64_with_seed(value, xxh3_64(key)));
    }

    fn subtract(&mut self, key: &[u8], value: &[u8]) {
        self.0 = self.0.wrapping_sub(xxh3_64_with_seed(value, xxh3_64(key)));
    }
}

/// None only while it is dropped.
pub struct Tree(Option<sled::Db>);

pub struct Range(sled::Iter);

/// sled asserts much of what it reads. An error that is not about its contents, such as a full disk, is no damage.
fn guarded<T>(work: impl FnOnce() -> sled::Result<T>) -> Result<T, StoreError> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(done)) => Ok(done),
        Ok(Err(sled::Error::Io(error)))
            if !matches!(error.kind(), NotFound | UnexpectedEof | InvalidData | InvalidInput | Other) =>
        {
            Err(error.into())
        }
        Ok(Err(error)) => Err(StoreError::Damaged(format!("sled: {error}"))),
        Err(_) => Err(StoreError::Damaged("sled's files contradict each other".into())),
    }
}

/// A start without room leaves half a snapshot, which sled would take for its newest.
fn remove_unfinished_snapshots(folder: &Path) -> Result<(), StoreError> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|it| it == "generating")).try_for_each(|path| dir::remove(&path))
}

impl Tree {
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let config = sled::Config::new().path(folder).cache_capacity(CACHE_BYTES).flush_every_ms(None);
        guarded(|| config.open()).map(|db| Self(Some(db)))
    }

    /// sled passes over much damage in silence, so every entry is read and compared with the digest.
    pub fn open_verified(folder: &Path, expected: Digest) -> Result<Self, StoreError> {
        remove_unfinished_snapshots(folder)?;
        let marker = folder.join(MARKER);
        File::create(&marker).ok();
        let opened = Self::open(folder).and_then(|tree| Ok((tree.digest()?, tree)));
        dir::remove(&marker)?;
        match opened? {
            (digest, tree) if digest == expected => Ok(tree),
            _ => Err(StoreError::Damaged("sled does not hold what it was given".into())),
        }
    }

    /// For when it can be rebuilt: files that may have hung or aborted the last process are not tried again.
    pub fn open_unless_suspect(folder: &Path, expected: Digest) -> Result<Self, StoreError> {
        if folder.join(MARKER).exists() {
            return Err(StoreError::Failed("the last start ended while it checked sled's files".into()));
        }
        Self::open_verified(folder, expected)
    }

    /// Makes a new one from what `fill` gives. A failure leaves nothing behind.
    pub fn build(folder: &Path, fill: Fill<'_>) -> Result<(Self, Digest), StoreError> {
        dir::remove(folder)?;
        let mut build = || {
            let tree = Self::open(folder)?;
            let digest = tree.apply(Digest::default(), fill)?;
            Ok((tree, digest))
        };
        build().inspect_err(|_| _ = dir::remove(folder))
    }

    fn db(&self) -> &sled::Db {
        self.0.as_ref().expect("it is open until it is dropped")
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<IVec>, StoreError> {
        guarded(|| self.db().get(key))
    }

    pub fn range(&self, from: Bound<&[u8]>, to: &[u8]) -> Range {
        Range(self.db().range::<&[u8], _>((from, Bound::Excluded(to))))
    }

    /// Gives every entry in key order, and returns their digest.
    pub fn export(&self, sink: Sink<'_>) -> Result<Digest, StoreError> {
        let mut digest = Digest::default();
        for entry in self.range(Bound::Unbounded, &[END]) {
            let (key, value) = entry?;
            digest.add(&key, &value);
            sink(&key, Some(&value))?;
        }
        Ok(digest)
    }

    /// Takes the digest before and returns the one after. Neither atomic nor durable, and need not be.
    pub fn apply(&self, mut digest: Digest, fill: Fill<'_>) -> Result<Digest, StoreError> {
        fill(&mut |key, value| {
            let replaced = match value {
                Some(value) => {
                    digest.add(key, value);
                    guarded(|| self.db().insert(key, value))?
                }
                None => guarded(|| self.db().remove(key))?,
            };
            if let Some(replaced) = replaced {
                digest.subtract(key, &replaced);
            }
            Ok(())
        })?;
        guarded(|| self.db().flush())?;
        Ok(digest)
    }

    /// On several threads, which share the keys out by their first byte.
    fn digest(&self) -> Result<Digest, StoreError> {
        const MAX_THREADS: usize = 4;
        let next_byte = AtomicUsize::new(0);
        let share = || {
            let mut digest = Digest::default();
            while let Ok(byte) = u8::try_from(next_byte.fetch_add(1, Ordering::Relaxed))
                && byte < END
            {
                for entry in self.range(Bound::Included(&[byte]), &[byte + 1]) {
                    let (key, value) = entry?;
                    digest.add(&key, &value);
                }
            }
            Ok::<_, StoreError>(digest)
        };
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        std::thread::scope(|scope| {
            let shares: Vec<_> = (0..threads).map(|_| scope.spawn(share)).collect();
            let mut sum = 0u64;
            for share in shares {
                let digest = share.join().map_err(|_| StoreError::Failed("it met an internal error".into()))??;
                sum = sum.wrapping_add(digest.0);
            }
            Ok(Digest(sum))
        })
    }
}

impl Drop for Tree {
    /// sled panics if its last sync fails.
    fn drop(&mut self) {
        let db = self.0.take();
        catch_unwind(AssertUnwindSafe(|| drop(db))).ok();
    }
}

impl Iterator for Range {
    type Item = Result<(IVec, IVec), StoreError>;

    fn next(&mut self) -> Option<Self::Item> {
        guarded(|| self.0.next().transpose()).transpose()
    }
}
