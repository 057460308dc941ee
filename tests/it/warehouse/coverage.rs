use serde_json::json;

use crate::support::*;

fn gaps(client: &Client) -> Vec<String> {
    texts(&client.query("{ coverage { nodes { message } } }"), "coverage.nodes.message")
}

#[test]
fn each_break_is_listed_until_it_is_mended_and_only_to_those_who_may_see_it() {
    let server = Server::configured("[[grant]]\ngroups = [\"bi\"]\nread = [\"bi.*\"]\n");
    server.import(json!({ "assets": [{ "name": "bi.d.sales", "kind": "DASHBOARD" }, { "name": "db.default.raw", "tags": ["source"] }] }));
    server.link(&[("db.s.raw", "db.s.clean"), ("db.s.clean", "bi.d.sales")]);
    let untraced = "nothing says which columns of `db.s.raw` reach `db.s.clean`";
    let unfed = "`bi.d.sales` reaches no source";
    let twice = "`db.default.raw` is probably `db.s.raw`";
    assert_eq!(gaps(&server), [twice, "nobody is known to write `db.s.raw`", unfed, untraced]);
    assert_eq!(gaps(&server.member_of(&["bi"])), [unfed]);

    server.write(r#"assetAliasAdd(name: "db.s.raw", alias: "db.default.raw")"#);
    assert_eq!(gaps(&server), [untraced]);
    server.define("clean", "insert into db.s.clean (a) select a from db.s.raw; insert into ) (");
    let report = server.folder.run(&["report", "coverage", "--format", "csv"]).ok();
    assert_eq!(report.lines().count(), 2, "{report}");
    assert_contains(&report, "sql not understood,default/clean,");
}

#[test]
fn a_count_of_rows_is_no_gap() {
    let server = Server::start();
    server.import(json!({ "assets": [{ "name": "db.s.a", "tags": ["source"], "columnsComplete": true, "columns": [{ "name": "x" }] }] }));
    server.define("count", "create table s.b as select count(*) as n from s.a");
    assert_eq!(gaps(&server), [""; 0]);
}

#[test]
fn gaps_are_ranked_by_the_visible_dashboards_and_core_assets_that_they_part() {
    let server = Server::configured("[[grant]]\ngroups = ['staff']\nread = ['*']\ndeny = ['bi.secret.*']\ncode = true");
    let boards = ["bi.d.one", "bi.d.two", "bi.secret.x", "bi.secret.y"];
    server.import(json!({ "assets": boards.map(|name| json!({ "name": name, "kind": "DASHBOARD" })) }));
    server.import(json!({ "assets": [{ "name": "db.s.core", "tier": "CORE" }, { "name": "db.s.unread" }] }));
    server.link(&[
        ("db.s.a", "bi.secret.x"),
        ("db.s.a", "bi.secret.y"),
        ("bi.secret.y", "db.s.a2"),
        ("db.s.a", "bi.d.one"),
    ]);
    // A diamond and a cycle count nothing twice.
    server.link(&[("db.s.z", "db.s.core"), ("db.s.z", "db.s.m"), ("db.s.m", "db.s.core"), ("db.s.core", "db.s.m")]);
    server.link(&[("db.s.core", "bi.d.two")]);
    server.define("unset", "insert into ${schema}.core select 1 from s.elsewhere");
    let ranked = |client: &Client| {
        let found = client
            .query("{ coverage(kinds: [NO_WRITER, SQL_NOT_UNDERSTOOD]) { nodes { reconnects asset { object } } } }");
        let line = |it: &&serde_json::Value| {
            format!("{} {}", it["asset"]["object"].as_str().unwrap_or("SQL"), it["reconnects"])
        };
        pluck(&found, "coverage.nodes").iter().map(line).collect::<Vec<_>>()
    };
    assert_eq!(ranked(&server), ["a 3", "SQL 2", "z 2", "elsewhere 0", "unread 0"]);
    assert_eq!(ranked(&server.member_of(&["staff"])), ["SQL 2", "z 2", "a 1", "elsewhere 0", "unread 0"]);
}
