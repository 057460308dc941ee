//! Making SQL readable in which a placeholder stands for what a macro would have printed.
//!
//! A macro may print a value, some columns, a clause or a whole query. Its neighbours mostly tell which, and the
//! parser settles the rest. The placeholder stays in the text, and no column is ever taken from its arguments.

use std::ops::Range;
use std::sync::LazyLock;

use lineage_model::Dialect;
use lineage_sql::{NOT_UNDERSTOOD, NoSchemas, Options};
use regex::Regex;

use crate::template::placeholders;

const MAX_PARSES: usize = 30;
/// After these comes a value or a name.
const OPENING_WORDS: [&str; 30] = [
    "select", "distinct", "from", "join", "where", "on", "and", "or", "not", "when", "then", "else", "case", "as",
    "by", "having", "qualify", "in", "like", "ilike", "between", "is", "limit", "with", "interval", "over", "using",
    "top", "zone", "lateral",
];

pub struct Placeholder {
    pub offset: usize,
    pub name: String,
    /// It is a part of a string, where it cannot change the lineage.
    pub is_in_string: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Fill {
    Value,
    Nothing,
    Columns,
    /// With the comma before them.
    MoreColumns,
    /// With the comma after them.
    FirstColumns,
    Query,
    Cte,
}

impl Fill {
    const ALL: [Self; 7] =
        [Self::Value, Self::Nothing, Self::Columns, Self::MoreColumns, Self::FirstColumns, Self::Query, Self::Cte];

    fn text(self, hole: &str) -> String {
        match self {
            Self::Value => hole.into(),
            Self::Nothing => format!("/* {hole} */"),
            Self::Columns => format!("{hole} as {hole}"),
            Self::MoreColumns => format!(", {hole} as {hole}"),
            Self::FirstColumns => format!("{hole} as {hole},"),
            Self::Query => format!("select * from {hole}"),
            Self::Cte => format!("{hole} as (select 1)"),
        }
    }
}

/// Without comments. A placeholder that touches a word is a part of it.
fn tokens(sql: &str, dialect: Dialect) -> impl Iterator<Item = regex::Match<'_>> {
    static TOKENS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r"'[^']*'", r"'(?s:[^'\\]|\\.)*'"].map(|string| {
            let others = r#"--.*|(?s:/\*.*?\*/)|"[^"]*"|`[^`]*`|(?:\{\{ [\w.-]+ \}\}|[\w.])+|\S"#;
            Regex::new(&format!("{string}|{others}")).expect("it is valid")
        })
    });
    let has_backslashes = !matches!(dialect, Dialect::Postgres | Dialect::Duckdb | Dialect::Mssql | Dialect::Trino);
    let all = TOKENS[usize::from(has_backslashes)].find_iter(sql);
    all.filter(|token| !token.as_str().starts_with("--") && !token.as_str().starts_with("/*"))
}

/// All but those in comments.
pub fn find(sql: &str, dialect: Dialect) -> Vec<Placeholder> {
    let mut found = Vec::new();
    for token in tokens(sql, dialect).filter(|token| token.as_str().contains("{{")) {
        found.extend(placeholders(token.as_str()).map(|(span, name)| Placeholder {
            offset: token.start() + span.start,
            name: name.into(),
            is_in_string: token.as_str().starts_with('\''),
        }));
    }
    found
}

/// Where the next CTE goes: after the query's own `with`, if it has one.
pub fn end_of_with(sql: &str, dialect: Dialect) -> Option<usize> {
    let mut tokens = tokens(sql, dialect);
    let with = tokens.next().filter(|token| token.as_str().eq_ignore_ascii_case("with"))?;
    Some(tokens.next().filter(|token| token.as_str().eq_ignore_ascii_case("recursive")).unwrap_or(with).end())
}

