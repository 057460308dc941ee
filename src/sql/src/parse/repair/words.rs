//! The last resort, in every dialect: a word that the parser refused is taken for an option or for a name.

use sqlparser::keywords::Keyword;

use crate::parse::pattern::{Run, Tokens};
use crate::parse::token::{Kind, Token};

/// Words that hold a query together, and so are never taken for names.
const STRUCTURAL: &str = "SELECT|FROM|WHERE|JOIN|ON|AND|OR|NOT|AS|BY|UNION|INTERSECT|EXCEPT|INTO|INSERT|UPDATE|DELETE|MERGE|\
    SET|CASE|WHEN|THEN|ELSE|IN|IS|NULL|HAVING|CREATE|WITH|USING|DISTINCT|BETWEEN|LIKE|INNER|OUTER|CROSS|DROP|ALTER";

/// Drops what follows an argument if it names no column: `json_value(doc, '$.a' RETURNING NUMBER NULL ON ERROR)`.
pub fn without_call_option<'a>(tokens: Tokens<'_, 'a>, refused: usize) -> Option<Vec<Token<'a>>> {
    let rest = tokens.get(refused..).filter(|rest| rest.opens("<word>"))?;
    let length = rest.outer().find(|&at| rest[at].is(",|)")).unwrap_or(rest.len());
    let is_syntax = |token: &Token| {
        (!token.is_name()
            || token.keyword != Keyword::NoKeyword
            || token.is("VARCHAR2|WRAPPER|PRETTY|ASCII|CONVERSION"))
            && !token.is("SELECT|FROM")
    };
    let mut depth = 0;
    let open = tokens[..refused].iter().rposition(|token| {
        depth += i32::from(token.kind == Kind::Close) - i32::from(token.kind == Kind::Open);
        depth < 0
    });
    let is_call = open.is_some_and(|open| {
        open > 0 && tokens[open - 1].is_name() && !tokens[open - 1].is(STRUCTURAL) && !tokens[open..].is_query()
    });
    let starts_option =
        rest.opens("RETURNING|ON|NULL|ABSENT|ERROR|DEFAULT|WITH|WITHOUT|FORMAT|USING|PRETTY|AS|EMPTY|STRICT");
    let drops = is_call && starts_option && rest[..length].iter().all(is_syntax);
    drops.then(|| [&tokens[..refused], &rest[length..]].concat())
}

/// sqlparser reserves more words than any one database does.
pub fn with_keyword_as_name<'a>(tokens: Tokens<'_, 'a>, at: usize) -> Option<Vec<Token<'a>>> {
    let word = tokens.get(at).filter(|word| at > 0 && word.keyword != Keyword::NoKeyword && !word.is(STRUCTURAL))?;
    let name = Token { keyword: Keyword::NoKeyword, ..*word };
    (!tokens[at..].opens("<word> BY|JOIN|OUTER|(")).then(|| [&tokens[..at], &[name], &tokens[at + 1..]].concat())
}
