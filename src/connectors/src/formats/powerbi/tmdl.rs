//! TMDL, in which objects nest by their indentation.

use std::iter::Peekable;

use super::object::Object;
use crate::support::bi::Place;
use crate::support::bi::syntax::{MAX_DEPTH, Parsed, SyntaxError};

const TAB_WIDTH: usize = 4;
const FENCE: &str = "```";

/// Their values are names, which TMDL quotes and JSON does not.
const REFERENCES: [&str; 6] =
    ["sortByColumn", "groupByColumn", "column", "expressionSource", "dataSource", "baseColumn"];

#[derive(Clone, Copy)]
struct Line<'a> {
    number: u32,
    indent: usize,
    /// With its indentation.
    whole: &'a str,
}

impl<'a> Line<'a> {
    fn new((whole, number): (&'a str, u32)) -> Self {
        let widths = whole.chars().map_while(|c| [('\t', TAB_WIDTH), (' ', 1)].into_iter().find(|(own, _)| *own == c));
        Self { number, indent: widths.map(|(_, width)| width).sum(), whole }
    }

    fn text(&self) -> &'a str {
        self.whole.trim()
    }

    fn error(&self, message: &str) -> SyntaxError {
        SyntaxError { line: self.number, message: message.into() }
    }

    /// Whether it looks like a property or a child, and not like a line of DAX or M.
    fn is_member(&self) -> bool {
        const CHILDREN: [&str; 5] =
            ["annotation", "extendedProperty", "variation", "changedProperty", "calculationItem"];
        let (word, rest) = split_word(self.text());
        let is_property =
            rest.starts_with(':') || (word.contains(char::is_uppercase) && (rest.is_empty() || rest.starts_with('=')));
        self.text().starts_with("///")
            || (word.starts_with(char::is_lowercase)
                && (is_property || CHILDREN.contains(&word) || matches!(word, "kpi" | "source")))
    }
}

fn split_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(text.len()));
    (word, rest.trim_start())
}

/// The objects at the top of one file.
pub fn parse(text: &str, file: &str) -> Parsed<Vec<Object>> {
    let mut lines = text.trim_end_matches('\u{1a}').lines().zip(1..).map(Line::new).peekable();
    let mut top = Vec::new();
    let mut open = Vec::<(usize, Object)>::new();
    let mut description = Vec::new();
    let mut close_to = |open: &mut Vec<(usize, Object)>, indent: usize| {
        while let Some((_, closed)) = open.pop_if(|(own, _)| *own >= indent) {
            open.last_mut().map_or(&mut top, |(_, parent)| &mut parent.children).push(closed);
        }
    };
    while let Some(line) = lines.next() {
        if let Some(text) = line.text().strip_prefix("///") {
            description.push(text.trim());
        } else if !line.text().is_empty() && !line.text().starts_with("//") {
            close_to(&mut open, line.indent);
            if open.len() == MAX_DEPTH {
                return Err(line.error(&SyntaxError::too_deep("", 0).message));
            }
            let mut object = Object { place: Place::new(file, line.number), ..declaration(line, &mut lines)? };
            if !description.is_empty() {
                let value = std::mem::take(&mut description).join("\n");
                object.children.push(Object { kind: "description".into(), value, ..Object::default() });
            }
            open.push((line.indent, object));
        }
    }
    close_to(&mut open, 0);
    Ok(top)
}

/// `kind: value`, `kind name`, `kind name = expression`, `kind = expression`, or a flag.
fn declaration<'a>(line: Line<'a>, lines: &mut Peekable<impl Iterator<Item = Line<'a>>>) -> Parsed<Object> {
    let (kind, rest) = split_word(line.text());
    if kind.is_empty() {
        return Err(line.error("it is not TMDL: a line must start with a kind of object or a property"));
    }
    let mut object = Object { kind: kind.into(), ..Object::default() };
    if let Some(value) = rest.strip_prefix(':').map(str::trim) {
        object.value = match value.strip_prefix('"').and_then(|value| value.strip_suffix('"')) {
            Some(inner) => inner.replace("\"\"", "\""),
            None if REFERENCES.contains(&kind) => take_name(value, &[]).map_or(value.into(), |(name, _)| name),
            None => value.into(),
        };
        return Ok(object);
    }
    let (name, rest) = take_name(rest, &['=']).ok_or_else(|| line.error("a quote is not closed"))?;
    object.name = name;
    if let Some(start) = rest.trim_start().strip_prefix('=').map(str::trim) {
        object.value = expression(line, start, !object.name.is_empty(), lines)?;
    }
    Ok(object)
}

/// A name in single quotes, or else up to one of `ends`; and what follows it.
pub fn take_name<'a>(text: &'a str, ends: &[char]) -> Option<(String, &'a str)> {
    let Some(mut rest) = text.strip_prefix('\'') else {
        let (name, rest) = text.split_at(text.find(ends).unwrap_or(text.len()));
        return Some((name.trim().into(), rest));
    };
    let mut name = String::new();
    loop {
        let (piece, after) = rest.split_once('\'')?;
        name.push_str(piece);
        let Some(after) = after.strip_prefix('\'') else { return Some((name, after)) };
        name.push('\'');
        rest = after;
    }
}

fn expression<'a>(
    line: Line<'a>,
    start: &'a str,
    has_members: bool,
    lines: &mut Peekable<impl Iterator<Item = Line<'a>>>,
) -> Parsed<String> {
    let mut body = Vec::new();
    if start == FENCE {
        loop {
            let next = lines.next().ok_or_else(|| line.error("an expression's ``` is not closed"))?;
            if next.text() == FENCE {
                break;
            }
            body.push(next);
        }
    } else {
        // An object's own properties lie one level deeper than it does, and its expression two.
        let is_own = |next: &Line<'_>| has_members && next.indent <= line.indent + TAB_WIDTH && next.is_member();
        while let Some(next) =
            lines.next_if(|next| next.text().is_empty() || (next.indent > line.indent && !is_own(next)))
        {
            body.push(next);
        }
    }
    let margins = body
        .iter()
        .filter(|line| !line.text().is_empty())
        .map(|line| line.whole.len() - line.whole.trim_start_matches(['\t', ' ']).len());
    let margin = margins.min().unwrap_or_default();
    let inline = Some(start).filter(|start| !start.is_empty() && *start != FENCE);
    let body = inline.into_iter().chain(body.iter().map(|line| line.whole.get(margin..).unwrap_or_default()));
    Ok(body.collect::<Vec<_>>().join("\n").trim().into())
}
