//! The files of a repository: those that git would keep, and none that a link reaches outside of it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use ignore::{DirEntry, WalkBuilder};

use crate::input::{Input, name_of};
use crate::source::git_root;

/// What tools install there is not the repository's own, whether or not it is ignored.
const INSTALLED: [&str; 5] = ["node_modules", "site-packages", "__pycache__", "dbt_packages", "dbt_modules"];

#[derive(Default)]
pub struct Listing {
    /// By name, each named from the folder.
    pub files: Vec<Input>,
    /// What was not looked into, and why.
    pub left_out: Vec<String>,
}

/// How a folder is gone through.
#[derive(Clone, Copy)]
pub(crate) struct Walk {
    pub honours_ignore_files: bool,
    /// A link to a folder is followed, once. In a whole repository its files would only be found twice.
    pub follows_folders: bool,
}

impl Listing {
    /// Its files may lead to no file outside the folder.
    pub fn of(folder: &Path) -> anyhow::Result<Self> {
        let real = folder.canonicalize().with_context(|| format!("cannot read {}", folder.display()))?;
        ensure!(real.is_dir(), "{} is not a folder; `lineage import` takes single files", folder.display());
        folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))?;
        let mut like = Input::found("", folder.into());
        like.boundary = Some(real.into());
        Ok(Self::walk(folder, &like, Walk { honours_ignore_files: true, follows_folders: false }))
    }

    /// The files are read as `like` is, and lie within its boundary.
    pub(crate) fn walk(folder: &Path, like: &Input, walk: Walk) -> Self {
        let mut listing = Self::default();
        let mut open = vec![folder.to_owned()];
        let mut followed = HashSet::new();
        while let Some(start) = open.pop() {
            match start.canonicalize() {
                Ok(real) if !like.may_reach(&real) => listing.leave_out(&start),
                Ok(real) if followed.insert(real.clone()) => {
                    open.extend(listing.add_tree(folder, &start, &real, like, walk));
                }
                _ => {}
            }
        }
        listing.files.sort_by(|a, b| a.name.cmp(&b.name));
        listing
    }

    /// Gives the links to folders that are to be followed.
    fn add_tree(&mut self, folder: &Path, start: &Path, real: &Path, like: &Input, walk: Walk) -> Vec<PathBuf> {
        let is_in_git = git_root(real).is_some();
        let mut builder = WalkBuilder::new(start);
        builder.standard_filters(false).hidden(true).filter_entry(|entry| entry.depth() == 0 || !is_installed(entry));
        if walk.honours_ignore_files {
            builder.git_ignore(true).git_exclude(true).parents(is_in_git).require_git(is_in_git);
            builder.add_custom_ignore_filename(".dbtignore");
        }
        let mut links = Vec::new();
        for entry in builder.build() {
            let entry = match entry {
                Ok(entry) if entry.depth() > 0 => entry,
                Err(error) if error.is_io() => {
                    self.left_out.push(error.to_string());
                    continue;
                }
                _ => continue,
            };
            let path = entry.path();
            if entry.path_is_symlink() && path.canonicalize().is_ok_and(|real| !like.may_reach(&real)) {
                self.leave_out(path);
            } else if path.is_file() {
                let name = name_of(path.strip_prefix(folder).unwrap_or(path));
                self.files.push(like.companion(&name, path.into()));
            } else if entry.path_is_symlink() && walk.follows_folders && path.is_dir() {
                links.push(path.to_owned());
            }
        }
        links
    }

    fn leave_out(&mut self, link: &Path) {
        self.left_out.push(format!("{} leads out of the folder", link.display()));
    }
}

fn is_installed(entry: &DirEntry) -> bool {
    let is_folder = entry.file_type().is_some_and(|kind| !kind.is_file());
    is_folder && (INSTALLED.iter().any(|name| entry.file_name() == *name) || entry.path().join("pyvenv.cfg").exists())
}
