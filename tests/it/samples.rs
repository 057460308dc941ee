//! Real producers' events. The counts are those of the raw files, but for the rules noted beside them.

use serde_json::{Value, json};

use crate::support::*;

struct Set {
    path: &'static str,
    assets: usize,
    edges: usize,
    column_edges: usize,
    /// Two ends of a longest path; how many lie downstream of the first, and upstream of the last.
    reach: (&'static str, &'static str, u64, u64),
}

const fn set(
    path: &'static str,
    [assets, edges, column_edges]: [usize; 3],
    reach: (&'static str, &'static str, u64, u64),
) -> Set {
    Set { path, assets, edges, column_edges, reach }
}

const SETS: &[Set] = &[
    set(
        "public/openlineage/airflow-gcs-bigquery",
        [13, 12, 16],
        (r#"file.localhost."/files/temp/data.txt""#, r#"gs.mock-bucket."compose_result.txt""#, 4, 5),
    ),
    set(
        "public/openlineage/flink-kafka",
        [2, 1, 0],
        ("kafka.kafka-host1.input_topic", "kafka.kafka-host2.output_topic", 1, 1),
    ),
    set(
        "public/openlineage/hive-and-spark",
        [3, 2, 6],
        ("hive.mydatabase.source_table", "mydb.myschema.mytable", 2, 1),
    ),
    set(
        "public/openlineage/marquez-accepts",
        [9, 7, 0],
        (r#"s3.blob-source."instance.schema.table""#, r#"s3.blob-sink."instance.schema.table""#, 2, 2),
    ),
    // One input is named only in column lineage.
    set(
        "public/openlineage/marquez-food-delivery",
        [14, 14, 39],
        ("food_delivery.public.categories", "food_delivery.public.popular_orders_day_of_week", 5, 12),
    ),
    set("public/openlineage/spark-column-lineage", [3, 2, 3], ("hive.default.cll_source1", "hive.default.tbl1", 1, 2)),
    set("public/openlineage/spark-hive-dataproc", [2, 1, 2], ("hive.default.t1", "hive.default.t2", 1, 1)),
    set(
        "captured/airflow/events.jsonl",
        [4, 2, 0],
        ("shop.main_marts.customer_ltv", r#"s3.exports."ltv/latest.csv""#, 1, 1),
    ),
    // In dbt's events two seeds are named only in column lineage, and three column edges start at a `__dbt__cte__`.
    set(
        "captured/dbt-duckdb/events.build.jsonl",
        [9, 7, 10],
        ("shop.main.stg_customers", "shop.main_marts.customer_ltv", 2, 3),
    ),
    set(
        "captured/dbt-duckdb/events.run-with-catalog.jsonl",
        [8, 6, 10],
        ("shop.main.stg_customers", "shop.main_marts.customer_ltv", 1, 3),
    ),
    set(
        "captured/dbt-duckdb/events.structured-logs.jsonl",
        [12, 10, 0],
        ("shop.main_raw.orders", "shop.main_dbt_test__audit.not_null_customers_customer_id", 7, 6),
    ),
    set(
        "captured/python-client/events.jsonl",
        [9, 5, 2],
        (r#"kafka."broker.example"."shop.orders.v1""#, r#"file.localhost."/reports/Umsätze 2025.csv""#, 4, 4),
    ),
    // `vip` and `VIP` are one table.
    set(
        "captured/warehouse/airflow/events.jsonl",
        [2, 1, 2],
        ("shop.main_marts.customer_ltv", "shop.public.vip", 1, 1),
    ),
    set(
        "captured/warehouse/dbt/events.jsonl",
        [9, 7, 10],
        ("shop.main.stg_customers", "shop.main_marts.customer_ltv", 2, 3),
    ),
];

#[test]
#[ignore = "needs LINEAGE_SAMPLES"]
fn every_set_loads_and_gives_its_graph() {
    let mut wrong = Vec::new();
    for set in SETS {
        let server = Server::start();
        server.folder.run(&["import", "openlineage", samples(set.path).to_str().unwrap()]).ok();
        let (first, last, downstream, upstream) = set.reach;
        let reach = |name, way: &str| {
            server.asset(name, &format!("walk: {way} {{ assets {{ totalCount }} }}"))["walk"]["assets"]["totalCount"]
                .as_u64()
        };
        let path = server.query_with(
            "query($a: String!, $b: String!) { path(from: $a, to: $b) { __typename } }",
            json!({ "a": first, "b": last }),
        );
        let assets = server.assets();
        let edges = server.edges();
        let column_edges = server.column_edges();
        let found = (
            assets.len(),
            edges.len(),
            column_edges.len(),
            reach(first, "downstream"),
            reach(last, "upstream"),
            !path["path"].is_null(),
        );
        if found != (set.assets, set.edges, set.column_edges, Some(downstream), Some(upstream), true) {
            wrong.push(format!("{}: {found:?}\n{assets:?}\n{edges:?}\n{column_edges:?}", set.path));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
#[ignore = "needs LINEAGE_SAMPLES"]
fn the_day_of_the_week_traces_to_when_orders_were_placed() {
    let folder = Folder::new();
    folder.run(&["import", "openlineage", samples("public/openlineage/marquez-food-delivery").to_str().unwrap()]).ok();
    let walk = folder
        .run(&["upstream", "food_delivery.public.popular_orders_day_of_week.order_day_of_week", "--format", "json"])
        .json();
    assert_eq!(texts(&walk, "columns.name").last().unwrap(), "food_delivery.public.orders.placed_on");
}

#[test]
#[ignore = "needs LINEAGE_SAMPLES"]
fn the_warehouses_email_reaches_both_charts_and_dropping_it_breaks_the_dashboard() {
    let server = Server::start();
    let warehouse = samples("captured/warehouse");
    let path = |name: &str| warehouse.join(name).display().to_string();
    let run = |arguments: &[&str]| server.folder.run(arguments);
    run(&["import", "dbt", &path("dbt")]).ok();
    run(&["import", "superset", &path("superset/export.zip")]).ok();
    run(&["classify", "shop.main_raw.raw_customers.email", "pii", "--reason", "an address"]).ok();
    let charts =
        server.query(r#"{ classifications(pattern: "superset.chart.*") { nodes { standing asset { title } } } }"#);
    let mut titles = texts(&charts, "classifications.nodes.asset.title");
    titles.sort();
    assert_eq!(titles, ["LTV by email", "VIP scores"]);
    assert_eq!(texts(&charts, "classifications.nodes.standing"), ["INHERITED"; 2]);

    assert_contains(&run(&["impact", "shop.main_raw.raw_customers.email"]).ok(), " (Revenue) ");

    server.folder.write("drop.sql", "ALTER TABLE shop.main_raw.raw_customers DROP COLUMN email");
    let dropped = run(&["check", "drop.sql", "--dialect", "postgres"]);
    assert_eq!(dropped.status, 1, "{dropped:#?}");
    assert_contains(&dropped.stdout, "superset.dashboard.");

    assert_contains(&run(&["check", &path("dbt")]).ok(), "SAFE");
    let mut manifest: Value = serde_json::from_slice(&std::fs::read(path("dbt/manifest.json")).unwrap()).unwrap();
    let model =
        manifest["nodes"].as_object_mut().unwrap().values_mut().find(|node| node["alias"] == "customer_ltv").unwrap();
    model["compiled_code"] = "select 1 as customer_id".into();
    server.folder.write("target/manifest.json", manifest.to_string());
    let rebuilt = run(&["check", "target"]);
    assert_eq!(rebuilt.status, 1, "{rebuilt:#?}");
    assert_contains(&rebuilt.stdout, "LTV by email");
}
