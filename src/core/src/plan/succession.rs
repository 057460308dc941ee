//! Which of one origin's claims on a task still count: a later run replaces an earlier one, output by output.

use std::collections::BTreeSet;
use std::time::Duration;

use lineage_model::{AssetId, Claim, Flow, RunKey, Timestamp, looks_temporary, numbered_form};
use rustc_hash::{FxHashMap, FxHashSet};

use super::flows::Part;
use crate::graph::Records;

const DAY: Duration = Duration::from_secs(86_400);
/// A name is one run's own once new names like it have followed on so many other days.
const DAYS_OF_NEW_NAMES: usize = 5;
const MAX_REPLACED: usize = 8;

/// The latest beginnings of successful runs: of any, and of one that has another parent than that.
#[derive(Clone, Copy, Default)]
struct Successes {
    latest: (Timestamp, Option<RunKey>),
    of_another_parent: Timestamp,
}

impl Successes {
    fn add(&mut self, claim: &Claim) {
        let new = (claim.began_at(), claim.parent_run);
        let (earlier, later) = (self.latest.min(new), self.latest.max(new));
        if earlier.1 != later.1 {
            self.of_another_parent.raise(earlier.0);
        }
        self.latest = later;
    }

    /// Runs that overlap add up, and so do those of one parent run.
    fn replace(&self, claim: &Claim) -> bool {
        let is_sibling = claim.parent_run.is_some() && claim.parent_run == self.latest.1;
        claim.at < if is_sibling { self.of_another_parent } else { self.latest.0 }
    }
}

/// Leaves, for each output, the runs that no successful one has replaced.
pub(super) fn leave_out_replaced(parts: &mut Vec<Part<'_>>, claims: &[Claim], records: &impl Records) {
    let mut successes = FxHashMap::<Option<AssetId>, Successes>::default();
    // Any successful run ends what earlier ones only read.
    for claim in claims.iter().filter(|claim| claim.run.is_some() && claim.succeeded) {
        successes.entry(None).or_default().add(claim);
    }
    for part in parts.iter().filter(|part| part.claim.succeeded) {
        successes.entry(part.table).or_default().add(part.claim);
    }
    // An earlier run wrote another shard of a family, so it counts while it has an input that no later run has.
    let mut into_families = FxHashSet::default();
    parts.reverse();
    parts.retain(|part| {
        let family = part.table.filter(|table| part.claim.succeeded && records.asset(*table).name.is_family());
        let known = into_families.len();
        into_families.extend(family.iter().flat_map(|family| part.inputs.iter().map(|input| (*family, input.asset))));
        into_families.len() > known || successes.get(&part.table).is_none_or(|it| !it.replace(part.claim))
    });
    parts.reverse();
}

/// The last day's replaced runs, which a late START could bring back, by showing that a later run began before they ended.
pub(super) fn worth_keeping(claims: &[Claim], counts: impl Fn(&Claim) -> bool) -> Vec<&Claim> {
    let Some(newest) = claims.iter().rfind(|claim| claim.run.is_some() && claim.succeeded) else { return Vec::new() };
    let recent = claims.iter().rev().take_while(|claim| claim.at >= newest.at.minus(DAY));
    let mut kept: Vec<&Claim> = Vec::new();
    for claim in recent.filter(|claim| !counts(claim)) {
        let adds_nothing = |other: &Claim| other.shape.same_report(&claim.shape);
        if kept.len() < MAX_REPLACED && !adds_nothing(newest) && !kept.iter().copied().any(adds_nothing) {
            kept.push(claim);
        }
    }
    kept
}

/// The outputs that were written once, under a name such as `tmp_7f3a` that the task has since replaced day by day.
/// `before` are the flows of this origin so far, in the order of their outputs.
pub(super) fn per_run_outputs(parts: &[Part<'_>], before: &[Flow], records: &impl Records) -> BTreeSet<AssetId> {
    let span = parts.first().zip(parts.last()).map(|(first, last)| last.claim.at.since(first.claim.at));
    if span.is_none_or(|span| span < DAY * (DAYS_OF_NEW_NAMES as u32 - 1)) {
        return BTreeSet::new();
    }
    let mut families = FxHashMap::<_, Vec<_>>::default();
    for part in parts.iter().filter(|part| part.claim.run.is_some()) {
        let Some(table) = part.table else { continue };
        let known = before.binary_search_by_key(&part.table, |flow| flow.output).ok().map(|place| &before[place]);
        let name = records.asset(table).name.parts();
        if known.is_none_or(|flow| flow.first_seen >= part.claim.began_at().min(part.claim.at.minus(DAY / 2)))
            && looks_temporary(&name.object)
            && let Some(form) = numbered_form(&name.object)
        {
            let day = part.claim.at.since(Timestamp::NEVER).as_secs() / DAY.as_secs();
            families.entry((name.catalog, name.schema, form)).or_default().push((day, table));
        }
    }
    let mut outputs = BTreeSet::new();
    for family in families.into_values() {
        let days = BTreeSet::from_iter(family.iter().map(|(day, _)| *day));
        if let Some(oldest_kept) = days.iter().nth_back(DAYS_OF_NEW_NAMES - 1) {
            outputs.extend(family.iter().filter(|(day, _)| day < oldest_kept).map(|(_, table)| *table));
        }
    }
    outputs
}
