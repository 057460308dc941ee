//! Probes, metrics and the log.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::*;

fn probes(client: &Client) -> [u16; 2] {
    ["/healthz", "/readyz"].map(|route| client.request(route, &[], None).status)
}

fn json_lines(log: &str) -> Vec<Value> {
    log.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"))).collect()
}

#[test]
fn it_is_alive_but_not_ready_while_it_loads() {
    let folder = Folder::new();
    let key = folder.path().join("lineage-data/signing.key");
    let log = folder.path().join("log");
    std::fs::create_dir(folder.path().join("lineage-data")).unwrap();
    // Loading waits at this pipe for as long as the test likes.
    assert!(Command::new("mkfifo").arg(&key).status().unwrap().success());
    struct Ended(std::process::Child);
    impl Drop for Ended {
        fn drop(&mut self) {
            self.0.kill().and_then(|()| self.0.wait()).unwrap();
        }
    }
    let mut command = lineage(folder.path());
    command.args(["serve", "--listen", "127.0.0.1:0", "--log-format", "json"]);
    let _server = Ended(command.stdout(Stdio::null()).stderr(std::fs::File::create(&log).unwrap()).spawn().unwrap());
    let address = eventually(|| {
        let lines = std::fs::read_to_string(&log).unwrap();
        lines.lines().find_map(|line| Some(line.parse::<Value>().ok()?["address"].as_str()?.to_owned()))
    });
    let client = Client::new(&format!("http://{address}"), None);
    let write = client.post("/api/v1/lineage", &json!({}));
    assert_eq!((probes(&client), client.metric("lineage_ready")), ([200, 503], Some(0.0)));
    assert_eq!((write.status, write.headers["retry-after"].to_str().unwrap()), (503, "1"));

    let mut pipe = std::fs::File::create(&key).unwrap();
    std::fs::rename(folder.write("key", "k".repeat(43)).path().join("key"), &key).unwrap();
    std::io::Write::write_all(&mut pipe, &[b'k'; 43]).unwrap();
    drop(pipe);
    eventually(|| (probes(&client) == [200, 200]).then_some(()));
    assert_eq!((client.post("/api/v1/lineage", &json!({})).status, client.metric("lineage_ready")), (401, Some(1.0)));
}

#[test]
fn it_is_not_ready_while_it_drains_and_a_second_signal_ends_the_delay() {
    let mut server = Server::start_in(Folder::new(), &["--stop-delay", "1h"]);
    assert_eq!(probes(&server), [200, 200]);
    server.signal_to_stop();
    eventually(|| (probes(&server) == [200, 503]).then_some(()));
    server.link(&[("d.s.a", "d.s.b")]);
    server.signal_to_stop();
    assert_eq!(server.wait(), Some(0));
}

#[test]
fn it_is_not_ready_once_its_store_has_failed() {
    let server = Server::launched(&["env", "--ignore-signal=XFSZ", "prlimit", "--fsize=4000000"], Folder::new(), &[]);
    let mut rng = fastrand::Rng::with_seed(1);
    let is_refused = (0..40).any(|n| {
        let code: String = std::iter::repeat_with(|| rng.alphanumeric()).take(5_000_000).collect();
        let document = "mutation($input: TaskInput!) { taskUpsert(input: $input) { revision } }";
        server.graphql(document, json!({ "input": { "name": format!("t{n}"), "code": code } }))["errors"].is_array()
    });
    assert_eq!((is_refused, probes(&server), server.metric("lineage_ready")), (true, [200, 503], Some(0.0)));
}

