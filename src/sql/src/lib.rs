//! SQL text and known columns in, lineage and diagnostics out.
//!
//! Nothing here does I/O or knows of the graph. Bad input gives a partial result with diagnostics, never a panic,
//! and what cannot be resolved is a diagnostic, never a guess.
//!
//! `parse` cuts the text into statements, `resolve` traces each one's values to table columns, and `script` keeps
//! the tables between statements and joins their writes into flows. `dialect` holds every dialect's differences.

mod analysis;
pub mod batch;
mod dialect;
mod parse;
mod resolve;
mod script;
#[cfg(test)]
mod tests;

use lineage_model::{Dialect, Sym};

pub use self::analysis::*;
pub use self::parse::{
    Command, NormalizedQuery, Transaction, free_text, normalized_queries, session_command, without_secrets,
};
use self::script::{LooseEnds, Script};
pub use self::script::{Made, NamedTable};

/// Rises with every change that can alter an analysis. Stored SQL is then analysed again.
pub const VERSION: u32 = 2;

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

/// Knows nothing of any table.
pub struct NoSchemas;

impl Schemas for NoSchemas {
    fn columns(&mut self, _: &Relation) -> Option<Vec<Sym>> {
        None
    }
}

pub fn analyze(sql: &str, options: Options<'_>, schemas: &mut dyn Schemas) -> Analysis {
    run(sql, options, schemas, LooseEnds::Hidden)
}

/// As `analyze`, for showing one script: a temporary table that it only fills, or only reads, appears as a table.
pub fn analyze_alone(sql: &str, options: Options<'_>, schemas: &mut dyn Schemas) -> Analysis {
    run(sql, options, schemas, LooseEnds::Shown)
}

/// As `analyze`, knowing no table's columns, and with all the tables that it names, temporary ones too.
pub fn analyze_with_tables(sql: &str, options: Options<'_>) -> (Analysis, Vec<NamedTable>) {
    let mut schemas = NoSchemas;
    let mut script = Script::new(options, &mut schemas).noting_places();
    parse::read(sql, options.dialect, &mut |unit| script.run(&unit));
    let tables = script.named_tables(sql);
    (script.finish(LooseEnds::Hidden), tables)
}

/// Whether a ROLLBACK takes back CREATE and DROP too.
pub fn has_transactional_ddl(dialect: Dialect) -> bool {
    dialect::semantics::Semantics::of(dialect).transactional_ddl
}

fn run(sql: &str, options: Options<'_>, schemas: &mut dyn Schemas, loose_ends: LooseEnds) -> Analysis {
    let mut script = Script::new(options, schemas);
    parse::read(sql, options.dialect, &mut |unit| script.run(&unit));
    script.finish(loose_ends)
}
