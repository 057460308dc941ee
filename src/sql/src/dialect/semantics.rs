//! Where the same syntax means different things.

use std::borrow::Cow;

use lineage_model::Dialect;
use sqlparser::ast::Ident;

pub struct Semantics {
    /// Whether `SELECT a + 1 AS b, b * 2` may read its own `b`.
    pub aliases_in_select: Aliases,
    pub aliases_in_where: Aliases,
    /// When a bare name in a query means a variable.
    pub variables: Aliases,
    /// What becomes of the case of a column's name or an alias without quotes.
    pub unquoted: Case,
    /// A SELECT INTO or a FETCH that finds no row leaves its variables as they were.
    pub keeps_variables: bool,
    /// `SET x = 1` makes a variable that is read as `$x`.
    pub dollar_variables: bool,
    /// A statement can read what an earlier CALL returned.
    pub scans_results: bool,
    /// To name a table's column is to join that table.
    pub implicit_joins: bool,
    /// `SELECT f()` is the usual way to run a routine.
    pub selects_procedures: bool,
    /// A block whose handler catches an error loses what it has written.
    pub handlers_roll_back: bool,
    /// `items(i)` is an element of a collection.
    pub call_subscripts: bool,
    /// A temporary table ends with the routine that makes it.
    pub local_temporaries: bool,
    /// A function is the user's only if its name has a schema.
    pub qualified_functions: bool,
    /// Structs that meet in a UNION or a CASE match by their fields' names, and not by position.
    pub structs_by_name: bool,
    /// `unnest(s)` in a select list gives a column for each field of a struct.
    pub unnests_structs: bool,
    /// A CTE may read itself without the word RECURSIVE.
    pub implicit_recursion: bool,
    /// A subquery in FROM may read the tables before it without the word LATERAL.
    pub implicit_lateral: bool,
    /// `a.b` may be a field of the column `a`.
    pub dotted_fields: bool,
    /// A table's alias is a value: its whole row.
    pub row_values: bool,
    /// `FROM t, t.items` unnests a column.
    pub paths_in_from: bool,
    /// Unnesting an array of structs gives a column for each field.
    pub unnest_spreads: bool,
    /// `doc.value('…')` calls a method of the column `doc`.
    pub column_methods: bool,
    /// `*` puts the columns of USING first, and not where the left table has them.
    pub using_first: bool,
    /// `USE x` names a schema, and not a catalog.
    pub use_names_schema: bool,
    /// A temporary table lies in the current schema, and hides that schema's table even from a qualified name.
    pub temporary_in_schema: bool,
    /// A ROLLBACK takes back CREATE and DROP too.
    pub transactional_ddl: bool,
    /// `db..t` is in the usual schema, and not in the session's.
    pub skipped_schema_is_usual: bool,
    /// `events$20240101` is a partition of `events`.
    pub partition_suffixes: bool,
    /// `FROM dual` reads nothing.
    pub has_dual: bool,
    /// A double-quoted name that is no column is a string.
    pub quoted_strings: bool,
    /// `x -> x + 1` as an argument is a lambda, and not a JSON operator.
    pub arrow_lambdas: bool,
    /// In `generate_series(1, 9) AS n`, the column is called `n` too.
    pub alias_names_column: bool,
    /// In `UPDATE t SET … FROM t AS x`, both are the same rows.
    pub from_repeats_target: bool,
    /// The target of UPDATE, DELETE or MERGE may be a CTE.
    pub changes_ctes: bool,
    /// `INSERT INTO t PARTITION (p)` names a column, and not a part of the table.
    pub partitions_are_columns: bool,
    /// An INSERT with too few values leaves out the generated columns, and not the last ones.
    pub skips_generated: bool,
    /// `x IN t` reads the table `t`.
    pub in_names_table: bool,
    /// `CREATE TABLE t (a int) SELECT …` matches its list to the query by name.
    pub create_matches_names: bool,
    /// The columns of VALUES are called by this prefix and a number from this one.
    pub values_columns: (&'static str, usize),
    /// The schema of a name that has none, unless the session says otherwise.
    pub usual_schema: Option<&'static str>,
    pub date_part: DatePart,
    pub unnamed: Unnamed,
    pub pivot_names: PivotNames,
    /// UNPIVOT puts the values before the column of names.
    pub unpivot_values_first: bool,
    /// Words that look like columns and are not, besides the standard's `current_date` and its kin.
    pub pseudo_columns: &'static [&'static str],
}

