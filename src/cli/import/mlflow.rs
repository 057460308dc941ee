//! MLflow's registry, from a running server or from saved replies.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, bail};
use lineage_connectors::import::Translation;
use lineage_connectors::mlflow::Registry;
use serde_json::Value;

use super::service::{Service, status_of};
use super::summary::ImportSummary;
use super::{Input, Settings, sink};
use crate::cli::client::Client;

const API: &str = "/api/2.0/mlflow";
/// Within what both searches allow, on Databricks too.
const PAGE_SIZE: &str = "200";

pub fn load(client: &Client, inputs: &[Input], settings: &Settings) -> anyhow::Result<ImportSummary> {
    let mut summary = ImportSummary::new("model version", inputs);
    let mut registry = Registry::default();
    let mut translation = Translation::new(format!("mlflow:{}", settings.scope));
    let is_complete = match inputs {
        [input] if let Some(url) = input.url() => {
            let mut service = Service::new(url, &settings.login, "MLFLOW_TRACKING")?;
            service.use_basic_authentication();
            read_server(&service, &mut registry, &mut summary)?;
            registry.url = Some(service.url);
            true
        }
        _ if inputs.iter().any(|input| input.url().is_some()) => bail!("give one URL, or files and no URL"),
        _ => read_saved(inputs, &mut registry, &mut summary),
    };
    if settings.prune && !is_complete {
        summary.warn("nothing was pruned, because the saved replies hold an error or lack a run".into());
    }
    registry.translate(settings.defaults(), &mut translation);
    sink::send(client, translation, settings.prune && is_complete, &mut summary)?;
    Ok(summary)
}

fn read_server(service: &Service, registry: &mut Registry, summary: &mut ImportSummary) -> anyhow::Result<()> {
    search(service, "registered-models", registry)?;
    search(service, "model-versions", registry)?;
    let mut fetch = |registry: &mut Registry, what: String, path: &str, query: &[(&str, &str)]| {
        match service.get(&format!("{API}/{path}"), query) {
            Ok(reply) => registry.add(&reply),
            // Runs are deleted while their versions live on.
            Err(error) if status_of(&error) == Some(404) => {}
            Err(error) if status_of(&error).is_some() => summary.skip(&what, error),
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

/// True if nothing suggests that the server holds more.
fn read_saved(inputs: &[Input], registry: &mut Registry, summary: &mut ImportSummary) -> bool {
    let mut has_error = false;
    let mut has_last_page = BTreeMap::new();
    for input in inputs {
        let read =
            || serde_json::from_str::<Value>(&input.read_text(&summary.progress)?).context("it is not whole JSON");
        let Ok(reply) = read().map_err(|error| summary.skip(&input.shown(), format!("{error:#}"))) else { continue };
        has_error |= reply.get("error_code").is_some();
        for list in ["registered_models", "model_versions"].into_iter().filter(|list| reply.get(list).is_some()) {
            *has_last_page.entry(list).or_default() |= next_page(&reply).is_none();
        }
        registry.add(&reply);
    }
    for (list, _) in has_last_page.into_iter().filter(|(_, has_last): &(_, bool)| !has_last) {
        summary.skip(list, "the last page is not among the saved replies");
    }
    !has_error && registry.wanted_runs().is_empty()
}
