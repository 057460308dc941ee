//! Taking imports back.

use serde_json::{Value, json};

use super::{copy, edges, import, remove, run, tasks};
use crate::support::*;

/// All that imports state, without ids and times.
fn stated(server: &Server) -> Value {
    let assets =
        "name kind owners tags description health droppedAt columns { nodes { name dataType tags description } }";
    let tasks = "namespace name code runs { nodes { state } }";
    let found = server.query(&format!(
        "{{ assets(first: 1000) {{ nodes {{ {assets} }} }} tasks(first: 1000) {{ nodes {{ {tasks} }} }} }}"
    ));
    json!([found, server.edges(), server.column_edges()])
}

#[test]
fn undoing_each_import_in_turn_gives_each_earlier_graph() {
    let events =
        [plain_event("COMPLETE", "job/1", -2, &["a"], &["b"]), plain_event("FAIL", "job/2", -1, &["c"], &["b"])];
    let columns = "table_catalog,table_schema,table_name,column_name,data_type\n";
    let steps = [
        ("sql/a.sql", "create table w.s.b as select * from w.s.a;".into(), "sql sql"),
        ("c.csv", format!("{columns}w,s,a,x,int\nw,s,a,y,int\nw,s,z,x,int\n"), "columns c.csv"),
        ("sql/b.sql", "create view w.s.c as select x from w.s.b; drop table w.s.z;".into(), "sql sql"),
        ("o.csv", "asset,column,owner,tags\nw.s.a,,finance,gold\nw.s.a,x,,pii\nw.s.n,,hr,\n".into(), "csv o.csv"),
        ("c.csv", format!("{columns}w,s,a,x,text\nw,s,a,v,int\n"), "columns c.csv --prune"),
        ("sql/a.sql", copy("d", "b"), "sql sql --prune --exclude b.sql"),
        ("o.csv", "asset,owner\nw.s.a,sales\n".into(), "csv o.csv --prune"),
        ("e.json", events[0].to_string(), "openlineage e.json"),
        ("e.json", events[1].to_string(), "openlineage e.json"),
    ];
    let mut server = Server::start();
    let mut graphs = Vec::new();
    for (file, content, words) in &steps {
        graphs.push(stated(&server));
        server.folder.write(file, content);
        import(&server, words);
        assert_ne!(graphs.last(), Some(&stated(&server)), "{words}");
    }
    let last = stated(&server);
    server.restart();
    for (_, _, words) in steps.iter().rev() {
        let revision = server.revision();
        run(&server, "undo").ok();
        assert_eq!(Some(stated(&server)), graphs.pop(), "{words}");
        assert_ne!(server.changes_after(&revision), [""; 0], "{words}");
    }
    assert_contains(&run(&server, "undo").stderr, "no import to undo");

    remove(&server, "sql/b.sql");
    for (file, content, words) in &steps {
        server.folder.write(file, content);
        import(&server, words);
    }
    assert_eq!(stated(&server), last);
}

#[test]
fn later_work_stays() {
    let server = Server::start();
    server
        .folder
        .write("one/a.sql", copy("a", "b"))
        .write("one/b.sql", copy("b", "c"))
        .write("one/c.sql", copy("c", "d"));
    server.folder.write("two/a.sql", copy("b", "e"));
    import(&server, "sql one");
    import(&server, "sql two");
    server.folder.write("one/c.sql", copy("x", "y"));
    import(&server, "sql one/c.sql");
    server.write(r#"assetUpsert(input: { name: "w.s.c", owners: ["finance"] })"#);

    assert_contains(&run(&server, "undo 1").ok(), "Undid import 1 of sql:one.");
    assert_eq!(
        (edges(&server), tasks(&server)),
        ("b>e x>y".into(), vec!["sql:one c.sql".into(), "sql:two a.sql".into()])
    );
    assert_eq!(server.asset("w.s.c", "owners")["owners"], json!(["finance"]));
    assert_eq!(server.assets(), ["w.s.b", "w.s.c", "w.s.e", "w.s.x", "w.s.y"]);
    for (words, why) in
        [("undo 1", "has been undone"), ("undo 9", "there is no import 9"), ("undo x", "there is no import")]
    {
        let refused = run(&server, words);
        assert!(refused.status == 2 && refused.stderr.contains(why), "{refused:#?}");
    }
}

#[test]
fn an_import_that_changed_nothing_is_passed_over() {
    let server = Server::start();
    server.folder.write("sql/a.sql", copy("a", "b"));
    import(&server, "sql sql");
    import(&server, "sql sql");
    run(&server, "undo").ok();
    assert_eq!(server.assets(), [""; 0]);
}

#[test]
fn an_import_whose_client_died_can_be_undone() {
    let server = Server::start();
    let begun =
        server.query(r#"mutation { importBegin(input: { source: { format: "mine" } }) { import { id source } } }"#);
    let import = &begun["importBegin"]["import"];
    let piece = json!({ "import": import["id"], "tasks": [{ "namespace": import["source"], "name": "t", "flows": [{ "inputs": ["w.s.a"], "output": "w.s.b" }] }] });
    server.import(piece.clone());
    assert_contains(&run(&server, "sources").ok(), "it has not ended");
    run(&server, "undo").ok();
    assert_eq!(server.assets(), [""; 0]);
    assert_contains(&server.attempt_import(piece).to_string(), "has been undone");
}

#[test]
fn imports_of_one_source_can_be_undone_in_any_order() {
    for (order, expected) in [([2, 3, 1], ["v3>b", "v1>b", ""]), ([1, 3, 2], ["v3>b", "v2>b", ""])] {
        let server = Server::start();
        server.folder.write("sql/same.sql", copy("x", "y"));
        for version in 1..=3 {
            server.folder.write("sql/a.sql", copy(&format!("v{version}"), "b"));
            import(&server, "sql sql");
        }
        for (id, expected) in order.into_iter().zip(expected) {
            run(&server, &format!("undo {id}")).ok();
            let expected = if expected.is_empty() { String::new() } else { format!("{expected} x>y") };
            assert_eq!(edges(&server), expected, "{id} of {order:?}");
        }
    }
}

#[test]
fn a_run_that_an_import_shares_with_a_producer_keeps_the_producers_part() {
    let state = |server: &Server| {
        texts(&server.query("{ tasks { nodes { lastRun { state } } } }"), "tasks.nodes.lastRun.state")
    };
    let server = Server::start();
    server.folder.write("e.json", plain_event("START", "job/1", 1, &["a"], &["b"]).to_string());
    import(&server, "openlineage e.json");
    server.emit(&plain_event("COMPLETE", "job/1", 2, &["a"], &["b"]));
    run(&server, "undo").ok();
    assert_eq!((edges(&server), state(&server)), ("a>b".into(), vec!["SUCCEEDED".into()]));

    server.emit(&plain_event("START", "job/2", 3, &["a"], &["b"]));
    server.folder.write("e.json", plain_event("FAIL", "job/2", 4, &["a", "extra"], &["b"]).to_string());
    import(&server, "openlineage e.json");
    run(&server, "undo").ok();
    assert_eq!((edges(&server), state(&server)), ("a>b".into(), vec!["RUNNING".into()]));
    assert_eq!(server.asset("db.s.b", "health")["health"], "OK");
}
