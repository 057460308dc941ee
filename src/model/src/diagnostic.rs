//! What the server could not work out, and why it refuses a write.

use std::fmt;

use arcstr::ArcStr;
use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::{AssetId, Sym, TaskId};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Encode, Decode)]
pub struct Diagnostic {
    #[n(0)]
    pub line: Option<u32>,
    /// Stable, for scripts: `SQL_NOT_UNDERSTOOD`.
    #[n(1)]
    pub code: Sym,
    #[cbor(n(2), with = "crate::stored::text")]
    pub message: ArcStr,
}

impl Diagnostic {
    /// An import left a task's lineage as it was, because the new input is worse.
    pub const KEPT: &str = "KEPT";
    /// The same, where the code is unchanged and was only not compiled.
    pub const KEPT_UNCOMPILED: &str = "KEPT_UNCOMPILED";
    /// A task that an import named in `keep` exists.
    pub const KEPT_UNREAD: &str = "KEPT_UNREAD";

    /// The same, where the code is unchanged and its own tool had compiled it.
    pub const KEPT_COMPILED: &str = "KEPT_COMPILED";

    /// A template needs something that is not known, such as a macro or the answer to a query.
    pub const TEMPLATE_GAP: &str = "SQL_TEMPLATE_GAP";

    /// A new task of an import looks like one of another source.
    pub const IN_TWO_SOURCES: &str = "IN_TWO_SOURCES";

    pub fn is_about_keeping(code: &str) -> bool {
        [Self::KEPT, Self::KEPT_UNCOMPILED, Self::KEPT_COMPILED, Self::KEPT_UNREAD].contains(&code)
    }

    pub fn new(code: &str, message: impl Into<ArcStr>) -> Self {
        Self { line: None, code: code.into(), message: message.into() }
    }

    /// Whether code with this diagnostic may move columns that its lineage lacks.
    pub fn loses_lineage(&self) -> bool {
        self.code.starts_with("SQL_")
            || [Self::FORMULA_NOT_UNDERSTOOD, Self::FORMULA_AMBIGUOUS_COLUMN].contains(&self.code.as_str())
    }
}

/// A diagnostic with what it is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub asset: Option<AssetId>,
    pub task: Option<TaskId>,
    pub diagnostic: Diagnostic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteErrorCode {
    Invalid,
    NotFound,
    Forbidden,
    NameTaken,
    Conflict,
    LimitExceeded,
}

impl WriteErrorCode {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Invalid => "INVALID",
            Self::NotFound => "NOT_FOUND",
            Self::Forbidden => "FORBIDDEN",
            Self::NameTaken => "NAME_TAKEN",
            Self::Conflict => "CONFLICT",
            Self::LimitExceeded => "LIMIT_EXCEEDED",
        }
    }

    pub fn because(self, message: impl Into<String>) -> WriteError {
        WriteError { code: self, message: message.into(), step: None, missing: None }
    }
}

/// Why nothing of a report was written.
#[derive(Clone, Debug, PartialEq)]
pub struct WriteError {
    pub code: WriteErrorCode,
    pub message: String,
    /// The step of the report that was refused.
    pub step: Option<usize>,
    /// The name that was not found, so that near ones can be suggested.
    pub missing: Option<String>,
}

impl WriteError {
    /// Also the answer for what exists but is hidden.
    pub fn not_found(what: &str, name: impl fmt::Display) -> Self {
        let name = name.to_string();
        let error = WriteErrorCode::NotFound.because(format!("there is no {what} {}", super::quoted(&name)));
        Self { missing: Some(name), ..error }
    }
}

impl fmt::Display for WriteError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
