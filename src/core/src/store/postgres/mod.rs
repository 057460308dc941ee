//! The store in a PostgreSQL database, which any number of processes share.
//!
//! One row counts the commits, and a transaction locks it. Each record carries the version that last wrote it, so a
//! process that is behind, by however much, catches up with one query.

mod connection;
mod history;
mod listener;
mod transaction;

use std::ops::ControlFlow;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_postgres::Row;
use tokio_postgres::types::ToSql;

use self::connection::{Address, Connection, block_on, patiently};
use self::history::Position;
use self::listener::Listener;
use self::transaction::LockedHead;
use super::{
    Batch, Convert, ListenerStatus, Maintenance, Replication, Sink, Store, StoreError, Visit, WriteTransaction,
};

const MAX_READERS: usize = 8;

/// Asks for what was added last.
const IS_CREATED: &str =
    "SELECT EXISTS (SELECT FROM pg_attribute WHERE attrelid = to_regclass('lineage_head') AND attname = 'epoch')";
/// The lock keeps servers that start together from making the tables twice.
const CREATE: &str = "
BEGIN;
SELECT pg_advisory_xact_lock(hashtext('lineage'));
CREATE TABLE IF NOT EXISTS lineage_records (key bytea PRIMARY KEY, value bytea NOT NULL, version bigint NOT NULL);
CREATE INDEX IF NOT EXISTS lineage_records_version ON lineage_records (version);
CREATE TABLE IF NOT EXISTS lineage_head (version bigint NOT NULL);
INSERT INTO lineage_head SELECT 0 WHERE NOT EXISTS (SELECT FROM lineage_head);
CREATE TABLE IF NOT EXISTS lineage_epochs (epoch bigint PRIMARY KEY, last_version bigint NOT NULL);
ALTER TABLE lineage_head ADD COLUMN IF NOT EXISTS epoch bigint NOT NULL DEFAULT 0;
COMMIT";
/// Release 0.1.0 does not check, before every write, whether a newer version has migrated the store. So the database
/// refuses commits from any session that does not say that it checks.
const FENCE: &str = "
CREATE OR REPLACE FUNCTION lineage_fence() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN RAISE 'a newer version of Lineage has migrated the store; upgrade this server'; END $$;
DO $$ BEGIN
    CREATE TRIGGER lineage_fence BEFORE UPDATE ON lineage_head
    WHEN (current_setting('lineage.checks_writer', true) IS NULL) EXECUTE FUNCTION lineage_fence();
EXCEPTION WHEN duplicate_object THEN NULL; END $$";
const GET_MANY: &str = "
SELECT (SELECT value FROM lineage_records WHERE key = wanted)
FROM unnest($1::bytea[]) WITH ORDINALITY AS keys (wanted, place) ORDER BY place";
const SCAN: &str = "SELECT key, value FROM lineage_records WHERE key >= $1 AND key < $2 ORDER BY key LIMIT $3";
/// One statement, so one snapshot. The head's row has no key.
const PUT_SINCE: &str = "
SELECT version, NULL::bigint, key, value FROM lineage_records WHERE version > $1 AND get_byte(key, 0) = ANY ($2)
UNION ALL SELECT version, epoch, NULL, NULL FROM lineage_head";

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Shared,
    /// Refused while any other process has the store open, and keeps them out.
    Alone,
}

pub struct Postgres {
    address: Address,
    access: Access,
    readers: Mutex<Vec<Connection>>,
    reading: Semaphore,
    writer: Mutex<Option<Connection>>,
    listener: Mutex<Option<Listener>>,
}

impl Postgres {
    /// Makes its tables if they are not there, in the first schema of the search path.
    pub fn open(url: &str, access: Access) -> anyhow::Result<Self> {
        let is_postgres = url.starts_with("postgres://") || url.starts_with("postgresql://");
        anyhow::ensure!(is_postgres, "the URL must be like postgres://USER@HOST:5432/DATABASE");
        let address = Address::parse(url)?;
        let mut first = address.connect()?;
        if !first.ask::<bool>(IS_CREATED)? {
            patiently(first.client.batch_execute(CREATE))?;
        }
        Ok(Self {
            listener: Mutex::new(Some(Listener::connect(&address, access)?)),
            address,
            access,
            readers: Mutex::new(vec![first]),
            reading: Semaphore::new(MAX_READERS),
            writer: Mutex::default(),
        })
    }

    fn read<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T, StoreError>) -> Result<T, StoreError> {
        let _place = block_on(async { Ok(self.reading.acquire().await) })?;
        let idle = std::iter::from_fn(|| self.readers.lock().pop()).find(Connection::is_open);
        let mut connection = idle.map_or_else(|| self.address.connect(), Ok)?;
        work(&mut connection).inspect(|_| self.readers.lock().push(connection))
    }

    fn query(&self, sql: &'static str, values: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>, StoreError> {
        self.read(|connection| connection.query(sql, values))
    }

    fn bytes(&self) -> Result<u64, StoreError> {
        self.read(|it| it.ask("SELECT pg_total_relation_size('lineage_records')")).map(i64::cast_unsigned)
    }
}

