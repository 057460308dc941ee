//! The first rendering: which models, seeds and snapshots there are, their settings, their names and their references.

use std::sync::LazyLock;

use anyhow::bail;
use lineage_model::quoted;
use regex::Regex;
use serde_json::{Value as Json, json};

use super::blocks::{blocks, calls};
use super::config;
use super::context::Context;
use super::package::{File, Folder};
use super::properties::{Properties, own_settings};
use super::relation::part_of;
use super::workspace::{Node, Workspace};
use crate::support::json::members;
use crate::support::yaml::word;
use crate::template::{Arguments, Failure, Host, Renderer, Template, from_json, placeholders};

/// One package's settings, rendered.
pub struct Scope<'a> {
    pub package: usize,
    /// Its `dbt_project.yml`, and the project's.
    pub own: &'a Json,
    pub root: &'a Json,
}

impl Scope<'_> {
    /// `stated` lies between the package's own folder settings and the project's.
    pub fn config(&self, section: &str, fqn: &[String], stated: &[&Json]) -> Json {
        let mut config = json!({ "enabled": true, "tags": [], "meta": {} });
        config::merge_folders(&mut config, &self.own[section], fqn);
        for more in stated {
            config::merge(&mut config, more);
        }
        if self.package != 0 {
            config::merge_folders(&mut config, &self.root[section], fqn);
        }
        config
    }
}

