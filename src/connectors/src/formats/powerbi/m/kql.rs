//! Kusto's query language, which a query may hold in place of SQL. Its common operators are steps as M's are.

use lineage_model::{Sym, Transform, quoted};
use rustc_hash::FxHashMap;

use super::frame::{Cell, Frame};
use super::sources::Source;
use super::value::{UNKNOWN, Value};
use crate::support::bi::Trace;
use crate::support::bi::syntax::{Escape, Kind, Lexicon, Parsed, Tokens};

const LEXICON: Lexicon = Lexicon {
    line_comments: &["//"],
    enclosures: &[
        ("@\"", '"', Escape::Doubled, Kind::Text),
        ("@'", '\'', Escape::Doubled, Kind::Text),
        ("\"", '"', Escape::Backslash, Kind::Text),
        ("'", '\'', Escape::Backslash, Kind::Text),
    ],
    symbols: &["==", "!=", "=~", "!~", "<=", ">=", ".."],
    word_starts: &['$'],
    dots_join_words: false,
    ignores_case: false,
};

const NO_COLUMNS: [&str; 34] = [
    "and",
    "or",
    "not",
    "in",
    "between",
    "true",
    "false",
    "null",
    "contains",
    "contains_cs",
    "has",
    "has_cs",
    "has_any",
    "has_all",
    "hasprefix",
    "hassuffix",
    "startswith",
    "startswith_cs",
    "endswith",
    "endswith_cs",
    "matches",
    "regex",
    "asc",
    "desc",
    "nulls",
    "first",
    "last",
    "to",
    "string",
    "long",
    "int",
    "real",
    "double",
    "bool",
];
const TYPES: [&str; 11] =
    ["string", "long", "int", "real", "double", "decimal", "bool", "date", "datetime", "timespan", "guid"];
const ENDS: [&str; 9] = [",", "|", ")", "]", "}", ";", "by", "on", "with"];
/// Bounds the work on `let`s that double each other.
const MAX_STEPS: usize = 2_000;

pub fn trace(query: &str, database: &Source, name: &str) -> Frame {
    // What is put at the end is most often a filter, and no part of the last name.
    let query = query.trim_end_matches(UNKNOWN).replace(UNKNOWN, "0");
    let mut reader = Reader { database, tables: FxHashMap::default(), scalars: FxHashMap::default(), steps: 0 };
    let frame = LEXICON.tokens(&query).and_then(|mut tokens| reader.statements(&mut tokens));
    frame.unwrap_or_else(|error| {
        Frame::made_from(Trace::not_understood(error.explain(&format!("the KQL of {}", quoted(name)))))
    })
}

struct Reader<'a> {
    database: &'a Source,
    tables: FxHashMap<String, Frame>,
    scalars: FxHashMap<String, Trace>,
    steps: usize,
}

/// An expression, with the name that Kusto gives it.
struct Item {
    name: Option<String>,
    cell: Cell,
}

