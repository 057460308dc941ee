//! Rewrites the forms that sqlparser accepts but takes for something else, so no repair would ever see them.

use std::borrow::Cow;

use sqlparser::keywords::Keyword;

use super::Reader;
use super::pattern::{Run, Tokens, build};
use super::token::{Kind, PLACEHOLDER, STAGE, Token, source_of};
use crate::dialect::syntax::Syntax;

/// Before these, `table` is a name.
const AFTER_ALIAS: &str = "FROM|INNER|JOIN|LEFT|RIGHT|FULL|CROSS|WHERE|ON|USING|GROUP|ORDER";

impl<'a> Reader<'a, '_> {
    pub(super) fn prepared<'t>(&self, tokens: Tokens<'t, 'a>) -> Cow<'t, [Token<'a>]> {
        let is_suspect = |token: &Token| {
            matches!(token.keyword, Keyword::TABLE | Keyword::ONLY | Keyword::TOP | Keyword::NEXT | Keyword::STREAM)
                || token.is("CORRESPONDING|NAME|VIEW")
                || token.kind == STAGE
                || (self.syntax.prefix_aliases && token.is(":"))
                || (self.syntax.has_batches() && token.is("NOLOCK"))
                || token.keyword == Keyword::OPTION
                || (self.syntax.engines && token.keyword == Keyword::IN)
        };
        if !tokens.iter().any(is_suspect) {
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
            Keyword::TABLE
                if !follows("INTO|OVERWRITE|TEMP|TEMPORARY|UNLOGGED|SELECT|AS") && !rest.opens(AFTER_ALIAS) =>
            {
                let after = rest.after("<name>")?;
                let is_argument = follows(",|=>") || (follows("(") && after.opens(",|)|PARTITION"));
                done.extend(build(
                    if is_argument { "( SELECT * FROM $0 )" } else { "SELECT * FROM $0" },
                    &[rest.until(after)],
                ));
                // The keys of Flink's `TABLE t PARTITION BY k` only divide the work.
                Some(if is_argument { after.past("PARTITION BY ()|<name>") } else { after })
            }
            Keyword::ONLY if follows("FROM|JOIN|UPDATE|INTO") && rest.opens("<word>") => Some(rest),
            Keyword::STREAM if self.syntax.streams && follows("FROM|JOIN") && name_is_next => Some(rest),
            Keyword::TOP if follows("UPDATE|DELETE|INSERT|MERGE") => rest.after("() PERCENT?"),
            // After a table's name it would be an alias with a list of columns.
            Keyword::OPTION if self.syntax.hash_names && !follows("AS") => {
                rest.after("()").filter(|after| self.syntax.has_batches() || after.opens(")|<end>"))
            }
            // ClickHouse's `x IN db.t`, unless `db` is a table or an alias.
            Keyword::IN if self.syntax.engines && rest.opens("<word> . <word>") && !rest.opens("<name> (|[") => {
                let is_alias = |pair: &[Token]| pair[0].text == rest[0].text && pair[1].kind != Kind::Period;
                let after = rest.after("<name>").filter(|_| !done.windows(2).rev().take(1000).any(is_alias))?;
                done.extend(build("$0 ( SELECT * FROM $1 )", &[&[*first], rest.until(after)]));
                Some(after)
            }
            Keyword::NEXT => {
                let after = rest.after("VALUE FOR <name>")?;
                done.push(Token { kind: Kind::Parameter, end: rest.until(after).last()?.end, ..*first });
                Some(after)
            }
            _ if first.kind == STAGE && rest.opens("( <word> =>") => {
                done.push(*first);
                Some(rest.past("()"))
            }
            Keyword::UNION | Keyword::INTERSECT | Keyword::EXCEPT => by_name(tokens, done, self.source),
            // ClickHouse's `view(SELECT …)`, whose argument needs brackets of its own.
            Keyword::VIEW if follows("FROM|JOIN|,") && rest.opens("( SELECT|WITH") => {
                let (query, after) = rest.group()?;
                done.extend(build("( $0 )", &[query]));
                Some(after)
            }
            _ => tokens.after("WITH? ( NOLOCK )"),
        }
    }
}

