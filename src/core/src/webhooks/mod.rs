//! Webhooks: the feed of changes, posted to other systems.
//!
//! Each webhook has one delivery worker, on the server that leads, which sends one message at a time and stores its cursor only after the receiver has
//! taken the message: so delivery is in order and at least once. A delivery worker reads through the `View` of the webhook's
//! viewer, and never holds the writer up. Secrets, and the URL beyond its host, are never shown again or logged.

mod message;
mod post;
mod secret;
mod webhook;
mod worker;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use lineage_model::duration::seconds;
use lineage_net::address::AddressRule;
use serde::Deserialize;
use tokio::task::{JoinSet, spawn_blocking};

use self::post::WebhookClient;
pub use self::webhook::{Filter, Shape, Webhook, WebhookEdit, WebhookError};
use self::worker::DeliveryWorker;
use crate::engine::Engine;
use crate::store::StoreError;

/// `[webhooks]` in the configuration.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WebhookSettings {
    /// The private addresses and networks that webhooks may reach, such as `"10.1.0.0/16"`.
    allow_private: AddressRule,
    /// The time for one attempt.
    #[serde(deserialize_with = "seconds")]
    timeout: Duration,
    /// The wait after a failure. It doubles with each further one, and up to a fifth is added at random.
    #[serde(deserialize_with = "seconds")]
    first_retry: Duration,
    /// Where the doubling stops.
    #[serde(deserialize_with = "seconds")]
    longest_retry: Duration,
}

impl Default for WebhookSettings {
    fn default() -> Self {
        Self {
            allow_private: AddressRule::default(),
            timeout: Duration::from_secs(15),
            first_retry: Duration::from_secs(5),
            longest_retry: Duration::from_secs(3_600),
        }
    }
}

/// All the webhooks. They live in the store, which other servers may share, so its methods wait for that.
pub struct Webhooks {
    engine: Arc<Engine>,
    settings: WebhookSettings,
    client: WebhookClient,
}

impl Webhooks {
    pub fn new(engine: Arc<Engine>, settings: WebhookSettings) -> Arc<Self> {
        Arc::new(Self { client: WebhookClient::new(&settings), engine, settings })
    }

    pub fn settings(&self) -> &WebhookSettings {
        &self.settings
    }

    /// By name.
    pub fn list(&self) -> Result<Vec<Webhook>, StoreError> {
        self.engine.stored_webhooks()
    }

    /// Returns the webhook, and its secret if one was made just now.
    pub fn upsert(&self, edit: WebhookEdit) -> Result<(Webhook, Option<String>), WebhookError> {
        let name = edit.name.clone();
        let mut new_secret = None;
        let stored = self.engine.edit_webhook(&name, |before| {
            let webhook;
            (webhook, new_secret) = edit.apply(before, &self.engine, &self.settings.allow_private)?;
            Ok::<_, WebhookError>(Some(webhook))
        })?;
        Ok((stored.ok_or_else(|| WebhookError::unknown(&name))?, new_secret))
    }

    pub fn delete(&self, name: &str) -> Result<(), WebhookError> {
        let remove = |before: Option<Webhook>| before.map(|_| None).ok_or_else(|| WebhookError::unknown(name));
        self.engine.edit_webhook(name, remove).map(drop)
    }

    /// Gives every webhook a delivery worker while this server leads, for as long as the future is polled.
    pub async fn deliver(self: Arc<Self>) {
        const RETRY: Duration = Duration::from_secs(1);
        let mut duty = self.engine.webhook_duty();
        let mut workers = JoinSet::new();
        let mut served = HashMap::new();
        loop {
            self.engine.lead().await;
            let webhooks = self.clone();
            let Ok(Ok(stored)) = spawn_blocking(move || webhooks.list()).await else {
                tokio::time::sleep(RETRY).await;
                continue;
            };
            for webhook in stored {
                served
                    .entry(webhook.name)
                    .or_insert_with_key(|name| workers.spawn(DeliveryWorker::run(self.clone(), name.clone())).id());
            }
            tokio::select! {
                _ = duty.changed() => {}
                Some(ended) = workers.join_next_with_id() => {
                    let ended = ended.map_or_else(|panic| panic.id(), |(id, ())| id);
                    served.retain(|_, id| *id != ended);
                }
            }
        }
    }
}
