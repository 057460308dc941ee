//! A temporary table's DEFAULT that is no constant. It applies to each INSERT that leaves its column out.

use std::rc::Rc;

use super::Interpreter;
use super::statement::Output;
use crate::parse::program::{Code, RoutineKind};
use crate::parse::{Run, Tokens, build, column_defaults};
use crate::state::{Key, TableId};

pub struct ColumnDefault<'a> {
    column: Key,
    /// It adds the default's sources to those that the column has.
    update: Code<'a>,
    source: &'a str,
}

impl<'a> Interpreter<'_, 'a, '_> {
    /// After a statement, whose writes start at this place.
    pub(super) fn follow_defaults(&mut self, tokens: Tokens<'_, 'a>, first_write: usize) {
        if tokens.opens("CREATE|ALTER") {
            return self.note_defaults(tokens);
        }
        let adds_rows = || {
            tokens.opens("INSERT|REPLACE|COPY|LOAD") || (tokens.opens("WITH|MERGE") && tokens.find("INSERT").is_some())
        };
        if self.script.defaults.is_empty() || !adds_rows() {
            return;
        }
        // `VALUES (1, DEFAULT)` leaves one out too.
        let says_default = tokens.iter().any(|token| token.is("DEFAULT"));
        let mut due = Vec::new();
        for write in self.tables.history.writes[first_write..].iter().filter(|write| write.is_shown) {
            let is_given = |column: Key| {
                let mut given = write.columns.iter().filter(|(_, sources)| !says_default || !sources.edges.is_empty());
                given.any(|(field, _)| field.key == column)
            };
            let defaults = write.target.and_then(|table| self.script.defaults.get(&table)).into_iter().flatten();
            due.extend(defaults.filter(|default| !is_given(default.column)).cloned());
        }
        let (source, row_count) = (self.script.source, self.tables.contents(self.script.row_count));
        for default in due {
            if self.spend(default.update.len()) {
                self.script.source = default.source;
                self.sql(&default.update, Output::Nothing);
            }
        }
        self.script.source = source;
        self.tables.set_variable(self.script.row_count, row_count, None);
    }

    fn note_defaults(&mut self, tokens: Tokens<'_, 'a>) {
        let Some((name, defaults)) = column_defaults(tokens).filter(|(_, defaults)| !defaults.is_empty()) else {
            return;
        };
        let Some((parts, _)) = name.idents() else { return };
        let table = self.tables.newest(&Vec::from_iter(&parts));
        if !self.tables.table(table).temporary {
            return;
        }
        for (column, value) in defaults {
            let key = Key::of(&column.value());
            let update = build("UPDATE $0 SET $1 = $2 WHERE 0", &[name, &[column], value]);
            let default = Rc::new(ColumnDefault { column: key, update, source: self.script.source });
            let default = self.may_have_sources(table, value).then_some(default);
            // A new column is filled in the rows that are there.
            if let Some(default) = default.as_ref().filter(|_| tokens.opens("ALTER") && tokens.find("ADD").is_some()) {
                self.sql(&default.update, Output::Nothing);
            }
            let known = self.script.defaults.entry(table).or_default();
            known.retain(|earlier| earlier.column != key);
            known.extend(default);
        }
    }

    /// Whether it names another column, a variable, or a function that is the user's or reads a setting.
    fn may_have_sources(&mut self, table: TableId, value: Tokens<'_, 'a>) -> bool {
        let shape = self.tables.shape(table);
        (0..value.len())
            .filter(|at| value[*at].is_name() && !value[..*at].last().is_some_and(|it| it.is("::|.|AS")))
            .any(|at| {
                let token = &value[at];
                match value[at..].idents().and_then(|(name, rest)| Some((name, rest.group()?.0.items().count()))) {
                    _ if token.is("SELECT|current_setting|session_context|getvariable") || token.is_variable() => true,
                    Some((name, count)) => {
                        !self.find_routines(&Vec::from_iter(&name), RoutineKind::Function, count, true).is_empty()
                    }
                    None => shape.find(Key::of(token.text), token.text).is_some(),
                }
            })
    }
}
