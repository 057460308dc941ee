//! Finding the tables that a name with unknown parts may mean, as when a BI tool knows only a connection's label.
//!
//! What a task finds never makes a table one that others can find. So the result does not depend on the order of writes.

use lineage_model::{
    Asset, AssetId, AssetKind, AssetName, Bucket, Claim, Flow, TableName, Task, TaskId, fold, into_set,
    same_without_case, usual_catalog,
};
use xxhash_rust::xxh3::xxh3_64;

use super::{Delta, Graph, Records};

const BUCKETS: u64 = 1 << 14;

/// Stands for a part of a name that its source did not know.
pub const STAND_IN: &str = "default";

fn bucket(object: &str) -> Bucket {
    Bucket((xxh3_64(fold(object).as_bytes()) % BUCKETS) as u32)
}

pub(super) fn sought_buckets(task: Option<&Task>) -> Vec<Bucket> {
    into_set(task.into_iter().flat_map(Task::sought).map(|table| bucket(&table.name)))
}

/// Equal for the same tables, of which the same are dropped.
pub fn fingerprint_of_tables(graph: &Graph, tables: &[AssetId]) -> u64 {
    let marks = tables.iter().map(|id| u64::from(id.0) << 1 | u64::from(graph.asset(*id).dropped_at().is_some()));
    xxh3_64(&marks.flat_map(u64::to_le_bytes).collect::<Vec<_>>())
}

impl Graph {
    /// The tables that agree with the parts that the name has, and those whose own source knew no catalog.
    pub fn tables_like(&self, sought: &TableName) -> Vec<AssetId> {
        let find = |name: AssetName| self.find_asset(&name).filter(|id| self.can_be_found(*id));
        if let Some(id) = sought.complete().and_then(find) {
            return vec![id];
        }
        let fits = |given: Option<&str>, part: &str| given.is_none_or(|given| same_without_case(given, part));
        let schemas = self.schema_keys().filter(|key| {
            let is_stand_in = *key.catalog == *STAND_IN;
            (is_stand_in || fits(sought.catalog.as_deref().map(usual_catalog), &key.catalog))
                && (fits(sought.schema.as_deref(), &key.schema) || (is_stand_in && *key.schema == *STAND_IN))
        });
        into_set(schemas.filter_map(|key| find(AssetName::new(&key.catalog, &key.schema, &sought.name).ok()?)))
    }

    fn can_be_found(&self, id: AssetId) -> bool {
        use AssetKind::{FeatureTable, InferenceTable, MaterializedView, Table, View};
        let finds = |task: &TaskId| self.task(*task).finds_tables();
        matches!(self.standing(id).kind, Table | View | MaterializedView | FeatureTable | InferenceTable)
            && match self.producers(id) {
                [] => self.asset(id).stands_alone() || !self.consumers(id).iter().all(finds),
                producers => !producers.iter().any(finds),
            }
    }

    /// The tasks that may be looking for this asset.
    pub fn seekers_of<'a>(&'a self, asset: &'a Asset) -> impl Iterator<Item = TaskId> + 'a {
        asset.names().flat_map(|name| self.seekers.get(bucket(&name.parts().object))).copied()
    }

    /// The tasks that may find other tables once the delta is applied.
    pub fn seekers_reached_by(&self, delta: &Delta) -> Vec<TaskId> {
        if !self.seekers.ever_had_pairs() {
            return Vec::new();
        }
        let of_tasks = delta.tasks.iter().flat_map(|(id, after)| self.try_task(*id).into_iter().chain(after));
        let in_flows = of_tasks.filter(|task| !task.finds_tables()).flat_map(|task| &task.flows).flat_map(Flow::assets);
        let before = delta.assets.iter().map(|(id, _)| *id).chain(in_flows).filter_map(|id| self.try_asset(id));
        let after = delta.assets.iter().filter_map(|(_, asset)| asset.as_ref());
        into_set(before.chain(after).flat_map(|asset| self.seekers_of(asset)))
    }

    /// Whether a name in the claim fits other tables than when it was analysed.
    pub fn has_other_matches(&self, claim: &Claim) -> bool {
        let mut sought = claim.shape.analysis.iter().flat_map(|analysis| &analysis.sought);
        sought.any(|(name, then)| fingerprint_of_tables(self, &self.tables_like(name)) != *then)
    }
}
