//! Reading other tools' JSON, whose keys come and go between versions.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// A file that is one JSON document. For one of many records, there is `JsonStream`.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    // DOS tools end a file with Ctrl-Z.
    let text = text.trim_end_matches(|c: char| c == '\u{1a}' || c.is_whitespace());
    serde_json::from_str(text).map_err(|error| explain(&error, text))
}

/// What is wrong with the text.
pub fn explain(error: &serde_json::Error, text: &str) -> String {
    match error.is_eof() {
        true if text.is_empty() => "it is empty".into(),
        true => format!("it is cut short at line {}", error.line()),
        false if error.is_syntax() => format!("it is not JSON: {error}"),
        false => format!("it cannot be read: {error}"),
    }
}

/// A string that is not blank.
pub fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.trim().is_empty())
}

/// A list's items, or a lone value as the only one.
pub fn members(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

/// JSON that may be written inside a string. Null if it is not JSON.
pub fn embedded(value: &Value) -> Value {
    value.as_str().map_or_else(|| value.clone(), |text| serde_json::from_str(text).unwrap_or_default())
}

/// An id, be it written as a string or as a number.
pub fn id(value: &Value) -> Option<String> {
    text(value).map(String::from).or_else(|| value.as_number().map(ToString::to_string))
}
