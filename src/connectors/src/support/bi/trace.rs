//! What a value is made from.

use std::collections::BTreeSet;

use lineage_model::{AssetName, Dependence, Presence, Sym, TableName, Transform, datasets, without_secrets};

/// A table that a file names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Table {
    pub name: TableName,
    /// As OpenLineage names it, where the file tells.
    pub server: Option<Sym>,
}

impl From<&AssetName> for Table {
    fn from(name: &AssetName) -> Self {
        Self { name: name.into(), server: None }
    }
}

impl Table {
    /// A file, a folder or a web address.
    pub fn at(location: &str) -> Option<Self> {
        let location = without_secrets(location.trim()).replace('\\', "/");
        let location = location.split(['?', '#']).next().filter(|location| !location.is_empty())?;
        Some(Self::from(&datasets::location(location).ok()?.name))
    }

    /// A sheet of this workbook, or a file of this folder.
    pub fn part(&self, part: &str) -> Self {
        let name = Sym::new(&format!("{}/{part}", self.name.name.trim_end_matches('/')));
        Self { name: TableName { name, ..self.name.clone() }, server: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Read {
    /// With several, the column is of whichever has it.
    pub tables: Vec<Table>,
    /// None for the rows alone, as when they are counted.
    pub column: Option<Sym>,
    pub presence: Presence,
    pub transform: Transform,
}

impl Read {
    pub fn dependence(&self) -> Dependence {
        if is_direct(self.transform) { Dependence::Direct } else { Dependence::Indirect }
    }
}

fn is_direct(transform: Transform) -> bool {
    transform <= Transform::Aggregation
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gap {
    pub why: Sym,
    /// What was not understood may read any column of the asset's inputs.
    pub may_read_inputs: bool,
    /// It names a column that is surely not there.
    pub lacks_column: bool,
}

/// Empty for a constant.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Trace {
    pub reads: BTreeSet<Read>,
    pub gaps: BTreeSet<Gap>,
}

impl Trace {
    /// A plain copy.
    pub fn column(table: &Table, column: &str) -> Self {
        Self::column_of_any(vec![table.clone()], column)
    }

    pub fn column_of_any(tables: Vec<Table>, column: &str) -> Self {
        Self::of(tables, Some(Sym::new(column)))
    }

    pub fn rows(table: &Table) -> Self {
        Self::of(vec![table.clone()], None)
    }

    fn of(tables: Vec<Table>, column: Option<Sym>) -> Self {
        let read = Read { tables, column, presence: Presence::Required, transform: Transform::Identity };
        Self { reads: [read].into(), gaps: BTreeSet::new() }
    }

    pub fn not_understood(why: impl AsRef<str>) -> Self {
        Self::gap(why.as_ref(), true)
    }

    pub fn unknown_source(why: impl AsRef<str>) -> Self {
        Self::gap(why.as_ref(), false)
    }

    pub fn missing_column(why: &str) -> Self {
        let gap = Gap { why: Sym::new(why), may_read_inputs: false, lacks_column: true };
        Self { reads: BTreeSet::new(), gaps: [gap].into() }
    }

    fn gap(why: &str, may_read_inputs: bool) -> Self {
        Self { reads: BTreeSet::new(), gaps: [Gap { why: Sym::new(why), may_read_inputs, lacks_column: false }].into() }
    }

    pub fn is_empty(&self) -> bool {
        self.reads.is_empty() && self.gaps.is_empty()
    }

    pub fn add(&mut self, other: Self) {
        self.reads.extend(other.reads);
        self.gaps.extend(other.gaps);
    }

    pub fn and(mut self, other: Self) -> Self {
        self.add(other);
        self
    }

    /// As a part of something else. What only picks rows or branches never becomes a value, nor a key a condition.
    pub fn used_in(self, outer: Transform) -> Self {
        self.with(|read| {
            if is_direct(read.transform) {
                read.transform = read.transform.max(outer);
            } else if read.transform == Transform::Conditional && !is_direct(outer) {
                read.transform = outer;
            }
        })
    }

    /// No surer than this that its columns are there.
    pub fn at_most(self, presence: Presence) -> Self {
        self.with(|read| read.presence = read.presence.max(presence))
    }

    pub fn with(self, change: impl Fn(&mut Read)) -> Self {
        let changed = |mut read| {
            change(&mut read);
            read
        };
        Self { reads: self.reads.into_iter().map(changed).collect(), gaps: self.gaps }
    }

    /// The column that it copies, if that is all that it does.
    pub fn as_copy(&self) -> Option<(&Table, &Sym)> {
        match (self.reads.first(), self.reads.len(), self.gaps.is_empty()) {
            (Some(Read { tables, column: Some(column), transform: Transform::Identity, .. }), 1, true) => {
                tables.first().filter(|_| tables.len() == 1).map(|table| (table, column))
            }
            _ => None,
        }
    }
}

impl FromIterator<Trace> for Trace {
    fn from_iter<I: IntoIterator<Item = Self>>(traces: I) -> Self {
        traces.into_iter().reduce(Self::and).unwrap_or_default()
    }
}
