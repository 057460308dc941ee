//! What the calls of PySpark, pandas, Polars, Snowpark and database drivers do with data.

use std::collections::BTreeMap;

use super::python::Value;
use super::script::{Frame, Script, Writing};
use super::strings;

/// Methods after which a frame has the same columns.
const KEEP_COLUMNS: [&str; 22] = [
    "cache",
    "persist",
    "checkpoint",
    "repartition",
    "coalesce",
    "alias",
    "hint",
    "limit",
    "head",
    "sample",
    "filter",
    "where",
    "distinct",
    "dropDuplicates",
    "drop_duplicates",
    "orderBy",
    "sort",
    "sort_values",
    "copy",
    "toPandas",
    "to_pandas",
    "to_dataframe",
];
const FILE_FORMATS: [&str; 10] = ["parquet", "csv", "json", "orc", "text", "xml", "delta", "excel", "feather", "avro"];
/// Words in the names of things that run SQL. They tell `spark.table` from `plt.table`.
const SESSIONS: [&str; 11] =
    ["spark", "session", "context", "ctx", "duckdb", "con", "cur", "engine", "client", "db", "sql"];

#[derive(Default)]
pub struct Arguments {
    pub positional: Vec<Value>,
    pub named: BTreeMap<String, Value>,
}

impl Arguments {
    fn text(&self, position: usize, names: &[&str]) -> Option<String> {
        let named = || names.iter().find_map(|name| self.named.get(*name));
        self.positional.get(position).or_else(named).map(Value::to_text)
    }

    fn first(&self) -> Option<String> {
        const NAMES: [&str; 13] = [
            "name",
            "tableName",
            "table_name",
            "table",
            "destination_table",
            "sqlQuery",
            "sql",
            "query",
            "path",
            "path_or_buf",
            "filepath_or_buffer",
            "source",
            "file",
        ];
        self.text(0, &NAMES)
    }

    fn all(&self) -> impl Iterator<Item = &Value> {
        self.positional.iter().chain(self.named.values())
    }

    fn writing(&self, otherwise: Writing) -> Writing {
        let mode = self.text(usize::MAX, &["mode", "if_exists", "if_table_exists"]);
        mode.map_or(otherwise, |mode| writing(&mode))
    }
}

fn writing(mode: &str) -> Writing {
    if mode.eq_ignore_ascii_case("append") { Writing::AppendByName } else { Writing::Replace }
}

/// What a reader or a writer has been told so far.
#[derive(Clone, Default, PartialEq)]
pub struct Options {
    writing: Writing,
    path: Option<String>,
    /// A table, or for a reader a query.
    table: Option<String>,
}

impl Options {
    fn after(mut self, method: &str, arguments: &Arguments) -> Self {
        let pair = arguments.text(0, &["key"]).zip(arguments.text(1, &["value"])).filter(|_| method == "option");
        for (key, value) in arguments.named.iter().map(|(key, value)| (key.clone(), value.to_text())).chain(pair) {
            match key.to_ascii_lowercase().as_str() {
                "path" => self.path = Some(value),
                "dbtable" | "table" | "query" => self.table = Some(value),
                _ => {}
            }
        }
        if method == "mode" {
            self.writing = arguments.text(0, &["saveMode"]).map_or(self.writing, |mode| writing(&mode));
        }
        Self { writing: arguments.writing(self.writing), ..self }
    }
}

