//! The peer: a real PostgreSQL in a scratch folder, with the same edges indexed both ways.

use std::io::{BufWriter, Write};

use anyhow::Result;
use postgres::{Client, Statement};

use crate::cluster::Cluster;
use crate::measure::timed;
use crate::warehouse::{COLUMNS, Warehouse};

/// All its data fits in its buffers. Compiling these queries only slows them.
const SETTINGS: &str = "shared_buffers = 4GB\nwork_mem = 512MB\nmaintenance_work_mem = 1GB\nrandom_page_cost = 1.1\n\
    jit = off\nmax_wal_size = 8GB\nfsync = on\nsynchronous_commit = on\n";

pub fn loaded(warehouse: &Warehouse) -> Result<Cluster> {
    let server = Cluster::start(&[("postgresql.auto.conf", SETTINGS.as_bytes())])?;
    let mut client = server.connect()?;
    let mut fill = |table: &str, columns: &str, rows: &mut dyn Iterator<Item = String>| -> Result<()> {
        let mut transaction = client.transaction()?;
        transaction.batch_execute(&format!("create unlogged table {table} ({columns})"))?;
        let mut copy =
            BufWriter::with_capacity(1 << 16, transaction.copy_in(&format!("copy {table} from stdin (freeze)"))?);
        for row in rows {
            writeln!(copy, "{row}")?;
        }
        copy.into_inner().map_err(|error| error.into_error())?.finish()?;
        Ok(transaction.commit()?)
    };
    // Each edge says whether its target is hidden, which saves the walk a join.
    const EDGE: &str = "source int, target int, hidden bool";
    let edge = |from: u32, to: u32, asset: u32| format!("{from}\t{to}\t{}", Warehouse::is_hidden(asset));
    let assets = || 0..warehouse.len();
    fill(
        "assets",
        "id int, name text, hidden bool",
        &mut assets().map(|id| format!("{id}\t{}\t{}", Warehouse::name(id), Warehouse::is_hidden(id))),
    )?;
    fill("edges", EDGE, &mut warehouse.edges().map(|(from, to)| edge(from, to, to)))?;
    let of_column = |column: usize| {
        warehouse
            .edges_of_column(column)
            .map(move |(from, to)| edge(column_id(from, column), column_id(to, column), to))
    };
    fill("column_edges", EDGE, &mut (0..COLUMNS.len()).flat_map(of_column))?;
    for statement in [
        "create extension pg_trgm",
        "create unique index on assets (id) include (name, hidden)",
        "create unique index on assets (name) include (id)",
        "create index on assets using gin (name gin_trgm_ops)",
        "create index on edges (source) include (target, hidden)",
        "create index on edges (target) include (source)",
        "create index on column_edges (source) include (target, hidden)",
        "create index on column_edges (target) include (source)",
        "create table events (event jsonb not null)",
        "vacuum analyze",
        "checkpoint",
    ] {
        client.batch_execute(statement)?;
    }
    Ok(server)
}

/// The planner cannot know how far a recursive query will reach, so both ways to join are tried, and the quicker stays.
pub fn choose_plan(peer: &mut Client, statement: &Statement, start: i32) -> Result<()> {
    const BY_INDEX: &str = "set enable_hashjoin = off; set enable_mergejoin = off; discard plans";
    peer.batch_execute(BY_INDEX)?;
    let by_index = timed(1, || Ok(peer.query(statement, &[&start])?))?.median();
    peer.batch_execute(&format!("reset all; discard plans; set statement_timeout = {:.0}", by_index * 1e3 + 1.0))?;
    let own_is_quicker = peer.query(statement, &[&start]).is_ok();
    // The timeout may still strike the statement that lifts it.
    while peer.batch_execute("reset statement_timeout").is_err() && !peer.is_closed() {}
    Ok(if own_is_quicker { Ok(()) } else { peer.batch_execute(BY_INDEX) }?)
}

pub fn column_id(asset: u32, column: usize) -> u32 {
    asset * COLUMNS.len() as u32 + column as u32
}
