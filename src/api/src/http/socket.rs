//! GraphQL over WebSocket, in both `graphql-transport-ws` and the older `graphql-ws`.

use std::sync::Arc;
use std::time::Duration;

use async_graphql::http::ALL_WEBSOCKET_PROTOCOLS;
use async_graphql::{Data, Executor, Request, Response as Answer};
use async_graphql_axum::{GraphQLProtocol, GraphQLWebSocket};
use axum::extract::ws::{CloseFrame, Message, WebSocket};
use axum::extract::{FromRequestParts, WebSocketUpgrade};
use axum::http::header;
use axum::http::request::Parts;
use axum::response::Response;
use futures_util::stream::{self, BoxStream};
use futures_util::{SinkExt, StreamExt, sink};
use serde_json::Value;
use tokio::sync::{Semaphore, SetOnce, mpsc};

use super::caller::{Caller, header_text};
use super::error::HttpError;
use super::graphql::{execute_stream, prepare};
use crate::Service;
use crate::call::{Call, error};

const SIGN_IN_TIME: Duration = Duration::from_secs(10);
/// Proxies close connections that seem idle.
const PING_INTERVAL: Duration = Duration::from_secs(25);
const MAX_OPERATIONS: usize = 100;

pub async fn upgrade(service: Arc<Service>, parts: &mut Parts) -> Result<Response, HttpError> {
    let protocol = GraphQLProtocol::from_request_parts(parts, &()).await;
    let protocol =
        protocol.map_err(|_| HttpError::bad_request("ask for the subprotocol graphql-transport-ws or graphql-ws"))?;
    let upgrade = WebSocketUpgrade::from_request_parts(parts, &())
        .await
        .map_err(|rejection| HttpError::bad_request(rejection.body_text()))?;
    let from_header = match header_text(&parts.headers, header::AUTHORIZATION) {
        Some(authorization) => Some(Caller::authenticate(&service, Some(authorization)).await?),
        None => None,
    };
    // Anyone may open a socket, so its messages have room for a document and its variables, not for an import.
    let most = service.settings.limits.body_bytes.min(4 * service.settings.limits.document_bytes);
    let upgrade = upgrade
        .protocols(ALL_WEBSOCKET_PROTOCOLS)
        .max_message_size(most)
        .max_frame_size(most)
        .read_buffer_size(4 << 10);
    Ok(upgrade.on_upgrade(move |socket| serve(socket, protocol, service, from_header)))
}

/// The state of one socket.
#[derive(Clone)]
struct Connection {
    service: Arc<Service>,
    caller: Arc<SetOnce<Result<Caller, HttpError>>>,
    operations: Arc<Semaphore>,
}

impl Connection {
    async fn sign_in(self, payload: Value, from_header: Option<Caller>) -> async_graphql::Result<Data> {
        let find = |object: &Value| {
            object
                .as_object()?
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case("authorization"))?
                .1
                .as_str()
                .map(str::to_owned)
        };
        let caller = match (find(&payload).or_else(|| find(&payload["headers"])), from_header) {
            (None, Some(caller)) => Ok(caller),
            (authorization, _) => Caller::authenticate(&self.service, authorization.as_deref()).await,
        };
        let is_refused = caller.is_err();
        self.caller.set(caller).ok();
        // The library would close with a code of its own; `must_close` does it with 4403.
        if is_refused { std::future::pending().await } else { Ok(Data::default()) }
    }

    async fn must_close(&self) -> CloseFrame {
        let signed_in = async {
            match tokio::time::timeout(SIGN_IN_TIME, self.caller.wait()).await {
                Err(_) => (4408, "no connection_init arrived".to_owned()),
                Ok(Err(error)) => (4403, error.message.clone()),
                Ok(Ok(caller)) => (4403, caller.denial(&self.service).await),
            }
        };
        let (code, reason) = tokio::select! {
            closing = signed_in => closing,
            () = self.service.stopped() => (1001, "the server is stopping".into()),
        };
        CloseFrame { code, reason: reason[..reason.floor_char_boundary(120)].into() }
    }
}

impl Executor for Connection {
    async fn execute(&self, request: Request) -> Answer {
        self.execute_stream(request, None).next().await.unwrap_or_default()
    }

    fn execute_stream(&self, mut request: Request, _: Option<Arc<Data>>) -> BoxStream<'static, Answer> {
        let refuse = |failure| stream::iter([Answer::from_errors(vec![failure])]).boxed();
        let Some(Ok(caller)) = self.caller.get() else { return stream::empty().boxed() };
        let Ok(place) = self.operations.clone().try_acquire_owned() else {
            let message = format!("a socket carries at most {MAX_OPERATIONS} operations at a time");
            return refuse(error("LIMIT_EXCEEDED", message).into_server_error(Default::default()));
        };
        let mut call = Call::new(&self.service, &self.service.engine.permissions(caller.permissions.actor.clone()));
        match prepare(&mut call, &mut request) {
            Ok(operation) => execute_stream(&call, operation, request).map(move |answer| (answer, &place).0).boxed(),
            Err(failure) => refuse(failure),
        }
    }
}

async fn serve(socket: WebSocket, protocol: GraphQLProtocol, service: Arc<Service>, from_header: Option<Caller>) {
    // Held to the end, so that a server that is stopping waits for the closing frame.
    let _open = service.stopping.subscribe();
    let (mut outgoing, incoming) = socket.split();
    let connection =
        Connection { service, caller: Arc::default(), operations: Arc::new(Semaphore::new(MAX_OPERATIONS)) };
    // The library writes to a short queue, which leaves the socket free for pings and for closing.
    let (sender, mut queue) = mpsc::channel(8);
    let sender = sink::unfold(sender, async |sender: mpsc::Sender<Message>, message| {
        sender.send(message).await.map(|()| sender)
    });
    let signing_in = connection.clone();
    let operations = GraphQLWebSocket::new_with_pair(sender, incoming, connection.clone(), protocol)
        .on_connection_init(move |payload| signing_in.sign_in(payload, from_header))
        .serve();
    let sending = async {
        while let Some(message) =
            tokio::time::timeout(PING_INTERVAL, queue.recv()).await.unwrap_or(Some(Message::Ping(Default::default())))
        {
            if outgoing.send(message).await.is_err() {
                break;
            }
        }
    };
    let close = tokio::select! {
        biased;
        close = connection.must_close() => Some(close),
        // Sending ends when the operations have, and all that they wrote is sent; or when the client is gone.
        () = sending => None,
        () = async { operations.await; std::future::pending().await } => None,
    };
    tokio::time::timeout(Duration::from_secs(1), outgoing.send(Message::Close(close))).await.ok();
}
