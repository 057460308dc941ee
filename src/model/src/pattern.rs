//! Patterns over names: `*` matches within a part, and a final `*` matches the rest.

use serde::{Deserialize, Deserializer};

use super::{AssetName, Parts, fold, into_set, quoted, split_parts, usual_catalog, whole_of};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    catalog: String,
    schema: String,
    object: String,
    /// Set where the pattern names columns, not whole assets.
    column: Option<String>,
    /// A `*` in the object stands for itself, as in the name of a family of shards.
    is_literal: bool,
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let invalid = |why: &str| format!("{} is not a pattern: {why}", quoted(text));
        let mut parts = split_parts(text.trim()).map_err(|why| invalid(&why))?;
        if parts.iter().any(|part| part.is_empty()) {
            return Err(invalid("a part is empty"));
        }
        if parts.len() < 3 && !parts[parts.len() - 1].ends_with('*') {
            return Err(invalid("it needs three parts, or a final `*` for the rest, as in `shop.raw.*`"));
        }
        parts.resize(parts.len().max(3), "*".into());
        let column = (parts.len() > 3).then(|| parts[3..].join("."));
        Ok(Self {
            catalog: parts[0].to_string(),
            schema: parts[1].to_string(),
            object: parts[2].to_string(),
            column,
            is_literal: false,
        })
    }

    /// Its first parts, as far as they match only themselves.
    pub fn literal_parts(&self) -> Vec<&str> {
        [&self.catalog, &self.schema, &self.object]
            .into_iter()
            .map(String::as_str)
            .take_while(|part| !part.contains(['*', '@']))
            .collect()
    }

    /// The same pattern in the spelling that the graph gives such names, if that differs.
    pub fn respelled(&self) -> Option<Self> {
        let name = crate::naming::respelled(&AssetName::new(&self.catalog, &self.schema, &self.object).ok()?)?;
        let Parts { catalog, schema, object, .. } = name.parts();
        Some(Self { catalog: catalog.into(), schema: schema.into(), object: object.into(), ..self.clone() })
    }

    /// The assets that the shards and partitions which it names are folded into: `hr` for `hr/*`.
    pub fn wholes(&self) -> Vec<Self> {
        const PARTS: [&str; 7] = ["*", "", "01", "0101", "2025/01/01", "dt=1", "part-0000.parquet"];
        if self.object.starts_with('*') {
            return Vec::new();
        }
        // The catalog decides whether an object is a path.
        let catalogs = if self.catalog.contains('*') { vec!["s3", "db"] } else { vec![self.catalog.as_str()] };
        let examples = catalogs.into_iter().flat_map(|catalog| {
            let objects = PARTS.map(|part| {
                self.object.strip_suffix('*').map_or(self.object.clone(), |start| format!("{start}{part}"))
            });
            objects.map(|object| AssetName::new(catalog, &self.schema, &object).ok())
        });
        let objects = examples.flatten().filter_map(|example| Some(whole_of(&example)?.parts().object.into_owned()));
        // A star before the last still stands for anything.
        let is_literal = !self.object.trim_end_matches('*').contains('*');
        into_set(objects).into_iter().map(|object| Self { object, is_literal, ..self.clone() }).collect()
    }

    pub fn names_columns(&self) -> bool {
        self.column.is_some()
    }

    pub fn matches_everything(&self) -> bool {
        self.catalog == "*" && self.schema == "*" && self.takes_whole_schemas()
    }

    /// Whether `matches_schema` alone decides, for every asset and column.
    pub fn takes_whole_schemas(&self) -> bool {
        self.object == "*" && self.column.is_none()
    }

    pub fn matches_schema(&self, catalog: &str, schema: &str, with_case: bool) -> bool {
        let is_synonym = || usual_catalog(&self.catalog).eq_ignore_ascii_case(usual_catalog(catalog));
        (glob(&self.catalog, catalog, false) || is_synonym()) && glob(&self.schema, schema, with_case)
    }

    /// Compares the first three parts. A model's name matches all its versions, and `churn@3` that one.
    pub fn matches_asset(&self, name: &Parts<'_>, with_case: bool) -> bool {
        let as_version = |version| glob(&self.object, &format!("{}@{version}", name.object), with_case);
        self.matches_schema(&name.catalog, &name.schema, with_case)
            && (!self.is_literal || fold(&self.object) == fold(&name.object))
            && (glob(&self.object, &name.object, with_case) || name.version.as_ref().is_some_and(as_version))
    }

    /// Compares what follows the third part. A struct's name matches its fields.
    pub fn matches_column(&self, column: &str) -> bool {
        self.column.as_ref().is_none_or(|pattern| {
            glob(pattern, column, false)
                || column.match_indices('.').any(|(dot, _)| glob(pattern, &column[..dot], false))
        })
    }
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

/// Matches in one pass: each piece between stars is taken at its first place.
pub fn glob(pattern: &str, text: &str, with_case: bool) -> bool {
    if pattern == "*" {
        return true;
    }
    if !with_case {
        return glob(&fold(pattern), &fold(text), true);
    }
    let Some((first, others)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = others.rsplit_once('*').unwrap_or(("", others));
    let Some(inner) = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last)) else { return false };
    middle.split('*').try_fold(inner, |rest, piece| rest.find(piece).map(|at| &rest[at + piece.len()..])).is_some()
}
