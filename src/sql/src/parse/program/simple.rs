//! Statements that hold no others: assignments, cursors and jumps. Whatever is none of these is plain SQL.

use sqlparser::keywords::Keyword;

use super::calls::{STATUS, dynamic, execute};
use super::{Action, Assignment, If, Jump, Parser, Source, Step, Target, nothing};
use crate::dialect::syntax::{Client, Syntax};
use crate::parse::define::object_kind;
use crate::parse::pattern::{Run, Tokens, build};
use crate::parse::token::{Kind, Token};

/// What follows these is evaluated, and moves no data.
const EVALUATING: &str = "ASSERT|DO|PRINT|RAISERROR";

impl<'a> Parser<'a> {
    pub(super) fn simple(&mut self) -> Action<'a> {
        if let Some(elements) = self.schema_elements() {
            return elements;
        }
        let tokens = self.take_statement();
        if tokens.last().is_some_and(|last| last.kind == Kind::Unclosed) {
            return Action::Sql(tokens);
        }
        if let [query @ .., last] = &tokens[..]
            && last.is("\\gset")
        {
            return Action::SetFromColumns(query.to_vec());
        }
        if self.syntax.pipes_statements && tokens.find("->>").is_some() {
            return Action::sequence(tokens.parts("->>").map(|it| Action::Sql(it.to_vec()).at(it[0].line)).collect());
        }
        let gap = self.substitution_gap(&tokens).map(|gap| gap.at(tokens[0].line));
        let action = self.with_client_files(&tokens).or_else(|| self.lowered(&tokens)).unwrap_or(Action::Sql(tokens));
        match gap {
            Some(gap) => Action::sequence(vec![action.at(gap.line), gap]),
            None => action,
        }
    }

    pub(super) fn lowered(&self, tokens: Tokens<'_, 'a>) -> Option<Action<'a>> {
        let (first, rest) = tokens.split_first()?;
        let after_target = past_target(tokens);
        let assigns = after_target.opens(":=") || (self.in_routine && after_target.opens("=") && !first.is("SET"));
        match first.keyword {
            _ if assigns && !first.is("SELECT|LET|SET") => self.assignment(tokens),
            Keyword::SELECT | Keyword::WITH => self.select(tokens).or_else(|| self.change(tokens)),
            Keyword::INSERT | Keyword::UPDATE | Keyword::DELETE | Keyword::MERGE => self.change(tokens),
            Keyword::CREATE if let Some(at) = tokens.find("AS EXECUTE <word> ()? WITH|<end>") => {
                let rows = execute(tokens[at + 1..].cut("WITH").0, self.syntax)?;
                Some(Action::InsertResults(tokens[..=at].to_vec(), Box::new(rows.at(first.line))))
            }
            Keyword::CREATE => self.create_type(tokens),
            Keyword::DROP => drop_routine(rest),
            Keyword::SET => self.set(rest),
            Keyword::DECLARE => Some(self.declare(rest)),
            _ if first.is("LET") => Some(self.declare(rest)),
            _ => self.cursor(tokens).or_else(|| self.jump(tokens)).or_else(|| self.evaluation(tokens)),
        }
    }

    /// `x := value`, `@x += value`, `(a, b) = (SELECT …)`
    fn assignment(&self, tokens: Tokens<'_, 'a>) -> Option<Action<'a>> {
        let (names, value) = tokens.split_at(tokens.len() - past_target(tokens).len());
        if let Some((names, value)) = tokens.group() {
            let value = value.after("=")?;
            let list = value.group().filter(|(list, rest)| rest.is_empty() && !list.is_query());
            let query = list.map_or_else(|| value.to_vec(), |(list, _)| build("SELECT $0", &[list]));
            return Some(assign(targets(names), Source::Query(query)));
        }
        let source = match value.after("=|:=") {
            Some(value) if value.opens("CURSOR") => return Some(self.open(names, value.around("FOR")?.1)),
            Some(value) => source(value, self.syntax),
            None if value.opens("+=") => Source::Expression(build("$0 + $1", &[names, &value[1..]])),
            None => Source::Expression(build("$0 * $1", &[names, past_compound_operator(value)?])),
        };
        Some(assign(vec![target(names)?], source))
    }

    fn set(&self, tokens: Tokens<'_, 'a>) -> Option<Action<'a>> {
        const SETTINGS: &str =
            "SESSION|LOCAL|GLOBAL|search_path|SCHEMA|CATALOG|CURRENT|STATEMENT|@@dataset_id|@@dataset_project_id";
        if let Some(value) = tokens.after("CONTEXT_INFO") {
            let key = Token { kind: Kind::RawString, ..Token::made("", &tokens[0]) };
            return execute(&build("EXEC sp_set_session_context $0 , $1", &[&[key], value]), self.syntax);
        }
        // `SET @doc.modify('…')`
        if let Some(arguments) = tokens.after("<word> . modify|write").filter(|rest| rest.opens("() <end>")) {
            let value = build("$0 . query $1", &[&tokens[..1], arguments]);
            return Some(assign(vec![target(&tokens[..1])?], Source::Expression(value)));
        }
        if tokens.opens(SETTINGS) && !tokens.opens("<word> . <word> =") {
            // MySQL sets variables in the same list.
            let variables = tokens.items().filter(|item| item[0].is_variable() && !item[0].text.starts_with("@@"));
            let steps = variables.map(|item| Some(self.assignment(item)?.at(item[0].line))).collect::<Option<Vec<_>>>();
            let is_list = self.syntax.client == Client::Mysql && !tokens.opens("STATEMENT");
            return steps.filter(|steps| is_list && !steps.is_empty()).map(Action::sequence);
        }
        let list = if tokens.opens("<word> =") { tokens } else { tokens.past("VAR|VARIABLE") };
        let is_one = list.find("SELECT").is_some();
        let items: Vec<_> = if is_one { vec![list] } else { list.items().collect() };
        let steps = items.iter().map(|item| Some(self.assignment(item)?.at(item[0].line)));
        Some(Action::sequence(steps.collect::<Option<_>>()?))
    }

    /// A SELECT that fills variables.
    fn select(&self, tokens: Tokens<'_, 'a>) -> Option<Action<'a>> {
        let list =
            tokens[tokens.find("SELECT")? + 1..].past("ALL|DISTINCT?").past("TOP ()|<number> PERCENT? WITH? TIES?");
        if self.syntax.has_batches() && list.first().is_some_and(Token::is_variable) && assigned(list).is_some() {
            let (items, clauses) = list.cut("FROM|WHERE");
            let mut names = Vec::new();
            let mut values = Vec::new();
            for item in items.items() {
                names.push(target(&item[..1])?);
                let value = assigned(item)?;
                values.push(if item[1].is("=") { value.to_vec() } else { build("$0 + $1", &[&item[..1], value]) });
            }
            if clauses.is_empty() {
                let each = names.into_iter().zip(values).map(|(name, it)| assign(vec![name], Source::Expression(it)));
                return Some(Action::sequence(each.map(|action| action.at(tokens[0].line)).collect()));
            }
            let values = values.join(&Token::made(",", &list[0]));
            return Some(assign_found(names, Source::Query([tokens.until(list), &values, clauses].concat())));
        }
        let (before, names) = tokens.around("INTO")?;
        let makes_table = names.opens("TEMP|TEMPORARY|TABLE|UNLOGGED <word>")
            || names.first().is_some_and(|name| name.text.starts_with('#'))
            || (self.syntax.select_into_table && (!self.in_routine || self.syntax.has_batches()));
        let is_variable = names.first().is_some_and(Token::is_variable);
        if (makes_table && !is_variable) || names.opens("OUTFILE|DUMPFILE") || before.find("INSERT|MERGE").is_some() {
            return None;
        }
        let (targets, rest) = into_targets(names);
        let query = [before.cut("BULK COLLECT").0, rest].concat();
        let (list, from) = query.past("SELECT").cut("FROM");
        if query.opens("SELECT")
            && targets.len() == 1
            && (from.is_empty() || from.opens("FROM dual <end>"))
            && list.find(",|*|WHERE").is_none()
        {
            return Some(assign(targets, Source::Expression(list.to_vec())));
        }
        Some(assign_found(targets, Source::Query(query)))
    }

    /// A change that returns into variables, or whose rows are a procedure's or a record's.
    fn change(&self, tokens: Tokens<'_, 'a>) -> Option<Action<'a>> {
        if let Some((change, returned)) = tokens.around("RETURNING|RETURN")
            && let Some((list, names)) = returned.around("INTO")
        {
            let change = with_record_as_query(change).unwrap_or_else(|| change.to_vec());
            let query = build("$0 RETURNING $1", &[&change, list.cut("BULK COLLECT").0]);
            return Some(assign(into_targets(names).0, Source::Query(query)));
        }
        let (head, call) = tokens.cut("EXEC|EXECUTE");
        if tokens.opens("INSERT") && self.syntax.has_batches() && !call.is_empty() {
            return Some(Action::InsertResults(head.to_vec(), Box::new(execute(call, self.syntax)?.at(call[0].line))));
        }
        with_record_as_query(tokens).filter(|_| self.in_routine).map(Action::Sql)
    }

    fn cursor(&self, tokens: Tokens<'_, 'a>) -> Option<Action<'a>> {
        if let Some(rest) = tokens.after("OPEN GLOBAL?").filter(|rest| !rest.opens("MASTER|SYMMETRIC KEY")) {
            let (cursor, options) = rest.split_at(rest.len() - rest.after("<name>")?.len());
            return Some(match options.around("FOR") {
                Some((_, query)) => self.open(cursor, query),
                None if options.opens("USING ()") => {
                    open_with(cursor, Source::Elements([cursor, &options[1..]].concat()))
                }
                None => open_with(cursor, Source::Elements(rest.cut("USING").0.to_vec())),
            });
        }
        if let Some(rest) = tokens.after("FETCH") {
            let Some((from, names)) = rest.around("INTO") else { return Some(nothing()) };
            let cursor = from.cut("BULK COLLECT").0.last()?;
            return Some(assign_found(into_targets(names).0, Source::Fetch(*cursor)));
        }
        let items = tokens.after("GET STACKED|CURRENT? DIAGNOSTICS")?.items();
        let counts = items.filter_map(|item| item.around("=|:= ROW_COUNT")).filter_map(|(name, _)| target(name));
        let status = vec![Token::made("@@ROWCOUNT", &tokens[0])];
        Some(assign(counts.take(1).collect(), Source::Expression(status)))
    }

    /// `OPEN cursor FOR query`
    pub(super) fn open(&self, cursor: Tokens<'_, 'a>, query: Tokens<'_, 'a>) -> Action<'a> {
        open_with(cursor, self.rows(query))
    }

    /// What follows a cursor's FOR: a query, or text that gives one.
    pub(super) fn rows(&self, query: Tokens<'_, 'a>) -> Source<'a> {
        let query = query.cut("FOR UPDATE|READ").0;
        match source(query, self.syntax) {
            Source::Expression(text) if !text.is_empty() => {
                Source::Results(Box::new(Action::Execute(dynamic(&text)).at(text[0].line)))
            }
            other => other,
        }
    }

    fn jump(&self, tokens: Tokens<'_, 'a>) -> Option<Action<'a>> {
        let (first, rest) = tokens.split_first()?;
        let step = |action: Action<'a>| action.at(first.line);
        if let Some(value) = tokens.after("RETURN NEXT|QUERY").or(tokens.after("PIPE ROW")) {
            return Some(Action::Yield((!value.is_empty()).then(|| source(value, self.syntax))));
        }
        let (jump, value) = match first {
            _ if first.is("RETURN") && rest.is_empty() => (Jump::Return, None),
            _ if first.is("RETURN") && self.returns_status => {
                let status = target(&[Token::made(STATUS, first)])?;
                (Jump::Return, Some(assign(vec![status], Source::Expression(rest.to_vec()))))
            }
            _ if first.is("RETURN") => (Jump::Return, Some(Action::Yield(Some(source(rest, self.syntax))))),
            _ if first.is("RAISE") && rest.opens("NOTICE|INFO|LOG|DEBUG|WARNING") => return Some(discard(rest)),
            _ if first.is("RAISE|SIGNAL|RESIGNAL|THROW|RAISE_APPLICATION_ERROR") => (Jump::Raise, Some(discard(rest))),
            _ if first.is("EXIT|LEAVE|BREAK") => (Jump::Exit, None),
            _ if first.is("CONTINUE|ITERATE") => (Jump::Continue, None),
            _ if first.is("GOTO") => (Jump::Goto, None),
            _ => return None,
        };
        if matches!(jump, Jump::Return | Jump::Raise) {
            return Some(Action::sequence(value.into_iter().chain([Action::Jump(jump, None)]).map(step).collect()));
        }
        let (label, condition) = rest.cut("WHEN");
        let jump = Action::Jump(jump, label.first().filter(|label| label.is_name()).map(Token::ident));
        Some(match condition.after("WHEN") {
            Some(condition) => Action::If(If { arms: vec![(condition.to_vec(), vec![step(jump)])], otherwise: vec![] }),
            None => jump,
        })
    }

    fn evaluation(&self, tokens: Tokens<'_, 'a>) -> Option<Action<'a>> {
        if let Some(rest) = tokens.after("PERFORM") {
            return Some(Action::Discard(Source::Query(build("SELECT $0", &[rest]))));
        }
        if tokens.opens("NULL <end>") || tokens.opens("AWAIT <word> <end>") {
            return Some(nothing());
        }
        if let Some((statement, [])) = tokens.after("ASYNC").and_then(Run::group) {
            return Some(self.lowered(statement).unwrap_or_else(|| Action::Sql(statement.to_vec())));
        }
        tokens.after(EVALUATING).map(discard).or_else(|| self.invocation(tokens))
    }
}

