//! What a table or a query holds: its rows, and a value for each column.

use std::rc::Rc;

use lineage_model::Sym;
use rustc_hash::FxHashMap;
use sqlparser::ast::Ident;

use super::nodes::{NodeId, Nodes};
use super::{Script, Written};
use crate::state::{Key, TableId};
use crate::{Relation, STAR};

#[derive(Clone)]
pub struct Field {
    pub name: Sym,
    pub node: NodeId,
    /// The stored table whose column this is, while it bears that column's name without anyone having written it.
    pub origin: Option<usize>,
    /// Set where it stands for any number of columns whose names are not known.
    pub star: Option<Star>,
}

#[derive(Clone, Default)]
pub struct Star {
    /// The stored table that they are plain copies from, and its place in each join on the way.
    pub table: Option<usize>,
    pub places: Vec<Place>,
}

/// Which table of a FROM clause, and how many queries further out. It tells the two sides of a self-join apart.
pub type Place = (Option<usize>, usize);

#[derive(Clone)]
pub struct Rows {
    pub rows: NodeId,
    /// What sorts them, if anything does.
    pub order: Option<NodeId>,
    /// Set where it is a stored table as the script found it.
    pub stored: Option<usize>,
    fields: Vec<Field>,
    by_name: FxHashMap<Key, Vec<usize>>,
}

fn at(place: Place, node: NodeId, nodes: &mut Nodes) -> NodeId {
    if place == (None, 0) { node } else { nodes.add(("at", place), [node]) }
}

impl Field {
    pub fn new(name: &str, node: NodeId) -> Self {
        Self { name: Sym::new(name), node, origin: None, star: None }
    }

    /// Any column, computed from this node.
    pub fn unknown(node: NodeId) -> Self {
        Self { star: Some(Star::default()), ..Self::new(STAR, node) }
    }

    pub fn at(mut self, place: Place, nodes: &mut Nodes) -> Self {
        self.node = at(place, self.node, nodes);
        if let Some(star) = self.star.as_mut().filter(|_| place != (None, 0)) {
            star.places.push(place);
        }
        self
    }

    /// The column of this name among those of a `*`. It is the same whether or not the table's columns are known.
    pub fn member(&self, name: &str, nodes: &mut Nodes) -> Self {
        let Some(Star { table: Some(table), places }) = &self.star else {
            return Self::new(name, nodes.add(("member", Key::of(name)), [self.node]));
        };
        let leaf = nodes.leaf(*table, Some(Sym::new(name)));
        Self::new(name, places.iter().fold(leaf, |node, place| at(*place, node, nodes)))
    }
}

impl Rows {
    /// A self-join of stars can double them with each CTE, so more than this many become one.
    const MAX_STARS: usize = 16;

    pub fn new(rows: NodeId, fields: impl IntoIterator<Item = Field>) -> Self {
        let mut new = Self { rows, order: None, stored: None, fields: Vec::new(), by_name: FxHashMap::default() };
        new.extend(fields);
        new
    }

    /// Rows of which nothing is known but what they are made from.
    pub fn unknown(node: NodeId) -> Self {
        Self::new(node, [Field::unknown(node)])
    }

