//! What a template gives: its texts, the line that each of their lines came from, and what was not known.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::layout::Place;
use crate::items::{self, TemplateGap};

#[derive(Clone, Default)]
pub struct Rendered {
    /// One for each way through the template, the likeliest first.
    pub(crate) texts: Vec<Text>,
    pub(crate) doubts: Vec<Doubt>,
    pub(crate) gaps: Vec<TemplateGap>,
    /// A line for each expression whose real value the texts do not show.
    pub(crate) stand_ins: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Text {
    pub sql: String,
    /// For each line, that of the file.
    pub lines: Vec<u32>,
}

/// An unknown value that decided what was printed.
#[derive(Clone)]
pub struct Doubt {
    pub line: u32,
    pub name: String,
    /// The texts do not cover all that it could lead to, as with a loop over it.
    pub is_incomplete: bool,
}

/// Each `{{ name }}` that an unknown value left in a text.
pub fn placeholders(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{\{ [\w.-]+ \}\}").expect("it is valid"));
    PLACEHOLDER.find_iter(text).map(|found| (found.range(), found.as_str().trim_matches(['{', '}', ' '])))
}

impl Text {
    /// A text that is no template, and starts at this line of its file.
    pub fn as_written(sql: String, first_line: u32) -> Self {
        Self { lines: (first_line..).take(sql.matches('\n').count() + 1).collect(), sql }
    }

    /// The file's line for a byte of the text.
    pub fn line_at(&self, offset: usize) -> u32 {
        self.lines.get(self.sql[..offset].matches('\n').count()).copied().unwrap_or(1)
    }

    /// The new lines count as this one of the file.
    pub fn insert(&mut self, offset: usize, sql: &str, line: u32) {
        let place = self.sql[..offset].matches('\n').count().min(self.lines.len());
        self.lines.splice(place..place, sql.matches('\n').map(|_| line));
        self.sql.insert_str(offset, sql);
    }
}

impl Rendered {
    pub fn plain(sql: String) -> Self {
        Self { texts: vec![Text::as_written(sql, 1)], ..Self::default() }
    }

    /// One script after another. The nth text has the nth of each, or its last. With a `line`, all count as that one.
    pub(crate) fn joined(scripts: impl IntoIterator<Item = Self>, line: Option<u32>) -> Self {
        let scripts: Vec<_> = scripts.into_iter().collect();
        let mut whole = Self::default();
        for way in 0..scripts.iter().map(|script| script.texts.len()).max().unwrap_or(0) {
            let texts: Vec<_> =
                scripts.iter().filter_map(|script| script.texts.get(way).or(script.texts.last())).collect();
            let sql = texts.iter().map(|text| text.sql.as_str()).collect::<Vec<_>>().join("\n;");
            let lines = texts.iter().flat_map(|text| &text.lines).map(|own| line.unwrap_or(*own));
            whole.texts.push(Text { sql, lines: lines.collect() });
        }
        for (script, number) in scripts.iter().zip(1..) {
            let place = if number > 1 { format!("script {number}: ") } else { String::new() };
            whole.stand_ins.extend(script.stand_ins.iter().map(|line| format!("{place}{line}")));
        }
        for gap in scripts.into_iter().flat_map(|script| script.gaps) {
            whole.add_gap(line.unwrap_or(gap.line), gap.message);
        }
        whole
    }

    /// One message is kept only once, at its first line.
    pub(crate) fn add_gap(&mut self, line: u32, message: String) {
        const MAX_GAPS: usize = 20;
        if self.gaps.len() < MAX_GAPS && self.gaps.iter().all(|gap| gap.message != message) {
            self.gaps.push(TemplateGap { line, message });
        }
    }

    /// All its texts as one script.
    pub fn sql(&self) -> String {
        let texts: Vec<_> = self.texts.iter().map(|text| text.sql.as_str()).collect();
        texts.join(lineage_model::Rendering::OR_ELSE)
    }

    pub(crate) fn rendering(&self) -> items::Rendering {
        let mut lines = Vec::new();
        for text in &self.texts {
            // The line between two texts.
            lines.extend(lines.last().copied());
            lines.extend(&text.lines);
        }
        if lines.iter().zip(1..).all(|(line, place)| *line == place) {
            lines.clear();
        }
        items::Rendering { lines, gaps: self.gaps.clone() }
    }

    /// None if the SQL can stand for the file.
    pub(crate) fn rendering_if_needed(&self) -> Option<items::Rendering> {
        Some(self.rendering()).filter(|it| self.texts.len() > 1 || !it.lines.is_empty() || !it.gaps.is_empty())
    }
}

/// A text that is being printed.
#[derive(Default)]
pub(super) struct Output {
    text: Text,
    /// The last line has had something other than white space, which decided its line in the file.
    is_line_settled: bool,
    /// How much of the text has been searched for comments, and where that ended.
    searched: (usize, Place),
}

impl Output {
    pub fn with_lines() -> Self {
        Self { text: Text { sql: String::new(), lines: vec![1] }, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.text.sql.len()
    }

    pub fn is_in_comment(&mut self) -> bool {
        let (length, place) = &mut self.searched;
        place.pass(&self.text.sql[*length..], |_, _| ());
        *length = self.text.sql.len();
        place.is_comment()
    }

    /// Text that is written in the file goes through its lines. All else stands at one.
    pub fn push(&mut self, text: &str, mut line: u32, is_written_here: bool) {
        self.text.sql.push_str(text);
        let lines = &mut self.text.lines;
        if lines.is_empty() {
            return;
        }
        for (place, piece) in text.split('\n').enumerate() {
            if place > 0 {
                line += u32::from(is_written_here);
                lines.push(line);
                self.is_line_settled = false;
            }
            if let Some(last) = lines.last_mut().filter(|_| !self.is_line_settled && !piece.trim().is_empty()) {
                *last = line;
                self.is_line_settled = true;
            }
        }
    }

    pub fn into_text(self) -> Text {
        self.text
    }
}
