//! Choosing a dialect for each folder of SQL files.

use std::collections::BTreeMap;

use lineage_model::Dialect;

use crate::input::Input;
use crate::job::SourceSettings;
use crate::support::PathPattern;
use crate::support::dialects::{Evidence, configured_beside, that_parses};

/// So many of a folder's own files are looked at.
const SAMPLE: usize = 30;
/// Parsing in every dialect is dear.
const PARSED_SAMPLE: usize = 3;

#[derive(Default)]
struct Folder<'a> {
    files: Vec<&'a Input>,
    /// Of its files and of all below it.
    evidence: Evidence,
    /// The part of that which is in their text.
    in_text: Evidence,
    /// Of a file in or below it, with how deep that lies.
    some_file: Option<(&'a Input, usize)>,
}

/// By the path of each folder of SQL files.
pub type Dialects = BTreeMap<String, Dialect>;

/// Sets the dialect, and those of the folders that differ. Gives a sentence for each. What is `chosen` already stays.
pub fn choose(inputs: &[Input], settings: &mut SourceSettings, chosen: &mut Dialects) -> Vec<String> {
    let mut notes = Vec::new();
    // A folder comes before those in it. Once a setting names the dialect, it takes more to change it.
    let mut settled: Vec<&str> = Vec::new();
    for (path, folder) in &folders(inputs) {
        let outer = (!path.is_empty()).then(|| chosen[path.rsplit_once('/').map_or("", |(outer, _)| outer)]);
        let is_settled = settled.iter().any(|outer| outer.is_empty() || path.starts_with(&format!("{outer}/")));
        let (dialect, why) = match folder.configured() {
            Some((dialect, file)) => {
                settled.push(path);
                (dialect, format!("as {file} says"))
            }
            None if is_settled => folder.by_its_name(path, outer.unwrap_or(Dialect::Generic)),
            None => folder.judged(outer),
        };
        let dialect = *chosen.entry(path.to_string()).or_insert(dialect);
        if outer.is_none() {
            settings.dialect = Some(dialect);
            notes.push(format!("The SQL is read as {}, {why}; --dialect chooses another", dialect.name()));
        } else if outer != Some(dialect) {
            settings.file_dialects.insert(PathPattern::exactly(path), dialect);
            notes.push(format!("{path}/ is read as {}, {why}", dialect.name()));
        }
    }
    notes
}

fn folders(inputs: &[Input]) -> BTreeMap<&str, Folder<'_>> {
    let mut folders = BTreeMap::<_, Folder<'_>>::new();
    for input in inputs {
        let paths = input.name.rmatch_indices('/').map(|(at, _)| &input.name[..at]).chain([""]);
        let own = folders.entry(paths.clone().next().unwrap_or_default()).or_default();
        if own.files.len() == SAMPLE {
            continue;
        }
        own.files.push(input);
        let in_text = Evidence::in_text(&input.start().unwrap_or_default());
        let mut evidence = Evidence::in_path(&input.name);
        evidence += in_text;
        for (depth, path) in paths.enumerate() {
            let folder = folders.entry(path).or_default();
            folder.evidence += evidence;
            folder.in_text += in_text;
            folder.some_file.get_or_insert((input, depth));
        }
    }
    folders
}

impl Folder<'_> {
    fn configured(&self) -> Option<(Dialect, String)> {
        let (file, depth) = self.some_file?;
        configured_beside(file, &"../".repeat(depth))
    }

    /// A folder such as `postgres/` may only be named after where its data comes from, so its files must agree.
    fn by_its_name(&self, path: &str, outer: Dialect) -> (Dialect, String) {
        let named = Evidence::in_path(&format!("{path}/")).likeliest();
        let agreed = named.filter(|named| self.in_text.weight(*named) > self.in_text.weight(outer));
        (agreed.unwrap_or(outer), "as its name and its files show".into())
    }

    /// It keeps the dialect of the folder around it, unless its files clearly speak for another.
    fn judged(&self, outer: Option<Dialect>) -> (Dialect, String) {
        let weight = |dialect| self.evidence.weight(dialect);
        let is_clear = |own: &Dialect| outer.is_none_or(|outer| weight(*own) > 2 * weight(outer) + 1);
        if let Some(dialect) = self.evidence.likeliest().filter(is_clear) {
            return (dialect, "which its files look like".into());
        }
        let assumed = outer.unwrap_or(Dialect::Generic);
        if weight(assumed) > 0 {
            return (assumed, String::new());
        }
        let short = self.files.iter().filter(|file| file.size().is_some_and(|size| size < 64 << 10));
        let scripts: Vec<_> = short.take(PARSED_SAMPLE).filter_map(|file| file.read_text(|_| ()).ok()).collect();
        match that_parses(&scripts, assumed) {
            dialect if dialect == assumed => (assumed, "as nothing in it is of one dialect".into()),
            dialect => (dialect, "which its files parse as".into()),
        }
    }
}
