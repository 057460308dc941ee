//! A client's socket, which holds its place among the connections and gives up on a client that does not read.

use std::io::{ErrorKind, IoSlice, Result};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use lineage_core::metrics::{GaugeGuard, METRICS};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Sleep;

/// Among all connections, and among those within the limit.
type Places = (OwnedSemaphorePermit, Option<OwnedSemaphorePermit>);

pub struct Connection {
    stream: TcpStream,
    timeout: Duration,
    /// Runs from when the client stopped taking what we write.
    stalled: Option<Pin<Box<Sleep>>>,
    _held: (Places, GaugeGuard),
}

impl Connection {
    pub fn new(stream: TcpStream, timeout: Duration, places: Places) -> Self {
        stream.set_nodelay(true).ok();
        Self { stream, timeout, stalled: None, _held: (places, GaugeGuard::among(&METRICS.connections)) }
    }

    /// Where TLS is expected: true if the client began with something else, and has been told.
    pub async fn refuse_plain_http(&mut self) -> bool {
        const HANDSHAKE: u8 = 0x16;
        const REFUSAL: &str = "HTTP/1.1 400 Bad Request\r\nconnection: close\r\n\r\nThis port speaks HTTPS.\n";
        let mut start = [0];
        let is_plain = self.stream.peek(&mut start).await.is_ok() && start != [HANDSHAKE];
        if is_plain {
            self.stream.write_all(REFUSAL.as_bytes()).await.ok();
            self.stream.shutdown().await.ok();
            // Closing with the request unread would reset the connection, and lose the answer.
            tokio::io::copy(&mut self.stream, &mut tokio::io::sink()).await.ok();
        }
        is_plain
    }

    fn watch(&mut self, context: &mut Context<'_>, written: Poll<Result<usize>>) -> Poll<Result<usize>> {
        if written.is_ready() {
            self.stalled = None;
            return written;
        }
        let timeout = self.timeout;
        ready!(self.stalled.get_or_insert_with(|| Box::pin(tokio::time::sleep(timeout))).as_mut().poll(context));
        // Otherwise the kernel would go on holding what it could not send.
        self.stream.set_zero_linger().ok();
        Poll::Ready(Err(ErrorKind::TimedOut.into()))
    }
}

impl AsyncRead for Connection {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.watch(context, written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(context, pieces);
        self.watch(context, written)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
