//! Seeded, damaged input for the parsers that we wrote. `LINEAGE_FUZZ_CASES` makes the runs longer.

mod documents;
mod values;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::*;

fn cases() -> usize {
    std::env::var("LINEAGE_FUZZ_CASES").map_or(150, |cases| cases.parse().unwrap())
}

/// The text with a few characters taken out, or replaced by `pieces`, which spaces separate.
fn mutant(text: &str, pieces: &str, rng: &mut Rng) -> String {
    let pieces: Vec<_> = pieces.split(' ').chain([" ", "", ""]).collect();
    let mut parts: Vec<String> = text.chars().map(String::from).collect();
    for _ in 0..rng.usize(1..4) {
        let at = rng.usize(..=parts.len());
        let end = (at + rng.usize(..3)).min(parts.len());
        parts.splice(at..end, [pieces[rng.usize(..pieces.len())].to_owned()]);
    }
    parts.concat()
}

/// The data, or the first error's code.
#[track_caller]
fn ask(client: &Client, document: &str, text: &str) -> Result<Value, String> {
    let mut reply = client.graphql(document, json!({ "it": text }));
    match reply["errors"][0]["extensions"]["code"].as_str() {
        Some(code) => Err(code.to_owned()),
        None => Ok(reply["data"].take()),
    }
}
