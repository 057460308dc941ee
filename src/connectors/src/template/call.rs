//! Calling macros, methods and the host's functions.

use std::sync::Arc;

use minijinja::Value;

use super::tree::{Argument, Expr};
use super::{Callable, Dict, List, Outcome, Renderer, Stop, Symbol, Unknown};

#[derive(Clone, Default)]
pub struct Arguments {
    pub positional: Vec<Value>,
    pub named: Vec<(Arc<str>, Value)>,
}

impl Arguments {
    pub fn of(positional: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        Self { positional: positional.into_iter().map(Into::into).collect(), named: Vec::new() }
    }

    pub fn named<'a>(named: impl IntoIterator<Item = (&'a str, impl Into<Value>)>) -> Self {
        let named = named.into_iter().map(|(name, value)| (name.into(), value.into()));
        Self { positional: Vec::new(), named: named.collect() }
    }

    /// Undefined if there is none.
    pub fn at(&self, place: usize) -> Value {
        self.positional.get(place).cloned().unwrap_or_default()
    }

    pub fn by_name(&self, name: &str) -> Option<Value> {
        self.named.iter().rfind(|(own, _)| **own == *name).map(|(_, value)| value.clone())
    }

    pub fn optional(&self, place: usize, name: &str) -> Option<Value> {
        self.positional.get(place).cloned().or_else(|| self.by_name(name))
    }

    /// Undefined if there is none.
    pub fn get(&self, place: usize, name: &str) -> Value {
        self.optional(place, name).unwrap_or_default()
    }

    pub fn take(&mut self, name: &str) -> Option<Value> {
        let place = self.named.iter().position(|(own, _)| **own == *name)?;
        Some(self.named.remove(place).1)
    }
}

/// Such as `dbt_utils.star`.
pub(super) fn path_of(callee: &Expr) -> Option<String> {
    match callee {
        Expr::Name(name) => Some(name.to_string()),
        Expr::Attribute(owner, name) => Some(format!("{}.{name}", path_of(owner)?)),
        _ => None,
    }
}

impl Renderer<'_> {
    pub(super) fn arguments(&mut self, written: &[Argument]) -> Outcome<Arguments> {
        let mut arguments = Arguments::default();
        for argument in written {
            match argument {
                Argument::Positional(value) => arguments.positional.push(self.evaluate(value)?),
                Argument::Named(name, value) => arguments.named.push((name.clone(), self.evaluate(value)?)),
                Argument::Spread(values) => {
                    let values = self.evaluate(values)?;
                    arguments.positional.extend(self.library.items(&values)?);
                }
                Argument::SpreadNamed(values) => {
                    let values = self.evaluate(values)?;
                    let pairs = self.library.pairs(&values)?.into_iter();
                    arguments.named.extend(pairs.filter_map(|(name, value)| Some((name.to_str()?, value))));
                }
            }
        }
        Ok(arguments)
    }

    pub(super) fn call_expression(&mut self, callee: &Expr, written: &[Argument]) -> Outcome {
        let function = match callee {
            Expr::Attribute(owner, name) => {
                let owner = self.evaluate(owner)?;
                let member = self.attribute(&owner, name);
                let symbol = owner.downcast_object_ref::<Symbol>();
                if let Some(Symbol(owner)) = symbol.filter(|_| member.is_undefined()) {
                    Symbol::named(&format!("{owner}.{name}"))
                } else if symbol.is_some() || owner.is_undefined() || is_callable(&member) {
                    member
                } else {
                    let arguments = self.arguments(written)?;
                    return self.library.method(&owner, name, arguments);
                }
            }
            _ => self.evaluate(callee)?,
        };
        let arguments = self.arguments(written)?;
        match path_of(callee).filter(|_| function.is_undefined()) {
            Some(path) => self.call_by_name(&path, arguments),
            None => self.call(&function, arguments),
        }
    }

    fn call_by_name(&mut self, name: &str, arguments: Arguments) -> Outcome {
        let host = self.host;
        self.library.function(name, &arguments).unwrap_or_else(|| host.call(self, name, arguments))
    }

    pub fn call(&mut self, function: &Value, arguments: Arguments) -> Outcome {
        if let Some(callable) = function.downcast_object_ref::<Callable>() {
            return self.call_macro(callable, arguments);
        }
        match (function.downcast_object_ref::<Symbol>(), Unknown::of(function)) {
            (Some(Symbol(name)), _) | (_, Some(Unknown { name, is_variable: true })) => {
                self.call_by_name(name, arguments)
            }
            (_, Some(_)) => Ok(function.clone()),
            _ => {
                let values = self.library.flat(arguments)?;
                Ok(function.call(&mut self.library.state, &values)?)
            }
        }
    }

    fn call_macro(&mut self, callable: &Callable, mut arguments: Arguments) -> Outcome {
        let outcome = self.nested(&callable.name, callable.scope, |renderer| {
            let mut positional = std::mem::take(&mut arguments.positional).into_iter();
            for (name, default) in &callable.definition.parameters {
                let value = match (positional.next().or_else(|| arguments.take(name)), default) {
                    (Some(given), _) => given,
                    (None, Some(default)) => renderer.evaluate(default)?,
                    (None, None) => Value::UNDEFINED,
                };
                renderer.set(name.clone(), value);
            }
            if let Some(caller) = arguments.take("caller") {
                renderer.set("caller".into(), caller);
            }
            if positional.len() > 0 {
                renderer.set("varargs".into(), List::of(positional));
            }
            if !arguments.named.is_empty() {
                renderer.set("kwargs".into(), Dict::of(arguments.named));
            }
            renderer.capture(&callable.definition.body)
        });
        match outcome {
            Err(Stop::Return(value)) => Ok(value),
            Err(Stop::Error(why)) if self.callers.is_empty() => {
                self.host.recover(&callable.name, &why).ok_or(Stop::Error(why))
            }
            other => other,
        }
    }
}

fn is_callable(value: &Value) -> bool {
    value.downcast_object_ref::<Callable>().is_some()
        || value.downcast_object_ref::<Symbol>().is_some()
        || Unknown::of(value).is_some_and(|unknown| unknown.is_variable)
}
