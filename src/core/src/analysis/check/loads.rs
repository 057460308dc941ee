//! A bulk load without a list of columns matches a file's columns with its table's by position.

use std::collections::BTreeSet;

use lineage_model::{AssetId, TaskId, fold, into_set};

use super::program::Programs;
use super::{BreakKind, Cause, Evaluator, Scripts, Side};
use crate::graph::Records;

impl Evaluator<'_> {
    /// `tasks` are those that change, and those that use a table whose columns do.
    pub(super) fn loads<S: Scripts>(
        &mut self,
        tasks: &BTreeSet<TaskId>,
        programs: &Programs<'_, S>,
    ) -> Result<(), S::Error> {
        let outputs = tasks.iter().flat_map(|task| self.draft.task(*task).outputs());
        let files = outputs.filter(|output| self.draft.asset(*output).name.is_location());
        let loaders = files.flat_map(|file| self.draft.consumers(file).iter().copied());
        for task in into_set(tasks.iter().copied().chain(loaders)) {
            let loaded = |side| -> Result<Vec<_>, S::Error> {
                let all = programs.of(side, task)?;
                let loads =
                    all.iter().flat_map(|program| program.structure.loads.iter().map(move |load| (program, load)));
                let loads = loads.filter_map(|(program, load)| {
                    let file = load.files.first().and_then(|file| program.assets[*file]);
                    Some((program.assets[load.table]?, file, program.line_as_written(load.line)))
                });
                Ok(loads.collect())
            };
            let after = loaded(Side::After)?;
            let before =
                if after.is_empty() || self.obsolete.contains(&task) { continue } else { loaded(Side::Before)? };
            for (table, file, line) in after {
                if before.iter().any(|(old_table, old_file, _)| (*old_table, *old_file) == (table, file))
                    && self.is_misaligned(table, file, programs)?
                {
                    self.breaks(task, Cause::new(BreakKind::Position, Some(table), Some(line)));
                }
            }
        }
        Ok(())
    }

    fn is_misaligned<S: Scripts>(
        &self,
        table: AssetId,
        file: Option<AssetId>,
        programs: &Programs<'_, S>,
    ) -> Result<bool, S::Error> {
        let table_shifts = self.shifts.lists.get(&table).is_some_and(|it| it.before.len() != it.after.len())
            || self.shifts.is_shuffled(table);
        let [before, after] = [Side::Before, Side::After].map(|side| self.columns_of_file(file, side, programs));
        let Some((before, after)) = before?.zip(after?) else { return Ok(table_shifts) };
        let names =
            self.draft.asset(table).columns.in_order().into_iter().map(|column| fold(&column.name).into_owned());
        let is_reordered = before.len() != after.len()
            || before.iter().zip(&after).any(|(old, new)| old != new && after.contains(old));
        Ok((table_shifts || is_reordered) && !names.eq(after))
    }

    /// None unless SQL writes it, and knows them all.
    fn columns_of_file<S: Scripts>(
        &self,
        file: Option<AssetId>,
        side: Side,
        programs: &Programs<'_, S>,
    ) -> Result<Option<Vec<String>>, S::Error> {
        let Some(file) = file else { return Ok(None) };
        for task in self.trial.graph(side).producers(file) {
            let all = programs.of(side, *task)?;
            if let Some(contents) = all.iter().flat_map(|it| it.contents_of(file)).find(|it| it.others.is_none()) {
                return Ok(Some(contents.columns.iter().map(|(name, _)| fold(name).into_owned()).collect()));
            }
        }
        Ok(None)
    }
}
