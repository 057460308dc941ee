//! `lineage report quality`

use super::scope::{Scope, scoped};
use crate::cli::Status;
use crate::cli::client::Client;
use crate::cli::graphql::operation;
use crate::cli::output::{Format, Table};

operation!(Unchecked, "src/cli/report/quality.graphql");

pub fn run(scope: &Scope, client: &Client, format: Format) -> anyhow::Result<Status> {
    let list = client.run::<Unchecked>(scoped!(scope, unchecked))?.unchecked_assets;
    let mut table = Table::new(&["asset", "owners", "core_reports", "titles"]);
    for node in &list.nodes {
        let more = node.reports.page_info.has_next_page.then_some("…");
        let titles: Vec<_> = node.reports.nodes.iter().map(|report| report.title.as_str()).chain(more).collect();
        let asset = &node.asset;
        table.push(vec![asset.name.clone(), asset.owners.join(", "), node.report_count.to_string(), titles.join(", ")]);
    }
    table.print_or_json(format, &list.nodes)?;
    scope.tell_total(list.total_count, "no unchecked asset feeds a dashboard, chart, API or model of tier CORE");
    Ok(Status::Done)
}
