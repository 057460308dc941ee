//! A CREATE SCHEMA that holds the definitions of its tables and views.

use lineage_model::Dialect::{Generic, Mssql, Oracle, Postgres, Redshift};
use rustc_hash::FxHashSet;

use super::{Action, Code, Parser};
use crate::parse::pattern::{Run, Tokens};
use crate::parse::split::statement_length;
use crate::parse::token::Token;

const DEFINITION: &str = "CREATE OR? REPLACE? RECURSIVE|UNLOGGED? TABLE|VIEW IF? NOT? EXISTS?";

impl<'a> Parser<'a> {
    /// Each element is a statement of its own, with the schema's name before those that it defines.
    pub(super) fn schema_elements(&mut self) -> Option<Action<'a>> {
        let chunk = self.chunk.clone();
        let named = chunk[self.at..].after("CREATE SCHEMA AUTHORIZATION?")?;
        let mut rest = named.after("<word>")?.past("AUTHORIZATION <word>");
        let is_element = |tokens: Tokens| {
            tokens.opens(DEFINITION) || tokens.opens("CREATE UNIQUE? INDEX|SEQUENCE") || tokens.opens("GRANT|DENY")
        };
        if !matches!(self.syntax.dialect, Generic | Mssql | Oracle | Postgres | Redshift) || !rest.opens("CREATE|GRANT")
        {
            return None;
        }
        let mut elements = Vec::new();
        while is_element(rest) {
            let next = 1 + rest[1..].cut("CREATE|GRANT").0.len();
            let (element, others) = rest.split_at(statement_length(&rest[..next], self.syntax, false));
            elements.push(element);
            rest = others;
        }
        self.skip_to(rest);
        elements.retain(|element| element.opens(DEFINITION));
        let own =
            elements.iter().filter_map(|it| it.after(DEFINITION)?.first()).map(|it| it.text.to_lowercase()).collect();
        // The database makes the tables first.
        elements.sort_by_key(|element| element.until(element.past(DEFINITION)).find("VIEW").is_some());
        let steps = elements.iter().map(|it| Action::Sql(qualified(it, &named[0], &own)).at(it[0].line));
        Some(Action::sequence(steps.collect()))
    }
}

/// With the schema before each table of these names.
fn qualified<'a>(tokens: Tokens<'_, 'a>, schema: &Token<'a>, names: &FxHashSet<String>) -> Code<'a> {
    let mut done: Code = Vec::with_capacity(tokens.len());
    // For each open bracket, whether a comma there is between tables.
    let mut in_from = vec![false];
    for (at, token) in tokens.iter().enumerate() {
        let is_listing = in_from.last() == Some(&true);
        let is_table = done
            .last()
            .is_some_and(|last| last.is("TABLE|VIEW|EXISTS|FROM|JOIN|LIKE|ONLY") || (is_listing && last.is(",|(")));
        if is_table && token.is_name() && names.contains(&token.text.to_lowercase()) && !tokens[at + 1..].opens(".") {
            done.push(Token { start: token.start, end: token.start, line: token.line, ..*schema });
            done.push(Token::made(".", token));
        }
        if token.is("(") {
            in_from.push(is_table && is_listing);
        } else if token.is(")") {
            in_from.pop();
        } else if let Some(own) = in_from.last_mut().filter(|_| token.is("SELECT|FROM|WHERE|GROUP|ORDER|WINDOW")) {
            *own = token.is("FROM");
        }
        done.push(*token);
    }
    done
}
