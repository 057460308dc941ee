//! What a scan found, as `[[source]]` entries.

use std::path::{Component, Path, PathBuf};

use toml::{Table, Value};

use super::Found;
use crate::input::name_of;
use crate::job::{SourceSettings, address};
use crate::runner::Summary;
use crate::source::Identity;
use crate::support::PathPattern;

/// For each source that loaded something and is not configured yet, for a configuration in this folder.
pub fn entries(found: &[Found], configured: &[SourceSettings], folder: &Path) -> Vec<String> {
    let new = found.iter().filter(|found| !found.settings.is_configured());
    let loaded = new.filter_map(|found| Some((found, found.outcome.as_ref().ok().filter(|it| it.loaded > 0)?)));
    let entries = loaded.map(|(found, summary)| {
        let format = found.importer.format.name;
        let mut names = [format.to_owned()].into_iter().chain((2..).map(|number| format!("{format}-{number}")));
        let name = names.find(|name| configured.iter().all(|source| source.name != *name)).unwrap_or_default();
        let lines = settings(found, summary, name, folder).into_iter().map(|(key, value)| format!("{key} = {value}\n"));
        format!("[[source]]\n{}", lines.collect::<String>())
    });
    entries.collect()
}

fn settings(found: &Found, summary: &Summary, name: String, folder: &Path) -> Vec<(&'static str, Value)> {
    let source = &found.settings;
    let text = |text: &Option<String>| text.clone().map(Value::from);
    let list = |items: Vec<String>| (!items.is_empty()).then(|| items.into());
    let patterns = |patterns: &[PathPattern]| list(patterns.iter().map(|it| it.as_str().into()).collect());
    let table = |entries: Vec<(&str, &str)>| {
        let entries = entries.into_iter().map(|(key, value)| (key.to_owned(), value.into()));
        Some(entries.collect::<Table>()).filter(|table| !table.is_empty()).map(Value::from)
    };
    // Under the name that it has in the graph, none of its tasks moves.
    let scope = match &summary.imports[..] {
        [only] if found.importer.format.identity != Identity::Project => {
            only.source.split_once(':').map(|it| it.1.into())
        }
        _ => source.scope.clone(),
    };
    let inferred = summary.table_names.iter().map(|(files, name)| (files.as_str(), name.as_str()));
    let given = source.table_names.iter().map(|(files, name)| (files.as_str(), name.as_str()));
    let all = [
        ("name", Some(name.into())),
        ("format", Some(source.format.as_str().into())),
        ("paths", list(source.paths.iter().map(|path| way_from(folder, path)).collect())),
        ("scan", Some(true.into())),
        ("scope", text(&scope)),
        ("include", patterns(&source.include)),
        ("exclude", patterns(&source.exclude)),
        ("prune", source.prune.then(|| true.into())),
        ("dialect", source.dialect.map(|dialect| dialect.name().into())),
        ("file_dialects", table(source.file_dialects.iter().map(|(files, it)| (files.as_str(), it.name())).collect())),
        ("catalog", text(&source.catalog)),
        ("schema", text(&source.schema)),
        ("vars", table(source.vars.0.iter().map(|(name, value)| (&**name, &**value)).collect())),
        ("table_names", table(inferred.chain(given).filter(|_| source.format == "sql").collect())),
        ("target", text(&source.target)),
        ("namespace", text(&source.namespace).filter(|_| source.format == "airflow")),
        ("connections", Value::try_from(&source.connections).ok().filter(|_| !source.connections.is_empty())),
        ("encoding", source.encoding.and_then(|encoding| Value::try_from(encoding).ok())),
    ];
    all.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

fn way_from(folder: &Path, to: &Path) -> String {
    let [from, to] = [folder, to].map(address);
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    let way = name_of(&up.chain(to.components().skip(shared)).collect::<PathBuf>());
    if way.is_empty() { ".".into() } else { way }
}
