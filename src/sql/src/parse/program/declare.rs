//! Declarations of variables, cursors and types.

use std::rc::Rc;

use super::simple::source;
use super::{Action, Block, Declaration, Parser, Routine, RoutineKind, Source, Step, nothing, parameters};
use crate::parse::columns::typed_items;
use crate::parse::define::object_kind;
use crate::parse::pattern::{Run, Tokens, build};
use crate::parse::token::Kind;

const ROUTINE: &str = "NOT? OVERRIDING? FINAL? INSTANTIABLE? MAP|ORDER? MEMBER|STATIC|CONSTRUCTOR? PROCEDURE|FUNCTION";

impl<'a> Parser<'a> {
    /// A section of them, up to its BEGIN or END.
    pub(super) fn declarations(&mut self) -> Vec<Step<'a>> {
        let mut steps = Vec::new();
        while self.fill() && !self.rest().opens("BEGIN|END") {
            let chunk = self.chunk.clone();
            let tokens = &chunk[self.at..];
            let action = if self.accept("DECLARE") {
                continue;
            } else if self.accept("BEFORE|AFTER|INSTEAD OF? STATEMENT|EACH ROW? IS") {
                let section = Action::maybe(self.nested(Self::declared_block));
                self.skip_to(&[]);
                section
            } else if let Some(rest) = tokens.after(ROUTINE) {
                self.skip_to(rest);
                let is_function = tokens.until(rest).last().is_some_and(|word| word.is("FUNCTION"));
                let kind = if is_function { RoutineKind::Function } else { RoutineKind::Procedure };
                Action::sequence(self.nested(|this| this.routine(kind, tokens[0], false)))
            } else {
                self.skip_to(&[]);
                self.entry(tokens)
            };
            steps.push(action.at(tokens[0].line));
        }
        steps
    }

    /// Reads one level deeper, within the limit on depth.
    pub(super) fn nested(&mut self, read: impl FnOnce(&mut Self) -> Action<'a>) -> Vec<Step<'a>> {
        if self.depth >= super::MAX_DEPTH {
            return self.single();
        }
        let line = self.rest().first().map_or(1, |first| first.line);
        self.depth += 1;
        let action = stacker::maybe_grow(128 << 10, 1 << 20, || read(self));
        self.depth -= 1;
        vec![action.at(line)]
    }

    /// What follows DECLARE or LET, where that is a statement.
    pub(super) fn declare(&self, tokens: Tokens<'_, 'a>) -> Action<'a> {
        let tokens = tokens.past("OR REPLACE").past("VARIABLE|VAR");
        if tokens.opens("GLOBAL|LOCAL? TEMPORARY TABLE") {
            return Action::Sql(build("CREATE $0", &[tokens]));
        }
        if tokens.find("CURSOR").is_some_and(|at| tokens[..at].find(",").is_none()) {
            return self.entry(tokens);
        }
        // In `a, b int DEFAULT 0`, the last item speaks for all.
        let items = typed_items(tokens);
        let shared = items.last().and_then(|last| last.get(1..)).unwrap_or_default();
        let whole = |item: Tokens<'_, 'a>| if item.len() == 1 { [item, shared].concat() } else { item.to_vec() };
        let entries =
            items.iter().filter(|item| !item.is_empty()).map(|item| self.entry(&whole(item)).at(item[0].line));
        Action::Block(Block { body: entries.collect(), ..Block::default() })
    }

    /// One variable, cursor or type.
    fn entry(&self, tokens: Tokens<'_, 'a>) -> Action<'a> {
        let Some((name, rest)) = tokens.split_first().filter(|(name, _)| name.is_name() && !name.is("PRAGMA")) else {
            return nothing();
        };
        if let Some(definition) = tokens.after("TYPE|SUBTYPE <word> IS") {
            return Action::Type(tokens[1].ident(), definition.to_vec());
        }
        if tokens.opens("CURSOR <word>") {
            return self.cursor_definition(&tokens[1..], &tokens[2..]);
        }
        if let Some(options) = rest.after("BINARY? INSENSITIVE? NO? SCROLL? CURSOR") {
            return self.cursor_definition(tokens, options);
        }
        if let Some(columns) = rest.after("AS? TABLE").filter(|columns| columns.opens("(")) {
            return Action::Sql(build("CREATE TEMPORARY TABLE $0 $1", &[&tokens[..1], columns]));
        }
        let (data_type, value) = rest.past("AS|CONSTANT").cut(":=|=|DEFAULT");
        let value = rest.after("ALIAS FOR").or(value.get(1..)).map(|value| source(value, self.syntax));
        Action::Declare(Declaration { name: name.ident(), data_type: data_type.cut("NOT NULL").0.to_vec(), value })
    }

    /// A cursor is a function that OPEN calls. `name` starts with its name, and `rest` with any parameters.
    fn cursor_definition(&self, name: Tokens<'_, 'a>, rest: Tokens<'_, 'a>) -> Action<'a> {
        let Some((_, query)) = rest.around("FOR|IS") else {
            return Action::Declare(Declaration { name: name[0].ident(), data_type: Vec::new(), value: None });
        };
        // Snowflake's `?`s take the values of OPEN … USING.
        let mut list = rest.group().unwrap_or_default().0.to_vec();
        let mut query = query.to_vec();
        for (at, bind) in query.iter_mut().filter(|it| it.kind == Kind::Parameter && it.text == "?").enumerate() {
            bind.text = self.arena.alloc_str(&format!("?{at}"));
            list.extend(build(", $0", &[&[*bind]]));
        }
        let query = &query[..];
        let rows = match query {
            [result] if self.syntax.no_session_cursors => Source::Elements(vec![*result]),
            _ => self.rows(query),
        };
        Action::Define(Rc::new(Routine {
            parameters: parameters(&list),
            body: vec![Action::Yield(Some(rows)).at(query.first().unwrap_or(&name[0]).line)],
            ..self.blank_routine(RoutineKind::Cursor, vec![name[0].ident()], name[0])
        }))
    }

    /// `CREATE TYPE t AS (a int)`, `… AS OBJECT (…)`, `… AS TABLE (…)`, `… AS TABLE OF u`
    pub(super) fn create_type(&self, tokens: Tokens<'_, 'a>) -> Option<Action<'a>> {
        let (mut name, rest) = tokens[object_kind(tokens)?..].after("TYPE")?.idents()?;
        Some(Action::Type(name.pop()?, rest.around("AS|IS|FROM")?.1.to_vec()))
    }
}
