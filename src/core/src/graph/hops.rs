//! How much is known of the columns that cross a hop.

use lineage_model::{AssetId, ColumnId, same_without_case};

use super::{EdgeFlow, Graph, Records};

impl Graph {
    /// Whether nothing says which columns of `from` reach `to`, so that any of them may.
    pub fn is_blind_hop(&self, from: AssetId, to: AssetId) -> bool {
        !self.edge_flows(from, to).any(|reason| match reason {
            EdgeFlow::ByHand(edit) => edit.columns.is_some(),
            EdgeFlow::Reported { task, flow, .. } => {
                let mut traced = self.task(task).traced_outputs();
                // SQL that was traced whole also knows when no column crosses, as in `count(*)`.
                match traced.find(|(origin, output, _)| **origin == flow.origin && self.surviving(*output) == to) {
                    Some((.., whole)) => whole,
                    None => flow.links().any(|link| self.place(link.from).0 == from),
                }
            }
        })
    }

    /// For the field `address.city`, the column `address`.
    pub fn structs_around(&self, column: ColumnId) -> impl Iterator<Item = ColumnId> {
        let name = &self.column(column).name;
        let slots = &self.asset(self.place(column).0).columns.slots;
        name.match_indices('.').flat_map(move |(dot, _)| {
            slots.iter().filter(move |other| same_without_case(&other.name, &name[..dot])).map(|other| other.id)
        })
    }

    /// The assets whose rows the column picks.
    pub fn rows_picked_by(&self, column: ColumnId) -> &[AssetId] {
        self.row_edges.targets.get(column)
    }

    /// The columns that pick the rows of an asset, or the branches of its values. One may come twice.
    pub fn conditions_of(&self, asset: AssetId) -> impl Iterator<Item = ColumnId> {
        let of_values = self.asset(asset).columns.present().flat_map(|it| self.indirect_edges.sources.get(it.id));
        self.row_edges.sources.get(asset).iter().chain(of_values).copied()
    }
}
