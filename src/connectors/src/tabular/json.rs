//! Rows as JSON objects: one a line, one after another over several lines, or in a list.

use std::collections::BTreeMap;
use std::io::{self, BufRead};
use std::sync::Arc;

use serde_json::value::RawValue;

use super::{Header, IsHeader, Place, Row, RowError, Table, Unreadable, decode};

/// Tells JSON from a title or a header in brackets.
pub fn starts(text: &[u8]) -> bool {
    let mut marks = text.iter().filter(|byte| !byte.is_ascii_whitespace());
    matches!((marks.next(), marks.next()), (Some(b'{'), Some(b'"' | b'}')) | (Some(b'['), Some(b'{' | b']')))
}

/// Keys whose value is null are often left out, so the header may be that of any of the first rows.
pub fn open<'a>(input: impl BufRead + 'a, in_list: bool, is_header: IsHeader) -> Result<Table<'a>, Unreadable> {
    let mut objects = Objects { input, line: 1, open_lists: 0, in_list, header: Arc::default(), is_done: false };
    let mut first = Vec::new();
    for row in objects.by_ref().take(super::MAX_ROWS_ABOVE) {
        let fits = row.as_ref().is_ok_and(|row| is_header(&row.header));
        first.push(row);
        if fits {
            return Ok(Table { rows: Box::new(first.into_iter().chain(objects)) });
        }
    }
    Err(match first.into_iter().next() {
        None => Unreadable::Empty,
        Some(Ok(row)) => Unreadable::OtherHeader(Header::new(&row.header.written)),
        Some(Err(error)) => Unreadable::Broken(format!("line {}: {}", error.place, error.why)),
    })
}

struct Objects<R> {
    input: R,
    line: u64,
    in_list: bool,
    open_lists: usize,
    /// The last row's, which the next most likely shares.
    header: Arc<Header>,
    is_done: bool,
}

impl<R: BufRead> Objects<R> {
    /// Goes past what stands between objects. False at the end of the input.
    fn seek(&mut self) -> io::Result<bool> {
        loop {
            match self.input.fill_buf()?.first() {
                None => return Ok(false),
                Some(b'\n') => self.line += 1,
                Some(b'[') if self.in_list => self.open_lists += 1,
                Some(b']') if self.open_lists > 0 => self.open_lists -= 1,
                Some(b',' | b' ' | b'\t' | b'\r') => {}
                Some(_) => return Ok(true),
            }
            self.input.consume(1);
        }
    }

    /// Up to the brace that closes the object. A broken one ends with its line, so that the next is still read.
    fn object(&mut self) -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        let mut scan = Scan::default();
        loop {
            let buffer = self.input.fill_buf()?;
            let end = buffer.iter().position(|byte| scan.ends_with(*byte));
            let taken = end.map_or(buffer.len(), |end| end + 1);
            text.extend_from_slice(&buffer[..taken]);
            self.input.consume(taken);
            if end.is_some() || taken == 0 {
                self.line += scan.lines;
                return Ok(text);
            }
        }
    }

    fn row(&mut self, line: u64, text: &str) -> Result<Row, RowError> {
        let object: BTreeMap<String, &RawValue> = serde_json::from_str(text).map_err(|error| {
            RowError::at(line, if error.is_eof() { "a JSON object is cut off" } else { "not a JSON object" })
        })?;
        if !object.keys().eq(&self.header.written) {
            self.header = Arc::new(Header::new(&object.keys().collect::<Vec<_>>()));
        }
        let cell = |value: &&RawValue| match value.get() {
            text if text.starts_with('"') => serde_json::from_str(text).unwrap_or_else(|_| text.to_owned()),
            text => text.to_owned(),
        };
        Ok(Row { place: Place::line(line), header: self.header.clone(), cells: object.values().map(cell).collect() })
    }

    fn advance(&mut self) -> io::Result<Option<Result<Row, RowError>>> {
        if !self.seek()? {
            self.is_done = true;
            return Ok((self.open_lists > 0).then(|| Err(RowError::at(self.line, "the JSON list is cut off"))));
        }
        let line = self.line;
        let text = self.object()?;
        Ok(Some(self.row(line, &decode(&text))))
    }
}

impl<R: BufRead> Iterator for Objects<R> {
    type Item = Result<Row, RowError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.is_done {
            return None;
        }
        self.advance().unwrap_or_else(|error| {
            self.is_done = true;
            Some(Err(RowError::at(self.line, format!("the rest cannot be read: {error}"))))
        })
    }
}

#[derive(Default)]
struct Scan {
    depth: usize,
    lines: u64,
    in_string: bool,
    is_escaped: bool,
    /// More than a brace stands on the first line, so the object is meant to be on that line alone.
    is_one_line: bool,
}

impl Scan {
    fn ends_with(&mut self, byte: u8) -> bool {
        match byte {
            b'\n' => {
                self.lines += 1;
                return self.in_string || self.is_one_line || self.depth == 0;
            }
            _ if self.is_escaped => self.is_escaped = false,
            b'\\' => self.is_escaped = self.in_string,
            b'"' => (self.in_string, self.is_one_line) = (!self.in_string, self.lines == 0),
            _ if self.in_string => {}
            b'{' => self.depth += 1,
            b'}' => {
                self.depth = self.depth.saturating_sub(1);
                return self.depth == 0;
            }
            // A comma before the line's end promises more.
            b',' => self.is_one_line = false,
            _ => {}
        }
        false
    }
}
