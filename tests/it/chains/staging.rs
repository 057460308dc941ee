//! Data keeps its provenance through tables that are dropped or renamed.

use serde_json::json;

use super::{assert_edges, changed, copy, drop_table, renamed, short};
use crate::support::*;

#[test]
fn a_chain_stays_whole_through_dropped_tables_while_its_end_exists() {
    let mut events = vec![
        copy("first/1", 1, "users", "one"),
        copy("second/1", 2, "one", "two"),
        copy("third/1", 3, "two", "final"),
        copy("aside/1", 3, "users", "unused"),
        drop_table("clean/1", 4, "one"),
        drop_table("clean/2", 5, "two"),
        drop_table("clean/3", 6, "unused"),
    ];
    let mut server = assert_edges(&events, "one>two two>final users>one");
    server.write(r#"classificationSet(column: "db.s.users.x", class: "pii", reason: "personal")"#);
    server.restart();
    assert_eq!(server.asset("db.s.final", "classes")["classes"], json!(["pii"]));
    assert_ne!(server.folder.write("m.sql", "drop table db.s.users").run(&["check", "m.sql"]).status, 0);

    events.push(drop_table("clean/4", 7, "final"));
    assert_edges(&events, "");
}

#[test]
fn dropped_tables_that_only_feed_each_other_keep_nothing() {
    let events = [
        copy("in/1", 1, "users", "a"),
        copy("there/1", 2, "a", "b"),
        copy("back/1", 3, "b", "a"),
        drop_table("clean/1", 4, "a"),
        drop_table("clean/2", 5, "b"),
    ];
    assert_edges(&events, "");
}

#[test]
fn a_name_that_is_used_again_keeps_its_old_source_until_its_readers_have_run_again() {
    let mut events = vec![
        copy("first/1", 1, "users", "stage"),
        copy("merge/1", 2, "stage", "final"),
        drop_table("clean/1", 3, "stage"),
        copy("other/1", 4, "orders", "stage"),
    ];
    assert_edges(&events, "orders>stage stage>final users>stage");
    events.push(copy("merge/2", 5, "stage", "final"));
    assert_edges(&events, "orders>stage stage>final");
}

#[test]
fn only_a_drop_that_happened_counts() {
    let dropping = |kind, at| event(kind, "clean/1", at, &[], &[changed("t", "DROP")]);
    let cases = [
        (vec![dropping("START", 2)], false),
        (vec![dropping("START", 2), dropping("FAIL", 3)], false),
        (vec![dropping("START", 2), dropping("ABORT", 3)], false),
        (vec![dropping("START", 2), event("COMPLETE", "clean/1", 3, &[], &[])], true),
        (vec![dropping("START", 2), plain_event("COMPLETE", "clean/1", 3, &[], &["t"])], true),
        (vec![event("COMPLETE", "clean/1", 2, &[changed("t", "DROP")], &[])], true),
    ];
    for (mut events, is_dropped) in cases {
        events.push(copy("load/1", 1, "a", "t"));
        let server = assert_edges(&events, if is_dropped { "" } else { "a>t" });
        assert_eq!(server.asset("db.s.t", "droppedAt")["droppedAt"].is_string(), is_dropped);
    }
}

#[test]
fn a_drop_can_be_taken_back_and_a_replacement_ends_what_came_before() {
    let server = assert_edges(&[copy("load/1", 1, "a", "t"), drop_table("clean/1", 2, "t")], "");
    server.import(json!({ "assets": [{ "name": "db.s.t", "restored": true, "at": hour(3) }] }));
    assert_eq!(
        (short(server.edges()), server.asset("db.s.t", "droppedAt")),
        ("a>t".into(), json!({ "droppedAt": null }))
    );
    server.emit(&copy("other/1", 4, "b", "t"));
    server.import(json!({ "assets": [{ "name": "db.s.t", "replaced": true, "at": hour(4) }] }));
    assert_eq!(short(server.edges()), "b>t");
}

#[test]
fn lineage_follows_a_rename_and_a_swap_down_to_the_columns() {
    let renaming = |run, at, pairs: &[(&str, &str)]| {
        event("COMPLETE", run, at, &[], &pairs.iter().map(|(from, to)| renamed(from, to)).collect::<Vec<_>>())
    };
    let built = [copy("old/1", 1, "a", "t"), copy("build/1", 2, "b", "next")];
    let cases = [
        (vec![renaming("swap/1", 3, &[("next", "t")])], "b>t next>t", "b.x>t.x"),
        (vec![renaming("swap/1", 3, &[("next", "t"), ("t", "next")])], "a>next b>t", "a.x>next.x b.x>t.x"),
        (
            vec![
                renaming("out/1", 3, &[("t", "old")]),
                renaming("in/1", 4, &[("next", "t")]),
                drop_table("clean/1", 5, "old"),
            ],
            "b>t next>t",
            "b.x>t.x",
        ),
        (
            vec![
                drop_table("clean/1", 3, "next"),
                copy("again/1", 4, "c", "next"),
                renaming("swap/1", 5, &[("next", "t")]),
            ],
            "c>t next>t",
            "c.x>t.x",
        ),
        (
            vec![event("FAIL", "swap/1", 3, &[], &[renamed("next", "other")])],
            "a>t b>next next>other",
            "a.x>t.x b.x>next.x",
        ),
    ];
    for (events, edges, column_edges) in cases {
        let server = assert_edges(&[&built[..], &events].concat(), edges);
        assert_eq!(short(server.column_edges()), column_edges);
    }
}

#[test]
fn a_table_that_is_built_anew_each_day_keeps_its_source_in_between() {
    let swap = |run, at| event("COMPLETE", run, at, &[], &[renamed("next", "t")]);
    let mut events = vec![copy("build/1", 1, "a", "next"), swap("swap/1", 2), copy("build/2", 25, "b", "next")];
    let server = Server::start();
    super::emit_all(&server, &events);
    assert_eq!(short(server.edges()), "a>t b>next");
    events.push(swap("swap/2", 26));
    assert_edges(&events, "b>t next>t");
}

#[test]
fn a_table_that_is_rebuilt_from_itself_keeps_its_source() {
    let renaming = |run, at, from, to| event("COMPLETE", run, at, &[], &[renamed(from, to)]);
    for away in [drop_table("clean/1", 3, "t"), renaming("out/1", 3, "t", "old")] {
        let server = Server::start();
        let rest = [renaming("in/1", 4, "next", "t"), drop_table("clean/2", 5, "old")];
        super::emit_all(
            &server,
            &[&[copy("load/1", 1, "a", "t"), copy("dedup/1", 2, "t", "next"), away][..], &rest].concat(),
        );
        assert_eq!(short(server.edges()), "a>t next>t t>t");
    }
}

#[test]
fn a_table_that_one_event_drops_and_writes_exists() {
    for (inputs, outputs) in [
        (vec![changed("t", "DROP"), table("a")], vec![table("t")]),
        (vec![table("a")], vec![changed("t", "DROP"), changed("t", "CREATE")]),
    ] {
        let server = assert_edges(&[event("COMPLETE", "rebuild/1", 1, &inputs, &outputs)], "a>t");
        assert_eq!(server.asset("db.s.t", "droppedAt"), json!({ "droppedAt": null }));
    }
}

#[test]
fn a_refilled_table_keeps_its_old_source_for_what_was_built_from_it_and_never_gets_it_back() {
    let server = assert_edges(
        &[copy("first/1", 1, "users", "stage"), copy("merge/1", 2, "stage", "final")],
        "stage>final users>stage",
    );
    let replace = |at| {
        server.emit(&copy(&format!("other/{at}"), at, "orders", "stage"));
        server.import(json!({ "assets": [{ "name": "db.s.stage", "refilled": true, "at": hour(at) }] }));
        short(server.edges())
    };
    assert_eq!(replace(3), "orders>stage stage>final users>stage");
    server.emit(&copy("merge/2", 4, "stage", "final"));
    assert_eq!([short(server.edges()), replace(5)], ["orders>stage stage>final"; 2]);
}