/// The value in T-SQL's `@x = value`, `@x += value` and their like.
fn assigned<'t, 'a>(item: Tokens<'t, 'a>) -> Option<Tokens<'t, 'a>> {
    item.after("<word> =").or_else(|| past_compound_operator(item.after("<word>")?))
}

fn past_compound_operator<'t, 'a>(tokens: Tokens<'t, 'a>) -> Option<Tokens<'t, 'a>> {
    // A pattern cannot name the bar.
    let is_bar = tokens.first().is_some_and(|first| first.kind == Kind::Symbol && first.text == "|");
    tokens.after("+=|^=").or(tokens.after(if is_bar { "<any> =" } else { "-|*|/|%|& =" }))
}

pub fn assign<'a>(targets: Vec<Target<'a>>, source: Source<'a>) -> Action<'a> {
    Action::Assign(Assignment { targets, source, takes_rows: false, may_find_nothing: false })
}

fn assign_found<'a>(targets: Vec<Target<'a>>, source: Source<'a>) -> Action<'a> {
    let may_find_nothing = !matches!(&source, Source::Query(query) if always_gives_row(query));
    Action::Assign(Assignment { targets, source, takes_rows: false, may_find_nothing })
}

/// `SELECT max(a) FROM t` does, even of no rows.
fn always_gives_row(query: Tokens) -> bool {
    let (list, clauses) = query.past("SELECT").cut("FROM");
    (0..list.len()).any(|at| list[at..].opens("COUNT|COUNT_BIG|SUM|MIN|MAX|AVG ("))
        && !list.iter().any(|token| token.is("SELECT|OVER"))
        && clauses.find("GROUP|HAVING").is_none()
}

