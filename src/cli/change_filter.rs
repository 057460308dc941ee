//! The options that narrow the feed of changes.

use clap::Args;
use serde_json::{Value, json};

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Which changes")]
pub struct ChangeFilter {
    /// Only changes of these kinds, such as run-failed,schema-changed
    #[arg(long = "kind", value_name = "KIND", value_delimiter = ',', value_parser = kind)]
    kinds: Vec<String>,
    /// Only changes about assets that match, such as 'shop.mart.*'
    #[arg(long)]
    pattern: Option<String>,
    /// Only changes about this asset or anything upstream of it
    #[arg(long, value_name = "NAME")]
    upstream_of: Option<String>,
    /// Only changes about this asset or anything downstream of it
    #[arg(long, value_name = "NAME")]
    downstream_of: Option<String>,
    /// Only changes about the assets and tasks of this owner
    #[arg(long)]
    owner: Option<String>,
    /// Only changes about the assets and tasks of this owner, or anything upstream of them
    #[arg(long, value_name = "OWNER")]
    pub upstream_of_owner: Option<String>,
}

/// `run-failed` as the API spells it.
fn kind(text: &str) -> Result<String, String> {
    let wanted = text.to_uppercase().replace('-', "_");
    let kinds = lineage_api::change_kinds();
    match kinds.contains(&wanted.as_str()) {
        true => Ok(wanted),
        false => Err(format!("choose from {}", kinds.join(", ").to_lowercase().replace('_', "-"))),
    }
}

impl ChangeFilter {
    pub fn to_input(&self) -> Value {
        json!({
            "kinds": Some(&self.kinds).filter(|kinds| !kinds.is_empty()),
            "pattern": self.pattern,
            "upstreamOf": self.upstream_of,
            "downstreamOf": self.downstream_of,
            "owner": self.owner,
            "upstreamOfOwner": self.upstream_of_owner,
        })
    }
}
