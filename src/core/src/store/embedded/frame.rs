//! One commit as bytes, in the log.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::store::{Batch, StoreError, entries};

/// A frame starts with the checksum of all that follows it, the length of its entries, and its commit's number.
const HEADER_BYTES: usize = 24;

pub struct Frame<'a> {
    pub version: u64,
    body: &'a [u8],
}

impl<'a> Frame<'a> {
    /// The whole frame that these bytes start with, if its number is one that is wanted.
    pub fn parse(bytes: &'a [u8], salt: u64, is_wanted: impl Fn(u64) -> bool) -> Option<Self> {
        let field = |place: usize| bytes.get(8 * place..)?.first_chunk().copied().map(u64::from_be_bytes);
        let version = field(2).filter(|version| is_wanted(*version))?;
        let end = HEADER_BYTES.checked_add(usize::try_from(field(1)?).ok()?)?;
        let is_whole = field(0)? == xxh3_64_with_seed(bytes.get(8..end)?, salt);
        is_whole.then(|| Self { version, body: &bytes[HEADER_BYTES..end] })
    }

    pub fn encode(version: u64, batch: &Batch, salt: u64) -> Result<Vec<u8>, StoreError> {
        let size: usize = batch.iter().map(|(key, value)| 8 + key.len() + value.as_ref().map_or(0, Vec::len)).sum();
        let mut frame = Vec::with_capacity(HEADER_BYTES + size);
        frame.extend([0, size as u64, version].map(u64::to_be_bytes).as_flattened());
        for (key, value) in batch {
            entries::write(&mut frame, key, value.as_deref())?;
        }
        let checksum = xxh3_64_with_seed(&frame[8..], salt);
        frame[..8].copy_from_slice(&checksum.to_be_bytes());
        Ok(frame)
    }

    pub fn size(&self) -> usize {
        HEADER_BYTES + self.body.len()
    }

    pub fn batch(&self) -> Result<Batch, StoreError> {
        let mut body = self.body;
        Ok(std::iter::from_fn(|| entries::read(&mut body).transpose()).collect::<Result<_, _>>()?)
    }
}

/// Whether a whole frame of a commit after `version` starts anywhere, since a broken frame's length cannot be trusted.
pub fn any_after(bytes: &[u8], salt: u64, version: u64) -> bool {
    // Spares nearly all offsets a checksum.
    const MAX_GAP: u64 = 1 << 32;
    let is_later = |found| found > version && found - version < MAX_GAP;
    (0..bytes.len()).any(|start| Frame::parse(&bytes[start..], salt, is_later).is_some())
}