fn open_with<'a>(cursor: Tokens<'_, 'a>, source: Source<'a>) -> Action<'a> {
    Action::Assign(Assignment { targets: targets(cursor), source, takes_rows: true, may_find_nothing: false })
}

/// Only its subqueries matter.
fn discard<'a>(tokens: Tokens<'_, 'a>) -> Action<'a> {
    match tokens.iter().any(|token| token.keyword == Keyword::SELECT) {
        true => Action::Discard(Source::Expression(tokens.to_vec())),
        false => nothing(),
    }
}

/// A value as it follows `:=`, RETURN or a loop's IN.
pub fn source<'a>(tokens: Tokens<'_, 'a>, syntax: &Syntax) -> Source<'a> {
    let inside =
        tokens.past("TABLE|ASYNC").group().filter(|(_, rest)| rest.is_empty()).map_or(tokens, |(inside, _)| inside);
    let runs = inside.opens("EXECUTE|CALL <any>").then(|| execute(inside, syntax)).flatten();
    match runs {
        Some(action) => Source::Results(Box::new(Step { line: inside[0].line, action })),
        None if inside.opens("SELECT|INSERT|UPDATE|DELETE|MERGE|SHOW|FROM|VALUES <any>")
            && !inside.opens("INSERT (") =>
        {
            Source::Query(inside.to_vec())
        }
        None if inside.opens("WITH") && inside.is_query() => Source::Query(inside.to_vec()),
        None if tokens.opens("TABLE (") => Source::Elements(inside.to_vec()),
        None if inside.is_query() && inside.find("UNION|EXCEPT|INTERSECT|MINUS").is_some() => {
            Source::Query(inside.to_vec())
        }
        None => Source::Expression(tokens.to_vec()),
    }
}

