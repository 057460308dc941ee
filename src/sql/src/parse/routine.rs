//! Steps into whatever holds statements: procedures, functions, triggers, packages, tasks, rules and `DO` blocks.

use lineage_model::quoted;

use super::control::{Block, Stage};
use super::define::object_kind;
use super::pattern::{Run, Tokens};
use super::token::Token;
use super::{Body, Outcome, Reader, Unit};
use crate::dialect::syntax::Procedural;

const MAX_STRING_DEPTH: usize = 8;
const BODY: &str = "BEGIN|DECLARE|SELECT|INSERT|UPDATE|DELETE|MERGE|REPLACE|IF|CALL";

impl<'a> Reader<'a, '_> {
    /// What is left after the header of a CREATE or ALTER, if the object holds statements.
    pub(super) fn routine<'t>(&mut self, tokens: Tokens<'t, 'a>) -> Option<Tokens<'t, 'a>> {
        let (kind, rest) = tokens[object_kind(tokens)?..].split_first()?;
        if kind.is("TABLE|VIEW") && !rest.opens("FUNCTION <name> (") {
            return None;
        }
        let rest = rest.past("FUNCTION").past("IF NOT EXISTS");
        if kind.is("TASK|PIPE") {
            return body_after(rest, "AS");
        }
        if kind.is("PROCEDURE|PROC|FUNCTION|MACRO|TABLE") && (tokens.opens("CREATE") || self.syntax.has_batches()) {
            return Some(self.procedure(rest, kind.is("PROCEDURE|PROC")));
        }
        if kind.is("TRIGGER") {
            return self.trigger(rest);
        }
        if kind.is("PACKAGE") || (kind.is("TYPE") && rest.opens("BODY")) {
            let body = body_after(rest, "AS|IS")?;
            self.open_routine(Stage::Declaring);
            return Some(body);
        }
        if kind.is("ALERT") {
            let (condition, action) = rest.around("THEN")?;
            self.attempt(condition, Self::reads);
            return Some(action);
        }
        let action = (kind.is("EVENT|RULE") && !self.syntax.has_batches()).then(|| body_after(rest, "DO"))??;
        self.open_row_routine(&tokens[0], Stage::Single);
        Some(action.past("ALSO|INSTEAD? NOTHING?"))
    }

    /// `tokens` start at its name.
    pub(super) fn procedure<'t>(&mut self, tokens: Tokens<'t, 'a>, may_write: bool) -> Tokens<'t, 'a> {
        let after_name = tokens.past("<name>");
        let (parameters, header) = after_name.group().unwrap_or((&[], after_name));
        let (header, body) = match self.syntax.procedural {
            Procedural::Batches => (header, body_after(header, "AS").unwrap_or(header.cut("BEGIN|RETURN").1)),
            _ => split_header(header),
        };
        let stage = self.first_stage(header.until(if self.syntax.has_batches() { body } else { &[] }), body);
        self.open_routine(stage);
        self.declare_names(parameters);
        if let Some((_, result)) = header.around("RETURNS").filter(|(_, result)| result.opens("<word> TABLE (")) {
            let outcome = self.table_variable(result);
            self.report(outcome);
        }
        if !body.opens("<string>") {
            return if body.opens("LANGUAGE|EXTERNAL") { &[] } else { body.past("TABLE") };
        }
        let outcome = self.body_in_string(&body[0], tokens, may_write);
        self.report(outcome);
        let options = body.iter().skip(1).take_while(|token| !(token.starts_line && token.is("CREATE|CALL|SELECT")));
        let rest = &body[1 + options.count()..];
        self.close_block();
        rest
    }

    fn first_stage(&self, header: Tokens, body: Tokens) -> Stage {
        let declares = header.last().is_some_and(|last| last.is("AS|IS"))
            && !body.opens("<string>|(|LANGUAGE|EXTERNAL|SELECT|<end>");
        match self.syntax.procedural {
            Procedural::Batches => Stage::Open,
            Procedural::Sections if declares => Stage::Declaring,
            _ => Stage::Single,
        }
    }

    fn trigger<'t>(&mut self, tokens: Tokens<'t, 'a>) -> Option<Tokens<'t, 'a>> {
        let (_, table) = tokens.around("ON")?;
        let rest = table.past("<name>");
        if self.syntax.has_batches() {
            let body = body_after(rest, "AS")?;
            self.open_routine(Stage::Open);
            self.trigger_table = table.until(rest).to_vec();
            return Some(body);
        }
        let (stage, body) = match rest.around("COMPOUND TRIGGER") {
            Some((_, body)) => (Stage::Declaring, body),
            None => (Stage::Single, rest.cut(BODY).1),
        };
        self.open_row_routine(&tokens[0], stage);
        Some(body)
    }

    /// Defining a routine does not run it, so its body is a branch.
    fn open_routine(&mut self, stage: Stage) {
        self.open_block(stage, true);
        self.open_branch();
    }

    fn open_row_routine(&mut self, near: &Token, stage: Stage) {
        self.open_routine(stage);
        self.emit(Body::Variables(["NEW", "OLD"].map(|name| Token::made(name, near).ident()).into()));
    }

    /// `DO $$ … $$`
    pub(super) fn anonymous_block(&mut self, tokens: Tokens<'_, 'a>) {
        let Some(body) = tokens.iter().find(|token| token.is_string()) else { return };
        self.open_block(Stage::Open, true);
        let outcome = self.body_in_string(body, tokens, true);
        self.report(outcome);
        self.close_block();
    }

    fn body_in_string(&mut self, body: &Token, statement: Tokens, may_write: bool) -> Outcome {
        let language = statement.around("LANGUAGE").and_then(|(_, rest)| rest.first());
        let is_sql = |name: &&Token| ["sql", "plpgsql"].iter().any(|sql| sql.eq_ignore_ascii_case(name.text));
        match language.filter(|name| !is_sql(name)) {
            Some(other) if may_write && mentions_tables(body.text) => {
                Err(format!("a procedure in {} is not read", quoted(other.text)))
            }
            Some(_) => Ok(()),
            None => {
                if statement.find("RETURNS TRIGGER").is_some() {
                    self.emit(Body::Variables(["NEW", "OLD"].map(|name| Token::made(name, body).ident()).into()));
                }
                self.read_string(&body.value(), body.line, true, None)
            }
        }
    }

    /// Reads the SQL in a string. Its units go to `visit` if that is given, else where all others go.
    pub(super) fn read_string(
        &mut self,
        text: &str,
        line: u32,
        is_body: bool,
        visit: Option<&mut dyn FnMut(Unit<'_>)>,
    ) -> Outcome {
        if self.depth == MAX_STRING_DEPTH {
            return Err(format!("SQL is nested in strings more than {MAX_STRING_DEPTH} deep"));
        }
        let mut inner = match visit {
            Some(visit) => Reader::new(text, self.syntax, visit),
            None => Reader::new(text, self.syntax, self.visit),
        };
        inner.depth = self.depth + 1;
        if is_body {
            inner.blocks.push(Block { stage: Stage::Open, is_routine: false });
            inner.inherited_blocks = 1;
        }
        inner.strings.budget = self.strings.budget;
        inner.branches = self.branches.nested();
        inner.read(line);
        self.branches.resume_after(&inner.branches);
        self.strings.budget = inner.strings.budget;
        Ok(())
    }
}

