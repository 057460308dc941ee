//! Reading a request's body, within the limit both before and after decompression.

use std::io::Read;

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, header};
use flate2::read::MultiGzDecoder;
use futures_util::StreamExt;
use lineage_core::engine::Unavailable;
use serde::de::{Deserializer as _, IgnoredAny, SeqAccess, Visitor};
use serde_json::value::RawValue;
use tokio::sync::OwnedSemaphorePermit;

use super::caller::header_text;
use super::error::HttpError;
use crate::Service;

/// Work on a body of more bytes than this is kept off the async threads.
const SMALL: usize = 64 << 10;

/// A large body's share of the memory for bodies. It is held until its request is answered.
#[derive(Default)]
pub struct BodyPermit(Option<OwnedSemaphorePermit>);

impl BodyPermit {
    fn grow_to(&mut self, bytes: usize, service: &Service) -> Result<(), Unavailable> {
        let held = self.0.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        let more = u32::try_from((bytes >> 10).saturating_sub(held)).unwrap_or(u32::MAX);
        if bytes > SMALL && more > 0 {
            let mut more = service.bodies.clone().try_acquire_many_owned(more).map_err(|_| Unavailable::Busy)?;
            if let Some(held) = self.0.take() {
                more.merge(held);
            }
            self.0 = Some(more);
        }
        Ok(())
    }
}

pub async fn read(service: &Service, headers: &HeaderMap, body: Body) -> Result<(Vec<u8>, BodyPermit), HttpError> {
    let limits = &service.settings.limits;
    let most = limits.body_bytes;
    let too_large = || {
        HttpError::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "LIMIT_EXCEEDED",
            format!("the body is larger than {most} bytes; send it in pieces"),
        )
    };
    let gzipped = match header_text(headers, header::CONTENT_ENCODING).map(str::to_ascii_lowercase).as_deref() {
        None | Some("" | "identity") => false,
        Some("gzip" | "x-gzip") => true,
        Some(_) => {
            return Err(HttpError::new(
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
    // A body that finds no room, or is a little past the limit, is read and thrown away, since a client that is cut
    // off while sending sees a broken connection instead of the refusal.
    let receive = async {
        let mut chunks = body.into_data_stream();
        let mut kept = Ok((Vec::new(), BodyPermit::default()));
        let mut total = 0;
        while total <= 4 * most
            && let Some(chunk) = chunks.next().await
        {
            let chunk =
                chunk.map_err(|error| HttpError::bad_request(format!("the body did not arrive whole: {error}")))?;
            total += chunk.len();
            kept = kept.and_then(|(mut bytes, mut permit)| {
                if total.max(declared) > most {
                    return Err(too_large());
                }
                permit.grow_to(total, service)?;
                bytes.extend_from_slice(&chunk);
                Ok((bytes, permit))
            });
        }
        if total > most { Err(too_large()) } else { kept }
    };
    let too_slow = |_| HttpError::new(StatusCode::REQUEST_TIMEOUT, "TIMEOUT", "the body took too long to arrive");
    let (mut bytes, mut permit) = tokio::time::timeout(limits.time, receive).await.map_err(too_slow)??;
    if gzipped {
        // Gzip can shrink a body a thousandfold.
        bytes = sized(bytes.len() * 32, || {
            let mut decoder = MultiGzDecoder::new(&bytes[..]);
            let mut unpacked = Vec::new();
            let not_gzip = |error| HttpError::bad_request(format!("the body is not valid gzip: {error}"));
            while decoder.by_ref().take(SMALL as u64).read_to_end(&mut unpacked).map_err(not_gzip)? > 0 {
                if unpacked.len() > most {
                    return Err(too_large());
                }
                permit.grow_to(unpacked.len(), service)?;
            }
            Ok(unpacked)
        })?;
    }
    Ok((bytes, permit))
}

/// The first `most` items of a JSON list, and how many it has. The others take no memory.
pub fn list(text: &str, most: usize) -> serde_json::Result<(Vec<&RawValue>, usize)> {
    struct First(usize);
    impl<'de> Visitor<'de> for First {
        type Value = (Vec<&'de RawValue>, usize);

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a list")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
            let items = std::iter::from_fn(|| list.next_element().transpose()).take(self.0);
            let items: Vec<_> = items.collect::<Result<_, _>>()?;
            let mut count = items.len();
            while count >= self.0 && list.next_element::<IgnoredAny>()?.is_some() {
                count += 1;
            }
            Ok((items, count))
        }
    }
    let mut json = serde_json::Deserializer::from_str(text);
    sized(text.len(), || json.deserialize_seq(First(most)).and_then(|list| json.end().map(|()| list)))
}

/// Refuses JSON that would take dozens of times its size in memory, as a long list of zeros does.
pub fn check_values(text: &str) -> Result<(), HttpError> {
    const MAX_VALUES: usize = 2_000_000;
    let mut in_string = false;
    let mut is_escaped = false;
    let starts_value = |byte: &u8| {
        in_string ^= *byte == b'"' && !is_escaped;
        is_escaped = *byte == b'\\' && !is_escaped;
        !in_string && matches!(byte, b',' | b'[' | b'{')
    };
    if text.len() > MAX_VALUES && sized(text.len(), || text.bytes().filter(starts_value).nth(MAX_VALUES)).is_some() {
        let message = format!("the body holds more than {MAX_VALUES} JSON values; send it in pieces");
        return Err(HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, "LIMIT_EXCEEDED", message));
    }
    Ok(())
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
