//! Outgoing connections, shared by the store, the connectors, webhooks and the command line.
//!
//! Every HTTP request leaves through [`http::HttpClient`], and every PostgreSQL connection takes its settings from
//! [`postgres::configure`].

pub mod address;
pub mod api;
pub mod certificates;
pub mod http;
pub mod postgres;
