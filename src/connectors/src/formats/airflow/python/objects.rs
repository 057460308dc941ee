//! The values that Python has and templates lack: functions, classes and their instances.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use minijinja::value::{Object, ObjectRepr, ValueKind};
use tree_sitter::Tree;

use super::Frame;
use crate::input::Input;
use crate::template::{Dict, Symbol, Unknown, Value};

pub struct Module {
    pub(super) file: Input,
    pub(super) source: String,
    pub(super) tree: Tree,
}

pub(super) struct Scope {
    /// A dictionary.
    pub names: Value,
    parent: Option<Arc<Scope>>,
}

impl Scope {
    pub fn new(parent: Option<Arc<Self>>) -> Self {
        Self { names: Dict::empty(), parent }
    }

    pub fn get(&self, name: &str) -> Option<Value> {
        let mut scopes = std::iter::successors(Some(self), |scope| scope.parent.as_deref());
        scopes.find_map(|scope| scope.names.get_attr(name).ok().filter(|value| !value.is_undefined()))
    }

    pub fn set(&self, name: &str, value: Value) {
        set_member(&self.names, name.into(), value);
    }

    /// Gives the names that it had.
    pub fn replace(&self, names: Vec<(Value, Value)>) -> Vec<(Value, Value)> {
        let Some(own) = self.names.downcast_object_ref::<Dict>() else { return Vec::new() };
        let earlier = std::mem::replace(&mut *own.entries(), names.into_iter().collect());
        earlier.into_iter().collect()
    }
}

#[derive(Clone)]
pub struct Function {
    pub name: String,
    /// Where it was defined.
    pub(super) frame: Frame,
    pub(super) span: Range<usize>,
    /// The instance whose method it is.
    pub(super) receiver: Option<Value>,
}

/// An object of any class, with what it was given by name and what has been set since. A module or a class is one too.
pub struct Instance {
    /// With the names of its bases before it, as in `PostgresOperator.Load`.
    pub class: String,
    pub(super) members: Value,
}

impl Instance {
    pub fn with(class: &str, members: Value) -> Value {
        Value::from_object(Self { class: class.into(), members })
    }

    pub fn of(value: &Value) -> Option<&Self> {
        value.downcast_object_ref()
    }

    pub fn members(&self) -> Vec<(Value, Value)> {
        Dict::pairs(&self.members)
    }

    pub fn set(&self, name: &str, value: Value) {
        set_member(&self.members, name.into(), value);
    }
}

pub(super) fn set_member(owner: &Value, key: Value, value: Value) {
    if let Some(dict) = Instance::of(owner).map_or(owner, |instance| &instance.members).downcast_object_ref::<Dict>() {
        dict.insert(key, value);
    }
}

/// Of an instance or a dictionary. None if it is not there, or is `None`.
pub fn member(owner: &Value, name: &str) -> Option<Value> {
    let owner = Instance::of(owner).map_or(owner, |instance| &instance.members);
    owner.get_attr(name).ok().filter(|value| !value.is_undefined() && !value.is_none())
}

pub fn is_known(value: &Value) -> bool {
    Unknown::of(value).is_none() && value.downcast_object_ref::<Symbol>().is_none()
}

/// As `str` gives it, with a placeholder for what is no plain value.
pub fn text(value: &Value) -> String {
    match (value.downcast_object_ref::<Symbol>(), value.kind()) {
        (Some(Symbol(path)), _) => Unknown::result(path.rsplit('.').next().unwrap_or(path)).to_string(),
        (_, ValueKind::Seq | ValueKind::Map) => Unknown::result("value").to_string(),
        _ => value.to_string(),
    }
}

/// Each prints as a placeholder, and is equal only to itself.
macro_rules! plain_objects {
    ($($name:ident),*) => {$(
        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("{{ value }}")
            }
        }

        impl Object for $name {
            fn repr(self: &Arc<Self>) -> ObjectRepr {
                ObjectRepr::Plain
            }

            fn custom_cmp(self: &Arc<Self>, other: &minijinja::value::DynObject) -> Option<std::cmp::Ordering> {
                Some(Arc::as_ptr(self).cmp(&std::ptr::from_ref(other.downcast_ref::<Self>()?)))
            }
        }
    )*};
}

plain_objects!(Function, Instance);
