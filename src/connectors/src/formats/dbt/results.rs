//! Run results: runs of the nodes' tasks, and the results of tests as quality checks.

use lineage_model::{RunState, Timestamp};
use rustc_hash::FxHashMap;

use super::artifacts::{Node, NodeResult};
use super::project::Project;
use crate::items::{Asset, Check, Run, TaskRef, Time};
use crate::runner::Emitter;

/// These commands write results too, all of them successes, for nodes that they never ran.
const RUN_NOTHING: [&str; 4] = ["generate", "compile", "show", "parse"];

impl<'a> Project<'a> {
    pub(super) fn add_results(&self, emitter: &mut Emitter<'_>) {
        let all = &self.artifacts.results;
        let real = all.results.iter().filter(|_| !RUN_NOTHING.contains(&&*all.args.which));
        let results: FxHashMap<_, _> = real.map(|result| (result.unique_id.as_str(), result)).collect();
        for (id, node) in self.manifest.all() {
            let result = results.get(id).copied();
            if node.resource_type == "test" {
                match result.and_then(|result| self.checked(node, result)) {
                    Some(asset) => emitter.add(id, 1, asset),
                    None => emitter.pass_over(id, "the test has no result on a table"),
                }
            } else if let Some(result) = result.filter(|_| node.is_relation()) {
                for run in self.runs(result) {
                    emitter.add(id, 0, run);
                }
            }
        }
    }

    fn ended_at(&self, result: &NodeResult) -> Option<Time> {
        let ends = result.timing.iter().filter_map(|step| Timestamp::parse(&step.completed_at).ok());
        ends.max().or_else(|| self.artifacts.results.metadata.time()).map(Time)
    }

    /// The start and the end. A node that was skipped has neither.
    fn runs(&self, result: &NodeResult) -> Vec<Run> {
        let (end, error) = match &*result.status {
            "success" => (RunState::Succeeded, None),
            "error" | "fail" | "partial success" => (RunState::Failed, result.message.as_str().map(String::from)),
            _ => return Vec::new(),
        };
        let metadata = &self.artifacts.results.metadata;
        let run = |state, at, error| Run {
            task: TaskRef { namespace: self.origin.clone(), name: result.unique_id.clone() },
            run_id: if metadata.invocation_id.is_empty() { &metadata.generated_at } else { &metadata.invocation_id }
                .clone(),
            state,
            at,
            error,
        };
        let start = result.timing.iter().filter_map(|step| Timestamp::parse(&step.started_at).ok()).min();
        let start = start.map(|at| run(RunState::Running, Some(Time(at)), None));
        start.into_iter().chain([run(end, self.ended_at(result), error)]).collect()
    }

    fn checked(&self, test: &'a Node, result: &NodeResult) -> Option<Asset> {
        let passed = match &*result.status {
            // As in dbt's events, a test that only warns has not failed.
            "pass" | "success" | "warn" => true,
            "fail" | "error" => false,
            _ => return None,
        };
        // Without `attached_node`, the tested node is the last that the test refers to.
        let tested = self.manifest.node(&test.attached_node).or_else(|| Some(self.parents(test).last()?.1))?;
        let column = Some(test.column_name.trim_matches(['"', '`']).to_owned()).filter(|column| !column.is_empty());
        let check = Check { name: test.name.clone(), column, passed, at: self.ended_at(result) };
        let name = self.asset_name(tested)?.ok()?;
        Some(Asset { quality_checks: Some(vec![check]), declared: Some(false), at: self.at, ..Asset::named(name) })
    }
}
