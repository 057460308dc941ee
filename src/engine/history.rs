//! The stored past: finding a revision by its time, gathering what later ones replaced, and trimming what is old.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use super::archive::StoreArchive;
use super::codec::{self, Meta, Space};
use crate::access::{Horizon, ReadError};
use crate::config::Keep;
use crate::graph::{Delta, Graph, Interrupt};
use crate::model::{Revision, Run, RunKey, Task, TaskId, Timestamp};
use crate::store::{Batch, Store, StoreError};

/// Trimming commits so many removals at a time, so that it never holds the writer up for long.
const REMOVALS_PER_BATCH: usize = 2_000;
const RUNS_PER_SCAN: usize = 10_000;

/// The number and time of the first stored revision from `first` to `last`.
pub fn first_stamp(store: &dyn Store, first: u64, last: u64) -> Result<Option<(u64, Timestamp)>, StoreError> {
    let mut stamp = None;
    if first <= last {
        store.scan(&Space::Revision.numbered(first), &Space::Revision.numbered(last + 1), &mut |_, bytes| {
            // A revision's record starts with these two.
            stamp = Some(codec::decode("a revision", bytes)?);
            Ok(ControlFlow::Break(()))
        })?;
    }
    Ok(stamp)
}

/// Each record that the revisions from `first` to `last` replaced, as it was before the first of them that did.
pub fn replaced(store: &dyn Store, first: u64, last: u64, interrupt: &Interrupt) -> Result<Delta, ReadError> {
    let (mut assets, mut tasks) = (BTreeMap::new(), BTreeMap::new());
    if first <= last {
        store.scan(&Space::Undo.numbered(first), &Space::Undo.numbered(last + 1), &mut |_, bytes| {
            let undo = codec::decode_undo(bytes)?;
            undo.assets.into_iter().for_each(|(id, asset)| _ = assets.entry(id).or_insert(asset));
            undo.tasks.into_iter().for_each(|(id, task)| _ = tasks.entry(id).or_insert(task));
            Ok(if interrupt.check().is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
    }
    interrupt.check()?;
    Ok(Delta { assets: assets.into_iter().collect(), tasks: tasks.into_iter().collect(), ..Delta::default() })
}

impl super::Engine {
    /// Trims history and runs now and then, for as long as the future is polled.
    pub async fn retain(self: Arc<Self>, keep: Keep) {
        let pause = (keep.history.min(keep.runs) / 4).clamp(Duration::from_millis(100), Duration::from_secs(3_600));
        loop {
            self.lead().await;
            let (shared, keep) = (self.shared.clone(), keep.clone());
            let trim = move || {
                let (graph, now) = (shared.graph.load_full(), Timestamp::now());
                trim_history(&shared.archive, graph.revision, now.minus(keep.history))?;
                trim_runs(&*shared.archive.store, &graph, now, keep.runs)
            };
            if let Ok(Err(error)) = tokio::task::spawn_blocking(trim).await {
                tracing::warn!("old history and runs were not trimmed: {error}");
            }
            tokio::time::sleep(pause).await;
        }
    }
}

fn trim_history(archive: &StoreArchive, last: u64, before: Timestamp) -> Result<(), StoreError> {
    loop {
        let (mut horizon, mut batch) = (archive.read_horizon()?, Batch::new());
        let (from, to) = (Space::Revision.numbered(horizon.revision + 1), Space::Revision.numbered(last + 1));
        archive.store.scan(&from, &to, &mut |_, bytes| {
            let Revision { number, at, changes, .. } = codec::decode("a revision", bytes)?;
            if at >= before || batch.len() >= REMOVALS_PER_BATCH {
                return Ok(ControlFlow::Break(()));
            }
            horizon = Horizon { revision: number, at, changes: changes.len() as u32 };
            batch.extend([Space::Revision, Space::Undo].map(|space| (space.numbered(number), None)));
            Ok(ControlFlow::Continue(()))
        })?;
        if batch.is_empty() {
            return Ok(());
        }
        // First, so that a reader who checks the horizon after reading cannot have missed anything.
        archive.advance_horizon(horizon);
        let turn = archive.store.begin()?;
        // Another server may have trimmed further meanwhile.
        batch.push(Meta::Horizon.entry(&archive.read_horizon()?));
        turn.commit(batch)?;
    }
}

fn trim_runs(store: &dyn Store, graph: &Graph, now: Timestamp, keep: Duration) -> Result<(), StoreError> {
    let mut from = Some(Space::Run.key(&[]));
    // The expired runs from a key on, and where to go on from.
    let expired = |start: &[u8]| {
        let (mut batch, mut scanned, mut next) = (Batch::new(), 0, None);
        store.scan(start, &codec::run_key(TaskId(u32::MAX), RunKey(0)), &mut |key, bytes| {
            if scanned == RUNS_PER_SCAN || batch.len() == REMOVALS_PER_BATCH {
                next = Some(key.to_vec());
                return Ok(ControlFlow::Break(()));
            }
            scanned += 1;
            let (task, run) =
                (codec::task_of_run(key).and_then(|task| graph.try_task(task)), codec::decode("a run", bytes)?);
            batch.extend(task.is_some_and(|task| has_expired(&run, task, now, keep)).then(|| (key.to_vec(), None)));
            Ok(ControlFlow::Continue(()))
        })?;
        Ok::<_, StoreError>((batch, next))
    };
    while let Some(start) = from.take() {
        let mut batch;
        (batch, from) = expired(&start)?;
        if !batch.is_empty() {
            // Looked at again while nobody can write, since a late event may have renewed one.
            let turn = store.begin()?;
            (batch, from) = expired(&start)?;
            turn.commit(batch)?;
        }
    }
    Ok(())
}

/// Age counts back from the task's latest run, so that a task that is paused, or imported late, keeps its last runs.
fn has_expired(run: &Run, task: &Task, now: Timestamp, keep: Duration) -> bool {
    let Some(status) = task.runs.as_ref().filter(|_| task.exists()) else { return run.at < now.minus(keep) };
    let key = RunKey::of(&run.id);
    let is_in_use = status.latest.key == key
        || status.finished.is_some_and(|finished| finished.key == key)
        || task.claims.iter().any(|claim| claim.run == Some(key));
    !is_in_use && run.at < now.min(status.latest.at).minus(keep)
}
