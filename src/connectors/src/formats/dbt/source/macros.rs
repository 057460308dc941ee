//! The macros of a project, of its packages and of dbt itself, and which of them a name means.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use super::Report;
use super::blocks::blocks;
use super::package::{Folder, Packages};
use crate::template::{Callable, Template, Value};

pub const DBT: &str = "dbt";
pub const DBT_UTILS: &str = "dbt_utils";
/// Ours for these do without what dbt_utils would ask the warehouse: a list of columns, or a number of days.
const ALWAYS_OURS: [&str; 3] = ["star", "union_relations", "date_spine"];

struct Definition {
    code: String,
    file: String,
    line: u32,
    /// Most are never called.
    parsed: OnceCell<Result<Value, String>>,
}

#[derive(Default)]
pub struct Macros {
    /// By package, then by name.
    defined: FxHashMap<String, FxHashMap<String, Definition>>,
    /// The project first.
    packages: Vec<String>,
}

/// A macro, or why it cannot be called.
pub type Found = Option<Result<Value, String>>;

impl Macros {
    pub fn load(packages: &Packages, report: &mut Report) -> Self {
        let mut macros = Self::default();
        macros.add(DBT, DBT, include_str!("dbt.sql"), |_| true);
        for package in &packages.all {
            macros.packages.push(package.name.clone());
            for file in package.files_in(Folder::MACROS, &["sql", "jinja", "j2"]) {
                match file.input.read_text(|_| ()) {
                    Ok(text) => macros.add(&package.name, &file.input.name, &text, |_| true),
                    Err(error) => report.failed.push((file.input.shown(), error.to_string())),
                }
            }
        }
        let is_installed = packages.named(DBT_UTILS).is_some();
        let is_wanted = |name: &str| !is_installed || ALWAYS_OURS.contains(&name);
        macros.add(DBT_UTILS, DBT_UTILS, include_str!("dbt_utils.sql"), is_wanted);
        macros
    }

    fn add(&mut self, package: &str, file: &str, text: &str, is_wanted: impl Fn(&str) -> bool) {
        let defined = self.defined.entry(package.into()).or_default();
        for block in blocks(text, "macro").into_iter().filter(|block| is_wanted(block.name)) {
            let code = block.whole.to_owned();
            let definition = Definition { code, file: file.into(), line: block.line, parsed: OnceCell::new() };
            defined.insert(block.name.into(), definition);
        }
    }

    pub fn has_package(&self, name: &str) -> bool {
        self.defined.contains_key(name) || self.packages.iter().any(|package| package == name)
    }

    /// The project's own, each with its code.
    pub fn of_project(&self) -> impl Iterator<Item = (&str, &str)> {
        let own = self.defined.get(&self.packages[0]).into_iter().flatten();
        own.map(|(name, definition)| (name.as_str(), definition.code.as_str()))
    }

    pub fn in_package(&self, package: &str, name: &str) -> Found {
        let Some(definition) = self.defined.get(package)?.get(name) else {
            // Before version 1, dbt_utils had the macros that are now dbt's own.
            return if package == DBT_UTILS { self.in_package(DBT, name) } else { None };
        };
        let parse = || {
            let template = Template::parse(&definition.code, definition.line);
            let template = template.map_err(|it| format!("{}:{}: {}", definition.file, it.line, it.message))?;
            let shown = if package == self.packages[0] { name.into() } else { format!("{package}.{name}") };
            Ok(Callable::global(&shown, template.into_macro().ok_or("it defines nothing")?))
        };
        Some(definition.parsed.get_or_init(parse).clone())
    }

    /// What a bare name means to a node of this package.
    pub fn visible(&self, package: &str, name: &str) -> Found {
        [package, &self.packages[0], DBT].into_iter().find_map(|package| self.in_package(package, name))
    }

    /// A package's macro may call another of its own by its bare name.
    pub fn anywhere(&self, name: &str) -> Found {
        self.packages.iter().find_map(|package| self.in_package(package, name))
    }

    /// The first that one of the packages has for one of the adapters.
    pub fn dispatched(&self, packages: &[String], adapters: &[&str], name: &str) -> Found {
        let names: Vec<_> = adapters.iter().map(|adapter| format!("{adapter}__{name}")).collect();
        packages.iter().find_map(|package| names.iter().find_map(|name| self.in_package(package, name)))
    }
}
