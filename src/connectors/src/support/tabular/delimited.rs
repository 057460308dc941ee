//! Text whose cells are separated by commas, tabs, semicolons or bars.

use std::io::{self, Read};
use std::sync::Arc;

use csv::{ByteRecord, ReaderBuilder};
use lineage_model::check_text;

use super::{Header, IsHeader, MAX_ROWS_ABOVE, Place, Row, RowError, Table, Unreadable};

const SEPARATORS: [u8; 4] = *b",\t;|";
/// Put after the input with a line end. The parser forgives an open quote and a missing line end in silence, but
/// where this lands shows both.
const END: &str = "\u{4}\n";

pub fn open<'a>(input: impl Read + 'a, head: &[u8], is_header: IsHeader) -> Result<Table<'a>, Unreadable> {
    let mut others = Vec::new();
    for separator in SEPARATORS {
        for record in Records::new(head, separator).flatten().take(MAX_ROWS_ABOVE) {
            let header = Header::new(&record.cells);
            if is_header(&header) {
                let records = Records::new(input, separator)
                    .skip_while(move |above| above.as_ref().is_ok_and(|above| above.line <= record.line));
                return Ok(table(header, records, Record::fits));
            }
            others.push(header);
        }
    }
    check_text(&String::from_utf8_lossy(head)).map_err(|error| Unreadable::Broken(error.to_string()))?;
    Err(Unreadable::OtherHeader(Header::likeliest(others)))
}

/// Where the rows start in text that has no header, and how they are laid out.
pub struct FirstRow {
    separator: u8,
    line: u64,
    width: usize,
}

impl FirstRow {
    pub fn find(head: &[u8], is_row: impl Fn(&[String]) -> bool) -> Option<Self> {
        SEPARATORS.into_iter().find_map(|separator| {
            // The head may end inside a long first row's quotes.
            let mut records = Records::new(head.chain(&b"\"\n"[..]), separator).flatten().take(MAX_ROWS_ABOVE);
            let first = records.find(|record| is_row(&record.cells))?;
            Some(Self { separator, line: first.line, width: first.cells.len() })
        })
    }

    /// The rows may have fewer or more cells than there are names.
    pub fn open<'a>(self, input: impl Read + 'a, names: &[&str]) -> Table<'a> {
        let records = Records::new(input, self.separator).skip_while(move |above| {
            above.as_ref().is_ok_and(|above| above.line < self.line && above.cells.len() < self.width)
        });
        table(Header::new(names), records, move |record, _| record.is_whole(self.width))
    }
}

fn table<'a>(
    header: Header,
    records: impl Iterator<Item = Result<Record, RowError>> + 'a,
    check: impl Fn(&Record, usize) -> Result<(), RowError> + 'a,
) -> Table<'a> {
    let header = Arc::new(header);
    let rows = records.filter_map(move |record| match record {
        Ok(record) if header.is_layout(&record.cells) => None,
        Ok(record) => Some(record.is_text().and_then(|()| check(&record, header.keys.len())).map(|()| Row {
            place: Place::line(record.line),
            header: header.clone(),
            cells: record.cells,
        })),
        Err(error) => Some(Err(error)),
    });
    Table { rows: Box::new(rows) }
}

struct Record {
    line: u64,
    cells: Vec<String>,
    has_line_end: bool,
}

impl Record {
    fn is_text(&self) -> Result<(), RowError> {
        self.cells.iter().try_for_each(|cell| check_text(cell)).map_err(|error| RowError::at(self.line, error.why))
    }

    /// People leave out a row's last, empty cells; but a short row with no line end was cut off.
    fn is_whole(&self, width: usize) -> Result<(), RowError> {
        if !self.has_line_end && self.cells.len() < width {
            return Err(RowError::at(self.line, "the file ends in the middle of a row"));
        }
        Ok(())
    }

    fn fits(&self, width: usize) -> Result<(), RowError> {
        if self.cells.iter().skip(width).any(|cell| !cell.trim().is_empty()) {
            return Err(RowError::at(
                self.line,
                "more cells than the header has; quote a cell that holds the separator",
            ));
        }
        self.is_whole(width)
    }
}

struct Records<R> {
    reader: csv::Reader<io::Chain<R, &'static [u8]>>,
    record: ByteRecord,
    separator: char,
    has_failed: bool,
}

impl<R: Read> Records<R> {
    fn new(input: R, separator: u8) -> Self {
        let input = input.chain(END.as_bytes());
        let reader = ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(input);
        Self { reader, record: ByteRecord::new(), separator: separator.into(), has_failed: false }
    }

    fn current(&self) -> Result<Record, RowError> {
        let inner_lines = self.record.as_slice().iter().filter(|byte| **byte == b'\n').count() as u64;
        let line = self.reader.position().line() - inner_lines;
        if self.record.as_slice().ends_with(END.as_bytes()) {
            return Err(RowError::at(line, "a quote is never closed, so the file may be cut off"));
        }
        let mut cells: Vec<_> = self.record.iter().map(|cell| String::from_utf8_lossy(cell).into_owned()).collect();
        let last = cells.last_mut().filter(|cell| cell.ends_with(END.trim_end()));
        let has_line_end = last.and_then(String::pop).is_none();
        Ok(Record { line: line - 1, cells: unquote_spaced(cells, self.separator), has_line_end })
    }
}

impl<R: Read> Iterator for Records<R> {
    type Item = Result<Record, RowError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_failed {
            return None;
        }
        match self.reader.read_byte_record(&mut self.record) {
            Ok(found) => found.then(|| self.current()),
            Err(error) => {
                self.has_failed = true;
                Some(Err(RowError::at(self.reader.position().line(), format!("the rest cannot be read: {error}"))))
            }
        }
    }
}

/// In `a, "b, c"` the space hides the quotes from the parser, which then cuts the cell in two.
fn unquote_spaced(cells: Vec<String>, separator: char) -> Vec<String> {
    let is_spaced = |cell: &String| cell.starts_with(" \"");
    if !cells.iter().any(is_spaced) {
        return cells;
    }
    let mut pieces = cells.into_iter();
    let mut cells = Vec::new();
    while let Some(mut cell) = pieces.next() {
        while is_spaced(&cell)
            && cell.matches('"').count() % 2 == 1
            && let Some(piece) = pieces.next()
        {
            cell = format!("{cell}{separator}{piece}");
        }
        let inner = cell.trim_end().strip_prefix(" \"").and_then(|rest| rest.strip_suffix('"'));
        let inner = inner.filter(|inner| !inner.replace("\"\"", "").contains('"'));
        cells.push(inner.map(|inner| inner.replace("\"\"", "\"")).unwrap_or(cell));
    }
    cells
}
