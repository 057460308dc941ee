//! Blocks, branches, loops and declarations. Every branch counts as taken, so these are peeled off one by one,
//! and only the queries inside them, the names that they declare and their `branches` are kept.

use sqlparser::keywords::Keyword;

use super::branches::only_asks_if_table_exists;
use super::pattern::{Run, Tokens};
use super::token::{Kind, PLACEHOLDER, Token};
use super::{Body, Outcome, Reader};
use crate::dialect::syntax::Procedural;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Between DECLARE or IS and BEGIN.
    Declaring,
    /// A routine whose body is one statement, unless that is a BEGIN.
    Single,
    /// Until its END.
    Running,
    /// Until its batch or its string ends.
    Open,
}

#[derive(Clone, Copy)]
pub struct Block {
    pub stage: Stage,
    pub is_routine: bool,
}

const TRANSACTION: &str =
    "BEGIN TRAN|TRANSACTION|WORK|DISTRIBUTED|ISOLATION|DEFERRED|IMMEDIATE|EXCLUSIVE|NAME|READ|DIALOG|CONVERSATION";

impl<'a> Reader<'a, '_> {
    /// What is left after the procedural syntax at the start, if there is any.
    pub(super) fn control<'t>(&mut self, tokens: Tokens<'t, 'a>) -> Option<Tokens<'t, 'a>> {
        let (first, rest) = tokens.split_first()?;
        match first.keyword {
            Keyword::SELECT | Keyword::INSERT | Keyword::WITH | Keyword::UPDATE | Keyword::MERGE => None,
            Keyword::CREATE | Keyword::ALTER => self.routine(tokens),
            Keyword::BEGIN => self.begin(tokens),
            Keyword::END => Some(self.end(rest)),
            Keyword::DECLARE => Some(self.declare(tokens)),
            _ if self.stage() == Some(Stage::Declaring) => Some(self.declaration(tokens)),
            _ if first.kind == PLACEHOLDER && rest.first().is_some_and(|next| next.starts_line) => self.setting(tokens),
            _ if self.syntax.has_batches() => self.batch_flow(tokens),
            _ => self.flow(tokens),
        }
    }

    fn stage(&self) -> Option<Stage> {
        self.blocks.last().map(|block| block.stage)
    }

    pub(super) fn open_block(&mut self, stage: Stage, is_routine: bool) {
        if is_routine {
            self.emit(Body::BeginRoutine);
        }
        self.blocks.push(Block { stage, is_routine });
    }

    pub(super) fn close_block(&mut self) {
        if self.blocks.len() > self.inherited_blocks && self.blocks.pop().is_some_and(|block| block.is_routine) {
            self.emit(Body::EndRoutine);
        }
        self.close_finished_branches();
    }

    pub(super) fn close_single_statement_routine(&mut self) {
        while self.stage() == Some(Stage::Single) {
            self.close_block();
        }
    }

    pub(super) fn close_all_blocks(&mut self) {
        while self.blocks.len() > self.inherited_blocks {
            self.close_block();
        }
        self.close_all_branches();
        self.trigger_table.clear();
    }

    /// dbt's `{{ config(…) }}` before a model's query.
    fn setting<'t>(&self, tokens: Tokens<'t, 'a>) -> Option<Tokens<'t, 'a>> {
        let call = tokens[0].text.trim_start_matches(|c: char| c == '{' || c == '-' || c.is_whitespace());
        call.starts_with("config").then(|| &tokens[1..])
    }

    fn begin<'t>(&mut self, tokens: Tokens<'t, 'a>) -> Option<Tokens<'t, 'a>> {
        let may_stand_alone = self.syntax.has_batches() || self.stage() == Some(Stage::Declaring);
        if tokens.opens(TRANSACTION) || (tokens.len() == 1 && !may_stand_alone) {
            return None;
        }
        match self.blocks.last_mut() {
            Some(block) if matches!(block.stage, Stage::Declaring | Stage::Single) => block.stage = Stage::Running,
            _ => self.open_block(Stage::Running, false),
        }
        if tokens.opens("BEGIN CATCH") {
            self.open_branch();
        }
        Some(
            tokens
                .after("BEGIN ATOMIC WITH ()")
                .or(tokens.after("BEGIN NOT ATOMIC"))
                .unwrap_or(tokens.past("BEGIN TRY|CATCH|ATOMIC?")),
        )
    }

    fn end<'t>(&mut self, rest: Tokens<'t, 'a>) -> Tokens<'t, 'a> {
        let ends_flow = !self.syntax.has_batches() && rest.opens("IF|LOOP|WHILE|CASE|FOR|REPEAT|TRANSACTION|WORK");
        if ends_flow {
            self.close_branch();
        } else if self.stage() != Some(Stage::Open) {
            self.close_block();
        }
        if self.syntax.has_batches() {
            return rest.past("TRY|CATCH");
        }
        let label = rest.iter().take_while(|token| !token.starts_line).count();
        if rest.len() == 1 { &[] } else { &rest[label..] }
    }

    fn batch_flow<'t>(&mut self, tokens: Tokens<'t, 'a>) -> Option<Tokens<'t, 'a>> {
        if tokens.opens("IF|WHILE") {
            let (condition, rest) = self.next_statement(tokens);
            self.attempt(condition, Self::reads);
            if !only_asks_if_table_exists(condition, rest) {
                self.open_single_branch();
            }
            return Some(rest);
        }
        if tokens.opens("ELSE") {
            self.open_single_branch();
        }
        tokens.after("ELSE").or(tokens.after("<word> :"))
    }

    fn flow<'t>(&mut self, tokens: Tokens<'t, 'a>) -> Option<Tokens<'t, 'a>> {
        if tokens.opens("DO LANGUAGE|<string>") {
            self.anonymous_block(tokens);
            return Some(&[]);
        }
        if let Some(rest) = tokens.after("<word> :").or(tokens.after("<< <word> >>")) {
            return Some(rest);
        }
        let closing = match &tokens[0] {
            first if first.is("ELSE|LOOP|REPEAT|EXCEPTION") => {
                self.enter_branch(first);
                return Some(&tokens[1..]);
            }
            first if first.is("IF|ELSIF|ELSEIF|WHEN|CASE") => "THEN",
            first if first.is("WHILE|FOR|FOREACH") => "LOOP|DO",
            first if first.is("FORALL") => "INSERT|UPDATE|DELETE|MERGE|EXECUTE",
            _ => return None,
        };
        let end = 1 + outside_cases(&tokens[1..], closing)?;
        if tokens.opens("FOR|FOREACH|FORALL") {
            self.declare_names(tokens[1..end].cut("IN|AS").0);
        }
        self.attempt(&tokens[..end], Self::reads);
        self.enter_branch(&tokens[0]);
        Some(tokens[end..].past("THEN|LOOP|DO"))
    }

    fn enter_branch(&mut self, word: &Token) {
        if word.is("ELSE|ELSIF|ELSEIF|WHEN") {
            self.next_branch();
        } else if !word.is("FORALL") {
            self.open_branch();
        }
    }

    fn declare<'t>(&mut self, tokens: Tokens<'t, 'a>) -> Tokens<'t, 'a> {
        let rest = &tokens[1..];
        if let Some(conditions) = rest.after("CONTINUE|EXIT|UNDO HANDLER FOR") {
            self.open_single_branch();
            return conditions.cut("BEGIN|SET|INSERT|UPDATE|DELETE|SELECT|CALL|ROLLBACK|RESIGNAL").1;
        }
        let is_session_cursor = self.blocks.is_empty()
            && rest.opens("<word> BINARY? INSENSITIVE? NO? SCROLL? CURSOR")
            && !self.syntax.no_session_cursors;
        if self.syntax.procedural == Procedural::Sections && !is_session_cursor {
            match self.blocks.last_mut() {
                Some(block) if matches!(block.stage, Stage::Declaring | Stage::Single) => {
                    block.stage = Stage::Declaring
                }
                _ => self.open_block(Stage::Declaring, true),
            }
            return rest;
        }
        let (statement, rest) = self.next_statement(tokens);
        self.attempt(&statement[1..], Self::variables);
        rest
    }

    /// One entry of a section of declarations.
    fn declaration<'t>(&mut self, tokens: Tokens<'t, 'a>) -> Tokens<'t, 'a> {
        let header = tokens.past("NOT? OVERRIDING? FINAL? MAP|ORDER? MEMBER|STATIC|CONSTRUCTOR?");
        if let Some(rest) = header.after("PROCEDURE|FUNCTION") {
            return self.procedure(rest, false);
        }
        if let Some(rest) = tokens.after("BEFORE|AFTER STATEMENT|EACH ROW? IS") {
            self.open_block(Stage::Declaring, false);
            return rest;
        }
        if let Some(parameters) = tokens.after("CURSOR <word>").and_then(Run::group) {
            self.declare_names(parameters.0);
        }
        if !tokens.opens("TYPE|SUBTYPE|PRAGMA") {
            self.attempt(tokens.past("CURSOR"), Self::variables);
        }
        &[]
    }

    /// `a, b int DEFAULT (SELECT …)`, `@a int = 1, @t TABLE (…)`, `c CURSOR FOR SELECT …`
    pub(super) fn variables(&mut self, tokens: Tokens<'_, 'a>) -> Outcome {
        let declared = tokens.past("OR REPLACE").past("VARIABLE|VAR").cut("SELECT|WITH").0;
        self.declare_names(declared);
        for item in declared.items() {
            if item.opens("<word> AS? TABLE (") {
                self.table_variable(item)?;
            } else if let Some((_, value)) = item.around(":=|=|DEFAULT") {
                self.assign(&item[0], value);
            }
        }
        self.reads(tokens)
    }

    /// The first name of each item in a list.
    pub(super) fn declare_names(&mut self, list: Tokens) {
        let names = list.items().filter_map(|item| item.past("IN|OUT|INOUT|VARIADIC").first());
        let names: Vec<_> = names.filter(|name| name.is_name() && !name.is_variable()).map(Token::ident).collect();
        if !names.is_empty() {
            self.emit(Body::Variables(names));
        }
    }

    /// Finds the queries in a condition, an assignment or a call.
    pub(super) fn reads(&mut self, tokens: Tokens<'_, 'a>) -> Outcome {
        if let Some(sql) = tokens.after("RETURN QUERY EXECUTE").or(tokens.around("IN EXECUTE").map(|it| it.1)) {
            return self.dynamic(sql);
        }
        let mut rest = tokens;
        while let Some((first, others)) = rest.split_first() {
            rest = match subquery(rest) {
                Some((query, after)) => self.read_query(query).map(|()| after)?,
                None if first.kind == Kind::Word && rest.is_query() => return self.read_query(rest),
                None if rest.opens("( EXECUTE|INSERT|UPDATE|DELETE|MERGE|CREATE <word>") => {
                    let (statement, after) = rest.group().ok_or("a bracket is never closed")?;
                    self.statement(statement).map(|()| after)?
                }
                None => others,
            };
        }
        Ok(())
    }
}

/// A query in brackets at the start, and what follows it.
fn subquery<'t, 'a>(tokens: Tokens<'t, 'a>) -> Option<(Tokens<'t, 'a>, Tokens<'t, 'a>)> {
    (tokens.opens("( SELECT|WITH") && tokens.is_query()).then(|| tokens.group())?
}

/// The first of these words that is outside brackets and CASE expressions.
fn outside_cases(tokens: Tokens, words: &str) -> Option<usize> {
    let mut open_cases = 0_usize;
    tokens.outer().find(|&at| {
        match tokens[at].keyword {
            Keyword::CASE => open_cases += 1,
            Keyword::END => open_cases = open_cases.saturating_sub(1),
            _ => {}
        }
        open_cases == 0 && tokens[at].is(words)
    })
}
