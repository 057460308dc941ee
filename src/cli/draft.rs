//! A file that gets its name only once it is whole, and is readable by its owner alone.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

pub struct Draft {
    pub file: File,
    /// None where the file system can keep a file without a name, of which a killed process leaves nothing.
    temporary: Option<TempPath>,
    folder: PathBuf,
    path: PathBuf,
}

impl Draft {
    pub fn of(path: &Path) -> io::Result<Self> {
        let folder = path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
        let (file, temporary) = match unnamed::create(folder) {
            Ok(file) => (file, None),
            Err(_) => {
                NamedTempFile::new_in(folder).map(NamedTempFile::into_parts).map(|(file, name)| (file, Some(name)))?
            }
        };
        Ok(Self { file, temporary, folder: folder.to_owned(), path: path.to_owned() })
    }

    /// Replaces any file of that name, atomically and durably.
    pub fn persist(self) -> io::Result<()> {
        self.file.sync_all()?;
        // A link cannot replace a file, so it takes a temporary name for the moment before the rename.
        let link = || tempfile::Builder::new().make_in(&self.folder, |name| unnamed::link(&self.file, name));
        let temporary = self.temporary.map_or_else(|| link().map(NamedTempFile::into_temp_path), Ok)?;
        temporary.persist(&self.path)?;
        // btrfs passes over the sync of a file that has no name.
        self.file.sync_all()?;
        File::open(&self.folder)?.sync_all()
    }
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    use super::{File, Path, io};

    fn handle_path(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }

    pub fn create(folder: &Path) -> io::Result<File> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, Mode::RUSR | Mode::WUSR)?);
        // Without /proc it could never be given a name.
        std::fs::metadata(handle_path(&file))?;
        Ok(file)
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, handle_path(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use super::{File, Path, io};

    pub fn create(_: &Path) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
