//! Branches: what each path through one changes, and what is known where they meet.
//!
//! Changes are logged as they are made. A branch is run, its changes are taken as a `Path`, and the log takes them back
//! for the next branch.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::variables::unite_texts;
use super::{Field, Key, Shape, TableId, Tables, Texts, Version};

/// All that can differ from one path to another.
#[derive(Clone, Default)]
pub struct State {
    pub contents: Version,
    pub presence: Presence,
    /// Its columns, since an ALTER.
    pub shape: Option<Rc<Shape>>,
    /// The strings that a variable may hold. None if they are not known.
    pub texts: Option<Texts>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Presence {
    #[default]
    AsBefore,
    Made,
    Dropped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Name {
    Lasting(Key),
    Temporary(Key),
}

/// What was there before a change.
pub enum Change {
    Table(TableId, State),
    Name(Name, Option<TableId>),
}

/// A place in the log.
#[derive(Clone, Copy)]
pub struct Mark(usize);

#[derive(Clone, Default)]
pub struct Path {
    pub(super) tables: BTreeMap<TableId, State>,
    pub(super) names: BTreeMap<Name, Option<TableId>>,
    /// It ends in a jump.
    pub is_early: bool,
}

impl Tables<'_> {
    pub fn mark(&self) -> Mark {
        Mark(self.log.len())
    }

    pub(super) fn change(&mut self, id: TableId, change: impl FnOnce(&mut State)) {
        if !self.table(id).is_settled {
            self.log.push(Change::Table(id, self.table(id).state.clone()));
        }
        self.history.epoch += u64::from(self.table(id).is_viewed);
        change(&mut self.table_mut(id).state);
    }

    pub(super) fn bind(&mut self, name: Name, table: Option<TableId>) {
        let before = self.set_name(name, table);
        self.log.push(Change::Name(name, before));
    }

    fn set_name(&mut self, name: Name, table: Option<TableId>) -> Option<TableId> {
        match table {
            Some(table) => self.names.insert(name, table),
            None => self.names.remove(&name),
        }
    }

    /// How much work `path_since` is.
    pub fn changes_since(&self, mark: Mark) -> usize {
        self.log.len().saturating_sub(mark.0)
    }

    pub fn path_since(&self, mark: Mark) -> Path {
        let mut path = Path::default();
        for change in self.log.get(mark.0..).unwrap_or_default() {
            match change {
                Change::Table(id, _) if self.table(*id).is_settled => {}
                Change::Table(id, _) => _ = path.tables.entry(*id).or_insert_with(|| self.table(*id).state.clone()),
                Change::Name(name, _) => _ = path.names.insert(*name, self.names.get(name).copied()),
            }
        }
        path
    }

    pub fn rewind(&mut self, mark: Mark) {
        self.history.epoch += 1;
        for change in self.log.split_off(mark.0.min(self.log.len())).into_iter().rev() {
            match change {
                Change::Table(id, _) if self.table(id).is_settled => {}
                Change::Table(id, state) => self.table_mut(id).state = state,
                Change::Name(name, table) => _ = self.set_name(name, table),
            }
        }
    }

    /// The temporary names that were given since the mark mean what they did, unless they start with `##`.
    pub fn end_temporaries(&mut self, mark: Mark) {
        let mut before = BTreeMap::new();
        for change in self.log.get(mark.0..).unwrap_or_default() {
            if let Change::Name(name @ Name::Temporary(_), table) = change {
                before.entry(*name).or_insert(*table);
            }
        }
        for (name, table) in before {
            if !self.names.get(&name).is_some_and(|id| self.table(*id).relation.to_string().starts_with("##")) {
                self.bind(name, table);
            }
        }
    }

    /// An error may have struck anywhere since the mark, so each table may hold anything that it has held.
    pub fn unsettle(&mut self, mark: Mark) {
        let mut held: BTreeMap<TableId, Vec<State>> = BTreeMap::new();
        for change in self.log.get(mark.0..).unwrap_or_default() {
            if let Change::Table(id, state) = change {
                held.entry(*id).or_default().push(state.clone());
            }
        }
        for (id, mut states) in held {
            let now = self.table(id).state.clone();
            states.push(now.clone());
            let State { contents, texts, .. } = self.united(id, &states, &[]);
            self.change(id, |state| *state = State { contents, texts, ..now });
        }
    }

    /// Goes on as if any of the paths had been taken from here. `gates` decide which.
    pub fn unite(&mut self, paths: &[Path], gates: &[Version]) {
        self.choices += 1;
        let state_on = |this: &Self, path: &Path, id| path.tables.get(&id).unwrap_or(&this.table(id).state).clone();
        let mut changes = BTreeMap::new();
        for id in lineage_model::into_set(paths.iter().flat_map(|path| path.tables.keys().copied())) {
            let states: Vec<State> = paths.iter().map(|path| state_on(self, path, id)).collect();
            let presence = self.united_presence(id, &states, paths);
            changes.insert(id, State { presence, ..self.united(id, &states, gates) });
        }
        for name in lineage_model::into_set(paths.iter().flat_map(|path| path.names.keys().copied())) {
            let table_on = |path: &Path| path.names.get(&name).copied().unwrap_or(self.names.get(&name).copied());
            let named: Vec<_> =
                paths.iter().filter_map(|it| table_on(it).map(|id| (id, state_on(self, it, id)))).collect();
            let is_there = |state: &State| state.presence != Presence::Dropped;
            let best =
                named.iter().max_by_key(|(id, state)| (is_there(state), self.table(*id).made, *id)).map(|it| it.0);
            let mut there: Vec<_> = named.into_iter().filter(|(_, state)| is_there(state)).collect();
            // Paths that make one table each leave one table, with the rows of all.
            if let Some(best) = best.filter(|best| there.iter().any(|(id, _)| id != best)) {
                there.sort_by_key(|(id, _)| *id != best);
                let merged = self.as_one_table(best, &there);
                changes.insert(best, merged);
            }
            self.bind(name, best);
        }
        for (id, merged) in changes {
            self.change(id, |state| *state = merged);
        }
    }

    fn as_one_table(&mut self, best: TableId, all: &[(TableId, State)]) -> State {
        let mut versions = Vec::new();
        let mut shapes = Vec::new();
        for (id, state) in all {
            versions.push(self.in_loops(*id, state.contents));
            shapes.extend(state.shape.clone().or(self.table(*id).shape.clone()).filter(|_| self.table(*id).made));
            self.table_mut(*id).is_read |= *id != best;
        }
        self.table_mut(best).formula = None;
        let shape = self.united_shape(best, &shapes);
        State { contents: self.history.either(versions, &[]), shape, ..all[0].1.clone() }
    }

    fn united(&mut self, id: TableId, states: &[State], gates: &[Version]) -> State {
        let versions: Vec<Version> = states.iter().map(|state| self.in_loops(id, state.contents)).collect();
        let gates = if self.table(id).variable.is_some() { gates } else { &[] };
        let shapes: Vec<_> = match states.iter().any(|state| state.shape.is_some()) {
            true => states.iter().filter_map(|state| state.shape.clone().or(self.table(id).shape.clone())).collect(),
            false => Vec::new(),
        };
        State {
            contents: self.history.either(versions, gates),
            presence: Presence::AsBefore,
            shape: self.united_shape(id, &shapes),
            texts: unite_texts(states.iter().map(|state| state.texts.as_ref()), self.choices),
        }
    }

    /// A table is gone only if it is gone on every path. But one that the script makes and drops is a staging table,
    /// even if an early return would leave it behind.
    fn united_presence(&self, id: TableId, states: &[State], paths: &[Path]) -> Presence {
        let is_dropped = |state: &State| state.presence == Presence::Dropped;
        let is_kept = |(state, path): (&State, &Path)| state.presence == Presence::Made && !path.is_early;
        match self.table(id).made {
            true if states.iter().any(is_dropped) && !states.iter().zip(paths).any(is_kept) => Presence::Dropped,
            true => Presence::Made,
            false if states.iter().all(is_dropped) => Presence::Dropped,
            false => Presence::AsBefore,
        }
    }

    /// Every column that the table has on some path.
    fn united_shape(&mut self, id: TableId, shapes: &[Rc<Shape>]) -> Option<Rc<Shape>> {
        let first = shapes.first()?;
        if shapes.iter().all(|shape| Rc::ptr_eq(shape, first)) {
            return Some(first.clone());
        }
        let before = self.known_shape(id).cloned().unwrap_or_default();
        let lacks = |shape: &Shape, field: &Field| shape.find(field.key, &field.name).is_none();
        let stays = |field: &&Field| shapes.iter().any(|shape| !lacks(shape, field));
        let mut all: Shape = before.fields().iter().filter(stays).cloned().collect();
        let may_go = all.fields().iter().filter(|field| shapes.iter().any(|shape| lacks(shape, field)));
        let may_go: Vec<Key> = may_go.map(|field| field.key).collect();
        self.table_mut(id).may_lose.extend(may_go);
        for field in shapes.iter().flat_map(|shape| shape.fields()) {
            if lacks(&all, field) {
                all.push(field.clone());
            }
        }
        Some(self.columns_named(id, all.fields().iter().cloned(), &[]))
    }
}
