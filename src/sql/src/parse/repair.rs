//! Rewrites a statement that sqlparser refused into one with the same lineage that it accepts.
//!
//! No rewrite may lose a table, or a column that a value or a row depends on.

mod rules;
mod shapes;

use sqlparser::keywords::Keyword;

use self::rules::RULES;
use super::pattern::{Run, Tokens, build, element_length};
use super::token::{Kind, Token};

/// Words that hold a query together, and so are never taken for names.
const STRUCTURAL: &str = "SELECT|FROM|WHERE|JOIN|ON|AND|OR|NOT|AS|BY|UNION|INTERSECT|EXCEPT|INTO|INSERT|UPDATE|DELETE|MERGE|\
    SET|CASE|WHEN|THEN|ELSE|IN|IS|NULL|HAVING|CREATE|WITH|USING|DISTINCT|BETWEEN|LIKE|INNER|OUTER|CROSS|DROP|ALTER";

pub fn repair<'a>(tokens: Tokens<'_, 'a>) -> Vec<Token<'a>> {
    apply_rules(&shapes::reshape(tokens))
}

fn apply_rules<'a>(mut rest: Tokens<'_, 'a>) -> Vec<Token<'a>> {
    let mut repaired = Vec::with_capacity(rest.len());
    while let Some((first, others)) = rest.split_first() {
        rest = match RULES.iter().find(|(pattern, _)| rest.opens(pattern)) {
            Some((pattern, template)) => {
                let mut parts = Vec::new();
                for element in pattern.split_ascii_whitespace() {
                    let (part, after) = rest.split_at(element_length(element, rest).unwrap_or(0));
                    parts.push(match part.group() {
                        Some((inside, _)) => [&part[..1], &apply_rules(inside), &part[part.len() - 1..]].concat(),
                        None => part.to_vec(),
                    });
                    rest = after;
                }
                repaired.extend(build(template, &parts.iter().map(Vec::as_slice).collect::<Vec<_>>()));
                rest
            }
            None => {
                repaired.push(*first);
                others
            }
        };
    }
    repaired
}

/// Makes one change near the token that the parser refused, if any may help.
pub fn mend_at(tokens: &mut Vec<Token>, refused: usize) -> bool {
    drop_call_option(tokens, refused) || take_keyword_as_name(tokens, refused)
}

/// Drops what follows an argument if it names no column: `json_value(doc, '$.a' RETURNING NUMBER NULL ON ERROR)`.
fn drop_call_option(tokens: &mut Vec<Token>, refused: usize) -> bool {
    let Some(rest) = tokens.get(refused..).filter(|rest| rest.opens("<word>")) else { return false };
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
    if drops {
        tokens.drain(refused..refused + length);
    }
    drops
}

/// sqlparser reserves more words than any one database does.
fn take_keyword_as_name(tokens: &mut [Token], refused: usize) -> bool {
    let is_candidate = |at: &usize| {
        tokens.get(*at).is_some_and(|token| token.keyword != Keyword::NoKeyword && !token.is(STRUCTURAL))
            && !tokens[*at..].opens("<word> BY|JOIN|OUTER|(")
            && *at > 0
    };
    let Some(at) = [refused.saturating_sub(1), refused, refused.saturating_sub(2)].into_iter().find(is_candidate)
    else {
        return false;
    };
    tokens[at].keyword = Keyword::NoKeyword;
    true
}
