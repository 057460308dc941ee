//! The file that says which other files are the store. Replacing it is how every change to them takes effect.
//!
//! Nothing else says that, so it is kept twice. A crash may leave one copy a step behind. Either then makes a whole
//! store, since no file is removed before both have ceased to name it.

use std::borrow::Borrow;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::checkpoint::{self, Checkpoint};
use super::dir::{self, Kind, StoreDir, damaged};
use super::tree::{Digest, Tree};
use crate::store::StoreError;

const COPIES: [&str; 2] = ["manifest", "manifest-copy"];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// Oldest first. Applied in that order, they make the store as it was after commit `version`.
    pub checkpoints: Vec<Checkpoint>,
    pub version: u64,
    /// Later commits are in this segment of the log and those after it.
    pub first_segment: u64,
    /// Seeds the log's checksums, so that nothing a user stores can pass for a frame.
    pub salt: u64,
    /// The sled folder that holds the same as the checkpoints.
    pub tree: u64,
    pub digest: Digest,
}

impl Manifest {
    /// Of a store that holds nothing.
    pub fn new() -> Result<Self, StoreError> {
        let salt = getrandom::u64().map_err(|error| StoreError::Failed(error.to_string()))?;
        Ok(Self { checkpoints: Vec::new(), version: 0, first_segment: 1, salt, tree: 1, digest: Digest::default() })
    }

    pub fn path(dir: &StoreDir) -> PathBuf {
        dir.path.join(COPIES[0])
    }

    /// From the first copy that is whole. Both are the same on return. None if neither is there.
    pub fn recover(dir: &StoreDir) -> Result<Option<Self>, StoreError> {
        let manifest = match COPIES.map(|name| Self::read(&dir.path.join(name))) {
            [Ok(None), Ok(None)] => return Ok(None),
            [Ok(Some(first)), Ok(Some(second))] if first == second => return Ok(Some(first)),
            [Ok(Some(whole)), other] | [other, Ok(Some(whole))] => {
                if let Err(StoreError::Damaged(how)) = other {
                    tracing::error!("{how}; writing it again from its other copy. Check the disk");
                }
                whole
            }
            [Err(error), _] | [_, Err(error)] => return Err(error),
        };
        manifest.save(dir)?;
        Ok(Some(manifest))
    }

    /// The file is a line with a checksum, and then JSON.
    fn read(path: &Path) -> Result<Option<Self>, StoreError> {
        let Some(bytes) = dir::read(path)? else { return Ok(None) };
        let parts = str::from_utf8(&bytes).ok().and_then(|text| text.split_once('\n'));
        let (_, json) =
            parts.filter(|(stated, json)| *stated == checksum(json)).ok_or(damaged(path, "its checksum is wrong"))?;
        serde_json::from_str(json).map_err(|error| damaged(path, error))
    }

    /// After a failure the disk may hold this manifest or the one before, so the files of both must stay.
    pub fn save(&self, dir: &StoreDir) -> Result<(), StoreError> {
        let json = serde_json::to_string(self).map_err(|error| StoreError::Failed(error.to_string()))? + "\n";
        let content = format!("{}\n{json}", checksum(&json));
        for name in COPIES {
            dir.replace_file(&dir.path.join(name), content.as_bytes())?;
        }
        dir.sync()
    }

    /// Above that of its tree and of each of its checkpoints.
    pub fn unused_number(&self) -> u64 {
        self.checkpoints.iter().map(|checkpoint| checkpoint.number).fold(self.tree, u64::max) + 1
    }

    /// Makes a tree from its checkpoints, and saves itself with that tree in place of the one that failed.
    pub fn rebuild_tree(&mut self, dir: &StoreDir, number: u64, cause: &StoreError) -> Result<Tree, StoreError> {
        let (StoreError::Damaged(why) | StoreError::Failed(why)) = cause else { return Err(cause.clone()) };
        tracing::warn!("rebuilding {} from the checkpoints: {why}", dir.file(Kind::Tree, self.tree).display());
        let (tree, digest) = Tree::build(&dir.file(Kind::Tree, number), &mut |sink| {
            checkpoint::merge_whole(checkpoint::open_all(dir, &self.checkpoints)?, sink)
        })?;
        self.tree = number;
        self.digest = digest;
        self.save(dir)?;
        Ok(tree)
    }

    /// Saves itself with one checkpoint made from sled, in place of checkpoints that are damaged as `how` says.
    pub fn rewrite_checkpoints<T: Borrow<Tree>>(
        &mut self,
        dir: &StoreDir,
        number: u64,
        how: &str,
        open_tree: impl FnOnce() -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        tracing::error!("{how}; writing it again from sled. Check the disk");
        let written =
            open_tree().and_then(|tree| Ok((Checkpoint::of_tree(dir, number, tree.borrow(), self.digest)?, tree)));
        let (checkpoint, tree) = written.map_err(|error| match error {
            StoreError::Damaged(why) => StoreError::Damaged(format!("{how}, and {why}")),
            // Such as a full disk. The next attempt may succeed, so no backup is called for.
            StoreError::Failed(why) => StoreError::Failed(format!("{how}, and writing it again failed: {why}")),
            other => other,
        })?;
        let next = Self { checkpoints: vec![checkpoint], ..self.clone() };
        next.save(dir)?;
        for old in std::mem::replace(self, next).checkpoints {
            // The next start removes what stays.
            dir::remove(&dir.file(Kind::Checkpoint, old.number)).ok();
        }
        Ok(tree)
    }

    /// Removes every numbered file that it does not name. None may be in the making.
    pub fn remove_unused(&self, dir: &StoreDir) -> Result<(), StoreError> {
        dir.remove_where(Kind::Segment, |number| number < self.first_segment)?;
        dir.remove_where(Kind::Checkpoint, |number| self.checkpoints.iter().all(|used| used.number != number))?;
        dir.remove_where(Kind::Tree, |number| number != self.tree)
    }
}

fn checksum(json: &str) -> String {
    format!("{:016x}", xxh3_64(json.as_bytes()))
}
