//! Rewrites the forms that sqlparser accepts but takes for something else, so no repair would ever see them.

use std::borrow::Cow;

use sqlparser::keywords::Keyword;

use super::Reader;
use super::pattern::{Run, Tokens, build};
use super::token::{Kind, PLACEHOLDER, STAGE, Token};

impl<'a> Reader<'a, '_> {
    pub(super) fn prepared<'t>(&self, tokens: Tokens<'t, 'a>) -> Cow<'t, [Token<'a>]> {
        let is_suspect = |token: &Token| {
            matches!(token.keyword, Keyword::TABLE | Keyword::ONLY | Keyword::TOP | Keyword::NEXT | Keyword::STREAM)
                || token.kind == STAGE
                || (self.syntax.prefix_aliases && token.is(":"))
                || (self.syntax.has_batches() && token.is("NOLOCK"))
        };
        if self.trigger_table.is_empty() && !tokens.iter().any(is_suspect) {
            return tokens.into();
        }
        let aliased = if self.syntax.prefix_aliases { with_trailing_aliases(tokens, false) } else { tokens.to_vec() };
        let mut prepared = Vec::with_capacity(tokens.len());
        let mut rest = &aliased[..];
        while let Some((first, others)) = rest.split_first() {
            rest = self.rewrite(rest, &mut prepared).unwrap_or_else(|| {
                prepared.push(*first);
                others
            });
        }
        prepared.into()
    }

    /// If such a form starts `tokens`, adds what stands for it to `done`, and gives what follows it.
    fn rewrite<'t>(&self, tokens: Tokens<'t, 'a>, done: &mut Vec<Token<'a>>) -> Option<Tokens<'t, 'a>> {
        let (first, rest) = tokens.split_first()?;
        let before = done.last().copied();
        let follows = |words| before.is_some_and(|before| before.is(words));
        let name_is_next = rest.first().is_some_and(|next| next.is_name() && next.keyword == Keyword::NoKeyword);
        match first.keyword {
            Keyword::TABLE if !follows("INTO|OVERWRITE|TEMP|TEMPORARY|UNLOGGED|SELECT|AS") && !rest.opens("FROM") => {
                let after = rest.after("<name>")?;
                let is_argument = follows(",|=>") || (follows("(") && after.opens(",|)"));
                done.extend(build(
                    if is_argument { "( SELECT * FROM $0 )" } else { "SELECT * FROM $0" },
                    &[rest.until(after)],
                ));
                Some(after)
            }
            Keyword::ONLY if follows("FROM|JOIN|UPDATE|INTO") && rest.opens("<word>") => Some(rest),
            Keyword::STREAM if self.syntax.streams && follows("FROM|JOIN") && name_is_next => Some(rest),
            Keyword::TOP if follows("UPDATE|DELETE|INSERT|MERGE") => rest.after("() PERCENT?"),
            Keyword::NEXT => {
                let after = rest.after("VALUE FOR <name>")?;
                done.push(Token { kind: Kind::Parameter, end: rest.until(after).last()?.end, ..*first });
                Some(after)
            }
            _ if first.kind == STAGE && rest.opens("( <word> =>") => {
                done.push(*first);
                Some(rest.past("()"))
            }
            _ if !self.trigger_table.is_empty()
                && first.is("inserted|deleted")
                && follows("FROM|JOIN|,")
                && !rest.opens(".") =>
            {
                done.extend_from_slice(&self.trigger_table);
                done.extend((!rest.opens("AS") && !name_is_next).then_some(*first));
                Some(rest)
            }
            _ => tokens.after("WITH? ( NOLOCK )"),
        }
    }
}

/// With each `name: value` of a SELECT or FROM list as `value AS name`. In braces it is a field, in brackets a slice.
fn with_trailing_aliases<'a>(mut rest: Tokens<'_, 'a>, is_literal: bool) -> Vec<Token<'a>> {
    const ENDS: &str = ",|FROM|WHERE|GROUP|ORDER|LIMIT|UNION|INTERSECT|SELECT|JOIN";
    let mut done: Vec<Token> = Vec::with_capacity(rest.len());
    while let Some((first, others)) = rest.split_first() {
        let starts_item = !is_literal && done.last().is_some_and(|last| last.is("SELECT|DISTINCT|FROM|,"));
        rest = if let Some(value) = rest.after("<word> :").filter(|_| starts_item) {
            let (value, after) = value.cut(ENDS);
            done.extend(build("$0 AS $1", &[&with_trailing_aliases(value, true), &rest[..1]]));
            after
        } else if let Some((inside, after)) = rest.group() {
            let is_query = inside.opens("SELECT|WITH|FROM");
            done.extend(
                [&rest[..1], &with_trailing_aliases(inside, !is_query), &rest[inside.len() + 1..][..1]].concat(),
            );
            after
        } else {
            done.push(*first);
            others
        };
    }
    done
}

/// With `IDENTIFIER('a.b')`, `TABLE('a.b')` and a quoted stage turned into the names that they stand for.
pub fn with_plain_names<'t, 'a>(tokens: Tokens<'t, 'a>) -> Cow<'t, [Token<'a>]> {
    let is_call = |at: usize| tokens[at + 1].kind == Kind::Open && tokens[at..].opens("IDENTIFIER|TABLE ( <any> )");
    let is_stage = |at: usize| {
        tokens[at + 1].is_string() && tokens[at + 1].text.starts_with('@') && tokens[at].is("FROM|JOIN|INTO")
    };
    if !(0..tokens.len().saturating_sub(1)).any(|at| is_call(at) || is_stage(at)) {
        return tokens.into();
    }
    let mut plain = Vec::with_capacity(tokens.len());
    let mut at = 0;
    while let Some(token) = tokens.get(at) {
        let has_next = at + 1 < tokens.len();
        if has_next
            && is_call(at)
            && (token.is("IDENTIFIER") || tokens[at + 2].is_string() || tokens[at + 2].kind == PLACEHOLDER)
        {
            let whole =
                Token { start: token.start, end: tokens[at + 3].end, keyword: Keyword::NoKeyword, ..tokens[at + 2] };
            if whole.is_string() {
                push_name_in_string(whole, &mut plain)
            } else {
                plain.push(Token { kind: PLACEHOLDER, ..whole })
            }
            at += 4;
        } else if has_next && is_stage(at) {
            plain.extend([*token, Token { kind: STAGE, ..tokens[at + 1] }]);
            at += 2;
        } else {
            plain.push(*token);
            at += 1;
        }
    }
    plain.into()
}

fn push_name_in_string<'a>(string: Token<'a>, tokens: &mut Vec<Token<'a>>) {
    let mut in_quotes = false;
    let parts = string.text.split(|c| {
        in_quotes ^= c == '"' || c == '`';
        c == '.' && !in_quotes
    });
    for (index, part) in parts.enumerate() {
        tokens.extend((index > 0).then(|| Token::made(".", &string)));
        let text = part.trim_matches(['"', '`']);
        let kind = match part.bytes().next() {
            _ if part.contains(['{', '$']) && part.contains('}') => PLACEHOLDER,
            Some(quote @ (b'"' | b'`')) => Kind::Quoted(quote),
            _ => Kind::Word,
        };
        tokens.push(Token { kind, text, ..string });
    }
}
