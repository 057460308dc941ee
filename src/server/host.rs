//! An engine behind a port: for `serve`, and for a command that opens the data folder itself.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use lineage_api::auth::{AuthSettings, Authenticator};
use lineage_api::{ApiSettings, HttpServer, Limits, Service, Tls, WebBundle};
use lineage_core::engine::Engine;
use lineage_core::store::{Access, ReadFrom, Store};
use lineage_core::webhooks::Webhooks;
use tokio::runtime::Runtime;

use super::{Config, DataFolder, Locations};

/// How long requests under way have to finish, once the server is told to stop.
const DRAIN_TIME: Duration = Duration::from_secs(20);
/// Resolving a GraphQL document as deep as the limit allows needs more than the usual 2 MiB.
const STACK_BYTES: usize = 16 << 20;

const WEB: WebBundle = include!(concat!(env!("OUT_DIR"), "/web_bundle.rs"));

/// A port that answers probes while the graph loads.
pub struct Listener {
    pub address: SocketAddr,
    pub runtime: Runtime,
    url: String,
    http: Arc<HttpServer>,
}

pub fn bind(address: &str) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))
}

pub fn listen(listener: TcpListener, limits: &Limits, tls: Option<Tls>) -> anyhow::Result<Listener> {
    let runtime = tokio::runtime::Builder::new_multi_thread().thread_stack_size(STACK_BYTES).enable_all().build()?;
    let address = listener.local_addr()?;
    let url = url_of(if tls.is_some() { "https" } else { "http" }, address);
    let http = runtime.block_on(async { HttpServer::open(listener, limits, tls) })?;
    Ok(Listener { address, runtime, url, http })
}

/// Dropping it lets requests and writes finish, closes the store, and stops.
pub struct Host {
    pub url: String,
    pub engine: Arc<Engine>,
    pub webhooks: Arc<Webhooks>,
    pub service: Arc<Service>,
    running: Option<(Runtime, Arc<HttpServer>)>,
}

impl Host {
    pub fn start(
        Listener { runtime, url, http, .. }: Listener,
        store: Box<dyn Store>,
        config: Config,
        authenticator: Option<Authenticator>,
        is_demo: bool,
    ) -> anyhow::Result<Self> {
        let engine = Engine::open(store.into(), config.engine_settings())?;
        // A crash may have come between a write and the analysis that it called for.
        runtime.block_on(engine.refresh(None));
        let webhooks = Webhooks::new(engine.clone(), config.webhooks.clone());
        let settings = ApiSettings { limits: config.limits, cors_origins: config.cors_origins, web: WEB, is_demo };
        let service = Service::new(engine.clone(), webhooks.clone(), settings, authenticator);
        http.serve(service.clone());
        Ok(Self { url, engine, webhooks, service, running: Some((runtime, http)) })
    }

    /// On a free loopback port, for one command. The folder's own key is all that it needs, unless it brings a token.
    pub fn for_command(locations: &Locations, brings_token: bool) -> anyhow::Result<Self> {
        let config = locations.read_config()?;
        let store = locations.open_store(Access::Shared, ReadFrom::Memory)?;
        let auth = if brings_token { config.auth.clone() } else { AuthSettings::default() };
        let authenticator = Authenticator::new(&locations.folder.signing_keys()?, &auth)?;
        Self::start(listen(bind("127.0.0.1:0")?, &config.limits, None)?, store, config, Some(authenticator), false)
    }

    /// On an empty folder, for one command that nobody else waits for.
    pub fn scratch(folder: &DataFolder, mut config: Config) -> anyhow::Result<Self> {
        config.limits = Limits { time: Duration::from_secs(24 * 3_600), ..Limits::default() };
        let store = Box::new(folder.open_store(ReadFrom::Memory)?);
        let authenticator = Authenticator::new(&folder.signing_keys()?, &AuthSettings::default())?;
        Self::start(listen(bind("127.0.0.1:0")?, &config.limits, None)?, store, config, Some(authenticator), false)
    }

    pub fn runtime(&self) -> &Runtime {
        &self.running.as_ref().expect("it runs until it is dropped").0
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let Some((runtime, http)) = self.running.take() else { return };
        runtime.block_on(async {
            let drained = async { tokio::join!(self.service.stop(), http.close()) };
            if tokio::time::timeout(DRAIN_TIME, drained).await.is_err() {
                tracing::warn!("some requests had not finished after {DRAIN_TIME:?}");
            }
        });
        self.engine.close();
        runtime.shutdown_background();
    }
}

/// A server that listens everywhere is reached on loopback.
fn url_of(scheme: &str, mut address: SocketAddr) -> String {
    match address.ip() {
        ip if !ip.is_unspecified() => {}
        std::net::IpAddr::V4(_) => address.set_ip(std::net::Ipv4Addr::LOCALHOST.into()),
        std::net::IpAddr::V6(_) => address.set_ip(std::net::Ipv6Addr::LOCALHOST.into()),
    }
    format!("{scheme}://{address}")
}
