//! `lineage report quality`

use serde_json::json;

use super::scope::Scope;
use crate::cli::Status;
use crate::cli::client::{Client, items, joined, text};
use crate::cli::output::{Format, Table};

const UNCHECKED: &str = "query($filter: AssetFilter, $first: Int!) {
  uncheckedAssets(filter: $filter, first: $first) {
    totalCount
    nodes { asset { name owners } reportCount reports(first: 3) { nodes { title } pageInfo { hasNextPage } } }
  }
}";

pub fn run(scope: &Scope, client: &Client, format: Format) -> anyhow::Result<Status> {
    let list =
        client.call(UNCHECKED, json!({ "filter": scope.filter(), "first": scope.limit }))?["uncheckedAssets"].take();
    let mut table = Table::new(&["asset", "owners", "core_reports", "titles"]);
    for node in items(&list["nodes"]) {
        let more = (node["reports"]["pageInfo"]["hasNextPage"] == true).then_some("…");
        let titles: Vec<_> =
            items(&node["reports"]["nodes"]).map(|report| text(&report["title"])).chain(more).collect();
        let name = text(&node["asset"]["name"]).into();
        let owners = joined(&node["asset"]["owners"]);
        table.push(vec![name, owners, node["reportCount"].to_string(), titles.join(", ")]);
    }
    table.print_or_json(format, &list["nodes"])?;
    scope.tell_total(&list, "no unchecked asset feeds a dashboard, chart, API or model of tier CORE");
    Ok(Status::Done)
}
