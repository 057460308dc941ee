//! Statements as a query log keeps them: without literals or comments.

use lineage_model::{Dialect, fold, without_secrets};
use xxhash_rust::xxh3::xxh3_64;

use super::lexer::{Ending, Lexer};
use super::pattern::Run;
use super::token::{Kind, Token};
use crate::dialect::syntax::Syntax;

/// SQL in a string in SQL is followed this deep.
const MAX_DEPTH: usize = 4;
/// A number after one of these and a bracket is part of a type.
const SIZED_TYPES: &str = "char|varchar|nchar|nvarchar|varchar2|character|varying|string|binary|varbinary|bit|decimal|numeric|number|float|time|timestamp|datetime2";

/// One statement with `0` for each number and `'?'` for each string. Literals that lineage needs stay: paths,
/// names, positions in GROUP BY, and sizes of types.
pub struct NormalizedQuery {
    pub text: String,
    /// The same for statements that differ only in literals, in the length of lists of them, in case or in layout.
    pub key: u64,
}

pub fn normalized_queries(sql: &str, dialect: Dialect) -> Vec<NormalizedQuery> {
    word(sql, Syntax::of(dialect), 0)
}

fn word(sql: &str, syntax: &'static Syntax, depth: usize) -> Vec<NormalizedQuery> {
    let mut lexer = Lexer::new(sql, syntax, 1);
    let mut all = Vec::new();
    loop {
        let (tokens, ending) = lexer.chunk(false);
        if !tokens.is_empty() {
            all.push(Statement { sql, tokens, syntax, depth }.normalized());
        }
        if ending == Ending::Script {
            return all;
        }
    }
}

struct Statement<'t, 'a> {
    sql: &'a str,
    tokens: &'t [Token<'a>],
    syntax: &'static Syntax,
    depth: usize,
}

fn is_literal(token: &Token<'_>) -> bool {
    token.is_string() || matches!(token.kind, Kind::Number | Kind::Parameter)
}

impl Statement<'_, '_> {
    fn normalized(&self) -> NormalizedQuery {
        let mut text = String::with_capacity(self.sql.len().min(1024));
        let mut key = Vec::with_capacity(256);
        let mut at = 0;
        let mut end = self.tokens[0].start;
        let mut in_ordering = false;
        while let Some(token) = self.tokens.get(at) {
            if token.kind == Kind::Word {
                in_ordering =
                    token.is("by") || (in_ordering && !token.is("select|from|where|having|qualify|limit|values"));
            }
            if token.start > end {
                text.push(if token.starts_line { '\n' } else { ' ' });
            }
            let length = text.len();
            let at_literal = at + usize::from(self.is_sign(at));
            if self.write(at_literal, in_ordering, &mut text) {
                key.extend(text[length..].bytes().map(|byte| byte.to_ascii_lowercase()));
            }
            key.push(0);
            at = self.after_repeats(at_literal);
            end = self.tokens[at - 1].end;
        }
        NormalizedQuery { text, key: xxh3_64(&key) }
    }

    fn is(&self, at: usize, back: usize, choices: &str) -> bool {
        at.checked_sub(back).and_then(|at| self.tokens.get(at)).is_some_and(|token| token.is(choices))
    }

    fn is_sign(&self, at: usize) -> bool {
        self.tokens[at].is("-")
            && self.tokens.get(at + 1).is_some_and(|next| next.kind == Kind::Number)
            && self.is(at, 1, "(|,|=|<|>|<=|>=|<>|!=|and|between|then|else")
    }

