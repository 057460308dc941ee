//! All that is known of a project while it is read.

use std::cell::{OnceCell, RefCell};

use lineage_model::AssetName;
use rustc_hash::FxHashMap;
use serde_json::{Value as Json, json};

use super::blocks::blocks;
use super::columns::Columns;
use super::macros::Macros;
use super::package::Packages;
use super::profile::Target;
use super::properties::own_settings;
use super::relation::Relation;
use super::{Report, config};
use crate::formats::dbt::Dbt;
use crate::input::Input;
use crate::items::TaskRef;
use crate::runner::Progress;
use crate::sink::{Output, Sink};
use crate::support::json::members;
use crate::support::yaml::word;
use crate::template::{Dict, Failure, Rendered, Template, Unknown, Value, from_json};

/// What the graph is asked while templates are rendered.
pub trait KnownGraph {
    fn columns(&self, table: &AssetName) -> anyhow::Result<Option<Columns>>;

    fn outputs(&self, tasks: &[TaskRef]) -> anyhow::Result<Vec<Option<Output>>>;
}

impl KnownGraph for RefCell<&mut dyn Sink> {
    fn columns(&self, table: &AssetName) -> anyhow::Result<Option<Columns>> {
        self.borrow_mut().find_columns(table)
    }

    fn outputs(&self, tasks: &[TaskRef]) -> anyhow::Result<Vec<Option<Output>>> {
        self.borrow_mut().find_outputs(tasks)
    }
}

pub struct Workspace<'a> {
    pub packages: &'a Packages,
    pub settings: &'a Dbt,
    pub known: &'a dyn KnownGraph,
    pub progress: &'a dyn Progress,
    pub macros: Macros,
    /// The text of each `docs` block.
    pub docs: FxHashMap<String, String>,
    pub target: Target,
    /// The enabled ones.
    pub nodes: Vec<Node>,
    by_name: FxHashMap<String, Vec<usize>>,
    by_relation: FxHashMap<[String; 3], usize>,
    /// By the key of a relation. None where no list is known.
    pub columns: RefCell<FxHashMap<[String; 3], Option<Columns>>>,
    /// Why each placeholder's value is not known, by its name in lower case.
    reasons: RefCell<FxHashMap<String, String>>,
    graph: OnceCell<Value>,
    pub report: RefCell<Report>,
}

/// A model, a seed, a snapshot, a source's table, a hook, an exposure, a metric or a group.
pub struct Node {
    pub kind: &'static str,
    pub id: String,
    pub package: usize,
    pub name: String,
    pub fqn: Vec<String>,
    pub file: Input,
    /// What its YAML says, rendered. A version's and a source's are in it too.
    pub properties: Json,
    pub config: Json,
    pub code: String,
    /// None for what is not written in Jinja.
    pub template: Option<Result<Template, Failure>>,
    pub relation: Relation,
    pub references: Vec<Reference>,
    pub parents: Vec<usize>,
    pub rendered: Option<Rendered>,
}

#[derive(Clone, PartialEq)]
pub enum Reference {
    Model {
        package: Option<String>,
        name: String,
        version: Option<String>,
    },
    Source {
        source: String,
        table: String,
    },
    /// A metric or a semantic model.
    Other {
        kind: &'static str,
        name: String,
    },
}

impl Node {
    pub fn is_ephemeral(&self) -> bool {
        self.config["materialized"] == "ephemeral"
    }

    pub fn is_python(&self) -> bool {
        self.file.has_extension(&["py"])
    }

    pub fn holds_data(&self) -> bool {
        matches!(self.kind, "model" | "seed" | "snapshot" | "source")
    }
}

impl<'a> Workspace<'a> {
    pub fn new(
        packages: &'a Packages,
        settings: &'a Dbt,
        known: &'a dyn KnownGraph,
        progress: &'a dyn Progress,
    ) -> Self {
        let mut report = Report::default();
        let mut docs = FxHashMap::default();
        // The project's own come last, and so count.
        for file in packages.all.iter().rev().flat_map(|it| &it.files).filter(|it| it.input.has_extension(&["md"])) {
            let text = file.input.read_text(|_| ()).unwrap_or_default();
            let bodies = blocks(&text, "docs").into_iter().map(|block| (block.name.into(), block.body.trim().into()));
            docs.extend(bodies);
        }
        for why in packages.all.iter().flat_map(|package| &package.left_out) {
            report.failed.push((packages.root().project_file.shown(), why.clone()));
        }
        Self {
            packages,
            settings,
            known,
            progress,
            macros: Macros::load(packages, &mut report),
            docs,
            target: Target::default(),
            nodes: Vec::new(),
            by_name: FxHashMap::default(),
            by_relation: FxHashMap::default(),
            columns: RefCell::default(),
            reasons: RefCell::default(),
            graph: OnceCell::new(),
            report: RefCell::new(report),
        }
    }

    pub fn new_node(&self, kind: &'static str, package: usize, name: &str, file: &Input) -> Node {
        let package_name = &self.packages.all[package].name;
        Node {
            kind,
            id: format!("{kind}.{package_name}.{name}"),
            package,
            name: name.into(),
            fqn: vec![package_name.clone(), name.into()],
            file: file.clone(),
            properties: json!({}),
            config: json!({}),
            code: String::new(),
            template: None,
            relation: Relation::new(
                [&self.target.database, &self.target.schema, name].map(String::from),
                self.target.dialect,
            ),
            references: Vec::new(),
            parents: Vec::new(),
            rendered: None,
        }
    }

