//! The rules of `docs/internals/architecture.md` that the compiler does not enforce.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;

use crate::support::repository;

const CRATES: [&str; 6] = ["model", "sql", "net", "core", "api", "connectors"];

/// Each folder directly in `root`, with the others that its code names.
fn imports(root: &Path) -> BTreeMap<String, BTreeSet<String>> {
    let folders = fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path());
    let path = Regex::new(r"[^:A-Za-z_](crate::|(?:super::)+)([a-z_]+)").unwrap();
    let mut imports = BTreeMap::new();
    for folder in folders.filter(|folder| folder.join("mod.rs").exists()) {
        let name = folder.file_name().unwrap().to_str().unwrap().to_owned();
        let mut named = BTreeSet::new();
        for file in walkdir::WalkDir::new(&folder).into_iter().map(|entry| entry.unwrap().into_path()) {
            if file.extension().is_some_and(|extension| extension == "rs") {
                let depth = file.strip_prefix(root).unwrap().iter().count() - usize::from(file.ends_with("mod.rs"));
                let code = fs::read_to_string(&file).unwrap();
                let from_root =
                    path.captures_iter(&code).filter(|it| ["crate::", &"super::".repeat(depth)].contains(&&it[1]));
                named.extend(from_root.map(|found| found[2].to_owned()));
            }
        }
        named.remove(&name);
        imports.insert(name, named);
    }
    imports
}

#[test]
fn no_folders_import_each_other_in_a_circle() {
    let crates = CRATES.map(|name| format!("src/{name}/src"));
    assert!(imports(&repository("src/core/src"))["engine"].contains("plan"));
    for root in crates.iter().map(String::as_str).chain(["src"]) {
        let mut left = imports(&repository(root));
        while let Some(leaf) = left.iter().find(|(_, named)| named.iter().all(|it| !left.contains_key(it))) {
            left.remove(&leaf.0.clone());
        }
        assert!(left.is_empty(), "a circle in {root}: {left:?}");
    }
}

#[test]
fn each_crate_depends_only_on_what_it_may_know() {
    for (name, unknown) in [
        ("model", &["lineage-sql", "lineage-net", "lineage-core", "tokio", "clap"][..]),
        ("sql", &["lineage-net", "lineage-core", "tokio", "clap"]),
        ("core", &["lineage-api", "lineage-connectors", "async-graphql", "axum", "clap"]),
        ("api", &["lineage-connectors", "clap"]),
        ("connectors", &["lineage-core", "lineage-api", "async-graphql", "clap", "indicatif"]),
    ] {
        let manifest = fs::read_to_string(repository(&format!("src/{name}/Cargo.toml"))).unwrap();
        let manifest: toml::Table = manifest.parse().unwrap();
        for dependency in unknown {
            assert!(manifest["dependencies"].get(dependency).is_none(), "{name} depends on {dependency}");
        }
    }
}
