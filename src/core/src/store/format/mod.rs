//! How records are laid out in the store. `docs/storage.md` describes the format.

use std::ops::ControlFlow;
use std::sync::Arc;

use lineage_model::{Asset, AssetId, CodeKey, ColumnLineage, Run, RunKey, Sym, Task, TaskId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::graph::Delta;
use crate::store::{Entry, Store, StoreError};

/// Rises with every change to what is stored.
pub const FORMAT: u32 = 1;

/// The first byte of a key. Numbers in keys are big-endian, so that keys sort by them.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Space {
    Asset = b'a',
    Code = b'c',
    CatalogOwner = b'h',
    Revision = b'l',
    Meta = b'm',
    Run = b'r',
    Task = b't',
    Undo = b'u',
    Webhook = b'w',
}

impl Space {
    pub fn key(self, parts: &[&[u8]]) -> Vec<u8> {
        std::iter::once(self as u8).chain(parts.iter().flat_map(|part| part.iter().copied())).collect()
    }

    pub fn numbered(self, number: u64) -> Vec<u8> {
        self.key(&[&number.to_be_bytes()])
    }

    pub fn scan(
        self,
        store: &dyn Store,
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        store.scan(&[self as u8], &[self as u8 + 1], &mut |key, value| visit(key, value).map(ControlFlow::Continue))
    }
}

pub fn asset_key(id: AssetId) -> Vec<u8> {
    Space::Asset.key(&[&id.0.to_be_bytes()])
}

pub fn task_key(id: TaskId) -> Vec<u8> {
    Space::Task.key(&[&id.0.to_be_bytes()])
}

pub fn run_key(task: TaskId, run: RunKey) -> Vec<u8> {
    Space::Run.key(&[&task.0.to_be_bytes(), &run.0.to_be_bytes()])
}

/// For the key of a run or of code.
pub fn task_of_key(key: &[u8]) -> Option<TaskId> {
    Some(TaskId(u32::from_be_bytes(*key.get(1..)?.first_chunk()?)))
}

pub fn code_key(task: TaskId, code: CodeKey) -> Vec<u8> {
    Space::Code.key(&[&task.0.to_be_bytes(), &code.0.to_be_bytes()])
}

pub fn owner_of_code(key: &[u8]) -> Option<(TaskId, CodeKey)> {
    Some((task_of_key(key)?, CodeKey(u64::from_be_bytes(*key.last_chunk()?))))
}

