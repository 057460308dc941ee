//! A receiver of webhooks on loopback. It answers each request only when, and as, the test says.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

use aws_lc_rs::hmac;
use base64::prelude::*;
use serde_json::Value;

pub struct Receiver(TcpListener);

pub struct Delivery {
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: String,
    stream: TcpStream,
}

/// The first value that `probe` gives.
#[track_caller]
pub fn eventually<T>(mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(started.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl Receiver {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    pub fn port(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/a-secret-path", self.port())
    }

    /// Whether no connection is waiting.
    pub fn is_quiet(&self) -> bool {
        matches!(self.0.accept(), Err(error) if error.kind() == ErrorKind::WouldBlock)
    }

    /// The next request, unanswered.
    #[track_caller]
    pub fn hold(&self) -> Delivery {
        let (stream, _) = eventually(|| self.0.accept().ok());
        stream.set_nonblocking(false).unwrap();
        let mut reader = BufReader::new(&stream);
        let mut head = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let path = head.next().unwrap().split(' ').nth(1).unwrap().to_owned();
        let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
        let headers: HashMap<_, _> = head.filter_map(header).collect();
        let mut body = String::new();
        reader.take(headers["content-length"].parse().unwrap()).read_to_string(&mut body).unwrap();
        Delivery { path, headers, body, stream }
    }

    /// The next request, answered with a status and any headers.
    #[track_caller]
    pub fn answer(&self, status: &str) -> Delivery {
        let mut delivery = self.hold();
        write!(delivery.stream, "HTTP/1.1 {status}\r\ncontent-length: 0\r\nconnection: close\r\n\r\n").unwrap();
        delivery
    }

    #[track_caller]
    pub fn take(&self) -> Delivery {
        self.answer("200 OK")
    }
}

impl Delivery {
    /// Answers one that was held.
    pub fn accept(mut self) {
        write!(self.stream, "HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n").unwrap();
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn summary(&self) -> String {
        self.json()["data"]["summary"].as_str().unwrap().to_owned()
    }

    pub fn is_signed_with(&self, secret: &str) -> bool {
        let key = BASE64_STANDARD.decode(secret.trim().strip_prefix("whsec_").unwrap()).unwrap();
        let key = hmac::Key::new(hmac::HMAC_SHA256, &key);
        let content = [&*self.headers["webhook-id"], &self.headers["webhook-timestamp"], &self.body].join(".");
        let mut tags =
            self.headers["webhook-signature"].split(' ').filter_map(|signature| signature.strip_prefix("v1,"));
        tags.any(|tag| hmac::verify(&key, content.as_bytes(), &BASE64_STANDARD.decode(tag).unwrap()).is_ok())
    }
}
