//! Files of OpenLineage events, sent to the batch route as they are read.

use std::io::{self, BufRead};

use lineage_model::decode_text;
use lineage_model::redact_urls;
use serde::de::IgnoredAny;

use super::summary::ImportSummary;
use super::{BATCH_BYTES, Input};
use crate::cli::client::{Client, items, text};

pub fn load(client: &Client, inputs: &[Input]) -> anyhow::Result<ImportSummary> {
    let mut batch =
        Batch { client, summary: ImportSummary::new("event", inputs), events: String::new(), places: Vec::new() };
    for input in inputs {
        let file = input.shown();
        let mut events = match input.open(&batch.summary.progress) {
            Ok(reader) => Events { reader, line: 1, next_line: Vec::new(), at: 0 },
            Err(error) => {
                batch.summary.skip(&file, error);
                continue;
            }
        };
        loop {
            match events.next() {
                Ok(Some((line, event))) => batch.add(format!("{file}:{line}"), &decode_text(&event))?,
                Ok(None) => break,
                Err(error) => {
                    break batch
                        .summary
                        .skip(&format!("{file}:{}", events.line), format!("the rest cannot be read: {error}"));
                }
            }
        }
    }
    batch.send()?;
    Ok(batch.summary)
}

struct Batch<'a> {
    client: &'a Client,
    summary: ImportSummary,
    /// Separated by commas.
    events: String,
    places: Vec<String>,
}

impl Batch<'_> {
    fn add(&mut self, place: String, event: &str) -> anyhow::Result<()> {
        // One event that is not JSON would spoil its whole piece.
        if let Err(error) = serde_json::from_str::<IgnoredAny>(event) {
            self.summary.skip(&place, format!("this is not JSON: {error} of the event"));
            return Ok(());
        }
        if self.events.len() + event.len() > BATCH_BYTES {
            self.send()?;
        }
        self.events.extend([if self.places.is_empty() { "" } else { "," }, event]);
        self.places.push(place);
        Ok(())
    }

    fn send(&mut self) -> anyhow::Result<()> {
        let events = std::mem::take(&mut self.events);
        let places = std::mem::take(&mut self.places);
        if places.is_empty() {
            return Ok(());
        }
        let reply = self
            .client
            .post("/api/v1/lineage/batch", &format!("[{}]", redact_urls(&events)))
            .map_err(|error| self.summary.cancelled(error))?;
        for failure in items(&reply["failed_events"]) {
            let place = failure["index"].as_u64().and_then(|index| places.get(index as usize));
            self.summary.skip(place.map_or("", String::as_str), text(&failure["reason"]));
        }
        self.summary.note(&reply);
        self.summary.loaded(places.len() - items(&reply["failed_events"]).count());
        Ok(())
    }
}

/// Cuts a stream into its top-level objects: one a line, one a file, or in a list. It holds one at a time, and
/// after a line that was cut short it picks up at the next.
struct Events<R> {
    reader: R,
    line: u64,
    next_line: Vec<u8>,
    at: usize,
}

impl<R: BufRead> Events<R> {
    /// Reads at most this much at a time, since a list may be all on one line.
    const CHUNK: u64 = 1 << 20;

    fn peek(&mut self) -> io::Result<Option<u8>> {
        if self.at == self.next_line.len() {
            self.next_line.clear();
            self.at = 0;
            io::Read::take(&mut self.reader, Self::CHUNK).read_until(b'\n', &mut self.next_line)?;
        }
        Ok(self.next_line.get(self.at).copied())
    }

    fn advance(&mut self, byte: u8) {
        self.at += 1;
        self.line += u64::from(byte == b'\n');
    }

    /// An event and the line that it starts on.
    fn next(&mut self) -> io::Result<Option<(u64, Vec<u8>)>> {
        while let Some(byte) = self.peek()?.filter(|byte| byte.is_ascii_whitespace() || b"[],\x1a\x1e".contains(byte)) {
            self.advance(byte);
        }
        let line = self.line;
        let mut event = Vec::new();
        let mut depth = 0usize;
        let mut in_string = false;
        let mut escaped = false;
        let mut is_one_line = true;
        while let Some(byte) = self.peek()? {
            self.advance(byte);
            event.push(byte);
            match byte {
                b'\n' if in_string || event[0] != b'{' => break,
                // An object that fills its line and is followed by another at the margin was cut short.
                b'\n'
                    if std::mem::take(&mut is_one_line)
                        && event.len() > 16
                        && self.peek()? == Some(b'{')
                        && self.next_line.trim_ascii().len() > 1 =>
                {
                    break;
                }
                _ if escaped => escaped = false,
                b'\\' if in_string => escaped = true,
                b'"' => in_string = !in_string,
                b'{' | b'[' if !in_string => depth += 1,
                b'}' | b']' if !in_string && event[0] == b'{' => {
                    depth -= 1;
                    if depth == 0 {
                        break;
                    }
                }
                _ => {}
            }
        }
        Ok((!event.is_empty()).then_some((line, event)))
    }
}
