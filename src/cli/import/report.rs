//! An import's summary, in words and as JSON.

use lineage_connectors::runner::{Reason, Summary, WarningGroup};
use lineage_connectors::sink::Outcome;
use lineage_model::{Counts, Effect, counted};
use serde_json::{Value, json};

use crate::cli::output::{Format, plain, print_json, tell};
use crate::cli::{Status, print};

pub fn as_json(summary: &Summary, dry_run: bool) -> Value {
    let Effect { added, changed, removed } = summary.effect;
    let imports =
        summary.imports.iter().map(|import| json!({ "id": (!dry_run).then_some(&import.id), "source": import.source }));
    json!({
        "read": summary.loaded + summary.not_loaded(), "loaded": summary.loaded, "imports": imports.collect::<Vec<_>>(),
        "added": added, "changed": changed, "removed": removed,
        "removedAssets": summary.removed_assets, "removedTasks": summary.removed_tasks, "kept": summary.kept,
        "notes": summary.notes, "withoutLineage": summary.without_lineage, "skipped": summary.skipped, "reasons": summary.reasons,
        "warnings": summary.warnings, "warningGroups": summary.warning_groups(), "dryRun": dry_run,
    })
}

pub fn in_words(summary: &Summary, record: &str, dry_run: bool) -> String {
    let loaded = summary.loaded;
    let skipped = summary.not_loaded();
    let read = counted(loaded + skipped, record);
    let warnings = counted(summary.warnings.len(), "warning");
    let mut text = format!("Read {read}: {loaded} loaded, {skipped} skipped, {warnings}.{}\n", reasons(summary));
    text += &effect_in_words(summary.effect, dry_run);
    text += &removed_names(summary.effect.removed, &summary.removed_assets, &summary.removed_tasks);
    if !summary.kept.is_empty() {
        let kept = Vec::from_iter(summary.kept.iter().cloned());
        let verb = if dry_run { "Would keep" } else { "Kept" };
        text += &format!(
            "{verb} the earlier lineage of {}: {}\n",
            counted(kept.len(), "task"),
            first_few(&kept, kept.len())
        );
    }
    for why in summary.notes.iter().chain(&summary.without_lineage) {
        text += &format!("{}.\n", plain(why));
    }
    let sources: Vec<_> = summary.imports.iter().map(|import| plain(&import.source)).collect();
    let ids: Vec<_> =
        summary.imports.iter().map(|import| format!("{} of {}", import.id, plain(&import.source))).collect();
    text + &match ids.len() {
        count if dry_run => format!("Nothing was written to {}.\n", first_few(&sources, count)),
        1 => format!("This is import {}.\n", ids[0]),
        count => format!("These are imports {}.\n", first_few(&ids, count)),
    }
}

/// Of an undo or a removal. `verb` leads the sentence that names the import.
pub fn print_outcome(verb: &str, outcome: &Outcome, format: Format) -> anyhow::Result<Status> {
    let Effect { added, changed, removed } = outcome.effect;
    if format == Format::Json {
        return print_json(&json!({
            "import": outcome.import, "added": added, "changed": changed, "removed": removed,
            "removedAssets": outcome.removed_assets, "removedTasks": outcome.removed_tasks,
        }));
    }
    let which = outcome.import.as_ref().map(|import| format!(" {} of {}", import.id, plain(&import.source)));
    let names = removed_names(removed, &outcome.removed_assets, &outcome.removed_tasks);
    print(&format!("{verb} import{}.\n{}{names}", which.unwrap_or_default(), effect_in_words(outcome.effect, false)))
}

/// A line each for what was added, changed and removed.
fn effect_in_words(effect: Effect, dry_run: bool) -> String {
    let [add, change, remove] =
        if dry_run { ["Would add", "Would change", "Would remove"] } else { ["Added", "Changed", "Removed"] };
    let [main @ .., _, _, _, _] = kinds(effect.added);
    let details = kinds(effect.added).into_iter().skip(main.len()).filter(|(count, _)| *count > 0);
    let details = listed(details).map(|details| format!(", and {details}")).unwrap_or_default();
    let [added, changed, removed] = [listed(main), counts_in_words(effect.changed), counts_in_words(effect.removed)]
        .map(|counts| counts.unwrap_or_else(|| "nothing".into()));
    format!("{add} {added}{details}.\n{change} {changed}. {remove} {removed}.\n")
}

/// None if all are zero.
pub fn counts_in_words(counts: Counts) -> Option<String> {
    listed(kinds(counts).into_iter().filter(|(count, _)| *count > 0))
}

fn kinds(counts: Counts) -> [(u32, &'static str); 7] {
    let Counts { assets, tasks, edges, columns, owners, tags, runs } = counts;
    [
        (assets, "asset"),
        (tasks, "task"),
        (edges, "edge"),
        (columns, "column"),
        (owners, "owner"),
        (tags, "tag"),
        (runs, "run"),
    ]
}

fn listed(counts: impl IntoIterator<Item = (u32, &'static str)>) -> Option<String> {
    let mut parts: Vec<_> = counts.into_iter().map(|(count, noun)| counted(count as usize, noun)).collect();
    let last = parts.pop()?;
    Some(if parts.is_empty() { last } else { format!("{} and {last}", parts.join(", ")) })
}

fn removed_names(removed: Counts, assets: &[String], tasks: &[String]) -> String {
    let lists = [("assets", assets, removed.assets), ("tasks", tasks, removed.tasks)];
    let lines = lists.into_iter().filter(|(_, names, _)| !names.is_empty());
    lines.map(|(kind, names, count)| format!("  {kind}: {}\n", first_few(names, count as usize))).collect()
}

fn first_few(names: &[String], count: usize) -> String {
    const MAX_NAMES: usize = 10;
    let shown = &names[..names.len().min(MAX_NAMES)];
    let more = if count > shown.len() { format!(" and {} more", count - shown.len()) } else { String::new() };
    plain(&shown.join(", ")) + &more
}

/// One line a reason, the commonest first.
pub fn reasons(summary: &Summary) -> String {
    const MAX_LINES: usize = 20;
    let mut reasons: Vec<_> = summary.reasons.iter().collect();
    reasons.sort_by_key(|(_, reason)| std::cmp::Reverse(reason.count));
    let mut lines = String::new();
    for (why, Reason { count, places, .. }) in reasons.iter().take(MAX_LINES) {
        let more = if *count > places.len() { ", …" } else { "" };
        lines += &format!("\n  {count} skipped: {} ({}{more})", plain(why), plain(&places.join(", ")));
    }
    let others: usize = reasons.iter().skip(MAX_LINES).map(|(_, reason)| reason.count).sum();
    if others > 0 {
        lines += &format!("\n  {others} skipped for other reasons");
    }
    lines
}

/// On stderr, one group a cause.
pub fn print_warnings(summary: &Summary) {
    for WarningGroup { cause, count, example, fix } in summary.warning_groups() {
        let what = if count == 1 { example } else { format!("{cause} ({count} times)\n  for example: {example}") };
        tell("warning", &format!("{what}\n  fix: {fix}"));
    }
}
