//! SQL's layout and comments, told without knowing its dialect.

use xxhash_rust::xxh3::xxh3_64;

/// Where a text has got to.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Place {
    #[default]
    Code,
    Quoted(char),
    LineComment,
    BlockComment,
}

impl Place {
    pub fn is_comment(self) -> bool {
        matches!(self, Self::LineComment | Self::BlockComment)
    }

    /// Goes through a text. `visit` gets each letter outside comments, and a space for a comment.
    pub fn pass(&mut self, text: &str, mut visit: impl FnMut(char, Self)) {
        let mut letters = text.chars().peekable();
        while let Some(letter) = letters.next() {
            let before = *self;
            *self = match (before, letter) {
                (Self::Code, '-') if letters.next_if_eq(&'-').is_some() => Self::LineComment,
                (Self::Code, '/') if letters.next_if_eq(&'*').is_some() => Self::BlockComment,
                (Self::Code, '\'' | '"' | '`') => Self::Quoted(letter),
                (Self::Quoted(_), '\\') if let Some(escaped) = letters.next() => {
                    visit(letter, before);
                    visit(escaped, before);
                    continue;
                }
                (Self::Quoted(quote), _) if quote == letter => Self::Code,
                (Self::LineComment, '\n') => Self::Code,
                (Self::BlockComment, '*') if letters.next_if_eq(&'/').is_some() => Self::Code,
                _ => before,
            };
            visit(if before.is_comment() || self.is_comment() { ' ' } else { letter }, before);
        }
    }
}

/// On one line, without comments, and with a space only where words or quotes meet.
pub fn plain_sql(sql: &str) -> String {
    let is_word = |letter: char| letter.is_alphanumeric() || "_'\"`{}$".contains(letter);
    let mut plain = String::new();
    let mut has_space = false;
    Place::Code.pass(sql, |letter, place| {
        if letter.is_whitespace() && !matches!(place, Place::Quoted(_)) {
            has_space = true;
            return;
        }
        let is_in_tag = plain.ends_with("{{");
        if std::mem::take(&mut has_space) && !is_in_tag && letter != '}' && is_word(letter) && plain.ends_with(is_word)
        {
            plain.push(' ');
        }
        plain.push(if letter == '\n' { ' ' } else { letter });
    });
    plain.trim_end_matches(';').into()
}

/// A longer text ends in its hash, so that two still differ.
pub fn shortened(text: String, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}… #{:x}", &text[..end], xxh3_64(text.as_bytes())),
        None => text,
    }
}
