//! The importers of a warehouse's own records: dbt, query logs and columns; dry runs, and the coverage report.

mod columns;
mod coverage;
pub mod dbt;
mod dbt_environments;
mod dbt_metrics;
mod query_log;
mod query_log_rules;
mod samples;
mod sql;

use crate::support::*;

/// Writes the file, and imports it.
fn import(server: &Server, format: &str, content: &str, more: &[&str]) -> Output {
    server.folder.write("input", content).run(&[&["import", format, "input"], more].concat())
}

fn tasks(server: &Server, field: &str) -> Vec<String> {
    texts(&server.query(&format!("{{ tasks {{ nodes {{ {field} }} }} }}")), &format!("tasks.nodes.{field}"))
}
