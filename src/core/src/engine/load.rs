//! Reading the whole graph from a store.

use lineage_model::Timestamp;

use super::EngineSettings;
use super::header::set_up;
use super::news::News;
use crate::graph::{Delta, Graph, both};
use crate::store::format::{self, Meta, Space};
use crate::store::{Sharing, Store, StoreError};

pub struct Loaded {
    pub graph: Graph,
    pub id_secret: [u8; 16],
    pub clock: Timestamp,
    /// Of a shared store.
    pub version: u64,
}

/// Sets up a store that is new.
pub fn load(store: &dyn Store, settings: &EngineSettings) -> Result<Loaded, StoreError> {
    set_up(store)?;
    let incomplete = || StoreError::Damaged("its header is incomplete".into());
    let mut version = store.sharing().map_or(Ok(0), Sharing::version)?;
    let mut revision = Meta::Revision.read(store)?.ok_or_else(incomplete)?;
    let mut clock = Meta::Clock.read(store)?.unwrap_or_default();
    let id_secret = Meta::IdSecret.read(store)?.ok_or_else(incomplete)?;

    let read = |space: Space| {
        let mut records = Delta::default();
        space.scan(store, |key, value| format::decode_record(key, value, &mut records)).map(|()| records)
    };
    let (assets, tasks) = both(|| read(Space::Asset), || read(Space::Task));
    let mut records = Delta { assets: assets?.assets, tasks: tasks?.tasks, holders: read(Space::Holder)?.holders };
    // Others went on writing, so the scans saw different moments. What they wrote brings all to one.
    if let Some(news) = store.sharing().map(|sharing| News::since(sharing, version)).transpose()? {
        (version, revision, clock) = (news.version, news.revision.unwrap_or(revision), news.clock.max(clock));
        records.assets.extend(news.delta.assets);
        records.tasks.extend(news.delta.tasks);
        records.holders.extend(news.delta.holders);
    }
    let mut graph = Graph::from_records(settings.naming.clone(), revision, records).map_err(StoreError::Damaged)?;
    graph.adopt_policy(settings.policy.clone());
    store.confirm();
    Ok(Loaded { graph, id_secret, clock, version })
}
