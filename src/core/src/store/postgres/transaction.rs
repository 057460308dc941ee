//! A transaction that holds the lock on the head row.

use std::collections::BTreeMap;

use parking_lot::MutexGuard;

use super::connection::{Address, Connection, block_on, patiently};
use super::history::{Position, START_EPOCH};
use crate::store::{Batch, Fill, StoreError, WriteTransaction};

const LOCK: &str = "SELECT version, epoch FROM lineage_head FOR UPDATE";
const WRITE: &str = "
WITH put AS (
    INSERT INTO lineage_records SELECT key, value, $4 FROM unnest($1::bytea[], $2::bytea[]) AS new (key, value)
    ON CONFLICT (key) DO UPDATE SET value = excluded.value, version = excluded.version
), removed AS (DELETE FROM lineage_records WHERE key = ANY ($3))
UPDATE lineage_head SET version = $4";
const REMOVE_OLDER: &str = "DELETE FROM lineage_records WHERE version <= $1";
/// A replacement is sent in batches of about this size.
const BATCH_BYTES: usize = 4 << 20;

pub struct LockedHead<'a> {
    /// Where the connection goes back to, if nothing has failed.
    idle: MutexGuard<'a, Option<Connection>>,
    connection: Option<Connection>,
    head: Position,
}

impl<'a> LockedHead<'a> {
    pub fn take(mut idle: MutexGuard<'a, Option<Connection>>, address: &Address) -> Result<Self, StoreError> {
        let mut connection = idle.take().filter(Connection::is_open).map_or_else(|| address.connect(), Ok)?;
        let lock = connection.prepared(LOCK)?;
        let (head, ()) = connection.read_head(|connection| {
            let client = &connection.client;
            let both = async { tokio::try_join!(biased; client.batch_execute("BEGIN"), client.query_one(&lock, &[])) };
            Ok((Position::of_row(&patiently(both)?.1)?, ()))
        })?;
        Ok(Self { idle, connection: Some(connection), head })
    }

    fn with<T>(&mut self, work: impl FnOnce(&mut Connection) -> Result<T, StoreError>) -> Result<T, StoreError> {
        let mut connection =
            self.connection.take().ok_or_else(|| StoreError::Unavailable("the transaction has ended".into()))?;
        work(&mut connection).inspect(|_| self.connection = Some(connection))
    }

    pub fn execute(&mut self, sql: &str) -> Result<(), StoreError> {
        self.with(|connection| patiently(connection.client.batch_execute(sql)))
    }

    fn write(&mut self, batch: Batch) -> Result<(), StoreError> {
        let mut keys = Vec::new();
        let mut values = Vec::new();
        let mut removed = Vec::new();
        let mut latest = BTreeMap::new();
        latest.extend(batch);
        for (key, value) in latest {
            if value.is_some() { &mut keys } else { &mut removed }.push(key);
            values.extend(value);
        }
        let version = (self.head.version + 1).cast_signed();
        self.with(|connection| connection.query(WRITE, &[&keys, &values, &removed, &version]).map(drop))
    }

    fn end(&mut self, sql: &str) -> Result<(), StoreError> {
        self.execute(sql).map(|()| *self.idle = self.connection.take())
    }
}

impl WriteTransaction for LockedHead<'_> {
    fn version(&self) -> u64 {
        self.head.version
    }

    fn commit(mut self: Box<Self>, batch: Batch) -> Result<(), StoreError> {
        let mut committed = Position { version: self.head.version + 1, ..self.head };
        self.with(|connection| {
            if !connection.has_committed {
                committed.epoch =
                    getrandom::u64().map_err(|error| StoreError::Failed(error.to_string()))?.cast_signed();
                connection.query(START_EPOCH, &[&committed.epoch])?;
            }
            Ok(())
        })?;
        self.write(batch)?;
        self.end("NOTIFY lineage; COMMIT")?;
        if let Some(connection) = self.idle.as_mut() {
            connection.has_committed = true;
            connection.history.advance(committed);
        }
        Ok(())
    }

    fn replace(mut self: Box<Self>, fill: Fill<'_>) -> Result<(), StoreError> {
        let mut batch = Batch::new();
        let mut bytes = 0;
        fill(&mut |key, value| {
            batch.push((key.to_vec(), value.map(<[u8]>::to_vec)));
            bytes += key.len() + value.map_or(0, <[u8]>::len);
            if bytes >= BATCH_BYTES {
                bytes = 0;
                self.write(std::mem::take(&mut batch))?;
            }
            Ok(())
        })?;
        // Without a timeout, since it takes as long as the store is large.
        let version = self.head.version.cast_signed();
        self.with(|connection| block_on(async { Ok(connection.client.execute(REMOVE_OLDER, &[&version]).await?) }))?;
        self.commit(batch)
    }
}

impl Drop for LockedHead<'_> {
    fn drop(&mut self) {
        self.end("ROLLBACK").ok();
    }
}
