//! A second engine on a copy of the snapshot, whose writes go nowhere.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use lineage_model::Timestamp;
use parking_lot::RwLock;

use super::load::Loaded;
use super::{Engine, header};
use crate::graph::Graph;
use crate::store::{Batch, Fill, Sink, Store, StoreError, Visit, WriteTransaction};

/// Keeps what is committed in memory, over a store that it never writes.
struct Overlay {
    real: Arc<dyn Store>,
    written: RwLock<BTreeMap<Vec<u8>, Option<Vec<u8>>>>,
}

impl Store for Overlay {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, StoreError> {
        self.written.read().get(key).map_or_else(|| self.real.get(key), |value| Ok(value.clone()))
    }

    /// Leaves the real store out: it may since have given the ids of new tasks, and new revisions, to others.
    fn scan(&self, from: &[u8], to: &[u8], visit: Visit<'_>) -> Result<(), StoreError> {
        let written = self.written.read();
        for (key, value) in written.range(from.to_vec()..).take_while(|(key, _)| key.as_slice() < to) {
            if let Some(value) = value
                && visit(key, value)? == ControlFlow::Break(())
            {
                break;
            }
        }
        Ok(())
    }

    fn export(&self, _: Sink<'_>) -> Result<(), StoreError> {
        Err(StoreError::Failed("a rehearsal has no backup".into()))
    }

    /// Only its one writer commits.
    fn begin(&self) -> Result<Box<dyn WriteTransaction + '_>, StoreError> {
        Ok(Box::new(self))
    }
}

impl WriteTransaction for &Overlay {
    fn version(&self) -> u64 {
        0
    }

    fn commit(self: Box<Self>, batch: Batch) -> Result<(), StoreError> {
        self.written.write().extend(batch);
        Ok(())
    }

    fn replace(self: Box<Self>, _: Fill<'_>) -> Result<(), StoreError> {
        Err(StoreError::Failed("a dry run cannot replace the store".into()))
    }
}

impl Engine {
    /// Starts from the present graph, and applies every rule as this engine would. Nothing of it outlives it.
    pub fn dry_run(&self) -> Result<Arc<Self>, StoreError> {
        let id_secret = header::random()?;
        let overlay = Overlay { real: self.shared.archive.store.clone(), written: RwLock::default() };
        let graph = Graph::clone(&self.shared.graph.load());
        Self::start(
            Arc::new(overlay),
            self.settings.clone(),
            Loaded { graph, id_secret, clock: Timestamp::NEVER, version: 0 },
        )
    }
}
