//! SQL without its secrets. The lexer says what is a string and what a comment, so its lineage and its lines stay.

use std::borrow::Cow;
use std::ops::Range;

use lineage_model::{Dialect, Secret, TextKind, find_secrets, mask_places};

use super::lexer::{Ending, Lexer};
use super::token::{Kind, Token};
use crate::dialect::syntax::Syntax;

/// A body in a body is followed this deep.
const MAX_DEPTH: usize = 4;

pub fn without_secrets(sql: &str, dialect: Dialect) -> Cow<'_, str> {
    let mut places = secrets_in(sql, Syntax::of(dialect), 0);
    places.sort_by_key(|place| place.start);
    mask_places(sql, places)
}

/// Its comments and strings, which may name anything without the analyser's knowing.
pub fn free_text(sql: &str, dialect: Dialect) -> String {
    let mut text = String::new();
    visit(sql, Syntax::of(dialect), |piece| match piece {
        Piece::Between(place) => text.extend([sql[place].trim(), " "]),
        Piece::Token { token, .. } if token.is_string() => text.extend([token.text, " "]),
        Piece::Token { .. } => {}
    });
    text
}

enum Piece<'a> {
    /// Space, comments and a client's commands.
    Between(Range<usize>),
    Token {
        token: &'a Token<'a>,
        /// Where its text is, without any quotes.
        place: Range<usize>,
        in_query: bool,
    },
}

fn visit(sql: &str, syntax: &'static Syntax, mut visit: impl FnMut(Piece<'_>)) {
    let mut lexer = Lexer::new(sql, syntax, 1);
    let mut end = 0;
    loop {
        let (tokens, ending) = lexer.chunk(false);
        let mut in_query = false;
        for token in tokens {
            let (Some(_), Some(written)) = (sql.get(end..token.start), sql.get(token.start..token.end)) else {
                continue;
            };
            in_query |= token.is("select|where|update|merge");
            visit(Piece::Between(end..token.start));
            let start = written.find(token.text).map(|at| token.start + at);
            let place = start.map_or(token.start..token.end, |start| start..start + token.text.len());
            visit(Piece::Token { token, place, in_query });
            end = token.end;
        }
        if ending == Ending::Script {
            return visit(Piece::Between(end..sql.len()));
        }
    }
}

fn secrets_in(sql: &str, syntax: &'static Syntax, depth: usize) -> Vec<Range<usize>> {
    let in_statements = find_secrets(TextKind::Sql, sql);
    let starting_in = |place: &Range<usize>| -> &[Secret] {
        let before = |end| in_statements.partition_point(|secret| secret.place.start < end);
        &in_statements[before(place.start)..before(place.end)]
    };
    let within = |kind, place: Range<usize>| {
        find_secrets(kind, &sql[place.clone()]).into_iter().map(move |secret| shifted(secret.place, place.start))
    };
    let mut places = Vec::new();
    visit(sql, syntax, |piece| match piece {
        Piece::Between(place) if sql[place.clone()].trim().is_empty() => {}
        Piece::Between(place) => places.extend(comments(sql, place).flat_map(|it| within(TextKind::Plain, it))),
        Piece::Token { token, place, in_query } => {
            let counts = |secret: &&Secret| !in_query || (token.is_string() && secret.is_sure);
            match starting_in(&place).iter().find(counts) {
                Some(secret) if token.is_bare() => places.push(secret.place.clone()),
                Some(secret) if secret.place.start == place.start => places.push(place),
                _ if token.kind == Kind::RawString && depth < MAX_DEPTH && token.text.contains(char::is_whitespace) => {
                    let in_body = secrets_in(&sql[place.clone()], syntax, depth + 1);
                    places.extend(in_body.into_iter().map(|secret| shifted(secret, place.start)));
                    places.extend(within(TextKind::Literal, place));
                }
                _ if !token.is_bare() => places.extend(within(TextKind::Literal, place)),
                _ => {}
            }
        }
    });
    places
}

/// Without their marks: a secret must not take a comment's end with it, and `--` starts no flag.
fn comments(sql: &str, place: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut start = place.start;
    sql[place].split_inclusive("*/").flat_map(|block| block.split_inclusive("\n--")).map(move |piece| {
        let text = piece.trim_start().trim_start_matches("--");
        let from = start + piece.len() - text.len();
        start += piece.len();
        from..from + text.trim_end_matches("*/").trim_end_matches("\n--").len()
    })
}

fn shifted(place: Range<usize>, by: usize) -> Range<usize> {
    place.start + by..place.end + by
}
