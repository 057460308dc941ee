//! `lineage import`, `scan`, `sync`, `sources` and `undo`: their arguments, and what they print. The work is
//! `lineage_connectors`'s.

mod progress;
mod report;
mod scan;
mod session;
mod sources;
mod sync;
mod undo;

use std::path::PathBuf;

use anyhow::{Context, bail};
use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use lineage_connectors::formats::sql::{SqlFiles, TableName};
use lineage_connectors::formats::{IMPORTERS, Importer};
use lineage_connectors::job::{Jobs, SourceSettings};
use lineage_connectors::runner::Connector;
use lineage_connectors::support::{ConnectionSetting, DateOrder, PathPattern};

pub use self::progress::TerminalProgress;
pub use self::scan::{Scan, nothing_found};
use self::session::{Session, WriteOptions};
pub use self::sources::Sources;
pub use self::sync::Sync;
pub use self::undo::Undo;
use super::output::{Format, print_json, tell};
use super::sql::SqlOptions;
use super::{Options, Status, one_of, print};

#[derive(Args)]
pub struct Import {
    #[arg(value_name = "FORMAT", value_parser = importer_by_name())]
    importer: &'static Importer,
    /// Files, folders, a URL, or - for standard input
    #[arg(required = true, value_name = "PATH|URL")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    sql: SqlOptions,
    #[command(flatten)]
    reading: FolderOptions,
    /// How to read a date such as 01/02/2025
    #[arg(long, value_name = "ORDER", value_parser = one_of::<DateOrder>())]
    dates: Option<DateOrder>,
    /// For Superset or MLflow [env: SUPERSET_USERNAME, MLFLOW_TRACKING_USERNAME]
    #[arg(long)]
    username: Option<String>,
    /// That user's password [env: SUPERSET_PASSWORD, MLFLOW_TRACKING_PASSWORD]
    #[arg(long)]
    password: Option<String>,
    /// A bearer token for that service [env: SUPERSET_TOKEN, MLFLOW_TRACKING_TOKEN]
    #[arg(long, value_name = "TOKEN")]
    api_token: Option<String>,
    /// The dbt project whose statements a query log holds [default: each model's package]
    #[arg(long, value_name = "NAME")]
    dbt_project: Option<String>,
    #[command(flatten)]
    write: WriteOptions,
}

fn parse_connection(text: &str) -> Result<(String, ConnectionSetting), String> {
    let (label, database) = text.split_once('=').ok_or("it must be LABEL=DATABASE")?;
    Ok((label.trim().to_owned(), database.trim().parse()?))
}

/// What `import`, `scan` and `check` share.
#[derive(Args)]
pub struct FolderOptions {
    /// Names the source [default: after its folder, file, server or dbt project]
    #[arg(long)]
    scope: Option<String>,
    /// Of a folder's files, take only those that match; give it once for each pattern
    #[arg(long, value_name = "PATTERN")]
    include: Vec<PathPattern>,
    /// Of a folder's files, leave out those that match; give it once for each pattern
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<PathPattern>,
    /// The table that each bare SELECT fills, such as 'mart.{file}' or 'eu/=lake.{folder}.{file}'
    #[arg(long = "table-name", value_name = "[PATTERN=]NAME", value_parser = parse_table_name)]
    table_names: Vec<(PathPattern, TableName)>,
    /// The target of a dbt profile, or the server of a data contract [default: the production one]
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    /// An environment variable that templates may read; give it once for each
    #[arg(long, value_name = "NAME")]
    env: Vec<String>,
    /// The namespace of Airflow's tasks, as in its OpenLineage events [default: default]
    #[arg(long)]
    namespace: Option<String>,
    /// What a connection of Airflow or a BI tool stands for, as [DIALECT:]CATALOG[.SCHEMA]; give it once for each
    #[arg(long = "connection", value_name = "LABEL=DATABASE", value_parser = parse_connection)]
    connections: Vec<(String, ConnectionSetting)>,
}

fn parse_table_name(text: &str) -> Result<(PathPattern, TableName), String> {
    let (files, name) = text.rsplit_once('=').unwrap_or(("*", text));
    Ok((files.parse()?, name.to_owned().try_into()?))
}

impl FolderOptions {
    /// This is the only place where a template's values come from the environment.
    pub fn apply(&self, mut source: SourceSettings, prune: bool) -> anyhow::Result<SourceSettings> {
        for name in &self.env {
            let value = std::env::var(name).with_context(|| format!("--env {name}"))?;
            source.vars.0.entry(name.clone()).or_insert(value);
        }
        Ok(SourceSettings {
            scope: self.scope.clone(),
            include: self.include.clone(),
            exclude: self.exclude.clone(),
            table_names: self.table_names.iter().cloned().collect(),
            target: self.target.clone(),
            namespace: self.namespace.clone(),
            connections: self.connections.iter().cloned().collect(),
            prune,
            ..source
        })
    }
}

/// Of several sources: done in part, unless they all ended alike.
fn overall(statuses: Vec<Status>) -> Status {
    statuses.into_iter().reduce(|all, one| if all == one { all } else { Status::InPart }).unwrap_or(Status::Done)
}

fn importer_by_name() -> impl TypedValueParser<Value = &'static Importer> {
    let names =
        IMPORTERS.iter().map(|importer| PossibleValue::new(importer.format.name).help(importer.format.description));
    PossibleValuesParser::new(names).try_map(|name| Importer::named(&name).ok_or("there is no such format"))
}

impl Import {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        let format = &self.importer.format;
        let flags = self.reading.apply(self.settings(), self.write.prune)?;
        flags.importer()?;
        match self.import(&flags, options) {
            Err(error) if let Some(suggestion) = self.suggestion() => bail!("{error:#}; {suggestion}"),
            // Only as SQL does a file of another kind load in part.
            Ok(Status::InPart) if format.name == SqlFiles::FORMAT.name => {
                if let Some(suggestion) = self.suggestion() {
                    tell("note", &suggestion);
                }
                Ok(Status::InPart)
            }
            outcome => outcome,
        }
    }

    fn import(&self, flags: &SourceSettings, options: &Options) -> anyhow::Result<Status> {
        let Jobs { jobs, left_out } = Jobs::of_flags(flags, &options.locations().read_config()?.sources)?;
        for message in &left_out {
            tell("note", message);
        }
        if jobs.is_empty() {
            bail!("no file is left to import");
        }
        let summary = Session::open(options, self.write)?.run(&jobs)?;
        if options.format == Format::Json {
            print_json(&report::as_json(&summary, self.write.dry_run))?;
        } else {
            print(&report::in_words(&summary, self.importer.format.record, self.write.dry_run))?;
        }
        Ok(if summary.is_whole() { Status::Done } else { Status::InPart })
    }

    fn settings(&self) -> SourceSettings {
        SourceSettings {
            paths: self.paths.clone(),
            dates: self.dates,
            username: self.username.clone(),
            password: self.password.clone(),
            api_token: self.api_token.clone(),
            dbt_project: self.dbt_project.clone(),
            ..self.sql.as_source(self.importer.format.name)
        }
    }

    fn suggestion(&self) -> Option<String> {
        let (format, input) = self.importer.likelier_format(&self.paths)?;
        Some(format!("{} looks like input for `lineage import {}`", input.shown(), format.name))
    }
}
