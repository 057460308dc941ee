//! The OpenLineage routes and facets.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::*;

const ROUTE: &str = "/api/v1/lineage";

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn takes_all_three_kinds_as_producers_really_send_them() {
    let server = Server::start();
    let run = json!({ "eventTime": "2025-01-01T00:00:00.123456789", "eventType": "complete", "run": { "runId": "no uuid", "facets": null },
        "job": { "namespace": "jobs", "name": "run", "facets": { "custom": [1] } }, "inputs": [table("a")], "outputs": [table("b")] });
    let job = json!({ "eventTime": "2025-01-01T10:00:00+10:00", "job": { "namespace": "jobs", "name": "job" }, "inputs": [table("b")], "outputs": [table("c")] });
    let headers = [("content-encoding", "gzip"), ("content-type", "application/json; charset=UTF-8")];
    let reply = server.request(ROUTE, &headers, Some(&gzip(run.to_string().as_bytes())));
    assert_eq!(
        (reply.status, reply.text.as_str(), reply.headers["lineage-revision"].to_str().unwrap()),
        (201, "", "1")
    );
    server.emit(&job);
    server.emit(&dataset_event(1, copy_of("d", &[("c.id", "id")])));
    assert_eq!(server.edges(), ["db.s.a > db.s.b", "db.s.b > db.s.c", "db.s.c > db.s.d"]);
    assert_eq!(texts(&server.query("{ tasks { nodes { name } } }"), "tasks.nodes.name"), ["job", "run"]);
}

#[test]
fn a_bad_event_is_refused_with_its_place_and_changes_nothing() {
    let server = Server::start();
    let cases = [
        ("/eventTime", json!("yesterday"), "eventTime: `yesterday` is not a time"),
        ("/eventType", json!("DONE"), "eventType: `DONE` is none of"),
        ("/job/name", Value::Null, "job.name: invalid type: null"),
        ("/job/name", json!(""), "job: a task's name is not valid"),
        ("/job", Value::Null, "needs a `job`"),
        ("/run/runId", Value::Null, "run.runId"),
        ("/run", json!({ "runId": "1", "facets": { "parent": {} } }), "run.facets.parent: missing field `job`"),
        ("/inputs/1/name", json!(""), "inputs[1]: a dataset needs a namespace and a name"),
        (
            "/outputs/0",
            with_facet(table("x"), "schema", json!({ "fields": [{ "name": 1 }] })),
            "outputs[0].facets.schema.fields[0].name: invalid type",
        ),
    ];
    for (pointer, value, message) in cases {
        let mut event = plain_event("COMPLETE", "j/1", 1, &["a", "b"], &["x"]);
        *event.pointer_mut(pointer).unwrap() = value;
        let reply = server.post(ROUTE, &event);
        assert_eq!(reply.status, 422, "{reply:?}");
        assert_contains(&texts(&reply.json(), "errors.message")[0], message);
    }
    for body in [&b"{\"eventTime\": "[..], b"[]", b"\xff\xfe", b"", "[".repeat(100_000).as_bytes()] {
        assert_eq!(server.request(ROUTE, &[], Some(body)).status, 422);
    }
    assert_eq!(server.request(ROUTE, &[("content-encoding", "gzip")], Some(b"not gzip")).status, 400);
    assert_eq!(server.revision(), "0");
    assert_contains(&server.post("/api/v1/api/v1/lineage", &json!({})).text, "Python client adds api/v1/lineage");
}

#[test]
fn a_bad_event_does_not_cost_its_batch() {
    let server = Server::start();
    let batch = json!([plain_event("START", "j/1", 1, &["a"], &[]), { "eventTime": hour(1) }, plain_event("COMPLETE", "j/1", 2, &[], &["x"])]);
    let reply = server.post("/api/v1/lineage/batch", &batch).json();
    assert_eq!(reply["status"], "partial_success");
    assert_eq!(
        reply["summary"],
        json!({ "received": 3, "successful": 2, "failed": 1, "retriable": 0, "non_retriable": 1 })
    );
    assert_eq!(
        reply["failed_events"],
        json!([{ "index": 1, "reason": "an event needs a `job` or a `dataset`", "retriable": false }])
    );
    assert_eq!(server.edges(), ["db.s.a > db.s.x"]);
}

