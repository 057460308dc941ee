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
        // Programs read CSV by position, so there the count comes last.
        let count_at = if format == Format::Csv { 4 } else { 0 };
        let mut header = vec!["kind", "name", "message", "fix"];
        header.insert(count_at, "reconnects");
        let mut table = Table::new(&header);
        for gap in &gaps {
            let task = gap.task.as_ref().map(|task| format!("{}/{}", task.namespace, task.name));
            let place = gap.asset.as_ref().map(|asset| asset.name.clone()).or(task).unwrap_or_default();
            let fix = gap.command.as_ref().map_or(gap.fix.clone(), |command| format!("{}: {command}", gap.fix));
            let reconnects = format!("{}{}", if gap.reconnects_estimated { "~" } else { "" }, gap.reconnects);
            let mut row = vec![words(&gap.kind), place, gap.message.clone(), fix];
            row.insert(count_at, reconnects);
            table.push(row);
        }
        table.print_or_json(format, &gaps)
    }
}
