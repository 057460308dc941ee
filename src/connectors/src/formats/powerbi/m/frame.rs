//! A table after some steps.

use std::collections::BTreeSet;
use std::rc::Rc;

use lineage_model::{Presence, Sym, Transform, into_set, quoted, same_without_case};

use super::value::Value;
use crate::support::bi::{Formula, Table, Trace};

const WHOLE_ROW: &str = "it is made from whole rows, whose columns are not known";

#[derive(Clone, Default)]
pub struct Cell {
    pub value: Value,
    trace: Rc<Trace>,
    /// The last step that computed it.
    expression: Option<Sym>,
}

impl Cell {
    pub fn new(value: impl Into<Value>, expression: &str) -> Self {
        let value = value.into().shallow();
        let Formula { expression, trace, .. } = Formula::new(expression, value.trace());
        Self { value, trace: Rc::new(trace), expression }
    }

    pub fn trace(&self) -> Trace {
        Trace::clone(&self.trace)
    }

    pub fn formula(&self) -> Formula {
        Formula { expression: self.expression.clone(), line: 0, trace: self.trace() }
    }
}

impl From<Trace> for Cell {
    fn from(trace: Trace) -> Self {
        Self::new(trace, "")
    }
}

/// Tables whose columns come through under their own names. With several, each column is of whichever has it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Passage {
    tables: Vec<Table>,
    presence: Presence,
    /// Removed, or renamed.
    gone: BTreeSet<Sym>,
}

#[derive(Clone, Default)]
pub struct Frame {
    /// Those that its steps have named.
    columns: Vec<(Sym, Cell)>,
    passages: Vec<Passage>,
    /// What else any other column is made from.
    others: Option<Cell>,
    pub conditions: BTreeSet<Formula>,
    /// The tables and columns that its steps fail without.
    pub needs: Trace,
    pub nesting: u8,
}

impl Frame {
    pub fn of_table(table: &Table) -> Self {
        let passage = Passage { tables: vec![table.clone()], presence: Presence::Required, gone: BTreeSet::new() };
        Self { passages: vec![passage], needs: Trace::rows(table), ..Self::default() }
    }

    /// Each of its columns, whatever they are called, is made from this.
    pub fn made_from(trace: Trace) -> Self {
        Self { others: Some(trace.into()), ..Self::default() }
    }

