//! Queries and DML: puts what sqlparser would misread in order, then parses and hands on.

use std::borrow::Cow;

use sqlparser::ast::{Query, Statement};
use sqlparser::keywords::Keyword;

use super::parse::{Parsed, parse};
use super::pattern::{Run, Tokens, build};
use super::token::{Kind, PLACEHOLDER, STAGE, Token};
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
            list.cut("FROM").0.items().for_each(|item| self.assignment(item));
            return self.read_query(tokens);
        }
        let Some(into) = tokens.outer().find(|&at| tokens[at].keyword == Keyword::INTO) else {
            return self.parse_and_emit(tokens);
        };
        let (before, targets) = (&tokens[..into], &tokens[into + 1..]);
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
        targets.until(rest).iter().for_each(|name| self.strings.forget(name));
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

    /// With the forms rewritten that sqlparser accepts, but takes for something else.
    fn prepared<'t>(&self, tokens: Tokens<'t, 'a>) -> Cow<'t, [Token<'a>]> {
        let is_suspect = |token: &Token| {
            token.kind == STAGE
                || matches!(
                    token.keyword,
                    Keyword::TABLE | Keyword::ONLY | Keyword::TOP | Keyword::NEXT | Keyword::STREAM
                )
                || (self.syntax.has_batches() && token.is("NOLOCK"))
        };
        if self.trigger_table.is_empty() && !tokens.iter().any(is_suspect) {
            return tokens.into();
        }
        let (mut prepared, mut rest) = (Vec::with_capacity(tokens.len()), tokens);
        while let Some((first, others)) = rest.split_first() {
            let before = prepared.last().copied();
            let follows = |words| before.is_some_and(|before: Token| before.is(words));
            rest = if let Some(after) =
                rest.after("TABLE <name>").filter(|after| follows("(|,|=>") && after.opens(",|)"))
            {
                prepared.extend(build("( SELECT * FROM $0 )", &[others.until(after)]));
                after
            } else if first.kind == STAGE && others.opens("( <word> =>") {
                prepared.push(*first);
                others.past("()")
            } else if first.is("STREAM")
                && follows("FROM|JOIN")
                && others.first().is_some_and(|next| next.is_name() && next.keyword == Keyword::NoKeyword)
                && self.syntax.streams
            {
                others
            } else if let Some(after) = rest.after("WITH? ( NOLOCK )") {
                after
            } else if first.is("TABLE")
                && others.opens("<name>")
                && !follows("INTO|OVERWRITE|INSERT|TEMP|TEMPORARY|UNLOGGED|,|.|SELECT|AS")
                && !others.opens("FROM")
            {
                prepared.extend(build("SELECT * FROM $0", &[&others[..1]]));
                &others[1..]
            } else if first.is("ONLY") && follows("FROM|JOIN|UPDATE|INTO") && others.opens("<word>") {
                others
            } else if let Some(after) = rest.after("TOP () PERCENT?").filter(|_| follows("UPDATE|DELETE|INSERT|MERGE"))
            {
                after
            } else if let Some(after) = rest.after("NEXT VALUE FOR <name>") {
                prepared.push(Token {
                    kind: Kind::Parameter,
                    end: rest.until(after).last().map_or(first.end, |last| last.end),
                    ..*first
                });
                after
            } else if first.is("inserted|deleted")
                && follows("FROM|JOIN|,")
                && !others.opens(".")
                && !self.trigger_table.is_empty()
            {
                prepared.extend_from_slice(&self.trigger_table);
                let has_alias = others.opens("AS")
                    || others.first().is_some_and(|next| next.is_name() && next.keyword == Keyword::NoKeyword);
                prepared.extend((!has_alias).then_some(*first));
                others
            } else {
                prepared.push(*first);
                others
            };
        }
        prepared.into()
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

/// With `IDENTIFIER('a.b')`, `TABLE('a.b')` and a quoted stage turned into the names that they stand for.
pub fn with_plain_names<'t, 'a>(tokens: Tokens<'t, 'a>) -> Cow<'t, [Token<'a>]> {
    let is_call = |at: usize| tokens[at + 1].kind == Kind::Open && tokens[at..].opens("IDENTIFIER|TABLE ( <any> )");
    let is_stage = |at: usize| {
        tokens[at + 1].is_string() && tokens[at + 1].text.starts_with('@') && tokens[at].is("FROM|JOIN|INTO")
    };
    if !(0..tokens.len().saturating_sub(1)).any(|at| is_call(at) || is_stage(at)) {
        return tokens.into();
    }
    let (mut plain, mut at) = (Vec::with_capacity(tokens.len()), 0);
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
