//! The stored past: finding a revision by its time, and gathering what later ones replaced.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use lineage_model::Timestamp;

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
///
/// An earlier record is completed from its next record, so this goes from the newest revision back.
pub fn replaced(store: &dyn Store, first: u64, graph: &Graph, cancellation: &Cancellation) -> Result<Delta, ReadError> {
    // A store scans only forwards, so entries are gathered a window at a time. Most revisions may have none.
    const WINDOW_BYTES: usize = 4 << 20;
    const MAX_WINDOW: u64 = 1 << 16;
    let mut assets = BTreeMap::new();
    let mut tasks = BTreeMap::new();
    let mut window = 64;
    let mut end = graph.revision + 1;
    while end > first {
        let start = end.saturating_sub(window).max(first);
        let mut entries = Vec::new();
        store.scan(&Space::Undo.numbered(start), &Space::Undo.numbered(end), &mut |_, bytes| {
            entries.push(bytes.to_vec());
            Ok(if cancellation.check().is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        cancellation.check()?;
        for bytes in entries.iter().rev() {
            cancellation.check()?;
            let undo = format::decode_undo(bytes)?;
            for (id, earlier) in undo.assets {
                let asset = assets.entry(id).or_insert_with(|| graph.try_asset(id).cloned());
                *asset = earlier.map(|earlier| earlier.restore(asset.take())).transpose()?.map(Arc::new);
            }
            for (id, earlier) in undo.tasks {
                let task = tasks.entry(id).or_insert_with(|| graph.try_task(id).cloned());
                *task = earlier.map(|earlier| earlier.restore(task.as_deref())).transpose()?.map(Arc::new);
            }
        }
        let is_small = entries.iter().map(Vec::len).sum::<usize>() < WINDOW_BYTES;
        window = if is_small { MAX_WINDOW.min(window * 2) } else { window.div_ceil(2) };
        end = start;
    }
    Ok(Delta { assets: assets.into_iter().collect(), tasks: tasks.into_iter().collect(), ..Delta::default() })
}
