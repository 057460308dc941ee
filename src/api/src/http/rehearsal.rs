//! Rehearsals: the write routes on a private copy of the graph, which is what `--dry-run` talks to.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use lineage_core::engine::Unavailable;
use lineage_core::webhooks::Webhooks;
use lineage_model::Actor;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::caller::Caller;
use super::problem::Problem;
use super::{body, graphql, openlineage};
use crate::Service;

const MOST: usize = 16;
const MOST_OF_ONE_ACTOR: usize = 4;
/// A rehearsal that nobody has used for this long ends.
const IDLE: Duration = Duration::from_secs(600);

struct Rehearsal {
    number: u64,
    actor: Actor,
    service: Arc<Service>,
    used: Instant,
}

/// The last number given, and the rehearsals under way, oldest first.
#[derive(Default)]
pub struct Rehearsals(Mutex<(u64, Vec<Rehearsal>)>);

/// It takes the body only so that the connection stays open, which one with an unread body does not.
pub async fn begin(
    State(service): State<Arc<Service>>,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Value>, Problem> {
    body::read(&service, &headers, body).await?;
    let actor = caller.rights.actor.clone();
    let (last, open) = &mut *service.rehearsals.0.lock();
    if open.iter().filter(|other| other.actor == actor).count() >= MOST_OF_ONE_ACTOR || open.len() >= MOST {
        open.remove(open.iter().position(|other| other.actor == actor).ok_or(Unavailable::Busy)?);
    }
    let engine = service.engine.rehearsal().map_err(|error| Unavailable::Failed(error.to_string()))?;
    // Nothing delivers these.
    let webhooks = Webhooks::new(engine.clone(), service.webhooks.settings().clone());
    *last += 1;
    let copy = Service::new(engine, webhooks, service.settings.clone(), service.authenticator.clone());
    open.push(Rehearsal { number: *last, actor, service: copy, used: Instant::now() });
    tokio::spawn(end_when_idle(Arc::downgrade(&service), *last));
    Ok(Json(json!({ "path": format!("/rehearsals/{last}") })))
}

async fn end_when_idle(service: std::sync::Weak<Service>, number: u64) {
    loop {
        tokio::time::sleep(IDLE / 10).await;
        let Some(service) = service.upgrade() else { return };
        let (_, open) = &mut *service.rehearsals.0.lock();
        open.retain(|rehearsal| rehearsal.used.elapsed() < IDLE);
        if open.iter().all(|rehearsal| rehearsal.number != number) {
            return;
        }
    }
}

pub async fn end(State(service): State<Arc<Service>>, Path(number): Path<u64>, caller: Caller) -> StatusCode {
    let (_, open) = &mut *service.rehearsals.0.lock();
    open.retain(|rehearsal| rehearsal.number != number || rehearsal.actor != caller.rights.actor);
    StatusCode::NO_CONTENT
}

/// The caller's rehearsal, and their rights in it.
fn enter(service: &Service, number: u64, mut caller: Caller) -> Result<(State<Arc<Service>>, Caller), Problem> {
    let (_, open) = &mut *service.rehearsals.0.lock();
    let found = open.iter_mut().find(|rehearsal| rehearsal.number == number && rehearsal.actor == caller.rights.actor);
    let rehearsal =
        found.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "NOT_FOUND", "this rehearsal has ended"))?;
    rehearsal.used = Instant::now();
    rehearsal.service.engine.grants().copy_from(service.engine.grants());
    caller.rights = rehearsal.service.engine.rights(rehearsal.actor.clone());
    Ok((State(rehearsal.service.clone()), caller))
}

pub async fn graphql(
    State(service): State<Arc<Service>>,
    Path(number): Path<u64>,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Problem> {
    let (service, caller) = enter(&service, number, caller)?;
    graphql::post(service, caller, headers, body).await
}

pub async fn batch(
    State(service): State<Arc<Service>>,
    Path(number): Path<u64>,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Problem> {
    let (service, caller) = enter(&service, number, caller)?;
    openlineage::batch(service, caller, headers, body).await
}
