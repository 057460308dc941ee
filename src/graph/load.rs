//! Building a graph from stored records, with each index made in one go.

use std::sync::Arc;

use super::adjacency::{Adjacency, Edges};
use super::apply::name_buckets;
use super::edges::Incoming;
use super::{Graph, task_bucket};
use crate::model::{Asset, AssetId, DenseId, Holder, Naming, Sym, Task, TaskId};

pub struct Loader(Graph);

impl Loader {
    pub fn new(naming: Arc<Naming>) -> Self {
        Self(Graph { naming, ..Graph::default() })
    }

    pub fn add_asset(&mut self, id: AssetId, asset: Asset) {
        self.0.schemas.assign(id, &asset);
        self.0.place_columns(id, &asset);
        self.0.signal_asset(id, None, Some(&asset));
        self.0.assets.set(id.index(), Some(Arc::new(asset)));
    }

    pub fn add_task(&mut self, id: TaskId, task: Task) {
        self.0.signal_task(id, None, Some(&task));
        self.0.tasks.set(id.index(), Some(Arc::new(task)));
    }

    pub fn add_holder(&mut self, catalog: Sym, holder: Holder) {
        Arc::make_mut(&mut self.0.holders).insert(catalog, holder);
    }

    /// Fails where a record refers to one that is missing.
    pub fn finish(self, revision: u64) -> Result<Graph, String> {
        let mut graph = self.0;
        graph.revision = revision;
        let assets = || (0..graph.asset_count()).map(AssetId::from_index);
        if let Some(missing) = assets().find(|id| graph.try_asset(*id).is_none()) {
            return Err(format!("the record of asset {} is missing", missing.0));
        }
        let mut names = Vec::with_capacity(graph.asset_count());
        for id in assets() {
            names.extend(name_buckets(graph.try_asset(id).map(Arc::as_ref)).into_iter().map(|bucket| (bucket, id)));
        }
        let (mut task_names, mut producers, mut consumers, mut children) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (id, task) in graph.task_records() {
            task_names.push((task_bucket(&task.name), id));
            children.extend(task.parent().map(|parent| (parent, id)));
            for flow in &task.flows {
                producers.extend(flow.output.map(|output| (output, id)));
                consumers.extend(flow.inputs.iter().map(|input| (input.asset, id)));
            }
        }
        if let Some((_, task)) =
            producers.iter().chain(&consumers).find(|(asset, _)| asset.index() >= graph.asset_count())
        {
            return Err(format!("task {} refers to an asset whose record is missing", task.0));
        }
        graph.asset_names = Adjacency::from_pairs(names);
        graph.task_names = Adjacency::from_pairs(task_names);
        graph.producers = Adjacency::from_pairs(producers);
        graph.consumers = Adjacency::from_pairs(consumers);
        graph.children = Adjacency::from_pairs(children);

        let (mut asset_edges, mut direct, mut indirect, mut rows) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for target in (0..graph.asset_count()).map(AssetId::from_index) {
            let Incoming { assets, direct: direct_in, indirect: indirect_in, rows: rows_in } = graph.incoming(target);
            asset_edges.extend(assets.into_iter().map(|from| (from, target)));
            direct.extend(direct_in.into_iter().map(|(to, from)| (from, to)));
            indirect.extend(indirect_in.into_iter().map(|(to, from)| (from, to)));
            rows.extend(rows_in.into_iter().map(|from| (from, target)));
        }
        graph.asset_edges = Edges::from_pairs(asset_edges);
        graph.direct_edges = Edges::from_pairs(direct);
        graph.indirect_edges = Edges::from_pairs(indirect);
        graph.row_edges = Edges::from_pairs(rows);
        Ok(graph)
    }
}
