//! Columns whose names change only in case. The graph takes both for one column, and a reader may not.

use std::borrow::Cow;

use lineage_model::{AssetId, ColumnId, Direction, TaskId, into_set, quoted};
use lineage_sql::unquoted_spelling;
use rustc_hash::FxHashMap;

use super::program::{Program, Programs};
use super::{Evaluator, Scripts, Side};
use crate::graph::Records;

/// A new spelling is followed through so many tables.
const MAX_DEPTH: usize = 64;

/// What the database takes a name in this SQL for. None if its dialect ignores case, or there is no SQL.
fn spelling<'n>(name: &'n str, programs: &[Program]) -> Option<Cow<'n, str>> {
    let unquoted = unquoted_spelling(name, programs.first()?.script.dialect)?;
    let in_quotes = format!("\"{name}\"");
    Some(if programs.iter().any(|it| it.code.contains(&in_quotes)) { name.into() } else { unquoted })
}

impl Evaluator<'_> {
    pub(super) fn respelled_columns<S: Scripts>(
        &mut self,
        scripts: &S,
        programs: &Programs<'_, S>,
    ) -> Result<(), S::Error> {
        let by_makers = self.spellings_by_makers(programs)?;
        let tables =
            into_set(self.trial.touched.iter().copied().chain(by_makers.keys().map(|id| self.draft.place(*id).0)));
        for table in tables {
            let columns = self.kept_columns(table).into_iter();
            let respelled: FxHashMap<_, _> =
                columns.filter_map(|id| Some((id, self.new_spelling(id, &by_makers, 0)?))).collect();
            if respelled.is_empty() {
                continue;
            }
            let readers = self.trial.users.of_asset(self.draft, table);
            for task in into_set(readers.filter(|task| !self.draft.producers(table).contains(task))) {
                self.respelled_for(task, &respelled, scripts, programs)?;
            }
        }
        Ok(())
    }

    /// None of a BI model, whose own formulas ignore case.
    fn kept_columns(&self, table: AssetId) -> Vec<ColumnId> {
        let is_of_formulas = self.draft.producers(table).iter().any(|task| self.draft.task(*task).formulas().is_some());
        let columns = &self.draft.asset(table).columns;
        let ids = columns.present().map(|column| column.id).filter(|_| columns.list.is_some() && !is_of_formulas);
        ids.filter(|id| self.base.column_place(*id).present && !self.shifts.removed.contains(id)).collect()
    }

    /// For the columns that changed SQL makes, their spelling in the database if that is new.
    fn spellings_by_makers<S: Scripts>(
        &self,
        programs: &Programs<'_, S>,
    ) -> Result<FxHashMap<ColumnId, Option<String>>, S::Error> {
        let mut spellings = FxHashMap::default();
        for &task in &self.trial.changed {
            let (before, after) = (programs.of(Side::Before, task)?, programs.of(Side::After, task)?);
            let tables = self.draft.task(task).outputs();
            let tables = tables.into_iter().filter(|it| !before.is_empty() && self.trial.remade.contains(it));
            for id in tables.flat_map(|table| self.kept_columns(table)) {
                let (old, new) = (self.base.column(id).name.as_str(), self.draft.column(id).name.as_str());
                let has = spelling(new, &after).unwrap_or(new.into());
                let is_new = spelling(old, &before).unwrap_or(old.into()) != has;
                spellings.insert(id, is_new.then(|| has.into_owned()));
            }
        }
        Ok(spellings)
    }

    fn new_spelling(
        &self,
        id: ColumnId,
        by_makers: &FxHashMap<ColumnId, Option<String>>,
        depth: usize,
    ) -> Option<String> {
        let is_respelled =
            |id| self.base.column_place(id).present && self.base.column(id).name != self.draft.column(id).name;
        if let Some(spelling) = by_makers.get(&id) {
            return spelling.clone();
        } else if !is_respelled(id) {
            return None;
        }
        // One that comes through a `*` is spelled as its source is.
        let mut source = None;
        self.draft.next_columns(id, Direction::Upstream, false, |step| {
            source = source.or(Some(step.column).filter(|it| is_respelled(*it)));
        });
        match source.filter(|_| depth < MAX_DEPTH) {
            Some(source) => self.new_spelling(source, by_makers, depth + 1),
            None => Some(self.draft.column(id).name.to_string()),
        }
    }

    fn respelled_for<S: Scripts>(
        &mut self,
        task: TaskId,
        respelled: &FxHashMap<ColumnId, String>,
        scripts: &S,
        programs: &Programs<'_, S>,
    ) -> Result<(), S::Error> {
        let Some(reading) = scripts.read(Side::After, task)?.filter(|_| !self.obsolete.contains(&task)) else {
            return Ok(());
        };
        let sql = programs.of(Side::After, task)?;
        for (table, name, _) in reading.named.iter().filter(|(table, ..)| !reading.altered.contains(table)) {
            let Some((id, new)) = self.column(table, name).and_then(|id| respelled.get_key_value(&id)) else {
                continue;
            };
            // Power Query and Tableau ask for a column exactly as they spell it, whatever the database.
            let fits = if sql.is_empty() { **name == **new } else { spelling(new, &sql).is_none_or(|it| it == *new) };
            if !fits {
                self.gap_at(Some(task), self.draft.place(*id).0, "RESPELLED", |table| {
                    format!("a column of {table} would be spelled {}, and this task spells it otherwise", quoted(new))
                });
            }
        }
        Ok(())
    }
}
