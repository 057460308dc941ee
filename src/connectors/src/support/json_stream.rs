//! The records of a JSON file, one at a time: one a line, one after another over several lines, or in a list.
//!
//! serde_json's stream finds where each record ends. What is added here is what it lacks: stepping into a list, line
//! numbers, and going on after a malformed record.

use std::io::{self, BufRead};

use lineage_model::check_text;
use serde::de::IgnoredAny;
use serde_json::Deserializer;

#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    /// Its line and column count from the start of the record.
    #[error(transparent)]
    Malformed(serde_json::Error),
    #[error("{0}")]
    NotText(&'static str),
    #[error("the JSON list is cut off")]
    ListCutOff,
    #[error("the rest cannot be read: {0}")]
    Io(io::Error),
}

/// Gives each record's text with the line that it starts on. The input is UTF-8.
pub struct JsonStream<R> {
    /// None after its end or its failure.
    input: Option<R>,
    failure: Option<io::Error>,
    /// From `start` on, what was read and not yet given.
    buffer: Vec<u8>,
    start: usize,
    line: u64,
    /// Of the line that the current record starts on.
    indent: usize,
    open_lists: usize,
}

impl<R: BufRead> Iterator for JsonStream<R> {
    type Item = (u64, Result<String, JsonError>);

    fn next(&mut self) -> Option<Self::Item> {
        self.skip_separators();
        let line = self.line;
        if self.peek(0).is_none() {
            let is_cut_off = std::mem::take(&mut self.open_lists) > 0;
            let error = self.failure.take().map(JsonError::Io).or(is_cut_off.then_some(JsonError::ListCutOff))?;
            return Some((line, Err(error)));
        }
        if let Some(length) = self.record_length() {
            return Some((line, checked(self.take_text(length))));
        }
        let length = self.malformed_length();
        let text = self.take_text(length);
        self.skip_separators();
        if self.peek(0).is_none() {
            // One fault is reported once.
            self.open_lists = 0;
        }
        let parse =
            |text: String| serde_json::from_str(&text).map(|IgnoredAny| text.clone()).map_err(JsonError::Malformed);
        Some((line, checked(text).and_then(parse)))
    }
}

fn checked(record: String) -> Result<String, JsonError> {
    check_text(&record).map_err(|error| JsonError::NotText(error.why))?;
    Ok(record)
}

impl<R: BufRead> JsonStream<R> {
    pub fn new(input: R) -> Self {
        Self { input: Some(input), failure: None, buffer: Vec::new(), start: 0, line: 1, indent: 0, open_lists: 0 }
    }

    /// Goes past spaces, commas, the brackets of a list of records, and the marks that joining files leaves.
    fn skip_separators(&mut self) {
        let mut is_in_margin = false;
        while let Some(byte) = self.peek(0) {
            match byte {
                b'\n' => {
                    self.line += 1;
                    self.indent = 0;
                }
                b' ' | b'\t' => self.indent += usize::from(is_in_margin),
                b',' | b'\r' | 0x1a | 0x1e => {}
                b'[' if self.opens_list() => self.open_lists += 1,
                b']' => self.open_lists = self.open_lists.saturating_sub(1),
                0xef if self.has_at(0, "\u{feff}".as_bytes()) => self.start += 2,
                _ => return,
            }
            is_in_margin = byte == b'\n' || (is_in_margin && byte.is_ascii_whitespace());
            self.start += 1;
        }
    }

    /// Tells a list of records from a line such as `[INFO] started`.
    fn opens_list(&mut self) -> bool {
        let next = (1..).map_while(|offset| self.peek(offset)).find(|byte| !byte.is_ascii_whitespace());
        matches!(next, None | Some(b'{' | b'[' | b']'))
    }

    /// None if no well-formed record starts here.
    fn record_length(&mut self) -> Option<usize> {
        // Else a line of text that starts with a number would count twice.
        if self.open_lists == 0 && self.peek(0) != Some(b'{') {
            return None;
        }
        loop {
            let mut values = Deserializer::from_slice(&self.buffer[self.start..]).into_iter::<IgnoredAny>();
            match values.next()? {
                Ok(IgnoredAny) => return Some(values.byte_offset()),
                Err(error) if error.is_eof() && self.read_more() => {}
                Err(_) => return None,
            }
        }
    }

    /// A malformed record's brackets cannot be trusted, so its layout tells where it ends: with its line and the lines
    /// indented under it or, in a list, where another record opens with the same key.
    fn malformed_length(&mut self) -> usize {
        let opening = self.opening().filter(|_| self.open_lists > 0);
        let may_span_lines = matches!(self.peek(0), Some(b'{' | b'['));
        let mut length = 1;
        while let Some(byte) = self.peek(length) {
            if byte == b'{' && opening.as_ref().is_some_and(|opening| self.has_at(length, opening)) {
                break;
            }
            if byte == b'\n' {
                let margin = (length + 1..).map_while(|offset| self.peek(offset));
                let indent = margin.take_while(|byte| matches!(byte, b' ' | b'\t')).count();
                let first = length + 1 + indent;
                match self.peek(first) {
                    _ if !may_span_lines => break,
                    _ if indent > self.indent => {}
                    Some(b'"' | b'\n') => {}
                    Some(b',') if self.has_at(first, b", \"") || self.has_at(first, b",\"") => {}
                    Some(b'}') => return first + 1,
                    _ => break,
                }
            }
            length += 1;
        }
        length
    }

