//! Reads one token or comment.

use sqlparser::keywords::Keyword;

use super::Lexer;
use super::enclosed::quoted_length;
use crate::dialect::syntax::Client;
use crate::parse::token::{Kind, PLACEHOLDER, STAGE, Token};

/// Longer ones first.
const OPERATORS: [&str; 42] = [
    "!~~*", "<=>", "->>", "#>>", "!~*", "~~*", "!~~", "<->", "<#>", "-|-", "<=", ">=", "<>", "!=", "^=", "!<", "!>",
    "==", "=>", "->", "::", ":=", "||", "|>", "<<", ">>", "&&", "@>", "<@", "@@", "@?", "#>", "#-", "?|", "?&", "~*",
    "!~", "~~", "//", "**", "^@", "+=",
];

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

pub fn word_length(text: &str) -> usize {
    text.bytes().take_while(|byte| is_word_byte(*byte)).count()
}

/// Management Studio's `<name, type, default>`.
fn is_template_parameter(text: &str) -> bool {
    let start = &text[1..text.floor_char_boundary(200)];
    let inside = start.split_once('>').map_or("", |(inside, _)| inside);
    let is_name =
        |name: &str| !name.starts_with(' ') && name.bytes().all(|byte| is_word_byte(byte) || b"@ ".contains(&byte));
    matches!(inside.splitn(3, ',').collect::<Vec<_>>()[..], [name, data_type, _] if !name.is_empty() && is_name(name) && !data_type.contains(['<', '=', '\'']) && !inside.contains('\n') && !inside.contains(" THEN "))
}

/// Editors leave these between words.
fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}')
}