/// What follows a variable with its fields and subscripts.
fn past_target<'t, 'a>(tokens: Tokens<'t, 'a>) -> Tokens<'t, 'a> {
    let start = tokens.after("<word>").or(tokens.first().filter(|it| it.kind == Kind::Parameter).map(|_| &tokens[1..]));
    let Some(mut rest) = start else { return tokens };
    while let Some(next) = rest.after(". <word>").or(rest.after("()").filter(|_| !rest.is_query())) {
        rest = next;
    }
    rest
}

/// None for tokens that are no variable.
pub fn target<'a>(tokens: Tokens<'_, 'a>) -> Option<Target<'a>> {
    if tokens.is_empty() || !past_target(tokens).is_empty() {
        return None;
    }
    let names = tokens.outer().filter(|&at| !matches!(tokens[at].kind, Kind::Period | Kind::Open));
    let index = tokens.find("(|[").and_then(|at| tokens[at..].group()).map(|(index, _)| index.to_vec());
    Some(Target { path: names.map(|at| tokens[at].ident()).collect(), index })
}

fn targets<'a>(list: Tokens<'_, 'a>) -> Vec<Target<'a>> {
    list.items().filter_map(target).collect()
}

/// The list after INTO, and what follows it.
pub fn into_targets<'t, 'a>(tokens: Tokens<'t, 'a>) -> (Vec<Target<'a>>, Tokens<'t, 'a>) {
    let list = tokens.past("STRICT");
    let mut rest = past_target(list);
    while let Some(next) = rest.after(",") {
        rest = past_target(next);
    }
    (targets(list.until(rest)), rest)
}

