//! The routes. Every one that reads or writes lineage takes a `Caller`, which only a valid token gives.

mod body;
mod caller;
mod graphql;
mod openlineage;
mod pages;
mod problem;
mod rehearsal;
mod socket;

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderName, HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use tower_http::cors::{AllowOrigin, CorsLayer};

use self::problem::Problem;
pub use self::rehearsal::Rehearsals;
use super::Service;

const REVISION: HeaderName = HeaderName::from_static("lineage-revision");

pub fn router(service: Arc<Service>) -> Router {
    let router = Router::new()
        .route("/graphql", get(graphql::get).post(graphql::post))
        .route("/api/v1/lineage", post(openlineage::one))
        .route("/api/v1/lineage/batch", post(openlineage::batch))
        .route("/", get(pages::explorer))
        .route("/graphiql", get(pages::graphiql))
        .route("/assets/{name}", get(pages::asset))
        .route("/rehearsals", post(rehearsal::begin))
        .route("/rehearsals/{number}/graphql", post(rehearsal::graphql))
        .route("/rehearsals/{number}/api/v1/lineage/batch", post(rehearsal::batch))
        .route("/rehearsals/{number}/end", post(rehearsal::end))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .fallback(not_found)
        .method_not_allowed_fallback(wrong_method)
        .layer(middleware::from_fn_with_state(service.clone(), around));
    let origins = &service.config.cors_origins;
    if origins.is_empty() { router } else { router.layer(cors(origins)) }.with_state(service)
}

fn cors(origins: &[String]) -> CorsLayer {
    let listed = origins.iter().filter_map(|origin| origin.trim_end_matches('/').parse().ok());
    CorsLayer::new()
        .allow_origin(if origins.iter().any(|origin| origin == "*") {
            AllowOrigin::any()
        } else {
            AllowOrigin::list(listed)
        })
        .allow_methods([Method::GET, Method::POST])
        .allow_headers(tower_http::cors::AllowHeaders::mirror_request())
        .expose_headers([REVISION, header::RETRY_AFTER])
}

/// What every request goes through.
async fn around(State(service): State<Arc<Service>>, request: Request, next: Next) -> Response {
    let (started, method, uri) = (Instant::now(), request.method().clone(), request.uri().clone());
    let mut response = match caller::check_site(&service, request.headers()) {
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    // The query string is left out, since it can hold names.
    let (status, path) = (response.status().as_u16(), uri.path());
    if status >= 400 {
        tracing::info!(%method, path, status, elapsed = ?started.elapsed(), "refused");
    } else {
        tracing::debug!(%method, path, status, elapsed = ?started.elapsed(), "served");
    }
    response
}

async fn readiness(State(service): State<Arc<Service>>) -> (StatusCode, String) {
    match service.engine.failure() {
        Some(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n")),
        None if *service.stopping.borrow() => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n".into()),
        None => (StatusCode::OK, "ready\n".into()),
    }
}

async fn not_found(uri: Uri) -> Problem {
    let hint = if uri.path().ends_with("/api/v1/lineage") {
        "OpenLineage's Python client adds api/v1/lineage to its `url`, so give it the server's address alone"
    } else {
        "GraphQL is at /graphql, and OpenLineage events go to /api/v1/lineage"
    };
    Problem::new(
        StatusCode::NOT_FOUND,
        "NOT_FOUND",
        format!("there is nothing at {}; {hint}", crate::model::quoted(uri.path())),
    )
}

async fn wrong_method(method: Method, uri: Uri) -> Problem {
    let (path, usual) = (crate::model::quoted(uri.path()), if method == Method::POST { "GET" } else { "POST" });
    let hint = if matches!(method, Method::GET | Method::POST) { format!("; use {usual}") } else { String::new() };
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, "BAD_REQUEST", format!("{path} does not take {method}{hint}"))
}

fn with_revision(revision: u64, response: impl IntoResponse) -> Response {
    let mut response = response.into_response();
    response.headers_mut().insert(REVISION, revision.into());
    response
}
