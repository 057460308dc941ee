//! Running M. Like M itself it is lazy, so a step that nothing uses reads nothing.

use std::ops::Range;
use std::rc::Rc;

use lineage_model::{Sym, Transform, quoted};
use rustc_hash::FxHashMap;

use super::frame::Frame;
use super::parser::{self, Access, Bindings, Expr};
use super::value::Value;
use crate::support::ConnectionSettings;
use crate::support::bi::{Content, Place, Table, Trace};

/// So that functions which call each other cannot take more time than the model's size warrants.
const FUEL: usize = 200_000;
const FUEL_PER_BYTE: usize = 100;
const MAX_CALL_DEPTH: usize = 24;

/// One query's text.
#[derive(Clone)]
pub struct Script {
    pub name: String,
    pub text: Rc<str>,
    pub place: Place,
}

enum Slot {
    Waiting(Rc<Expr>),
    /// A query that is not parsed yet.
    Script(usize),
    Running,
    Done(Value),
}

struct Scope {
    parent: Option<usize>,
    script: usize,
    slots: FxHashMap<Sym, Slot>,
}

/// The scope of the model's queries.
const SHARED: usize = 0;

pub struct Evaluator<'a> {
    pub(super) settings: &'a ConnectionSettings,
    pub(super) content: &'a mut Content,
    /// The schema of the model's assets.
    pub(super) schema: &'a str,
    /// The assets of the SQL that was met, by its connection and text.
    pub(super) queries: FxHashMap<String, (Table, Option<Vec<Sym>>)>,
    scripts: Vec<Script>,
    scopes: Vec<Scope>,
    fuel: usize,
    call_depth: usize,
}

/// A call of a library function.
pub(super) struct Call<'a> {
    pub name: &'a str,
    pub arguments: &'a [Value],
    /// As they are written. Empty where the function is called by another.
    texts: &'a [&'a str],
    pub script: Script,
}

impl Call<'_> {
    pub fn argument(&self, position: usize) -> &Value {
        self.arguments.get(position).unwrap_or(&Value::Null)
    }

    pub fn text(&self, position: usize) -> &str {
        self.texts.get(position).unwrap_or(&"")
    }

    /// Without its first argument, which is the step before, and could hold a login.
    pub fn written(&self) -> String {
        format!("{}(…, {})", self.name, self.texts.get(1..).unwrap_or_default().join(", "))
    }

    pub fn failure(&self, why: &str) -> String {
        format!("{} in the query {} {why}", self.name, quoted(&self.script.name))
    }
}

impl<'a> Evaluator<'a> {
    pub fn new(settings: &'a ConnectionSettings, content: &'a mut Content, schema: &'a str) -> Self {
        let scopes = vec![Scope { parent: None, script: 0, slots: FxHashMap::default() }];
        let (queries, scripts) = Default::default();
        Self { settings, content, schema, queries, scripts, scopes, fuel: FUEL, call_depth: 0 }
    }

    /// Lets other queries name it. Of two with one name, the first counts.
    pub fn share(&mut self, script: Script) {
        self.fuel += FUEL_PER_BYTE * script.text.len();
        self.scopes[SHARED].slots.entry(Sym::new(&script.name)).or_insert(Slot::Script(self.scripts.len()));
        self.scripts.push(script);
    }

    pub(super) fn share_value(&mut self, name: &str, value: Value) {
        self.scopes[SHARED].slots.entry(Sym::new(name)).or_insert(Slot::Done(value));
    }

    pub(super) fn shared(&mut self, name: &str) -> Value {
        self.look_up(&Sym::new(name), SHARED)
    }

    /// The table that a shared query gives.
    pub fn table(&mut self, name: &str) -> Frame {
        Frame::of(&self.shared(name))
    }

    fn open_scope(&mut self, parent: usize, script: usize, slots: FxHashMap<Sym, Slot>) -> usize {
        self.scopes.push(Scope { parent: Some(parent), script, slots });
        self.scopes.len() - 1
    }

    fn bind(&mut self, bindings: &Bindings, scope: usize) -> usize {
        self.fuel = self.fuel.saturating_sub(bindings.len());
        let slots = bindings.iter().map(|(name, expression)| (name.clone(), Slot::Waiting(expression.clone())));
        self.open_scope(scope, self.scopes[scope].script, slots.collect())
    }

