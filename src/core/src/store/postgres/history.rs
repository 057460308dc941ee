//! Noticing that the database has lost commits that this process has seen, as after a failover to a lagging standby.
//!
//! Counting commits is not enough, since others may have committed as many again. So each connection's first commit
//! starts an epoch with a random id. A failover breaks every connection, so no epoch goes on across one, and an epoch
//! and a version together name one commit for good.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tokio_postgres::Row;

use crate::store::StoreError;

/// The head, and whether the commit of epoch `$1` and version `$2` led to it.
pub const DESCENDS_FROM: &str = "
SELECT version, epoch, CASE WHEN epoch = $1 THEN version >= $2
    ELSE EXISTS (SELECT FROM lineage_epochs AS past WHERE past.epoch = $1 AND past.last_version >= $2) END
FROM lineage_head";
/// A process that has slept through more epochs than are kept reloads, which is safe.
pub const START_EPOCH: &str = "
WITH ended AS (INSERT INTO lineage_epochs SELECT epoch, version FROM lineage_head),
forgotten AS (
    DELETE FROM lineage_epochs
    WHERE last_version < (SELECT last_version FROM lineage_epochs ORDER BY last_version DESC OFFSET 1000 LIMIT 1)
)
UPDATE lineage_head SET epoch = $1";

/// One commit.
#[derive(Clone, Copy)]
pub struct Position {
    pub version: u64,
    pub epoch: i64,
}

impl Position {
    /// From the row's first two columns.
    pub fn of_row(row: &Row) -> Result<Self, StoreError> {
        Ok(Self { version: row.try_get::<_, i64>(0)?.cast_unsigned(), epoch: row.try_get(1)? })
    }

    /// If not, only the database can tell whether it descends from the other.
    pub fn continues(self, earlier: Self) -> bool {
        self.epoch == earlier.epoch && self.version >= earlier.version
    }
}

/// Shared by all connections of one store.
#[derive(Default)]
pub struct History {
    newest: Mutex<Option<Position>>,
    has_diverged: AtomicBool,
}

impl History {
    /// The newest commit that any connection has seen.
    pub fn newest(&self) -> Option<Position> {
        *self.newest.lock()
    }

    pub fn advance(&self, position: Position) {
        let mut newest = self.newest.lock();
        if newest.is_none_or(|newest| newest.version < position.version) {
            *newest = Some(position);
        }
    }

    pub fn diverge(&self) {
        self.has_diverged.store(true, Ordering::SeqCst);
    }

    pub fn has_diverged(&self) -> bool {
        self.has_diverged.load(Ordering::SeqCst)
    }

    /// Even reads must fail then: an id that this process knows may have been given to something else.
    pub fn check(&self) -> Result<(), StoreError> {
        if self.has_diverged() {
            return Err(StoreError::Unavailable("it has lost commits that this process has seen".into()));
        }
        Ok(())
    }
}
