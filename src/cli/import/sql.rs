//! SQL files, each one task named by its path.

use std::collections::HashMap;

use anyhow::bail;
use serde_json::{Value, json};

use super::tally::Tally;
use super::{Input, PIECE_BYTES, Settings};
use crate::cli::client::{Client, items, text};
use crate::cli::sql::is_unreadable;
use crate::sql::NOT_UNDERSTOOD;

const IMPORT: &str = "mutation($input: GraphImportInput!) {
  graphImport(input: $input) { userErrors { message field } diagnostics { code message line task { name } } }
}";
/// A longer script is cut between statements into several tasks, so that each fits in a request.
const LONGEST_SCRIPT: usize = 12 << 20;

pub fn load(client: &Client, inputs: Vec<Input>, settings: &Settings) -> anyhow::Result<Tally> {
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
    let (mut tally, mut piece, mut bytes, mut all) = (Tally::new("file", &inputs), Vec::new(), 0, Vec::new());
    for input in &inputs {
        let Some(script) = read(input, settings, &mut tally) else { continue };
        for (part, text) in parts(&script).enumerate() {
            let name = if part == 0 { input.name.clone() } else { format!("{}#{}", input.name, part + 1) };
            if bytes + text.len() > PIECE_BYTES {
                send(client, &origin, std::mem::take(&mut piece), &mut tally)
                    .map_err(|error| tally.interrupted(error))?;
                bytes = 0;
            }
            let options = &settings.sql;
            let sql = json!({ "text": text, "dialect": options.dialect().name().to_uppercase(), "catalog": options.catalog, "schema": options.schema });
            piece.push(json!({ "namespace": origin, "name": name, "sql": sql }));
            all.push(json!({ "namespace": origin, "name": name }));
            bytes += text.len() + 256;
        }
    }
    send(client, &origin, piece, &mut tally).map_err(|error| tally.interrupted(error))?;
    if settings.prune && tally.has_skipped() {
        tally.warn("nothing was pruned, because not every file was loaded".into());
    } else if settings.prune {
        let reply = client.call(IMPORT, json!({ "input": { "origin": origin, "pruneTo": all } }))?;
        items(&reply["graphImport"]["userErrors"]).for_each(|error| tally.skip("--prune", text(&error["message"])));
    }
    Ok(tally)
}

/// None for a file in which nothing is understood: sending it would only erase what its task had before.
fn read(input: &Input, settings: &Settings, tally: &mut Tally) -> Option<String> {
    let script = input.read_text(&tally.progress).map_err(|error| tally.skip(&input.shown(), error)).ok()?;
    let script = settings.sql.fill_in(&script);
    let analysis = settings.sql.analyze(&script);
    let Some(fault) = analysis.diagnostics.iter().find(|diagnostic| *diagnostic.code == *NOT_UNDERSTOOD) else {
        return Some(script);
    };
    if is_unreadable(&analysis) {
        tally.skip(&format!("{}:{}", input.shown(), fault.line.unwrap_or(1)), &fault.message);
        return None;
    }
    tally.note_partial();
    Some(script)
}

/// The script whole, or if it is too long, cut after semicolons that end a line outside quotes and comments.
fn parts(script: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(script);
    std::iter::from_fn(move || {
        let script = rest.take()?;
        let (mut at, mut cut) = (0, None);
        while script.len() > LONGEST_SCRIPT && at < script.len() && (at < LONGEST_SCRIPT || cut.is_none()) {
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

/// A task that is refused is skipped, and the others are sent again without it.
fn send(client: &Client, origin: &str, mut tasks: Vec<Value>, tally: &mut Tally) -> anyhow::Result<()> {
    while !tasks.is_empty() {
        let reply =
            client.call(IMPORT, json!({ "input": { "origin": origin, "tasks": tasks } }))?["graphImport"].take();
        let Some(error) = items(&reply["userErrors"]).next() else {
            tally.note(&reply["diagnostics"]);
            tally.loaded(tasks.iter().filter(|task| !is_later_part(text(&task["name"]))).count());
            break;
        };
        match text(&error["field"][2]).parse().ok().filter(|place| *place < tasks.len()) {
            Some(place) => tally.skip(text(&tasks.remove(place)["name"]), text(&error["message"])),
            None => bail!("{}", text(&error["message"])),
        }
    }
    Ok(())
}

fn is_later_part(name: &str) -> bool {
    name.rsplit_once('#').is_some_and(|(_, number)| number.parse::<u32>().is_ok())
}
