//! Versions of a task's code, in event time.

use arcstr::ArcStr;
use lineage_model::{CodeKey, CodeVersion, Rank, Shape, TaskId, TaskReport, WriteError, into_set};

use super::draft::Draft;
use crate::graph::Records;

/// Templated SQL differs on every run, so a task keeps only this many versions.
const MAX_VERSIONS: usize = 100;

impl Draft<'_> {
    pub fn record_code(
        &mut self,
        id: TaskId,
        code: &ArcStr,
        report: &TaskReport,
        shape: Option<&Shape>,
    ) -> Result<(), WriteError> {
        let observed = self.origin.rank() == Rank::Observation;
        if observed && self.task(id).has_manifest() {
            return Ok(());
        }
        let analysis = report.lineage.as_ref().and_then(|lineage| lineage.analysis.as_ref());
        let mut names = shape.map(Shape::datasets).unwrap_or_default();
        for (table, _) in analysis.iter().flat_map(|analysis| &analysis.tables) {
            names.extend(self.resolve(table)?);
        }
        let seen = CodeVersion {
            number: 0,
            code: CodeKey::of(code),
            first_seen: self.at,
            last_seen: self.at,
            author: report.author.clone().or_else(|| (!observed).then(|| self.actor.subject.clone())),
            observed,
            names: into_set(names).into(),
            opaque: analysis.is_some_and(|analysis| analysis.opaque),
        };
        if !self.task(id).versions.iter().any(|version| version.code == seen.code) {
            self.code.push((id, seen.code, code.clone()));
        }
        let is_manifest = self.origin.is_manifest();
        let task = self.task_mut(id);
        let mut versions = std::mem::take(&mut task.versions).into_vec();
        let first_number = versions.first().map_or(1, |version| version.number);
        versions.retain(|version| !(is_manifest && version.observed));
        insert(&mut versions, seen);
        for (version, number) in versions.iter_mut().zip(first_number..) {
            version.number = number;
        }
        task.versions = versions.split_off(versions.len().saturating_sub(MAX_VERSIONS)).into();
        Ok(())
    }
}

/// Places one sighting among the versions, which are spans of time that do not overlap.
fn insert(versions: &mut Vec<CodeVersion>, mut seen: CodeVersion) {
    let at = seen.first_seen;
    for known in versions.iter().filter(|known| known.code == seen.code) {
        seen.names = into_set(seen.names.iter().chain(&known.names).copied()).into();
        seen.opaque |= known.opaque;
    }
    let is_repeat =
        |known: &&mut CodeVersion| known.code == seen.code && (known.first_seen..=known.last_seen).contains(&at);
    if let Some(known) = versions.iter_mut().find(is_repeat) {
        (known.names, known.opaque) = (seen.names, seen.opaque);
        return;
    }
    // Other code seen in the middle of a span splits it.
    if let Some(split) = versions
        .iter_mut()
        .find(|known| known.first_seen <= at && at <= known.last_seen && known.first_seen < known.last_seen)
    {
        let later = CodeVersion { first_seen: split.last_seen, ..split.clone() };
        split.last_seen = split.first_seen;
        versions.push(later);
    }
    versions.push(seen);
    versions.sort_by_key(|version| version.first_seen);
    versions.dedup_by(|later, earlier| {
        let same = later.code == earlier.code;
        if same {
            earlier.last_seen.raise(later.last_seen);
            earlier.names = into_set(earlier.names.iter().chain(&later.names).copied()).into();
            earlier.opaque |= later.opaque;
        }
        same
    });
}
