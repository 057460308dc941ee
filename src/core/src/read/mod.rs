//! The graph as one viewer may see it.
//!
//! `view` decides what is visible, and alone makes the handles through which everything is read. `queries` answers
//! questions with those handles, and `feed` does the same for changes.

mod feed;
mod queries;
mod view;

pub use self::feed::*;
pub use self::queries::*;
pub use self::view::*;
