//! Atomic batches of bytes. A store knows nothing of what they mean.

mod embedded;

use std::ops::ControlFlow;

pub use self::embedded::Embedded;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the data folder {0} is in use by another process")]
    InUse(String),
    #[error("the store is damaged: {0}")]
    Damaged(String),
    #[error("the store has format version {found}, but this program reads versions up to {known}; upgrade it")]
    TooNew { found: u32, known: u32 },
    #[error("the store failed: {0}")]
    Failed(String),
}

/// Keys to put, or with None to remove. Of two entries for one key, the later counts.
pub type Batch = Vec<(Vec<u8>, Option<Vec<u8>>)>;

/// Takes a key and its value, and says whether to go on.
pub type Visit<'a> = &'a mut dyn FnMut(&[u8], &[u8]) -> Result<ControlFlow<()>, StoreError>;

/// An ordered map of bytes.
pub trait Store: Send + Sync {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, StoreError>;

    /// Visits the keys from `from` up to but not including `to`, in order.
    fn scan(&self, from: &[u8], to: &[u8], visit: Visit<'_>) -> Result<(), StoreError>;

    /// Applies all of the batch or none. Once it returns, the batch survives a crash or a loss of power.
    fn commit(&self, batch: Batch) -> Result<(), StoreError>;
}
