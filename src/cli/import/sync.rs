//! `lineage sync`

use anyhow::bail;
use clap::Args;
use lineage_connectors::job::{Job, SourceSettings};
use lineage_connectors::runner::Summary;
use lineage_model::quoted;
use serde_json::json;

use super::report;
use super::session::{Session, WriteOptions};
use crate::cli::output::{Format, plain, print_json, tell};
use crate::cli::{Options, Status, print};

#[derive(Args)]
pub struct Sync {
    /// The `name` of a [[source]] [default: all of them, in their order]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    #[command(flatten)]
    write: WriteOptions,
}

impl Sync {
    /// A source that fails costs only itself.
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        options.format.require(&[Format::Table, Format::Json])?;
        let sources = self.chosen(options)?;
        let mut session = Session::open(options, self.write)?;
        let mut results = Vec::new();
        let mut statuses = Vec::new();
        for source in sources {
            let name = source.name.clone();
            if options.format == Format::Table {
                print(&format!("{}{}\n", if results.is_empty() { "" } else { "\n" }, plain(&name)))?;
            }
            let (status, mut result) = match self.import(source, &mut session) {
                Ok((record, summary)) => {
                    if options.format == Format::Table {
                        print(&report::in_words(&summary, record, self.write.dry_run))?;
                    }
                    let status = if summary.is_whole() { Status::Done } else { Status::InPart };
                    (status, report::as_json(&summary, self.write.dry_run))
                }
                Err(error) => {
                    tell("error", &format!("{name}: {error:#}"));
                    (Status::CouldNot, json!({ "error": format!("{error:#}") }))
                }
            };
            result["name"] = name.into();
            results.push(result);
            statuses.push(status);
        }
        if options.format == Format::Json {
            print_json(&results)?;
        }
        Ok(super::overall(statuses))
    }

    /// Also gives what the summary counts.
    fn import(&self, mut source: SourceSettings, session: &mut Session) -> anyhow::Result<(&'static str, Summary)> {
        let format = &source.importer()?.format;
        source.prune |= self.write.prune && format.can_prune();
        Ok((format.record, session.run(&[Job::new(source)?])?))
    }

    fn chosen(&self, options: &Options) -> anyhow::Result<Vec<SourceSettings>> {
        let locations = options.locations();
        let mut sources = locations.read_config()?.sources;
        let path = locations.config_path().display();
        if sources.is_empty() {
            bail!("there is no [[source]] in {path}; add one with a `name`, a `format` and `paths`");
        }
        if let Some(unknown) = self.names.iter().find(|name| sources.iter().all(|source| source.name != **name)) {
            let known: Vec<_> = sources.iter().map(|source| quoted(&source.name)).collect();
            bail!("there is no [[source]] {} in {path}; it has {}", quoted(unknown), known.join(", "));
        }
        sources.retain(|source| self.names.is_empty() || self.names.contains(&source.name));
        Ok(sources)
    }
}
