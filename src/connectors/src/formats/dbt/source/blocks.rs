//! Finding the `macro`, `snapshot` and `docs` blocks of a file without parsing it, so that a fault costs one block.

use std::sync::LazyLock;

use regex::Regex;

pub struct Block<'a> {
    pub name: &'a str,
    /// With both its tags.
    pub whole: &'a str,
    /// Where that starts.
    pub line: u32,
    /// What follows the first `%}`, up to the closing tag.
    pub body: &'a str,
}

impl Block<'_> {
    pub fn body_line(&self) -> u32 {
        self.line + self.whole.split("%}").next().unwrap_or_default().matches('\n').count() as u32
    }
}

/// The outermost blocks of one kind. One that is never closed runs to the end of the file.
pub fn blocks<'a>(text: &'a str, kind: &str) -> Vec<Block<'a>> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        let raw = r"\{%[-+]?\s*raw\s*[-+]?%\}.*?\{%[-+]?\s*endraw\s*[-+]?%\}";
        let tag = r"\{%[-+]?\s*(?:(macro|snapshot|docs)\s+(\w+)|end(macro|snapshot|docs)\s*[-+]?%\})";
        Regex::new(&format!(r"(?s)\{{#.*?#\}}|{raw}|{tag}")).expect("it is valid")
    });
    let mut found = Vec::new();
    let mut open = Vec::new();
    let mut counted = (0, 1);
    let mut close = |(start, name): (usize, &'a str), body_end: usize, end: usize| {
        counted = (start, counted.1 + text[counted.0..start].matches('\n').count() as u32);
        let body = text[start..body_end].split_once("%}").map_or("", |(_, body)| body);
        found.push(Block { name, whole: &text[start..end], line: counted.1, body });
    };
    for tag in TAG.captures_iter(text) {
        let span = tag.get_match().range();
        let is_ours = |group| tag.get(group).is_some_and(|word| word.as_str() == kind);
        if let Some(name) = tag.get(2).filter(|_| is_ours(1)) {
            open.push((span.start, name.as_str()));
        } else if is_ours(3)
            && let Some(opening) = open.pop().filter(|_| open.is_empty())
        {
            close(opening, span.start, span.end);
        }
    }
    if let Some(opening) = open.first() {
        close(*opening, text.len(), text.len());
    }
    found
}

/// Each call that `start` finds, from its first group to the bracket that closes it.
pub fn calls<'a>(text: &'a str, start: &Regex) -> Vec<&'a str> {
    const MAX_LENGTH: usize = 10_000;
    let call = |from: usize| {
        let mut depth = 0;
        let mut quote = None;
        let length = text[from..].bytes().take(MAX_LENGTH).position(|byte| {
            match (quote, byte) {
                (Some(open), _) if open == byte => quote = None,
                (None, b'\'' | b'"') => quote = Some(byte),
                (None, b'(') => depth += 1,
                (None, b')') => depth -= 1,
                _ => {}
            }
            quote.is_none() && byte == b')' && depth == 0
        })?;
        Some(&text[from..=from + length])
    };
    start.captures_iter(text).filter_map(|found| call(found.get(1)?.start())).collect()
}
