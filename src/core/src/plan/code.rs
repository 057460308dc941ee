//! Versions of a task's code, in event time.

use arcstr::ArcStr;
use lineage_model::{Claim, CodeKey, CodeVersion, Rank, Shape, TaskId, TaskReport, WriteError, code_form, into_set};

use super::draft::Draft;
use crate::graph::Records;

/// Generated code may differ on every run in more than its dates, so a task keeps only this many versions.
const MAX_VERSIONS: usize = 100;

impl Draft<'_> {
    pub fn record_code(
        &mut self,
        id: TaskId,
        code: &ArcStr,
        report: &TaskReport,
        shape: Option<&mut Shape>,
    ) -> Result<(), WriteError> {
        let observed = self.origin.rank() == Rank::Observation;
        if observed && self.task(id).has_manifest() {
            return Ok(());
        }
        let key = CodeKey::of(code);
        let versions = &self.task(id).versions;
        let is_known = versions.iter().any(|version| version.code == key);
        let form = (observed && !is_known).then(|| code_form(code));
        if let Some(version) = versions.iter().rfind(|version| form.is_some() && version.form == form) {
            let seen = CodeVersion { first_seen: self.at, last_seen: self.at, ..version.clone() };
            if let Some(shape) = shape {
                self.repeat_script(id, shape, seen.code, code);
            }
            self.add_version(id, seen);
            return Ok(());
        }
        let analysis = report.lineage.as_ref().and_then(|lineage| lineage.analysis.as_ref());
        let mut names = shape.map(|shape| shape.datasets()).unwrap_or_default();
        for (table, _) in analysis.iter().flat_map(|analysis| &analysis.tables) {
            names.extend(self.resolve(table)?);
        }
        let seen = CodeVersion {
            number: 0,
            code: key,
            first_seen: self.at,
            last_seen: self.at,
            author: report.author.clone().or_else(|| (!observed).then(|| self.actor.label().clone())),
            observed,
            names: into_set(names).into(),
            opaque: analysis.is_some_and(|analysis| analysis.opaque),
            form,
        };
        if !is_known {
            self.code.push((id, key, code.clone()));
        }
        self.add_version(id, seen);
        Ok(())
    }

    /// For SQL that differs from the `known` only in its dates. That stands for it, unless the datasets differ too.
    fn repeat_script(&mut self, id: TaskId, shape: &mut Shape, known: CodeKey, code: &ArcStr) {
        let Some(script) = shape.script.as_mut().filter(|script| script.explains_only) else {
            self.code.extend(shape.script.iter().map(|script| (id, script.code, code.clone())));
            return;
        };
        let is_explained = |claim: &Claim| {
            let earlier = &claim.shape;
            earlier.script.as_ref().is_some_and(|script| script.code == known)
                && (&earlier.reads, &earlier.writes) == (&shape.reads, &shape.writes)
        };
        if self.task(id).claims.iter().any(is_explained) {
            script.code = known;
            shape.analysis = None;
        } else {
            self.code.push((id, script.code, code.clone()));
        }
    }

    fn add_version(&mut self, id: TaskId, seen: CodeVersion) {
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
    }
}

/// Places one sighting among the versions, which are spans of time that do not overlap.
fn insert(versions: &mut Vec<CodeVersion>, mut seen: CodeVersion) {
    let at = seen.first_seen;
    for known in versions.iter().filter(|known| known.code == seen.code) {
        seen.names = into_set(seen.names.iter().chain(&known.names).copied()).into();
        seen.opaque |= known.opaque;
        seen.form = seen.form.or(known.form);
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
