//! How the dialects differ, as tables. No other module matches on a dialect.

pub(super) mod lenient;
pub(super) mod postgres_catalog;
pub(super) mod semantics;
pub(super) mod syntax;
