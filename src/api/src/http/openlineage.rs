//! OpenLineage's two routes.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use lineage_core::openlineage::translate;
use lineage_model::{Added, Finding, Refusal, RefusalCode, into_set};
use serde_json::{Value, json};

use super::caller::Caller;
use super::problem::Problem;
use super::{body, with_revision};
use crate::Service;

/// The reply names each event that failed, and a bad one may be two bytes long.
const MOST_EVENTS: usize = 100_000;

fn bad_event(message: String) -> Problem {
    Problem::new(StatusCode::UNPROCESSABLE_ENTITY, "INVALID", message)
}

fn refused(refusal: Refusal) -> Problem {
    let status =
        if refusal.code == RefusalCode::Forbidden { StatusCode::FORBIDDEN } else { StatusCode::UNPROCESSABLE_ENTITY };
    Problem::new(status, refusal.code.as_str(), refusal.message)
}

fn diagnostics(service: &Service, caller: &Caller, findings: Vec<Finding>) -> Vec<Value> {
    let findings = service.engine.view(&caller.rights).findings_of_write(findings);
    let diagnostics = into_set(
        findings.iter().map(|finding| (finding.diagnostic(), finding.task().map(|task| task.name().to_string()))),
    );
    diagnostics
        .into_iter()
        .map(|(found, task)| json!({ "code": found.code, "message": found.message, "line": found.line, "task": task }))
        .collect()
}

/// 201 with an empty body once the event is on disk, or with its diagnostics if it has any.
pub async fn one(
    State(service): State<Arc<Service>>,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Problem> {
    let (bytes, _room) = body::read(&service, &headers, body).await?;
    let report = body::sized(bytes.len(), || match body::text(&bytes)? {
        text if text.trim_start().starts_with('[') => {
            Err("this route takes one event; send a list to /api/v1/lineage/batch".into())
        }
        text => translate(text, &caller.rights.actor),
    });
    let written = service.engine.write_one(&caller.rights, report.map_err(bad_event)?).await?.map_err(refused)?;
    if written.findings.is_empty() {
        return Ok(with_revision(written.revision, StatusCode::CREATED));
    }
    Ok(with_revision(
        written.revision,
        (StatusCode::CREATED, Json(json!({ "diagnostics": diagnostics(&service, &caller, written.findings) }))),
    ))
}

/// Each event applies whole or not at all, and a bad one does not cost the others.
pub async fn batch(
    State(service): State<Arc<Service>>,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Problem> {
    let (bytes, _room) = body::read(&service, &headers, body).await?;
    let (events, count) = body::list(body::text(&bytes).map_err(bad_event)?, MOST_EVENTS)
        .map_err(|error| bad_event(format!("the body is not a list of events: {error}")))?;
    if count > MOST_EVENTS {
        let message = format!("a batch holds at most {MOST_EVENTS} events, but this one has {count}");
        return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "LIMIT_EXCEEDED", message));
    }
    let translated = body::sized(bytes.len(), || {
        events.iter().map(|event| translate(event.get(), &caller.rights.actor)).collect::<Vec<_>>()
    });
    let (mut places, mut reports, mut failures) = (Vec::new(), Vec::new(), Vec::new());
    for (place, report) in translated.into_iter().enumerate() {
        match report {
            Ok(report) => {
                places.push(place);
                reports.push(report);
            }
            Err(why) => failures.push((place, RefusalCode::Invalid.because(why))),
        }
    }
    let (received, mut findings, mut added) = (reports.len() + failures.len(), Vec::new(), Added::default());
    for (place, outcome) in places.into_iter().zip(service.engine.write(&caller.rights, reports).await?) {
        match outcome {
            Ok(written) => {
                findings.extend(written.findings);
                added.add(written.added);
            }
            Err(refusal) => failures.push((place, refusal)),
        }
    }
    if failures.len() == received
        && failures.iter().all(|(_, refusal)| refusal.code == RefusalCode::Forbidden)
        && let Some((_, refusal)) = failures.first()
    {
        return Err(refused(refusal.clone()));
    }
    failures.sort_by_key(|(place, _)| *place);
    let failed = failures.len();
    let failures = failures
        .into_iter()
        .map(|(place, refusal)| json!({ "index": place, "reason": refusal.message, "retriable": false }));
    let reply = json!({
        "status": if failed == 0 { "success" } else { "partial_success" },
        "summary": { "received": received, "successful": received - failed, "failed": failed, "retriable": 0, "non_retriable": failed },
        "added": added,
        "failed_events": failures.collect::<Vec<_>>(),
        "diagnostics": diagnostics(&service, &caller, findings),
    });
    Ok(with_revision(service.engine.revision(), Json(reply)))
}
