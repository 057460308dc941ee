//! An import's progress while it runs, and its account at the end.

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::time::{Duration, Instant};

use anyhow::bail;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use super::Input;
use crate::cli::client::items;
use crate::cli::output::{Format, located, print_json, tell};
use crate::cli::{Status, print};
use crate::model::counted;

/// More than this many messages of one kind only bury the first.
const MOST_SHOWN: usize = 50;
/// Where there is no terminal for a bar, progress is a line this often.
const LINE_EVERY: Duration = Duration::from_secs(5);

pub struct Tally {
    noun: &'static str,
    pub progress: ProgressBar,
    last_line: Instant,
    loaded: usize,
    /// Each with its place and reason.
    skipped: Vec<String>,
    warnings: BTreeSet<String>,
    /// Some of what was loaded was not understood.
    in_part: bool,
}

impl Tally {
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
            skipped: Vec::new(),
            warnings: BTreeSet::new(),
            in_part: false,
        }
    }

    /// Counts what the server has acknowledged.
    pub fn loaded(&mut self, count: usize) {
        self.loaded += count;
        self.progress.set_message(counted(self.loaded, self.noun));
        if !std::io::stderr().is_terminal() && self.last_line.elapsed() > LINE_EVERY {
            self.last_line = Instant::now();
            tell("progress", &format!("{} loaded", counted(self.loaded, self.noun)));
        }
    }

    pub fn skip(&mut self, place: &str, why: impl std::fmt::Display) {
        let message = format!("{place}: {why}");
        if self.skipped.len() < MOST_SHOWN {
            self.progress.suspend(|| tell("error", &message));
        }
        self.skipped.push(message);
    }

    pub fn warn(&mut self, message: String) {
        if !self.warnings.contains(&message) && self.warnings.len() < MOST_SHOWN {
            self.progress.suspend(|| tell("warning", &message));
        }
        self.warnings.insert(message);
    }

    /// Passes on the server's diagnostics.
    pub fn note(&mut self, diagnostics: &Value) {
        items(diagnostics).for_each(|diagnostic| self.warn(located(diagnostic)));
    }

    pub fn note_partial(&mut self) {
        self.in_part = true;
    }

    pub fn has_skipped(&self) -> bool {
        !self.skipped.is_empty()
    }

    pub fn is_whole(&self) -> bool {
        !self.has_skipped() && !self.in_part
    }

    /// For an import that cannot go on.
    pub fn interrupted(&self, error: anyhow::Error) -> anyhow::Error {
        self.progress.finish_and_clear();
        if self.loaded == 0 {
            return error;
        }
        error
            .context(format!("stopped after {}; running the import again is harmless", counted(self.loaded, self.noun)))
    }

    pub fn finish(self, format: Format) -> anyhow::Result<Status> {
        self.progress.finish_and_clear();
        let (loaded, skipped) = (self.loaded, self.skipped.len());
        if loaded == 0 {
            bail!("no {} was loaded", self.noun);
        }
        if format == Format::Json {
            print_json(
                &json!({ "read": loaded + skipped, "loaded": loaded, "skipped": self.skipped, "warnings": self.warnings }),
            )?;
        } else {
            let (read, warnings) = (counted(loaded + skipped, self.noun), counted(self.warnings.len(), "warning"));
            print(&format!("Read {read}: {loaded} loaded, {skipped} skipped, {warnings}.\n"))?;
        }
        Ok(if self.is_whole() { Status::Done } else { Status::InPart })
    }
}