impl Store for Postgres {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, StoreError> {
        let rows = self.query("SELECT value FROM lineage_records WHERE key = $1", &[&key])?;
        Ok(rows.first().map(|row| row.try_get(0)).transpose()?)
    }

    fn get_many(&self, keys: &[Vec<u8>]) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        let rows = if keys.is_empty() { Vec::new() } else { self.query(GET_MANY, &[&keys])? };
        rows.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }

    /// In pages that grow, since many scans stop at once.
    fn scan(&self, from: &[u8], to: &[u8], visit: Visit<'_>) -> Result<(), StoreError> {
        const PAGE_BYTES: usize = 4 << 20;
        let mut start = from.to_vec();
        let mut limit = 2;
        loop {
            let rows = self.query(SCAN, &[&start, &to, &(limit as i64)])?;
            let mut bytes = 1;
            for row in &rows {
                let value: &[u8] = row.try_get(1)?;
                bytes += value.len();
                if visit(row.try_get(0)?, value)?.is_break() {
                    return Ok(());
                }
            }
            let Some(last) = rows.get(limit - 1) else { return Ok(()) };
            start = [last.try_get::<_, &[u8]>(0)?, &[0]].concat();
            limit = (limit * PAGE_BYTES / bytes).clamp(1, limit * 8).min(10_000);
        }
    }

    fn export(&self, sink: Sink<'_>) -> Result<(), StoreError> {
        const ALL: &str = "SELECT key, value FROM lineage_records ORDER BY key";
        self.address.connect()?.stream(ALL, &[], |row| sink(row.try_get(0)?, row.try_get(1)?))
    }

    fn begin(&self) -> Result<Box<dyn WriteTransaction + '_>, StoreError> {
        Ok(Box::new(LockedHead::take(self.writer.lock(), &self.address)?))
    }

    fn rewrite(
        &self,
        is_needed: &dyn Fn() -> Result<bool, StoreError>,
        convert: Convert<'_>,
    ) -> Result<(), StoreError> {
        let mut transaction = Box::new(LockedHead::take(self.writer.lock(), &self.address)?);
        if !is_needed()? {
            return Ok(());
        }
        transaction.execute(FENCE)?;
        transaction.replace(&mut |sink| {
            self.scan(&[], &[0xff], &mut |key, value| convert(key, value, sink).map(ControlFlow::Continue))
        })
    }

    fn replication(&self) -> Option<&dyn Replication> {
        Some(self)
    }
}

impl Replication for Postgres {
    fn version(&self) -> Result<u64, StoreError> {
        let read = |connection: &mut Connection| {
            let statement = connection.prepared("SELECT version, epoch FROM lineage_head")?;
            Ok((Position::of_row(&patiently(connection.client.query_one(&statement, &[]))?)?, ()))
        };
        self.read(|connection| connection.read_head(read)).map(|(head, ())| head.version)
    }

    fn put_since(&self, version: u64, prefixes: &[u8]) -> Result<(u64, Batch), StoreError> {
        let prefixes: Vec<_> = prefixes.iter().copied().map(i32::from).collect();
        let read = |connection: &mut Connection| {
            let mut head = None;
            let mut batch = Batch::new();
            connection.stream(PUT_SINCE, &[&version.cast_signed(), &prefixes], |row| {
                match row.try_get(2)? {
                    Some(key) => batch.push((key, row.try_get(3)?)),
                    None => head = Some(Position::of_row(&row)?),
                }
                Ok(())
            })?;
            Ok((head.ok_or_else(|| StoreError::Damaged("lineage_head has no row".into()))?, batch))
        };
        let (head, mut batch) = self.read(|connection| connection.read_head(read))?;
        batch.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok((head.version, batch))
    }

    fn listen(&self, would_lead: bool) -> Result<ListenerStatus, StoreError> {
        let mut idle = self.listener.lock();
        let mut listener = idle.take().map_or_else(|| Listener::connect(&self.address, self.access), Ok)?;
        listener.listen(would_lead).inspect(|_| *idle = Some(listener))
    }

    fn has_diverged(&self) -> bool {
        self.address.history.has_diverged()
    }
}

impl Maintenance for Postgres {
    fn compact(self: Box<Self>) -> Result<(u64, u64), StoreError> {
        let before = self.bytes()?;
        let connection = self.address.connect()?;
        block_on(async { Ok(connection.client.batch_execute("VACUUM (FULL, ANALYZE) lineage_records").await?) })?;
        Ok((before, self.bytes()?))
    }
}
