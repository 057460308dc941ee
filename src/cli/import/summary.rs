//! An import's progress while it runs, and its account at the end.

use std::collections::{BTreeMap, BTreeSet};
use std::io::IsTerminal;
use std::time::{Duration, Instant};

use anyhow::bail;
use indicatif::{ProgressBar, ProgressStyle};
use lineage_model::redact_urls;
use lineage_model::{Added, counted};
use lineage_sql::NOT_UNDERSTOOD;
use serde_json::{Value, json};

use super::Input;
use crate::cli::client::items;
use crate::cli::output::{Format, located, plain, print_json, tell};
use crate::cli::{Status, print};

/// More than this many messages of one kind only bury the first.
const MAX_SHOWN: usize = 50;
const MAX_SHOWN_PER_REASON: usize = 10;
/// Where there is no terminal for a bar, progress is a line this often.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

/// So that a file of any length is accounted for in bounded memory.
const MAX_KEPT: usize = 10_000;
const MAX_PLACES_PER_REASON: usize = 3;

/// Why some records gave nothing.
#[derive(Default, serde::Serialize)]
struct Reason {
    count: usize,
    /// The first few.
    places: Vec<String>,
}

pub struct ImportSummary {
    noun: &'static str,
    pub progress: ProgressBar,
    last_line: Instant,
    loaded: usize,
    added: Added,
    /// The first few thousand, each with its place and reason.
    skipped: Vec<String>,
    errors_shown: usize,
    reasons: BTreeMap<String, Reason>,
    warnings: BTreeSet<String>,
    /// Some of what was loaded was not understood.
    in_part: bool,
}

impl ImportSummary {
    pub fn new(noun: &'static str, inputs: &[Input]) -> Self {
        let progress = match inputs.iter().map(Input::size).sum::<Option<u64>>() {
            Some(bytes) => ProgressBar::new(bytes),
            None => ProgressBar::no_length(),
        };
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left");
        progress.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        Self {
            noun,
            progress,
            last_line: Instant::now(),
            loaded: 0,
            added: Added::default(),
            skipped: Vec::new(),
            errors_shown: 0,
            reasons: BTreeMap::new(),
            warnings: BTreeSet::new(),
            in_part: false,
        }
    }

    /// Counts what the server has acknowledged.
    pub fn loaded(&mut self, count: usize) {
        self.loaded += count;
        self.progress.set_message(counted(self.loaded, self.noun));
        if !std::io::stderr().is_terminal() && self.last_line.elapsed() > PROGRESS_INTERVAL {
            self.last_line = Instant::now();
            tell("progress", &format!("{} loaded", counted(self.loaded, self.noun)));
        }
    }

    /// For a record that is lost. The import is then done in part, and prunes nothing.
    pub fn skip(&mut self, place: &str, why: impl std::fmt::Display) {
        let why = redact_urls(&why.to_string()).into_owned();
        let message = format!("{place}: {why}");
        let is_repeat = self.reasons.get(&why).is_some_and(|reason| reason.count >= MAX_SHOWN_PER_REASON);
        if self.errors_shown < MAX_SHOWN && !is_repeat {
            self.errors_shown += 1;
            self.progress.suspend(|| tell("error", &message));
        }
        if self.skipped.len() < MAX_KEPT {
            self.skipped.push(message);
        }
        self.pass_over(|| place.to_owned(), &why);
    }

    /// For a record that rightly gives nothing, such as a statement that failed. The import is still whole.
    pub fn pass_over(&mut self, place: impl FnOnce() -> String, why: &str) {
        let why = if self.reasons.len() < MAX_KEPT || self.reasons.contains_key(why) { why } else { "other reasons" };
        let reason = self.reasons.entry(why.to_owned()).or_default();
        reason.count += 1;
        if reason.places.len() < MAX_PLACES_PER_REASON {
            reason.places.push(place());
        }
    }

    pub fn warn(&mut self, message: String) {
        let message = redact_urls(&message).into_owned();
        if !self.warnings.contains(&message) && self.warnings.len() < MAX_SHOWN {
            self.progress.suspend(|| tell("warning", &message));
        }
        self.warnings.insert(message);
    }

    /// Takes the diagnostics, and the count of what was added, from the server's reply to a write.
    pub fn note(&mut self, reply: &Value) {
        for diagnostic in items(&reply["diagnostics"]) {
            self.warn(located(diagnostic));
        }
        self.in_part |= items(&reply["diagnostics"]).any(|diagnostic| diagnostic["code"] == NOT_UNDERSTOOD);
        self.added.add(serde_json::from_value(reply["added"].clone()).unwrap_or_default());
    }

    pub fn note_partial(&mut self) {
        self.in_part = true;
    }

    pub fn has_skipped(&self) -> bool {
        !self.skipped.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.loaded == 0
    }

    pub fn is_whole(&self) -> bool {
        !self.has_skipped() && !self.in_part
    }

    /// For an import that cannot go on.
    pub fn cancelled(&self, error: anyhow::Error) -> anyhow::Error {
        self.progress.finish_and_clear();
        if self.loaded == 0 {
            return error;
        }
        error
            .context(format!("stopped after {}; running the import again is harmless", counted(self.loaded, self.noun)))
    }

    pub fn finish(self, format: Format, dry_run: bool) -> anyhow::Result<Status> {
        self.progress.finish_and_clear();
        let loaded = self.loaded;
        let skipped = self.reasons.values().map(|reason| reason.count).sum::<usize>();
        if loaded == 0 {
            let reasons = if self.errors_shown == skipped { String::new() } else { self.reasons_in_words() };
            bail!("no {} was loaded{reasons}", self.noun);
        }
        if format == Format::Json {
            print_json(&json!({
                "read": loaded + skipped, "loaded": loaded, "added": self.added, "skipped": self.skipped,
                "reasons": self.reasons, "warnings": self.warnings, "dryRun": dry_run,
            }))?;
        } else {
            let read = counted(loaded + skipped, self.noun);
            let warnings = counted(self.warnings.len(), "warning");
            let Added { assets, tasks, edges } = self.added;
            let added =
                format!("{}, {} and {}", counted(assets, "asset"), counted(tasks, "task"), counted(edges, "edge"));
            let added =
                if dry_run { format!("Would add {added}. Nothing was written.") } else { format!("Added {added}.") };
            let reasons = self.reasons_in_words();
            print(&format!("Read {read}: {loaded} loaded, {skipped} skipped, {warnings}.{reasons}\n{added}\n"))?;
        }
        Ok(if self.is_whole() { Status::Done } else { Status::InPart })
    }

    /// One line a reason, the commonest first.
    fn reasons_in_words(&self) -> String {
        const MAX_LINES: usize = 20;
        let mut reasons: Vec<_> = self.reasons.iter().collect();
        reasons.sort_by_key(|(_, reason)| std::cmp::Reverse(reason.count));
        let line = |(why, Reason { count, places }): &(&String, &Reason)| {
            let more = if *count > places.len() { ", …" } else { "" };
            format!("\n  {count} skipped: {} ({}{more})", plain(why), plain(&places.join(", ")))
        };
        let others: usize = reasons.iter().skip(MAX_LINES).map(|(_, reason)| reason.count).sum();
        let others = (others > 0).then(|| format!("\n  {others} skipped for other reasons"));
        reasons.iter().take(MAX_LINES).map(line).chain(others).collect()
    }
}