/// When a name means an alias from the same SELECT.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Aliases {
    /// Only if no table could have it.
    #[default]
    Last,
    /// Unless a table is known to have it.
    AfterColumns,
    First,
}

/// How a name's case is taken.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Case {
    /// Any spelling fits.
    #[default]
    Ignored,
    Upper,
    Lower,
    Kept,
}

impl Case {
    pub fn apply(self, name: &str) -> Cow<'_, str> {
        match self {
            Self::Upper if name.contains(char::is_lowercase) => name.to_uppercase().into(),
            Self::Lower if name.contains(char::is_uppercase) => name.to_lowercase().into(),
            _ => name.into(),
        }
    }
}

/// Which argument of `date_trunc` or `date_diff` may be a bare word such as `day`.
#[derive(Clone, Copy, PartialEq)]
pub enum DatePart {
    First,
    Last,
    Either,
}

/// What an expression without an alias is called.
#[derive(Clone, Copy)]
pub enum Unnamed {
    /// By its position from 0, between a prefix and a suffix.
    Numbered(&'static str, &'static str),
    /// After its outermost function.
    Function,
    Text,
}

/// What `PIVOT (sum(x) AS total FOR k IN ('a'))` calls its column.
#[derive(Clone, Copy, PartialEq)]
pub enum PivotNames {
    /// `a_total`
    ValueFirst,
    /// `'a'_total`
    QuotedValueFirst,
    /// `a`, and `a_total` only beside another aggregate
    ValueAlone,
    /// `total_a`
    AggregateFirst,
}

const STANDARD: Semantics = Semantics {
    aliases_in_select: Aliases::Last,
    aliases_in_where: Aliases::Last,
    variables: Aliases::AfterColumns,
    unquoted: Case::Ignored,
    keeps_variables: false,
    dollar_variables: false,
    scans_results: false,
    implicit_joins: false,
    selects_procedures: false,
    handlers_roll_back: false,
    call_subscripts: false,
    local_temporaries: false,
    qualified_functions: false,
    structs_by_name: false,
    unnests_structs: false,
    implicit_recursion: false,
    implicit_lateral: false,
    dotted_fields: false,
    row_values: false,
    paths_in_from: false,
    unnest_spreads: false,
    column_methods: false,
    using_first: true,
    use_names_schema: false,
    temporary_in_schema: false,
    transactional_ddl: false,
    skipped_schema_is_usual: false,
    partition_suffixes: false,
    has_dual: false,
    quoted_strings: false,
    arrow_lambdas: false,
    alias_names_column: false,
    from_repeats_target: false,
    changes_ctes: false,
    partitions_are_columns: true,
    skips_generated: false,
    in_names_table: false,
    create_matches_names: false,
    values_columns: ("column", 1),
    usual_schema: None,
    date_part: DatePart::First,
    unnamed: Unnamed::Numbered("_col", ""),
    pivot_names: PivotNames::ValueFirst,
    unpivot_values_first: false,
    pseudo_columns: &[],
};

const GENERIC: Semantics = Semantics {
    structs_by_name: true,
    transactional_ddl: true,
    changes_ctes: true,
    arrow_lambdas: true,
    alias_names_column: true,
    aliases_in_select: Aliases::AfterColumns,
    implicit_recursion: true,
    implicit_lateral: true,
    dotted_fields: true,
    has_dual: true,
    date_part: DatePart::Either,
    pseudo_columns: &["sysdate", "systimestamp", "rownum"],
    ..STANDARD
};

const POSTGRES: Semantics = Semantics {
    handlers_roll_back: true,
    selects_procedures: true,
    unquoted: Case::Lower,
    transactional_ddl: true,
    alias_names_column: true,
    row_values: true,
    unnamed: Unnamed::Function,
    pseudo_columns: &["ctid", "tableoid", "xmin", "xmax", "user", "sqlerrm", "sqlstate"],
    usual_schema: Some("public"),
    ..STANDARD
};

