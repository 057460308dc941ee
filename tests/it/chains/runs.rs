//! Which runs add up, and which replace others.

use serde_json::{Value, json};

use super::{assert_edges, emit_all, short};
use crate::support::*;

/// A run that reads the table that it is named after. None for the end of one that never ended.
fn run(input: &str, start: i64, end: Option<i64>, parent: Option<&str>) -> Vec<Value> {
    let events = [("START", Some(start)), ("COMPLETE", end)].into_iter().filter_map(|(kind, at)| {
        let mut event = plain_event(kind, &format!("load/{input}"), at?, &[input], &["t"]);
        let job = json!({ "namespace": "jobs", "name": "dag" });
        event["run"]["facets"]["parent"] = json!(parent.map(|id| json!({ "run": { "runId": id }, "job": job })));
        Some(event)
    });
    events.collect()
}

#[test]
fn runs_add_up_if_they_overlap_or_share_a_parent() {
    let cases = [
        ([run("a", 1, Some(2), None), run("b", 3, Some(4), None)], "b>t"),
        ([run("a", 1, Some(3), None), run("b", 2, Some(4), None)], "a>t b>t"),
        ([run("a", 1, Some(2), Some("monday")), run("b", 3, Some(4), Some("monday"))], "a>t b>t"),
        ([run("a", 1, Some(2), Some("monday")), run("b", 3, Some(4), Some("tuesday"))], "b>t"),
        ([run("a", 1, None, None), run("b", 3, Some(4), None)], "b>t"),
    ];
    for (runs, expected) in cases {
        assert_edges(&runs.concat(), expected);
    }
}

#[test]
fn a_quarterly_output_stays() {
    let day = |day: i64| {
        let outputs: &[&str] = if day == 0 { &["daily", "quarterly"] } else { &["daily"] };
        plain_event("COMPLETE", &format!("job/{day}"), 24 * day, &["a"], outputs)
    };
    let server = assert_edges(&[0, 31, 92].map(day), "a>daily a>quarterly");
    server.emit(&day(101));
    assert_eq!(short(server.edges()), "a>daily");
}

#[test]
fn a_stream_that_runs_again_is_well_and_has_only_its_new_inputs() {
    let stream = |kind, run, at, inputs: &[&str]| {
        let mut event = plain_event(kind, run, at, inputs, if inputs.is_empty() { &[] } else { &["t"] });
        event["job"]["facets"]["jobType"] = json!({ "processingType": "STREAMING", "integration": "FLINK" });
        event
    };
    let health = |server: &Server| server.asset("db.s.t", "health")["health"].clone();
    for again in ["flink/1", "flink/2"] {
        let mut events = vec![stream("START", "flink/1", 1, &["old"]), stream("FAIL", "flink/1", 2, &[])];
        let server = assert_edges(&events, "old>t");
        assert_eq!(health(&server), "FAILED");
        let failed = server.revision();
        events.extend([stream("START", again, 3, &["new"]), stream("RUNNING", again, 4, &[])]);
        emit_all(&server, &events[2..]);
        assert_eq!(health(&server), "OK");
        let changes = server
            .query(&format!("{{ changes(after: {failed:?}, filter: {{ kinds: [RUN_RECOVERED] }}) {{ totalCount }} }}"));
        assert_eq!(changes["changes"]["totalCount"], 1);
        assert_edges(&events, "new>t");
    }
}
