//! Why an import warns, and its warnings grouped by that.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use lineage_model::Diagnostic;
use lineage_sql as sql;
use serde::Serialize;

/// What many warnings have in common. It names no file or table; each warning's message does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cause {
    pub what: &'static str,
    /// What the user can do about it.
    pub fix: &'static str,
}

impl Cause {
    pub const DEFAULT_NAME: Self =
        Self { what: "a table's catalog or schema is not known", fix: "give --catalog and --schema" };
    pub const PLACEHOLDER: Self =
        Self { what: "a name holds a placeholder, so its table is left out", fix: "give its value: --var NAME=VALUE" };
    pub const INVALID_NAME: Self =
        Self { what: "a name is not valid, so its table is left out", fix: "correct the name where it is written" };
    pub const NOT_UNDERSTOOD: Self = Self {
        what: "SQL was not understood, so its lineage is missing",
        fix: "give the right --dialect, and --var for each placeholder; `lineage sql FILE` tries one script",
    };
    pub const NOT_PRUNED: Self =
        Self { what: "nothing was pruned", fix: "import the whole source with --prune, once all of it can be read" };
    pub const PRUNING_REFUSED: Self = Self {
        what: "pruning was refused",
        fix: "check that the paths are all of the source; `--prune --force --dry-run` lists what would go",
    };
    pub const SERVER_NOT_TOLD_APART: Self = Self {
        what: "a database server is not told apart from others",
        fix: "ask for a grant to write its catalog, or name the server in a [[catalog]] of the configuration",
    };

    /// Of a diagnostic that the server gave.
    pub fn of_code(code: &str) -> Self {
        const IMPORT_COLUMNS: &str = "import the tables' columns with `lineage import columns`, or their CREATE TABLE";
        let (what, fix) = match code {
            "DEFAULT_NAME" => return Self::DEFAULT_NAME,
            "PLACEHOLDER" => return Self::PLACEHOLDER,
            "INVALID_NAME" => return Self::INVALID_NAME,
            sql::NOT_UNDERSTOOD => return Self::NOT_UNDERSTOOD,
            sql::UNEXPANDED_STAR => ("the columns of a table or a function are not known", IMPORT_COLUMNS),
            sql::AMBIGUOUS_COLUMN => ("a column could belong to several tables, so it has no edge", IMPORT_COLUMNS),
            sql::UNKNOWN_COLUMN => (
                "a column is in none of the tables that its statement reads",
                "correct the SQL, or import the tables' columns again if they have changed",
            ),
            sql::COLUMN_COUNT => (
                "columns cannot be matched by position",
                "list the columns in the statement, or import the tables' columns with `lineage import columns`",
            ),
            sql::DYNAMIC => (
                "dynamic SQL has a name or a clause that is known only when it runs",
                "import the scripts that call it, or a query log",
            ),
            sql::UNKNOWN_ROUTINE => {
                ("a routine is called whose definition is not known", "import the file that defines it")
            }
            sql::NOT_FOLLOWED => (
                "a statement moves data in another file, language or system",
                "import what it refers to, or state its edges with `lineage import csv`",
            ),
            sql::UNKNOWN_TEMPORARY => (
                "a script reads a temporary table that it does not fill",
                "put the statements that fill it and read it in one script",
            ),
            Diagnostic::FORMULA_NOT_UNDERSTOOD => (
                "a step or a formula was not understood, so some columns lack a part of their lineage",
                "correct it if it is wrong; if not, add the missing edges with edgeAdd",
            ),
            Diagnostic::FORMULA_AMBIGUOUS_COLUMN => {
                ("a column could belong to several tables, so it has no edge", IMPORT_COLUMNS)
            }
            Diagnostic::FORMULA_UNKNOWN_COLUMN => (
                "a field is made from a column that is not there",
                "correct the field, or import the table's columns again if they have changed",
            ),
            Diagnostic::FORMULA_UNKNOWN_SOURCE => (
                "some fields come from a source that cannot be followed",
                "import the files that define it together with these, or add the missing edges with edgeAdd",
            ),
            "SQL_GAP" => ("a part of a task's SQL was not resolved", "ask for a grant to read its code, to see which"),
            "AMBIGUOUS_COLUMN" => {
                ("a name fits several columns that differ only in case", "spell it exactly as the table does")
            }
            "CATALOG_CONTESTED" => (
                "two servers have a catalog of the same name",
                "say whether they are one server, in a [[catalog]] of the configuration",
            ),
            "SHARED_PATH" => ("two tables lie in one path", "if they are one table, join them with assetAliasAdd"),
            "INVALID_COLUMN" => ("a column's name is empty or too long, so it is left out", "give it a name with AS"),
            "UNKNOWN_JOB" => ("a job that is named as a source is not known", "import its events, then these again"),
            "DETAILS_SKIPPED" => ("an input's details were left out", "ask for a grant to write that asset"),
            "PARENT_SKIPPED" => ("a task's parent was left out", "ask for a grant on the parent's namespace"),
            "FUTURE_TIME" => ("a time is in the future", "check the clock and the time zone of the source"),
            Diagnostic::KEPT_UNCOMPILED => (
                "a model was not compiled this time, so it keeps the lineage of its earlier SQL",
                "none is needed; after `dbt compile` a manifest has every model's SQL",
            ),
            Diagnostic::TEMPLATE_GAP => (
                "a template needs what is not known, so some of its columns or tables are missing",
                "give variables with --var; for dbt, run `dbt deps`, or import the manifest of a `dbt compile` too",
            ),
            Diagnostic::IN_TWO_SOURCES => (
                "another source has a task of the same name that makes the same table",
                "if that is this source before it moved, remove it: `lineage sources NAME --remove`",
            ),
            Diagnostic::KEPT => (
                "a task keeps its lineage, because the new input is worse",
                "mend the file or give the missing --var; --force takes it as it is",
            ),
            _ => ("the server left something out", "upgrade this command to the server's version, which knows more"),
        };
        Self { what, fix }
    }
}

/// The warnings that have one cause.
#[derive(Clone, Serialize)]
pub struct WarningGroup {
    pub cause: &'static str,
    pub count: usize,
    /// The first.
    pub example: String,
    pub fix: &'static str,
}

#[derive(Default)]
pub(super) struct WarningGroups(BTreeMap<Cause, WarningGroup>);

impl WarningGroups {
    pub fn add(&mut self, cause: Cause, message: &str) {
        let first = || WarningGroup { cause: cause.what, count: 0, example: message.into(), fix: cause.fix };
        self.0.entry(cause).or_insert_with(first).count += 1;
    }

    pub fn absorb(&mut self, other: Self) {
        for (cause, group) in other.0 {
            self.0.entry(cause).and_modify(|known| known.count += group.count).or_insert(group);
        }
    }

    pub fn largest_first(&self) -> Vec<WarningGroup> {
        let mut groups: Vec<_> = self.0.values().cloned().collect();
        groups.sort_by_key(|group| Reverse(group.count));
        groups
    }
}
