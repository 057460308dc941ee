//! PostgreSQL's plain log. Its prefix is the administrator's choice, so the parts are found by their looks.

use std::io::BufRead;
use std::iter::Peekable;

use lineage_model::{Dialect, Sym, check_text};

use super::layouts::{Reading, Records, ServerMessage};
use super::window::{Logged, Record};

const SEVERITIES: [&str; 8] = ["LOG", "ERROR", "FATAL", "PANIC", "WARNING", "NOTICE", "INFO", "DEBUG"];
/// A line with one of these labels belongs to the message before it.
const FIELDS: [&str; 6] = ["STATEMENT", "DETAIL", "HINT", "CONTEXT", "QUERY", "LOCATION"];

/// The prefix, the label and the message.
fn split(line: &str) -> Option<(&str, &str, &str)> {
    let (before, message) = line.split_once(":  ")?;
    let label = SEVERITIES.into_iter().chain(FIELDS).find(|label| before.ends_with(label))?;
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
    Box::new(Entries { lines: (1..).zip(lines).peekable(), reading })
}

struct Entries<'a, L: Iterator> {
    lines: Peekable<L>,
    reading: Reading<'a>,
}

impl<L: Iterator<Item = (u64, std::io::Result<String>)>> Iterator for Entries<'_, L> {
    type Item = (u64, Record);

    fn next(&mut self) -> Option<Self::Item> {
        let (line, entry) = self.lines.next()?;
        let entry = match entry {
            Ok(entry) => self.whole(entry),
            Err(error) => return Some((line, Record::Lost(format!("the rest cannot be read: {error}")))),
        };
        let is_field = |line: &String| split(line).is_some_and(|(_, label, _)| FIELDS.contains(&label));
        let mut fields = Vec::new();
        while let Some((_, Ok(field))) = self.lines.next_if(|(_, next)| next.as_ref().is_ok_and(is_field)) {
            fields.push(self.whole(field));
        }
        Some((line, self.record(&entry, &fields).unwrap_or_else(Record::Lost)))
    }
}

impl<L: Iterator<Item = (u64, std::io::Result<String>)>> Entries<'_, L> {
    /// A message goes on in lines that start with a tab; after an editor, with spaces or nothing.
    fn whole(&mut self, mut entry: String) -> String {
        let goes_on = |line: &String| line.starts_with(char::is_whitespace);
        while let Some((_, Ok(more))) = self.lines.next_if(|(_, next)| next.as_ref().is_ok_and(goes_on)) {
            entry.push_str(more.strip_prefix('\t').unwrap_or(&more));
        }
        entry
    }

    fn record(&self, entry: &str, fields: &[String]) -> Result<Record, String> {
        let parts = split(entry).filter(|(prefix, ..)| !prefix.contains('\n'));
        let (prefix, severity, message) = parts.unwrap_or_default();
        let field = |wanted| {
            fields.iter().filter_map(|field| split(field)).find(|(_, label, _)| *label == wanted).map(|it| it.2)
        };
        let statement = field("STATEMENT").filter(|_| severity != "LOG");
        let message = ServerMessage { severity, message: without_state(message), detail: field("DETAIL"), statement };
        // The server ends every line. What is left of one may not show that it held a statement.
        let last = fields.last().map_or(entry, String::as_str);
        if !last.ends_with('\n') && (message.has_sql() || !message.message.contains(": ")) {
            return Err("the file ends in the middle of a line".into());
        }
        message.record(|sql| {
            check_text(entry).map_err(|error| error.why)?;
            let prefix = Prefix::of(prefix);
            let time = prefix.time.ok_or("the line has no time; start log_line_prefix with %m")?;
            Ok(Logged {
                session: prefix.process.map(String::from),
                user: prefix.user.map(Sym::new),
                ..self.reading.statement(sql, Dialect::Postgres, Some(time), prefix.database)?
            })
        })
    }
}

/// With `log_error_verbosity = verbose`, a message starts with its SQLSTATE.
fn without_state(message: &str) -> &str {
    let is_state =
        |code: &str| code.len() == 5 && code.bytes().all(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
    message.split_once(": ").filter(|(code, _)| is_state(code)).map_or(message, |(_, rest)| rest)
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
