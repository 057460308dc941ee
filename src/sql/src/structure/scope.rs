//! What a name means. Where it could mean several things, its node takes in all of them.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use sqlparser::ast::Ident;

use super::nodes::NodeId;
use super::rows::{Field, Place, Rows};
use super::{Builder, key};
use crate::dialect::semantics::Aliases;
use crate::state::Key;

#[derive(Clone)]
pub struct Binding {
    /// Its alias, else the last part of its name.
    pub name: Option<Ident>,
    pub rows: Rc<Rows>,
    /// The table that it is, which an UPDATE or a DELETE can name.
    pub table: Option<usize>,
    /// `*` leaves it out, as it does the far side of a semi join.
    pub is_unlisted: bool,
}

impl Binding {
    pub fn new(name: Option<Ident>, rows: Rc<Rows>) -> Self {
        Self { name, rows, table: None, is_unlisted: false }
    }

    pub fn is_named(&self, name: &Ident) -> bool {
        self.name.as_ref().is_some_and(|own| key(own) == key(name))
    }
}

pub struct Scope {
    pub bindings: Vec<Binding>,
    /// The columns of USING.
    pub merged: Rows,
    /// The select list, as far as it is read.
    pub output: Rows,
    pub aliases: Aliases,
    pub windows: FxHashMap<Key, NodeId>,
    /// Set while a subquery in this FROM that is not lateral is read.
    pub is_hidden: bool,
    /// What the calls of the item that is being read depend on, and those of all items so far.
    pub item: Calls,
    pub all: Calls,
    /// The places in `output` of the items that aggregate.
    pub aggregated: Vec<usize>,
    /// Calls that give several rows for one.
    pub generators: Vec<NodeId>,
}

#[derive(Clone, Copy, Default)]
pub struct Calls {
    pub aggregates: bool,
    pub reads_other_rows: bool,
    pub reads_order: bool,
}

impl Calls {
    pub fn add(&mut self, other: Self) {
        self.aggregates |= other.aggregates;
        self.reads_other_rows |= other.reads_other_rows;
        self.reads_order |= other.reads_order;
    }
}

impl Scope {
    pub fn of(bindings: Vec<Binding>) -> Self {
        Self {
            bindings,
            merged: Rows::new(NodeId::NOTHING, []),
            output: Rows::new(NodeId::NOTHING, []),
            aliases: Aliases::Last,
            windows: FxHashMap::default(),
            is_hidden: false,
            item: Calls::default(),
            all: Calls::default(),
            aggregated: Vec::new(),
            generators: Vec::new(),
        }
    }

    pub fn place(&self, binding: usize, queries_out: usize) -> Place {
        (Some(binding).filter(|_| self.bindings.len() > 1), queries_out)
    }
}

