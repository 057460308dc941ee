use super::*;
use crate::warehouse::dbt::artifact;

const PROJECT: &str = r#"
## dbt_project.yml
name: zoo
profile: zoo
## profiles.yml
zoo:
  target: dev
  outputs:
    dev: {type: postgres, dbname: db, schema: ann, password: hunter2}
    prod: {type: postgres, dbname: db, schema: s, password: hunter2}
## seeds/animals.csv
id,food,fed_at
"#;
const DIETS: &str = "select {{ food() }} as food from {{ ref('animals') }}";
const MACRO: &str = "{% macro food() %}food{% endmacro %}";

fn zoo(files: &str) -> Server {
    holding(&[PROJECT, files].concat())
}

fn code(server: &Server) -> String {
    task(server, "dbt:zoo", "model.zoo.diets", "code")["code"].as_str().unwrap().to_owned()
}

#[test]
fn the_production_target_counts_unless_another_is_chosen() {
    let server = zoo("\n## models/diets.sql\nselect food, '{{ target.password }}' as p from {{ ref('animals') }}");
    let output = scan(&server, &[]);
    assert!(![output.stdout, output.stderr, code(&server)].concat().contains("hunter2"));
    assert_eq!(server.column_edges(), ["db.s.animals.food > db.s.diets.food"]);
    server.folder.run(&["import", "dbt", "repo", "--target", "dev"]).ok();
    assert_eq!(server.edges(), ["db.ann.animals > db.ann.diets", "db.s.animals > db.s.diets"]);
    assert_contains(&scan(&server, &["--target", "qa"]).stderr, "has no target `qa`");
}

