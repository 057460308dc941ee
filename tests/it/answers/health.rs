use serde_json::json;

use super::{ago, link};
use crate::support::*;

/// Steps such as `a:ok@30`: what happened to a table, and how many hours ago. A number is a write of so many rows.
fn play(server: &Server, steps: &str) {
    for step in steps.split_whitespace() {
        let (name, rest) = step.split_once(':').unwrap();
        let (what, hours) = rest.split_once('@').unwrap();
        let asset = format!("db.s.{name}");
        let at = ago(hours.parse().unwrap());
        let describe = |more: (&str, serde_json::Value)| {
            server.import(json!({ "assets": [{ "name": asset, "at": at, "columnsComplete": more.0 == "columns", more.0: more.1 }] }));
        };
        match what.split_once('=') {
            Some(("check", result)) => describe(("qualityChecks", json!([{ "name": "fresh", "passed": result == "pass" }]))),
            Some(("columns", names)) => describe(("columns", names.split(',').map(|name| json!({ "name": name })).collect())),
            Some((_, code)) => _ = server.import(json!({ "tasks": [{ "namespace": "jobs", "name": name, "at": at, "code": code, "flows": [{ "inputs": [], "output": asset }] }] })),
            None => {
                let mut output = table(name);
                if let Ok(rows) = what.parse::<u64>() {
                    output["outputFacets"] = json!({ "outputStatistics": { "rowCount": rows } });
                }
                let kind = if what == "fail" { "FAIL" } else if what == "abort" { "ABORT" } else { "COMPLETE" };
                let mut event = event(kind, &format!("{name}/{hours}"), 0, &[], &[output]);
                event["eventTime"] = at.into();
                server.emit(&event);
            }
        }
    }
}

