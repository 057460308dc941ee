use serde_json::json;

use super::link;
use crate::support::*;

#[test]
fn use_downstream_counts_and_what_no_log_covers_is_in_use() {
    let server = Server::start();
    server.define("source", "create table s.a (shown int, picks int, spare int)");
    server.define("mart", "create table s.read as select shown, spare from s.a where picks > 0");
    link(&server, "a>dead dead>deader old>once");
    server.link(&[("db.s.charted", "bi.chart.c")]);
    let reads = |asset: &str, user: &str, count: u32, at: i64, column: &str| {
        let span = |column: Option<&str>| json!({ "column": column, "count": count, "firstAt": hour(at), "lastAt": hour(at + 1) });
        json!({ "asset": asset, "user": user, "reads": [span(None), span(Some(column))] })
    };
    assert_eq!(
        server.query("{ unusedAssets { totalCount } usageObserved { from } }"),
        json!({ "unusedAssets": { "totalCount": 0 }, "usageObserved": null })
    );
    server.import(json!({ "usage": [reads("db.s.read", "bi", 7, 50, "shown"), reads("db.s.read", "etl", 9, 60, "shown"), reads("db.s.once", "bi", 30, 0, "*")] }));

    let names = |list: &str, field: &str| {
        texts(&server.query(&format!("{{ list: {list} {{ nodes {{ name: {field} }} }} }}")), "list.nodes.name")
    };
    assert_eq!(names("unusedAssets", "object"), ["dead", "deader"]);
    assert_eq!(names(&format!("unusedAssets(since: {:?})", hour(10)), "object"), ["dead", "deader", "old", "once"]);
    assert_eq!(names("unusedColumns", "fullName"), ["db.s.a.spare", "db.s.read.spare"]);
    assert_eq!(names("popularAssets", "object"), ["once", "read"]);
    assert_eq!(names("popularColumns", "fullName"), ["db.s.read.shown"]);
    assert_eq!(texts(&server.asset("db.s.read", "usage { readers { user } }"), "usage.readers.user"), ["etl", "bi"]);
    assert_eq!(
        server.query("{ usageObserved { from to } }")["usageObserved"],
        json!({ "from": hour(0), "to": hour(61) })
    );
}

#[test]
fn unchecked_assets_are_ordered_by_the_core_reports_that_they_feed() {
    let server = Server::start();
    link(&server, "wide>checked checked>one checked>two narrow>two aside>minor");
    let report = |name: &str, tier: &str| json!({ "name": format!("db.s.{name}"), "kind": "DASHBOARD", "tier": tier });
    let checked = json!({ "name": "db.s.checked", "qualityChecks": [{ "name": "unique", "passed": true }] });
    server.import(
        json!({ "assets": [report("one", "CORE"), report("two", "CORE"), report("minor", "STANDARD"), checked] }),
    );
    let found =
        server.query("{ uncheckedAssets { nodes { asset { object } reportCount reports { nodes { object } } } } }");
    assert_eq!(texts(&found, "uncheckedAssets.nodes.asset.object"), ["wide", "narrow"]);
    assert_eq!(texts(&found, "uncheckedAssets.nodes.reportCount"), ["2", "1"]);
    assert_eq!(texts(&found, "uncheckedAssets.nodes.reports.nodes.object"), ["one", "two", "two"]);
}

#[test]
fn an_overview_rolls_assets_and_edges_up() {
    let server = Server::start();
    let step = |name: &str, from: &str, to: &str| json!({ "name": name, "parent": { "name": "nightly" }, "flows": [{ "inputs": [from], "output": to }] });
    server.import(json!({
        "assets": [
            { "name": "db.mart.c", "domain": "sales" },
            { "name": "bi.x.chart", "kind": "CHART", "domain": "sales" },
            { "name": "bi.x.board", "kind": "DASHBOARD", "title": "Board" },
        ],
        "tasks": [{ "name": "nightly", "kind": "WORKFLOW" }, step("one", "db.raw.a", "db.raw.b"), step("two", "db.raw.b", "db.mart.c")],
    }));
    server.link(&[("db.mart.c", "bi.x.chart"), ("bi.x.chart", "bi.x.board")]);
    for (by, groups, edges) in [
        ("CATALOG", "db bi", "db > bi"),
        ("SCHEMA", "bi.x db.raw db.mart", "db.mart > bi.x, db.raw > db.mart"),
        ("WORKFLOW", "bi.x nightly db.raw", "db.raw > nightly, nightly > bi.x"),
        ("DASHBOARD", "Board db.raw db.mart", "db.mart > Board, db.raw > db.mart"),
        ("DOMAIN", "db.raw sales bi.x", "db.raw > sales, sales > bi.x"),
    ] {
        let found = server.query(&format!("{{ overview(by: {by}) {{ groups {{ nodes {{ name }} }} groupEdges {{ nodes {{ from {{ name }} to {{ name }} }} }} }} }}"));
        assert_eq!(texts(&found, "overview.groups.nodes.name").join(" "), groups);
        assert_eq!(arrows(pluck(&found, "overview.groupEdges.nodes")).join(", "), edges);
    }
}
