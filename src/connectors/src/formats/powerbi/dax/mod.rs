//! DAX, the language of measures, calculated columns and calculated tables.

mod parser;
mod tables;
mod tracer;

pub use self::tracer::{Names, Tracer};
