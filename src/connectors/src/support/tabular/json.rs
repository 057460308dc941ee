//! Rows as JSON objects: one a line, one after another over several lines, or in a list.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::sync::Arc;

use serde_json::value::RawValue;

use super::{Header, IsHeader, Place, Row, RowError, Table, Unreadable};
use crate::support::json_stream::{JsonError, JsonStream};

/// Tells JSON from a title or a header in brackets.
pub fn starts(text: &[u8]) -> bool {
    let mut marks = text.iter().filter(|byte| !byte.is_ascii_whitespace());
    matches!((marks.next(), marks.next()), (Some(b'{'), Some(b'"' | b'}')) | (Some(b'['), Some(b'{' | b']')))
}

/// Keys whose value is null are often left out, so the header may be that of any of the first rows.
pub fn open<'a>(input: impl BufRead + 'a, is_header: IsHeader) -> Result<Table<'a>, Unreadable> {
    let mut header = Arc::default();
    let mut rows = JsonStream::new(input).map(move |(line, record)| {
        record.and_then(|text| row(line, &text, &mut header)).map_err(|error| match error {
            JsonError::Malformed(error) if error.is_eof() => RowError::at(line, "a JSON object is cut off"),
            JsonError::Malformed(_) => RowError::at(line, "not a JSON object"),
            other => RowError::at(line, other),
        })
    });
    let mut first = Vec::new();
    for row in rows.by_ref().take(super::MAX_ROWS_ABOVE) {
        let fits = row.as_ref().is_ok_and(|row| is_header(&row.header));
        first.push(row);
        if fits {
            return Ok(Table { rows: Box::new(first.into_iter().chain(rows)) });
        }
    }
    Err(match first.into_iter().next() {
        None => Unreadable::Empty,
        Some(Ok(row)) => Unreadable::OtherHeader(Header::new(&row.header.written)),
        Some(Err(error)) => Unreadable::Broken(format!("line {}: {}", error.place, error.why)),
    })
}

/// `header` is the last row's, which this one most likely shares.
fn row(line: u64, text: &str, header: &mut Arc<Header>) -> Result<Row, JsonError> {
    let object: BTreeMap<String, &RawValue> = serde_json::from_str(text).map_err(JsonError::Malformed)?;
    if !object.keys().eq(&header.written) {
        *header = Arc::new(Header::new(&object.keys().collect::<Vec<_>>()));
    }
    let cell = |value: &&RawValue| match value.get() {
        "null" => String::new(),
        text if text.starts_with('"') => serde_json::from_str(text).unwrap_or_else(|_| text.to_owned()),
        text => text.to_owned(),
    };
    Ok(Row { place: Place::line(line), header: header.clone(), cells: object.values().map(cell).collect() })
}
