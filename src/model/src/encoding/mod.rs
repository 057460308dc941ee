//! Text as people really save it, turned into UTF-8 whose lines end with `\n`.
//!
//! UTF-8 and UTF-16 are recognised, and Windows-1252 where the text leaves no doubt. No other encoding is guessed,
//! since a wrong guess makes wrong names. Bytes that cannot be read become [`UNDECODED`], so that they cost only their
//! own record: whoever cuts the text into records gives each to [`check_text`].

mod western;

use std::borrow::Cow;
use std::io::{self, BufRead, Cursor, Read};
use std::str::FromStr;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use serde::{Deserialize, Serialize, Serializer};

use self::western::Evidence;
use crate::quoted;

const BLOCK_BYTES: usize = 64 << 10;

/// Stands for bytes that could not be decoded. Unicode keeps it for a program's own use; U+FFFD occurs in real text.
pub const UNDECODED: char = '\u{fdd0}';

/// The encoding of text that is not UTF-8, by any name that the WHATWG Encoding Standard gives it.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct TextEncoding(&'static Encoding);

impl FromStr for TextEncoding {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Encoding::for_label_no_replacement(name.as_bytes()).map(Self).ok_or_else(|| {
            format!(
                "{} is no known encoding; usual ones are windows-1252, windows-1250, windows-1251, shift_jis, gbk, \
                 big5 and euc-kr",
                quoted(name)
            )
        })
    }
}

impl TryFrom<String> for TextEncoding {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl Serialize for TextEncoding {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.0.name())
    }
}

/// The first place in decoded text that is no text.
#[derive(Debug)]
pub struct TextError {
    pub line: usize,
    pub why: &'static str,
}

impl std::fmt::Display for TextError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "line {}: {}", self.line, self.why)
    }
}

impl std::error::Error for TextError {}

/// Refuses decoded text that is binary, or that could not all be decoded.
pub fn check_text(text: &str) -> Result<(), TextError> {
    check_not_binary(text)?;
    refuse(text, UNDECODED, "its encoding is not known; save the file as UTF-8, or name the right one with --encoding")
}

/// A power cut leaves a file full of NUL bytes, which must not pass for one that says nothing.
pub fn check_not_binary(text: &str) -> Result<(), TextError> {
    refuse(text, '\0', "it holds NUL bytes, so the file is damaged or binary, or in an encoding such as UTF-32")
}

fn refuse(text: &str, character: char, why: &'static str) -> Result<(), TextError> {
    match text.find(character) {
        Some(at) => Err(TextError { line: text[..at].matches('\n').count() + 1, why }),
        None => Ok(()),
    }
}

/// A whole text for which no encoding can be named, such as the configuration.
pub fn decode_text(bytes: &[u8]) -> Result<Cow<'_, str>, TextError> {
    let text = decode_unchecked(bytes, None);
    check_not_binary(&text)?;
    refuse(&text, UNDECODED, "its encoding is not known; save the file as UTF-8")?;
    Ok(text)
}

/// A whole text, which may hold [`UNDECODED`]. A byte-order mark and valid UTF-8 count before `named`.
pub fn decode_unchecked(bytes: &[u8], named: Option<TextEncoding>) -> Cow<'_, str> {
    let text = match not_ascii_compatible(bytes, named) {
        Some(encoding) => marked(encoding.decode_with_bom_removal(bytes)),
        None => Decoder::new(named).decode(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)),
    };
    with_plain_line_ends(text)
}

/// The encoding of a text that cannot be cut into lines before it is decoded. UTF-16 shows by its byte-order mark, or
/// else by a zero in every other byte.
fn not_ascii_compatible(start: &[u8], named: Option<TextEncoding>) -> Option<&'static Encoding> {
    let units = || start.chunks_exact(2).take(256);
    let is_mostly = |is_ascii: fn(&&[u8]) -> bool| units().filter(is_ascii).count() > units().count() / 2;
    match Encoding::for_bom(start) {
        Some((encoding, _)) => Some(encoding).filter(|encoding| *encoding != UTF_8),
        None if is_mostly(|unit| matches!(unit, [1..=255, 0])) => Some(UTF_16LE),
        None if is_mostly(|unit| matches!(unit, [0, 1..=255])) => Some(UTF_16BE),
        None => named.map(|named| named.0).filter(|encoding| !encoding.is_ascii_compatible()),
    }
}