#[test]
fn the_past_still_shows_a_failure_that_has_been_mended() {
    for (failure, mending) in [("a:check=fail@8", "a:check=pass@5"), ("a:fail@8", "a:ok@5")] {
        let server = Server::start();
        play(&server, &format!("a:ok@9 {failure}"));
        let past = format!(r#"{{ asset(name: "db.s.a", asOf: {}) {{ health }} }}"#, server.revision());
        play(&server, mending);
        assert_eq!([healths(&server), texts(&server.query(&past), "asset.health").remove(0)], ["OK", "FAILED"]);
    }
}

/// With so much upstream, answers look only at what trouble has reached.
fn widen(server: &Server, asset: &str) {
    let sources: Vec<_> = (0..1_100).map(|n| format!("far.s.t{n}")).collect();
    server.import(json!({ "tasks": [{ "name": "wide", "flows": [{ "inputs": sources, "output": asset }] }] }));
}

fn healths(server: &Server) -> String {
    texts(&server.query("{ assets { nodes { health } } }"), "assets.nodes.health").join(" ")
}

#[test]
fn trouble_makes_all_downstream_stale_until_it_is_rebuilt_from_good_data() {
    for (edges, steps, wanted) in [
        ("a>b b>c", "", "UNKNOWN UNKNOWN UNKNOWN"),
        ("a>b b>c", "a:ok@9 b:ok@8 c:ok@7", "OK OK OK"),
        ("a>b b>c", "a:fail@9 b:ok@8 c:ok@7", "FAILED STALE STALE"),
        ("a>b b>c", "a:fail@9 a:abort@8", "FAILED STALE STALE"),
        ("a>b b>c", "a:fail@9 b:ok@8 c:ok@7 a:ok@6", "OK STALE STALE"),
        ("a>b b>c", "a:fail@9 b:ok@8 a:ok@6 c:ok@5 b:ok@4", "OK OK STALE"),
        ("a>b b>c", "a:fail@9 b:ok@8 a:ok@6 b:ok@5 c:ok@4 a:ok@3 b:ok@2", "OK OK OK"),
        ("a>b b>c", "a:ok@9 a:check=fail@8 b:ok@7", "FAILED STALE STALE"),
        ("a>b b>c", "a:ok@9 a:check=fail@8 b:ok@7 a:ok@6 a:check=pass@5", "OK STALE STALE"),
        ("a>b b>c", "a:ok@9 a:check=fail@8 a:ok@6 b:ok@5 a:check=pass@4", "OK OK UNKNOWN"),
        ("a>b", "a:ok@92 a:ok@68 a:ok@44 a:ok@20 b:ok@1", "OK OK"),
        ("a>b", "a:ok@112 a:ok@88 a:ok@64 a:ok@40 b:ok@1", "STALE STALE"),
        ("a>b", "a:ok@112 a:ok@88 a:ok@64 a:ok@40 b:ok@3 a:ok@2", "OK STALE"),
        // A weekend is within the cadence, and writes by hand have none.
        ("a>b", "a:ok@228 a:ok@156 a:ok@132 a:ok@108 a:ok@84 a:ok@60", "OK UNKNOWN"),
        ("a>b", "a:ok@400 a:ok@399 a:ok@390 a:ok@350", "OK UNKNOWN"),
        ("a>b b>c c>b c>d d>d", "a:ok@9 c:fail@8", "OK STALE FAILED STALE"),
        ("a>b b>c c>b c>d d>d", "c:fail@8 c:ok@7 b:ok@6 d:ok@5", "UNKNOWN OK OK OK"),
    ] {
        let mut server = Server::start();
        let reversed = Server::start();
        link(&server, edges);
        play(&server, steps);
        assert_eq!(healths(&server), wanted, "{steps}");
        let listed = server.query("{ unhealthy { totalCount } }");
        assert_eq!(
            listed["unhealthy"]["totalCount"],
            wanted.matches("FAILED").chain(wanted.matches("STALE")).count(),
            "{steps}"
        );
        server.restart();
        assert_eq!(healths(&server), wanted, "after a restart: {steps}");
        link(&reversed, edges);
        play(&reversed, &steps.split(' ').rev().collect::<Vec<_>>().join(" "));
        assert_eq!(healths(&reversed), wanted, "reversed: {steps}");

        let names = server.assets();
        widen(&server, &names[0]);
        let each: Vec<_> = names.iter().flat_map(|name| texts(&server.asset(name, "health"), "health")).collect();
        assert_eq!(each.join(" "), wanted, "with much upstream: {steps}");
    }
}

#[test]
fn health_is_the_same_whether_it_is_searched_for_or_swept() {
    let server = Server::start();
    let mut rng = fastrand::Rng::with_seed(1);
    for part in 0..20 {
        let mut table = || format!("p{part}t{}", rng.u8(..6));
        let edges: Vec<_> = (0..7).map(|_| format!("{}>{}", table(), table())).collect();
        link(&server, &edges.join(" "));
        let step = |hours| format!("{}:{}@{hours}", table(), if hours % 11 == 0 { "fail" } else { "ok" });
        play(&server, &(1..14).map(step).collect::<Vec<_>>().join(" "));
    }
    let all = || texts(&server.query("{ assets(first: 200) { nodes { health } } }"), "assets.nodes.health");
    let searched = all();
    assert!(["OK", "STALE", "FAILED"].iter().all(|health| searched.iter().any(|found| found == health)));
    widen(&server, "db.a.first");
    assert_eq!(all()[1..=searched.len()], searched);
}

#[test]
fn a_first_cause_ranks_above_its_effects() {
    for (steps, wanted) in [
        ("a:ok@9 b:ok@8 c:ok@7", ""),
        ("a:fail@9 b:fail@8 c:fail@7", "RUN_FAILED a, RUN_FAILED b*, RUN_FAILED c*"),
        ("a:1000@30 a:1010@20 a:3@9 b:check=fail@8", "VOLUME_CHANGED a, QUALITY_FAILED b*"),
        ("a:columns=x,y@50 b:ok@30 a:columns=x@9 b:fail@8", "SCHEMA_CHANGED a, RUN_FAILED b*"),
        ("b:code=one@50 b:ok@30 b:code=two@9 b:fail@8", "CODE_CHANGED b, RUN_FAILED b*"),
        ("b:code=one@50 b:code=two@40 b:ok@30 b:fail@8", "RUN_FAILED b, CODE_CHANGED b"),
        ("b:code=one@500 b:code=two@400", ""),
        ("b:ok@112 b:ok@88 b:ok@64 b:ok@40 a:fail@2", "RUN_FAILED a, LATE b*"),
        ("a:fail@9 b:ok@8 a:ok@7", "NOT_REBUILT b"),
    ] {
        let server = Server::start();
        link(&server, "a>b b>c");
        play(&server, steps);
        let cause = |cause: &serde_json::Value| {
            let mark = if cause["isEffect"] == true { "*" } else { "" };
            format!("{} {}{mark}", texts(cause, "kind")[0], texts(cause, "asset.object")[0])
        };
        let causes = || {
            let found = server.asset("db.s.c", "rootCauses { kind isEffect asset { object } }");
            pluck(&found, "rootCauses").into_iter().map(cause).collect::<Vec<_>>().join(", ")
        };
        assert_eq!(causes(), wanted, "{steps}");
        widen(&server, "db.s.a");
        assert_eq!(causes(), wanted, "with much upstream: {steps}");
    }
}

#[test]
fn an_asset_is_no_younger_than_a_run_that_wrote_it() {
    let server = Server::start();
    server.import(json!({ "tasks": [{ "name": "load", "flows": [{ "inputs": [], "output": "db.s.a" }] }] }));
    server
        .import(json!({ "runs": [{ "task": { "name": "load" }, "runId": "1", "state": "SUCCEEDED", "at": ago(5) }] }));
    let times = server.asset("db.s.a", "createdAt dataChangedAt");
    assert_eq!(texts(&times, "createdAt"), texts(&times, "dataChangedAt"));
}

#[test]
fn a_change_comes_with_its_author_and_route() {
    let server = Server::start();
    link(&server, "a>b b>c");
    play(&server, "a:columns=x,y@50 a:columns=x@9");
    let found =
        server.asset("db.s.c", "rootCauses { summary author path { assetEdges { from { name } to { name } } } }");
    assert_eq!(texts(&found, "rootCauses.summary"), ["the columns of db.s.a changed: column y removed"]);
    assert_eq!(texts(&found, "rootCauses.author"), texts(&server.query("{ viewer { subject } }"), "viewer.subject"));
    assert_eq!(arrows(pluck(&found, "rootCauses.path.assetEdges")), ["db.s.a > db.s.b", "db.s.b > db.s.c"]);
}

#[test]
fn a_failure_goes_with_its_task() {
    let server = Server::start();
    link(&server, "a>b");
    play(&server, "a:fail@3");
    server.write(r#"taskDelete(namespace: "jobs", name: "a")"#);
    assert_eq!(healths(&server), "UNKNOWN UNKNOWN");
}

#[test]
fn a_failure_reaches_the_end_of_a_long_chain() {
    let server = Server::start();
    link(&server, &(0..2_500).map(|n| format!("t{n}>t{}", n + 1)).collect::<Vec<_>>().join(" "));
    play(&server, "t0:fail@3");
    let end = server.asset("db.s.t2500", "health rootCauses { kind } upstreamTrust { health { failed stale } }");
    let trust = json!({ "health": { "failed": 1, "stale": 2_499 } });
    assert_eq!(end, json!({ "health": "STALE", "rootCauses": [{ "kind": "RUN_FAILED" }], "upstreamTrust": trust }));
}
