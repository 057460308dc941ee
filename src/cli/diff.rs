//! `lineage diff`

use clap::Args;
use lineage_model::counted;
use serde_json::json;

use super::change_filter::ChangeFilter;
use super::client::{Capability, Client, text};
use super::output::{Table, tell, to_the_second, words};
use super::{Options, Status};

const DIFF: &str = "query($from: Moment!, $to: Moment, $filter: ChangeFilter, $after: String) {
  diff(from: $from, to: $to, filter: $filter, first: 10000, after: $after) {
    nodes { revision at actor kind summary assetName fromName taskName differences { what before after } }
    pageInfo { hasNextPage endCursor }
  }
}";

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
        let filter = self.filter.to_input();
        let changes =
            client.all(DIFF, json!({ "from": self.from, "to": self.to, "filter": filter }), "/diff", "nodes")?;
        let mut table = Table::new(&["at", "actor", "kind", "summary"]);
        for change in &changes {
            let actor = text(&change["actor"]).into();
            let summary = text(&change["summary"]).into();
            table.push(vec![to_the_second(&change["at"]), actor, words(&change["kind"]), summary]);
        }
        table.print_or_json(options.format, &changes)?;
        tell("note", &counted(changes.len(), "net change"));
        Ok(Status::Done)
    }
}