    pub fn with_fields(&self, fields: impl IntoIterator<Item = Field>) -> Self {
        Self { order: self.order, ..Self::new(self.rows, fields) }
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub fn extend(&mut self, fields: impl IntoIterator<Item = Field>) {
        for field in fields {
            self.by_name.entry(Key::of(&field.name)).or_default().push(self.fields.len());
            self.fields.push(field);
        }
    }

    pub fn stars(&self) -> impl Iterator<Item = &Field> {
        self.by_name.get(&Key::of(STAR)).into_iter().flatten().map(|at| &self.fields[*at])
    }

    pub fn is_complete(&self) -> bool {
        self.stars().next().is_none()
    }

    /// Of several that differ only in case, the one that is spelled so.
    pub fn position(&self, name: &str) -> Option<usize> {
        let places = self.by_name.get(&Key::of(name))?;
        places.iter().find(|at| *self.fields[**at].name == *name).or(places.first()).copied()
    }

    pub fn find(&self, name: &str) -> Option<&Field> {
        self.position(name).map(|at| &self.fields[at])
    }

    /// The column that the name means, even if it is not listed.
    pub fn column(&self, name: &str, nodes: &mut Nodes) -> Field {
        if let Some(field) = self.find(name) {
            return field.clone();
        }
        let mut members: Vec<_> = self.stars().map(|star| star.member(name, nodes).node).collect();
        if members.is_empty() {
            members.push(match self.stored {
                Some(table) => nodes.leaf(table, Some(Sym::new(name))),
                None => nodes.add(("name", Key::of(name)), []),
            });
        }
        Field::new(name, nodes.one_of(members))
    }

    pub fn assign(&mut self, name: &str, node: NodeId) {
        match self.position(name) {
            Some(at) => self.fields[at] = Field::new(&self.fields[at].name.clone(), node),
            None => self.extend([Field::new(name, node)]),
        }
    }

    /// The column stays the stored one that it was.
    pub fn revalue(&mut self, name: &str, node: NodeId) {
        match self.position(name) {
            Some(at) => self.fields[at].node = node,
            None => self.assign(name, node),
        }
    }

    /// All its values, in order.
    pub fn row(&self, nodes: &mut Nodes) -> NodeId {
        nodes.add("row", self.fields.iter().map(|field| field.node))
    }

    pub fn whole(&self, nodes: &mut Nodes) -> NodeId {
        let row = self.row(nodes);
        nodes.add("whole", [self.rows, row].into_iter().chain(self.order))
    }

    /// The value in this place. Behind a `*`, it may be any.
    pub fn values_by_position(&self, count: usize, nodes: &mut Nodes) -> Vec<NodeId> {
        let known = self.fields.iter().take_while(|field| field.star.is_none()).map(|field| field.node);
        let mut values: Vec<_> = known.take(count).collect();
        if values.len() < count && !self.is_complete() {
            let row = self.row(nodes);
            values.extend(
                (values.len()..count).map(|position| nodes.add(("position", position), [row])).collect::<Vec<_>>(),
            );
        }
        values
    }

    /// With its first columns under these names.
    pub fn renamed(&self, names: &[&Ident], nodes: &mut Nodes) -> Self {
        let values = self.values_by_position(names.len(), nodes);
        let named = names.iter().zip(values).map(|(name, node)| Field::new(&name.value, node));
        let kept = self.fields.iter().enumerate().filter(|(at, field)| *at >= names.len() || field.star.is_some());
        self.with_fields(named.chain(kept.map(|(_, field)| field.clone())))
    }

    pub fn with_few_stars(self, nodes: &mut Nodes) -> Self {
        if self.stars().count() <= Self::MAX_STARS {
            return self;
        }
        let all = nodes.add("stars", self.stars().map(|star| star.node).collect::<Vec<_>>());
        let named = self.fields.iter().filter(|field| field.star.is_none());
        self.with_fields(named.cloned().chain([Field::unknown(all)]))
    }
}

impl Script<'_, '_> {
    pub(super) fn table(&mut self, name: &[&Ident]) -> usize {
        let id = self.tables.find(name);
        self.place_of(id)
    }

    pub(super) fn location(&mut self, path: &str) -> usize {
        let id = self.tables.location(path);
        self.place_of(id)
    }

    fn place_of(&mut self, id: TableId) -> usize {
        let relation: Relation = self.tables.table(id).relation.clone();
        let tables = &mut self.structure.tables;
        let table = *self.places.entry(relation).or_insert_with_key(|relation| {
            tables.push(relation.clone());
            tables.len() - 1
        });
        if !self.stored.contains_key(&table) {
            let shape = self.tables.shape(id);
            self.structure.listed.extend(shape.fields().iter().map(|field| (table, field.name.clone())));
            let nodes = self.nodes();
            let fields: Vec<_> = (shape.fields().iter())
                .map(|field| Field {
                    name: field.name.clone(),
                    node: nodes.leaf(table, Some(field.name.clone())),
                    origin: Some(table).filter(|_| !field.is_star()),
                    star: field.is_star().then(|| Star { table: Some(table), places: Vec::new() }),
                })
                .collect();
            let rows = Rows { stored: Some(table), ..Rows::new(nodes.leaf(table, None), fields) };
            self.stored.insert(table, Rc::new(rows));
        }
        table
    }

    /// What the table holds at this point of the script.
    pub(super) fn contents(&self, table: usize) -> Rc<Rows> {
        self.written.get(&table).map_or(&self.stored[&table], |written| &written.rows).clone()
    }

    /// `rows` are made from what it held.
    pub(super) fn change(&mut self, table: usize, mut rows: Rows) {
        let guard = self.guard();
        rows.rows = self.nodes().with("if", rows.rows, guard);
        rows.stored = None;
        let is_temporary = self.written.get(&table).is_some_and(|written| written.is_temporary);
        self.program.changed_tables.push(table);
        self.written.insert(table, Written { rows: Rc::new(rows), is_temporary });
    }

    /// In a branch, it may as well keep what it held.
    pub(super) fn replace(&mut self, table: usize, mut rows: Rows, is_temporary: bool) {
        let earlier = self.written.get(&table).filter(|_| self.program.is_in_branch()).map(|it| it.rows.clone());
        let earlier = earlier.map(|earlier| earlier.whole(self.nodes()));
        rows.rows = self.nodes().with("or", rows.rows, earlier);
        rows.order = None;
        self.change(table, rows);
        self.written.entry(table).and_modify(|written| written.is_temporary = is_temporary);
    }
}
