//! The stored past: finding a revision by its time, and gathering what later ones replaced.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use lineage_model::{RecordChanges, Replaced, Timestamp};

use crate::graph::{Cancellation, Delta, Graph};
use crate::read::ReadError;
use crate::store::format::{self, Space};
use crate::store::{Store, StoreError};

/// The number and time of the first stored revision from `first` to `last`.
pub fn first_stamp(store: &dyn Store, first: u64, last: u64) -> Result<Option<(u64, Timestamp)>, StoreError> {
    let mut stamp = None;
    if first <= last {
        store.scan(&Space::Revision.numbered(first), &Space::Revision.numbered(last + 1), &mut |_, bytes| {
            stamp = Some(format::decode_stamp(bytes)?);
            Ok(ControlFlow::Break(()))
        })?;
    }
    Ok(stamp)
}

/// Each record that the revisions from `first` up to that of `graph` replaced, as it was before the first that did.
pub fn replaced(store: &dyn Store, first: u64, graph: &Graph, cancellation: &Cancellation) -> Result<Delta, ReadError> {
    walk_back(store, first, graph, cancellation, &[]).map(|(delta, _)| delta)
}

/// What each of these revisions replaced and with what, the newest first. `wanted` is in rising order.
pub fn changes_of(store: &dyn Store, wanted: &[u64], graph: &Graph) -> Result<Vec<(u64, RecordChanges)>, ReadError> {
    let Some(first) = wanted.first() else { return Ok(Vec::new()) };
    walk_back(store, *first, graph, &Cancellation::default(), wanted).map(|(_, changes)| changes)
}

/// An earlier record is completed from its next record, so this goes from the newest revision back.
fn walk_back(
    store: &dyn Store,
    first: u64,
    graph: &Graph,
    cancellation: &Cancellation,
    wanted: &[u64],
) -> Result<(Delta, Vec<(u64, RecordChanges)>), ReadError> {
    // A store scans only forwards, so entries are gathered a window at a time. Most revisions may have none.
    const WINDOW_BYTES: usize = 4 << 20;
    const MAX_WINDOW: u64 = 1 << 16;
    let mut assets = BTreeMap::new();
    let mut tasks = BTreeMap::new();
    let mut found = Vec::new();
    let mut window = 64;
    let mut end = graph.revision + 1;
    while end > first {
        let start = end.saturating_sub(window).max(first);
        let mut entries = Vec::new();
        store.scan(&Space::Undo.numbered(start), &Space::Undo.numbered(end), &mut |key, bytes| {
            entries.push((key.last_chunk().copied().map_or(0, u64::from_be_bytes), bytes.to_vec()));
            Ok(if cancellation.check().is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        cancellation.check()?;
        for (number, bytes) in entries.iter().rev() {
            cancellation.check()?;
            let undo = format::decode_undo(bytes)?;
            let is_wanted = wanted.binary_search(number).is_ok();
            let mut changes = RecordChanges::default();
            for (id, earlier) in undo.assets {
                let asset = assets.entry(id).or_insert_with(|| graph.try_asset(id).cloned());
                let after = is_wanted.then(|| asset.clone()).flatten();
                *asset = earlier.map(|earlier| earlier.restore(asset.take())).transpose()?.map(Arc::new);
                changes.assets.extend(after.map(|after| (id, Replaced { before: asset.clone(), after })));
            }
            for (id, earlier) in undo.tasks {
                let task = tasks.entry(id).or_insert_with(|| graph.try_task(id).cloned());
                let after = is_wanted.then(|| task.clone()).flatten();
                *task = earlier.map(|earlier| earlier.restore(task.as_deref())).transpose()?.map(Arc::new);
                changes.tasks.extend(after.map(|after| (id, Replaced { before: task.clone(), after })));
            }
            found.extend(is_wanted.then_some((*number, changes)));
        }
        let is_small = entries.iter().map(|(_, bytes)| bytes.len()).sum::<usize>() < WINDOW_BYTES;
        window = if is_small { MAX_WINDOW.min(window * 2) } else { window.div_ceil(2) };
        end = start;
    }
    let delta = Delta { assets: assets.into_iter().collect(), tasks: tasks.into_iter().collect(), ..Delta::default() };
    Ok((delta, found))
}
