//! MLflow's model registry, from a running server or from saved replies.
//!
//! Each version is an asset, made by a task of its own: its training run, or its copying from another version.

mod registry;
mod training;

use std::collections::{BTreeMap, HashSet};

use anyhow::bail;
use lineage_model::Role;
use serde::Deserialize;
use serde_json::Value;

use self::registry::Registry;
use crate::input::Input;
use crate::runner::{Connector, Coverage, Emitter, Evidence, Format};
use crate::source::Identity;
use crate::support::json;
use crate::support::service::{Service, status_of};
use crate::support::{DefaultNames, Login};

const API: &str = "/api/2.0/mlflow";
/// Within what both searches allow, on Databricks too.
const PAGE_SIZE: &str = "200";

#[derive(Deserialize)]
pub struct Mlflow {
    #[serde(flatten)]
    pub names: DefaultNames,
    #[serde(flatten)]
    pub login: Login,
}

impl Connector for Mlflow {
    const FORMAT: Format = Format {
        name: "mlflow",
        description: "The tracking server's URL, or its saved replies",
        record: "model version",
        role: Role::Defines,
        identity: Identity::Export,
        without_lineage: "no version's run names its data; log that with mlflow.log_input",
        extensions: &["json"],
        url_schemes: &[],
        signatures: &[
            (Evidence::UsualFields, &["\"model_versions\""]),
            (Evidence::UsualFields, &["\"registered_models\""]),
        ],
    };

    fn read(&self, inputs: &[&Input], emitter: &mut Emitter<'_>) -> anyhow::Result<Coverage> {
        let mut registry = Registry::default();
        let coverage = match inputs {
            [input] if let Some(url) = input.url() => {
                let mut service = Service::new(url, &self.login, "MLFLOW_TRACKING")?;
                service.use_basic_authentication();
                read_server(&service, &mut registry, emitter)?;
                registry.url = Some(service.url);
                Coverage::Complete
            }
            _ if inputs.iter().any(|input| input.url().is_some()) => bail!("give one URL, or files and no URL"),
            _ => read_saved(inputs, &mut registry, emitter),
        };
        registry.emit(self.names.as_defaults(), emitter);
        Ok(coverage)
    }
}

fn read_server(service: &Service, registry: &mut Registry, emitter: &mut Emitter<'_>) -> anyhow::Result<()> {
    search(service, "registered-models", registry)?;
    search(service, "model-versions", registry)?;
    let mut fetch = |registry: &mut Registry, what: String, path: &str, query: &[(&str, &str)]| {
        match service.get(&format!("{API}/{path}"), query) {
            Ok(reply) => registry.add(&reply),
            // Runs are deleted while their versions live on.
            Err(error) if status_of(&error) == Some(404) => {}
            Err(error) if status_of(&error).is_some() => emitter.skip(&what, error),
            Err(error) => return Err(error),
        }
        Ok(())
    };
    for id in registry.wanted_logged_models() {
        fetch(registry, format!("logged model {id}"), &format!("logged-models/{id}"), &[])?;
    }
    for id in registry.wanted_runs() {
        fetch(registry, format!("run {id}"), "runs/get", &[("run_id", &id)])?;
    }
    Ok(())
}

fn search(service: &Service, what: &str, registry: &mut Registry) -> anyhow::Result<()> {
    let path = format!("{API}/{what}/search");
    let mut seen = HashSet::new();
    let mut reply = service.get(&path, &[("max_results", PAGE_SIZE)])?;
    loop {
        registry.add(&reply);
        let Some(token) = next_page(&reply).map(String::from) else { return Ok(()) };
        if !seen.insert(token.clone()) {
            bail!("{}{path} gives the same page again and again", service.url);
        }
        reply = service.get(&path, &[("max_results", PAGE_SIZE), ("page_token", &token)])?;
    }
}

fn next_page(reply: &Value) -> Option<&str> {
    reply["next_page_token"].as_str().filter(|token| !token.is_empty())
}

fn read_saved(inputs: &[&Input], registry: &mut Registry, emitter: &mut Emitter<'_>) -> Coverage {
    let mut has_error = false;
    let mut has_last_page = BTreeMap::new();
    for input in inputs {
        let text = emitter.read_text(input).map_err(|error| error.to_string());
        let reply = match text.and_then(|text| json::parse::<Value>(&text)) {
            Ok(reply) => reply,
            Err(error) => {
                emitter.skip(input.shown(), error);
                continue;
            }
        };
        has_error |= reply.get("error_code").is_some();
        for list in ["registered_models", "model_versions"].into_iter().filter(|list| reply.get(list).is_some()) {
            *has_last_page.entry(list).or_default() |= next_page(&reply).is_none();
        }
        registry.add(&reply);
    }
    for (list, _) in has_last_page.into_iter().filter(|(_, has_last): &(_, bool)| !has_last) {
        emitter.skip(list, "the last page is not among the saved replies");
    }
    if has_error || !registry.wanted_runs().is_empty() {
        return Coverage::Partial("the saved replies hold an error or lack a run");
    }
    Coverage::Complete
}
