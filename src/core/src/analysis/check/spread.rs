//! Whatever is built from something broken is broken too.
//!
//! SQL fails as a whole. Formulas fail one by one, so through them a break reaches only the fields made from it.

use std::collections::VecDeque;

use lineage_model::{AssetId, AssetKind, ColumnId, Direction, Formulas, TaskId, into_set};
use rustc_hash::FxHashSet;

use super::{Break, BreakKind, Cause, Evaluator};
use crate::graph::{EdgeFlow, Graph, Place, Records};

impl Evaluator<'_> {
    pub(super) fn follow_breaks(&mut self) {
        let first: Vec<_> = std::mem::take(&mut self.found.breaks).into_iter().flat_map(|it| self.narrow(it)).collect();
        let broken = into_set(first.iter().filter_map(|it| Some((it.asset?, it.field))));
        self.found.breaks = first;
        let mut seen: FxHashSet<_> = broken.iter().copied().collect();
        let mut queue = VecDeque::from(broken);
        while let Some(from @ (input, column)) = queue.pop_front() {
            for &asset in self.draft.next_assets(input, Direction::Downstream) {
                for field in reached(self.draft, from, asset) {
                    if !seen.contains(&(asset, None)) && seen.insert((asset, field)) {
                        let cause = Cause { column, ..Cause::new(BreakKind::Downstream, Some(input), None) };
                        self.found.breaks.push(Break { cause, task: None, asset: Some(asset), field });
                        queue.push_back((asset, field));
                    }
                }
            }
        }
    }

    /// A break of formulas, as one for each field that it reaches.
    fn narrow(&self, found: Break) -> Vec<Break> {
        let (Some(task), Some(asset), Some(table)) = (found.task, found.asset, found.cause.table) else {
            return vec![found];
        };
        // The draft has no edge from a column that was only likely to be there.
        let graphs = [self.draft, self.base].into_iter().filter(|graph| graph.try_task(task).is_some());
        let mut fields = graphs.filter_map(|graph| fields_made_from(graph, task, (table, found.cause.column), asset));
        match fields.find(|fields| !fields.is_empty()) {
            Some(fields) => fields.into_iter().map(|field| Break { field, ..found.clone() }).collect(),
            None => vec![found],
        }
    }
}

/// What breaks of `asset`, which is built from the broken place. None stands for all of it.
fn reached(graph: &Graph, from @ (input, column): Place, asset: AssetId) -> Vec<Option<ColumnId>> {
    let of_flow = |flow: EdgeFlow<'_>| {
        let EdgeFlow::Reported { task, flow, .. } = flow else { return vec![None] };
        fields_made_from(graph, task, from, asset).unwrap_or_else(|| {
            let is_read = |column| graph.is_blind_hop(input, asset) || flow.links().any(|link| link.from == column);
            Vec::from_iter(column.is_none_or(is_read).then_some(None))
        })
    };
    whole_or_each(graph.edge_flows(input, asset).flat_map(of_flow))
}

/// None unless the task is formulas.
pub(super) fn fields_made_from(
    graph: &Graph,
    task: TaskId,
    from: Place,
    asset: AssetId,
) -> Option<Vec<Option<ColumnId>>> {
    let (input, column) = from;
    let record = graph.task(task);
    let formulas = record.formulas()?;
    let is_broken = |read: ColumnId| match column {
        Some(column) => read == column || graph.structs_around(read).any(|around| around == column),
        None => graph.place(read).0 == input,
    };
    let links = record.flows.iter().filter(|flow| flow.output == Some(asset)).flat_map(|flow| flow.links());
    let mut fields: Vec<_> = links.filter(|link| is_broken(link.from)).map(|link| link.to).collect();
    if column.is_none() {
        fields.extend(counting(graph, formulas, input, asset).map(Some));
        if fields.is_empty() {
            fields.push(None);
        }
    }
    // A chart with one broken field shows nothing.
    if graph.standing(asset).kind == AssetKind::Chart && !fields.is_empty() {
        fields.push(None);
    }
    Some(whole_or_each(fields))
}

/// The fields that read the table's rows and none of its columns, and so have no edge from it.
fn counting<'a>(
    graph: &'a Graph,
    formulas: &'a Formulas,
    table: AssetId,
    asset: AssetId,
) -> impl Iterator<Item = ColumnId> + 'a {
    let is_table = move |place: &u32| {
        let name = formulas.tables.get(*place as usize).and_then(|name| name.complete());
        name.is_some_and(|name| graph.find_asset(&name) == Some(table))
    };
    formulas.formulas.iter().filter_map(move |formula| {
        formula.references.iter().find(|it| it.column.is_none() && it.tables.iter().any(is_table))?;
        let to = formula.to.as_ref()?;
        graph.asset(asset).columns.present().find(|column| column.name == *to).map(|column| column.id)
    })
}

fn whole_or_each(fields: impl IntoIterator<Item = Option<ColumnId>>) -> Vec<Option<ColumnId>> {
    let fields = into_set(fields);
    if fields.contains(&None) { vec![None] } else { fields }
}
