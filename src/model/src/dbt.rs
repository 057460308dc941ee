//! The filters that dbt puts around a model's references: `(select * from orders where false limit 0) _dbt_…`.

use std::ops::Range;

const OPENING: &str = "(select * from ";
/// What `--empty` filters by.
pub const NO_ROWS: &str = "false limit 0";

/// Whether dbt compiled this SQL for a run with `--empty`.
pub fn is_empty_run(sql: &str) -> bool {
    sql.contains(NO_ROWS) && sql.match_indices(OPENING).any(|(at, _)| filtered(sql, at).is_some_and(|it| it.is_empty()))
}

/// The SQL with the bare table in place of each filter whose condition `is_dbts`.
pub fn without_filters(sql: &str, is_dbts: impl Fn(&str) -> bool) -> String {
    let mut sql = sql.to_owned();
    let mut end = sql.len();
    // From the last to the first, since one filter can hold another.
    while let Some(at) = sql[..end].rfind(OPENING) {
        if let Some(found) = filtered(&sql, at).filter(|found| is_dbts(found.condition)) {
            let table = found.table.to_owned();
            sql.replace_range(found.span, &table);
        }
        end = at;
    }
    sql
}

struct Filtered<'a> {
    table: &'a str,
    condition: &'a str,
    /// With the alias that dbt gives it on some systems.
    span: Range<usize>,
}

impl Filtered<'_> {
    fn is_empty(&self) -> bool {
        self.condition == NO_ROWS
    }
}

/// The filter that opens at `at`. It stands where a table does, unlike the body of a CTE.
fn filtered(sql: &str, at: usize) -> Option<Filtered<'_>> {
    let before = sql[..at].split_whitespace().next_back()?;
    if !(before.ends_with(',') || ["from", "join", "using"].iter().any(|word| before.eq_ignore_ascii_case(word))) {
        return None;
    }
    let inside = at + OPENING.len();
    let mut depth = 1;
    let length = sql[inside..].bytes().position(|byte| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        depth == 0
    })?;
    let (table, condition) = sql[inside..inside + length].split_once(" where ")?;
    let rest = &sql[inside + length + 1..];
    let rest = match rest.strip_prefix(" _dbt_") {
        Some(alias) => alias.trim_start_matches(|letter: char| letter.is_alphanumeric() || letter == '_'),
        None => rest,
    };
    (!table.contains(['(', '\n'])).then(|| Filtered { table, condition, span: at..sql.len() - rest.len() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_dbts_own_filters_go() {
        for (sql, bare) in [
            (
                "select a from (select * from d.t where false limit 0) _dbt_limit_subq_t where b",
                Some("select a from d.t where b"),
            ),
            (
                "from (select * from t where false limit 0) x JOIN\n(select * from u where false limit 0) y",
                Some("from t x JOIN\nu y"),
            ),
            ("with t as (select * from u where false limit 0) select * from t", None),
            ("select a from (select * from t where f(b)) x where 'false limit 0' = c", None),
            ("select a from (select * from t where false limit 0", None),
        ] {
            assert_eq!(is_empty_run(sql), bare.is_some(), "{sql}");
            assert_eq!(without_filters(sql, |condition| condition == NO_ROWS), bare.unwrap_or(sql));
        }
    }
}
