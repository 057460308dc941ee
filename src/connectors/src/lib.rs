//! One file a format: each translates what a tool says into reports, and decides nothing.

pub mod archive;
pub mod columns;
pub mod dbt;
pub mod import;
mod json;
pub mod mlflow;
pub mod notebook;
pub mod query_log;
pub mod spreadsheet;
pub mod superset;
pub mod tabular;
pub mod unity_catalog;
