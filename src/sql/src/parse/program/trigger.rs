//! Triggers and rules: routines that a table's rows call.

use super::routine::{BODY, body_after};
use super::{Action, Call, If, Parser, Routine, RoutineKind, Step, Trigger};
use crate::parse::pattern::{Run, Tokens, build};
use crate::parse::token::Token;

impl<'a> Parser<'a> {
    /// `tokens` start at its name.
    pub(super) fn trigger(&mut self, tokens: Tokens<'_, 'a>, first: Token, is_rule: bool) -> Option<Action<'a>> {
        let (name, rest) = tokens.idents()?;
        let (_, on) = rest.around(if is_rule { "ON <word> TO" } else { "ON" })?;
        let (table, options) = on.idents()?;
        let body = match self.syntax.has_batches() {
            true => body_after(options, "AS")?,
            false if is_rule => options.around("DO")?.1.past("ALSO|INSTEAD"),
            false => body_start(options),
        };
        // It turns the table into a view.
        if is_rule && rest.opens("AS ON SELECT") {
            let view = build("CREATE VIEW $0 AS $1", &[on.until(options), body]);
            self.skip_to(&[]);
            return Some(Action::Sql(view));
        }
        let options = options.until(body);
        let is_on_table = !on.opens("DATABASE|SCHEMA|ALL") && !first_is_event(tokens, on);
        let trigger = is_on_table.then(|| Trigger { table, aliases: aliases(options) });
        let condition = match options.around(if is_rule { "WHERE" } else { "WHEN" }) {
            Some((_, condition)) => condition.cut("DO").0.to_vec(),
            None => Vec::new(),
        };
        self.skip_to(body);
        let was_in_routine = std::mem::replace(&mut self.in_routine, true);
        let steps = self.trigger_body(body, first.line);
        self.in_routine = was_in_routine;
        let body = match condition.is_empty() {
            true => steps,
            false => vec![Action::If(If { arms: vec![(condition, steps)], otherwise: Vec::new() }).at(first.line)],
        };
        Some(self.defined(Routine { trigger, body, ..self.blank_routine(RoutineKind::Trigger, name, first) }))
    }

    fn trigger_body(&mut self, body: Tokens<'_, 'a>, line: u32) -> Vec<Step<'a>> {
        if self.syntax.has_batches() {
            self.batch()
        } else if let Some((name, list)) = body.after("EXECUTE FUNCTION|PROCEDURE").and_then(Run::idents) {
            self.skip_to(&[]);
            let arguments = super::arguments(list.group().unwrap_or_default().0);
            vec![Action::Call(Call { name, arguments }).at(line)]
        } else if self.accept("COMPOUND TRIGGER") {
            vec![self.declared_block().at(line)]
        } else if body.opens("(") {
            self.bracketed()
        } else if body.is_empty() || self.accept("NOTHING") {
            Vec::new()
        } else {
            self.single()
        }
    }
}

/// PostgreSQL's event triggers, which are on no table.
fn first_is_event(definition: Tokens, on: Tokens) -> bool {
    definition.until(on).find("INSERT|UPDATE|DELETE|TRUNCATE|SELECT").is_none()
        && on.find("FOR|AFTER|INSTEAD").is_none()
}

fn body_start<'t, 'a>(options: Tokens<'t, 'a>) -> Tokens<'t, 'a> {
    let rest = options.around("FOR EACH ROW|STATEMENT").map_or(options, |(_, rest)| rest);
    let rest = rest.past("FOLLOWS|PRECEDES <name>").past("WHEN ()");
    if rest.opens("(|SET") || rest.opens("<word> :") {
        return rest;
    }
    let announced = rest.cut("EXECUTE|COMPOUND").1;
    std::cmp::max_by_key(announced, rest.cut(BODY).1, |body| body.len())
}

/// `REFERENCING NEW TABLE AS added OLD AS earlier`
fn aliases(options: Tokens) -> Vec<(sqlparser::ast::Ident, bool)> {
    let mut rest = options.cut("REFERENCING").1.past("REFERENCING");
    let mut aliases = Vec::new();
    while let Some([name, others @ ..]) = rest.after("NEW|OLD|NEW_TABLE|OLD_TABLE|PARENT ROW|TABLE? AS?") {
        aliases.push((name.ident(), rest.opens("NEW")));
        rest = others;
    }
    aliases
}
