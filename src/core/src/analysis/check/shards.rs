//! A shard that is dropped or rebuilt leaves its family as it is, so the draft does not show what that breaks.

use lineage_model::{AssetId, AssetName, Sym, TaskId, into_set, same_without_case};

use super::reading::Reading;
use super::{BreakKind, Cause, Evaluator, Scripts, Side};

impl Evaluator<'_> {
    /// `after` is what a changed task now says.
    pub(super) fn changed_shards<S: Scripts>(&mut self, after: &Reading, scripts: &S) -> Result<(), S::Error> {
        let (trial, base) = (self.trial, self.base);
        let dropped = after.dropped.iter().filter(|shard| !after.made.iter().any(|made| made.table == **shard));
        let remade = after.made.iter().filter_map(|made| Some((&made.table, Some(made.columns.as_deref()?))));
        for (shard, columns) in dropped.map(|shard| (shard, None)).chain(remade) {
            let Some(family) = base.find_asset(shard).filter(|_| base.naming().is_part(shard)) else { continue };
            for task in into_set(base.consumers(family).iter().copied().filter(|task| !trial.changed.contains(task))) {
                match scripts.read(Side::After, task)? {
                    Some(reading) => self.reader_of_shard(task, &reading, family, shard, columns),
                    None if columns.is_none() => self.gap_at(Some(task), family, "SHARD", |family| {
                        format!("a shard of {family} is dropped, and nothing says which shards this task reads")
                    }),
                    None => {}
                }
            }
        }
        Ok(())
    }

    /// `columns` are those that the shard will have. None if it is dropped.
    fn reader_of_shard(
        &mut self,
        task: TaskId,
        reading: &Reading,
        family: AssetId,
        shard: &AssetName,
        columns: Option<&[Sym]>,
    ) {
        let is_shard = |table: &AssetName| self.base.naming().same(table, shard);
        let Some(columns) = columns else {
            if reading.needs.iter().any(is_shard) {
                self.breaks(task, Cause::new(BreakKind::MissingTable, Some(family), None));
            }
            return;
        };
        for (table, name, line) in &reading.named {
            let is_missing = !columns.iter().any(|column| same_without_case(column, name));
            let Some(column) = self.column(shard, name).filter(|_| is_missing) else { continue };
            if self.base.naming().same(table, shard) {
                self.breaks(task, Cause::at_column(BreakKind::MissingColumn, self.draft, column, Some(*line)));
            } else if table.is_family() && self.base.find_asset(table) == Some(family) {
                self.gap_at(Some(task), family, "SHARD", |family| {
                    format!("a shard of {family} would lack a column that this task reads from all of them")
                });
            }
        }
    }
}
