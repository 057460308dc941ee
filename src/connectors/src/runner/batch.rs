//! Gathering what a connector emits into batches, and writing them.

use std::collections::{HashMap, HashSet, VecDeque};

use anyhow::bail;
use lineage_model::redact_urls;

use super::summary::Recorder;
use crate::items::{Entry, Item, Redact, TaskRef};
use crate::sink::{Receipt, Sink};

/// Well under the server's limit on a body, and quick to acknowledge. A larger item is a batch by itself.
const MAX_BYTES: usize = 1 << 20;

#[derive(Default)]
struct Batch {
    entries: Vec<Entry>,
    /// Each with its place.
    events: Vec<(String, String)>,
    bytes: usize,
}

/// Secrets are masked on the way in.
#[derive(Default)]
pub(super) struct Batches {
    full: VecDeque<Batch>,
    filling: Batch,
    /// The tasks that the sink refused. Their runs are left out too, since a run would create its task.
    refused: HashSet<TaskRef>,
}

impl Batches {
    pub fn add(&mut self, mut entry: Entry) {
        entry.item.redact();
        let bytes = serde_json::to_vec(&entry.item).map_or(0, |json| json.len());
        self.with_room_for(bytes).entries.push(entry);
    }

    pub fn add_event(&mut self, place: String, event: &str) {
        self.with_room_for(event.len()).events.push((place, redact_urls(event).into_owned()));
    }

    fn with_room_for(&mut self, bytes: usize) -> &mut Batch {
        if self.filling.bytes + bytes > MAX_BYTES {
            self.close();
        }
        self.filling.bytes += bytes;
        &mut self.filling
    }

    /// Takes the last batch for full.
    pub fn close(&mut self) {
        self.full.push_back(std::mem::take(&mut self.filling));
    }

    pub fn write_full(&mut self, sink: &mut dyn Sink, recorder: &mut Recorder<'_>) -> anyhow::Result<()> {
        while let Some(batch) = self.full.pop_front() {
            self.write_entries(batch.entries, sink, recorder)?;
            write_events(&batch.events, sink, recorder)?;
        }
        Ok(())
    }

    /// An item that is refused is skipped. The others are sent again in halves, so that many refusals stay cheap.
    fn write_entries(
        &mut self,
        mut entries: Vec<Entry>,
        sink: &mut dyn Sink,
        recorder: &mut Recorder<'_>,
    ) -> anyhow::Result<()> {
        entries.retain(|entry| !matches!(&entry.item, Item::Run(run) if self.refused.contains(&run.task)));
        if entries.is_empty() {
            return Ok(());
        }
        let mut receipt = sink.write(&entries.iter().map(|entry| &entry.item).collect::<Vec<_>>())?;
        let Some(rejection) = receipt.rejections.first() else {
            name_files(&mut receipt, &entries);
            recorder.loaded(entries.iter().map(|entry| entry.records).sum(), &receipt);
            return Ok(());
        };
        let Some(index) = rejection.index else { bail!("{}", rejection.reason) };
        let refused = entries.remove(index);
        recorder.skip(&refused.place, &rejection.reason);
        if let Item::Task(task) = &refused.item {
            self.refused.insert(task.reference());
        }
        let later = entries.split_off(entries.len() / 2);
        self.write_entries(entries, sink, recorder)?;
        self.write_entries(later, sink, recorder)
    }
}

/// A diagnostic's line is one of its task's file.
fn name_files(receipt: &mut Receipt, entries: &[Entry]) {
    let files = entries.iter().filter_map(|entry| match &entry.item {
        Item::Task(task) => Some((&task.name, task.file.as_ref()?)),
        _ => None,
    });
    let files: HashMap<_, _> = files.collect();
    for diagnostic in receipt.diagnostics.iter_mut().filter(|diagnostic| diagnostic.line.is_some()) {
        diagnostic.file = diagnostic.task.as_ref().and_then(|task| files.get(task).copied()).cloned();
    }
}

fn write_events(events: &[(String, String)], sink: &mut dyn Sink, recorder: &mut Recorder<'_>) -> anyhow::Result<()> {
    if events.is_empty() {
        return Ok(());
    }
    let receipt = sink.write_events(&events.iter().map(|(_, event)| event.as_str()).collect::<Vec<_>>())?;
    for rejection in &receipt.rejections {
        let place = rejection.index.and_then(|index| events.get(index)).map_or("", |(place, _)| place);
        recorder.skip(place, &rejection.reason);
    }
    recorder.loaded(events.len().saturating_sub(receipt.rejections.len()), &receipt);
    Ok(())
}
