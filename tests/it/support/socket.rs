//! Subscribing over WebSocket and over server-sent events.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};
use tungstenite::client::IntoClientRequest;
use tungstenite::{Message, WebSocket};

use super::Client;

pub const PROTOCOLS: [&str; 2] = ["graphql-transport-ws", "graphql-ws"];

pub struct Socket {
    socket: WebSocket<TcpStream>,
    is_older: bool,
}

impl Socket {
    /// Sends `connection_init`, with the client's token in its payload or else in a header.
    pub fn open(client: &Client, protocol: &str, in_header: bool) -> Self {
        let mut request = format!("{}/graphql", client.url.replace("http", "ws")).into_client_request().unwrap();
        let authorization = client.token.as_ref().map(|token| format!("Bearer {token}"));
        request.headers_mut().insert("sec-websocket-protocol", protocol.parse().unwrap());
        request.headers_mut().extend(
            authorization
                .iter()
                .filter(|_| in_header)
                .map(|value| (tungstenite::http::header::AUTHORIZATION, value.parse().unwrap())),
        );
        let stream = TcpStream::connect(client.url.trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let mut socket =
            Self { socket: tungstenite::client(request, stream).unwrap().0, is_older: protocol == PROTOCOLS[1] };
        socket.send(
            json!({ "type": "connection_init", "payload": { "Authorization": authorization.filter(|_| !in_header) } }),
        );
        socket
    }

    pub fn signed_in(client: &Client, protocol: &str, in_header: bool) -> Self {
        let mut socket = Self::open(client, protocol, in_header);
        assert_eq!(socket.read().unwrap()["type"], "connection_ack");
        socket
    }

    fn send(&mut self, message: Value) {
        self.socket.send(Message::text(message.to_string())).unwrap();
    }

    pub fn start(&mut self, id: &str, document: &str) {
        self.send(json!({ "type": if self.is_older { "start" } else { "subscribe" }, "id": id, "payload": { "query": document } }));
    }

    /// The next message, or the code that the socket was closed with.
    pub fn read(&mut self) -> Result<Value, u16> {
        loop {
            match self.socket.read().unwrap() {
                Message::Text(text) => return Ok(text.parse().unwrap()),
                Message::Close(frame) => return Err(frame.map_or(0, |frame| frame.code.into())),
                _ => {}
            }
        }
    }

    pub fn next_payload(&mut self) -> Value {
        std::iter::repeat_with(|| self.read().unwrap()).find(|message| message["type"] != "complete").unwrap()["payload"].take()
    }
}

/// Each event's id and data. The subscription has begun once this returns.
pub fn server_sent(
    client: &Client,
    document: &str,
    last_id: Option<&str>,
) -> impl Iterator<Item = (String, Value)> + use<> {
    try_server_sent(client, document, last_id).expect("the subscription was refused")
}

pub fn try_server_sent(
    client: &Client,
    document: &str,
    last_id: Option<&str>,
) -> Option<impl Iterator<Item = (String, Value)> + use<>> {
    let headers = [("accept", "text/event-stream"), ("last-event-id", last_id.unwrap_or_default())];
    let response = client.open("/graphql", &headers, Some(json!({ "query": document }).to_string().as_bytes()));
    let response = response.ok().filter(|response| response.status() == 200)?;
    let mut lines = BufReader::new(response.into_body().into_reader()).lines().map_while(Result::ok);
    Some(std::iter::from_fn(move || {
        let mut id = String::new();
        let mut data = Value::Null;
        loop {
            match lines.next()?.split_once(": ") {
                Some(("id", text)) => id = text.to_owned(),
                Some(("data", text)) => data = text.parse().unwrap_or_default(),
                None if !data.is_null() => return Some((id, data)),
                _ => {}
            }
        }
    }))
}
