//! A refused request. Its body has GraphQL's shape on every route, so that one piece of client code reads them all.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use lineage_core::engine::Unavailable;
use lineage_model::abridged;
use serde_json::json;

pub struct HttpError {
    status: StatusCode,
    code: &'static str,
    pub message: String,
}

impl HttpError {
    pub fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: abridged(&message.into()) }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "BAD_REQUEST", message)
    }

    pub fn unauthenticated(message: impl Into<String>) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "UNAUTHENTICATED", message)
    }
}

/// Never 429: OpenLineage's clients retry a 503, but drop the event on a 429.
impl From<Unavailable> for HttpError {
    fn from(why: Unavailable) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "UNAVAILABLE", why.to_string())
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        with_status(
            self.status,
            Json(json!({ "errors": [{ "message": self.message, "extensions": { "code": self.code } }] })),
        )
    }
}

/// Sets the status, with the header that it calls for.
pub fn with_status(status: StatusCode, body: impl IntoResponse) -> Response {
    let mut response = (status, body).into_response();
    match status {
        StatusCode::UNAUTHORIZED => {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
        }
        StatusCode::SERVICE_UNAVAILABLE => {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"))
        }
        _ => None,
    };
    response
}
