//! `lineage token`

use std::time::Duration;

use clap::Args;

use super::{Options, Status, print};
use crate::access::issue_token;
use crate::model::{Actor, Sym, parse_duration};

#[derive(Args)]
pub struct Token {
    /// Who it is for, as the feed of changes will name them [default: admin, or user]
    #[arg(long)]
    subject: Option<String>,
    /// A group whose grants apply; give it once for each
    #[arg(long = "group", value_name = "GROUP")]
    groups: Vec<String>,
    /// Allow everything
    #[arg(long)]
    admin: bool,
    /// How long it works
    #[arg(long, default_value = "30d", value_parser = parse_duration)]
    ttl: Duration,
}

impl Token {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        let subject = self.subject.as_deref().unwrap_or(if self.admin { "admin" } else { "user" });
        let actor = Actor {
            subject: subject.into(),
            groups: self.groups.iter().map(|group| Sym::new(group)).collect(),
            admin: self.admin,
        };
        print(&format!("{}\n", issue_token(&options.folder().signing_key()?, &actor, self.ttl)?))
    }
}
