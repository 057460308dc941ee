//! What is known of functions by name. Any other function is computed from all its arguments.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

/// What a function does with its arguments.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Plain,
    /// Its result is one of its arguments, or holds them, so their fields are its fields.
    Carrying,
    Aggregate,
    CarryingAggregate,
    /// `count(*)` reads no column.
    Count,
    /// `max_by(value, key)`: the later arguments only pick a row.
    Picking,
    /// `percentile_cont(0.5) WITHIN GROUP (ORDER BY x)`: its value is made from `x`.
    OrderedSet,
    /// `sumIf(x, condition)`
    FilteredAggregate,
    /// `if(condition, a, b)`, `multiIf(c1, a, c2, b, otherwise)`
    If,
    /// `decode(x, match, result, …, otherwise)`
    Decode,
    /// `nullif(value, unwanted)`
    NullIf,
    /// `filter(array, x -> condition)`: the lambda only picks elements.
    Filtering,
    /// With at least this many arguments, one may be a word such as `day`.
    Dated(usize),
    /// Its last argument may be a word such as `month`, in any dialect.
    DatedLast,
    /// Its first argument is a type or a keyword.
    Typed,
    /// `struct(a, b AS c)`
    Struct,
    /// `named_struct('a', x, 'b', y)`
    NamedStruct,
    /// `IDENTIFIER('price')`
    Identifier,
    /// `transform(array, x -> x + 1)`
    Mapping,
    /// `COLUMNS('^a')`
    Columns,
    /// `TABLE(t)` as an argument
    Table,
    /// `DESCRIPTOR(a)` names a column of another argument.
    Descriptor,
    /// `VALUES(column)` in ON DUPLICATE KEY UPDATE
    Proposed,
    /// `dictGet('zones', 'name', key)` reads a column of a table.
    Lookup,
    /// `dblink_exec(server, 'INSERT …')`
    Running,
    /// `tupleElement(t, 2)`
    Element,
    /// `ROW_COUNT()`
    Status,
    /// `getvariable('x')`
    Variable,
    /// `current_setting('x')`, where this many arguments name the setting.
    Setting(usize),
    /// `set_config('x', value, false)`
    SetSetting,
}

