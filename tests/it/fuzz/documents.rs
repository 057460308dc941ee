//! The guard on GraphQL documents, judged by what the library's own parser makes of them.

use async_graphql::parser::types::{BaseType, ExecutableDocument, Selection, SelectionSet, Type};
use async_graphql::parser::{Positioned, parse_query};
use fastrand::Rng;
use serde_json::json;

use super::{cases, mutant};
use crate::limits::Capped;
use crate::support::*;

const MAX_DEPTH: usize = 6;
const MAX_FIELDS: usize = 25;
const PIECES: &str = "\" \" \"\"\" \\ \\\" \\\"\"\" # \n \r { } [ ] ( ) é \u{feff}";

/// Brackets and quotes that count for nothing.
fn decoy(rng: &mut Rng) -> String {
    let mut text = |pieces: &[&str]| (0..rng.usize(..9)).map(|_| pieces[rng.usize(..pieces.len())]).collect::<String>();
    let choices = [
        format!("\"{}\"", text(&["{[(", ")]}", "#", "\\\"", "\\\\", "\\u0022", "é"])),
        format!("\"\"\"{} \"\"\"", text(&["{[(", ")]}", "#", "\" ", "\\\"\"\" ", "\\ ", "\n"])),
        format!("#{}{} 1", text(&["{[(", ")]}", "\"", "\"\"\"", "\\"]), text(&["\n", "\r"]) + "\r"),
    ];
    rng.choice(choices).unwrap()
}

fn value(rng: &mut Rng) -> String {
    match rng.u8(..6) {
        0 => format!("[{} {}]", value(rng), value(rng)),
        1 => format!("{{ k: {} }}", value(rng)),
        _ => decoy(rng),
    }
}

/// It may use the fragments from `first` on.
fn selections(rng: &mut Rng, levels: usize, first: usize) -> String {
    let items = (0..rng.usize(1..4)).map(|_| match rng.u8(..8) {
        0..=2 if levels > 0 => format!("f {}", selections(rng, levels - 1, first)),
        3 if levels > 0 => format!("... {}", selections(rng, levels - 1, first)),
        4 if first < 2 => format!("...F{}", rng.usize(first..2)),
        5 => format!("f(a: {})", value(rng)),
        _ => "f".into(),
    });
    format!("{{ {} }}", items.collect::<Vec<_>>().join(" "))
}

fn document(rng: &mut Rng) -> String {
    let lists = rng.usize(..MAX_DEPTH + 1);
    let of = rng.choice(["String", "Unknown"]).unwrap();
    let variable = format!("$v: {}{of}{} = {}", "[".repeat(lists), "]".repeat(lists), value(rng));
    let [query, first, second] = [(5, 0), (2, 1), (2, 2)].map(|(levels, first)| selections(rng, levels, first));
    format!("query({variable}) {query} fragment F0 on Query {first} fragment F1 on Query {second}")
}

fn value_depth(value: &serde_json::Value) -> usize {
    let inner = value.as_array().map(|items| items.iter().collect::<Vec<_>>());
    let inner = inner.or_else(|| Some(value.as_object()?.values().collect()));
    inner.map_or(0, |inner| 1 + inner.into_iter().map(value_depth).max().unwrap_or(0))
}

fn type_depth(of: &Type) -> usize {
    if let BaseType::List(inner) = &of.base { 1 + type_depth(inner) } else { 0 }
}

/// The fields, the depth once fragments are expanded, and the depth of brackets; by plain recursion.
fn measure(document: &ExecutableDocument, set: &Positioned<SelectionSet>) -> [usize; 3] {
    set.node.items.iter().fold([0; 3], |[fields, depth, brackets], selection| {
        let inner = match &selection.node {
            Selection::Field(field) => {
                let [fields, depth, brackets] = measure(document, &field.node.selection_set);
                let arguments = field.node.arguments.iter().map(|(_, value)| 1 + value_depth(&json!(value.node)));
                [fields + 1, depth, arguments.fold(brackets, usize::max)]
            }
            Selection::InlineFragment(inline) => measure(document, &inline.node.selection_set),
            Selection::FragmentSpread(spread) => {
                let fragment = document.fragments.get(&spread.node.fragment_name.node);
                let [fields, depth, _] = fragment.map_or([1, 0, 0], |it| measure(document, &it.node.selection_set));
                [fields, depth, 0]
            }
        };
        [fields + inner[0], depth.max(inner[1] + 1), brackets.max(inner[2] + 1)]
    })
}

fn is_past_a_limit(document: &ExecutableDocument) -> bool {
    let operations = || document.operations.iter().map(|(_, operation)| &operation.node);
    let sets =
        operations().map(|it| &it.selection_set).chain(document.fragments.values().map(|it| &it.node.selection_set));
    let mut variables = operations().flat_map(|operation| &operation.variable_definitions).map(|variable| {
        let default = variable.node.default_value.as_ref().map_or(0, |value| value_depth(&json!(value.node)));
        1 + default.max(type_depth(&variable.node.var_type.node))
    });
    variables.any(|depth| depth > MAX_DEPTH)
        || sets
            .map(|set| measure(document, set))
            .any(|[fields, depth, brackets]| fields > MAX_FIELDS || depth.max(brackets) > MAX_DEPTH)
}

fn code(server: &Server, document: &str) -> String {
    texts(&server.graphql(document, json!({})), "errors.extensions.code").remove(0)
}

#[test]
fn the_guard_refuses_exactly_the_documents_that_the_parser_finds_too_large() {
    let server = Capped::start(&format!("[limits]\ndocument_depth = {MAX_DEPTH}\ndocument_fields = {MAX_FIELDS}"));
    let mut rng = Rng::with_seed(1);
    let mut seen = [0; 3];
    for case in 0..4 * cases() {
        let text = document(&mut rng);
        let text = if case % 2 == 0 { text } else { mutant(&text, PIECES, &mut rng) };
        // No field is the schema's, so what is let through fails validation.
        let (kind, allowed): (_, &[_]) = match parse_query(&text).as_ref().map(is_past_a_limit) {
            Ok(false) => (0, &["GRAPHQL_VALIDATION_FAILED"]),
            Ok(true) => (1, &["LIMIT_EXCEEDED"]),
            Err(_) => (2, &["GRAPHQL_PARSE_FAILED", "LIMIT_EXCEEDED"]),
        };
        let code = code(&server, &text);
        assert!(allowed.contains(&&*code), "{code} for {text:?}");
        seen[kind] += 1;
    }
    assert!(seen.iter().all(|count| *count > cases() / 3), "{seen:?}");
}

#[test]
fn no_quote_or_comment_hides_deep_nesting_from_the_guard() {
    let server = Capped::start("");
    let mut rng = Rng::with_seed(2);
    // Were the parser to read this as lists, its stack would overflow and take the process with it.
    let deep = "[".repeat(40_000);
    for _ in 0..cases() {
        let [before, after] = [(); 2].map(|()| mutant(&decoy(&mut rng), PIECES, &mut rng));
        let code = code(&server, &format!("{{ f(a: [{before} {deep} {after}]) }}"));
        assert!(["GRAPHQL_PARSE_FAILED", "GRAPHQL_VALIDATION_FAILED", "LIMIT_EXCEEDED"].contains(&&*code), "{code}");
    }
}
