//! Reading other tools' files and services into the graph.
//!
//! A connector, in [`formats`], translates what a tool says into [`items`], and decides nothing. The [`runner`] masks
//! their secrets, sends them to a [`sink`] in batches, keeps the summary, and alone decides what is pruned. Nothing
//! here prints, parses arguments or knows the engine. See `docs/internals/connectors.md`.

pub mod formats;
pub mod input;
pub mod items;
pub mod runner;
pub mod sink;
pub mod support;
