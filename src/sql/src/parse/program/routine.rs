//! Definitions of procedures, functions, macros and packages, and whatever else holds statements.

use std::rc::Rc;

use lineage_model::quoted;
use sqlparser::ast::Ident;

use super::simple::source;
use super::{Action, Block, Parameter, Parser, Routine, RoutineKind, Source, Step, nothing};
use crate::NOT_FOLLOWED;
use crate::dialect::syntax::Client;
use crate::parse::columns::typed_items;
use crate::parse::define::object_kind;
use crate::parse::pattern::{Run, Tokens, build};
use crate::parse::token::{Kind, Token};

/// What a body can start with, where no word announces it.
pub const BODY: &str =
    "BEGIN|DECLARE|SELECT|INSERT|UPDATE|DELETE|MERGE|REPLACE|IF|CALL|WHILE|REPEAT|LOOP|CASE|TRUNCATE";

/// No T-SQL routine can hold one of these, so a GO is missing before it.
const NEXT_DEFINITION: &str = "CREATE OR? ALTER? PROC|PROCEDURE|FUNCTION|TRIGGER|VIEW";

impl<'a> Parser<'a> {
    /// A CREATE or ALTER of what holds statements.
    pub(super) fn definition(&mut self) -> Option<Action<'a>> {
        let chunk = self.chunk.clone();
        let tokens = &chunk[self.at..];
        let first = tokens[0];
        // As the database lists a routine's source.
        if self.syntax.client == Client::SqlPlus && self.accept("PROCEDURE|FUNCTION") {
            let kind = if first.is("FUNCTION") { RoutineKind::Function } else { RoutineKind::Procedure };
            return Some(self.routine(kind, Token::made("CREATE", &first), false));
        }
        // Snowflake's `WITH p AS PROCEDURE () … CALL p()`
        if let Some(rest) = tokens.after("WITH <word> AS PROCEDURE") {
            self.chunk = [&tokens[1..2], rest].concat().into();
            self.at = 0;
            return Some(self.routine(RoutineKind::Procedure, Token::made("CREATE", &first), true));
        }
        if let Some(at) = tokens.find("WITH FUNCTION|PROCEDURE <word> (|IS|AS|RETURN") {
            return Some(self.with_inline_routines(&tokens[..=at]));
        }
        if !first.is("CREATE|REPLACE|ALTER") || tokens.opens("REPLACE INTO") {
            return None;
        }
        if tokens.opens("CREATE OR? REPLACE? AND? COMPILE|RESOLVE? JAVA") {
            while self.fill() {
                self.skip_to(&[]);
            }
            return Some(nothing());
        }
        let at = object_kind(tokens).filter(|at| !tokens[at.saturating_sub(1)].is("PARTITION"))?;
        let (kind, rest) = (&tokens[at], &tokens[at + 1..]);
        if kind.is("TABLE|VIEW") && !rest.opens("FUNCTION <name> (") {
            return None;
        }
        let rest = rest.past("FUNCTION").past("IF NOT EXISTS");
        if kind.is("PROCEDURE|FUNCTION|PACKAGE|TYPE") && rest.past("BODY").opens("<name> WRAPPED") {
            while self.fill() {
                self.skip_to(&[]);
            }
            return Some(Action::Gap(NOT_FOLLOWED, "wrapped code cannot be read".into()));
        }
        let may_define = !first.is("ALTER") || self.syntax.has_batches();
        if kind.is("PROCEDURE|PROC|FUNCTION|MACRO|TABLE") && may_define {
            let is_procedure = kind.is("PROCEDURE|PROC") || (kind.is("MACRO") && self.syntax.executes_procedures);
            let kind = if is_procedure { RoutineKind::Procedure } else { RoutineKind::Function };
            self.skip_to(rest);
            return Some(self.routine(kind, first, tokens[..at].find("TEMP|TEMPORARY").is_some()));
        }
        if kind.is("TRIGGER|RULE") && may_define {
            return self.trigger(rest, first, kind.is("RULE"));
        }
        if kind.is("PACKAGE") || (kind.is("TYPE") && rest.opens("BODY")) {
            let (name, header) = rest.past("BODY").idents()?;
            self.skip_to(body_after(header, "AS|IS")?);
            let Action::Block(Block { body, .. }) = self.declared_block() else { return None };
            return Some(self.defined(Routine { body, ..self.blank_routine(RoutineKind::Package, name, first) }));
        }
        // What runs on a schedule.
        let (condition, body) = match kind {
            _ if kind.is("TASK|PIPE") => (&rest[..0], body_after(rest, "AS")?),
            _ if kind.is("EVENT") && !self.syntax.has_batches() => (&rest[..0], body_after(rest, "DO")?),
            _ if kind.is("ALERT") => rest.around("IF")?.1.around("THEN")?,
            _ => return None,
        };
        self.skip_to(body);
        Some(Action::If(super::If { arms: vec![(condition.to_vec(), self.single())], otherwise: Vec::new() }))
    }

    /// Oracle's and Trino's `WITH FUNCTION f … SELECT`. `head` is the statement up to that WITH.
    fn with_inline_routines(&mut self, head: Tokens<'_, 'a>) -> Action<'a> {
        self.skip(head.len());
        let line = head[0].line;
        let mut steps = Vec::new();
        while self.sees("FUNCTION|PROCEDURE") {
            let chunk = self.chunk.clone();
            let (word, rest) = (chunk[self.at], &chunk[self.at + 1..]);
            let kind = if word.is("FUNCTION") { RoutineKind::Function } else { RoutineKind::Procedure };
            // A body that is one RETURN ends at a comma or at the query.
            let returned = rest.find("RETURN").filter(|_| !self.has_sections && rest.find("BEGIN").is_none());
            let (own, later) =
                rest.split_at(returned.map_or(rest.len(), |at| at + rest[at..].cut(",|SELECT|WITH").0.len()));
            (self.chunk, self.at) = (own.into(), 0);
            steps.extend(self.nested(|this| this.routine(kind, word, true)));
            if returned.is_some() {
                (self.chunk, self.at) = (later.into(), 0);
            }
            self.accept(",");
        }
        if self.fill() {
            let has_with = self.rest().opens("WITH") || self.rest().is_query();
            let query = self.take_statement();
            steps.push(Action::Sql([&head[..head.len() - usize::from(has_with)], &query].concat()).at(line));
        }
        Action::Block(Block { is_scope: true, body: steps, ..Block::default() })
    }

    pub(super) fn blank_routine(&self, kind: RoutineKind, name: Vec<Ident>, first: Token) -> Routine<'a> {
        Routine {
            kind,
            name,
            line: first.line,
            place: first.start..first.start,
            sources: (self.source, self.source),
            is_temporary: false,
            is_local: !first.is("CREATE|REPLACE|ALTER|DO"),
            parameters: Vec::new(),
            result: Vec::new(),
            trigger: None,
            body: Vec::new(),
        }
    }

    /// Once all of it is taken.
    pub(super) fn defined(&self, mut routine: Routine<'a>) -> Action<'a> {
        routine.place.end = self.end.max(routine.place.start);
        Action::Define(Rc::new(routine))
    }

    /// From its name on. `first` is the first word of the definition.
    pub(super) fn routine(&mut self, kind: RoutineKind, first: Token, is_temporary: bool) -> Action<'a> {
        let chunk = self.chunk.clone();
        let Some((name, rest)) = chunk[self.at..].idents() else { return nothing() };
        let is_temporary = is_temporary || name.iter().any(|part| part.value.starts_with('#'));
        let mut routine = Routine { is_temporary, ..self.blank_routine(kind, name, first) };
        // ClickHouse's `AS (a, b) -> a + b`
        if let Some((names, value)) =
            rest.after("AS").filter(|it| it.opens("()|<word> ->")).and_then(|it| it.around("->"))
        {
            routine.parameters = parameters(names.group().map_or(names, |(names, _)| names));
            routine.body = self.result_expression(value);
            return self.defined(routine);
        }
        let (list, rest) = rest.group().unwrap_or((&[], rest));
        // Hive's macro has no word before its value.
        if self.syntax.bare_macros && !list.is_empty() {
            routine.parameters = parameters(list);
            routine.body = self.result_expression(rest);
            return self.defined(routine);
        }
        let (header, body) = self.split_header(rest);
        let unbracketed = header.cut("WITH|RETURNS|FOR").0;
        let unbracketed =
            &unbracketed[..unbracketed.len() - usize::from(unbracketed.last().is_some_and(|it| it.is("AS")))];
        routine.parameters = parameters(if list.is_empty() && self.syntax.has_batches() { unbracketed } else { list });
        routine.result = header.around("RETURNS|RETURN").map(|(_, result)| result.to_vec()).unwrap_or_default();
        self.skip_to(body);
        let was_in_routine = std::mem::replace(&mut self.in_routine, true);
        self.returns_status = self.syntax.has_batches() && kind == RoutineKind::Procedure;
        let has_body = self.body(&mut routine, header, body);
        self.returns_status = false;
        self.in_routine = was_in_routine;
        let options = [header, body.after("<string>").unwrap_or_default()];
        if let Some(path) =
            options.iter().find_map(|options| options.find("SET search_path TO|=").map(|at| &options[at..]))
        {
            routine.body.insert(0, Action::Sql(path.cut("AS|LANGUAGE|SECURITY").0.to_vec()).at(first.line));
        }
        if header.find("SQL_MACRO").is_some() {
            let message = "the text that a SQL macro returns is not followed".into();
            routine.body.insert(0, Action::Gap(NOT_FOLLOWED, message).at(first.line));
        }
        let has_outputs = self.syntax.declares_loop_rows && routine.parameters.iter().any(|it| it.is_output);
        if kind == RoutineKind::Function || has_outputs {
            return_last_result(&mut routine.body);
        }
        if has_body { self.defined(routine) } else { nothing() }
    }

    /// False for a declaration that only announces the routine.
    fn body(&mut self, routine: &mut Routine<'a>, header: Tokens<'_, 'a>, body: Tokens<'_, 'a>) -> bool {
        let is_function = routine.kind == RoutineKind::Function;
        let follows_as = header.last().is_some_and(|last| last.is("AS|IS"));
        let language = [header, body.cut("BEGIN").0].into_iter().find_map(|it| it.around("LANGUAGE")?.1.first());
        let other_language =
            language.filter(|it| !["sql", "plpgsql"].iter().any(|sql| sql.eq_ignore_ascii_case(it.text)));
        if body.opens("<string>") {
            let options =
                body[1..].iter().take_while(|it| !(it.is("CALL") || (it.starts_line && it.is("CREATE|SELECT"))));
            self.skip(1 + options.count());
            match other_language {
                // A function can seldom reach tables from another language.
                Some(language) if !is_function || language.text.to_ascii_lowercase().starts_with("pl") => {
                    routine.body = unread(language, body[0].text);
                }
                Some(_) => routine.body = vec![self.made_of_arguments(routine, &body[0])],
                // `AS 'com.example.Parse'` names a class.
                None if language.is_none() && self.syntax.functions_are_classes => return false,
                None => {
                    let mut inner = self.within_string(&body[0]);
                    routine.sources.1 = inner.source;
                    let is_value = is_function && inner.fill() && !inner.rest().opens(STATEMENTS);
                    let chunk = inner.chunk.clone();
                    routine.body = if is_value { inner.result_expression(&chunk) } else { inner.all() };
                }
            }
        } else if body.opens("<end>|LANGUAGE|EXTERNAL") && !self.syntax.has_batches() || body.opens("EXTERNAL NAME") {
            self.skip_to(&[]);
            let named = other_language.or(body.first()).filter(|_| !is_function);
            routine.body = named.map(|language| unread(language, "sql")).unwrap_or_default();
            return named.is_some();
        } else if self.syntax.has_batches() {
            routine.body = self.steps(NEXT_DEFINITION);
        } else if !is_function && follows_as && body.opens("(") {
            routine.body = self.bracketed();
        } else if follows_as
            && (self.has_sections || header.last().is_some_and(|last| last.is("IS")))
            && !body.opens("(|SELECT|DECLARE")
        {
            routine.body = vec![self.declared_block().at(routine.line)];
        } else if is_function && follows_as && !body.opens("BEGIN|RETURN|DECLARE") {
            routine.body = self.result_expression(body.cut("OPTIONS").0.past("TABLE"));
        } else {
            routine.body = self.single();
        }
        true
    }

    /// What a function in another language returns.
    fn made_of_arguments(&self, routine: &Routine<'a>, near: &Token<'a>) -> Step<'a> {
        let name = |parameter: &Parameter| Token {
            kind: Kind::Quoted(b'"'),
            text: self.arena.alloc_str(&parameter.name.value),
            ..*near
        };
        let arguments: Vec<_> = routine.parameters.iter().flat_map(|it| build(", $0", &[&[name(it)]])).collect();
        Action::Yield(Some(Source::Expression(build("mixed ( 0 $0 )", &[&arguments])))).at(near.line)
    }

    /// The rest of the statement is the function's result.
    fn result_expression(&mut self, value: Tokens<'_, 'a>) -> Vec<Step<'a>> {
        self.skip_to(&[]);
        value.first().map(|first| Action::Yield(Some(source(value, self.syntax))).at(first.line)).into_iter().collect()
    }

    /// `(statement; statement)`
    pub(super) fn bracketed(&mut self) -> Vec<Step<'a>> {
        self.skip(1);
        let was_in_brackets = std::mem::replace(&mut self.in_brackets, true);
        let steps = self.steps(")");
        self.in_brackets = was_in_brackets;
        self.accept(")");
        steps
    }

    /// A routine's options, with any AS or IS that ends them, and its body.
    fn split_header<'t>(&self, tokens: Tokens<'t, 'a>) -> (Tokens<'t, 'a>, Tokens<'t, 'a>) {
        if self.syntax.has_batches() {
            let body = body_after(tokens, "AS").unwrap_or(tokens.cut("BEGIN|RETURN").1);
            return (tokens.until(body), body);
        }
        let options = tokens.cut(BODY).0;
        let announced = body_after(options, "AS|IS").filter(|body| !body.opens("NOT|NULL"));
        // In PL/SQL, RETURN gives the result's type.
        let returned = options.find("RETURN").filter(|_| self.syntax.client != Client::SqlPlus);
        let start = announced.map(|body| options.len() - body.len()).or(returned);
        let labelled = options.find("<word> :").or(options.find("SET").filter(|&at| {
            !options[at..].opens("SET <word> TO") && options[..at].last().is_none_or(|it| !it.is("CHARACTER"))
        }));
        tokens.split_at(start.or(labelled).unwrap_or(options.len()))
    }

    /// `DO $$ … $$`
    pub(super) fn anonymous_block(&mut self) -> Action<'a> {
        let tokens = self.take_statement();
        let Some(body) = tokens.iter().find(|token| token.is_string()) else { return nothing() };
        if let Some([language, ..]) = tokens.around("LANGUAGE").map(|it| it.1)
            && !language.text.eq_ignore_ascii_case("plpgsql")
        {
            return Action::sequence(unread(language, body.text));
        }
        let inner = self.within_string(body);
        let blank = self.blank_routine(RoutineKind::Procedure, Vec::new(), tokens[0]);
        Action::Define(Rc::new(Routine { sources: (self.source, inner.source), body: inner.all(), ..blank }))
    }
}

