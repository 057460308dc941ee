//! Secrets in JSON, where a name and its value are separate texts.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::strength::{Strength, is_aspect};
use super::values::{is_ordinary, is_placeholder, looks_random};
use super::{MASK, TextKind, find_secrets, redact};

/// A smaller number under a secret's name is a flag or a count.
const MIN_DIGITS: usize = 4;

/// The nearest secret's name that a value stands under or beside.
type Holder<'a> = Option<(&'a str, Strength)>;

/// Masks each secret in its strings, and each value that a secret's name stands above or beside.
pub fn redact_json(value: &mut Value) {
    visit(value, None);
}

fn holder(name: &str) -> Holder<'_> {
    let of_plural = || {
        let singular = name.strip_suffix(['s', 'S'])?;
        let strength = Strength::of(singular)?;
        Some((singular, if singular.eq_ignore_ascii_case("token") { Strength::Possible } else { strength }))
    };
    let found = Strength::of(name).map(|strength| (name, strength)).or_else(of_plural);
    found.filter(|(_, strength)| *strength > Strength::Parameter)
}

fn visit(value: &mut Value, above: Holder<'_>) {
    let is_secret = |text: &str| {
        above.is_some_and(|(name, strength)| strength.admits(name, text)) && !is_placeholder(text) && !is_ordinary(text)
    };
    match value {
        Value::String(text) => *text = if is_secret(text) { MASK.into() } else { redact(text).into_owned() },
        Value::Number(number) if above.is_some() => {
            let digits = number.to_string();
            if digits.len() >= MIN_DIGITS && is_secret(&digits) {
                *value = MASK.into();
            }
        }
        Value::Array(items) => {
            mask_arguments(items);
            // Two words may as well be the names of two columns.
            if let [Value::String(name), second @ Value::String(_)] = &mut items[..]
                && (is_header(name) || second.as_str().is_some_and(looks_random))
            {
                visit_member(name, second, None);
            }
            for item in items {
                visit(item, above);
            }
        }
        Value::Object(members) => visit_object(members, above),
        _ => {}
    }
}

fn visit_object(members: &mut Map<String, Value>, above: Holder<'_>) {
    let is_label = |key: &str| key.eq_ignore_ascii_case("name") || key.eq_ignore_ascii_case("key");
    let label = members.iter().filter(|(key, _)| is_label(key)).find_map(|(_, label)| label.as_str()).map(String::from);
    for (name, member) in members.iter_mut() {
        let name = label.as_ref().filter(|_| name.eq_ignore_ascii_case("value")).unwrap_or(name);
        let is_about_it = name.rsplit(['_', '-']).next().is_some_and(is_aspect);
        visit_member(name, member, above.filter(|_| !is_about_it));
    }
    if members.keys().any(|name| matches!(redact(name), Cow::Owned(_))) {
        *members = std::mem::take(members).into_iter().map(|(name, value)| (redact(&name).into(), value)).collect();
    }
}

fn is_header(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.ends_with("authorization") || name.ends_with("cookie")
}

fn visit_member(name: &str, member: &mut Value, above: Holder<'_>) {
    if is_header(name) {
        let lines = if let Value::Array(lines) = member { &mut lines[..] } else { std::slice::from_mut(member) };
        for line in lines {
            let masked = line.as_str().map(|text| redact(&format!("{name}: {text}")).into_owned());
            if let Some(text) = masked.as_ref().and_then(|masked| masked.strip_prefix(name)?.strip_prefix(": ")) {
                *line = text.into();
            }
        }
    }
    let own = holder(name);
    visit(member, [own, above].into_iter().flatten().max_by_key(|(_, strength)| *strength));
}

/// A command's words, such as `["--password", "x"]`, are read as one text.
fn mask_arguments(items: &mut [Value]) {
    if !items.iter().filter_map(Value::as_str).any(|word| word.starts_with('-')) {
        return;
    }
    let mut command = String::new();
    let mut places = Vec::new();
    for item in &*items {
        let word = match item {
            Value::String(word) => word.replace(['\'', '\n'], "_"),
            Value::Number(number) => number.to_string(),
            _ => String::new(),
        };
        places.push(command.len() + 1..command.len() + 1 + word.len());
        command.extend(["'", &word, "', "]);
    }
    for secret in find_secrets(TextKind::Plain, &command) {
        let at = places.partition_point(|place| place.end <= secret.place.start);
        let Some((place, item)) = places.get(at).zip(items.get_mut(at)) else { continue };
        let kept = secret.place.start.saturating_sub(place.start);
        // A secret inside a word of its own is found there, and more exactly.
        if kept == 0 || item.as_str().is_some_and(|word| matches!(redact(word), Cow::Borrowed(_))) {
            let start = item.as_str().and_then(|word| word.get(..kept)).unwrap_or_default();
            *item = format!("{start}{MASK}").into();
        }
    }
}
