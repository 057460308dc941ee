//! Queries and DML: puts what sqlparser would misread in order, then parses and hands on.

use sqlparser::ast::{Query, Statement};
use sqlparser::keywords::Keyword;

use super::parser::{Parsed, parse};
use super::pattern::{Run, Tokens, build};
use super::token::Token;
use super::{Body, Destination, Outcome, Reader};

impl<'a> Reader<'a, '_> {
    pub(super) fn query_or_change(&mut self, tokens: Tokens<'_, 'a>) -> Outcome {
        let is_verb = |at: &usize| {
            let verbs =
                [Keyword::SELECT, Keyword::INSERT, Keyword::UPDATE, Keyword::DELETE, Keyword::MERGE, Keyword::FROM];
            verbs.contains(&tokens[*at].keyword)
        };
        let verb = if tokens[0].keyword == Keyword::WITH { tokens.outer().find(is_verb).unwrap_or(0) } else { 0 };
        let (with, main) = tokens.split_at(verb);
        match main[0].keyword {
            Keyword::SELECT => self.select(tokens, verb),
            Keyword::FROM if main.find("INSERT").is_some() => self.inserts_from(with, main),
            _ if main.opens("INSERT|REPLACE|UPSERT") => self.insert(with, main),
            _ => self.parse_and_emit(tokens),
        }
    }

    /// `verb` is the place of its SELECT.
    fn select(&mut self, tokens: Tokens<'_, 'a>, verb: usize) -> Outcome {
        let list = tokens[verb + 1..].past("DISTINCT? TOP ()|<number>");
        if list.opens("<word> =|+=|:=") && list[0].is_variable() {
            for item in list.cut("FROM").0.items() {
                self.assignment(item);
            }
            return self.read_query(tokens);
        }
        let Some(into) = tokens.outer().find(|&at| tokens[at].keyword == Keyword::INTO) else {
            return self.parse_and_emit(tokens);
        };
        let before = &tokens[..into];
        let targets = &tokens[into + 1..];
        if let Some(file) = targets.after("OUTFILE|DUMPFILE").filter(|file| file.opens("<string>")) {
            let query = build("$0 $1", &[before, file.cut("FROM").1]);
            return self.copy_query(&query, Destination::Location(file[0].value().into()));
        }
        let is_variable = targets.first().is_some_and(Token::is_variable);
        let in_routine = self.inherited_blocks > 0
            && !targets.opens("TEMP|TEMPORARY|TABLE <word>")
            && !targets.first().is_some_and(|it| it.text.starts_with('#'));
        let makes_table = self.syntax.select_into_table;
        if makes_table && !is_variable && !in_routine {
            return self.parse_and_emit(tokens);
        }
        let rest = past_variables(targets.past("STRICT"));
        for name in targets.until(rest).iter() {
            self.strings.forget(name);
        }
        let kept = if before.len() > 2 && before[before.len() - 2..].opens("BULK COLLECT") { into - 2 } else { into };
        self.read_query(&build("$0 $1", &[&tokens[..kept], rest]))
    }

    pub(super) fn parse_and_emit(&mut self, tokens: Tokens<'_, 'a>) -> Outcome {
        let tokens = self.prepared(tokens);
        let Parsed { statement, tokens } = parse(&tokens, self.syntax)?;
        match statement {
            Statement::Query(_)
            | Statement::Insert(_)
            | Statement::Update(_)
            | Statement::Delete(_)
            | Statement::Merge(_) => {
                self.emit_parsed(Body::Statement(Box::new(statement)), &tokens);
                Ok(())
            }
            _ => Err("this form of the statement is not read".into()),
        }
    }

    /// Parses a query, and hands on the body that `wrap` makes of it.
    pub(super) fn emit_query(&mut self, tokens: Tokens<'_, 'a>, wrap: impl FnOnce(Box<Query>) -> Body) -> Outcome {
        let tokens = self.prepared(tokens);
        let Parsed { statement: Statement::Query(query), tokens } = parse(&tokens, self.syntax)? else {
            return Err("a query was expected".into());
        };
        self.emit_parsed(wrap(query), &tokens);
        Ok(())
    }

    pub(super) fn read_query(&mut self, tokens: Tokens<'_, 'a>) -> Outcome {
        if !tokens.iter().any(|token| token.keyword == Keyword::FROM) {
            return Ok(());
        }
        self.emit_query(tokens, Body::Read)
    }
}

/// What follows the list after INTO.
fn past_variables<'t, 'a>(mut tokens: Tokens<'t, 'a>) -> Tokens<'t, 'a> {
    loop {
        tokens = tokens.past("<name>|<any>");
        while let Some(rest) = tokens.after(". <word>").or(tokens.after("()").filter(|rest| rest.opens(",|.|FROM"))) {
            tokens = rest;
        }
        match tokens.after(",") {
            Some(rest) => tokens = rest,
            None => return tokens,
        }
    }
}
