//! Patterns for the paths of files, written as in a `.gitignore`.

use std::collections::BTreeMap;

use glob::{MatchOptions, Pattern};
use lineage_model::quoted;
use serde::Deserialize;

/// `*` and `?` stay within one name, and `**` crosses folders. Without a slash before its end it matches at any depth.
/// One that matches a folder matches all that is in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct PathPattern {
    written: String,
    glob: Pattern,
}

impl PathPattern {
    /// `path` is from the folder imported, with forward slashes.
    pub fn matches(&self, path: &str) -> bool {
        let folders = path.match_indices('/').map(|(at, _)| &path[..at]);
        folders.chain([path]).any(|path| self.matches_itself(path))
    }

    /// Not merely a folder above it.
    pub fn matches_itself(&self, path: &str) -> bool {
        const OPTIONS: MatchOptions =
            MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: false };
        self.glob.matches_with(path, OPTIONS)
    }

    /// What the longest pattern that matches stands for.
    pub fn longest_match<'a, T>(table: &'a BTreeMap<Self, T>, path: &str) -> Option<&'a T> {
        let matching = table.iter().filter(|(pattern, _)| pattern.matches(path));
        matching.max_by_key(|(pattern, _)| pattern.written.len()).map(|(_, value)| value)
    }

    /// The pattern for just this file or folder.
    pub fn exactly(path: &str) -> Self {
        let plain = Pattern::escape(path).replace(['{', '}'], "?");
        Self { written: format!("/{plain}"), glob: Pattern::new(&plain).unwrap_or_default() }
    }

    pub fn as_str(&self) -> &str {
        &self.written
    }
}

impl std::str::FromStr for PathPattern {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let pattern = written.trim_end_matches('/');
        let from_top = match pattern.strip_prefix("./").or(pattern.strip_prefix('/')) {
            Some(rest) => rest.to_owned(),
            None if pattern.contains('/') => pattern.to_owned(),
            None => format!("**/{pattern}"),
        };
        let invalid = |why| format!("{} is not a valid pattern: {why}", quoted(written));
        if pattern.is_empty() || pattern.starts_with('!') || pattern.contains('{') {
            return Err(invalid("it may not be empty, start with ! or hold braces; give several patterns"));
        }
        Ok(Self { written: written.into(), glob: Pattern::new(&from_top).map_err(|error| invalid(error.msg))? })
    }
}

impl TryFrom<String> for PathPattern {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        written.parse()
    }
}

impl serde::Serialize for PathPattern {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.written)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_in_git() {
        let paths = ["a.sql", "old/a.sql", "mart/b.sql", "mart/old/c.sql", "older.sql"];
        let cases = [
            ("a.sql", "a.sql old/a.sql"),
            ("/a.sql", "a.sql"),
            ("./*.sql", "a.sql older.sql"),
            ("old", "old/a.sql mart/old/c.sql"),
            ("old/", "old/a.sql mart/old/c.sql"),
            ("old/**", "old/a.sql"),
            ("mart/*.sql", "mart/b.sql"),
            ("mart/**/*.sql", "mart/b.sql mart/old/c.sql"),
            ("[bc].sql", "mart/b.sql mart/old/c.sql"),
        ];
        for (pattern, expected) in cases {
            let parsed: PathPattern = pattern.parse().unwrap();
            let matched: Vec<_> = paths.into_iter().filter(|path| parsed.matches(path)).collect();
            assert_eq!(matched.join(" "), expected, "{pattern}");
        }
        for pattern in ["", "[a", "!a.sql", "*.{sql,ddl}"] {
            assert!(pattern.parse::<PathPattern>().unwrap_err().contains("not a valid pattern"), "{pattern}");
        }
    }
}
