//! Printing results. Whatever users wrote stays text: it cannot steer a terminal, start a formula or break a diagram.

mod document;
mod drawing;
mod table;
mod unknowns;

use std::io::Write;

use anyhow::bail;
use clap::ValueEnum;
use lineage_model::in_words;
use serde::Serialize;

pub use self::document::{Document, optional_time, to_the_second};
pub use self::drawing::{Drawing, Edge, Node};
pub use self::table::{Table, csv_line, markdown_text};
pub use self::unknowns::Unknowns;
pub(crate) use self::unknowns::located;
use super::{Status, print};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, strum::AsRefStr)]
pub enum Format {
    Table,
    Json,
    Csv,
    Markdown,
    Mermaid,
    Dot,
    Github,
}

impl Format {
    pub fn require(self, possible: &[Self]) -> anyhow::Result<()> {
        if !possible.contains(&self) {
            bail!(
                "this command cannot print {}; choose from {}",
                in_words(self),
                possible.iter().map(in_words).collect::<Vec<_>>().join(", ")
            );
        }
        Ok(())
    }
}

pub fn print_json(value: &impl Serialize) -> anyhow::Result<Status> {
    print(&(serde_json::to_string_pretty(value)? + "\n"))
}

/// On one line, without control characters.
pub fn plain(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").replace(is_unsafe, "\u{fffd}")
}

/// Cut after so many characters.
pub fn shortened(text: &str, most: usize) -> String {
    text.char_indices().nth(most).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]))
}

/// Over several lines, without control characters.
pub fn plain_lines(text: &str) -> String {
    text.trim_end().replace("\r\n", "\n").replace(is_unsafe, "\u{fffd}")
}

/// Controls, and the marks that reorder the text around them.
fn is_unsafe(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `warning: …` on stderr.
pub fn tell(label: &str, message: &str) {
    writeln!(std::io::stderr(), "{label}: {}", message.trim_end().replace(is_unsafe, "\u{fffd}")).ok();
}

/// A GraphQL enum's value as the API spells it.
pub fn wire_name(member: &impl Serialize) -> String {
    serde_json::to_value(member).ok().and_then(|name| name.as_str().map(String::from)).unwrap_or_default()
}

/// The same in words: `FEATURE_TABLE` as `feature table`.
pub fn words(member: &impl Serialize) -> String {
    wire_name(member).to_lowercase().replace('_', " ")
}

/// An asset's name, and its title if that says more than the name's last part, `object`.
pub fn titled(name: &str, title: &str, object: &str) -> String {
    if title == object { name.into() } else { format!("{name} ({title})") }
}
