//! The migration from format 1, one entry at a time.
//!
//! Keys stay as they are, so ids, revisions and cursors cannot change.

mod records;
mod secrets;

use lineage_model::quoted;
use minicbor::Encode;
use serde::de::DeserializeOwned;

use self::records::{Asset, CatalogOwner, Horizon, Revision, Run, TaskRecord, Timestamp, Undo, Webhook};
pub use self::secrets::Dialects;
use super::encode;
use crate::store::{Sink, StoreError};

/// Gives `sink` what an entry of format 1 becomes in format 2.
pub fn migrate(key: &[u8], value: &[u8], sink: Sink<'_>) -> Result<(), StoreError> {
    let converted = match key {
        [b'a', ..] => convert::<Asset>(value),
        [b'h', ..] => convert::<CatalogOwner>(value),
        [b'l', ..] => convert::<Revision>(value),
        [b'r', ..] => convert::<Run>(value),
        [b't', ..] => convert::<TaskRecord>(value),
        [b'u', ..] => convert::<Undo>(value),
        [b'w', ..] => convert::<Webhook>(value),
        b"mclock" => convert::<Timestamp>(value),
        b"mhorizon" => convert::<Horizon>(value),
        b"mkey" => convert::<[u8; 32]>(value),
        b"mrevision" => convert::<u64>(value),
        b"mstore" => convert::<[u8; 16]>(value),
        b"mwebhooks" => convert::<()>(value),
        b"mformat" => postcard::to_stdvec(&2u32),
        // Code is plain text in both.
        _ => return sink(key, Some(value)),
    };
    let converted = converted.map_err(|error| {
        let key = quoted(&key.escape_ascii().to_string());
        StoreError::Damaged(format!("the record under the key {key} is not of format 1: {error}"))
    })?;
    sink(key, Some(&converted))
}

fn convert<T: DeserializeOwned + Encode<()>>(value: &[u8]) -> postcard::Result<Vec<u8>> {
    postcard::from_bytes::<T>(value).map(|record| encode(&record))
}