#[test]
fn metrics_count_what_happens_and_name_nothing() {
    let server = Server::configured("[webhooks]\nallow_private = [\"127.0.0.1\"]\nfirst_retry = \"10ms\"");
    let receiver = Receiver::start();
    let input = json!({ "name": "private", "url": receiver.url(), "viewer": { "subject": "private", "admin": true } });
    server.query_with(
        "mutation($input: WebhookInput!) { webhookUpsert(input: $input) { secret } }",
        json!({ "input": input }),
    );
    let mut socket = Socket::signed_in(&server, PROTOCOLS[0], false);
    socket.start("1", "subscription { lineageChanged(after: \"0\") { kind } }");
    server.import(json!({ "assets": [{ "name": "d.private.t", "columns": [{ "name": "a" }, { "name": "b" }] }] }));
    socket.next_payload();
    receiver.answer("500 No");
    receiver.take();
    server.graphql("{ private }", json!({}));
    for n in 0..3 {
        server.request(&format!("/private{n}"), &[], None);
        server.post(&format!("/rehearsals/{n}/end?private"), &json!({}));
    }
    let anyone = server.with_token(None);
    let expected = [
        (r#"http_requests_total{route="/graphql",status="200"}"#, 3.0),
        (r#"http_requests_total{route="other",status="404"}"#, 3.0),
        (r#"http_request_duration_seconds_count{route="/rehearsals/{number}/end"}"#, 3.0),
        (r#"graphql_errors_total{code="GRAPHQL_VALIDATION_FAILED"}"#, 1.0),
        (r#"graph_records{kind="asset"}"#, 1.0),
        (r#"graph_records{kind="column"}"#, 2.0),
        (r#"webhook_deliveries_total{outcome="delivered"}"#, 1.0),
        (r#"webhook_deliveries_total{outcome="failed"}"#, 1.0),
        (r#"webhooks{state="active"}"#, 1.0),
        ("revision", 1.0),
        ("subscriptions", 1.0),
        ("writes_waiting", 0.0),
    ];
    let metric = |series: &str| anyone.metric(&format!("lineage_{series}"));
    eventually(|| (metric(r#"webhooks{state="failing"}"#) == Some(0.0)).then_some(()));
    for (series, value) in expected {
        assert_eq!(metric(series), Some(value), "{series}");
    }
    assert!(anyone.metric("process_resident_memory_bytes") > Some(1e6));
    assert!(!anyone.request("/metrics", &[], None).text.contains("private"));
    drop(socket);
    eventually(|| (metric("subscriptions") == Some(0.0)).then_some(()));
}

#[test]
fn a_json_log_names_each_request_by_the_id_that_its_reply_has() {
    let server =
        Server::launched(&["env", "LINEAGE_LOG=lineage_graph=debug"], Folder::new(), &["--log-format", "json"]);
    let id_for = |sent: &str, path: &str| {
        server.request(path, &[("x-request-id", sent)], None).headers["x-request-id"].to_str().unwrap().to_owned()
    };
    assert_eq!(id_for("proxy-1", "/graphql?query=%7Brevision%7D"), "proxy-1");
    let made = ["", "a \"b\"", &"x".repeat(129)].map(|unfit| id_for(unfit, "/nothing"));
    let lines = json_lines(&server.log());
    let logged = |id: &str| {
        let found: Vec<_> = lines.iter().filter(|line| line["request_id"] == id).collect();
        json!(found.iter().map(|line| ["path", "status", "subject"].map(|key| &line[key])).collect::<Vec<_>>())
    };
    assert_eq!(logged("proxy-1"), json!([["/graphql", 200, "admin"]]));
    for id in made.iter() {
        assert_eq!(logged(id), json!([["/nothing", 404, null]]));
    }

    let failure = Folder::new().write("lineage.toml", "nonsense").run(&["serve", "--log-format", "json"]);
    assert_eq!((failure.status, &json_lines(&failure.stderr)[0]["level"]), (2, &json!("ERROR")));
}

#[test]
fn a_refusal_carries_the_revision_only_for_a_valid_token() {
    let server = Server::configured("[limits]\nbody_bytes = 2000");
    server.link(&[("d.s.a", "d.s.b")]);
    let event = plain_event("COMPLETE", "j/1", 1, &["a"], &["b"]);
    let large = json!("x".repeat(2_000));
    let cases = [
        (Client::clone(&server), &json!({}), 422, Some("1")),
        (Client::clone(&server), &large, 413, Some("1")),
        (server.member_of(&["nobody"]), &event, 403, Some("1")),
        (server.with_token(Some("wrong")), &event, 401, None),
    ];
    for (client, body, status, revision) in cases {
        let reply = client.post("/api/v1/lineage", body);
        assert_eq!(
            (reply.status, reply.headers.get("lineage-revision").map(|it| it.to_str().unwrap())),
            (status, revision)
        );
    }
}
