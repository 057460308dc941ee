//! SQL files, each one task named by its path.

use std::collections::HashMap;

use anyhow::bail;
use lineage_connectors::import::{Entry, Member, Sql, Task};
use lineage_sql::NOT_UNDERSTOOD;

use super::sink::Sink;
use super::summary::ImportSummary;
use super::{Input, Settings};
use crate::cli::client::Client;
use crate::cli::sql::is_unreadable;

/// A longer script is cut between statements into several tasks, so that each fits in a request.
const MAX_SCRIPT_LENGTH: usize = 12 << 20;

pub fn load(client: &Client, inputs: &[Input], settings: &Settings) -> anyhow::Result<ImportSummary> {
    let mut names = HashMap::new();
    if let Some((first, second)) = inputs.iter().find_map(|input| Some((names.insert(&input.name, input)?, input))) {
        bail!(
            "{} and {} would both be the task {}; import a folder that holds both, or give each its own --scope",
            first.shown(),
            second.shown(),
            first.name
        );
    }
    let origin = format!("sql:{}", settings.scope);
    let mut summary = ImportSummary::new("file", inputs);
    let mut sink = Sink::new(client, origin.clone());
    for input in inputs {
        let Some(script) = read(input, settings, &mut summary) else { continue };
        // An export that failed leaves an empty file, which must not erase what its task had.
        if script.trim().is_empty() {
            summary.warn(format!("{} is empty, so its task is left as it was", input.shown()));
            summary.pass_over(|| input.shown(), "the file is empty");
            sink.spare(&Task::named(&origin, &input.name).reference());
            continue;
        }
        for (part, text) in parts(&script).enumerate() {
            let name = if part == 0 { input.name.clone() } else { format!("{}#{}", input.name, part + 1) };
            let dialect = Some(Member(settings.sql.dialect()));
            let catalog = settings.sql.catalog.clone();
            let schema = settings.sql.schema.clone();
            let task = Task {
                sql: Some(Sql { text: text.into(), dialect, catalog, schema, ..Sql::default() }),
                ..Task::named(&origin, &name)
            };
            sink.add(Entry { place: name, item: task.into(), records: usize::from(part == 0) }, &mut summary)?;
        }
    }
    sink.finish(settings.prune, &mut summary)?;
    Ok(summary)
}

/// None for a file in which nothing is understood: sending it would only erase what its task had before.
fn read(input: &Input, settings: &Settings, summary: &mut ImportSummary) -> Option<String> {
    let script = input.read_text(&summary.progress).map_err(|error| summary.skip(&input.shown(), error)).ok()?;
    let script = settings.sql.fill_in(&script);
    let analysis = settings.sql.analyze(&script);
    let Some(error) = analysis.diagnostics.iter().find(|diagnostic| *diagnostic.code == *NOT_UNDERSTOOD) else {
        return Some(script);
    };
    if is_unreadable(&analysis) {
        summary.skip(&format!("{}:{}", input.shown(), error.line.unwrap_or(1)), &error.message);
        return None;
    }
    summary.note_partial();
    Some(script)
}

/// The script whole, or if it is too long, cut after semicolons that end a line outside quotes and comments.
fn parts(script: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(script);
    std::iter::from_fn(move || {
        let script = rest.take()?;
        let mut at = 0;
        let mut cut = None;
        while script.len() > MAX_SCRIPT_LENGTH && at < script.len() && (at < MAX_SCRIPT_LENGTH || cut.is_none()) {
            let ahead = &script.as_bytes()[at..];
            let quote = [("'", "'"), ("\"", "\""), ("$$", "$$"), ("--", "\n"), ("/*", "*/")]
                .into_iter()
                .find(|(open, _)| ahead.starts_with(open.as_bytes()));
            cut = if ahead.starts_with(b";\n") { Some(at + 2) } else { cut };
            at += quote.map_or(1, |(open, close)| {
                script[at + open.len()..].find(close).map_or(ahead.len(), |end| open.len() + end + close.len())
            });
        }
        let (part, later) = script.split_at(cut.unwrap_or(script.len()));
        rest = Some(later).filter(|later| !later.trim().is_empty());
        Some(part)
    })
}
