//! Dynamic SQL: each text that a string may be is run as a script of its own.
//!
//! What is known only when the script runs is a hole in that text. A table whose name has one is never reported.

use lineage_model::Sym;
use sqlparser::ast::Ident;

use super::Interpreter;
use super::calls::Passed;
use super::statement::Output;
use super::variables::column_at;
use crate::dialect::syntax::Syntax;
use crate::parse::program::{Argument, Call, Dynamic, Parser, parameters, target};
use crate::parse::{Kind, PLACEHOLDER, Run, Token, Tokens, tokens_of};
use crate::state::{Key, Replaces, ScopeId, TableId, Text, Texts, Version, has_hole};
use crate::{NOT_FOLLOWED, NOT_UNDERSTOOD};

const MAX_TEXT_DEPTH: usize = 8;

/// A text, ready to run.
#[derive(Clone)]
pub struct Prepared<'a> {
    name: Key,
    line: u32,
    texts: Texts,
    /// What decides which text it is.
    gate: Version,
    /// The declarations of T-SQL's parameters.
    parameters: Option<&'a str>,
    was_run: bool,
}

/// `?`, `:1` or `:name`
fn is_bind(token: &Token) -> bool {
    token.text.starts_with('?') && token.kind == Kind::Parameter
        || token.kind == PLACEHOLDER && token.text.starts_with(':')
}

