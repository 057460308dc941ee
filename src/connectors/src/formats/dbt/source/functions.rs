//! The functions that dbt gives a template.

use lineage_model::defaults::identifier;
use lineage_model::quoted;
use regex::RegexBuilder;

use super::config;
use super::context::Context;
use super::macros::{DBT, DBT_UTILS};
use super::relation::{Column, Relation, part_of};
use super::workspace::Reference;
use crate::items::TaskRef;
use crate::support::json::members;
use crate::support::yaml::{self, words};
use crate::template::{
    Arguments, Dict, Host, List, Outcome, Renderer, Stop, Unknown, Value, from_json, shown, to_json, variable_value,
};

impl Context<'_> {
    /// None if dbt has no such function.
    pub(super) fn call_function(&self, renderer: &mut Renderer<'_>, name: &str, given: &Arguments) -> Option<Outcome> {
        if name == "return" {
            return Some(Err(Stop::Return(given.get(0, "data"))));
        }
        let values = given.positional.iter().chain(given.named.iter().map(|(_, value)| value));
        let outcome = values.into_iter().try_for_each(|value| renderer.library.weigh(value));
        outcome.and_then(|()| self.function(renderer, name, given)).transpose()
    }

    fn function(&self, renderer: &mut Renderer<'_>, name: &str, given: &Arguments) -> Outcome<Option<Value>> {
        let first = given.positional.first().or(given.named.first().map(|(_, value)| value)).cloned();
        let first = first.unwrap_or_default();
        let text = first.to_string();
        let or_default = |value: Option<Value>| value.or(given.optional(1, "default")).unwrap_or(().into());
        Ok(Some(match name {
            "ref" | "source" | "metric" => self.refer(name, given),
            "var" => self.var(renderer, &text, given.optional(1, "default"))?,
            "var.has_var" => self.given_var(&text).is_some().into(),
            "env_var" => self.env_var(&text, given.optional(1, "default")),
            "doc" => self.workspace.docs.get(&given.positional.last().map(part_of).unwrap_or_default()).into(),
            "config" | "config.set" => {
                let said = match name {
                    "config.set" => Dict::of([(first, given.at(1))]),
                    _ if given.named.is_empty() => first,
                    _ => Dict::of(given.named.iter().cloned()),
                };
                config::merge(&mut self.config.borrow_mut(), &to_json(&said));
                "".into()
            }
            "config.get" | "config.require" => or_default(self.node.and_then(|it| it.config.get(&text)).map(from_json)),
            "config.meta_get" | "config.meta_require" => {
                or_default(self.node.and_then(|node| node.config["meta"].get(&text)).map(from_json))
            }
            "target.get" | "context.get" => or_default(self.lookup(&name.replace(".get", &format!(".{text}")))),
            "is_incremental" => self.is_built_before(renderer, true).into(),
            "lineage.depends_on" => {
                renderer.note_form(&format!("{text}: {}", shown(&given.at(1))));
                "".into()
            }
            "render" => renderer.value_of(&text)?,
            "log" | "print" | "exceptions.warn" | "statement" | "noop_statement" | "adapter.commit" => "".into(),
            "exceptions.raise_compiler_error" | "exceptions.raise_not_implemented" => {
                return Err(Stop::error(text.trim()));
            }
            "tojson" | "toyaml" => to_json(&first).to_string().into(),
            "fromjson" | "fromyaml" if Unknown::of(&first).is_some() => first,
            "fromjson" | "fromyaml" => or_default(yaml::parse(&text).ok().as_ref().map(from_json)),
            "set" | "set_strict" => {
                renderer.library.filter("unique", first, Arguments::named([("case_sensitive", true)]))?
            }
            "zip" | "zip_strict" => renderer.library.filter(
                "zip",
                first,
                Arguments::of(&given.positional[1.min(given.positional.len())..]),
            )?,
            "modules.itertools.chain" | "modules.itertools.product" => combine(renderer, name, given)?,
            "local_md5" => format!("{:032x}", xxhash_rust::xxh3::xxh3_128(text.as_bytes())).into(),
            "adapter.dispatch" => self.dispatch(&given.get(0, "macro_name").to_string(), given)?,
            "adapter.type" => self.workspace.target.adapter.as_str().into(),
            "adapter.quote" | "adapter.quote_as_configured" => identifier(&text, self.workspace.target.dialect).into(),
            "api.Column.translate_type" => first,
            "api.Column.string_type" => "text".into(),
            "api.Column.numeric_type" => "numeric".into(),
            "api.Column" | "api.Column.create" | "api.Column.from_description" => {
                self.column(text, Some(given.at(1).to_string()), name)
            }
            "api.Relation.create" => Value::from_object(self.relation(given)),
            // A table that the project reads is taken to be there. Its own is there on all runs but the first.
            "adapter.get_relation" => {
                let relation = self.relation(given);
                let is_own = self.node.is_some_and(|node| node.relation.key() == relation.key());
                let is_there = self.executes && (!is_own || self.is_built_before(renderer, false));
                is_there.then(|| Value::from_object(relation)).into()
            }
            "adapter.get_columns_in_relation" | "lineage.columns_of" => self.columns(renderer, name, &first)?,
            _ if let Some(function) = name.strip_prefix("modules.re.") => {
                regular_expression(renderer, function, given)?
            }
            "run_query" | "load_result" | "get_columns_in_query" => self.query(renderer, name),
            _ if name.starts_with("adapter.") => self.query(renderer, name),
            _ => return Ok(None),
        }))
    }

    pub(super) fn missing_macro(&self, name: &str) -> Value {
        let why = match name.split_once('.') {
            Some((package, _)) if self.workspace.packages.named(package).is_none() => "its package is not installed",
            _ => "neither the project nor an installed package has it",
        };
        self.workspace.unknown(name, format!("the macro {} is not known: {why}", quoted(name)))
    }

    fn query(&self, renderer: &Renderer<'_>, function: &str) -> Value {
        let name = renderer.outermost_macro().unwrap_or(function);
        self.workspace.unknown(name, format!("{} asks the warehouse, which a scan does not", quoted(name)))
    }

    /// Both answers count, and the first text is that of a full build.
    fn is_built_before(&self, renderer: &mut Renderer<'_>, only_if_incremental: bool) -> bool {
        let materialized = self.node.and_then(|node| node.config["materialized"].as_str()).unwrap_or("view");
        let is_rebuilt = matches!(materialized, "view" | "table" | "ephemeral" | "snapshot" | "materialized_view");
        self.executes && !(is_rebuilt && only_if_incremental) && renderer.both_ways("is_incremental", false)
    }

    fn given_var(&self, name: &str) -> Option<Value> {
        let packages = &self.workspace.packages;
        let in_projects = [0, self.package].map(|package| &packages.all[package].settings["vars"]);
        let mut sections =
            [&packages.vars].into_iter().chain(in_projects.into_iter().filter(|_| self.sees_project_vars));
        let given = self.workspace.settings.vars.get(name).map(|text| variable_value(text));
        given
            .or_else(|| sections.find_map(|vars| vars[self.package_name()].get(name).or(vars.get(name))).map(from_json))
    }

    fn var(&self, renderer: &mut Renderer<'_>, name: &str, default: Option<Value>) -> Outcome {
        let Some(value) = self.given_var(name) else {
            let why = || format!("the variable {} has no value; give it with --var", quoted(name));
            return Ok(default.unwrap_or_else(|| self.workspace.unknown(&format!("var.{name}"), why())));
        };
        renderer.library.weigh(&value)?;
        value.as_str().map_or_else(|| Ok(value.clone()), |text| renderer.value_of(text))
    }

    /// Never from the environment itself, which a pull request could print.
    fn env_var(&self, name: &str, default: Option<Value>) -> Value {
        self.workspace.settings.vars.get(name).map(Value::from).or(default).unwrap_or_else(|| {
            let why = format!("the environment variable {} has no value; give it with --var or --env", quoted(name));
            self.workspace.unknown(&format!("env_var.{name}"), why)
        })
    }

    fn refer(&self, function: &str, given: &Arguments) -> Value {
        let names = given
            .positional
            .iter()
            .cloned()
            .chain(["source_name", "table_name"].map(|it| given.by_name(it)).into_iter().flatten());
        let names: Vec<_> = names.collect();
        if let Some(unknown) = names.iter().find_map(Unknown::name_in) {
            return Unknown::result(unknown);
        }
        let mut names: Vec<_> = names.iter().map(part_of).collect();
        let shown = names.join(".");
        let name = names.pop().unwrap_or_default();
        let version =
            given.by_name("version").or(given.by_name("v")).map(|it| part_of(&it)).filter(|it| !it.is_empty());
        let reference = match function {
            "source" => Reference::Source { source: names.concat(), table: name },
            "metric" => Reference::Other { kind: "metric", name },
            _ => Reference::Model { package: names.pop(), name, version },
        };
        let mut references = self.references.borrow_mut();
        if !references.contains(&reference) {
            references.push(reference.clone());
        }
        let workspace = self.workspace;
        let relation = match workspace.resolve(&reference, self.package) {
            _ if !self.executes => self.node.map(|node| node.relation.clone()),
            Some(place) => Some(workspace.nodes[place].relation.clone()),
            None => self.in_other_project(&reference),
        };
        relation.map(Value::from_object).unwrap_or_else(|| {
            let why =
                format!("the {function} {} is not found: it is disabled, or its package is not there", quoted(&shown));
            workspace.unknown(&format!("{function}.{shown}"), why)
        })
    }

    /// A model of an upstream project is where the graph has it.
    fn in_other_project(&self, reference: &Reference) -> Option<Relation> {
        let Reference::Model { package: Some(project), name, version } = reference else { return None };
        let version = version.as_ref().map(|version| format!(".v{version}")).unwrap_or_default();
        let task = TaskRef { namespace: format!("dbt:{project}"), name: format!("model.{project}.{name}{version}") };
        let output = self.workspace.known.outputs(&[task]).ok()?.pop()??;
        let parts = output.table.parts();
        let parts = [parts.catalog, parts.schema, parts.object].map(String::from);
        Some(Relation::new(parts, self.workspace.target.dialect))
    }

    fn relation(&self, given: &Arguments) -> Relation {
        let parts = [(0, "database"), (1, "schema"), (2, "identifier")];
        Relation::new(parts.map(|(place, name)| part_of(&given.get(place, name))), self.workspace.target.dialect)
    }

    fn column(&self, name: String, data_type: Option<String>, asking: &str) -> Value {
        Value::from_object(Column { name, data_type, dialect: self.workspace.target.dialect, unknown: asking.into() })
    }

    /// Where the list may be incomplete, a last column with a placeholder for its name stands for the others.
    fn columns(&self, renderer: &Renderer<'_>, function: &str, table: &Value) -> Outcome {
        let relation = table.downcast_object_ref::<Relation>().filter(|_| self.executes);
        let known = relation.map(|relation| self.workspace.columns_of(relation)).transpose();
        let (columns, are_all) = known.map_err(Stop::error)?.unwrap_or((Vec::new(), !self.executes));
        renderer.library.spend(columns.len())?;
        let asking = renderer.outermost_macro().unwrap_or(function);
        let others = match Unknown::of(table) {
            Some(_) => table.clone(),
            None => {
                let name = relation.map_or_else(|| table.to_string(), |relation| relation.parts[2].clone());
                let why = format!("{} needs the columns of {}, which are not known", quoted(asking), quoted(&name));
                self.workspace.unknown(&format!("columns_of.{name}"), why)
            }
        };
        if function == "lineage.columns_of" {
            let names = List::of(columns.into_iter().map(|column| column.name));
            return Ok(Dict::of([("names", names), ("are_all", are_all.into()), ("others", others)]));
        }
        let unknown = Unknown::name_in(&others).unwrap_or(asking);
        let columns = columns.into_iter().map(|column| self.column(column.name, column.data_type, unknown));
        Ok(List::of(columns.chain((!are_all).then(|| self.column(others.to_string(), None, unknown)))))
    }

    fn dispatch(&self, name: &str, given: &Arguments) -> Outcome {
        let workspace = self.workspace;
        let root = workspace.packages.root();
        let namespace = given.optional(1, "macro_namespace").or(given.by_name("packages")).unwrap_or_default();
        let namespace = words(&to_json(&namespace));
        let rules = members(&root.settings["dispatch"]);
        let rule = rules.iter().find(|rule| words(&rule["macro_namespace"]) == namespace);
        let mut packages = match rule {
            Some(rule) => words(&rule["search_order"]),
            None if namespace.is_empty() => vec![self.package_name().to_owned(), root.name.clone()],
            None => vec![root.name.clone()],
        };
        let others = workspace.packages.all.iter().map(|package| package.name.clone());
        packages.extend(namespace.into_iter().chain([DBT.into()]).chain(others));
        // Our own macros have no variants for adapters.
        let found = workspace.macros.dispatched(&packages, &workspace.target.adapters(), name);
        let found = found.or_else(|| workspace.macros.in_package(DBT_UTILS, name));
        found.map_or_else(|| Ok(self.missing_macro(name)), |found| found.map_err(Stop::Error))
    }
}