impl Workspace<'_> {
    pub fn parse(&mut self) {
        self.report.get_mut().lost.clear();
        let settings = (0..self.packages.all.len()).map(|package| {
            let mut settings = self.packages.all[package].settings.clone();
            Context::of_settings(self, package).render_yaml(&mut settings);
            settings
        });
        let settings: Vec<_> = settings.collect();
        let properties = Properties::load(self);
        let mut nodes = Vec::new();
        for (package, own) in settings.iter().enumerate() {
            let scope = Scope { package, own, root: &settings[0] };
            let found = self.in_files(package, &properties);
            let total = found.len();
            for (done, node) in found.into_iter().enumerate() {
                nodes.push(self.configured(node, &scope));
                self.progress.worked("models parsed", done + 1, total);
            }
            nodes.extend(self.operations(&scope));
            nodes.extend(self.declared(&scope, &properties));
        }
        nodes.retain(|node| config::is_enabled(&node.config));
        super::metrics::link(&mut nodes);
        self.set_nodes(nodes);
    }

    fn in_files(&self, package: usize, properties: &Properties<'_>) -> Vec<Node> {
        let own = &self.packages.all[package];
        let mut nodes = Vec::new();
        let new = |kind, file: &File, parts: Vec<String>| {
            let mut node = self.new_node(kind, package, parts.last().map_or("", String::as_str), &file.input);
            node.fqn.splice(1.., parts);
            properties.describe(&mut node);
            node
        };
        for file in own.files_in(Folder::MODELS, &["sql", "py"]) {
            let mut node = new("model", file, file.parts());
            match file.input.read_text(|_| ()) {
                Ok(text) if node.is_python() => node.code = text,
                Ok(text) => node.set_code(text, 1),
                Err(error) => node.template = Some(Err(Failure { line: 1, message: error.to_string() })),
            }
            nodes.push(node);
        }
        nodes.extend(own.files_in(Folder::SEEDS, &["csv"]).into_iter().map(|file| new("seed", file, file.parts())));
        for file in own.files_in(Folder::SNAPSHOTS, &["sql"]) {
            let lose =
                |error: std::io::Error| self.report.borrow_mut().lost.push((file.input.shown(), error.to_string()));
            for block in blocks(&file.input.read_text(|_| ()).map_err(lose).unwrap_or_default(), "snapshot") {
                let mut node = new("snapshot", file, [file.parts(), vec![block.name.into()]].concat());
                node.set_code(block.body.into(), block.body_line());
                nodes.push(node);
            }
        }
        for (file, entry) in properties.entries(package, "snapshots").filter(|(_, it)| it["relation"].is_string()) {
            let mut parts = file.parts();
            parts.splice(parts.len() - 1.., [word(&entry["name"])]);
            let mut node = new("snapshot", file, parts);
            node.set_code(format!("select * from {{{{ {} }}}}", word(&entry["relation"])), 1);
            nodes.push(node);
        }
        nodes
    }

    /// With its settings, its references and its name in the warehouse.
    fn configured(&self, mut node: Node, scope: &Scope<'_>) -> Node {
        let section = format!("{}s", node.kind);
        let usual = if node.kind == "model" { "view" } else { node.kind };
        let stated = own_settings(&node.properties);
        node.config = scope.config(&section, &node.fqn, &[&stated, &node.properties["config"]]);
        let context = Context::of_node(self, &node, false);
        let is_rendered = match &node.template {
            Some(Ok(template)) => Renderer::new(&context).render(template).is_ok(),
            _ => false,
        };
        if !is_rendered {
            // Only its own code makes a Python model anything but a table.
            context.config.replace(if node.is_python() { json!({ "materialized": "table" }) } else { json!({}) });
            for call in literal_calls(&node) {
                context.value_of(&format!("{{{{ {call} }}}}"));
            }
        }
        let (references, called) = (context.references.into_inner(), context.config.into_inner());
        node.references = references;
        node.config = scope.config(&section, &node.fqn, &[&stated, &node.properties["config"], &called]);
        if node.config["materialized"].is_null() {
            node.config["materialized"] = usual.into();
        }
        if config::is_enabled(&node.config) {
            self.place(&mut node);
        }
        node
    }

    /// Names it by the project's own rules, or else by dbt's.
    pub fn place(&self, node: &mut Node) {
        for (place, part) in ["database", "schema", "alias"].into_iter().enumerate() {
            let context = Context::of_node(self, node, false);
            let name = format!("generate_{part}_name");
            let mut renderer = Renderer::new(&context);
            let arguments = Arguments::of([from_json(&node.config[part]), context.node_value().unwrap_or_default()]);
            let rule = context.lookup(&name).unwrap_or_default();
            let outcome = renderer.call(&rule, arguments);
            let outcome = outcome.and_then(|value| renderer.library.weigh(&value).map(|()| value));
            let value = renderer.finish(outcome).unwrap_or_else(|failure| self.unknown(&name, failure.to_string()));
            let fixed = word(&node.config[format!("target_{part}")]);
            let generated = part_of(&value);
            node.relation.parts[place] = if node.kind == "snapshot" && !fixed.is_empty() { fixed } else { generated };
        }
        if node.is_ephemeral() {
            node.relation.stand_in = Some(format!("__dbt__cte__{}", node.relation.parts[2]));
            node.relation.is_cte = true;
        }
    }

    /// With no model's name known, nothing tells which environment this is.
    pub fn check_names(&self) -> anyhow::Result<()> {
        let built = self.nodes.iter().filter(|node| node.holds_data() && node.kind != "source");
        let unknown = built.map(|node| node.relation.parts.iter().find_map(|part| Some(placeholders(part).next()?.1)));
        match unknown.collect::<Option<Vec<_>>>().as_deref() {
            Some([name, ..]) => {
                bail!("no model's name is known: {}", self.reason(name).unwrap_or_else(|| quoted(name)))
            }
            _ => Ok(()),
        }
    }

    fn operations(&self, scope: &Scope<'_>) -> Vec<Node> {
        let package = &self.packages.all[scope.package];
        let mut nodes = Vec::new();
        for phase in ["on-run-start", "on-run-end"] {
            for (place, hook) in members(&scope.own[phase]).iter().enumerate() {
                let name = format!("{}-{phase}-{place}", package.name);
                let mut node = self.new_node("operation", scope.package, &name, &package.project_file);
                node.code = word(hook.get("sql").unwrap_or(hook));
                nodes.push(node);
            }
        }
        nodes
    }
}

impl Node {
    fn set_code(&mut self, code: String, first_line: u32) {
        self.template = Some(Template::parse(&code, first_line));
        self.code = code;
    }
}

/// The calls of `ref`, `source` and `config` in what cannot be rendered: a Python model, or a faulty template.
fn literal_calls(node: &Node) -> Vec<&str> {
    static IN_PYTHON: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"#.*|\bdbt\.(ref|source|config)\s*\(").expect("it is valid"));
    static IN_JINJA: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)\{#.*?#\}|\b(ref|source|config)\s*\(").expect("it is valid"));
    calls(&node.code, if node.is_python() { &IN_PYTHON } else { &IN_JINJA })
}