/// What follows one of these words, other than the AS of `EXECUTE AS`.
fn body_after<'t, 'a>(tokens: Tokens<'t, 'a>, words: &str) -> Option<Tokens<'t, 'a>> {
    let is_other = |before: &Token| before.is("EXECUTE|EXEC|SELF") || before.is_variable();
    let mut places = tokens.outer().filter(|&at| tokens[at].is(words));
    places.find(|&at| at == 0 || !is_other(&tokens[at - 1])).map(|at| &tokens[at + 1..])
}

/// A routine's options, with any AS or IS that ends them, and its body.
fn split_header<'t, 'a>(tokens: Tokens<'t, 'a>) -> (Tokens<'t, 'a>, Tokens<'t, 'a>) {
    let (options, statements) = tokens.cut(BODY);
    let body = match body_after(options, "AS|IS").filter(|body| !body.opens("NOT|NULL")) {
        Some(body) => &tokens[options.len() - body.len()..],
        None => match options.find("RETURN") {
            Some(at) => &tokens[at..],
            None => statements,
        },
    };
    (tokens.until(body), body)
}

/// Whether code in another language may read or write a table.
fn mentions_tables(code: &str) -> bool {
    let code = code.to_ascii_lowercase();
    ["select", "insert", "update", "delete", "merge", "table", "copy", "sql", "execute", "write"]
        .iter()
        .any(|word| code.contains(word))
}
