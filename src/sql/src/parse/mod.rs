//! Parsing: a script's text in, a small tree of steps out, and then each statement in a few general forms.
//!
//! The `lexer` cuts the text at semicolons and batch ends, and `split` finds where a statement ends without either.
//! `program` builds the tree. When a step of plain SQL runs, `statement` picks its reader. Only queries and DML go to
//! sqlparser (`parser`, with a `repair` where it refuses); the rest is read from tokens.
//!
//! - A statement is passed over only if it moves no data. Any other that cannot be read is `NotUnderstood`.
//! - One bad statement never costs another.
//! - Time is linear in the text, and no input overflows the stack (`limits`).
//! - What differs between dialects is in `dialect::syntax` and in the lists of the repairs, and nowhere else.

mod alter;
mod columns;
mod command;
mod define;
mod engines;
mod insert;
mod lexer;
mod limits;
mod misread;
mod normalized;
mod parser;
mod pattern;
pub mod program;
mod query;
mod repair;
mod secrets;
mod semantic_view;
mod source_text;
mod split;
mod statement;
mod token;
mod transfer;
mod unit;

pub use self::columns::column_defaults;
pub use self::command::{Command, Transaction, session_command};
pub use self::lexer::{Include, includes, tokens_of};
pub use self::normalized::{NormalizedQuery, normalized_queries};
pub use self::pattern::{Run, Tokens, build};
pub use self::secrets::{free_text, without_secrets};
pub use self::source_text::{SetMode, SourceText};
pub use self::token::{Kind, PLACEHOLDER, Token, source_of};
pub use self::unit::*;
use super::dialect::syntax::Syntax;

/// Calls `visit` for each thing that one statement of plain SQL does. The tokens are those of `source`.
pub fn read<'a>(source: &'a str, tokens: Tokens<'_, 'a>, syntax: &'static Syntax, visit: &mut dyn FnMut(Unit<'_>)) {
    let Some((first, last)) = tokens.first().zip(tokens.last()) else { return };
    let mut reader = Reader { source, syntax, visit, line: first.line };
    let outcome = match last.kind {
        Kind::Unclosed => Err(format!("a quote or comment on line {} is never closed", last.line)),
        _ => limits::within(tokens, || reader.statement(&misread::with_plain_words(tokens, syntax))),
    };
    reader.report(outcome);
}

/// The error says why a statement could not be read.
type Outcome<T = ()> = Result<T, String>;

/// Reads one statement.
struct Reader<'a, 'v> {
    source: &'a str,
    syntax: &'static Syntax,
    visit: &'v mut dyn FnMut(Unit<'_>),
    line: u32,
}

impl Reader<'_, '_> {
    /// Reads a statement that was put together from a string's content.
    fn read_string(&mut self, text: &str, line: u32) -> Outcome {
        read(text, &tokens_of(text, self.syntax, line), self.syntax, self.visit);
        Ok(())
    }

    fn report(&mut self, outcome: Outcome) {
        if let Err(reason) = outcome {
            self.emit(Body::NotUnderstood(reason));
        }
    }

    fn emit(&mut self, body: Body) {
        self.emit_parsed(body, &[]);
    }

    /// `tokens` are those that the body's query was parsed from.
    fn emit_parsed(&mut self, body: Body, tokens: Tokens) {
        let written = SourceText { source: self.source, tokens };
        (self.visit)(Unit { line: self.line, body, written });
    }
}
