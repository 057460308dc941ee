//! Requests at and past the limits. The server has little memory and time, and still answers after each.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::*;

/// A server that the kernel ends if it takes much memory or processor time.
pub struct Capped(Server);

impl Capped {
    /// The kernel counts the address space that the allocator reserves, so what was really used is checked too.
    const MAX_RESIDENT_KIB: usize = 500_000;

    pub fn start(config: &str) -> Self {
        let folder = Folder::new();
        folder.write("lineage.toml", config);
        Self(Server::launched(&["prlimit", "--data=2000000000", "--cpu=60", "--core=0"], folder, &[]))
    }
}

impl std::ops::Deref for Capped {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.0
    }
}

impl Drop for Capped {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.with_token(self.token.as_deref()).revision();
            let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
            let peak = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1).unwrap();
            assert!(peak.parse::<usize>().unwrap() < Self::MAX_RESIDENT_KIB, "it took {peak} KiB");
            assert!(!self.log().contains("panicked"), "{}", self.log());
        }
    }
}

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
    let server = Capped::start("");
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
        "query($a: [AssetKind!] = [VIEW]) { assets(filter: { kinds: $a }) { totalCount } }".into(),
        "{ assets(first: 10000) { totalCount } }".into(),
    ] {
        server.query(&document);
    }
    let chain: String = (0..3_000).map(|n| format!("fragment F{n} on Query {{ ...F{} }}\n", n + 1)).collect();
    let refused = [
        (padded((256 << 10) + 1), "the limit is 262144"),
        (padded(8 << 20), "the limit is 262144"),
        (nested_fields(65), "deeper than 64"),
        (nested_fields(20_000), "deeper than 64"),
        (nested_list(), "deeper than 64"),
        (format!("{{ asset(name: [\"\"\"x\" {}", "[".repeat(3_000)), "deeper than 64"),
        (aliases(10_001), "more than 10000 fields"),
        (doubling_fragments("{ ...F0 }"), "more than 10000 fields"),
        (doubling_fragments("{ revision }"), "more than 10000 fields"),
        (format!("{{ ...F0 }} {chain} fragment F3000 on Query {{ revision }}"), "deeper than 64"),
        ("{ assets(first: 10001) { totalCount } }".into(), "at most 10000"),
        ("{ assets(first: 2147483647) { totalCount } }".into(), "at most 10000"),
    ];
    for (document, message) in refused {
        let reply = server.graphql(&document, json!({}));
        assert_contains(&texts(&reply, "errors.message")[0], message);
        assert_eq!(texts(&reply, "errors.extensions.code"), ["LIMIT_EXCEEDED"]);
    }
    let batch = |size| server.post("/graphql", &Value::Array(vec![json!({ "query": "{ revision }" }); size]));
    assert_eq!((batch(20).json().as_array().unwrap().len(), batch(21).status), (20, 400));
    assert_contains(&batch(50_000).text, "at most 20 operations, but this one has 50000");
}

#[test]
fn a_body_is_taken_up_to_32_mib_and_refused_past_it() {
    const MAX_BYTES: usize = 32 << 20;
    let server = Capped::start("");
    let gzip = |bytes: &[u8]| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
    };
    let mut body = br#"{"query": "{ revision }"}"#.to_vec();
    body.resize(MAX_BYTES, b' ');
    assert_eq!(server.request("/graphql", &[], Some(&body)).status, 200);
    body.push(b' ');
    assert_eq!(server.request("/graphql", &[], Some(&body)).status, 413);
    // Four gigabytes once unpacked.
    let packed = gzip(&body[body.len() - (1 << 20)..]).repeat(4_000);
    assert_eq!(server.request("/graphql", &[("content-encoding", "gzip")], Some(&packed)).status, 413);
    let endless = ureq::post(format!("{}/graphql", server.url)).config().proxy(None).build();
    let endless = endless.header("authorization", server.token.as_ref().unwrap());
    assert!(endless.send(ureq::SendBody::from_reader(&mut std::io::repeat(b' '))).is_err());

    let zeros = format!("[{}0]", "0,".repeat(2_100_000));
    let variables = format!(r#"{{"query": "{{ revision }}", "variables": {{"a": {zeros}}}}}"#);
    let refusal = |route, body: &str| server.request(route, &[], Some(body.as_bytes())).text;
    assert_contains(&refusal("/graphql", &variables), "more than 2000000 JSON values");
    assert_contains(&refusal("/api/v1/lineage/batch", &zeros), "at most 100000 events");
    let in_text = json!({ "query": "{ revision }", "variables": { "a": format!("\"{zeros}") } });
    assert_eq!(server.post("/graphql", &in_text).status, 200);
}

