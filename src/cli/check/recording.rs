//! A sink for the scan of one side of a change. It keeps what it is given, and writes nothing to the user's graph.

use std::collections::HashMap;

use anyhow::Context;
use lineage_connectors::items::{Column, Item, TaskRef};
use lineage_connectors::sink::{End, ListSink, Outcome, Output, Receipt, ServerSink, Sink, Start};
use lineage_connectors::source::{Placement, Source};
use lineage_model::{AssetName, Origin};

use crate::cli::client::Client;
use crate::server::Config;

/// The sources of the working tree, by format, scope and project. The base's copy lies elsewhere, but is the same sources.
pub type Placements = HashMap<(&'static str, Option<String>, Option<String>, Vec<String>), Placement>;

pub struct Import {
    pub origin: Origin,
    pub items: Vec<Item>,
    start: Start,
}

pub struct Recording<'a> {
    pub imports: Vec<Import>,
    /// The folder that is scanned.
    folder: String,
    placements: &'a mut Placements,
    /// Answers for the user's graph, if there is one.
    graph: ListSink,
    config: &'a Config,
    /// A graph of the imports before the open one, made once a template asks for a table's columns.
    own_graph: Option<Client>,
    in_own_graph: usize,
}

impl<'a> Recording<'a> {
    pub fn new(
        folder: &std::path::Path,
        graph: Option<&Client>,
        config: &'a Config,
        placements: &'a mut Placements,
    ) -> Self {
        let folder = folder.canonicalize().unwrap_or_default().to_string_lossy().into_owned();
        let graph = graph.map_or_else(ListSink::default, |client| ListSink::beside(client));
        Self { imports: Vec::new(), folder, placements, graph, config, own_graph: None, in_own_graph: 0 }
    }

    fn key(&self, source: &Source) -> (&'static str, Option<String>, Option<String>, Vec<String>) {
        let places = source
            .locations
            .iter()
            .map(|it| it.address.split_once(&self.folder).map_or("", |(_, rest)| rest).to_owned());
        (
            source.format,
            source.scope.clone(),
            source.project.as_ref().map(|project| project.name.clone()),
            places.collect(),
        )
    }

    fn own_columns(&mut self, table: &AssetName) -> anyhow::Result<Option<Vec<Column>>> {
        let ended = &self.imports[..self.imports.len().saturating_sub(1)];
        if ended.is_empty() {
            return Ok(None);
        }
        let client = self.own_graph.take().map_or_else(|| Client::scratch(self.config), Ok)?;
        let mut sink = ServerSink::new(self.own_graph.insert(client));
        for import in &ended[std::mem::replace(&mut self.in_own_graph, ended.len())..] {
            sink.begin(&Start { prune: false, ..import.start.clone() })?;
            for items in import.items.chunks(100) {
                sink.write(&Vec::from_iter(items))?;
            }
            sink.end(&End { complete: false, as_of: None, error: None, trouble: Vec::new() })?;
        }
        sink.find_columns(table)
    }
}

impl Sink for Recording<'_> {
    fn find_source(&mut self, source: &Source) -> anyhow::Result<Option<Placement>> {
        self.graph.find_source(source)
    }

    fn begin(&mut self, start: &Start) -> anyhow::Result<Placement> {
        let key = self.key(&start.source);
        let placement = self.placements.get(&key).cloned().map_or_else(|| self.graph.begin(start), Ok)?;
        self.placements.insert(key, placement.clone());
        self.imports.push(Import {
            origin: Origin::new(&placement.name, start.role),
            items: Vec::new(),
            start: start.clone(),
        });
        Ok(placement)
    }

    fn write(&mut self, items: &[&Item]) -> anyhow::Result<Receipt> {
        self.imports.last_mut().context("no import has begun")?.items.extend(items.iter().copied().cloned());
        Ok(Receipt::default())
    }

    /// Events tell of runs, which no commit changes.
    fn write_events(&mut self, _: &[&str]) -> anyhow::Result<Receipt> {
        Ok(Receipt::default())
    }

    fn end(&mut self, _: &End) -> anyhow::Result<Outcome> {
        Ok(Outcome::default())
    }

    fn lacks_edges(&mut self, _: &str) -> anyhow::Result<bool> {
        Ok(false)
    }

    fn find_columns(&mut self, table: &AssetName) -> anyhow::Result<Option<Vec<Column>>> {
        self.own_columns(table)?.map_or_else(|| self.graph.find_columns(table), |own| Ok(Some(own)))
    }

    fn find_outputs(&mut self, tasks: &[TaskRef]) -> anyhow::Result<Vec<Option<Output>>> {
        self.graph.find_outputs(tasks)
    }
}
