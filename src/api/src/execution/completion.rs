//! Completing the library's result: fields in the order asked for, a failed one as null, and a null that may not be
//! one passed up to its parent.

use async_graphql::indexmap::IndexMap;
use async_graphql::{Name, PathSegment, ServerError, Value};

use super::collection::{Shape, TYPE_KEY};
use super::types::{is_required, item_of};

pub fn complete(data: &mut Value, errors: &[ServerError], shape: &Shape) {
    for failure in errors {
        restore_parent(data, &failure.path);
    }
    complete_value(data, "", shape);
}

/// The library gives null for an object whose fields have all failed.
fn restore_parent(value: &mut Value, path: &[PathSegment]) {
    let Some((step, rest)) = path.split_first() else { return };
    let inner = match (&mut *value, step) {
        (Value::Null, PathSegment::Field(_)) => return *value = Value::Object(IndexMap::new()),
        (Value::Object(fields), PathSegment::Field(key)) => fields.get_mut(key.as_str()),
        (Value::List(items), PathSegment::Index(place)) => items.get_mut(*place),
        _ => None,
    };
    if let Some(inner) = inner {
        restore_parent(inner, rest);
    }
}

/// False if the value is null, and its type does not allow that.
fn complete_value(value: &mut Value, reference: &str, shape: &Shape) -> bool {
    let is_whole = match (&mut *value, item_of(reference)) {
        _ if shape.0.is_empty() => true,
        (Value::List(items), Some(item_type)) => items.iter_mut().all(|item| complete_value(item, item_type, shape)),
        (Value::Object(fields), _) => complete_object(fields, shape),
        _ => true,
    };
    if !is_whole {
        *value = Value::Null;
    }
    !(matches!(value, Value::Null) && is_required(reference))
}

fn complete_object(fields: &mut IndexMap<Name, Value>, shape: &Shape) -> bool {
    let expected = match &shape.0[..] {
        [(_, only)] => only,
        several => {
            let Some(Value::String(own)) = fields.shift_remove(TYPE_KEY) else { return false };
            let Some((_, expected)) = several.iter().find(|(name, _)| *name == own) else { return false };
            expected
        }
    };
    if !fields.keys().eq(expected.iter().map(|field| &field.key)) {
        let ordered =
            expected.iter().map(|field| (field.key.clone(), fields.swap_remove(&field.key).unwrap_or_default()));
        *fields = ordered.collect();
    }
    fields.values_mut().zip(expected).all(|(value, field)| complete_value(value, field.reference, &field.shape))
}
