//! `lineage diff`

use clap::Args;
use lineage_model::counted;

use super::change_filter::{ChangeFilter, ChangeKind, filter_input};
use super::client::{Capability, Client};
use super::graphql::{all_pages, operation, page};
use super::output::{Table, tell, to_the_second, words};
use super::{Options, Status};

operation!(NetChanges, "src/cli/diff.graphql", extern_enums("ChangeKind"));

#[derive(Args)]
pub struct Diff {
    /// A moment: a time, a revision, or a length of time such as 24h that reaches back from now
    #[arg(value_parser = super::moment)]
    from: String,
    /// A later moment, given in the same way [default: now]
    #[arg(value_parser = super::moment)]
    to: Option<String>,
    #[command(flatten)]
    filter: ChangeFilter,
}

impl Diff {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        let client = Client::connect(options, Capability::Data)?;
        let changes = all_pages(|after| {
            let filter = filter_input!(self.filter, net_changes);
            let variables = net_changes::Variables { from: self.from.clone(), to: self.to.clone(), filter, after };
            Ok(page!(client.run::<NetChanges>(variables)?.diff))
        })?;
        let mut table = Table::new(&["at", "actor", "kind", "summary"]);
        for change in &changes {
            table.push(vec![
                to_the_second(&change.at),
                change.actor.clone(),
                words(&change.kind),
                change.summary.clone(),
            ]);
        }
        table.print_or_json(options.format, &changes)?;
        tell("note", &counted(changes.len(), "net change"));
        Ok(Status::Done)
    }
}
