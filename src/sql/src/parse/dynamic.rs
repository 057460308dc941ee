//! Dynamic SQL. A literal is read, also through a variable. Text built from values that are known only when it runs
//! is not understood, unless its literal parts show that it moves no data, as in `'GRANT … TO ' || name`.

use rustc_hash::FxHashMap;

use super::lexer::Lexer;
use super::pattern::{Run, Tokens};
use super::split::statement_length;
use super::token::Token;
use super::{Body, Outcome, Reader, Unit};

/// Stands for a value that is known only when the script runs.
const HOLE: &str = "${?}";
const MAX_ALTERNATIVES: usize = 16;
const MAX_CALL_DEPTH: usize = 32;

/// What the script's variables hold.
pub struct Strings {
    variables: FxHashMap<String, Variable>,
    /// How many more bytes may be assembled, which keeps the time linear.
    pub budget: usize,
}

#[derive(Default)]
struct Variable {
    /// Each value given since it was last run, as branches may choose between them. The newest is last.
    values: Vec<String>,
    was_run: bool,
}

fn key(name: &Token) -> String {
    name.text.trim_start_matches([':', '$']).to_lowercase()
}

impl Strings {
    pub fn for_text(source: &str) -> Self {
        Self { variables: FxHashMap::default(), budget: source.len().saturating_mul(8).saturating_add(8 << 20) }
    }

    fn set(&mut self, name: &Token, value: String, appends: bool) {
        let variable = self.variables.entry(key(name)).or_default();
        if appends {
            variable.values.pop();
        }
        if std::mem::take(&mut variable.was_run) {
            variable.values.clear();
        }
        if variable.values.len() == MAX_ALTERNATIVES {
            variable.values = vec![HOLE.into()];
        }
        variable.values.push(value);
    }

    pub fn forget(&mut self, name: &Token) {
        self.set(name, HOLE.into(), false);
    }

    fn assemble(&mut self, expression: Tokens, depth: usize, text: &mut String) {
        let is_joint = |at: &usize| matches!(expression[*at].text, "||" | "+") && expression[*at].is_bare();
        let mut start = 0;
        for end in expression.outer().filter(is_joint).chain([expression.len()]) {
            self.assemble_part(&expression[start..end], depth, text);
            start = end + 1;
        }
    }

    fn assemble_part(&mut self, part: Tokens, depth: usize, text: &mut String) {
        let call = part.past("<word>").group().filter(|(_, rest)| rest.is_empty() && depth < MAX_CALL_DEPTH);
        match (part, call) {
            ([], _) => {}
            _ if part.iter().all(Token::is_string) => {
                for string in part.iter() {
                    text.push_str(&string.value());
                }
            }
            ([name], _) => {
                let known = self.variables.get(&key(name)).and_then(|variable| variable.values.last());
                let value = known.filter(|value| value.len() <= self.budget).map_or(HOLE, String::as_str);
                self.budget = self.budget.saturating_sub(value.len());
                text.push_str(value);
            }
            ([name, ..], Some(_)) if name.is("CHAR|NCHAR|CHR") => text.push(' '),
            ([name, ..], Some((arguments, _))) if name.is("(|CONCAT") => {
                for argument in arguments.items() {
                    self.assemble(argument, depth + 1, text);
                }
            }
            ([name, ..], Some((arguments, _))) if name.is("FORMAT") => {
                let mut format = String::new();
                self.assemble(arguments.cut(",").0, depth + 1, &mut format);
                text.push_str(&format.replace('%', HOLE));
            }
            _ => text.push_str(HOLE),
        }
    }

    /// Each text that the expression may stand for.
    fn run(&mut self, expression: Tokens) -> Vec<String> {
        if let [name] = expression
            && !name.is_string()
            && let Some(variable) = self.variables.get_mut(&key(name))
        {
            variable.was_run = true;
            let size = variable.values.iter().map(String::len).sum();
            let Some(budget) = self.budget.checked_sub(size) else { return vec![HOLE.into()] };
            self.budget = budget;
            return variable.values.clone();
        }
        let mut text = String::new();
        self.assemble(expression, 0, &mut text);
        vec![text]
    }
}