impl Lexer<'_> {
    pub(super) fn scan(&mut self, byte: u8) {
        match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => self.word(0),
            b',' => self.push(Kind::Comma, 1),
            b'(' => self.push(Kind::Open, 1),
            b')' | b']' | b'}' => self.push(Kind::Close, 1),
            b'0'..=b'9' => self.number(),
            b'.' if self.byte(1).is_some_and(|next| next.is_ascii_digit()) && !self.touches_operand() => self.number(),
            b'.' => self.push(Kind::Period, 1),
            b'\'' => self.string(0),
            b'"' if self.syntax.double_quoted_strings => self.string(0),
            b'"' | b'`' => self.quoted_name(byte, byte),
            b'[' if self.syntax.bracketed_names || self.is_bracketed_table() || self.is_bracketed_words() => {
                self.quoted_name(b'[', b']')
            }
            b'[' => self.push(Kind::Open, 1),
            0x80.. => match self.rest().chars().next().filter(|c| is_blank(*c)) {
                Some(blank) => self.at += blank.len_utf8(),
                None => self.word(0),
            },
            _ if self.comment() => {}
            _ if self.placeholder_length(0).is_some() => self.word(0),
            _ => self.sigil_or_operator(byte),
        }
    }

    pub(super) fn last(&self) -> Option<&Token<'_>> {
        self.tokens.last()
    }

    fn follows_operand(&self) -> bool {
        self.last().is_some_and(|last| {
            last.keyword == Keyword::NoKeyword && !matches!(last.kind, Kind::Open | Kind::Comma | Kind::Symbol)
        })
    }

    fn touches_operand(&self) -> bool {
        self.last()
            .is_some_and(|last| last.end == self.at && !matches!(last.kind, Kind::Open | Kind::Comma | Kind::Symbol))
    }

    fn expects_table(&self) -> bool {
        self.last().is_some_and(|last| {
            last.is("FROM|JOIN|INTO|TABLE|VIEW|UPDATE|USING|EXISTS|MERGE|INSERT|DELETE|LIKE|CLONE|COPY")
        })
    }

    /// `FROM [dbo].[t]` is a name in any dialect.
    fn is_bracketed_table(&self) -> bool {
        let names_table = |last: &Token| last.kind == Kind::Period || last.is("FROM|JOIN|INTO|TABLE|VIEW|UPDATE");
        let is_array_join = matches!(&self.tokens[..], [.., array, _] if array.is("ARRAY"));
        self.last().is_some_and(names_table)
            && !is_array_join
            && self.byte(1).is_some_and(|it| it.is_ascii_alphabetic())
    }

    /// `[Unit Price]` or `[t].[c]`, where brackets may also hold an array.
    fn is_bracketed_words(&self) -> bool {
        let inside = &self.rest()[1..];
        let length = inside.bytes().take_while(|byte| is_word_byte(*byte) || *byte == b' ').count();
        let is_words = inside.starts_with(char::is_alphabetic) && inside[length..].starts_with(']');
        self.syntax.may_bracket_names
            && is_words
            && !self.touches_operand()
            && !self.last().is_some_and(|last| last.is("ARRAY"))
    }

    /// A word whose first `length` bytes are settled. With a placeholder anywhere in it, it is one as a whole.
    fn word(&mut self, mut length: usize) {
        let mut kind = Kind::Word;
        loop {
            length += word_length(&self.rest()[length..]);
            let Some(next) =
                self.byte(length).filter(|next| matches!(next, b'$' | b'#' | b'{' | b'&' | b'<' | b'@' | 0x80..))
            else {
                break;
            };
            if self.delimiter.is_some_and(|delimiter| self.rest()[length..].starts_with(delimiter)) && length > 0 {
                break;
            }
            if let Some(more) = self.placeholder_length(length) {
                kind = PLACEHOLDER;
                length += more;
                continue;
            }
            let ends_keyword = self.syntax.dollar_quotes && self.rest()[length..].starts_with("$$");
            match self.rest()[length..].chars().next() {
                Some('$') if !ends_keyword => length += 1,
                Some('@') if self.syntax.database_links && length > 0 => length += 1,
                Some('#') if !self.syntax.line_comments.contains(&"#") && self.byte(length + 1) != Some(b'>') => {
                    length += 1
                }
                Some(letter) if next >= 0x80 && !is_blank(letter) => length += letter.len_utf8(),
                _ => break,
            }
        }
        if matches!(self.byte(length), Some(b'\'' | b'"')) && self.is_string_prefix(length) {
            return self.string(length);
        }
        if self.syntax.stages && self.rest()[length..].starts_with("://") {
            let address = self.rest().find([' ', '\t', '\r', '\n', ';']).unwrap_or(self.rest().len());
            return self.push(Kind::RawString, address);
        }
        if self.syntax.path_names && kind == Kind::Word {
            length = self.path_length(length);
        }
        self.push(kind, length);
    }

    /// After the FROM of `EXTRACT(day FROM` or `IS DISTINCT FROM`.
    fn is_in_expression(&self) -> bool {
        matches!(&self.tokens[..], [.., call, _, _, _] if call.is("EXTRACT|SUBSTRING|TRIM"))
            || matches!(&self.tokens[..], [.., word, _] if word.is("DISTINCT"))
    }

    /// With the dashes of a project's name, or the star of a table's.
    fn path_length(&self, length: usize) -> usize {
        let rest = self.rest();
        match self.byte(length) {
            Some(b'-') if self.expects_table() && !self.is_in_expression() => {
                let dashed =
                    rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_').next().unwrap_or(rest);
                let is_project = rest[dashed.len()..].starts_with('.') && !dashed.contains("--");
                if is_project { dashed.len().max(length) } else { length }
            }
            Some(b'*')
                if matches!(&self.tokens[..], [.., _, period] if period.kind == Kind::Period)
                    && rest[..length].ends_with('_') =>
            {
                length + 1
            }
            _ => length,
        }
    }

    /// `${x}`, `$(x)`, `{{ x }}`, `{x}`, `{x:UInt8}`, `<% x %>`, `$x` or `&x`, starting `ahead` bytes on.
    fn placeholder_length(&self, ahead: usize) -> Option<usize> {
        const MAX_LENGTH: usize = 2000;
        let rest = &self.rest()[ahead..];
        let through = |close: &[u8]| {
            let mut windows = rest.as_bytes().windows(close.len()).take(MAX_LENGTH);
            windows.position(|window| window == close).map(|at| at + close.len())
        };
        let named = |sigils: usize| Some(sigils + word_length(&rest[sigils..])).filter(|length| *length > sigils);
        match rest.as_bytes() {
            [b'$', b'{', b'{', ..] | [b'{', b'{', ..] => through(b"}}"),
            [b'$' | b'#' | b'&', b'{', ..] => through(b"}"),
            [b'$', b'(', ..] => through(b")"),
            // In a PostgreSQL extension's script.
            [b'@', ..] if ahead == 0 => {
                named(1).filter(|length| rest[*length..].starts_with("@.")).map(|length| length + 1)
            }
            [b'<', b'%', ..] => through(b"%>"),
            [b'<', ..] if self.syntax.has_batches() && is_template_parameter(rest) => through(b">"),
            [b'<', first, ..]
                if first.is_ascii_alphabetic()
                    && ahead == 0
                    && (self.expects_table()
                        || self.last().is_some_and(|last| last.is("USE|FUNCTION|PROCEDURE|SCHEMA|DATABASE|."))) =>
            {
                through(b">")
            }
            [b'{', ..] => {
                let name = named(1)?;
                let is_typed = self.syntax.only_lambda_arrows
                    && matches!(rest.as_bytes()[name..], [b':', b'A'..=b'Z', ..] | [b':', b' ', b'A'..=b'Z', ..]);
                (is_typed || rest[name..].starts_with('}')).then(|| through(b"}"))?
            }
            [b'$', first, ..] if self.syntax.dollar_placeholders && first.is_ascii_alphabetic() => {
                named(1).filter(|length| !rest[*length..].starts_with('$'))
            }
            [b'&', b'&', ..] if self.syntax.ampersand_placeholders => named(2),
            [b'&', ..] if self.syntax.ampersand_placeholders => {
                named(1).map(|length| length + usize::from(rest[length..].starts_with("..")))
            }
            _ => None,
        }
    }

    fn number(&mut self) {
        let rest = self.rest().as_bytes();
        let digits = |from: usize| from + rest[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let is_field = self.last().is_some_and(|last| last.kind == Kind::Period && last.end == self.at);
        let mut length = digits(0);
        if self.byte(length) == Some(b'.') && self.byte(length + 1) != Some(b'.') && !is_field {
            length = digits(length + 1);
        }
        match rest[length..] {
            [b'e' | b'E', b'0'..=b'9', ..] => length = digits(length + 1),
            [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => length = digits(length + 2),
            _ => {}
        }
        let suffix = &self.rest()[length..][..word_length(&self.rest()[length..])];
        let is_radix = rest[0] == b'0' && length == 1 && suffix.starts_with(['x', 'X', 'b']);
        let is_grouped = suffix.bytes().all(|byte| byte == b'_' || byte.is_ascii_digit());
        let is_typed = ["L", "S", "Y", "D", "F", "BD"].iter().any(|known| known.eq_ignore_ascii_case(suffix));
        if is_radix || is_grouped || is_typed {
            self.push_quoted(Kind::Number, 0, length + suffix.len(), suffix.len());
        } else if rest[..length].contains(&b'.')
            || ["AS", "AND", "OR", "THEN", "ELSE", "END", "FROM", "WHEN"]
                .iter()
                .any(|word| word.eq_ignore_ascii_case(suffix))
        {
            self.push(Kind::Number, length);
        } else {
            self.word(length);
        }
    }

    fn sigil_or_operator(&mut self, byte: u8) {
        let rest = self.rest();
        let sigils = rest.bytes().take(2).take_while(|next| *next == byte).count();
        let name = word_length(&rest[sigils..]);
        let is_named = name > 0 || self.byte(sigils).is_some_and(|next| next >= 0x80);
        match byte {
            b'{' => self.push(Kind::Open, 1),
            b'$' => self.dollar(),
            b'@' if self.syntax.stages || (self.expects_table() && rest[1 + name..].starts_with('/')) => self.stage(),
            b'@' if is_named => self.word(sigils),
            // MySQL's @`name`, as opposed to the host in 'user'@'host'.
            b'@' if self.syntax.client == Client::Mysql
                && !self.last().is_some_and(|last| last.end == self.at && (last.is_name() || last.is_string()))
                && let Some(quote @ (b'`' | b'\'' | b'"')) = self.byte(1)
                && let Some(length) = Some(word_length(&rest[2..])).filter(|it| self.byte(2 + it) == Some(quote)) =>
            {
                self.push(Kind::Word, length + 3)
            }
            b'#' if is_named && self.syntax.hash_names => self.word(sigils),
            b':' if sigils == 1 && self.starts_bind_variable() => match self.byte(1) {
                Some(quote @ (b'\'' | b'"')) => match quoted_length(&rest[1..], quote, false) {
                    Some(length) => self.push(PLACEHOLDER, 1 + length),
                    None => self.unclosed(),
                },
                _ => self.push(PLACEHOLDER, 1 + name),
            },
            b'%' if !self.follows_operand() && &rest[1..=name] == "s" => self.push(Kind::Parameter, 2),
            b'%' if rest[1..].starts_with('(') && rest[2 + word_length(&rest[2..])..].starts_with(")s") => {
                self.push(Kind::Parameter, word_length(&rest[2..]) + 4);
            }
            b'?' if !self.follows_operand() => {
                self.push(Kind::Parameter, 1 + rest[1..].bytes().take_while(u8::is_ascii_digit).count())
            }
            _ => {
                let operator = OPERATORS.iter().find(|operator| rest.starts_with(**operator));
                self.push(Kind::Symbol, operator.map_or(1, |operator| operator.len()));
            }
        }
    }

    fn starts_bind_variable(&self) -> bool {
        let is_slice = self.last().is_some_and(|last| last.is("["));
        let is_path = self.touches_operand() || (self.syntax.colon_paths && self.follows_operand());
        let is_key = self.last().is_some_and(Token::is_string);
        !is_slice
            && !is_path
            && !is_key
            && self.byte(1).is_some_and(|next| is_word_byte(next) || matches!(next, b'\'' | b'"'))
    }

    fn dollar(&mut self) {
        let rest = self.rest();
        let length = 1 + word_length(&rest[1..]);
        let is_numbered = self.byte(1).is_some_and(|next| next.is_ascii_digit());
        if self.syntax.dollar_quotes && self.byte(length) == Some(b'$') && !is_numbered {
            self.raw_string(length + 1, &rest[..=length]);
        } else if is_numbered && self.syntax.stages {
            self.push(Kind::Word, length);
        } else {
            self.push(if is_numbered { Kind::Parameter } else { PLACEHOLDER }, length);
        }
    }

    fn stage(&mut self) {
        let mut in_quotes = false;
        let ends = |c: char| {
            in_quotes ^= c == '"';
            c == '\n' || (!in_quotes && (c.is_whitespace() || matches!(c, ';' | ',' | '(' | ')')))
        };
        self.push(STAGE, self.rest().find(ends).unwrap_or(self.rest().len()));
    }
}
