//! Evaluating expressions, of whose values some may be unknown.

use minijinja::Value;
use minijinja::value::{Tuple, ValueKind};
use recursive::recursive;

use super::tree::Expr;
use super::{Dict, List, Operator, Outcome, Renderer, Symbol, Unknown};

impl Renderer<'_> {
    #[recursive]
    pub(super) fn evaluate(&mut self, expression: &Expr) -> Outcome {
        let start = self.stand_ins.parts.len();
        // `return` ends an expression as an error does.
        let value = self.compute(expression).inspect_err(|_| self.note_parts(start))?;
        self.trace(expression, start, &value)?;
        Ok(value)
    }

    fn compute(&mut self, expression: &Expr) -> Outcome {
        self.library.spend(1)?;
        Ok(match expression {
            Expr::Constant(value) => value.clone(),
            Expr::Name(name) => self.lookup(name),
            Expr::Attribute(owner, name) => {
                let owner = self.evaluate(owner)?;
                self.attribute(&owner, name)
            }
            Expr::Item(parts) => {
                let [owner, key] = self.each(parts)?;
                match key.as_str() {
                    Some(name) => match (self.attribute(&owner, name), Unknown::name_in(&key)) {
                        (item, Some(unknown)) if item.is_undefined() => Unknown::result(unknown),
                        (item, _) => item,
                    },
                    None if Unknown::of(&key).is_some() => key,
                    None => owner.get_item(&key).unwrap_or_default(),
                }
            }
            Expr::Slice(parts) => {
                let parts = self.each(parts)?;
                self.library.slice(parts)?
            }
            Expr::Not(operand) => Value::from(!self.holds(operand)?),
            Expr::And(operands) | Expr::Or(operands) => {
                let left = self.evaluate(&operands[0])?;
                let is_true = self.truth(&left);
                match is_true == matches!(expression, Expr::And(_)) {
                    true => self.evaluate(&operands[1])?,
                    false => left,
                }
            }
            Expr::Binary(operator, operands) => {
                let [left, right] = self.each(operands)?;
                self.binary(*operator, &left, &right)?
            }
            Expr::Chain(first, steps) => {
                let mut left = self.evaluate(first)?;
                for ((operator, wanted), operand) in steps {
                    let right = self.evaluate(operand)?;
                    if self.binary(*operator, &left, &right)?.is_true() != *wanted {
                        return Ok(false.into());
                    }
                    left = right;
                }
                true.into()
            }
            Expr::Either(parts) => {
                let chosen = if self.holds(&parts[0])? { &parts[1] } else { &parts[2] };
                self.evaluate(chosen)?
            }
            Expr::Filter(subject, name, arguments) => {
                let subject = self.evaluate(subject)?;
                let arguments = self.arguments(arguments)?;
                self.library.filter(name, subject, arguments)?
            }
            Expr::Test(subject, name, arguments) => {
                let subject = self.evaluate(subject)?;
                let arguments = self.arguments(arguments)?;
                match Unknown::of(&subject) {
                    Some(unknown) => self.test_unknown(unknown, name),
                    None => self.library.test(name, subject, arguments)?,
                }
                .into()
            }
            Expr::Call(callee, arguments) => self.call_expression(callee, arguments)?,
            Expr::List(items) => List::of(self.all(items)?),
            Expr::Tuple(items) => {
                let tuple = Value::from(Tuple::from(self.all(items)?));
                self.library.weigh(&tuple)?;
                tuple
            }
            Expr::Dict(entries) => {
                let entries = entries.iter().map(|entry| self.each(entry).map(|[key, value]| (key, value)));
                Dict::of(entries.collect::<Outcome<Vec<_>>>()?)
            }
            Expr::Capture(body) => self.capture(body)?,
            Expr::Macro(definition) => self.closure(definition),
            Expr::Module(name) => self.module(name)?,
        })
    }

    fn each<const N: usize>(&mut self, expressions: &[Expr; N]) -> Outcome<[Value; N]> {
        let mut values = [const { Value::UNDEFINED }; N];
        for (value, expression) in values.iter_mut().zip(expressions) {
            *value = self.evaluate(expression)?;
        }
        Ok(values)
    }

    fn all(&mut self, expressions: &[Expr]) -> Outcome<Vec<Value>> {
        expressions.iter().map(|expression| self.evaluate(expression)).collect()
    }

    /// Undefined if there is none, whatever the owner.
    pub(super) fn attribute(&self, owner: &Value, name: &str) -> Value {
        match (owner.downcast_object_ref::<Symbol>(), Unknown::of(owner)) {
            (Some(Symbol(owner)), _) | (_, Some(Unknown { name: owner, is_variable: true })) => {
                self.host.lookup(&format!("{owner}.{name}")).unwrap_or_default()
            }
            _ => owner.get_attr(name).unwrap_or_default(),
        }
    }

    pub(super) fn holds(&mut self, condition: &Expr) -> Outcome<bool> {
        let value = self.evaluate(condition)?;
        Ok(self.truth(&value))
    }

    fn truth(&mut self, value: &Value) -> bool {
        Unknown::of(value).map_or_else(|| value.is_true(), |unknown| self.guess(&unknown.name, "", true))
    }

    fn test_unknown(&mut self, unknown: &Unknown, test: &str) -> bool {
        match test {
            "defined" | "undefined" if !unknown.is_variable => test == "defined",
            "defined" => self.guess(&unknown.name, "", true),
            "undefined" | "none" => !self.guess(&unknown.name, "", true),
            _ => self.guess(&unknown.name, test, test == "string"),
        }
    }

    fn binary(&mut self, operator: Operator, left: &Value, right: &Value) -> Outcome {
        let result = self.library.binary(operator, left, right)?;
        if result.kind() != ValueKind::Bool {
            return Ok(result);
        }
        let is_found = matches!(operator, Operator::In | Operator::Equal) && result.is_true();
        let in_list = || {
            let list = right.downcast_object_ref::<List>().filter(|_| operator == Operator::In)?;
            list.items().iter().find_map(|item| Unknown::name_in(item).map(String::from))
        };
        let unknown = Unknown::name_in(left).or(Unknown::name_in(right)).map(String::from).or_else(in_list);
        let Some(name) = unknown.filter(|_| !is_found) else { return Ok(result) };
        let is_left = Unknown::name_in(left).is_some();
        let other = if is_left { right } else { left };
        Ok(Value::from(match operator {
            Operator::Equal if other.is_none() || other.as_str() == Some("") || other.as_i64() == Some(0) => {
                !self.guess(&name, "", true)
            }
            // A text that was made from an unknown value is most likely none of those that are named.
            Operator::Equal | Operator::In if is_left && Unknown::of(left).is_none() => self.guess(&name, "is", false),
            Operator::Equal => self.guess_equal(&name, &other.to_string()),
            Operator::In if !is_left => self.guess(&name, "holds", true),
            _ => self.guess(&name, &format!("{operator:?} {other}"), true),
        }))
    }
}
