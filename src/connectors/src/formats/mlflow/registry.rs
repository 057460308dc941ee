//! The registry's models, versions and runs, gathered from the replies of MLflow's REST API.

use std::collections::{BTreeMap, BTreeSet};

use lineage_model::defaults::Defaults;
use lineage_model::{AssetName, FullName, RunState, TaskKind, Timestamp, quoted, without_secrets};
use serde_json::{Value, json};

use super::training::Training;
use crate::items::{Asset, ModelVersion, Run, Task, Time};
use crate::runner::{Cause, Emitter};
use crate::support::json::{id, members, text};

const RUN_NOT_FOUND: Cause = Cause {
    what: "a model version's run was not found",
    fix: "restore the run in MLflow, or add its saved reply to the import",
};
const DATASET_LEFT_OUT: Cause =
    Cause { what: "a training dataset is left out", fix: "log it with its source, or name it catalog.schema.table" };
const BASE_NOT_FOUND: Cause =
    Cause { what: "a model that a run started from is left out", fix: "register that model in MLflow" };

/// A model's name in the registry, and a version.
type Key = (String, String);

#[derive(Default)]
pub struct Registry {
    versions: BTreeMap<Key, Value>,
    models: BTreeMap<String, Value>,
    runs: BTreeMap<String, Value>,
    /// The run of each logged model.
    logged: BTreeMap<String, String>,
    /// The versions that each logged model was registered as.
    registered: BTreeMap<String, BTreeSet<Key>>,
    /// Where its pages are, if it was read from a server.
    pub url: Option<String>,
}

impl Registry {
    /// Takes what a reply holds, whichever request it answers.
    pub fn add(&mut self, reply: &Value) {
        let all = |one: &str, many: &str| members(&reply[one]).iter().chain(members(&reply[many]));
        for version in all("model_version", "model_versions") {
            if let Some(key) = text(&version["name"]).map(String::from).zip(id(&version["version"])) {
                let model = logged_model(version).or(text(&version["model_id"]));
                if let Some(model) = model.filter(|_| copied_from(version).is_none()) {
                    self.registered.entry(model.into()).or_default().insert(key.clone());
                }
                // A search leaves out the aliases that another reply may have given.
                let known = self.versions.entry(key).or_insert_with(|| version.clone());
                if version["aliases"].is_array() {
                    known["aliases"] = version["aliases"].clone();
                }
            }
        }
        for model in all("registered_model", "registered_models") {
            self.models.extend(text(&model["name"]).map(|name| (name.to_owned(), model.clone())));
        }
        for run in all("run", "runs") {
            self.runs.extend(text(&run["info"]["run_id"]).map(|id| (id.to_owned(), run.clone())));
        }
        for info in all("model", "models").map(|model| &model["info"]) {
            self.logged.extend(id(&info["model_id"]).zip(id(&info["source_run_id"])));
        }
    }

    /// The logged models through which alone some version's run can be found.
    pub fn wanted_logged_models(&self) -> BTreeSet<String> {
        let without_run = self.versions.values().filter(|version| text(&version["run_id"]).is_none());
        without_run.filter_map(logged_model).map(String::from).collect()
    }

    /// The runs that versions name and that no reply has given.
    pub fn wanted_runs(&self) -> BTreeSet<String> {
        let named = self.versions.values().filter_map(|version| self.run_id(version));
        named.filter(|id| !self.runs.contains_key(*id)).map(String::from).collect()
    }

    fn run_id<'a>(&'a self, version: &'a Value) -> Option<&'a str> {
        text(&version["run_id"]).or_else(|| self.logged.get(logged_model(version)?).map(String::as_str))
    }

    pub fn emit(&self, defaults: Defaults<'_>, emitter: &mut Emitter<'_>) {
        for (key, version) in &self.versions {
            let place = format!("model {} version {}", quoted(&key.0), key.1);
            if let Err(why) = self.version(&place, key, version, defaults, emitter) {
                emitter.skip(place, why);
            }
        }
    }

