//! `COLUMNS(…)`, which repeats the select item around it for each column that it matches.

use std::rc::Rc;

use lineage_model::{fold, quoted};
use regex::Regex;
use sqlparser::ast::{BinaryOperator, Expr, FunctionArg, FunctionArgExpr, Ident};

use super::call::{content, string};
use super::join::side_by_side;
use super::wildcard::is_like;
use super::{Field, Tracer, Value};

/// The columns that a select item is being repeated for.
pub struct Repetition {
    fields: Vec<Field>,
    pattern: Option<Regex>,
    current: usize,
}

impl Repetition {
    /// An alias may hold the pattern's groups, as `\1`.
    fn name(&self, field: &Field, alias: Option<&Ident>) -> String {
        let Some(alias) = alias.filter(|_| !field.is_star()) else { return field.name.to_string() };
        let groups = self.pattern.as_ref().and_then(|pattern| pattern.captures(&field.name));
        let groups = groups.iter().flat_map(|groups| groups.iter().enumerate().skip(1));
        groups.fold(alias.value.replace("\\0", &field.name), |name, (number, group)| {
            name.replace(&format!("\\{number}"), group.map_or("", |group| group.as_str()))
        })
    }
}

/// Whether a column's name passes the test of `COLUMNS(c -> c LIKE 'a%')`. None for a test that is not known.
fn passes(test: &Expr, name: &str) -> Option<bool> {
    let text = |subject: &Expr, other| string(other).filter(|_| matches!(subject, Expr::Identifier(_)));
    let like = |name: &str, pattern: &str| is_like(name, &Vec::from_iter(pattern.chars()));
    Some(match test {
        Expr::Nested(inner) => passes(inner, name)?,
        Expr::Like { negated, expr, pattern, .. } => like(name, text(expr, pattern)?) != *negated,
        Expr::ILike { negated, expr, pattern, .. } => like(&fold(name), &fold(text(expr, pattern)?)) != *negated,
        Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => name == text(left, right)?,
        Expr::BinaryOp { left, op: BinaryOperator::NotEq, right } => name != text(left, right)?,
        _ => return None,
    })
}

impl<'a> Tracer<'a, '_, '_> {
    /// In a select list, the column whose turn it is. Elsewhere, all of them.
    pub(super) fn matching_columns(&mut self, argument: &'a FunctionArg) -> Value {
        if !self.scope().in_select_item {
            let all = self.matches(argument).fields;
            return self.values.either(all.iter().map(|field| field.value));
        }
        let repetition = self.scope().repetition.take().unwrap_or_else(|| self.matches(argument));
        let value = repetition.fields.get(repetition.current).map_or(Value::Constant, |field| field.value);
        self.scope().repetition = Some(repetition);
        value
    }

    fn matches(&mut self, argument: &'a FunctionArg) -> Repetition {
        let mut shapes = self.scope().parts.clone();
        let mut pattern = None;
        match content(argument) {
            FunctionArgExpr::Wildcard => {}
            FunctionArgExpr::WildcardWithOptions(options) => shapes = self.adjusted(shapes, options),
            FunctionArgExpr::QualifiedWildcard(table) => shapes = vec![self.columns_of(table)],
            FunctionArgExpr::Expr(Expr::Array(list)) => {
                let names = list.elem.iter().filter_map(string);
                let fields = names.map(|name| Field::new(name, self.column_in(&shapes, &Ident::new(name))));
                return Repetition { fields: fields.collect(), pattern, current: 0 };
            }
            FunctionArgExpr::Expr(Expr::Lambda(test)) if passes(&test.body, "").is_some() => {
                let fits = |field: &&Field| field.is_star() || passes(&test.body, &field.name) == Some(true);
                shapes = vec![Rc::new(side_by_side(&shapes).fields().iter().filter(fits).cloned().collect())];
            }
            FunctionArgExpr::Expr(expr) => {
                pattern = string(expr).and_then(|text| Regex::new(text).ok());
                if pattern.is_none() {
                    let written = quoted(&self.written.expression(expr));
                    self.not_understood(&format!(
                        "COLUMNS is read only with a star, a list or a pattern, not {written}"
                    ));
                    shapes.clear();
                }
            }
        }
        let fits = |field: &&Field| field.is_star() || pattern.as_ref().is_none_or(|it| it.is_match(&field.name));
        let fields = side_by_side(&shapes).fields().iter().filter(fits).cloned().collect();
        Repetition { fields, pattern, current: 0 }
    }

    /// Adds the item once for each column. `first` is its value for the first of them.
    pub(super) fn repeat_item(&mut self, expr: &'a Expr, alias: Option<&Ident>, mut first: Option<Value>) {
        while let Some(repetition) = &self.scopes[self.scopes.len() - 1].repetition
            && let Some(field) = repetition.fields.get(repetition.current)
        {
            let name = repetition.name(field, alias);
            let value = first.take().unwrap_or_else(|| self.labelled(expr));
            self.scope().output.push(Field::new(&name, value));
            for repetition in self.scope().repetition.iter_mut() {
                repetition.current += 1;
            }
        }
        self.scope().repetition = None;
    }
}
