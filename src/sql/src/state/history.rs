//! Every version of what the script's tables hold, as a graph.

use recursive::recursive;
use rustc_hash::FxHashMap;

use lineage_model::Sym;

use super::{Key, Replaces, TableId, Tables, Write};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(usize);

impl Version {
    /// What a table holds before the script writes to it.
    pub const INITIAL: Self = Self(0);
}

pub enum Contents {
    Initial,
    /// The place of a write.
    Written {
        before: Version,
        write: usize,
    },
    /// Only how many rows a write had, as in `FOUND`, or whether a condition held.
    RowsOf(usize),
    /// A column has a new name, or is gone.
    Altered {
        before: Version,
        from: Sym,
        to: Option<Key>,
    },
    /// Any of several, as the gates decide.
    Merged {
        of: Vec<Version>,
        gates: Vec<Version>,
    },
}

/// A loop that is running.
pub struct OpenLoop {
    first_version: Version,
    first_table: TableId,
    /// What each table that it has read holds at the start of a round.
    heads: FxHashMap<TableId, Version>,
}

pub struct History {
    versions: Vec<Contents>,
    pub writes: Vec<Write>,
    loops: Vec<OpenLoop>,
    /// Rises whenever a view may show something new.
    pub(super) epoch: u64,
}

impl Default for History {
    fn default() -> Self {
        Self { versions: vec![Contents::Initial], writes: Vec::new(), loops: Vec::new(), epoch: 1 }
    }
}

impl History {
    pub fn get(&self, version: Version) -> &Contents {
        &self.versions[version.0]
    }

    pub fn add(&mut self, contents: Contents) -> Version {
        self.versions.push(contents);
        Version(self.versions.len() - 1)
    }

    /// A version that `link` can add to later.
    pub fn open(&mut self, of: impl IntoIterator<Item = Version>) -> Version {
        self.add(Contents::Merged { of: of.into_iter().collect(), gates: Vec::new() })
    }

    pub fn link(&mut self, open: Version, more: Version, gate: Option<Version>) {
        if let Contents::Merged { of, gates } = &mut self.versions[open.0] {
            of.push(more);
            gates.extend(gate);
        }
    }

    pub fn either(&mut self, versions: impl IntoIterator<Item = Version>, gates: &[Version]) -> Version {
        let gates: Vec<_> = gates.iter().copied().filter(|gate| *gate != Version::INITIAL).collect();
        let mut of = lineage_model::into_set(versions);
        if of.len() < 2 || gates.is_empty() {
            of.retain(|version| *version != Version::INITIAL);
            if of.len() < 2 {
                return of.pop().unwrap_or_default();
            }
        }
        self.add(Contents::Merged { of, gates })
    }
}

