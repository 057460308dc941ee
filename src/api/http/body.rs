//! Reading a request's body, within the limit both before and after decompression.

use std::io::Read;

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, StatusCode, header};
use flate2::read::MultiGzDecoder;
use futures_util::StreamExt;

use super::caller::header_text;
use super::problem::Problem;
use crate::config::Limits;

/// Work on a body of more bytes than this is kept off the async threads.
const SMALL: usize = 64 << 10;

pub async fn read(headers: &HeaderMap, body: Body, limits: &Limits) -> Result<Bytes, Problem> {
    let most = limits.body_bytes;
    let too_large = || {
        Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "LIMIT_EXCEEDED",
            format!("the body is larger than {most} bytes; send it in pieces"),
        )
    };
    let gzipped = match header_text(headers, header::CONTENT_ENCODING).map(str::to_ascii_lowercase).as_deref() {
        None | Some("" | "identity") => false,
        Some("gzip" | "x-gzip") => true,
        Some(_) => {
            return Err(Problem::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "BAD_REQUEST",
                "the only Content-Encoding understood is gzip",
            ));
        }
    };
    let declared = header_text(headers, header::CONTENT_LENGTH)
        .and_then(|length| length.parse::<usize>().ok())
        .unwrap_or_default();
    let waits_for_go_ahead = headers.contains_key(header::EXPECT);
    if declared > most && (waits_for_go_ahead || declared > 4 * most) {
        return Err(too_large());
    }
    // A body a little past the limit is read and thrown away, since a client that is cut off while sending sees
    // a broken connection instead of the 413.
    let receive = async {
        let (mut chunks, mut bytes, mut total) = (body.into_data_stream(), Vec::new(), 0);
        while total <= 4 * most
            && let Some(chunk) = chunks.next().await
        {
            let chunk =
                chunk.map_err(|error| Problem::bad_request(format!("the body did not arrive whole: {error}")))?;
            total += chunk.len();
            if total.max(declared) <= most {
                bytes.extend_from_slice(&chunk);
            }
        }
        if total > most { Err(too_large()) } else { Ok(bytes) }
    };
    let too_slow = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "TIMEOUT", "the body took too long to arrive");
    let mut bytes = tokio::time::timeout(limits.time, receive).await.map_err(too_slow)??;
    if gzipped {
        // Gzip can shrink a body a thousandfold.
        bytes = sized(bytes.len() * 32, || {
            let mut unpacked = Vec::new();
            MultiGzDecoder::new(&bytes[..]).take(most as u64 + 1).read_to_end(&mut unpacked).map(|_| unpacked)
        })
        .map_err(|error| Problem::bad_request(format!("the body is not valid gzip: {error}")))?;
    }
    if bytes.len() > most { Err(too_large()) } else { Ok(bytes.into()) }
}

/// Does work whose cost follows `bytes`, without holding up other requests if they are many.
pub fn sized<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes > SMALL { tokio::task::block_in_place(work) } else { work() }
}

/// JSON is UTF-8, which some tools start with a byte-order mark.
pub fn text(body: &[u8]) -> Result<&str, String> {
    let text = std::str::from_utf8(body).map_err(|error| format!("the body is not UTF-8: {error}"))?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
}
