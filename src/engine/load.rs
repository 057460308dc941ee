//! Reading the graph from a store: all of it at the start, and later what other servers have committed.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::codec::{self, FORMAT, Meta, Space};
use crate::access::Horizon;
use crate::config::Config;
use crate::graph::{Delta, Graph, both};
use crate::model::{Revision, Timestamp};
use crate::store::{Sharing, Store, StoreError};

pub struct Loaded {
    pub graph: Graph,
    pub id_secret: [u8; 16],
    pub clock: Timestamp,
    /// Of a shared store.
    pub version: u64,
}

/// Sets up a store that is new.
pub fn load(store: &dyn Store, config: &Config) -> Result<Loaded, StoreError> {
    set_up(store)?;
    let incomplete = || StoreError::Damaged("its header is incomplete".into());
    let mut version = store.sharing().map_or(Ok(0), Sharing::version)?;
    let mut revision = Meta::Revision.read(store)?.ok_or_else(incomplete)?;
    let mut clock = Meta::Clock.read(store)?.unwrap_or_default();
    let id_secret = Meta::IdSecret.read(store)?.ok_or_else(incomplete)?;

    let read = |space: Space| {
        let mut records = Delta::default();
        space.scan(store, |key, value| codec::decode_record(key, value, &mut records)).map(|()| records)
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
    let mut graph = Graph::from_records(Arc::new(config.naming()), revision, records).map_err(StoreError::Damaged)?;
    graph.adopt_policy(Arc::new(config.policy()));
    store.confirm();
    Ok(Loaded { graph, id_secret, clock, version })
}

/// False for a store that holds nothing. Fails for one that this program must not touch.
pub fn is_set_up(store: &dyn Store) -> Result<bool, StoreError> {
    // In this order, since another server may be setting it up.
    let mut is_empty = true;
    store.scan(&[], &[0xff], &mut |_, _| {
        is_empty = false;
        Ok(ControlFlow::Break(()))
    })?;
    match Meta::Format.read(store)? {
        Some(found) if found > FORMAT => Err(StoreError::TooNew { found, known: FORMAT }),
        Some(_) => Ok(true),
        None if is_empty => Ok(false),
        None => Err(StoreError::Damaged("its header is missing".into())),
    }
}

fn set_up(store: &dyn Store) -> Result<(), StoreError> {
    if is_set_up(store)? {
        return Ok(());
    }
    let turn = store.begin()?;
    if is_set_up(store)? {
        return Ok(());
    }
    turn.commit(vec![Meta::Format.entry(&FORMAT), Meta::IdSecret.entry(&random::<16>()?), Meta::Revision.entry(&0u64)])
}

/// The first to ask makes it.
pub fn signing_key(store: &dyn Store) -> Result<[u8; 32], StoreError> {
    set_up(store)?;
    let turn = store.begin()?;
    if let Some(key) = Meta::SigningKey.read(store)? {
        return Ok(key);
    }
    let key = random()?;
    turn.commit(vec![Meta::SigningKey.entry(&key)]).map(|()| key)
}

pub fn random<const BYTES: usize>() -> Result<[u8; BYTES], StoreError> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map(|()| bytes).map_err(|error| StoreError::Failed(error.to_string()))
}

/// The net effect of the commits since some version.
#[derive(Default)]
pub struct News {
    pub version: u64,
    /// None if the graph is as it was.
    pub revision: Option<u64>,
    pub clock: Timestamp,
    pub delta: Delta,
    pub revisions: Vec<Arc<Revision>>,
    pub horizon: Option<Horizon>,
    pub webhooks_edited: bool,
}

impl News {
    pub fn since(sharing: &dyn Sharing, known: u64) -> Result<Self, StoreError> {
        let spaces = [Space::Asset, Space::Task, Space::Holder, Space::Revision, Space::Meta].map(|space| space as u8);
        let (version, entries) = sharing.put_since(known, &spaces)?;
        if version < known {
            return Err(StoreError::Failed("the database has lost commits that this server has seen".into()));
        }
        let mut news = Self { version, ..Self::default() };
        for (key, value) in entries {
            let value = value.unwrap_or_default();
            match key.first() {
                Some(space) if *space == Space::Revision as u8 => {
                    news.revisions.push(Arc::new(codec::decode("a revision", &value)?));
                }
                Some(space) if *space == Space::Meta as u8 => news.add_meta(&key, &value)?,
                _ => codec::decode_record(&key, &value, &mut news.delta)?,
            }
        }
        Ok(news)
    }

    fn add_meta(&mut self, key: &[u8], value: &[u8]) -> Result<(), StoreError> {
        let is = |meta: Meta| meta.key() == key;
        if is(Meta::Revision) {
            self.revision = Some(codec::decode("the header", value)?);
        } else if is(Meta::Clock) {
            self.clock = codec::decode("the header", value)?;
        } else if is(Meta::Horizon) {
            self.horizon = Some(codec::decode("the header", value)?);
        } else if is(Meta::Format) {
            return Err(StoreError::Failed("it was restored or upgraded while this server ran".into()));
        }
        self.webhooks_edited |= is(Meta::WebhooksEdited);
        Ok(())
    }
}
