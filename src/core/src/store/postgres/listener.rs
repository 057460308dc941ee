//! The connection that hears of commits, and holds the locks that say which processes are there and which leads.

use std::time::Duration;

use super::Access;
use super::connection::{Address, Connection, block_on, patiently, within};
use super::history::Position;
use crate::store::{ListenerStatus, StoreError};

/// In case a notification is lost.
const POLL: Duration = Duration::from_millis(250);
/// Well before the database takes this process for dead, and lets another lead.
const TIMEOUT: Duration = Duration::from_secs(5);

// Locks are numbered by the table, so that stores in different schemas of one database do not meet.
const JOIN: &str = "SELECT pg_try_advisory_lock_shared('lineage_head'::regclass::int, 0)";
const TAKE_ALONE: &str = "SELECT pg_try_advisory_lock('lineage_head'::regclass::int, 0)";
/// Not lock 1: release 0.1.0 leads with that, and keeps it even once it can no longer read the store.
const HEAR: &str =
    "SELECT version, epoch, $1 AND pg_try_advisory_lock('lineage_head'::regclass::int, 2) FROM lineage_head";
const GIVE_UP_LEAD: &str = "SELECT pg_advisory_unlock('lineage_head'::regclass::int, 2)";
/// A leader that has stalled gives way. PostgreSQL has the setting from version 14.
const LEAD_WHILE_AWAKE: &str =
    "SELECT set_config(name, '30s', false) FROM pg_settings WHERE name = 'idle_session_timeout'";

pub struct Listener {
    connection: Connection,
    leads: bool,
}

impl Listener {
    pub fn connect(address: &Address, access: Access) -> Result<Self, StoreError> {
        let mut connection = address.connect()?;
        if !connection.ask(if access == Access::Alone { TAKE_ALONE } else { JOIN })? {
            return Err(StoreError::InUse("the database's store".into()));
        }
        patiently(connection.client.batch_execute("LISTEN lineage"))?;
        Ok(Self { connection, leads: false })
    }

    pub fn listen(&mut self, would_lead: bool) -> Result<ListenerStatus, StoreError> {
        block_on(async { Ok(tokio::time::timeout(POLL, self.connection.notified.notified()).await.is_ok()) })?;
        if self.leads && !would_lead {
            self.connection.query(GIVE_UP_LEAD, &[])?;
            self.leads = false;
        }
        let statement = self.connection.prepared(HEAR)?;
        let applies = would_lead && !self.leads;
        let (head, takes_lead) = self.connection.read_head(|connection| {
            let row = within(TIMEOUT, connection.client.query_one(&statement, &[&applies]))?;
            Ok((Position::of_row(&row)?, row.try_get(2)?))
        })?;
        if takes_lead {
            self.connection.query(LEAD_WHILE_AWAKE, &[])?;
            self.leads = true;
        }
        Ok(ListenerStatus { version: head.version, leads: self.leads })
    }
}
