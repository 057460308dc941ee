//! `lineage report stale`

use serde_json::json;

use super::scope::Scope;
use crate::cli::Status;
use crate::cli::client::{Client, items, joined, text};
use crate::cli::output::{Format, Table, to_the_second, words};

const UNHEALTHY: &str = "query($filter: AssetFilter, $first: Int!) {
  unhealthy(filter: $filter, first: $first) {
    totalCount
    nodes { name health tier owners rootCauses(first: 1) { at summary } }
  }
}";

pub fn run(scope: &Scope, client: &Client, format: Format) -> anyhow::Result<Status> {
    let unhealthy =
        client.call(UNHEALTHY, json!({ "filter": scope.filter(), "first": scope.limit }))?["unhealthy"].take();
    let mut table = Table::new(&["asset", "health", "tier", "owners", "since", "cause"]);
    for asset in items(&unhealthy["nodes"]) {
        let cause = &asset["rootCauses"][0];
        table.push(vec![
            text(&asset["name"]).into(),
            words(&asset["health"]),
            words(&asset["tier"]),
            joined(&asset["owners"]),
            to_the_second(&cause["at"]),
            cause["summary"].as_str().unwrap_or("hidden from you").into(),
        ]);
    }
    table.print_or_json(format, &unhealthy["nodes"])?;
    scope.tell_total(&unhealthy, "nothing has failed or is stale");
    Ok(Status::Done)
}
