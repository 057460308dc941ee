//! `lineage check`: sends changed SQL files, or a dbt build, as one change, and prints what it would break.

mod outcome;

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, bail};
use clap::Args;
use indicatif::ProgressBar;
use lineage_connectors::import::{Item, Member, Sql, Task, Translation, graph_import};
use lineage_model::{into_set, quoted};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::client::{Capability, Client};
use super::graphql::operation;
use super::import::{Importer, Input, dbt, find};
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
        let translation = if is_dbt { self.dbt_build()? } else { self.scripts(&client)? };
        let input = input(&translation, self.prune || is_dbt)?;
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

    fn dbt_build(&self) -> anyhow::Result<Translation> {
        let inputs = find(&self.paths, Importer::Dbt.extensions())?;
        let [project] = &dbt::projects(&inputs)[..] else {
            bail!("there are several dbt projects; check one at a time")
        };
        let mut translation = dbt::translate(project, &self.sql)?;
        // What is left out would look deleted, or hide a break.
        if let Some((place, why)) = translation.skipped.first() {
            bail!("{place}: {why}");
        }
        for warning in translation.warnings.iter() {
            tell("warning", warning);
        }
        // A model's columns follow from its new SQL. catalog.json may be older than that.
        let models = into_set(translation.entries.iter().filter_map(|entry| match &entry.item {
            Item::Task(task) => task.sql.as_ref()?.output.clone(),
            _ => None,
        }));
        for entry in &mut translation.entries {
            if let Item::Asset(asset) = &mut entry.item
                && asset.columns_complete
                && models.binary_search(&asset.name).is_ok()
            {
                (asset.columns, asset.columns_complete) = (None, false);
            }
        }
        Ok(translation)
    }

    fn scripts(&self, client: &Client) -> anyhow::Result<Translation> {
        let origin = format!("sql:{}", self.scope);
        let mut translation = Translation::new(origin.clone());
        let mut names = HashMap::new();
        for input in find(&self.paths, Importer::Sql.extensions())? {
            let script =
                input.read_text(&ProgressBar::hidden()).with_context(|| format!("cannot read {}", input.shown()))?;
            // A pipe whose writer failed must not pass for a safe change.
            if input.path().is_none() && script.trim().is_empty() {
                bail!("standard input is empty, so there is nothing to check");
            }
            let name = task_name(client, &origin, &input)?;
            if let Some(other) = names.insert(name.clone(), input.shown()) {
                bail!("{other} and {} would both be the task {}", input.shown(), quoted(&name));
            }
            let SqlOptions { catalog, schema, .. } = self.sql.clone();
            let text = self.sql.fill_in(&script);
            let dialect = Some(Member(self.sql.dialect()));
            let sql = Sql { text, dialect, catalog, schema, ..Sql::default() };
            translation.add(input.shown(), 1, Task { sql: Some(sql), ..Task::named(&origin, name) });
        }
        Ok(translation)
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

fn input(translation: &Translation, prunes: bool) -> anyhow::Result<Value> {
    let items = || translation.entries.iter().map(|entry| &entry.item);
    let definitions = items().filter(|item| !matches!(item, Item::Run(_) | Item::Usage(_)));
    let mut input = serde_json::to_value(graph_import(&translation.origin, definitions))?;
    if prunes {
        let tasks = items().flat_map(|item| match item {
            Item::Task(task) => task.parent.iter().cloned().chain([task.reference()]).collect(),
            Item::Run(run) => vec![run.task.clone()],
            _ => Vec::new(),
        });
        input["pruneTo"] = json!(tasks.collect::<Vec<_>>());
    }
    Ok(input)
}
