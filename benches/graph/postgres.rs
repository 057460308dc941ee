//! The peer: a real PostgreSQL in a scratch folder, with the same edges indexed both ways.

use std::io::{BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use postgres::{Client, NoTls};

use crate::warehouse::{COLUMNS, Warehouse};

/// All its data fits in its buffers. Compiling these queries only slows them.
const SETTINGS: &str = "-c shared_buffers=4GB -c work_mem=512MB -c maintenance_work_mem=1GB -c random_page_cost=1.1 -c jit=off \
    -c max_wal_size=8GB -c fsync=on -c synchronous_commit=on -c listen_addresses=127.0.0.1 -c unix_socket_directories=";
/// PostgreSQL will not run as root.
const NOBODY: u32 = 65_534;

pub struct Postgres {
    folder: tempfile::TempDir,
    programs: PathBuf,
    port: u16,
}

/// On the path, or where Debian puts them.
fn find_programs() -> Result<PathBuf> {
    let debian = std::fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten()
        .map(|version| version.path().join("bin"));
    let folders = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>();
    folders
        .into_iter()
        .chain(debian)
        .find(|folder| folder.join("initdb").exists())
        .context("install PostgreSQL, or put its initdb on the path")
}

impl Postgres {
    fn run(&self, program: &str, arguments: &[&str]) -> Result<()> {
        let mut command = Command::new(self.programs.join(program));
        if self.folder.path().metadata()?.uid() == NOBODY {
            command.uid(NOBODY).gid(NOBODY);
        }
        let output = command.current_dir(&self.folder).args(["-D", "data"]).args(arguments).output()?;
        ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }

    pub fn loaded(warehouse: &Warehouse) -> Result<Self> {
        let port = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let server = Self { folder: tempfile::tempdir()?, programs: find_programs()?, port };
        if server.folder.path().metadata()?.uid() == 0 {
            std::os::unix::fs::chown(&server.folder, Some(NOBODY), Some(NOBODY))?;
        }
        server.run("initdb", &["--username=bench", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"])?;
        server.run("pg_ctl", &["start", "--wait", "--log=log", "-o", &format!("-p {port} {SETTINGS}")])?;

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

    pub fn connect(&self) -> Result<Client> {
        Ok(Client::connect(&format!("host=127.0.0.1 port={} user=bench dbname=postgres", self.port), NoTls)?)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.run("pg_ctl", &["stop", "--wait", "--mode=immediate"]).ok();
    }
}

pub fn column_id(asset: u32, column: usize) -> u32 {
    asset * COLUMNS.len() as u32 + column as u32
}
