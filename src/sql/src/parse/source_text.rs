//! Finds the text that an expression was parsed from.
//!
//! sqlparser keeps the places of names and values only, so this walks down the left and right edges of an
//! expression to one of those, and counts the tokens between it and the ends.

use std::borrow::Cow;

use sqlparser::ast::{CastKind, Expr, Function, InTarget, Query, SetExpr};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Span;

use super::pattern::{Run, Tokens};
use super::token::source_of;

/// Which columns a set operation by name keeps.
pub enum SetMode<'a> {
    All,
    Common,
    Left,
    Listed(Vec<&'a str>),
}

#[derive(Clone, Copy, Default)]
pub struct SourceText<'a> {
    pub(super) source: &'a str,
    pub(super) tokens: Tokens<'a, 'a>,
}

impl<'a> SourceText<'a> {
    /// Those that were parsed, after any repair.
    pub fn tokens(&self) -> Tokens<'a, 'a> {
        self.tokens
    }
}

fn place(span: Span) -> Option<usize> {
    usize::try_from(span.start.column).ok()?.checked_sub(1)
}

impl<'a> SourceText<'a> {
    /// The expression as its author wrote it; a few rare forms come as sqlparser prints them.
    pub fn expression(&self, expression: &Expr) -> Cow<'a, str> {
        match self.find(expression) {
            Some(text) if text.contains('\r') => text.replace("\r\n", "\n").into(),
            Some(text) => text.into(),
            None => expression.to_string().into(),
        }
    }

    /// For the operation whose right side this is.
    pub fn set_mode(&self, right: &SetExpr) -> SetMode<'a> {
        let before = body_start(right).and_then(|start| self.tokens.get(start.checked_sub(1)?));
        match before.filter(|word| word.keyword == Keyword::NAME) {
            Some(word) if word.is("INNER") => SetMode::Common,
            Some(word) if word.is("LEFT") => SetMode::Left,
            Some(word) if word.text.starts_with('(') => {
                let is_filler = |c: char| c.is_whitespace() || "()`\"".contains(c);
                SetMode::Listed(word.text.split(',').map(|name| name.trim_matches(is_filler)).collect())
            }
            _ => SetMode::All,
        }
    }

    /// Whether this word stands right before the expression.
    pub fn follows(&self, word: &str, expression: &Expr) -> bool {
        self.start(expression).and_then(|at| self.tokens.get(at.checked_sub(1)?)).is_some_and(|it| it.is(word))
    }

    /// Every name in the statement.
    pub fn names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.tokens.iter().filter(|token| token.is_name()).map(|token| token.text)
    }

    pub fn line_of(&self, expression: &Expr) -> Option<u32> {
        Some(self.tokens.get(self.start(expression)?)?.line)
    }

    pub fn find(&self, expression: &Expr) -> Option<&'a str> {
        source_of(self.tokens.get(self.start(expression)?..self.end(expression)?)?, self.source)
    }

    /// The place of its first token.
    fn start(&self, mut expression: &Expr) -> Option<usize> {
        while let Some(left) = left_operand(expression) {
            expression = left;
        }
        match expression {
            Expr::Identifier(name) | Expr::Prefixed { prefix: name, .. } => place(name.span),
            Expr::CompoundIdentifier(parts) => place(parts.first()?.span),
            Expr::Value(value) => place(value.span),
            Expr::TypedString(typed) => place(typed.value.span)?.checked_sub(1),
            Expr::Function(function) => place(function.name.0.first()?.as_ident()?.span),
            Expr::Case { case_token, .. } => place(case_token.0.span),
            Expr::Nested(inner) | Expr::UnaryOp { expr: inner, .. } | Expr::Prior(inner) => {
                self.start(inner)?.checked_sub(1)
            }
            Expr::Interval(interval) => self.start(&interval.value)?.checked_sub(1),
            Expr::Tuple(items) => self.start(items.first()?)?.checked_sub(1),
            Expr::Array(array) => self.start(array.elem.first()?)?.checked_sub(1 + usize::from(array.named)),
            Expr::Subquery(query) => query_start(query)?.checked_sub(1),
            Expr::Exists { subquery, negated } => query_start(subquery)?.checked_sub(2 + usize::from(*negated)),
            _ => self.enclosing_bracket(self.start(argument(expression)?)?)?.checked_sub(1),
        }
    }

    /// The place after its last token.
    fn end(&self, mut expression: &Expr) -> Option<usize> {
        while let Some(right) = right_operand(expression) {
            expression = right;
        }
        match expression {
            Expr::Identifier(name) => Some(place(name.span)? + 1),
            Expr::CompoundIdentifier(parts) => Some(place(parts.last()?.span)? + 1),
            Expr::Value(value) => Some(place(value.span)? + 1),
            Expr::TypedString(typed) => Some(place(typed.value.span)? + 1),
            Expr::Case { end_token, .. } => Some(place(end_token.0.span)? + 1),
            Expr::Function(function) => self.function_end(function, self.start(expression)?),
            Expr::Nested(_) | Expr::Tuple(_) | Expr::Subquery(_) => self.past(self.start(expression)?, "()"),
            Expr::Exists { .. } | Expr::Array(_) => self.past(self.start(expression)?, "NOT? EXISTS|ARRAY? ()"),
            Expr::Interval(interval) if interval.leading_field.is_none() => self.end(&interval.value),
            Expr::Interval(interval) if interval.last_field.is_none() => {
                self.past(self.end(&interval.value)?, "<word> ()?")
            }
            Expr::Cast { kind: CastKind::DoubleColon, expr, .. } => {
                let end = self.past(self.end(expr)?, ":: <name> PRECISION|VARYING? ()? ()?")?;
                self.past(end, "WITH|WITHOUT TIME ZONE").or(Some(end))
            }
            Expr::IsNull(inner)
            | Expr::IsNotNull(inner)
            | Expr::IsTrue(inner)
            | Expr::IsNotTrue(inner)
            | Expr::IsFalse(inner)
            | Expr::IsNotFalse(inner) => self.past(self.end(inner)?, "IS NOT? <word>"),
            Expr::In { expr, target: InTarget::List(_) | InTarget::Subquery(_), .. } => {
                self.past(self.end(expr)?, "GLOBAL? NOT? IN ()")
            }
            Expr::OuterJoin(inner) => self.past(self.end(inner)?, "()"),
            Expr::CompoundFieldAccess { root: inner, .. } | Expr::JsonAccess { value: inner, .. } => {
                let steps = std::iter::successors(self.end(inner), |at| {
                    self.past(*at, ".|: <any>|() ()?").or(self.past(*at, "()"))
                });
                steps.last()
            }
            _ => argument(expression).and_then(|_| self.past(self.start(expression)?, "<word> ()")),
        }
    }

    fn function_end(&self, function: &Function, start: usize) -> Option<usize> {
        let mut end = self.past(start, "<name> ()? ()?")?;
        let clauses = [
            (!function.within_group.is_empty(), "WITHIN GROUP ()"),
            (function.filter.is_some(), "FILTER ()"),
            (function.null_treatment.is_some(), "IGNORE|RESPECT NULLS"),
            (function.over.is_some(), "OVER ()|<word>"),
        ];
        for (_, clause) in clauses.iter().filter(|(present, _)| *present) {
            end = self.past(end, clause)?;
        }
        Some(end)
    }

    fn past(&self, at: usize, pattern: &str) -> Option<usize> {
        Some(self.tokens.len() - self.tokens.get(at..)?.after(pattern)?.len())
    }

    fn enclosing_bracket(&self, inside: usize) -> Option<usize> {
        let mut depth = 0;
        self.tokens.get(..inside)?.iter().rposition(|token| {
            depth += i32::from(token.is(")")) - i32::from(token.is("("));
            depth < 0 && token.keyword == Keyword::NoKeyword
        })
    }
}

