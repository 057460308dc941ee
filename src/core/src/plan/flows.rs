//! From a task's claims to its flows. The result depends on the claims alone, never on their order of arrival.

use std::sync::Arc;

use lineage_model::{
    AssetId, Claim, ColumnLineage, Flow, Input, Link, Origin, Pairing, Rank, Shape, Task, Timestamp, glob, into_set,
};
use rustc_hash::FxHashMap;

use super::Rules;
use crate::graph::Records;

/// What one claim says of one output.
struct Part<'a> {
    claim: &'a Claim,
    output: Option<AssetId>,
    inputs: Vec<Input>,
    columns: Option<&'a Arc<ColumnLineage>>,
}

/// Drops the claims that no longer count, and works out the flows of the others.
pub(super) fn settle(task: &mut Task, records: &impl Records, rules: &Rules) {
    let accumulates = rules.accumulate.iter().any(|pattern| glob(pattern, &task.name.namespace, true));
    let deleted_at = task.deleted_at;
    let mut claims = std::mem::take(&mut task.claims);
    claims.retain(|claim| claim.at > deleted_at);
    claims.sort_by(|a, b| (&a.origin, a.at, a.run).cmp(&(&b.origin, b.at, b.run)));
    for claims in claims.chunk_by_mut(|a, b| a.origin == b.origin) {
        // An origin has the role that it gave last.
        let role = claims[claims.len() - 1].origin.role;
        for claim in claims {
            claim.origin.role = role;
        }
    }
    let has_manifest = claims.iter().any(|claim| claim.run.is_none() && claim.origin.is_manifest());

    let mut flows = Vec::new();
    for claims in claims.chunk_by(|a, b| a.origin == b.origin) {
        let origin = &claims[0].origin;
        let mut parts = current_parts(claims, records, rules, accumulates);
        let counts = |claim: &&Claim| claim.run.is_none() || parts.iter().any(|part| std::ptr::eq(part.claim, *claim));
        task.claims.extend(claims.iter().filter(counts).cloned());
        if has_manifest && origin.rank() == Rank::Observation {
            continue;
        }
        parts.retain_mut(|part| survives(part, records));
        leave_out_guesses(&mut parts);
        parts.sort_by_key(|part| part.output);
        flows.extend(
            parts.chunk_by(|a, b| a.output == b.output).map(|parts| unite(origin, parts, &task.flows, records)),
        );
    }
    task.last_assets = match (flows.is_empty(), task.flows.is_empty()) {
        (false, _) => Box::default(),
        (true, false) => task.telling_assets().into(),
        (true, true) => std::mem::take(&mut task.last_assets),
    };
    task.flows = flows.into();
}

/// For each output: the newest successful claim and whatever came after it. `claims` are one origin's, oldest first.
fn current_parts<'a>(claims: &'a [Claim], records: &impl Records, rules: &Rules, accumulates: bool) -> Vec<Part<'a>> {
    let newest = |wanted: fn(&Claim) -> bool| {
        claims.iter().rfind(|claim| wanted(claim)).map_or(Timestamp::NEVER, |claim| claim.at)
    };
    let succeeded_at = newest(|claim| claim.run.is_some() && claim.succeeded);
    let oldest_run = newest(|claim| claim.run.is_none()).max(succeeded_at.minus(rules.keep_flows));
    let current = claims.iter().filter(|claim| claim.run.is_none() || claim.at >= oldest_run);
    let mut parts: Vec<_> = current.flat_map(|claim| pair(claim, records)).collect();
    if !accumulates && claims.len() > 1 {
        // Any successful run ends what earlier ones only read.
        let mut since = FxHashMap::from_iter([(None, succeeded_at)]);
        let surviving = |part: &Part<'_>| part.output.map(|output| records.surviving(output));
        for part in parts.iter().filter(|part| part.claim.succeeded) {
            since.entry(surviving(part)).or_default().raise(part.claim.at);
        }
        parts.retain(|part| since.get(&surviving(part)).is_none_or(|since| part.claim.at >= *since));
    }
    parts
}

