//! A token that borrows its text, so that statements can be split, skipped and rewritten without copying.

use std::borrow::Cow;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use sqlparser::ast::Ident;
use sqlparser::keywords::{ALL_KEYWORDS, ALL_KEYWORDS_INDEX, Keyword};
use sqlparser::tokenizer::{Location, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    /// A name in these quotes. `$` marks a placeholder and `@` a stage, which keep their text as written.
    Quoted(u8),
    /// A string in which this quote, doubled, stands for itself.
    String {
        quote: u8,
        backslashes: bool,
    },
    /// A string without escapes: `$$text$$`, `q'[text]'`.
    RawString,
    Number,
    /// `?`, `$1`
    Parameter,
    /// `(`, `[` or `{`
    Open,
    Close,
    Comma,
    Period,
    Symbol,
    /// A quote or comment that is never closed.
    Unclosed,
}

pub const PLACEHOLDER: Kind = Kind::Quoted(b'$');
pub const STAGE: Kind = Kind::Quoted(b'@');

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub keyword: Keyword,
    /// Without its quotes.
    pub text: &'a str,
    /// Its bytes in the source, with its quotes; none for a token that a rewrite made.
    pub start: usize,
    pub end: usize,
    pub line: u32,
    pub starts_line: bool,
    /// Which branch of a template's `{% if %}` holds it, from 1; 0 outside any.
    pub branch: u32,
}

impl<'a> Token<'a> {
    /// A word, number or symbol that the source lacks, placed at `near`.
    pub fn made(text: &'a str, near: &Token<'_>) -> Self {
        let kind = match text.as_bytes() {
            [b'(' | b'[' | b'{'] => Kind::Open,
            [b')' | b']' | b'}'] => Kind::Close,
            [b','] => Kind::Comma,
            [b'.'] => Kind::Period,
            [b'0'..=b'9', ..] => Kind::Number,
            [first, ..] if first.is_ascii_alphabetic() || b"_@".contains(first) => Kind::Word,
            _ => Kind::Symbol,
        };
        let Token { start, line, .. } = *near;
        Self { kind, keyword: keyword_of(text), text, start, end: start, line, starts_line: false, branch: 0 }
    }

    /// Whether it is one of these unquoted words or symbols, which `|` separates.
    pub fn is(&self, choices: &str) -> bool {
        let text = self.text.as_bytes();
        self.is_bare() && choices.as_bytes().split(|byte| *byte == b'|').any(|choice| choice.eq_ignore_ascii_case(text))
    }

    pub fn is_bare(&self) -> bool {
        !matches!(self.kind, Kind::Quoted(_) | Kind::String { .. } | Kind::RawString | Kind::Unclosed)
    }

    pub fn is_name(&self) -> bool {
        matches!(self.kind, Kind::Word | Kind::Quoted(_))
    }

    pub fn is_string(&self) -> bool {
        matches!(self.kind, Kind::String { .. } | Kind::RawString)
    }

    /// `@x` or `:x`
    pub fn is_variable(&self) -> bool {
        (self.kind == Kind::Word && self.text.starts_with('@'))
            || (self.kind == PLACEHOLDER && self.text.starts_with(':'))
    }

    /// Its text with escapes undone.
    pub fn value(&self) -> Cow<'a, str> {
        match self.kind {
            Kind::Quoted(b'[') => unescape(self.text, ']', false),
            Kind::Quoted(quote @ (b'"' | b'`')) => unescape(self.text, quote.into(), false),
            Kind::String { quote, backslashes } => unescape(self.text, quote.into(), backslashes),
            _ => self.text.into(),
        }
    }

    /// For a message. A placeholder or a string may span lines.
    pub fn quoted(&self) -> String {
        lineage_model::quoted(&self.text.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    pub fn quote(&self) -> Option<char> {
        match self.kind {
            Kind::Quoted(quote) | Kind::String { quote, .. } => Some(quote.into()),
            _ => None,
        }
    }

    pub fn ident(&self) -> Ident {
        Ident { value: self.value().into_owned(), quote_style: self.quote(), span: self.span(0) }
    }

    /// Its start has the column that is given, and its end the token's offset in the source, from 1.
    pub fn span(&self, column: u64) -> Span {
        Span::new(Location::new(self.line.into(), column), Location::new(self.line.into(), self.start as u64 + 1))
    }
}

fn unescape(text: &str, quote: char, backslashes: bool) -> Cow<'_, str> {
    let escapes = |c: char| c == quote || (backslashes && c == '\\');
    if !text.contains(escapes) {
        return text.into();
    }
    let mut plain = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        plain.push(match chars.next_if(|next| escapes(c) && (c == '\\' || *next == quote)) {
            Some('n' | 'r' | 't') => ' ',
            Some(escaped) => escaped,
            None => c,
        });
    }
    plain.into()
}

pub fn keyword_of(word: &str) -> Keyword {
    static KEYWORDS: LazyLock<FxHashMap<&[u8], Keyword>> = LazyLock::new(|| {
        ALL_KEYWORDS.iter().map(|word| word.as_bytes()).zip(ALL_KEYWORDS_INDEX.iter().copied()).collect()
    });
    let mut buffer = [0; 40];
    let Some(upper) = buffer.get_mut(..word.len()) else { return Keyword::NoKeyword };
    upper.copy_from_slice(word.as_bytes());
    upper.make_ascii_uppercase();
    KEYWORDS.get(&*upper).copied().unwrap_or(Keyword::NoKeyword)
}

/// The source from the first of these tokens to the last.
pub fn source_of<'a>(tokens: &[Token<'_>], source: &'a str) -> Option<&'a str> {
    source.get(tokens.first()?.start..tokens.last()?.end)
}
