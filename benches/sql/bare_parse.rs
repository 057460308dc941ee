//! The floor for SQL analysis: reads cases as `lineage sql --batch` does, and only parses them.

use std::hint::black_box;
use std::io::stdin;

use serde::Deserialize;
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::Parser;

/// The allocator of the real binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Deserialize)]
struct Case {
    sql: String,
}

fn main() -> anyhow::Result<()> {
    for line in stdin().lines() {
        let case: Case = serde_json::from_str(&line?)?;
        black_box(Parser::parse_sql(&GenericDialect, &case.sql)?);
    }
    Ok(())
}
