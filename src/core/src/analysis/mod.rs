//! Answers worked out on the whole graph.
//!
//! Everything here is a pure function of a `Graph`, and knows nothing of viewers: a verdict that left out the hidden
//! part could be a false "safe". `read` withholds what a viewer may not see of the result.

pub mod causes;
pub mod check;
pub mod classes;
pub mod coverage;
pub mod effect;
mod fold;
pub mod health;
pub mod impact;
pub mod usage;
