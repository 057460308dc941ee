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
    assert_eq!(gaps(&server), [unfed, twice, "nobody is known to write `db.s.raw`", untraced]);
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
