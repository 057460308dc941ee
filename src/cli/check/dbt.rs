//! A dbt build as a change.

use std::path::Path;

use anyhow::{Context, bail};
use lineage_connectors::items::Item;
use lineage_connectors::job::Job;
use lineage_connectors::runner::NoProgress;
use lineage_connectors::sink::ListSink;
use lineage_model::{Origin, into_set};

use crate::cli::client::Client;
use crate::cli::output::tell;

pub fn read(client: &Client, jobs: &[Job]) -> anyhow::Result<(Origin, Vec<Item>)> {
    let mut sink = ListSink::beside(client);
    for job in jobs {
        let summary = job.run(false, &mut sink, &NoProgress)?;
        // What is left out would look deleted, or hide a break.
        if let Some(skipped) = summary.skipped.first() {
            bail!("{skipped}");
        }
        for warning in &summary.warnings {
            tell("warning", warning);
        }
    }
    if sink.origins().count() > 1 {
        bail!("there are several dbt projects; check one at a time");
    }
    let origin = sink.origins().next().context("there is no dbt project")?.clone();
    let mut items = sink.into_items();
    // A model's columns follow from its new SQL. catalog.json may be older than that.
    let models = into_set(items.iter().filter_map(|item| match item {
        Item::Task(task) => task.sql.as_ref()?.output.clone(),
        _ => None,
    }));
    for item in &mut items {
        if let Item::Asset(asset) = item
            && asset.columns_complete
            && models.binary_search(&asset.name).is_ok()
        {
            asset.columns = None;
            asset.columns_complete = false;
        }
    }
    Ok((origin, items))
}

pub fn is_build(path: &Path) -> bool {
    let is_manifest = [".json", ".json.gz"].iter().any(|end| path.to_string_lossy().ends_with(end));
    is_manifest || ["manifest.json", "manifest.json.gz", "dbt_project.yml"].iter().any(|name| path.join(name).exists())
}
