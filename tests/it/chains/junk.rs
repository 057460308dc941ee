//! What changes with each run does not pile up.

use serde_json::{Value, json};

use super::{copy, drop_table, emit_all, short};
use crate::support::*;

fn live(server: &Server) -> [Value; 2] {
    let counts = server.query("{ assets { totalCount } tasks { totalCount } }");
    ["assets", "tasks"].map(|kind| counts[kind]["totalCount"].clone())
}

#[test]
fn tables_and_jobs_that_each_run_names_anew_stay_level_and_the_chain_stays_whole() {
    type Pipeline = fn(i64, &str) -> Vec<Value>;
    fn stage(job: &str, day: i64, table: &str) -> Value {
        copy(&format!("{job}/{day}"), 24 * day, "a", table)
    }
    fn merge(day: i64, table: &str) -> Value {
        copy(&format!("merge/{day}"), 24 * day + 1, table, "b")
    }
    fn clean(day: i64, table: &str) -> Value {
        drop_table(&format!("clean/{day}"), 24 * day + 2, table)
    }
    let pipelines: [(Pipeline, bool); 5] = [
        (|day, table| vec![stage("stage", day, table), merge(day, table), clean(day, table)], true),
        (|day, table| vec![stage("stage", day, table), merge(day, table)], true),
        (|day, table| vec![stage("stage", day, table), clean(day, table)], false),
        (|day, table| vec![stage("stage", day, table)], false),
        (
            |day, table| vec![stage(&format!("app.insert.{table}"), day, table), merge(day, table), clean(day, table)],
            true,
        ),
    ];
    for (number, (pipeline, reaches_b)) in pipelines.into_iter().enumerate() {
        let server = Server::start();
        let days = |days: std::ops::Range<i64>| {
            days.flat_map(|day| pipeline(day, &format!("stage_{day}"))).collect::<Vec<_>>()
        };
        emit_all(&server, &days(0..10));
        let early = live(&server);
        emit_all(&server, &days(10..30));
        assert_eq!(live(&server), early, "pipeline {number}");
        let edges = short(server.column_edges());
        assert_eq!(
            edges.contains("a.x>stage_29.x") && edges.contains("stage_29.x>b.x"),
            reaches_b,
            "pipeline {number}: {edges}"
        );
    }
}

#[test]
fn numbered_tables_that_are_written_again_all_stay() {
    let server = Server::start();
    let month = |month: i64| {
        (0..12).map(move |shard| {
            copy(&format!("load/{month}.{shard}"), 720 * month + shard, "a", &format!("shard_{shard}"))
        })
    };
    emit_all(&server, &(0..3).flat_map(month).collect::<Vec<_>>());
    assert_eq!(server.edges().len(), 12);
}

#[test]
fn a_date_in_a_jobs_sql_is_no_new_version_and_no_news() {
    let server = Server::start();
    let run = |at: i64| {
        let mut event = plain_event("COMPLETE", &format!("job/{at}"), at, &["a"], &["b"]);
        let column = if at < 3 { "net" } else { "gross" };
        let query = format!("insert into db.s.b (x) select {column} from db.s.a where ts = '{}'", hour(at));
        event["job"]["facets"]["sql"] = json!({ "query": query });
        event
    };
    for at in 0..5 {
        server.emit(&run(at));
    }
    let edited = server.revision();
    emit_all(&server, &(5..110).map(run).collect::<Vec<_>>());
    assert_eq!(server.changes_after(&edited), [""; 0]);
    let versions = server.query(r#"{ task(namespace: "jobs", name: "job") { versions { nodes { code } } } }"#);
    let codes = texts(&versions, "task.versions.nodes.code");
    assert!(codes.len() == 2 && codes.iter().any(|code| code.contains("select net")), "{codes:?}");
    assert_eq!(short(server.column_edges()), "a.gross>b.x");
}

#[test]
fn a_backfill_of_numbered_tables_stays() {
    let server = Server::start();
    let year = |day: i64| copy(&format!("backfill/{day}"), 24 * day, "a", &format!("sales_{}", 2010 + day));
    emit_all(&server, &(0..9).map(year).collect::<Vec<_>>());
    assert_eq!(server.edges().len(), 9);
}