const MYSQL: Semantics = Semantics {
    variables: Aliases::First,
    keeps_variables: true,
    partitions_are_columns: false,
    create_matches_names: true,
    values_columns: ("column_", 0),
    use_names_schema: true,
    temporary_in_schema: true,
    has_dual: true,
    unnamed: Unnamed::Text,
    pseudo_columns: &["utc_date", "utc_time", "utc_timestamp"],
    ..STANDARD
};

const SQLITE: Semantics = Semantics {
    transactional_ddl: true,
    skips_generated: true,
    aliases_in_where: Aliases::AfterColumns,
    implicit_recursion: true,
    using_first: false,
    quoted_strings: true,
    unnamed: Unnamed::Text,
    pseudo_columns: &["rowid", "_rowid_"],
    usual_schema: Some("main"),
    ..STANDARD
};

const DUCKDB: Semantics = Semantics {
    structs_by_name: true,
    unnests_structs: true,
    transactional_ddl: true,
    skips_generated: true,
    values_columns: ("col", 0),
    aliases_in_select: Aliases::AfterColumns,
    aliases_in_where: Aliases::AfterColumns,
    implicit_lateral: true,
    dotted_fields: true,
    row_values: true,
    using_first: false,
    unnamed: Unnamed::Text,
    pseudo_columns: &["rowid"],
    usual_schema: Some("main"),
    ..STANDARD
};

const SNOWFLAKE: Semantics = Semantics {
    variables: Aliases::Last,
    unquoted: Case::Upper,
    dollar_variables: true,
    scans_results: true,
    skipped_schema_is_usual: true,
    arrow_lambdas: true,
    aliases_in_select: Aliases::AfterColumns,
    aliases_in_where: Aliases::AfterColumns,
    implicit_recursion: true,
    implicit_lateral: true,
    temporary_in_schema: true,
    has_dual: true,
    unnamed: Unnamed::Text,
    pivot_names: PivotNames::QuotedValueFirst,
    pseudo_columns: &["sqlerrm", "sqlcode", "sqlstate", "sqlid"],
    usual_schema: Some("public"),
    ..STANDARD
};

const BIGQUERY: Semantics = Semantics {
    dotted_fields: true,
    row_values: true,
    paths_in_from: true,
    unnest_spreads: true,
    partition_suffixes: true,
    date_part: DatePart::Last,
    unnamed: Unnamed::Numbered("f", "_"),
    pivot_names: PivotNames::AggregateFirst,
    unpivot_values_first: true,
    pseudo_columns: &[
        "_table_suffix",
        "_partitiontime",
        "_partitiondate",
        "_file_name",
        "_change_type",
        "_change_timestamp",
        "current_datetime",
    ],
    ..STANDARD
};

const REDSHIFT: Semantics = Semantics {
    handlers_roll_back: true,
    transactional_ddl: true,
    alias_names_column: true,
    aliases_in_select: Aliases::AfterColumns,
    aliases_in_where: Aliases::AfterColumns,
    dotted_fields: true,
    paths_in_from: true,
    unnamed: Unnamed::Function,
    pseudo_columns: &["sysdate", "user", "current_user_id", "sqlerrm", "sqlstate"],
    usual_schema: Some("public"),
    ..STANDARD
};

const SPARK: Semantics = Semantics {
    arrow_lambdas: true,
    values_columns: ("col", 1),
    aliases_in_select: Aliases::AfterColumns,
    dotted_fields: true,
    use_names_schema: true,
    unnamed: Unnamed::Text,
    pivot_names: PivotNames::ValueAlone,
    pseudo_columns: &["_metadata", "grouping__id", "_change_type", "_commit_version", "_commit_timestamp"],
    usual_schema: Some("default"),
    ..STANDARD
};

const HIVE: Semantics = Semantics {
    arrow_lambdas: true,
    dotted_fields: true,
    use_names_schema: true,
    temporary_in_schema: true,
    unnamed: Unnamed::Numbered("_c", ""),
    pseudo_columns: &["input__file__name", "block__offset__inside__file", "grouping__id"],
    usual_schema: Some("default"),
    ..STANDARD
};

