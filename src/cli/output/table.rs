//! Rows as aligned text, CSV or Markdown.

use super::{Format, plain, print_json};
use crate::cli::{Status, print};

pub struct Table {
    header: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(header: &[&str]) -> Self {
        Self { header: header.iter().map(|name| (*name).to_owned()).collect(), rows: Vec::new() }
    }

    pub fn push(&mut self, row: Vec<String>) {
        self.rows.push(row);
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn truncate(&mut self, rows: usize) {
        self.rows.truncate(rows);
    }

    fn lines(&self) -> impl Iterator<Item = &Vec<String>> {
        std::iter::once(&self.header).chain(&self.rows)
    }

    /// As JSON, the objects that the rows were made from, which keep their numbers, lists and nulls.
    pub fn print_or_json(&self, format: Format, objects: &impl serde::Serialize) -> anyhow::Result<Status> {
        if format == Format::Json { print_json(objects) } else { self.print(format) }
    }

    /// For a command that has dealt with JSON.
    pub fn print(&self, format: Format) -> anyhow::Result<Status> {
        format.require(&[Format::Table, Format::Json, Format::Csv, Format::Markdown])?;
        match format {
            Format::Csv => print(&self.lines().map(csv_line).collect::<String>()),
            Format::Markdown => print(&self.markdown()),
            _ if self.rows.is_empty() => Ok(Status::Done),
            _ => print(&self.aligned()),
        }
    }

    pub fn aligned(&self) -> String {
        let mut lines: Vec<Vec<_>> = self.lines().map(|row| row.iter().map(|cell| plain(cell)).collect()).collect();
        for name in lines[0].iter_mut() {
            *name = name.to_uppercase();
        }
        let width = |column: usize| {
            lines
                .iter()
                .filter_map(|row| row.get(column))
                .map(|cell| cell.chars().count())
                .max()
                .unwrap_or_default()
                .min(80)
        };
        let widths: Vec<_> = (0..self.header.len()).map(width).collect();
        let line = |row: &Vec<String>| {
            row.iter()
                .zip(&widths)
                .map(|(cell, width)| format!("{cell:width$}  "))
                .collect::<String>()
                .trim_end()
                .to_owned()
                + "\n"
        };
        lines.iter().map(line).collect()
    }

    pub fn markdown(&self) -> String {
        let line = |row: &Vec<String>| {
            format!("| {} |\n", row.iter().map(|cell| markdown_text(cell)).collect::<Vec<_>>().join(" | "))
        };
        line(&self.header) + &"|---".repeat(self.header.len()) + "|\n" + &self.rows.iter().map(line).collect::<String>()
    }
}

/// Shows as it is, whatever it holds.
pub fn markdown_text(text: &str) -> String {
    let mut escaped = String::new();
    for c in plain(text).chars() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '&' => escaped.push_str("&amp;"),
            '\\' | '`' | '*' | '[' | ']' | '|' | '~' | '#' | '@' | '$' => escaped.extend(['\\', c]),
            // Within a word an underscore is no markup.
            '_' if !escaped.ends_with(char::is_alphanumeric) => escaped.push_str("\\_"),
            c => escaped.push(c),
        }
    }
    escaped
}

/// A cell that a spreadsheet would take for a formula gets an apostrophe in front.
pub fn csv_line<S: AsRef<str>>(cells: impl IntoIterator<Item = S>) -> String {
    let harmless = |cell: S| match cell.as_ref() {
        cell if cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@']) => {
            format!("'{cell}")
        }
        cell => cell.to_owned(),
    };
    let mut writer = csv::WriterBuilder::new().buffer_capacity(256).from_writer(Vec::new());
    writer.write_record(cells.into_iter().map(harmless)).expect("writing to memory cannot fail");
    String::from_utf8_lossy(&writer.into_inner().expect("writing to memory cannot fail")).into_owned()
}
