//! A report of several parts, as text for a terminal or as Markdown.

use super::table::markdown_text;
use super::{Format, Table, plain, plain_lines};
use crate::cli::{Status, print};

pub struct Document {
    is_markdown: bool,
    parts: Vec<String>,
}

impl Document {
    pub fn new(format: Format) -> Self {
        Self { is_markdown: format == Format::Markdown, parts: Vec::new() }
    }

    fn inline(&self, text: &str) -> String {
        if self.is_markdown { markdown_text(text) } else { plain(text) }
    }

    pub fn heading(&mut self, level: usize, title: &str) {
        let title = self.inline(title);
        self.parts.push(match (self.is_markdown, level) {
            (true, _) => format!("{} {title}\n", "#".repeat(level)),
            (false, 1) => format!("{title}\n{}\n", "=".repeat(title.chars().count())),
            (false, 2) => format!("{title}\n{}\n", "-".repeat(title.chars().count())),
            (false, _) => format!("{title}\n"),
        });
    }

    pub fn line(&mut self, text: &str) {
        self.parts.push(self.inline(text) + "\n");
    }

    /// Left out if it has no rows.
    pub fn table(&mut self, table: &Table) {
        self.parts
            .extend((!table.is_empty()).then(|| if self.is_markdown { table.markdown() } else { table.aligned() }));
    }

    /// One item of a numbered list, with its details beneath it. Empty details are left out.
    pub fn item(&mut self, number: usize, headline: &str, details: &[(&str, String)]) {
        let label = format!("{number}. ");
        let indent = " ".repeat(label.len()) + if self.is_markdown { "- " } else { "" };
        let details = details.iter().filter(|(_, detail)| !detail.is_empty());
        let details: String =
            details.map(|(name, detail)| format!("{indent}{name}: {}\n", self.inline(detail))).collect();
        self.parts.push(format!("{label}{}\n{details}", self.inline(headline)));
    }

    /// Indented, which no text within can escape from.
    pub fn code(&mut self, code: &str) {
        self.parts
            .push(plain_lines(code).lines().map(|line| format!("    {line}").trim_end().to_owned() + "\n").collect());
    }

    pub fn print(&self) -> anyhow::Result<Status> {
        print(&self.parts.join("\n"))
    }
}

/// One of the API's times, without its fraction.
pub fn to_the_second(time: &str) -> String {
    time.get(..19).map(|time| format!("{time}Z")).unwrap_or_default()
}

/// The same; empty for null.
pub fn optional_time(time: Option<&String>) -> String {
    time.map(|time| to_the_second(time)).unwrap_or_default()
}
