//! Power Query's language, M, run without data: each value stands for the columns that it would be made from.
//!
//! A source's columns are not known. So a table lists only the columns that its steps touch, and says where any other
//! would come from.

mod eval;
mod frame;
mod kql;
mod library;
mod parser;
mod reshape;
mod sources;
mod steps;
mod value;

pub use self::eval::{Evaluator, Script};
pub use self::frame::Frame;
