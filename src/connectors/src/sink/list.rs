//! A sink that keeps what it is given, for `check` and for tests.

use lineage_model::{AssetName, DEFAULT_SCOPE, Origin};
use lineage_net::api::ApiClient;

use super::{End, Outcome, Output, Receipt, ServerSink, Sink, Start};
use crate::items::{Column, Item, TaskRef};
use crate::source::{Placement, Source};

/// It refuses nothing.
#[derive(Default)]
pub struct ListSink {
    pub writes: Vec<Write>,
    server: Option<ServerSink>,
}

pub enum Write {
    Begin { origin: Origin, start: Box<Start> },
    Items(Vec<Item>),
    Events(Vec<String>),
    End(End),
}

impl ListSink {
    /// It asks a server which source is meant and what the graph knows, and writes nothing there.
    pub fn beside(api: &ApiClient) -> Self {
        Self { writes: Vec::new(), server: Some(ServerSink::new(api)) }
    }

    /// Of each import.
    pub fn origins(&self) -> impl Iterator<Item = &Origin> {
        self.writes.iter().filter_map(|write| match write {
            Write::Begin { origin, .. } => Some(origin),
            _ => None,
        })
    }

    pub fn into_items(self) -> Vec<Item> {
        let items = self.writes.into_iter().flat_map(|write| match write {
            Write::Items(items) => items,
            _ => Vec::new(),
        });
        items.collect()
    }
}

impl Sink for ListSink {
    fn find_source(&mut self, source: &Source) -> anyhow::Result<Option<Placement>> {
        self.server.as_mut().map_or(Ok(None), |server| server.find_source(source))
    }

    fn begin(&mut self, start: &Start) -> anyhow::Result<Placement> {
        let source = &start.source;
        let placement = self.find_source(source)?.unwrap_or_else(|| {
            let name = match (&source.project, &source.scope) {
                (Some(project), Some(scope)) => format!("{}@{scope}", project.name),
                (Some(project), None) => project.name.clone(),
                (None, scope) => scope.as_deref().unwrap_or(DEFAULT_SCOPE).to_owned(),
            };
            let prefixes = vec![String::new(); source.locations.len()];
            Placement { name: format!("{}:{name}", source.format), prefixes }
        });
        let origin = Origin::new(&placement.name, start.role);
        self.writes.push(Write::Begin { origin, start: Box::new(start.clone()) });
        Ok(placement)
    }

    fn write(&mut self, items: &[&Item]) -> anyhow::Result<Receipt> {
        self.writes.push(Write::Items(items.iter().copied().cloned().collect()));
        Ok(Receipt::default())
    }

    fn write_events(&mut self, events: &[&str]) -> anyhow::Result<Receipt> {
        self.writes.push(Write::Events(events.iter().copied().map(String::from).collect()));
        Ok(Receipt::default())
    }

    fn end(&mut self, end: &End) -> anyhow::Result<Outcome> {
        self.writes.push(Write::End(end.clone()));
        Ok(Outcome::default())
    }

    fn find_columns(&mut self, table: &AssetName) -> anyhow::Result<Option<Vec<Column>>> {
        self.server.as_mut().map_or(Ok(None), |server| server.find_columns(table))
    }

    fn find_outputs(&mut self, tasks: &[TaskRef]) -> anyhow::Result<Vec<Option<Output>>> {
        self.server.as_mut().map_or(Ok(vec![None; tasks.len()]), |server| server.find_outputs(tasks))
    }

    fn lacks_edges(&mut self, _: &str) -> anyhow::Result<bool> {
        Ok(false)
    }
}
