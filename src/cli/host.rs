//! A running server: for `serve`, and for a command that opens the data folder itself.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::serve::ListenerExt;
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::access::Authenticator;
use crate::api::{Service, router};
use crate::config::Config;
use crate::engine::Engine;
use crate::notify::Webhooks;
use crate::store::Store;

/// How long requests under way have to finish, once the server is told to stop.
const DRAIN_TIME: Duration = Duration::from_secs(20);
/// Resolving a GraphQL document as deep as the limit allows needs more than the usual 2 MiB.
const STACK_BYTES: usize = 16 << 20;

/// Dropping it lets requests and writes finish, then stops.
pub struct Host {
    pub url: String,
    pub engine: Arc<Engine>,
    pub webhooks: Arc<Webhooks>,
    service: Arc<Service>,
    running: Option<(Runtime, oneshot::Sender<()>, JoinHandle<std::io::Result<()>>)>,
}

impl Host {
    pub fn start(
        listener: std::net::TcpListener,
        store: Arc<dyn Store>,
        config: Config,
        authenticator: Option<Authenticator>,
    ) -> anyhow::Result<Self> {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().thread_stack_size(STACK_BYTES).enable_all().build()?;
        let engine = Engine::open(store, &config)?;
        // A crash may have come between a write and the analysis that it called for.
        runtime.block_on(engine.refresh());
        let webhooks = Webhooks::open(engine.clone(), config.webhooks.clone())?;
        let service = Service::new(engine.clone(), webhooks.clone(), config, authenticator);

        let url = url_of(listener.local_addr()?);
        listener.set_nonblocking(true)?;
        let listener = runtime
            .block_on(async { tokio::net::TcpListener::from_std(listener) })?
            .tap_io(|stream| _ = stream.set_nodelay(true));
        let (stop, stopped) = oneshot::channel();
        let server = axum::serve(listener, router(service.clone())).with_graceful_shutdown(async { _ = stopped.await });
        let server = runtime.spawn(server.into_future());
        Ok(Self { url, engine, webhooks, service, running: Some((runtime, stop, server)) })
    }

    pub fn runtime(&self) -> &Runtime {
        &self.running.as_ref().expect("it runs until it is dropped").0
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let Some((runtime, stop, server)) = self.running.take() else { return };
        stop.send(()).ok();
        runtime.block_on(async {
            let drained = async { tokio::join!(self.service.stop(), server) };
            if tokio::time::timeout(DRAIN_TIME, drained).await.is_err() {
                tracing::warn!("some requests had not finished after {DRAIN_TIME:?}");
            }
        });
        self.engine.close();
        runtime.shutdown_background();
    }
}

pub fn listen(address: &str) -> anyhow::Result<std::net::TcpListener> {
    std::net::TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))
}

/// A server that listens everywhere is reached on loopback.
fn url_of(mut address: SocketAddr) -> String {
    match address.ip() {
        ip if !ip.is_unspecified() => {}
        std::net::IpAddr::V4(_) => address.set_ip(std::net::Ipv4Addr::LOCALHOST.into()),
        std::net::IpAddr::V6(_) => address.set_ip(std::net::Ipv6Addr::LOCALHOST.into()),
    }
    format!("http://{address}")
}