#[test]
fn a_body_is_limited_before_and_after_decompression() {
    let server = Server::start();
    let padded =
        |bytes: usize| (plain_event("START", "j/1", 1, &["a"], &[]).to_string() + &" ".repeat(bytes)).into_bytes();
    let under = padded((32 << 20) - 1_000);
    let over = padded(32 << 20);
    assert_eq!(server.request(ROUTE, &[], Some(&over)).status, 413);
    assert_eq!(server.request("/graphql", &[], Some(&over)).status, 413);
    assert_eq!(
        server.request(ROUTE, &[("content-encoding", "gzip")], Some(&gzip(&over[..1 << 20]).repeat(1_000))).status,
        413
    );
    assert_eq!(server.request(ROUTE, &[], Some(&under)).status, 201);
}

#[test]
fn facets_describe_datasets_jobs_and_runs() {
    let server = Server::start();
    let mut output = table("x");
    output["facets"] = json!({
        "schema": { "fields": [{ "name": "id", "type": "int" }, { "name": "ship", "type": "struct", "fields": [{ "name": "city", "description": "Where to" }] }] },
        "documentation": { "description": "Orders" },
        "ownership": { "owners": [{ "name": "team-a", "type": "MAINTAINER" }] },
        "tags": { "tags": [{ "key": "pii", "value": "true", "field": "ship" }, { "key": "env", "value": "prod" }] },
        "datasetType": { "datasetType": "VIEW" },
    });
    output["outputFacets"] = json!({ "outputStatistics": { "rowCount": "3" } });
    let mut input = table("a");
    input["inputFacets"] = json!({ "dataQualityAssertions": { "assertions": [{ "assertion": "not_null", "column": "id", "success": false }] } });
    input["facets"] = input["inputFacets"].clone();
    let mut failed = event("FAIL", "j/1", 1, &[input], &[output]);
    failed["run"]["facets"] = json!({ "errorMessage": { "message": "boom" } });
    failed["job"]["facets"] = json!({ "jobType": { "processingType": "STREAMING" }, "documentation": { "description": "Copies" }, "sourceCode": { "sourceCode": "print()" } });
    server.emit(&failed);

    let details = "kind platform description owners tags columns { nodes { name dataType description tags } }";
    assert_eq!(
        server.asset("db.s.x", details),
        json!({
            "kind": "VIEW", "platform": "postgres", "description": "Orders", "owners": ["team-a"], "tags": ["env:prod"],
            "columns": { "nodes": [
                { "name": "id", "dataType": "int", "description": null, "tags": [] },
                { "name": "ship", "dataType": "struct", "description": null, "tags": ["pii"] },
                { "name": "ship.city", "dataType": null, "description": "Where to", "tags": [] },
            ] },
        })
    );
    let task = server.query(
        r#"{ task(namespace: "jobs", name: "j") { kind description code lastRun { state error rowsWritten } } }"#,
    );
    assert_eq!(
        task["task"],
        json!({ "kind": "STREAM_INTEGRATION", "description": "Copies", "code": "print()", "lastRun": { "state": "FAILED", "error": "boom", "rowsWritten": 3.0 } })
    );

    let later = with_facet(table("x"), "documentation", json!({ "_deleted": true, "description": "" }));
    server.emit(&event(
        "COMPLETE",
        "j/2",
        2,
        &[],
        &[with_facet(later, "schema", json!({ "fields": [{ "name": "id" }] }))],
    ));
    assert_eq!(server.asset("db.s.x", "description owners"), json!({ "description": null, "owners": ["team-a"] }));
    assert_eq!(server.columns("db.s.x"), ["id", "ship", "ship.city"], "a schema facet is partial");
    let news = server
        .query("{ changes(filter: { kinds: [QUALITY_FAILED, RUN_FAILED, RUN_RECOVERED] }) { nodes { summary } } }");
    assert_eq!(
        texts(&news, "changes.nodes.summary"),
        ["a quality check on db.s.a failed: not_null on id", "task j failed", "task j succeeded again"]
    );
}

