//! `lineage classify`

use anyhow::bail;
use clap::Args;
use serde_json::json;

use super::client::{Capability, Client, items, text};
use super::output::{Format, print_json, tell};
use super::{Options, Status};

#[derive(Args)]
pub struct Classify {
    /// A column, or an asset for all its columns
    name: String,
    /// The class, such as pii
    class: String,
    /// Why; it is logged with your name
    #[arg(long)]
    reason: String,
    /// Stop the class here, instead of setting it
    #[arg(long = "override")]
    overrides: bool,
    /// Take back what was set or overridden here
    #[arg(long, conflicts_with = "overrides")]
    clear: bool,
}

impl Classify {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        let action = match (self.overrides, self.clear) {
            (true, _) => "Override",
            (_, true) => "Clear",
            _ => "Set",
        };
        let document = format!(
            "mutation($name: String!, $class: String!, $reason: String!) {{
              done: classification{action}(column: $name, class: $class, reason: $reason) {{ revision userErrors {{ message }} }}
            }}"
        );
        let variables = json!({ "name": self.name, "class": self.class, "reason": self.reason });
        let done = Client::connect(options, Capability::Data)?.call(&document, variables)?["done"].take();
        if let Some(error) = items(&done["userErrors"]).next() {
            bail!("{}", text(&error["message"]));
        }
        if options.format == Format::Json {
            return print_json(&json!({ "revision": done["revision"] }));
        }
        tell(
            "done",
            &format!("revision {}; `lineage report classified` shows where the class is", text(&done["revision"])),
        );
        Ok(Status::Done)
    }
}
