//! SQL files as templates: the user's variables, Airflow's dates, and the files around them.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock};

use lineage_model::quoted;
use regex::Regex;

use super::{
    Arguments, Failure, Host, Moment, Outcome, Rendered, Renderer, Symbol, Template, Text, Unknown, Value, from_json,
    has_tags, render_all,
};
use crate::input::Input;

/// A variable as the command line spells it: JSON, `True` or `False`, or else text.
pub fn variable_value(text: &str) -> Value {
    match (text, serde_json::from_str::<serde_json::Value>(text)) {
        ("True" | "False", _) => Value::from(text == "True"),
        // `1.10` is a version, and would not print as it was given.
        (_, Ok(json)) if json.is_array() || json.is_object() || json.is_boolean() || json.is_i64() => from_json(&json),
        _ => text.into(),
    }
}

/// None for a template that is not found.
type Loaded = Option<Result<Arc<Template>, Failure>>;

pub struct ScriptHost<'a> {
    /// By their whole names, such as `params.schema`. They count first.
    variables: &'a BTreeMap<String, String>,
    /// What the caller knows of others, likewise.
    pub known: HashMap<String, Value>,
    /// Finds a template that another names.
    find: &'a dyn Fn(&str) -> Option<Input>,
    loaded: RefCell<HashMap<String, Loaded>>,
}

impl<'a> ScriptHost<'a> {
    pub fn new(variables: &'a BTreeMap<String, String>, find: &'a dyn Fn(&str) -> Option<Input>) -> Self {
        Self { variables, known: HashMap::new(), find, loaded: RefCell::default() }
    }

    /// A text that only looks like a template, as `'{{1,2},{3,4}}'` does, stays as it is.
    pub fn render(&self, text: String, first_line: u32) -> Result<Rendered, Failure> {
        static TAG: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\{%-?\s*(if|for|set|macro|include|import|from|extends|call|with)\s").expect("it is valid")
        });
        let as_written = |text| Rendered { texts: vec![Text::as_written(text, first_line)], ..Rendered::default() };
        if !has_tags(&text) {
            return Ok(as_written(text));
        }
        let mut rendered = match Template::parse(&text, first_line) {
            Ok(template) => render_all(&template, self)?,
            Err(failure) => {
                let is_meant = TAG.is_match(&text);
                let mut rendered = as_written(text);
                if is_meant {
                    rendered.add_gap(failure.line, format!("{failure}, so it is read as it stands"));
                }
                return Ok(rendered);
            }
        };
        for doubt in rendered.doubts.clone().iter().filter(|doubt| doubt.is_incomplete) {
            let name = quoted(&doubt.name);
            let message = match self.loaded.borrow().get(&doubt.name) {
                Some(None) => format!("the template {name} is not found"),
                _ => format!("the SQL depends on {name}, which has no value; give it with --var"),
            };
            rendered.add_gap(doubt.line, message);
        }
        Ok(rendered)
    }
}

impl Host for ScriptHost<'_> {
    fn lookup(&self, name: &str) -> Option<Value> {
        let given = self.variables.get(name).map(|text| variable_value(text));
        let known = given.or_else(|| self.known.get(name).cloned()).or_else(|| date(name));
        Some(known.unwrap_or_else(|| Unknown::variable(name)))
    }

    fn call(&self, _: &mut Renderer<'_>, name: &str, arguments: Arguments) -> Outcome {
        let first = arguments.at(0);
        Ok(match (name, name.strip_suffix(".get").zip(first.as_str())) {
            ("macros.ds_add", _) => Moment::DATE.into(),
            ("macros.ds_format", _) => Moment::formatted(arguments.at(2).as_str().unwrap_or("%F")).into(),
            // As in `params.get("schema", "mart")`.
            (_, Some((owner, key))) => {
                let value = self.lookup(&format!("{owner}.{key}")).unwrap_or_default();
                arguments.optional(1, "default").filter(|_| Unknown::of(&value).is_some()).unwrap_or(value)
            }
            _ => Unknown::result(name),
        })
    }

    fn stands_in(&self, name: &str) -> bool {
        date(name).is_some()
    }

    fn load(&self, name: &str) -> Loaded {
        let read = || {
            let text = (self.find)(name)?.read_text(|_| ());
            let text = text.map_err(|error| Failure { line: 1, message: error.to_string() });
            Some(text.and_then(|text| Template::parse(&text, 1).map(Arc::new)))
        };
        self.loaded.borrow_mut().entry(name.into()).or_insert_with(read).clone()
    }
}

/// The stand-ins for the dates of an Airflow run.
fn date(name: &str) -> Option<Value> {
    let day = ["prev_", "next_", "yesterday_", "tomorrow_"].iter().find_map(|prefix| name.strip_prefix(prefix));
    Some(match day.unwrap_or(name) {
        "ds" => Moment::DATE.into(),
        "ds_nodash" => Moment::formatted("%Y%m%d").into(),
        "ts" => Moment::formatted("%FT%T+00:00").into(),
        "ts_nodash" | "ts_nodash_with_tz" => Moment::formatted("%Y%m%dT%H%M%S").into(),
        "execution_date"
        | "logical_date"
        | "data_interval_start"
        | "data_interval_end"
        | "execution_date_success"
        | "data_interval_start_success"
        | "data_interval_end_success"
        | "start_date_success"
        | "dag_run.logical_date"
        | "macros.datetime"
        | "macros.timedelta"
        | "macros.dateutil"
        | "macros.time" => Moment::any(),
        "macros.ds_add" | "macros.ds_format" => Symbol::named(name),
        _ => return None,
    })
}
