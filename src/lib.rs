#![allow(dead_code, unused_imports)]
mod graph;
mod model;
mod plan;
mod sql;
mod store;