    fn version(
        &self,
        place: &str,
        key: &Key,
        version: &Value,
        defaults: Defaults<'_>,
        emitter: &mut Emitter<'_>,
    ) -> Result<(), String> {
        let name = version_name(key)?;
        let mut task = Task::named(emitter.origin(), format!("{}@{}", key.0, key.1));
        let run = self.run_id(version).and_then(|id| self.runs.get(id));
        let mut training = run.map(|run| self.training(version, run, defaults));
        emitter.add(place, 0, self.asset(&name, key, version, run));
        if let Some(original) = copied_from(version) {
            let original = version_name(&original)?;
            training = Some(training.unwrap_or_default().passed_on_by(&original));
            task.kind = Some(TaskKind::Other);
            task.description = Some(format!("Copied from {original}"));
            emitter.add(place, 0, task.clone());
        } else if let Some(run) = run {
            emitter.add(place, 0, self.training_task(task.clone(), run));
            if let Some(event) = run_event(&task, &run["info"]) {
                emitter.add(place, 0, event);
            }
        } else if self.run_id(version).is_some() {
            emitter
                .warn(RUN_NOT_FOUND, format!("{place}: its run was not found, so what it learned from is not known"));
        }
        let warnings = training.iter().flat_map(|training| &training.warnings);
        for warning in warnings {
            emitter.warn(DATASET_LEFT_OUT, format!("{place}: {warning}"));
        }
        for model in training.iter().flat_map(|training| &training.unregistered) {
            emitter.warn(BASE_NOT_FOUND, format!("{place}: its run loaded {}, which is no version", quoted(model)));
        }
        let registration = ModelVersion {
            model: name.without_version().into(),
            version: key.1.clone(),
            aliases: Some(self.aliases(key, version)),
            model_aliases: self.model_aliases(key),
            task: training.is_some().then(|| task.reference()),
            trained_on: training.as_ref().map(|training| training.assets.iter().map(AssetName::to_string).collect()),
            features: training.map(|training| training.features.iter().map(FullName::to_string).collect()),
            description: None,
        };
        emitter.add(place, 1, registration);
        Ok(())
    }

    /// The run's data, and the models that it started from.
    fn training(&self, version: &Value, run: &Value, defaults: Defaults<'_>) -> Training {
        let run_id = text(&run["info"]["run_id"]);
        let is_own = |model: &&str| {
            let mut registered = self.registered.get(*model).into_iter().flatten().map(|key| &self.versions[key]);
            logged_model(version) == Some(*model)
                || model_ids(&run["outputs"]["model_outputs"]).any(|own| own == *model)
                || self.logged.get(*model).map(String::as_str) == run_id
                || registered.any(|other| self.run_id(other) == run_id)
        };
        let (own, others): (Vec<_>, Vec<_>) = model_ids(&run["inputs"]["model_inputs"]).partition(is_own);
        let mut training = Training::of(run, !own.is_empty(), defaults);
        // One that has metrics here was only compared with.
        for model in others.into_iter().filter(|model| !model_ids(&run["data"]["metrics"]).any(|it| it == *model)) {
            match self.registered.get(model) {
                Some(keys) => training.assets.extend(keys.iter().filter_map(|key| version_name(key).ok())),
                None => training.unregistered.push(model.into()),
            }
        }
        training
    }

