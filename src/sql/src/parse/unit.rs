//! What parsing hands on: every dialect's statements, lowered to a few general forms.

use lineage_model::AssetKind;
use sqlparser::ast::{Ident, ObjectName, Query, Statement};

use super::{SourceText, Transaction};

pub struct Unit<'a> {
    /// Where it starts, from 1.
    pub line: u32,
    pub body: Body,
    pub written: SourceText<'a>,
}

#[derive(Debug)]
pub enum Body {
    /// Only `Query`, `Insert`, `Update`, `Delete` or `Merge`. A multi-table insert comes as one `Insert` a target.
    Statement(Box<Statement>),
    /// A query within what is no table, such as a model: it reads, and returns nothing to a client.
    Read(Box<Query>),
    Define(Box<Definition>),
    /// COPY, UNLOAD, LOAD, BULK INSERT, EXPORT, INSERT OVERWRITE DIRECTORY, a pipe, an exchange of partitions.
    Copy(Box<Transfer>),
    Alter {
        table: ObjectName,
        changes: Vec<ColumnChange>,
    },
    Rename {
        from: ObjectName,
        to: ObjectName,
        /// The new name is in the old one's schema, whatever the session's is.
        keeps_schema: bool,
    },
    Swap(ObjectName, ObjectName),
    /// Of a table or view.
    Drop(ObjectName),
    /// With all that it holds.
    DropSchema(ObjectName),
    Undrop(ObjectName),
    Truncate(ObjectName),
    Transaction(Transaction),
    /// Sets the defaults that it gives, and leaves the other.
    Use {
        catalog: Option<Ident>,
        schema: Option<Ident>,
    },
    /// `USE name`, where the dialect decides whether that is a catalog or a schema.
    UseDatabase(Ident),
    /// The generated columns of a temporary table, as a query of that table.
    Generated(ObjectName, Box<Query>),
    /// A statement that is understood, and what of it is not followed.
    NotFollowed(String),
    /// A statement that may move data, and why it could not be read.
    NotUnderstood(String),
}

/// CREATE TABLE or VIEW of any kind, ALTER VIEW … AS, CACHE TABLE … AS, or a table variable.
#[derive(Debug)]
pub struct Definition {
    pub name: ObjectName,
    pub kind: AssetKind,
    /// Said by a keyword, or by a name such as `#t` or `@t`.
    pub temporary: bool,
    pub if_not_exists: bool,
    /// With a query, these name its columns by position. Empty if the statement lists none.
    pub columns: Vec<ColumnDefinition>,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub struct ColumnDefinition {
    pub name: Ident,
    /// As written.
    pub data_type: Option<String>,
    /// An identity or computed column, which T-SQL's INSERT without a list passes over.
    pub generated: bool,
    /// Where ALTER TABLE puts it, if it says so.
    pub position: Option<Position>,
}

#[derive(Clone, Debug)]
pub enum Position {
    First,
    After(Ident),
}

/// What a new table starts with.
#[derive(Debug)]
pub enum Content {
    Empty,
    Query(Box<Query>),
    /// Another table's columns, before any of its own, without its rows.
    Like(ObjectName),
    /// Another table's columns and rows.
    Clone(ObjectName),
    /// An external table over these files.
    Files(Vec<String>),
}

#[derive(Debug)]
pub struct Transfer {
    /// Empty where the rows come from the client.
    pub from: Vec<Origin>,
    pub to: Destination,
}

#[derive(Debug)]
pub enum Origin {
    /// A table comes as `SELECT … FROM table`. A stage in FROM is a table whose one-part name starts with `@`.
    Query(Box<Query>),
    /// A file, folder or stage, as written but without quotes.
    Location(String),
}

#[derive(Debug)]
pub enum Destination {
    /// `columns` is empty if the statement lists none.
    Table {
        name: ObjectName,
        columns: Vec<Ident>,
    },
    Location(String),
    /// Standard output, or a program.
    Client,
}

#[derive(Debug)]
pub enum ColumnChange {
    Add(ColumnDefinition),
    Drop(Ident),
    Rename {
        from: Ident,
        to: Ident,
    },
    Retype(ColumnDefinition),
    /// The whole list is given anew.
    Replace(Vec<ColumnDefinition>),
}
