//! Telling what a file is from its start, to suggest the right format after the wrong one.

use std::io::Read;

use indicatif::ProgressBar;

use super::Input;

/// Each format with words, in lower case, that only its files hold together. The first that fits counts.
const SIGNS: &[(&str, &[&str])] = &[
    ("dbt", &["\"dbt_schema_version\""]),
    ("openlineage", &["\"eventtime\""]),
    ("notebook", &["\"cell_type\""]),
    ("notebook", &["databricks notebook source"]),
    ("unity-catalog", &["source_table_full_name"]),
    ("query-log", &["query_text"]),
    ("query-log", &["statement_text"]),
    ("query-log", &["job_id", "query"]),
    ("query-log", &["queryid", "calls"]),
    ("query-log", &["statement: ", "log"]),
    ("query-log", &["\"error_severity\""]),
    ("query-log", &[",log,00000,"]),
    ("superset", &["database_uuid"]),
    ("superset", &["sqlalchemy_uri"]),
    ("columns", &["table_name", "column_name", "data_type"]),
    ("superset", &["dashboard_title"]),
    ("superset", &["slice_name"]),
    ("superset", &["metadata.yaml"]),
    ("mlflow", &["\"model_versions\""]),
    ("mlflow", &["\"registered_models\""]),
    ("sql", &["select", "from"]),
    ("sql", &["create table"]),
    ("csv", &["source", "target"]),
    ("csv", &["asset", "owner"]),
    ("csv", &["asset", "tier"]),
    ("csv", &["[content_types].xml"]),
];

pub fn format_of(input: &Input) -> Option<&'static str> {
    if let Some(url) = input.url() {
        return url.starts_with("postgres").then_some("columns");
    }
    // Standard input and pipes have been read already.
    input.size()?;
    let mut start = Vec::new();
    input.open(&ProgressBar::hidden()).ok()?.take(64 << 10).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(&start).to_lowercase();
    let is_sql = input.name.ends_with(".sql");
    let signs = SIGNS.iter().filter(|(format, _)| !is_sql || matches!(*format, "sql" | "notebook"));
    signs.into_iter().find(|(_, words)| words.iter().all(|word| start.contains(word))).map(|(format, _)| *format)
}