/// Each placeholder that stands by itself, with what it most likely stands for.
fn holes(sql: &str, dialect: Dialect) -> Vec<(Range<usize>, Fill)> {
    let tokens: Vec<_> = tokens(sql, dialect).collect();
    let mut holes: Vec<(Range<usize>, Fill)> = Vec::new();
    // For each open bracket, the clause that is running there.
    let mut clauses = vec![String::new()];
    let mut before = [String::new(), String::new()];
    for (place, token) in tokens.iter().enumerate() {
        let mut word = token.as_str().to_lowercase();
        let clause = clauses.last().cloned().unwrap_or_default();
        if placeholders(token.as_str()).any(|(span, _)| span.len() == token.len()) {
            let next = tokens.get(place + 1).map(|next| next.as_str().to_lowercase()).unwrap_or_default();
            let fill = likeliest(&before, &next, &clause);
            holes.push((token.range(), fill));
            if fill == Fill::Nothing {
                continue;
            }
            word = "value".into();
        }
        match &*word {
            "(" => clauses.push(String::new()),
            ")" if clauses.len() > 1 => drop(clauses.pop()),
            // As in `* except (a)`.
            "except" if before[1].ends_with('*') => {}
            "with" | "select" | "from" | "where" | "by" | "union" | "except" | "intersect" => {
                clauses.pop();
                clauses.push(word.clone());
            }
            _ => {}
        }
        before = [std::mem::take(&mut before[1]), word];
    }
    holes
}

fn likeliest([earlier, last]: &[String; 2], next: &str, clause: &str) -> Fill {
    let ends_query = matches!(next, "" | ")" | ";" | "union");
    let starts_item = matches!(&**last, "select" | "distinct" | ",");
    let ends_value = match last.chars().next_back() {
        Some('*') => matches!(&**earlier, "select" | "distinct" | ",") || earlier.ends_with('.'),
        Some(letter) => (letter.is_alphanumeric() || "_)]'\"`}".contains(letter)) && !OPENING_WORDS.contains(&&**last),
        None => false,
    };
    match (clause, &**last) {
        ("", "" | ";") | ("union" | "except" | "intersect", _) | ("with", ")") if ends_query => Fill::Query,
        ("", "" | ";") => Fill::Nothing,
        ("", "(") if ends_query && matches!(&**earlier, "as" | "from" | "join" | "all" | "union") => Fill::Query,
        ("with", "with" | ",") if next != "as" => Fill::Cte,
        ("select", _) if starts_item && (ends_query || matches!(next, "," | "from")) => Fill::Columns,
        ("select", _) if ends_value => Fill::MoreColumns,
        _ if ends_value => Fill::Nothing,
        _ => Fill::Value,
    }
}

/// The SQL with each hole filled, on the same lines, and whether it is then understood.
pub fn fill(sql: &str, dialect: Dialect) -> (String, bool) {
    let mut holes = holes(sql, dialect);
    let filled = |holes: &[(Range<usize>, Fill)]| {
        let mut text = String::with_capacity(sql.len());
        let mut from = 0;
        for (span, fill) in holes {
            text.extend([&sql[from..span.start], &fill.text(&sql[span.clone()])]);
            from = span.end;
        }
        text + &sql[from..]
    };
    let first_fault = |holes: &[(Range<usize>, Fill)]| {
        let analysis =
            lineage_sql::analyze(&filled(holes), Options { dialect, catalog: None, schema: None }, &mut NoSchemas);
        let faults = analysis.diagnostics.iter().filter(|diagnostic| *diagnostic.code == *NOT_UNDERSTOOD);
        faults.map(|fault| fault.line.unwrap_or(1)).min().unwrap_or(u32::MAX)
    };
    let mut fault = first_fault(&holes);
    let mut parses = 1;
    while fault != u32::MAX && parses < MAX_PARSES {
        let end_of_line = sql.match_indices('\n').nth(fault as usize - 1).map_or(sql.len(), |(at, _)| at);
        let suspects = (0..holes.partition_point(|(span, _)| span.start <= end_of_line)).rev();
        let mut tries = suspects.flat_map(|place| Fill::ALL.map(|fill| (place, fill))).take(MAX_PARSES - parses);
        let better = tries.find_map(|(place, fill)| {
            let mut tried = holes.clone();
            parses += 1;
            let is_new = std::mem::replace(&mut tried[place].1, fill) != fill;
            is_new.then(|| first_fault(&tried)).filter(|later| *later > fault).map(|later| (tried, later))
        });
        let Some(better) = better else { break };
        (holes, fault) = better;
    }
    (filled(&holes), fault == u32::MAX)
}
