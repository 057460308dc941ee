//! What the server keeps for a caller between requests: a few things each, and only while they are in use.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use lineage_core::engine::Unavailable;
use lineage_model::Actor;
use parking_lot::Mutex;

const MAX_LEASES: usize = 16;
const MAX_PER_ACTOR: usize = 4;
/// One that nobody has used for this long ends.
const IDLE: Duration = Duration::from_secs(600);

struct Lease<T> {
    number: u64,
    actor: Actor,
    value: T,
    used: Instant,
}

/// Oldest first.
type Open<T> = Mutex<Vec<Lease<T>>>;

pub struct Leases<T>(Arc<Open<T>>);

impl<T> Default for Leases<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Clone + Send + 'static> Leases<T> {
    /// Where there is no room, the caller's oldest gives way. The number is not one that another replica would give.
    pub fn begin(&self, actor: &Actor, value: T) -> Result<u64, Unavailable> {
        let open = &mut *self.0.lock();
        if open.iter().filter(|other| other.actor == *actor).count() >= MAX_PER_ACTOR || open.len() >= MAX_LEASES {
            open.remove(open.iter().position(|other| other.actor == *actor).ok_or(Unavailable::Busy)?);
        }
        let number = lineage_model::Timestamp::now().micros().max(open.last().map_or(0, |last| last.number + 1));
        open.push(Lease { number, actor: actor.clone(), value, used: Instant::now() });
        tokio::spawn(end_when_idle(Arc::downgrade(&self.0), number));
        Ok(number)
    }

    /// None if it has ended, or is somebody else's.
    pub fn get(&self, actor: &Actor, number: u64) -> Option<T> {
        let open = &mut *self.0.lock();
        let lease = open.iter_mut().find(|lease| lease.number == number && lease.actor == *actor)?;
        lease.used = Instant::now();
        Some(lease.value.clone())
    }

    pub fn end(&self, actor: &Actor, number: u64) {
        self.0.lock().retain(|lease| lease.number != number || lease.actor != *actor);
    }
}

async fn end_when_idle<T>(leases: Weak<Open<T>>, number: u64) {
    loop {
        tokio::time::sleep(IDLE / 10).await;
        let Some(leases) = leases.upgrade() else { return };
        let open = &mut *leases.lock();
        open.retain(|lease| lease.used.elapsed() < IDLE);
        if open.iter().all(|lease| lease.number != number) {
            return;
        }
    }
}
