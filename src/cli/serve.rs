//! `lineage serve`

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::bail;
use clap::Args;

use super::client::Client;
use super::host::{Host, listen};
use super::logging::{self, LogFormat};
use super::reload::Reloader;
use super::signals::{StopSignals, hangups};
use super::{Options, Status, demo, print};
use crate::access::{Authenticator, issue_token};
use crate::api::Phase;
use crate::folder::DataFolder;
use crate::model::{Actor, parse_duration};
use crate::store::{Access, Store};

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
    /// How to write the log, on stderr
    #[arg(long, env = "LINEAGE_LOG_FORMAT", value_enum, default_value_t = LogFormat::Text, value_name = "FORMAT")]
    log_format: LogFormat,
    /// After SIGTERM, how long to go on serving while /readyz says no, so that a load balancer can notice
    #[arg(long, env = "LINEAGE_STOP_DELAY", default_value = "0s", value_parser = parse_duration, value_name = "DURATION")]
    stop_delay: Duration,
}

impl Serve {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        logging::start(self.log_format)?;
        match self.serve(options) {
            Err(error) if self.log_format == LogFormat::Json => {
                tracing::error!("{error:#}");
                Ok(Status::CouldNot)
            }
            ended => ended,
        }
    }

    fn serve(&self, options: &Options) -> anyhow::Result<Status> {
        if self.demo && options.store.is_some() {
            bail!("--demo has a throw-away store of its own; leave out --store and LINEAGE_STORE");
        }
        let is_built_in = self.demo && options.config.is_none();
        let config = if is_built_in { demo::config()? } else { options.read_config()? };
        let listener = listen(&self.listen, &config.limits)?;
        let hangups = listener.runtime.block_on(async { hangups() })?;
        if self.no_auth && !listener.address.ip().is_loopback() {
            bail!("--no-auth works on loopback only, and {} is not on it", self.listen);
        }
        tracing::info!(address = %listener.address, "starting");
        let folder = options.folder();
        let had_store = folder.has_store();
        let throw_away = self.demo.then(tempfile::tempdir).transpose()?;
        let store: Box<dyn Store> = match &throw_away {
            Some(temporary) => Box::new(DataFolder::new(temporary.path()).open_store()?),
            None => options.open_store(Access::Shared)?,
        };
        let keys = folder.signing_keys()?;
        let authenticator = (!self.no_auth).then(|| Authenticator::new(&keys, &config.auth)).transpose()?;
        // A link must work on whichever replica it reaches.
        let shared_key = if options.store.is_some() { options.shared_key()? } else { None };
        let key = shared_key.as_ref().unwrap_or(&keys[0]);

        let keep = config.keep.clone();
        let host = Host::start(listener, store, config.clone(), authenticator.clone())?;
        let mut stop_signals = host.runtime().block_on(async { StopSignals::listen() })?;
        let path = (!is_built_in).then(|| options.config_path().to_owned());
        let reloader =
            Reloader { path, folder: folder.clone(), started_with: config, engine: host.engine.clone(), authenticator };
        reloader.start(hangups)?;
        if self.demo {
            demo::load(&Client::signed(&host.url, key.clone()))?;
        }
        // A demo beside a real server leaves the folder's commands to that one.
        let _announcement = folder.server_url().is_none().then(|| folder.announce(&host.url)).transpose()?;
        host.service.set_phase(Phase::Serving);
        tracing::info!(url = host.url, revision = host.engine.revision(), "listening");

        let link =
            |actor: &Actor| anyhow::Ok(format!("{}/#token={}", host.url, issue_token(key, actor, LINK_LIFETIME)?));
        let mut greeting = format!("Lineage is listening on {}\n", host.url);
        let is_first_start = if options.store.is_some() { host.engine.revision() == 0 } else { !had_store };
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
        host.runtime().block_on(async {
            stop_signals.next().await;
            host.service.set_phase(Phase::Stopping);
            // A second signal cuts the delay short.
            tokio::time::timeout(self.stop_delay, stop_signals.next()).await.ok();
        });
        tracing::info!("stopping once the requests under way have finished");
        drop(host);
        tracing::info!("stopped");
        Ok(Status::Done)
    }
}
