//! What other servers have committed to a shared store.

use std::sync::Arc;

use lineage_model::{Horizon, Revision, Timestamp};

use crate::graph::Delta;
use crate::store::format::{self, Meta, Space};
use crate::store::{Replication, StoreError};

/// The net effect of the commits since some version.
#[derive(Default)]
pub struct ReplicaUpdate {
    pub version: u64,
    /// None if the graph is as it was.
    pub revision: Option<u64>,
    pub clock: Timestamp,
    pub delta: Delta,
    pub revisions: Vec<Arc<Revision>>,
    pub horizon: Option<Horizon>,
    pub webhooks_edited: bool,
    /// 0 if it is as it was.
    pub oldest_writer: u32,
}

impl ReplicaUpdate {
    pub fn since(replication: &dyn Replication, known: u64) -> Result<Self, StoreError> {
        let spaces = [Space::Asset, Space::Task, Space::CatalogOwner, Space::Source, Space::Revision, Space::Meta]
            .map(|space| space as u8);
        let (version, entries) = replication.put_since(known, &spaces)?;
        // First, since the other entries may be unreadable then.
        let format_key = Meta::Format.key();
        if entries.iter().any(|(key, _)| *key == format_key) {
            return Err(StoreError::Failed("it was restored or upgraded while this server ran".into()));
        }
        let mut update = Self { version, ..Self::default() };
        for (key, value) in entries {
            let value = value.unwrap_or_default();
            match key.first() {
                Some(space) if *space == Space::Revision as u8 => {
                    update.revisions.push(Arc::new(format::decode("a revision", &value)?));
                }
                Some(space) if *space == Space::Meta as u8 => update.add_meta(&key, &value)?,
                _ => format::decode_record(&key, &value, &mut update.delta)?,
            }
        }
        Ok(update)
    }

    fn add_meta(&mut self, key: &[u8], value: &[u8]) -> Result<(), StoreError> {
        let is = |meta: Meta| meta.key() == key;
        if is(Meta::Revision) {
            self.revision = Some(format::decode("the header", value)?);
        } else if is(Meta::Clock) {
            self.clock = format::decode("the header", value)?;
        } else if is(Meta::Horizon) {
            self.horizon = Some(format::decode("the header", value)?);
        } else if is(Meta::OldestWriter) {
            self.oldest_writer = format::decode("the header", value)?;
        }
        self.webhooks_edited |= is(Meta::WebhooksEdited);
        Ok(())
    }
}
