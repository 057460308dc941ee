//! The options that narrow the feed of changes.

use clap::Args;

/// As the API spells it.
pub type ChangeKind = String;

#[derive(Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Which changes")]
pub struct ChangeFilter {
    /// Only changes of these kinds, such as run-failed,schema-changed
    #[arg(long = "kind", value_name = "KIND", value_delimiter = ',', value_parser = kind)]
    pub kinds: Vec<ChangeKind>,
    /// Only changes about assets that match, such as 'shop.mart.*'
    #[arg(long)]
    pub pattern: Option<String>,
    /// Only changes about this asset or anything upstream of it
    #[arg(long, value_name = "NAME")]
    pub upstream_of: Option<String>,
    /// Only changes about this asset or anything downstream of it
    #[arg(long, value_name = "NAME")]
    pub downstream_of: Option<String>,
    /// Only changes about the assets and tasks of this owner
    #[arg(long)]
    pub owner: Option<String>,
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

/// The options as the `ChangeFilter` of one operation's module.
macro_rules! filter_input {
    ($filter:expr, $operation:ident) => {{
        let filter = $filter.clone();
        $operation::ChangeFilter {
            kinds: Some(filter.kinds).filter(|kinds| !kinds.is_empty()),
            pattern: filter.pattern,
            upstream_of: filter.upstream_of,
            downstream_of: filter.downstream_of,
            owner: filter.owner,
            upstream_of_owner: filter.upstream_of_owner,
        }
    }};
}

pub(super) use filter_input;
