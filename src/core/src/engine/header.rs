//! What a store holds before any graph: its format version and its secrets.

use std::ops::ControlFlow;

use crate::store::format::{FORMAT, Meta};
use crate::store::{Store, StoreError};

/// False for a store that holds nothing. Fails for one that this program must not touch.
pub fn is_set_up(store: &dyn Store) -> Result<bool, StoreError> {
    // In this order, since another server may be setting it up.
    let mut is_empty = true;
    store.scan(&[], &[0xff], &mut |_, _| {
        is_empty = false;
        Ok(ControlFlow::Break(()))
    })?;
    match Meta::Format.read(store)? {
        Some(found) if found > FORMAT => Err(StoreError::TooNew { found, known: FORMAT }),
        Some(_) => Ok(true),
        None if is_empty => Ok(false),
        None => Err(StoreError::Damaged("its header is missing".into())),
    }
}

pub fn set_up(store: &dyn Store) -> Result<(), StoreError> {
    if is_set_up(store)? {
        return Ok(());
    }
    let transaction = store.begin()?;
    if is_set_up(store)? {
        return Ok(());
    }
    transaction.commit(vec![
        Meta::Format.entry(&FORMAT),
        Meta::IdSecret.entry(&random::<16>()?),
        Meta::Revision.entry(&0u64),
    ])
}

/// The first to ask makes it.
pub fn signing_key(store: &dyn Store) -> Result<[u8; 32], StoreError> {
    set_up(store)?;
    if let Some(key) = Meta::SigningKey.read(store)? {
        return Ok(key);
    }
    let transaction = store.begin()?;
    // Another server may have had the turn before.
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