fn combine(renderer: &Renderer<'_>, function: &str, given: &Arguments) -> Outcome {
    let lists = given.positional.iter().map(|list| renderer.library.items(list)).collect::<Outcome<Vec<_>>>()?;
    if function.ends_with("chain") {
        return Ok(List::of(lists.concat()));
    }
    let mut rows = vec![Vec::new()];
    for list in &lists {
        renderer.library.spend(rows.len() * list.len() * lists.len())?;
        let longer = |row: &Vec<Value>| {
            list.iter().map(|item| [&row[..], std::slice::from_ref(item)].concat()).collect::<Vec<_>>()
        };
        rows = rows.iter().flat_map(longer).collect();
    }
    Ok(List::of(rows.into_iter().map(List::of)))
}

/// Python's `re`. A match is a list of its groups.
fn regular_expression(renderer: &Renderer<'_>, function: &str, given: &Arguments) -> Outcome {
    const STEPS_TO_COMPILE: usize = 200;
    let pattern = given.get(0, "pattern").to_string();
    let subject = given.get(if function == "sub" { 2 } else { 1 }, "string");
    if Unknown::of(&subject).is_some() {
        return Ok(subject);
    }
    let text = subject.to_string();
    let anchored = match function {
        "escape" => return Ok(regex::escape(&pattern).into()),
        "match" => format!("^(?:{pattern})"),
        "fullmatch" => format!("^(?:{pattern})$"),
        _ => pattern,
    };
    renderer.library.spend(STEPS_TO_COMPILE + text.len())?;
    let flags = given.get(if function == "sub" { 4 } else { 2 }, "flags").as_i64().unwrap_or(0);
    let regex = RegexBuilder::new(&anchored).case_insensitive(flags & 2 != 0).size_limit(1 << 20).build();
    let regex = regex.map_err(|_| Stop::error(format!("the pattern {} is not supported", quoted(&anchored))))?;
    Ok(match function {
        "sub" => {
            let mut replacement = given.get(1, "repl").to_string().replace('$', "$$");
            for group in 1..10 {
                replacement = replacement.replace(&format!("\\{group}"), &format!("${{{group}}}"));
            }
            let most = regex.find_iter(&text).map(|found| (found.len() + 1) * replacement.len()).sum();
            renderer.library.grow_text(most, most)?;
            regex.replace_all(&text, replacement).into()
        }
        "split" => List::of(regex.split(&text)),
        "findall" => List::of(regex.captures_iter(&text).filter_map(|it| Some(it.get(1).or(it.get(0))?.as_str()))),
        _ => regex.captures(&text).map(|found| List::of(found.iter().map(|it| it.map(|it| it.as_str())))).into(),
    })
}