/// `name` is in lower case.
pub fn kind(name: &str) -> Kind {
    match name {
        "coalesce" | "ifnull" | "nvl" | "isnull" | "lag" | "lead" | "first_value" | "last_value" | "nth_value"
        | "array" | "array_concat" | "array_reverse" | "array_distinct" | "list_value" | "unnest" | "explode"
        | "explode_outer" | "arrayjoin" | "element_at" | "flatten" | "array_append" | "array_prepend" | "array_cat" => {
            Kind::Carrying
        }
        "count" | "count_big" => Kind::Count,
        "array_agg" | "array_concat_agg" | "collect_list" | "collect_set" | "list" | "any_value" | "arbitrary"
        | "first" | "last" | "min" | "max" | "grouparray" | "any" | "anylast" => Kind::CarryingAggregate,
        "max_by" | "min_by" | "arg_max" | "arg_min" | "argmax" | "argmin" => Kind::Picking,
        "percentile_cont" | "percentile_disc" | "mode" => Kind::OrderedSet,
        "sumif" | "avgif" | "minif" | "maxif" | "anyif" | "uniqif" | "uniqexactif" | "grouparrayif" => {
            Kind::FilteredAggregate
        }
        "sum" | "avg" | "mean" | "total" | "median" | "product" | "count_if" | "countif" | "listagg"
        | "group_concat" | "stddev" | "stddev_pop" | "stddev_samp" | "std" | "stdev" | "stdevp" | "variance"
        | "var" | "varp" | "var_pop" | "var_samp" | "variance_pop" | "variance_samp" | "corr" | "covar_pop"
        | "covar_samp" | "every" | "bool_and" | "bool_or" | "logical_and" | "logical_or" | "bit_and" | "bit_or"
        | "bit_xor" | "skewness" | "kurtosis" | "percentile" | "percentile_approx" | "histogram" | "hll" | "xmlagg"
        | "json_arrayagg" | "json_objectagg" | "json_group_array" | "json_group_object" | "groupuniqarray" => {
            Kind::Aggregate
        }
        "if" | "iff" | "iif" | "multiif" | "nvl2" => Kind::If,
        "decode" => Kind::Decode,
        "nullif" => Kind::NullIf,
        "filter" | "list_filter" | "array_filter" | "arrayfilter" | "array_sort" | "arraysort" => Kind::Filtering,
        "dateadd" | "date_add" | "date_sub" | "datediff" | "datediff_big" | "date_diff" | "timeadd" | "timediff"
        | "time_diff" | "timestampadd" | "timestampdiff" | "timestamp_diff" | "datetime_diff" | "date_bucket" => {
            Kind::Dated(3)
        }
        "date_trunc" | "datetrunc" | "timestamp_trunc" | "datetime_trunc" | "time_trunc" | "date_part" | "datepart"
        | "datename" | "pgdate_part" => Kind::Dated(2),
        "last_day" | "next_day" | "previous_day" | "normalize" | "normalize_and_casefold" => Kind::DatedLast,
        "identity" | "get_format" | "try_convert" => Kind::Typed,
        "struct" | "struct_pack" | "row" | "tuple" => Kind::Struct,
        "values" | "value" => Kind::Proposed,
        "transform" | "list_transform" | "list_apply" | "list_reduce" | "array_transform" => Kind::Mapping,
        "columns" => Kind::Columns,
        "table" => Kind::Table,
        "descriptor" => Kind::Descriptor,
        "named_struct" => Kind::NamedStruct,
        "identifier" => Kind::Identifier,
        "row_count" | "found_rows" | "rowcount_big" => Kind::Status,
        "dblink_exec" | "dblink_open" | "dblink_send_query" | "query_to_xml" | "getxml" | "getxmltype" | "schedule"
        | "postgres_execute" | "mysql_execute" => Kind::Running,
        "tupleelement" | "struct_extract" => Kind::Element,
        "getvariable" => Kind::Variable,
        "context_info" => Kind::Setting(0),
        "current_setting" | "session_context" => Kind::Setting(1),
        "sys_context" => Kind::Setting(2),
        "set_config" => Kind::SetSetting,
        _ if ["dictget", "dicthas", "dictisin", "joinget"].iter().any(|start| name.starts_with(start)) => Kind::Lookup,
        _ if name.ends_with("_agg")
            || ["approx_", "regr_", "quantile", "uniq"].iter().any(|it| name.starts_with(it)) =>
        {
            Kind::Aggregate
        }
        _ => Kind::Plain,
    }
}

impl Kind {
    pub fn is_aggregate(self) -> bool {
        use Kind::{Aggregate, CarryingAggregate, Count, FilteredAggregate, OrderedSet, Picking};
        matches!(self, Aggregate | CarryingAggregate | Count | Picking | OrderedSet | FilteredAggregate)
    }
}

/// Whether in a select list it gives several rows for one. `name` is in lower case.
pub fn is_generator(name: &str) -> bool {
    use Returns::{Columns, Elements, Fields, Numbered, Series, Stack};
    let is_scalar_too = ["range", "flatten", "string_split"].contains(&name);
    name == "arrayjoin"
        || (!is_scalar_too && matches!(returns(name), Elements(_) | Series(_) | Columns(_) | Fields | Stack | Numbered))
}

/// Whether its argument is more likely a table's row than a column of the same name: `to_json(orders)`.
pub fn takes_rows(name: &str) -> bool {
    matches!(name, "to_json" | "to_jsonb" | "row_to_json" | "to_json_string" | "array_agg" | "json_agg" | "jsonb_agg")
}