#[test]
fn both_sides_of_an_incremental_model_count() {
    let server = zoo("\n## models/diets.sql\n{{ config(materialized='incremental') }}
        select {% if is_incremental() %}id{% else %}food{% endif %} as x from {{ ref('animals') }}");
    scan(&server, &[]).ok();
    assert_eq!(server.column_edges(), ["db.s.animals.food > db.s.diets.x", "db.s.animals.id > db.s.diets.x"]);
    assert_eq!(server.columns("db.s.diets"), ["x"]);
}

#[test]
fn an_unknown_macro_is_one_gap_and_costs_only_what_it_prints() {
    for (sql, name) in [
        ("select food, {{ other.hash('id') }} as key from {{ ref('animals') }}", "other.hash"),
        ("select food {{ other.more() }} from {{ ref('animals') }}", "other.more"),
        ("select {{ other.first() }}, food from {{ ref('animals') }} {{ other.first() }}", "other.first"),
        (
            "with d as ({{ other.days() }}) select a.food, d.day from {{ ref('animals') }} a, d where d.day > 1",
            "other.days",
        ),
        (
            "select food, {{ dbt_utils.pivot('food', dbt_utils.get_column_values(ref('animals'), 'food')) }}
             from {{ ref('animals') }}",
            "dbt_utils.get_column_values",
        ),
    ] {
        let server = zoo(&format!("\n## models/diets.sql\n{{# a\nb #}}\n{sql}"));
        let output = scan(&server, &["--format", "json"]);
        let warnings = texts(&serde_json::from_str(&output.stdout).unwrap(), "warnings");
        assert_eq!((output.status, warnings.len()), (3, 1), "{output:#?}");
        assert!(warnings[0].starts_with("models/diets.sql:3: ") && warnings[0].contains(name), "{warnings:?}");
        assert_eq!(server.column_edges(), ["db.s.animals.food > db.s.diets.food"], "{sql}");
        assert!(server.columns("db.s.diets").iter().all(|column| !column.contains('{')), "{sql}");
    }
}

#[test]
fn the_environment_is_read_only_by_name() {
    let server =
        zoo("\n## models/diets.sql\nselect food from {{ ref('animals') }} join db.s.{{ env_var('PEN') }} using (id)");
    let scan = |flags: &[&str]| {
        let output = lineage(server.folder.path()).args(["scan", "repo"]).args(flags).env("PEN", "aviary").output();
        String::from_utf8(output.unwrap().stderr).unwrap()
    };
    assert_contains(&scan(&[]), "the environment variable `PEN` has no value");
    assert!(!code(&server).contains("aviary"));
    scan(&["--env", "PEN", "--write"]);
    assert!(server.edges().contains(&"db.s.aviary > db.s.diets".to_owned()));
    assert!(!std::fs::read_to_string(server.folder.path().join("lineage.toml")).unwrap().contains("aviary"));
}

#[test]
fn a_diagnostic_has_the_line_of_the_file() {
    let server = zoo(
        "\n## models/diets.sql\nselect\n{% for n in range(9) %}\n  id as id{{ n }},\n{% endfor %}\n  nowhere\nfrom {{ ref('animals') }}",
    );
    assert_contains(&scan(&server, &[]).stderr, "models/diets.sql:5: ");
}

#[test]
fn a_template_that_fails_costs_only_its_file() {
    let server = zoo(&format!("\n## models/diets.sql\n{DIETS}\n## macros/food.sql\n{MACRO}"));
    scan(&server, &[]).ok();
    write(
        &server,
        "\n## macros/food.sql\n{% macro food() %}{{ food() }}{% endmacro %}\n## models/menu.sql\nselect food from {{ ref('diets') }}",
    );
    let output = scan(&server, &["--prune"]);
    assert_eq!(output.status, 3);
    assert_contains(&output.stderr, "diets.sql:1: the template cannot be rendered: `food` calls or includes itself");
    assert_eq!(server.column_edges(), ["db.s.animals.food > db.s.diets.food", "db.s.diets.food > db.s.menu.food"]);
}

#[test]
fn a_model_that_prints_nothing_is_a_gap() {
    for (template, why) in [("", "the model has no SQL"), ("{% for row in run_query('') %}{% endfor %}", "run_query")] {
        let output = scan(&zoo(&format!("\n## models/diets.sql\n{template}")), &[]);
        assert_eq!(output.status, 3);
        assert!(output.stderr.contains("models/diets.sql:1: ") && output.stderr.contains(why), "{output:#?}");
    }
}

#[test]
fn only_the_variables_of_vars_yml_reach_the_projects_settings() {
    let server = zoo("
## dbt_project.yml
{name: zoo, profile: zoo, vars: {a: own}, seeds: {+schema: \"{{ var('a', 'x') }}_{{ var('b', 'y') }}\"}}
## vars.yml
vars: {b: apart}");
    scan(&server, &[]).ok();
    assert_eq!(server.assets(), ["db.s_x_apart.animals"]);
}

#[test]
fn a_python_model_is_a_table_with_its_references() {
    let server = zoo("
## dbt_project.yml
{name: zoo, profile: zoo, models: {+materialized: view}}
## models/diets.py
def model(dbt, session):
    return dbt.ref('animals')  # not dbt.ref('diets')");
    scan(&server, &[]).ok();
    assert_eq!(server.edges(), ["db.s.animals > db.s.diets"]);
    assert_eq!(server.asset("db.s.diets", "kind"), json!({ "kind": "TABLE" }));
}

#[test]
fn no_project_is_read_twice_and_none_undoes_its_namesake() {
    let server = zoo("
## packages.yml
packages: [{local: vendor}]
## vendor/dbt_project.yml
{name: feed, profile: zoo}
## vendor/models/hay.sql
select 1 as a
## old/dbt_project.yml
{name: zoo, profile: zoo}
## old/models/cages.sql
select 1 as a");
    let output = scan(&server, &["--prune"]);
    assert_contains(&output.stderr, "old/dbt_project.yml: dbt_project.yml is the project `zoo` too");
    assert_eq!(tasks(&server), ["model.feed.hay", "seed.zoo.animals"]);
}

#[test]
fn a_project_that_builds_nothing_stays_one_source() {
    let server = holding(
        "
## dbt_project.yml
name: zoo
## models/all.yml
sources: [{name: s, tables: [{name: t}]}]
exposures: [{name: map, type: dashboard, depends_on: [\"source('s', 't')\"]}]",
    );
    scan(&server, &[]).ok();
    assert_contains(&scan(&server, &[]).ok(), "Added 0 assets, 0 tasks and 0 edges");
}

#[test]
fn a_naming_rule_that_fails_is_named() {
    let rule = "{% macro generate_schema_name(custom, node) %}{{ env_var('ZONE') }}{% endmacro %}";
    let output = scan(&zoo(&format!("\n## macros/rule.sql\n{rule}")), &[]);
    assert_eq!(output.status, 2);
    assert_contains(&output.stderr, "no model's name is known: the environment variable `ZONE` has no value");
}

fn import_manifest(server: &Server) {
    let node = json!({
        "resource_type": "model", "package_name": "zoo", "database": "db", "schema": "s", "name": "diets",
        "raw_code": DIETS, "compiled_code": "select food from db.s.animals -- by dbt",
        "depends_on": { "nodes": ["seed.zoo.animals"] },
    });
    let seed =
        json!({ "resource_type": "seed", "package_name": "zoo", "database": "db", "schema": "s", "name": "animals" });
    let manifest = json!({
        "nodes": { "model.zoo.diets": node, "seed.zoo.animals": seed },
        "macros": { "macro.zoo.food": { "name": "food", "package_name": "zoo", "macro_sql": MACRO } },
    });
    server.folder.write("manifest.json", artifact("manifest", 1, manifest));
    server.folder.run(&["import", "dbt", "manifest.json"]).ok();
}

#[test]
fn compiled_sql_stands_until_the_model_or_its_macro_changes() {
    let server = zoo(&format!("\n## models/diets.sql\n{DIETS}\n## macros/food.sql\n{MACRO}"));
    scan(&server, &[]).ok();
    import_manifest(&server);
    assert_contains(&code(&server), "by dbt");
    scan(&server, &["--prune"]).ok();
    assert_contains(&code(&server), "by dbt");
    write(&server, "\n## macros/food.sql\n{% macro food() %}id{% endmacro %}");
    scan(&server, &[]).ok();
    assert_eq!(server.column_edges(), ["db.s.animals.id > db.s.diets.food"]);
}

#[test]
fn a_project_without_a_profile_builds_where_the_graph_has_it() {
    let server = zoo(
        "\n## profiles.yml\n{}\n## models/menu.sql\nselect 1 as a from {{ ref('diets') }}\n## models/diets.sql\nselect 1",
    );
    import_manifest(&server);
    assert_contains(&scan(&server, &[]).ok(), "the graph has dbt:zoo there");
    assert!(server.edges().contains(&"db.s.diets > db.s.menu".to_owned()));
}
