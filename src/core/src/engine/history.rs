//! The stored past: finding a revision by its time, and gathering what later ones replaced.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use lineage_model::Timestamp;

use crate::graph::{Cancellation, Delta};
use crate::read::ReadError;
use crate::store::format::{self, Space};
use crate::store::{Store, StoreError};

/// The number and time of the first stored revision from `first` to `last`.
pub fn first_stamp(store: &dyn Store, first: u64, last: u64) -> Result<Option<(u64, Timestamp)>, StoreError> {
    let mut stamp = None;
    if first <= last {
        store.scan(&Space::Revision.numbered(first), &Space::Revision.numbered(last + 1), &mut |_, bytes| {
            // A revision's record starts with these two.
            stamp = Some(format::decode("a revision", bytes)?);
            Ok(ControlFlow::Break(()))
        })?;
    }
    Ok(stamp)
}

/// Each record that the revisions from `first` to `last` replaced, as it was before the first of them that did.
pub fn replaced(store: &dyn Store, first: u64, last: u64, cancellation: &Cancellation) -> Result<Delta, ReadError> {
    let mut assets = BTreeMap::new();
    let mut tasks = BTreeMap::new();
    if first <= last {
        store.scan(&Space::Undo.numbered(first), &Space::Undo.numbered(last + 1), &mut |_, bytes| {
            let undo = format::decode_undo(bytes)?;
            undo.assets.into_iter().for_each(|(id, asset)| _ = assets.entry(id).or_insert(asset));
            undo.tasks.into_iter().for_each(|(id, task)| _ = tasks.entry(id).or_insert(task));
            Ok(if cancellation.check().is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
    }
    cancellation.check()?;
    Ok(Delta { assets: assets.into_iter().collect(), tasks: tasks.into_iter().collect(), ..Delta::default() })
}