#[test]
fn sql_is_understood_up_to_each_limit_and_reported_past_it() {
    let server = Capped::start("");
    let nested = |depth| format!("{}a{} from s.source", "(".repeat(depth), ")".repeat(depth));
    let padded = |bytes| format!("a,{}b from s.source", " ".repeat(bytes));
    let cases = [
        (nested(200), None),
        (nested(100_000), Some("nested more than 200")),
        (padded((8 << 20) - 100), None),
        (padded(12 << 20), Some("larger than 8 MiB")),
        (format!("a{} from s.source", " + a".repeat(9_999)), None),
        (format!("a from s.source where a = 0{}", " or a = 1".repeat(9_999)), None),
        (format!("a from s.source{}", " union select a from s.source".repeat(9_999)), None),
    ];
    for (number, (query, fault)) in cases.into_iter().enumerate() {
        let written = server.define(&format!("t{number}"), &format!("create table s.t{number} as select {query}"));
        let is_linked = server.edges().contains(&format!("db.s.source > db.s.t{number}"));
        match fault {
            Some(fault) => assert_contains(&texts(&written, "diagnostics.message").concat(), fault),
            None => assert!(is_linked, "case {number}: {written}"),
        }
    }
}

#[test]
fn a_names_part_has_at_most_1024_characters() {
    let server = Capped::start("");
    for (length, is_taken) in [(1_024, true), (1_025, false), (1_000_000, false)] {
        let part = "é".repeat(length);
        let inputs = [
            json!({ "assets": [{ "name": format!("d.s.{part}") }] }),
            json!({ "assets": [{ "name": "d.s.t", "columns": [{ "name": part }] }] }),
            json!({ "tasks": [{ "name": part }] }),
        ];
        for input in inputs {
            let refusal = texts(&server.attempt_import(input), "userErrors.message").concat();
            assert!(if is_taken { refusal.is_empty() } else { refusal.contains("longer than 1024") }, "{refusal}");
            assert!(refusal.len() < 2_000, "the refusal repeats the input");
        }
        let event = plain_event("COMPLETE", "j/1", 1, &[&part], &[]);
        assert_eq!(server.post("/api/v1/lineage", &event).status, if is_taken { 201 } else { 422 });
    }
}

#[test]
fn a_walk_has_no_limit_on_depth() {
    let server = Capped::start("");
    let flow = |n: usize| json!({ "inputs": [format!("d.s.t{n}")], "output": format!("d.s.t{}", n + 1) });
    let task = |first: usize| json!({ "name": format!("t{first}"), "flows": (first..first + 50).map(flow).collect::<Vec<_>>() });
    server.import(json!({ "tasks": (0..5_000).step_by(50).map(task).collect::<Vec<_>>() }));
    let walk = server.asset("d.s.t0", "downstream { assets(first: 10000) { edges { depth } } }");
    assert_eq!(texts(&walk, "downstream.assets.edges.depth").last().unwrap(), "5000");
}

