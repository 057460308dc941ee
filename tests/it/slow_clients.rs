//! Clients that dawdle, and too many at once. Each test's sockets lead to its own server.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::json;

use crate::limits::Capped;
use crate::support::*;

fn connect(server: &Server, sent: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream.write_all(sent.as_bytes()).unwrap();
    stream
}

fn head(server: &Server, length: usize) -> String {
    let token = server.token.as_ref().unwrap();
    format!("POST /graphql HTTP/1.1\r\nhost: test\r\nauthorization: Bearer {token}\r\ncontent-length: {length}\r\n\r\n")
}

/// All that the server sends before it hangs up, which it must.
#[track_caller]
fn until_closed(mut stream: &TcpStream) -> String {
    let mut bytes = Vec::new();
    let ended = stream.read_to_end(&mut bytes).map_err(|error| error.kind());
    assert!(matches!(ended, Ok(_) | Err(std::io::ErrorKind::ConnectionReset)), "{ended:?}");
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Sends a byte now and then, until the server hangs up.
fn trickle(stream: &TcpStream) -> String {
    let mut writer = stream.try_clone().unwrap();
    std::thread::spawn(move || {
        while writer.write_all(b"x").is_ok() {
            std::thread::sleep(Duration::from_millis(100));
        }
    });
    until_closed(stream)
}

#[test]
fn a_client_that_is_silent_or_sends_slowly_is_let_go() {
    let server = Capped::start("[limits]\nidle = \"1s\"\ntime = \"1s\"");
    let silent = connect(&server, "");
    let kept_alive = connect(&server, "GET /healthz HTTP/1.1\r\nhost: test\r\n\r\n");
    assert_eq!(trickle(&connect(&server, "GET /healthz HTTP/1.1\r\nslow: ")), "");
    assert_contains(&trickle(&connect(&server, &head(&server, 10_000))), "408 Request Timeout");
    assert_contains(&trickle(&connect(&server, &head(&server, 10_000).replace("graphql", "rehearsals"))), "408");
    assert_eq!(until_closed(&silent), "");
    assert_contains(&until_closed(&kept_alive), "200 OK");

    let mut endless = connect(&server, "GET /healthz HTTP/1.1\r\nlong: ");
    assert!((0..1_000).any(|_| endless.write_all(&[b'x'; 100_000]).is_err()), "headers have a limit");
}

#[test]
fn a_client_that_never_reads_is_let_go_but_a_quiet_subscription_stays() {
    let server = Capped::start("[limits]\nidle = \"1s\"");
    let fresh = || server.with_token(server.token.as_deref());
    let mut quiet = Socket::signed_in(&server, PROTOCOLS[0], false);
    quiet.start("1", r#"subscription { lineageChanged(after: "0", filter: { pattern: "d.s.last" }) { assetName } }"#);
    fresh().import(json!({ "assets": [{ "name": "d.s.t", "description": "x".repeat(100_000) }] }));
    let fields: String = (0..120).map(|n| format!("a{n}: description ")).collect();
    let query = json!({ "query": format!("{{ asset(name: \"d.s.t\") {{ {fields} }} }}") }).to_string();
    let subscription = format!("subscription {{ lineageChanged(after: \"0\") {{ asset {{ {fields} }} }} }}");

    let _answer = connect(&server, &(head(&server, query.len()) + &query));
    let _events = server_sent(&fresh(), &subscription, None);
    let mut socket = Socket::signed_in(&server, PROTOCOLS[0], false);
    socket.start("1", &subscription);
    // The quiet one, and the one that asks.
    let counts = || ["lineage_http_connections", "lineage_subscriptions"].map(|series| fresh().metric(series));
    eventually(|| (counts() == [Some(2.0), Some(1.0)]).then_some(()));
    fresh().import(json!({ "assets": [{ "name": "d.s.last" }] }));
    assert_eq!(quiet.next_payload()["data"]["lineageChanged"]["assetName"], "d.s.last");
}

#[test]
fn past_the_most_connections_probes_work_and_others_are_told_to_come_back() {
    let folder = Folder::new();
    let by_files = Server::launched(&["prlimit", "--nofile=170"], folder, &[]);
    assert_contains(&by_files.log(), "at most 10 connections");
    for server in [&Capped::start("[limits]\nconnections = 10"), &by_files] {
        let mut sockets: Vec<_> = (0..10).map(|_| Socket::signed_in(server, PROTOCOLS[0], false)).collect();
        let ask = || server.request("/graphql?query=%7Brevision%7D", &[], None);
        assert_eq!((ask().status, ask().headers["retry-after"].to_str().unwrap()), (503, "1"));
        assert_eq!(server.request("/healthz", &[], None).status, 200);

        let crowd: Vec<_> = (0..150).map(|_| connect(server, "")).collect();
        sockets[0].start("1", r#"mutation { assetUpsert(input: { name: "d.s.t" }) { revision } }"#);
        assert_eq!(sockets[0].next_payload()["data"]["assetUpsert"]["revision"], "1");
        drop((crowd, sockets));
        eventually(|| (ask().status == 200).then_some(()));
        assert!(!server.log().contains("cannot accept"));
    }
}

#[test]
fn large_bodies_under_way_share_a_limit_and_small_ones_pass() {
    let server = Capped::start("[limits]\nbody_bytes = 1000000\nin_flight_bytes = 1000000");
    let send = |padding| {
        server.post("/graphql", &json!({ "query": "{ revision }", "variables": { "x": "x".repeat(padding) } })).status
    };
    assert_eq!([send(900_000), send(900_000)], [200, 200]);
    let unfinished = connect(&server, &(head(&server, 1_000_000) + &" ".repeat(600_000)));
    // Asking too soon could take the room from it.
    std::thread::sleep(Duration::from_millis(500));
    eventually(|| (send(420_000) == 503).then_some(()));
    assert_eq!(send(1_000), 200);
    drop(unfinished);
    eventually(|| (send(900_000) == 200).then_some(()));
}
