//! A disk that knows what has been synced, and so what a power cut would leave. It can also run out of room.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::Mutex;

use super::Image;
use crate::store::embedded::disk::{Disk, RealDisk};

/// Smaller than any real one, so that even small frames tear.
const SECTOR_BYTES: usize = 64;

/// A folder's entries. Keeping a file open keeps its inode from being reused; None stands for a folder.
type Listing = BTreeMap<PathBuf, Option<Arc<File>>>;

/// What a power cut left.
pub struct Cut {
    pub image: Image,
    /// How many commits had been acknowledged by then.
    pub acknowledged: usize,
}

pub struct SimulatedDisk(pub Mutex<State>);

pub struct State {
    root: PathBuf,
    rng: Rng,
    /// By inode, with the file to keep that from being reused.
    synced_files: HashMap<u64, (File, Vec<u8>)>,
    synced_folders: HashMap<PathBuf, Listing>,
    pub acknowledged: usize,
    /// If Some, two are added before each sync: one without anything unsynced, and one with a random part of it.
    pub cuts: Option<Vec<Cut>>,
    /// If Some, all calls after so many more fail, and a write leaves half of its bytes.
    pub calls_left: Option<usize>,
}

fn contents(file: &File) -> Vec<u8> {
    let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
    let length = file.read_at(&mut bytes, 0).unwrap();
    bytes.truncate(length);
    bytes
}

/// Other threads may be removing files.
fn list(folder: &Path) -> Listing {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let open = |path: PathBuf| {
        let file = File::open(&path).ok()?;
        Some((path, file.metadata().ok()?.is_file().then(|| Arc::new(file))))
    };
    paths.filter_map(open).collect()
}

impl SimulatedDisk {
    /// All that is in `root` counts as synced.
    pub fn new(root: &Path, seed: u64) -> Arc<Self> {
        let mut state = State {
            root: root.to_owned(),
            rng: Rng::with_seed(seed),
            synced_files: HashMap::new(),
            synced_folders: HashMap::new(),
            acknowledged: 0,
            cuts: None,
            calls_left: None,
        };
        for path in walkdir::WalkDir::new(root).into_iter().map(|entry| entry.unwrap().into_path()) {
            if path.is_dir() {
                state.synced_folders.insert(path.clone(), list(&path));
            } else {
                state.sync(&File::open(path).unwrap());
            }
        }
        Arc::new(Self(Mutex::new(state)))
    }
}

impl State {
    fn sync(&mut self, file: &File) {
        self.synced_files.insert(file.metadata().unwrap().ino(), (file.try_clone().unwrap(), contents(file)));
    }

    fn spend_call(&mut self) -> io::Result<()> {
        if let Some(calls) = &mut self.calls_left {
            *calls = calls.checked_sub(1).ok_or(io::ErrorKind::StorageFull)?;
        }
        Ok(())
    }

    pub fn cut(&mut self) {
        let Some(mut cuts) = self.cuts.take() else { return };
        for keeps_some in [false, true] {
            let mut image = Image::new();
            self.add_folder(&self.root.clone(), keeps_some, &mut image);
            cuts.push(Cut { image, acknowledged: self.acknowledged });
        }
        self.cuts = Some(cuts);
    }

    fn add_folder(&mut self, folder: &Path, keeps_some: bool, image: &mut Image) {
        let mut listing = self.synced_folders.get(folder).cloned().unwrap_or_default();
        if keeps_some {
            let now = list(folder);
            listing.retain(|path, _| now.contains_key(path) || self.rng.bool());
            listing.extend(now.into_iter().filter(|_| self.rng.bool()));
        }
        for (path, file) in listing {
            let Some(file) = file else {
                self.add_folder(&path, keeps_some, image);
                continue;
            };
            let synced = self.synced_files.get(&file.metadata().unwrap().ino());
            let mut bytes = synced.map(|(_, bytes)| bytes.clone()).unwrap_or_default();
            if keeps_some {
                let now = contents(&file);
                // Half of the files get all that was written.
                let is_lucky = self.rng.bool();
                if is_lucky || self.rng.bool() {
                    bytes.resize(now.len(), 0);
                }
                for (old, new) in bytes.chunks_mut(SECTOR_BYTES).zip(now.chunks(SECTOR_BYTES)) {
                    let length = old.len().min(new.len());
                    if is_lucky || self.rng.bool() {
                        old[..length].copy_from_slice(&new[..length]);
                    }
                }
            }
            image.insert(path.strip_prefix(&self.root).unwrap().to_owned(), bytes);
        }
    }
}

impl Disk for SimulatedDisk {
    fn write_at(&self, file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let spent = self.0.lock().spend_call();
        RealDisk.write_at(file, offset, if spent.is_ok() { bytes } else { &bytes[..bytes.len() / 2] })?;
        spent
    }

    fn sync(&self, file: &File) -> io::Result<()> {
        let mut state = self.0.lock();
        state.spend_call()?;
        state.cut();
        state.sync(file);
        Ok(())
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        let mut state = self.0.lock();
        state.spend_call()?;
        state.cut();
        state.synced_folders.insert(folder.to_owned(), list(folder));
        Ok(())
    }
}
