//! A node's settings, from `dbt_project.yml`, its YAML and its own `config` calls.

use serde_json::{Value, json};

use crate::support::json::members;

pub const HOOKS: [&str; 2] = ["pre-hook", "post-hook"];

/// Tags and hooks add up, `meta` is merged, and any other setting is replaced.
pub fn merge(config: &mut Value, more: &Value) {
    for (key, value) in more.as_object().into_iter().flatten() {
        set(config, key, value);
    }
}

fn set(config: &mut Value, key: &str, value: &Value) {
    let key = key.trim_start_matches('+').trim();
    let key = match key {
        "pre_hook" => HOOKS[0],
        "post_hook" => HOOKS[1],
        "project" | "catalog" => "database",
        "dataset" => "schema",
        other => other,
    };
    let own = &mut config[key];
    match (own.as_object_mut(), value.as_object()) {
        _ if key == "tags" || HOOKS.contains(&key) => *own = json!([members(own), members(value)].concat()),
        (Some(own), Some(more)) if key == "meta" => own.extend(more.clone()),
        _ => *own = value.clone(),
    }
}

/// Adds what a section such as `models:` says of the folders on the way to a node.
pub fn merge_folders(config: &mut Value, section: &Value, fqn: &[String]) {
    let mut level = section;
    for next in fqn.iter().map(Some).chain([None]) {
        let Some(entries) = level.as_object() else { break };
        // A name with nothing under it is a folder's.
        let is_setting = |key: &str, value: &Value| key.starts_with('+') || !(value.is_object() || value.is_null());
        for (key, value) in entries.iter().filter(|(key, value)| is_setting(key, value)) {
            set(config, key, value);
        }
        level = next.map_or(&Value::Null, |name| &level[name]);
    }
}

pub fn is_enabled(config: &Value) -> bool {
    let enabled = &config["enabled"];
    *enabled != false && !enabled.as_str().is_some_and(|word| ["false", "no"].contains(&&*word.trim().to_lowercase()))
}
