//! The manual is true: its commands run, its links lead somewhere, and its references are those of the code.

mod commands;
mod configuration;
mod examples;
mod links;

use std::fs;

use crate::support::repository;

const MARKER: &str = "<!-- The rest of this page is generated from the code: see CONTRIBUTING.md. -->\n";

fn page(path: &str) -> String {
    fs::read_to_string(repository(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// With `LINEAGE_UPDATE_EXPECTED=1`, writes the page instead.
#[track_caller]
fn assert_generated(path: &str, generated: &str) {
    let text = page(path);
    let (introduction, rest) = text.split_once(MARKER).expect("the page has its marker");
    if std::env::var_os("LINEAGE_UPDATE_EXPECTED").is_some_and(|value| value == "1") {
        fs::write(repository(path), [introduction, MARKER, generated].concat()).unwrap();
    } else {
        assert!(
            rest == generated,
            "{path} is out of date: run `LINEAGE_UPDATE_EXPECTED=1 cargo test --test it manual`"
        );
    }
}
