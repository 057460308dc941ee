//! Calls of procedures, and dynamic SQL in all its spellings.

use sqlparser::ast::Ident;

use super::simple::{assign, into_targets};
use super::{Action, Argument, Call, Code, Dynamic, Parser, Source, target};
use crate::dialect::syntax::Syntax;
use crate::parse::pattern::{Run, Tokens};
use crate::parse::statement::is_known_statement;
use crate::parse::token::{Kind, Token, source_of};

/// The variable for what a T-SQL procedure gives to RETURN, which is no row of its results.
pub const STATUS: &str = "@@RETURN_STATUS";

impl<'a> Parser<'a> {
    pub(super) fn invocation(&self, tokens: Tokens<'_, 'a>) -> Option<Action<'a>> {
        if let Some(text) = tokens.after("PREPARE <word> ()? AS|FROM") {
            let text = match tokens.until(text).last()?.is("AS")
                || text.opens("SELECT|WITH|INSERT|UPDATE|DELETE|MERGE|CREATE <any>")
            {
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
            Some((list, options)) => {
                let (text, values) = list.cut(",");
                let server = options.around("AT DATA_SOURCE?").and_then(|(_, name)| name.first()).map(Token::ident);
                Some(Action::Execute(Dynamic { database: server, arguments: arguments(values), ..dynamic(text) }))
            }
            None if rest.opens("<word> =") => {
                let status = vec![Token::made(STATUS, &rest[0])];
                let steps = [
                    assign(vec![target(&status)?], Source::Expression(Code::new())),
                    call(rest[2..].cut("WITH RESULT|RECOMPILE").0, syntax)?,
                    assign(vec![target(&rest[..1])?], Source::Expression(status)),
                ];
                Some(Action::sequence(steps.map(|action| action.at(rest[0].line)).into()))
            }
            None => call(rest.cut("WITH RESULT|RECOMPILE").0, syntax),
        };
    }
    if syntax.executes_procedures && !rest.opens("IMMEDIATE") {
        return match rest.around(":=") {
            Some((name, value)) => Some(assign(vec![target(name)?], Source::Expression(value.to_vec()))),
            None => call(rest, syntax),
        };
    }
    let rest = rest.past("IMMEDIATE");
    // The targets of RETURNING are the last binds of the text.
    if let Some((_, names)) = rest.around("RETURNING|RETURN BULK? COLLECT? INTO") {
        let mut dynamic = dynamic(rest);
        dynamic.arguments.extend(arguments(names).into_iter().map(|argument| Argument { is_output: true, ..argument }));
        return Some(Action::Execute(dynamic));
    }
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
    Dynamic { text, arguments: arguments(values), ..Dynamic::default() }
}

/// A procedure of the system that runs text.
struct Runner {
    name: &'static str,
    /// The place and the name of the argument with the text.
    text: (usize, &'static str),
    /// The place of the declarations of its parameters.
    declarations: Option<usize>,
    /// The place of their first value.
    values: usize,
}

const fn runner(name: &'static str, text: (usize, &'static str), declarations: Option<usize>, values: usize) -> Runner {
    Runner { name, text, declarations, values }
}

const NONE: usize = usize::MAX;

const RUNNERS: [Runner; 18] = [
    runner("sp_executesql", (0, "@stmt"), Some(1), 2),
    runner("sp_prepexec", (2, "@stmt"), Some(1), 3),
    runner("sp_prepare", (2, "@stmt"), Some(1), NONE),
    runner("sp_execute", (0, "@handle"), None, 1),
    runner("sp_cursoropen", (1, "@stmt"), Some(5), 6),
    runner("sp_cursorprepexec", (3, "@stmt"), Some(2), 7),
    runner("sp_cursorprepare", (2, "@stmt"), Some(1), NONE),
    runner("sp_cursorexecute", (0, "@handle"), None, 5),
    runner("sp_sqlexec", (0, "@p1"), None, NONE),
    runner("sp_execute_remote", (1, "@stmt"), None, NONE),
    runner("sp_add_jobstep", (5, "@command"), None, NONE),
    runner("sys.execute_prepared_stmt", (0, ""), None, NONE),
    runner("dbms_scheduler.create_program", (2, "program_action"), None, NONE),
    runner("sysexecsql", (0, ""), None, NONE),
    runner("dbms_utility.exec_ddl_statement", (0, "parse_string"), None, NONE),
    runner("dbms_job.submit", (1, "what"), None, NONE),
    runner("dbms_scheduler.create_job", (2, "job_action"), None, NONE),
    runner("dbms_parallel_execute.run_task", (1, "sql_stmt"), None, NONE),
];

/// A procedure's name and arguments. Those of the system that run text are dynamic SQL.
fn call<'a>(tokens: Tokens<'_, 'a>, syntax: &Syntax) -> Option<Action<'a>> {
    let (name, rest) = tokens.idents()?;
    let list = if syntax.has_batches() { rest } else { rest.group().unwrap_or_default().0 };
    if name.last()?.value.eq_ignore_ascii_case("sp_rename") {
        return None;
    }
    let call = Call { name, arguments: arguments(list) };
    Some(text_run_by(&call).unwrap_or(Action::Call(call)))
}

/// What a call does, if it is of a system procedure that runs text.
pub fn text_run_by<'a>(call: &Call<'a>) -> Option<Action<'a>> {
    let runner = RUNNERS.iter().find(|runner| call.is_of(runner.name))?;
    let mut action = runner.action(&call.arguments)?;
    if let (Action::Execute(dynamic), [database, _, _], "sp_executesql") = (&mut action, &call.name[..], runner.name) {
        dynamic.database = Some(database.clone());
    }
    Some(action)
}

impl Runner {
    /// None for a job that runs something other than SQL.
    fn action<'a>(&self, all: &[Argument<'a>]) -> Option<Action<'a>> {
        let named = |names: &[&str]| {
            let is_meant = |name: &Ident| names.iter().any(|known| known.eq_ignore_ascii_case(&name.value));
            all.iter().position(|argument| argument.name.as_ref().is_some_and(is_meant))
        };
        let kind = named(&["@subsystem", "job_type", "program_type"]).or(self.text.1.ends_with("_action").then_some(1));
        let kind = kind.and_then(|at| all.get(at)?.value.first()).map(|kind| kind.text.to_ascii_uppercase());
        if kind.is_some_and(|kind| !["TSQL", "PLSQL_BLOCK"].contains(&kind.as_str())) {
            return None;
        }
        let text = named(&[self.text.1, "@statement"]).unwrap_or(self.text.0);
        let declarations = self.declarations.map(|at| named(&["@params"]).unwrap_or(at));
        let value = |at: usize| all.get(at).map(|argument| argument.value.clone());
        let dynamic = Dynamic {
            text: value(text)?,
            parameters: declarations.and_then(value).unwrap_or_default(),
            arguments: all.iter().skip(self.values).cloned().collect(),
            database: None,
        };
        Some(match all[0].value.first().filter(|_| self.name.ends_with("prepare")) {
            Some(handle) => Action::Prepare(*handle, dynamic),
            None => Action::Execute(dynamic),
        })
    }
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
