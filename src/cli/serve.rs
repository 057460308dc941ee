//! `lineage serve`

use std::io::IsTerminal;
use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use clap::Args;
use tracing_subscriber::EnvFilter;

use super::client::Client;
use super::host::{Host, listen};
use super::{Options, Status, demo, print};
use crate::access::{Authenticator, issue_token};
use crate::folder::DataFolder;
use crate::model::Actor;

/// How long a printed sign-in link works.
const LINK_LIFETIME: Duration = Duration::from_secs(24 * 3_600);

#[derive(Args)]
pub struct Serve {
    /// The address and port
    #[arg(long, env = "LINEAGE_LISTEN", default_value = "127.0.0.1:4000", value_name = "ADDRESS")]
    listen: String,
    /// Load the built-in example into a throw-away store
    #[arg(long)]
    demo: bool,
    /// Ask for no tokens: everyone is the administrator. Works on loopback only
    #[arg(long)]
    no_auth: bool,
}

impl Serve {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        let filter =
            EnvFilter::try_from_env("LINEAGE_LOG").unwrap_or_else(|_| EnvFilter::new("warn,lineage_graph=info"));
        tracing_subscriber::fmt()
            // The HTTP client's own detailed logs would hold the URLs of webhooks.
            .with_env_filter(filter.add_directive("ureq=warn".parse()?))
            .with_writer(std::io::stderr)
            .with_ansi(std::io::stderr().is_terminal())
            .with_target(false)
            .init();

        let config = if self.demo && options.config.is_none() { demo::config()? } else { options.read_config()? };
        let listener = listen(&self.listen)?;
        if self.no_auth && !listener.local_addr()?.ip().is_loopback() {
            bail!("--no-auth works on loopback only, and {} is not on it", self.listen);
        }
        let folder = options.folder();
        let is_first_start = !folder.has_store();
        let throw_away = self.demo.then(tempfile::tempdir).transpose()?;
        let store = throw_away
            .as_ref()
            .map_or_else(|| folder.clone(), |temporary| DataFolder::new(temporary.path()))
            .open_store()?;
        let key = folder.signing_key()?;
        let authenticator = (!self.no_auth).then(|| Authenticator::new(&key, &config.auth)).transpose()?;

        let keep = config.keep.clone();
        let host = Host::start(listener, Arc::new(store), config, authenticator)?;
        let stop_signal = host.runtime().block_on(async { stop_signal() })?;
        if self.demo {
            demo::load(&Client::signed(&host.url, key.clone()))?;
        }
        // A demo beside a real server leaves the folder's commands to that one.
        let _announcement = folder.server_url().is_none().then(|| folder.announce(&host.url)).transpose()?;
        tracing::info!(url = host.url, revision = host.engine.revision(), "listening");

        let link =
            |actor: &Actor| anyhow::Ok(format!("{}/#token={}", host.url, issue_token(&key, actor, LINK_LIFETIME)?));
        let mut greeting = format!("Lineage is listening on {}\n", host.url);
        // Later starts keep the link out of logs.
        if !self.no_auth && (self.demo || is_first_start || std::io::stdout().is_terminal()) {
            greeting += &format!("\nSign in as the administrator:\n  {}\n", link(&Actor::administrator())?);
        }
        if self.demo {
            greeting += &demo::tour((!self.no_auth).then(|| link(&demo::analyst())).transpose()?);
        }
        print(&greeting).ok();

        host.runtime().spawn(host.engine.clone().maintain());
        host.runtime().spawn(host.webhooks.clone().deliver());
        host.runtime().spawn(host.engine.clone().retain(keep));
        host.runtime().block_on(stop_signal);
        tracing::info!("stopping once the requests under way have finished");
        drop(host);
        tracing::info!("stopped");
        Ok(Status::Done)
    }
}

/// Listens from now on, so that no signal falls between start-up and the wait.
#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()> + use<>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> std::io::Result<impl Future<Output = ()> + use<>> {
    Ok(async { _ = tokio::signal::ctrl_c().await })
}
