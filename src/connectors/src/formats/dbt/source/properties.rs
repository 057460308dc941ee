//! A project's YAML: what it says of models, and the sources, exposures and groups that it declares.

use rustc_hash::FxHashMap;
use serde_json::{Value as Json, json};

use super::context::Context;
use super::nodes::Scope;
use super::package::File;
use super::workspace::{Node, Workspace};
use super::{config, metrics};
use crate::support::json::members;
use crate::support::yaml::{self, word, words};

pub struct Properties<'a> {
    /// Each with its package.
    files: Vec<(usize, &'a File, Json)>,
    /// What is said of a model, a seed or a snapshot, by the name of its file. Each with the package that says so.
    described: FxHashMap<String, Vec<(usize, &'static str, Json)>>,
}

/// `entry` with what `more` says instead. Their settings add up.
fn overlaid(entry: &Json, more: &Json) -> Json {
    let mut all = entry.as_object().cloned().unwrap_or_default();
    all.extend(more.as_object().cloned().unwrap_or_default());
    let mut settings = json!({});
    config::merge(&mut settings, &entry["config"]);
    config::merge(&mut settings, &more["config"]);
    all.insert("config".into(), settings);
    all.into()
}

/// Each version as a model of its own, with the names that its file may have.
fn versions(model: &Json) -> Vec<(String, Json)> {
    let name = word(&model["name"]);
    let listed = members(&model["versions"]);
    let number = |version: &&Json| word(&version["v"]).parse::<f64>().unwrap_or_default();
    let highest = listed.iter().max_by(|a, b| number(a).total_cmp(&number(b))).map(|version| &version["v"]);
    let latest = word(model.get("latest_version").or(highest).unwrap_or(&Json::Null));
    let mut all = Vec::new();
    for version in listed {
        let own = word(&version["v"]);
        let (rules, mut columns): (Vec<_>, Vec<_>) =
            members(&version["columns"]).iter().partition(|column| column.get("name").is_none());
        let is_inherited = |column: &&Json| {
            let name = word(&column["name"]);
            let takes = |rule: &&Json| {
                let included = words(&rule["include"]);
                let is_included = included.iter().any(|it| ["all", "*", &name].contains(&it.as_str()));
                (is_included || included.is_empty()) && !words(&rule["exclude"]).contains(&name)
            };
            rules.iter().all(takes) && columns.iter().all(|own| own["name"] != column["name"])
        };
        let inherited: Vec<_> = members(&model["columns"]).iter().filter(is_inherited).collect();
        columns.splice(..0, inherited);
        let said = json!({ "name": name, "version": own, "latest_version": latest, "columns": columns });
        let described = overlaid(&overlaid(model, version), &said);
        match version["defined_in"].as_str() {
            Some(file) => all.push((file.to_owned(), described)),
            None => {
                all.extend((own == latest).then(|| (name.clone(), described.clone())));
                all.push((format!("{name}_v{own}"), described));
            }
        }
    }
    if listed.is_empty() { vec![(name, model.clone())] } else { all }
}

impl<'a> Properties<'a> {
    pub fn load(workspace: &Workspace<'a>) -> Self {
        let mut properties = Self { files: Vec::new(), described: FxHashMap::default() };
        for (place, package) in workspace.packages.all.iter().enumerate() {
            for file in package.files.iter().filter(|file| file.input.has_extension(&["yml", "yaml"])) {
                let text = file.input.read_text(|_| ()).map_err(|error| error.to_string());
                match text.and_then(|text| yaml::parse(&text)) {
                    Ok(mut said) => {
                        Context::of_package(workspace, place).render_yaml(&mut said);
                        properties.add(place, file, said);
                    }
                    Err(why) => workspace.report.borrow_mut().lost.push((file.input.shown(), why)),
                }
            }
        }
        properties
    }

    fn add(&mut self, package: usize, file: &'a File, mut said: Json) {
        for (section, kind) in [("models", "model"), ("seeds", "seed"), ("snapshots", "snapshot")] {
            for (name, entry) in members(&said[section]).iter().filter(|entry| entry.is_object()).flat_map(versions) {
                self.described.entry(name).or_default().push((package, kind, entry));
            }
        }
        if let Some(models) = said.get_mut("models") {
            models.take();
        }
        self.files.push((package, file, said));
    }

    pub fn entries(&self, package: usize, section: &'static str) -> impl Iterator<Item = (&'a File, &Json)> {
        let own = self.files.iter().filter(move |(own, ..)| *own == package);
        let entries = own.flat_map(move |(_, file, said)| members(&said[section]).iter().map(|entry| (*file, entry)));
        entries.filter(|(_, entry)| !word(&entry["name"]).is_empty())
    }

    /// Gives a node what is said of it. A version takes its model's name.
    pub fn describe(&self, node: &mut Node) {
        let said = self.described.get(&node.name).into_iter().flatten();
        let best = said.min_by_key(|(package, kind, _)| (*kind != node.kind, *package != node.package));
        let Some((.., entry)) = best else { return };
        node.properties = entry.clone();
        if let Some(version) = entry["version"].as_str().filter(|_| entry.get("versions").is_some()) {
            node.name = word(&entry["name"]);
            node.id = format!("model.{}.{}.v{version}", node.fqn[0], node.name);
            node.fqn.splice(node.fqn.len() - 1.., [node.name.clone(), format!("v{version}")]);
        } else {
            node.properties["version"].take();
            node.properties["latest_version"].take();
        }
    }
}

impl Workspace<'_> {
    /// The nodes that have no file of their own.
    pub fn declared(&self, scope: &Scope<'_>, properties: &Properties<'_>) -> Vec<Node> {
        let package = scope.package;
        let mut nodes = Vec::new();
        for (file, source) in properties.entries(package, "sources").filter(|(_, it)| it.get("overrides").is_none()) {
            let overrides = |(_, other): &(&File, &Json)| {
                other["name"] == source["name"] && other["overrides"] == *self.packages.all[package].name
            };
            let theirs = properties.entries(0, "sources").find(overrides).map_or(&Json::Null, |(_, other)| other);
            let mut shared = overlaid(source, theirs);
            shared["tables"].take();
            for table in members(&source["tables"]).iter().filter(|table| !word(&table["name"]).is_empty()) {
                let instead = members(&theirs["tables"]).iter().find(|other| other["name"] == table["name"]);
                nodes.push(self.source(scope, file, &shared, overlaid(table, instead.unwrap_or(&Json::Null))));
            }
        }
        let sections = [
            ("exposures", "exposure"),
            ("groups", "group"),
            ("semantic_models", "semantic_model"),
            ("metrics", "metric"),
        ];
        for (section, kind) in sections {
            for (file, entry) in properties.entries(package, section) {
                nodes.push(self.declared_node(scope, (section, kind), file, entry.clone()));
                for metric in metrics::of_measures(entry) {
                    nodes.push(self.declared_node(scope, ("metrics", "metric"), file, metric));
                }
            }
        }
        nodes
    }

    fn declared_node(
        &self,
        scope: &Scope<'_>,
        (section, kind): (&str, &'static str),
        file: &File,
        entry: Json,
    ) -> Node {
        let mut node = self.new_node(kind, scope.package, &word(&entry["name"]), &file.input);
        node.fqn.splice(1..1, file.parts().split_last().map_or(&[][..], |(_, folders)| folders).to_vec());
        node.config = scope.config(&section.replace('_', "-"), &node.fqn, &[&own_settings(&entry), &entry["config"]]);
        let context = Context::of_package(self, scope.package);
        for call in words(&entry["depends_on"]).into_iter().chain(words(&entry["model"])) {
            context.value_of(&format!("{{{{ {call} }}}}"));
        }
        node.references = context.references.into_inner();
        node.properties = entry;
        node
    }

    fn source(&self, scope: &Scope<'_>, file: &File, source: &Json, mut table: Json) -> Node {
        let source_name = word(&source["name"]);
        let mut node = self.new_node("source", scope.package, &word(&table["name"]), &file.input);
        node.id = format!("source.{}.{source_name}.{}", node.fqn[0], node.name);
        let mut parts = file.parts();
        parts.splice(parts.len() - 1.., [source_name.clone()]);
        node.fqn.splice(1..1, parts);
        let stated = [&own_settings(source), &source["config"], &own_settings(&table), &table["config"]];
        node.config = scope.config("sources", &node.fqn, &stated);
        let first = |values: &[&Json], otherwise: &str| {
            let given = values.iter().map(|value| word(value).trim().to_owned()).find(|word| !word.is_empty());
            given.unwrap_or_else(|| otherwise.into())
        };
        node.relation.parts = [
            first(&[&source["database"], &source["project"], &source["catalog"]], &self.target.database),
            first(&[&source["schema"], &source["dataset"]], &source_name),
            first(&[&table["identifier"]], &node.name),
        ];
        if self.target.adapter == "duckdb" {
            node.relation.stand_in = external_location(&node);
        }
        table["source_name"] = source_name.into();
        node.properties = table;
        node
    }
}

/// The settings that may also stand beside `config`.
pub fn own_settings(entry: &Json) -> Json {
    let keys = ["meta", "tags", "group"].into_iter();
    keys.filter_map(|key| Some((key, entry.get(key).filter(|value| !value.is_null())?.clone()))).collect()
}

/// The file or the function that dbt-duckdb reads in place of a source's table.
fn external_location(node: &Node) -> Option<String> {
    let meta = &node.config["meta"];
    let mut location = node.config["external_location"].as_str().or(meta["external_location"].as_str())?.to_owned();
    let [database, schema, identifier] = &node.relation.parts;
    let own = [("database", database), ("schema", schema), ("identifier", identifier), ("name", &node.name)];
    let others = meta.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), word(value)));
    for (key, value) in own.into_iter().map(|(key, value)| (key, value.clone())).chain(others) {
        if key != "external_location" {
            location = location.replace(&format!("{{{key}}}"), &value);
        }
    }
    Some(if location.contains('(') || location.starts_with('\'') { location } else { format!("'{location}'") })
}
