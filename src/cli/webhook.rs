//! `lineage webhook`

use anyhow::bail;
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::change_filter::ChangeFilter;
use super::client::{Capability, Client, items, text};
use super::output::{Format, Table, tell, words};
use super::{Options, Status, print, read_text};

const LIST: &str = "{ webhooks {
  name destination shape paused viewer { subject groups admin }
  filter { kinds pattern upstreamOf downstreamOf owner upstreamOfOwner }
  cursor delivered lastDeliveredAt failures lastError lastErrorAt retryAt
} }";
const UPSERT: &str =
    "mutation($input: WebhookInput!) { done: webhookUpsert(input: $input) { secret userErrors { message } } }";
const DELETE: &str = "mutation($name: String!) { done: webhookDelete(name: $name) { secret userErrors { message } } }";

#[derive(Subcommand)]
pub enum Webhook {
    /// Show the webhooks, and how each is doing
    List,
    /// Make or change a webhook. Prints its signing secret, if one was made
    Set(Box<Set>),
    /// Stop delivery, keeping its place
    Pause {
        /// The webhook's name
        name: String,
    },
    /// Go on delivering, without waiting for the next retry
    Resume {
        /// The webhook's name
        name: String,
    },
    /// Remove a webhook
    Delete {
        /// The webhook's name
        name: String,
    },
}

#[derive(Args)]
pub struct Set {
    /// The webhook's name: up to 64 letters, digits, - and _
    name: String,
    /// Where to post; - reads it from standard input
    #[arg(value_name = "URL")]
    destination: Option<String>,
    /// The shape of the messages [default: json]
    #[arg(long, value_parser = ["json", "slack"])]
    shape: Option<String>,
    /// Send what this subject may see [default: the webhook's name]
    #[arg(long)]
    subject: Option<String>,
    /// Send what this group may see; give it once for each
    #[arg(long = "group", value_name = "GROUP")]
    groups: Vec<String>,
    /// Send what an administrator may see: everything
    #[arg(long)]
    admin: bool,
    /// Go on from just after this change's cursor, or this revision; 0 is the beginning [default: now]
    #[arg(long, value_name = "CURSOR")]
    after: Option<String>,
    /// Make a new signing secret. The old one signs beside it for 24 hours
    #[arg(long)]
    rotate_secret: bool,
    /// Take the filter away
    #[arg(long, conflicts_with = "ChangeFilter")]
    all_changes: bool,
    #[command(flatten)]
    filter: ChangeFilter,
}

impl Webhook {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        let client =
            Client::connect(options, if matches!(self, Self::Set(_)) { Capability::Folder } else { Capability::Data })?;
        let (document, variables) = match self {
            Self::List => return list(&client, options.format),
            Self::Set(set) => (UPSERT, json!({ "input": set.into_input()? })),
            Self::Pause { name } => (UPSERT, json!({ "input": { "name": name, "paused": true } })),
            Self::Resume { name } => (UPSERT, json!({ "input": { "name": name, "paused": false } })),
            Self::Delete { name } => (DELETE, json!({ "name": name })),
        };
        let done = client.call(document, variables)?["done"].take();
        if let Some(error) = items(&done["userErrors"]).next() {
            bail!("{}", text(&error["message"]));
        }
        let Some(secret) = done["secret"].as_str() else { return Ok(Status::Done) };
        tell("note", "this secret signs the messages, and is not shown again");
        print(&format!("{secret}\n"))
    }
}

impl Set {
    fn into_input(self) -> anyhow::Result<Value> {
        let url = if self.destination.as_deref() == Some("-") { Some(read_text(None)?) } else { self.destination };
        let has_viewer = self.subject.is_some() || !self.groups.is_empty() || self.admin;
        let subject = self.subject.as_ref().unwrap_or(&self.name);
        Ok(json!({
            "name": self.name,
            "url": url,
            "shape": self.shape.map(|shape| shape.to_uppercase()),
            "viewer": has_viewer.then(|| json!({ "subject": subject, "groups": self.groups, "admin": self.admin })),
            "filter": (self.all_changes || self.filter != ChangeFilter::default()).then(|| self.filter.to_input()),
            "after": self.after,
            "rotateSecret": self.rotate_secret,
        }))
    }
}

fn list(client: &Client, format: Format) -> anyhow::Result<Status> {
    let webhooks = client.call(LIST, json!({}))?["webhooks"].take();
    let mut table = Table::new(&["name", "destination", "shape", "state", "delivered", "cursor", "last_error"]);
    for webhook in items(&webhooks) {
        let field = |name: &str| text(&webhook[name]).to_owned();
        let state = match (webhook["paused"] == true, webhook["failures"].as_u64().unwrap_or_default()) {
            (true, _) => "paused".into(),
            (false, 0) => "ok".into(),
            (false, failures) => format!("failing ({failures})"),
        };
        let error = field("lastErrorAt").get(..19).map(|at| format!("{at}Z {}", field("lastError")));
        let shape = words(&webhook["shape"]);
        let delivered = webhook["delivered"].to_string();
        table.push(vec![
            field("name"),
            field("destination"),
            shape,
            state,
            delivered,
            field("cursor"),
            error.unwrap_or_default(),
        ]);
    }
    if webhooks[0].is_null() {
        tell("note", "there are no webhooks; `lineage webhook set` makes one");
    }
    table.print_or_json(format, &webhooks)
}