/// A body in a string that starts with none of these is an expression.
const STATEMENTS: &str = "SELECT|WITH|INSERT|UPDATE|DELETE|MERGE|VALUES|TABLE|CREATE|DROP|ALTER|TRUNCATE|REFRESH|CALL|SET|\
    BEGIN|DECLARE|<<|#|COPY|NOTIFY|ANALYZE|GRANT|LOCK";

/// A function in plain SQL returns what its last statement does.
fn return_last_result(body: &mut [Step]) {
    match body.last_mut().map(|last| &mut last.action) {
        Some(Action::Block(block)) => return_last_result(&mut block.body),
        Some(action) => {
            if let Action::Sql(tokens) = action
                && (tokens.is_query() || tokens.opens("VALUES|TABLE") || tokens.find("RETURNING").is_some())
            {
                *action = Action::Yield(Some(Source::Query(std::mem::take(tokens))));
            }
        }
        None => {}
    }
}

/// A body in another language, which is a gap if it may read or write a table.
fn unread<'a>(language: &Token, code: &str) -> Vec<Step<'a>> {
    const WORDS: [&str; 10] =
        ["select", "insert", "update", "delete", "merge", "table", "copy", "sql", "execute", "write"];
    let code = code.to_ascii_lowercase();
    let message = format!("a routine in {} is not read", quoted(language.text));
    let gap =
        WORDS.iter().any(|word| code.contains(word)).then(|| Action::Gap(NOT_FOLLOWED, message).at(language.line));
    gap.into_iter().collect()
}

