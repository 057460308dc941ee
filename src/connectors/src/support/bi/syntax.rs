//! Tokens with positions, for the languages of formulas. They differ only in a [`Lexicon`].

use std::borrow::Cow;

use lineage_model::quoted;

/// How deep brackets, blocks and elements may nest.
pub const MAX_DEPTH: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub struct SyntaxError {
    /// From 1, within the text that was parsed.
    pub line: u32,
    pub message: String,
}

impl SyntaxError {
    pub fn at(source: &str, offset: usize, message: impl Into<String>) -> Self {
        let breaks = source.as_bytes()[..offset.min(source.len())].iter().filter(|byte| **byte == b'\n').count();
        Self { line: breaks as u32 + 1, message: message.into() }
    }

    pub fn too_deep(source: &str, offset: usize) -> Self {
        Self::at(source, offset, format!("it nests more than {MAX_DEPTH} levels deep"))
    }

    /// For a gap. `what` is the text's name, such as "its DAX".
    pub fn explain(&self, what: &str) -> String {
        format!("{what} was not understood in its line {}: {}", self.line, self.message)
    }
}

pub type Parsed<T> = Result<T, SyntaxError>;

/// Finds the line of an offset in a long text.
pub struct Lines(Vec<usize>);

impl Lines {
    pub fn of(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(offset, _)| offset).collect())
    }

    pub fn line_at(&self, offset: usize) -> u32 {
        self.0.partition_point(|end| *end < offset) as u32 + 1
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Word,
    Number,
    Text,
    /// A name in quotes.
    Quoted,
    /// A name in square brackets.
    Bracketed,
    Symbol,
    End,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Escape {
    /// The closing character is written twice.
    Doubled,
    Backslash,
}

pub struct Lexicon {
    pub line_comments: &'static [&'static str],
    /// What opens each kind of enclosed token, and what closes it.
    pub enclosures: &'static [(&'static str, char, Escape, Kind)],
    /// Those of more than one character, the longest first.
    pub symbols: &'static [&'static str],
    /// What may start a word, besides letters and `_`.
    pub word_starts: &'static [char],
    /// A dot between letters is a part of the word, as in `Table.AddColumn`.
    pub dots_join_words: bool,
    pub ignores_case: bool,
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    /// Without its quotes and escapes.
    pub text: Cow<'a, str>,
    pub start: usize,
    pub end: usize,
}

impl Lexicon {
    pub fn tokens<'a>(&self, source: &'a str) -> Parsed<Tokens<'a>> {
        let mut tokens = Vec::new();
        let mut start = 0;
        while let Some(first) = source[start..].chars().next() {
            let rest = &source[start..];
            if first.is_whitespace() || matches!(first, '\u{feff}' | '\u{200b}') {
                start += first.len_utf8();
            } else if self.line_comments.iter().any(|mark| rest.starts_with(mark)) {
                start += rest.find(['\n', '\r']).unwrap_or(rest.len());
            } else if let Some(comment) = rest.strip_prefix("/*") {
                start +=
                    comment.find("*/").ok_or_else(|| SyntaxError::at(source, start, "a comment is not closed"))? + 4;
            } else {
                let unclosed = || SyntaxError::at(source, start, format!("a {first} is not closed"));
                let (kind, text, length) = self.token_at(rest, first).ok_or_else(unclosed)?;
                tokens.push(Token { kind, text, start, end: start + length });
                start += length;
            }
        }
        tokens.push(Token { kind: Kind::End, text: "".into(), start, end: start });
        Ok(Tokens { source, tokens, next: 0, depth: 0, ignores_case: self.ignores_case })
    }

    fn token_at<'a>(&self, rest: &'a str, first: char) -> Option<(Kind, Cow<'a, str>, usize)> {
        if let Some(&(open, close, escape, kind)) = self.enclosures.iter().find(|(open, ..)| rest.starts_with(open)) {
            let (text, length) = enclosed(&rest[open.len()..], close, escape)?;
            return Some((kind, text.into(), open.len() + length));
        }
        let is_number =
            first.is_ascii_digit() || (first == '.' && rest[1..].starts_with(|next: char| next.is_ascii_digit()));
        let (kind, length) = if is_number {
            (Kind::Number, self.run_length(rest, true))
        } else if first.is_alphabetic() || first == '_' || self.word_starts.contains(&first) {
            (Kind::Word, self.run_length(rest, false))
        } else {
            let symbol = self.symbols.iter().find(|symbol| rest.starts_with(**symbol));
            (Kind::Symbol, symbol.map_or(first.len_utf8(), |symbol| symbol.len()))
        };
        Some((kind, rest[..length].into(), length))
    }

    /// Of the word or the number that the text starts with.
    fn run_length(&self, text: &str, is_number: bool) -> usize {
        let is_letter = |c: char| c.is_alphanumeric() || c == '_' || (!c.is_ascii() && !c.is_whitespace());
        let ends = |&(at, c): &(usize, char)| {
            let after = &text[at + c.len_utf8()..];
            let goes_on = match c {
                '.' if is_number => !after.starts_with('.'),
                '.' => self.dots_join_words && after.starts_with(is_letter),
                _ => is_letter(c),
            };
            !goes_on
        };
        text.char_indices().skip(1).find(ends).map_or(text.len(), |(at, _)| at)
    }
}

