//! What a scan could not read. It stops a check only if the change brought it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::bail;
use lineage_connectors::formats::sql::SqlFiles;
use lineage_connectors::items::{Item, Redact, Sql, Task};
use lineage_connectors::runner::Connector;
use lineage_connectors::scan::Found;

use super::change::Change;
use super::found::Gap;

/// A larger file is not searched for the names of tables.
const MAX_BYTES: usize = 1 << 20;

pub struct Trouble {
    /// Its paths are from the folder scanned.
    message: String,
    file: Option<PathBuf>,
    extensions: &'static [&'static str],
}

impl Trouble {
    pub fn of(found: &Found, folder: &Path) -> Vec<Self> {
        let messages = found.outcome.as_ref().map_or_else(|error| vec![format!("{error:#}")], |it| it.skipped.clone());
        let real = folder.canonicalize().unwrap_or_default();
        let trouble = |message: String| {
            let message = message.replace(&format!("{}/", real.display()), "");
            let message = message.strip_prefix(&*folder.join("").to_string_lossy()).unwrap_or(&message).to_owned();
            let file = message.split(':').next().map(PathBuf::from).filter(|file| folder.join(file).is_file());
            Self { message, file, extensions: found.importer.format.extensions }
        };
        messages.into_iter().map(trouble).collect()
    }

    fn is_like(&self, other: &Self) -> bool {
        let words = |trouble: &Self| trouble.message.replace(|letter: char| letter.is_ascii_digit(), "");
        if self.file.is_some() { self.file == other.file } else { words(self) == words(other) }
    }

    /// It lies in no one file, or in a project's own, so it may hide any file of its kind.
    fn is_wide(&self) -> bool {
        self.file.as_ref().is_none_or(|file| file.ends_with("dbt_project.yml"))
    }

    fn hides(&self, changed: &Path) -> bool {
        let is_of_kind = changed
            .extension()
            .is_some_and(|own| self.extensions.iter().chain(&["sql"]).any(|it| own.eq_ignore_ascii_case(it)));
        match &self.file {
            Some(file) if self.is_wide() => is_of_kind && file.parent().is_some_and(|it| changed.starts_with(it)),
            Some(file) => file == changed,
            None => is_of_kind,
        }
    }
}

/// Adds to the base of `change` what is needed to tell whether it reaches the old trouble.
pub fn weigh(
    before: &[Trouble],
    after: &[Trouble],
    folder: &Path,
    changed: &BTreeSet<PathBuf>,
    change: &mut Change,
) -> anyhow::Result<()> {
    let origin = SqlFiles::FORMAT.origin("unread");
    let mut unread = Vec::new();
    for trouble in after {
        if !before.iter().any(|old| old.is_like(trouble)) {
            bail!("{}", trouble.message);
        }
        if changed.iter().any(|file| trouble.hides(file)) {
            change.gaps.push(Gap::unread(trouble.message.clone()));
        } else if let Some(file) = &trouble.file
            && let Some(bytes) = std::fs::read(folder.join(file)).ok().filter(|bytes| bytes.len() <= MAX_BYTES)
        {
            // As a statement that is not understood, it is a gap wherever a table that it names loses something.
            let text = lineage_model::decode_unchecked(&bytes, None);
            let text =
                format!("unread {}", Vec::from_iter(BTreeSet::from_iter(lineage_model::words_of(&text))).join(" "));
            let sql = Some(Sql { text, ..Sql::default() });
            unread.push(Item::from(Task { sql, ..Task::named(&origin.name, file.display()) }));
        }
    }
    for old in before.iter().filter(|old| old.is_wide() && !after.iter().any(|new| new.is_like(old))) {
        change.gaps.push(Gap::unread(format!(
            "there is nothing to compare with, since the base has this fault: {}",
            old.message
        )));
    }
    unread.redact();
    change.add(&origin, &unread, true)
}
