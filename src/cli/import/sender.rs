//! Sends one origin's items to `graphImport`, in pieces that are each atomic.

use std::collections::{BTreeSet, HashSet};

use anyhow::bail;
use lineage_connectors::import::{Asset, Entry, Item, TaskRef, Time, Translation, graph_import};
use lineage_connectors::secrets::masked;
use lineage_model::AssetName;
use serde_json::{Value, json};

use super::PIECE_BYTES;
use super::tally::Tally;
use crate::cli::client::{Client, items, text};

const IMPORT: &str = "mutation($input: GraphImportInput!) {
  graphImport(input: $input) {
    userErrors { message field }
    diagnostics { code message line task { name } }
    added { assets tasks edges }
    catalogs
  }
}";

pub struct Sender<'a> {
    client: &'a Client,
    origin: String,
    piece: Vec<Entry>,
    bytes: usize,
    /// Every task that the import names, which pruning spares.
    tasks: BTreeSet<(String, String)>,
    as_of: Option<Time>,
    /// The tasks that were refused. Their runs are left out too, since a run would create its task.
    refused: HashSet<(String, String)>,
}

/// Sends a whole translation, and accounts for what it left out.
pub fn send(client: &Client, translation: Translation, prune: bool, tally: &mut Tally) -> anyhow::Result<()> {
    let Translation { origin, entries, skipped, passed_over, warnings, as_of } = translation;
    skipped.iter().for_each(|(place, why)| tally.skip(place, why));
    passed_over.iter().for_each(|(place, why)| tally.pass_over(|| place.clone(), why));
    warnings.into_iter().for_each(|warning| tally.warn(warning));
    let mut sender = Sender { as_of, ..Sender::new(client, origin) };
    entries.into_iter().try_for_each(|entry| sender.add(entry, tally))?;
    sender.finish(prune, tally)
}

fn key(task: &TaskRef) -> (String, String) {
    (task.namespace.clone(), task.name.clone())
}

impl<'a> Sender<'a> {
    pub fn new(client: &'a Client, origin: String) -> Self {
        let (piece, tasks, refused) = Default::default();
        Self { client, origin, piece, bytes: 0, tasks, as_of: None, refused }
    }

    /// What the graph calls the catalog of a table on this server. If no other server holds it, this one now does.
    pub fn catalog_on(&self, server: &str, table: &AssetName, tally: &mut Tally) -> anyhow::Result<String> {
        let claim = Asset { server: Some(server.into()), declared: Some(false), ..Asset::named(table) };
        let reply = self.call(&graph_import(&self.origin, [&claim.into()]))?;
        tally.note(&reply);
        for error in items(&reply["userErrors"]) {
            tally.warn(format!("{server} is not told apart from other servers, because {}", text(&error["message"])));
        }
        Ok(reply["catalogs"][0].as_str().map_or_else(|| table.parts().catalog.into(), String::from))
    }

    /// Keeps a task from being pruned, and leaves it as it is.
    pub fn spare(&mut self, task: &TaskRef) {
        self.tasks.insert(key(task));
    }

    pub fn add(&mut self, entry: Entry, tally: &mut Tally) -> anyhow::Result<()> {
        let bytes = serde_json::to_vec(&entry.item)?.len();
        if self.bytes + bytes > PIECE_BYTES {
            self.flush(tally)?;
        }
        match &entry.item {
            Item::Task(task) => self.tasks.extend(task.parent.iter().chain([&task.reference()]).map(key)),
            Item::ModelVersion(version) => self.tasks.extend(version.task.iter().map(key)),
            Item::Run(run) => self.spare(&run.task),
            Item::Asset(_) | Item::Usage(_) => {}
        }
        self.bytes += bytes;
        self.piece.push(entry);
        Ok(())
    }

    fn flush(&mut self, tally: &mut Tally) -> anyhow::Result<()> {
        self.bytes = 0;
        let piece = std::mem::take(&mut self.piece);
        self.send(piece, tally).map_err(|error| tally.interrupted(error))
    }

    /// An item that is refused is skipped. The others are sent again in halves, so that many refusals stay cheap.
    fn send(&mut self, mut piece: Vec<Entry>, tally: &mut Tally) -> anyhow::Result<()> {
        piece.retain(|entry| !matches!(&entry.item, Item::Run(run) if self.refused.contains(&key(&run.task))));
        if piece.is_empty() {
            return Ok(());
        }
        let reply = self.call(&graph_import(&self.origin, piece.iter().map(|entry| &entry.item)))?;
        let Some(error) = items(&reply["userErrors"]).next() else {
            tally.note(&reply);
            tally.loaded(piece.iter().map(|entry| entry.records).sum());
            return Ok(());
        };
        let (list, place) = (text(&error["field"][1]), text(&error["field"][2]).parse().ok());
        let mut in_list = (0..piece.len()).filter(|at| piece[*at].item.field() == list);
        let Some(refused) = place.and_then(|place| in_list.nth(place)) else { bail!("{}", text(&error["message"])) };
        let refused = piece.remove(refused);
        tally.skip(&refused.place, text(&error["message"]));
        if let Item::Task(task) = &refused.item {
            self.refused.insert(key(&task.reference()));
        }
        let later = piece.split_off(piece.len() / 2);
        self.send(piece, tally).and_then(|()| self.send(later, tally))
    }

    fn call(&self, input: &impl serde::Serialize) -> anyhow::Result<Value> {
        let input = serde_json::to_string(input)?;
        let body = format!(r#"{{"query":{},"variables":{{"input":{}}}}}"#, json!(IMPORT), masked(&input));
        Ok(self.client.post("/graphql", &body)?["data"]["graphImport"].take())
    }

    /// Sends the rest. Prunes only after an import that lost nothing and was not empty.
    pub fn finish(mut self, prune: bool, tally: &mut Tally) -> anyhow::Result<()> {
        self.flush(tally)?;
        if prune && (tally.has_skipped() || tally.is_empty()) {
            tally.warn("nothing was pruned, because not everything was loaded".into());
        } else if prune {
            let kept = std::mem::take(&mut self.tasks).into_iter().map(|(namespace, name)| TaskRef { namespace, name });
            let kept: Vec<_> = kept.collect();
            let reply = self.call(&json!({ "origin": self.origin, "pruneTo": kept, "pruneAt": self.as_of }))?;
            items(&reply["userErrors"]).for_each(|error| tally.skip("--prune", text(&error["message"])));
        }
        Ok(())
    }
}