/// The content, and its length with the closing character.
fn enclosed(text: &str, close: char, escape: Escape) -> Option<(String, usize)> {
    let mut content = String::new();
    let mut chars = text.char_indices().peekable();
    while let Some((at, c)) = chars.next() {
        if c == '\\' && escape == Escape::Backslash {
            content.push(chars.next()?.1);
        } else if c != close || (escape == Escape::Doubled && chars.next_if(|(_, next)| *next == close).is_some()) {
            content.push(c);
        } else {
            return Some((content, at + 1));
        }
    }
    None
}

/// A parser's place among the tokens. The last is `End`, and is never passed.
pub struct Tokens<'a> {
    pub source: &'a str,
    tokens: Vec<Token<'a>>,
    next: usize,
    depth: usize,
    ignores_case: bool,
}

impl<'a> Tokens<'a> {
    pub fn peek(&self) -> &Token<'a> {
        self.ahead(0)
    }

    pub fn ahead(&self, count: usize) -> &Token<'a> {
        &self.tokens[(self.next + count).min(self.tokens.len() - 1)]
    }

    pub fn take(&mut self) -> Token<'a> {
        let token = self.peek().clone();
        self.next += usize::from(token.kind != Kind::End);
        token
    }

    /// Where the last token that was taken ends.
    pub fn end_of_last(&self) -> usize {
        self.next.checked_sub(1).map_or(0, |last| self.tokens[last].end)
    }

    /// The source from this offset to the last token that was taken.
    pub fn text_since(&self, start: usize) -> &'a str {
        &self.source[start..self.end_of_last().max(start)]
    }

    /// Whether the next token is this keyword or symbol.
    pub fn is(&self, text: &str) -> bool {
        self.is_ahead(0, text)
    }

    pub fn is_ahead(&self, count: usize, text: &str) -> bool {
        let token = self.ahead(count);
        matches!(token.kind, Kind::Word | Kind::Symbol)
            && (token.text == text || (self.ignores_case && token.text.eq_ignore_ascii_case(text)))
    }

    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }

    pub fn eat(&mut self, text: &str) -> bool {
        self.eat_any(&[text])
    }

    pub fn eat_any(&mut self, texts: &[&str]) -> bool {
        let is_next = self.is_any(texts);
        self.next += usize::from(is_next);
        is_next
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&quoted(text))) }
    }

    pub fn expect_end(&self) -> Parsed<()> {
        if self.peek().kind == Kind::End { Ok(()) } else { Err(self.unexpected("the end")) }
    }

    pub fn unexpected(&self, wanted: &str) -> SyntaxError {
        let token = self.peek();
        let found = match token.kind {
            Kind::End => "the end".into(),
            // It could be a password.
            Kind::Text => "a string".into(),
            _ => quoted(&token.text),
        };
        SyntaxError::at(self.source, token.start, format!("expected {wanted}, but found {found}"))
    }

    /// Parses something that may hold more of its kind.
    #[recursive::recursive]
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_DEPTH {
            return Err(SyntaxError::too_deep(self.source, self.peek().start));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// Items between commas, up to and with the closing symbol.
    pub fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !(items.is_empty() && self.is(close)) {
            items.push(item(self)?);
            if !self.eat(",") {
                break;
            }
        }
        self.expect(close)?;
        Ok(items)
    }
}
