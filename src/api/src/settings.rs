//! What the API is started with.

use std::time::Duration;

use lineage_model::duration::seconds;
use serde::Deserialize;

#[derive(Clone)]
pub struct ApiSettings {
    pub limits: Limits,
    /// The origins whose pages may call the API from a browser.
    pub cors_origins: Vec<String>,
    pub web: WebBundle,
}

/// The explorer and GraphiQL, as they were built into the binary.
#[derive(Clone, Copy)]
pub struct WebBundle {
    /// Gzipped, by path.
    pub files: &'static [(&'static str, &'static [u8])],
    /// For when there are no files.
    pub why_missing: &'static str,
}

/// `[limits]` in the configuration.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// After decompression.
    pub body_bytes: usize,
    pub document_bytes: usize,
    pub document_depth: usize,
    /// Once fragments are expanded.
    pub document_fields: usize,
    pub batch: usize,
    pub objects: usize,
    #[serde(deserialize_with = "seconds")]
    pub time: Duration,
    pub page: usize,
    /// Writes waiting for the disk. One more is answered 503.
    pub queue: usize,
    /// All the large bodies that are being received or worked on.
    pub in_flight_bytes: usize,
    pub connections: usize,
    /// How long a client may take over a request's headers, stay silent between requests, or not read its answer.
    #[serde(deserialize_with = "seconds")]
    pub idle: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_bytes: 32 << 20,
            document_bytes: 256 << 10,
            document_depth: 64,
            document_fields: 10_000,
            batch: 20,
            objects: 1_000_000,
            time: Duration::from_secs(30),
            page: 10_000,
            queue: 1_024,
            in_flight_bytes: 256 << 20,
            connections: 10_000,
            idle: Duration::from_secs(75),
        }
    }
}