    /// The record's brace and first key.
    fn opening(&mut self) -> Option<Vec<u8>> {
        const MAX_LENGTH: usize = 200;
        let colon = (0..MAX_LENGTH).find(|offset| self.peek(*offset) == Some(b':'))?;
        Some(self.buffer[self.start..][..=colon].to_vec())
    }

    fn take_text(&mut self, length: usize) -> String {
        let text = String::from_utf8_lossy(&self.buffer[self.start..][..length]).into_owned();
        self.start += length;
        self.line += text.matches('\n').count() as u64;
        text
    }

    fn has_at(&mut self, offset: usize, bytes: &[u8]) -> bool {
        bytes.iter().zip(offset..).all(|(byte, offset)| self.peek(offset) == Some(*byte))
    }

    fn peek(&mut self, offset: usize) -> Option<u8> {
        while self.start + offset >= self.buffer.len() && self.read_more() {}
        self.buffer.get(self.start + offset).copied()
    }

    /// Doubles what is buffered, so that a long record is parsed only a few times. False at the end of the input.
    fn read_more(&mut self) -> bool {
        self.buffer.drain(..self.start);
        self.start = 0;
        let before = self.buffer.len();
        // serde_json takes a number that is cut in two for a malformed one.
        let ends_in_number =
            |buffer: &[u8]| matches!(buffer.last(), Some(b'0'..=b'9' | b'.' | b'+' | b'-' | b'e' | b'E'));
        while (self.buffer.len() <= before * 2 || ends_in_number(&self.buffer))
            && let Some(input) = &mut self.input
        {
            match input.fill_buf() {
                Ok([]) => self.input = None,
                Ok(bytes) => {
                    let length = bytes.len();
                    self.buffer.extend_from_slice(bytes);
                    input.consume(length);
                }
                Err(error) => {
                    self.failure = Some(error);
                    self.input = None;
                }
            }
        }
        self.buffer.len() > before
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufReader, Read};

    use serde_json::Value;

    use super::*;

    /// Each record as its line and its `n`; `!` stands for a malformed one.
    fn outline(input: impl BufRead) -> String {
        let describe = |(line, record): (u64, Result<String, JsonError>)| match record {
            Ok(text) => format!("{line}:{}", serde_json::from_str::<Value>(&text).unwrap()["n"]),
            Err(JsonError::Malformed(_)) => format!("{line}:!"),
            Err(error) => format!("{line}:{error}"),
        };
        JsonStream::new(input).map(describe).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_malformed_record_costs_only_itself_in_every_layout() {
        let cases = [
            ("", ""),
            ("[]", ""),
            ("{\"n\":1}\n\n{\"n\":2}{\"n\":-1.5e+3}", "1:1 3:2 3:-1500.0"),
            ("[\n  {\n    \"n\": 1\n  },\n  {\n    \"n\": \"}\\\"é\"\n  }\n]\n", "2:1 5:\"}\\\"é\""),
            ("\u{1e}{\"n\":1}\n\u{feff}[{\"n\":2}]\n[{\"n\":3}]\u{1a}", "1:1 2:2 3:3"),
            // Lines that were cut in a string, before a value and after a comma.
            ("{\"n\":\"a\n{\"n\":2}\n{\"n\":\n{\"n\":4}\n{\"n\":5,\n{\"n\":6}\n{\"n\"", "1:! 2:2 3:! 4:4 5:! 6:6 7:!"),
            ("[INFO] started\n12 rows\n  {\"n\":3}\n", "1:! 2:! 3:3"),
            ("[{\"n\":1}, {\"n\":NaN,\"m\":{\"k\":1}}, {\"n\":3}, {\"n\":NaN}]", "1:1 1:! 1:3 1:!"),
            ("[{\"n\":NaN},\n {\"n\":2},\n {\"n\":3}]", "1:! 2:2 3:3"),
            ("[\n{\"a\":NaN},\n{\"n\":3}\n]", "2:! 3:3"),
            ("{\n  \"n\": NaN,\n  \"m\": [\n    {\"n\": 9}\n  ]\n}\n{\n  \"n\": 2\n}", "1:! 7:2"),
            ("[ {\n  \"a\" : NaN\n}, {\n  \"n\" : 2\n} ]", "1:! 3:2"),
            // Commas first.
            ("[ { \"m\": 0\n  , \"n\": 1\n  }\n, { \"n\": 2 }\n]", "1:1 4:2"),
            ("{ \"m\": NaN\n, \"k\": {\"n\": 9}\n}\n{ \"m\": 0\n, \"n\": 2\n}", "1:! 4:2"),
            ("[{\"n\":1}, null, {\"n\":3}]", "1:1 1:null 1:3"),
            ("[{\"n\":1},\n", "1:1 2:the JSON list is cut off"),
            ("[{\"n\":1},\n{\"n\":", "1:1 2:!"),
        ];
        for (text, expected) in cases {
            for capacity in [1, 2, 3, 7, 4096] {
                assert_eq!(
                    outline(BufReader::with_capacity(capacity, text.as_bytes())),
                    expected,
                    "{text:?} by {capacity}"
                );
            }
        }
    }

    #[test]
    fn what_was_read_before_a_failure_is_kept() {
        let not_gzip = flate2::read::GzDecoder::new(&b"this is not gzip"[..]);
        let outline = outline(BufReader::new(b"{\"n\":1}\n{\"n\":2}\n".chain(not_gzip)));
        assert_eq!(outline, "1:1 2:2 3:the rest cannot be read: invalid gzip header");
    }
}
