//! History stores what changed in a record, and still gives the record as it was.

use fastrand::Rng;
use lineage_core::store::format::Space;
use serde_json::{Value, json};

use crate::support::*;

/// A run that copies some columns of `a` or `b` to `out`, with SQL that may be new.
fn run_event(random: &mut Rng, number: usize, at: i64) -> Value {
    let source = random.choice(["a", "a", "a", "b"]).unwrap();
    let sources = [format!("{source}.x"), format!("{source}.y")];
    let columns = [(&*sources[0], "x"), (&*sources[1], "y")];
    let output = copy_of("out", &columns[..if random.u8(..5) == 0 { 1 } else { 2 }]);
    let fields = [json!({ "name": "x", "type": random.choice(["int", "int", "int", "text"]) }), json!({ "name": "y" })];
    let output = with_facet(output, "schema", json!({ "fields": fields }));
    let kind = random.choice(["START", "COMPLETE", "COMPLETE", "FAIL"]).unwrap();
    let mut event = event(kind, &format!("job/{}", number / 2), at, &[table(source)], &[output]);
    event["job"]["facets"] = json!({
        "sql": { "query": format!("SELECT {}", random.u8(..3)) },
        "documentation": { "description": format!("observed {}", random.u8(..2)) },
    });
    event
}

fn definition(random: &mut Rng, at: i64) -> Value {
    let text = format!(
        "CREATE TABLE s.one AS SELECT {} FROM s.a; CREATE TABLE s.two AS SELECT x FROM s.{};",
        random.choice(["x", "x, y"]).unwrap(),
        random.choice(["a", "one"]).unwrap(),
    );
    let mut task = json!({ "namespace": "jobs", "name": "job", "at": hour(at) });
    match random.u8(..3) {
        0 => task["sql"] = json!({ "text": text, "dialect": "POSTGRES", "catalog": "db" }),
        1 => task["description"] = json!(random.choice([Some("one"), Some("two"), None]).unwrap()),
        _ => task["owners"] = json!([random.choice(["ana", "bo"]).unwrap()]),
    }
    json!({ "origin": random.choice(["sql:a", "sql:b"]).unwrap(), "tasks": [task] })
}

#[test]
fn every_revision_is_as_it_was_whatever_activity_came_between() {
    let edges = "upstream(depth: 1) { columnEdges { nodes { from { fullName } flows { nodes { origin } } } } }";
    let question = format!(
        r#"query($at: Moment) {{ task(namespace: "jobs", name: "job", asOf: $at) {{
            description owners versions(first: 100) {{ nodes {{ number code }} }} inputs {{ nodes {{ name }} }}
            outputs {{ nodes {{ name columns {{ nodes {{ name dataType {edges} }} }} }} }}
        }} }}"#
    );
    for seed in 0..2 {
        let mut random = Rng::with_seed(seed);
        let server = Server::start();
        // So that activity cannot change which columns there are.
        let listed = |name| json!({ "name": format!("db.s.{name}"), "columns": [{ "name": "x" }, { "name": "y" }], "columnsComplete": true });
        server.import(json!({ "assets": (["a", "b", "out", "one", "two"].map(listed)) }));
        let mut seen = Vec::new();
        for number in 0..90 {
            // Some arrive late.
            let at = number as i64 * 10 - if random.u8(..4) == 0 { random.i64(1..60) } else { 0 };
            if random.u8(..3) == 0 {
                server.import(definition(&mut random, at));
            } else {
                server.emit(&run_event(&mut random, number, at));
            }
            seen.push((server.revision(), server.query(&question)));
        }
        for (revision, then) in seen {
            assert_eq!(server.query_with(&question, json!({ "at": revision })), then, "seed {seed}, at {revision}");
        }
    }
}

#[test]
fn a_small_change_to_a_large_task_adds_little_history() {
    let server = Server::start();
    let columns: Vec<_> = (0..200).map(|number| format!("c{number} + 1 AS d{number}")).collect();
    let sql = |run: usize| format!("/* {run} */ CREATE TABLE wide AS SELECT {} FROM source", columns.join(", "));
    let task = |more: Value| {
        let mut task = json!({ "name": "wide" });
        task.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        server.import(json!({ "tasks": [task] }));
    };
    task(json!({ "description": "long ".repeat(200) }));
    for run in 0..20 {
        server.define("wide", &sql(run));
    }
    task(json!({ "owners": ["ana"] }));
    server.define("wide", &sql(20));

    let entries = stored_entries(&server);
    let values = |space: Space| entries.iter().filter(move |(key, _)| key[0] == space as u8).map(|(_, value)| value);
    let whole = values(Space::Task).next().unwrap().len();
    for undo in values(Space::Undo).rev().take(2) {
        assert!(undo.len() * 10 < whole, "{} bytes for a task that takes {whole}", undo.len());
    }
}
