//! Where the graph and its settings are, and opening them.

use std::path::{Path, PathBuf};

use anyhow::Context;
use lineage_api::auth::own_key_of;
use lineage_core::engine::signing_key;
use lineage_core::store::{Access, Maintenance, Postgres, ReadFrom};

use super::{Config, DataFolder};

#[derive(Clone)]
pub struct Locations {
    pub folder: DataFolder,
    /// A PostgreSQL that holds the graph in place of the folder.
    pub store_url: Option<String>,
    /// None for `./lineage.toml`, which need not be there.
    pub config: Option<PathBuf>,
}

impl Locations {
    /// To share a database is to share its signing key too, unless the configuration names a secret.
    pub fn open_store(&self, access: Access, read_from: ReadFrom) -> anyhow::Result<Box<dyn Maintenance>> {
        let store: Box<dyn Maintenance> = match &self.store_url {
            Some(url) => Box::new(Postgres::open(url, access).context("cannot open the store of --store")?),
            None => Box::new(self.folder.open_store(read_from)?),
        };
        if access == Access::Shared {
            let borrows = self.store_url.is_some() && self.shared_key()?.is_none();
            self.folder.borrow_key(borrows.then(|| signing_key(&*store)).transpose()?)?;
        }
        Ok(store)
    }

    pub fn read_config(&self) -> anyhow::Result<Config> {
        let path = self.config_path();
        if self.config.is_some() || path.exists() { Config::read(path) } else { Ok(Config::default()) }
    }

    pub fn config_path(&self) -> &Path {
        self.config.as_deref().unwrap_or(Path::new("lineage.toml"))
    }

    /// What signs for every server that shares the configuration's secret, if it names one.
    pub fn shared_key(&self) -> anyhow::Result<Option<Vec<u8>>> {
        Ok(self.read_config()?.auth.secrets()?.first().map(|secret| own_key_of(secret)))
    }
}
