//! The feed of changes: by the page, over WebSocket and over server-sent events.

use serde_json::{Value, json};

use crate::limits::{doubling_fragments, nested_list};
use crate::support::*;

fn subscription(arguments: &str) -> String {
    format!("subscription {{ lineageChanged({arguments}) {{ cursor summary }} }}")
}

fn summary(payload: &Value) -> String {
    texts(payload, "data.lineageChanged.summary").remove(0)
}

#[test]
fn both_protocols_deliver_and_resume_across_a_restart() {
    for (protocol, in_header) in PROTOCOLS.into_iter().zip([false, true]) {
        let mut server = Server::start();
        let mut socket = Socket::signed_in(&server, protocol, in_header);
        socket.start("1", &subscription("after: \"0\""));
        server.link(&[("d.s.a", "d.s.b")]);
        let first = socket.next_payload();
        let second = socket.next_payload();
        server.restart();
        server.link(&[("d.s.b", "d.s.c")]);

        let all = server.changes_after("0");
        let mut socket = Socket::signed_in(&server, protocol, in_header);
        socket.start("1", &subscription(&format!("after: {}", second["data"]["lineageChanged"]["cursor"])));
        let rest: Vec<_> = (2..all.len()).map(|_| socket.next_payload()).collect();
        assert_eq!([first, second].iter().chain(&rest).map(summary).collect::<Vec<_>>(), all);
    }
}

#[test]
fn server_sent_events_start_now_and_resume_from_the_last_id() {
    let server = Server::start();
    server.link(&[("d.s.before", "d.s.a")]);
    let document = subscription("filter: { kinds: [EDGE_ADDED] }");
    let mut events = server_sent(&server, &document, None);
    server.link(&[("d.s.a", "d.s.b"), ("d.s.b", "d.s.c")]);
    let (id, first) = events.next().unwrap();
    assert_eq!(summary(&first), "d.s.a now feeds d.s.b");
    assert_eq!(summary(&server_sent(&server, &document, Some(&id)).next().unwrap().1), "d.s.b now feeds d.s.c");
}

