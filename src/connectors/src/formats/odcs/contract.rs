//! One contract as assets and a task.

use std::collections::HashSet;

use lineage_model::defaults::identifier;
use lineage_model::{AssetName, Class, Dialect, TaskKind, into_set, quoted};
use serde_json::{Value, json};

use super::Contracts;
use super::servers::Server;
use crate::input::Input;
use crate::items::{Asset, Column, Flow, Sql, Task};
use crate::runner::{Cause, Emitter};
use crate::support::json::{members, text};
use crate::support::kind_of_table;
use crate::support::yaml::{word, words};

/// These restrict nothing, so they are tags and no classes.
const UNRESTRICTED: [&str; 3] = ["public", "none", "unclassified"];

pub struct Contract<'a> {
    said: &'a Value,
    input: &'a Input,
    server: Server,
    /// Of its task, such as `contract:orders`.
    name: String,
}

/// As the database has it.
fn physical_name(element: &Value) -> String {
    [&element["physicalName"], &element["name"]].into_iter().map(word).find(|name| !name.is_empty()).unwrap_or_default()
}

fn tags(element: &Value) -> Vec<String> {
    let mut tags = words(&element["tags"]);
    for class in words(&element["classification"]) {
        let restricts = !UNRESTRICTED.contains(&&*class.to_lowercase());
        tags.extend(restricts.then(|| format!("{}{class}", Class::TAG_PREFIX)));
        tags.push(class);
    }
    tags.extend((element["criticalDataElement"] == true).then(|| "critical".to_owned()));
    tags
}

/// Each property with its column's name. A struct's fields follow it, as in `address.city`.
fn properties<'a>(owner: &'a Value, prefix: &str, all: &mut Vec<(String, &'a Value)>) {
    let own = [owner, &owner["items"]].into_iter().flat_map(|owner| members(&owner["properties"]));
    for property in own.filter(|property| !physical_name(property).is_empty()) {
        let name = format!("{prefix}{}", physical_name(property));
        all.push((name.clone(), property));
        properties(property, &format!("{name}."), all);
    }
}

impl<'a> Contract<'a> {
    /// `taken` are the names of the contracts so far. Another with one of them is told apart by its file.
    pub fn new(
        said: &'a Value,
        input: &'a Input,
        settings: &Contracts,
        taken: &mut HashSet<String>,
    ) -> Result<Self, String> {
        let name = ["name", "dataProduct", "id"].iter().map(|key| word(&said[key])).find(|name| !name.is_empty());
        let name = format!("contract:{}", name.ok_or("it has no `id`")?);
        let name = if taken.insert(name.clone()) { name } else { format!("{name} ({})", input.name) };
        Ok(Self { said, input, server: Server::choose(said, settings)?, name })
    }

    /// The members whose role is that of an owner; else the team by its name; else all its members.
    fn owners(&self) -> Vec<String> {
        let team = &self.said["team"];
        let listed = members(if team.is_object() { &team["members"] } else { team });
        let present: Vec<_> = listed.iter().filter(|member| member["dateOut"].is_null()).collect();
        let name = |member: &&Value| text(&member["username"]).or(text(&member["name"])).map(String::from);
        let owning = present.iter().filter(|member| word(&member["role"]).to_lowercase().contains("owner"));
        let owners: Vec<_> = words(&team["name"]).into_iter().chain(owning.filter_map(name)).collect();
        if owners.is_empty() { present.iter().filter_map(name).collect() } else { owners }
    }

    /// Such as `4 d`. A promise whose element names another of its tables is not this one's.
    fn promised(&self, table: &Value, kinds: &[&str]) -> Option<String> {
        let is_named = |table: &Value, element: &str| {
            [word(&table["name"]), physical_name(table)].iter().any(|name| element.split('.').next() == Some(name))
        };
        let is_ours = |promise: &&Value| {
            let element = word(promise.get("element").unwrap_or(&self.said["slaDefaultElement"]));
            is_named(table, &element) || !members(&self.said["schema"]).iter().any(|other| is_named(other, &element))
        };
        let mut promises = members(&self.said["slaProperties"]).iter().filter(is_ours);
        let promise = promises.find(|promise| kinds.contains(&&*word(&promise["property"]).to_lowercase()))?;
        Some(format!("{} {}", word(&promise["value"]), word(&promise["unit"])).trim().to_owned())
    }

