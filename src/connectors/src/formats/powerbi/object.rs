//! A model's objects, which TMDL and `model.bim` write in two ways.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;

use crate::support::bi::Place;
use crate::support::bi::syntax::{Lines, MAX_DEPTH};
use crate::support::json;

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

    /// Each object has its line in the text.
    pub fn from_json(text: &str, file: &str) -> Result<Self, String> {
        let text = text.trim_end_matches(|c: char| c == '\u{1a}' || c.is_whitespace());
        let root = serde_json::from_str(text).map_err(|error| json::explain(&error, text))?;
        JsonReader { text, lines: Lines::of(text), file: Place::new(file, 0) }.object("", root, 0)
    }
}

/// Parses one level at a time, since only unparsed JSON tells where it stands.
struct JsonReader<'a> {
    text: &'a str,
    lines: Lines,
    file: Place,
}

impl JsonReader<'_> {
    fn object(&self, kind: &str, json: &RawValue, depth: usize) -> Result<Object, String> {
        let json = json.get();
        let line = self.lines.line_at(json.as_ptr().addr() - self.text.as_ptr().addr());
        // Each level reads all below it again.
        if depth > MAX_DEPTH / 8 {
            return Err(format!("it nests more than {} levels deep at line {line}", MAX_DEPTH / 8));
        }
        let mut object = Object { kind: kind.into(), place: Place { line, ..self.file.clone() }, ..Object::default() };
        let Ok(members) = serde_json::from_str::<BTreeMap<String, &RawValue>>(json) else {
            object.value = match serde_json::from_str(json).unwrap_or_default() {
                Value::String(text) => text,
                Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\n"),
                Value::Null => String::new(),
                other => other.to_string(),
            };
            return Ok(object);
        };
        for (key, member) in members.iter().filter(|(key, _)| !matches!(key.as_str(), "annotations" | "cultures")) {
            let items = serde_json::from_str::<Vec<&RawValue>>(member.get()).ok();
            match items.filter(|items| items.iter().all(|item| item.get().starts_with('{'))) {
                Some(items) => {
                    let singular =
                        key.strip_suffix("ies").map_or_else(|| key.trim_end_matches('s').into(), |it| format!("{it}y"));
                    for item in items {
                        object.children.push(self.object(&singular, item, depth + 1)?);
                    }
                }
                None => object.children.push(self.object(key, member, depth + 1)?),
            }
        }
        object.name = object.get("name").unwrap_or_default().into();
        Ok(object)
    }
}
