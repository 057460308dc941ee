//! Connections that can be used from any thread, and that give up when the database does not answer.

use std::collections::HashMap;
use std::error::Error as _;
use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::TryStreamExt;
use lineage_net::postgres::Connector;
use tokio::runtime::Runtime;
use tokio::sync::Notify;
use tokio_postgres::config::TargetSessionAttrs;
use tokio_postgres::types::ToSql;
use tokio_postgres::{AsyncMessage, Client, Row, Statement};

use super::history::{DESCENDS_FROM, History, Position};
use crate::store::StoreError;

/// Longer than a server that has stalled can keep its turn.
const TIMEOUT: Duration = Duration::from_secs(45);

/// A stalled server loses its turn, and one that is cut off its locks. Every statement here goes by an index, and
/// starting parallel workers for it would take a hundred times as long as running it.
const SESSION: &str = "
SET idle_in_transaction_session_timeout = '30s';
SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
SET default_transaction_isolation = 'read committed'; SET statement_timeout = 0;
SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off; SET max_parallel_workers_per_gather = 0;
SET client_min_messages = warning; SET lineage.checks_writer = on;
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

/// Drives all connections, whatever the server's own threads are busy with.
static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).thread_name("postgres").enable_all().build()
});

pub fn block_on<T>(work: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
    let runtime = RUNTIME.as_ref().map_err(|error| StoreError::Failed(error.to_string()))?;
    tokio::task::block_in_place(|| runtime.block_on(work))
}

pub fn within<T, E>(timeout: Duration, work: impl Future<Output = Result<T, E>>) -> Result<T, StoreError>
where
    StoreError: From<E>,
{
    let late = |_| StoreError::Unavailable(format!("it did not answer within {timeout:?}"));
    block_on(async { Ok(tokio::time::timeout(timeout, work).await.map_err(late)??) })
}

pub fn patiently<T>(work: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T, StoreError> {
    within(TIMEOUT, work)
}

/// Even a full disk or a missing right can be mended while the servers run.
impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Unavailable(match (error.as_db_error(), error.source()) {
            // Its details may quote a record.
            (Some(from_server), _) => from_server.message().to_owned(),
            (None, Some(cause)) => format!("{error}: {cause}"),
            (None, None) => error.to_string(),
        })
    }
}

pub struct Address {
    connector: Connector,
    pub history: Arc<History>,
}

impl Address {
    pub fn parse(url: &str) -> anyhow::Result<Self> {
        let mut connector = Connector::new(url)?;
        // Of several hosts, the primary.
        connector.config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        Ok(Self { connector, history: Arc::default() })
    }

    /// Fails if what answers there now lacks commits that earlier connections have seen.
    pub fn connect(&self) -> Result<Connection, StoreError> {
        self.history.check()?;
        let notified = Arc::new(Notify::new());
        let client = patiently(async {
            let (client, mut connection) = self.connector.connect().await?;
            let notified = notified.clone();
            tokio::spawn(async move {
                while let Some(Ok(message)) = std::future::poll_fn(|context| connection.poll_message(context)).await {
                    if matches!(message, AsyncMessage::Notification(_)) {
                        notified.notify_one();
                    }
                }
            });
            client.batch_execute(SESSION).await.map(|()| client)
        })?;
        let history = self.history.clone();
        let mut connection = Connection { client, notified, history, has_committed: false, statements: HashMap::new() };
        if let Some(seen) = self.history.newest() {
            connection.require_ancestor(seen)?;
        }
        Ok(connection)
    }
}

/// To be dropped after any error, which ends its transaction and its locks.
pub struct Connection {
    pub client: Client,
    pub notified: Arc<Notify>,
    pub history: Arc<History>,
    pub has_committed: bool,
    statements: HashMap<&'static str, Statement>,
}

impl Connection {
    pub fn is_open(&self) -> bool {
        !self.client.is_closed()
    }

    /// Every reading of the head goes through this. `read` returns the head that it found, and its own result.
    pub fn read_head<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<(Position, T), StoreError>,
    ) -> Result<(Position, T), StoreError> {
        // First, or another thread's later commit would look like one that this reading has lost.
        let seen = self.history.newest();
        let (head, found) = read(self)?;
        match seen {
            Some(seen) if !head.continues(seen) => self.require_ancestor(seen)?,
            _ => self.history.advance(head),
        }
        Ok((head, found))
    }

    fn require_ancestor(&mut self, seen: Position) -> Result<(), StoreError> {
        let statement = self.prepared(DESCENDS_FROM)?;
        let row = patiently(self.client.query_one(&statement, &[&seen.epoch, &seen.version.cast_signed()]))?;
        if row.try_get(2)? {
            self.history.advance(Position::of_row(&row)?);
        } else {
            self.history.diverge();
        }
        self.history.check()
    }

    pub fn prepared(&mut self, sql: &'static str) -> Result<Statement, StoreError> {
        self.history.check()?;
        if !self.statements.contains_key(sql) {
            self.statements.insert(sql, patiently(self.client.prepare(sql))?);
        }
        Ok(self.statements[sql].clone())
    }

    pub fn query(&mut self, sql: &'static str, values: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>, StoreError> {
        let statement = self.prepared(sql)?;
        patiently(self.client.query(&statement, values))
    }

    /// For an answer of any length: only each row must come in time.
    pub fn stream(
        &mut self,
        sql: &'static str,
        values: &[&(dyn ToSql + Sync)],
        mut visit: impl FnMut(Row) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let statement = self.prepared(sql)?;
        let mut rows = pin!(patiently(self.client.query_raw(&statement, values.iter().copied()))?);
        while let Some(row) = patiently(rows.try_next())? {
            visit(row)?;
        }
        Ok(())
    }

    /// The first value of the only row.
    pub fn ask<T: tokio_postgres::types::FromSqlOwned>(&mut self, sql: &'static str) -> Result<T, StoreError> {
        let statement = self.prepared(sql)?;
        Ok(patiently(self.client.query_one(&statement, &[]))?.try_get(0)?)
    }
}
