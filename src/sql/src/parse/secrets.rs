//! SQL without the secrets in its strings and comments. Nothing else changes, so its lineage and its lines stay.

use std::borrow::Cow;

use lineage_model::{Dialect, TextKind, mask, may_hold_secret, names_secret, redact, redact_as};

use super::lexer::{Ending, Lexer};
use super::token::{Kind, Token};
use crate::dialect::syntax::Syntax;

/// A body in a body is followed this deep.
const MAX_DEPTH: usize = 4;

pub fn without_secrets(sql: &str, dialect: Dialect) -> Cow<'_, str> {
    redact_script(sql, Syntax::of(dialect), 0)
}

fn redact_script<'a>(sql: &'a str, syntax: &'static Syntax, depth: usize) -> Cow<'a, str> {
    if !may_hold_secret(sql) {
        return sql.into();
    }
    let mut lexer = Lexer::new(sql, syntax, 1);
    let mut kept = String::with_capacity(sql.len());
    let mut end = 0;
    loop {
        let (tokens, ending) = lexer.chunk(false);
        let mut in_query = false;
        for (at, token) in tokens.iter().enumerate() {
            let (Some(between), Some(written)) = (sql.get(end..token.start), sql.get(token.start..token.end)) else {
                continue;
            };
            in_query |= token.is("select|where|update|merge");
            kept += &redact_between(between);
            match written.find(token.text).filter(|_| token.is_string()) {
                Some(start) => {
                    let text = match token.kind {
                        _ if follows_secrets_name(&tokens[..at], in_query) => mask(token.text),
                        Kind::RawString if depth < MAX_DEPTH && token.text.contains(char::is_whitespace) => {
                            let body = redact_script(token.text, syntax, depth + 1);
                            redact_as(TextKind::Literal, &body).into_owned().into()
                        }
                        _ => redact_as(TextKind::Literal, token.text),
                    };
                    kept.extend([&written[..start], &text, &written[start + token.text.len()..]]);
                }
                None if matches!(token.kind, Kind::Quoted(_) | Kind::Unclosed) => {
                    kept += &redact_as(TextKind::Literal, written);
                }
                None => kept += written,
            }
            end = token.end;
        }
        if ending == Ending::Script {
            return (kept + &redact_between(&sql[end..])).into();
        }
    }
}

/// Comments and a client's commands. A secret there must not take the comment's end with it.
fn redact_between(text: &str) -> String {
    text.split("*/").map(redact).collect::<Vec<_>>().join("*/")
}

/// `PASSWORD 'x'`, `secret_key = 'x'`, `'password' = 'x'`, `IDENTIFIED BY 'x'`. In a query, `token` is just a column.
fn follows_secrets_name(before: &[Token<'_>], in_query: bool) -> bool {
    match before {
        [.., first, second] if first.is("identified") && second.is("by") => true,
        [.., name, sign] if sign.is("=|=>|:=") => names_secret(name.text, in_query),
        [.., name] => names_secret(name.text, in_query),
        [] => false,
    }
}
