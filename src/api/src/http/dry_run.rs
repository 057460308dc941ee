//! Dry runs: the write routes on a private copy of the graph, which is what `--dry-run` talks to.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, RawQuery, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use lineage_core::engine::Unavailable;
use lineage_core::webhooks::Webhooks;
use serde_json::{Value, json};

use super::caller::Caller;
use super::error::HttpError;
use super::{body, graphql, openlineage};
use crate::Service;

/// It takes the body only so that the connection stays open, which one with an unread body does not.
pub async fn begin(
    State(service): State<Arc<Service>>,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Value>, HttpError> {
    body::read(&service, &headers, body).await?;
    let engine = service.engine.dry_run().map_err(|error| Unavailable::Failed(error.to_string()))?;
    // Nothing delivers these.
    let webhooks = Webhooks::new(engine.clone(), service.webhooks.settings().clone());
    let copy = Service::new(engine, webhooks, service.settings.clone(), service.authenticator.clone());
    let number = service.dry_runs.begin(&caller.permissions.actor, copy)?;
    Ok(Json(json!({ "path": format!("/rehearsals/{number}") })))
}

pub async fn end(State(service): State<Arc<Service>>, Path(number): Path<u64>, caller: Caller) -> StatusCode {
    service.dry_runs.end(&caller.permissions.actor, number);
    StatusCode::NO_CONTENT
}

/// The caller's dry run, and their rights in it.
fn enter(service: &Service, number: u64, mut caller: Caller) -> Result<(State<Arc<Service>>, Caller), HttpError> {
    let actor = caller.permissions.actor.clone();
    let copy = service.dry_runs.get(&actor, number);
    let copy = copy.ok_or_else(|| HttpError::new(StatusCode::NOT_FOUND, "NOT_FOUND", "this rehearsal has ended"))?;
    copy.engine.grants().copy_from(service.engine.grants());
    caller.permissions = copy.engine.permissions(actor);
    Ok((State(copy), caller))
}

pub async fn graphql(
    State(service): State<Arc<Service>>,
    Path(number): Path<u64>,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, HttpError> {
    let (service, caller) = enter(&service, number, caller)?;
    graphql::post(service, caller, headers, body).await
}

pub async fn batch(
    State(service): State<Arc<Service>>,
    query: RawQuery,
    Path(number): Path<u64>,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, HttpError> {
    let (service, caller) = enter(&service, number, caller)?;
    openlineage::batch(service, query, caller, headers, body).await
}
