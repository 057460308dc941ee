//! Limits on a GraphQL document, checked before the library sees it: its own come too late to stop a stack
//! overflow in its parser, or fragments that double at each step.

use std::collections::HashMap;

use async_graphql::parser::types::{ExecutableDocument, Field, Selection, SelectionSet};
use async_graphql::{Name, Pos, ServerError};
use async_graphql_value::Value;

use crate::Limits;
use crate::call::error;

fn refuse(message: String, at: Pos) -> ServerError {
    error("LIMIT_EXCEEDED", message).into_server_error(at)
}

fn too_deep(limits: &Limits, at: Pos) -> ServerError {
    refuse(format!("the document nests deeper than {} levels", limits.document_depth), at)
}

pub fn parse(text: &str, limits: &Limits) -> Result<ExecutableDocument, ServerError> {
    if text.len() > limits.document_bytes {
        let message = format!(
            "the document has {} bytes, but the limit is {}; pass large inputs as variables",
            text.len(),
            limits.document_bytes
        );
        return Err(refuse(message, Pos { line: 1, column: 1 }));
    }
    if let Some(offset) = deeper_than(text.as_bytes(), limits.document_depth) {
        let before = &text[..offset];
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        return Err(too_deep(limits, Pos { line: before.matches('\n').count() + 1, column }));
    }
    let document = async_graphql::parser::parse_query(text).map_err(|failure| ServerError {
        locations: failure.positions().collect(),
        ..error("GRAPHQL_PARSE_FAILED", failure.to_string()).into_server_error(Pos::default())
    })?;
    let mut expansion = Expansion { document: &document, limits, fragments: HashMap::new() };
    // One that no operation uses may contain itself too.
    for (name, fragment) in &document.fragments {
        expansion.fragment(name, fragment.pos, 0)?;
    }
    let mut fields = 0;
    for (_, operation) in document.operations.iter() {
        fields += expansion.measure(&operation.node.selection_set.node, 1)?.fields;
        expansion.check_fields(fields, operation.pos)?;
    }
    Ok(document)
}

/// Where brackets first nest too deep, leaving out strings and comments.
fn deeper_than(text: &[u8], most: usize) -> Option<usize> {
    let mut at = 0;
    let mut depth = 0usize;
    let skip = |from: usize, end: &[u8], escape: &[u8]| {
        let mut at = from;
        while at < text.len() && !text[at..].starts_with(end) {
            at += if text[at..].starts_with(escape) { escape.len().max(2) } else { 1 };
        }
        // The parser would take an unclosed block string for shorter ones, so it hides nothing.
        (at < text.len()).then_some(at + end.len())
    };
    while let Some(byte) = text.get(at) {
        at = match byte {
            b'#' => text[at..].iter().position(|byte| matches!(byte, b'\n' | b'\r')).map_or(text.len(), |end| at + end),
            b'"' if text[at..].starts_with(b"\"\"\"") => match skip(at + 3, b"\"\"\"", b"\\\"\"\"") {
                Some(end) => end,
                None => {
                    return (text[at..].iter().filter(|byte| b"{[(".contains(byte)).count() + depth > most)
                        .then_some(at);
                }
            },
            b'"' => skip(at + 1, b"\"", b"\\")?,
            b'{' | b'[' | b'(' if depth == most => return Some(at),
            _ => {
                depth = (depth + usize::from(b"{[(".contains(byte))).saturating_sub(usize::from(b"}])".contains(byte)));
                at + 1
            }
        };
    }
    None
}

#[derive(Clone, Copy, Default)]
struct Size {
    fields: usize,
    depth: usize,
    /// Roughly how many values it would give, were it a part of introspection.
    values: usize,
    /// The same, of the parts of it that are.
    introspected: usize,
}

/// Introspection's lists are not paged, and the library resolves them without counting. The usual query for the whole
/// schema comes to a fifth of this.
const MAX_INTROSPECTED: usize = 5_000_000;

impl Size {
    fn under_field(self, field: &Field) -> Self {
        let name = field.name.node.as_str();
        let items = match name {
            "types" => 256,
            "fields" => 16,
            "args" | "directives" | "enumValues" | "inputFields" | "interfaces" | "possibleTypes" => 4,
            _ => 1,
        };
        let values = self.values.saturating_mul(items).saturating_add(1);
        let introspected = if matches!(name, "__schema" | "__type") { values } else { self.introspected };
        let written: usize = field.arguments.iter().map(|(_, value)| weight(&value.node)).sum();
        Self { fields: self.fields + 1 + written / VALUES_PER_FIELD, values, introspected, ..self }
    }
}

/// An argument is copied for each use of its fragment, so a long one counts as several fields.
const VALUES_PER_FIELD: usize = 32;

fn weight(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len() / 32,
        Value::List(items) => items.iter().map(weight).sum(),
        Value::Object(members) => members.values().map(weight).sum(),
        _ => 0,
    }
}

/// Measures what a document would expand to, visiting each fragment once.
struct Expansion<'a> {
    document: &'a ExecutableDocument,
    limits: &'a Limits,
    /// None while a fragment is being measured.
    fragments: HashMap<&'a Name, Option<Size>>,
}

impl<'a> Expansion<'a> {
    fn check_fields(&self, fields: usize, at: Pos) -> Result<(), ServerError> {
        if fields > self.limits.document_fields {
            return Err(refuse(
                format!(
                    "the document has more than {} fields once its fragments are expanded",
                    self.limits.document_fields
                ),
                at,
            ));
        }
        Ok(())
    }

    fn fragment(&mut self, name: &'a Name, at: Pos, level: usize) -> Result<Size, ServerError> {
        match (self.fragments.get(name), self.document.fragments.get(name)) {
            (Some(Some(size)), _) => Ok(*size),
            (Some(None), _) => {
                Err(error("GRAPHQL_VALIDATION_FAILED", format!("the fragment `{name}` contains itself"))
                    .into_server_error(at))
            }
            // Validation will say that it is unknown.
            (None, None) => Ok(Size { fields: 1, ..Size::default() }),
            (None, Some(fragment)) => {
                self.fragments.insert(name, None);
                let size = self.measure(&fragment.node.selection_set.node, level + 1)?;
                self.fragments.insert(name, Some(size));
                Ok(size)
            }
        }
    }

    fn measure(&mut self, selections: &'a SelectionSet, level: usize) -> Result<Size, ServerError> {
        let mut total = Size::default();
        for selection in &selections.items {
            if level > self.limits.document_depth {
                return Err(too_deep(self.limits, selection.pos));
            }
            let inner = match &selection.node {
                Selection::Field(field) => {
                    self.measure(&field.node.selection_set.node, level + 1)?.under_field(&field.node)
                }
                Selection::InlineFragment(inline) => self.measure(&inline.node.selection_set.node, level + 1)?,
                Selection::FragmentSpread(spread) => {
                    self.fragment(&spread.node.fragment_name.node, spread.pos, level)?
                }
            };
            total = Size {
                fields: total.fields + inner.fields,
                depth: total.depth.max(inner.depth + 1),
                values: total.values.saturating_add(inner.values),
                introspected: total.introspected.saturating_add(inner.introspected),
            };
            if total.introspected > MAX_INTROSPECTED {
                let message = "the introspection would be too large; ask for each type's fields once".into();
                return Err(refuse(message, selection.pos));
            }
            self.check_fields(total.fields, selection.pos)?;
            if level + inner.depth > self.limits.document_depth {
                return Err(too_deep(self.limits, selection.pos));
            }
        }
        Ok(total)
    }
}
