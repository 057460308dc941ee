//! The sessions that `lineage login` has begun, one for each server, in a file that only their user can read.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Context;
use lineage_api::auth::{Proof, SignedIn};
use lineage_net::api::ApiClient;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Clone, Deserialize, Serialize)]
pub struct Session {
    pub name: String,
    token: String,
    pub renewal: Option<String>,
    /// In seconds since 1970.
    renew_at: u64,
}

/// Other commands wait while this is held, since a provider may take each renewal only once.
pub struct Sessions {
    by_server: BTreeMap<String, Session>,
    _lock: File,
}

pub fn post<T: DeserializeOwned>(server: &ApiClient, path: &str, body: &impl Serialize) -> anyhow::Result<T> {
    server.parse(server.post(path, &serde_json::to_string(body)?)?)
}

fn folder() -> anyhow::Result<PathBuf> {
    let named = std::env::var_os("XDG_CONFIG_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    let folder = named.or_else(|| Some(std::env::home_dir()?.join(".config"))).context("there is no home folder")?;
    Ok(folder.join("lineage"))
}

fn path() -> anyhow::Result<PathBuf> {
    Ok(folder()?.join("sessions.json"))
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

impl Sessions {
    pub fn open() -> anyhow::Result<Self> {
        let path = path()?;
        let open = || {
            std::fs::create_dir_all(folder()?)?;
            let lock = File::create(path.with_extension("lock"))?;
            lock.lock()?;
            let by_server =
                if path.exists() { serde_json::from_slice(&std::fs::read(&path)?)? } else { BTreeMap::new() };
            anyhow::Ok(Self { by_server, _lock: lock })
        };
        open().with_context(|| format!("cannot read the sessions in {}", path.display()))
    }

    pub fn has(url: &str) -> anyhow::Result<bool> {
        Ok(path().is_ok_and(|path| path.exists()) && Self::open()?.by_server.contains_key(url))
    }

    pub fn insert(&mut self, url: &str, signed_in: SignedIn) -> anyhow::Result<Session> {
        let SignedIn { name, token, renewal, expires_in, .. } = signed_in;
        let renew_at = now() + if renewal.is_some() { expires_in / 2 } else { expires_in };
        let session = Session { name, token, renewal, renew_at };
        self.by_server.insert(url.to_owned(), session.clone());
        self.save().map(|()| session)
    }

    pub fn remove(&mut self, url: &str) -> anyhow::Result<Option<Session>> {
        let session = self.by_server.remove(url);
        self.save().map(|()| session)
    }

    /// Renewed if it is due. `server` must send no token of its own.
    pub fn token(&mut self, url: &str, server: &ApiClient) -> anyhow::Result<String> {
        const ENDED: &str = "your session has ended; sign in again with `lineage login`";
        let session = self.by_server.get(url).context(ENDED)?;
        if now() < session.renew_at {
            return Ok(session.token.clone());
        }
        let proof = Proof::Renewal { renewal: session.renewal.clone().context(ENDED)? };
        let renewed = post(server, "/auth/token", &proof)
            .context("cannot renew your session; `lineage login` begins a new one")?;
        Ok(self.insert(url, renewed)?.token)
    }

    /// A temporary file is its owner's alone.
    fn save(&self) -> anyhow::Result<()> {
        let file = tempfile::NamedTempFile::new_in(folder()?)?;
        serde_json::to_writer_pretty(&file, &self.by_server)?;
        Ok(file.persist(path()?).map(drop)?)
    }
}
