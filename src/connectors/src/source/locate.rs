//! Where the inputs of an import lie.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use lineage_model::into_set;
use regex::Regex;
use xxhash_rust::xxh3::xxh3_64;

use super::{Identity, Location, Repository, SampleFile, git};
use crate::input::Input;

const SAMPLE_FILES: usize = 32;
const SAMPLE_BYTES: u64 = 256 << 10;

/// As in `dashboard_export_20250310T090000.zip` and `columns-2025-03-10.csv`.
static DATE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[-_ .]?20\d\d-?[01]\d-?[0-3]\d([T_ -]?\d\d[-:.]?\d\d([-:.]?\d\d)?Z?)?").expect("it is valid")
});

/// The inputs that lie in one place.
pub struct Place {
    pub location: Location,
    /// The folder, or the file that stands for itself. None for a server or a stream.
    pub path: Option<PathBuf>,
    pub inputs: Vec<Input>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Root {
    /// A folder that was named.
    Folder(PathBuf),
    /// The folder of files that were named singly.
    FilesIn(PathBuf),
    File(PathBuf),
    /// All the files of an export that were named singly.
    Files,
    Address(String),
}

fn root_of(input: &Input, identity: Identity) -> Root {
    if input.url().is_some() {
        return Root::Address(input.name.trim_end_matches('/').to_owned());
    }
    // A pipe's path, such as `/dev/fd/63`, says nothing.
    let is_stream = |path: &&Path| input.was_named && path.exists() && !path.is_file();
    let Some(path) = input.path().filter(|path| !is_stream(path)) else {
        return Root::Address(if input.size().is_some() { "built in" } else { "stdin" }.into());
    };
    let depth = input.name.split('/').filter(|part| !part.is_empty()).count();
    let folder = path.ancestors().nth(depth).unwrap_or(Path::new("")).to_owned();
    match identity {
        _ if !input.was_named => Root::Folder(folder),
        Identity::Folder => Root::FilesIn(folder),
        Identity::Export => Root::Files,
        _ => Root::File(path.to_owned()),
    }
}

/// What decides whether two files are alike.
#[derive(Clone, Copy)]
pub struct Meaning<'a> {
    /// The same content under other settings is other content.
    pub settings: &'a str,
    /// The tables that a file writes.
    pub outputs: &'a dyn Fn(&Input) -> Vec<String>,
}

pub fn places(inputs: Vec<Input>, identity: Identity, meaning: Meaning<'_>) -> Vec<Place> {
    let mut groups: Vec<(Root, Vec<Input>)> = Vec::new();
    let mut positions = HashMap::new();
    for input in inputs {
        let root = root_of(&input, identity);
        let position = *positions.entry(root.clone()).or_insert(groups.len());
        if position == groups.len() {
            groups.push((root, Vec::new()));
        }
        groups[position].1.push(input);
    }
    let mut repositories = HashMap::new();
    let places = groups.into_iter().map(|(root, inputs)| {
        let shallow = matches!(root, Root::FilesIn(_));
        let path = match root {
            Root::Address(address) => {
                return Place { location: Location { address, ..Location::default() }, path: None, inputs };
            }
            Root::Folder(path) | Root::FilesIn(path) | Root::File(path) => Path::new(".").join(path),
            Root::Files => Path::new(".").join(joint_path(&inputs)),
        };
        let mut location = Location { shallow, ..locate(&path, identity, &mut repositories) };
        if !shallow {
            location.sample = sample(&inputs, meaning);
        }
        Place { location, path: Some(path), inputs }
    });
    places.collect()
}

/// One path for several files, as in `exports/a.csv+b.csv`. So one of them alone is never taken for the whole.
fn joint_path(inputs: &[Input]) -> PathBuf {
    const MAX_LENGTH: usize = 60;
    let paths = into_set(inputs.iter().filter_map(Input::path));
    let [first, _, ..] = paths[..] else { return paths.iter().collect() };
    let names = into_set(inputs.iter().map(|input| DATE.replace_all(&input.name, "")));
    let mut joint = names.join("+");
    if joint.len() > MAX_LENGTH {
        joint = format!("{}+{:08x}", names[0], xxh3_64(joint.as_bytes()) as u32);
    }
    let folder = Path::new(".").join(first.with_file_name(""));
    folder.canonicalize().unwrap_or(folder).join(joint)
}

fn with_slashes(path: &Path) -> String {
    let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).filter(|part| part != ".").collect();
    parts.join("/").replacen("//", "/", 1)
}

fn locate(path: &Path, identity: Identity, repositories: &mut HashMap<PathBuf, Repository>) -> Location {
    let mut absolute = path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.to_owned());
    let checkout = git::root_of(&absolute).map(Path::to_owned);
    if let Some(name) = absolute.file_name().map(|name| name.to_string_lossy().into_owned()) {
        let name = name.strip_suffix(".gz").unwrap_or(&name);
        let name = if identity == Identity::Export { DATE.replace_all(name, "") } else { name.into() };
        absolute.set_file_name(if name.is_empty() { "export" } else { &name });
    }
    let repository = checkout.and_then(|root| {
        let path = with_slashes(absolute.strip_prefix(&root).ok()?);
        let repository = repositories.entry(root).or_insert_with_key(|root| git::repository_at(root));
        Some(Repository { path, ..repository.clone() })
    });
    Location { address: with_slashes(&absolute), repository, given_as: with_slashes(path), ..Location::default() }
}

/// The files are chosen by their names alone, so that two copies of a folder choose the same.
fn sample(inputs: &[Input], meaning: Meaning<'_>) -> Vec<SampleFile> {
    let hash = |parts: &[&[u8]]| format!("{:016x}", xxh3_64(&parts.join(&0)));
    let mut chosen: Vec<_> = inputs.iter().collect();
    chosen.sort_by_cached_key(|input| xxh3_64(input.name.as_bytes()));
    let hashes = chosen.into_iter().take(SAMPLE_FILES).filter_map(|input| {
        let mut start = Vec::new();
        File::open(input.path().filter(|path| path.is_file())?)
            .ok()?
            .take(SAMPLE_BYTES)
            .read_to_end(&mut start)
            .ok()?;
        // A checkout on Windows has other line ends.
        start.retain(|byte| *byte != b'\r');
        let outputs = if input.size()? <= SAMPLE_BYTES { into_set((meaning.outputs)(input)) } else { Vec::new() };
        Some(SampleFile {
            name: hash(&[input.name.as_bytes()]),
            content: hash(&[meaning.settings.as_bytes(), &start]),
            outputs: (!outputs.is_empty()).then(|| hash(&[meaning.settings.as_bytes(), outputs.join(" ").as_bytes()])),
        })
    });
    hashes.collect()
}
