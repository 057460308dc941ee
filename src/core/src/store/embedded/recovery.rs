//! Opening a folder, in whatever state the last process left it.

use std::sync::Arc;

use super::base::{Base, ReadFrom};
use super::checkpoint;
use super::dir::{self, Kind, StoreDir, damaged};
use super::layers::{Layers, Memtable};
use super::legacy;
use super::log::Log;
use super::manifest::Manifest;
use super::tree::Tree;
use crate::store::StoreError;

pub fn open(dir: StoreDir, segment_bytes: u64, read_from: ReadFrom) -> Result<(Layers, Log), StoreError> {
    let dir = Arc::new(dir);
    legacy::finish_replacement(&dir)?;
    dir.create()?;
    let (mut manifest, tree) = match Manifest::recover(&dir)? {
        Some(manifest) => (manifest, None),
        None => set_up(&dir)?,
    };
    dir.mark_layout()?;

    let mut memtable = Memtable::default();
    let log = Log::open(dir.clone(), &manifest, segment_bytes, |version, batch| memtable.add(version, batch))?;
    legacy::remove(&dir)?;
    manifest.remove_unused(&dir)?;
    let base = match tree {
        Some(tree) => Base::sled(tree),
        None => open_base(&dir, &mut manifest, read_from)?,
    };
    Ok((Layers::new(dir, manifest, base, memtable), log))
}

/// Saves the first manifest of a folder that is new or of the earlier layout. Converting that also gives the tree.
fn set_up(dir: &StoreDir) -> Result<(Manifest, Option<Tree>), StoreError> {
    let is_legacy = legacy::is_present(dir)?;
    let has_files = !dir.numbers(Kind::Checkpoint)?.is_empty() || !dir.numbers(Kind::Tree)?.is_empty();
    if Log::was_written(dir)? || (has_files && !is_legacy) {
        return Err(damaged(&Manifest::path(dir), "it is missing"));
    }
    // `format` is written only once the log has a segment, and the log is never without one again.
    let format = dir.format_path();
    if format.exists() && !is_legacy && dir.numbers(Kind::Segment)?.is_empty() {
        let how = format!("its files are gone (put them back, or delete {} for an empty store)", format.display());
        return Err(damaged(&dir.path, how));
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
fn open_base(dir: &StoreDir, manifest: &mut Manifest, read_from: ReadFrom) -> Result<Base, StoreError> {
    let folder = dir.file(Kind::Tree, manifest.tree);
    let digest = manifest.digest;
    let number = manifest.unused_number();
    let tree = match checkpoint::verify_all(dir, &manifest.checkpoints) {
        Ok(()) if read_from == ReadFrom::Memory => return Base::load(dir, &manifest.checkpoints),
        Ok(()) => Tree::open_unless_suspect(&folder, digest).or_else(|cause| {
            // First, so that a rebuild needs no more room than the store had.
            dir::remove(&folder)?;
            manifest.rebuild_tree(dir, number, &cause)
        }),
        Err(StoreError::Damaged(how)) => {
            manifest.rewrite_checkpoints(dir, number, &how, || Tree::open_verified(&folder, digest))
        }
        Err(error) => Err(error),
    };
    tree.map(Base::sled)
}
