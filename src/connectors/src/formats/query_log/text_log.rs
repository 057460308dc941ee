//! PostgreSQL's plain log. Its prefix is the administrator's choice, so the parts are found by their looks.

use std::io::BufRead;
use std::iter::Peekable;

use lineage_model::{Dialect, Sym, check_text};

use super::layouts::{Reading, Records, logged_sql};
use super::window::{Logged, Record};

const LABELS: [&str; 9] = ["LOG", "ERROR", "FATAL", "STATEMENT", "DETAIL", "HINT", "CONTEXT", "WARNING", "NOTICE"];

/// The prefix, the label and the message.
fn split(line: &str) -> Option<(&str, &str, &str)> {
    let (before, message) = line.split_once(":  ")?;
    let label = LABELS.into_iter().find(|label| before.ends_with(label))?;
    Some((&before[..before.len() - label.len()], label, message))
}

pub fn starts(start: &str) -> bool {
    let is_entry = |line: &str| split(line).is_some_and(|(prefix, ..)| !prefix.contains('"'));
    start.lines().filter(|line| !line.starts_with('\t') && !line.trim().is_empty()).take(5).any(is_entry)
}

pub fn open<'a>(mut input: impl BufRead + 'a, reading: Reading<'a>) -> Records<'a> {
    let mut has_failed = false;
    let lines = std::iter::from_fn(move || {
        let mut line = String::new();
        let read = if has_failed { return None } else { input.read_line(&mut line) };
        has_failed = read.is_err();
        read.map(|length| (length > 0).then_some(line)).transpose()
    });
    Box::new(Entries { lines: (1..).zip(lines).peekable(), reading, after_error: false })
}

struct Entries<'a, L: Iterator> {
    lines: Peekable<L>,
    reading: Reading<'a>,
    /// A STATEMENT line belongs to the message before it, which need not be an error.
    after_error: bool,
}

impl<L: Iterator<Item = (u64, std::io::Result<String>)>> Iterator for Entries<'_, L> {
    type Item = (u64, Record);

    fn next(&mut self) -> Option<Self::Item> {
        let (line, entry) = self.lines.next()?;
        let mut entry = match entry {
            Ok(entry) => entry,
            Err(error) => return Some((line, Record::Lost(format!("the rest cannot be read: {error}")))),
        };
        // A message goes on in lines that start with a tab; after an editor, with spaces or nothing.
        let goes_on = |line: &String| line.starts_with(char::is_whitespace);
        while let Some((_, Ok(more))) = self.lines.next_if(|(_, next)| next.as_ref().is_ok_and(goes_on)) {
            entry.push_str(more.strip_prefix('\t').unwrap_or(&more));
        }
        Some((line, self.record(&entry).unwrap_or_else(Record::Lost)))
    }
}

impl<L: Iterator> Entries<'_, L> {
    fn record(&mut self, entry: &str) -> Result<Record, String> {
        let parts = split(entry).filter(|(prefix, ..)| !prefix.contains('\n'));
        let (prefix, label, message) = parts.unwrap_or_default();
        let sql = match label {
            "LOG" => logged_sql(message),
            "STATEMENT" => self.after_error.then_some(message),
            _ => None,
        };
        self.after_error = matches!(label, "ERROR" | "FATAL")
            || (self.after_error && matches!(label, "DETAIL" | "HINT" | "CONTEXT" | ""));
        // The server ends every line. What is left of one may not show that it held a statement.
        if !entry.ends_with('\n') && (sql.is_some() || !message.contains(": ")) {
            return Err("the file ends in the middle of a line".into());
        }
        let Some(sql) = sql else { return Ok(Record::PassedOver("the line holds no statement")) };
        check_text(entry).map_err(|error| error.why)?;
        let prefix = Prefix::of(prefix);
        let time = prefix.time.ok_or("the line has no time; start log_line_prefix with %m")?;
        Ok(Record::Statement(Logged {
            is_error: label == "STATEMENT",
            session: prefix.process.map(String::from),
            user: prefix.user.map(Sym::new),
            ..self.reading.statement(sql, Dialect::Postgres, Some(time), prefix.database)?
        }))
    }
}

#[derive(Default)]
struct Prefix<'a> {
    time: Option<&'a str>,
    process: Option<&'a str>,
    user: Option<&'a str>,
    database: Option<&'a str>,
}

impl<'a> Prefix<'a> {
    /// Knows `%m [%p] %u@%d`, `user=%u,db=%d`, and RDS's `%t:%r:%u@%d:[%p]:`.
    fn of(prefix: &'a str) -> Self {
        const DATE_AND_CLOCK: usize = "2025-01-31 08:00:00".len();
        let is_date = |at: &usize| {
            matches!(
                prefix.as_bytes().get(*at..*at + 14),
                Some([b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, _, _, _, b':'])
            )
        };
        let time = (0..prefix.len()).find(is_date).and_then(|start| {
            let rest =
                prefix.get(start + DATE_AND_CLOCK..)?.trim_start_matches(|c: char| c == '.' || c.is_ascii_digit());
            let after_zone = rest
                .trim_start()
                .trim_start_matches(|c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || "+-".contains(c));
            Some(prefix[start..prefix.len() - after_zone.len()].trim())
        });
        let bracketed = prefix.split('[').skip(1).filter_map(|rest| rest.split([']', '-']).next());
        let mut found =
            Self { time, process: bracketed.into_iter().find(|id| id.parse::<u32>().is_ok()), ..Self::default() };
        let known = |name: &'a str| Some(name).filter(|name| !name.is_empty() && *name != "[unknown]");
        for word in prefix.split([' ', ',', ':']) {
            match (word.split_once('='), word.rsplit_once('@')) {
                (Some(("user" | "usr", user)), _) => found.user = known(user),
                (Some(("db" | "database", database)), _) => found.database = known(database),
                (None, Some((user, database))) => (found.user, found.database) = (known(user), known(database)),
                _ => {}
            }
        }
        found
    }
}
