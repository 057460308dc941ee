//! Real dbt artifacts, and one warehouse as all its tools saw it.

use crate::support::*;

fn load(server: &Server, format: &str, path: &str) {
    server.folder.run(&["import", format, samples(path).to_str().unwrap()]).ok();
}

#[test]
#[ignore = "needs LINEAGE_SAMPLES"]
fn each_dbt_project_gives_its_relations_and_edges() {
    // Relations, the edges that the manifest declares, and those that only the SQL shows: an incremental model that
    // reads itself, or a table named without `ref`, which may be one relation more.
    let sets = [
        (
            "public/dbt/dbtresto-sqlserver",
            [24 + 1, 13, 3],
            "msdb.staging.staging_power655_box.box_date > msdb.mart.dim_box.box_date",
        ),
        (
            "public/dbt/fivetran-stripe",
            [76, 84, 2],
            "private-internal.stripe.account.id > dbt-package-testing.zz_dbt_renee_stg_stripe.stg_stripe__account_tmp.id",
        ),
        ("public/dbt/jaffle-bigquery-1.0", [8, 5, 0], ""),
        (
            "public/dbt/jaffle-clickhouse",
            [29 + 1, 27, 1],
            "clickhouse.raw.raw_orders.id > clickhouse.jaffle_shop.stg_orders.order_id",
        ),
        (
            "public/dbt/jaffle-databricks",
            [21 + 1, 19, 1],
            "workspace.dbt.orders.order_id > workspace.dbt.customers.count_lifetime_orders",
        ),
        (
            "public/dbt/jaffle-duckdb-1.12",
            [19, 17, 0],
            "jaffle_shop.raw.raw_orders.id > jaffle_shop.main.stg_orders.order_id",
        ),
        (
            "public/dbt/jaffle-snowflake",
            [21 + 1, 19, 1],
            "test_db.public.stg_orders.order_id > test_db.public.orders.order_id",
        ),
        (
            "public/dbt/jaffle-spark",
            [8, 8, 0],
            "hive.default.raw_customers.id > hive.default.stg_customers.customer_id",
        ),
        ("captured/dbt-duckdb", [7, 6, 1], "shop.main_raw.raw_customers.id > shop.main.stg_customers.customer_id"),
        ("captured/warehouse/dbt", [7, 6, 1], "shop.main.stg_orders.amount > shop.main_marts.daily_revenue.revenue"),
    ];
    for (path, [relations, declared, from_sql], column_edge) in sets {
        let server = Server::start();
        load(&server, "dbt", path);
        let assets = server.assets().into_iter().filter(|name| !name.starts_with("dbt."));
        let edges: Vec<_> = server.edges().into_iter().filter(|edge| !edge.contains("> dbt.")).collect();
        assert_eq!((assets.count(), edges.len()), (relations, declared + from_sql), "{path}: {edges:#?}");
        assert_contains(&server.column_edges().join("\n").to_lowercase(), column_edge);
    }
}

#[test]
#[ignore = "needs LINEAGE_SAMPLES"]
fn the_warehouses_log_and_dbts_events_add_no_phantom_in_any_order() {
    let mut parts = [
        ("dbt", "captured/warehouse/dbt"),
        ("openlineage", "captured/warehouse/airflow/events.jsonl"),
        ("superset", "captured/warehouse/superset/export"),
        ("mlflow", "captured/mlflow"),
        ("query-log", "captured/warehouse/postgres/pg.csv"),
        ("openlineage", "captured/warehouse/dbt/events.jsonl"),
        ("columns", "captured/warehouse/postgres/information_schema.columns.csv"),
    ];
    let mut random = fastrand::Rng::with_seed(7);
    let mut first = None;
    for _ in 0..6 {
        let server = Server::start();
        for (format, path) in parts.iter() {
            load(&server, format, path);
        }
        let graph = [server.assets(), server.edges()].map(|list| {
            let mut list: Vec<_> = list.iter().map(|item| item.to_lowercase()).collect();
            list.sort();
            list
        });
        let of_shop: Vec<_> = graph[0].iter().filter_map(|name| name.strip_prefix("shop.")).collect();
        let built = [
            "main.stg_customers",
            "main.stg_orders",
            "main_marts.customer_ltv",
            "main_marts.daily_revenue",
            "main_raw.raw_customers",
            "main_raw.raw_orders",
            "public.vip",
            "snapshots.customers_snap",
        ];
        assert_eq!(of_shop, built, "{parts:?}");
        assert_eq!(*first.get_or_insert_with(|| graph.clone()), graph, "{parts:?}");
        random.shuffle(&mut parts);
    }
}
