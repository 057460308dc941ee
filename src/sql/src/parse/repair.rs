//! Rewrites a statement that sqlparser refused into one with the same lineage that it accepts.
//!
//! A repair belongs to some dialects, applies only at the place that failed, and is kept only if the parser then gets
//! further. Subqueries are mended on their own, since sqlparser reports a fault within one at its start.
//!
//! No rewrite may lose a table, or a column that a value or a row depends on.

mod rules;
mod shapes;
#[cfg(test)]
mod tests;
mod words;

use lineage_model::Dialect;
use sqlparser::ast::Statement;
use sqlparser::dialect::{self as grammars, Dialect as Grammar};
use sqlparser::keywords::Keyword;

use self::rules::REPAIRS;
use super::parser::{Parsed, Refusal, attempt};
use super::pattern::{Run, Tokens, build, element_length};
use super::token::{Kind, Token};
use crate::dialect::lenient::Lenient;
use crate::dialect::syntax::Syntax;

type AnyGrammar = &'static (dyn Grammar + Sync);

const OTHER_GRAMMARS: [AnyGrammar; 8] = [
    &Lenient,
    &grammars::SnowflakeDialect,
    &grammars::DatabricksDialect,
    &grammars::PostgreSqlDialect {},
    &grammars::MySqlDialect {},
    &grammars::BigQueryDialect,
    &grammars::ClickHouseDialect {},
    &grammars::DuckDbDialect,
];

/// A repair that has helped this often in one statement is made wherever it fits, which keeps the time linear.
const MAX_SINGLE_USES: usize = 4;

pub struct Repair {
    name: &'static str,
    /// Their names. The generic dialect has every repair.
    dialects: &'static str,
    rewrite: Rewrite,
    /// A statement of the first of those dialects that needs it.
    #[cfg_attr(not(test), expect(dead_code))]
    example: &'static str,
}

enum Rewrite {
    /// A pattern and what replaces it. `$n` is what the pattern's nth element matched, from 0.
    Pattern(&'static str, &'static str),
    /// Of what is within one pair of brackets, or of the statement.
    Shape(for<'a> fn(Tokens<'_, 'a>) -> Option<Vec<Token<'a>>>),
}

/// How far a statement got.
pub struct Failure<'a> {
    pub tokens: Vec<Token<'a>>,
    pub grammar: AnyGrammar,
    pub refusal: Refusal,
}

impl Failure<'_> {
    /// The place in the source, which no rewrite moves.
    fn reach(&self) -> usize {
        self.tokens.get(self.refusal.at).map_or(usize::MAX, |token| token.start)
    }
}

type Candidate<'a> = (&'static str, Vec<Token<'a>>);
type Outcome<'a> = Result<(Statement, Vec<Token<'a>>), Failure<'a>>;

pub struct Repairer<'s> {
    syntax: &'s Syntax,
    repairs: Vec<&'static Repair>,
    /// How many more tokens may be parsed.
    budget: usize,
    /// The names of the repairs that were kept.
    used: Vec<&'static str>,
}

impl<'s> Repairer<'s> {
    pub fn new(syntax: &'s Syntax, length: usize) -> Self {
        let is_own = |repair: &&Repair| {
            syntax.dialect == Dialect::Generic || repair.dialects.split(' ').any(|name| name == syntax.dialect.name())
        };
        Self {
            syntax,
            repairs: REPAIRS.iter().filter(is_own).collect(),
            budget: 100 * length + 200_000,
            used: Vec::new(),
        }
    }