    fn describe(&self, table: &Value, name: &AssetName, columns: &[(String, &Value)]) -> Asset {
        let column = |(name, property): &(String, &Value)| Column {
            data_type: text(&property["physicalType"]).or(text(&property["logicalType"])).map(String::from),
            description: Some(word(&property["description"])),
            tags: Some(tags(property)),
            ..Column::named(name)
        };
        let said = json!({
            "id": self.said["id"], "name": self.said["name"], "version": self.said["version"], "status": self.said["status"],
            "freshness": self.promised(table, &["latency", "ly", "freshness"]),
            "frequency": self.promised(table, &["frequency", "fy"]),
            "retention": self.promised(table, &["retention", "re"]),
        });
        let contract: Value =
            said.as_object().cloned().into_iter().flatten().filter(|(_, value)| !value.is_null()).collect();
        Asset {
            title: Some(word(&table["businessName"])),
            description: Some(word(&table["description"])),
            kind: kind_of_table(&word(&table["physicalType"])),
            platform: (self.server.dialect != Dialect::Generic).then(|| self.server.dialect.name().into()),
            domain: Some(word(&self.said["domain"])),
            owners: Some(self.owners()),
            tags: Some([tags(self.said), tags(table)].concat()),
            properties: Some(json!({ "contract": contract })),
            columns: Some(columns.iter().map(column).collect()),
            columns_complete: !columns.is_empty(),
            columns_expected: Some(true),
            ..Asset::named(name)
        }
    }

    pub fn emit(&self, emitter: &mut Emitter<'_>) {
        let file = self.input.shown();
        let mut queries = Vec::new();
        let mut flows = Vec::new();
        for table in members(&self.said["schema"]) {
            let written = physical_name(table);
            let name = match self.server.table(&written) {
                Ok((name, is_guess)) => {
                    if is_guess {
                        emitter.warn(
                            Cause::DEFAULT_NAME,
                            format!("{file}: no server says where {} lies", quoted(&written)),
                        );
                    }
                    name
                }
                Err(why) => {
                    emitter.skip(&file, format!("the table {} has no valid name: {why}", quoted(&written)));
                    continue;
                }
            };
            let mut columns = Vec::new();
            properties(table, "", &mut columns);
            emitter.add(&file, 1, self.describe(table, &name, &columns));

            let quote = |part: &str| identifier(part, Dialect::Generic);
            let own = members(&table["properties"]).iter().map(physical_name).filter(|name| !name.is_empty());
            let promised =
                Some(own.map(|name| quote(&name)).collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty());
            let parts = name.parts();
            let from = [parts.catalog, parts.schema, parts.object].map(|part| quote(&part)).join(".");
            queries.push(format!("SELECT {} FROM {from};", promised.as_deref().unwrap_or("1")));

            let sources = columns.iter().flat_map(|(_, property)| words(&property["transformSourceObjects"]));
            let inputs = into_set(sources.filter_map(|source| Some(self.server.table(&source).ok()?.0.to_string())));
            flows.extend((!inputs.is_empty()).then(|| Flow {
                inputs,
                output: Some(name.to_string()),
                column_edges: None,
            }));
        }
        let description = self.said["description"].get("purpose").unwrap_or(&self.said["description"]);
        let task = |name: &str| Task {
            kind: Some(TaskKind::Other),
            owners: Some(self.owners()),
            description: Some(word(description)),
            ..Task::named(emitter.origin(), name)
        };
        let sql = Some(Sql { text: queries.join("\n"), ..Sql::default() });
        let promise = (!queries.is_empty()).then(|| Task { sql, ..task(&self.name) });
        let sources =
            (!flows.is_empty()).then(|| Task { flows: Some(flows), ..task(&format!("{} sources", self.name)) });
        for task in promise.into_iter().chain(sources) {
            emitter.add(&file, 0, Task { file: Some(self.input.name.clone()), ..task });
        }
    }
}
