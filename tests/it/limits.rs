//! Requests at and past the limits. After each, the server still answers.

use serde_json::{Value, json};

use crate::support::*;

/// Overflows the stack of an unguarded parser.
pub fn nested_list() -> String {
    format!("{{ asset(name: {}1{}) {{ id }} }}", "[".repeat(3_000), "]".repeat(3_000))
}

/// Under a kilobyte, but a billion fields once expanded.
pub fn doubling_fragments(operation: &str) -> String {
    let fragments: String = (0..30).map(|n| format!("fragment F{n} on Query {{ ...F{0} ...F{0} }}\n", n + 1)).collect();
    format!("{operation}\n{fragments}fragment F30 on Query {{ revision }}")
}

fn nested_fields(levels: usize) -> String {
    format!("{{ task(name: \"t\") {{ {}name{} }} }}", "parent { ".repeat(levels - 2), " }".repeat(levels - 2))
}

fn aliases(count: usize) -> String {
    format!("{{ {} }}", (0..count).map(|n| format!("a{n}: revision ")).collect::<String>())
}

#[test]
fn a_document_is_taken_up_to_each_limit_and_refused_past_it() {
    let server = Server::start();
    server.import(
        json!({ "tasks": [{ "name": "t", "parent": { "name": "u" } }, { "name": "u", "parent": { "name": "t" } }] }),
    );
    let padded = |bytes: usize| format!("{{ revision }}{}", " ".repeat(bytes - 12));
    let brackets_in_text = format!(
        "# {0}\n{{ a: asset(name: \"a.b.\\\"{0}\\\"\") {{ id }} b: asset(name: \"\"\"a.b.{0}\"\"\") {{ id }} }}",
        "[{(".repeat(100)
    );
    for document in [
        padded(256 << 10),
        nested_fields(64),
        aliases(10_000),
        brackets_in_text,
        "{ assets(first: 10000) { totalCount } }".into(),
    ] {
        server.query(&document);
    }
    let chain: String = (0..3_000).map(|n| format!("fragment F{n} on Query {{ ...F{} }}\n", n + 1)).collect();
    let refused = [
        (padded((256 << 10) + 1), "the limit is 262144"),
        (nested_fields(65), "deeper than 64"),
        (nested_list(), "deeper than 64"),
        (format!("{{ asset(name: [\"\"\"x\" {}", "[".repeat(3_000)), "deeper than 64"),
        (aliases(10_001), "more than 10000 fields"),
        (doubling_fragments("{ ...F0 }"), "more than 10000 fields"),
        (doubling_fragments("{ revision }"), "more than 10000 fields"),
        (format!("{{ ...F0 }} {chain} fragment F3000 on Query {{ revision }}"), "deeper than 64"),
        ("{ assets(first: 10001) { totalCount } }".into(), "at most 10000"),
    ];
    for (document, message) in refused {
        let reply = server.graphql(&document, json!({}));
        assert_contains(&texts(&reply, "errors.message")[0], message);
        assert_eq!(texts(&reply, "errors.extensions.code"), ["LIMIT_EXCEEDED"]);
    }
    let batch = |size| server.post("/graphql", &Value::Array(vec![json!({ "query": "{ revision }" }); size]));
    assert_eq!((batch(20).json().as_array().unwrap().len(), batch(21).status), (20, 400));
}

