//! Where a project builds its models: a target of its profile, the user's word, or what the graph already has.
//!
//! Only the keys that name an adapter, a database or a schema are ever read from a profile.

use std::collections::BTreeMap;

use anyhow::{anyhow, bail};
use lineage_model::defaults::dialect_defaults;
use lineage_model::{Dialect, quoted};
use serde_json::Value;

use super::context::Context;
use super::package::{Folder, file_beside};
use super::workspace::Workspace;
use crate::input::Input;
use crate::items::TaskRef;
use crate::runner::{Cause, Emitter};
use crate::support::dialects::{Evidence, configured_beside};
use crate::support::yaml;
use crate::template::placeholders;

/// From the project's folder, and then from each folder above it.
const PROFILE_FOLDERS: [&str; 7] = ["", "profiles/", "profile/", ".dbt/", "config/", "ci/", "ci_profiles/"];
const PRODUCTION: [&str; 4] = ["prod", "production", "prd", "live"];
const NO_PLACE: Cause = Cause {
    what: "nothing says where a dbt project builds its models",
    fix: "give --catalog and --schema, so that its tables meet those of other sources",
};

#[derive(Clone)]
pub struct Target {
    pub name: String,
    pub adapter: String,
    pub dialect: Dialect,
    pub database: String,
    pub schema: String,
    /// Which of the database and the schema are mere stand-ins.
    is_default: [bool; 2],
    is_dialect_guessed: bool,
    /// What says so, for the summary.
    source: String,
    /// The environment variables that it lacks.
    lacks: Vec<String>,
}

impl Default for Target {
    fn default() -> Self {
        Self {
            name: PRODUCTION[0].into(),
            // The adapter that packages are likeliest to have macros for.
            adapter: Dialect::Postgres.name().into(),
            dialect: Dialect::Generic,
            database: String::new(),
            schema: String::new(),
            is_default: [true; 2],
            is_dialect_guessed: true,
            source: "there is no profile".into(),
            lacks: Vec::new(),
        }
    }
}

/// The project's profile, with the file that has it.
fn find_profile(project_file: &Input, name: &str) -> anyhow::Result<Option<(Input, Value)>> {
    for levels in 0..=project_file.name.matches('/').count() {
        let paths = PROFILE_FOLDERS.map(|folder| format!("{}{folder}profiles.yml", "../".repeat(levels)));
        for file in paths.iter().filter_map(|path| file_beside(project_file, path)) {
            let text = file.read_text(|_| ()).map_err(|error| anyhow!("{}: {error}", file.shown()))?;
            // The parser's own words could quote a password.
            let mut profiles = yaml::parse(&text).map_err(|_| anyhow!("{}: it is not YAML", file.shown()))?;
            if let Some(profile) = profiles.get_mut(name) {
                return Ok(Some((file, profile.take())));
            }
        }
    }
    Ok(None)
}

fn production<'a>(names: &[&'a String]) -> Option<&'a String> {
    let is_production = |word: &str| PRODUCTION.contains(&word.to_lowercase().as_str());
    let is_variant = |name: &str| {
        name.split(['_', '-']).any(is_production) && !name.split(['_', '-']).any(|word| matches!(word, "pre" | "non"))
    };
    names.iter().find(|name| is_production(name)).or(names.iter().find(|name| is_variant(name))).copied()
}

/// DuckDB names a database after its file.
fn duckdb_database(path: &str) -> String {
    let path = path.split('?').next().unwrap_or_default();
    match path.rsplit(['/', ':']).next().unwrap_or_default() {
        "" if path.starts_with("md:") => "my_db".into(),
        "" => "memory".into(),
        file if file.contains("{{") => file.into(),
        file => file.rsplit_once('.').map_or(file, |(stem, _)| stem).into(),
    }
}

