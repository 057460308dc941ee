//! Checkpoint files: entries in key order, in the format of a backup. They are written once and never changed.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::dir::{self, Kind, StoreDir, damaged, failed};
use super::disk::FileWriter;
use super::tree::{Digest, Tree};
use crate::store::backup_file::{Checksum, Reader, Writer};
use crate::store::format::FORMAT;
use crate::store::{Entry, Fill, Sink, StoreError};

/// Entries in key order, one for each key.
pub type Sorted = Box<dyn Iterator<Item = Result<Entry, StoreError>>>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub number: u64,
    pub bytes: u64,
    checksum: Checksum,
}

impl Checkpoint {
    /// `fill` must give its keys in order. The file is durable on return, or else gone.
    pub fn write(dir: &StoreDir, number: u64, fill: Fill<'_>) -> Result<Self, StoreError> {
        let path = dir.file(Kind::Checkpoint, number);
        let mut write = || {
            let file = dir::open_private(&path, true)?;
            let mut out = FileWriter { disk: &*dir.disk, file: &file, written: 0 };
            let mut writer = Writer::new(&mut out, FORMAT).map_err(failed(&path))?;
            fill(&mut |key, value| writer.add(key, value).map_err(failed(&path)))?;
            let checksum = writer.finish().map_err(failed(&path))?;
            dir.disk.sync(&file).map_err(failed(&path))?;
            dir.sync()?;
            Ok(Self { number, bytes: out.written, checksum })
        };
        write().inspect_err(|_| _ = dir::remove(&path))
    }

    /// Fails unless the tree gives what it is known to hold.
    pub fn of_tree(dir: &StoreDir, number: u64, tree: &Tree, expected: Digest) -> Result<Self, StoreError> {
        Self::write(dir, number, &mut |sink| {
            let is_whole = tree.export(sink)? == expected;
            if is_whole { Ok(()) } else { Err(StoreError::Failed("sled does not hold what it was given".into())) }
        })
    }

    pub fn verify(&self, dir: &StoreDir) -> Result<(), StoreError> {
        let path = dir.file(Kind::Checkpoint, self.number);
        let checksum = self.open(&path)?.verify().map_err(|error| unreadable(&path, error))?;
        if checksum == self.checksum {
            Ok(())
        } else {
            Err(damaged(&path, "it is not the file that the manifest names"))
        }
    }

    /// The file may be removed once this has returned.
    pub fn entries(&self, dir: &StoreDir) -> Result<Sorted, StoreError> {
        let path = dir.file(Kind::Checkpoint, self.number);
        let entries = self.open(&path)?.entries().map_err(|error| unreadable(&path, error))?;
        Ok(Box::new(entries.map(move |entry| entry.map_err(|error| unreadable(&path, error)))))
    }

    fn open(&self, path: &Path) -> Result<Reader<File>, StoreError> {
        let file = File::open(path).map_err(|error| unreadable(path, error))?;
        let length = file.metadata().map_err(failed(path))?.len();
        if length != self.bytes {
            return Err(damaged(path, format!("it ends at byte {length}, but was written up to {}", self.bytes)));
        }
        Reader::new(file).map_err(|error| unreadable(path, error))
    }
}

/// An error from the system, such as a missing right, says nothing of the file's contents.
fn unreadable(path: &Path, error: io::Error) -> StoreError {
    match error.kind() {
        ErrorKind::NotFound => damaged(path, "it is missing"),
        _ if error.raw_os_error().is_some() => failed(path)(error),
        _ => damaged(path, error),
    }
}

pub fn verify_all(dir: &StoreDir, checkpoints: &[Checkpoint]) -> Result<(), StoreError> {
    checkpoints.iter().try_for_each(|checkpoint| checkpoint.verify(dir))
}

pub fn open_all(dir: &StoreDir, checkpoints: &[Checkpoint]) -> Result<Vec<Sorted>, StoreError> {
    checkpoints.iter().map(|checkpoint| checkpoint.entries(dir)).collect()
}

/// Gives each key once, in order, with its value in the last source that has it.
pub fn merge(mut sources: Vec<Sorted>, sink: Sink<'_>) -> Result<(), StoreError> {
    let count = sources.len();
    let mut next_of = |source: usize| {
        let entry = sources[source].next().transpose()?;
        Ok::<_, StoreError>(entry.map(|(key, value)| (Reverse(key), source, value)))
    };
    let mut heads = BinaryHeap::new();
    for source in 0..count {
        heads.extend(next_of(source)?);
    }
    // No key is empty.
    let mut last_key = Vec::new();
    while let Some((Reverse(key), source, value)) = heads.pop() {
        heads.extend(next_of(source)?);
        if key != last_key {
            sink(&key, value.as_deref())?;
            last_key = key;
        }
    }
    Ok(())
}

/// The same for sources that make a whole store, where a removal has nothing left to hide.
pub fn merge_whole(sources: Vec<Sorted>, sink: Sink<'_>) -> Result<(), StoreError> {
    merge(sources, &mut |key, value| if value.is_some() { sink(key, value) } else { Ok(()) })
}

/// From which one on they should be merged, if any.
///
/// A file is rewritten only once the later ones together are as large. So an entry is rewritten a logarithmic number
/// of times, and the files take about twice the room of one at most.
pub fn merge_start(checkpoints: &[Checkpoint]) -> Option<usize> {
    (0..checkpoints.len()).find(|&start| {
        // A merge that leaves the oldest out frees little room, and serves only to keep the files few.
        let min_files = if start == 0 { 4 } else { 16 };
        let later_bytes: u64 = checkpoints[start + 1..].iter().map(|checkpoint| checkpoint.bytes).sum();
        checkpoints.len() - start >= min_files && checkpoints[start].bytes <= later_bytes
    })
}