    fn look_up(&mut self, name: &Sym, scope: usize) -> Value {
        let mut is_circular = false;
        let mut next = Some(scope);
        while let Some(scope) = next {
            next = self.scopes[scope].parent;
            let Some(slot) = self.scopes[scope].slots.get_mut(name) else { continue };
            let value = match std::mem::replace(slot, Slot::Running) {
                Slot::Done(value) => value,
                Slot::Waiting(expression) => self.evaluate(&expression, scope),
                Slot::Script(script) => self.run(script),
                // In `[Name = Name]`, the second is the one outside.
                Slot::Running => {
                    is_circular = true;
                    continue;
                }
            };
            self.scopes[scope].slots.insert(name.clone(), Slot::Done(value.clone()));
            return value;
        }
        if is_circular {
            Trace::not_understood(format!("{} is defined by way of itself", quoted(name))).into()
        } else if matches!(&**name, "#shared" | "#sections") {
            Trace::not_understood(format!("{} may lead to any query", quoted(name))).into()
        } else if name.contains('.') || name.starts_with('#') {
            Value::Library(name.clone())
        } else {
            Trace::unknown_source(format!("the model has no query {}", quoted(name))).into()
        }
    }

    fn run(&mut self, script: usize) -> Value {
        let Script { name, text, place } = &self.scripts[script];
        match parser::parse(text) {
            Ok(expression) => {
                let scope = self.open_scope(SHARED, script, FxHashMap::default());
                self.evaluate(&expression, scope)
            }
            Err(error) => {
                Trace::not_understood(error.explain(&format!("the query {} at {place}", quoted(name)))).into()
            }
        }
    }

    #[recursive::recursive]
    fn evaluate(&mut self, expression: &Expr, scope: usize) -> Value {
        if self.fuel == 0 {
            return Trace::not_understood("the model's queries take too many steps to follow").into();
        }
        let value = match expression {
            Expr::Null | Expr::Nothing => Value::Null,
            Expr::Bool(flag) => Value::Bool(*flag),
            Expr::Number(number) => Value::Number(*number),
            Expr::Text(text) => text.as_str().into(),
            Expr::Name(name) => self.look_up(name, scope),
            Expr::List(items) => Value::list(items.iter().map(|item| self.evaluate(item, scope)).collect()),
            Expr::Record(fields) => {
                let inner = self.bind(fields, scope);
                Value::record(
                    fields.iter().map(|(name, _)| (name.clone(), self.look_up(name, inner))).collect::<Vec<_>>(),
                )
            }
            Expr::Let(bindings, result) => {
                let inner = self.bind(bindings, scope);
                self.evaluate(result, inner)
            }
            Expr::Function(function) => Value::Function(function.clone(), scope),
            Expr::If(branches, otherwise) => {
                let chosen = self.branches(branches, otherwise, scope);
                self.unless_switched_off(chosen, branches.iter().map(|(_, value)| value).chain([&**otherwise]), scope)
            }
            Expr::Try(tried, handler) => {
                let value = self.evaluate(tried, scope);
                match (&value, handler) {
                    (Value::Computed(_), Some(handler)) => Value::computed([&value, &self.evaluate(handler, scope)]),
                    (_, Some(_)) => value,
                    (_, None) => Value::record([("HasError".into(), Trace::default().into()), ("Value".into(), value)]),
                }
            }
            Expr::Operation(operands, operators) => {
                operate(operands.iter().map(|operand| self.evaluate(operand, scope)).collect(), operators)
            }
            Expr::Access(start, accesses) => {
                let start = self.evaluate(start, scope);
                accesses.iter().fold(start, |value, access| self.access(value, access, scope))
            }
        };
        self.fuel = self.fuel.saturating_sub(1 + value.size());
        value
    }

    /// A condition on parameters chooses its branch. After any other, every branch counts.
    fn branches(&mut self, branches: &[(Expr, Expr)], otherwise: &Expr, scope: usize) -> Value {
        let mut conditions = Trace::default();
        let mut values = Vec::new();
        let mut last = otherwise;
        for (condition, value) in branches {
            match self.evaluate(condition, scope) {
                Value::Bool(true) => {
                    last = value;
                    break;
                }
                Value::Bool(false) => {}
                condition => {
                    conditions.add(condition.trace().used_in(Transform::Conditional));
                    values.push(self.evaluate(value, scope));
                }
            }
        }
        values.push(self.evaluate(last, scope));
        let is_table = |value: &Value| matches!(value, Value::Table(_) | Value::Source(_));
        if values.iter().any(|value| is_table(value) || matches!(value, Value::File(_) | Value::Row(_))) {
            values.retain(|value| !matches!(value, Value::Null));
        }
        match &values[..] {
            [only] if conditions.is_empty() || !matches!(only, Value::Computed(_) | Value::Text(..)) => only.clone(),
            _ if values.iter().any(is_table) => {
                Frame::append(values.iter().filter(|value| is_table(value)).map(Frame::of).collect()).into()
            }
            _ => Value::computed(&values).trace().and(conditions).into(),
        }
    }

