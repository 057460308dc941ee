//! Judges a task by its SQL, read once against the old columns and once against the new.

use lineage_model::{AssetId, AssetName, ColumnId, Diagnostic, Sym, TaskId, fold, into_set, quoted, words_of};
use lineage_sql::{AMBIGUOUS_COLUMN, COLUMN_COUNT, UNEXPANDED_STAR, UNKNOWN_COLUMN};
use rustc_hash::{FxHashMap, FxHashSet};

use super::reading::{Output, Reading};
use super::shifts::will_exist;
use super::{BreakKind, Cause, Evaluator};
use crate::graph::{Graph, Records, schema_edits};

/// One task's SQL before and after.
#[derive(Clone, Copy)]
struct Case<'a> {
    task: TaskId,
    /// The change brings new code for it, so it may name other things than it did.
    is_changed: bool,
    before: &'a Reading,
    after: &'a Reading,
}

impl Evaluator<'_> {
    pub(super) fn script(&mut self, task: TaskId, before: &Reading, after: &Reading, means_the_same: bool) {
        let case = Case { task, is_changed: self.trial.changed.contains(&task), before, after };
        let first = self.found.breaks.len();
        self.needed_tables(case);
        self.unresolved_references(case);
        self.lost_by_formulas(case);
        self.named_columns(case);
        self.positions(case);
        self.duplicate_columns(case);
        let explained: Vec<_> = self.found.breaks[first..].iter().map(|it| it.cause.clone()).collect();
        let old: FxHashSet<_> = before.diagnostics.iter().map(|old| &old.message).collect();
        let is_apart =
            case.is_changed && !after.needs.iter().filter_map(|it| self.table(it)).any(|it| self.shifts.touches(it));
        let keeps_columns = before.made == after.made && before.names().eq(after.names());
        for diagnostic in &after.diagnostics {
            let is_new = !old.contains(&diagnostic.message);
            // Trouble that it had before is no gap, unless the change may lie within it.
            let is_about_names =
                [UNEXPANDED_STAR, AMBIGUOUS_COLUMN, UNKNOWN_COLUMN].contains(&diagnostic.code.as_str());
            let is_untouched =
                (means_the_same && *diagnostic.code != *Diagnostic::TEMPLATE_GAP) || (is_about_names && keeps_columns);
            if is_new || !is_apart || !is_untouched {
                self.diagnostic(case, diagnostic, is_new, &explained);
            }
        }
        if case.is_changed && !(means_the_same && is_apart) {
            self.unknown_tables(case);
        }
    }

    fn table(&self, name: &AssetName) -> Option<AssetId> {
        self.draft.find_asset(name)
    }

    /// Whether or not the table still has it.
    pub(super) fn column(&self, table: &AssetName, name: &str) -> Option<ColumnId> {
        self.columns.find(self.table(table)?, name)
    }

    fn needed_tables(&mut self, case: Case<'_>) {
        let others = case.after.needs.iter().filter(|table| !case.after.dropped.contains(table));
        for table in into_set(others.filter_map(|table| self.table(table))) {
            let was_dropped = self.draft.asset(table).dropped_at().is_some();
            if self.shifts.gone.contains(&table) || (case.is_changed && was_dropped) {
                self.breaks(case.task, Cause::new(BreakKind::MissingTable, Some(table), None));
            }
        }
    }

    /// A template that refers to a deleted model no longer gives that model's table, but a gap that names it.
    fn unresolved_references(&mut self, Case { task, before, after, .. }: Case<'_>) {
        let is_new = |gap: &&Diagnostic| before.diagnostics.iter().all(|old| old.message != gap.message);
        for gap in after.diagnostics.iter().filter(|it| *it.code == *Diagnostic::TEMPLATE_GAP).filter(is_new) {
            let message = fold(&gap.message);
            let names_it = |name: &str| words_of(&message).any(|word| word == fold(name));
            let is_meant = |table: &AssetId| {
                let makers = self.base.producers(*table).iter().map(|maker| &self.base.task(*maker).name.name);
                names_it(&self.base.asset(*table).name.parts().object)
                    || makers.filter_map(|it| it.rsplit('.').next()).any(names_it)
            };
            let lost = self.lost_tables(before, after).into_iter();
            if let Some(table) = lost.filter(|table| self.is_unmade(*table)).find(is_meant) {
                self.breaks(task, Cause::new(BreakKind::MissingTable, Some(table), gap.line));
            }
        }
    }

    fn lost_tables(&self, before: &Reading, after: &Reading) -> Vec<AssetId> {
        before.needs.iter().filter(|it| !after.needs.contains(it)).filter_map(|it| self.base.find_asset(it)).collect()
    }

    fn is_unmade(&self, table: AssetId) -> bool {
        self.shifts.gone.contains(&table)
            || (self.draft.producers(table).is_empty() && !self.base.producers(table).is_empty())
    }

    /// A BI file that names a deleted table, view or explore gives a gap in its place, as a template does. One that
    /// misspells a table of the warehouse gives a table that nothing defines.
    fn lost_by_formulas(&mut self, Case { task, before, after, .. }: Case<'_>) {
        if self.draft.task(task).formulas().is_none() {
            return;
        }
        let lost = self.lost_tables(before, after);
        for gap in after.diagnostics.iter().filter(|it| *it.code == *Diagnostic::FORMULA_UNKNOWN_SOURCE) {
            let message = fold(&gap.message);
            let is_named = |table: &&AssetId| {
                let object = self.base.asset(**table).name.parts().object;
                // An explore has its model's name in front, and a second view of one name has it behind.
                let names = [Some(&*object), object.rsplit('/').next(), object.split(" (").next()];
                names.into_iter().flatten().any(|name| message.contains(&*fold(&quoted(name))))
            };
            if let Some(&table) = lost.iter().filter(is_named).find(|table| self.is_unmade(**table)) {
                self.breaks(task, Cause::new(BreakKind::MissingTable, Some(table), gap.line));
            }
        }
        let is_defined =
            |graph: &Graph, table| graph.asset(table).columns.list.is_some() || !graph.producers(table).is_empty();
        if lost.iter().any(|table| is_defined(self.base, *table)) {
            let gained = after.needs.iter().filter(|it| !before.needs.contains(it)).filter_map(|it| self.table(it));
            for table in into_set(gained.filter(|table| !is_defined(self.draft, *table))) {
                self.gap_at(Some(task), table, "UNKNOWN_TABLE", |table| format!("{table} is not in the graph"));
            }
        }
    }

    fn named_columns(&mut self, case @ Case { task, is_changed, before, after }: Case<'_>) {
        let columns = |reading: &Reading| {
            let others = reading.named.iter().filter(|(table, ..)| !is_changed || !after.altered.contains(table));
            others.filter_map(|(table, name, line)| Some((self.column(table, name)?, *line))).collect::<Vec<_>>()
        };
        let had = columns(before);
        let has = columns(after);
        let named: FxHashSet<_> = had.iter().map(|(column, _)| *column).collect();
        let was_named = |id| named.contains(&id);
        // Unchanged SQL still means the column that it named, even if the name now fits another.
        for &(id, line) in has.iter().chain(had.iter().filter(|_| !is_changed)) {
            let is_listed = self.draft.asset(self.draft.place(id).0).columns.list.is_some();
            let is_missing = is_listed && !will_exist(self.trial, id);
            let kind = if is_missing && (self.shifts.removed.contains(&id) || (is_changed && !was_named(id))) {
                BreakKind::MissingColumn
            } else if self.shifts.retyped.contains(&id) {
                BreakKind::Retyped
            } else if !is_changed && self.shifts.added.contains(&id) && !was_named(id) && !self.was_unknown(case, id) {
                BreakKind::Ambiguous
            } else {
                continue;
            };
            if kind == BreakKind::Retyped && is_changed {
                self.gap_at(Some(task), self.draft.place(id).0, "RETYPED", |table| {
                    format!("the new SQL names a column of {table} whose type changes, and types are not checked")
                });
            } else {
                self.breaks(task, Cause::at_column(kind, self.draft, id, Some(line)));
            }
        }
    }

    /// The SQL named it before it was there, so adding it mends the SQL.
    fn was_unknown(&self, case: Case<'_>, column: ColumnId) -> bool {
        case.before.diagnostics.iter().any(|it| *it.code == *UNKNOWN_COLUMN && self.is_about(it, column))
    }

    fn is_about(&self, diagnostic: &Diagnostic, column: ColumnId) -> bool {
        fold(&diagnostic.message).contains(&*fold(&quoted(&self.draft.column(column).name)))
    }

    fn positions(&mut self, case @ Case { task, is_changed, before, after }: Case<'_>) {
        let tables: Vec<_> = after.positional.iter().filter_map(|(it, line)| Some((self.table(it)?, *line))).collect();
        if tables.is_empty() {
            return;
        }
        let moves_values = before.results.iter().zip(&after.results).any(|(old, new)| self.moves_values(old, new));
        let names = |ids: &[ColumnId]| ids.iter().map(|id| fold(&self.draft.column(*id).name)).collect::<Vec<_>>();
        let lists = |table| self.shifts.lists.get(table).map(|lists| (names(&lists.before), names(&lists.after)));
        let all_move_alike = tables.len() > 1 && tables.windows(2).all(|pair| lists(&pair[0].0) == lists(&pair[1].0));
        for &(table, line) in &tables {
            let is_moved = self.shifts.lists.contains_key(&table) && moves_values;
            let is_shuffled = self.shifts.is_shuffled(table) && !all_move_alike;
            if self.inserts_too_few(case, table) || (!is_changed && (is_moved || is_shuffled)) {
                self.breaks(task, Cause::new(BreakKind::Position, Some(table), Some(line)));
            } else if !is_changed && self.shifts.retypes(table) {
                self.breaks(task, Cause::new(BreakKind::Retyped, Some(table), Some(line)));
            } else if is_moved || is_shuffled || self.shifts.retypes(table) {
                self.gap_at(Some(task), table, "POSITION", |table| {
                    format!("the new SQL matches the columns of {table} by position, and they change too")
                });
            }
        }
    }

    /// Whether a column that is there both before and after gets its values from other columns.
    fn moves_values(&self, old: &Output, new: &Output) -> bool {
        let [had, has] = [old, new].map(|output| {
            let columns = output.columns.iter().rev().map(|(name, sources)| {
                let ids = sources.iter().filter_map(|(table, column)| self.column(table, column));
                (fold(name), into_set(ids.map(|id| self.shifts.successor(id))))
            });
            columns.collect::<FxHashMap<_, _>>()
        });
        let stays = |name: &Sym| {
            let id = new.table.as_ref().and_then(|table| self.column(table, name));
            id.is_some_and(|id| self.base.column_place(id).present && will_exist(self.trial, id))
        };
        old.columns.iter().chain(&new.columns).any(|(name, _)| match (had.get(&fold(name)), has.get(&fold(name))) {
            (Some(old), Some(new)) => old != new,
            _ => stays(name),
        })
    }

    /// Whether an INSERT without a list now has fewer values than its target has columns, in a dialect that refuses that.
    fn inserts_too_few(&self, case: Case<'_>, table: AssetId) -> bool {
        let falls_short = |reading: &Reading, graph: &Graph| {
            let columns = graph.try_asset(table).map(|it| &it.columns).filter(|columns| columns.list.is_some());
            let width = columns.map_or(0, |columns| columns.present().count());
            let mut writes =
                reading.results.iter().filter(|it| it.table.as_ref().and_then(|it| self.table(it)) == Some(table));
            !reading.reads_unlisted && writes.any(|write| write.columns.len() < width)
        };
        !case.after.may_insert_fewer && falls_short(case.after, self.draft) && !falls_short(case.before, self.base)
    }

    fn duplicate_columns(&mut self, case: Case<'_>) {
        let duplicate = |reading: &Reading, table: &AssetName| {
            let mut names: Vec<_> = reading.made.iter().find(|it| it.table == *table)?.columns.clone()?;
            names.sort();
            names.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0].clone())
        };
        for table in case.after.made.iter().map(|made| &made.table) {
            if let Some(name) = duplicate(case.after, table).filter(|_| duplicate(case.before, table).is_none()) {
                let cause = Cause::new(BreakKind::DuplicateColumn, self.table(table), None);
                self.breaks(case.task, Cause { column: self.column(table, &name), ..cause });
            }
        }
    }

    /// A fault that is new is a break, unless one that is `explained` says the same. Any other doubt is a gap.
    fn diagnostic(&mut self, case: Case<'_>, diagnostic: &Diagnostic, is_new: bool, explained: &[Cause]) {
        let kind = match diagnostic.code.as_str() {
            UNKNOWN_COLUMN | Diagnostic::FORMULA_UNKNOWN_COLUMN if is_new => BreakKind::MissingColumn,
            // Neither hides a use of a table that changes.
            Diagnostic::FORMULA_UNKNOWN_COLUMN | Diagnostic::FORMULA_UNKNOWN_SOURCE if !is_new => return,
            AMBIGUOUS_COLUMN if is_new && !case.after.reads_unlisted => BreakKind::Ambiguous,
            COLUMN_COUNT if is_new => BreakKind::Position,
            "DEFAULT_NAME" if self.names_known_table(case.after) => return,
            _ => return self.gap(Some(case.task), None, diagnostic.clone()),
        };
        let says_same =
            |cause: &Cause| cause.kind == kind && cause.column.is_none_or(|id| self.is_about(diagnostic, id));
        if !explained.iter().any(says_same) {
            let cause = Cause { detail: Some(diagnostic.message.clone()), ..Cause::new(kind, None, diagnostic.line) };
            self.breaks(case.task, cause);
        }
    }

    fn names_known_table(&self, reading: &Reading) -> bool {
        let tables = reading.needs.iter().chain(&reading.dropped).chain(reading.made.iter().map(|made| &made.table));
        tables.filter_map(|table| self.base.find_asset(table)).any(|table| self.base.exists(table))
    }

    /// New SQL can be checked only against tables whose columns are known.
    fn unknown_tables(&mut self, Case { task, after, .. }: Case<'_>) {
        let is_written = |name| after.results.iter().any(|output| output.table.as_ref() == Some(name));
        for (name, table) in after.needs.iter().filter_map(|name| Some((name, self.table(name)?))).collect::<Vec<_>>() {
            let is_new = |(own, column, _): &(AssetName, Sym, u32)| {
                own == name && !self.column(own, column).is_some_and(|id| self.base.column_place(id).present)
            };
            let is_known = self.base.exists(table);
            let new_column =
                || after.named.iter().find(|it| is_new(it)).filter(|_| is_known).map(|(_, column, _)| quoted(column));
            let (code, problem) = if self.draft.asset(table).columns.list.is_some() {
                if !after.altered.contains(name) || !self.is_as_it_was(table) {
                    continue;
                }
                ("NO_EFFECT", "is altered, but no column that it is known to have would change".into())
            } else if !is_known && !is_written(name) && !self.trial.remade.contains(&table) {
                ("UNKNOWN_TABLE", "is not in the graph".into())
            } else if after.altered.contains(name) {
                ("UNKNOWN_COLUMNS", "has no complete list of columns to check against".into())
            } else if let Some(column) = new_column() {
                ("UNKNOWN_COLUMNS", format!("has no complete list of columns, so it may lack {column}"))
            } else {
                continue;
            };
            self.gap_at(Some(task), table, code, |table| format!("{table} {problem}"));
        }
    }

    fn is_as_it_was(&self, table: AssetId) -> bool {
        let before = self.base.try_asset(table);
        before.is_some_and(|before| schema_edits(&before.columns, &self.draft.asset(table).columns).is_empty())
    }
}
