//! `lineage key`

use std::time::{Duration, Instant};

use anyhow::bail;
use clap::Subcommand;
use lineage_model::counted;
use lineage_net::http::StatusCode;

use super::client::Client;
use super::output::tell;
use super::{Options, Status};

/// How long a running server has to notice the change.
const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Subcommand)]
pub enum Key {
    /// Sign with a new key from now on; tokens of earlier keys go on working
    Rotate,
    /// Forget the earlier keys, which ends every token that they signed
    Retire,
}

impl Key {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        let folder = options.folder();
        if options.store.is_some() || folder.has_borrowed_key() {
            bail!("replicas change their key together, by naming a secret under [auth] in their configuration");
        }
        if !folder.has_key() {
            bail!("there is no key in {}; give --data", folder.path().display());
        }
        // It ends only once a running server has followed, so that the next line of a script can rely on it.
        let await_server = |key: &Vec<u8>, is_accepted: bool| {
            let Some(url) = folder.server_url() else { return Ok(()) };
            let client = Client::signed(&url, key.clone());
            let started = Instant::now();
            while (client.send("/graphql", "[]", "application/json")?.status() != StatusCode::UNAUTHORIZED)
                != is_accepted
            {
                if started.elapsed() > TIMEOUT {
                    bail!("the keys are changed, but the server at {url} does not show it; see its log");
                }
                std::thread::sleep(Duration::from_millis(100));
            }
            Ok(())
        };
        match self {
            Self::Rotate => {
                await_server(&folder.rotate_key()?, true)?;
                tell("note", "a new key signs from now on; `lineage key retire` ends the tokens of earlier ones");
            }
            Self::Retire => {
                let retired = folder.retire_keys()?;
                retired.first().map_or(Ok(()), |key| await_server(key, false))?;
                tell("note", &format!("retired {}", counted(retired.len(), "earlier key")));
            }
        }
        Ok(Status::Done)
    }
}