impl<'a> Reader<'a, '_> {
    pub(super) fn assign(&mut self, name: &Token, value: Tokens) {
        let mut text = String::new();
        if !value.opens("NULL <end>") {
            self.strings.assemble(value, 0, &mut text);
        }
        self.strings.set(name, text, value.first().is_some_and(|first| first.is_name() && key(first) == key(name)));
    }

    /// `x := value`, `@x = value` or `@x += value`; anything else is ignored.
    pub(super) fn assignment(&mut self, tokens: Tokens) {
        if let Some(value) = tokens.after("<word> +=") {
            let mut sum = tokens[..1].to_vec();
            sum.push(Token::made("+", &tokens[0]));
            sum.extend_from_slice(value);
            self.assign(&tokens[0], &sum);
        } else if let Some(value) = tokens.after("<word> =|:=").or(tokens.after("<word> <word> ()? :=")) {
            self.assign(&tokens[0], value);
        }
    }

    /// EXEC or EXECUTE of a text, a prepared statement or a procedure.
    pub(super) fn execute(&mut self, tokens: Tokens<'_, 'a>) -> Outcome {
        let rest = &tokens[1..];
        if let Some(sql) = rest.after("IMMEDIATE") {
            return self.dynamic(sql);
        }
        let call = rest.past("<word> =");
        let arguments = call.past("<name>");
        if let Some(sql) = executesql_text(call) {
            return self.dynamic(sql);
        }
        if call.until(arguments).last().is_some_and(|name| name.text.eq_ignore_ascii_case("sp_rename")) {
            return self.sp_rename(arguments);
        }
        if let Some((sql, _)) = rest.group() {
            return self.dynamic(sql.cut(",").0);
        }
        let runs_text = !self.syntax.has_batches() && (self.inherited_blocks > 0 || rest.opens("<string>"));
        if runs_text { self.dynamic(rest) } else { self.reads(rest) }
    }

    /// The text that an EXEC runs on this server, if it is known and is one SELECT.
    pub(super) fn executed_query(&mut self, tokens: Tokens<'_, 'a>) -> Option<String> {
        let rest = tokens.after("EXEC|EXECUTE")?;
        let in_brackets = rest.group().filter(|(_, after)| after.is_empty()).map(|(sql, _)| sql);
        let [text] = <[String; 1]>::try_from(self.strings.run(in_brackets.or(executesql_text(rest))?)).ok()?;
        let mut lexer = Lexer::new(&text, self.syntax, 1);
        let query = lexer.chunk(false).0;
        let is_one = query.opens("SELECT") && statement_length(query, self.syntax, false) == query.len();
        (is_one && lexer.chunk(false).0.is_empty() && !text.contains(HOLE)).then(|| text.clone())
    }

    pub(super) fn dynamic(&mut self, tokens: Tokens<'_, 'a>) -> Outcome {
        let expression = tokens.cut("INTO|USING|BULK|RETURNING").0;
        let line = expression.first().map_or(self.line, |first| first.line);
        for text in self.strings.run(expression) {
            if !text.contains(HOLE) {
                self.read_string(&text, line, false, None)?;
                continue;
            }
            let mut moves_data = false;
            let mut watch = |unit: Unit<'_>| moves_data |= may_move_data(unit.body);
            self.read_string(&text, line, false, Some(&mut watch))?;
            if moves_data {
                return Err("dynamic SQL is built from values that are known only when it runs".into());
            }
        }
        Ok(())
    }
}

/// The first argument of a call of `sp_executesql`.
fn executesql_text<'t, 'a>(call: Tokens<'t, 'a>) -> Option<Tokens<'t, 'a>> {
    let arguments = call.past("<name>");
    call.until(arguments).last().filter(|name| name.text.eq_ignore_ascii_case("sp_executesql"))?;
    Some(arguments.past("<word> =").cut(",").0)
}

fn may_move_data(body: &Body) -> bool {
    match body {
        Body::Statement(_) | Body::Read(_) | Body::Copy(_) | Body::NotUnderstood(_) => true,
        Body::Define(_) | Body::Rename { .. } | Body::Swap(..) => true,
        Body::Alter { .. } | Body::Drop(_) | Body::Truncate(_) | Body::Use { .. } | Body::UseDatabase(_) => false,
        Body::Undrop(_) | Body::Transaction(_) | Body::Variables(_) | Body::BeginRoutine | Body::EndRoutine => false,
    }
}
