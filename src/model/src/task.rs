//! Anything that moves data, with what each origin claims of it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Actor, AssetId, AssetName, CodeKey, ColumnLineage, Diagnostic, Dialect, Facts, Field, Flow, Origin, RunKey,
    RunState, Sym, TaskId, TaskKind, TaskName, Timestamp, Value, into_set,
};

/// The record outlives the task, so that its removal keeps its time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub name: TaskName,
    pub facts: Facts,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// The newest report of it.
    pub seen_at: Timestamp,
    pub deleted_at: Timestamp,
    /// The definitions and runs that still count, oldest first within each origin.
    pub claims: Vec<Claim>,
    /// What the claims amount to, sorted by origin and output.
    pub flows: Box<[Flow]>,
    /// Oldest first.
    pub versions: Box<[CodeVersion]>,
    pub runs: Option<Box<RunStatus>>,
    /// Once it has no flow left, the assets that last decided who may see it.
    pub last_assets: Box<[AssetId]>,
}

/// One definition or run, with the assets as it named them: merges are applied when flows are worked out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub origin: Origin,
    pub at: Timestamp,
    /// None for a definition.
    pub run: Option<RunKey>,
    /// Always true of a definition. A run that has once completed stays successful here.
    pub succeeded: bool,
    pub shape: Arc<Shape>,
}

/// What a definition or a run reads and writes, and what it knows of how they pair up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub reads: Box<[AssetId]>,
    pub writes: Box<[AssetId]>,
    pub pairings: Box<[Pairing]>,
    pub script: Option<Box<Script>>,
    pub analysis: Option<Box<Analysis>>,
}

/// The inputs of one output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pairing {
    pub output: Option<AssetId>,
    pub inputs: Box<[AssetId]>,
    /// These are all of them. Column lineage, by contrast, can miss an input that only filters.
    pub exact: bool,
    pub columns: Option<Arc<ColumnLineage>>,
}

/// What it takes to analyse a task's SQL again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Script {
    pub code: CodeKey,
    pub dialect: Dialect,
    pub catalog: Option<Sym>,
    pub schema: Option<Sym>,
    /// The asset that a plain SELECT fills.
    pub output: Option<AssetName>,
    /// An event's SQL only explains the datasets that the event names.
    pub explains_only: bool,
    /// It is resolved against the columns that they may read.
    pub submitter: Actor,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Analysis {
    /// Each table that it depends on, with the fingerprint of its columns then.
    pub depends: Box<[(AssetId, u64)]>,
    pub pairings: Box<[Pairing]>,
    pub gaps: Box<[Diagnostic]>,
}

impl Shape {
    /// Stated pairings, then those from SQL.
    pub fn all_pairings(&self) -> impl Iterator<Item = &Pairing> {
        self.pairings.iter().chain(self.analysis.iter().flat_map(|analysis| &analysis.pairings))
    }

    /// The assets named outright, not those found in SQL.
    pub fn datasets(&self) -> Vec<AssetId> {
        let paired = self.pairings.iter().flat_map(|pairing| pairing.inputs.iter().copied().chain(pairing.output));
        into_set(self.reads.iter().chain(&self.writes).copied().chain(paired))
    }

