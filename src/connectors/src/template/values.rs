//! The values that minijinja lacks: lists and dictionaries that change, macros, and what is not known.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;
use minijinja::Value;
use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind};
use recursive::recursive;
use serde_json::Value as Json;

use super::Macro;

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A loop can nest values deeper than any stack.
#[recursive]
fn drop_nested<T>(values: T) {
    drop(values);
}

#[derive(Debug, Default)]
pub struct List(Mutex<Vec<Value>>);

impl List {
    pub fn of(items: impl IntoIterator<Item = impl Into<Value>>) -> Value {
        Value::from_object(Self(Mutex::new(items.into_iter().map(Into::into).collect())))
    }

    /// Compare or print no value while this is held, since a list may hold itself.
    pub fn items(&self) -> MutexGuard<'_, Vec<Value>> {
        locked(&self.0)
    }
}

impl Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let items = self.items();
        let place = key.as_i64()?;
        items.get(usize::try_from(if place < 0 { place + items.len() as i64 } else { place }).ok()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.items().len())
    }
}

impl Drop for List {
    fn drop(&mut self) {
        drop_nested(std::mem::take(&mut *self.items()));
    }
}

/// Also what `namespace()` gives.
#[derive(Debug, Default)]
pub struct Dict(Mutex<IndexMap<Value, Value>>);

impl Dict {
    pub fn of(entries: impl IntoIterator<Item = (impl Into<Value>, impl Into<Value>)>) -> Value {
        let entries = entries.into_iter().map(|(key, value)| (Self::key(key.into()), value.into()));
        Value::from_object(Self(Mutex::new(entries.collect())))
    }

    pub fn empty() -> Value {
        Value::from_object(Self::default())
    }

    pub fn entries(&self) -> MutexGuard<'_, IndexMap<Value, Value>> {
        locked(&self.0)
    }

    pub fn insert(&self, key: Value, value: Value) {
        self.entries().insert(Self::key(key), value);
    }

    /// As in Python, what can change is no key.
    pub fn key(key: Value) -> Value {
        let can_change = |value: &Value| value.downcast_object_ref::<List>().is_some() || Self::is(value);
        let holds_other = key.is_tuple() && key.try_iter().into_iter().flatten().any(|it| it.as_object().is_some());
        if can_change(&key) || holds_other { Value::UNDEFINED } else { key }
    }

    pub fn is(value: &Value) -> bool {
        value.downcast_object_ref::<Self>().is_some()
    }

    /// The entries of any mapping.
    pub fn pairs(value: &Value) -> Vec<(Value, Value)> {
        value.as_object().and_then(|object| object.try_iter_pairs()).into_iter().flatten().collect()
    }
}

impl Object for Dict {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let key = Self::key(key.clone());
        self.entries().get(&key).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.entries().keys().cloned().collect())
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.entries().len())
    }
}

impl Drop for Dict {
    fn drop(&mut self) {
        drop_nested(std::mem::take(&mut *self.entries()));
    }
}

/// A value that only the real tool would have. Whatever is made from it is unknown too.
#[derive(Debug)]
pub struct Unknown {
    pub name: String,
    /// It may be undefined, and its members are variables of their own, as `params.schema` is.
    pub is_variable: bool,
}

impl Unknown {
    pub fn result(name: &str) -> Value {
        Self::named(name, false)
    }

    pub fn variable(name: &str) -> Value {
        Self::named(name, true)
    }

    fn named(name: &str, is_variable: bool) -> Value {
        const MAX_LENGTH: usize = 200;
        let plain = |letter: char| if letter.is_alphanumeric() || "._-".contains(letter) { letter } else { '_' };
        Value::from_object(Self { name: name.chars().take(MAX_LENGTH).map(plain).collect(), is_variable })
    }

    pub fn of(value: &Value) -> Option<&Self> {
        value.downcast_object_ref()
    }

    /// Of an unknown value, or of the first that a text was made from.
    pub fn name_in(value: &Value) -> Option<&str> {
        let in_text = || super::placeholders(value.as_str()?).next().map(|(_, name)| name);
        Self::of(value).map(|unknown| unknown.name.as_str()).or_else(in_text)
    }
}

impl Object for Unknown {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, _: &Value) -> Option<Value> {
        Some(Self::result(&self.name))
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{{{ {} }}}}", self.name)
    }
}

/// A function or a group of names that the host answers for, such as `ref` or `adapter`.
#[derive(Debug)]
pub struct Symbol(pub String);

impl Symbol {
    pub fn named(name: &str) -> Value {
        Value::from_object(Self(name.into()))
    }
}

impl Object for Symbol {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A macro as a value.
pub struct Callable {
    pub definition: Arc<Macro>,
    /// For messages, such as `dbt_utils.star`.
    pub name: Arc<str>,
    /// Where it was defined. None for one that sees only globals.
    pub(super) scope: Option<usize>,
}

impl Callable {
    pub fn global(name: &str, definition: Arc<Macro>) -> Value {
        Value::from_object(Self { definition, name: name.into(), scope: None })
    }
}

impl fmt::Debug for Callable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl Object for Callable {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

pub fn from_json(json: &Json) -> Value {
    match json {
        Json::Null => Value::from(()),
        Json::Bool(flag) => Value::from(*flag),
        Json::Number(number) => number.as_i64().map_or_else(|| Value::from(number.as_f64()), Value::from),
        Json::String(text) => Value::from(text),
        Json::Array(items) => List::of(items.iter().map(from_json)),
        Json::Object(members) => Dict::of(members.iter().map(|(name, member)| (name, from_json(member)))),
    }
}

/// What is neither a list nor a dictionary becomes its text. Give it only a value that has been weighed.
pub fn to_json(value: &Value) -> Json {
    match value.kind() {
        ValueKind::Undefined | ValueKind::None => Json::Null,
        ValueKind::Bool | ValueKind::Number => serde_json::to_value(value).unwrap_or_default(),
        ValueKind::Seq => value.try_iter().into_iter().flatten().map(|item| to_json(&item)).collect(),
        _ if Dict::is(value) => Dict::pairs(value).iter().map(|(key, item)| (key.to_string(), to_json(item))).collect(),
        _ => Json::String(value.to_string()),
    }
}
