//! A routine that is called counts by its text, and by that of every routine that it may call in turn.

use std::rc::Rc;

use bumpalo::Bump;
use lineage_model::{fold, into_set, words_of};
use rustc_hash::{FxHashMap, FxHashSet};
use sqlparser::keywords::Keyword;

use super::Script;
use super::nodes::{NodeId, hash_of};
use crate::Options;
use crate::dialect::syntax::Syntax;
use crate::parse::program::{Action, Parser};
use crate::parse::{Kind, Run, Token, Tokens, tokens_of};
use crate::resolve::functions::is_built_in;
use crate::state::Key;

struct Definition {
    text: String,
    hash: u64,
    /// The words that may be routines.
    names: Vec<String>,
}

type Definitions = FxHashMap<Key, Vec<Rc<Definition>>>;

pub struct Routines {
    own: Definitions,
    /// Those of each other script that was looked into, by the hash of its text.
    others: FxHashMap<u64, Definitions>,
    nodes: FxHashMap<(Key, bool), Option<NodeId>>,
}

/// The tokens of a definition, with those of a body that it holds in a string. A body in another language stays whole.
fn with_body<'a>(tokens: Tokens<'_, 'a>, syntax: &'static Syntax) -> Vec<Token<'a>> {
    let language = tokens.around("LANGUAGE").and_then(|(_, rest)| rest.first());
    let is_sql = language.is_none_or(|language| fold(language.text).ends_with("sql"));
    let expanded = tokens.iter().map(|token| match token.kind {
        Kind::RawString if is_sql => tokens_of(token.text, syntax, token.line),
        _ => vec![*token],
    });
    expanded.flatten().collect()
}

/// The same whatever the layout, the comments and the case of words.
pub fn hash_tokens(tokens: Tokens) -> u64 {
    let words = tokens.iter().map(|token| match token.is_bare() {
        true => (true, fold(token.text)),
        false => (token.is_name(), token.text.into()),
    });
    hash_of(Vec::from_iter(words))
}

/// With the temporary ones.
fn definitions_in(sql: &str, options: Options<'_>) -> Definitions {
    let syntax = Syntax::of(options.dialect);
    let arena = Bump::new();
    let mut parser = Parser::new(sql, syntax, 1, &arena);
    let mut all = Definitions::default();
    loop {
        let routine = match parser.next_step().map(|step| step.action) {
            Some(Action::Define(routine)) if !routine.is_local && routine.trigger.is_none() => routine,
            None if !parser.next_batch() => return all,
            _ => continue,
        };
        let Some(name) = routine.name.last() else { continue };
        let text = sql.get(routine.place.clone()).unwrap_or(sql);
        let tokens = tokens_of(text, syntax, 1);
        let tokens = with_body(tokens.past("CREATE OR? REPLACE|ALTER?"), syntax);
        let in_strings = tokens.iter().filter(|token| token.is_string());
        let in_strings = in_strings.flat_map(|token| words_of(token.text));
        let names = tokens.iter().filter(|it| it.is_name() && it.keyword == Keyword::NoKeyword).map(|it| it.text);
        let names = into_set(names.chain(in_strings).map(|name| fold(name).into_owned()));
        let definition = Definition { text: text.into(), hash: hash_tokens(&tokens), names };
        all.entry(Key::of(&name.value)).or_default().push(Rc::new(definition));
    }
}

impl Routines {
    pub fn of(sql: &str, options: Options<'_>) -> Self {
        let own = definitions_in(sql, options);
        Self { own, others: FxHashMap::default(), nodes: FxHashMap::default() }
    }
}

impl Script<'_, '_> {
    fn definitions(&mut self, name: &str, is_qualified: bool) -> Vec<Rc<Definition>> {
        let key = Key::of(name);
        if let Some(own) = self.routines.own.get(&key) {
            return own.clone();
        }
        let stored =
            if !is_qualified && is_built_in(&fold(name)) { Vec::new() } else { self.tables.schemas.routines(name) };
        let mut found = Vec::new();
        for script in stored {
            let all = self.routines.others.entry(hash_of(&script.sql));
            found.extend(
                all.or_insert_with(|| definitions_in(&script.sql, self.options))
                    .get(&key)
                    .into_iter()
                    .flatten()
                    .cloned(),
            );
        }
        found
    }

    /// None if no routine of this name is known.
    pub(super) fn routine(&mut self, name: &str, line: u32) -> Option<NodeId> {
        self.routine_named(name, false, line)
    }

    /// A schema's own routine may bear a built-in's name.
    pub(super) fn routine_named(&mut self, name: &str, is_qualified: bool, line: u32) -> Option<NodeId> {
        if let Some(known) = self.routines.nodes.get(&(Key::of(name), is_qualified)) {
            return *known;
        }
        let mut seen = FxHashSet::from_iter([Key::of(name)]);
        let mut open = self.definitions(name, is_qualified);
        let mut reached = Vec::new();
        while let Some(definition) = open.pop() {
            for called in definition.names.iter().filter(|called| seen.insert(Key::of(called))) {
                open.extend(self.definitions(called, true));
            }
            let node = self.nodes().add(definition.hash, []);
            reached.push(self.nodes().shown(node, &definition.text, line));
        }
        let node = (!reached.is_empty()).then(|| self.nodes().set("routines", reached));
        self.routines.nodes.insert((Key::of(name), is_qualified), node);
        node
    }
}
