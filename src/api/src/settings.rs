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
    /// Its store is thrown away, which every response says in the header `Lineage-Demo`.
    pub is_demo: bool,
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
    /// The size of a request's body, after decompression.
    pub body_bytes: usize,
    /// The size of a GraphQL document. A WebSocket message may be four times that.
    pub document_bytes: usize,
    /// How deep a document may nest.
    pub document_depth: usize,
    /// A document's fields, once its fragments are expanded.
    pub document_fields: usize,
    /// Operations in one request.
    pub batch: usize,
    /// Objects in an answer, or in all those of a batch. 32 plain fields count as one.
    pub objects: usize,
    /// The time for a request or a whole batch, after which its work stops. Its body gets as long to arrive.
    #[serde(deserialize_with = "seconds")]
    pub time: Duration,
    /// The largest `first` of a list.
    pub page: usize,
    /// Writes, or long reads, that may wait. One more is answered 503.
    pub queue: usize,
    /// The total size of the bodies over 64 KiB that are under way. One more is answered 503.
    pub in_flight_bytes: usize,
    /// Open connections, or fewer if the process may not open so many files. 32 more are kept for probes and for
    /// answering 503; others wait.
    pub connections: usize,
    /// How long a client may take over its headers, stay silent between requests, or read nothing of its answer. Keep
    /// it above your proxy's idle time.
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
