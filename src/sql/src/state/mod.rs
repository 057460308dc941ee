//! What a script knows as it runs: its tables and variables, their columns, and what has been written to them.
//!
//! A variable is a table of one column. Nothing copies sources from one table to the next: a write notes which
//! `history` version of each table it read, and `script::flows` follows those links once, at the end. So a branch
//! costs only what it changes (`paths`), and a loop needs one pass, whose end is linked back to its start.

mod history;
mod names;
mod paths;
mod shape;
mod tables;
mod types;
mod variables;
mod write;

pub use self::history::{Contents, Version};
pub use self::paths::{Mark, Path};
pub use self::shape::{Field, Key, Shape};
pub use self::tables::{ColumnId, TableId, Tables};
pub use self::types::Type;
pub use self::variables::{ScopeId, Text, Texts, VALUE, has_hole, holes_in, without_holes};
pub use self::write::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// Made from no column.
    Constant,
    Column(ColumnId),
    /// The rows of a table, whatever its columns.
    Rows(TableId),
    /// One of the statement in hand.
    Node(usize),
}
