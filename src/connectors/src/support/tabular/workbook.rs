//! An xlsx workbook: the rows of every sheet that has the header.

use std::io::{Cursor, Read};
use std::sync::Arc;

use calamine::{DataRef, Reader, SheetType, Xlsx, XlsxError};

use super::{Header, IsHeader, MAX_ROWS_ABOVE, Place, Row, Table, Unreadable};
use crate::support::archive;

/// Cells further right are stray: no table here is so wide, and each would cost a row of empty ones.
const MAX_COLUMNS: usize = 512;

type Workbook = Xlsx<Cursor<Vec<u8>>>;

pub fn open<'a>(input: impl Read, is_header: IsHeader) -> Result<Table<'a>, Unreadable> {
    let bytes = archive::read_bounded(input).map_err(Unreadable::Broken)?;
    let broken = |error: XlsxError| Unreadable::Broken(format!("it is not an xlsx workbook that can be read: {error}"));
    let mut workbook = Workbook::new(Cursor::new(bytes)).map_err(broken)?;
    let mut first = None;
    let mut rows = Vec::new();
    let mut others = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec().into_iter().filter(|sheet| sheet.typ == SheetType::WorkSheet) {
        let mut lines = lines(&mut workbook, &sheet.name).map_err(broken)?.into_iter();
        let found = lines.by_ref().take(MAX_ROWS_ABOVE).find_map(|(_, cells)| {
            let header = Header::new(&cells);
            if is_header(&header) {
                return Some(Arc::new(header));
            }
            others.push(header);
            None
        });
        let Some(header) = found else { continue };
        let sheet: Option<Arc<str>> = Some(sheet.name.into());
        rows.extend(lines.filter(|(_, cells)| !header.is_layout(cells)).map(|(line, cells)| Row {
            place: Place { sheet: sheet.clone(), line },
            header: header.clone(),
            cells,
        }));
        first.get_or_insert(header);
    }
    match first {
        Some(_) => Ok(Table { rows: Box::new(rows.into_iter().map(Ok)) }),
        None if others.is_empty() => Err(Unreadable::Empty),
        None => Err(Unreadable::OtherHeader(Header::likeliest(others))),
    }
}

/// Each row that has a cell, with its number.
fn lines(workbook: &mut Workbook, sheet: &str) -> Result<Vec<(u64, Vec<String>)>, XlsxError> {
    let mut reader = workbook.worksheet_cells_reader(sheet)?;
    let mut lines = Vec::<(u64, Vec<String>)>::new();
    while let Some(cell) = reader.next_cell()? {
        let (row, column) = cell.get_position();
        let line = u64::from(row) + 1;
        let column = column as usize;
        let text = text(cell.get_value());
        if text.is_empty() || column >= MAX_COLUMNS {
            continue;
        }
        let mut cells = lines.pop_if(|(last, _)| *last == line).map(|(_, cells)| cells).unwrap_or_default();
        cells.resize(cells.len().max(column + 1), String::new());
        cells[column] = text;
        lines.push((line, cells));
    }
    Ok(lines)
}

fn text(value: &DataRef) -> String {
    match value {
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(flag) => flag.to_string(),
        DataRef::DateTime(time) => {
            let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
            format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{milli:03}")
        }
        DataRef::Error(_) | DataRef::Empty => String::new(),
    }
}