fn left_operand(expression: &Expr) -> Option<&Expr> {
    match expression {
        Expr::BinaryOp { left, .. }
        | Expr::AnyOp { left, .. }
        | Expr::AllOp { left, .. }
        | Expr::IsDistinctFrom(left, _)
        | Expr::IsNotDistinctFrom(left, _)
        | Expr::IsNull(left)
        | Expr::IsNotNull(left)
        | Expr::IsTrue(left)
        | Expr::IsNotTrue(left)
        | Expr::IsFalse(left)
        | Expr::IsNotFalse(left)
        | Expr::OuterJoin(left)
        | Expr::In { expr: left, .. }
        | Expr::Between { expr: left, .. }
        | Expr::Like { expr: left, .. }
        | Expr::ILike { expr: left, .. }
        | Expr::RLike { expr: left, .. }
        | Expr::SimilarTo { expr: left, .. }
        | Expr::Collate { expr: left, .. }
        | Expr::Cast { kind: CastKind::DoubleColon, expr: left, .. }
        | Expr::AtTimeZone { timestamp: left, .. }
        | Expr::CompoundFieldAccess { root: left, .. }
        | Expr::JsonAccess { value: left, .. } => Some(left),
        _ => None,
    }
}

fn right_operand(expression: &Expr) -> Option<&Expr> {
    match expression {
        Expr::BinaryOp { right, .. }
        | Expr::IsDistinctFrom(_, right)
        | Expr::IsNotDistinctFrom(_, right)
        | Expr::Prior(right)
        | Expr::UnaryOp { expr: right, .. }
        | Expr::Between { high: right, .. }
        | Expr::RLike { pattern: right, .. }
        | Expr::Prefixed { value: right, .. }
        | Expr::AtTimeZone { time_zone: right, .. } => Some(right),
        Expr::Like { pattern, escape_char, .. }
        | Expr::ILike { pattern, escape_char, .. }
        | Expr::SimilarTo { pattern, escape_char, .. } => Some(escape_char.as_ref().unwrap_or(pattern)),
        _ => None,
    }
}

/// An argument of a call that has a syntax of its own.
fn argument(expression: &Expr) -> Option<&Expr> {
    match expression {
        Expr::Cast { expr, .. }
        | Expr::Convert { expr, .. }
        | Expr::Extract { expr, .. }
        | Expr::Ceil { expr, .. }
        | Expr::Floor { expr, .. }
        | Expr::Position { expr, .. }
        | Expr::Substring { expr, .. }
        | Expr::Trim { expr, .. }
        | Expr::Overlay { expr, .. } => Some(expr),
        Expr::Struct { values, .. } => values.first().map(|first| match first {
            Expr::Named { expr, .. } => expr,
            _ => first,
        }),
        _ => None,
    }
}

fn query_start(query: &Query) -> Option<usize> {
    if let Some(with) = &query.with {
        return place(with.with_token.0.span);
    }
    body_start(&query.body)
}

fn body_start(mut body: &SetExpr) -> Option<usize> {
    loop {
        match body {
            SetExpr::SetOperation { left, .. } => body = left,
            SetExpr::Select(select) => return place(select.select_token.0.span),
            SetExpr::Query(inner) => return query_start(inner)?.checked_sub(1),
            _ => return None,
        }
    }
}
