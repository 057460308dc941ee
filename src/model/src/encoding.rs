//! Text as people really save it.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// Reads UTF-8, UTF-16 and Latin-1, with or without a byte-order mark, and ends every line with `\n`.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    let text = match (detect_encoding(bytes), std::str::from_utf8(bytes)) {
        (Some(encoding), _) => encoding.decode_with_bom_removal(bytes).0,
        (None, Ok(text)) => text.into(),
        (None, Err(_)) => WINDOWS_1252.decode_without_bom_handling(bytes).0,
    };
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text }
}

/// By its byte-order mark, or for UTF-16 without one by where the zero bytes fall.
pub fn detect_encoding(start: &[u8]) -> Option<&'static Encoding> {
    let zeros = |parity| start.iter().take(512).skip(parity).step_by(2).filter(|byte| **byte == 0).count();
    let most = start.len().min(512) / 4;
    match Encoding::for_bom(start) {
        Some((encoding, _)) => Some(encoding),
        // A zip archive, such as a workbook, may start with padding.
        None if start.starts_with(b"PK\x03\x04") => None,
        None if zeros(1) > most => Some(UTF_16LE),
        None if zeros(0) > most => Some(UTF_16BE),
        None => None,
    }
}