    /// Takes the nodes, and finds what each refers to.
    pub fn set_nodes(&mut self, nodes: Vec<Node>) {
        self.nodes = nodes;
        self.by_name.clear();
        self.by_relation.clear();
        for (place, node) in self.nodes.iter().enumerate() {
            self.by_name.entry(node.name.clone()).or_default().push(place);
            // A source may be a table that the project itself builds.
            if node.holds_data() && (node.kind != "source" || !self.by_relation.contains_key(&node.relation.key())) {
                self.by_relation.insert(node.relation.key(), place);
            }
        }
        for place in 0..self.nodes.len() {
            let references = std::mem::take(&mut self.nodes[place].references);
            self.add_parents(place, &references);
        }
    }

    pub fn add_parents(&mut self, place: usize, references: &[Reference]) {
        let package = self.nodes[place].package;
        let found: Vec<_> = references.iter().filter_map(|reference| self.resolve(reference, package)).collect();
        let parents = &mut self.nodes[place].parents;
        for parent in found {
            if !parents.contains(&parent) {
                parents.push(parent);
            }
        }
    }

    /// The project's own node counts first, then that of the package that asks.
    pub fn resolve(&self, reference: &Reference, asking: usize) -> Option<usize> {
        let (Reference::Model { name, .. } | Reference::Source { table: name, .. } | Reference::Other { name, .. }) =
            reference;
        let fits = |node: &Node| match reference {
            Reference::Source { source, .. } => node.kind == "source" && node.properties["source_name"] == **source,
            Reference::Other { kind, .. } => node.kind == *kind,
            Reference::Model { package, version, .. } => {
                let wanted = version.as_deref().or(node.properties["latest_version"].as_str());
                matches!(node.kind, "model" | "seed" | "snapshot")
                    && package.as_ref().is_none_or(|package| *package == self.packages.all[node.package].name)
                    && wanted == node.properties["version"].as_str()
            }
        };
        let named = self.by_name.get(name)?.iter().copied().filter(|place| fits(&self.nodes[*place]));
        named.min_by_key(|place| (self.nodes[*place].package != 0, self.nodes[*place].package != asking))
    }

    pub fn node_at(&self, key: &[String; 3]) -> Option<usize> {
        self.by_relation.get(key).copied()
    }

    /// A value that is not known, with the message of the gap that it may make.
    pub fn unknown(&self, name: &str, why: String) -> Value {
        let value = Unknown::result(name);
        let name = Unknown::name_in(&value).unwrap_or(name).to_lowercase();
        self.reasons.borrow_mut().insert(name, why);
        value
    }

    /// None for a text that only looks like one of our placeholders.
    pub fn reason(&self, name: &str) -> Option<String> {
        self.reasons.borrow().get(&name.to_lowercase()).cloned()
    }

    /// What templates know as `model`, `node`, or a member of `graph`.
    pub fn describe(&self, node: &Node) -> Value {
        let [database, schema, identifier] = &node.relation.parts;
        let columns = members(&node.properties["columns"]).iter();
        let columns = columns.map(|column| (word(&column["name"]), described_column(column)));
        let parents: Vec<_> = node.parents.iter().map(|parent| &self.nodes[*parent].id).collect();
        let or_empty = |value: &Json, empty: Json| if value.is_null() { empty } else { value.clone() };
        let extension = node.file.name.rsplit('.').next().unwrap_or_default();
        from_json(&json!({
            "unique_id": node.id, "resource_type": node.kind, "name": node.name, "fqn": node.fqn,
            "package_name": self.packages.all[node.package].name, "original_file_path": node.file.name,
            "path": format!("{}.{extension}", node.fqn[1..].join("/")),
            "database": database, "schema": schema, "alias": identifier, "identifier": identifier,
            "relation_name": node.relation.to_string(), "config": node.config, "unrendered_config": node.config,
            "tags": or_empty(&node.config["tags"], json!([])), "meta": or_empty(&node.config["meta"], json!({})),
            "source_name": node.properties["source_name"], "version": node.properties["version"],
            "latest_version": node.properties["latest_version"], "description": node.properties["description"],
            "columns": columns.collect::<Json>(), "depends_on": { "nodes": parents },
        }))
    }

    pub fn graph(&self) -> Value {
        let section = |kinds: &[&str]| {
            let nodes = self.nodes.iter().filter(|node| kinds.contains(&node.kind));
            Dict::of(nodes.map(|node| (&node.id, self.describe(node))))
        };
        let build = || {
            Dict::of([
                ("nodes", section(&["model", "seed", "snapshot"])),
                ("sources", section(&["source"])),
                ("exposures", section(&["exposure"])),
                ("metrics", section(&["metric"])),
            ])
        };
        self.graph.get_or_init(build).clone()
    }
}

/// With every member that dbt gives a column, since macros do not test for them.
fn described_column(said: &Json) -> Json {
    let mut settings = json!({ "meta": {}, "tags": [] });
    config::merge(&mut settings, &own_settings(said));
    config::merge(&mut settings, &said["config"]);
    let mut column = json!({ "description": "", "data_type": null, "quote": null, "constraints": [] });
    for (key, value) in said.as_object().into_iter().flatten() {
        column[key] = value.clone();
    }
    column["meta"] = settings["meta"].clone();
    column["tags"] = settings["tags"].clone();
    column["config"] = settings;
    column
}