#[test]
fn several_inputs_and_outputs_are_assumed_until_something_pairs_them() {
    let dataset = |name: &str, inputs: Value| json!({ "type": "DATASET", "namespace": DATABASE, "name": format!("db.s.{name}"), "inputs": inputs });
    let job_facets = [
        json!({ "sql": { "query": "insert into s.x select id from s.a; insert into s.y select b.id from s.b join s.unnamed using (id)" } }),
        json!({ "lineage": { "entries": [dataset("x", json!([dataset("a", json!([]))])), dataset("y", json!([dataset("b", json!([]))]))] } }),
    ];
    let by_job = job_facets.map(|facets| {
        let mut end = plain_event("COMPLETE", "j/1", 2, &[], &[]);
        end["job"]["facets"] = facets;
        end
    });
    let by_columns =
        event("COMPLETE", "j/1", 2, &[], &[copy_of("x", &[("a.id", "id")]), copy_of("y", &[("b.id", "id")])]);
    for pairing in by_job.into_iter().chain([by_columns]) {
        let server = Server::start();
        let assumed =
            || server.asset("db.s.x", "upstream { assetEdges { nodes { assumed } } gaps { nodes { code } } }");
        server.emit(&plain_event("START", "j/1", 1, &["a", "b"], &["x", "y"]));
        assert_eq!(texts(&assumed(), "upstream.gaps.nodes.code"), ["ASSUMED_EDGE", "ASSUMED_EDGE"]);
        server.emit(&pairing);
        assert_eq!(server.edges(), ["db.s.a > db.s.x", "db.s.b > db.s.y"], "{pairing}");
        assert_eq!(server.assets().len(), 4, "an event's SQL adds no dataset");
        assert_eq!(texts(&assumed(), "upstream.assetEdges.nodes.assumed"), ["false"]);
    }
}

