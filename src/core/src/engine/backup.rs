//! A whole store as one file: a line that says what it is, its entries in gzip, and the SHA-256 of both.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use anyhow::{Context, bail, ensure};
use aws_lc_rs::digest::{self, SHA256, SHA256_OUTPUT_LEN};
use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;

use super::{Engine, header};
use crate::store::format::{self, FORMAT, Meta, Space};
use crate::store::{Maintenance, Store, StoreError, entries};

/// The format version follows, and ends the line.
const HEADING: &str = "lineage-backup ";
const BUFFER_BYTES: usize = 256 << 10;

struct Hashing<W>(W, digest::Context);

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|written| self.1.update(&bytes[..*written]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Engine {
    /// Of one moment, while writes go on.
    pub fn back_up(&self, out: impl Write) -> Result<(), StoreError> {
        let mut out = Hashing(out, digest::Context::new(&SHA256));
        writeln!(out, "{HEADING}{FORMAT}")?;
        let mut body = BufWriter::with_capacity(BUFFER_BYTES, GzEncoder::new(out, Compression::fast()));
        let secret = Meta::SigningKey.key();
        let mut write = |key: &[u8], value: Option<&[u8]>| {
            if key == secret { Ok(()) } else { Ok(entries::write(&mut body, key, value)?) }
        };
        self.shared.archive.store.export(&mut write)?;
        let Hashing(mut out, hash) = body.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?;
        out.write_all(hash.finish().as_ref())?;
        Ok(out.flush()?)
    }
}

/// A file whose checksum is right.
pub struct Backup<R>(io::Take<BufReader<R>>);

impl<R: Read + Seek> Backup<R> {
    pub fn check(mut file: R) -> anyhow::Result<Self> {
        let length = file.seek(io::SeekFrom::End(0))?.saturating_sub(SHA256_OUTPUT_LEN as u64);
        let mut file = BufReader::with_capacity(BUFFER_BYTES, file);
        let mut heading = Vec::new();
        file.rewind()?;
        file.by_ref().take(32).read_until(b'\n', &mut heading)?;
        let format = str::from_utf8(&heading).ok().and_then(|line| line.strip_prefix(HEADING)?.trim().parse().ok());
        let found: u32 = format.context("it is not a file that `lineage backup` wrote")?;
        if found > FORMAT {
            bail!("it has format version {found}, but this program reads versions up to {FORMAT}; upgrade it");
        }

        let mut hashing = Hashing(io::sink(), digest::Context::new(&SHA256));
        let mut stated = Vec::new();
        file.rewind()?;
        io::copy(&mut file.by_ref().take(length), &mut hashing)?;
        file.read_to_end(&mut stated)?;
        ensure!(hashing.1.finish().as_ref() == stated, "it is damaged or cut short: its checksum is wrong");
        file.seek(io::SeekFrom::Start(heading.len() as u64))?;
        Ok(Self(file.take(length.saturating_sub(heading.len() as u64))))
    }

    /// Returns the revision that the store then has.
    pub fn restore(self, store: Box<dyn Maintenance>) -> anyhow::Result<u64> {
        ensure!(is_unused(&*store)?, "the store is not empty; restore into a new data folder or database");
        let mut body = BufReader::with_capacity(BUFFER_BYTES, GzDecoder::new(self.0));
        let head = Meta::Revision.key();
        let mut revision = None;
        let unreadable = |why: String| StoreError::Failed(format!("the backup's entries cannot be read: {why}"));
        store.replace(&mut |sink| {
            while let Some((key, value)) = entries::read(&mut body).map_err(|error| unreadable(error.to_string()))? {
                if key == head {
                    revision = value.as_deref().and_then(|value| format::decode("the header", value).ok());
                }
                sink(&key, value.as_deref())?;
            }
            revision.map(drop).ok_or_else(|| unreadable("they have no revision".into()))
        })?;
        Ok(revision.unwrap_or_default())
    }
}

/// A server may have been started on it, but nothing was written.
fn is_unused(store: &dyn Store) -> Result<bool, StoreError> {
    let mut is_unused = !header::is_set_up(store)? || Meta::Revision.read(store)? == Some(0u64);
    Space::Webhook.scan(store, |_, _| {
        is_unused = false;
        Ok(())
    })?;
    Ok(is_unused)
}

/// Returns the bytes that the store took before and after.
pub fn compact(store: Box<dyn Maintenance>) -> Result<(u64, u64), StoreError> {
    header::is_set_up(&*store)?;
    store.compact()
}
