//! Where a source's files lie, and when two such places are the same source.

use minicbor::{Decode, Encode};

use super::Sym;

#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub struct Location {
    /// An absolute path with forward slashes, or a server's address without its login.
    #[n(0)]
    pub address: Sym,
    #[n(1)]
    pub repository: Option<Repository>,
    /// It is a folder of which only single files were named.
    #[n(2)]
    pub is_shallow: bool,
    /// The path as it was typed.
    #[n(3)]
    pub given_as: Sym,
    /// A few of its files. By these a copy outside git is known.
    #[n(4)]
    pub sample: Vec<SampleFile>,
}

/// Each part is a hash.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct SampleFile {
    #[n(0)]
    pub name: Sym,
    #[n(1)]
    pub content: Sym,
    /// Of the names of the tables that it writes, if there are any.
    #[n(2)]
    pub outputs: Option<Sym>,
}

/// The git repository around a location.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub struct Repository {
    /// Such as `github.com/acme/warehouse`.
    #[n(0)]
    pub remote: Option<Sym>,
    /// Unknown in a shallow clone.
    #[n(1)]
    pub first_commit: Option<Sym>,
    /// The location's path from the repository's root. Empty for the root.
    #[n(2)]
    pub path: Sym,
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// The way from `outer` down to `inner`, with a final slash unless it is empty.
fn way_down(outer: &str, inner: &str) -> Option<String> {
    let mut parts = inner.split('/').filter(|part| !part.is_empty());
    let is_below = outer.split('/').filter(|part| !part.is_empty()).all(|part| parts.next() == Some(part));
    is_below.then(|| parts.map(|part| format!("{part}/")).collect())
}

impl Repository {
    /// None if they have nothing to compare.
    fn is_same(&self, other: &Self) -> Option<bool> {
        let same_history = self.first_commit.as_ref().zip(other.first_commit.as_ref()).map(|(a, b)| a == b);
        match (&self.remote, &other.remote) {
            (Some(own), Some(theirs)) if own == theirs => Some(true),
            // A fork or a mirror keeps the name. A project that began as a copy of another does not.
            (Some(own), Some(theirs)) => Some(same_history == Some(true) && last_part(own) == last_part(theirs)),
            _ => same_history,
        }
    }
}

impl Location {
    /// Where `other` lies in this, such as `mart/`: empty if it is the same place, and None if it is outside.
    pub fn way_to(&self, other: &Self) -> Option<String> {
        let Some((own, theirs)) = self.repository.as_ref().zip(other.repository.as_ref()) else {
            return way_down(&self.address, &other.address);
        };
        match own.is_same(theirs) {
            Some(true) => way_down(&own.path, &theirs.path),
            // A checkout whose remote was renamed is still itself.
            Some(false) if own.first_commit.is_none() || own.first_commit != theirs.first_commit => None,
            Some(false) | None => way_down(&self.address, &other.address),
        }
    }

    /// Whether git shows the two to be of different repositories.
    pub fn is_of_other_repository(&self, other: &Self) -> bool {
        let both = self.repository.as_ref().zip(other.repository.as_ref());
        both.is_some_and(|(own, theirs)| own.is_same(theirs) == Some(false)) && self.way_to(other).is_none()
    }

