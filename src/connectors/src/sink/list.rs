//! A sink that keeps what it is given, for `check` and for tests.

use lineage_model::Origin;

use super::{Receipt, Sink};
use crate::items::{Item, TaskRef, Time};

/// It refuses nothing.
#[derive(Default)]
pub struct ListSink {
    pub writes: Vec<Write>,
}

pub enum Write {
    Items { origin: Origin, items: Vec<Item> },
    Events(Vec<String>),
    Prune { origin: Origin, keep: Vec<TaskRef>, as_of: Option<Time> },
}

impl ListSink {
    pub fn into_items(self) -> Vec<Item> {
        let items = self.writes.into_iter().flat_map(|write| match write {
            Write::Items { items, .. } => items,
            Write::Events(_) | Write::Prune { .. } => Vec::new(),
        });
        items.collect()
    }

    fn record(&mut self, write: Write) -> anyhow::Result<Receipt> {
        self.writes.push(write);
        Ok(Receipt::default())
    }
}

impl Sink for ListSink {
    fn write(&mut self, origin: &Origin, items: &[&Item]) -> anyhow::Result<Receipt> {
        self.record(Write::Items { origin: origin.clone(), items: items.iter().copied().cloned().collect() })
    }

    fn write_events(&mut self, events: &[&str]) -> anyhow::Result<Receipt> {
        self.record(Write::Events(events.iter().copied().map(String::from).collect()))
    }

    fn prune(&mut self, origin: &Origin, keep: &[TaskRef], as_of: Option<Time>) -> anyhow::Result<Receipt> {
        self.record(Write::Prune { origin: origin.clone(), keep: keep.to_vec(), as_of })
    }
}
