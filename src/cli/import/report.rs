//! An import's summary, in words and as JSON.

use lineage_connectors::runner::{Reason, Summary, WarningGroup};
use lineage_model::{Added, counted};
use serde_json::json;

use crate::cli::output::{Format, plain, print_json, tell};
use crate::cli::{Status, print};

pub fn print_summary(summary: &Summary, record: &str, format: Format, dry_run: bool) -> anyhow::Result<Status> {
    let loaded = summary.loaded;
    let skipped = summary.not_loaded();
    if format == Format::Json {
        return print_json(&json!({
            "read": loaded + skipped, "loaded": loaded, "added": summary.added, "skipped": summary.skipped,
            "reasons": summary.reasons, "warnings": summary.warnings, "warningGroups": summary.warning_groups(),
            "dryRun": dry_run,
        }));
    }
    let read = counted(loaded + skipped, record);
    let warnings = counted(summary.warnings.len(), "warning");
    let Added { assets, tasks, edges } = summary.added;
    let added = format!("{}, {} and {}", counted(assets, "asset"), counted(tasks, "task"), counted(edges, "edge"));
    let added = if dry_run { format!("Would add {added}. Nothing was written.") } else { format!("Added {added}.") };
    print(&format!("Read {read}: {loaded} loaded, {skipped} skipped, {warnings}.{}\n{added}\n", reasons(summary)))
}

/// One line a reason, the commonest first.
pub fn reasons(summary: &Summary) -> String {
    const MAX_LINES: usize = 20;
    let mut reasons: Vec<_> = summary.reasons.iter().collect();
    reasons.sort_by_key(|(_, reason)| std::cmp::Reverse(reason.count));
    let mut lines = String::new();
    for (why, Reason { count, places }) in reasons.iter().take(MAX_LINES) {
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
