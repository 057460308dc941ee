//! `lineage undo`

use clap::Args;
use lineage_connectors::sink::ServerSink;

use super::report::print_outcome;
use crate::cli::client::{Capability, Client};
use crate::cli::output::Format;
use crate::cli::{Options, Status};

#[derive(Args)]
pub struct Undo {
    /// Its number, as `lineage sources` shows it [default: the last import that wrote anything]
    import: Option<String>,
}

impl Undo {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        options.format.require(&[Format::Table, Format::Json])?;
        let client = Client::connect(options, Capability::OwnData)?;
        print_outcome("Undid", &ServerSink::new(&client).undo(self.import.as_deref())?, options.format)
    }
}