impl Script<'_> {
    pub fn call(&mut self, receiver: &Value, method: &str, arguments: &Arguments) -> Value {
        let known = match receiver {
            Value::Text(text) => self.on_text(text, method, arguments),
            Value::Reader(options) => Some(self.on_reader(options.clone().after(method, arguments), method, arguments)),
            Value::Writer(frame, options) => {
                Some(self.on_writer(frame, options.clone().after(method, arguments), method, arguments))
            }
            Value::Delta(table, merged) => Some(self.on_delta(table, merged, method, arguments)),
            Value::Frame(frame) => self.on_frame(frame, method, arguments),
            Value::Unknown(name) => {
                self.on_other(name, method, arguments).or_else(|| self.save(&Frame::default(), method, arguments))
            }
        };
        known.unwrap_or_else(|| Value::computed_from(arguments.all().chain([receiver])))
    }

    fn on_text(&mut self, text: &str, method: &str, arguments: &Arguments) -> Option<Value> {
        Some(Value::text(&match method {
            "format" => self.format(text, arguments, 0),
            "strip" | "lstrip" | "rstrip" if arguments.positional.is_empty() => text.to_owned(),
            _ => return None,
        }))
    }

    fn format(&mut self, template: &str, arguments: &Arguments, skipped: usize) -> String {
        strings::format(template, |field| {
            let by_position = || arguments.positional.get(field.parse::<usize>().ok()?.checked_add(skipped)?);
            match arguments.named.get(field).or_else(by_position) {
                Some(Value::Frame(frame)) => self.subquery(frame),
                Some(value) => value.to_text(),
                None => Value::Unknown(field.into()).to_text(),
            }
        })
    }

    fn on_reader(&mut self, options: Options, method: &str, arguments: &Arguments) -> Value {
        let first = arguments.first();
        Value::Frame(match (method, first.clone().or(options.path.clone()), &options.table) {
            ("table", ..) => self.table_or_query(first),
            ("jdbc", ..) => self.table_or_query(arguments.text(1, &["table"])),
            ("load", None, table) => self.table_or_query(table.clone()),
            (_, path, _) if method == "load" || FILE_FORMATS.contains(&method) => self.read_file(path),
            _ => return Value::Reader(options),
        })
    }

    fn read_file(&mut self, path: Option<String>) -> Frame {
        let file = path.and_then(|path| self.file(&path));
        self.read(file)
    }

    /// JDBC's `dbtable` and pandas' `read_sql` take either.
    fn table_or_query(&mut self, text: Option<String>) -> Frame {
        match text {
            Some(text) if text.trim_start().starts_with('(') => self.run(&format!("SELECT * FROM {text}")),
            Some(text) if text.trim().contains(char::is_whitespace) && !text.trim().ends_with('`') => self.run(&text),
            Some(text) if text.to_lowercase().contains("select ") => self.run(&text),
            text => {
                let table = text.and_then(|name| self.table(name.trim()));
                self.read(table)
            }
        }
    }

    fn on_writer(&mut self, frame: &Frame, options: Options, method: &str, arguments: &Arguments) -> Value {
        let first = arguments.first();
        let (table, path, writing) = match method {
            "saveAsTable" | "save_as_table" => (first, None, options.writing),
            "toTable" | "table" => (first, None, Writing::AppendByName),
            "insertInto" => (first, None, Writing::AppendByPosition),
            "jdbc" => (arguments.text(1, &["table"]), None, options.writing),
            "create" | "replace" | "createOrReplace" => (options.table, None, Writing::Replace),
            "append" | "overwrite" | "overwritePartitions" => (options.table, None, Writing::AppendByName),
            _ if matches!(method, "save" | "start") || FILE_FORMATS.contains(&method) => {
                (options.table, first.or(options.path), Writing::AppendByName)
            }
            _ => return Value::Writer(frame.clone(), options),
        };
        self.write_to(frame, table, path, writing)
    }

    fn write_to(&mut self, frame: &Frame, table: Option<String>, path: Option<String>, writing: Writing) -> Value {
        let relation = table.and_then(|name| self.table(&name)).or_else(|| self.file(&path?));
        self.write(frame, relation, writing);
        Value::unnamed()
    }

    fn on_frame(&mut self, frame: &Frame, method: &str, arguments: &Arguments) -> Option<Value> {
        let has_other_frames = arguments.all().any(|value| value.frame().is_some());
        match method {
            _ if KEEP_COLUMNS.contains(&method) && !has_other_frames => Some(Value::Frame(frame.clone())),
            _ => self.save(frame, method, arguments),
        }
    }

    fn on_delta(&mut self, table: &Option<String>, merged: &Frame, method: &str, arguments: &Arguments) -> Value {
        match method {
            "toDF" => Value::Frame(self.read(table.clone())),
            "merge" => Value::Delta(table.clone(), Frame::computed_from(arguments.all().filter_map(Value::frame))),
            "execute" => {
                self.write(merged, table.clone(), Writing::AppendByName);
                Value::unnamed()
            }
            _ => Value::Delta(table.clone(), merged.clone()),
        }
    }

    /// The methods that write a frame.
    fn save(&mut self, frame: &Frame, method: &str, arguments: &Arguments) -> Option<Value> {
        let first = arguments.first();
        let format = ["to_", "write_", "sink_"].iter().find_map(|verb| method.strip_prefix(verb));
        Some(match method {
            "to_sql" | "to_gbq" | "to_table" | "write_database" => {
                let table = in_schema(first?, arguments.text(2, &["schema"]).filter(|_| method == "to_sql"));
                self.write_to(frame, Some(table), None, arguments.writing(Writing::Replace))
            }
            "createOrReplaceTempView" | "createTempView" | "registerTempTable" | "create_or_replace_temp_view" => {
                self.write_to(frame, first, None, Writing::TemporaryView)
            }
            "writeTo" => Value::Writer(frame.clone(), Options { table: first, ..Options::default() }),
            _ if FILE_FORMATS.contains(&format?) => self.write_to(frame, None, first, Writing::AppendByName),
            _ => return None,
        })
    }

    /// Functions, and the methods of modules, sessions and connections.
    fn on_other(&mut self, receiver: &str, method: &str, arguments: &Arguments) -> Option<Value> {
        let is_session = SESSIONS.iter().any(|word| receiver.to_lowercase().contains(word));
        let format = ["read_", "scan_"].iter().find_map(|verb| method.strip_prefix(verb));
        let first = arguments.first()?;
        Some(Value::Frame(match method {
            "get" if receiver == "widgets" => return Some(Value::text(&Value::Unknown(first).to_text())),
            "forName" | "forPath" if receiver == "DeltaTable" => {
                let name = arguments.text(1, &["tableOrViewName", "path"])?;
                let table = if method == "forName" { self.table(&name) } else { self.file(&name) };
                return Some(Value::Delta(table, Frame::default()));
            }
            "text" | "dedent" | "str" | "createDataFrame" => return arguments.positional.first().cloned(),
            // Beside `args`, named arguments fill the query's `{fields}`.
            "sql"
                if is_session
                    && arguments.named.keys().any(|name| !matches!(&**name, "args" | "sqlQuery" | "params")) =>
            {
                let sql = self.format(&first, arguments, 1);
                self.run(&sql)
            }
            "sql" | "execute" | "executemany" | "exec_driver_sql" if is_session => self.run(&first),
            // To pandas, `query` is a filter.
            "query" if ["client", "duckdb"].iter().any(|word| receiver.contains(word)) => self.run(&first),
            "read_sql_query" | "read_database" | "read_database_uri" => self.run(&first),
            "read_sql" | "read_gbq" => self.table_or_query(Some(first)),
            "read_sql_table" => self.table_or_query(Some(in_schema(first, arguments.text(2, &["schema"])))),
            "table" if is_session => self.table_or_query(Some(first)),
            "read" | "read_stream" | "readStream" if receiver == "dlt" => self.table_or_query(Some(first)),
            _ if FILE_FORMATS.contains(&format?) => self.read_file(Some(first)),
            _ => return None,
        }))
    }
}

fn in_schema(table: String, schema: Option<String>) -> String {
    schema.map_or(table.clone(), |schema| format!("{schema}.{table}"))
}
