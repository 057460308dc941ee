//! `lineage classify`

use anyhow::bail;
use clap::Args;
use serde_json::json;

use super::client::{Capability, Client, has_only_demo};
use super::graphql::operation;
use super::output::{Format, print_json, tell};
use super::{Options, Status};

operation!(SetClass, "src/cli/classify.graphql");
operation!(OverrideClass, "src/cli/classify.graphql");
operation!(ClearClass, "src/cli/classify.graphql");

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
        // Where there is only the demo, the name can only be one of its own.
        let is_for_demo = options.demo || has_only_demo(options);
        let client = Client::connect(options, if is_for_demo { Capability::Data } else { Capability::OwnData })?;
        if is_for_demo {
            tell("note", "this goes to the demo, which keeps nothing");
        }
        let Self { name, class, reason, overrides, clear } = self;
        let (revision, error) = if overrides {
            let done = client.run::<OverrideClass>(override_class::Variables { name, class, reason })?.done;
            (done.revision, done.user_errors.first().map(|error| error.message.clone()))
        } else if clear {
            let done = client.run::<ClearClass>(clear_class::Variables { name, class, reason })?.done;
            (done.revision, done.user_errors.first().map(|error| error.message.clone()))
        } else {
            let done = client.run::<SetClass>(set_class::Variables { name, class, reason })?.done;
            (done.revision, done.user_errors.first().map(|error| error.message.clone()))
        };
        if let Some(error) = error {
            bail!("{error}");
        }
        if options.format == Format::Json {
            return print_json(&json!({ "revision": revision }));
        }
        let revision = revision.unwrap_or_default();
        tell("done", &format!("revision {revision}; `lineage report classified` shows where the class is"));
        Ok(Status::Done)
    }
}
