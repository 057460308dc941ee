//! What an M expression stands for.

use std::rc::Rc;

use lineage_model::{Sym, Transform};

use super::frame::Frame;
use super::parser::Function;
use super::sources::Source;
use crate::support::bi::{Table, Trace};

/// In a text, for a piece that is known only at a refresh. SQL reads it as a variable.
pub const UNKNOWN: &str = "${value}";
/// In a list of a table's columns, for all whose names are not known.
pub const OTHER_COLUMNS: &str = "${value} columns";
/// Deeper lists, records and tables are known only by what they are made from.
const MAX_NESTING: u8 = 32;

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(f64),
    /// With what its unknown pieces are made from.
    Text(Rc<str>, Rc<Trace>),
    List(Rc<Items>),
    Record(Rc<Items>),
    Table(Rc<Frame>),
    /// Any one row of the table.
    Row(Rc<Frame>),
    /// With the scope that it was written in.
    Function(Rc<Function>, usize),
    /// A name that no query defines, such as `Table.AddColumn` or `JoinKind.Inner`.
    Library(Sym),
    Source(Rc<Source>),
    /// The bytes of a file.
    File(Table),
    /// Anything else.
    Computed(Rc<Trace>),
}

pub struct Items {
    /// Empty for a list.
    pub names: Vec<Sym>,
    pub values: Vec<Value>,
    trace: Rc<Trace>,
    nesting: u8,
}

impl From<Trace> for Value {
    fn from(trace: Trace) -> Self {
        Self::Computed(Rc::new(trace))
    }
}

impl From<Frame> for Value {
    fn from(frame: Frame) -> Self {
        Self::Table(Rc::new(frame))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into(), Rc::default())
    }
}

impl Value {
    pub fn list(values: Vec<Self>) -> Self {
        Self::List(Self::items(Vec::new(), values))
    }

    pub fn record(fields: impl IntoIterator<Item = (Sym, Self)>) -> Self {
        let (names, values) = fields.into_iter().unzip();
        Self::Record(Self::items(names, values))
    }

    fn items(names: Vec<Sym>, values: Vec<Self>) -> Rc<Items> {
        let values: Vec<_> = values.into_iter().map(Self::shallow).collect();
        let nesting = values.iter().map(Self::nesting).max().unwrap_or_default() + 1;
        Rc::new(Items { names, trace: Rc::new(values.iter().map(Self::trace).collect()), values, nesting })
    }

    pub fn nesting(&self) -> u8 {
        match self {
            Self::List(items) | Self::Record(items) => items.nesting,
            Self::Table(frame) | Self::Row(frame) => frame.nesting + 1,
            _ => 0,
        }
    }

    /// Fit to be put into a list, a record or a table.
    pub fn shallow(self) -> Self {
        if self.nesting() < MAX_NESTING { self } else { self.trace().into() }
    }

    /// Of all that it holds.
    pub fn trace(&self) -> Trace {
        match self {
            Self::Text(_, trace) | Self::Computed(trace) => Trace::clone(trace),
            Self::List(items) | Self::Record(items) => Trace::clone(&items.trace),
            Self::Table(frame) => frame.all_columns().and(frame.rows()),
            Self::Row(frame) => frame.all_columns(),
            Self::File(_) | Self::Source(_) => {
                Trace::unknown_source("a source is read in a way that is not understood")
            }
            Self::Null | Self::Bool(_) | Self::Number(_) | Self::Function(..) | Self::Library(_) => Trace::default(),
        }
    }

    /// Something that is worked out from these.
    pub fn computed<'a>(values: impl IntoIterator<Item = &'a Self>) -> Self {
        values.into_iter().map(Self::trace).collect::<Trace>().used_in(Transform::Transformation).into()
    }

    /// It may hold unknown pieces.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text, _) => Some(text),
            _ => None,
        }
    }

    pub fn name(&self) -> Option<Sym> {
        self.text().filter(|text| !text.contains(UNKNOWN)).map(Sym::new)
    }

    /// One name, or a list of them. None if any is not known.
    pub fn names(&self) -> Option<Vec<Sym>> {
        match self {
            Self::List(items) => items.values.iter().map(Self::name).collect(),
            _ => Some(vec![self.name()?]),
        }
    }

    pub fn members(&self) -> Option<&[Self]> {
        match self {
            Self::List(items) => Some(&items.values),
            _ => None,
        }
    }

    /// It lists columns, of which not all are known, nor their order.
    pub fn has_other_columns(&self) -> bool {
        self.members().is_some_and(|members| members.last().and_then(Self::text) == Some(OTHER_COLUMNS))
    }

    /// For `{{"a", x}, {"b", y}}`, `{"a", x}` or `{"a", "b"}`: each column's name, with what follows it.
    pub fn by_column(&self) -> Option<Vec<(Sym, &[Self])>> {
        fn entry(entry: &Value) -> Option<(Sym, &[Value])> {
            let parts = entry.members().unwrap_or(std::slice::from_ref(entry));
            Some((parts.first()?.name()?, &parts[1..]))
        }
        match self.members() {
            Some(entries) if entries.first().is_none_or(|first| first.members().is_some()) => {
                entries.iter().map(entry).collect()
            }
            _ => Some(vec![entry(self)?]),
        }
    }

    /// Of a record that is written out.
    pub fn get(&self, name: &str) -> Option<&Self> {
        let Self::Record(items) = self else { return None };
        items.names.iter().position(|own| **own == *name).map(|place| &items.values[place])
    }

    /// `value[name]`.
    pub fn field(&self, name: &str) -> Self {
        match self {
            Self::Record(_) => self.get(name).cloned().unwrap_or_default(),
            Self::Row(frame) => frame.column(name).value,
            Self::Table(frame) => match frame.column(name).value {
                value @ (Self::Table(_) | Self::File(_)) => Self::list(vec![value]),
                value => value.trace().and(frame.rows()).into(),
            },
            Self::Source(source) if !matches!(name, "Data" | "Content") && source.has_item() => {
                source.frame().column(name).value
            }
            Self::Source(_) => self.clone(),
            _ => match self.trace().as_copy() {
                Some((table, column)) => super::sources::nested_column(table, column, name).into(),
                None => Self::computed([self]),
            },
        }
    }

    /// `a & b`.
    pub fn concatenate(self, other: Self) -> Self {
        match (&self, &other) {
            (Self::Text(..), _) | (_, Self::Text(..)) => {
                let text = [&self, &other].map(|piece| piece.text().unwrap_or(UNKNOWN)).concat();
                Self::Text(text.into(), Rc::new(Self::computed([&self, &other]).trace()))
            }
            (Self::List(first), Self::List(second)) => Self::list([&first.values[..], &second.values].concat()),
            (Self::Record(first), Self::Record(second)) => {
                let fields = |items: &Items| items.names.iter().cloned().zip(items.values.clone()).collect::<Vec<_>>();
                Self::record(fields(second).into_iter().chain(fields(first)))
            }
            (Self::Table(_) | Self::Source(_), _) => Frame::append(vec![Frame::of(&self), Frame::of(&other)]).into(),
            _ => Self::computed([&self, &other]),
        }
    }

    /// About how much work it is to copy.
    pub fn size(&self) -> usize {
        match self {
            Self::Text(text, trace) => text.len() / 16 + trace.reads.len(),
            Self::List(items) | Self::Record(items) => items.values.len() + items.trace.reads.len(),
            Self::Table(frame) => frame.size(),
            Self::Computed(trace) => trace.reads.len(),
            _ => 0,
        }
    }
}
