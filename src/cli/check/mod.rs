//! `lineage check`: sends changed SQL files, or a dbt build, as one change, and prints what it would break.

mod outcome;

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, bail};
use clap::Args;
use lineage_connectors::formats::dbt::Dbt;
use lineage_connectors::formats::sql::SqlFiles;
use lineage_connectors::input::{Input, find};
use lineage_connectors::items::{GraphImport, Item, Redact, Task};
use lineage_connectors::runner::{Connector, NoProgress, Run};
use lineage_connectors::sink::ListSink;
use lineage_model::{Origin, into_set, quoted};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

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
    /// The scope that the files were imported under
    #[arg(long, default_value = "default")]
    scope: String,
    /// The paths hold all the scope's files, so the others count as deleted; always so for a dbt build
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
        let (origin, items) = if is_dbt { self.dbt_build()? } else { self.scripts(&client)? };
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

    fn dbt_build(&self) -> anyhow::Result<(Origin, Vec<Item>)> {
        let inputs = self.sql.in_encoding(find(&self.paths, Dbt::FORMAT.extensions)?);
        let dbt = Dbt { dialect: self.sql.dialect, catalog: self.sql.catalog.clone() };
        if dbt.projects(&inputs).len() > 1 {
            bail!("there are several dbt projects; check one at a time");
        }
        let mut sink = ListSink::default();
        let run = Run { inputs: &inputs, scope: &self.scope, prune: false, sink: &mut sink, progress: &NoProgress };
        let summary = run.import(&dbt)?;
        // What is left out would look deleted, or hide a break.
        if let Some(skipped) = summary.skipped.first() {
            bail!("{skipped}");
        }
        for warning in &summary.warnings {
            tell("warning", warning);
        }
        let origin = summary.origins.into_iter().next().context("there is no dbt project")?;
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

    fn scripts(&self, client: &Client) -> anyhow::Result<(Origin, Vec<Item>)> {
        let origin = SqlFiles::FORMAT.origin(&self.scope);
        let settings = self.sql.settings();
        let mut items = Vec::new();
        let mut names = HashMap::new();
        for input in self.sql.in_encoding(find(&self.paths, SqlFiles::FORMAT.extensions)?) {
            let script =
                settings.read_script(&input, |_| ()).with_context(|| format!("cannot read {}", input.shown()))?;
            // A pipe whose writer failed must not pass for a safe change.
            if input.path().is_none() && script.trim().is_empty() {
                bail!("standard input is empty, so there is nothing to check");
            }
            let name = task_name(client, &origin.name, &input)?;
            if let Some(other) = names.insert(name.clone(), input.shown()) {
                bail!("{other} and {} would both be the task {}", input.shown(), quoted(&name));
            }
            let sql = settings.script(script);
            items.push(Task { sql: Some(sql), ..Task::named(&origin.name, name) }.into());
        }
        items.redact();
        Ok((origin, items))
    }
}

fn is_dbt_build(path: &Path) -> bool {
    let is_manifest = [".json", ".json.gz"].iter().any(|end| path.to_string_lossy().ends_with(end));
    is_manifest || ["manifest.json", "manifest.json.gz", "dbt_project.yml"].iter().any(|name| path.join(name).exists())
}

/// An import names a task by its path from the folder imported, which the file alone does not tell. So this takes
/// the longest ending of the path that is a task's name; for a new file, its path as it was given.
fn task_name(client: &Client, namespace: &str, input: &Input) -> anyhow::Result<String> {
    let Some(path) = input.path() else { return Ok(input.name.clone()) };
    let path = &if path.extension().is_some_and(|end| end == "gz") { path.with_extension("") } else { path.to_owned() };
    let parts = |path: &Path| -> Vec<String> {
        let parts = path.components().filter(|part| matches!(part, Component::Normal(_)));
        parts.map(|part| part.as_os_str().to_string_lossy().into()).collect()
    };
    let whole = parts(&std::path::absolute(path)?);
    let endings: Vec<_> = (0..whole.len()).map(|start| whole[start..].join("/")).collect();
    let fields = endings.iter().enumerate().map(|(place, name)| {
        format!("t{place}: task(namespace: {}, name: {}) {{ name }} ", json!(namespace), json!(name))
    });
    // One request asks for every ending, so its document cannot be written in advance.
    let document = format!("{{ {} }}", fields.collect::<String>());
    let known: HashMap<String, Option<IgnoredAny>> = client.graphql(&json!({ "query": document }))?;
    let found = (0..endings.len()).find(|place| matches!(known.get(&format!("t{place}")), Some(Some(_))));
    Ok(found.map_or_else(|| parts(path).join("/"), |place| endings[place].clone()))
}

fn input(origin: &Origin, items: &[Item], prunes: bool) -> anyhow::Result<Value> {
    let definitions = items.iter().filter(|item| !matches!(item, Item::Run(_) | Item::Usage(_)));
    let input = GraphImport::new(origin, definitions);
    let tasks: Vec<_> = items.iter().flat_map(Item::tasks).collect();
    Ok(serde_json::to_value(if prunes { input.pruning_to(&tasks, None) } else { input })?)
}