/// `LEFT UNION ALL BY NAME`, `UNION ALL CORRESPONDING BY (a)`. sqlparser knows only `BY NAME`, so which columns are
/// kept becomes the text of that last word, where `SourceText::set_mode` finds it.
fn by_name<'t, 'a>(tokens: Tokens<'t, 'a>, done: &mut Vec<Token<'a>>, source: &'a str) -> Option<Tokens<'t, 'a>> {
    let matching = tokens[1..].past("ALL|DISTINCT");
    let rest = matching.after("BY NAME").or(matching.after("STRICT? CORRESPONDING"))?;
    let mut mode = if matching.opens("CORRESPONDING") { "INNER" } else { "FULL" };
    done.pop_if(|last| last.is("OUTER")).inspect(|_| mode = "FULL");
    done.pop_if(|last| last.is("INNER|LEFT|FULL")).inspect(|side| mode = side.text);
    let list = rest.after("ON|BY").filter(|list| list.opens("()"));
    let after = list.map_or(rest, |list| list.past("()"));
    let text = list.and_then(|list| source_of(list.until(after), source)).unwrap_or(mode);
    done.extend(build("$0 BY NAME", &[tokens.until(matching)]));
    done.last_mut()?.text = text;
    Some(after)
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

/// Without what would hide which statement or table this is.
pub fn with_plain_words<'t, 'a>(tokens: Tokens<'t, 'a>, syntax: &Syntax) -> Cow<'t, [Token<'a>]> {
    if syntax.teradata_forms { without_teradata_forms(tokens).into() } else { with_plain_names(tokens) }
}

/// Drops `LOCKING ROW FOR ACCESS`, and turns `x (DATE, FORMAT 'YYYY')`, which looks like a call, into a cast.
fn without_teradata_forms<'a>(mut rest: Tokens<'_, 'a>) -> Vec<Token<'a>> {
    const LOCKS: [&str; 2] = [
        "LOCKING|LOCK ROW FOR|IN <word> MODE|OVERRIDE? NOWAIT?",
        "LOCKING|LOCK TABLE|VIEW|DATABASE? <name> FOR|IN <word> MODE|OVERRIDE? NOWAIT?",
    ];
    const ATTRIBUTES: [&str; 5] = [
        "( FORMAT|TITLE <string>",
        "( NAMED <word>",
        "( NOT? CASESPECIFIC|CS|UPPERCASE|UC )|,",
        "( DATE|INTEGER|INT|SMALLINT|BYTEINT|BIGINT|FLOAT )|,",
        "( CHAR|VARCHAR|DECIMAL|DEC|NUMERIC|TIMESTAMP|TIME ( <number>",
    ];
    let mut done: Vec<Token> = Vec::with_capacity(rest.len());
    while let Some((first, others)) = rest.split_first() {
        let follows_value = done.last().is_some_and(|last| {
            last.is(")|END|DATE|VARCHAR|CURRENT_DATE|CURRENT_TIMESTAMP")
                || (last.keyword == Keyword::NoKeyword && !last.is("(|,") && last.kind != Kind::Symbol)
        });
        rest = if let Some(after) = LOCKS.iter().find_map(|lock| rest.after(lock)) {
            after
        } else if let Some(after) =
            rest.after("SELECT NORMALIZE ON? MEETS|OVERLAPS? OR? MEETS|OVERLAPS?").filter(|it| !it.opens(",|FROM|("))
        {
            done.push(*first);
            after
        } else if let Some((list, after)) =
            rest.group().filter(|_| follows_value && ATTRIBUTES.iter().any(|it| rest.opens(it)))
        {
            done.extend(build("$0 :: VARCHAR", &[&rest[rest.len() - after.len() - 1..][..1]]).into_iter().skip(1));
            done.extend(
                list.around("NAMED").map(|(_, name)| build("AS $0", &[&name[..name.len().min(1)]])).unwrap_or_default(),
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
fn with_plain_names<'t, 'a>(tokens: Tokens<'t, 'a>) -> Cow<'t, [Token<'a>]> {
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

pub fn push_name_in_string<'a>(string: Token<'a>, tokens: &mut Vec<Token<'a>>) {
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
