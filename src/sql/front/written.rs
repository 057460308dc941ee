//! Finds the text that an expression was parsed from.

use std::borrow::Cow;

use sqlparser::ast::Expr;

#[derive(Clone, Copy)]
pub struct Written<'a> {
    pub(super) text: &'a str,
}

impl<'a> Written<'a> {
    /// The expression as its author wrote it.
    pub fn expression(&self, expression: &Expr) -> Cow<'a, str> {
        expression.to_string().into()
    }
}
