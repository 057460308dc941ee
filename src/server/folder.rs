//! The data folder: the store, the signing key, and the address of the server that holds it.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use lineage_api::auth::one_a_line;
use lineage_core::store::{Embedded, ReadFrom};

const KEYS: &str = "signing.key";
/// A copy of the key of a shared store, which then counts in place of the folder's own.
const BORROWED_KEY: &str = "borrowed.key";

/// A demo has its own, so that it is never taken for the server that holds the folder's data.
#[derive(Clone, Copy)]
pub(super) enum AddressFile {
    Server,
    Demo,
}

impl AddressFile {
    fn name(self) -> &'static str {
        match self {
            Self::Server => "server.url",
            Self::Demo => "demo.url",
        }
    }
}

#[derive(Clone, Debug)]
pub struct DataFolder(PathBuf);

impl DataFolder {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn has_store(&self) -> bool {
        ["store", "store.old", "format"].iter().any(|name| self.0.join(name).exists())
    }

    pub fn has_key(&self) -> bool {
        self.key_path().exists()
    }

    pub fn key_path(&self) -> PathBuf {
        self.0.join(self.key_name())
    }

    fn key_name(&self) -> &'static str {
        if self.has_borrowed_key() { BORROWED_KEY } else { KEYS }
    }

    pub fn has_borrowed_key(&self) -> bool {
        self.0.join(BORROWED_KEY).exists()
    }

    /// With None, goes back to its own.
    pub fn borrow_key(&self, key: Option<[u8; 32]>) -> anyhow::Result<()> {
        let path = self.0.join(BORROWED_KEY);
        match key {
            Some(key) => {
                self.create()?;
                self.draft(URL_SAFE_NO_PAD.encode(key).as_bytes())?.persist(path)?;
            }
            None if path.exists() => fs::remove_file(path)?,
            None => {}
        }
        Ok(())
    }

    fn create(&self) -> anyhow::Result<()> {
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder
            .recursive(true)
            .create(&self.0)
            .with_context(|| format!("cannot make the data folder {}", self.0.display()))
    }

    /// Reads the file, after writing `content` to it if it is not there. It appears whole, readable by its owner alone.
    fn read_or_create(&self, name: &str, content: impl FnOnce() -> anyhow::Result<String>) -> anyhow::Result<String> {
        let path = self.0.join(name);
        if !path.exists() {
            self.create()?;
            match self.draft(content()?.as_bytes())?.persist_noclobber(&path) {
                Err(error) if error.error.kind() != ErrorKind::AlreadyExists => return Err(error.error.into()),
                _ => fs::File::open(&self.0)?.sync_all()?,
            }
        }
        Ok(fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?.trim().to_owned())
    }

    fn draft(&self, content: &[u8]) -> anyhow::Result<tempfile::NamedTempFile> {
        let mut file = tempfile::NamedTempFile::new_in(&self.0)
            .with_context(|| format!("cannot write to {}", self.0.display()))?;
        file.write_all(&[content, b"\n"].concat())?;
        file.as_file().sync_all()?;
        Ok(file)
    }

    /// The key that signs, then the earlier ones that are still accepted.
    pub fn signing_keys(&self) -> anyhow::Result<Vec<Vec<u8>>> {
        let keys = one_a_line(&self.read_or_create(self.key_name(), new_key)?);
        if keys.is_empty() || keys.iter().any(|key| key.len() < 32) {
            bail!("the signing key in {} is too short; delete it to have a new one made", self.0.display());
        }
        Ok(keys)
    }

    pub fn signing_key(&self) -> anyhow::Result<Vec<u8>> {
        Ok(self.signing_keys()?.swap_remove(0))
    }

    /// Returns the new key.
    pub fn rotate_key(&self) -> anyhow::Result<Vec<u8>> {
        let key = new_key()?.into_bytes();
        self.replace_keys(&[vec![key.clone()], self.signing_keys()?].concat())?;
        Ok(key)
    }

    /// Returns the earlier keys, which are gone.
    pub fn retire_keys(&self) -> anyhow::Result<Vec<Vec<u8>>> {
        let mut keys = self.signing_keys()?;
        let earlier = keys.split_off(1);
        self.replace_keys(&keys)?;
        Ok(earlier)
    }

    fn replace_keys(&self, keys: &[Vec<u8>]) -> anyhow::Result<()> {
        let file = self.draft(&keys.join(&b'\n'))?;
        // Run by root, it must leave the file to the server's user.
        #[cfg(unix)]
        std::os::unix::fs::fchown(
            &file,
            Some(std::os::unix::fs::MetadataExt::uid(&self.key_path().metadata()?)),
            None,
        )?;
        file.persist(self.key_path())?;
        Ok(fs::File::open(&self.0)?.sync_all()?)
    }

    pub fn open_store(&self, read_from: ReadFrom) -> anyhow::Result<Embedded> {
        Ok(Embedded::open_with(&self.0, read_from)?)
    }

    /// Says where this process serves the folder, for as long as the result is kept.
    pub(super) fn announce(&self, file: AddressFile, url: &str) -> anyhow::Result<fs::File> {
        let mut file = fs::File::create(self.0.join(file.name()))?;
        writeln!(file, "{url}")?;
        file.lock()?;
        Ok(file)
    }

    /// The address of the running server that holds the folder.
    pub fn server_url(&self) -> Option<String> {
        self.address_in(AddressFile::Server)
    }

    /// The address of the running demo that uses the folder's key.
    pub fn demo_url(&self) -> Option<String> {
        self.address_in(AddressFile::Demo)
    }

    /// The lock tells a running server's file from one left by a crash, whose port may be someone else's by now.
    pub(super) fn address_in(&self, file: AddressFile) -> Option<String> {
        let path = self.0.join(file.name());
        let is_held = matches!(fs::File::open(&path).ok()?.try_lock_shared(), Err(fs::TryLockError::WouldBlock));
        is_held.then(|| Some(fs::read_to_string(&path).ok()?.trim().to_owned()))?
    }
}

fn new_key() -> anyhow::Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)?;
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}
