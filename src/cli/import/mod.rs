//! `lineage import`: reads files, sends them in pieces that are each atomic, and says what came of it.

mod columns;
pub mod dbt;
mod files;
mod guess;
mod mlflow;
mod notebook;
mod openlineage;
mod postgres;
mod query_log;
mod service;
mod sink;
mod sql;
mod summary;
mod superset;
mod tables;

use std::path::PathBuf;

use anyhow::bail;
use clap::{Args, ValueEnum};
use lineage_connectors::tabular::DateOrder;
use lineage_model::defaults::Defaults;

pub use self::files::{Input, decoded, find};
use self::summary::ImportSummary;
use super::client::{Capability, Client};
use super::output::tell;
use super::sql::SqlOptions;
use super::{Options, Status, one_of};

/// A piece is sent once it has this many bytes: well under the limit on a body, and quick to acknowledge.
const BATCH_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Importer {
    /// Events as JSON, a JSON list or JSON Lines
    Openlineage,
    /// Scripts; each file is one task
    Sql,
    /// A `target` folder or a manifest
    Dbt,
    /// An export of information_schema.columns, or a postgres:// URL
    Columns,
    /// A spreadsheet of edges, or of owners, tags, tiers and descriptions: CSV, TSV or xlsx
    Csv,
    /// Exports of system.access.table_lineage and column_lineage
    UnityCatalog,
    /// Jupyter files and Databricks source files; each is one task
    Notebook,
    /// An export, zipped or not, or the server's URL
    Superset,
    /// The tracking server's URL, or its saved replies
    Mlflow,
    /// Query history from Snowflake, BigQuery or Databricks, or PostgreSQL's logs
    QueryLog,
}

#[derive(Args)]
pub struct Import {
    #[arg(value_name = "FORMAT")]
    importer: Importer,
    /// Files, folders, a URL, or - for standard input
    #[arg(required = true, value_name = "PATH|URL")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    settings: Settings,
    /// Say what the import would do, and write nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Args, Clone, Default)]
pub struct Settings {
    #[command(flatten)]
    pub sql: SqlOptions,
    /// Tells this import's tasks from those of other imports of the same format
    #[arg(long, default_value = "default")]
    pub scope: String,
    /// Delete the scope's tasks that this import no longer holds
    #[arg(long)]
    pub prune: bool,
    /// How to read a date such as 01/02/2025
    #[arg(long, value_name = "ORDER", value_parser = one_of::<DateOrder>())]
    pub dates: Option<DateOrder>,
    #[command(flatten)]
    pub login: service::Login,
    /// The dbt project whose statements a query log holds [default: each model's package]
    #[arg(long, value_name = "NAME")]
    pub dbt_project: Option<String>,
}

impl Settings {
    fn defaults(&self) -> Defaults<'_> {
        Defaults { catalog: self.sql.catalog.as_deref(), schema: self.sql.schema.as_deref() }
    }
}

impl Import {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        if self.settings.prune && self.importer == Importer::Openlineage {
            bail!("--prune does not apply to events, which never list all the tasks there are");
        }
        let inputs = files::find(&self.paths, self.importer.extensions());
        let loaded = inputs.and_then(|inputs| self.load(options, &inputs));
        let status = loaded.and_then(|summary| summary.finish(options.format, self.dry_run));
        // Only as SQL does a file of another kind load in part.
        let is_doubtful = status.is_err() || (self.importer == Importer::Sql && matches!(status, Ok(Status::InPart)));
        match (is_doubtful.then(|| self.suggestion()).flatten(), status) {
            (Some(suggestion), Err(error)) => bail!("{error:#}; {suggestion}"),
            (suggestion, status) => {
                suggestion.inspect(|suggestion| tell("note", suggestion));
                status
            }
        }
    }

    fn load(&self, options: &Options, inputs: &[Input]) -> anyhow::Result<ImportSummary> {
        let load = |client: &Client| self.importer.load(client, inputs, &self.settings);
        if !self.dry_run {
            return load(&Client::connect(options, Capability::Folder)?);
        }
        // A dry run does not even make the data folder.
        let scratch = tempfile::tempdir()?;
        let mut options = options.clone();
        if options.url.is_none() && options.folder().server_url().is_none() && !options.folder().has_store() {
            options.data = scratch.path().into();
        }
        Client::connect(&options, Capability::Folder)?.start_dry_run(load)
    }

    /// Names the right format, if no file looks like the one that was asked for and some file looks like another.
    fn suggestion(&self) -> Option<String> {
        let extensions: Vec<_> =
            Importer::value_variants().iter().flat_map(|other| other.extensions()).copied().collect();
        let inputs = files::find(&self.paths, &extensions).unwrap_or_default();
        // A workbook's start does not show which table it holds.
        let takes_workbooks = self.importer.extensions().contains(&"xlsx");
        let telling = inputs.iter().filter(|input| !(takes_workbooks && input.name.to_lowercase().ends_with(".xlsx")));
        let guesses: Vec<_> = telling.take(200).filter_map(|input| Some((guess::format_of(input)?, input))).collect();
        let is_asked_for = |format: &str| Importer::from_str(format, false) == Ok(self.importer);
        let (format, input) = guesses.iter().min_by_key(|(_, input)| input.name.matches('/').count())?;
        (!guesses.iter().any(|(format, _)| is_asked_for(format)))
            .then(|| format!("{} looks like input for `lineage import {format}`", input.shown()))
    }
}

impl Importer {
    /// Of the files to take from a folder.
    pub fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Openlineage => &["json", "jsonl", "ndjson"],
            Self::Dbt => &["json"],
            Self::Columns => &["csv", "tsv", "txt", "json", "jsonl", "xlsx"],
            Self::QueryLog => &["csv", "tsv", "txt", "json", "jsonl", "xlsx", "log"],
            Self::Sql => &["sql", "ddl", "hql", "psql", "pgsql", "tsql"],
            Self::Csv => &["csv", "tsv", "xlsx"],
            Self::UnityCatalog => &["csv", "tsv", "xlsx", "json", "jsonl", "ndjson"],
            Self::Notebook => &["ipynb", "py", "sql", "scala", "r"],
            Self::Superset => &["yaml", "yml", "zip"],
            Self::Mlflow => &["json"],
        }
    }

    pub fn load(self, client: &Client, inputs: &[Input], settings: &Settings) -> anyhow::Result<ImportSummary> {
        match self {
            Self::Openlineage => openlineage::load(client, inputs),
            Self::Dbt => dbt::load(client, inputs, settings),
            Self::Columns => columns::load(client, inputs, settings),
            Self::QueryLog => query_log::load(client, inputs, settings),
            Self::Sql => sql::load(client, inputs, settings),
            Self::Csv => tables::load_spreadsheets(client, inputs, settings),
            Self::UnityCatalog => tables::load_unity_catalog(client, inputs, settings),
            Self::Notebook => notebook::load(client, inputs, settings),
            Self::Superset => superset::load(client, inputs, settings),
            Self::Mlflow => mlflow::load(client, inputs, settings),
        }
    }
}
