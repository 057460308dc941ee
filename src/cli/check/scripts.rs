//! SQL files as the tasks that they would replace.
//!
//! A file in a known source has the name that an import would give it. Elsewhere, as in a folder of changed files, it
//! is the task whose name is the longest ending of its path.

use std::collections::HashMap;
use std::path::{Component, Path};

use anyhow::{Context, bail};
use lineage_connectors::formats::sql::SqlFiles;
use lineage_connectors::input::Input;
use lineage_connectors::items::{Item, Redact, TaskRef};
use lineage_connectors::job::Job;
use lineage_connectors::runner::Connector;
use lineage_connectors::sink::{ServerSink, Sink};
use lineage_connectors::source::{Identity, Meaning, Place, Source, places};
use lineage_model::{DEFAULT_SCOPE, Origin, into_set, quoted};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::change::Change;
use super::found::Gap;
use crate::cli::client::Client;
use crate::cli::graphql::operation;

operation!(SourceNames, "src/cli/check/scripts.graphql");

/// So that a request stays within the server's limit on its size.
const TASKS_PER_REQUEST: usize = 100;

/// With `prunes`, the files are all of one source, which is the origin.
pub fn read(client: &Client, jobs: &[Job], prunes: bool, change: &mut Change) -> anyhow::Result<(Origin, Vec<Item>)> {
    let mut namer = Namer { client, sources: None };
    let mut items = Vec::new();
    let mut files = HashMap::new();
    let mut sources = Vec::new();
    for job in jobs {
        let files_of_job = SqlFiles::deserialize(job.settings.for_connector())?;
        let meaning = Meaning { settings: &job.settings.meaning(), outputs: &|input| files_of_job.outputs_of(input) };
        for place in places(job.inputs.clone(), Identity::Folder, meaning) {
            let known = namer.source_of(job, &place)?;
            let in_source = |input: &Input| {
                known.as_ref().map(|(source, prefix)| TaskRef {
                    namespace: source.clone(),
                    name: format!("{prefix}{}", input.name),
                })
            };
            let existing = into_set(namer.existing(&place.inputs.iter().filter_map(in_source).collect::<Vec<_>>())?);
            for input in &place.inputs {
                let task = match in_source(input) {
                    Some(task) if existing.binary_search(&task).is_ok() => Some(task),
                    own => namer.by_ending(job, input, own.is_some())?.or(own),
                };
                let is_known = task.as_ref().is_some_and(|task| {
                    in_source(input).as_ref() != Some(task) || existing.binary_search(task).is_ok()
                });
                // No import takes a file of which nothing is understood, so it may have been so all along.
                if !is_known
                    && !input.was_named
                    && let Some(why) = files_of_job.why_unreadable(input)
                {
                    change.gaps.push(Gap::unread(why));
                    continue;
                }
                sources.extend(task.iter().map(|task| task.namespace.clone()));
                let task = task.unwrap_or_else(|| new_task(job, input));
                change
                    .files
                    .extend(input.path().map(|path| (task.clone(), path.strip_prefix(".").unwrap_or(path).into())));
                let mut input = input.clone();
                input.name.clone_from(&task.name);
                let tasks = files_of_job.tasks_of(&input, &task, &mut ServerSink::new(client));
                let tasks = tasks.with_context(|| format!("cannot read {}", input.shown()))?;
                // A pipe whose writer failed must not pass for a safe change.
                if input.path().is_none()
                    && tasks.iter().flat_map(|task| &task.sql).all(|sql| sql.text.trim().is_empty())
                {
                    bail!("standard input is empty, so there is nothing to check");
                }
                if let Some(other) = files.insert(task.clone(), input.shown()) {
                    bail!("{other} and {} would both be the task {}", input.shown(), quoted(&task.name));
                }
                items.extend(tasks.into_iter().map(Item::from));
            }
        }
    }
    items.redact();
    let origin = match &into_set(sources)[..] {
        [first, second, ..] if prunes => {
            bail!("--prune is for one source at a time, and these files are of {first} and {second}")
        }
        [first, ..] => Origin::new(first, SqlFiles::FORMAT.role),
        [] => SqlFiles::FORMAT.origin(jobs.first().and_then(|job| job.settings.own_scope()).unwrap_or(DEFAULT_SCOPE)),
    };
    Ok((origin, items))
}

/// It is named by its path as that was given.
fn new_task(job: &Job, input: &Input) -> TaskRef {
    let origin = SqlFiles::FORMAT.origin(job.settings.own_scope().unwrap_or(DEFAULT_SCOPE));
    TaskRef {
        namespace: origin.name.to_string(),
        name: input.path().map_or_else(|| input.name.clone(), |path| parts(path).join("/")),
    }
}

fn parts(path: &Path) -> Vec<String> {
    let path = if path.extension().is_some_and(|end| end == "gz") { path.with_extension("") } else { path.to_owned() };
    let parts = path.components().filter(|part| matches!(part, Component::Normal(_)));
    parts.map(|part| part.as_os_str().to_string_lossy().into()).collect()
}