#[test]
fn a_malformed_request_names_its_cause_and_place() {
    let server = Server::start();
    let cases = [
        ("{ asset(\n  name: ) }", "GRAPHQL_PARSE_FAILED", Some(2)),
        ("{\n\n  nothing }", "GRAPHQL_VALIDATION_FAILED", Some(3)),
        ("{ ...A } fragment A on Query { ...A }", "GRAPHQL_VALIDATION_FAILED", Some(1)),
        ("{ assets(first: -1) { totalCount } }", "BAD_USER_INPUT", Some(1)),
        (r#"{ assets(filter: { pattern: "shop.raw" }) { totalCount } }"#, "BAD_USER_INPUT", Some(1)),
        ("subscription { lineageChanged { kind } }", "BAD_REQUEST", None),
    ];
    for (document, code, line) in cases {
        let error = server.graphql(document, json!({}))["errors"][0].take();
        assert_eq!(
            (&error["extensions"]["code"], error["locations"][0]["line"].as_u64()),
            (&json!(code), line),
            "{error}"
        );
    }
    let deep = format!("{{\"query\": \"{{ revision }}\", \"variables\": {{\"a\": {}}}}}", "[".repeat(100_000));
    assert_eq!(server.request("/graphql", &[], Some(deep.as_bytes())).status, 400);
    assert_eq!(
        server.request("/graphql?query=mutation%7BtaskDelete(name:%22t%22)%7Brevision%7D%7D", &[], None).status,
        405
    );
}

#[test]
fn a_requests_objects_and_time_are_limited() {
    let edges: Vec<_> = (0..30)
        .flat_map(|a| (0..30).map(move |b| json!({ "inputs": [format!("d.s.t{a}")], "output": format!("d.s.t{b}") })))
        .collect();
    let level = |inner: &str| format!("downstream {{ assets {{ nodes {{ {inner} }} }} }}");
    for (limit, selection, code) in [
        ("objects = 500", level(&level("name")), "LIMIT_EXCEEDED"),
        ("time = \"200ms\"", level(&level(&level(&level(&level("name"))))), "TIMEOUT"),
    ] {
        let mut server = Server::start();
        server.import(json!({ "tasks": [{ "name": "all", "flows": edges }] }));
        server.folder.write("lineage.toml", format!("[limits]\n{limit}"));
        server.restart();
        let reply = server.graphql(&format!("{{ asset(name: \"d.s.t0\") {{ {selection} }} }}"), json!({}));
        assert_eq!(reply["errors"][0]["extensions"]["code"], code);
    }
}

#[test]
fn an_asset_has_at_most_twenty_thousand_columns() {
    let server = Server::start();
    let list = |columns: std::ops::Range<usize>| {
        let columns: Vec<_> = columns.map(|n| json!({ "name": format!("c{n}") })).collect();
        texts(
            &server.attempt_import(json!({ "assets": [{ "name": "d.s.wide", "columns": columns }] })),
            "userErrors.code",
        )
    };
    assert_eq!(list(0..20_000), [""; 0]);
    assert_eq!(list(20_000..20_001), ["LIMIT_EXCEEDED"]);
    assert_eq!(server.asset("d.s.wide", "columns(first: 1) { totalCount }")["columns"]["totalCount"], 20_000);
}

#[test]
fn a_full_queue_answers_503_and_recovers() {
    let server = Server::configured("[limits]\nqueue = 1");
    let send = |sender: usize| {
        let events: Vec<_> = (0..200)
            .map(|n| plain_event("COMPLETE", &format!("j{sender}-{n}/1"), 1, &["a"], &[&format!("x{sender}_{n}")]))
            .collect();
        server.post("/api/v1/lineage/batch", &json!(events))
    };
    let mut accepted = 0;
    let refusal = (0..20).find_map(|round| {
        let replies = std::thread::scope(|scope| {
            [0, 1, 2, 3, 4, 5, 6, 7]
                .map(|n| scope.spawn(move || send(round * 8 + n)))
                .map(|sender| sender.join().unwrap())
        });
        accepted += replies.iter().filter(|reply| reply.status == 200).count();
        replies.into_iter().find(|reply| reply.status != 200)
    });
    let refusal = refusal.expect("eight senders overrun a queue of one");
    assert_eq!((refusal.status, refusal.headers["retry-after"].to_str().unwrap()), (503, "1"));
    assert_eq!(send(1_000).status, 200);
    assert_eq!(server.query("{ tasks { totalCount } }")["tasks"]["totalCount"], (accepted + 1) * 200);
}
