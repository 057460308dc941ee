//! Dense ids. One is handed out for every name ever mentioned, and none is reused.

use std::fmt::Debug;
use std::hash::Hash;

use minicbor::{Decode, Encode};
use xxhash_rust::xxh3::xxh3_64;

/// A position in the graph's arrays.
pub trait DenseId: Copy + Debug + Ord + Hash + Send + Sync + 'static {
    fn index(self) -> usize;
    fn from_index(index: usize) -> Self;
}

macro_rules! dense_ids {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
        #[cbor(transparent)]
        pub struct $name(pub u32);

        impl DenseId for $name {
            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }

            #[inline]
            fn from_index(index: usize) -> Self {
                Self(index as u32)
            }
        }
    )*};
}

dense_ids!(AssetId, ColumnId, TaskId, Bucket);

/// One text of one task's code. The text itself stays in the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
#[cbor(transparent)]
pub struct CodeKey(pub u64);

impl CodeKey {
    pub fn of(code: &str) -> Self {
        Self(xxh3_64(code.as_bytes()))
    }
}

/// One run of one task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
#[cbor(transparent)]
pub struct RunKey(pub u64);

impl RunKey {
    pub fn of(run_id: &str) -> Self {
        Self(xxh3_64(run_id.as_bytes()))
    }
}

/// Sorts and removes repeats.
pub fn into_set<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.into_iter().collect();
    items.sort_unstable();
    items.dedup();
    items
}
