//! Which of a repository's files are of a format.

use super::SourceSettings;
use crate::checkout::Listing;
use crate::formats::{Importer, dbt};
use crate::input::Input;

/// A repository's files.
pub(crate) struct Files {
    pub all: Vec<Input>,
    /// The folders of its dbt projects, each with a final slash.
    of_dbt: Vec<String>,
}

impl Files {
    pub fn of(all: Vec<Input>) -> Self {
        let folders = all.iter().filter(|file| dbt::is_project_file(file)).flat_map(dbt::own_folders);
        Self { of_dbt: folders.map(|folder| format!("{folder}/")).collect(), all }
    }

    pub fn of_format(&self, importer: &Importer) -> Vec<Input> {
        let Some(discovery) = importer.discovery else { return Vec::new() };
        let is_dbts = |file: &Input| {
            file.has_extension(&["sql", "py"]) && self.of_dbt.iter().any(|folder| file.name.starts_with(folder))
        };
        let possible = self.all.iter().filter(|file| file.has_extension(importer.format.extensions) && !is_dbts(file));
        possible.filter(|file| (discovery.recognizes)(file)).cloned().collect()
    }
}

/// The files that a scan of a source's folders would give it.
pub(super) fn files_of(source: &SourceSettings) -> anyhow::Result<Vec<Input>> {
    let importer = source.importer()?;
    anyhow::ensure!(importer.discovery.is_some(), "a scan does not find the format {}", source.format);
    let filter = source.filter();
    let mut inputs = Vec::new();
    for folder in &source.paths {
        let found = Files::of(Listing::of(folder)?.files).of_format(importer);
        inputs.extend(found.into_iter().filter(|file| filter.takes(&file.name)));
    }
    anyhow::ensure!(!inputs.is_empty(), "no file of the format {} is found", source.format);
    Ok(inputs)
}
