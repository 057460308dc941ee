//! How each dialect is spelled: the one table of differences that parsing reads.

use lineage_model::Dialect;
use sqlparser::dialect::{self as grammars, Dialect as Grammar};

use super::lenient::Lenient;

/// The program that usually runs a dialect's scripts, and has commands of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Client {
    /// `\copy`, `\set`; any dialect may have these.
    Psql,
    /// `.import`, `.mode`
    Dot,
    /// `!set`
    Bang,
    /// `:setvar`
    Sqlcmd,
    /// `REM`, `PROMPT`, `@script`, `/`
    SqlPlus,
    /// `source file`
    Mysql,
    /// `.LOGON`, `.RUN FILE`
    Bteq,
}

/// How the procedural language is laid out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Procedural {
    /// `DECLARE a int; b int; BEGIN … END`
    Sections,
    /// `BEGIN DECLARE a int; DECLARE b int; … END`
    Statements,
    /// T-SQL: no semicolons needed, no THEN, and a routine runs to the end of its batch.
    Batches,
}

pub struct Syntax {
    /// Whose repairs apply.
    pub dialect: Dialect,
    /// Tried first; the others are tried when it refuses a statement.
    pub grammar: &'static (dyn Grammar + Sync),
    pub client: Client,
    pub procedural: Procedural,
    /// `"text"` is a string, not a name.
    pub double_quoted_strings: bool,
    /// `'it\'s'`
    pub backslash_escapes: bool,
    /// `'''text'''`
    pub triple_quotes: bool,
    /// `$$text$$`
    pub dollar_quotes: bool,
    /// `[my name]`
    pub bracketed_names: bool,
    /// `[my name]`, unless it looks like an array or an index.
    pub may_bracket_names: bool,
    /// `t@link` is one name.
    pub database_links: bool,
    /// `my-project.sales.events_*`, and dots inside backticks.
    pub path_names: bool,
    /// `#t` is a name.
    pub hash_names: bool,
    /// What starts a comment to the end of the line, beside `--`.
    pub line_comments: &'static [&'static str],
    pub nested_comments: bool,
    /// `/*!50003 CREATE VIEW … */` is run.
    pub executable_comments: bool,
    /// `@stage/path`, and `$1` for a column of its files.
    pub stages: bool,
    /// `SELECT total: a + b`
    pub prefix_aliases: bool,
    /// `FROM STREAM t` reads t.
    pub streams: bool,
    /// DECLARE outside a routine opens a block even before a cursor.
    pub no_session_cursors: bool,
    /// `$name` is filled in before the script runs.
    pub dollar_placeholders: bool,
    /// So is `&name`.
    pub ampersand_placeholders: bool,
    /// `payload :field` reads a field.
    pub colon_paths: bool,
    /// `x -> 'a'` is a lambda, not a JSON path.
    pub only_lambda_arrows: bool,
    /// Outside a routine, `SELECT … INTO t` makes a table.
    pub select_into_table: bool,
    /// `ALTER TABLE a.t RENAME TO u` gives `a.u`.
    pub rename_keeps_schema: bool,
    /// The variable of `FOR r IN query` is one that was declared before.
    pub declares_loop_rows: bool,
    /// `EXECUTE p` calls a procedure, and not a prepared statement or a text.
    pub executes_procedures: bool,
    /// In `CREATE FUNCTION f AS 'text'`, the text names a class.
    pub functions_are_classes: bool,
    /// `CREATE MACRO f(x int) x + 1`
    pub bare_macros: bool,
    /// DROP SCHEMA takes its tables along without the word CASCADE.
    pub drops_cascade: bool,
    /// `a ->> b` hands the rows of one statement to the next.
    pub pipes_statements: bool,
    /// `SEL`, `NE`, `LOCKING ROW FOR ACCESS`, `x (FORMAT '9')`
    pub teradata_forms: bool,
    /// `ENGINE = Distributed(…)` and a dictionary's `SOURCE(…)` name where the rows are.
    pub engines: bool,
    /// A TEMPORARY table is only a name for rows that last, in another system.
    pub temporary_tables_last: bool,
}

const STANDARD: Syntax = Syntax {
    dialect: Dialect::Generic,
    grammar: &Lenient,
    client: Client::Psql,
    procedural: Procedural::Statements,
    double_quoted_strings: false,
    backslash_escapes: false,
    triple_quotes: false,
    dollar_quotes: true,
    bracketed_names: false,
    may_bracket_names: false,
    database_links: false,
    path_names: false,
    hash_names: false,
    line_comments: &[],
    nested_comments: false,
    executable_comments: false,
    stages: false,
    prefix_aliases: false,
    streams: false,
    no_session_cursors: false,
    dollar_placeholders: false,
    ampersand_placeholders: false,
    colon_paths: false,
    only_lambda_arrows: false,
    select_into_table: false,
    rename_keeps_schema: false,
    declares_loop_rows: false,
    executes_procedures: false,
    functions_are_classes: false,
    bare_macros: false,
    drops_cascade: false,
    pipes_statements: false,
    teradata_forms: false,
    engines: false,
    temporary_tables_last: false,
};

const GENERIC: Syntax = Syntax {
    hash_names: true,
    may_bracket_names: true,
    path_names: true,
    dollar_placeholders: true,
    colon_paths: true,
    select_into_table: true,
    ..STANDARD
};

const POSTGRES: Syntax = Syntax {
    dialect: Dialect::Postgres,
    declares_loop_rows: true,
    grammar: &grammars::PostgreSqlDialect {},
    procedural: Procedural::Sections,
    nested_comments: true,
    select_into_table: true,
    rename_keeps_schema: true,
    ..STANDARD
};

