//! Outgoing connections, shared by the store, the connectors and the command line.

pub mod postgres;
