//! Reading a task's SQL on either side of the change.

use arcstr::ArcStr;
use lineage_model::{AssetId, Claim, Script, TaskId, fold, same_without_case};
use lineage_sql::Relation;

use super::Drafter;
use crate::analysis::check::{Program, Reading, Scripts, Side};
use crate::engine::analyser::{Analyser, records};
use crate::graph::{Graph, Records};
use crate::plan::Authority;
use crate::read::{Archive, ReadError};

/// A task's claims that have SQL, without repeats.
pub fn scripts(graph: &Graph, task: TaskId) -> Vec<(&Claim, &Script)> {
    let claims = graph.try_task(task).into_iter().flat_map(|task| task.counted_claims());
    let mut scripts: Vec<_> = claims.filter_map(|claim| Some((claim, &**claim.shape.script.as_ref()?))).collect();
    scripts.dedup_by(|a, b| a.0.origin == b.0.origin && a.0.shape.same_report(&b.0.shape));
    scripts
}

impl Drafter<'_> {
    pub(super) fn code_of(&self, task: TaskId, script: &Script) -> Result<Option<ArcStr>, ReadError> {
        self.cancellation.check()?;
        match self.state.code.get(&script.code) {
            Some(code) => Ok(Some(code.clone())),
            None => Ok(self.engine.shared.archive.code(task, script.code)?.map(ArcStr::from)),
        }
    }

    pub(super) fn analyser(&self, side: Side, task: TaskId, script: &Script) -> Analyser {
        let mut analyser = Analyser::of_draft(
            self.view(side, self.engine.permissions(script.submitter.clone())),
            self.state.code.clone(),
        );
        let as_found = self.state.as_found.get(&task).filter(|_| side == Side::After).into_iter().flatten();
        for (table, columns) in as_found {
            analyser.assume(table, columns.clone());
        }
        analyser
    }
}

impl Scripts for Drafter<'_> {
    type Error = ReadError;

    fn read(&self, side: Side, task: TaskId) -> Result<Option<Reading>, ReadError> {
        self.cancellation.check()?;
        let graph = self.state.trial.graph(side);
        let mut all = None::<Reading>;
        for (claim, script) in scripts(graph, task) {
            let Some(code) = self.code_of(task, script)? else { continue };
            let reading =
                self.analyser(side, task, script).read(&code, script, &records(graph, &claim.shape.datasets()));
            all.get_or_insert_default().absorb(reading);
        }
        Ok(all)
    }

    fn programs(&self, code: Side, columns: Side, task: TaskId) -> Result<Vec<Program>, ReadError> {
        let trial = &self.state.trial;
        let graph = trial.graph(code);
        let view = self.view(code, self.permissions.clone());
        let mut all = Vec::new();
        for (claim, script) in scripts(graph, task).into_iter().filter(|(_, script)| script.formulas.is_none()) {
            let Some(code) = self.code_of(task, script)? else { continue };
            let datasets = records(graph, &claim.shape.datasets());
            let (structure, tables) = self.analyser(columns, task, script).structure(&code, script, &datasets);
            let filled = match &claim.shape.writes[..] {
                [only] if script.explains_only => Some(graph.surviving(*only)),
                _ => script.output.as_ref().and_then(|output| trial.draft.find_asset(output)),
            };
            let assets: Vec<_> = tables.iter().map(|table| trial.draft.find_asset(table.as_ref()?)).collect();
            let part = |(at, (table, asset)): (usize, (&Relation, &Option<AssetId>))| match table {
                Relation::Location(path) => Some((at, path.to_string())),
                Relation::Table { name, .. } => {
                    let own = trial.draft.asset((*asset)?).name.parts().object;
                    (!same_without_case(name, &own)).then(|| (at, fold(name).into_owned()))
                }
            };
            all.push(Program {
                parts: structure.tables.iter().zip(&assets).enumerate().filter_map(part).collect(),
                structure,
                assets,
                filled,
                is_readable: self.state.code.contains_key(&script.code) || view.may_read_code(task, &code),
                code,
                script: script.clone(),
            });
        }
        Ok(all)
    }

    fn may_see(&self, asset: AssetId) -> bool {
        self.permissions.is_admin() || self.permissions.may_read(self.state.trial.base.asset(asset))
    }

    fn code(&self, task: TaskId) -> Result<String, ReadError> {
        let mut all = String::new();
        for (_, script) in scripts(&self.state.trial.draft, task) {
            all += &self.code_of(task, script)?.unwrap_or_default();
            all.push('\n');
        }
        Ok(all)
    }
}
