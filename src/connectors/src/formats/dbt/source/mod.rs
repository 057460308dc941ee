//! A project's own files, read as dbt would read them, into the manifest that dbt would write.
//!
//! As in dbt, each template is rendered twice: once to learn its settings and what it refers to, and then, upstream
//! first, for its SQL. No code is run and no warehouse is asked. What only those could tell is a placeholder in the
//! SQL, and a gap that names it.

mod blocks;
mod columns;
mod compile;
mod config;
mod context;
mod functions;
mod holes;
mod macros;
mod manifest;
mod metrics;
mod nodes;
mod package;
mod profile;
mod properties;
mod relation;
mod workspace;

use std::cell::RefCell;
use std::collections::BTreeMap;

use anyhow::Context as _;
use lineage_model::{counted, quoted};

use self::package::Packages;
pub use self::package::{is_project_file, own_folders, standalone};
use self::profile::Target;
use self::workspace::Workspace;
use super::{Dbt, project};
use crate::input::Input;
use crate::runner::{Cause, Coverage, Emitter};

const NO_VALUE: Cause = Cause {
    what: "a value in a model's SQL is not known; its lineage does not depend on that",
    fix: "none is needed; --var NAME=VALUE gives a variable",
};

/// What the user is told, once the import has begun.
#[derive(Default)]
struct Report {
    /// Files whose nodes are not known, each with why.
    lost: Vec<(String, String)>,
    /// Templates that give no SQL. Their nodes are known all the same.
    failed: Vec<(String, String)>,
    warnings: Vec<(Cause, String)>,
    /// What is not known, with the number of models that need it.
    missing: BTreeMap<String, usize>,
}

/// The `namesakes` are other projects of that name. They would be the same source, and undo each other's imports.
pub fn read(
    project_file: &Input,
    namesakes: &[&Input],
    settings: &Dbt,
    emitter: &mut Emitter<'_>,
) -> anyhow::Result<Coverage> {
    let packages = Packages::load(project_file).with_context(|| project_file.shown())?;
    let (sink, progress) = emitter.surroundings();
    let known = RefCell::new(sink);
    let mut workspace = Workspace::new(&packages, settings, &known, progress);
    workspace.target = Target::choose(&workspace)?;
    workspace.parse();
    if let Some(known) = workspace.target_in_graph()? {
        workspace.target = known;
        workspace.parse();
    }
    workspace.check_names()?;
    workspace.compile();
    let target = workspace.target.clone();
    let (artifacts, report) = workspace.into_artifacts();

    project::emit(&artifacts, Some(target.dialect), settings, emitter)?;
    let name = quoted(&packages.root().name);
    emitter.note(format!("The project {name} is read as {}", target.described()));
    target.warn_of_defaults(&name, emitter);
    if !packages.absent.is_empty() {
        emitter.note(format!("Its packages are not all installed: {}", packages.absent.join(", ")));
    }
    for other in namesakes {
        let why = format!("{} is the project {name} too; leave one out with --exclude", project_file.name);
        emitter.skip(other.shown(), why);
    }
    report.tell(emitter);
    Ok(match packages.absent.is_empty() && packages.is_whole() {
        true => Coverage::Complete,
        false => Coverage::Partial("a package or a folder of the project is missing, and it may have models"),
    })
}

impl Report {
    fn tell(self, emitter: &mut Emitter<'_>) {
        const MAX_NAMES: usize = 10;
        for (place, why) in self.lost {
            emitter.skip(place, why);
        }
        for (place, why) in self.failed {
            emitter.skip_known(place, why);
        }
        for (cause, message) in self.warnings {
            emitter.warn(cause, message);
        }
        let mut missing: Vec<_> = self.missing.into_iter().collect();
        missing.sort_by_key(|(_, models)| std::cmp::Reverse(*models));
        let named =
            missing.iter().take(MAX_NAMES).map(|(name, models)| format!("{name} ({})", counted(*models, "model")));
        let named = named.collect::<Vec<_>>().join(", ");
        match missing.len().saturating_sub(MAX_NAMES) {
            _ if missing.is_empty() => {}
            0 => emitter.note(format!("What only dbt could tell: {named}")),
            more => emitter.note(format!("What only dbt could tell: {named} and {more} more")),
        }
    }
}
