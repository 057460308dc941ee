//! Tells a log's layout from its content, and reads each row as a statement.

use std::io::{BufRead, Cursor, Read};

use lineage_model::defaults::Defaults;
use lineage_model::{Dialect, Sym, quoted};
use serde_json::Value;

use super::text_log;
use super::window::{Logged, Record};
use crate::support::tabular::{DateOrder, FirstRow, Header, Row, Table, Unreadable, read_time};

/// The columns of PostgreSQL's csvlog, as far as every version has them.
const CSVLOG: [&str; 23] = [
    "log_time",
    "user_name",
    "database_name",
    "process_id",
    "connection_from",
    "session_id",
    "session_line_num",
    "command_tag",
    "session_start_time",
    "virtual_transaction_id",
    "transaction_id",
    "error_severity",
    "sql_state_code",
    "message",
    "detail",
    "hint",
    "internal_query",
    "internal_query_pos",
    "context",
    "query",
    "query_pos",
    "location",
    "application_name",
];
const SQL: [&str; 6] = ["query_text", "statement_text", "query", "sql_text", "sql", "statement"];
const TIME: [&str; 7] = ["start_time", "creation_time", "end_time", "log_time", "timestamp", "event_time", "time"];
const USER: [&str; 8] =
    ["user_name", "user_email", "executed_by", "executed_as", "user", "rolname", "usename", "userid"];
const CATALOG: [&str; 5] = ["database_name", "dbname", "datname", "project_id", "catalog"];

#[derive(Clone, Copy)]
pub struct Reading<'a> {
    /// In place of the layout's own.
    pub dialect: Option<Dialect>,
    pub defaults: Defaults<'a>,
    pub dates: Option<DateOrder>,
}

/// Each record with the line that it starts on.
pub type Records<'a> = Box<dyn Iterator<Item = (u64, Record)> + 'a>;

pub fn open<'a>(mut input: impl BufRead + 'a, reading: Reading<'a>) -> Result<Records<'a>, Unreadable> {
    let mut head = Vec::new();
    input.by_ref().take(64 << 10).read_to_end(&mut head)?;
    let start = String::from_utf8_lossy(&head).into_owned();
    let csvlog = FirstRow::find(&head, is_csvlog_row);
    let whole = Cursor::new(head).chain(input);
    let is_header = |header: &Header| header.has_any(&SQL) || (header.has("error_severity") && header.has("message"));
    let table = if let Some(first) = csvlog {
        first.open(whole, &CSVLOG)
    } else if text_log::starts(&start) {
        return Ok(text_log::open(whole, reading));
    } else {
        Table::open(whole, is_header)?
    };
    Ok(Box::new(table.map(move |row| match row {
        Ok(row) => (row.place.line, reading.record(&row).unwrap_or_else(Record::Lost)),
        Err(error) => (error.place.line, Record::Lost(error.why)),
    })))
}

/// A csvlog has no header. Its rows start with a time, and their twelfth cell is a severity.
fn is_csvlog_row(cells: &[String]) -> bool {
    const SEVERITIES: [&str; 8] = ["LOG", "ERROR", "FATAL", "PANIC", "WARNING", "NOTICE", "INFO", "DEBUG"];
    cells.len() > 13 && cells[0].starts_with(char::is_numeric) && SEVERITIES.contains(&cells[11].trim())
}

/// The SQL in one of PostgreSQL's messages: `statement: …` or `execute NAME: …`, perhaps after a duration.
pub fn logged_sql(message: &str) -> Option<&str> {
    let message = message
        .strip_prefix("duration: ")
        .and_then(|rest| rest.split_once(" ms "))
        .map_or(message, |(_, rest)| rest.trim_start());
    let (kind, sql) = message.split_once(": ")?;
    (kind == "statement" || (kind.starts_with("execute ") && !kind.starts_with("execute fetch from "))).then_some(sql)
}

/// A nested value, from its JSON or from a column of its own.
fn nested(row: &Row, column: &str, key: &str) -> Option<String> {
    let whole = || serde_json::from_str::<Value>(row.get(column)?).ok()?[key].as_str().map(String::from);
    row.get(&format!("{column}_{key}")).map(String::from).or_else(whole)
}