    /// A project is often saved with a parameter that puts an empty table in the place of its source.
    fn unless_switched_off<'e>(&mut self, chosen: Value, all: impl Iterator<Item = &'e Expr>, scope: usize) -> Value {
        let is_typed_in = |value: &Value| matches!(value, Value::Table(frame) if frame.needs.is_empty());
        // In a function it may be what ends a recursion.
        if self.call_depth > 0 || !is_typed_in(&chosen) || !chosen.trace().is_empty() {
            return chosen;
        }
        let values: Vec<_> = all.map(|branch| self.evaluate(branch, scope)).collect();
        let tables = values.iter().filter(|value| matches!(value, Value::Table(_) | Value::Source(_)));
        let loaded: Vec<_> = tables.filter(|value| !value.trace().is_empty()).map(Frame::of).collect();
        if loaded.is_empty() { chosen } else { Frame::append(loaded).into() }
    }

    fn access(&mut self, value: Value, access: &Access, scope: usize) -> Value {
        match access {
            Access::Field(name) => value.field(name),
            Access::Fields(names) if matches!(value, Value::Table(_) | Value::Source(_)) => {
                super::steps::select(Frame::of(&value), names).into()
            }
            Access::Fields(names) => Value::record(names.iter().map(|name| (name.clone(), value.field(name)))),
            Access::Item(key) => item(&value, &self.evaluate(key, scope)),
            Access::Call(written) => {
                let arguments: Vec<_> = written.iter().map(|(argument, _)| self.evaluate(argument, scope)).collect();
                let script = self.scripts[self.scopes[scope].script].clone();
                let Value::Library(name) = &value else { return self.apply(&value, &arguments, &script) };
                let source = script.text.clone();
                let texts: Vec<_> = written.iter().map(|(_, span): &(_, Range<usize>)| &source[span.clone()]).collect();
                self.call(&Call { name, arguments: &arguments, texts: &texts, script })
            }
        }
    }

    pub(super) fn apply(&mut self, function: &Value, arguments: &[Value], script: &Script) -> Value {
        match function {
            Value::Function(..) if self.call_depth == MAX_CALL_DEPTH => Value::computed(arguments),
            Value::Function(function, scope) => {
                let given = arguments.iter().cloned().chain(std::iter::repeat(Value::Null));
                let slots = function.parameters.iter().cloned().zip(given.map(Slot::Done)).collect();
                let inner = self.open_scope(*scope, self.scopes[*scope].script, slots);
                self.call_depth += 1;
                let value = self.evaluate(&function.body, inner);
                self.call_depth -= 1;
                value
            }
            Value::Library(name) => self.call(&Call { name, arguments, texts: &[], script: script.clone() }),
            // A function of a database is named as its tables are.
            Value::Source(_) => function.clone(),
            _ => Value::computed(arguments.iter().chain([function])),
        }
    }
}

/// `value{key}`.
fn item(value: &Value, key: &Value) -> Value {
    match (value, key) {
        (Value::Source(source), _) => source.navigate(key),
        (Value::Table(frame), _) => super::sources::row_of(frame, key),
        _ if value.has_other_columns() => Value::computed([key]),
        (Value::List(items), Value::Number(position)) if (*position as usize) < items.values.len() => {
            items.values[*position as usize].clone()
        }
        (Value::Row(_), _) => value.clone(),
        _ => Value::computed([value, key]),
    }
}

fn operate(operands: Vec<Value>, operators: &[&str]) -> Value {
    let is_equal = match &operands[..] {
        [Value::Bool(a), Value::Bool(b)] => Some(a == b),
        [Value::Number(a), Value::Number(b)] => Some(a == b),
        [Value::Null, Value::Null] => Some(true),
        [Value::Null, text] | [text, Value::Null] => text.name().map(|_| false),
        [a, b] => a.name().zip(b.name()).map(|(a, b)| a == b),
        _ => None,
    };
    match (operators, is_equal, &operands[..]) {
        (["="], Some(is_equal), _) => Value::Bool(is_equal),
        (["<>"], Some(is_equal), _) => Value::Bool(!is_equal),
        (["+"], _, [Value::Number(a), Value::Number(b)]) => Value::Number(a + b),
        (["not"], _, [Value::Bool(flag)]) => Value::Bool(!flag),
        (["??"], _, [Value::Null, value] | [value @ Value::Text(..), _]) => value.clone(),
        _ if operators.iter().all(|operator| *operator == "&") => {
            operands.into_iter().reduce(Value::concatenate).unwrap_or_default()
        }
        _ => Value::computed(&operands),
    }
}
