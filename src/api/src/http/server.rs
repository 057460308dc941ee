//! Taking connections, from before the graph has loaded until the last request has finished.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::{Request, StatusCode};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use lineage_core::metrics::METRICS;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};

use super::connection::Connection;
use super::error::HttpError;
use super::status;
use super::tls::Tls;
use crate::{Limits, Service};

/// Files that the store, webhooks and the like must still be able to open.
const OTHER_FILES: usize = 128;
/// Connections past the limit, for probes and for telling others to come back. More than these wait to be accepted.
const RESERVED_CONNECTIONS: usize = 32;
const RESERVED_CONNECTION_TIMEOUT: Duration = Duration::from_secs(2);
/// A client that has just connected has something to say.
const FIRST_REQUEST_TIME: Duration = Duration::from_secs(10);
/// A request's line and headers.
const HEAD_BYTES: usize = 128 << 10;

type Routes = TowerToHyperService<Router>;

pub struct HttpServer {
    loading: Routes,
    loaded: OnceLock<Routes>,
    idle: Duration,
    tls: Option<Tls>,
    closing: watch::Sender<bool>,
}

impl HttpServer {
    /// Answers at once, that the server is alive but not ready. It must be called in a runtime.
    pub fn open(listener: std::net::TcpListener, limits: &Limits, tls: Option<Tls>) -> std::io::Result<Arc<Self>> {
        listener.set_nonblocking(true)?;
        let server = Arc::new(Self {
            loading: TowerToHyperService::new(super::while_loading()),
            loaded: OnceLock::new(),
            idle: limits.idle,
            tls,
            closing: watch::Sender::new(false),
        });
        let listener = TcpListener::from_std(listener)?;
        let most = max_connections(limits);
        let accepting = server.clone().accept(listener, most);
        let mut closing = server.closing.subscribe();
        tokio::spawn(async move {
            tokio::select! {
                () = accepting => {}
                _ = closing.changed() => {}
            }
        });
        Ok(server)
    }

    pub fn serve(&self, service: Arc<Service>) {
        self.loaded.get_or_init(|| TowerToHyperService::new(super::router(service)));
    }

    /// Takes no more connections, and waits for the requests under way.
    pub async fn close(&self) {
        self.closing.send_replace(true);
        self.closing.closed().await;
    }

    async fn accept(self: Arc<Self>, listener: TcpListener, most: usize) {
        let all = Arc::new(Semaphore::new(most + RESERVED_CONNECTIONS));
        let regular = Arc::new(Semaphore::new(most));
        while let Ok(place) = all.clone().acquire_owned().await {
            match listener.accept().await {
                Ok((stream, _)) => {
                    let regular = regular.clone().try_acquire_owned().ok();
                    let is_spare = regular.is_none();
                    let connection = Connection::new(stream, self.idle, (place, regular));
                    tokio::spawn(self.clone().greet(connection, is_spare, self.closing.subscribe()));
                }
                Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }

    async fn greet(self: Arc<Self>, mut connection: Connection, is_spare: bool, mut closing: watch::Receiver<bool>) {
        let Some(tls) = &self.tls else { return self.serve_connection(connection, is_spare, closing).await };
        let handshake = async {
            if connection.refuse_plain_http().await {
                return None;
            }
            tls.acceptor().accept(connection).await.ok()
        };
        let secured = tokio::select! {
            secured = tokio::time::timeout(first_request_time(is_spare), handshake) => secured.ok().flatten(),
            _ = closing.wait_for(|closing| *closing) => None,
        };
        if let Some(secured) = secured {
            self.serve_connection(secured, is_spare, closing).await;
        }
    }

    async fn serve_connection(
        &self,
        connection: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        is_spare: bool,
        mut closing: watch::Receiver<bool>,
    ) {
        let has_asked = AtomicBool::new(false);
        let answer = service_fn(|request| {
            has_asked.store(true, Ordering::Relaxed);
            self.answer(request, is_spare)
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(self.idle).max_buf_size(HEAD_BYTES).keep_alive(!is_spare);
        let mut conversation = pin!(http.serve_connection(TokioIo::new(connection), answer).with_upgrades());
        let silent = async {
            tokio::time::sleep(first_request_time(is_spare)).await;
            if has_asked.load(Ordering::Relaxed) {
                std::future::pending().await
            }
        };
        tokio::select! {
            biased;
            _ = conversation.as_mut() => return,
            () = silent => return,
            _ = closing.wait_for(|closing| *closing) => {}
        }
        if has_asked.load(Ordering::Relaxed) {
            conversation.as_mut().graceful_shutdown();
            conversation.await.ok();
        }
    }

    async fn answer(&self, request: Request<Incoming>, is_spare: bool) -> Result<Response<Body>, Infallible> {
        if is_spare && !status::ROUTES.contains(&request.uri().path()) {
            METRICS.connections_refused.inc();
            let message = "too many connections are open; try again shortly";
            return Ok(HttpError::new(StatusCode::SERVICE_UNAVAILABLE, "UNAVAILABLE", message).into_response());
        }
        self.loaded.get().unwrap_or(&self.loading).call(request).await
    }
}

fn first_request_time(is_spare: bool) -> Duration {
    if is_spare { RESERVED_CONNECTION_TIMEOUT } else { FIRST_REQUEST_TIME }
}

/// The limit, or less if the process may not open so many files.
fn max_connections(limits: &Limits) -> usize {
    let wanted = limits.connections.saturating_add(RESERVED_CONNECTIONS + OTHER_FILES).min(Semaphore::MAX_PERMITS);
    let files = rlimit::increase_nofile_limit(wanted as u64).map_or(wanted, |files| wanted.min(files as usize));
    let most = files.saturating_sub(RESERVED_CONNECTIONS + OTHER_FILES).max(1);
    if most < limits.connections {
        tracing::warn!("the process may open only {files} files, so it takes at most {most} connections");
    }
    most
}
