//! Two files that take commits in turn. Each is written over again once the tree holds all that it does.
//!
//! Writing over a file takes one flush of the disk, where growing one takes two, and sled's own log three.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64;

use crate::store::{Batch, StoreError, entries};

/// A file is full at this size.
const FULL_BYTES: u64 = 16 << 20;
/// A file grows by this many zeros at a time.
const GROWTH_BYTES: usize = 256 << 10;
/// A frame starts with the checksum of all that follows it, the length of its entries, and its version.
const HEADER_BYTES: usize = 24;

pub struct Journal {
    files: [File; 2],
    active: usize,
    /// Of the active file: where its frames end, and where it does.
    offset: u64,
    length: u64,
    version: u64,
    /// Holds a version that was on disk, so that a lost commit can be told from one that was never finished.
    witness: File,
}

/// A file's whole frames, and where they end. What follows is torn, or left from its last time round.
fn frames(bytes: &[u8]) -> (Vec<(u64, &[u8])>, usize) {
    let frame_at = |start: usize| {
        let number = |place: usize| bytes.get(start + 8 * place..)?.first_chunk().copied().map(u64::from_be_bytes);
        let end = (start + HEADER_BYTES).checked_add(usize::try_from(number(1)?).ok()?)?;
        let checked = bytes.get(start + 8..end)?;
        let version = number(2)?;
        (number(0)? == xxh3_64(checked)).then(|| (version, &bytes[start + HEADER_BYTES..end]))
    };
    let mut frames = Vec::<(u64, &[u8])>::new();
    let mut end = 0;
    while let Some((version, body)) = frame_at(end)
        && frames.last().is_none_or(|(last, _)| version == last + 1)
    {
        frames.push((version, body));
        end += HEADER_BYTES + body.len();
    }
    (frames, end)
}

fn open_and_read(folder: &Path, name: &str) -> io::Result<(File, Vec<u8>)> {
    let mut file = OpenOptions::new().read(true).write(true).create(true).truncate(false).open(folder.join(name))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok((file, bytes))
}

fn write_at(mut file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(bytes)
}

impl Journal {
    /// Also returns the entries of the commits after `absorbed`.
    pub fn open(folder: &Path, absorbed: u64) -> Result<(Self, Batch), StoreError> {
        let first = open_and_read(folder, "journal.0")?;
        let second = open_and_read(folder, "journal.1")?;
        let (witness, witnessed) = open_and_read(folder, "journal.version")?;
        let found = [frames(&first.1), frames(&second.1)];
        let newest = |file: usize| found[file].0.last().map(|(version, _)| *version);
        let active = usize::from(newest(1) > newest(0));

        let mut version = absorbed;
        let mut batch = Batch::new();
        let lost = |version: u64| StoreError::Damaged(format!("commit {} is missing from its files", version + 1));
        for &(next, mut body) in found[1 - active].0.iter().chain(&found[active].0).filter(|frame| frame.0 > absorbed) {
            if next != version + 1 {
                return Err(lost(version));
            }
            while let Some(entry) = entries::read(&mut body)? {
                batch.push(entry);
            }
            version = next;
        }
        if witnessed.first_chunk().is_some_and(|witnessed| u64::from_be_bytes(*witnessed) > version) {
            return Err(lost(version));
        }

        let offset = if newest(active) == Some(version) { found[active].1 as u64 } else { 0 };
        let length = [&first.1, &second.1][active].len() as u64;
        let files = [first.0, second.0];
        // The last frame may have been written by a process that was killed before it could sync.
        files[active].sync_data()?;
        File::open(folder)?.sync_all()?;
        Ok((Self { files, active, offset, length, version, witness }, batch))
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    /// Returns once it is on disk.
    pub fn append(&mut self, batch: &Batch) -> io::Result<()> {
        let size = batch.iter().map(|(key, value)| 8 + key.len() + value.as_ref().map_or(0, Vec::len)).sum::<usize>();
        let version = (self.version + 1).to_be_bytes();
        let mut frame = Vec::with_capacity(HEADER_BYTES + size);
        frame.extend([[0; 8], (size as u64).to_be_bytes(), version].as_flattened());
        batch.iter().try_for_each(|(key, value)| entries::write(&mut frame, key, value.as_deref()))?;
        let checksum = xxh3_64(&frame[8..]);
        frame[..8].copy_from_slice(&checksum.to_be_bytes());

        let file = &self.files[self.active];
        let end = self.offset + frame.len() as u64;
        if end > self.length {
            frame.resize(frame.len() + GROWTH_BYTES, 0);
            self.length = end + GROWTH_BYTES as u64;
        }
        write_at(file, self.offset, &frame)?;
        file.sync_data()?;
        (self.offset, self.version) = (end, self.version + 1);
        // Never synced: it may fall behind, but must not run ahead. The commit stands without it.
        write_at(&self.witness, 0, &version).ok();
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.offset >= FULL_BYTES
    }

    /// Goes on in the other file, all of which the tree must hold.
    pub fn switch(&mut self) -> io::Result<()> {
        (self.active, self.offset) = (1 - self.active, 0);
        let file = &self.files[self.active];
        self.length = file.metadata()?.len().min(2 * FULL_BYTES);
        file.set_len(self.length)
    }

    /// Gives both files' space back. The tree must hold all.
    pub fn clear(&mut self) -> io::Result<()> {
        (self.offset, self.length) = (0, 0);
        self.files.iter().try_for_each(|file| file.set_len(0))
    }
}