    /// Where a table is expected.
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Table(frame) | Value::Row(frame) => Self::clone(frame),
            Value::Source(source) => source.frame(),
            Value::Computed(trace) if !trace.gaps.is_empty() => Self::made_from(Trace::clone(trace)),
            // Power BI loads a value or a list as a table of one column.
            Value::Text(..) | Value::Number(_) | Value::Bool(_) | Value::List(_) => Self::made_from(value.trace()),
            _ => Self::made_from(
                value.trace().and(Trace::not_understood("a step gives something that is no known table")),
            ),
        }
    }

    /// After a step that may have done anything with its columns.
    pub fn obscured(self, why: &str) -> Self {
        let has_inputs =
            !self.needs.reads.is_empty() || self.columns.iter().any(|(_, cell)| !cell.trace.reads.is_empty());
        let mut trace = if has_inputs { Trace::not_understood(why) } else { Trace::default() };
        trace.gaps.extend(self.all_columns().gaps.into_iter().filter(|gap| *gap.why != *WHOLE_ROW));
        Self { others: Some(trace.into()), ..self.without_columns() }
    }

    pub fn without_columns(&self) -> Self {
        Self { conditions: self.conditions.clone(), needs: self.needs.clone(), ..Self::default() }
    }

    pub fn size(&self) -> usize {
        self.columns.len() + self.passages.len() + self.conditions.len() + self.needs.reads.len()
    }

    /// The columns that its steps have named.
    pub fn names(&self) -> Vec<Sym> {
        self.columns.iter().map(|(name, _)| name.clone()).collect()
    }

    /// It may have columns that no step has named.
    pub fn is_open(&self) -> bool {
        !self.passages.is_empty() || self.others.is_some()
    }

    /// The one table whose columns come through.
    pub fn source(&self) -> Option<&Table> {
        match &self.passages[..] {
            [Passage { tables, .. }] if tables.len() == 1 => tables.first(),
            _ => None,
        }
    }

    fn named(&self, name: &str) -> Option<&Cell> {
        self.columns.iter().find(|(own, _)| **own == *name).map(|(_, cell)| cell)
    }

    pub fn find(&self, name: &str) -> Option<Cell> {
        if let Some(cell) = self.named(name) {
            return Some(cell.clone());
        }
        let passages = self.passages.iter().filter(|passage| !passage.gone.contains(&Sym::new(name)));
        let passed: Trace =
            passages.map(|it| Trace::column_of_any(it.tables.clone(), name).at_most(it.presence)).collect();
        match &self.others {
            Some(others) if passed.is_empty() => Some(others.clone()),
            Some(others) => Some(passed.and(others.trace()).into()),
            None if !passed.is_empty() => Some(passed.into()),
            None => self.columns.iter().find(|(own, _)| same_without_case(own, name)).map(|(_, cell)| cell.clone()),
        }
    }

    pub fn column(&self, name: &str) -> Cell {
        self.find(name).unwrap_or_else(|| Trace::unknown_source(no_column(name)).into())
    }

    /// For the model, whose refresh fails unless the column is there.
    pub fn load(&self, name: &str) -> Cell {
        self.find(name).unwrap_or_else(|| Trace::missing_column(&no_column(name)).into())
    }

    /// For a step that fails unless the column is there.
    pub fn require(&mut self, name: &Sym, presence: Presence) -> Cell {
        let cell = if presence == Presence::Required { self.load(name) } else { self.column(name) };
        self.needs.reads.extend(cell.trace().at_most(presence).reads);
        cell
    }

    pub fn set(&mut self, name: Sym, cell: Cell) {
        self.nesting = self.nesting.max(cell.value.nesting());
        match self.columns.iter_mut().find(|(own, _)| *own == name) {
            Some((_, own)) => *own = cell,
            None => self.columns.push((name, cell)),
        }
    }

    pub fn remove(&mut self, name: &Sym) {
        self.columns.retain(|(own, _)| own != name);
        for passage in &mut self.passages {
            passage.gone.insert(name.clone());
        }
    }

    /// From now on, a column that no step names is either one that comes through or is made like this.
    pub fn add_others(&mut self, cell: Cell) {
        for passage in &mut self.passages {
            passage.presence = Presence::Possible;
        }
        let earlier = self.others.take().map(|others| others.trace()).unwrap_or_default();
        self.others = Some(Cell { expression: cell.expression.clone(), ..earlier.and(cell.trace()).into() });
    }

    pub fn all_columns(&self) -> Trace {
        let cells = self.columns.iter().map(|(_, cell)| cell).chain(&self.others);
        let unnamed = (!self.passages.is_empty()).then(|| Trace::not_understood(WHOLE_ROW));
        cells.map(Cell::trace).chain(unnamed).collect()
    }

    /// What decides which rows it has, for a value that is worked out from them.
    pub fn rows(&self) -> Trace {
        let mut tables = self.needs.clone();
        tables.reads.retain(|read| read.column.is_none());
        self.conditions.iter().map(|condition| condition.trace.clone()).chain([tables]).collect()
    }

    pub fn restrict(&mut self, expression: &str, mut trace: Trace, transform: Transform) {
        // To drop blank rows is to look at whatever columns there are.
        let gaps = trace.gaps.len();
        trace.gaps.retain(|gap| *gap.why != *WHOLE_ROW);
        if !trace.is_empty() && trace.gaps.len() == gaps {
            self.conditions.insert(Formula::new(expression, trace.used_in(transform)));
        }
    }

    pub fn depend_on(&mut self, other: &Self) {
        self.conditions.extend(other.conditions.iter().cloned());
        self.needs.add(other.needs.clone());
    }

    /// One below the other. A column may be missing from some.
    pub fn append(mut parts: Vec<Self>) -> Self {
        if parts.len() == 1 {
            return parts.remove(0);
        }
        let mut all = Self::default();
        let mut seen = BTreeSet::new();
        for name in parts.iter().flat_map(Self::names).filter(|name| seen.insert(name.clone())) {
            if let Some(value) = nested_in_all(&parts, &name) {
                all.set(name, Cell::new(value, ""));
                continue;
            }
            // A column that a step makes in one part is no sign that another part's source has it.
            let is_made = |cell: &Cell| cell.trace.as_copy().is_none_or(|(_, column)| *column != name);
            // A table that is typed in, such as an empty one to fall back on, has the others' shape.
            let loaded = parts.iter().filter(|part| !part.needs.is_empty());
            let is_made = loaded.filter_map(|part| part.named(&name)).any(is_made);
            let doubt = if is_made { Presence::Possible } else { Presence::Likely };
            let of_part = |part: &Self| match part.named(&name) {
                Some(cell) => Some(cell.trace()),
                None => Some(part.find(&name)?.trace().at_most(doubt)),
            };
            let expression = parts.iter().find_map(|part| part.named(&name)?.expression.clone());
            all.set(name.clone(), Cell { expression, ..parts.iter().filter_map(of_part).collect::<Trace>().into() });
        }
        for part in &parts {
            all.depend_on(part);
        }
        let passages = parts.iter().flat_map(|part| &part.passages);
        all.passages =
            into_set(passages.map(|it| Passage { presence: it.presence.max(Presence::Likely), ..it.clone() }));
        let others: Vec<_> = parts.iter().filter_map(|part| part.others.as_ref()).map(Cell::trace).collect();
        all.others = (!others.is_empty()).then(|| others.into_iter().collect::<Trace>().into());
        all
    }

    /// Side by side. Of two columns with one name, this one's counts.
    pub fn join(&mut self, other: &Self) {
        self.depend_on(other);
        for (name, cell) in &other.columns {
            if self.named(name).is_none() {
                self.set(name.clone(), cell.clone());
            }
        }
        match (self.passages.is_empty(), other.passages.is_empty()) {
            (true, _) => self.passages.clone_from(&other.passages),
            (false, true) => {}
            (false, false) => {
                let tables = into_set(self.passages.iter().chain(&other.passages).flat_map(|it| it.tables.clone()));
                let gone = self.passages[0].gone.intersection(&other.passages[0].gone).cloned().collect();
                self.passages = vec![Passage { tables, presence: Presence::Required, gone }];
            }
        }
        // A constant says nothing of the columns that come through.
        match [self.others.take(), other.others.clone()].into_iter().flatten().map(|it| it.trace()).reduce(Trace::and) {
            Some(others) if !others.is_empty() || self.passages.is_empty() => self.add_others(others.into()),
            _ => {}
        }
    }
}

fn no_column(name: &str) -> String {
    format!("its query has no column {}", quoted(name))
}

/// The file or the tables that a column holds, if it does so in every part.
fn nested_in_all(parts: &[Frame], name: &str) -> Option<Value> {
    let values: Vec<_> = parts.iter().map(|part| part.named(name).map(|cell| &cell.value)).collect::<Option<_>>()?;
    match values.first()? {
        Value::File(first) => {
            values.iter().all(|it| matches!(it, Value::File(own) if own == first)).then(|| Value::File(first.clone()))
        }
        // One level only, so that appending costs what the parts' sizes say.
        _ if values.iter().all(|it| matches!(it, Value::Table(inner) if inner.nesting == 0)) => {
            Some(Frame::append(values.into_iter().map(Frame::of).collect()).into())
        }
        _ => None,
    }
}
