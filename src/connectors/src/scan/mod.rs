//! Finding what a repository holds, and importing it.
//!
//! Each format's files are one job whose folder is the one scanned, so a task's name depends only on its file's path
//! from there and on what the file says. Two copies of a repository give the same names.

mod dialects;
mod entries;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::checkout::Listing;
use crate::formats::dbt::Dbt;
use crate::formats::sql::SqlFiles;
use crate::formats::{IMPORTERS, Importer};
use crate::input::{self, Input};
use crate::job::{Files, Job, SourceSettings, address, address_of, is_url};
use crate::runner::{Connector, Progress, Summary};
use crate::sink::Sink;
use crate::source::Identity;
use crate::support::PathPattern;

pub use self::dialects::Dialects;
pub use self::entries::entries;

pub struct Scan<'a> {
    pub folder: &'a Path,
    /// They count for every format, and before any configured setting. Their `format` and `paths` do not count.
    pub flags: &'a SourceSettings,
    /// Those that lie in the folder are read as they say, and their files are not looked at again.
    pub configured: &'a [SourceSettings],
    /// These folders' dialects are not worked out anew.
    pub dialects: &'a Dialects,
    pub force: bool,
}

/// The import of one format's files.
pub struct Found {
    pub importer: &'static Importer,
    /// Those of a configured source, or else those that would read the same files in the same way.
    pub settings: SourceSettings,
    pub outcome: anyhow::Result<Summary>,
}

pub struct Findings {
    pub sources: Vec<Found>,
    /// What was not looked into, and why.
    pub left_out: Vec<String>,
    pub dialects: Dialects,
}

/// Within a stage: DAGs take their SQL files first, and dbt may ask for the columns of any other's tables.
fn rank(importer: &Importer) -> impl Ord {
    let within = match importer.format.name {
        "airflow" => 0,
        name if name == Dbt::FORMAT.name => 2,
        _ => 1,
    };
    (importer.discovery.map(|discovery| discovery.stage), within)
}

impl Scan<'_> {
    /// A source that fails costs only itself. `progress` is asked once for each job.
    pub fn run(&self, sink: &mut dyn Sink, progress: &dyn Fn(&Job) -> Box<dyn Progress>) -> anyhow::Result<Findings> {
        let Listing { files, left_out } = Listing::of(self.folder)?;
        let mut files = Files::of(files);
        let filter = self.flags.filter();
        files.all.retain(|file| filter.takes(&file.name));
        let mut importers: Vec<_> = IMPORTERS.iter().filter(|importer| importer.discovery.is_some()).collect();
        importers.sort_by_key(|importer| rank(importer));
        let mut findings = Findings { sources: Vec::new(), left_out, dialects: self.dialects.clone() };
        let mut claimed = BTreeSet::new();
        for importer in importers {
            let own: Vec<_> = self.configured.iter().filter(|it| it.format == importer.format.name).collect();
            let mut jobs: Vec<_> = own.iter().filter_map(|source| self.configured_job(source)).collect();
            let roots: Vec<_> = own.iter().flat_map(|source| &source.paths).map(|path| address(path)).collect();
            let mut inputs = files.of_format(importer);
            inputs.retain(|input| roots.is_empty() || !roots.iter().any(|root| address_of(input).starts_with(root)));
            jobs.extend(self.found_job(importer, inputs, &claimed, &mut findings.dialects));
            for (settings, job, notes) in jobs {
                let mut outcome = job.and_then(|job| job.run(self.force, sink, &*progress(&job)));
                if let Ok(summary) = &mut outcome {
                    summary.notes.splice(..0, notes);
                    claimed.extend(summary.claimed.iter().map(|path| address(path)));
                }
                findings.sources.push(Found { importer, settings, outcome });
            }
        }
        Ok(findings)
    }

    /// None for a source that lies elsewhere, or is a server.
    fn configured_job(&self, source: &SourceSettings) -> Option<Planned> {
        let folder = address(self.folder);
        let touches = |path: &PathBuf| address(path).starts_with(&folder) || folder.starts_with(address(path));
        if source.paths.iter().any(|path| is_url(path)) || !source.paths.iter().any(touches) {
            return None;
        }
        let mut settings = source.with_flags(self.flags);
        settings.prune |= source.prune;
        let job = Job::new(settings.clone()).map(|job| job.within(&folder, &self.flags.filter()));
        job.as_ref().map_or(true, |job| !job.inputs.is_empty()).then(|| (settings, job, Vec::new()))
    }

    fn found_job(
        &self,
        importer: &Importer,
        inputs: Vec<Input>,
        claimed: &BTreeSet<PathBuf>,
        known: &mut Dialects,
    ) -> Option<Planned> {
        let is_claimed = |input: &Input| !claimed.is_empty() && claimed.contains(&address_of(input));
        let (taken, inputs): (Vec<_>, Vec<_>) = inputs.into_iter().partition(is_claimed);
        inputs.first()?;
        let mut settings = SourceSettings {
            format: importer.format.name.into(),
            paths: vec![self.folder.into()],
            scan: true,
            ..self.flags.clone()
        };
        settings.exclude.extend(patterns_for(&taken, &inputs));
        let inputs: Vec<_> = inputs.into_iter().map(|input| input.with_encoding(settings.encoding)).collect();
        let is_open = importer.format.name == SqlFiles::FORMAT.name && settings.dialect.is_none();
        let notes = if is_open { dialects::choose(&inputs, &mut settings, known) } else { Vec::new() };
        Some((settings.clone(), Job::of_inputs(settings, inputs), notes))
    }
}

/// A job with its settings, and what was worked out for it.
type Planned = (SourceSettings, anyhow::Result<Job>, Vec<String>);

impl Job {
    /// With only the files that lie in the folder and pass the filter. The others' tasks stay as they are.
    fn within(mut self, folder: &Path, filter: &input::Filter) -> Self {
        let is_inside = |input: &Input| {
            let real = input.real_path();
            let name = real.as_deref().and_then(|real| real.strip_prefix(folder).ok()).map(input::name_of);
            name.is_some_and(|name| filter.takes(&name))
        };
        let (inside, outside): (Vec<_>, Vec<_>) = std::mem::take(&mut self.inputs).into_iter().partition(is_inside);
        self.inputs = inside;
        for input in &mut self.inputs {
            input.boundary = Some(folder.into());
        }
        match self.importer.format.identity {
            Identity::Folder => self.unread = outside,
            _ => self.settings.prune &= outside.is_empty(),
        }
        self
    }
}

/// Few patterns that match some files and none of the others: for each, the outermost folder that has no other.
fn patterns_for(files: &[Input], others: &[Input]) -> Vec<PathPattern> {
    let paths = |name: &str| {
        name.match_indices('/').map(|(at, _)| name[..at].to_owned()).chain([name.into()]).collect::<Vec<_>>()
    };
    let shared: BTreeSet<_> = others.iter().flat_map(|other| paths(&other.name)).collect();
    let own = files.iter().filter_map(|file| paths(&file.name).into_iter().find(|path| !shared.contains(path)));
    lineage_model::into_set(own).iter().map(|path| PathPattern::exactly(path)).collect()
}