/// A unit of time, a weekday or a Unicode form, as date functions take them without quotes.
pub fn is_keyword_argument(word: &str) -> bool {
    const WORDS: &str = "millennium century decade year y yy yyy yyyy yr isoyear yearofweek yearofweekiso quarter q qq \
        qtr month m mm mon week w wk ww weekofyear woy wy isoweek iso_week isowk isoww weekiso week_iso day d dd \
        dayofmonth dayofweek dayofweekiso dayofweek_iso weekday dow dw isodow dayofyear doy dy yearday date hour h hh \
        hr minute mi min n second s ss sec millisecond ms msec microsecond mcs us usec nanosecond ns nsec epoch \
        epoch_second epoch_millisecond epoch_microsecond epoch_nanosecond tzoffset tz timezone_hour timezone_minute \
        monday tuesday wednesday thursday friday saturday sunday nfc nfd nfkc nfkd";
    let singular = word.strip_suffix(['s', 'S']).filter(|stem| stem.len() > 1).unwrap_or(word);
    WORDS.split(' ').any(|known| known.eq_ignore_ascii_case(word) || known.eq_ignore_ascii_case(singular))
}

/// A method of an XML, spatial or hierarchy column, as opposed to a function in a schema.
pub fn is_method(name: &str) -> bool {
    matches!(
        name,
        "value"
            | "query"
            | "nodes"
            | "exist"
            | "tostring"
            | "getancestor"
            | "getlevel"
            | "isdescendantof"
            | "stastext"
            | "stdistance"
            | "stintersects"
            | "stcontains"
            | "starea"
            | "stbuffer"
    )
}

