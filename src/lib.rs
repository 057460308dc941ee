//! Lineage, a data-lineage graph server. The product is the `lineage` binary, and its GraphQL API is the interface
//! for programs; this library exists only to be that binary.
//!
//! Data moves one way: `ingest` → `plan` → `store` → `graph` → `access` → `api` → `cli`, with `engine` driving the
//! writes. `docs/architecture.md` is the map.

mod access;
mod analysis;
mod api;
mod cli;
mod config;
mod engine;
mod folder;
mod graph;
mod ingest;
mod metrics;
mod model;
mod notify;
mod plan;
mod postgres_url;
mod sql;
mod store;

pub use cli::run;
