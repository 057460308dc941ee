//! People's edits lose nothing: neither one another's, nor an import's.

use serde_json::{Value, json};

use crate::support::*;

fn imported(server: &Server, owners: &[&str]) {
    let column = json!({ "name": "email", "description": "imported", "tags": ["pii", "raw"] });
    let asset = json!({ "name": "d.s.t", "description": "imported", "owners": owners, "columns": [column] });
    server.import(json!({ "assets": [asset] }));
}

fn update(server: &Server, fields: &str) -> Value {
    server.attempt(&format!(r#"assetUpdate(input: {{ name: "d.s.t", {fields} }})"#))
}

#[test]
fn owners_are_added_and_removed_singly_and_imported_ones_are_never_pinned() {
    let server = Server::start();
    let steps: [(&str, &[&str], &[&str]); 11] = [
        (r#"addOwners: ["Finance, EMEA <f@example.com>"]"#, &["a", "b"], &["Finance, EMEA <f@example.com>", "a", "b"]),
        (r#"addOwners: ["c"], removeOwners: ["finance, emea <f@example.com>"]"#, &["a", "b"], &["a", "b", "c"]),
        (r#"description: "other""#, &["b"], &["b", "c"]),
        (r#"removeOwners: ["b", "nobody"]"#, &["b", "nobody"], &["c", "nobody"]),
        (r#"addOwners: ["b"]"#, &["b"], &["b", "c"]),
        (r#"addOwners: ["B", "C"], removeOwners: ["b", "c"]"#, &["b"], &["B", "C"]),
        (r#"addOwners: ["b"]"#, &["b"], &["B", "C"]),
        (r#"addOwners: ["b"], removeOwners: ["B"]"#, &["b"], &["C", "b"]),
        (r#"addOwners: ["c"], removeOwners: ["C"]"#, &["b"], &["b", "c"]),
        ("addOwners: []", &[], &["c"]),
        (r#"removeOwners: ["c"]"#, &[], &[]),
    ];
    imported(&server, &["a", "b"]);
    for (edit, next_import, owners) in steps {
        assert_eq!(update(&server, edit)["userErrors"], json!([]));
        imported(&server, next_import);
        assert_eq!(server.asset("d.s.t", "owners")["owners"], json!(owners), "{edit}");
    }
}

#[test]
fn an_empty_text_clears_an_imported_one_and_null_brings_it_back() {
    let server = Server::start();
    imported(&server, &[]);
    let column = |value| format!(r#"columnUpdate(input: {{ name: "d.s.t.email", description: {value} }})"#);
    for mutation in ["assetUpdate", "assetUpsert"] {
        for (value, shown) in [(r#""""#, Value::Null), ("null", json!("imported"))] {
            let before = server.revision();
            server.write(&format!(r#"{mutation}(input: {{ name: "d.s.t", description: {value} }})"#));
            server.write(&column(value));
            imported(&server, &[]);
            let asset = server.asset("d.s.t", r#"description column(name: "email") { description }"#);
            assert_eq!(asset, json!({ "description": shown, "column": { "description": shown } }));
            assert_eq!(server.changes_after(&before).len(), 2);
        }
    }
}

#[test]
fn only_a_change_to_the_same_field_conflicts() {
    let server = Server::start();
    imported(&server, &[]);
    let seen = r#"expected: { description: "imported", domain: null, tier: STANDARD, certified: false }"#;
    for (edit, error) in [
        (r#"description: "first""#, None),
        (r#"domain: "sales", certified: true"#, None),
        (r#"description: "first", tier: CORE"#, None),
        (r#"description: "second", addTags: ["lost"]"#, Some("description, someone else made it `first`")),
        (r#"domain: """#, Some("domain, someone else made it `sales`")),
    ] {
        let errors = update(&server, &format!("{edit}, {seen}"))["userErrors"].take();
        let conflict = |what| json!({ "code": "CONFLICT", "message": format!("while you were editing the {what}"), "field": ["input"] });
        assert_eq!(errors, json!(Vec::from_iter(error.map(conflict))));
    }
    assert_eq!(server.asset("d.s.t", "description tags"), json!({ "description": "first", "tags": [] }));
}

#[test]
fn an_edit_makes_nothing_and_takes_no_class_off() {
    let server = Server::configured("[[class]]\nname = 'pii'");
    imported(&server, &[]);
    let before = server.revision();
    for (mutation, code, hint) in [
        (r#"assetUpdate(input: { name: "d.s.tt", description: "x" })"#, "NOT_FOUND", "`d.s.tt`"),
        (r#"columnUpdate(input: { name: "d.s.t.emial", description: "x" })"#, "NOT_FOUND", "d.s.t.email"),
        (r#"columnUpdate(input: { name: "d.s.t.email", removeTags: ["PII"] })"#, "INVALID", "override"),
        (r#"edgeAdd(from: "d.s.t", to: "D.S.T", reason: "r")"#, "INVALID", "its own source"),
        (r#"edgeAdd(from: "d.s.t.email", to: "d.s.t.email", reason: "r")"#, "INVALID", "its own source"),
    ] {
        let refusal = server.attempt(mutation);
        assert_eq!(texts(&refusal, "userErrors.code"), [code], "{mutation}");
        assert_contains(&texts(&refusal, "userErrors.message")[0], hint);
    }
    assert_eq!(server.revision(), before);
    server.write(r#"columnUpdate(input: { name: "d.s.t.email", removeTags: ["raw"], addTags: ["checked"] })"#);
    assert_eq!(server.asset("d.s.t", r#"column(name: "email") { tags }"#)["column"]["tags"], json!(["checked", "pii"]));
    let past = server.query(&format!(r#"{{ asset(name: "d.s.t", asOf: "{before}") {{ writable }} }}"#));
    assert_eq!(past["asset"]["writable"], false);
}

#[test]
fn a_repeated_mutation_runs_once_and_none_runs_after_a_failed_one() {
    let server = Server::start();
    server.import(json!({ "assets": [{ "name": "d.s.a" }, { "name": "d.s.b" }] }));
    let twice =
        r#"mutation { assetDelete(name: "d.s.a") { revision } assetDelete(name: "d.s.a") { userErrors { code } } }"#;
    assert_eq!(server.query(twice)["assetDelete"]["userErrors"], json!([]));
    let failing = r#"mutation($n: String) { taskDelete(namespace: $n, name: "t") { revision } assetDelete(name: "d.s.b") { revision } }"#;
    let reply = server.graphql(failing, json!({ "n": null }));
    assert_eq!((&reply["data"], &reply["errors"][0]["path"]), (&Value::Null, &json!(["taskDelete"])));
    assert_eq!(server.assets(), ["d.s.b"]);
}
