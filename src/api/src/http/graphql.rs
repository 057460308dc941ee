//! GraphQL over HTTP: POST, GET, and server-sent events.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use async_graphql::parser::types::OperationType;
use async_graphql::{Request, Response as Answer, ServerError};
use axum::Json;
use axum::body::Body;
use axum::extract::{FromRequestParts, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use lineage_core::metrics::METRICS;

use super::caller::{Caller, header_text};
use super::error::{HttpError, with_status};
use super::{body, socket, with_revision};
use crate::Service;
use crate::call::{Call, StopOnDrop, error};

pub async fn post(
    State(service): State<Arc<Service>>,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, HttpError> {
    let limits = &service.settings.limits;
    let (bytes, _room) = body::read(&service, &headers, body).await?;
    let text = body::text(&bytes).map_err(HttpError::bad_request)?;
    body::check_values(text)?;
    let malformed = |error| HttpError::bad_request(format!("the body is not JSON with a `query`: {error}"));
    if !text.trim_start().starts_with('[') {
        let request = body::sized(text.len(), || serde_json::from_str(text)).map_err(malformed)?;
        drop(bytes);
        return answer(&service, caller, &headers, request, true).await;
    }
    let (batch, count) = body::list(text, limits.batch).map_err(malformed)?;
    if count > limits.batch {
        let message = format!("a batch holds at most {} operations, but this one has {count}", limits.batch);
        return Err(HttpError::new(StatusCode::BAD_REQUEST, "LIMIT_EXCEEDED", message));
    }
    let requests = body::sized(text.len(), || {
        batch.iter().map(|request| serde_json::from_str(request.get())).collect::<Result<Vec<Request>, _>>()
    });
    let mut answers = Vec::new();
    let mut revision = 0;
    let mut call = Call::new(&service, &caller.permissions);
    for mut request in requests.map_err(malformed)? {
        answers.push(match prepare(&mut call, &mut request) {
            Ok(_) => execute(&call, request).await,
            Err(error) => Answer::from_errors(vec![error]),
        });
        revision = call.revision();
        call = call.next();
    }
    Ok(with_revision(revision, Json(answers)))
}

pub async fn get(State(service): State<Arc<Service>>, request: axum::extract::Request) -> Result<Response, HttpError> {
    let (mut parts, _) = request.into_parts();
    if header_text(&parts.headers, header::UPGRADE).is_some_and(|protocol| protocol.eq_ignore_ascii_case("websocket")) {
        return socket::upgrade(service, &mut parts).await;
    }
    let caller = Caller::from_request_parts(&mut parts, &service).await?;
    let parameters = parts.uri.query().unwrap_or_default();
    let mut request = async_graphql::http::parse_query_string(parameters)
        .map_err(|error| HttpError::bad_request(format!("the query string is not valid: {error}")))?;
    // The library looks for `operation_name`, which is not what clients send.
    let named = url::form_urlencoded::parse(parameters.as_bytes()).find(|(key, _)| key == "operationName");
    request.operation_name = named.map(|(_, name)| name.into_owned());
    answer(&service, caller, &parts.headers, request, false).await
}

async fn answer(
    service: &Arc<Service>,
    caller: Caller,
    headers: &HeaderMap,
    mut request: Request,
    may_write: bool,
) -> Result<Response, HttpError> {
    let mut call = Call::new(service, &caller.permissions);
    let wants_events =
        header_text(headers, header::ACCEPT).is_some_and(|accepted| accepted.contains("text/event-stream"));
    let mut response = match prepare(&mut call, &mut request) {
        Err(error) => with_status(StatusCode::BAD_REQUEST, Json(Answer::from_errors(vec![error]))),
        Ok(OperationType::Mutation) if !may_write => {
            return Err(HttpError::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "BAD_REQUEST",
                "a mutation must be sent with POST",
            ));
        }
        Ok(operation) if wants_events => {
            *call.last_event.lock() = header_text(headers, "last-event-id").filter(|id| !id.is_empty()).map(Into::into);
            events(&call, caller, execute_stream(&call, operation, request))
        }
        Ok(OperationType::Subscription) => {
            return Err(HttpError::bad_request(
                "a subscription needs a WebSocket, or the header `Accept: text/event-stream`",
            ));
        }
        Ok(_) => {
            let answer = execute(&call, request).await;
            with_status(
                if call.was_overloaded() { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK },
                Json(answer),
            )
        }
    };
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    Ok(with_revision(call.revision(), response))
}

/// Parses the document within its limits, and says what kind of operation will run.
pub fn prepare(call: &mut Arc<Call>, request: &mut Request) -> Result<OperationType, ServerError> {
    let service = &call.service;
    let document =
        body::sized(request.query.len() * 4, || service.documents.parse(&request.query, &service.settings.limits))?;
    // Some clients send an empty name for none.
    request.operation_name.take_if(|name| name.is_empty());
    let is_chosen = |name: Option<&async_graphql::Name>| {
        request.operation_name.is_none() || name.map(|name| name.as_str()) == request.operation_name.as_deref()
    };
    let operation = document
        .operations
        .iter()
        .find(|(name, _)| is_chosen(*name))
        .map_or(OperationType::Query, |(_, operation)| operation.node.ty);
    if operation == OperationType::Subscription {
        call.release_snapshot();
    }
    request.set_parsed_query(document);
    request.data.insert(call.clone());
    Ok(operation)
}

async fn execute(call: &Arc<Call>, request: Request) -> Answer {
    let _stop = StopOnDrop(call.clone());
    // With no time left it must not start, or a write would be made and reported as timed out.
    let answer = match call.time_left() {
        Duration::ZERO => None,
        left => tokio::time::timeout(left, call.service.schema.execute(request)).await.ok(),
    };
    with_codes(answer.unwrap_or_else(|| {
        Answer::from_errors(vec![ServerError {
            locations: Vec::new(),
            ..call.timed_out().into_server_error(Default::default())
        }])
    }))
}

pub fn execute_stream(call: &Arc<Call>, operation: OperationType, request: Request) -> BoxStream<'static, Answer> {
    let call = call.clone();
    if operation != OperationType::Subscription {
        return async move { execute(&call, request).await }.into_stream().boxed();
    }
    let answers = call.service.schema.execute_stream(request);
    let stop = StopOnDrop(call.clone());
    let answers = answers.map(move |answer| {
        // The work stops when the stream, and with it this closure, is dropped.
        let _stop = &stop;
        with_codes(answer)
    });
    answers.boxed()
}

