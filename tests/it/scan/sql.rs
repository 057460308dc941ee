use super::*;

const CONCEPTS: &str = "
## concepts/people/age.sql
select id, 2020 - born as age from lake.raw.people
## concepts/scores/risk.sql
select a.id, a.age * w.kg as risk from lake.derived.age a join lake.derived.weight w using (id)
## concepts/body/weight.sql
select id, kg from lake.raw.people
## reports/people.sql
select count(*) as n from lake.raw.people
";

#[test]
fn bare_selects_are_named_as_other_files_read_them() {
    let server = holding(CONCEPTS);
    let said = scan(&server, &[]).ok();
    assert_contains(&said, "The queries in /concepts/* fill the tables lake.derived.{file}");
    assert_contains(&said, "such as reports/people.sql; if they fill tables, name those with --table-name");
    let edges = [
        "lake.derived.age > lake.derived.risk",
        "lake.derived.weight > lake.derived.risk",
        "lake.raw.people > lake.derived.age",
        "lake.raw.people > lake.derived.weight",
    ];
    assert_eq!(server.edges(), edges);

    // By itself a file shows no rule, and keeps its table.
    server.folder.run(&["import", "sql", "repo/concepts/scores/risk.sql"]).ok();
    assert_eq!(server.edges(), edges);
    write(&server, "\n## concepts/body/weight.sql\nselect id from lake.raw.people");
    let output = server.folder.run(&["check", "repo/concepts/body/weight.sql"]);
    assert_eq!(output.status, 1, "{output:#?}");
    assert_contains(&output.stdout, "lake.derived.risk");
}

#[test]
fn a_query_that_is_named_after_what_it_reads_stays_a_reader() {
    let server = holding("\n## q/orders.sql\nselect * from w.s.orders\n## q/late.sql\nselect id from w.s.orders");
    scan(&server, &[]).ok();
    assert_eq!(server.edges(), [""; 0]);
    scan(&server, &["--table-name", "late.sql=w.{folder}.{file}"]).ok();
    assert_eq!(server.edges(), ["w.s.orders > w.q.late"]);
}

#[test]
fn a_query_beside_its_metadata_is_named_by_its_folders() {
    let server = holding(
        "
## sql/acme/sales/daily_v1/query.sql
select day, sum(total) as total from raw.orders group by day
## sql/acme/sales/daily_v1/metadata.yaml
{friendly_name: Daily sales, owners: [ann@example.com]}
## sql/acme/sales/daily_v1/schema.yaml
fields: [{name: total, type: NUMERIC, description: Before tax}]
## sql/acme/sales/daily_v1/checks.sql
select count(*) as n from acme.sales.daily_v1",
    );
    scan(&server, &[]).ok();
    assert_eq!(server.edges(), ["acme.raw.orders > acme.sales.daily_v1"]);
    assert_eq!(server.columns("acme.sales.daily_v1"), ["day", "total"]);
    assert_eq!(
        server.asset("acme.sales.daily_v1", r#"title owners column(name: "total") { dataType description }"#),
        json!({ "title": "Daily sales", "owners": ["ann@example.com"], "column": { "dataType": "NUMERIC", "description": "Before tax" } })
    );
}

#[test]
fn a_template_is_read_every_way_and_one_that_explodes_costs_only_itself() {
    let server = holding(
        "
## load.sql
{% from 'lib/macros.j2' import total %}
create or replace table w.s.out as select {{ total(['a', 'b']) }} as t
from {% if params.full %}w.s.archive{% else %}w.s.events_{{ ds_nodash }}{% endif %}
## lib/macros.j2
{% macro total(columns) %}{{ columns | join(' + ') }}{% endmacro %}
## loop.sql
select 1
{% include 'loop.sql' %}
## other.sql
insert into {{ params.schema }}.t select a from w.s.out",
    );
    let output = scan(&server, &[]);
    assert_eq!(output.status, 3);
    assert_contains(&output.stderr, "loop.sql:2: the template cannot be rendered");
    assert_contains(&output.stderr, "params.schema");
    assert_eq!(server.edges(), ["w.s.archive > w.s.out", "w.s.events_* > w.s.out"]);
    assert!(server.column_edges().contains(&"w.s.archive.b > w.s.out.t".to_owned()));
}

#[test]
fn one_stray_name_does_not_overrule_a_folders_rule() {
    let stray = "## concepts/old/size.sql\nselect id from lake.raw.people\n## try.sql\nselect id from size";
    let server = holding(&[CONCEPTS, stray].concat());
    scan(&server, &[]).ok();
    assert!(server.edges().contains(&"lake.raw.people > lake.derived.size".to_owned()));
}

#[test]
fn a_configured_dialect_yields_only_to_a_folders_name_and_files_together() {
    let server = holding(
        "
## .sqlfluff
[sqlfluff]
dialect = bigquery
## port_postgres/a.sql
create view w.s.a as select x::text from w.s.raw
## from_mysql/b.sql
create view w.s.b as select `x` from w.s.raw",
    );
    let said = scan(&server, &[]).ok();
    assert_contains(&said, "The SQL is read as bigquery, as .sqlfluff says");
    assert_contains(&said, "port_postgres/ is read as postgres");
    assert!(!said.contains("from_mysql"), "{said}");
}