struct Namer<'a> {
    client: &'a Client,
    /// The sources of SQL files, each with whether it has a scope, once they are needed.
    sources: Option<Vec<(String, bool)>>,
}

impl Namer<'_> {
    /// The source that a place lies in, and the way from its folder.
    fn source_of(&self, job: &Job, place: &Place) -> anyhow::Result<Option<(String, String)>> {
        let scope = job.settings.own_scope();
        if scope.is_some() && !job.is_in_place {
            return Ok(None);
        }
        let source = Source {
            format: SqlFiles::FORMAT.name,
            scope: scope.map(String::from),
            takes_over: job.is_in_place,
            locations: vec![place.location.clone()],
            tasks_are_files: true,
            project: None,
        };
        let known = ServerSink::new(self.client).find_source(&source)?.filter(|known| !known.is_default());
        Ok(known.map(|known| (known.name, known.prefixes.concat())))
    }

    /// Those to look in first, and those to look in if none of them has the file.
    fn candidates(&mut self, job: &Job) -> anyhow::Result<[Vec<String>; 2]> {
        let name = |scope| SqlFiles::FORMAT.origin(scope).name.to_string();
        let own = job.settings.own_scope().map(name);
        if own.is_some() && !job.settings.is_configured() {
            return Ok([Vec::from_iter(own), Vec::new()]);
        }
        if self.sources.is_none() {
            let all = self.client.run::<SourceNames>(source_names::Variables)?.sources;
            let of_sql = all.into_iter().filter(|source| source.format == SqlFiles::FORMAT.name);
            self.sources = Some(of_sql.map(|source| (source.name, source.scoped)).collect());
        }
        let is_likely = |(source, is_scoped): &&(String, bool)| {
            !is_scoped || *source == name(DEFAULT_SCOPE) || Some(source) == own.as_ref()
        };
        let (likely, others): (Vec<_>, Vec<_>) = self.sources.iter().flatten().partition(is_likely);
        Ok([likely, others].map(|sources| sources.into_iter().map(|(source, _)| source.clone()).collect()))
    }

    /// None for a new file. One that `has_source` may still be a task of a folder within that, or of no known folder.
    fn by_ending(&mut self, job: &Job, input: &Input, has_source: bool) -> anyhow::Result<Option<TaskRef>> {
        let whole = match input.path() {
            Some(path) => parts(&std::path::absolute(path)?),
            None => vec![input.name.clone()],
        };
        // `hr/load.sql` is the `load.sql` of the source that is named after its folder.
        let is_named_alike = |task: &TaskRef| {
            let folder = whole.iter().rev().nth(task.name.split('/').count());
            task.namespace.rsplit([':', '/']).next() == folder.map(String::as_str)
        };
        let default = SqlFiles::FORMAT.origin(DEFAULT_SCOPE).name;
        let mut found = Vec::new();
        for sources in self.candidates(job)? {
            let endings = (0..whole.len()).map(|start| whole[start..].join("/"));
            let tasks = endings.flat_map(|name| {
                sources.iter().map(move |source| TaskRef { namespace: source.clone(), name: name.clone() })
            });
            let tasks = tasks.filter(|task| !has_source || *task.namespace == *default || is_named_alike(task));
            if found.is_empty() {
                found = self.existing(&tasks.collect::<Vec<_>>())?;
            }
        }
        let Some(name) = found.first().map(|longest| longest.name.clone()) else { return Ok(None) };
        found.retain(|task| task.name == name);
        if found.iter().any(is_named_alike) {
            found.retain(is_named_alike);
        }
        if let [first, second, ..] = &found[..] {
            let scope = first.namespace.split_once(':').unwrap_or_default().1;
            bail!(
                "{} could be the task {} of {} or of {}; say which, as with --scope {scope}",
                input.shown(),
                quoted(&name),
                first.namespace,
                second.namespace
            );
        }
        Ok(found.pop())
    }

    /// One request asks for many tasks, so its document cannot be written in advance.
    fn existing(&self, tasks: &[TaskRef]) -> anyhow::Result<Vec<TaskRef>> {
        let mut found = Vec::new();
        for tasks in tasks.chunks(TASKS_PER_REQUEST) {
            let fields = tasks.iter().enumerate().map(|(position, task)| {
                format!(
                    "t{position}: task(namespace: {}, name: {}) {{ name }} ",
                    json!(task.namespace),
                    json!(task.name)
                )
            });
            let document = format!("{{ {} }}", fields.collect::<String>());
            let known: HashMap<String, Option<IgnoredAny>> = self.client.graphql(&json!({ "query": document }))?;
            let exists = |position: &usize| matches!(known.get(&format!("t{position}")), Some(Some(_)));
            found.extend((0..tasks.len()).filter(exists).map(|position| tasks[position].clone()));
        }
        Ok(found)
    }
}
