use serde_json::json;

use super::*;

const HEADER: &str = "entity_type,entity_id,source_table_full_name,source_path,source_column_name,\
    target_table_full_name,target_type,target_column_name,direct_access,event_time\n";

#[test]
fn events_become_tasks_and_dashboards() {
    let server = Server::start();
    let tables = "JOB,7,,s3://lake/orders/day=1,,c.raw.orders,TABLE,,true,2025-01-01\n\
        JOB,7,,s3://lake/orders/day=2,,c.raw.orders,TABLE,,true,2025-01-02\n\
        null,null,c.raw.orders,,,c.mart.paid,VIEW,,true,2025-01-02\n\
        NOTEBOOK,8,c.mart.paid,,,c.mart.revenue,TABLE,,true,2025-01-02\n\
        NOTEBOOK,8,c.raw.orders,,,c.mart.revenue,TABLE,,false,2025-01-02\n\
        NOTEBOOK,8,c.raw.rates,,,c.mart.revenue,TABLE,,false,2025-01-02\n\
        DASHBOARD_V3,9,c.mart.revenue,,,,,,true,2025-01-02\n\
        ,,c.mart.revenue,,,,,,true,2025-01-02\n";
    let columns = "NOTEBOOK,8,c.mart.paid,,amount,c.mart.revenue,TABLE,total,true,2025-01-02\n\
        DASHBOARD_V3,9.0,c.mart.revenue,,total,,,,true,2025-01-02\n";
    server.folder.write("uc/tables.csv", [HEADER, tables].concat()).write("uc/columns.csv", [HEADER, columns].concat());
    assert_contains(&server.folder.run(&["import", "unity-catalog", "uc"]).ok(), "Read 10 rows: 9 loaded, 1 skipped");
    let edges = [
        "c.mart.paid > c.mart.revenue",
        "c.mart.revenue > databricks.dashboard.9",
        "c.raw.orders > c.mart.paid",
        "c.raw.rates > c.mart.revenue",
        "s3.lake.orders > c.raw.orders",
    ];
    assert_eq!(server.edges(), edges);
    assert_eq!(
        server.column_edges(),
        ["c.mart.paid.amount > c.mart.revenue.total", "c.mart.revenue.total > databricks.dashboard.9.total"]
    );
    assert_eq!(server.asset("c.mart.paid", "kind platform"), json!({ "kind": "VIEW", "platform": "databricks" }));
    assert_eq!(server.asset("databricks.dashboard.9", "kind")["kind"], "DASHBOARD");
    assert_eq!(
        server.query(r#"{ task(namespace: "unity-catalog:default", name: "notebook/8") { kind } }"#)["task"]["kind"],
        "NOTEBOOK"
    );
}

#[test]
fn a_table_that_is_read_by_its_path_is_that_table_and_system_tables_are_left_out() {
    let server = Server::start();
    let rows = "entity_type,entity_id,source_table_full_name,source_path,target_table_full_name,target_path\n\
        JOB,1,c.raw.a,,c.ext.t,s3://lake/t\n\
        JOB,2,,s3://lake/t/dt=2025-01-01,c.mart.b,\n\
        JOB,2,system.billing.usage,,c.mart.b,\n";
    server.folder.write("uc.csv", rows).run(&["import", "unity-catalog", "uc.csv"]).ok();
    assert_eq!(server.edges(), ["c.ext.t > c.mart.b", "c.raw.a > c.ext.t"]);
}

/// An import replaces a task's flows only if it is newer, which shows to the second how its time was read.
#[test]
fn each_spelling_of_a_time_means_the_same_moment() {
    let spellings = [
        "2025-02-13 14:05:00.000 +0000",
        "2025-02-13 15:05:00 CET",
        "2025/02/13 08:35:00 -05:30",
        "13/02/2025 14:05",
        "2/13/25 2:05:00 PM",
        "13.02.2025 14:05:00 UTC",
        "\"Feb 13, 2025, 2:05 PM\"",
        "\"Thu, 13 Feb 2025 14:05:00 GMT\"",
        "13-Feb-2025 14:05",
        "1739455500",
        "1739455500000",
        "45701.586805556",
    ];
    let server = Server::start();
    let load = |source: &str, time: &dyn Fn(usize) -> &'static str| {
        let rows =
            (0..spellings.len()).map(|job| format!("JOB,{job},c.s.{source},,,c.s.t{job},TABLE,,,{}\n", time(job)));
        import(&server, "unity-catalog", "f.csv", HEADER.to_owned() + &rows.collect::<String>(), &[]).ok();
        let edges = server.edges();
        (edges.iter().filter(|edge| edge.starts_with(&format!("c.s.{source} "))).count(), edges)
    };
    load("spelled", &|job| spellings[job]);
    let (replaced, edges) = load("before", &|_| "2025-02-13T14:04:59Z");
    assert_eq!(replaced, 0, "{edges:?}");
    let (replaced, edges) = load("after", &|_| "2025-02-13T14:05:01Z");
    assert_eq!(replaced, spellings.len(), "{edges:?}");
}

#[test]
fn an_ambiguous_time_is_named_and_not_guessed() {
    let server = Server::start();
    let load = |time: &str, options: &[&str]| {
        import(&server, "unity-catalog", "f.csv", format!("{HEADER}JOB,1,c.s.a,,,c.s.b,TABLE,,,{time}\n"), options)
    };
    assert_fails(
        &load("01/02/2025 10:00", &[]),
        2,
        "f.csv:2: `01/02/2025 10:00` may be 2025-02-01 or 2025-01-02; give --dates",
    );
    assert_fails(&load("2025-01-02 10:00:00 IST", &[]), 2, "the time zone `IST` is unknown or ambiguous");
    assert_fails(&load("13/02/2025", &["--dates", "month-first"]), 2, "`13/02/2025` is not a time");
    load("01/02/2025 10:00", &["--dates", "day-first"]).ok();
    assert_eq!(server.edges(), ["c.s.a > c.s.b"]);
}
