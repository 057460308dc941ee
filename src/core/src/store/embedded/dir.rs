//! The store's folder: its lock, its layout version, and the names and modes of its files.

use std::fmt::Display;
use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::WalkDir;

use super::disk::Disk;
use crate::store::StoreError;

/// What the data folder's `format` file holds. The format of records is a separate number, in the store's header.
const LAYOUT: u32 = 2;

/// The kinds of numbered files.
#[derive(Clone, Copy)]
pub enum Kind {
    Segment,
    Checkpoint,
    /// A folder of sled's.
    Tree,
}

impl Kind {
    fn prefix(self) -> &'static str {
        match self {
            Self::Segment => "log-",
            Self::Checkpoint => "checkpoint-",
            Self::Tree => "sled-",
        }
    }
}

pub struct StoreDir {
    pub path: PathBuf,
    pub disk: Arc<dyn Disk>,
    data_folder: PathBuf,
    _lock: File,
}

/// Names the file in an error.
pub fn failed(path: &Path) -> impl Fn(io::Error) -> StoreError {
    move |error| StoreError::Failed(format!("{}: {error}", path.display()))
}

pub fn damaged(path: &Path, how: impl Display) -> StoreError {
    StoreError::Damaged(format!("{}: {how}", path.display()))
}

/// A file or a folder, if it is there.
pub fn remove(path: &Path) -> Result<(), StoreError> {
    let removed = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    match removed {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(failed(path)(error)),
        _ => Ok(()),
    }
}

/// None if the file is not there.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>, StoreError> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(failed(path)),
    }
}

/// For reading and writing. A file that this makes is its owner's alone.
pub fn open_private(path: &Path, truncate: bool) -> Result<File, StoreError> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).write(true).create(true).truncate(truncate).open(path).map_err(failed(path))
}

/// Also takes others' rights from a folder that is there, since sled's own files are readable by all.
fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        if path.metadata()?.permissions().mode() & 0o077 != 0 {
            fs::set_permissions(path, PermissionsExt::from_mode(0o700))?;
        }
    }
    Ok(())
}

impl StoreDir {
    /// Locks the store of a data folder. One of a newer layout is refused.
    pub fn lock(data_folder: &Path, disk: Arc<dyn Disk>) -> Result<Self, StoreError> {
        if !data_folder.exists() {
            create_private_folder(data_folder).map_err(failed(data_folder))?;
            disk.sync_folder(&data_folder.join("..")).map_err(failed(data_folder))?;
        }
        let lock_path = data_folder.join("store.lock");
        let lock = open_private(&lock_path, false)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => StoreError::InUse(format!("the data folder {}", data_folder.display())),
            TryLockError::Error(error) => failed(&lock_path)(error),
        })?;
        let dir = Self { path: data_folder.join("store"), disk, data_folder: data_folder.to_owned(), _lock: lock };
        match dir.layout()? {
            Some(found) if found > LAYOUT => Err(StoreError::TooNew { found, known: LAYOUT }),
            _ => Ok(dir),
        }
    }

    /// Also syncs it, in case the last process was killed between a rename and its sync.
    pub fn create(&self) -> Result<(), StoreError> {
        create_private_folder(&self.path).map_err(failed(&self.path))?;
        self.sync_data_folder()?;
        self.sync()
    }

    pub fn format_path(&self) -> PathBuf {
        self.data_folder.join("format")
    }

    /// None if the file is missing or holds no number. The store's own files then show their layout.
    fn layout(&self) -> Result<Option<u32>, StoreError> {
        Ok(read(&self.format_path())?.and_then(|text| String::from_utf8_lossy(&text).trim().parse().ok()))
    }

    /// From here on, programs that know only an earlier layout refuse the folder.
    pub fn mark_layout(&self) -> Result<(), StoreError> {
        if self.layout()? != Some(LAYOUT) {
            self.replace_file(&self.format_path(), format!("{LAYOUT}\n").as_bytes())?;
            self.sync_data_folder()?;
        }
        Ok(())
    }

    /// Atomically. It is durable once its folder is synced.
    pub fn replace_file(&self, path: &Path, content: &[u8]) -> Result<(), StoreError> {
        let draft = path.with_extension("new");
        let file = open_private(&draft, true)?;
        let replace = || {
            self.disk.write_at(&file, 0, content)?;
            self.disk.sync(&file)?;
            fs::rename(&draft, path)
        };
        replace().map_err(failed(path)).inspect_err(|_| _ = remove(&draft))
    }

    pub fn sync(&self) -> Result<(), StoreError> {
        self.disk.sync_folder(&self.path).map_err(failed(&self.path))
    }

    pub fn sync_data_folder(&self) -> Result<(), StoreError> {
        self.disk.sync_folder(&self.data_folder).map_err(failed(&self.data_folder))
    }

    pub fn file(&self, kind: Kind, number: u64) -> PathBuf {
        self.path.join(format!("{}{number:08}", kind.prefix()))
    }

    pub fn names(&self) -> Result<Vec<String>, StoreError> {
        let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
        fs::read_dir(&self.path).and_then(|entries| entries.map(name).collect()).map_err(failed(&self.path))
    }

    /// Of the files that are there, in order.
    pub fn numbers(&self, kind: Kind) -> Result<Vec<u64>, StoreError> {
        let mut numbers: Vec<u64> =
            self.names()?.iter().filter_map(|name| name.strip_prefix(kind.prefix())?.parse().ok()).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    pub fn remove_where(&self, kind: Kind, is_unused: impl Fn(u64) -> bool) -> Result<(), StoreError> {
        for number in self.numbers(kind)? {
            if is_unused(number) {
                remove(&self.file(kind, number))?;
            }
        }
        Ok(())
    }

    pub fn bytes(&self) -> io::Result<u64> {
        WalkDir::new(&self.path).into_iter().map(|entry| Ok(entry?.metadata()?.len())).sum()
    }
}