impl Reader<'_> {
    fn statements(&mut self, tokens: &mut Tokens<'_>) -> Parsed<Frame> {
        while tokens.is_any(&["let", "set", "declare"]) {
            if tokens.take().text == "let" {
                let name = tokens.take().text.into_owned();
                tokens.expect("=")?;
                if self.is_table(tokens) {
                    let frame = self.pipeline(tokens)?;
                    self.tables.insert(name, frame);
                } else {
                    let trace = self.expression(tokens, &Frame::made_from(Trace::default()))?;
                    self.scalars.insert(name, trace);
                }
            }
            while !tokens.eat(";") && tokens.take().kind != Kind::End {}
        }
        let frame = self.pipeline(tokens)?;
        tokens.eat(";");
        tokens.expect_end().map(|()| frame)
    }

    fn is_table(&self, tokens: &Tokens<'_>) -> bool {
        let first = tokens.peek();
        let is_name =
            first.kind == Kind::Word && !self.scalars.contains_key(&*first.text) && !tokens.is_any(&NO_COLUMNS);
        tokens.is_any(&["materialize", "union", "range", "datatable", "print"])
            || self.tables.contains_key(&*first.text)
            || (is_name && (tokens.is_ahead(1, "|") || tokens.is_ahead(1, ";")))
    }

    fn pipeline(&mut self, tokens: &mut Tokens<'_>) -> Parsed<Frame> {
        let mut frame = tokens.nested(|tokens| self.table(tokens))?;
        while tokens.eat("|") {
            frame = self.operator(tokens, frame)?;
        }
        Ok(frame)
    }

    fn table(&mut self, tokens: &mut Tokens<'_>) -> Parsed<Frame> {
        tokens.eat("materialize");
        if tokens.eat("(") {
            let frame = self.pipeline(tokens)?;
            return tokens.expect(")").map(|()| frame);
        }
        if tokens.is("union") {
            return self.operator(tokens, Frame::default());
        }
        let constant = Frame::made_from(Trace::default());
        if tokens.eat_any(&["range", "datatable", "print"]) {
            let bounds: Vec<_> = self.items(tokens, &constant)?.iter().map(|item| item.cell.trace()).collect();
            return Ok(Frame::made_from(bounds.into_iter().collect()));
        }
        let name = name(tokens).ok_or_else(|| tokens.unexpected("a table"))?;
        if tokens.eat("(") {
            tokens.list(")", |tokens| self.expression(tokens, &constant))?;
        }
        Ok(match self.tables.get(&name) {
            Some(frame) => frame.clone(),
            None if self.scalars.contains_key(&name) => {
                Frame::made_from(Trace::not_understood("it is made by a KQL function"))
            }
            None => Frame::of(&self.database.navigate(&Value::record([("Name".into(), name.as_str().into())]))),
        })
    }

    fn operator(&mut self, tokens: &mut Tokens<'_>, mut frame: Frame) -> Parsed<Frame> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return Err(tokens.unexpected("the end of so long a query"));
        }
        let start = tokens.take().start;
        while tokens.is("-") && tokens.peek().start == tokens.end_of_last() {
            tokens.take();
            tokens.take();
        }
        let operator = tokens.text_since(start);
        skip_options(tokens);
        match operator {
            "where" | "filter" => {
                let start = tokens.peek().start;
                let condition = self.expression(tokens, &frame)?;
                frame.restrict(tokens.text_since(start), condition, Transform::Filter);
            }
            "extend" | "serialize" | "mv-expand" => {
                for item in self.items(tokens, &frame)? {
                    frame.set(Sym::new(item.name.as_deref().unwrap_or("Column1")), item.cell);
                }
            }
            "project" | "project-keep" | "distinct" if !tokens.is("*") => {
                frame = listed(&frame, self.items(tokens, &frame)?)
            }
            "project-away" | "project-rename" => {
                for item in self.items(tokens, &frame)? {
                    let trace = item.cell.trace();
                    let old = if operator == "project-away" {
                        item.name.as_deref().map(Sym::new)
                    } else {
                        trace.as_copy().map(|(_, it)| it.clone())
                    };
                    frame.remove(&old.unwrap_or_default());
                    if let Some(new) = item.name.filter(|_| operator == "project-rename") {
                        frame.set(Sym::new(&new), item.cell);
                    }
                }
            }
            "parse" | "parse-where" => self.parse(tokens, &mut frame)?,
            "summarize" => frame = self.summarize(tokens, &frame)?,
            "count" => frame = listed(&frame, vec![Item { name: Some("Count".into()), cell: Cell::default() }]),
            "join" | "lookup" => self.join(tokens, &mut frame)?,
            "union" => {
                let mut parts = vec![frame];
                parts.retain(|part| part.is_open() || part.size() > 0);
                while parts.len() < MAX_STEPS {
                    parts.push(tokens.nested(|tokens| self.table(tokens))?);
                    if !tokens.eat(",") {
                        break;
                    }
                }
                frame = Frame::append(parts);
            }
            _ => {
                while tokens.peek().kind != Kind::End && !tokens.is_any(&["|", ")", ";"]) {
                    self.expression(tokens, &frame)?;
                    tokens.eat_any(&[",", "by", "on", "with", "]", "}"]);
                }
                let keeps_columns =
                    ["take", "limit", "sort", "order", "top", "sample", "project-reorder", "render", "as", "distinct"];
                if !keeps_columns.contains(&operator) {
                    frame.add_others(
                        Trace::not_understood(format!("KQL's {} is not understood", quoted(operator))).into(),
                    );
                }
            }
        }
        Ok(frame)
    }

    /// `text with * "mark" name:type …`, in which each name is a new column.
    fn parse(&mut self, tokens: &mut Tokens<'_>, frame: &mut Frame) -> Parsed<()> {
        let start = tokens.peek().start;
        let source = self.expression(tokens, frame)?.used_in(Transform::Transformation);
        let cell = Cell::new(source, &format!("parse {}", tokens.text_since(start)));
        tokens.expect("with")?;
        while tokens.peek().kind != Kind::End && !tokens.is_any(&["|", ")", ";"]) {
            match name(tokens) {
                Some(name) => frame.set(Sym::new(&name), cell.clone()),
                None if tokens.take().text == ":" && tokens.is_any(&TYPES) => drop(tokens.take()),
                None => {}
            }
        }
        Ok(())
    }

    fn summarize(&mut self, tokens: &mut Tokens<'_>, frame: &Frame) -> Parsed<Frame> {
        let takes_whole_rows = tokens.is_any(&["arg_max", "arg_min", "take_any"]);
        let mut items = Vec::new();
        while !tokens.is("by") && (items.is_empty() || tokens.eat(",")) {
            let is_named = tokens.is_ahead(1, "=") || tokens.is("[");
            let function = tokens.peek().text.to_string();
            let start = tokens.peek().start;
            let Item { name, cell } = self.item(tokens, frame)?;
            let whole = tokens.text_since(start);
            let usual = || {
                (is_one_call(whole)).then(|| {
                    let rank = whole.trim_end_matches(')').rsplit_once(',').filter(|_| function == "percentile");
                    format!(
                        "{function}_{}{}",
                        name.clone().unwrap_or_default(),
                        rank.map(|(_, rank)| format!("_{}", rank.trim())).unwrap_or_default()
                    )
                })
            };
            let cell = Cell::new(cell.trace().used_in(Transform::Aggregation), whole);
            items.push(Item { name: if is_named { name.clone() } else { usual() }, cell });
        }
        let keys = if tokens.eat("by") { self.items(tokens, frame)? } else { Vec::new() };
        let grouping = keys.iter().map(|key| key.cell.trace()).collect();
        let mut grouped = listed(frame, keys.into_iter().chain(items).collect());
        if takes_whole_rows {
            grouped.join(frame);
        }
        grouped.restrict("", grouping, Transform::GroupBy);
        Ok(grouped)
    }

    fn join(&mut self, tokens: &mut Tokens<'_>, frame: &mut Frame) -> Parsed<()> {
        let other = tokens.nested(|tokens| self.table(tokens))?;
        tokens.expect("on")?;
        let start = tokens.peek().start;
        let mut keys = Trace::default();
        while tokens.peek().kind != Kind::End && !tokens.is_any(&["|", ")", ";"]) {
            let side = tokens.is_any(&["$left", "$right"]).then(|| [tokens.take().text, tokens.take().text]);
            match (side, (!tokens.is("and")).then(|| name(tokens)).flatten()) {
                (Some([side, _]), Some(key)) => {
                    keys.add(if side == "$left" { &*frame } else { &other }.column(&key).trace())
                }
                (None, Some(key)) => {
                    let own = frame.column(&key);
                    keys.add(own.trace().and(other.column(&key).trace()));
                    frame.set(Sym::new(&key), own);
                }
                (_, None) => drop(tokens.take()),
            }
        }
        frame.restrict(tokens.text_since(start), keys, Transform::Join);
        for name in other.names().into_iter().filter(|name| frame.names().contains(name)).collect::<Vec<_>>() {
            frame.set(Sym::new(&format!("{name}1")), other.column(&name));
        }
        frame.join(&other);
        Ok(())
    }

    /// Each may use those before it.
    fn items(&mut self, tokens: &mut Tokens<'_>, frame: &Frame) -> Parsed<Vec<Item>> {
        let mut items = vec![self.item(tokens, frame)?];
        let mut frame = frame.clone();
        while tokens.eat(",") {
            if let Some(Item { name: Some(name), cell }) = items.last() {
                frame.set(Sym::new(name), cell.clone());
            }
            items.push(self.item(tokens, &frame)?);
        }
        Ok(items)
    }

    fn item(&mut self, tokens: &mut Tokens<'_>, frame: &Frame) -> Parsed<Item> {
        let is_named = tokens.is_ahead(1, "=") || (tokens.is("[") && tokens.is_ahead(3, "="));
        let given = is_named.then(|| name(tokens)).flatten();
        tokens.eat("=");
        let start = tokens.peek().start;
        let trace = self.expression(tokens, frame)?;
        let text = tokens.text_since(start);
        let usual = usual_name(text);
        let cell = match &usual {
            Some(name) if name == text.trim_matches(['[', ']', '\'', '"']) && !self.scalars.contains_key(name) => {
                frame.column(name)
            }
            _ => Cell::new(trace.used_in(Transform::Transformation), text),
        };
        Ok(Item { name: given.or(usual), cell })
    }

    /// Operators make no difference to lineage, so it is enough to tell names from all else.
    fn expression(&mut self, tokens: &mut Tokens<'_>, frame: &Frame) -> Parsed<Trace> {
        let mut trace = Trace::default();
        let mut follows_value = false;
        while tokens.peek().kind != Kind::End && !tokens.is_any(&ENDS) {
            let is_word = tokens.peek().kind == Kind::Word;
            let is_operator = tokens.is_any(&NO_COLUMNS) || tokens.peek().kind == Kind::Symbol;
            if let Some(close) =
                [("(", ")"), ("[", "]"), ("{", "}")].into_iter().find(|(open, _)| tokens.is(open)).map(|it| it.1)
            {
                if let Some(column) = (!follows_value && close == "]").then(|| name(tokens)).flatten() {
                    trace.add(frame.column(&column).trace());
                } else {
                    tokens.take();
                    trace.add(tokens.nested(|tokens| self.group(tokens, frame, close))?);
                }
                follows_value = true;
                continue;
            }
            let token = tokens.take();
            if token.text == "." && token.kind == Kind::Symbol && tokens.peek().kind == Kind::Word {
                tokens.take();
                continue;
            }
            if is_word && !is_operator && !tokens.is("(") {
                trace.add(self.scalars.get(&*token.text).cloned().unwrap_or_else(|| frame.column(&token.text).trace()));
            }
            follows_value = !is_operator;
        }
        Ok(trace)
    }

    /// What stands in brackets, which may be a query.
    fn group(&mut self, tokens: &mut Tokens<'_>, frame: &Frame, close: &str) -> Parsed<Trace> {
        if self.is_table(tokens) && !tokens.is_ahead(1, ";") {
            let inner = self.pipeline(tokens)?;
            return tokens.expect(close).map(|()| Value::from(inner).trace());
        }
        let mut trace = Trace::default();
        while !tokens.eat(close) {
            trace.add(self.expression(tokens, frame)?);
            if !tokens.is(close) && !tokens.eat_any(&[",", "|", ";", "by", "on", "with"]) {
                return Err(tokens.unexpected(&quoted(close)));
            }
        }
        Ok(trace)
    }
}

