//! Reading a file that is a table, and accounting for each of its rows.

use super::tabular::{Header, Row, Table, Unreadable};
use crate::input::Input;
use crate::runner::Emitter;

/// What became of a row that could be read.
pub enum RowOutcome {
    Used,
    /// It rightly gives nothing, for this reason.
    PassedOver(&'static str),
}

/// The table that a connector reads.
pub struct Layout {
    /// Tells the header from the titles above it.
    pub is_header: fn(&Header) -> bool,
    /// The columns that are needed, in words, for a file that lacks them.
    pub needs: Option<&'static str>,
}

/// Gives each row with its place to `add`, and skips those that it fails on. True if no row was lost.
pub fn read_rows(
    input: &Input,
    layout: &Layout,
    emitter: &mut Emitter<'_>,
    mut add: impl FnMut(&str, &Row) -> Result<RowOutcome, String>,
) -> bool {
    let file = input.shown();
    let table = match emitter.open(input).map_err(Unreadable::Io).and_then(|text| Table::open(text, layout.is_header)) {
        Ok(table) => table,
        Err(why) => {
            match (&why, layout.needs) {
                (Unreadable::OtherHeader(_), Some(needs)) => emitter.skip(file, format!("{why}: {needs}")),
                _ => emitter.skip(file, why),
            }
            return false;
        }
    };
    let mut is_whole = true;
    for row in table {
        let place = format!("{file}:{}", row.as_ref().map_or_else(|error| &error.place, |row| &row.place));
        match row.map_err(|error| error.why).and_then(|row| add(&place, &row)) {
            Ok(RowOutcome::Used) => {}
            Ok(RowOutcome::PassedOver(why)) => emitter.pass_over(place, why),
            Err(why) => {
                is_whole = false;
                emitter.skip(place, why);
            }
        }
    }
    is_whole
}
