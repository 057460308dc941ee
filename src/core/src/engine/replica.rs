//! Being one of several servers on a shared store: hearing of the others' commits, and taking the lead.
//!
//! The leader delivers webhooks and trims history. A server with a store of its own always leads.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::watch;

use super::writer::Order;
use super::{Engine, Shared};
use crate::store::Replication;

/// How long a request waits for this server to catch up, before it is answered from what the server has.
const MAX_CATCH_UP: Duration = Duration::from_secs(2);
/// How long the lead is counted on without hearing so again: half as long as the store keeps it.
const LEASE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_millis(250);

pub(super) struct Replica {
    /// The store's version that the published graph reflects.
    version: watch::Sender<u64>,
    /// The writer has an order to catch up that it has not yet taken.
    is_woken: AtomicBool,
    /// When a request last asked the store for its version, and the answer.
    asked: tokio::sync::Mutex<Option<(Instant, u64)>>,
    outage: Mutex<Option<String>>,
    has_diverged: watch::Sender<bool>,
    /// False for a command that opens the store for a moment.
    would_lead: AtomicBool,
    led_at: Mutex<Option<Instant>>,
}

impl Replica {
    pub fn new(version: u64) -> Self {
        Self {
            version: watch::Sender::new(version),
            is_woken: AtomicBool::new(false),
            asked: tokio::sync::Mutex::default(),
            outage: Mutex::default(),
            has_diverged: watch::Sender::new(false),
            would_lead: AtomicBool::new(false),
            led_at: Mutex::default(),
        }
    }

    pub fn version(&self) -> u64 {
        *self.version.borrow()
    }

    pub fn reached(&self, version: u64) {
        self.version.send_replace(version);
    }

    pub fn woke(&self) {
        self.is_woken.store(false, Ordering::SeqCst);
    }

    /// Why the store cannot be reached, for now.
    pub fn outage(&self) -> Option<String> {
        self.outage.lock().clone()
    }

    fn leads(&self) -> bool {
        self.led_at.lock().is_some_and(|at| at.elapsed() < LEASE)
    }
}

/// Listens to a shared store for as long as the engine lives.
pub(super) fn follow(shared: &Arc<Shared>) -> std::io::Result<()> {
    let listen = |shared: Weak<Shared>| {
        while let Some(shared) = shared.upgrade()
            && let Some(replication) = shared.archive.store.replication()
        {
            shared.listen(replication);
        }
    };
    if shared.archive.store.replication().is_some() {
        let shared = Arc::downgrade(shared);
        std::thread::Builder::new().name("listener".into()).spawn(move || listen(shared))?;
    }
    Ok(())
}

impl Shared {
    fn listen(&self, replication: &dyn Replication) {
        let replica = &self.replica;
        let started = Instant::now();
        let heard = replication.listen(replica.would_lead.load(Ordering::Relaxed) && self.require_writer().is_ok());

        let led = replica.leads();
        let leads = heard.as_ref().is_ok_and(|heard| heard.leads);
        *replica.led_at.lock() = leads.then_some(started);
        if led != leads {
            tracing::info!("this server {} webhooks", if leads { "now delivers" } else { "no longer delivers" });
            self.webhook_duty.send_replace(());
        }

        let before = std::mem::replace(&mut *replica.outage.lock(), heard.as_ref().err().map(ToString::to_string));
        match (&heard, before) {
            (Ok(_), Some(_)) => tracing::info!("the database is back"),
            (Err(error), None) => tracing::error!("{error}"),
            _ => {}
        }
        match heard {
            Ok(heard) if heard.version != replica.version() => self.wake_writer(),
            Ok(_) => {}
            Err(_) => {
                replica.has_diverged.send_replace(replication.has_diverged());
                std::thread::sleep(RETRY);
            }
        }
    }

    /// A writer whose queue is full catches up anyway, before its next group.
    fn wake_writer(&self) {
        if !self.replica.is_woken.swap(true, Ordering::SeqCst) && self.orders.try_send(Order::CatchUp).is_err() {
            self.replica.woke();
        }
    }

    /// As of now or later. Requests that arrive together share one question.
    async fn stored_version(&self) -> Option<u64> {
        let arrived = Instant::now();
        let mut asked = self.replica.asked.lock().await;
        if asked.is_none_or(|(at, _)| at <= arrived) {
            let at = Instant::now();
            let store = self.archive.store.clone();
            let version = tokio::task::spawn_blocking(move || store.replication()?.version().ok());
            *asked = Some((at, version.await.ok()??));
        }
        asked.map(|(_, version)| version)
    }
}

impl Engine {
    /// Waits until this server has all that any other had acknowledged, so that it never matters which one is asked.
    pub async fn catch_up(&self) {
        let shared = &self.shared;
        if shared.archive.store.replication().is_none() || shared.failure().is_some() {
            return;
        }
        let caught_up = async {
            let wanted = shared.stored_version().await.filter(|stored| *stored > shared.replica.version())?;
            shared.wake_writer();
            shared.replica.version.subscribe().wait_for(|version| *version >= wanted).await.ok().map(drop)
        };
        tokio::time::timeout(MAX_CATCH_UP, caught_up).await.ok();
    }

    /// Waits until the store turns out to have lost commits that this engine has seen. Nothing in the engine can be
    /// trusted then, from its ids to its caches, so it no longer touches the store and a new one must be opened.
    pub async fn diverged(&self) {
        self.shared.replica.has_diverged.subscribe().wait_for(|has_diverged| *has_diverged).await.ok();
    }

    pub fn leads(&self) -> bool {
        self.shared.archive.store.replication().is_none() || self.shared.replica.leads()
    }

    /// Applies for the lead, and waits until this server has it.
    pub async fn lead(&self) {
        self.shared.replica.would_lead.store(true, Ordering::Relaxed);
        let mut duty = self.webhook_duty();
        while !self.leads() && duty.changed().await.is_ok() {}
    }
}