impl Target {
    pub fn choose(workspace: &Workspace<'_>) -> anyhow::Result<Self> {
        let settings = workspace.settings;
        let root = workspace.packages.root();
        let context = Context::of_settings(workspace, 0);
        let mut target = Self::default();
        target.name = settings.target.clone().unwrap_or(target.name);
        match find_profile(&root.project_file, &context.word(&root.settings["profile"]))? {
            Some((file, profile)) => target.read_profile(&file, &profile, &context)?,
            None => target.guess_dialect(workspace),
        }
        if let Some(dialect) = settings.dialect {
            target.set_dialect(dialect);
            target.is_dialect_guessed = false;
        }
        for (place, given) in [(&mut target.database, &settings.catalog), (&mut target.schema, &settings.schema)] {
            *place = given.clone().unwrap_or(std::mem::take(place));
            let lacking = placeholders(place).next().map(|(_, name)| name.trim_start_matches("env_var.").to_owned());
            if let Some(variable) = lacking {
                target.lacks.push(variable);
                place.clear();
            }
        }
        let (usual_database, usual_schema) = dialect_defaults(target.dialect);
        target.is_default = [target.database.is_empty() && usual_database.is_none(), target.schema.is_empty()];
        if target.is_default[0] {
            target.database = "default".into();
        }
        if target.is_default[1] {
            target.schema = usual_schema.unwrap_or("default").into();
        }
        Ok(target)
    }

    /// A profile's adapter stays, since macros go by it.
    fn set_dialect(&mut self, dialect: Dialect) {
        self.dialect = dialect;
        if self.is_dialect_guessed && dialect != Dialect::Generic {
            self.adapter = if dialect == Dialect::Mssql { "sqlserver" } else { dialect.name() }.into();
        }
    }

    fn read_profile(&mut self, file: &Input, profile: &Value, context: &Context<'_>) -> anyhow::Result<()> {
        let names: Vec<_> = profile["outputs"].as_object().into_iter().flat_map(|outputs| outputs.keys()).collect();
        let usual = context.word(&profile["target"]);
        let chosen = match &context.workspace.settings.target {
            Some(asked) => names.iter().copied().find(|name| *name == asked),
            None => {
                production(&names).or(names.iter().copied().find(|name| **name == usual)).or(names.first().copied())
            }
        };
        let Some(name) = chosen else {
            let names: Vec<_> = names.iter().map(|name| quoted(name)).collect();
            bail!("{} has no target {}; it has [{}]", file.shown(), quoted(&self.name), names.join(", "));
        };
        let output = &profile["outputs"][name];
        let first = |keys: &[&str]| keys.iter().map(|key| context.word(&output[key])).find(|word| !word.is_empty());
        self.name = name.clone();
        self.source = format!("it is the target {} of {}", quoted(name), file.name);
        self.adapter = first(&["type"]).unwrap_or_default();
        self.dialect = Dialect::parse(&self.adapter).unwrap_or(Dialect::Generic);
        self.is_dialect_guessed = false;
        self.schema = first(&["schema", "dataset"]).unwrap_or_default();
        self.database = first(&["database", "dbname", "project", "catalog"]).unwrap_or_default();
        match self.dialect {
            Dialect::Duckdb => {
                self.database = first(&["database"]).unwrap_or(duckdb_database(&first(&["path"]).unwrap_or_default()));
                self.schema = first(&["schema"]).unwrap_or("main".into());
            }
            Dialect::Databricks if self.database.is_empty() => self.database = "hive_metastore".into(),
            Dialect::Mysql | Dialect::Clickhouse | Dialect::Spark | Dialect::Hive => self.database.clear(),
            _ => {}
        }
        Ok(())
    }

    fn guess_dialect(&mut self, workspace: &Workspace<'_>) {
        const MAX_FILES: usize = 200;
        let root = workspace.packages.root();
        let configured = |levels| configured_beside(&root.project_file, &"../".repeat(levels));
        if let Some((dialect, file)) = (0..=root.project_file.name.matches('/').count()).find_map(configured) {
            self.source = format!("there is no profile, and {file} names the dialect");
            return self.set_dialect(dialect);
        }
        let mut evidence = Evidence::default();
        for file in root.files_in(Folder::MODELS, &["sql"]).into_iter().take(MAX_FILES) {
            evidence += Evidence::in_text(&file.input.start().unwrap_or_default());
        }
        if let Some(dialect) = evidence.likeliest() {
            self.source = "there is no profile, and its models look like that dialect".into();
            self.set_dialect(dialect);
        }
    }

