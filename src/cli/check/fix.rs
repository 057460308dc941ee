//! `--fix`: makes the server's repairs in the files. A repair names a place in the SQL, which a template may have moved.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::Context;
use regex::Regex;
use similar::{Algorithm, DiffOp, TextDiff, capture_diff_slices};

use super::found::Found;
use super::repository::Sent;

/// Bytes of a file, and what replaces them.
type Edit = (usize, usize, String);

/// A template's tag is one word, so that nothing within it is taken for SQL.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}|\w+|\S").expect("it is valid"));

/// Where some bytes of a line of SQL lie in the line of the file that gave it. None if a template made them.
fn place_in(written: &str, rendered: &str, start: usize, end: usize) -> Option<(usize, usize)> {
    let [old, new] = [rendered, written].map(|line| WORD.find_iter(line).collect::<Vec<_>>());
    let [old_words, new_words] = [&old, &new].map(|words| words.iter().map(|word| word.as_str()).collect::<Vec<_>>());
    let last = old.iter().position(|word| word.end() == end)?;
    let first = old.iter().position(|word| word.start() == start).filter(|_| start < end).unwrap_or(last);
    capture_diff_slices(Algorithm::Myers, &old_words, &new_words).into_iter().find_map(|step| match step {
        DiffOp::Equal { old_index, new_index, len } if old_index <= first && last < old_index + len => {
            let end_there = new[last - old_index + new_index].end();
            Some((if start < end { new[first - old_index + new_index].start() } else { end_there }, end_there))
        }
        _ => None,
    })
}

/// Edits each file whose repairs can all be placed, and gives the diff.
pub fn apply(found: &Found, sent: &Sent) -> anyhow::Result<String> {
    let mut files = BTreeMap::<&PathBuf, Vec<_>>::new();
    for repair in &found.repairs.nodes {
        if let Some((file, sql)) = sent.get(&repair.task.reference()) {
            files.entry(file).or_default().push((repair, sql));
        }
    }
    let mut mended = Vec::new();
    for (file, repairs) in files {
        // Writing it back in another encoding would change more than the repair.
        let Ok(old) = std::fs::read_to_string(file) else { continue };
        let starts: Vec<_> = [0].into_iter().chain(old.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let edits = repairs.into_iter().map(|(repair, sql)| {
            let index = usize::try_from(repair.line - 1).ok()?;
            let rendered = sql.text.split('\n').nth(index)?;
            let start = rendered
                .char_indices()
                .map(|(at, _)| at)
                .chain([rendered.len()])
                .nth(usize::try_from(repair.column - 1).ok()?)?;
            let end =
                Some(start + repair.before.len()).filter(|end| rendered.get(start..*end) == Some(&repair.before))?;
            let line = sql
                .rendering
                .as_ref()
                .and_then(|it| it.lines.get(index))
                .map_or(index, |line| (*line as usize).saturating_sub(1));
            let offset = *starts.get(line)?;
            let (start, end) = place_in(old[offset..].split('\n').next()?, rendered, start, end)?;
            Some((offset + start, offset + end, repair.after.clone()))
        });
        let edits: Option<BTreeSet<Edit>> = edits.collect();
        if let Some(new) = edits.and_then(|edits| edited(&old, edits)) {
            mended.push((file, old, new));
        }
    }
    let mut diff = String::new();
    for (file, old, new) in mended {
        std::fs::write(file, &new).with_context(|| format!("cannot write {}", file.display()))?;
        let name = file.strip_prefix(".").unwrap_or(file).display();
        diff += &TextDiff::from_lines(&old, &new)
            .unified_diff()
            .header(&format!("a/{name}"), &format!("b/{name}"))
            .to_string();
    }
    Ok(diff)
}

/// None if two edits overlap, as when a loop needs one line mended in two ways.
fn edited(text: &str, edits: BTreeSet<Edit>) -> Option<String> {
    let mut new = String::new();
    let mut done = 0;
    for (start, end, replacement) in edits {
        new += text.get(done..start)?;
        new += &replacement;
        done = end;
    }
    Some(new + &text[done..])
}
