//! An import's progress while it runs, and its summary at the end.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use lineage_model::{Added, Origin, redact_urls};
use lineage_sql::NOT_UNDERSTOOD;
use serde::Serialize;

use super::warnings::{Cause, WarningGroup, WarningGroups};
use crate::sink::Receipt;

/// So that a file of any length is accounted for in bounded memory.
const MAX_KEPT: usize = 10_000;
const MAX_PLACES_PER_REASON: usize = 3;

/// Is told what happens while an import runs.
pub trait Progress {
    fn bytes_read(&self, _count: usize) {}

    /// With the number of records that the sink has acknowledged so far.
    fn loaded(&self, _total: usize) {}

    /// With the number of earlier records that gave nothing for the same reason.
    fn skipped(&self, _message: &str, _earlier: usize) {}
}

pub struct NoProgress;

impl Progress for NoProgress {}

#[derive(Default)]
pub struct Summary {
    /// Of each project that was read.
    pub origins: Vec<Origin>,
    /// The records that the sink has acknowledged.
    pub loaded: usize,
    pub added: Added,
    /// The first few thousand records that were lost, each as `place: reason`.
    pub skipped: Vec<String>,
    /// Why records gave nothing, whether they were lost or passed over.
    pub reasons: BTreeMap<String, Reason>,
    pub warnings: BTreeSet<String>,
    warning_groups: WarningGroups,
    /// Some of what was loaded was not understood.
    pub has_gaps: bool,
}

#[derive(Default, Serialize)]
pub struct Reason {
    pub count: usize,
    /// The first few.
    pub places: Vec<String>,
}

impl Summary {
    /// Nothing was lost, and everything was understood.
    pub fn is_whole(&self) -> bool {
        self.skipped.is_empty() && !self.has_gaps
    }

    /// The warnings by their cause, the commonest first.
    pub fn warning_groups(&self) -> Vec<WarningGroup> {
        self.warning_groups.largest_first()
    }

    /// The records that gave nothing.
    pub fn not_loaded(&self) -> usize {
        self.reasons.values().map(|reason| reason.count).sum()
    }
}

/// Writes the summary, and tells `progress` as it does.
pub(super) struct Recorder<'a> {
    pub summary: Summary,
    pub progress: &'a dyn Progress,
}

impl Recorder<'_> {
    pub fn loaded(&mut self, count: usize, receipt: &Receipt) {
        for diagnostic in &receipt.diagnostics {
            self.warn(Cause::of_code(&diagnostic.code), diagnostic);
            self.summary.has_gaps |= diagnostic.code == NOT_UNDERSTOOD;
        }
        self.summary.added.add(receipt.added);
        self.summary.loaded += count;
        self.progress.loaded(self.summary.loaded);
    }

    pub fn skip(&mut self, place: impl Display, why: impl Display) {
        let why = why.to_string();
        let why = redact_urls(&why);
        let message = format!("{place}: {why}");
        self.progress.skipped(&message, self.summary.reasons.get(&*why).map_or(0, |reason| reason.count));
        if self.summary.skipped.len() < MAX_KEPT {
            self.summary.skipped.push(message);
        }
        self.pass_over(place, &why);
    }

    pub fn pass_over(&mut self, place: impl Display, why: &str) {
        let reasons = &mut self.summary.reasons;
        let why = if reasons.len() < MAX_KEPT || reasons.contains_key(why) { why } else { "other reasons" };
        let reason = reasons.entry(why.to_owned()).or_default();
        reason.count += 1;
        if reason.places.len() < MAX_PLACES_PER_REASON {
            reason.places.push(place.to_string());
        }
    }

    pub fn warn(&mut self, cause: Cause, message: impl Display) {
        let message = redact_urls(&message.to_string()).into_owned();
        if !self.summary.warnings.contains(&message) {
            self.summary.warning_groups.add(cause, &message);
            self.summary.warnings.insert(message);
        }
    }
}
