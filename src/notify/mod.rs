//! Webhooks: the feed of changes, posted to other systems.
//!
//! Each webhook has one courier, which sends one message at a time and stores its cursor only after the receiver has
//! taken the message: so delivery is in order and at least once. A courier reads through the `View` of the webhook's
//! viewer, and never holds the writer up. Secrets, and the URL beyond its host, are never shown again or logged.

mod address;
mod courier;
mod message;
mod post;
mod secret;
mod webhook;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::{Notify, watch};

use self::address::AddressRule;
use self::courier::Courier;
use self::post::Poster;
pub use self::webhook::{Filter, Format, Rejection, Webhook, WebhookEdit};
use crate::config::seconds;
use crate::engine::Engine;
use crate::store::StoreError;

/// `[webhooks]` in the configuration.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WebhookSettings {
    /// The private addresses and networks that webhooks may reach.
    allow_private: AddressRule,
    #[serde(deserialize_with = "seconds")]
    timeout: Duration,
    /// The wait after a failure. It doubles with each further one, up to `longest_retry`.
    #[serde(deserialize_with = "seconds")]
    first_retry: Duration,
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

/// All the webhooks. Its methods wait for the disk.
pub struct Webhooks {
    engine: Arc<Engine>,
    settings: WebhookSettings,
    poster: Poster,
    entries: Mutex<BTreeMap<String, Entry>>,
    added: Notify,
}

struct Entry {
    webhook: Webhook,
    /// Tells the courier that an administrator has changed the webhook; dropped, that it is gone.
    edited: watch::Sender<()>,
}

impl Entry {
    fn new(webhook: Webhook) -> Self {
        Self { webhook, edited: watch::Sender::new(()) }
    }
}

impl Webhooks {
    pub fn open(engine: Arc<Engine>, settings: WebhookSettings) -> Result<Arc<Self>, StoreError> {
        let stored = engine.stored_webhooks::<Webhook>()?;
        let entries = stored.into_iter().map(|webhook| (webhook.name.clone(), Entry::new(webhook))).collect();
        let poster = Poster::new(&settings);
        Ok(Arc::new(Self { engine, settings, poster, entries: Mutex::new(entries), added: Notify::new() }))
    }

    /// By name.
    pub fn list(&self) -> Vec<Webhook> {
        self.entries.lock().values().map(|entry| entry.webhook.clone()).collect()
    }

    /// Returns the webhook, and its secret if one was made just now.
    pub fn upsert(&self, edit: WebhookEdit) -> Result<(Webhook, Option<String>), Rejection> {
        let mut entries = self.entries.lock();
        let before = entries.get(&edit.name).map(|entry| entry.webhook.clone());
        let (webhook, new_secret) = edit.apply(before, &self.engine, &self.settings.allow_private)?;
        self.engine.store_webhook(&webhook.name, Some(&webhook))?;
        let entry = entries.entry(webhook.name.clone()).or_insert_with(|| Entry::new(webhook.clone()));
        entry.webhook = webhook.clone();
        entry.edited.send_replace(());
        self.added.notify_one();
        Ok((webhook, new_secret))
    }

    pub fn delete(&self, name: &str) -> Result<(), Rejection> {
        let mut entries = self.entries.lock();
        if !entries.contains_key(name) {
            return Err(Rejection::unknown(name));
        }
        self.engine.store_webhook(name, None::<&Webhook>)?;
        entries.remove(name);
        Ok(())
    }

    /// Gives every webhook a courier, for as long as the future is polled.
    pub async fn deliver(self: Arc<Self>) {
        loop {
            for (name, entry) in self.entries.lock().iter().filter(|(_, entry)| entry.edited.is_closed()) {
                tokio::spawn(Courier::run(self.clone(), name.clone(), entry.edited.subscribe()));
            }
            self.added.notified().await;
        }
    }

    /// The webhook as it is now. Edits from here on show in `edited`.
    fn current(&self, name: &str, edited: &mut watch::Receiver<()>) -> Option<Webhook> {
        let entries = self.entries.lock();
        edited.has_changed().ok()?;
        edited.mark_unchanged();
        Some(entries.get(name)?.webhook.clone())
    }

    /// Stores a courier's progress, unless an administrator's edit has overtaken it.
    fn record(&self, webhook: &Webhook, edited: &watch::Receiver<()>) {
        let mut entries = self.entries.lock();
        let Some(entry) = entries.get_mut(&webhook.name).filter(|_| matches!(edited.has_changed(), Ok(false))) else {
            return;
        };
        entry.webhook = webhook.clone();
        // Delivery goes on regardless: at worst, a restart repeats some messages.
        if let Err(error) = self.engine.store_webhook(&webhook.name, Some(webhook)) {
            tracing::warn!(webhook = webhook.name, "its cursor could not be stored: {error}");
        }
    }
}
