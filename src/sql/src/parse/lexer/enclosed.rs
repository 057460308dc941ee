//! Reads what has an opening and a closing mark: strings, quoted names, comments and template tags.

use super::Lexer;
use super::scan::word_length;
use crate::dialect::syntax::Client;
use crate::parse::token::{Kind, PLACEHOLDER};

impl Lexer<'_> {
    pub(super) fn is_string_prefix(&self, length: usize) -> bool {
        let prefix = &self.rest()[..length];
        let known = ["N", "E", "X", "B", "R", "Q", "U", "NQ", "RB", "BR", "_utf8", "_utf8mb4", "_binary", "_latin1"];
        (self.byte(length) == Some(b'\'') || self.syntax.double_quoted_strings)
            && known.iter().any(|known| known.eq_ignore_ascii_case(prefix))
    }

    /// A string after a prefix of `prefix` bytes, such as the N of `N'text'`.
    pub(super) fn string(&mut self, prefix: usize) {
        let (letters, rest) = self.rest().split_at(prefix);
        let quote = rest.as_bytes()[0];
        if letters.ends_with(['q', 'Q'])
            && let Some(open) = self.byte(prefix + 1).filter(u8::is_ascii)
        {
            let close = b"([{<".iter().position(|known| *known == open).map_or(open, |at| b")]}>"[at]);
            return self.raw_string(prefix + 2, &format!("{}'", char::from(close)));
        }
        if self.syntax.triple_quotes && rest.as_bytes().starts_with(&[quote; 3]) {
            return self.raw_string(prefix + 3, &rest[..3]);
        }
        // Where a backslash escapes nothing, `'it\'s'` can still be read only one way.
        let is_slip = || {
            quoted_length(rest, quote, false)
                .is_some_and(|end| rest[..end - 1].ends_with('\\') && word_length(&rest[end..]) > 0)
        };
        let backslashes = self.syntax.backslash_escapes || letters.eq_ignore_ascii_case("E") || is_slip();
        match quoted_length(rest, quote, backslashes) {
            Some(length) => self.push_quoted(Kind::String { quote, backslashes }, prefix + 1, prefix + length, 1),
            None => self.unclosed(),
        }
    }

    pub(super) fn raw_string(&mut self, open: usize, close: &str) {
        match self.rest()[open..].find(close) {
            Some(length) => self.push_quoted(Kind::RawString, open, open + length + close.len(), close.len()),
            None => self.unclosed(),
        }
    }

    pub(super) fn quoted_name(&mut self, open: u8, close: u8) {
        let Some(length) = quoted_length(self.rest(), close, false) else { return self.unclosed() };
        let inside = &self.rest()[1..length - 1];
        let is_alias = self.last().is_some_and(|last| last.is("AS"));
        if !self.syntax.path_names || is_alias || open != b'`' || inside.contains('/') || !inside.contains('.') {
            return self.push_quoted(Kind::Quoted(open), 1, length, 1);
        }
        // The dots of `{{ params.x }}` divide nothing.
        let mut braces = 0_usize;
        let divides = |c: char| {
            braces = (braces + usize::from(c == '{')).saturating_sub(usize::from(c == '}'));
            c == '.' && braces == 0
        };
        let mut parts = inside.split(divides).peekable();
        let mut opening = 1;
        while let Some(part) = parts.next() {
            let closing = usize::from(parts.peek().is_none());
            let kind = if part.contains("{{") || part.contains("${") { PLACEHOLDER } else { Kind::Quoted(open) };
            self.push_quoted(kind, opening, opening + part.len() + closing, closing);
            if closing == 0 {
                self.push(Kind::Period, 1);
            }
            opening = 0;
        }
    }

    pub(super) fn unclosed(&mut self) {
        self.push(Kind::Unclosed, self.rest().len());
    }

    /// Steps over a comment or a template's tag, if one starts here.
    pub(super) fn comment(&mut self) -> bool {
        let rest = self.rest();
        let is_line_comment =
            rest.starts_with("--") || self.syntax.line_comments.iter().any(|mark| rest.starts_with(mark));
        let length = match rest.as_bytes() {
            _ if is_line_comment => Some(self.rest_of_line().len()),
            [b'*', b'/', ..] if std::mem::take(&mut self.in_executable_comment) => Some(2),
            [b'/', b'*', b'!', ..] | [b'/', b'*', b'M', b'!', ..] if self.syntax.executable_comments => {
                self.in_executable_comment = true;
                let code = rest[2..].trim_start_matches('M')[1..].trim_start_matches(|c: char| c.is_ascii_digit());
                Some(rest.len() - code.len())
            }
            [b'/', b'*', ..] => self.block_comment_length(),
            [b'{', b'#', ..] => rest[2..].find("#}").map(|at| at + 4),
            [b'{', b'%', ..] => rest[2..].find("%}").map(|at| at + 4).inspect(|length| self.tag(&rest[2..*length])),
            [b'$', ..]
                if self.syntax.client == Client::SqlPlus
                    && let Some(length) = self.directive() =>
            {
                Some(length)
            }
            _ => return false,
        };
        match length {
            Some(length) => self.skip(length),
            None => self.unclosed(),
        }
        true
    }

    /// Where nested comments do not balance, the first closing mark counts.
    fn block_comment_length(&mut self) -> Option<usize> {
        let rest = self.rest();
        let first = rest[2..].find("*/")? + 4;
        if !self.syntax.nested_comments || !rest[2..first].contains("/*") || self.rescan_budget < rest.len() {
            return Some(first);
        }
        let mut depth = 1;
        let mut at = 2;
        while depth > 0 {
            match rest.as_bytes()[at..] {
                [b'/', b'*', ..] => (depth, at) = (depth + 1, at + 2),
                [b'*', b'/', ..] => (depth, at) = (depth - 1, at + 2),
                [_, ..] => at += 1,
                [] => {
                    self.rescan_budget -= rest.len();
                    return Some(first);
                }
            }
        }
        Some(at)
    }

    /// The length of PL/SQL's `$IF … $THEN`, `$ELSE` or `$END`, whose branches count as a template's do.
    fn directive(&mut self) -> Option<usize> {
        const MAX_LENGTH: usize = 2000;
        let rest = self.rest();
        let word = rest[..=word_length(&rest[1..])].to_ascii_uppercase();
        let through = |close: &[u8]| {
            let mut windows = rest.as_bytes().windows(close.len()).take(MAX_LENGTH);
            windows.position(|window| window.eq_ignore_ascii_case(close)).map(|at| at + close.len())
        };
        let (tag, length) = match word.as_str() {
            "$IF" => ("if", through(b"$THEN")?),
            "$ELSIF" => ("elif", through(b"$THEN")?),
            "$ELSE" => ("else", word.len()),
            "$END" => ("endif", word.len()),
            "$ERROR" => ("", through(b"$END")?),
            _ => return None,
        };
        self.template.tag(tag);
        Some(length)
    }

    fn tag(&mut self, inside: &str) {
        let inside = inside.trim_start_matches(['-', '+', ' ', '\t', '\r', '\n']);
        self.template.tag(&inside[..word_length(inside)]);
    }
}

/// With both quotes, where the closing one is escaped by doubling it.
pub fn quoted_length(text: &str, close: u8, backslashes: bool) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut at = 1;
    loop {
        match *bytes.get(at)? {
            b'\\' if backslashes => at += 2,
            byte if byte == close && bytes.get(at + 1) == Some(&close) => at += 2,
            byte if byte == close => return Some(at + 1),
            _ => at += 1,
        }
    }
}
