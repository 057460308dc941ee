//! Building a graph from stored records, with each index made in one go and the work shared by two threads.

use std::ops::Range;
use std::sync::Arc;

use lineage_model::{AssetId, ColumnId, DenseId, Naming, TaskId};

use super::adjacency::{Adjacency, Edges};
use super::apply::name_buckets;
use super::matching::sought_buckets;
use super::{Delta, Graph, Records, task_buckets};

/// Does two pieces of work side by side.
pub fn both<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    std::thread::scope(|scope| {
        let second = scope.spawn(second);
        (first(), second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// Sources and targets.
#[derive(Default)]
struct Pairs {
    assets: Vec<(AssetId, AssetId)>,
    direct: Vec<(ColumnId, ColumnId)>,
    indirect: Vec<(ColumnId, ColumnId)>,
    rows: Vec<(ColumnId, AssetId)>,
}

impl Graph {
    /// Of two records with one id, the later counts. Fails where one is missing.
    pub fn from_records(naming: Arc<Naming>, revision: u64, records: Delta) -> Result<Self, String> {
        let mut graph = Self {
            naming,
            revision,
            catalog_owners: Arc::new(records.catalog_owners.into_iter().collect()),
            sources: Arc::new(records.sources.into_iter().map(|source| (source.name.clone(), source)).collect()),
            ..Self::default()
        };
        // A damaged id must not size a table. Moved to just past the count, it leaves a gap that is found below.
        let counts = (records.assets.len(), records.tasks.len());
        for (id, asset) in records.assets {
            graph.assets.set(id.index().min(counts.0), asset);
        }
        for (id, task) in records.tasks {
            graph.tasks.set(id.index().min(counts.1), task);
        }
        if let Some(missing) = (0..graph.asset_count()).find(|id| graph.try_asset(AssetId::from_index(*id)).is_none()) {
            return Err(format!("the record of asset {missing} is missing"));
        }
        if let Some(missing) = (0..graph.task_count()).find(|id| graph.try_task(TaskId::from_index(*id)).is_none()) {
            return Err(format!("the record of task {missing} is missing"));
        }

        let (of_assets, of_tasks) = both(|| graph.clone().index_assets(), || graph.clone().index_tasks());
        let Self { task_names, producers, consumers, children, seekers, .. } = of_tasks?;
        let mut indexed = Self { task_names, producers, consumers, children, seekers, ..of_assets };
        for (id, task) in graph.task_records() {
            indexed.signal_task(id, None, Some(task));
        }
        Ok(indexed.index_edges())
    }

    fn index_assets(mut self) -> Self {
        let records = self.clone();
        let mut names = Vec::with_capacity(self.asset_count());
        for id in (0..records.asset_count()).map(AssetId::from_index) {
            let asset = records.asset(id);
            self.schemas.assign(id, asset);
            self.place_columns(id, asset);
            self.signal_asset(id, None, Some(asset));
            names.extend(name_buckets(Some(asset)).into_iter().map(|bucket| (bucket, id)));
        }
        Self { asset_names: Adjacency::from_pairs(names.iter().copied()), ..self }
    }

    fn index_tasks(self) -> Result<Self, String> {
        let mut names = Vec::new();
        let mut producers = Vec::new();
        let mut consumers = Vec::new();
        let mut children = Vec::new();
        let mut seekers = Vec::new();
        for (id, task) in self.task_records() {
            names.extend(task_buckets(&task.name).map(|bucket| (bucket, id)));
            seekers.extend(sought_buckets(Some(task)).into_iter().map(|bucket| (bucket, id)));
            children.extend(task.parent().map(|parent| (parent, id)));
            producers.extend(task.outputs().into_iter().map(|output| (output, id)));
            consumers.extend(task.inputs().into_iter().map(|input| (input, id)));
        }
        let mut used = producers.iter().chain(&consumers);
        if let Some((_, task)) = used.find(|(asset, _)| asset.index() >= self.asset_count()) {
            return Err(format!("task {} refers to an asset whose record is missing", task.0));
        }
        Ok(Self {
            task_names: Adjacency::from_pairs(names.iter().copied()),
            producers: Adjacency::from_pairs(producers.iter().copied()),
            consumers: Adjacency::from_pairs(consumers.iter().copied()),
            children: Adjacency::from_pairs(children.iter().copied()),
            seekers: Adjacency::from_pairs(seekers.iter().copied()),
            ..self
        })
    }

    fn index_edges(self) -> Self {
        let half = self.asset_count() / 2;
        let all = self.asset_count();
        let halves: [_; 2] = both(|| self.pairs_into(0..half), || self.pairs_into(half..all)).into();
        Self {
            asset_edges: Edges::from_pairs(halves.iter().flat_map(|pairs| &pairs.assets).copied()),
            direct_edges: Edges::from_pairs(halves.iter().flat_map(|pairs| &pairs.direct).copied()),
            indirect_edges: Edges::from_pairs(halves.iter().flat_map(|pairs| &pairs.indirect).copied()),
            row_edges: Edges::from_pairs(halves.iter().flat_map(|pairs| &pairs.rows).copied()),
            ..self
        }
    }

    fn pairs_into(&self, targets: Range<usize>) -> Pairs {
        let mut pairs = Pairs::default();
        for target in targets.map(AssetId::from_index) {
            let incoming = self.incoming(target);
            pairs.assets.extend(incoming.assets.into_iter().map(|from| (from, target)));
            pairs.direct.extend(incoming.direct.into_iter().map(|(to, from)| (from, to)));
            pairs.indirect.extend(incoming.indirect.into_iter().map(|(to, from)| (from, to)));
            pairs.rows.extend(incoming.rows.into_iter().map(|from| (from, target)));
        }
        pairs
    }
}
