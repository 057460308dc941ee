//! What an answer does not know.

use super::tell;

const MAX_GAPS: usize = 10;

pub struct Unknowns {
    pub truncated: bool,
    pub reaches_hidden: bool,
    /// The first few.
    pub gaps: Vec<String>,
    pub gap_count: i64,
}

impl Unknowns {
    pub fn tell(&self) {
        if self.truncated {
            tell("note", "there is more beyond this depth");
        }
        if self.reaches_hidden {
            tell("note", "it also reaches what you may not see");
        }
        for gap in self.gaps.iter().take(MAX_GAPS) {
            tell("gap", gap);
        }
        let more = self.gap_count - MAX_GAPS as i64;
        if more > 0 {
            tell("gap", &format!("and {more} more"));
        }
    }
}

/// A diagnostic's message after its task and line, for any operation's `{ message line task { name } }`.
macro_rules! located {
    ($diagnostic:expr) => {{
        let line = $diagnostic.line.map(|line| format!(":{line}")).unwrap_or_default();
        let place = $diagnostic.task.as_ref().map(|task| format!("{}{line}: ", task.name));
        place.unwrap_or_default() + &$diagnostic.message
    }};
}

pub(crate) use located;
