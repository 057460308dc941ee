//! `lineage report violations`

use serde_json::{Value, json};

use crate::cli::Status;
use crate::cli::client::{Client, items, text};
use crate::cli::output::{Format, Table, tell};

const VIOLATIONS: &str = "query($after: String) {
  violations(first: 1000, after: $after) {
    pageInfo { hasNextPage endCursor }
    nodes { classes reason uncertain asset { name } columns { fullName } }
  }
}";

pub fn run(client: &Client, format: Format) -> anyhow::Result<Status> {
    let found = client.all(VIOLATIONS, json!({}), "/violations", "nodes")?;
    table(found.iter()).print_or_json(format, &found)?;
    if found.is_empty() {
        tell("note", "no [[forbid]] rule is violated");
        return Ok(Status::Done);
    }
    Ok(if found.iter().all(|it| it["uncertain"] == true) { Status::InPart } else { Status::Finding })
}

pub fn table<'a>(violations: impl Iterator<Item = &'a Value>) -> Table {
    let mut table = Table::new(&["asset", "classes", "certain", "reason", "columns"]);
    for it in violations {
        table.push(vec![
            text(&it["asset"]["name"]).into(),
            items(&it["classes"]).map(text).collect::<Vec<_>>().join(" + "),
            if it["uncertain"] == true { "no" } else { "yes" }.into(),
            text(&it["reason"]).into(),
            items(&it["columns"]).map(|column| text(&column["fullName"])).collect::<Vec<_>>().join(", "),
        ]);
    }
    table
}
