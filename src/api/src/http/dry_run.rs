//! Dry runs: the write routes on a private copy of the graph, which is what `--dry-run` talks to.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, RawQuery, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use lineage_core::engine::Unavailable;
use lineage_core::webhooks::Webhooks;
use lineage_model::Actor;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::caller::Caller;
use super::error::HttpError;
use super::{body, graphql, openlineage};
use crate::Service;

const MAX_DRY_RUNS: usize = 16;
const MAX_PER_ACTOR: usize = 4;
/// A dry run that nobody has used for this long ends.
const IDLE: Duration = Duration::from_secs(600);

struct DryRun {
    number: u64,
    actor: Actor,
    service: Arc<Service>,
    used: Instant,
}

/// The last number given, and the dry runs under way, oldest first.
#[derive(Default)]
pub struct DryRuns(Mutex<(u64, Vec<DryRun>)>);

/// It takes the body only so that the connection stays open, which one with an unread body does not.
pub async fn begin(
    State(service): State<Arc<Service>>,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Value>, HttpError> {
    body::read(&service, &headers, body).await?;
    let actor = caller.permissions.actor.clone();
    let (last, open) = &mut *service.dry_runs.0.lock();
    if open.iter().filter(|other| other.actor == actor).count() >= MAX_PER_ACTOR || open.len() >= MAX_DRY_RUNS {
        open.remove(open.iter().position(|other| other.actor == actor).ok_or(Unavailable::Busy)?);
    }
    let engine = service.engine.dry_run().map_err(|error| Unavailable::Failed(error.to_string()))?;
    // Nothing delivers these.
    let webhooks = Webhooks::new(engine.clone(), service.webhooks.settings().clone());
    *last += 1;
    let copy = Service::new(engine, webhooks, service.settings.clone(), service.authenticator.clone());
    open.push(DryRun { number: *last, actor, service: copy, used: Instant::now() });
    tokio::spawn(end_when_idle(Arc::downgrade(&service), *last));
    Ok(Json(json!({ "path": format!("/rehearsals/{last}") })))
}

async fn end_when_idle(service: std::sync::Weak<Service>, number: u64) {
    loop {
        tokio::time::sleep(IDLE / 10).await;
        let Some(service) = service.upgrade() else { return };
        let (_, open) = &mut *service.dry_runs.0.lock();
        open.retain(|dry_run| dry_run.used.elapsed() < IDLE);
        if open.iter().all(|dry_run| dry_run.number != number) {
            return;
        }
    }
}

pub async fn end(State(service): State<Arc<Service>>, Path(number): Path<u64>, caller: Caller) -> StatusCode {
    let (_, open) = &mut *service.dry_runs.0.lock();
    open.retain(|dry_run| dry_run.number != number || dry_run.actor != caller.permissions.actor);
    StatusCode::NO_CONTENT
}

/// The caller's dry run, and their rights in it.
fn enter(service: &Service, number: u64, mut caller: Caller) -> Result<(State<Arc<Service>>, Caller), HttpError> {
    let (_, open) = &mut *service.dry_runs.0.lock();
    let found = open.iter_mut().find(|dry_run| dry_run.number == number && dry_run.actor == caller.permissions.actor);
    let dry_run =
        found.ok_or_else(|| HttpError::new(StatusCode::NOT_FOUND, "NOT_FOUND", "this rehearsal has ended"))?;
    dry_run.used = Instant::now();
    dry_run.service.engine.grants().copy_from(service.engine.grants());
    caller.permissions = dry_run.service.engine.permissions(dry_run.actor.clone());
    Ok((State(dry_run.service.clone()), caller))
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
