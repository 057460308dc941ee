//! Taking passwords, keys and signatures out of what is reported, before it is stored, logged or quoted.
//!
//! A secret is known by its place: after a name such as `password` (`named`), as an argument of a function that takes
//! one (`calls`), or in a login, a header or a command (`patterns`). Nothing else in a text changes, nor do the numbers
//! of its lines. `fixtures/secrets.txt` has examples of what is masked and what is kept.

mod address;
mod calls;
mod json;
mod named;
mod patterns;
mod strength;
mod values;

use std::borrow::Cow;
use std::ops::Range;

pub use self::address::{redact_urls, without_secrets};
pub use self::json::redact_json;

/// Stands where a secret was.
pub const MASK: &str = "***";

/// What the text is, which decides how much is taken for a secret.
#[derive(Clone, Copy, PartialEq)]
pub enum TextKind {
    /// Messages, descriptions, comments and names.
    Plain,
    /// A program, in which `password=x` may name a variable.
    Code,
    /// A part of a query, in which `token = 'x'` tests a column.
    Expression,
    /// SQL outside its strings and comments. Only a lexer can tell which findings count.
    Sql,
    /// What one of SQL's strings holds. It may be SQL itself, and must keep its quotes.
    Literal,
    /// One URL, which may be cut short at a space.
    Url,
}

#[derive(Debug)]
pub struct Secret {
    pub place: Range<usize>,
    /// False if it would be an ordinary value in a query.
    pub is_sure: bool,
}

/// In order. They may overlap.
pub fn find_secrets(kind: TextKind, text: &str) -> Vec<Secret> {
    /// No secret is known by its shape alone in fewer bytes.
    const MIN_TOKEN: usize = 24;
    let mut found = Vec::new();
    // A mere name, the commonest text by far, has no place for a secret.
    let is_name = !text.contains(|c: char| matches!(c, '=' | ':' | '\'' | '"' | '>' | '%') || c.is_whitespace());
    if is_name && text.len() < MIN_TOKEN {
        return found;
    }
    let lower = text.to_ascii_lowercase();
    patterns::find_tokens(kind, text, &lower, &mut found);
    if !is_name {
        patterns::find(kind, text, &lower, &mut found);
        named::find(kind, text, &lower, &mut found);
        calls::find(text, &lower, &mut found);
    }
    found.retain(|secret| !values::is_placeholder(&text[secret.place.clone()]));
    found.sort_by_key(|secret| secret.place.start);
    found
}

/// The text with a mask for each secret.
pub fn redact(text: &str) -> Cow<'_, str> {
    redact_as(TextKind::Plain, text)
}

pub fn redact_as(kind: TextKind, text: &str) -> Cow<'_, str> {
    mask_places(text, find_secrets(kind, text).into_iter().map(|secret| secret.place))
}

/// The places must be in order.
pub fn mask_places(text: &str, places: impl IntoIterator<Item = Range<usize>>) -> Cow<'_, str> {
    let mut masked = String::new();
    let mut copied = 0;
    for place in places {
        if place.start >= copied {
            masked.extend([&text[copied..place.start], MASK]);
        }
        masked.extend(text.get(place.start.max(copied)..place.end).unwrap_or_default().matches('\n'));
        copied = copied.max(place.end);
    }
    if copied == 0 { text.into() } else { (masked + &text[copied..]).into() }
}
