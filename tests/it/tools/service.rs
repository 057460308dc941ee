//! A REST service that answers as a test tells it to, for the failures that a real one cannot be made to show.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::Value;

pub struct Request {
    /// The path and the query, decoded.
    pub target: String,
    pub authorization: String,
    pub body: String,
}

/// Gives its URL.
pub fn serve(mut answer: impl FnMut(&Request) -> (u16, Value) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let (status, body) = answer(&read(&stream));
            let body = body.to_string();
            let headers = format!("content-length: {}\r\nretry-after: 0\r\nconnection: close", body.len());
            write!(stream, "HTTP/1.1 {status} Status\r\n{headers}\r\n\r\n{body}").unwrap();
        }
    });
    url
}

fn read(stream: &TcpStream) -> Request {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)).unwrap_or_default().to_owned();
    let mut body = String::new();
    reader.take(header("content-length: ").parse().unwrap_or(0)).read_to_string(&mut body).unwrap();
    let target = percent_encoding::percent_decode_str(head[0].split(' ').nth(1).unwrap()).decode_utf8_lossy().into();
    Request { target, authorization: header("authorization: "), body }
}