/// The library's own errors have no code.
fn with_codes(mut answer: Answer) -> Answer {
    for failure in answer.errors.iter_mut().filter(|failure| failure.extensions.is_none()) {
        let code = if failure.path.is_empty() && !failure.message.starts_with("Failed to parse") {
            "GRAPHQL_VALIDATION_FAILED"
        } else {
            "BAD_USER_INPUT"
        };
        failure.extensions = error(code, "").extensions;
    }
    let first = answer.errors.first().and_then(|failure| failure.extensions.as_ref()?.get("code"));
    if let Some(async_graphql::Value::String(code)) = first {
        METRICS.graphql_errors.with_label_values(&[code]).inc();
    }
    answer
}

/// As the graphql-sse protocol has them on separate connections. Each event's id is its change's cursor.
fn events(call: &Arc<Call>, caller: Caller, answers: BoxStream<'static, Answer>) -> Response {
    let next = |answer: &Answer| Event::default().event("next").data(serde_json::to_string(answer).unwrap_or_default());
    let service = call.service.clone();
    let state = Some((answers, call.clone(), async move { caller.denial(&service).await }.boxed()));
    let events = stream::unfold(state, move |state| async move {
        let (mut answers, call, mut denial) = state?;
        let last = tokio::select! {
            biased;
            // Without `complete`, the client comes back and goes on from its last event.
            () = call.service.stopped() => return None,
            why = &mut denial => next(&Answer::from_errors(vec![error("UNAUTHENTICATED", why).into_server_error(Default::default())])),
            answer = answers.next() => match answer {
                // A browser drops an event without data, and graphql-sse reads any data as JSON.
                None => Event::default().event("complete").data("null"),
                Some(answer) => {
                    let cursor = call.last_event.lock().clone().filter(|_| answer.is_ok());
                    let event = cursor.into_iter().fold(next(&answer), Event::id);
                    return Some((event, Some((answers, call, denial))));
                }
            },
        };
        Some((last, None))
    });
    // The opening comment gets the headers through proxies at once.
    let opening = stream::iter([Event::default().comment("open")]);
    Sse::new(opening.chain(events).map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()).into_response()
}
