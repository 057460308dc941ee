//! Whether text that is not UTF-8 can only be Windows-1252.
//!
//! A few words seldom tell: the bytes of the Czech `řada` are `øada` there, and those of GBK's `订单` are `¶©µ¥`.

use std::collections::BTreeSet;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::WINDOWS_1252;

/// These have the same bytes in the Western, Central European, Turkish and Baltic encodings.
const SHARED_INSIDE_WORDS: &str = "ÄÖÜäöüßÉéÓó’–—";
const SHARED_AROUND_WORDS: &str = "€§°©®«»‘“”…•\u{a0}";
/// Alone it is no evidence. Before a letter, it may be the Polish Ł.
const POUND: &[u8] = b"\xa3";
/// With any other character, the detector is right only from about this many words on.
const ENOUGH_WORDS: usize = 12;
/// The detector is slow, and more of the text would not change its guess.
const MAX_WORDS: usize = 1_000;

/// The words that are not ASCII. Each counts once: to the detector, a sign in every row of a table looks like Japanese.
#[derive(Default)]
pub struct Evidence {
    words: BTreeSet<Vec<u8>>,
    /// Until a word is added.
    verdict: Option<bool>,
}

impl Evidence {
    pub fn add(&mut self, line: &[u8]) {
        for word in line.split(|byte| *byte < b'@').filter(|word| !word.is_ascii() && *word != POUND) {
            if self.words.len() < MAX_WORDS && self.words.insert(word.to_vec()) {
                self.verdict = None;
            }
        }
    }

    pub fn is_conclusive(&mut self) -> bool {
        *self.verdict.get_or_insert_with(|| are_western(&self.words))
    }
}

fn are_western(words: &BTreeSet<Vec<u8>>) -> bool {
    // That is UTF-8 with a stray byte.
    if words.iter().any(|word| str::from_utf8(word).is_ok()) {
        return false;
    }
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.iter().chain(b" ")).copied().collect();
    let text = WINDOWS_1252.decode_without_bom_handling(&bytes).0;
    let is_shared = text.split(' ').all(has_only_shared_characters);
    if !is_shared && (words.len() < ENOUGH_WORDS || misleads_the_detector(&text.to_lowercase())) {
        return false;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes, true);
    detector.guess(None, Utf8Detection::Deny).decode_without_bom_handling(&bytes).0 == text
}

fn has_only_shared_characters(word: &str) -> bool {
    let inside = word.trim_matches(|c| SHARED_AROUND_WORDS.contains(c));
    inside.chars().all(|c| c.is_ascii() || SHARED_INSIDE_WORDS.contains(c))
}

/// The Baltic š and ž read as ð and þ. The Hungarian ő and ű read as õ and û, but French has no á, and Portuguese has ã.
fn misleads_the_detector(text: &str) -> bool {
    text.contains(['ð', 'þ'])
        || (text.contains('õ') && !text.contains('ã'))
        || (text.contains('û') && text.contains('á'))
}
