//! `lineage scan`

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use clap::Args;
use lineage_connectors::formats::IMPORTERS;
use lineage_connectors::scan::{self, Found};
use lineage_model::counted;
use serde_json::json;

use super::session::{Session, WriteOptions};
use super::{FolderOptions, report};
use crate::cli::output::{Format, print_json, tell};
use crate::cli::sql::SqlOptions;
use crate::cli::{Options, Status, print};
use crate::server::Config;

#[derive(Args)]
pub struct Scan {
    /// The repository, or a folder of it
    #[arg(default_value = ".", value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    sql: SqlOptions,
    #[command(flatten)]
    reading: FolderOptions,
    /// Add what was found to the configuration, as [[source]] entries to edit
    #[arg(long = "write", conflicts_with = "dry_run")]
    saves: bool,
    #[command(flatten)]
    write: WriteOptions,
}

impl Scan {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        options.format.require(&[Format::Table, Format::Json])?;
        let config = options.config_for(&self.folder);
        let must_exist = options.config.is_some() && !self.saves;
        let configured = if must_exist || config.exists() { Config::read(&config)?.sources } else { Vec::new() };
        if self.saves && options.config.is_some() && !config.exists() {
            append(&config, "")?;
        }
        let flags = self.reading.apply(self.sql.as_source(""), self.write.prune)?;
        let scan = scan::Scan {
            folder: &self.folder,
            flags: &flags,
            configured: &configured,
            dialects: &scan::Dialects::new(),
            force: self.write.force,
        };
        let mut findings = Session::open(options, self.write)?.scan(&scan)?;
        for why in &findings.left_out {
            tell("note", &format!("{why}, so it is not read"));
        }
        // Files may look like a format and yet hold nothing of it.
        findings.sources.retain(|found| {
            !found.outcome.as_ref().is_ok_and(|it| it.loaded == 0 && it.is_whole() && it.warnings.is_empty())
        });
        if findings.sources.is_empty() {
            bail!("{}", nothing_found(&self.folder));
        }
        let status = self.show(&findings.sources, options.format)?;
        if self.saves {
            for found in &mut findings.sources {
                // What came from the environment must not end up in a file.
                found.settings.vars.0.retain(|name, _| !self.reading.env.contains(name));
            }
            let folder = config.parent().unwrap_or(Path::new(""));
            let entries = scan::entries(&findings.sources, &configured, folder);
            append(&config, &entries.iter().map(|entry| format!("\n{entry}")).collect::<String>())?;
            tell("note", &format!("added {} to {}", counted(entries.len(), "source"), config.display()));
        }
        Ok(status)
    }

    fn show(&self, sources: &[Found], format: Format) -> anyhow::Result<Status> {
        let mut results = Vec::new();
        let mut statuses = Vec::new();
        for Found { importer, settings, outcome } in sources {
            let name = if settings.is_configured() { &settings.name } else { importer.format.name };
            if format == Format::Table {
                print(&format!("{}{}\n", if results.is_empty() { "" } else { "\n" }, crate::cli::output::plain(name)))?;
            }
            let mut result = match outcome {
                Ok(summary) => {
                    if format == Format::Table {
                        print(&report::in_words(summary, importer.format.record, self.write.dry_run))?;
                    }
                    report::print_warnings(summary);
                    report::as_json(summary, self.write.dry_run)
                }
                Err(error) => {
                    tell("error", &format!("{name}: {error:#}"));
                    json!({ "error": format!("{error:#}") })
                }
            };
            statuses.push(match outcome {
                Ok(summary) if summary.is_whole() => Status::Done,
                Ok(summary) if summary.loaded > 0 => Status::InPart,
                _ => Status::CouldNot,
            });
            result["name"] = name.into();
            result["format"] = importer.format.name.into();
            results.push(result);
        }
        if format == Format::Json {
            print_json(&results)?;
        }
        Ok(super::overall(statuses))
    }
}

pub fn nothing_found(folder: &Path) -> String {
    let formats = IMPORTERS.iter().filter(|importer| importer.discovery.is_some());
    let formats: Vec<_> = formats.map(|importer| importer.format.name).collect();
    format!("nothing was found in {}; a scan looks for {}", folder.display(), formats.join(", "))
}

fn append(path: &Path, text: &str) -> anyhow::Result<()> {
    let file = std::fs::File::options().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))
}
