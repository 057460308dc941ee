//! Files in, a golden text out, for every connector.
//!
//! A case is a folder `fixtures/connectors/FORMAT/CASE`. Its `input` folder is imported with pruning and with the
//! settings in `settings.json`, if that is there; `expected.txt` holds what the sink was given, and the summary.
//! `LINEAGE_UPDATE_EXPECTED=1` rewrites the expectations.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::{env, fs};

use lineage_connectors::formats::{IMPORTERS, Importer, recognize};
use lineage_connectors::input::Input;
use lineage_connectors::job::{Job, SourceSettings};
use lineage_connectors::runner::{NoProgress, Summary};
use lineage_connectors::sink::{ListSink, Write};
use serde::Deserialize;
use serde_json::{Value, json};

fn folders_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let mut folders: Vec<_> = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    folders.sort();
    folders
}

/// A value as an outline, one line for whatever fits on one.
fn write_outline(text: &mut String, label: &str, value: &Value, depth: usize) {
    const WIDTH: usize = 110;
    let margin = "  ".repeat(depth);
    let one_line = format!("{margin}{label} {value}");
    let children: Vec<_> = match value {
        Value::Object(members) if depth == 0 || one_line.len() > WIDTH => {
            members.iter().map(|(name, member)| (format!("{name}:"), member)).collect()
        }
        Value::Array(items) if one_line.len() > WIDTH => items.iter().map(|item| ("-".to_owned(), item)).collect(),
        _ => return writeln!(text, "{one_line}").unwrap(),
    };
    writeln!(text, "{margin}{label}").unwrap();
    for (label, child) in children {
        write_outline(text, &label, child, depth + 1);
    }
}

fn write_writes(text: &mut String, sink: ListSink) {
    for write in sink.writes {
        match write {
            Write::Begin { origin, start } => {
                writeln!(text, "\n== import as {} ({})", origin.name, origin.role.as_ref()).unwrap();
                if let Some(project) = start.source.project {
                    writeln!(text, "built in {}", project.target).unwrap();
                }
            }
            Write::Items(items) => {
                text.push_str("\n== write\n");
                for item in items {
                    write_outline(text, item.list(), &json!(item), 0);
                }
            }
            Write::Events(events) => {
                text.push_str("\n== write events\n");
                for event in events {
                    write_outline(text, "event", &serde_json::from_str(&event).unwrap(), 0);
                }
            }
            Write::End(end) if end.complete => writeln!(text, "\n== prune as of {}", json!(end.as_of)).unwrap(),
            Write::End(_) => {}
        }
    }
}

fn write_summary(text: &mut String, summary: &Summary) {
    let outcome = if summary.is_whole() { "whole" } else { "in part" };
    writeln!(text, "\n== {} loaded, {outcome}", summary.loaded).unwrap();
    for skipped in &summary.skipped {
        writeln!(text, "lost {skipped}").unwrap();
    }
    for (why, reason) in &summary.reasons {
        writeln!(text, "{} gave nothing: {why} ({})", reason.count, reason.places.join(", ")).unwrap();
    }
    for warning in &summary.warnings {
        writeln!(text, "warning: {warning}").unwrap();
    }
}

fn import(importer: &Importer, case: &Path) -> String {
    let mut settings: Value =
        fs::read(case.join("settings.json")).map_or(json!({}), |text| serde_json::from_slice(&text).unwrap());
    let folder = case.join("input");
    let format = &importer.format;
    let source = json!({ "name": "", "format": format.name, "paths": folder, "prune": format.can_prune() });
    settings.as_object_mut().unwrap().extend(source.as_object().unwrap().clone());
    let job = Job::new(SourceSettings::deserialize(settings).unwrap()).unwrap();
    let looks_like =
        |input: &Input| format!("{}: {}\n", input.name, recognize(input).map_or("?", |format| format.name));
    let mut text =
        format!("== files, and what each looks like\n{}", job.inputs.iter().map(looks_like).collect::<String>());
    let mut sink = ListSink::default();
    let outcome = job.run(false, &mut sink, &NoProgress);
    write_writes(&mut text, sink);
    match outcome {
        Ok(summary) => write_summary(&mut text, &summary),
        Err(error) => writeln!(text, "\n== failed\n{error:#}").unwrap(),
    }
    text.replace(&format!("{}/", folder.display()), "")
}

#[test]
fn each_case_gives_its_expected_text() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/connectors");
    let mut failures = Vec::new();
    for importer in IMPORTERS {
        let cases = folders_in(&root.join(importer.format.name));
        assert!(!cases.is_empty(), "{} has no case", importer.format.name);
        for case in cases {
            let actual = import(importer, &case);
            let path = case.join("expected.txt");
            if env::var_os("LINEAGE_UPDATE_EXPECTED").is_some_and(|value| value == "1") {
                fs::write(&path, &actual).unwrap();
            }
            let expected = fs::read_to_string(&path).unwrap_or_default();
            if actual != expected {
                let same = actual.lines().zip(expected.lines()).take_while(|(one, other)| one == other).count();
                let [expected, actual] = [&expected, &actual].map(|text| text.lines().nth(same).unwrap_or("(the end)"));
                failures.push(format!("{}:{}\n  expected: {expected}\n  actual:   {actual}", path.display(), same + 1));
            }
        }
    }
    assert!(failures.is_empty(), "{}\nLINEAGE_UPDATE_EXPECTED=1 rewrites the expectations", failures.join("\n"));
}

#[test]
fn each_folder_is_a_listed_connector() {
    let folders = folders_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/formats"));
    let folders: Vec<_> =
        folders.iter().map(|folder| folder.file_name().unwrap().to_string_lossy().replace('_', "-")).collect();
    let mut listed: Vec<_> = IMPORTERS.iter().map(|importer| importer.format.name).collect();
    listed.sort_unstable();
    assert_eq!(folders, listed);
}