#[test]
fn column_lineage_keeps_direct_and_indirect_apart() {
    let server = Server::start();
    let source = |field: &str, kind: &str, subtype: &str| json!({ "namespace": DATABASE, "name": "db.s.a", "field": field, "transformations": [{ "type": kind, "subtype": subtype }] });
    let facet = json!({
        "fields": { "total": { "inputFields": [source("amount", "DIRECT", "AGGREGATION"), source("day", "INDIRECT", "WINDOW")] }, "id": { "inputFields": [source("id", "DIRECT", "IDENTITY")] } },
        "dataset": [source("status", "INDIRECT", "FILTER")],
    });
    server.emit(&event("COMPLETE", "j/1", 1, &[], &[with_facet(table("x"), "columnLineage", facet)]));
    let sources = |indirect: bool| {
        let data = server.query(&format!(r#"{{ column(name: "db.s.x.total") {{ upstream(indirect: {indirect}) {{ columnEdges {{ nodes {{ from {{ name }} kind transform }} }} }} }} }}"#));
        pluck(&data, "column.upstream.columnEdges.nodes")
            .iter()
            .map(|edge| [texts(edge, "from.name"), texts(edge, "kind"), texts(edge, "transform")].concat().join(" "))
            .collect::<Vec<_>>()
    };
    assert_eq!(sources(false), ["amount DIRECT AGGREGATION"]);
    assert_eq!(sources(true), ["amount DIRECT AGGREGATION", "day INDIRECT WINDOW", "status INDIRECT FILTER"]);
    let filtered = server
        .query(r#"{ column(name: "db.s.a.status") { downstream(indirect: true) { columns { nodes { name } } } } }"#);
    assert_eq!(texts(&filtered, "column.downstream.columns.nodes.name"), ["id", "total"]);
}

#[test]
fn a_rename_is_a_copy_and_a_drop_and_a_snapshot_stands_alone() {
    let server = Server::start();
    server.emit(&dataset_event(1, table("old")));
    server.emit(&dataset_event(
        2,
        with_facet(
            table("new"),
            "lifecycleStateChange",
            json!({ "lifecycleStateChange": "RENAME", "previousIdentifier": table("old") }),
        ),
    ));
    assert_eq!(server.asset("db.s.old", "droppedAt")["droppedAt"], hour(2));

    for (at, input) in [(4, "now"), (3, "before")] {
        let mut snapshot = plain_event("RUNNING", "stream/1", at, &[input], &["x"]);
        snapshot["job"]["facets"] =
            json!({ "jobType": { "emissionPattern": { "eventContentMode": "COMPLETE_SNAPSHOT" } } });
        server.emit(&snapshot);
    }
    assert_eq!(server.edges(), ["db.s.now > db.s.x", "db.s.old > db.s.new"]);
}

#[test]
fn an_odd_column_name_costs_only_that_column() {
    for odd in [json!(""), json!("x".repeat(1025)), json!("a\0b"), Value::Null] {
        let server = Server::start();
        let text = odd.as_str().unwrap_or_default();
        let fields = json!({ "fields": [{ "name": odd, "fields": [{ "name": "inner" }] }, { "name": "id" }] });
        let output = copy_of("x", &[("a.id", "id"), ("a.id", text), (&format!("a.{text}"), "other")]);
        let reply =
            server.post(ROUTE, &event("COMPLETE", "j/1", 1, &[with_facet(table("a"), "schema", fields)], &[output]));
        assert_eq!(reply.status, 201);
        assert_eq!(texts(&reply.json(), "diagnostics.code")[0], "INVALID_COLUMN");
        assert_eq!(server.columns("db.s.a"), ["id"]);
        assert_eq!(server.column_edges(), ["db.s.a.id > db.s.x.id"]);
    }
}

/// An event whose job has a `lineage` facet. Each entry is `TARGET<SOURCE,SOURCE`, where `@` is the job itself and
/// `@name` another.
fn with_entries(run: &str, at: i64, inputs: &[&str], outputs: &[&str], entries: &str) -> Value {
    let entity = |name: &str| match name.strip_prefix('@') {
        Some("") => json!({ "type": "JOB" }),
        Some(job) => json!({ "type": "JOB", "namespace": "jobs", "name": job }),
        None => json!({ "type": "DATASET", "namespace": DATABASE, "name": format!("db.s.{name}") }),
    };
    let entries = entries.split(' ').filter_map(|entry| entry.split_once('<')).map(|(target, sources)| {
        let mut entry = entity(target);
        entry["inputs"] = sources.split_terminator(',').map(entity).collect();
        entry
    });
    let mut event = plain_event("COMPLETE", run, at, inputs, outputs);
    event["job"]["facets"] = json!({ "lineage": { "entries": entries.collect::<Vec<_>>() } });
    event
}

#[test]
fn the_lineage_facet_is_the_whole_truth_of_its_event() {
    let cases = [
        ("x<a", "a>x"),
        ("x<", ""),
        ("x<a y<@", "a>x b>y"),
        ("@<a x<@j y<b", "a>x b>y"),
        ("@first<a @second<@first,@second x<@second", "a>x"),
        ("x<@extract", "source>x"),
        ("@<@extract,a,b y<@", "a>y b>y source>y"),
    ];
    for (entries, expected) in cases {
        let server = Server::start();
        server.emit(&with_entries("extract/1", 1, &[], &[], "@<source"));
        server.emit(&plain_event("START", "j/1", 1, &["a", "b"], &["x", "y"]));
        server.emit(&with_entries("j/1", 2, &["a", "b"], &["x", "y"], entries));
        assert_eq!(server.edges().join(" ").replace("db.s.", "").replace(" > ", ">"), expected, "{entries}");
        assert_eq!(server.assets().len(), 5, "{entries}");
    }
    let reply = Server::start().post(ROUTE, &with_entries("j/1", 1, &[], &[], "x<@extract"));
    assert_eq!(texts(&reply.json(), "diagnostics.code"), ["UNKNOWN_JOB"]);
}

#[test]
fn lineage_facets_add_up_over_a_run_and_outrank_column_lineage() {
    let by_columns = [copy_of("x", &[("wrong.id", "id")])];
    let mut both = with_entries("j/1", 2, &[], &[], "x<b");
    both["outputs"] = json!(by_columns);
    let mut events = [with_entries("j/1", 1, &[], &[], "x<a"), both, event("COMPLETE", "j/1", 3, &[], &by_columns)];
    for _ in 0..3 {
        let server = Server::start();
        events.iter().for_each(|event| server.emit(event));
        assert_eq!(server.edges(), ["db.s.a > db.s.x", "db.s.b > db.s.x"]);
        assert_eq!(server.column_edges(), [""; 0]);
        events.rotate_left(1);
    }
}