const REDSHIFT: Syntax = Syntax {
    dialect: Dialect::Redshift,
    grammar: &grammars::RedshiftSqlDialect {},
    backslash_escapes: true,
    hash_names: true,
    nested_comments: false,
    ..POSTGRES
};

const MYSQL: Syntax = Syntax {
    dialect: Dialect::Mysql,
    drops_cascade: true,
    grammar: &grammars::MySqlDialect {},
    client: Client::Mysql,
    executable_comments: true,
    double_quoted_strings: true,
    backslash_escapes: true,
    dollar_quotes: false,
    line_comments: &["#"],
    ..STANDARD
};

const SQLITE: Syntax = Syntax {
    dialect: Dialect::Sqlite,
    grammar: &grammars::SQLiteDialect {},
    client: Client::Dot,
    bracketed_names: true,
    rename_keeps_schema: true,
    ..STANDARD
};

const DUCKDB: Syntax = Syntax {
    dialect: Dialect::Duckdb,
    grammar: &grammars::DuckDbDialect,
    prefix_aliases: true,
    client: Client::Dot,
    rename_keeps_schema: true,
    ..STANDARD
};

const SNOWFLAKE: Syntax = Syntax {
    dialect: Dialect::Snowflake,
    drops_cascade: true,
    pipes_statements: true,
    grammar: &grammars::SnowflakeDialect,
    client: Client::Bang,
    procedural: Procedural::Sections,
    backslash_escapes: true,
    line_comments: &["//"],
    stages: true,
    no_session_cursors: true,
    ampersand_placeholders: true,
    colon_paths: true,
    only_lambda_arrows: true,
    ..STANDARD
};

const BIGQUERY: Syntax = Syntax {
    dialect: Dialect::Bigquery,
    grammar: &grammars::BigQueryDialect,
    double_quoted_strings: true,
    backslash_escapes: true,
    triple_quotes: true,
    dollar_quotes: false,
    path_names: true,
    line_comments: &["#"],
    rename_keeps_schema: true,
    ..STANDARD
};

const HIVE: Syntax = Syntax {
    dialect: Dialect::Hive,
    functions_are_classes: true,
    bare_macros: true,
    client: Client::Bang,
    double_quoted_strings: true,
    backslash_escapes: true,
    dollar_placeholders: true,
    only_lambda_arrows: true,
    ..STANDARD
};

const SPARK: Syntax = Syntax {
    dialect: Dialect::Spark,
    grammar: &grammars::SparkSqlDialect,
    colon_paths: true,
    streams: true,
    bare_macros: false,
    ..HIVE
};

const DATABRICKS: Syntax = Syntax { dialect: Dialect::Databricks, grammar: &grammars::DatabricksDialect, ..SPARK };

const TRINO: Syntax = Syntax { dialect: Dialect::Trino, only_lambda_arrows: true, ..STANDARD };

const MSSQL: Syntax = Syntax {
    dialect: Dialect::Mssql,
    grammar: &grammars::MsSqlDialect {},
    client: Client::Sqlcmd,
    procedural: Procedural::Batches,
    dollar_quotes: false,
    bracketed_names: true,
    hash_names: true,
    nested_comments: true,
    select_into_table: true,
    rename_keeps_schema: true,
    ..STANDARD
};

const ORACLE: Syntax = Syntax {
    dialect: Dialect::Oracle,
    executes_procedures: true,
    grammar: &grammars::OracleDialect,
    client: Client::SqlPlus,
    database_links: true,
    procedural: Procedural::Sections,
    dollar_quotes: false,
    ampersand_placeholders: true,
    rename_keeps_schema: true,
    ..STANDARD
};

const CLICKHOUSE: Syntax = Syntax {
    dialect: Dialect::Clickhouse,
    drops_cascade: true,
    engines: true,
    grammar: &grammars::ClickHouseDialect {},
    backslash_escapes: true,
    line_comments: &["#", "//"],
    only_lambda_arrows: true,
    ..STANDARD
};

const TERADATA: Syntax = Syntax {
    dialect: Dialect::Teradata,
    client: Client::Bteq,
    dollar_quotes: false,
    dollar_placeholders: true,
    executes_procedures: true,
    teradata_forms: true,
    rename_keeps_schema: true,
    ..STANDARD
};

const FLINK: Syntax = Syntax {
    dialect: Dialect::Flink,
    functions_are_classes: true,
    temporary_tables_last: true,
    rename_keeps_schema: true,
    ..STANDARD
};

impl Syntax {
    pub fn of(dialect: Dialect) -> &'static Self {
        match dialect {
            Dialect::Generic => &GENERIC,
            Dialect::Postgres => &POSTGRES,
            Dialect::Mysql => &MYSQL,
            Dialect::Sqlite => &SQLITE,
            Dialect::Duckdb => &DUCKDB,
            Dialect::Snowflake => &SNOWFLAKE,
            Dialect::Bigquery => &BIGQUERY,
            Dialect::Redshift => &REDSHIFT,
            Dialect::Databricks => &DATABRICKS,
            Dialect::Spark => &SPARK,
            Dialect::Hive => &HIVE,
            Dialect::Trino => &TRINO,
            Dialect::Mssql => &MSSQL,
            Dialect::Oracle => &ORACLE,
            Dialect::Clickhouse => &CLICKHOUSE,
            Dialect::Teradata => &TERADATA,
            Dialect::Flink => &FLINK,
        }
    }

    pub fn has_batches(&self) -> bool {
        self.procedural == Procedural::Batches
    }
}
