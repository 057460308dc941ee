//! Sends one origin's items to `graphImport`, in pieces that are each atomic.

use std::collections::{BTreeSet, HashSet};

use anyhow::bail;
use lineage_connectors::import::{Asset, Entry, Item, TaskRef, Time, Translation, graph_import};
use lineage_model::AssetName;
use lineage_model::redact_urls;
use serde_json::{Value, json};

use super::BATCH_BYTES;
use super::summary::ImportSummary;
use crate::cli::client::{Client, items, text};

const IMPORT: &str = "mutation($input: GraphImportInput!) {
  graphImport(input: $input) {
    userErrors { message field }
    diagnostics { code message line task { name } }
    added { assets tasks edges }
    catalogs
  }
}";

pub struct Sink<'a> {
    client: &'a Client,
    origin: String,
    batch: Vec<Entry>,
    bytes: usize,
    /// Every task that the import names, which pruning spares.
    tasks: BTreeSet<(String, String)>,
    as_of: Option<Time>,
    /// The tasks that were refused. Their runs are left out too, since a run would create its task.
    refused: HashSet<(String, String)>,
}

/// Sends a whole translation, and accounts for what it left out.
pub fn send(client: &Client, translation: Translation, prune: bool, summary: &mut ImportSummary) -> anyhow::Result<()> {
    let Translation { origin, entries, skipped, passed_over, warnings, as_of } = translation;
    for (place, why) in skipped.iter() {
        summary.skip(place, why);
    }
    for (place, why) in passed_over.iter() {
        summary.pass_over(|| place.clone(), why);
    }
    for warning in warnings {
        summary.warn(warning);
    }
    let mut sink = Sink { as_of, ..Sink::new(client, origin) };
    entries.into_iter().try_for_each(|entry| sink.add(entry, summary))?;
    sink.finish(prune, summary)
}

fn key(task: &TaskRef) -> (String, String) {
    (task.namespace.clone(), task.name.clone())
}

impl<'a> Sink<'a> {
    pub fn new(client: &'a Client, origin: String) -> Self {
        let (batch, tasks, refused) = Default::default();
        Self { client, origin, batch, bytes: 0, tasks, as_of: None, refused }
    }

    /// What the graph calls the catalog of a table on this server. If no other server holds it, this one now does.
    pub fn catalog_on(&self, server: &str, table: &AssetName, summary: &mut ImportSummary) -> anyhow::Result<String> {
        let claim = Asset { server: Some(server.into()), declared: Some(false), ..Asset::named(table) };
        let reply = self.call(&graph_import(&self.origin, [&claim.into()]))?;
        summary.note(&reply);
        for error in items(&reply["userErrors"]) {
            summary.warn(format!("{server} is not told apart from other servers, because {}", text(&error["message"])));
        }
        Ok(reply["catalogs"][0].as_str().map_or_else(|| table.parts().catalog.into(), String::from))
    }

    /// Keeps a task from being pruned, and leaves it as it is.
    pub fn spare(&mut self, task: &TaskRef) {
        self.tasks.insert(key(task));
    }

    pub fn add(&mut self, entry: Entry, summary: &mut ImportSummary) -> anyhow::Result<()> {
        let bytes = serde_json::to_vec(&entry.item)?.len();
        if self.bytes + bytes > BATCH_BYTES {
            self.flush(summary)?;
        }
        match &entry.item {
            Item::Task(task) => self.tasks.extend(task.parent.iter().chain([&task.reference()]).map(key)),
            Item::ModelVersion(version) => self.tasks.extend(version.task.iter().map(key)),
            Item::Run(run) => self.spare(&run.task),
            Item::Asset(_) | Item::Usage(_) => {}
        }
        self.bytes += bytes;
        self.batch.push(entry);
        Ok(())
    }

    fn flush(&mut self, summary: &mut ImportSummary) -> anyhow::Result<()> {
        self.bytes = 0;
        let batch = std::mem::take(&mut self.batch);
        self.send(batch, summary).map_err(|error| summary.cancelled(error))
    }

    /// An item that is refused is skipped. The others are sent again in halves, so that many refusals stay cheap.
    fn send(&mut self, mut batch: Vec<Entry>, summary: &mut ImportSummary) -> anyhow::Result<()> {
        batch.retain(|entry| !matches!(&entry.item, Item::Run(run) if self.refused.contains(&key(&run.task))));
        if batch.is_empty() {
            return Ok(());
        }
        let reply = self.call(&graph_import(&self.origin, batch.iter().map(|entry| &entry.item)))?;
        let Some(error) = items(&reply["userErrors"]).next() else {
            summary.note(&reply);
            summary.loaded(batch.iter().map(|entry| entry.records).sum());
            return Ok(());
        };
        let list = text(&error["field"][1]);
        let place = text(&error["field"][2]).parse().ok();
        let mut in_list = (0..batch.len()).filter(|at| batch[*at].item.field() == list);
        let Some(refused) = place.and_then(|place| in_list.nth(place)) else { bail!("{}", text(&error["message"])) };
        let refused = batch.remove(refused);
        summary.skip(&refused.place, text(&error["message"]));
        if let Item::Task(task) = &refused.item {
            self.refused.insert(key(&task.reference()));
        }
        let later = batch.split_off(batch.len() / 2);
        self.send(batch, summary).and_then(|()| self.send(later, summary))
    }

    fn call(&self, input: &impl serde::Serialize) -> anyhow::Result<Value> {
        let input = serde_json::to_string(input)?;
        let body = format!(r#"{{"query":{},"variables":{{"input":{}}}}}"#, json!(IMPORT), redact_urls(&input));
        Ok(self.client.post("/graphql", &body)?["data"]["graphImport"].take())
    }

    /// Sends the rest. Prunes only after an import that lost nothing and was not empty.
    pub fn finish(mut self, prune: bool, summary: &mut ImportSummary) -> anyhow::Result<()> {
        self.flush(summary)?;
        if prune && (summary.has_skipped() || summary.is_empty()) {
            summary.warn("nothing was pruned, because not everything was loaded".into());
        } else if prune {
            let kept = std::mem::take(&mut self.tasks).into_iter().map(|(namespace, name)| TaskRef { namespace, name });
            let kept: Vec<_> = kept.collect();
            let reply = self.call(&json!({ "origin": self.origin, "pruneTo": kept, "pruneAt": self.as_of }))?;
            for error in items(&reply["userErrors"]) {
                summary.skip("--prune", text(&error["message"]));
            }
        }
        Ok(())
    }
}