    pub fn parse<'t, 'a>(&mut self, tokens: Tokens<'_, 'a>) -> Result<Parsed<'t, 'a>, Failure<'a>> {
        self.mend(tokens).map(|(statement, tokens)| Parsed { statement, tokens: tokens.into() })
    }

    fn attempt<'a>(&mut self, tokens: Vec<Token<'a>>, grammar: AnyGrammar) -> Outcome<'a> {
        self.budget = self.budget.saturating_sub(tokens.len());
        match attempt(&tokens, grammar, self.syntax) {
            Ok(statement) => Ok((statement, tokens)),
            Err(refusal) => Err(Failure { tokens, grammar, refusal }),
        }
    }

    fn mend<'a>(&mut self, tokens: Tokens<'_, 'a>) -> Outcome<'a> {
        let mut faulty_subquery = None;
        let tokens = self.with_mended_subqueries(tokens, &mut faulty_subquery);
        let mut outcome = self.attempt(tokens, self.syntax.grammar);
        while let Err(failure) = outcome {
            outcome = match self.advance(&failure) {
                Some(further) => further,
                None => {
                    return Err(faulty_subquery.filter(|inner| inner.reach() >= failure.reach()).unwrap_or(failure));
                }
            };
        }
        outcome
    }

    fn with_mended_subqueries<'a>(
        &mut self,
        mut rest: Tokens<'_, 'a>,
        fault: &mut Option<Failure<'a>>,
    ) -> Vec<Token<'a>> {
        let mut done = Vec::with_capacity(rest.len());
        while let Some((first, others)) = rest.split_first() {
            done.push(*first);
            let is_subquery = rest.opens("( SELECT|WITH|FROM|PIVOT|UNPIVOT") && self.budget > 0 && fault.is_none();
            let Some((inside, _)) = is_subquery.then(|| rest.group()).flatten() else {
                rest = others;
                continue;
            };
            match self.attempt(inside.to_vec(), self.syntax.grammar).or_else(|_| self.mend(inside)) {
                Ok((_, mended)) => done.extend(mended),
                Err(failure) => {
                    done.extend_from_slice(inside);
                    *fault = Some(failure);
                }
            }
            rest = &others[inside.len()..];
        }
        done
    }

    /// The first of these that gets further: a repair, another dialect's grammar, both, and a guess at a word.
    fn advance<'a>(&mut self, failure: &Failure<'a>) -> Option<Outcome<'a>> {
        let Failure { tokens, grammar, refusal } = failure;
        let at = refusal.at.min(tokens.len());
        let all: Vec<AnyGrammar> = [self.syntax.grammar].into_iter().chain(OTHER_GRAMMARS).collect();
        let near = self.near(tokens, at);
        if let Some(outcome) = self.best(&near, &[*grammar], failure) {
            return Some(outcome);
        }
        let wider = self.wider(tokens, at);
        let around = [at.saturating_sub(1), at, at.saturating_sub(2), at.saturating_sub(3)];
        let options = around.iter().take(2).filter_map(|&at| words::without_call_option(tokens, at));
        let names = around.iter().filter_map(|&at| words::with_keyword_as_name(tokens, at));
        let guesses: Vec<Candidate> = options.chain(names).map(|tokens| ("", tokens)).collect();
        self.best(&wider, &[*grammar], failure)
            .or_else(|| self.best(&[("", tokens.clone())], &all, failure))
            .or_else(|| self.best(&[near, wider].concat(), &all, failure))
            .or_else(|| self.best(&guesses, &all, failure))
    }

    /// The first that parses, else the one that gets furthest.
    fn best<'a>(
        &mut self,
        candidates: &[Candidate<'a>],
        grammars: &[AnyGrammar],
        before: &Failure,
    ) -> Option<Outcome<'a>> {
        let mut best: Option<(&str, Failure)> = None;
        for (grammar, (name, tokens)) in grammars.iter().flat_map(|it| std::iter::repeat(it).zip(candidates)) {
            if self.budget == 0 {
                return None;
            }
            match self.attempt(tokens.clone(), *grammar) {
                Ok(parsed) => {
                    self.used.push(name);
                    return Some(Ok(parsed));
                }
                Err(failure) if failure.reach() > best.as_ref().map_or(before.reach(), |(_, best)| best.reach()) => {
                    best = Some((name, failure));
                }
                Err(_) => {}
            }
        }
        let (name, failure) = best?;
        self.used.push(name);
        Some(Err(failure))
    }

    /// Each pattern that reaches the refused token, or ends just before it.
    fn near<'a>(&self, tokens: Tokens<'_, 'a>, at: usize) -> Vec<Candidate<'a>> {
        let mut candidates = Vec::new();
        for start in starts_near(tokens, at).into_iter().rev() {
            for repair in &self.repairs {
                let Some((replacement, rest)) = repair.at_start(&tokens[start..]) else { continue };
                if tokens.len() - rest.len() + 3 >= at || rest.opens("(") && tokens.len() - rest.past("()").len() >= at
                {
                    let is_common = self.used.iter().filter(|name| **name == repair.name).count() >= MAX_SINGLE_USES;
                    let rest = if is_common { everywhere(&[repair], rest) } else { rest.to_vec() };
                    candidates.push((repair.name, [&tokens[..start], &replacement, &rest].concat()));
                }
            }
        }
        candidates
    }

    /// Each shape, and the patterns within a CASE or brackets that the parser backed out of.
    fn wider<'a>(&self, tokens: Tokens<'_, 'a>, at: usize) -> Vec<Candidate<'a>> {
        let mut candidates: Vec<Candidate> = Vec::new();
        for repair in &self.repairs {
            if let Rewrite::Shape(rewrite) = repair.rewrite {
                candidates.push((repair.name, shapes::reshape(tokens, rewrite)));
            }
        }
        for start in at.saturating_sub(3)..tokens.len().min(at + 2) {
            let (inside, rest) = tokens[start..].split_at(construct_length(&tokens[start..]));
            let fits = |at| self.repairs.iter().find(|repair| repair.at_start(&inside[at..]).is_some());
            if let Some(first) = (0..inside.len()).find_map(fits) {
                candidates.push((first.name, [&tokens[..start], &everywhere(&self.repairs, inside), rest].concat()));
            }
        }
        candidates.retain(|(_, new)| !new.iter().map(|it| it.text).eq(tokens.iter().map(|it| it.text)));
        candidates
    }
}

