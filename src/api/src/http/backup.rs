//! `/backup`: the whole store as one file, for administrators.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use tokio::sync::mpsc;

use super::caller::Caller;
use super::error::HttpError;
use crate::Service;

const CHUNK_BYTES: usize = 256 << 10;

/// Goes at the client's pace.
struct ToClient(mpsc::Sender<io::Result<Bytes>>);

impl Write for ToClient {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Ok(Bytes::copy_from_slice(bytes))).map_err(|_| io::Error::other("the client has gone"))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A failure on the way breaks the reply off, so that no client takes a part for the whole.
pub async fn download(State(service): State<Arc<Service>>, caller: Caller, _: Bytes) -> Result<Response, HttpError> {
    if !caller.permissions.is_admin() {
        return Err(HttpError::new(StatusCode::FORBIDDEN, "FORBIDDEN", "only an administrator may make a backup"));
    }
    let (sender, mut chunks) = mpsc::channel(4);
    tokio::task::spawn_blocking(move || {
        match service.engine.back_up(BufWriter::with_capacity(CHUNK_BYTES, ToClient(sender.clone()))) {
            Ok(()) => tracing::info!("a backup was sent"),
            Err(error) => {
                tracing::error!("a backup was broken off: {error}");
                sender.blocking_send(Err(io::Error::other(error))).ok();
            }
        }
    });
    let body = Body::from_stream(futures_util::stream::poll_fn(move |context| chunks.poll_recv(context)));
    Ok(([(header::CONTENT_TYPE, "application/octet-stream"), (header::CACHE_CONTROL, "no-store")], body)
        .into_response())
}
