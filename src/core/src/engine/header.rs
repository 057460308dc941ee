//! What a store holds before any graph: its versions and its secrets.

use std::cell::RefCell;
use std::ops::ControlFlow;

use crate::store::format::v1::Dialects;
use crate::store::format::{self, FORMAT, Meta, WRITER};
use crate::store::{Store, StoreError, WriteTransaction};

/// False for a store that holds nothing. Fails for one that this program must not touch.
pub fn is_set_up(store: &dyn Store) -> Result<bool, StoreError> {
    // In this order, since another server may be setting it up.
    let mut is_empty = true;
    store.scan(&[], &[0xff], &mut |_, _| {
        is_empty = false;
        Ok(ControlFlow::Break(()))
    })?;
    match format::stored_format(store)? {
        Some(found) if found > FORMAT => Err(StoreError::TooNew { found, known: FORMAT }),
        Some(_) => format::require_writer(oldest_writer(store)?).map(|()| true),
        None if is_empty => Ok(false),
        None => Err(StoreError::Damaged("its header is missing".into())),
    }
}

fn oldest_writer(store: &dyn Store) -> Result<u32, StoreError> {
    Ok(Meta::OldestWriter.read(store)?.unwrap_or_default())
}

/// Makes a new store's header, or brings an older store up to this version. From then on no older version may write.
///
/// Each step is one commit, and checks again under the lock, since other servers may be starting too.
pub fn set_up(store: &dyn Store) -> Result<(), StoreError> {
    if !is_set_up(store)? {
        let transaction = store.begin()?;
        if !is_set_up(store)? {
            transaction.commit(vec![
                format::format_entry(FORMAT),
                Meta::OldestWriter.entry(&WRITER),
                Meta::IdSecret.entry(&random::<16>()?),
                Meta::Revision.entry(&0u64),
            ])?;
        }
    }
    let is_format_1 = || Ok(format::stored_format(store)? == Some(1));
    if is_format_1()? {
        tracing::info!("migrating the store from format 1 to format 2");
        migrate(store, &is_format_1)?;
        tracing::info!("migrated the store");
    }
    if oldest_writer(store)? < WRITER {
        begin(store)?.commit(vec![Meta::OldestWriter.entry(&WRITER)])?;
    }
    Ok(())
}

fn migrate(store: &dyn Store, is_format_1: &dyn Fn() -> Result<bool, StoreError>) -> Result<(), StoreError> {
    let dialects = RefCell::new(Dialects::default());
    // It runs under the lock, where nothing else can write or migrate.
    let prepare = || {
        let is_needed = is_format_1()?;
        if is_needed {
            dialects.replace(Dialects::read(store)?);
        }
        Ok(is_needed)
    };
    store.rewrite(&prepare, &mut |key, value, sink| {
        format::v1::migrate(key, &dialects.borrow().without_secrets(key, value), sink)
    })
}

/// A transaction, unless a newer version has opened the store. Every write but the writer's own starts here; the
/// writer learns the same by catching up.
pub fn begin(store: &dyn Store) -> Result<Box<dyn WriteTransaction + '_>, StoreError> {
    let transaction = store.begin()?;
    format::require_writer(oldest_writer(store)?)?;
    Ok(transaction)
}

/// The first to ask makes it.
pub fn signing_key(store: &dyn Store) -> Result<[u8; 32], StoreError> {
    set_up(store)?;
    if let Some(key) = Meta::SigningKey.read(store)? {
        return Ok(key);
    }
    let transaction = begin(store)?;
    // Another server may have had the lock before.
    if let Some(key) = Meta::SigningKey.read(store)? {
        return Ok(key);
    }
    let key = random()?;
    transaction.commit(vec![Meta::SigningKey.entry(&key)]).map(|()| key)
}

pub fn random<const BYTES: usize>() -> Result<[u8; BYTES], StoreError> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map(|()| bytes).map_err(|error| StoreError::Failed(error.to_string()))
}
