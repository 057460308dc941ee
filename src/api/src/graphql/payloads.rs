//! Sending a mutation's steps to the writer, and what it answers.

use std::sync::Arc;

use async_graphql::{Context, Result, SimpleObject};
use lineage_core::read::View;
use lineage_model::{
    AssetName, ImportTag, Operation, Origin, Parts, TaskName, WriteError, WriteErrorCode, WriteRequest,
};

use super::assets::Asset;
use super::lineage::Diagnostic;
use super::reports::{Invalid, Steps};
use super::scalars::int;
use super::tasks::Task;
use crate::call::{Call, read};

/// Why nothing was written.
#[derive(SimpleObject)]
pub struct UserError {
    /// INVALID, NOT_FOUND, FORBIDDEN, NAME_TAKEN, CONFLICT or LIMIT_EXCEEDED.
    pub code: String,
    /// For people.
    pub message: String,
    /// The path to the argument at fault, such as ["input", "tasks", "2", "name"]. Null if it is not one argument's.
    pub field: Option<Vec<String>>,
}

impl From<WriteError> for UserError {
    fn from(error: WriteError) -> Self {
        Self { code: error.code.as_str().into(), message: error.message, field: None }
    }
}

/// How much a write added that its sender may see.
#[derive(Default, SimpleObject)]
pub struct Added {
    /// New assets.
    assets: i32,
    /// New tasks.
    tasks: i32,
    /// New edges between assets.
    edges: i32,
}

/// Nothing was written when userErrors is not empty. Diagnostics do not stop a write.
#[derive(SimpleObject)]
pub struct WritePayload {
    /// The first revision that holds the write. Null if nothing was written.
    revision: Option<String>,
    /// Why nothing was written.
    user_errors: Vec<UserError>,
    /// What was left out or unclear.
    diagnostics: Vec<Diagnostic>,
    /// What is new in the graph.
    added: Added,
    /// For each asset that was given with a `server`, in order, what the graph calls its catalog. Flows and SQL name no server, so they use this.
    catalogs: Vec<String>,
    #[graphql(skip)]
    after: Option<View>,
}

/// Nothing was written when userErrors is not empty. Diagnostics do not stop a write.
#[derive(SimpleObject)]
pub struct AssetPayload {
    /// As it is after the write. Null if nothing was written, or its name is one that the graph leaves out.
    asset: Option<Asset>,
    #[graphql(flatten)]
    written: WritePayload,
}

/// Nothing was written when userErrors is not empty. Diagnostics do not stop a write.
#[derive(SimpleObject)]
pub struct TaskPayload {
    /// As it is after the write. Null if nothing was written, or the viewer may not see it.
    task: Option<Task>,
    #[graphql(flatten)]
    written: WritePayload,
}

impl WritePayload {
    pub fn refused(code: WriteErrorCode, message: String, field: Vec<String>) -> Self {
        let error =
            UserError { code: code.as_str().into(), message, field: Some(field).filter(|field| !field.is_empty()) };
        Self {
            revision: None,
            user_errors: vec![error],
            diagnostics: Vec::new(),
            added: Added::default(),
            catalogs: Vec::new(),
            after: None,
        }
    }

    pub fn with_asset(self, name: Option<AssetName>) -> AssetPayload {
        let name = match self.catalogs.first() {
            Some(catalog) => name.and_then(|name| Parts { catalog: catalog.into(), ..name.parts() }.join().ok()),
            None => name,
        };
        AssetPayload {
            asset: self.after.as_ref().zip(name).and_then(|(view, name)| view.asset(&name)).map(Asset),
            written: self,
        }
    }

    pub fn with_task(self, name: Option<TaskName>) -> TaskPayload {
        TaskPayload {
            task: self.after.as_ref().zip(name).and_then(|(view, name)| view.task(&name)).map(Task),
            written: self,
        }
    }
}

/// Writes steps that all came from one argument, or from none in particular.
pub async fn write_steps(
    ctx: &Context<'_>,
    origin: Origin,
    argument: Option<&str>,
    steps: Result<Vec<Operation>, Invalid>,
) -> Result<WritePayload> {
    let field: Vec<_> = argument.into_iter().map(String::from).collect();
    write(ctx, origin, None, steps.map(|steps| steps.into_iter().map(|step| (step, field.clone())).collect())).await
}

pub async fn write(
    ctx: &Context<'_>,
    origin: Origin,
    import: Option<Arc<ImportTag>>,
    steps: Result<Steps, Invalid>,
) -> Result<WritePayload> {
    let (steps, mut fields): (Vec<_>, Vec<_>) = match steps {
        Ok(steps) => steps.into_iter().unzip(),
        Err(Invalid { message, field }) => return Ok(WritePayload::refused(WriteErrorCode::Invalid, message, field)),
    };
    let call = Call::of(ctx);
    let engine = &call.service.engine;
    let on_servers: Vec<_> = steps
        .iter()
        .filter_map(|step| match step {
            Operation::Asset(asset) if asset.name.server.is_some() => Some(asset.name.clone()),
            _ => None,
        })
        .collect();
    let report = WriteRequest { origin, actor: call.permissions.actor.clone(), steps, import };
    let outcome = engine.write_one(&call.permissions, report).await.map_err(|why| call.unavailable(&why))?;
    let view = engine.view(&call.permissions);
    call.wrote(view.revision());
    Ok(match outcome {
        Ok(written) => WritePayload {
            revision: Some(written.revision.to_string()),
            user_errors: Vec::new(),
            diagnostics: view.findings_of_write(written.findings).into_iter().map(Diagnostic).collect(),
            added: Added {
                assets: int(written.added.assets),
                tasks: int(written.added.tasks),
                edges: int(written.added.edges),
            },
            catalogs: on_servers.iter().filter_map(|name| view.catalog_of_written(name)).collect(),
            after: Some(view),
        },
        Err(WriteError { code, message, step, missing }) => {
            let message = match missing {
                Some(name) => {
                    read(ctx, &view, move |view, cancellation| view.with_suggestions(&message, &name, cancellation))
                        .await?
                }
                None => message,
            };
            WritePayload::refused(code, message, step.map(|step| fields.swap_remove(step)).unwrap_or_default())
        }
    })
}
