//! Queries and DML: puts what sqlparser would misread in order, then parses and hands on.

use sqlparser::ast::{Query, Statement};
use sqlparser::keywords::Keyword;

use super::define::gives_no_rows;
use super::parser::{Parsed, parse};
use super::pattern::{Run, Tokens, build};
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
            Keyword::SELECT => self.select(tokens),
            Keyword::FROM if main.find("INSERT").is_some() => self.inserts_from(with, main),
            _ if main.opens("INSERT|REPLACE|UPSERT") => self.insert(with, main),
            // Teradata's upsert.
            Keyword::UPDATE
                if self.syntax.teradata_forms
                    && let Some(at) = main.find("ELSE INSERT|<end>") =>
            {
                self.parse_and_emit(&main[..at])?;
                self.statement(&main[at + 1..])
            }
            // Without its TOP, which is dropped, it would seem to change every row.
            _ if main.opens("UPDATE|DELETE TOP") && main.find("WHERE|OPTION").is_none() => {
                self.parse_and_emit(&build("$0 WHERE 0", &[tokens]))
            }
            _ => self.parse_and_emit(tokens),
        }
    }

    fn select(&mut self, tokens: Tokens<'_, 'a>) -> Outcome {
        let into = tokens.outer().find(|&at| tokens[at].keyword == Keyword::INTO).unwrap_or(tokens.len());
        match tokens[into..].after("INTO OUTFILE|DUMPFILE").filter(|file| file.opens("<string>")) {
            Some(file) => {
                let query = build("$0 $1", &[&tokens[..into], file.cut("FROM").1]);
                self.copy_query(&query, Destination::Location(file[0].value().into()))
            }
            None => {
                self.parse_and_emit(tokens)?;
                let table =
                    tokens[into..].after("INTO").filter(|name| name.opens("<word>") && name[0].text.starts_with('#'));
                if let Some(table) = table.filter(|_| gives_no_rows(tokens)) {
                    self.emit(Body::Truncate(table.name()?.0));
                }
                Ok(())
            }
        }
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
