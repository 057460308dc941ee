//! Which table a name with unknown parts means, among those that a viewer may read.

use lineage_model::{AssetId, AssetName, DenseId, TableName, same_without_case};

use crate::graph::{Records, STAND_IN, fingerprint_of_tables};
use crate::read::view::View;

impl View {
    /// The one table that fits best, and the fingerprint of all that fit. `usual` are the dialect's catalog and schema.
    pub fn find_table(&self, sought: &TableName, usual: (Option<&str>, Option<&str>)) -> (Option<AssetName>, u64) {
        let graph = self.graph();
        let fitting = graph.tables_like(sought);
        let doubts = |id: AssetId| {
            let asset = graph.asset(id);
            let parts = asset.name.parts();
            let is_unusual = |usual: Option<&str>, part: &str| usual.is_some_and(|it| !same_without_case(it, part));
            let is_stand_in = parts.catalog == STAND_IN;
            [
                asset.dropped_at().is_some(),
                is_stand_in,
                is_stand_in && parts.schema == STAND_IN,
                is_unusual(usual.0, &parts.catalog),
                is_unusual(usual.1, &parts.schema),
            ]
        };
        let mut ranked: Vec<_> = fitting.iter().filter(|id| self.may_read(**id)).map(|id| (doubts(*id), *id)).collect();
        ranked.sort_unstable();
        let best = match ranked[..] {
            [(first, _), (second, _), ..] if first == second => None,
            _ => ranked.first().map(|(_, id)| graph.asset(*id).name.clone()),
        };
        (best, fingerprint_of_tables(graph, &fitting))
    }

    /// The assets in the same schema as this name that are not dropped.
    pub fn assets_beside(&self, name: &AssetName) -> Vec<AssetName> {
        let graph = self.graph();
        let own = name.parts();
        let is_beside = |id: &AssetId| {
            let parts = graph.asset(*id).name.parts();
            same_without_case(&parts.schema, &own.schema) && same_without_case(&parts.catalog, &own.catalog)
        };
        let present = (0..graph.asset_count()).map(AssetId::from_index).filter(|id| graph.exists(*id));
        let readable = present.filter(is_beside).filter(|id| self.may_read(*id)).map(|id| graph.asset(id));
        readable.filter(|asset| asset.dropped_at().is_none()).map(|asset| asset.name.clone()).collect()
    }

    /// Whether the naming rules say that it is no asset.
    pub fn leaves_out(&self, name: &AssetName) -> bool {
        self.graph().naming().leaves_out(name)
    }
}
