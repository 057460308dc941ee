//! Lineage that a client worked out from another language than SQL, such as DAX.
//!
//! It stays in names, as SQL does, so that it can be matched with the graph again when the graph changes.

use std::fmt;

use minicbor::{Decode, Encode};
use serde::Serialize;

use super::{AssetName, Dependence, Diagnostic, Sym, Transform};

/// A table's name, with only the parts that are known.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Encode, Decode)]
pub struct TableName {
    #[n(0)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub catalog: Option<Sym>,
    #[n(1)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Sym>,
    #[n(2)]
    pub name: Sym,
}

impl TableName {
    /// None unless it has all its parts.
    pub fn complete(&self) -> Option<AssetName> {
        AssetName::new(self.catalog.as_ref()?, self.schema.as_ref()?, &self.name).ok()
    }
}

impl From<&AssetName> for TableName {
    fn from(name: &AssetName) -> Self {
        let parts = name.parts();
        Self {
            catalog: Some(Sym::new(&parts.catalog)),
            schema: Some(Sym::new(&parts.schema)),
            name: Sym::new(&parts.object),
        }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for part in [&self.catalog, &self.schema].into_iter().flatten() {
            write!(f, "{part}.")?;
        }
        f.write_str(&self.name)
    }
}

/// How one asset is made.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub struct Formulas {
    #[cbor(n(0), decode_with = "crate::stored::list")]
    pub tables: Box<[TableName]>,
    #[cbor(n(1), decode_with = "crate::stored::list")]
    pub formulas: Box<[Formula]>,
    /// What the client could not follow.
    #[cbor(n(2), decode_with = "crate::stored::list")]
    pub gaps: Box<[Diagnostic]>,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Formula {
    /// The column that it makes, or `*` if it picks rows. None if it only needs its columns to be there.
    #[n(0)]
    pub to: Option<Sym>,
    #[n(1)]
    pub expression: Option<Sym>,
    #[n(2)]
    pub line: u32,
    #[cbor(n(3), decode_with = "crate::stored::list")]
    pub references: Box<[Reference]>,
}

/// A column, or a table's rows, that a formula reads.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Reference {
    /// Places in `Formulas::tables`. With several, the column is of whichever has it.
    #[cbor(n(0), decode_with = "crate::stored::list")]
    pub tables: Box<[u32]>,
    /// None for the rows alone, as when they are counted.
    #[n(1)]
    pub column: Option<Sym>,
    #[n(2)]
    pub presence: super::Presence,
    #[n(3)]
    pub kind: Dependence,
    #[n(4)]
    pub transform: Transform,
}

impl Diagnostic {
    /// A part of a formula was not understood, so it may read any column of the task's inputs.
    pub const FORMULA_NOT_UNDERSTOOD: &str = "FORMULA_NOT_UNDERSTOOD";
    /// A formula's column could be of several tables, so it has no edge.
    pub const FORMULA_AMBIGUOUS_COLUMN: &str = "FORMULA_AMBIGUOUS_COLUMN";
    /// A formula names a column that its table lacks.
    pub const FORMULA_UNKNOWN_COLUMN: &str = "FORMULA_UNKNOWN_COLUMN";
    /// Some values come from a place that is not known, and not from the task's inputs.
    pub const FORMULA_UNKNOWN_SOURCE: &str = "FORMULA_UNKNOWN_SOURCE";
}