/// A word, or `['any name']`.
fn name(tokens: &mut Tokens<'_>) -> Option<String> {
    if tokens.is("[") && tokens.ahead(1).kind == Kind::Text && tokens.is_ahead(2, "]") {
        let [_, name, _] = [tokens.take(), tokens.take(), tokens.take()];
        return Some(name.text.into());
    }
    (tokens.peek().kind == Kind::Word).then(|| tokens.take().text.into())
}

/// Such as `kind=inner` and `hint.strategy=shuffle`.
fn skip_options(tokens: &mut Tokens<'_>) {
    while tokens.is("hint")
        || (tokens.is_any(&["kind", "flags", "isfuzzy", "withsource", "bagexpansion"]) && tokens.is_ahead(1, "="))
    {
        while !tokens.eat("=") && tokens.take().kind != Kind::End {}
        tokens.take();
    }
}

fn listed(from: &Frame, items: Vec<Item>) -> Frame {
    let mut frame = from.without_columns();
    let mut unnamed = (1..).map(|number| format!("Column{number}"));
    for item in items {
        frame.set(Sym::new(&item.name.or_else(|| unnamed.next()).unwrap_or_default()), item.cell);
    }
    frame
}

/// Whether the first bracket closes at the very end.
fn is_one_call(text: &str) -> bool {
    let depths = text.bytes().scan(0, |depth, byte| {
        *depth += i32::from(byte == b'(') - i32::from(byte == b')');
        Some(*depth == 0 && byte == b')')
    });
    depths.enumerate().find(|(_, closes)| *closes).is_some_and(|(at, _)| at + 1 == text.len())
}

/// `a_b` for `a.b`, and for calls around it such as `bin(tostring(a.b), 1)`.
fn usual_name(mut text: &str) -> Option<String> {
    if let Some(quoted) = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')) {
        return Some(quoted.trim_matches(['\'', '"']).into());
    }
    let is_path = |text: &str| {
        text.starts_with(|c: char| !c.is_ascii_digit())
            && text.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '.'))
    };
    if is_one_call(text) {
        let inner = text.split([',', ')']).next()?;
        let (functions, innermost) = inner.rsplit_once('(')?;
        text = functions.split('(').all(|function| is_path(function.trim())).then_some(innermost.trim())?;
    }
    // `a['b c']` is `a_b c`.
    let (path, keys) = text.split_at(text.find("['").filter(|_| text.ends_with("']")).unwrap_or(text.len()));
    is_path(path).then(|| path.replace('.', "_") + &keys.replace("['", "_").replace("']", ""))
}
