//! `lineage undo`

use clap::Args;
use lineage_connectors::sink::ServerSink;
use lineage_model::Effect;
use serde_json::json;

use super::report::{effect_in_words, removed_names};
use crate::cli::client::{Capability, Client};
use crate::cli::output::{Format, plain, print_json};
use crate::cli::{Options, Status, print};

#[derive(Args)]
pub struct Undo {
    /// Its number, as `lineage sources` shows it [default: the last import that wrote anything]
    import: Option<String>,
}

impl Undo {
    pub fn run(self, options: &Options) -> anyhow::Result<Status> {
        options.format.require(&[Format::Table, Format::Json])?;
        let client = Client::connect(options, Capability::OwnData)?;
        let undone = ServerSink::new(&client).undo(self.import.as_deref())?;
        let Effect { added, changed, removed } = undone.effect;
        if options.format == Format::Json {
            return print_json(&json!({
                "import": undone.import, "added": added, "changed": changed, "removed": removed,
                "removedAssets": undone.removed_assets, "removedTasks": undone.removed_tasks,
            }));
        }
        let which = undone.import.map(|import| format!(" {} of {}", import.id, plain(&import.source)));
        let names = removed_names(removed, &undone.removed_assets, &undone.removed_tasks);
        print(&format!("Undid import{}.\n{}{names}", which.unwrap_or_default(), effect_in_words(undone.effect, false)))
    }
}