    /// Equal but for the analysis, which follows from the rest.
    pub fn same_report(&self, other: &Self) -> bool {
        self.reads == other.reads
            && self.writes == other.writes
            && self.pairings == other.pairings
            && self.script == other.script
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CodeVersion {
    pub number: u32,
    pub code: CodeKey,
    pub first_seen: Timestamp,
    pub last_seen: Timestamp,
    pub author: Option<Sym>,
    /// Seen in a run, not given by a definition.
    pub observed: bool,
    /// The assets that it names. Only who may read them all may read it.
    pub names: Box<[AssetId]>,
    /// Part of it was not understood, so it may name anything.
    pub opaque: bool,
}

/// As much of a task's runs as stays in memory. The runs themselves are in the store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunStatus {
    pub latest: RunMark,
    /// The newest run that ended.
    pub finished: Option<RunMark>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RunMark {
    pub at: Timestamp,
    pub key: RunKey,
    pub state: RunState,
}

impl Task {
    pub fn new(name: TaskName) -> Self {
        Self {
            name,
            facts: Facts::default(),
            created_at: Timestamp::NEVER,
            updated_at: Timestamp::NEVER,
            seen_at: Timestamp::NEVER,
            deleted_at: Timestamp::NEVER,
            claims: Vec::new(),
            flows: Box::default(),
            versions: Box::default(),
            runs: None,
            last_assets: Box::default(),
        }
    }

    pub fn exists(&self) -> bool {
        self.seen_at > self.deleted_at && !self.name.is_anonymous()
    }

    pub fn kind(&self) -> TaskKind {
        match self.facts.get(Field::Kind) {
            Some(Value::TaskKind(kind)) => *kind,
            _ => TaskKind::Other,
        }
    }

    pub fn parent(&self) -> Option<TaskId> {
        match self.facts.get(Field::Parent)? {
            Value::Task(parent) => Some(*parent),
            _ => None,
        }
    }

    pub fn inputs(&self) -> Vec<AssetId> {
        into_set(self.flows.iter().flat_map(|flow| &flow.inputs).map(|input| input.asset))
    }

    pub fn outputs(&self) -> Vec<AssetId> {
        into_set(self.flows.iter().filter_map(|flow| flow.output))
    }

    /// Tasks are often named after what they write, so its outputs decide who may see it; without any, its inputs.
    pub fn telling_assets(&self) -> Vec<AssetId> {
        let outputs = self.outputs();
        if outputs.is_empty() { self.inputs() } else { outputs }
    }

    pub fn same_lineage(&self, other: &Self) -> bool {
        self.flows.len() == other.flows.len() && self.flows.iter().zip(&other.flows).all(|(a, b)| a.same_lineage(b))
    }

    /// All the code that it names. One may come twice.
    pub fn texts(&self) -> impl Iterator<Item = CodeKey> {
        let scripts = self.claims.iter().filter_map(|claim| claim.shape.script.as_ref());
        self.versions.iter().map(|version| version.code).chain(scripts.map(|script| script.code))
    }

    pub fn code(&self) -> Option<&CodeVersion> {
        self.versions.last()
    }

    /// When its present code replaced other code.
    pub fn recoded_at(&self) -> Option<Timestamp> {
        self.code().filter(|_| self.versions.len() > 1).map(|version| version.first_seen)
    }

    pub fn finished_run(&self) -> Option<RunMark> {
        self.runs.as_ref()?.finished
    }

    /// Where a manifest defines the task, dbt's events and statements add only runs: they name tables that do not exist.
    pub fn is_defined_by_dbt(&self) -> bool {
        self.claims.iter().any(|claim| claim.run.is_none() && claim.origin.is_dbt())
    }

    /// The claims that make its flows.
    pub fn counted_claims(&self) -> impl Iterator<Item = &Claim> {
        let by_dbt = self.is_defined_by_dbt();
        self.claims.iter().filter(move |claim| !by_dbt || claim.origin.rank() > super::Rank::Observation)
    }

    /// The outputs whose lineage comes from its SQL, each with its origin and whether every column was traced.
    pub fn traced_outputs(&self) -> impl Iterator<Item = (&Origin, AssetId, bool)> {
        self.counted_claims().flat_map(|claim| {
            let is_event = claim.shape.script.as_ref().is_some_and(|script| script.explains_only);
            let is_stated = move |output: &AssetId| {
                claim.shape.pairings.iter().any(|it| it.output == Some(*output) && (is_event || it.columns.is_some()))
            };
            claim.shape.analysis.iter().flat_map(move |analysis| {
                let whole = !analysis.gaps.iter().any(Diagnostic::loses_lineage);
                let outputs = analysis.pairings.iter().filter_map(|pairing| pairing.output);
                outputs.filter(move |output| !is_stated(output)).map(move |output| (&claim.origin, output, whole))
            })
        })
    }

    /// What its SQL left unclear.
    pub fn gaps(&self) -> Vec<&Diagnostic> {
        let analyses = self.counted_claims().filter_map(|claim| claim.shape.analysis.as_ref());
        into_set(analyses.flat_map(|analysis| &analysis.gaps))
    }
}