impl Repair {
    /// What replaces its pattern at the start, and what follows that.
    fn at_start<'t, 'a>(&self, mut rest: Tokens<'t, 'a>) -> Option<(Vec<Token<'a>>, Tokens<'t, 'a>)> {
        let Rewrite::Pattern(pattern, template) = self.rewrite else { return None };
        let mut parts = Vec::new();
        for element in pattern.split_ascii_whitespace() {
            let (part, after) = rest.split_at(element_length(element, rest)?);
            parts.push(part);
            rest = after;
        }
        Some((build(template, &parts), rest))
    }
}

fn everywhere<'a>(repairs: &[&Repair], mut rest: Tokens<'_, 'a>) -> Vec<Token<'a>> {
    let mut done = Vec::with_capacity(rest.len());
    while let Some((first, others)) = rest.split_first() {
        let (replacement, after) =
            repairs.iter().find_map(|it| it.at_start(rest)).unwrap_or_else(|| (vec![*first], others));
        done.extend(replacement);
        rest = after;
    }
    done
}

/// The places from just after the refused token backwards, where a closed pair of brackets is one step.
fn starts_near(tokens: Tokens, at: usize) -> Vec<usize> {
    const MAX_STEPS: usize = 16;
    let mut depth = 0_usize;
    let is_outside = |&place: &usize| {
        match tokens[place].kind {
            Kind::Close if place + 1 < at => depth += 1,
            Kind::Open => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 || (depth == 1 && tokens[place].kind == Kind::Close)
    };
    (0..tokens.len().min(at + 2)).rev().filter(is_outside).take(MAX_STEPS).collect()
}

/// The length of the CASE or the brackets at the start, or 0.
fn construct_length(tokens: Tokens) -> usize {
    if !tokens.opens("CASE") {
        return tokens.len() - tokens.past("()").len();
    }
    let mut open = 0;
    let closes = |token: &Token| {
        open += i32::from(token.keyword == Keyword::CASE) - i32::from(token.keyword == Keyword::END);
        open == 0
    };
    tokens.iter().position(closes).unwrap_or(0)
}