#[test]
fn a_malformed_request_names_its_cause_and_place() {
    let server = Server::start();
    let cases = [
        ("{ asset(\n  name: ) }", "GRAPHQL_PARSE_FAILED", Some(2)),
        ("{\n\n  nothing }", "GRAPHQL_VALIDATION_FAILED", Some(3)),
        ("{ ...A } fragment A on Query { ...A }", "GRAPHQL_VALIDATION_FAILED", Some(1)),
        ("query(\n$v: [[Nothing]] = [[1]]) { revision }", "GRAPHQL_VALIDATION_FAILED", Some(2)),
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
        let mut server = Capped::start("");
        server.import(json!({ "tasks": [{ "name": "all", "flows": edges }] }));
        server.folder.write("lineage.toml", format!("[limits]\n{limit}"));
        server.0.restart();
        let query = format!("{{ asset(name: \"d.s.t0\") {{ {selection} }} }}");
        assert_eq!(server.graphql(&query, json!({}))["errors"][0]["extensions"]["code"], code);
        let small = json!({ "query": "{ assets(first: 20) { nodes { name } } }" });
        let batch = server.post("/graphql", &json!([small, { "query": query }, small])).json();
        let codes = [0, 1, 2].map(|place| batch[place]["errors"][0]["extensions"]["code"].as_str());
        assert_eq!(codes, [None, Some(code), Some(code)], "the limit holds for the whole batch");
    }
}

#[test]
fn an_answer_may_hold_as_many_objects_as_the_limit() {
    let server = Capped::start("[limits]\nobjects = 500");
    server.import(json!({ "assets": (0..600).map(|n| json!({ "name": format!("d.s.t{n}") })).collect::<Vec<_>>() }));
    let page = |first| server.graphql(&format!("{{ assets(first: {first}) {{ nodes {{ name }} }} }}"), json!({}));
    assert_eq!(pluck(&page(500), "data.assets.nodes").len(), 500);
    assert_eq!(texts(&page(501), "errors.extensions.code"), ["LIMIT_EXCEEDED"]);
}

#[test]
fn plain_lists_and_whole_batches_count_against_the_limit_on_objects() {
    let server = Capped::start("[limits]\nobjects = 500");
    server.import(json!({ "assets": (0..600).map(|n| json!({ "name": format!("c{n}.s.t") })).collect::<Vec<_>>() }));
    let catalogs = server.graphql("{ catalogs { name } }", json!({}));
    assert_eq!(texts(&catalogs, "errors.extensions.code"), ["LIMIT_EXCEEDED"]);
    server.query("{ assets(first: 600) { __typename totalCount } }");
    let page = json!({ "query": "{ assets(first: 300) { nodes { name } } }" });
    let batch = server.post("/graphql", &json!([page, page])).json();
    assert_eq!(pluck(&batch[0], "data.assets.nodes").len(), 300);
    assert_eq!(texts(&batch[1], "errors.extensions.code"), ["LIMIT_EXCEEDED"]);
}

/// Each asset counts as 250 objects: itself, its model, and 32 fields for each of the rest. No asset has a model, so
/// none of those fields is resolved.
#[test]
fn the_limit_on_objects_is_a_million() {
    let server = Capped::start("");
    server.import(json!({ "assets": (0..4_001).map(|n| json!({ "name": format!("d.s.t{n}") })).collect::<Vec<_>>() }));
    let fields: String = (0..248 * 32).map(|n| format!("a{n}: name ")).collect();
    let page = |first: usize| format!("{{ assets(first: {first}) {{ nodes {{ model {{ {fields} }} }} }} }}");
    server.query(&page(4_000));
    let refused = server.graphql(&page(4_001), json!({}));
    assert_contains(&texts(&refused, "errors.message")[0], "more than 1000000 objects");
}

#[test]
fn an_asset_has_at_most_twenty_thousand_columns() {
    let server = Capped::start("");
    let list = |columns: std::ops::Range<usize>| {
        let columns: Vec<_> = columns.map(|n| json!({ "name": format!("c{n}") })).collect();
        texts(
            &server.attempt_import(json!({ "assets": [{ "name": "d.s.wide", "columns": columns }] })),
            "userErrors.code",
        )
    };
    assert_eq!(list(0..20_000), [""; 0]);
    assert_eq!([list(20_000..20_001), list(0..70_000)], [["LIMIT_EXCEEDED"]; 2]);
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
