//! `lineage report`: answers about the whole graph, one file a report.

mod access;
pub mod classified;
mod coverage;
mod scope;
mod stale;
pub mod violations;

use clap::{Args, Subcommand};

use super::client::{Client, Needs};
use super::{Options, Status};

#[derive(Args)]
pub struct Report {
    #[command(subcommand)]
    name: Name,
}

#[derive(Subcommand)]
enum Name {
    /// Where the chain from source to dashboard breaks, and what would mend it
    Coverage(coverage::Coverage),
    /// What has failed or is stale now, and why
    Stale(scope::Scope),
    /// Where each class of data is, and why
    Classified(classified::Classified),
    /// Where classes meet that must not
    Violations,
    /// Who may select each classified column
    Access(access::Access),
}

impl Report {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        let (client, format) = (&Client::connect(options, Needs::Data)?, options.format);
        match self.name {
            Name::Coverage(report) => report.run(client, format),
            Name::Stale(scope) => stale::run(&scope, client, format),
            Name::Classified(report) => report.run(client, format),
            Name::Violations => violations::run(client, format),
            Name::Access(report) => report.run(client, format),
        }
    }
}
