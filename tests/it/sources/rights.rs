//! Who may see a source, and undo its imports.

use serde_json::json;

use super::{copy, edges, import, run};
use crate::support::*;

const GRANTS: &str = r#"
[[grant]]
groups = ["finance"]
read = ["w.s.*"]
write = ["w.s.*"]
tasks = ["sql:finance"]

[[grant]]
groups = ["auditors"]
read = ["*"]
code = true

[[grant]]
groups = ["hr"]
read = ["w.hr.*"]
write = ["w.hr.*"]
tasks = ["sql:hr"]
"#;

fn run_as(server: &Server, group: &str, words: &str) -> Output {
    run(server, &format!("{words} --token {}", server.member_of(&[group]).token.unwrap()))
}

#[test]
fn a_viewer_sees_only_the_sources_and_imports_that_they_may() {
    let server = Server::configured(GRANTS);
    server.folder.write("finance/a.sql", copy("a", "b")).write("hr/a.sql", "insert into w.hr.b select a from w.hr.a;");
    server
        .folder
        .write("mixed/a.sql", copy("b", "c"))
        .write("mixed/b.sql", "insert into w.hr.secret select a from w.hr.b;");
    run_as(&server, "finance", "import sql finance").ok();
    run_as(&server, "hr", "import sql hr").ok();
    import(&server, "sql mixed");

    let seen = run_as(&server, "finance", "sources --format json").json();
    assert_eq!(texts(&seen, "name"), ["sql:finance", "sql:mixed"]);
    assert_eq!(seen[0]["lastImport"]["actor"], "finance");
    assert_eq!(
        [&seen[1]["lastImport"], &seen[1]["locations"], &seen[1]["edgeCount"]],
        [&json!(null), &json!([]), &json!(1)]
    );
    import(&server, "sql mixed --scope finance");
    assert_eq!(run_as(&server, "finance", "sources sql:finance --format json").json()["locations"], json!([]));
    assert_eq!(texts(&run_as(&server, "auditors", "sources --format json").json(), "lastImport.id"), ["4", "2", "3"]);
}

#[test]
fn undoing_takes_the_rights_that_the_import_took() {
    let server = Server::configured(GRANTS);
    server.folder.write("finance/a.sql", copy("a", "b"));
    run_as(&server, "finance", "import sql finance").ok();
    for (group, why) in [("hr", "there is no import 1"), ("auditors", "no grant")] {
        assert_contains(&run_as(&server, group, "undo 1").stderr, why);
    }
    server.reconfigure(&GRANTS.replace(r#"write = ["w.s.*"]"#, r#"write = ["w.other.*"]"#));
    assert_contains(&run_as(&server, "finance", "undo").stderr, "no grant");
    assert_eq!(edges(&server), "a>b");
    server.reconfigure(GRANTS);
    run_as(&server, "finance", "undo").ok();
    assert_eq!(edges(&server), "");
}

#[test]
fn nobody_writes_into_or_ends_anothers_import() {
    let server = Server::configured(GRANTS);
    server
        .query(r#"mutation { importBegin(input: { source: { format: "sql", scope: "finance" } }) { import { id } } }"#);
    let finance = server.member_of(&["finance"]);
    let written = finance.attempt_import(json!({ "import": "1", "assets": [{ "name": "w.s.a" }] }));
    let ended = finance.query(r#"mutation { importEnd(input: { id: "1" }) { userErrors { code } } }"#);
    assert_eq!([texts(&written, "userErrors.code"), texts(&ended, "importEnd.userErrors.code")], [["NOT_FOUND"]; 2]);
}
