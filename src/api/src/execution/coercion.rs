//! Input values: whether they fit their types, and the values of a request's variables.

use async_graphql::indexmap::IndexMap;
use async_graphql::parser::types::VariableDefinition;
use async_graphql::registry::{MetaInputValue, MetaType};
use async_graphql::{Name, Pos, Positioned, ServerError, Value, Variables};
use lineage_model::quoted;

use super::types::{is_required, item_of, named, unknown};
use crate::call::error;
use crate::graphql::check_scalar;

/// Why a value does not fit its type.
pub struct Mismatch {
    code: &'static str,
    message: String,
    /// From the value outwards.
    path: Vec<String>,
}

impl From<String> for Mismatch {
    fn from(message: String) -> Self {
        Self { code: "GRAPHQL_VALIDATION_FAILED", message, path: Vec::new() }
    }
}

impl Mismatch {
    pub fn expected(reference: &str, found: &str) -> Self {
        format!("expected {reference}, but got {found}").into()
    }

    pub fn within(mut self, step: impl ToString) -> Self {
        self.path.push(step.to_string());
        self
    }

    pub fn into_error(mut self, at: Pos) -> ServerError {
        self.path.reverse();
        let place = if self.path.is_empty() { String::new() } else { format!("{}: ", quoted(&self.path.join("."))) };
        error(self.code, place + &self.message).into_server_error(at)
    }
}

/// Where a value was written. JSON has no enums, and does not tell `1.0` from `1`.
#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Document,
    Json,
}

/// A variable that is left out and has no default stays out.
pub fn coerce_variables(
    definitions: &[Positioned<VariableDefinition>],
    mut given: Variables,
) -> Result<Variables, ServerError> {
    let mut coerced = Variables::default();
    for Positioned { node: definition, pos } in definitions {
        let name = &definition.name.node;
        let reference = definition.var_type.node.to_string();
        let refuse = |mismatch: Mismatch| mismatch.within(format_args!("${name}")).into_error(*pos);
        let (mut value, syntax) = match (given.remove(name), &definition.default_value) {
            (Some(value), _) => (value, Syntax::Json),
            (None, Some(default)) => (default.node.clone(), Syntax::Document),
            (None, None) if is_required(&reference) => return Err(refuse(Mismatch::expected(&reference, "nothing"))),
            (None, None) => continue,
        };
        coerce(&mut value, &reference, syntax).map_err(refuse)?;
        coerced.insert(name.clone(), value);
    }
    Ok(coerced)
}

/// The library wraps a single value in a list and fills in defaults, so those are only checked.
pub fn coerce(value: &mut Value, reference: &str, syntax: Syntax) -> Result<(), Mismatch> {
    match (value, item_of(reference)) {
        (Value::Null, _) if is_required(reference) => Err(Mismatch::expected(reference, "null")),
        (Value::Null, _) => Ok(()),
        (Value::List(items), Some(item_type)) => {
            for (place, item) in items.iter_mut().enumerate() {
                coerce(item, item_type, syntax).map_err(|mismatch| mismatch.within(place))?;
            }
            Ok(())
        }
        (value, Some(item_type)) => coerce(value, item_type, syntax),
        (value, None) => coerce_named(value, reference.trim_end_matches('!'), syntax),
    }
}

fn coerce_named(value: &mut Value, name: &str, syntax: Syntax) -> Result<(), Mismatch> {
    match (name, &*value) {
        ("String" | "ID", Value::String(_)) | ("Boolean", Value::Boolean(_)) | ("Float", Value::Number(_)) => Ok(()),
        ("Int" | "ID", Value::Number(number)) => {
            let is_whole = |float: &f64| syntax == Syntax::Json && float.fract() == 0.0;
            let whole = number.as_i64().or_else(|| number.as_f64().filter(is_whole).map(|float| float as i64));
            let whole = whole.ok_or_else(|| Mismatch::expected(name, "a number that is not whole"))?;
            if name == "Int" && i32::try_from(whole).is_err() {
                return Err(unfit("an Int has at most 32 bits".into()));
            }
            *value = whole.into();
            Ok(())
        }
        ("String" | "ID" | "Boolean" | "Float" | "Int", _) => Err(Mismatch::expected(name, kind_of(value))),
        _ => coerce_declared(value, name, syntax),
    }
}

fn coerce_declared(value: &mut Value, name: &str, syntax: Syntax) -> Result<(), Mismatch> {
    match (named(name), value) {
        (Some(MetaType::Scalar { .. }), value) => check_scalar(name, value).map_err(unfit),
        (Some(MetaType::InputObject { input_fields, .. }), Value::Object(members)) => {
            check_members(name, "field", input_fields, members.keys())?;
            for (key, member) in members {
                coerce(member, &input_fields[key.as_str()].ty, syntax).map_err(|mismatch| mismatch.within(key))?;
            }
            Ok(())
        }
        (Some(MetaType::Enum { enum_values, .. }), value) => {
            let member = match &*value {
                Value::Enum(member) => member.as_str(),
                Value::String(member) if syntax == Syntax::Json => member,
                other => return Err(Mismatch::expected(name, kind_of(other))),
            };
            if enum_values.contains_key(member) {
                return Ok(());
            }
            Err(unknown(name, "value", member, enum_values.keys()).into())
        }
        (_, value) => Err(Mismatch::expected(name, kind_of(value))),
    }
}

/// Each of the given arguments or input fields is declared, and each required one is given.
pub fn check_members<'a>(
    owner: &str,
    kind: &str,
    declared: &IndexMap<String, MetaInputValue>,
    given: impl Iterator<Item = &'a Name> + Clone,
) -> Result<(), Mismatch> {
    if let Some(name) = given.clone().find(|name| !declared.contains_key(name.as_str())) {
        return Err(unknown(owner, kind, name, declared.keys()).into());
    }
    let mut required = declared.values().filter(|member| is_required(&member.ty) && member.default_value.is_none());
    match required.find(|member| given.clone().all(|name| name.as_str() != member.name)) {
        Some(missing) => Err(format!("{owner} needs the {kind} `{}` of type {}", missing.name, missing.ty).into()),
        None => Ok(()),
    }
}

/// For a value of the right kind.
fn unfit(message: String) -> Mismatch {
    Mismatch { code: "BAD_USER_INPUT", ..message.into() }
}

/// The value itself is not quoted, since it may be a secret.
fn kind_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Number(_) => "a number",
        Value::String(_) | Value::Binary(_) => "a string",
        Value::Boolean(_) => "true or false",
        Value::Enum(_) => "a word without quotes",
        Value::List(_) => "a list",
        Value::Object(_) => "an object",
    }
}
