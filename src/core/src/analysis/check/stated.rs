//! Judges lineage that comes without SQL, by its column edges alone.

use lineage_model::{AssetId, ColumnId, Dependence, Direction, Flow, Rank, TaskId, into_set, quoted};

use super::reading::Reading;
use super::{Break, BreakKind, Cause, Evaluator};
use crate::graph::{EdgeFlow, Records};

impl Evaluator<'_> {
    /// Judges the task's use of each changed table that its SQL does not account for.
    pub(super) fn stated_flows(&mut self, task: TaskId, reading: Option<&Reading>) {
        let in_sql = reading.into_iter().flat_map(|it| it.needs.iter().chain(it.made.iter().map(|made| &made.table)));
        let in_sql = into_set(in_sql.filter_map(|table| self.draft.find_asset(table)));
        for flow in &self.draft.task(task).flows {
            for table in flow.assets().filter(|table| self.shifts.touches(*table) && !in_sql.contains(table)) {
                self.stated_flow(task, flow, table);
            }
        }
    }

    fn stated_flow(&mut self, task: TaskId, flow: &Flow, table: AssetId) {
        let is_ours = |column: &ColumnId| self.draft.place(*column).0 == table;
        let columns = into_set(flow.links().flat_map(|link| [Some(link.from), link.to]).flatten().filter(is_ours));
        let causes = self.causes(table, &columns);
        if causes.is_empty() && flow.input(table).is_some() {
            // Producers often report only the columns that values are made from.
            let may_omit_filters =
                flow.origin.rank() == Rank::Observation && flow.links().all(|link| link.kind == Dependence::Direct);
            if columns.is_empty() && flow.output.is_none_or(|output| self.draft.is_blind_hop(table, output)) {
                self.blind_hop(Some(task), table, flow.output);
            } else if !columns.is_empty() && may_omit_filters && self.loses_columns(table) {
                self.gap_at(Some(task), table, "NO_FILTER_LINEAGE", |table| {
                    format!("nothing says which columns of {table} this task filters or joins on")
                });
            }
        }
        self.found.breaks.extend(causes.into_iter().map(|cause| Break {
            cause,
            task: Some(task),
            asset: flow.output,
            field: None,
        }));
    }

    pub(super) fn edges_by_hand(&mut self, table: AssetId) {
        for &output in self.draft.next_assets(table, Direction::Downstream) {
            for reason in self.draft.edge_flows(table, output) {
                let EdgeFlow::ByHand(edit) = reason else { continue };
                let column = edit.columns.map(|(from, _)| self.draft.surviving_column(from));
                let causes = self.causes(table, column.as_slice());
                if causes.is_empty() && self.draft.is_blind_hop(table, output) {
                    self.blind_hop(None, table, Some(output));
                }
                self.found.breaks.extend(causes.into_iter().map(|cause| Break {
                    cause,
                    task: None,
                    asset: Some(output),
                    field: None,
                }));
            }
        }
    }

    /// What breaks a user of these columns of the table.
    fn causes(&self, table: AssetId, columns: &[ColumnId]) -> Vec<Cause> {
        if self.shifts.gone.contains(&table) {
            return vec![Cause::new(BreakKind::MissingTable, Some(table), None)];
        }
        let with_structs = columns.iter().flat_map(|column| self.draft.structs_around(*column).chain([*column]));
        let cause = |column| {
            let kinds = [(BreakKind::MissingColumn, &self.shifts.removed), (BreakKind::Retyped, &self.shifts.retyped)];
            let (kind, _) = kinds.into_iter().find(|(_, columns)| columns.contains(&column))?;
            Some(Cause::at_column(kind, self.draft, column, None))
        };
        with_structs.filter_map(cause).collect()
    }

    pub(super) fn loses_columns(&self, table: AssetId) -> bool {
        let mut before = self.shifts.lists.get(&table).into_iter().flat_map(|lists| &lists.before);
        self.shifts.retypes(table) || before.any(|column| self.shifts.removed.contains(column))
    }

    fn blind_hop(&mut self, task: Option<TaskId>, table: AssetId, output: Option<AssetId>) {
        let reader = output.map_or("this task".into(), |output| quoted(self.draft.asset(output).name.as_str()));
        self.gap_at(task, table, "NO_COLUMN_LINEAGE", |table| {
            format!("nothing says which columns of {table} {reader} uses")
        });
        if let Some(gap) = self.found.gaps.last_mut() {
            gap.finding.asset = output.or(Some(table));
        }
    }
}
