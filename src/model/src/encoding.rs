//! Text as people really save it, turned into UTF-8 whose lines end with `\n`.
//!
//! A line that is valid UTF-8 is taken as that, since one log may hold lines from clients with different encodings.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io::{self, BufRead, Cursor, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

const BLOCK_BYTES: usize = 64 << 10;
/// The detector is slow, and more of the text would not change its guess.
const MAX_SAMPLED_WORDS: usize = 1_000;

/// Reads UTF-8, UTF-16 and legacy encodings such as Windows-1252 and Shift JIS, with or without a byte-order mark.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    let text = match utf16(bytes) {
        Some(encoding) => encoding.decode_with_bom_removal(bytes).0,
        None => Decoder::default().decode(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)),
    };
    with_plain_line_ends(text)
}

/// By its byte-order mark, or else by where the zero bytes fall. The detector does not know UTF-16.
fn utf16(start: &[u8]) -> Option<&'static Encoding> {
    let zeros = |parity| start.iter().take(512).skip(parity).step_by(2).filter(|byte| **byte == 0).count();
    let most = start.len().min(512) / 4;
    match Encoding::for_bom(start) {
        Some((encoding, _)) => Some(encoding).filter(|encoding| *encoding != UTF_8),
        None if zeros(1) > most => Some(UTF_16LE),
        None if zeros(0) > most => Some(UTF_16BE),
        None => None,
    }
}

fn with_plain_line_ends(text: Cow<'_, str>) -> Cow<'_, str> {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text }
}

/// Decodes the blocks of one text, and learns its encoding from them.
#[derive(Default)]
struct Decoder {
    detector: Option<Box<EncodingDetector>>,
    sampled: HashSet<Vec<u8>>,
}

impl Decoder {
    fn decode<'a>(&mut self, block: &'a [u8]) -> Cow<'a, str> {
        if let Ok(text) = str::from_utf8(block) {
            return text.into();
        }
        let lines = block.split_inclusive(|byte| *byte == b'\n');
        let encoding = self.guess(lines.clone().filter(|line| str::from_utf8(line).is_err()));
        let decode =
            |line| str::from_utf8(line).map_or_else(|_| encoding.decode_without_bom_handling(line).0, Cow::from);
        lines.map(decode).collect::<String>().into()
    }

    /// Each word counts once: to the detector, a `£` in every row of a table looks like Japanese.
    fn guess<'a>(&mut self, lines: impl Iterator<Item = &'a [u8]>) -> &'static Encoding {
        let detector = self.detector.get_or_insert_with(|| Box::new(EncodingDetector::new(Iso2022JpDetection::Deny)));
        for word in lines.flat_map(|line| line.split(|byte| *byte < b'@')).filter(|word| !word.is_ascii()) {
            if self.sampled.len() == MAX_SAMPLED_WORDS {
                break;
            }
            if self.sampled.insert(word.to_vec()) {
                detector.feed(word, false);
                detector.feed(b" ", false);
            }
        }
        // A western domain makes Windows-1252 the answer where a few accents are all the evidence.
        detector.guess(Some(b"fr"), Utf8Detection::Deny)
    }
}

/// [`decode_text`] for a stream of any length. It waits for no more input than the end of a line.
pub struct TextReader<R> {
    input: DecodeReaderBytes<R, Vec<u8>>,
    decoder: Decoder,
    /// The first `pending` bytes were read and are not yet decoded.
    raw: Vec<u8>,
    pending: usize,
    decoded: Cursor<String>,
}

impl<R: BufRead> TextReader<R> {
    pub fn new(mut input: R) -> io::Result<Self> {
        let encoding = utf16(input.fill_buf()?);
        let input = DecodeReaderBytesBuilder::new().encoding(encoding).utf8_passthru(true).strip_bom(true).build(input);
        Ok(Self {
            input,
            decoder: Decoder::default(),
            raw: vec![0; BLOCK_BYTES],
            pending: 0,
            decoded: Cursor::default(),
        })
    }

