//! A connector's side of the runner.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, BufRead};

use lineage_model::{AssetName, Origin};

use super::batch::Batches;
use super::summary::{Progress, Recorder};
use super::{Cause, Coverage};
use crate::input::Input;
use crate::items::{Asset, Entry, Item, Redact, TaskRef, Time};
use crate::sink::Sink;

/// Takes what a connector finds in one project.
///
/// A `place` is for messages: a file and a line such as `edges.csv:12`, or else an id.
pub struct Emitter<'a> {
    origin: Origin,
    as_of: Option<Time>,
    batches: Batches,
    /// Every task that the project names, which pruning spares.
    tasks: BTreeSet<TaskRef>,
    has_items: bool,
    sink: &'a mut dyn Sink,
    pub(super) recorder: Recorder<'a>,
}

impl<'a> Emitter<'a> {
    pub(super) fn new(origin: Origin, sink: &'a mut dyn Sink, recorder: Recorder<'a>) -> Self {
        Self {
            origin,
            as_of: None,
            batches: Batches::default(),
            tasks: BTreeSet::new(),
            has_items: false,
            sink,
            recorder,
        }
    }

    /// Who says so, and the namespace of its tasks: `<format>:<scope>` unless the connector has set another.
    pub fn origin(&self) -> &str {
        &self.origin.name
    }

    /// For a source that names itself. Call it before adding anything.
    pub fn set_origin(&mut self, name: &str) {
        self.origin.name = name.into();
    }

    /// When the source was made. Pruning spares what a later one gave.
    pub fn set_as_of(&mut self, time: Option<Time>) {
        self.as_of = time;
    }

    /// As [`Input::open`], and counted as progress.
    pub fn open(&self, input: &Input) -> io::Result<Box<dyn BufRead + 'a>> {
        let progress: &'a dyn Progress = self.recorder.progress;
        input.open(move |count| progress.bytes_read(count))
    }

    /// As [`Input::read_text`], and counted as progress.
    pub fn read_text(&self, input: &Input) -> io::Result<String> {
        input.read_text(|count| self.recorder.progress.bytes_read(count))
    }

    /// Counts as progress the bytes that were read in another way.
    pub fn count_read(&self, count: usize) {
        self.recorder.progress.bytes_read(count);
    }

    /// Adds an item that stands for so many records; for none, if another item counts them. Items are written in
    /// this order, so add an asset before the SQL that reads it.
    pub fn add(&mut self, place: impl Display, records: usize, item: impl Into<Item>) {
        let item = item.into();
        for task in item.tasks() {
            self.keep(task);
        }
        self.has_items = true;
        self.batches.add(Entry { place: place.to_string(), item, records });
    }

    /// Adds an OpenLineage event, which must be well-formed JSON. The server translates it.
    pub fn add_event(&mut self, place: impl Display, event: &str) {
        self.batches.add_event(place.to_string(), event);
    }

    /// Keeps a task from being pruned, and leaves it as it is.
    pub fn keep(&mut self, mut task: TaskRef) {
        task.redact();
        self.tasks.insert(task);
    }

    /// Writes the batches that are full. A connector that streams calls it as it goes, to stay in bounded memory.
    pub fn flush(&mut self) -> anyhow::Result<()> {
        self.batches.write_full(&self.origin, self.sink, &mut self.recorder)
    }

    /// For a record that is lost. The import is then done in part, and prunes nothing.
    pub fn skip(&mut self, place: impl Display, why: impl Display) {
        self.recorder.skip(place, why);
    }

    /// For a record that rightly gives nothing, such as a statement that failed. The import is still whole.
    pub fn pass_over(&mut self, place: impl Display, why: &str) {
        self.recorder.pass_over(place, why);
    }

    /// For what the user should know. The message names the place; those of one cause are shown as one group.
    pub fn warn(&mut self, cause: Cause, message: impl Display) {
        self.recorder.warn(cause, message);
    }

    /// For a record that is loaded though a part of it was not understood. The import is then done in part.
    pub fn note_gap(&mut self) {
        self.recorder.summary.has_gaps = true;
    }

    /// What the graph calls the catalog of a table on this server. If no other server holds it, this one now does.
    pub fn catalog_on(&mut self, server: &str, table: &AssetName) -> anyhow::Result<String> {
        let mut claim = Item::from(Asset { server: Some(server.into()), declared: Some(false), ..Asset::named(table) });
        claim.redact();
        let receipt = self.sink.write(&self.origin, &[&claim])?;
        self.recorder.loaded(0, &receipt);
        for rejection in &receipt.rejections {
            self.warn(
                Cause::SERVER_NOT_TOLD_APART,
                format!("{server} is not told apart from other servers, because {}", rejection.reason),
            );
        }
        Ok(receipt.catalogs.into_iter().next().unwrap_or_else(|| table.parts().catalog.into()))
    }

    pub(super) fn has_items(&self) -> bool {
        self.has_items
    }

    pub(super) fn write_rest(&mut self) -> anyhow::Result<()> {
        self.recorder.summary.origins.push(self.origin.clone());
        self.batches.close();
        self.flush()
    }

    /// Prunes only after an import that saw everything, lost nothing and was not empty.
    pub(super) fn prune(&mut self, coverage: Coverage) -> anyhow::Result<()> {
        let summary = &self.recorder.summary;
        if let Coverage::Partial(why) = coverage {
            self.warn(Cause::NOT_PRUNED, format!("nothing was pruned, because {why}"));
        } else if !summary.skipped.is_empty() || summary.loaded == 0 {
            self.warn(Cause::NOT_PRUNED, "nothing was pruned, because not everything was loaded");
        } else {
            let keep = Vec::from_iter(std::mem::take(&mut self.tasks));
            for rejection in self.sink.prune(&self.origin, &keep, self.as_of)?.rejections {
                self.skip("--prune", rejection.reason);
            }
        }
        Ok(())
    }
}
