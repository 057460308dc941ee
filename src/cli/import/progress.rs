//! What an import prints while it runs: a bar, and its first errors.

use std::cell::Cell;
use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use lineage_connectors::input::Input;
use lineage_connectors::runner::Progress;
use lineage_model::counted;

use crate::cli::output::tell;

/// More than this many errors only bury the first.
const MAX_SHOWN: usize = 50;
const MAX_SHOWN_PER_REASON: usize = 10;
/// Where there is no terminal for a bar, progress is a line this often.
const LINE_INTERVAL: Duration = Duration::from_secs(5);

/// The bar is cleared when this is dropped.
pub struct TerminalProgress {
    record: &'static str,
    bar: ProgressBar,
    last_line: Cell<Instant>,
    loaded: Cell<usize>,
    errors_shown: Cell<usize>,
}

impl TerminalProgress {
    pub fn new<'a>(record: &'static str, inputs: impl Iterator<Item = &'a Input>) -> Self {
        let bar = inputs.map(Input::size).sum::<Option<u64>>().map_or_else(ProgressBar::no_length, ProgressBar::new);
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left");
        bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        let bar = bar.with_finish(ProgressFinish::AndClear);
        Self { record, bar, last_line: Instant::now().into(), loaded: 0.into(), errors_shown: 0.into() }
    }

    /// It shows no errors.
    pub fn quiet<'a>(record: &'static str, inputs: impl Iterator<Item = &'a Input>) -> Self {
        Self { errors_shown: MAX_SHOWN.into(), ..Self::new(record, inputs) }
    }

    fn show(&self, message: String) {
        if !std::io::stderr().is_terminal() && self.last_line.get().elapsed() > LINE_INTERVAL {
            self.last_line.set(Instant::now());
            tell("progress", &message);
        }
        self.bar.set_message(message);
    }

    /// Gives the number of errors that it showed.
    pub fn finish(self) -> usize {
        self.bar.finish_and_clear();
        self.errors_shown.get()
    }
}

impl Progress for TerminalProgress {
    fn bytes_read(&self, count: usize) {
        self.bar.inc(count as u64);
    }

    fn worked(&self, what: &str, done: usize, total: usize) {
        const STEP: usize = 20;
        if done.is_multiple_of(STEP) {
            self.show(format!("{done} of {total} {what}"));
        }
    }

    fn loaded(&self, count: usize) {
        let total = self.loaded.get() + count;
        self.loaded.set(total);
        self.show(format!("{} loaded", counted(total, self.record)));
    }

    fn skipped(&self, message: &str, earlier: usize) {
        if earlier < MAX_SHOWN_PER_REASON && self.errors_shown.get() < MAX_SHOWN {
            self.errors_shown.set(self.errors_shown.get() + 1);
            self.bar.suspend(|| tell("error", message));
        }
    }
}