/// What follows one of these words, other than the AS of `EXECUTE AS` or of a parameter.
pub fn body_after<'t, 'a>(tokens: Tokens<'t, 'a>, words: &str) -> Option<Tokens<'t, 'a>> {
    let is_other = |before: &Token| before.is("EXECUTE|EXEC") || before.is_variable();
    let mut places = tokens.outer().filter(|&at| tokens[at].is(words) && !tokens[at + 1..].opens("RESULT"));
    places.find(|&at| at == 0 || !is_other(&tokens[at - 1])).map(|at| &tokens[at + 1..])
}

/// `a int`, `OUT a int`, `a IN OUT NOCOPY number := 0`, `@a int = 0 OUTPUT`
pub fn parameters<'a>(list: Tokens<'_, 'a>) -> Vec<Parameter<'a>> {
    let parameter = |item: Tokens<'_, 'a>| {
        let (name, rest) = if item.len() > 1 { item.past("IN? OUT|INOUT|VARIADIC?") } else { item }.split_first()?;
        let (data_type, default) = rest.past("AS? IN? OUT|INOUT? NOCOPY?").cut("DEFAULT|:=|=");
        let is_output = item.find("OUT|INOUT|OUTPUT").is_some();
        Some(Parameter {
            name: name.ident(),
            data_type: data_type.to_vec(),
            default: default.get(1..).map(|value| value.cut("OUT|OUTPUT|READONLY").0.to_vec()),
            is_input: !is_output || name.is_variable() || item.find("IN|INOUT").is_some(),
            is_output,
            is_variadic: item.opens("VARIADIC <any>"),
        })
    };
    typed_items(list).into_iter().filter_map(parameter).collect()
}