impl Tables<'_> {
    /// Adds a write that changes no table, and gives its place.
    pub fn note(&mut self, mut write: Write) -> usize {
        let edges = write.columns.all_edges().chain(&write.rows);
        write.inputs.extend(edges.map(|edge| self.table_of(edge.column)));
        write.inputs.sort_unstable();
        write.inputs.dedup();
        write.line = self.call_line.unwrap_or(write.line);
        write.reads = self.versions_of(&write.inputs);
        // A table that is only updated from itself has passed nothing on.
        for input in write.inputs.iter().filter(|input| write.target != Some(**input)) {
            self.table_mut(*input).is_read = true;
        }
        self.history.writes.push(write);
        self.history.writes.len() - 1
    }

    /// Adds a write, after which its target holds something new.
    pub fn record(&mut self, write: Write) -> usize {
        let is_variable = write.target.is_some_and(|target| self.table(target).variable.is_some());
        let (target, replaces) = (write.target, write.replaces);
        // What decides a variable's value joins it where the paths meet.
        let at = self.note(Write { guard: if is_variable { Version::INITIAL } else { self.guard }, ..write });
        if let Some(target) = target {
            let is_emptied = matches!(replaces, Replaces::Everything | Replaces::Rows);
            let before = if is_emptied { Version::INITIAL } else { self.stored(target) };
            let version = self.history.add(Contents::Written { before, write: at });
            self.change(target, |state| state.contents = version);
            self.table_mut(target).last_write = Some(at);
            self.learn_types(target, at);
        }
        at
    }

    fn versions_of(&mut self, tables: &[TableId]) -> Vec<(TableId, Version)> {
        let versions = tables.iter().map(|table| (*table, self.contents(*table)));
        versions.filter(|(_, version)| *version != Version::INITIAL).collect()
    }

    /// What a reader of the table gets now. A view and a generated column are worked out as they are read.
    #[recursive]
    pub fn contents(&mut self, id: TableId) -> Version {
        let stored = self.stored(id);
        let Some(formula) = self.table(id).formula else { return stored };
        let (epoch, known) = self.table(id).derived;
        if epoch == self.history.epoch {
            return known;
        }
        // Its own columns are read from this very version.
        let version = self.history.open([]);
        self.table_mut(id).derived = (self.history.epoch, version);
        let mut write = self.history.writes[formula].clone();
        let is_view = write.replaces != Replaces::Columns;
        write.reads =
            self.versions_of(&lineage_model::into_set(write.inputs.iter().copied().chain((!is_view).then_some(id))));
        let before = if is_view { Version::INITIAL } else { stored };
        self.history.writes.push(Write { is_shown: false, ..write });
        self.history.versions[version.0] = Contents::Written { before, write: self.history.writes.len() - 1 };
        version
    }

    /// From now on, a reader of the table gets this write anew.
    pub fn derive(&mut self, id: TableId, write: usize) {
        self.table_mut(id).formula = Some(write);
        self.history.epoch += u64::from(self.table(id).is_read);
        for input in self.history.writes[write].inputs.clone() {
            self.table_mut(input).is_viewed = true;
        }
    }

    /// Adds generated columns to those that the table has.
    pub fn derive_columns(&mut self, id: TableId, mut write: Write) {
        for (field, sources) in
            self.table(id).formula.iter().flat_map(|earlier| self.history.writes[*earlier].columns.iter())
        {
            write.columns.add(field, sources.clone(), true);
        }
        let write = self.note(write);
        // It reads nothing until somebody reads the table.
        self.history.writes[write].inputs.retain(|input| *input != id);
        self.derive(id, write);
        self.table_mut(id).is_viewed = true;
    }

    pub fn stored(&mut self, id: TableId) -> Version {
        self.in_loops(id, self.table(id).state.contents)
    }

    /// What was written before a loop may have been replaced by an earlier round.
    pub(super) fn in_loops(&mut self, id: TableId, written: Version) -> Version {
        let mut version = written;
        for at in 0..self.history.loops.len() {
            let open = &self.history.loops[at];
            if written < open.first_version && id < open.first_table {
                version = open.heads.get(&id).copied().unwrap_or_else(|| self.history.open([version]));
                self.history.loops[at].heads.insert(id, version);
            }
        }
        version
    }

    pub fn open_loop(&mut self) {
        let first_version = Version(self.history.versions.len());
        self.history.loops.push(OpenLoop { first_version, first_table: self.next_id(), heads: FxHashMap::default() });
        self.history.epoch += 1;
    }

    /// The tables that the innermost loop has read as they were before a round.
    pub fn loop_reads(&self) -> Vec<TableId> {
        lineage_model::into_set(self.history.loops.last().into_iter().flat_map(|open| open.heads.keys().copied()))
    }

    /// The next round reads a table that this one has made anew in the place of the old. The names must be as they
    /// were before the loop.
    pub fn link_remade(&mut self, round: &super::Path) {
        for (name, new) in &round.names {
            let head = self.names.get(name).and_then(|old| self.history.loops.last()?.heads.get(old)).copied();
            if let Some((head, new)) = head.zip(*new)
                && let Some(state) = round.tables.get(&new)
            {
                self.history.link(head, state.contents, None);
                self.table_mut(new).is_read = true;
            }
        }
    }

    /// `round` is what one round changes, and `gate` decides how many there are.
    pub fn close_loop(&mut self, round: &super::Path, gate: Version) {
        for (id, head) in self.history.loops.pop().map(|open| open.heads).unwrap_or_default() {
            if let Some(state) = round.tables.get(&id).filter(|state| state.contents != head) {
                self.history.link(head, state.contents, self.table(id).variable.as_ref().map(|_| gate));
            }
        }
        self.history.epoch += 1;
    }

    /// What a table held earlier may be in it again.
    pub fn bring_back(&mut self, id: TableId, earlier: Version) {
        let now = self.stored(id);
        let version = self.history.open([now, earlier]);
        self.change(id, |state| state.contents = version);
    }

    /// Renames or drops a column of what the table holds.
    pub fn alter_contents(&mut self, id: TableId, from: &str, to: Option<&str>) {
        let before = self.stored(id);
        if before != Version::INITIAL {
            let version = self.history.add(Contents::Altered { before, from: Sym::new(from), to: to.map(Key::of) });
            self.change(id, |state| state.contents = version);
            let writes = self.history.writes.len();
            self.table_mut(id).alterations.push((writes, Key::of(from), to.map(Sym::new)));
        }
    }
}