    /// Empty if nothing tells.
    pub fn platform(&self) -> String {
        if self.is_dialect_guessed && self.dialect == Dialect::Generic { String::new() } else { self.adapter.clone() }
    }

    pub fn described(&self) -> String {
        let place = [&*self.database, &self.schema].join(".");
        format!("{} SQL that builds in {}: {}", self.dialect.name(), place.trim_start_matches('.'), self.source)
    }

    pub fn warn_of_defaults(&self, project: &str, emitter: &mut Emitter<'_>) {
        let stand_ins = [("catalog", &self.database), ("schema", &self.schema)].into_iter().zip(self.is_default);
        let stand_ins = stand_ins.filter(|(_, is_default)| *is_default);
        let stand_ins: Vec<_> = stand_ins.map(|((part, name), _)| format!("the {part} {}", quoted(name))).collect();
        if stand_ins.is_empty() {
            return;
        }
        let why = match &self.lacks[..] {
            [] => "nothing says where it builds".to_owned(),
            variables => format!("its profile needs {}, which --var or --env gives", variables.join(" and ")),
        };
        emitter.warn(NO_PLACE, format!("the project {project} gets {}, because {why}", stand_ins.join(" and ")));
    }

    /// The adapters whose macros count, the most particular first.
    pub fn adapters(&self) -> Vec<&str> {
        let parent = match &*self.adapter {
            "redshift" => Some("postgres"),
            "databricks" => Some("spark"),
            "sqlserver" | "synapse" => Some("fabric"),
            _ => None,
        };
        [self.adapter.as_str()].into_iter().chain(parent).chain(["default"]).collect()
    }
}

fn commonest<T: Ord>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut counts = BTreeMap::<_, usize>::new();
    for value in values {
        *counts.entry(value).or_default() += 1;
    }
    counts.into_iter().max_by_key(|(_, count)| *count).map(|(value, _)| value)
}

impl Workspace<'_> {
    /// Where the target has stand-ins, what the graph shows of the project's first environment, if that differs.
    pub fn target_in_graph(&self) -> anyhow::Result<Option<Target>> {
        const SAMPLE: usize = 100;
        let own = &self.target;
        if own.is_default == [false; 2] {
            return Ok(None);
        }
        let namespace = format!("dbt:{}", self.packages.root().name);
        let models: Vec<_> = self.nodes.iter().filter(|node| node.kind == "model").collect();
        let models: Vec<_> = models.iter().step_by(models.len().div_ceil(SAMPLE).max(1)).collect();
        let tasks = models.iter().map(|node| TaskRef { namespace: namespace.clone(), name: node.id.clone() });
        let outputs = self.known.outputs(&tasks.collect::<Vec<_>>())?;
        let known: Vec<_> = models.iter().zip(outputs).filter_map(|(node, output)| Some((node, output?))).collect();
        // A custom schema mostly adds to the target's, as in `analytics_marts`.
        let base = |place: usize, stand_in: &str| {
            commonest(known.iter().filter(|_| own.is_default[place]).filter_map(|(node, output)| {
                let parts = output.table.parts();
                let added = node.relation.parts[place].strip_prefix(stand_in)?;
                Some([parts.catalog, parts.schema][place].strip_suffix(added)?.to_owned())
            }))
        };
        let mut target = own.clone();
        target.database = base(0, &own.database).unwrap_or(target.database);
        target.schema = base(1, &own.schema).unwrap_or(target.schema);
        let platform = commonest(known.iter().filter_map(|(_, output)| output.platform.as_deref()));
        let is_elsewhere = (&target.database, &target.schema) != (&own.database, &own.schema);
        if !is_elsewhere {
            return Ok(None);
        }
        if let Some(dialect) = platform.and_then(|name| Dialect::parse(name).ok()).filter(|_| own.is_dialect_guessed) {
            target.set_dialect(dialect);
        }
        target.is_default = [false; 2];
        target.source = format!("the graph has {namespace} there");
        Ok(Some(target))
    }
}
