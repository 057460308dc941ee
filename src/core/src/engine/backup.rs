//! Backing a store up, restoring it and compacting it. `store::backup_file` has the file's format.

use std::io::{Read, Seek, Write};

use anyhow::ensure;

use super::{Engine, header};
use crate::store::backup_file::{Reader, Writer};
use crate::store::format::{FORMAT, Meta, Space};
use crate::store::{Maintenance, Store, StoreError};

impl Engine {
    /// Of one moment, while writes go on.
    pub fn back_up(&self, out: impl Write) -> Result<(), StoreError> {
        let mut backup = Writer::new(out, FORMAT)?;
        let secret = Meta::SigningKey.key();
        let store = &self.shared.archive.store;
        store.export(&mut |key, value| if key == secret { Ok(()) } else { Ok(backup.add(key, value)?) })?;
        backup.finish()?;
        Ok(())
    }
}

/// A file whose checksum is right.
pub struct Backup<R>(Reader<R>);

impl<R: Read + Seek> Backup<R> {
    pub fn check(file: R) -> anyhow::Result<Self> {
        let mut reader = Reader::new(file)?;
        let found = reader.format;
        ensure!(
            found <= FORMAT,
            "it has format version {found}, but this program reads versions up to {FORMAT}; upgrade it"
        );
        reader.verify()?;
        Ok(Self(reader))
    }

    /// Returns the revision that the store then has. A backup of an earlier format is migrated as any store is.
    pub fn restore(self, store: Box<dyn Maintenance>) -> anyhow::Result<u64> {
        ensure!(is_unused(&*store)?, "the store is not empty; restore into a new data folder or database");
        let unreadable = |why: &str| StoreError::Failed(format!("the backup's entries cannot be read: {why}"));
        let mut entries = self.0.entries()?;
        let revision_key = Meta::Revision.key();
        store.begin()?.replace(&mut |sink| {
            let mut has_revision = false;
            for entry in entries.by_ref() {
                let (key, value) = entry.map_err(|error| unreadable(&error.to_string()))?;
                if key == revision_key {
                    has_revision = value.is_some();
                }
                sink(&key, value.as_deref())?;
            }
            if has_revision { Ok(()) } else { Err(unreadable("they have no revision")) }
        })?;

        let revision = header::set_up(&*store).and_then(|()| Meta::Revision.read(&*store));
        if revision.is_err() {
            // Left empty, the store can take another backup.
            store.begin().and_then(|transaction| transaction.replace(&mut |_| Ok(()))).ok();
        }
        Ok(revision?.unwrap_or_default())
    }
}

/// A server may have been started on it, but nothing was written.
fn is_unused(store: &dyn Store) -> Result<bool, StoreError> {
    // Not decoded, since the store may be of format 1. Both formats store 0 as one zero byte.
    let mut is_unused = !header::is_set_up(store)? || store.get(&Meta::Revision.key())? == Some(vec![0]);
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
