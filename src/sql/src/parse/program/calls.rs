//! Calls of procedures, and dynamic SQL in all its spellings.

use super::simple::{assign, into_targets};
use super::{Action, Argument, Call, Code, Dynamic, Parser, Source, target};
use crate::dialect::syntax::Syntax;
use crate::parse::pattern::{Run, Tokens};
use crate::parse::statement::is_known_statement;
use crate::parse::token::{Kind, Token, source_of};

impl<'a> Parser<'a> {
    pub(super) fn invocation(&self, tokens: Tokens<'_, 'a>) -> Option<Action<'a>> {
        if let Some(text) = tokens.after("PREPARE <word> ()? AS|FROM") {
            let text = match tokens.until(text).last()?.is("AS") {
                true => vec![Token { kind: Kind::RawString, text: source_of(text, self.source)?, ..text[0] }],
                false => text.to_vec(),
            };
            return Some(Action::Prepare(tokens[1], dynamic(&text)));
        }
        // Flink's `EXECUTE INSERT …`
        if let Some(statement) = tokens.after("EXECUTE").filter(|rest| rest.opens("INSERT|SELECT <any>")) {
            return Some(Action::Sql(statement.to_vec()));
        }
        if tokens.opens("EXEC|EXECUTE|CALL") {
            return execute(tokens, self.syntax);
        }
        let is_call = match self.syntax.has_batches() {
            true => {
                tokens.opens("<name> <end>|<string>|<number>")
                    || tokens.past("<name>").first().is_some_and(Token::is_variable)
            }
            false => {
                self.in_routine && tokens.opens("<name> ()? .? <word>? ()? <end>") && !tokens.opens("<word> <word>")
            }
        };
        (is_call && !is_known_statement(tokens)).then(|| call(tokens, self.syntax))?
    }
}

/// EXEC, EXECUTE or CALL. None where it is plain SQL.
pub fn execute<'a>(tokens: Tokens<'_, 'a>, syntax: &Syntax) -> Option<Action<'a>> {
    let rest = &tokens[1..];
    if rest.opens("AS|TASK|ALERT <any>") {
        return None;
    }
    if tokens.opens("CALL") {
        let (invoked, names) = rest.cut("INTO");
        return Some(with_targets(call(invoked, syntax)?, names, tokens[0].line));
    }
    if let Some(file) = rest.after("IMMEDIATE FROM") {
        let message = format!("the file {} is run, and is not read", lineage_model::quoted(file.first()?.text));
        return Some(Action::Gap(crate::NOT_FOLLOWED, message));
    }
    if syntax.has_batches() {
        return match rest.group() {
            Some((list, _)) => {
                let (text, values) = list.cut(",");
                Some(Action::Execute(Dynamic { arguments: arguments(values), ..dynamic(text) }))
            }
            None => call(rest.past("<word> =").cut("WITH RESULT|RECOMPILE").0, syntax),
        };
    }
    if syntax.executes_procedures && !rest.opens("IMMEDIATE") {
        return match rest.around(":=") {
            Some((name, value)) => Some(assign(vec![target(name)?], Source::Expression(value.to_vec()))),
            None => call(rest, syntax),
        };
    }
    let rest = rest.past("IMMEDIATE");
    Some(with_targets(Action::Execute(dynamic(rest)), rest.cut("INTO").1, tokens[0].line))
}

/// `into` is empty, or starts with INTO.
fn with_targets<'a>(action: Action<'a>, into: Tokens<'_, 'a>, line: u32) -> Action<'a> {
    match into.after("INTO") {
        Some(names) => assign(into_targets(names).0, Source::Results(Box::new(action.at(line)))),
        None => action,
    }
}

/// `text [INTO …] [USING …]`
pub fn dynamic<'a>(tokens: Tokens<'_, 'a>) -> Dynamic<'a> {
    let values = tokens.cut("USING").1.past("USING").cut("INTO|RETURNING|RETURN|BULK").0;
    let values = values.group().filter(|(_, rest)| rest.is_empty()).map_or(values, |(inside, _)| inside);
    let text = tokens.cut("INTO|USING|BULK|RETURNING|RETURN").0.to_vec();
    Dynamic { text, parameters: Code::new(), arguments: arguments(values) }
}

/// A procedure's name and arguments. Those of the system that run text are dynamic SQL.
fn call<'a>(tokens: Tokens<'_, 'a>, syntax: &Syntax) -> Option<Action<'a>> {
    let (name, rest) = tokens.idents()?;
    let list = if syntax.has_batches() { rest } else { rest.group().unwrap_or_default().0 };
    let mut all = arguments(list);
    // The places of the text, of its parameters' declarations, and of the first value.
    let (text, parameters, values) = match name.last()?.value.to_ascii_lowercase().as_str() {
        "sp_rename" => return None,
        "sp_executesql" => (0, Some(1), 2),
        "sp_prepexec" => (2, Some(1), 3),
        "sp_prepare" => (2, Some(1), all.len()),
        "sp_execute" => (0, None, 1),
        "sp_cursoropen" => (1, Some(5), 6),
        "sp_cursorprepexec" => (3, Some(2), 7),
        "sp_sqlexec" | "sysexecsql" | "exec_ddl_statement" => (0, None, all.len()),
        "dblink_exec" | "sp_execute_remote" => (1, None, all.len()),
        _ => return Some(Action::Call(Call { name, arguments: all })),
    };
    let value = |at: usize| all.get(at).map(|argument| argument.value.clone()).unwrap_or_default();
    let (text, parameters, handle) = (value(text), parameters.map(value).unwrap_or_default(), value(0));
    let dynamic = Dynamic { text, parameters, arguments: all.split_off(values.min(all.len())) };
    Some(match handle.first().filter(|_| name.last().is_some_and(|it| it.value.eq_ignore_ascii_case("sp_prepare"))) {
        Some(handle) => Action::Prepare(*handle, dynamic),
        None => Action::Execute(dynamic),
    })
}

/// `a`, `p => a`, `@p = a OUTPUT`, `OUT a`, `a AS p`
pub fn arguments<'a>(list: Tokens<'_, 'a>) -> Vec<Argument<'a>> {
    let argument = |item: Tokens<'_, 'a>| {
        let is_named = item.opens("<word> =>|:=") || (item.opens("<word> =") && item[0].is_variable());
        let (mut name, mut value) = if is_named { (Some(item[0].ident()), &item[2..]) } else { (None, item) };
        if let [before @ .., word, alias] = value
            && word.is("AS")
        {
            (name, value) = (Some(alias.ident()), before);
        }
        let is_output = value.len() > 1 && value.find("OUT|OUTPUT").is_some();
        let value = if value.len() > 1 { value.past("IN? OUT?").cut("OUT|OUTPUT <end>").0 } else { value };
        Argument { name, value: value.to_vec(), is_output }
    };
    list.items().map(argument).collect()
}
