//! A model's objects, which TMDL and `model.bim` write in two ways.

use serde_json::Value;

use crate::support::bi::Place;

/// A table, a column, a property: anything that has a kind, and may have a name, a value and children.
#[derive(Debug, Default)]
pub struct Object {
    /// In the singular, such as `column` or `dataType`.
    pub kind: String,
    pub name: String,
    /// What follows its `=` or its `:`.
    pub value: String,
    pub place: Place,
    pub children: Vec<Object>,
}

impl Object {
    pub fn all(&self, kind: &'static str) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(move |child| child.kind.eq_ignore_ascii_case(kind))
    }

    pub fn child(&self, kind: &'static str) -> Option<&Self> {
        self.all(kind).next()
    }

    /// None if the property is missing or empty.
    pub fn get(&self, kind: &'static str) -> Option<&str> {
        self.child(kind).map(|child| child.value.as_str()).filter(|value| !value.is_empty())
    }

    /// TMDL writes it after the name, and JSON under a key.
    pub fn expression(&self) -> Option<&str> {
        let own = Some(self.value.as_str()).filter(|value| !value.is_empty());
        own.or_else(|| self.get("expression")).or_else(|| self.get("filterExpression"))
    }

    /// JSON cannot nest deeper than its parser lets it.
    pub fn from_json(kind: &str, json: &Value, file: &str) -> Self {
        let mut object = Self { kind: kind.into(), place: Place::new(file, 0), ..Self::default() };
        match json {
            Value::String(text) => object.value.clone_from(text),
            Value::Array(lines) => object.value = lines.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\n"),
            Value::Object(members) => {
                object.name = members.get("name").and_then(Value::as_str).unwrap_or_default().into();
                for (key, member) in
                    members.iter().filter(|(key, _)| !matches!(key.as_str(), "annotations" | "cultures"))
                {
                    match member.as_array().filter(|items| items.iter().all(Value::is_object)) {
                        Some(items) => {
                            let singular = key
                                .strip_suffix("ies")
                                .map_or_else(|| key.trim_end_matches('s').into(), |stem| format!("{stem}y"));
                            object.children.extend(items.iter().map(|item| Self::from_json(&singular, item, file)));
                        }
                        None => object.children.push(Self::from_json(key, member, file)),
                    }
                }
            }
            Value::Null => {}
            Value::Bool(_) | Value::Number(_) => object.value = json.to_string(),
        }
        object
    }
}
