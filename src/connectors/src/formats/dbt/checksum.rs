//! What tells whether a model has changed. It is the same from a manifest and from the project's files.

use std::collections::BTreeSet;

use lineage_model::words_of;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::Xxh3;

use super::artifacts::{Macro, Manifest, Node};

/// The project's own macros by name. One for an adapter, such as `postgres__cents`, counts as `cents` too.
pub struct Checksums<'a>(FxHashMap<&'a str, Vec<&'a Macro>>);

impl<'a> Checksums<'a> {
    pub fn of(manifest: &'a Manifest, project: &str) -> Self {
        let mut macros = FxHashMap::<_, Vec<_>>::default();
        // Tests and materializations are kept as macros too.
        let is_plain = |it: &Macro| words_of(&it.macro_sql).next() == Some("macro");
        for own in manifest.macros.values().filter(|it| it.package_name == project && is_plain(it)) {
            let general = own.name.split_once("__").map(|(_, name)| name);
            for name in general.into_iter().chain([own.name.as_str()]) {
                macros.entry(name).or_default().push(own);
            }
        }
        Self(macros)
    }

    /// Of a model's or a snapshot's code and of the macros that it names, whatever their layout.
    pub fn of_node(&self, node: &'a Node) -> Option<String> {
        if !matches!(&*node.resource_type, "model" | "snapshot") || node.language == "python" {
            return None;
        }
        let Some(code) = [&node.raw_code, &node.raw_sql].into_iter().find(|code| !code.is_empty()) else {
            return node.checksum["checksum"].as_str().filter(|checksum| !checksum.is_empty()).map(String::from);
        };
        let mut reached = BTreeSet::new();
        let mut open = vec![code];
        while let Some(code) = open.pop().filter(|_| !self.0.is_empty()) {
            let named = words_of(code).filter_map(|word| self.0.get(word)).flatten().map(|it| &it.macro_sql);
            open.extend(named.filter(|code| reached.insert(code.trim())));
        }
        let mut hash = Xxh3::new();
        for piece in [code.as_str()].into_iter().chain(reached).flat_map(str::split_whitespace) {
            hash.update(piece.as_bytes());
            hash.update(b" ");
        }
        Some(format!("{:032x}", hash.digest128()))
    }
}
