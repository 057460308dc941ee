//! `lineage report coverage`: where the chain breaks, and what would mend it.

use clap::Args;

use crate::cli::Status;
use crate::cli::client::Client;
use crate::cli::graphql::{all_pages, operation, page};
use crate::cli::output::{Format, Table, tell, words};

operation!(Gaps, "src/cli/report/coverage.graphql");

#[derive(Args)]
pub struct Coverage {
    /// Only assets that match, such as 'shop.mart.*'
    #[arg(long)]
    pattern: Option<String>,
}

impl Coverage {
    pub fn run(self, client: &Client, format: Format) -> anyhow::Result<Status> {
        let gaps = all_pages(|after| {
            Ok(page!(client.run::<Gaps>(gaps::Variables { pattern: self.pattern.clone(), after })?.coverage))
        })?;
        if gaps.is_empty() {
            tell("note", "the chain has no known break");
        }
        let mut table = Table::new(&["kind", "name", "message", "fix"]);
        for gap in &gaps {
            let task = gap.task.as_ref().map(|task| format!("{}/{}", task.namespace, task.name));
            let place = gap.asset.as_ref().map(|asset| asset.name.clone()).or(task).unwrap_or_default();
            table.push(vec![words(&gap.kind), place, gap.message.clone(), gap.fix.clone()]);
        }
        table.print_or_json(format, &gaps)
    }
}
