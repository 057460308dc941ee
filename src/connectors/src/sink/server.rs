//! A server over HTTP, for real or as a dry run.

use anyhow::Context;
use graphql_client::GraphQLQuery;
use lineage_model::{Added, Origin, TaskKind};
use lineage_net::api::ApiClient;
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};

use super::{Diagnostic, Receipt, Rejection, Sink};
use crate::items::{GraphImport, Item, TaskRef, Time};

#[derive(GraphQLQuery)]
#[graphql(
    schema_path = "schema.graphql",
    query_path = "src/sink/import.graphql",
    normalization = "rust",
    variable_types("RawJson"),
    extern_enums("TaskKind")
)]
struct ImportItems;

/// The derive does not tell cargo that it reads the schema.
const _: &str = include_str!("../../schema.graphql");

type RawJson = Box<RawValue>;
// The schema's scalars.
type DateTime = String;
type Json = serde_json::Value;

pub struct ServerSink {
    api: ApiClient,
    is_dry_run: bool,
}

impl ServerSink {
    pub fn new(api: &ApiClient) -> Self {
        Self { api: api.clone(), is_dry_run: false }
    }

    /// Writes to a private copy of the server's graph, which is thrown away with the sink.
    pub fn dry_run(api: &ApiClient) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Begun {
            path: Option<String>,
        }
        let Begun { path } = api.parse(api.post("/rehearsals", "{}")?)?;
        let path =
            path.filter(|path| path.starts_with("/rehearsals/")).context("this server cannot rehearse a write")?;
        Ok(Self { api: api.under(&path), is_dry_run: true })
    }

    /// `items` are those in `input`, in the order that a rejection's index counts in.
    fn import(&self, input: &GraphImport<'_>, items: &[&Item]) -> anyhow::Result<Receipt> {
        let reply = self.api.run::<ImportItems>(import_items::Variables { input: to_raw_value(input)? })?.graph_import;
        let rejections = reply.user_errors.into_iter().map(|error| Rejection {
            index: error.field.and_then(|field| index_of(&field, items)),
            reason: error.message,
        });
        let diagnostics = reply.diagnostics.into_iter().map(|found| Diagnostic {
            code: found.code,
            message: found.message,
            task: found.task.map(|task| task.name),
            line: found.line,
        });
        let added = reply.added;
        Ok(Receipt {
            rejections: rejections.collect(),
            diagnostics: diagnostics.collect(),
            added: Added {
                assets: added.assets.try_into()?,
                tasks: added.tasks.try_into()?,
                edges: added.edges.try_into()?,
            },
            catalogs: reply.catalogs,
        })
    }
}

/// The item that a path such as `["input", "tasks", "2", "name"]` leads into.
fn index_of(field: &[String], items: &[&Item]) -> Option<usize> {
    let [_, list, position, ..] = field else { return None };
    (0..items.len()).filter(|index| items[*index].list() == list).nth(position.parse().ok()?)
}

impl Sink for ServerSink {
    fn write(&mut self, origin: &Origin, items: &[&Item]) -> anyhow::Result<Receipt> {
        self.import(&GraphImport::new(origin, items.iter().copied()), items)
    }

    fn write_events(&mut self, events: &[&str]) -> anyhow::Result<Receipt> {
        #[derive(Deserialize)]
        struct Reply {
            failed_events: Vec<Rejection>,
            diagnostics: Vec<Diagnostic>,
            added: Added,
        }
        let reply: Reply =
            self.api.parse(self.api.post("/api/v1/lineage/batch", &format!("[{}]", events.join(",")))?)?;
        Ok(Receipt {
            rejections: reply.failed_events,
            diagnostics: reply.diagnostics,
            added: reply.added,
            catalogs: Vec::new(),
        })
    }

    fn prune(&mut self, origin: &Origin, keep: &[TaskRef], as_of: Option<Time>) -> anyhow::Result<Receipt> {
        self.import(&GraphImport::new(origin, []).pruning_to(keep, as_of), &[])
    }
}

impl Drop for ServerSink {
    fn drop(&mut self) {
        if self.is_dry_run {
            // Failing that, the server ends it by itself.
            self.api.send("/end", "{}", "application/json").ok();
        }
    }
}
