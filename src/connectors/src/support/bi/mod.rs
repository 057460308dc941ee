//! What the connectors of BI tools share.
//!
//! Each reads its files into [`Node`]s, whose fields have a [`Trace`]: the columns that they read, and the gaps in what
//! is known of that. SQL becomes an asset of its own, which the server analyses. Names stay as the files give them, and
//! the server matches those that lack parts with the tables that it knows.

mod connection;
mod content;
mod cycles;
mod node;
mod query;
pub mod syntax;
mod trace;

pub use self::connection::{Connection, ConnectionSetting, ConnectionSettings, dialect_of_driver};
pub use self::content::{Content, UniqueNames};
pub use self::node::{Field, Formula, Node, Place};
pub use self::query::{Query, analyse_in_some_dialect, table_of, with_result};
pub use self::trace::{Table, Trace};

/// A file's name without its folders and its last extension.
pub fn stem(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// Where a relative path leads from a folder, both with forward slashes.
pub fn join_path(folder: &str, relative: &str) -> String {
    let mut parts = Vec::new();
    for (position, part) in folder.split('/').chain(relative.split(['/', '\\'])).enumerate() {
        match part {
            "" if position == 0 && !folder.is_empty() => parts.push(part),
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}