pub fn runs_of(store: &dyn Store, task: TaskId) -> Result<Vec<Run>, StoreError> {
    let mut runs = Vec::new();
    store.scan(&run_key(task, RunKey(0)), &run_key(TaskId(task.0 + 1), RunKey(0)), &mut |_, bytes| {
        runs.push(decode("a run", bytes)?);
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(runs)
}

/// The single values of a store.
#[derive(Clone, Copy)]
pub enum Meta {
    Format,
    /// Makes ids opaque.
    IdSecret,
    /// Signs the tokens of replicas that were given no secret. No backup holds it.
    SigningKey,
    Revision,
    /// The time given to the newest report.
    Clock,
    /// The newest revision that retention has trimmed.
    Horizon,
    /// Written whenever an administrator changes a webhook.
    WebhooksEdited,
}

impl Meta {
    pub fn key(self) -> Vec<u8> {
        let name = match self {
            Self::Format => "format",
            Self::IdSecret => "store",
            Self::SigningKey => "key",
            Self::Revision => "revision",
            Self::Clock => "clock",
            Self::Horizon => "horizon",
            Self::WebhooksEdited => "webhooks",
        };
        Space::Meta.key(&[name.as_bytes()])
    }

    pub fn read<T: DeserializeOwned>(self, store: &dyn Store) -> Result<Option<T>, StoreError> {
        store.get(&self.key())?.map(|bytes| decode("the header", &bytes)).transpose()
    }

    pub fn entry(self, value: &impl Serialize) -> Entry {
        (self.key(), Some(encode(value)))
    }
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, Vec::with_capacity(512)).expect("records hold nothing that cannot be encoded")
}

pub fn decode<T: DeserializeOwned>(what: &str, bytes: &[u8]) -> Result<T, StoreError> {
    postcard::from_bytes(bytes)
        .map_err(|error| StoreError::Damaged(format!("the record of {what} cannot be read: {error}")))
}

/// A flow's links are usually those of a claim. They are stored once, and shared again when read.
#[derive(Serialize, Deserialize)]
enum FlowColumns {
    None,
    OfClaim(u32),
    Own(Arc<ColumnLineage>),
}

fn claimed_columns(task: &Task) -> impl Iterator<Item = &Arc<ColumnLineage>> {
    task.claims.iter().flat_map(|claim| claim.shape.all_pairings()).filter_map(|pairing| pairing.columns.as_ref())
}

pub fn encode_task(task: &Task) -> Vec<u8> {
    let places: rustc_hash::FxHashMap<_, _> = claimed_columns(task).map(Arc::as_ptr).zip(0..).collect();
    let columns = task.flows.iter().map(|flow| match &flow.columns {
        None => FlowColumns::None,
        Some(own) => places
            .get(&Arc::as_ptr(own))
            .map_or_else(|| FlowColumns::Own(own.clone()), |place| FlowColumns::OfClaim(*place)),
    });
    encode(&(task, columns.collect::<Vec<_>>()))
}

pub fn decode_task(bytes: &[u8]) -> Result<Task, StoreError> {
    let (mut task, columns): (Task, Vec<FlowColumns>) = decode("a task", bytes)?;
    let claimed: Vec<_> = claimed_columns(&task).cloned().collect();
    for (flow, columns) in task.flows.iter_mut().zip(columns) {
        flow.columns = match columns {
            FlowColumns::None => None,
            FlowColumns::OfClaim(place) => Some(
                claimed
                    .get(place as usize)
                    .ok_or_else(|| StoreError::Damaged("a flow's links are missing".into()))?
                    .clone(),
            ),
            FlowColumns::Own(own) => Some(own),
        };
    }
    Ok(task)
}

/// The records that one revision replaced. What it replaced them with is in the next undo, or is the present.
#[derive(Serialize, Deserialize)]
struct Undo {
    assets: Vec<(AssetId, Option<Arc<Asset>>)>,
    tasks: Vec<(TaskId, Option<Vec<u8>>)>,
}

pub fn encode_undo(undo: Delta) -> Vec<u8> {
    let tasks = undo.tasks.iter().map(|(id, task)| (*id, task.as_deref().map(encode_task))).collect();
    encode(&Undo { assets: undo.assets, tasks })
}

pub fn decode_undo(bytes: &[u8]) -> Result<Delta, StoreError> {
    let Undo { assets, tasks } = decode("a revision's replaced records", bytes)?;
    let task =
        |(id, bytes): (TaskId, Option<Vec<u8>>)| Ok((id, bytes.as_deref().map(decode_task).transpose()?.map(Arc::new)));
    Ok(Delta { assets, tasks: tasks.into_iter().map(task).collect::<Result<_, StoreError>>()?, ..Delta::default() })
}

/// Adds the record to the delta, if it is one of those that the graph is made of.
pub fn decode_record(key: &[u8], value: &[u8], delta: &mut Delta) -> Result<(), StoreError> {
    let Some((&space, rest)) = key.split_first() else { return Ok(()) };
    let id = || rest.try_into().map(u32::from_be_bytes).map_err(|_| StoreError::Damaged("a key is malformed".into()));
    if space == Space::Asset as u8 {
        let mut asset: Asset = decode("an asset", value)?;
        asset.columns.slots.shrink_to_fit();
        delta.assets.push((AssetId(id()?), Some(Arc::new(asset))));
    } else if space == Space::Task as u8 {
        delta.tasks.push((TaskId(id()?), Some(Arc::new(decode_task(value)?))));
    } else if space == Space::CatalogOwner as u8 {
        delta.catalog_owners.push((Sym::new(&String::from_utf8_lossy(rest)), decode("a catalog", value)?));
    }
    Ok(())
}
