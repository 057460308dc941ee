//! Opening a folder, in whatever state the last process left it.

use std::sync::Arc;

use super::checkpoint::Checkpoint;
use super::dir::{self, Kind, StoreDir, damaged};
use super::layers::{Layers, Memtable};
use super::legacy;
use super::log::Log;
use super::manifest::Manifest;
use super::tree::Tree;
use crate::store::StoreError;

pub fn open(dir: StoreDir, segment_bytes: u64) -> Result<(Layers, Log), StoreError> {
    let dir = Arc::new(dir);
    legacy::finish_replacement(&dir)?;
    dir.create()?;
    let (mut manifest, tree) = match Manifest::read(&dir)? {
        Some(manifest) => (manifest, None),
        None => set_up(&dir)?,
    };
    dir.mark_layout()?;

    let mut memtable = Memtable::default();
    let log = Log::open(dir.clone(), &manifest, segment_bytes, |version, batch| memtable.add(version, batch))?;
    legacy::remove(&dir)?;
    manifest.remove_unused(&dir)?;
    let tree = tree.map_or_else(|| open_tree(&dir, &mut manifest), Ok)?;
    Ok((Layers::new(dir, manifest, tree, memtable), log))
}

/// Saves the first manifest of a folder that is new or of the earlier layout. Converting that also gives the tree.
fn set_up(dir: &StoreDir) -> Result<(Manifest, Option<Tree>), StoreError> {
    let is_legacy = legacy::is_present(dir)?;
    let has_files = !dir.numbers(Kind::Checkpoint)?.is_empty() || !dir.numbers(Kind::Tree)?.is_empty();
    if Log::was_written(dir)? || (has_files && !is_legacy) {
        return Err(damaged(&Manifest::path(dir), "it is missing"));
    }
    let remove_unfinished = || {
        dir.remove_where(Kind::Checkpoint, |_| true)?;
        dir.remove_where(Kind::Tree, |_| true)
    };
    remove_unfinished()?;

    let mut manifest = Manifest::new()?;
    let mut tree = None;
    if is_legacy {
        tracing::info!("converting {} to the present layout", dir.path.display());
        tree = Some(legacy::convert(dir, &mut manifest).inspect_err(|_| _ = remove_unfinished())?);
    }
    Log::create(dir, &manifest)?;
    // First, or an older program could go on writing to files that no longer count.
    dir.mark_layout()?;
    manifest.save(dir)?;
    Ok((manifest, tree))
}

/// The tree and the checkpoints hold the same, so either is made again from the other.
fn open_tree(dir: &StoreDir, manifest: &mut Manifest) -> Result<Tree, StoreError> {
    let folder = dir.file(Kind::Tree, manifest.tree);
    let checkpoints = manifest.checkpoints.iter().try_for_each(|checkpoint| checkpoint.verify(dir));
    match (Tree::open_verified(&folder, manifest.digest), checkpoints) {
        (Ok(tree), Ok(())) => Ok(tree),
        (Ok(tree), Err(StoreError::Damaged(how))) => {
            tracing::error!("{how}; writing it again from sled, which is whole. Check the disk");
            manifest.checkpoints = vec![Checkpoint::of_tree(dir, manifest.unused_number(), &tree, manifest.digest)?];
            manifest.save(dir)?;
            manifest.remove_unused(dir)?;
            Ok(tree)
        }
        (Err(cause), Ok(())) => {
            // First, so that a rebuild needs no more room than the store had.
            dir::remove(&folder)?;
            manifest.rebuild_tree(dir, manifest.unused_number(), &cause)
        }
        (_, Err(error)) => Err(error),
    }
}