impl Reading<'_> {
    pub fn statement(
        &self,
        sql: &str,
        dialect: Dialect,
        time: Option<&str>,
        catalog: Option<&str>,
    ) -> Result<Logged, String> {
        Ok(Logged {
            sql: sql.into(),
            dialect: self.dialect.unwrap_or(dialect),
            at: time.map(|time| read_time(time, self.dates)).transpose()?,
            catalog: catalog.or(self.defaults.catalog).map(Sym::new),
            schema: self.defaults.schema.map(Sym::new),
            id: None,
            session: None,
            user: None,
            calls: 1,
            is_error: false,
        })
    }

    fn record(&self, row: &Row) -> Result<Record, String> {
        if let Some(severity) = row.get("error_severity") {
            return self.server_log(row, severity);
        }
        if let Some(why) = came_to_nothing(row) {
            return Ok(Record::PassedOver(why));
        }
        let sql =
            row.any(&SQL).filter(|sql| !["<redacted>", "<insufficient privilege>"].contains(&&*sql.to_lowercase()));
        let sql = sql.ok_or("the statement's text is missing or hidden")?;
        let mut logged = self.of_row(row, sql, dialect(row.header()))?;
        if let Some(table) = destination(row) {
            logged.sql = format!("CREATE OR REPLACE TABLE `{table}` AS\n{sql}");
        }
        if let Some(calls) = row.get("calls") {
            let digits =
                calls.strip_suffix(".0").unwrap_or(calls).replace([',', '.', ' ', '\u{a0}', '\u{202f}', '\''], "");
            let number =
                digits.parse::<u64>().map_err(|_| format!("the calls, {}, are not a number", quoted(calls)))?;
            logged.calls = number.try_into().unwrap_or(u32::MAX);
            if let (None, Some(id)) = (&logged.catalog, row.get("dbid")) {
                return Err(format!("the database {id} has no name; join pg_database for datname, or give --catalog"));
            }
        } else {
            logged.id = row.any(&["query_id", "job_id", "statement_id"]).map(String::from);
        }
        Ok(Record::Statement(logged))
    }

    fn of_row(&self, row: &Row, sql: &str, dialect: Dialect) -> Result<Logged, String> {
        let mut logged = self.statement(sql, dialect, row.any(&TIME), row.any(&CATALOG))?;
        logged.schema = row.get("schema_name").map(Sym::new).or(logged.schema);
        logged.user = row.any(&USER).map(Sym::new);
        logged.session = match row.any(&["session_id", "parent_job_id"]) {
            Some(session) => Some(session.into()),
            None => nested(row, "session_info", "session_id"),
        };
        Ok(logged)
    }

    fn server_log(&self, row: &Row, severity: &str) -> Result<Record, String> {
        let is_error = matches!(severity, "ERROR" | "FATAL");
        let sql = if is_error { row.any(&["query", "statement"]) } else { row.get("message").and_then(logged_sql) };
        let Some(sql) = sql else { return Ok(Record::PassedOver("the line holds no statement")) };
        // A server may write the same lines as csvlog and as jsonlog.
        let line = row.get("session_id").zip(row.any(&["session_line_num", "line_num"]));
        let id = line.map(|(session, line)| format!("{session} {line}"));
        Ok(Record::Statement(Logged { is_error, id, ..self.of_row(row, sql, Dialect::Postgres)? }))
    }
}

fn dialect(header: &Header) -> Dialect {
    if header.has("query_text") {
        Dialect::Snowflake
    } else if header.has("statement_text") {
        Dialect::Databricks
    } else if header.has_any(&["job_id", "user_email", "project_id"]) {
        Dialect::Bigquery
    } else if header.has_any(&["calls", "queryid"]) {
        Dialect::Postgres
    } else {
        Dialect::Generic
    }
}

fn came_to_nothing(row: &Row) -> Option<&'static str> {
    let is = |column, word: &str| row.get(column).is_some_and(|said| said.eq_ignore_ascii_case(word));
    let status = row.any(&["execution_status", "state", "status"]).map(str::to_lowercase);
    let has_error = match row.get("error_result") {
        Some(error) if !error.starts_with('{') => true,
        _ => nested(row, "error_result", "reason").is_some() || row.get("error_code").is_some_and(|code| code != "0"),
    };
    match status.as_deref() {
        Some("running" | "pending" | "queued" | "blocked" | "resuming_warehouse") => {
            Some("the statement had not finished")
        }
        None | Some("success" | "succeeded" | "finished" | "done" | "ok") if !has_error => {
            if is("statement_type", "script") {
                Some("a script's statements are jobs of their own")
            } else {
                (row.get("job_type").is_some() && !is("job_type", "query")).then_some("the job is not a query")
            }
        }
        _ => Some("the statement failed"),
    }
}

/// The table that a BigQuery job stores its SELECT in. An anonymous dataset's name starts with an underscore.
fn destination(row: &Row) -> Option<String> {
    row.get("statement_type").filter(|kind| kind.eq_ignore_ascii_case("select"))?;
    let [project, dataset, table] =
        ["project_id", "dataset_id", "table_id"].map(|key| nested(row, "destination_table", key));
    let dataset = dataset.filter(|dataset| !dataset.starts_with('_'))?;
    Some(format!("{}.{dataset}.{}", project?, table?.split('$').next()?).replace('`', ""))
}
