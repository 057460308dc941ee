//! How much is known of the columns that cross a hop.

use lineage_model::{AssetId, ColumnId, Link, into_set, same_without_case};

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

    /// The indirect edges into an asset that decide a value, as the condition of a CASE does. Target, then source; sorted.
    pub fn deciding_edges(&self, asset: AssetId) -> Vec<(ColumnId, ColumnId)> {
        let links = self.flows_into(asset).flat_map(|(_, flow)| flow.links()).filter(Link::is_condition);
        let edges = links.filter_map(|link| Some((link.to?, link.from)));
        // The index lacks what people have suppressed.
        into_set(edges.filter(|(to, from)| self.indirect_edges.sources.get(*to).binary_search(from).is_ok()))
    }

    /// The filters, join keys and other keys that make an asset, which pass no class on. One may come twice.
    pub fn keys_of(&self, asset: AssetId) -> impl Iterator<Item = ColumnId> {
        let deciding = self.deciding_edges(asset);
        let edges = self
            .asset(asset)
            .columns
            .present()
            .flat_map(|column| self.indirect_edges.sources.get(column.id).iter().map(|from| (column.id, *from)));
        let of_values = edges.filter(move |edge| deciding.binary_search(edge).is_err()).map(|(_, from)| from);
        self.row_edges.sources.get(asset).iter().copied().chain(of_values)
    }

    /// The columns that pick the rows of an asset, or the branches of its values. One may come twice.
    pub fn conditions_of(&self, asset: AssetId) -> impl Iterator<Item = ColumnId> {
        let of_values = self.asset(asset).columns.present().flat_map(|it| self.indirect_edges.sources.get(it.id));
        self.row_edges.sources.get(asset).iter().chain(of_values).copied()
    }
}
