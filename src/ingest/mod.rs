//! One file a format: each translates what a tool says into reports, and decides nothing.

pub mod archive;
pub mod columns;
mod datasets;
pub mod dbt;
pub mod import;
pub mod openlineage;
pub mod sql;
pub mod tabular;
mod text;

pub use self::text::{decode_text, detect_encoding};