#[test]
fn a_filter_follows_edges_that_come_behind_hidden_assets() {
    let server = Server::configured("[[grant]]\ngroups = ['some']\nread = ['d.s.*']");
    server.link(&[("d.hidden.a", "d.s.end"), ("d.s.far", "d.s.near")]);
    let document = subscription(r#"filter: { upstreamOf: "d.s.end", kinds: [EDGE_ADDED] }"#);
    let mut events = server_sent(&server.member_of(&["some"]), &document, None);
    for edge in [("d.s.x", "d.s.y"), ("d.hidden.b", "d.hidden.a"), ("d.s.near", "d.hidden.b"), ("d.s.new", "d.s.far")] {
        server.link(&[edge]);
    }
    assert_eq!(summary(&events.next().unwrap().1), "d.s.new now feeds d.s.far");
}

#[test]
fn a_filter_follows_the_graph_as_it_changes() {
    let server = Server::start();
    server.link(&[("d.s.a", "d.s.b"), ("d.s.x", "d.other.y")]);
    server.write(r#"assetUpsert(input: { name: "d.other.y", owners: ["team-y"] })"#);
    let cases: [(&str, &[&str]); 4] = [
        (
            r#"upstreamOf: "d.s.b""#,
            &["d.s.new now feeds d.s.a", "task d.s.new to d.s.a failed", "d.s.new no longer feeds d.s.a"],
        ),
        (r#"downstreamOf: "d.s.x""#, &["d.other.y now feeds d.other.z", "task d.s.x to d.other.y failed"]),
        (r#"pattern: "d.other.*""#, &["d.other.y now feeds d.other.z", "task d.s.x to d.other.y failed"]),
        (r#"owner: "team-y""#, &["d.other.y now feeds d.other.z", "task d.s.x to d.other.y failed"]),
    ];
    let subscribe = |filter| {
        server_sent(
            &server,
            &subscription(&format!("filter: {{ {filter}, kinds: [EDGE_ADDED, EDGE_REMOVED, RUN_FAILED] }}")),
            None,
        )
    };
    let mut streams = cases.map(|(filter, _)| subscribe(filter));
    let mut expect = |step: usize| {
        for ((filter, expected), stream) in
            cases.iter().zip(&mut streams).filter(|((_, expected), _)| step < expected.len())
        {
            assert_eq!(summary(&stream.next().unwrap().1), expected[step], "{filter}");
        }
    };
    server.link(&[("d.s.new", "d.s.a"), ("d.other.y", "d.other.z")]);
    expect(0);
    for task in ["d.s.new to d.s.a", "d.s.x to d.other.y"] {
        server.write(&format!(r#"runReport(input: {{ task: {{ name: "{task}" }}, runId: "1", state: FAILED }})"#));
    }
    expect(1);
    server.write(r#"taskDelete(name: "d.s.new to d.s.a")"#);
    expect(2);
}

#[test]
fn a_stalled_subscriber_holds_nobody_up_and_misses_nothing() {
    let server = Server::start();
    let stalled = server_sent(&server, "subscription { lineageChanged { assetName } }", None);
    let name = |n: usize| format!("d.s.{n:0900}");
    for piece in 0..10 {
        server.import(
            json!({ "assets": (0..1_000).map(|n| json!({ "name": name(piece * 1_000 + n) })).collect::<Vec<_>>() }),
        );
    }
    assert!(
        stalled
            .take(10_000)
            .map(|(_, event)| texts(&event, "data.lineageChanged.assetName").remove(0))
            .eq((0..10_000).map(name))
    );
}

#[test]
fn the_feed_pages_with_values_before_and_after() {
    let server = Server::start();
    for description in ["first", "second"] {
        server.write(&format!(r#"assetUpsert(input: {{ name: "d.s.a", description: "{description}" }})"#));
    }
    let document = "query($after: String) { changes(first: 1, after: $after) { totalCount nodes { kind actor revision differences { what before after } } pageInfo { hasNextPage endCursor } } }";
    let first = server.query_with(document, json!({}))["changes"].take();
    let second = server.query_with(document, json!({ "after": first["pageInfo"]["endCursor"] }))["changes"].take();
    assert_eq!(
        (&first["totalCount"], &first["pageInfo"]["hasNextPage"], &second["pageInfo"]["hasNextPage"]),
        (&json!(2), &json!(true), &json!(false))
    );
    let difference = json!({ "what": "description", "before": "first", "after": "second" });
    assert_eq!(
        second["nodes"],
        json!([{ "kind": "ASSET_UPDATED", "actor": "admin", "revision": "2", "differences": [difference] }])
    );
    for cursor in ["1-0000000000000000", "99", "later"] {
        assert_eq!(
            texts(&server.graphql(document, json!({ "after": cursor })), "errors.extensions.code"),
            ["BAD_CURSOR"]
        );
    }
}

#[test]
fn a_socket_needs_a_token_and_closes_when_it_expires() {
    let server = Server::start();
    for token in [None, Some("wrong")] {
        assert_eq!(Socket::open(&server.with_token(token), PROTOCOLS[0], false).read(), Err(4403));
    }
    let brief = server.with_token(Some(server.folder.run(&["token", "--admin", "--ttl", "6s"]).ok().trim()));
    let mut socket = Socket::signed_in(&brief, PROTOCOLS[0], false);
    socket.start("1", &subscription("filter: {}"));
    let events: Vec<_> = server_sent(&brief, &subscription("filter: {}"), None).collect();
    assert_eq!(texts(&events[0].1, "errors.extensions.code"), ["UNAUTHENTICATED"]);
    assert_eq!(socket.read(), Err(4403));
}

#[test]
fn the_limits_hold_on_the_socket() {
    let server = Server::start();
    let mut socket = Socket::signed_in(&server, PROTOCOLS[0], false);
    for (id, document) in [("1", nested_list()), ("2", doubling_fragments("{ ...F0 }"))] {
        socket.start(id, &document);
        assert_eq!(texts(&socket.next_payload(), "extensions.code"), ["LIMIT_EXCEEDED"]);
    }
    socket.start("3", "{ revision }");
    assert_eq!(socket.next_payload()["data"]["revision"], "0");
}

#[test]
fn a_summary_says_each_edit_in_plain_words() {
    let server = Server::start();
    server.link(&[("d.s.a", "d.s.b")]);
    for (edit, wanted) in [
        (r#"description: "One row a day""#, "description added"),
        (r#"description: "One row an hour""#, "description changed"),
        (r#"description: """#, "description removed"),
        ("certified: true", "now certified"),
        ("certified: false", "no longer certified"),
        ("tier: CORE", "tier set to core"),
        ("tier: EDGE", "tier core → edge"),
        (r#"owners: ["sales"]"#, "owners set to sales"),
    ] {
        server.write(&format!(r#"assetUpsert(input: {{ name: "d.s.a", {edit} }})"#));
        assert_eq!(server.changes_after("0").pop(), Some(format!("d.s.a was updated: {wanted}")));
    }
}

#[test]
fn an_owner_follows_a_new_input_whose_edge_another_task_already_gives() {
    let server = Server::start();
    let task = |name: &str, inputs: &[&str]| json!({ "name": name, "owners": [name], "flows": [{ "inputs": inputs, "output": "d.s.x" }] });
    server.import(json!({ "tasks": [task("other", &["d.s.i"]), task("mine", &["d.s.a"])] }));
    let mut events =
        server_sent(&server, &subscription(r#"filter: { upstreamOfOwner: "mine", kinds: [ASSET_UPDATED] }"#), None);
    server.import(json!({ "tasks": [task("mine", &["d.s.a", "d.s.i"])] }));
    ["d.s.i", "d.s.a"]
        .iter()
        .for_each(|name| _ = server.write(&format!(r#"assetUpsert(input: {{ name: "{name}", tier: CORE }})"#)));
    assert_eq!(summary(&events.next().unwrap().1), "d.s.i was updated: tier set to core");
}
