//! The stored records of webhooks. They are no part of the graph: writing one makes no revision and no history.

use tokio::sync::watch;

use super::{Engine, header};
use crate::store::format::{self, Meta, Record, Space};
use crate::store::{StoreError, WriteTransaction};

fn key(name: &str) -> Vec<u8> {
    Space::Webhook.key(&[name.as_bytes()])
}

impl Engine {
    /// Changes when a webhook is edited, on any server, and when this one gains or loses the lead.
    pub fn webhook_duty(&self) -> watch::Receiver<()> {
        self.shared.webhook_duty.subscribe()
    }

    /// By name.
    pub fn stored_webhooks<T: Record>(&self) -> Result<Vec<T>, StoreError> {
        let mut records = Vec::new();
        Space::Webhook.scan(&*self.shared.archive.store, |_, bytes| {
            records.push(format::decode("a webhook", bytes)?);
            Ok(())
        })?;
        Ok(records)
    }

    pub fn stored_webhook<T: Record>(&self, name: &str) -> Result<Option<T>, StoreError> {
        self.shared.archive.store.get(&key(name))?.map(|bytes| format::decode("a webhook", &bytes)).transpose()
    }

    fn begin(&self) -> Result<Box<dyn WriteTransaction + '_>, StoreError> {
        self.failure().map_or_else(|| header::begin(&*self.shared.archive.store), |why| Err(StoreError::Failed(why)))
    }

    /// `edit` is given the record as it is, and returns what it becomes. None is no record.
    pub fn edit_webhook<T: Record, E: From<StoreError>>(
        &self,
        name: &str,
        edit: impl FnOnce(Option<T>) -> Result<Option<T>, E>,
    ) -> Result<Option<T>, E> {
        let transaction = self.begin()?;
        let record = edit(self.stored_webhook(name)?)?;
        transaction.commit(vec![(key(name), record.as_ref().map(format::encode)), Meta::WebhooksEdited.entry(&())])?;
        self.shared.webhook_duty.send_replace(());
        Ok(record)
    }

    /// False, with nothing written, if the record is no longer `before`.
    pub fn swap_webhook<T: Record>(&self, name: &str, before: &T, after: &T) -> Result<bool, StoreError> {
        let transaction = self.begin()?;
        // Encoded afresh, since an earlier version may have stored the same record in other bytes.
        if self.stored_webhook::<T>(name)?.as_ref().map(format::encode) != Some(format::encode(before)) {
            return Ok(false);
        }
        transaction.commit(vec![(key(name), Some(format::encode(after)))]).map(|()| true)
    }
}
