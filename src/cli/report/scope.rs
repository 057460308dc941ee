//! Which assets a report is about, and how many it shows.

use clap::Args;
use serde_json::{Value, json};

use crate::cli::output::tell;

#[derive(Args)]
pub struct Scope {
    /// Only assets that match, such as 'shop.mart.*'
    #[arg(long)]
    pattern: Option<String>,
    /// Only assets with this owner
    #[arg(long)]
    owner: Option<String>,
    /// The most rows to show
    #[arg(long, value_name = "N", default_value_t = 100)]
    pub limit: u16,
}

impl Scope {
    /// An `AssetFilter`.
    pub fn filter(&self) -> Value {
        json!({ "pattern": self.pattern, "owner": self.owner })
    }

    /// Says so if a list is empty, or longer than was shown.
    pub fn tell_total(&self, list: &Value, if_empty: &str) {
        match list["totalCount"].as_u64().unwrap_or_default() {
            0 => tell("note", if_empty),
            total if total > u64::from(self.limit) => tell("note", &format!("{total} in all; --limit shows more")),
            _ => {}
        }
    }
}
