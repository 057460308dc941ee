//! Reading other tools' YAML.

use serde_json::Value;
use serde_saphyr::DuplicateKeyPolicy;

/// As Python's readers take it: of two equal keys the later counts. To the tools, `y` and `n` are names.
pub fn parse(text: &str) -> Result<Value, String> {
    let mut budget = serde_saphyr::Budget::default();
    // One anchor may rightly stand in a thousand columns, and a project's schema file may be very long.
    budget.enforce_alias_anchor_ratio = false;
    budget.max_nodes = 2_000_000;
    budget.max_events = 4_000_000;
    let options = serde_saphyr::options! {
        strict_booleans: true,
        strict_indentation: false,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        budget: Some(budget),
    };
    // A snippet in a message could show a password.
    serde_saphyr::from_str_with_options(text.trim_end_matches('\u{1a}'), options)
        .map_err(|error| format!("it is not YAML: {}", error.without_snippet()))
}

/// A string, or a number that was not put in quotes. Empty for anything else.
pub fn word(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(_) | Value::Bool(_) => value.to_string(),
        _ => String::new(),
    }
}

/// One word or a list of them.
pub fn words(value: &Value) -> Vec<String> {
    super::json::members(value).iter().map(word).filter(|word| !word.is_empty()).collect()
}