fn marked((text, has_errors): (Cow<'_, str>, bool)) -> Cow<'_, str> {
    if has_errors { text.replace(char::REPLACEMENT_CHARACTER, &UNDECODED.to_string()).into() } else { text }
}

fn with_plain_line_ends(text: Cow<'_, str>) -> Cow<'_, str> {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text }
}

/// Decodes the blocks of one text, line by line, since one log may hold lines from clients with different encodings.
#[derive(Default)]
struct Decoder {
    named: Option<&'static Encoding>,
    western: Evidence,
    /// The lines that are not ASCII, from the first block that is not UTF-8 on.
    utf8_lines: usize,
    other_lines: usize,
}

impl Decoder {
    fn new(named: Option<TextEncoding>) -> Self {
        Self { named: named.map(|named| named.0), ..Self::default() }
    }

    fn decode<'a>(&mut self, block: &'a [u8]) -> Cow<'a, str> {
        if self.other_lines == 0
            && let Ok(text) = str::from_utf8(block)
        {
            return text.into();
        }
        let lines = block.split_inclusive(|byte| matches!(byte, b'\n' | b'\r'));
        for line in lines.clone().filter(|line| !line.is_ascii()) {
            if str::from_utf8(line).is_ok() {
                self.utf8_lines += 1;
            } else {
                self.other_lines += 1;
                self.western.add(line);
            }
        }
        let encoding = self.named.or_else(|| self.western.is_conclusive().then_some(WINDOWS_1252));
        // With two bytes a character, a line can be valid UTF-8 by chance: GBK's 目录 reads as Ŀ¼.
        let trusts_utf8 = match encoding {
            Some(encoding) => encoding.is_single_byte() || encoding == UTF_8,
            None => self.utf8_lines >= self.other_lines,
        };
        let decode = |line: &'a [u8]| match (str::from_utf8(line), encoding) {
            (Ok(text), _) if trusts_utf8 => Cow::from(text),
            (_, Some(encoding)) => marked(encoding.decode_without_bom_handling(line)),
            (_, None) => line.iter().map(|byte| if byte.is_ascii() { char::from(*byte) } else { UNDECODED }).collect(),
        };
        lines.map(decode).collect::<String>().into()
    }
}

/// [`decode_unchecked`] for a stream of any length. It waits for no more input than the end of a line.
pub struct TextReader<R> {
    input: DecodeReaderBytes<R, Vec<u8>>,
    decoder: Decoder,
    /// The first `pending` bytes were read and are not yet decoded.
    raw: Vec<u8>,
    pending: usize,
    decoded: Cursor<String>,
}

impl<R: BufRead> TextReader<R> {
    pub fn new(mut input: R, named: Option<TextEncoding>) -> io::Result<Self> {
        let encoding = not_ascii_compatible(input.fill_buf()?, named);
        let input = DecodeReaderBytesBuilder::new().encoding(encoding).utf8_passthru(true).strip_bom(true).build(input);
        Ok(Self {
            input,
            decoder: Decoder::new(named.filter(|_| encoding.is_none())),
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
    use super::*;

    /// `?` stands for what could not be decoded.
    #[track_caller]
    fn assert_decodes_as(named: Option<&str>, bytes: &[u8], expected: &str) {
        let named = named.map(|name| name.parse().unwrap());
        let name = expected.lines().last().unwrap_or_default().chars().take(40).collect::<String>();
        let streamed = io::read_to_string(TextReader::new(bytes, named).unwrap()).unwrap();
        assert!(decode_unchecked(bytes, named).replace(UNDECODED, "?") == expected, "whole: {name}");
        assert!(streamed.replace(UNDECODED, "?") == expected, "streamed: {name}");
    }

    #[track_caller]
    fn assert_decodes(bytes: &[u8], expected: &str) {
        assert_decodes_as(None, bytes, expected);
    }

    fn encoded(text: &str, encoding: &str) -> Vec<u8> {
        encoding.parse::<TextEncoding>().unwrap().0.encode(text).0.into_owned()
    }

    #[test]
    fn western_text_needs_no_flag_where_it_leaves_no_doubt() {
        let french = "Hélène,à,côté,règle,reçu,août,dépôt,première,modèle,fenêtre,numéro,être,très";
        for name in ["größe", "café", "región", "£", "25°C", "§", "€uro", "“quoted”", "it’s", french] {
            for rows in [1, 300] {
                let text: String = (0..rows).map(|row| format!("db.s.{name}{row},db.s.t\n")).collect();
                assert_decodes(&encoded(&text, "latin1"), &text);
            }
        }
    }

    #[test]
    fn other_text_is_refused_until_its_encoding_is_named() {
        let hungarian = "első,idő,számla,vevő,következő,érték,mező,tábla,műszak,előző,tétel,hónap,átlag";
        let cases = [
            ("kjøp", "latin1"),
            ("částka", "windows-1250"),
            ("sprzedaż", "windows-1250"),
            (hungarian, "windows-1250"),
            ("müşteri", "windows-1254"),
            ("sąskaita", "windows-1257"),
            ("заказы", "windows-1251"),
            ("παραγγελίες", "windows-1253"),
            ("注文", "shift_jis"),
            ("订单", "gbk"),
            ("訂單", "big5"),
            ("주문", "euc-kr"),
        ];
        for (name, encoding) in cases {
            let text = format!("source,target\ndb.s.{name},db.s.t\n");
            let bytes = encoded(&text, encoding);
            assert_eq!(decode_text(&bytes).map_err(|error| error.line), Err(2), "{name}");
            assert_decodes_as(Some(encoding), &bytes, &text);
            assert_decodes_as(Some(encoding), text.as_bytes(), &text);
        }
    }

    #[test]
    fn a_line_that_is_utf8_by_chance_is_read_like_the_others() {
        let text = "目录\n订单\n客户\n";
        assert_decodes(&encoded(text, "gbk"), "????\n????\n????\n");
        assert_decodes_as(Some("gbk"), &encoded(text, "gbk"), text);
    }

    #[test]
    fn damaged_text_is_refused() {
        let cases: [(&[u8], usize); 5] = [
            (&[0; 600], 1),
            (b"a\nb\n\0\0\0\0", 3),
            (b"a\ngr\xc3\xb6\xc3", 2),
            (b"\xff\xfea\0b", 1),
            (b"a\0\0\0b\0\0\0", 1),
        ];
        for (bytes, line) in cases {
            assert_eq!(decode_text(bytes).map_err(|error| error.line), Err(line), "{bytes:?}");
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
