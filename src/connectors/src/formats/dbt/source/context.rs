//! The names that dbt gives a template.

use std::cell::{OnceCell, RefCell};

use lineage_model::quoted;
use serde_json::{Value as Json, json};

use super::macros::Found;
use super::workspace::{Node, Reference, Workspace};
use crate::support::yaml::word;
use crate::template::{Arguments, Dict, Host, List, Moment, Outcome, Renderer, Stop, Symbol, Value, has_tags, to_json};

/// These are rendered later, or by another tool.
const UNRENDERED: [&str; 12] = [
    "tests",
    "data_tests",
    "unit_tests",
    "filter",
    "vars",
    "pre-hook",
    "post-hook",
    "pre_hook",
    "post_hook",
    "on-run-start",
    "on-run-end",
    "sql_header",
];

pub struct Context<'a> {
    pub workspace: &'a Workspace<'a>,
    pub package: usize,
    pub node: Option<&'a Node>,
    /// As dbt's `execute`: false while a template is only asked for its settings and references.
    pub executes: bool,
    /// False in `dbt_project.yml` and in a profile, which are rendered before the project's own `vars` are read.
    pub sees_project_vars: bool,
    pub references: RefCell<Vec<Reference>>,
    /// What its `config` calls said.
    pub config: RefCell<Json>,
    described: OnceCell<Value>,
}

impl<'a> Context<'a> {
    pub fn of_package(workspace: &'a Workspace<'a>, package: usize) -> Self {
        Self {
            workspace,
            package,
            node: None,
            executes: false,
            sees_project_vars: true,
            references: RefCell::default(),
            config: json!({}).into(),
            described: OnceCell::new(),
        }
    }

    pub fn of_settings(workspace: &'a Workspace<'a>, package: usize) -> Self {
        Self { sees_project_vars: false, ..Self::of_package(workspace, package) }
    }

    pub fn of_node(workspace: &'a Workspace<'a>, node: &'a Node, executes: bool) -> Self {
        Self { node: Some(node), executes, ..Self::of_package(workspace, node.package) }
    }

    pub fn package_name(&self) -> &str {
        &self.workspace.packages.all[self.package].name
    }

    /// None if it cannot be rendered.
    pub fn value_of(&self, text: &str) -> Option<Json> {
        self.with_stand_ins(text).map(|(value, _)| value)
    }

    /// As `value_of`, with the lines for the text's stand-ins.
    pub fn with_stand_ins(&self, text: &str) -> Option<(Json, Vec<String>)> {
        let mut renderer = Renderer::new(self);
        let value = renderer.value_of(text).and_then(|value| renderer.library.weigh(&value).map(|()| value));
        renderer.finish(value).ok().map(|value| (to_json(&value), renderer.take_stand_ins()))
    }

    /// Renders each text in some YAML. One that fails stays as it is.
    pub fn render_yaml(&self, value: &mut Json) {
        match value {
            Json::String(text) if has_tags(text) => *value = self.value_of(text).unwrap_or(text.as_str().into()),
            Json::Array(items) => items.iter_mut().for_each(|item| self.render_yaml(item)),
            Json::Object(members) => {
                for (_, member) in
                    members.iter_mut().filter(|(key, _)| !UNRENDERED.contains(&key.trim_start_matches('+')))
                {
                    self.render_yaml(member);
                }
            }
            _ => {}
        }
    }

    /// One setting, rendered.
    pub fn word(&self, value: &Json) -> String {
        let mut value = value.clone();
        self.render_yaml(&mut value);
        word(&value).trim().to_owned()
    }

    pub fn node_value(&self) -> Option<Value> {
        self.node.map(|node| self.described.get_or_init(|| self.workspace.describe(node)).clone())
    }

    pub(super) fn find_macro(&self, name: &str) -> Found {
        let macros = &self.workspace.macros;
        match name.split_once('.') {
            Some((package, name)) => macros.in_package(package, name),
            None => macros.visible(self.package_name(), name),
        }
    }

    fn target(&self, key: &str) -> Option<Value> {
        let target = &self.workspace.target;
        Some(match key {
            "name" | "target_name" => target.name.as_str().into(),
            "type" => target.adapter.as_str().into(),
            "database" | "dbname" | "project" | "catalog" => Some(&target.database).filter(|it| !it.is_empty()).into(),
            "schema" | "dataset" => target.schema.as_str().into(),
            "profile_name" => word(&self.workspace.packages.root().settings["profile"]).into(),
            "threads" => 1.into(),
            "get" => return None,
            _ => {
                let name = format!("target.{key}");
                self.workspace.unknown(&name, format!("{} is not read from the profile", quoted(&name)))
            }
        })
    }
}

impl Host for Context<'_> {
    fn lookup(&self, name: &str) -> Option<Value> {
        if let Some(found) = self.find_macro(name) {
            // Calling it then says what is wrong with it.
            return Some(found.unwrap_or_else(|_| Symbol::named(name)));
        }
        let relation = self.node.map(|node| &node.relation);
        Some(match name {
            "execute" => self.executes.into(),
            "this" => Value::from_object(relation?.clone()),
            "model" => self.node_value()?,
            "database" => relation?.parts[0].as_str().into(),
            "schema" => relation?.parts[1].as_str().into(),
            "graph" if self.executes => self.workspace.graph(),
            "project_name" => self.workspace.packages.root().name.as_str().into(),
            "dbt_version" => "1.10.0".into(),
            "invocation_id" | "thread_id" => "00000000-0000-0000-0000-000000000000".into(),
            "run_started_at" | "modules.datetime" | "modules.pytz" => Moment::any(),
            "flags.WHICH" => "run".into(),
            "flags.FULL_REFRESH" | "flags.STORE_FAILURES" | "flags.EMPTY" => false.into(),
            "modules.re.I" | "modules.re.IGNORECASE" => 2.into(),
            "invocation_args_dict" | "dbt_metadata_envs" => Dict::empty(),
            "results" | "schemas" | "database_schemas" | "selected_resources" => List::of([""; 0]),
            "ref" | "source" | "var" | "env_var" | "config" | "target" | "adapter" | "exceptions" | "api" | "flags"
            | "modules" | "modules.re" | "modules.itertools" | "builtins" | "context" | "return" | "is_incremental"
            | "run_query" | "api.Relation" | "api.Column" => Symbol::named(name),
            _ if self.workspace.macros.has_package(name) => Symbol::named(name),
            _ => match name.split_once('.')? {
                ("target", key) => self.target(key)?,
                ("context", name) => self.lookup(name)?,
                _ => return None,
            },
        })
    }

    fn call(&self, renderer: &mut Renderer<'_>, name: &str, arguments: Arguments) -> Outcome {
        if let Some(Err(why)) = self.find_macro(name) {
            return self.recover(name, &why).ok_or(Stop::Error(why));
        }
        let name = name.strip_prefix("builtins.").or(name.strip_prefix("dbt.")).unwrap_or(name);
        if let Some(outcome) = self.call_function(renderer, name, &arguments) {
            return outcome;
        }
        match self.workspace.macros.anywhere(name) {
            Some(found) => renderer.call(&found.map_err(Stop::Error)?, arguments),
            None => Ok(self.missing_macro(name)),
        }
    }

    fn stands_in(&self, name: &str) -> bool {
        name == "env_var"
    }

    fn recover(&self, macro_name: &str, why: &str) -> Option<Value> {
        Some(self.workspace.unknown(macro_name, format!("the macro {} failed: {why}", quoted(macro_name))))
    }
}
