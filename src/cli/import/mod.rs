//! `lineage import`: reads files, sends them in pieces that are each atomic, and says what came of it.

mod files;
mod openlineage;
mod sql;
mod tally;

use std::path::PathBuf;

use anyhow::bail;
use clap::{Args, ValueEnum};

pub use self::files::{Input, decoded};
use self::tally::Tally;
use super::client::{Client, Needs};
use super::sql::SqlOptions;
use super::{Options, Status};

/// A piece is sent once it has this many bytes: well under the limit on a body, and quick to acknowledge.
const PIECE_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Importer {
    /// Events as JSON, a JSON list or JSON Lines
    Openlineage,
    /// Scripts; each file is one task
    Sql,
}

#[derive(Args)]
pub struct Import {
    #[arg(value_name = "FORMAT")]
    importer: Importer,
    /// Files, folders, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Args, Clone)]
pub struct Settings {
    #[command(flatten)]
    pub sql: SqlOptions,
    /// Tells this import's tasks from those of other imports of the same format
    #[arg(long, default_value = "default")]
    pub scope: String,
    /// Delete the scope's tasks that this import no longer holds
    #[arg(long)]
    pub prune: bool,
}

impl Import {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        if self.settings.prune && self.importer == Importer::Openlineage {
            bail!("--prune does not apply to events, which never list all the tasks there are");
        }
        let inputs = files::find(&self.paths, self.importer.extensions())?;
        self.importer.load(&Client::connect(options, Needs::Folder)?, inputs, &self.settings)?.finish(options.format)
    }
}

impl Importer {
    /// Of the files to take from a folder.
    fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Openlineage => &["json", "jsonl", "ndjson"],
            Self::Sql => &["sql", "ddl", "hql", "psql", "pgsql", "tsql"],
        }
    }

    pub fn load(self, client: &Client, inputs: Vec<Input>, settings: &Settings) -> anyhow::Result<Tally> {
        match self {
            Self::Openlineage => openlineage::load(client, inputs),
            Self::Sql => sql::load(client, inputs, settings),
        }
    }
}
