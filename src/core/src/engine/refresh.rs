//! Analysing SQL again when the columns that it depends on become known or change.

use std::collections::BTreeSet;
use std::sync::Arc;

use lineage_model::{Claim, Finding, TaskId, WriteRequest, into_set};
use petgraph::graph::DiGraph;
use rustc_hash::FxHashMap;

use super::analyser::Analyser;
use super::{Engine, Unavailable};
use crate::graph::{Graph, Records};
use crate::plan::needs_analysis;
use crate::policy::Permissions;
use crate::read::{Archive, View};

/// Each round settles at least one more hop. SQL that feeds on itself could go on for ever.
const MAX_ROUNDS: usize = 200;

pub(super) fn stale_among(graph: &Graph, tasks: impl IntoIterator<Item = TaskId>) -> impl Iterator<Item = TaskId> {
    tasks.into_iter().filter(|id| stale_claims(graph, *id).next().is_some())
}

fn stale_claims(graph: &Graph, task: TaskId) -> impl Iterator<Item = &Claim> {
    graph.task(task).counted_claims().filter(|claim| needs_analysis(graph, claim))
}

/// A write's own SQL may have been analysed again since, with more columns known.
pub(super) fn drop_mended_gaps(graph: &Graph, findings: &mut Vec<Finding>) {
    findings.retain(|finding| finding.task.is_none_or(|task| graph.task(task).gaps().contains(&&finding.diagnostic)));
}

/// Writers before their readers, so that one round carries new columns down a whole chain.
pub(super) fn upstream_first(graph: &Graph, tasks: &BTreeSet<TaskId>) -> Vec<TaskId> {
    let mut order = DiGraph::<TaskId, ()>::new();
    let nodes: FxHashMap<_, _> = tasks.iter().map(|task| (*task, order.add_node(*task))).collect();
    for task in tasks {
        let writers = into_set(graph.task(*task).inputs().into_iter().flat_map(|input| graph.producers(input)));
        for writer in writers.into_iter().filter_map(|writer| nodes.get(writer)) {
            order.add_edge(nodes[task], *writer, ());
        }
    }
    petgraph::algo::kosaraju_scc(&order).into_iter().flatten().map(|node| order[node]).collect()
}

impl Engine {
    /// Goes on until no SQL is out of date. Returns the revision then.
    pub async fn refresh(self: &Arc<Self>) -> u64 {
        let _transaction = self.refreshing.lock().await;
        for _ in 0..MAX_ROUNDS {
            let tasks = std::mem::take(&mut *self.shared.stale.lock());
            if tasks.is_empty() {
                break;
            }
            let engine = self.clone();
            let wanted = tasks.clone();
            let Ok(reports) = tokio::task::spawn_blocking(move || engine.analyse_again(&wanted)).await else {
                continue;
            };
            match self.submit(reports).await {
                Ok((outcomes, _)) => {
                    for error in outcomes.iter().filter_map(|outcome| outcome.as_ref().err()) {
                        tracing::warn!("a task's SQL could not be analysed again: {error}");
                    }
                }
                Err(error) => {
                    self.shared.stale.lock().extend(tasks);
                    match error {
                        Unavailable::Busy => tokio::time::sleep(std::time::Duration::from_millis(20)).await,
                        _ => break,
                    }
                }
            }
        }
        self.revision()
    }

    fn analyse_again(&self, tasks: &BTreeSet<TaskId>) -> Vec<(WriteRequest, Arc<Permissions>)> {
        let graph = self.shared.graph.load_full();
        let mut analysers = FxHashMap::default();
        let mut reports = Vec::new();
        for task in upstream_first(&graph, tasks) {
            let mut claims: Vec<_> = stale_claims(&graph, task).collect();
            claims.dedup_by(|a, b| a.origin == b.origin && a.shape.same_report(&b.shape));
            for claim in claims {
                let Some(script) = &claim.shape.script else { continue };
                let Ok(Some(code)) = self.shared.archive.code(task, script.code) else { continue };
                let analyser = analysers.entry(&script.submitter).or_insert_with(|| {
                    Analyser::new(View::new(
                        graph.clone(),
                        self.permissions(script.submitter.clone()),
                        self.shared.sources.clone(),
                    ))
                });
                let step = analyser.analyse_again(&graph, task, claim, script, &code);
                let report =
                    WriteRequest { origin: claim.origin.clone(), actor: script.submitter.clone(), steps: vec![step] };
                reports.push((report, analyser.permissions().clone()));
            }
        }
        reports
    }
}
