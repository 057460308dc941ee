//! `lineage import`: its arguments, and what it prints. The work is `lineage_connectors`'s.

mod progress;
mod report;

use std::path::PathBuf;

use anyhow::bail;
use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use lineage_connectors::formats::sql::SqlFiles;
use lineage_connectors::formats::{IMPORTERS, Importer};
use lineage_connectors::input;
use lineage_connectors::runner::{Connector, Run};
use lineage_connectors::sink::ServerSink;
use lineage_connectors::support::DateOrder;
use serde_json::{Value, json};

use self::progress::TerminalProgress;
use super::client::{Capability, Client};
use super::output::tell;
use super::sql::SqlOptions;
use super::{Options, Status, one_of};

#[derive(Args)]
pub struct Import {
    #[arg(value_name = "FORMAT", value_parser = importer_by_name())]
    importer: &'static Importer,
    /// Files, folders, a URL, or - for standard input
    #[arg(required = true, value_name = "PATH|URL")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    sql: SqlOptions,
    /// Tells this import's tasks from those of other imports of the same format
    #[arg(long, default_value = "default")]
    scope: String,
    /// Delete the scope's tasks that this import no longer holds
    #[arg(long)]
    prune: bool,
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
    /// Say what the import would do, and write nothing
    #[arg(long)]
    dry_run: bool,
}

fn importer_by_name() -> impl TypedValueParser<Value = &'static Importer> {
    let names =
        IMPORTERS.iter().map(|importer| PossibleValue::new(importer.format.name).help(importer.format.description));
    PossibleValuesParser::new(names).try_map(|name| Importer::named(&name).ok_or("there is no such format"))
}

impl Import {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        let format = &self.importer.format;
        if self.prune && !format.can_prune {
            bail!("--prune does not apply to {}s, which never list all the tasks there are", format.record);
        }
        match self.import(options) {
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

    fn import(&self, options: &Options) -> anyhow::Result<Status> {
        let format = &self.importer.format;
        let inputs = self.sql.in_encoding(input::find(&self.paths, format.extensions)?);
        // A dry run does not even make the data folder.
        let scratch = self.dry_run.then(tempfile::tempdir).transpose()?;
        let mut options = options.clone();
        if let Some(scratch) = &scratch
            && !options.demo
            && options.url.is_none()
            && options.folder().server_url().is_none()
            && !options.folder().has_store()
        {
            options.data = scratch.path().into();
        }
        let progress = TerminalProgress::new(format.record, &inputs);
        let summary = {
            let client = Client::connect(&options, Capability::Folder)?;
            let mut sink = if self.dry_run { ServerSink::dry_run(&client)? } else { ServerSink::new(&client) };
            let run =
                Run { inputs: &inputs, scope: &self.scope, prune: self.prune, sink: &mut sink, progress: &progress };
            self.importer.import(&self.settings(), run)?
        };
        let errors_shown = progress.finish();
        report::print_warnings(&summary);
        if summary.loaded == 0 {
            let reasons = if errors_shown == summary.not_loaded() { String::new() } else { report::reasons(&summary) };
            bail!("no {} was loaded{reasons}", format.record);
        }
        report::print_summary(&summary, format.record, options.format, self.dry_run)?;
        Ok(if summary.is_whole() { Status::Done } else { Status::InPart })
    }

    /// Each connector takes those that it knows.
    fn settings(&self) -> Value {
        let sql = self.sql.settings();
        json!({
            "dialect": sql.dialect.map(|dialect| dialect.name()),
            "catalog": sql.names.catalog,
            "schema": sql.names.schema,
            "vars": sql.vars,
            "dates": self.dates,
            "username": self.username,
            "password": self.password,
            "api_token": self.api_token,
            "dbt_project": self.dbt_project,
        })
    }

    fn suggestion(&self) -> Option<String> {
        let (format, input) = self.importer.likelier_format(&self.paths)?;
        Some(format!("{} looks like input for `lineage import {}`", input.shown(), format.name))
    }
}
