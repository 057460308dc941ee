//! `lineage check`: sends changed SQL files, or a dbt build, as one change, and prints what it would break.

mod outcome;
mod scripts;

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use clap::Args;
use lineage_connectors::formats::dbt::Dbt;
use lineage_connectors::formats::sql::SqlFiles;
use lineage_connectors::items::{GraphImport, Item};
use lineage_connectors::job::{Job, Jobs, SourceSettings};
use lineage_connectors::runner::{Connector, NoProgress};
use lineage_connectors::sink::ListSink;
use lineage_model::{Origin, into_set};
use serde_json::Value;

use super::client::{Capability, Client};
use super::graphql::operation;
use super::output::{Format, print_json, tell};
use super::sql::SqlOptions;
use super::{Options, Status, print};

operation!(
    CheckChange,
    "src/cli/check/check.graphql",
    variable_types("serde_json::Value"),
    extern_enums("AssetKind", "BreakKind", "CheckEffectKind", "TaskKind", "Verdict")
);

// These are printed as the server spells them.
type AssetKind = String;
type BreakKind = String;
type CheckEffectKind = String;
type TaskKind = String;
type Verdict = String;

#[derive(Args)]
pub struct Check {
    /// SQL files or folders, a dbt target folder or manifest.json, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    sql: SqlOptions,
    /// The scope that the files were imported under [default: the source that they lie in]
    #[arg(long)]
    scope: Option<String>,
    /// The paths hold all the source's files, so the others count as deleted; always so for a dbt build
    #[arg(long)]
    prune: bool,
    /// The most rows of each section
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: u16,
}

impl Check {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        options.format.require(&[Format::Table, Format::Markdown, Format::Json, Format::Csv])?;
        let client = Client::connect(options, Capability::Data)?;
        let is_dbt = self.paths.iter().any(|path| is_dbt_build(path));
        let jobs = self.jobs(if is_dbt { Dbt::FORMAT.name } else { SqlFiles::FORMAT.name }, options)?;
        let (origin, items) =
            if is_dbt { dbt_build(&client, &jobs)? } else { scripts::read(&client, &jobs, self.prune)? };
        let input = input(&origin, &items, self.prune || is_dbt)?;
        let found = client.run::<CheckChange>(check_change::Variables { input, first: self.limit.into() })?.check;
        match options.format {
            Format::Json => print_json(&serde_json::to_value(&found)?),
            Format::Csv => outcome::breaks(&found).print(Format::Csv),
            format => print(&outcome::written(&found, format == Format::Markdown)),
        }?;
        Ok(match found.verdict.as_str() {
            "SAFE" => Status::Done,
            "BREAKING" => Status::Finding,
            _ => Status::InPart,
        })
    }

    /// Files that lie in no configured source take the settings of the only one of their format, if there is just one.
    fn jobs(&self, format: &str, options: &Options) -> anyhow::Result<Vec<Job>> {
        let sources = options.locations().read_config()?.sources;
        let flags =
            SourceSettings { paths: self.paths.clone(), scope: self.scope.clone(), ..self.sql.as_source(format) };
        let Jobs { jobs, left_out } = Jobs::of_flags(&flags, &sources)?;
        for message in &left_out {
            tell("note", message);
        }
        let of_format: Vec<_> = sources.iter().filter(|source| source.format == format).collect();
        let complete = |job: Job| match of_format[..] {
            [only] if self.scope.is_none() && !job.settings.is_configured() => job.with_settings_of(only),
            _ => Ok(job),
        };
        jobs.into_iter().map(complete).collect()
    }
}

fn dbt_build(client: &Client, jobs: &[Job]) -> anyhow::Result<(Origin, Vec<Item>)> {
    let mut sink = ListSink::beside(client);
    for job in jobs {
        let summary = job.run(false, &mut sink, &NoProgress)?;
        // What is left out would look deleted, or hide a break.
        if let Some(skipped) = summary.skipped.first() {
            bail!("{skipped}");
        }
        for warning in &summary.warnings {
            tell("warning", warning);
        }
    }
    if sink.origins().count() > 1 {
        bail!("there are several dbt projects; check one at a time");
    }
    let origin = sink.origins().next().context("there is no dbt project")?.clone();
    let mut items = sink.into_items();
    // A model's columns follow from its new SQL. catalog.json may be older than that.
    let models = into_set(items.iter().filter_map(|item| match item {
        Item::Task(task) => task.sql.as_ref()?.output.clone(),
        _ => None,
    }));
    for item in &mut items {
        if let Item::Asset(asset) = item
            && asset.columns_complete
            && models.binary_search(&asset.name).is_ok()
        {
            asset.columns = None;
            asset.columns_complete = false;
        }
    }
    Ok((origin, items))
}

fn is_dbt_build(path: &Path) -> bool {
    let is_manifest = [".json", ".json.gz"].iter().any(|end| path.to_string_lossy().ends_with(end));
    is_manifest || ["manifest.json", "manifest.json.gz", "dbt_project.yml"].iter().any(|name| path.join(name).exists())
}

fn input(origin: &Origin, items: &[Item], prunes: bool) -> anyhow::Result<Value> {
    let definitions = items.iter().filter(|item| !matches!(item, Item::Run(_) | Item::Usage(_) | Item::TaskRef(_)));
    let input = GraphImport::new(origin, definitions);
    let tasks: Vec<_> = items.iter().flat_map(Item::tasks).collect();
    Ok(serde_json::to_value(if prunes { input.pruning_to(&tasks) } else { input })?)
}