/// Says which inputs feed which output, and where that is only assumed.
fn pair<'a>(claim: &'a Claim, records: &impl Records) -> Vec<Part<'a>> {
    let shape: &Shape = &claim.shape;
    let same = |a: AssetId, b: AssetId| a == b || records.surviving(a) == records.surviving(b);
    // A definition that states only tables leaves the columns to its SQL.
    let is_event = shape.script.as_ref().is_some_and(|script| script.explains_only);
    let is_stated = |output: Option<AssetId>| {
        let mut stated = shape.pairings.iter().filter(|stated| is_event || stated.columns.is_some());
        stated.any(|stated| stated.output.zip(output).is_some_and(|(a, b)| same(a, b)))
    };
    let from_sql =
        shape.analysis.iter().flat_map(|analysis| &analysis.pairings).filter(|pairing| !is_stated(pairing.output));
    let pairings: Vec<&Pairing> = shape.pairings.iter().chain(from_sql).collect();
    let distinct = |ids: &mut dyn Iterator<Item = AssetId>| into_set(ids.map(|id| records.surviving(id)));
    let inputs = |ids: &[AssetId], assumed| ids.iter().map(|&asset| Input { asset, assumed }).collect::<Vec<_>>();

    let paired_outputs = distinct(&mut pairings.iter().filter_map(|pairing| pairing.output));
    let unpaired =
        shape.writes.iter().filter(|output| paired_outputs.binary_search(&records.surviving(**output)).is_err());
    let outputs = distinct(&mut shape.writes.iter().chain(&paired_outputs).copied()).len();
    let assumed = outputs > 1 && distinct(&mut shape.reads.iter().copied()).len() > 1;
    let mut parts: Vec<_> = unpaired
        .map(|output| Part { claim, output: Some(*output), inputs: inputs(&shape.reads, assumed), columns: None })
        .collect();

    // Inputs that no pairing accounts for feed the outputs that have none, or else any.
    let paired_inputs = distinct(&mut pairings.iter().flat_map(|pairing| pairing.inputs.iter().copied()));
    let is_loose = |input: &AssetId| paired_inputs.binary_search(&records.surviving(*input)).is_err();
    let loose: Vec<_> = shape.reads.iter().copied().filter(|input| parts.is_empty() && is_loose(input)).collect();
    for pairing in pairings {
        let mut all = inputs(&pairing.inputs, false);
        all.extend(if pairing.exact { Vec::new() } else { inputs(&loose, outputs > 1) });
        parts.push(Part { claim, output: pairing.output, inputs: all, columns: pairing.columns.as_ref() });
    }
    if outputs == 0 && !loose.is_empty() {
        parts.push(Part { claim, output: None, inputs: inputs(&loose, false), columns: None });
    }
    parts
}

pub(super) fn is_deleted(id: AssetId, at: Timestamp, records: &impl Records) -> bool {
    [id, records.surviving(id)].into_iter().any(|id| at <= records.asset(id).extras().deleted_at)
}

/// Applies deletions, drops and merges. False if nothing is left of the part.
fn survives(part: &mut Part<'_>, records: &impl Records) -> bool {
    let Claim { at, run, origin, .. } = part.claim;
    part.inputs.retain(|input| !is_deleted(input.asset, *at, records));
    for input in part.inputs.iter_mut() {
        input.asset = records.surviving(input.asset);
    }
    let Some(named) = part.output else { return !part.inputs.is_empty() };
    let output = records.surviving(named);
    part.output = Some(output);
    let is_observed = run.is_some() || (origin.rank() == Rank::Observation && !origin.is_events());
    !(is_deleted(named, *at, records) || (is_observed && *at < records.asset(output).extras().dropped_at))
}

/// A run under way often names its datasets before their lineage. Where the last successful run has paired those
/// same datasets, guessing again would add edges at each start only to take them back at each end.
fn leave_out_guesses(parts: &mut Vec<Part<'_>>) {
    if parts.iter().all(|part| part.claim.succeeded) {
        return;
    }
    let settled = || parts.iter().filter(|part| part.claim.succeeded);
    let inputs = into_set(settled().flat_map(|part| &part.inputs).map(|input| input.asset));
    let outputs = into_set(settled().filter_map(|part| part.output));
    let is_settled = |input: &Input| inputs.binary_search(&input.asset).is_ok();
    parts.retain_mut(|part| match part.output {
        _ if part.claim.succeeded => true,
        None => outputs.is_empty() || !part.inputs.iter().all(is_settled),
        Some(output) => {
            if outputs.binary_search(&output).is_ok() {
                part.inputs.retain(|input| !(input.assumed && is_settled(input)));
            }
            true
        }
    });
}

fn unite(origin: &Origin, parts: &[Part<'_>], before: &[Flow], records: &impl Records) -> Flow {
    let output = parts[0].output;
    // Sorting puts a sure input before the same input assumed.
    let mut inputs = into_set(parts.iter().flat_map(|part| part.inputs.iter().copied()));
    inputs.dedup_by_key(|input| input.asset);
    let times = || parts.iter().map(|part| part.claim.at);
    let earlier = before
        .binary_search_by(|flow| (&flow.origin, flow.output).cmp(&(origin, output)))
        .ok()
        .map(|place| &before[place]);
    Flow {
        origin: origin.clone(),
        output,
        inputs: inputs.into(),
        columns: unite_columns(parts, records),
        first_seen: times().chain(earlier.map(|flow| flow.first_seen)).min().unwrap_or_default(),
        last_seen: times().max().unwrap_or_default(),
    }
}

fn unite_columns(parts: &[Part<'_>], records: &impl Records) -> Option<Arc<ColumnLineage>> {
    let mut sources = parts.iter().filter_map(|part| Some((part.claim, part.columns?)));
    let (_, first) = sources.clone().next()?;
    // The usual flow is one claim's, untouched by merges and deletions, and shares its links.
    let is_untouched = |claim: &Claim| {
        let mut named = claim.shape.all_pairings().flat_map(|pairing| pairing.inputs.iter().chain(&pairing.output));
        named.all(|id| records.asset(*id).merged_into().is_none() && !is_deleted(*id, claim.at, records))
    };
    if sources.clone().all(|(claim, columns)| columns == first && is_untouched(claim)) {
        return Some(first.clone());
    }
    ColumnLineage::pack(sources.by_ref().flat_map(|(claim, columns)| {
        columns.links().filter(|link| !is_deleted(records.place(link.from).0, claim.at, records)).map(|link| Link {
            from: records.surviving_column(link.from),
            to: link.to.map(|to| records.surviving_column(to)),
            ..link
        })
    }))
}
