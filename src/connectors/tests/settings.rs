//! A task's `settings` change with what decides its values, and with nothing else.
//!
//! Each case in `fixtures/connectors/settings.toml` is a file in two versions: `«before¦after»` marks what differs.

use std::collections::BTreeMap;
use std::fs;

use lineage_connectors::items::Item;
use lineage_connectors::job::{Job, SourceSettings};
use lineage_connectors::runner::NoProgress;
use lineage_connectors::sink::ListSink;
use regex::Regex;
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
struct Group {
    format: String,
    /// Each case takes the place of `CASE` in these.
    files: BTreeMap<String, String>,
    differ: Vec<String>,
    same: Vec<String>,
}

/// No line may hold this, though cases and a variable do.
const SECRET: &str = "hunter2hunter2";

fn settings(group: &Group, case: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in &group.files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.replace("CASE", case)).unwrap();
    }
    let vars = json!({ "GIVEN": format!("{SECRET}-given") });
    let source = json!({ "name": "", "format": group.format, "paths": folder.path(), "vars": vars });
    let mut sink = ListSink::default();
    let job = Job::new(SourceSettings::deserialize(source).unwrap()).unwrap();
    let summary = job.run(false, &mut sink, &NoProgress).unwrap();
    assert!(summary.loaded > 0 && summary.skipped.is_empty(), "{case} is not read");
    let of_task = |item| if let Item::Task(task) = item { task.settings } else { None };
    let mut lines: Vec<_> = sink.into_items().into_iter().filter_map(of_task).flatten().collect();
    lines.sort();
    lines
}

#[test]
fn settings_differ_where_values_may() {
    let groups: BTreeMap<String, Group> =
        toml::from_str(include_str!("../../../fixtures/connectors/settings.toml")).unwrap();
    let edit = Regex::new("«([^¦]*)¦([^»]*)»").unwrap();
    let mut failures = Vec::new();
    for (name, group) in &groups {
        for (cases, must_differ) in [(&group.differ, true), (&group.same, false)] {
            for case in cases {
                let [before, after] = ["$1", "$2"].map(|side| settings(group, &edit.replace_all(case, side)));
                if (before != after) != must_differ || before.iter().chain(&after).any(|line| line.contains(SECRET)) {
                    failures.push(format!("{name}: {case}\n  {before:?}\n  {after:?}"));
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
