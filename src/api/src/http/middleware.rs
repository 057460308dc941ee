//! What every request goes through: it gets an id, and is counted and logged.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderName, HeaderValue, Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use lineage_core::metrics::METRICS;
use lineage_model::{Sym, redact};
use tower_http::request_id::{MakeRequestId, MakeRequestUuid, RequestId};

use super::{REVISION, caller, status};
use crate::Service;

pub const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

/// Holds the subject of the request's token, once that is verified.
#[derive(Clone, Default)]
pub struct TokenSubject(pub Arc<OnceLock<Sym>>);

/// There is no service while the graph loads.
pub async fn around(State(service): State<Option<Arc<Service>>>, mut request: Request, next: Next) -> Response {
    let started = Instant::now();
    let method = request.method().clone();
    let uri = request.uri().clone();
    let given = request.headers().get(REQUEST_ID).filter(|id| is_plain(id)).cloned();
    let id = given.or_else(|| MakeRequestUuid.make_request_id(&request).map(RequestId::into_header_value));
    let route = request.extensions().get::<MatchedPath>().cloned();
    let token_subject = TokenSubject::default();
    request.extensions_mut().insert(token_subject.clone());
    let mut response = match service.as_ref().map(|service| caller::check_site(service, request.headers())) {
        Some(Err(error)) => error.into_response(),
        _ => next.run(request).await,
    };

    let route = route.as_ref().map_or("other", MatchedPath::as_str);
    let elapsed = started.elapsed().as_secs_f64();
    METRICS.requests.with_label_values(&[route, response.status().as_str()]).inc();
    METRICS.request_seconds.with_label_values(&[route]).observe(elapsed);
    let status = response.status().as_u16();
    let subject = token_subject.0.get().map(Sym::as_str);
    macro_rules! log {
        ($level:ident, $message:literal) => {
            tracing::$level!(
                request_id = id.as_ref().and_then(|id| id.to_str().ok()),
                method = method.as_str(),
                // The query string is left out, since it can hold names.
                path = &*redact(&uri.path()[..uri.path().floor_char_boundary(200)]),
                status,
                subject,
                seconds = elapsed,
                $message
            )
        };
    }
    if status >= 400 && !status::ROUTES.contains(&route) {
        log!(info, "refused")
    } else {
        log!(debug, "served")
    }

    let headers = response.headers_mut();
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.extend(id.map(|id| (REQUEST_ID, id)));
    // Its body was left unread, which ends the connection; unwarned, the client would send its next request there.
    if method == Method::POST && status >= 400 && subject.is_none() {
        headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    if let Some(service) = service.filter(|_| subject.is_some()) {
        headers.entry(REVISION).or_insert_with(|| service.engine.revision().into());
    }
    response
}

/// Whether a client's id is fit for a log.
fn is_plain(id: &HeaderValue) -> bool {
    (1..=128).contains(&id.len())
        && id.as_bytes().iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:/+=;".contains(byte))
}