/// PL/SQL's `INSERT INTO t VALUES record` and `UPDATE t SET ROW = record`.
fn with_record_as_query<'a>(tokens: Tokens<'_, 'a>) -> Option<Vec<Token<'a>>> {
    let name = |record: Tokens<'_, 'a>| record.until(record.past("<name>")).to_vec();
    if let Some((table, rest)) = tokens.after("UPDATE").and_then(|rest| rest.around("SET ROW =")) {
        let parts = [&name(table), &name(rest), table, rest.cut("WHERE").1];
        return Some(build("INSERT INTO $0 SELECT $1 . * FROM $2 $3", &parts));
    }
    let (head, record) = tokens.around("VALUES").filter(|(_, record)| record.opens("<name> ()? <end>"))?;
    (!record.opens("ROW")).then(|| build("$0 SELECT $1 . *", &[head, &name(record)]))
}

fn drop_routine<'a>(tokens: Tokens<'_, 'a>) -> Option<Action<'a>> {
    let rest =
        tokens[object_kind(tokens)?..].after("TABLE? PROCEDURE|PROC|FUNCTION|MACRO|PACKAGE|TRIGGER BODY? TABLE?")?;
    let (name, _) = rest.past("IF EXISTS").idents()?;
    Some(Action::DropRoutine(name))
}