const TRINO: Semantics = Semantics {
    arrow_lambdas: true,
    values_columns: ("_col", 0),
    dotted_fields: true,
    use_names_schema: true,
    pseudo_columns: &["$path", "$bucket", "$partition", "$file_size", "$file_modified_time"],
    ..STANDARD
};

const MSSQL: Semantics = Semantics {
    keeps_variables: true,
    local_temporaries: true,
    qualified_functions: true,
    transactional_ddl: true,
    skips_generated: true,
    from_repeats_target: true,
    changes_ctes: true,
    implicit_recursion: true,
    column_methods: true,
    unpivot_values_first: true,
    pseudo_columns: &["user", "$action", "$identity", "$rowguid"],
    usual_schema: Some("dbo"),
    ..STANDARD
};

const ORACLE: Semantics = Semantics {
    call_subscripts: true,
    unquoted: Case::Upper,
    partitions_are_columns: false,
    implicit_recursion: true,
    temporary_in_schema: true,
    has_dual: true,
    unnamed: Unnamed::Text,
    pivot_names: PivotNames::QuotedValueFirst,
    pseudo_columns: &[
        "sysdate",
        "systimestamp",
        "rownum",
        "rowid",
        "level",
        "user",
        "uid",
        "ora_rowscn",
        "sqlcode",
        "sqlerrm",
        "dbtimezone",
        "sessiontimezone",
        "connect_by_isleaf",
        "connect_by_iscycle",
    ],
    ..STANDARD
};

const CLICKHOUSE: Semantics = Semantics {
    in_names_table: true,
    unquoted: Case::Kept,
    arrow_lambdas: true,
    aliases_in_select: Aliases::First,
    aliases_in_where: Aliases::First,
    dotted_fields: true,
    using_first: false,
    use_names_schema: true,
    unnamed: Unnamed::Text,
    pseudo_columns: &["_part", "_partition_id", "_shard_num", "_table", "_path", "_file"],
    usual_schema: Some("default"),
    ..STANDARD
};

const TERADATA: Semantics = Semantics {
    implicit_joins: true,
    aliases_in_select: Aliases::AfterColumns,
    aliases_in_where: Aliases::AfterColumns,
    keeps_variables: true,
    use_names_schema: true,
    unnamed: Unnamed::Text,
    pseudo_columns: &[
        "date",
        "time",
        "user",
        "session",
        "database",
        "account",
        "activity_count",
        "sqlcode",
        "sqlstate",
    ],
    ..STANDARD
};

const FLINK: Semantics = Semantics {
    unquoted: Case::Kept,
    dotted_fields: true,
    use_names_schema: true,
    temporary_in_schema: true,
    skips_generated: true,
    values_columns: ("EXPR$", 0),
    unnamed: Unnamed::Numbered("EXPR$", ""),
    usual_schema: Some("default_database"),
    ..STANDARD
};

impl Semantics {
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
            Dialect::Databricks | Dialect::Spark => &SPARK,
            Dialect::Hive => &HIVE,
            Dialect::Trino => &TRINO,
            Dialect::Mssql => &MSSQL,
            Dialect::Oracle => &ORACLE,
            Dialect::Clickhouse => &CLICKHOUSE,
            Dialect::Teradata => &TERADATA,
            Dialect::Flink => &FLINK,
        }
    }

    pub fn case_of(&self, name: &Ident) -> Case {
        if name.quote_style.is_some() && self.unquoted != Case::Ignored { Case::Kept } else { self.unquoted }
    }

    /// A column's name or an alias, as the database has it.
    pub fn spelling<'n>(&self, name: &'n Ident) -> Cow<'n, str> {
        self.case_of(name).apply(&name.value)
    }

    pub fn is_pseudo_column(&self, word: &str) -> bool {
        const EVERYWHERE: [&str; 13] = [
            "default",
            "current_date",
            "current_time",
            "current_timestamp",
            "current_user",
            "current_role",
            "current_schema",
            "current_catalog",
            "session_user",
            "system_user",
            "localtime",
            "localtimestamp",
            "null",
        ];
        EVERYWHERE.iter().chain(self.pseudo_columns).any(|known| known.eq_ignore_ascii_case(word))
    }
}
