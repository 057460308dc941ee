//! The stored records of webhooks. They are no part of the graph: writing one makes no revision and no history.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Engine;
use super::codec::{self, Space};
use crate::store::StoreError;

impl Engine {
    pub fn stored_webhooks<T: DeserializeOwned>(&self) -> Result<Vec<T>, StoreError> {
        let mut records = Vec::new();
        Space::Webhook.scan(&*self.shared.archive.store, |_, bytes| {
            records.push(codec::decode("a webhook", bytes)?);
            Ok(())
        })?;
        Ok(records)
    }

    /// None removes it. Returns once it is on disk.
    pub fn store_webhook(&self, name: &str, record: Option<&impl Serialize>) -> Result<(), StoreError> {
        match self.failure() {
            Some(why) => Err(StoreError::Failed(why)),
            None => {
                let key = Space::Webhook.key(&[name.as_bytes()]);
                self.shared.archive.store.commit(vec![(key, record.map(codec::encode))])
            }
        }
    }
}
