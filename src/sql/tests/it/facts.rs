//! A result of the batch protocol in the words of the fixtures.

use std::collections::BTreeSet;

use serde_json::Value;

pub type Facts = BTreeSet<String>;

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// `table.column`, or whichever of the two there is.
pub fn name(of: &Value) -> String {
    [of, &of["table"], &of["column"]].iter().filter_map(|part| part.as_str()).collect::<Vec<_>>().join(".")
}

pub fn edges(targets: &Value) -> impl Iterator<Item = (&Value, &Value)> {
    items(targets).flat_map(|target| items(&target["sources"]).map(move |source| (target, source)))
}

fn how(target: &str, source: &Value) -> String {
    let expression = source["expression"].as_str().map(|text| format!(": {text}")).unwrap_or_default();
    format!("{target} <- {}: {}{expression}", name(source), name(&source["transform"]))
}

fn effect(effect: &Value) -> String {
    if effect["dropped"] == true {
        return format!("dropped {}", name(effect));
    }
    if effect["may_be_dropped"] == true {
        return format!("maybe dropped {}", name(effect));
    }
    let columns = items(&effect["columns"]).map(|it| items(it).filter_map(Value::as_str).collect::<Vec<_>>().join(" "));
    let columns = if effect["columns"].is_null() { "?".to_owned() } else { columns.collect::<Vec<_>>().join(", ") };
    format!("{} {}({columns})", effect["kind"].as_str().unwrap_or("altered"), name(effect))
}

/// A result in the words of the cases.
pub fn facts(result: &Value) -> [(&'static str, Facts); 11] {
    let names = |key: &str| items(&result[key]).map(name);
    let edge = |(target, source): (&Value, &Value)| {
        format!("{} <- {}{}", name(target), if source["kind"] == "indirect" { "~" } else { "" }, name(source))
    };
    let column_hows = edges(&result["columns"]).map(|(target, source)| how(&name(target), source));
    [
        ("in", names("inputs").collect()),
        ("out", names("outputs").collect()),
        ("columns", Facts::from([names("columns").collect::<Vec<_>>().join(", ")])),
        ("edge", edges(&result["columns"]).map(edge).collect()),
        ("rows", edges(&result["rows"]).map(|(_, source)| name(source)).collect()),
        ("how", column_hows.chain(edges(&result["rows"]).map(|(_, source)| how("rows", source))).collect()),
        (
            "type",
            items(&result["columns"]).filter_map(|it| Some(format!("{} {}", name(it), it["type"].as_str()?))).collect(),
        ),
        ("uses", names("uses").collect()),
        ("order", names("order_uses").collect()),
        ("effect", items(&result["effects"]).map(effect).collect()),
        (
            "diagnostic",
            items(&result["diagnostics"]).map(|it| format!("{} {}", name(&it["code"]), it["line"])).collect(),
        ),
    ]
}
