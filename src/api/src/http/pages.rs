//! The explorer and GraphiQL, as the build bundled them. They hold no lineage, so they ask for no token.

use std::io::Read;
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use flate2::read::GzDecoder;

use super::caller::header_text;
use super::error::HttpError;
use crate::{Service, WebBundle};

macro_rules! policy {
    ($rest:literal) => {
        concat!(
            "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data:; ",
            "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; ",
            $rest
        )
    };
}

const STRICT: &str = policy!("style-src 'self'");
/// GraphiQL's dialogs add styles of their own, and its fonts are inside its style sheet.
const EDITOR: &str = policy!("style-src 'self' 'unsafe-inline'; font-src data:");

pub async fn explorer(State(service): State<Arc<Service>>, headers: HeaderMap) -> Response {
    page(service.settings.web, "index.html", STRICT, &headers)
}

pub async fn graphiql(State(service): State<Arc<Service>>, headers: HeaderMap) -> Response {
    page(service.settings.web, "graphiql.html", EDITOR, &headers)
}

/// Their names hold a hash of their content, so browsers may keep them for good.
pub async fn asset(State(service): State<Arc<Service>>, Path(name): Path<String>, headers: HeaderMap) -> Response {
    file(service.settings.web, &format!("assets/{name}"), STRICT, "public, max-age=31536000, immutable", &headers)
        .unwrap_or_else(|| {
            HttpError::new(StatusCode::NOT_FOUND, "NOT_FOUND", "the explorer has no such file; reload the page")
                .into_response()
        })
}

fn page(web: WebBundle, path: &str, policy: &'static str, headers: &HeaderMap) -> Response {
    file(web, path, policy, "no-cache", headers).unwrap_or_else(|| {
        let text = format!(
            "This server was built without the explorer and GraphiQL: {}.\n\
             To have them, build it again with Node.js 20.19 or later installed and LINEAGE_SKIP_WEB unset.\n\
             The API at /graphql and the command line work without them.\n",
            web.why_missing
        );
        (StatusCode::NOT_IMPLEMENTED, text).into_response()
    })
}

fn file(
    web: WebBundle,
    path: &str,
    policy: &'static str,
    caching: &'static str,
    request: &HeaderMap,
) -> Option<Response> {
    let (_, gzipped) = web.files.iter().find(|(name, _)| *name == path)?;
    let headers = [
        (header::CONTENT_TYPE, media_type(path)),
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::CACHE_CONTROL, caching),
        (header::REFERRER_POLICY, "same-origin"),
        (header::VARY, "accept-encoding"),
    ];
    if accepts_gzip(request) {
        return Some(
            (headers, [(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"))], *gzipped).into_response(),
        );
    }
    let mut plain = Vec::new();
    GzDecoder::new(*gzipped).read_to_end(&mut plain).ok()?;
    Some((headers, plain).into_response())
}

/// The bundle is stored gzipped, so it is sent as it is where that may be.
fn accepts_gzip(request: &HeaderMap) -> bool {
    header_text(request, header::ACCEPT_ENCODING).unwrap_or_default().split(',').any(|choice| {
        let (coding, weight) = choice.split_once(';').unwrap_or((choice, ""));
        coding.trim().eq_ignore_ascii_case("gzip") && weight.trim().trim_start_matches("q=").parse() != Ok(0.0)
    })
}

fn media_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    }
}
