//! `lineage report classified`

use clap::Args;
use serde_json::{Value, json};

use crate::cli::Status;
use crate::cli::client::{Client, text};
use crate::cli::output::{Format, Table, tell, words};

const CLASSIFICATIONS: &str = "query($class: String, $pattern: String, $asOf: Moment, $after: String) {
  classifications(class: $class, pattern: $pattern, overrides: true, first: 1000, after: $after, asOf: $asOf) {
    pageInfo { hasNextPage endCursor }
    nodes { class standing author reason ...place source { ...place } }
  }
}
fragment place on Classification { asset { name } column { fullName } }";

#[derive(Args)]
pub struct Classified {
    /// Only this class
    #[arg(long)]
    class: Option<String>,
    /// Only assets or columns that match, such as 'shop.mart.*'
    #[arg(long)]
    pattern: Option<String>,
    /// Read the graph as it was at this time or revision, or this long ago
    #[arg(long, value_name = "MOMENT", value_parser = crate::cli::moment)]
    as_of: Option<String>,
}

impl Classified {
    pub fn run(self, client: &Client, format: Format) -> anyhow::Result<Status> {
        let variables = json!({ "class": self.class, "pattern": self.pattern, "asOf": self.as_of });
        let found = client.all(CLASSIFICATIONS, variables, "/classifications", "nodes")?;
        let mut table = Table::new(&["name", "class", "standing", "why"]);
        for it in &found {
            table.push(vec![place(it).into(), text(&it["class"]).into(), words(&it["standing"]), why(it)]);
        }
        if found.is_empty() && (self.class.is_some() || self.pattern.is_some()) {
            tell("note", "nothing that is classified matches");
        } else if found.is_empty() {
            tell("note", "nothing is classified; use `lineage classify`, or name a tag in a [[class]]");
        }
        table.print_or_json(format, &found)
    }
}

/// The column's full name, or else the asset's.
pub fn place(found: &Value) -> &str {
    found["column"]["fullName"].as_str().unwrap_or(text(&found["asset"]["name"]))
}

pub fn why(found: &Value) -> String {
    match (text(&found["standing"]), &found["source"]) {
        ("SET" | "OVERRIDDEN", _) => format!("{}: {}", text(&found["author"]), text(&found["reason"])),
        ("TAGGED", _) => "its tag".into(),
        (_, Value::Null) => "from something hidden".into(),
        ("UNCERTAIN", source) => format!("from {}, across a hop without column lineage", place(source)),
        (_, source) => format!("from {}", place(source)),
    }
}
