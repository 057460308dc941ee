//! The repository's files, as a DAG names them.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use super::objects::Module;
use crate::checkout::{Listing, Walk};
use crate::input::Input;
use crate::support::PathPattern;

pub struct Files<'a> {
    /// Any file of the import.
    like: &'a Input,
    modules: RefCell<HashMap<String, Result<Arc<Module>, String>>>,
    listing: OnceCell<Vec<Input>>,
}

/// `a/b/c`, `b/c` and `c`, from after the last part that is not known.
fn endings(path: &str) -> impl Iterator<Item = &str> {
    let known = path.rsplit_once("}}").map_or(path, |(_, rest)| rest.split_once('/').map_or("", |(_, rest)| rest));
    let starts = [0].into_iter().chain(known.match_indices('/').map(|(at, _)| at + 1));
    starts.map(|at| &known[at..]).filter(|ending| !ending.is_empty() && !ending.starts_with('/'))
}

impl<'a> Files<'a> {
    pub fn around(like: &'a Input) -> Self {
        Self { like, modules: RefCell::default(), listing: OnceCell::new() }
    }

    pub(super) fn module(&self, file: &Input) -> Result<Arc<Module>, String> {
        let parse = || Module::parse(file).map(Arc::new);
        self.modules.borrow_mut().entry(file.name.clone()).or_insert_with(parse).clone()
    }

    /// The module of a dotted name, from the folders around `user` and from Airflow's usual ones.
    pub(super) fn imported(&self, user: &Input, name: &str) -> Option<Input> {
        let path = name.trim_start_matches('.').replace('.', "/");
        let ends = [format!("{path}.py"), format!("./{path}/__init__.py")];
        match name.len() - name.trim_start_matches('.').len() {
            0 if name.split('.').next() == Some("airflow") => None,
            0 => ["", "plugins/", "dags/", "include/"].iter().find_map(|folder| {
                let found = ends.iter().find_map(|end| user.in_ancestors(&format!("{folder}{end}")));
                found.filter(|found| found.name != user.name)
            }),
            dots => ends.iter().find_map(|end| user.neighbour(&format!("{}{end}", "../".repeat(dots - 1)))),
        }
    }

    /// A path starts where the DAG is deployed, so its longest ending counts that lies in a folder around `user`.
    pub fn find(&self, user: &Input, path: &str) -> Option<Input> {
        let from_root = path.strip_prefix('/').and_then(|name| user.in_root(name));
        from_root.or_else(|| endings(path).find_map(|ending| user.in_ancestors(ending)))
    }

    /// The paths that the longest ending of a glob matches.
    pub fn matching(&self, pattern: &str) -> Vec<String> {
        let walk = Walk { honours_ignore_files: true, follows_folders: false };
        let list = || self.like.root().map(|root| Listing::walk(root, self.like, walk).files).unwrap_or_default();
        let files = self.listing.get_or_init(list);
        let matches = |ending: &str| {
            let pattern: PathPattern = format!("**/{ending}").parse().ok()?;
            let names = files
                .iter()
                .flat_map(|file| file.name.match_indices('/').map(|(at, _)| &file.name[..at]).chain([&*file.name]));
            let found = lineage_model::into_set(names.filter(|name| pattern.matches_itself(name)));
            (!found.is_empty()).then(|| found.iter().map(|name| format!("/{name}")).collect())
        };
        endings(pattern).take_while(|ending| !ending.starts_with('*')).find_map(matches).unwrap_or_default()
    }
}
