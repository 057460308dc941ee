//! Real dbt projects: each compiled model must resolve against its project's catalog.

use std::fs;
use std::path::Path;

use serde_json::{Map, Value, json};

use crate::batch;

fn read(path: &Path) -> Option<Value> {
    Some(serde_json::from_slice(&fs::read(path).ok()?).unwrap())
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn lower_names<'a>(columns: impl IntoIterator<Item = &'a Value>, key: &str) -> Vec<String> {
    columns.into_iter().map(|column| column[key].as_str().unwrap().to_lowercase()).collect()
}

fn columns(table: &Value) -> Vec<String> {
    let mut columns: Vec<&Value> = entries(&table["columns"]).map(|(_, column)| column).collect();
    columns.sort_by_key(|column| column["index"].as_u64());
    lower_names(columns, "name")
}

fn schemas(catalog: &Value) -> Map<String, Value> {
    let tables = entries(&catalog["nodes"]).chain(entries(&catalog["sources"]));
    let named = tables.map(|(_, table)| {
        let parts = ["database", "schema", "name"].iter().filter_map(|part| table["metadata"][part].as_str());
        (parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("."), json!(columns(table)))
    });
    named.collect()
}

#[test]
#[ignore = "needs LINEAGE_SAMPLES"]
fn dbt_models_give_the_columns_of_their_catalogs() {
    let samples = std::env::var("LINEAGE_SAMPLES").expect("set LINEAGE_SAMPLES to the folder of sample data");
    let mut compared = 0;
    for project in fs::read_dir(Path::new(&samples).join("public/dbt")).unwrap().map(|entry| entry.unwrap().path()) {
        let Some(catalog) = read(&project.join("catalog.json")) else { continue };
        let manifest = read(&project.join("manifest.json")).unwrap();
        let schemas = schemas(&catalog);
        let models = entries(&manifest["nodes"]).filter(|(_, node)| node["resource_type"] == "model");
        let cases = models.filter_map(|(id, node)| {
            let sql = node["compiled_code"].as_str().or(node["compiled_sql"].as_str())?;
            Some(json!({"id": id, "dialect": manifest["metadata"]["adapter_type"], "sql": sql, "schemas": schemas}))
        });
        for result in batch(cases.map(|case| case.to_string())) {
            let id = result["id"].as_str().unwrap();
            assert_eq!(result["diagnostics"], Value::Null, "{id}");
            if let Some(table) = catalog["nodes"].get(id) {
                assert_eq!(lower_names(result["columns"].as_array().unwrap(), "column"), columns(table), "{id}");
                compared += 1;
            }
        }
    }
    assert!(compared > 100, "only {compared} models were compared");
}