    /// Whether the files show it to be a copy of `other`, where git cannot tell. No file may do other work than its
    /// namesake. Most must be unchanged, unless it is reached by the same path, as by one command in two checkouts.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        let both = self.repository.as_ref().zip(other.repository.as_ref());
        let git_can_tell = both.is_some_and(|(own, theirs)| own.is_same(theirs).is_some());
        let namesake = |own: &SampleFile| other.sample.iter().find(|theirs| theirs.name == own.name);
        let pairs: Vec<_> = self.sample.iter().filter_map(|own| Some((own, namesake(own)?))).collect();
        let unchanged = pairs.iter().filter(|(own, theirs)| own.content == theirs.content).count();
        let do_the_same = pairs.iter().all(|(own, theirs)| {
            own.content == theirs.content || (own.outputs.is_some() && own.outputs == theirs.outputs)
        });
        let files = self.sample.len().max(other.sample.len());
        // Two folders that share some scripts each have their own too.
        let own_to_each = self.sample.len().min(other.sample.len()) - pairs.len().min(other.sample.len());
        let alike = if self.given_as == other.given_as { pairs.len() } else { unchanged };
        let is_named_alike = last_part(&self.address) == last_part(&other.address) || self.given_as == other.given_as;
        do_the_same
            && 2 * alike > files
            && 10 * own_to_each <= files
            && is_named_alike
            && (!git_can_tell || self.address == other.address)
    }

    /// For people.
    pub fn shown(&self) -> String {
        match &self.repository {
            Some(Repository { remote: Some(remote), path, .. }) => {
                format!("{remote}/{path}").trim_end_matches('/').into()
            }
            _ => self.address.to_string(),
        }
    }

    /// Names for a new source here, the shortest first.
    pub fn names(&self) -> Vec<String> {
        let shown = self.shown();
        let parts: Vec<_> = shown.split('/').filter(|part| !part.is_empty()).collect();
        let shortest = match &self.repository {
            _ if self.address.contains("://") => parts.len() - 1,
            Some(repository) => 1 + repository.path.split('/').filter(|part| !part.is_empty()).count(),
            None => 1,
        };
        // An `@` in a namespace starts an environment.
        let name = |length: usize| parts[parts.len().saturating_sub(length)..].join("/").replace('@', "-");
        [shortest, shortest + 1].into_iter().map(name).filter(|name| !name.is_empty()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `ADDRESS [REMOTE FIRST_COMMIT PATH]`, with `-` for what is not known.
    fn at(text: &str) -> Location {
        let words: Vec<_> = text.split(' ').collect();
        let known = |word: &str| (word != "-").then(|| Sym::new(word));
        let repository = words.get(1).map(|remote| Repository {
            remote: known(remote),
            first_commit: known(words[2]),
            path: known(words[3]).unwrap_or_default(),
        });
        Location { address: words[0].into(), repository, ..Location::default() }
    }

    #[test]
    fn a_place_is_known_by_its_repository_and_else_by_its_path() {
        for (outer, inner, way) in [
            ("/a/sql", "/a/sql", Some("")),
            ("/a/sql", "/a/sql/mart/eu", Some("mart/eu/")),
            ("/a/sql", "/a/sql2", None),
            ("/a/sql", "/b/sql", None),
            ("/a/sql", "/a/sql h/o/r c1 sql", Some("")),
            ("/a/sql h/o/r c1 sql", "/ci/sql h/o/r - sql", Some("")),
            ("/a h/o/r c1 -", "/ci/sql h/o/r - sql", Some("sql/")),
            ("/a/sql - c1 sql", "/ci/sql h/o/r c1 sql", Some("")),
            ("/a/sql h/o/r c1 sql", "/ci/sql h/fork/r c1 sql", Some("")),
            ("/a/sql h/o/r c1 sql", "/a/sql h/o/renamed c1 sql", Some("")),
            ("/a/sql h/o/r c1 sql", "/b/sql h/o/offshoot c1 sql", None),
            ("/ci/sql h/o/r - sql", "/ci/sql h/o/other - sql", None),
            ("/ci/sql - c1 sql", "/ci/sql - c2 sql", None),
            ("https://bi", "https://bi:8088", None),
        ] {
            assert_eq!(at(outer).way_to(&at(inner)).as_deref(), way, "{outer} and {inner}");
        }
    }

    #[test]
    fn a_copy_has_mostly_the_same_files_and_none_that_does_other_work() {
        // A file is its name, its content and what it writes.
        let folder = |address: &str, given_as: &str, files: &str| {
            let file = |file: &str| SampleFile {
                name: file[..1].into(),
                content: file[1..2].into(),
                outputs: file.get(2..3).map(Sym::new),
            };
            Location { given_as: given_as.into(), sample: files.split(' ').map(file).collect(), ..at(address) }
        };
        for (given_as, files, is_copy) in [
            ("ci/sql", "a1x b1y c1", true),
            ("ci/sql", "a2x b1y c1 d1z", false),
            ("ci/sql", "a2x b1y c1", true),
            ("ci/sql", "a2x b2y c1", false),
            ("sql", "a2x b2y c1", true),
            ("sql", "a2z b1y c1", false),
            ("sql", "a1x b1y c2", false),
            ("sql", "a1x b1y d1", false),
        ] {
            assert_eq!(
                folder("/ci/sql", given_as, files).is_copy_of(&folder("/a/sql", "sql", "a1x b1y c1")),
                is_copy,
                "{given_as}: {files}"
            );
        }
    }

    #[test]
    fn a_new_source_is_named_after_its_place() {
        for (location, names) in [
            ("/home/team/sql", ["sql", "team/sql"]),
            ("/ci/1/a/b h/acme/dwh - a/b", ["dwh/a/b", "acme/dwh/a/b"]),
            ("/src/dwh/sql - c1 sql", ["dwh/sql", "src/dwh/sql"]),
            ("postgres://db:5432/shop", ["db:5432/shop", "postgres:/db:5432/shop"]),
        ] {
            assert_eq!(at(location).names(), names);
        }
    }
}
