//! `lineage token`

use std::time::Duration;

use clap::Args;
use lineage_api::auth::{issue_token, token_id};
use lineage_core::store::{Access, ReadFrom};
use lineage_model::{Actor, parse_duration};

use super::client::server_url;
use super::output::tell;
use super::{Options, Status, print, read_text};

#[derive(Args)]
pub struct Token {
    /// Who it is for, as the feed of changes will name them [default: admin with --admin, else user]
    #[arg(long)]
    subject: Option<String>,
    /// A group whose grants apply; give it once for each
    #[arg(long = "group", value_name = "GROUP")]
    groups: Vec<String>,
    /// Allow everything
    #[arg(long)]
    admin: bool,
    /// How long it works
    #[arg(long, default_value = "30d", value_name = "DURATION", value_parser = parse_duration)]
    ttl: Duration,
    /// Print it as a link that signs in to the explorer
    #[arg(long)]
    link: bool,
    /// Instead, print the id that revokes this token; - reads it from standard input
    #[arg(long, value_name = "TOKEN", conflicts_with_all = ["subject", "groups", "admin", "ttl", "link"])]
    id_of: Option<String>,
}

impl Token {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        if let Some(token) = self.id_of {
            let token = if token == "-" { read_text(None)? } else { token };
            return print(&format!("{}\n", token_id(token.trim())?));
        }
        let subject = self.subject.as_deref().unwrap_or(if self.admin { "admin" } else { "user" });
        let actor = Actor::new(subject, &self.groups, self.admin);
        let shared_key = options.locations().shared_key().unwrap_or_else(|error| {
            tell("warning", &format!("the token works only with the data folder's own key: {error:#}"));
            None
        });
        if shared_key.is_none() && options.store.is_some() {
            // That brings its key into the data folder.
            options.locations().open_store(Access::Shared, ReadFrom::Memory)?;
        }
        let key = shared_key.map_or_else(|| options.folder().signing_key(), Ok)?;
        let page = if self.link { format!("{}/#token=", server_url(options)?) } else { String::new() };
        print(&format!("{page}{}\n", issue_token(&key, &actor, self.ttl)?))
    }
}
