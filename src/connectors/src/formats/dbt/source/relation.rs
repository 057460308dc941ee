//! What `ref`, `source` and `this` give, and the columns that an adapter lists.

use std::fmt;
use std::sync::Arc;

use lineage_model::Dialect;
use lineage_model::defaults::{dialect_defaults, identifier};
use minijinja::value::{Enumerator, Object, ObjectRepr};
use minijinja::{Error, ErrorKind, State};

use crate::template::{Dict, Unknown, Value};

/// An empty part is left out.
#[derive(Clone, Debug)]
pub struct Relation {
    /// The database, the schema and the identifier.
    pub parts: [String; 3],
    pub dialect: Dialect,
    /// What it prints as instead: the CTE of an ephemeral model, or the file that DuckDB reads for a source.
    pub stand_in: Option<String>,
    pub is_cte: bool,
}

const PARTS: [&str; 3] = ["database", "schema", "identifier"];

impl Relation {
    pub fn new(parts: [String; 3], dialect: Dialect) -> Self {
        Self { parts, dialect, stand_in: None, is_cte: false }
    }

    /// The same for every spelling of one table.
    pub fn key(&self) -> [String; 3] {
        self.parts.each_ref().map(|part| part.trim_matches(['"', '`']).to_lowercase())
    }

    /// With the parts that a dictionary or some keyword arguments name.
    fn with(&self, given: &Value, part: impl Fn(&str, Value) -> String) -> Value {
        let mut changed = Self::new(self.parts.clone(), self.dialect);
        for (own, name) in changed.parts.iter_mut().zip(PARTS) {
            if let Some(value) = given.get_attr(name).ok().filter(|value| !value.is_undefined()) {
                *own = part(own, value);
            }
        }
        Value::from_object(if changed.parts == self.parts { self.clone() } else { changed })
    }
}

/// Empty for `none`.
pub fn part_of(value: &Value) -> String {
    if value.is_none() { String::new() } else { value.to_string().trim().to_owned() }
}

impl fmt::Display for Relation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(stand_in) = &self.stand_in {
            return f.write_str(stand_in);
        }
        let [database, schema, _] = &self.parts;
        let has_two_levels = database == schema && dialect_defaults(self.dialect).0.is_some();
        let parts = self.parts.iter().skip(usize::from(has_two_levels)).filter(|part| !part.is_empty());
        let parts = parts.map(|part| {
            let is_plain = part.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
            // There a name in quotes would keep its case.
            let stays_bare = is_plain && matches!(self.dialect, Dialect::Snowflake | Dialect::Oracle);
            if stays_bare { part.clone() } else { identifier(part.trim_matches(['"', '`']), self.dialect) }
        });
        f.write_str(&parts.collect::<Vec<_>>().join("."))
    }
}

impl Object for Relation {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let part = |place: usize| Value::from(Some(&self.parts[place]).filter(|part| !part.is_empty()));
        Some(match key.as_str()? {
            "database" | "project" | "catalog" => part(0),
            "schema" | "dataset" => part(1),
            "identifier" | "name" | "table" => part(2),
            "path" => Dict::of(PARTS.into_iter().zip((0..).map(part))),
            "type" => Value::from(if self.is_cte { "cte" } else { "table" }),
            "is_cte" => self.is_cte.into(),
            "is_table" => (!self.is_cte).into(),
            "is_view" => false.into(),
            "metadata" => Dict::of([("type", "Relation")]),
            _ => return None,
        })
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Str(&PARTS)
    }

    fn call_method(self: &Arc<Self>, _: &mut State<'_, '_>, name: &str, arguments: &[Value]) -> Result<Value, Error> {
        let given = arguments.last().cloned().unwrap_or_default();
        let renamed = |given: &Value| self.with(given, |_, value| part_of(&value));
        Ok(match name {
            "render" => self.to_string().into(),
            "lower" => self.to_string().to_lowercase().into(),
            "include" => self.with(&given, |own, value| if value.is_true() { own.into() } else { String::new() }),
            "without_identifier" => renamed(&Dict::of([("identifier", "")])),
            "replace_path" => renamed(&given),
            "incorporate" => renamed(&given.get_attr("path").unwrap_or_default()),
            "quote" => Value::from_dyn_object(self.clone()),
            "information_schema" => {
                let view = arguments.first().map(part_of).unwrap_or_default();
                renamed(&Dict::of([("schema", "information_schema"), ("identifier", &view)]))
            }
            _ => return Err(ErrorKind::UnknownMethod.into()),
        })
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[derive(Debug)]
pub struct Column {
    pub name: String,
    pub data_type: Option<String>,
    pub dialect: Dialect,
    /// What stands for an answer that needs the type, if that is not known.
    pub unknown: Arc<str>,
}

impl Object for Column {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        Some(match key.as_str()? {
            "name" | "column" => self.name.as_str().into(),
            "quoted" => identifier(&self.name, self.dialect).into(),
            // It mostly ends up in a cast, where any type does as well.
            "dtype" | "data_type" => self.data_type.as_deref().unwrap_or("text").into(),
            _ => return None,
        })
    }

    fn call_method(self: &Arc<Self>, _: &mut State<'_, '_>, name: &str, _: &[Value]) -> Result<Value, Error> {
        let kinds: &[&str] = match name {
            "is_string" => &["char", "text", "string"],
            "is_integer" => &["int"],
            "is_float" => &["float", "double", "real"],
            "is_numeric" => &["numeric", "decimal", "number"],
            "is_number" => &["int", "float", "double", "real", "numeric", "decimal", "number"],
            "string_size" => return Ok(256.into()),
            "can_expand_to" => return Ok(false.into()),
            _ => return Err(ErrorKind::UnknownMethod.into()),
        };
        let is_of_kind = |data_type: &String| kinds.iter().any(|kind| data_type.to_lowercase().contains(kind)).into();
        Ok(self.data_type.as_ref().map_or_else(|| Unknown::result(&self.unknown), is_of_kind))
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
