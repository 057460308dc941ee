//! `lineage search`

use clap::Args;
use serde_json::{Value, json};

use super::client::{Capability, Client, items, text};
use super::output::{Table, tell, words};
use super::{Options, Status};

const SEARCH: &str = "query($text: String!, $first: Int!) {
  search(text: $text, first: $first) {
    totalCount
    nodes {
      __typename
      ... on Asset { name kind title object description }
      ... on Column { name: fullName dataType description }
      ... on Task { name namespace description }
    }
  }
}";

#[derive(Args)]
pub struct Search {
    /// Words of a name or a title; typing errors are forgiven
    #[arg(required = true)]
    text: Vec<String>,
    /// The most results to show
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: u16,
}

impl Search {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        let client = Client::connect(options, Capability::Data)?;
        let found = client.call(SEARCH, json!({ "text": self.text.join(" "), "first": self.limit }))?["search"].take();
        let mut table = Table::new(&["name", "kind", "about"]);
        for node in items(&found["nodes"]) {
            table.push(row(node));
        }
        table.print_or_json(options.format, &found["nodes"])?;
        match found["totalCount"].as_u64().unwrap_or_default() {
            0 => tell("note", "nothing matches"),
            total if total > u64::from(self.limit) => tell("note", &format!("{total} match; --limit shows more")),
            _ => {}
        }
        Ok(Status::Done)
    }
}

fn row(node: &Value) -> Vec<String> {
    let (kind, detail) = match text(&node["__typename"]) {
        "Asset" => (words(&node["kind"]), if node["title"] == node["object"] { "" } else { text(&node["title"]) }),
        "Column" => ("column".into(), text(&node["dataType"])),
        _ => ("task".into(), text(&node["namespace"])),
    };
    let about: Vec<_> = [detail, text(&node["description"]).lines().next().unwrap_or_default()]
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect();
    vec![text(&node["name"]).into(), kind, about.join(": ")]
}