/// The columns that a table function returns.
#[derive(Clone, Copy)]
pub enum Returns {
    /// One element a row, in a column of this name, unless the function has an alias.
    Elements(&'static str),
    /// One column, named as `Elements` is, that is computed from the arguments.
    Series(&'static str),
    /// These columns, each computed from the arguments.
    Columns(&'static [&'static str]),
    /// The fields of the structs in an array.
    Fields,
    /// `stack(2, a, b, c, d)` deals its arguments out over two rows.
    Stack,
    /// The rows of the files that its first argument names.
    Files,
    /// The rows of the table that the argument at this position names, or it and the next.
    Table(usize),
    /// An element's position, then the element.
    Numbered,
    /// The result of a query that is given as text, often for another system.
    Foreign,
    /// The rows of its table, each with the bounds of a window of time.
    Windowed,
    /// The rows of its table, each with what a model says of it.
    Predicted,
    /// A row of each of two tables, as `base` and `query`, and their distance.
    Nearest,
    /// The keys of a table's rows, each with how well its text matches.
    Ranked,
    /// What an earlier statement returned.
    Result,
    Unknown,
}

/// `name` is in lower case.
pub fn returns(name: &str) -> Returns {
    match name {
        "explode" | "explode_outer" => Returns::Elements("col"),
        "unnest" => Returns::Elements("unnest"),
        "generate_series" => Returns::Series("generate_series"),
        "range" => Returns::Series("range"),
        "numbers" => Returns::Series("number"),
        "generate_subscripts"
        | "regexp_split_to_table"
        | "regexp_matches"
        | "string_to_table"
        | "json_object_keys"
        | "jsonb_object_keys"
        | "jsonb_path_query"
        | "json_array_elements"
        | "jsonb_array_elements"
        | "json_array_elements_text"
        | "jsonb_array_elements_text" => Returns::Series("value"),
        "posexplode" | "posexplode_outer" => Returns::Numbered,
        "flatten" => Returns::Columns(&["seq", "key", "path", "index", "value", "this"]),
        "split_to_table" | "strtok_split_to_table" => Returns::Columns(&["seq", "index", "value"]),
        "string_split" => Returns::Columns(&["value"]),
        "json_each" | "jsonb_each" | "json_each_text" | "jsonb_each_text" | "each" => {
            Returns::Columns(&["key", "value"])
        }
        "json_tree" => Returns::Columns(&["key", "value", "type", "atom", "id", "parent", "fullkey", "path"]),
        "openjson" => Returns::Columns(&["key", "value", "type"]),
        "variant_explode" | "variant_explode_outer" => Returns::Columns(&["pos", "key", "value"]),
        "generator" => Returns::Columns(&[]),
        "inline" | "inline_outer" => Returns::Fields,
        "stack" => Returns::Stack,
        "read_csv" | "read_csv_auto" | "read_parquet" | "parquet_scan" | "read_json" | "read_json_auto"
        | "read_ndjson" | "read_ndjson_auto" | "read_xlsx" | "read_text" | "read_blob" | "read_avro" | "read_files"
        | "cloud_files" | "delta_scan" | "iceberg_scan" | "st_read" | "s3" | "gcs" | "file" | "url" | "hdfs" => {
            Returns::Files
        }
        "table_changes" | "stream" | "query_table" | "appends" | "changes" | "view" | "dictionary" | "gap_fill"
        | "exclude_columns" | "changetable" | "loop" => Returns::Table(0),
        "tumble" | "hop" | "cumulate" | "session" | "range_sessionize" => Returns::Windowed,
        "predict" | "ml_predict" | "explain_predict" | "generate_text" | "generate_embedding" | "generate_table"
        | "detect_anomalies" | "translate" | "understand_text" | "annotate_image" | "transform" | "transcribe"
        | "process_document" | "recommend" => Returns::Predicted,
        "vector_search" => Returns::Nearest,
        "containstable" | "freetexttable" => Returns::Ranked,
        "result_scan" => Returns::Result,
        "remote" | "remotesecure" | "cluster" | "clusterallreplicas" | "mysql" | "postgresql" | "sqlite"
        | "postgres_scan" | "sqlite_scan" => Returns::Table(1),
        "dblink_fetch" | "dblink_get_result" | "ts_stat" | "merge" | "jdbc" | "odbc" | "mongodb" | "executable"
        | "read_kafka" | "read_kinesis" | "read_pubsub" => Returns::Foreign,
        "openquery" | "openrowset" | "external_query" | "dblink" | "postgres_query" | "mysql_query" | "crosstab"
        | "crosstab2" | "crosstab3" | "crosstab4" | "sqlite_query" | "remote_query" | "query" | "to_query" => {
            Returns::Foreign
        }
        _ => Returns::Unknown,
    }
}

/// Whether functions of this schema or package come with the database.
pub fn is_system_schema(name: &str) -> bool {
    const NAMES: &str = "pg_catalog sys information_schema safe net hll_count kll_quantiles ml ai obj aead keys \
        deterministic dlp snowflake cortex system builtin cron dbc syslib td_sysfnlib sysudtlib sysspatial standard \
        mdsys ctxsys xmltype anydata htf htp owa_util geography geometry hierarchyid st bq";
    let name = name.to_ascii_lowercase();
    NAMES.split(' ').any(|known| known == name)
        || ["dbms_", "utl_", "apex_", "sdo_", "ctx_"].iter().any(|it| name.starts_with(it))
}

/// Whether a routine that is called for its effect comes with the database, and moves no rows between tables.
pub fn is_system_routine(name: &str) -> bool {
    const STARTS: &str = "xp_ pg_ system$ txid_ current_ dblink_ create_hypertable";
    const NAMES: &str = "set_config setval nextval currval version sleep lo_create lo_import lo_export lo_unlink";
    let name = name.to_ascii_lowercase();
    STARTS.split(' ').any(|start| name.starts_with(start))
        || NAMES.split(' ').any(|it| it == name)
        || is_built_in(&name)
}

/// Whether a function of this name, in lower case, comes with most databases, so that no other script defines it.
pub fn is_built_in(name: &str) -> bool {
    const COMMON: &str = "abs ceil ceiling concat concat_ws current_date current_time current_timestamp date date_format \
        day dense_rank exp floor format generate_series getdate greatest hash initcap instr least left len length ln log \
        lower lpad ltrim md5 mixed mod month now ntile percent_rank power random rank regexp_extract regexp_like \
        regexp_replace regexp_substr replace right round row_number rpad rtrim safe_divide sha2 sha256 sign split \
        split_part sqrt substr substring timestamp to_char to_date to_json to_number to_timestamp trim trunc upper year";
    static NAMES: LazyLock<FxHashSet<&str>> = LazyLock::new(|| COMMON.split(' ').collect());
    NAMES.contains(name) || kind(name) != Kind::Plain
}