    /// Reads on to a place where the text can be cut, and gives the length up to there.
    fn read_block(&mut self) -> io::Result<usize> {
        loop {
            let start = self.pending;
            if start == self.raw.len() {
                self.raw.resize(start * 2, 0);
            }
            self.pending += self.input.read(&mut self.raw[start..])?;
            let new = &self.raw[start..self.pending];
            if new.is_empty() {
                return Ok(self.pending);
            }
            let mut last = new.iter().rposition(|byte| *byte == b'\n');
            if last.is_none() && self.pending >= BLOCK_BYTES {
                // In no encoding is a byte below `0` a part of a longer character.
                last = new.iter().rposition(|byte| *byte < b'0' && *byte != b'\r');
            }
            if let Some(last) = last {
                return Ok(start + last + 1);
            }
        }
    }
}

impl<R: BufRead> BufRead for TextReader<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.decoded.fill_buf()?.is_empty() {
            let length = self.read_block()?;
            self.decoded = Cursor::new(with_plain_line_ends(self.decoder.decode(&self.raw[..length])).into_owned());
            self.raw.copy_within(length..self.pending, 0);
            self.pending -= length;
        }
        self.decoded.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.decoded.consume(amount);
    }
}

impl<R: BufRead> Read for TextReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use encoding_rs::{EUC_KR, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252, WINDOWS_1253};

    use super::*;

    #[track_caller]
    fn assert_decodes(bytes: &[u8], expected: &str) {
        let name = expected.lines().last().unwrap_or_default().chars().take(40).collect::<String>();
        assert!(decode_text(bytes) == expected, "whole: {name}");
        assert!(io::read_to_string(TextReader::new(bytes).unwrap()).unwrap() == expected, "streamed: {name}");
    }

    #[test]
    fn legacy_encodings_give_the_names_that_were_written() {
        let western = "größe naïve così œuvre Hélène São_Paulo kjøp £ 25°C µs ½ § €uro “quoted”".split(' ');
        let others = [
            ("заказы,клиенты", WINDOWS_1251),
            ("注文,顧客テーブル", SHIFT_JIS),
            ("주문,고객", EUC_KR),
            ("παραγγελίες", WINDOWS_1253),
        ];
        for (name, encoding) in western.map(|name| (name, WINDOWS_1252)).chain(others) {
            for rows in [1, 300] {
                let text: String = (0..rows).map(|row| format!("db.s.{name}{row},db.s.t\n")).collect();
                assert_decodes(&encoding.encode(&text).0, &text);
            }
        }
    }

    #[test]
    fn marks_and_line_ends_do_not_show() {
        let text = "größe,注文\nsecond line\n";
        for saved in [text.to_owned(), format!("\u{feff}{text}"), text.replace('\n', "\r\n"), text.replace('\n', "\r")]
        {
            assert_decodes(saved.as_bytes(), text);
            assert_decodes(&saved.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), text);
            assert_decodes(&saved.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>(), text);
        }
        assert_decodes(b"", "");
    }

    #[test]
    fn a_legacy_line_late_in_a_file_spoils_no_other() {
        let start = "größe\n".repeat(BLOCK_BYTES / 2);
        assert_decodes(
            &[start.as_bytes(), b"caf\xe9\n", "注文\n".as_bytes()].concat(),
            &format!("{start}café\n注文\n"),
        );
    }

    #[test]
    fn no_character_or_line_end_is_cut_between_blocks() {
        for padding in 0..8 {
            for unit in ["注文,", "注文", "é\r\n", "é\r"] {
                let text = "x".repeat(padding) + &unit.repeat(BLOCK_BYTES / 2);
                assert_decodes(text.as_bytes(), &text.replace("\r\n", "\n").replace('\r', "\n"));
            }
        }
    }
}
