//! Parsing: a script's text in, its statements out, one at a time and in a few general forms.
//!
//! The `lexer` cuts the text at semicolons and batch ends. `control` and `routine` peel procedural syntax off each
//! chunk, and `split` finds where a statement ends without a semicolon. `statement` then picks its reader. Only
//! queries and DML go to sqlparser (`parse`, with `repair` if it refuses); the rest is read from tokens.
//!
//! - A statement is passed over only if it moves no data. Any other that cannot be read is `NotUnderstood`.
//! - One bad statement never costs another.
//! - Time is linear in the text, and no input overflows the stack (`limits`).
//! - What differs between dialects is in `dialect::syntax`, and nowhere here.

mod alter;
mod branches;
mod columns;
mod command;
mod control;
mod define;
mod dynamic;
mod insert;
mod lexer;
mod limits;
mod misread;
mod normalized;
mod parser;
mod pattern;
mod query;
mod repair;
mod routine;
mod secrets;
mod source_text;
mod split;
mod statement;
mod token;
mod transfer;
mod unit;

use lineage_model::Dialect;

pub use self::branches::Branch;
use self::branches::Branches;
pub use self::command::{Command, Transaction, session_command};
use self::control::Block;
use self::dynamic::Strings;
use self::lexer::{Ending, Lexer};
pub use self::normalized::{NormalizedQuery, normalized_queries};
use self::pattern::Tokens;
pub use self::secrets::{free_text, without_secrets};
pub use self::source_text::SourceText;
use self::token::{Kind, Token};
pub use self::unit::*;
use super::dialect::syntax::Syntax;

/// Calls `visit` for each statement that may move data or that changes the meaning of later ones.
pub fn read(text: &str, dialect: Dialect, visit: &mut dyn FnMut(Unit<'_>)) {
    Reader::new(text, Syntax::of(dialect), visit).read(1);
}

/// The error says why a statement could not be read.
type Outcome<T = ()> = Result<T, String>;

/// Reads one text: a script, or the string that holds a routine's body or dynamic SQL.
struct Reader<'a, 'v> {
    source: &'a str,
    syntax: &'static Syntax,
    visit: &'v mut dyn FnMut(Unit<'_>),
    /// Where the statement being read starts.
    line: u32,
    blocks: Vec<Block>,
    branches: Branches,
    /// How many of the blocks belong to the text around this one.
    inherited_blocks: usize,
    /// How many strings this text is inside.
    depth: usize,
    strings: Strings,
    /// What `inserted` and `deleted` stand for, in a T-SQL trigger.
    trigger_table: Vec<Token<'a>>,
}

impl<'a, 'v> Reader<'a, 'v> {
    fn new(source: &'a str, syntax: &'static Syntax, visit: &'v mut dyn FnMut(Unit<'_>)) -> Self {
        let strings = Strings::for_text(source);
        let (blocks, branches, trigger_table) = Default::default();
        Self { source, syntax, visit, line: 1, blocks, branches, inherited_blocks: 0, depth: 0, strings, trigger_table }
    }

    fn read(&mut self, first_line: u32) {
        let mut lexer = Lexer::new(self.source, self.syntax, first_line);
        loop {
            let (tokens, ending) = lexer.chunk(!self.blocks.is_empty());
            self.each_template_branch(tokens);
            match ending {
                Ending::Statement => self.close_single_statement_routine(),
                Ending::Batch => self.close_all_blocks(),
                Ending::Script => return self.close_all_blocks(),
            }
        }
    }

    /// A statement with `{% if %}` … `{% else %}` in it is read once for each branch.
    fn each_template_branch(&mut self, tokens: Tokens<'_, 'a>) {
        let branches = tokens.iter().map(|token| token.branch).max().unwrap_or(0);
        if branches <= 1 {
            return self.chunk(tokens);
        }
        for branch in 1..=branches {
            let taken = tokens.iter().filter(|token| token.branch == 0 || token.branch == branch);
            self.chunk(&taken.copied().collect::<Vec<_>>());
        }
    }

    fn chunk(&mut self, mut tokens: Tokens<'_, 'a>) {
        while let Some(first) = tokens.first() {
            self.line = first.line;
            self.branches.in_template = first.branch > 0;
            tokens = match self.control(tokens) {
                Some(rest) => rest,
                None => {
                    let (statement, rest) = self.next_statement(tokens);
                    self.attempt(statement, Self::statement);
                    self.close_finished_branches();
                    rest
                }
            };
        }
    }

    fn next_statement<'t>(&self, tokens: Tokens<'t, 'a>) -> (Tokens<'t, 'a>, Tokens<'t, 'a>) {
        tokens.split_at(split::statement_length(tokens, self.syntax, !self.blocks.is_empty()))
    }

    /// Reads within the limits, and reports a failure.
    fn attempt(&mut self, tokens: Tokens<'_, 'a>, read: fn(&mut Self, Tokens<'_, 'a>) -> Outcome) {
        let outcome = match tokens.last() {
            Some(last) if last.kind == Kind::Unclosed => {
                Err(format!("a quote or comment on line {} is never closed", last.line))
            }
            _ => limits::within(tokens, || read(self, &misread::with_plain_names(tokens))),
        };
        self.report(outcome);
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
        (self.visit)(Unit { line: self.line, branch: self.branches.current(), body: &body, written });
    }
}
