//! `lineage report coverage`: where the chain breaks, and what would mend it.

use clap::Args;
use serde_json::json;

use crate::cli::Status;
use crate::cli::client::{Client, text};
use crate::cli::output::{Format, Table, tell, words};

const GAPS: &str = "query($pattern: String, $after: String) {
  coverage(pattern: $pattern, first: 5000, after: $after) {
    pageInfo { hasNextPage endCursor }
    nodes { kind message fix asset { name } task { namespace name } }
  }
}";

#[derive(Args)]
pub struct Coverage {
    /// Only assets that match, such as 'shop.mart.*'
    #[arg(long)]
    pattern: Option<String>,
}

impl Coverage {
    pub fn run(self, client: &Client, format: Format) -> anyhow::Result<Status> {
        let gaps = client.all(GAPS, json!({ "pattern": self.pattern }), "/coverage", "nodes")?;
        if gaps.is_empty() {
            tell("note", "the chain has no known break");
        }
        let mut table = Table::new(&["kind", "name", "message", "fix"]);
        for gap in &gaps {
            let task = || format!("{}/{}", text(&gap["task"]["namespace"]), text(&gap["task"]["name"]));
            let place = gap["asset"]["name"].as_str().map_or_else(task, String::from);
            table.push(vec![words(&gap["kind"]), place, text(&gap["message"]).into(), text(&gap["fix"]).into()]);
        }
        table.print_or_json(format, &gaps)
    }
}
