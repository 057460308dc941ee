//! Compressing whole answers. Streams are left alone: events must not wait in a buffer, and a backup is gzip already.

use std::io::Write;

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use flate2::Compression;
use flate2::write::GzEncoder;

use super::body;
use super::caller::header_text;
use super::error::HttpError;

/// A smaller answer is a few packets either way.
const MIN_BYTES: usize = 4 << 10;

pub fn accepts_gzip(request: &HeaderMap) -> bool {
    header_text(request, header::ACCEPT_ENCODING).unwrap_or_default().split(',').any(|choice| {
        let (coding, weight) = choice.split_once(';').unwrap_or((choice, ""));
        coding.trim().eq_ignore_ascii_case("gzip") && weight.trim().trim_start_matches("q=").parse() != Ok(0.0)
    })
}

/// The value as JSON, gzipped if it is large and the client takes that.
pub fn json(request: &HeaderMap, value: &impl serde::Serialize) -> Response {
    let respond = || -> std::io::Result<Response> {
        let headers = [(header::CONTENT_TYPE, "application/json"), (header::VARY, "accept-encoding")];
        let plain = serde_json::to_vec(value)?;
        if plain.len() < MIN_BYTES || !accepts_gzip(request) {
            return Ok((headers, plain).into_response());
        }
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        body::sized(plain.len(), || encoder.write_all(&plain))?;
        Ok((headers, [(header::CONTENT_ENCODING, "gzip")], encoder.finish()?).into_response())
    };
    respond().unwrap_or_else(|error| {
        HttpError::new(StatusCode::INTERNAL_SERVER_ERROR, "INTERNAL", error.to_string()).into_response()
    })
}
