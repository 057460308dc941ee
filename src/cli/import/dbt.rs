//! Finding dbt's artifacts, and putting each manifest with its catalog and run results.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::bail;
use indicatif::ProgressBar;
use lineage_connectors::dbt::{self, Artifact, Artifacts};
use lineage_connectors::import::Translation;
use serde::de::DeserializeOwned;

use super::summary::ImportSummary;
use super::{Input, Settings, files, sink};
use crate::cli::client::Client;
use crate::cli::sql::SqlOptions;

pub fn load(client: &Client, inputs: &[Input], settings: &Settings) -> anyhow::Result<ImportSummary> {
    let mut summary = ImportSummary::new("node", &[]);
    let projects = projects(inputs);
    for project in &projects {
        match translate(project, &settings.sql) {
            Ok(translation) => {
                let prune = settings.prune && (projects.len() == 1 || !translation.entries.is_empty());
                sink::send(client, translation, prune, &mut summary)?;
            }
            Err(why) if projects.len() == 1 => return Err(why),
            Err(why) => summary.skip("a project", why),
        }
    }
    Ok(summary)
}

/// The files of each folder that holds a manifest. With only one such folder, all files belong together.
pub fn projects(inputs: &[Input]) -> Vec<Vec<&Input>> {
    let file_name = |input: &Input| input.name.rsplit('/').next().unwrap_or_default().to_owned();
    let wanted: Vec<_> =
        inputs.iter().filter(|input| input.was_named || Artifact::FILES.contains(&&*file_name(input))).collect();
    if wanted.iter().filter(|input| file_name(input) == Artifact::FILES[0]).count() < 2 {
        return vec![wanted];
    }
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for input in wanted {
        folders.entry(input.path().and_then(Path::parent)).or_default().push(input);
    }
    folders.into_values().collect()
}

/// One project. A `manifest.json` that is named alone brings the artifacts beside it.
pub fn translate(inputs: &[&Input], options: &SqlOptions) -> anyhow::Result<Translation> {
    let beside: Vec<PathBuf> = match inputs {
        [only] if only.name == Artifact::FILES[0] => {
            let paths = Artifact::FILES[1..].iter().filter_map(|name| Some(only.path()?.with_file_name(name)));
            paths.filter(|path| path.is_file()).collect()
        }
        _ => Vec::new(),
    };
    let beside = files::find(&beside, &[])?;
    let mut artifacts = Artifacts::default();
    let mut seen = Vec::new();
    let mut errors = Vec::new();
    for input in inputs.iter().copied().chain(&beside) {
        match read(input, &mut artifacts) {
            Ok(kind) if seen.contains(&kind) => {
                bail!("{} is a second artifact of its kind; import one project at a time", input.shown())
            }
            Ok(kind) => seen.push(kind),
            Err(why) => errors.push((input.shown(), why)),
        }
    }
    match errors.first() {
        _ if seen.contains(&Artifact::Manifest) => {}
        Some((file, why)) => bail!("{file}: {why}"),
        None => bail!("there is no manifest.json; `dbt compile` writes one to the project's `target` folder"),
    }
    let mut translation = dbt::translate(&artifacts, options.dialect, options.catalog.as_deref());
    translation.skipped.append(&mut errors);
    Ok(translation)
}

fn read(input: &Input, artifacts: &mut Artifacts) -> Result<Artifact, String> {
    let text = input.read_text(&ProgressBar::hidden()).map_err(|error| error.to_string())?;
    let kind = Artifact::of(&text)?;
    match kind {
        Artifact::Manifest => artifacts.manifest = parse(&text)?,
        Artifact::Catalog => artifacts.catalog = parse(&text)?,
        Artifact::RunResults => artifacts.results = parse(&text)?,
    }
    Ok(kind)
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_str(text.trim_end_matches(['\u{1a}', '\0', '\n'])).map_err(|error| match error.is_eof() {
        true => format!("it is cut short at line {}", error.line()),
        false => format!("it cannot be read: {error}"),
    })
}
