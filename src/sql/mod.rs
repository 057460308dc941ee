//! SQL text and known columns in, lineage and diagnostics out.
//!
//! Nothing here does I/O or knows of the graph. Bad input gives a partial result with diagnostics, never a panic,
//! and what cannot be resolved is a diagnostic, never a guess.

mod analysis;
mod front;

pub use self::analysis::*;
use crate::model::{Diagnostic, Dialect, Sym};

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    pub dialect: Dialect,
    /// Completes names that have no catalog, until a `USE` says otherwise.
    pub catalog: Option<&'a str>,
    pub schema: Option<&'a str>,
}

/// What is known of tables before the script runs.
pub trait Schemas {
    /// All its columns in order, or None if no complete list is known.
    fn columns(&mut self, table: &Relation) -> Option<Vec<Sym>>;
}

pub fn analyze(_sql: &str, _options: Options<'_>, _schemas: &mut dyn Schemas) -> Analysis {
    let diagnostic = Diagnostic::new(NOT_UNDERSTOOD, "SQL analysis is not built yet");
    Analysis { diagnostics: vec![diagnostic], ..Analysis::default() }
}