impl<'a> Interpreter<'_, 'a, '_> {
    fn prepared(&mut self, name: &str, dynamic: &Dynamic<'a>) -> Prepared<'a> {
        let value = self.expression(&dynamic.text);
        // An unknown text is a hole, and so is one that nothing here has set.
        let texts = self
            .tables
            .texts(value)
            .filter(|texts| !texts.is_empty())
            .unwrap_or_else(|| [Text::of(Text::UNKNOWN)].into());
        let gate = if texts.len() > 1 { self.condition_in(value) } else { Version::INITIAL };
        let declared = self.texts(&dynamic.parameters).and_then(|texts| texts.first().cloned());
        let parameters = declared.map(|it| &*self.script.arena.alloc_str(&it.text));
        Prepared { name: Key::of(name), line: self.script.line, texts, gate, parameters, was_run: false }
    }

    pub(super) fn prepare(&mut self, name: &Token<'a>, dynamic: &Dynamic<'a>) {
        let prepared = self.prepared(name.text, dynamic);
        self.run_unexecuted(Some(prepared.name));
        self.script.prepared.push(prepared);
    }

    /// What was prepared and never executed may be executed by a client.
    pub(super) fn run_unexecuted(&mut self, name: Option<Key>) {
        let all = self.script.prepared.extract_if(.., |it| name.is_none_or(|name| it.name == name));
        for prepared in all.filter(|it| !it.was_run).collect::<Vec<_>>() {
            self.script.line = prepared.line;
            self.maybe(Version::INITIAL, |this| this.run_prepared(&prepared, &[]));
        }
    }

    /// False if nothing is prepared under that name.
    pub(super) fn execute_prepared(&mut self, name: &[Ident], arguments: &[Argument<'a>]) -> bool {
        let [name] = name else { return false };
        let Some(prepared) = self.script.prepared.iter_mut().rfind(|it| it.name == Key::of(&name.value)) else {
            return false;
        };
        prepared.was_run = true;
        let prepared = prepared.clone();
        self.run_prepared(&prepared, arguments);
        true
    }

    pub(super) fn execute(&mut self, dynamic: &Dynamic<'a>) {
        if let Some((name, rest)) =
            dynamic.text.idents().filter(|(_, rest)| rest.opens("()? <end>") && !dynamic.text.opens("<string>"))
        {
            let listed = rest.group().map(|(list, _)| crate::parse::program::arguments(list));
            if self.execute_prepared(&name, listed.as_ref().unwrap_or(&dynamic.arguments)) {
                return;
            }
        }
        let prepared = self.prepared("", dynamic);
        match &dynamic.database {
            Some(database) if has_hole(&database.value) => self.report_dynamic(),
            Some(database) => {
                let outer = self.tables.catalog.replace(Sym::new(&database.value));
                self.run_prepared(&prepared, &dynamic.arguments);
                self.tables.catalog = outer;
            }
            None => self.run_prepared(&prepared, &dynamic.arguments),
        }
    }

    fn run_prepared(&mut self, prepared: &Prepared<'a>, arguments: &[Argument<'a>]) {
        let passed = self.passed(arguments);
        let texts = &prepared.texts;
        self.alternatives(texts.len(), prepared.gate, |this, at| {
            this.require(prepared.gate);
            let outer = this.tables.scope;
            let scope = this.tables.open_scope(ScopeId::SESSION, None);
            let (text, variables) = match prepared.parameters {
                Some(declarations) => (texts[at].text.to_string(), this.bind_declared(declarations, &passed)),
                None => (
                    this.bind_in_order(&texts[at].text, arguments, &passed),
                    passed.iter().map(|it| Some(it.1)).collect(),
                ),
            };
            this.run_text(&text, texts.len() > 1);
            this.tables.close_scope(scope);
            this.tables.scope = outer;
            for (argument, variable) in arguments.iter().zip(variables).filter(|(argument, _)| argument.is_output) {
                if let Some((target, variable)) = target(&argument.value).zip(variable) {
                    this.assign_targets(&[target], variable, false, Replaces::Everything);
                }
            }
        });
    }

    /// As `sp_executesql` does. Gives each argument's variable.
    fn bind_declared(&mut self, declarations: &'a str, passed: &[Passed]) -> Vec<Option<TableId>> {
        let declared = parameters(&tokens_of(declarations, self.script.syntax, self.script.line));
        let place = |(at, (name, _)): (usize, &Passed)| match name {
            Some(name) => declared.iter().position(|it| Key::of(&it.name.value) == *name),
            None => Some(at),
        };
        let places: Vec<_> = passed.iter().enumerate().map(place).collect();
        let source = std::mem::replace(&mut self.script.source, declarations);
        let variables = self.declare_parameters(&declared, passed, &places);
        self.script.source = source;
        places.iter().map(|place| variables.get((*place)?).copied()).collect()
    }

    /// Names each argument, and gives the text with a hole for each `?` and `:1`.
    fn bind_in_order(&mut self, text: &str, arguments: &[Argument<'a>], passed: &[Passed]) -> String {
        for (at, (argument, (_, value))) in arguments.iter().zip(passed).enumerate() {
            let names = match &argument.name {
                Some(name) => vec![name.value.clone(), format!("@{}", name.value)],
                None => Vec::from_iter((!self.script.syntax.stages).then(|| format!("${}", at + 1))),
            };
            names.iter().for_each(|name| self.tables.name_variable(self.tables.scope, name, *value));
        }
        if arguments.iter().all(|argument| argument.name.is_some()) {
            return text.into();
        }
        // In a block a name is bound once, however often it is used.
        let is_block = tokens_of(text, self.script.syntax, 1).opens("BEGIN|DECLARE");
        let mut seen: Vec<Key> = Vec::new();
        self.with_binds(text, |this, bind| {
            let numbered =
                bind[1..].parse::<usize>().ok().filter(|_| this.script.syntax.stages).and_then(|it| it.checked_sub(1));
            let earlier = seen.iter().position(|name| is_block && bind != "?" && *name == Key::of(bind));
            let at = numbered.or(earlier).unwrap_or_else(|| {
                seen.push(Key::of(bind));
                seen.len() - 1
            });
            passed.get(at).map(|(_, value)| *value)
        })
    }

    /// The text with a hole in the place of each bind that has a variable.
    fn with_binds(&mut self, text: &str, mut variable: impl FnMut(&mut Self, &str) -> Option<TableId>) -> String {
        let mut bound = String::new();
        let mut end = 0;
        for token in tokens_of(text, self.script.syntax, 1).iter().filter(|token| is_bind(token)) {
            if let Some(id) = variable(self, token.text) {
                bound.extend([&text[end..token.start], &self.tables.hole(id, true)]);
                end = token.end;
            }
        }
        bound + &text[end..]
    }

    fn run_text(&mut self, text: &str, is_one_of_many: bool) {
        if self.script.text_depth == MAX_TEXT_DEPTH {
            return self.report(NOT_UNDERSTOOD, format!("SQL is nested in strings more than {MAX_TEXT_DEPTH} deep"));
        }
        if !self.spend(text.len() / 4) {
            return;
        }
        let text = &*self.script.arena.alloc_str(text);
        let outer = (self.script.source, self.script.line, self.script.is_one_of_many);
        let (mark, defaults) = (self.tables.mark(), (self.tables.catalog.clone(), self.tables.schema.clone()));
        (self.script.source, self.script.is_one_of_many) = (text, is_one_of_many);
        self.script.texts_run += 1;
        self.script.text_depth += 1;
        self.batches(Parser::new(text, self.script.syntax, self.script.line, self.script.arena));
        self.script.text_depth -= 1;
        (self.script.source, self.script.line, self.script.is_one_of_many) = outer;
        if self.tables.semantics.local_temporaries {
            self.tables.end_temporaries(mark);
            (self.tables.catalog, self.tables.schema) = defaults;
        }
    }

    /// The rows of a query in a function's argument. Another server's tables are in a catalog of that server's name.
    pub(super) fn run_elsewhere(&mut self, texts: &[Text], server: Option<&str>) -> TableId {
        let outer = (self.script.syntax, self.script.sink, self.tables.catalog.clone(), self.tables.schema.clone());
        if let Some(server) = server {
            let named = server
                .split([' ', ';'])
                .find_map(|setting| setting.strip_prefix("dbname=").or(setting.strip_prefix("Database=")));
            let name =
                named.or(server.rsplit(['.', '/']).next().filter(|_| !server.contains(['=', '@']))).unwrap_or("remote");
            self.tables.catalog = outer.2.as_ref().map(|_| Sym::new(name.trim_matches(['[', ']'])));
            self.tables.schema =
                outer.3.as_ref().map(|_| Sym::new(self.tables.semantics.usual_schema.unwrap_or("public")));
            // BigQuery reads double quotes as strings, and no server that it connects to does.
            if self.script.syntax.double_quoted_strings {
                self.script.syntax = Syntax::of(lineage_model::Dialect::Generic);
            }
        }
        let rows = self.collected(|this, rows| {
            this.script.sink = Some(rows);
            this.alternatives(texts.len(), Version::INITIAL, |this, at| {
                this.run_text(&texts[at].text, texts.len() > 1)
            });
        });
        (self.script.syntax, self.script.sink, self.tables.catalog, self.tables.schema) = outer;
        rows
    }

    /// Runs a statement once for each table that its first `IDENTIFIER(variable)` may name. False if it has none.
    pub(super) fn with_named_tables(&mut self, tokens: Tokens<'_, 'a>, output: Output) -> bool {
        let is_call = |at: &usize| tokens[*at + 1].kind == Kind::Open && tokens[*at].is("IDENTIFIER|TABLE");
        for at in (0..tokens.len().saturating_sub(1)).filter(is_call) {
            let Some((name, rest)) = tokens[at + 1..].group() else { continue };
            let variables: Vec<_> =
                name.iter().filter(|it| !it.is_string()).filter_map(|it| self.tables.find_variable(it.text)).collect();
            let is_name = match name {
                _ if tokens[at].is("IDENTIFIER") => {
                    !variables.is_empty() || (name.len() > 1 && name.iter().all(|it| !it.is_name()))
                }
                [only] => only.kind == PLACEHOLDER && variables.iter().any(|id| !self.tables.variable(*id).is_record),
                _ => false,
            };
            if !is_name || !self.spend(tokens.len()) {
                continue;
            }
            let value = self.expression(name);
            let texts = self
                .tables
                .texts(value)
                .filter(|texts| !texts.is_empty())
                .unwrap_or_else(|| [Text::of(Text::UNKNOWN)].into());
            self.alternatives(texts.len(), Version::INITIAL, |this, way| {
                if has_hole(&texts[way].text) {
                    this.report_dynamic();
                }
                let string =
                    Token { kind: Kind::RawString, text: this.script.arena.alloc_str(&texts[way].text), ..name[0] };
                let named = [&tokens[..at + 2], &[string], &tokens[tokens.len() - rest.len() - 1..]].concat();
                stacker::maybe_grow(256 << 10, 2 << 20, || this.sql(&named, output));
            });
            return true;
        }
        false
    }

    /// Oracle's DBMS_SQL. The text runs where it is parsed, with holes that later binds fill. False for any other call.
    pub(super) fn dbms_sql(&mut self, call: &Call<'a>) -> bool {
        let ([.., package, name], [cursor, second, rest @ ..]) = (&call.name[..], &call.arguments[..]) else {
            return false;
        };
        let cursor = cursor.value.first().and_then(|name| self.tables.find_variable(name.text));
        let Some(cursor) = cursor.filter(|_| package.value.eq_ignore_ascii_case("dbms_sql")) else { return false };
        match (name.value.to_ascii_lowercase().as_str(), rest) {
            ("parse", _) => self.dbms_sql_parse(cursor, &second.value),
            ("bind_variable" | "bind_array", [value, ..]) => {
                let value = self.value(&value.value);
                let name = second.value.first().map(|name| Key::of(name.text.trim_start_matches(':')));
                if let Some(bind) = name.and_then(|name| self.script.binds.get(&(cursor, name))) {
                    let contents = self.tables.contents(value);
                    self.tables.history.link(*bind, contents, None);
                }
            }
            ("column_value", [into, ..]) => {
                let place = second.value.first().and_then(|number| number.text.parse::<usize>().ok()?.checked_sub(1));
                let column = self.tables.new_variable();
                self.with_tracer(|tracer| {
                    let value = match place.filter(|place| *place < 1000) {
                        Some(at) => column_at(tracer, cursor, at, at + 2),
                        None => tracer.variable(cursor),
                    };
                    tracer.assign_value(column, &[], value, Replaces::Everything);
                });
                self.assign_targets(&Vec::from_iter(target(&into.value)), column, false, Replaces::Everything);
            }
            ("variable_value", _) => {
                self.report(NOT_FOLLOWED, "what DBMS_SQL gives back through a bind is not followed".into());
            }
            _ => {}
        }
        true
    }

    fn dbms_sql_parse(&mut self, cursor: TableId, text: Tokens<'_, 'a>) {
        let mut prepared = self.prepared("", &Dynamic { text: text.to_vec(), ..Dynamic::default() });
        let mut variables = rustc_hash::FxHashMap::default();
        let mut bound = |text: &Text| {
            let with_holes = self.with_binds(&text.text, |this, bind| {
                Some(*variables.entry(Key::of(&bind[1..])).or_insert_with(|| {
                    let (id, contents) = (this.tables.new_variable(), this.tables.history.open([]));
                    this.tables.set_variable(id, contents, None);
                    this.script.binds.insert((cursor, Key::of(&bind[1..])), contents);
                    id
                }))
            });
            Text::of(&with_holes)
        };
        prepared.texts = prepared.texts.iter().map(&mut bound).collect();
        let rows = self.collected(|this, rows| {
            let outer = this.script.sink.replace(rows);
            this.run_prepared(&prepared, &[]);
            this.script.sink = outer;
        });
        self.tables.variable_mut(cursor).is_record = true;
        self.give(cursor, rows, true, Replaces::Everything);
    }
}
