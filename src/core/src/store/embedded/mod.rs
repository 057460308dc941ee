//! The store in a folder: sled, with a journal in front of it.

mod dir;
mod journal;
mod layers;
mod tree;

use std::path::Path;
use std::sync::Once;

use self::dir::StoreDir;
use self::layers::Layers;
use super::{Maintenance, Sink, Store, StoreError, Visit, WriteTransaction, in_batches};

pub struct Embedded {
    /// Closed first, since the trial may put other files in its place.
    layers: Layers,
    trial: Trial,
}

/// sled repairs its files as it opens them, and cuts off whatever follows damage. So they are copied first, and put
/// back unless the store turns out whole.
struct Trial {
    dir: StoreDir,
    has_copy: bool,
    passed: Once,
}

impl Trial {
    fn begin(dir: StoreDir) -> Self {
        let has_copy = dir.copy_to_next().is_ok();
        // A disk without room for the copy is no reason to stay down.
        if !has_copy {
            dir.discard_next().ok();
        }
        Self { dir, has_copy, passed: Once::new() }
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        if self.has_copy && !self.passed.is_completed() {
            self.dir.switch_to_next().ok();
        }
    }
}

impl Embedded {
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let trial = Trial::begin(StoreDir::claim(folder)?);
        Ok(Self { layers: Layers::open(folder)?, trial })
    }

    /// Makes a store beside this one, from what `fill` gives.
    fn build_next(&self, fill: &mut dyn FnMut(Sink<'_>) -> Result<(), StoreError>) -> Result<(), StoreError> {
        self.confirm();
        let mut build = || {
            let next = Layers::open(&self.trial.dir.next)?;
            in_batches(fill, |batch| Box::new(next.begin()?).commit(batch))?;
            next.close_tightly()
        };
        build().inspect_err(|_| _ = self.trial.dir.discard_next())
    }

    /// Returns the bytes that the new one takes.
    fn switch_to_next(self) -> Result<u64, StoreError> {
        drop(self.layers);
        self.trial.dir.switch_to_next()?;
        Ok(self.trial.dir.bytes()?)
    }
}

impl Store for Embedded {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, StoreError> {
        self.layers.get(key)
    }

    fn scan(&self, from: &[u8], to: &[u8], visit: Visit<'_>) -> Result<(), StoreError> {
        self.layers.scan(from, to, visit)
    }

    fn export(&self, sink: Sink<'_>) -> Result<(), StoreError> {
        self.layers.export(sink)
    }

    fn begin(&self) -> Result<Box<dyn WriteTransaction + '_>, StoreError> {
        self.confirm();
        Ok(Box::new(self.layers.begin()?))
    }

    fn confirm(&self) {
        self.trial.passed.call_once(|| {
            self.trial.dir.discard_next().ok();
            self.layers.start_absorbing();
        });
    }
}

impl Maintenance for Embedded {
    fn replace(self: Box<Self>, fill: &mut dyn FnMut(Sink<'_>) -> Result<(), StoreError>) -> Result<(), StoreError> {
        self.build_next(fill)?;
        self.switch_to_next().map(drop)
    }

    fn compact(self: Box<Self>) -> Result<(u64, u64), StoreError> {
        let before = self.trial.dir.bytes()?;
        // Reading it all once finds any damage while the files can still be put back.
        self.export(&mut |_, _| Ok(()))?;
        self.build_next(&mut |sink| self.export(sink))?;
        Ok((before, self.switch_to_next()?))
    }
}