    fn asset(&self, name: &AssetName, (model_name, number): &Key, version: &Value, run: Option<&Value>) -> Asset {
        let model = self.models.get(model_name).unwrap_or(&Value::Null);
        let tag = |tag: &Value| {
            let key = text(&tag["key"]).filter(|key| !key.starts_with("mlflow."))?;
            Some(text(&tag["value"]).map_or_else(|| key.to_owned(), |value| format!("{key}:{value}")))
        };
        let metrics = run.into_iter().flat_map(|run| members(&run["data"]["metrics"]));
        let metrics: BTreeMap<_, _> =
            metrics.filter_map(|metric| Some((text(&metric["key"])?, &metric["value"]))).collect();
        let stage = text(&version["current_stage"]).filter(|stage| *stage != "None");
        let model_page: String = url::form_urlencoded::byte_serialize(model_name.as_bytes()).collect();
        Asset {
            platform: Some("mlflow".into()),
            description: Some(text(&version["description"]).or(text(&model["description"])).unwrap_or_default().into()),
            tags: Some(members(&model["tags"]).iter().chain(members(&version["tags"])).filter_map(tag).collect()),
            location: text(&version["source"]).map(|source| without_secrets(source).into_owned()),
            url: self.page(&format!("models/{}/versions/{number}", model_page.replace('+', "%20"))),
            properties: Some(json!({ "runId": self.run_id(version), "stage": stage, "metrics": metrics })),
            ..Asset::named(name)
        }
    }

    fn training_task(&self, task: Task, run: &Value) -> Task {
        let info = &run["info"];
        let page = text(&info["experiment_id"]).zip(text(&info["run_id"]));
        Task {
            kind: Some(TaskKind::Training),
            description: text(&info["run_name"]).map(|name| format!("The run {name}")),
            creator: text(&info["user_id"]).map(String::from),
            url: page.and_then(|(experiment, run)| self.page(&format!("experiments/{experiment}/runs/{run}"))),
            ..task
        }
    }

    fn page(&self, path: &str) -> Option<String> {
        self.url.as_ref().map(|url| format!("{url}/#/{path}"))
    }

    /// With a model's last version, if the model's own record, which lists them all, was read.
    fn model_aliases(&self, key: &Key) -> Option<Vec<String>> {
        let is_last = self.versions.range(key..).nth(1).is_none_or(|((model, _), _)| *model != key.0);
        let model = self.models.get(&key.0).filter(|_| is_last)?;
        Some(members(&model["aliases"]).iter().filter_map(|alias| id(&alias["alias"])).collect())
    }

    fn aliases(&self, (model, number): &Key, version: &Value) -> Vec<String> {
        let Some(model) = self.models.get(model) else {
            return members(&version["aliases"]).iter().filter_map(id).collect();
        };
        let own = members(&model["aliases"]).iter().filter(|alias| id(&alias["version"]).as_ref() == Some(number));
        own.filter_map(|alias| id(&alias["alias"])).collect()
    }
}

/// A name of three parts, as in Unity Catalog, stays as it is.
fn version_name((model, version): &Key) -> Result<AssetName, String> {
    let name = match model.split('.').collect::<Vec<_>>()[..] {
        [catalog, schema, object] if ![catalog, schema, object].contains(&"") => {
            AssetName::new(catalog, schema, object)
        }
        _ => AssetName::new("mlflow", "default", model),
    };
    name?.with_version(Some(version))
}

fn logged_model(version: &Value) -> Option<&str> {
    let is_id = |id: &&str| id.strip_prefix("m-").is_some_and(|rest| rest.chars().all(|c| c.is_ascii_alphanumeric()));
    text(&version["source"])?.strip_prefix("models:/").filter(is_id)
}

fn model_ids(list: &Value) -> impl Iterator<Item = &str> {
    members(list).iter().filter_map(|item| text(&item["model_id"]))
}

fn copied_from(version: &Value) -> Option<Key> {
    let (model, number) = text(&version["source"])?.strip_prefix("models:/")?.rsplit_once('/')?;
    number.parse::<u64>().is_ok().then(|| (model.to_owned(), number.to_owned()))
}

fn run_event(task: &Task, info: &Value) -> Option<Run> {
    let state = match text(&info["status"])? {
        "FINISHED" => RunState::Succeeded,
        "FAILED" => RunState::Failed,
        "KILLED" => RunState::Aborted,
        _ => RunState::Running,
    };
    let millis: i64 = id(&info["end_time"]).or_else(|| id(&info["start_time"]))?.parse().ok()?;
    let at = Some(Time(Timestamp::from_micros(millis.saturating_mul(1_000))));
    Some(Run { task: task.reference(), run_id: id(&info["run_id"])?, state, at, error: None })
}