impl Builder<'_, '_, '_> {
    pub(super) fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("a clause is read inside its statement's scope")
    }

    pub(super) fn within<T>(&mut self, bindings: Vec<Binding>, read: impl FnOnce(&mut Self) -> T) -> T {
        self.scopes.push(Scope::of(bindings));
        let result = read(self);
        self.scopes.pop();
        result
    }

    /// The value of `a`, `t.a` or `t.a.field`.
    pub(super) fn path(&mut self, path: &[Ident]) -> NodeId {
        let Some(first) = path.first() else { return NodeId::NOTHING };
        let qualified = (1..path.len()).rev().find_map(|at| Some((self.qualified(&path[..at], &path[at])?, at)));
        let (column, at) = qualified.unwrap_or_else(|| (self.bare(first), 0));
        // The keys of JSON differ by their case.
        let fields: Vec<_> = path[at + 1..].iter().map(|field| &field.value).collect();
        if fields.is_empty() { column } else { self.script.nodes().add(("field", fields), [column]) }
    }

    /// The tables that bear this name in the innermost query that has one, each with its place.
    pub(super) fn bindings_named(&self, name: &Ident) -> Vec<(Rc<Rows>, Place)> {
        let visible = self.scopes.iter().rev().filter(|scope| !scope.is_hidden).enumerate();
        let mut found = visible.map(|(out, scope)| {
            let named = scope.bindings.iter().enumerate().filter(|(_, binding)| binding.is_named(name));
            named.map(|(at, binding)| (binding.rows.clone(), scope.place(at, out))).collect::<Vec<_>>()
        });
        found.find(|named| !named.is_empty()).unwrap_or_default()
    }

    fn qualified(&mut self, qualifier: &[Ident], name: &Ident) -> Option<NodeId> {
        let nodes = self.bindings_named(qualifier.last()?).into_iter().map(|(rows, place)| {
            let field = rows.column(&name.value, self.script.nodes());
            self.note_reference(name, field.origin, None);
            field.at(place, self.script.nodes()).node
        });
        match nodes.collect::<Vec<_>>()[..] {
            [] => None,
            [only] => Some(only),
            // Tables of one name in several schemas.
            ref several => Some(self.script.nodes().add(Vec::from_iter(qualifier.iter().map(key)), several.to_vec())),
        }
    }

    fn bare(&mut self, name: &Ident) -> NodeId {
        let mut found = Vec::from_iter(self.script.program.variable(&name.value));
        let is_marked = name.quote_style == Some('$') || name.value.starts_with('@');
        let is_keyword = name.quote_style.is_none() && self.script.semantics.is_pseudo_column(&name.value);
        let visible: Vec<_> = (0..self.scopes.len()).rev().filter(|at| !self.scopes[*at].is_hidden).collect();
        let is_certain = !is_marked
            && visible.iter().enumerate().any(|(out, at)| self.look_in(*at, out, name, is_keyword, &mut found));
        if !is_certain && found.is_empty() {
            found.push(self.unlisted(name, is_marked || is_keyword));
        }
        self.script.nodes().one_of(found)
    }

    /// Adds what the name may be in one scope. True if no scope further out can count.
    fn look_in(&mut self, at: usize, out: usize, name: &Ident, is_keyword: bool, found: &mut Vec<NodeId>) -> bool {
        let scope = &self.scopes[at];
        let alias = scope.output.find(&name.value).map(|field| field.node);
        let listed = scope.bindings.iter().enumerate();
        let listed: Vec<_> = listed.filter_map(|(at, it)| Some((at, it.rows.find(&name.value)?.clone()))).collect();
        if let Some(alias) = alias.filter(|_| match scope.aliases {
            Aliases::First => true,
            Aliases::AfterColumns => listed.is_empty(),
            Aliases::Last => false,
        }) {
            found.push(alias);
            let calls = Calls { aggregates: false, ..scope.all };
            self.scopes[at].item.add(calls);
            return true;
        }
        let nodes = &mut self.script.structure.nodes;
        if let Some(merged) = scope.merged.find(&name.value) {
            found.push(merged.clone().at((None, out), nodes).node);
            return true;
        }
        found.extend(listed.iter().map(|(at, field)| field.clone().at(scope.place(*at, out), nodes).node));
        if let [(binding, field)] = &listed[..] {
            let qualifier = scope.bindings[*binding].name.clone();
            self.note_reference(name, field.origin, qualifier);
        }
        if !listed.is_empty() {
            return true;
        }
        let scope = &self.scopes[at];
        let nodes = &mut self.script.structure.nodes;
        for (at, binding) in scope.bindings.iter().enumerate().filter(|_| !is_keyword) {
            let place = scope.place(at, out);
            if binding.is_named(name) {
                let fields = binding.rows.fields();
                let names: Vec<_> = fields.iter().map(|field| Key::of(&field.name)).collect();
                let row = nodes.add(names, fields.iter().map(|field| field.node));
                found.push(Field::new("", row).at(place, nodes).node);
                return true;
            }
            found.extend(
                binding
                    .rows
                    .stars()
                    .map(|star| star.member(&name.value, nodes).at(place, nodes).node)
                    .collect::<Vec<_>>(),
            );
        }
        false
    }

    /// A name that no table lists: an alias after all, a column that was dropped, or a word of the dialect.
    fn unlisted(&mut self, name: &Ident, is_no_column: bool) -> NodeId {
        let nodes = &mut self.script.structure.nodes;
        match self.scopes.last().filter(|_| !is_no_column) {
            Some(scope) if let Some(alias) = scope.output.find(&name.value) => alias.node,
            Some(scope) if let [only] = &scope.bindings[..] => only.rows.column(&name.value, nodes).node,
            _ if name.quote_style.is_some() => nodes.add(("name", &name.value), []),
            _ => nodes.add(("name", key(name)), []),
        }
    }

    /// What `*` or `t.*` stands for.
    pub(super) fn all_columns(&mut self, table: Option<&Ident>) -> Vec<Field> {
        if let Some(name) = table {
            let named = self.bindings_named(name);
            if named.is_empty() {
                return vec![Field::unknown(self.bare(name))];
            }
            let fields = named.iter().flat_map(|(rows, place)| rows.fields().iter().map(|it| (it.clone(), *place)));
            return fields.map(|(field, place)| field.at(place, self.script.nodes())).collect();
        }
        let Some(scope) = self.scopes.last() else { return Vec::new() };
        let nodes = &mut self.script.structure.nodes;
        let is_first = self.script.semantics.using_first;
        let mut fields = if is_first { scope.merged.fields().to_vec() } else { Vec::new() };
        let mut placed = vec![is_first; scope.merged.fields().len()];
        for (at, binding) in scope.bindings.iter().enumerate().filter(|(_, binding)| !binding.is_unlisted) {
            for field in binding.rows.fields() {
                match scope.merged.position(&field.name) {
                    Some(merged) if std::mem::replace(&mut placed[merged], true) => {}
                    Some(merged) => fields.push(scope.merged.fields()[merged].clone()),
                    None => fields.push(field.clone().at(scope.place(at, 0), nodes)),
                }
            }
        }
        fields.extend(scope.merged.fields().iter().zip(placed).filter(|(_, placed)| !placed).map(|(it, _)| it.clone()));
        fields
    }
}