    /// False where it wrote a stand-in.
    fn write(&self, at: usize, in_ordering: bool, text: &mut String) -> bool {
        let token = &self.tokens[at];
        let written = &self.sql[token.start..token.end];
        match token.kind {
            Kind::Number if self.is_position(at, in_ordering) || self.is_size(at) => text.push_str(written),
            Kind::Number | Kind::Parameter => {
                text.push('0');
                return false;
            }
            // The text was cut short, perhaps within a literal.
            Kind::Unclosed => text.push('\''),
            _ if !token.is_string() || self.is_name(at) => text.push_str(written),
            _ if self.is_path(at) => text.push_str(&written.replace(token.text, &without_secrets(token.text))),
            _ if self.is(at, 1, "do|immediate|execute") && self.depth < MAX_DEPTH => {
                let inner = word(&token.value(), self.syntax, self.depth + 1);
                let inner = inner.iter().map(|statement| statement.text.as_str()).collect::<Vec<_>>().join(";\n");
                text.push_str(&format!(
                    "'{}'",
                    inner.replace('\'', if self.escapes_with_backslash() { "\\'" } else { "''" })
                ));
            }
            _ => {
                text.push_str("'?'");
                return false;
            }
        }
        true
    }

    fn escapes_with_backslash(&self) -> bool {
        let mut lexer = Lexer::new("'x'", self.syntax, 1);
        matches!(lexer.chunk(false).0, [Token { kind: Kind::String { backslashes: true, .. }, .. }])
    }

    fn is_position(&self, at: usize, in_ordering: bool) -> bool {
        let stands_alone =
            self.tokens.get(at + 1).is_none_or(|next| matches!(next.kind, Kind::Word | Kind::Comma | Kind::Close));
        in_ordering && self.is(at, 1, "by|,") && stands_alone && self.tokens[at].text.len() <= 3
    }

    fn is_size(&self, at: usize) -> bool {
        (self.is(at, 1, "(") && self.is(at, 2, SIZED_TYPES)) || (self.is(at, 3, "(") && self.is(at, 4, SIZED_TYPES))
    }

    fn is_name(&self, at: usize) -> bool {
        (self.is(at, 1, "(") && self.is(at, 2, "identifier|table"))
            || self.is(0, 0, "use")
            || self.tokens.opens("SET SESSION|LOCAL? search_path|schema|catalog|@@dataset_id|@@dataset_project_id")
            || (self.is(0, 0, "alter") && self.is(at, 2, "search_path"))
            || [at, at.saturating_sub(2)].iter().any(|name| {
                self.is(*name, 2, "set_config") && self.tokens[*name].text.eq_ignore_ascii_case("search_path")
            })
    }

    fn is_path(&self, at: usize) -> bool {
        let text = self.tokens[at].text;
        let reads_files = |token: &Token<'_>| token.kind == Kind::Word && fold(token.text).starts_with("read_");
        let is_placed = self.is(at, 1, "from|to|into|location|inpath|infile|outfile|directory|path")
            || self.is(0, 0, "put|get")
            || (self.is(at, 1, "=") && self.is(at, 2, "location|url|uri|path"))
            || (self.is(at, 1, "[") && self.is(at, 3, "uris"))
            || (self.is(at, 1, "(") && at > 1 && reads_files(&self.tokens[at - 2]));
        is_placed && !self.is(at, 2, "similar|distinct") && (text.contains(":/") || text.starts_with(['/', '@']))
    }

    /// Where to go on after this token: past the rest of an IN list of literals, or further rows of them in VALUES.
    fn after_repeats(&self, at: usize) -> usize {
        let is_filler = |token: &Token<'_>| is_literal(token) || token.is(",|-|null|true|false|default");
        let fillers = |from: usize| self.tokens[from..].iter().take_while(|token| is_filler(token)).count();
        let mut next = at + 1;
        if is_literal(&self.tokens[at]) && self.is(at, 1, "(") && self.is(at, 2, "in") {
            next += Some(fillers(next)).filter(|count| self.is(next + count, 0, ")")).unwrap_or(0);
        } else if self.tokens[at].kind == Kind::Close && self.is(0, 0, "insert|replace") && self.closes_first_row(at) {
            while self.is(next, 0, ",") && self.is(next + 1, 0, "(") && self.is(next + 2 + fillers(next + 2), 0, ")") {
                next += fillers(next + 2) + 3;
            }
        }
        next
    }

    fn closes_first_row(&self, at: usize) -> bool {
        let open = self.tokens[..at].iter().rposition(|token| matches!(token.kind, Kind::Open | Kind::Close));
        open.is_some_and(|open| self.is(open, 1, "values"))
    }
}
