//! The edits that would have broken SQL follow renamed columns.

use lineage_model::{TaskId, into_set};
use rustc_hash::FxHashMap;

use super::{Evaluator, Scripts, Side};
use crate::graph::Records;

/// Replaces a piece of one line of a task's SQL.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Repair {
    pub task: TaskId,
    /// Both count from 1, the column in characters.
    pub line: u32,
    pub column: u32,
    pub before: String,
    pub after: String,
}

impl Evaluator<'_> {
    pub(super) fn repairs<S: Scripts>(&mut self, scripts: &S) -> Result<(), S::Error> {
        let successors: FxHashMap<_, _> = self.values.former.iter().map(|(new, old)| (*old, *new)).collect();
        let broken = self.found.breaks.iter().filter_map(|it| it.task).filter(|_| !successors.is_empty());
        for task in into_set(broken) {
            // Against the old columns, each of its names still means what its author meant.
            for program in scripts.programs(Side::After, Side::Before, task)?.into_iter().filter(|it| it.is_readable) {
                let renamed = |table: usize, name: &str| {
                    let new = successors.get(&self.columns.find(program.assets[table]?, name)?)?;
                    Some(self.draft.column(*new).name.clone())
                };
                let code = &program.code;
                let starts: Vec<_> = [0].into_iter().chain(code.match_indices('\n').map(|(at, _)| at + 1)).collect();
                for repair in program.structure.repairs(code, program.script.dialect, renamed) {
                    let line = starts.partition_point(|start| *start <= repair.start);
                    self.found.repairs.push(Repair {
                        task,
                        line: line as u32,
                        column: code[starts[line - 1]..repair.start].chars().count() as u32 + 1,
                        before: code[repair.start..repair.end].into(),
                        after: repair.text,
                    });
                }
            }
        }
        Ok(())
    }
}
