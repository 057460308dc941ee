//! Power cuts, full disks and damaged files. Each test compares the whole contents with what was acknowledged.

mod damage;
mod faults;
mod simulated_disk;

use std::collections::BTreeMap;
use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use tempfile::TempDir;

use super::disk::RealDisk;
use super::{Embedded, ReadFrom};
use crate::store::{Batch, Store, StoreError};

/// Small, so that a few commits make a checkpoint.
const SEGMENT_BYTES: u64 = 400;

type Model = BTreeMap<Vec<u8>, Vec<u8>>;
/// A data folder's files, by their paths in it.
type Image = BTreeMap<PathBuf, Vec<u8>>;

fn open(folder: &Path) -> Result<Embedded, StoreError> {
    Embedded::open_on(folder, Arc::new(RealDisk), SEGMENT_BYTES, ReadFrom::Sled)
}

fn open_for_command(folder: &Path) -> Result<Embedded, StoreError> {
    Embedded::open_on(folder, Arc::new(RealDisk), SEGMENT_BYTES, ReadFrom::Memory)
}

fn image_of(folder: &Path) -> Image {
    let paths = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
    let read = |path: PathBuf| (path.strip_prefix(folder).unwrap().to_owned(), fs::read(&path).unwrap());
    paths.filter(|path| path.is_file()).map(read).collect()
}

fn folder_of(image: &Image) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (path, bytes) in image {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    folder
}

/// Those whose path in the store starts so.
fn paths_in(image: &Image, start: &str) -> Vec<PathBuf> {
    image.keys().filter(|path| path.to_str().unwrap().starts_with(&format!("store/{start}"))).cloned().collect()
}

/// Puts, overwrites and removes among a few keys. No two batches leave the same contents.
fn random_batch(rng: &mut Rng) -> Batch {
    let value = |rng: &mut Rng| (0..rng.usize(8..60)).map(|_| rng.u8(1..)).collect();
    let mut batch: Batch =
        (0..rng.usize(..5)).map(|_| (vec![rng.u8(1..4), rng.u8(..6)], (rng.u8(..4) > 0).then(|| value(rng)))).collect();
    batch.push((b"last".to_vec(), Some(value(rng))));
    batch
}

fn apply(model: &mut Model, batch: &Batch) {
    for (key, value) in batch {
        match value {
            Some(value) => model.insert(key.clone(), value.clone()),
            None => model.remove(key),
        };
    }
}

fn commit(store: &Embedded, model: &mut Model, batch: Batch) {
    apply(model, &batch);
    store.begin().unwrap().commit(batch).unwrap();
}

/// As sled has them.
fn scanned(store: &Embedded) -> Model {
    let mut model = Model::new();
    let mut visit = |key: &[u8], value: &[u8]| {
        assert!(model.insert(key.to_vec(), value.to_vec()).is_none());
        Ok(ControlFlow::Continue(()))
    };
    store.scan(&[], &[0xff], &mut visit).unwrap();
    model
}

/// After checking that the checkpoints and sled agree.
fn contents(store: &Embedded) -> Model {
    let mut model = Model::new();
    let mut sink = |key: &[u8], value: Option<&[u8]>| {
        model.insert(key.to_vec(), value.unwrap().to_vec());
        Ok(())
    };
    store.export(&mut sink).unwrap();
    assert!(model == scanned(store));
    model
}
