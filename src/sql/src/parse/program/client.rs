//! What an earlier command of the client does to a statement.

use lineage_model::quoted;

use super::{Action, Parser};
use crate::NOT_FOLLOWED;
use crate::parse::pattern::{Run, Tokens, build};
use crate::parse::token::{Kind, PLACEHOLDER, Token};

fn file_named<'a>(path: &'a str, near: &Token<'a>) -> Token<'a> {
    Token { kind: Kind::String { quote: b'\'', backslashes: false }, ..Token::made(path, near) }
}

/// Perhaps after `LOCKING ROW FOR ACCESS`.
fn is_query(tokens: Tokens) -> bool {
    tokens.is_query() || (tokens.opens("LOCKING|LOCK") && tokens.cut("SELECT|INSERT|UPDATE|DELETE|MERGE").1.is_query())
}

impl<'a> Parser<'a> {
    /// After BTEQ's `.IMPORT`, the fields of USING are a file's. After `.EXPORT`, a query's rows go to one.
    pub(super) fn with_client_files(&self, tokens: Tokens<'_, 'a>) -> Option<Action<'a>> {
        let first = tokens.first()?;
        if let Some(path) = self.lexer.exported.filter(|_| self.depth == 1 && is_query(tokens)) {
            return Some(Action::Sql(build("COPY ( $0 ) TO $1", &[tokens, &[file_named(path, first)]])));
        }
        let file = file_named(self.lexer.imported?, first);
        let rest = tokens.after("USING")?;
        let (fields, statement) =
            rest.group().unwrap_or(rest.cut("INSERT|UPDATE|DELETE|MERGE|SELECT|EXEC|EXECUTE|CALL"));
        let names: Vec<_> = fields.items().flat_map(|field| build(", $0", &[&field[..1]])).skip(1).collect();
        let fields = Action::SetFromColumns(build("SELECT $0 FROM $1", &[&names, &[file]]));
        if statement.is_empty() {
            return Some(fields);
        }
        let statement = self.lowered(statement).unwrap_or_else(|| Action::Sql(statement.to_vec()));
        Some(Action::sequence(vec![fields.at(first.line), statement.at(first.line)]))
    }

    /// SQL*Plus puts a query's value into the text of a later statement.
    pub(super) fn substitution_gap(&self, tokens: Tokens<'_, 'a>) -> Option<Action<'a>> {
        if self.lexer.new_values.is_empty() || !tokens.opens("INSERT|UPDATE|DELETE|MERGE|CREATE") {
            return None;
        }
        let texts = tokens.iter().filter(|token| token.kind == PLACEHOLDER || token.is_string());
        let uses = texts.flat_map(|token| token.text.split('&').skip(1));
        let mut names = uses.filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next());
        let name = names.find(|name| self.lexer.new_values.contains(&name.to_lowercase()))?;
        Some(Action::Gap(NOT_FOLLOWED, format!("the value that a query gives {} is not followed", quoted(name))))
    }
}
