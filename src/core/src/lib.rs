//! The graph, and all that writes and reads it. It knows nothing of GraphQL, HTTP routes or the command line.
//!
//! A write goes `plan` → `store` → `graph`, driven by `engine`. A read goes through `read`, which applies `policy`
//! to the graph and to what `analysis` works out from it.

pub mod analysis;
pub mod engine;
pub mod graph;
pub mod metrics;
pub mod openlineage;
pub mod plan;
pub mod policy;
pub mod read;
pub mod store;
pub mod webhooks;
