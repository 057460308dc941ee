//! DAX's functions that give tables, and which columns those have.

use lineage_model::{Transform, into_set, same_without_case};

use super::parser::Expr;
use super::tracer::{Names, Tracer};
use crate::support::bi::Trace;

/// A table that has more is known only by what it is made from.
const MAX_COLUMNS: usize = 2_000;

/// They give their first argument, or the columns that are their arguments, with fewer or other rows.
const KEEPING: [&str; 33] = [
    "FILTER",
    "CALCULATETABLE",
    "VALUES",
    "DISTINCT",
    "FILTERS",
    "RELATEDTABLE",
    "KEEPFILTERS",
    "EXCEPT",
    "INTERSECT",
    "ALLEXCEPT",
    "NONVISUAL",
    "DATEADD",
    "DATESBETWEEN",
    "DATESINPERIOD",
    "DATESYTD",
    "DATESQTD",
    "DATESMTD",
    "SAMEPERIODLASTYEAR",
    "PARALLELPERIOD",
    "PREVIOUSDAY",
    "PREVIOUSMONTH",
    "PREVIOUSQUARTER",
    "PREVIOUSYEAR",
    "NEXTDAY",
    "NEXTMONTH",
    "NEXTQUARTER",
    "NEXTYEAR",
    "STARTOFMONTH",
    "STARTOFQUARTER",
    "STARTOFYEAR",
    "ENDOFMONTH",
    "ENDOFQUARTER",
    "ENDOFYEAR",
];

#[derive(Clone)]
struct Column {
    /// The model's table that it is a column of. None for one that an expression makes.
    table: Option<usize>,
    name: String,
    trace: Trace,
}

/// A table. A single value is one that has no columns.
#[derive(Clone, Default)]
pub struct Value {
    /// The model's tables, all of whose columns it has.
    tables: Vec<usize>,
    columns: Vec<Column>,
    /// Set where the names of its columns are not known.
    pub any_other: Option<Trace>,
    /// What else it is made from: for a table, what picks its rows.
    rest: Trace,
}

impl Value {
    pub fn scalar(trace: Trace) -> Self {
        Self { rest: trace, ..Self::default() }
    }

    pub fn opaque(trace: Trace) -> Self {
        Self { any_other: Some(trace), ..Self::default() }
    }

    pub fn of_table(table: usize) -> Self {
        Self { tables: vec![table], ..Self::default() }
    }

    pub fn of_columns(columns: impl IntoIterator<Item = (String, Trace)>) -> Self {
        let columns = columns.into_iter().map(|(name, trace)| Column { table: None, name, trace });
        Self { columns: columns.collect(), ..Self::default() }
    }

    pub fn first_table(&self) -> Option<usize> {
        self.tables.first().copied()
    }

    pub fn restrict(&mut self, trace: Trace) {
        self.rest.add(trace);
    }

    pub fn made_column(&self, name: &str) -> Option<Trace> {
        let mut made = self.columns.iter().filter(|column| column.table.is_none());
        made.find(|column| same_without_case(&column.name, name)).map(|column| column.trace.clone())
    }

    pub fn column(&self, table: Option<usize>, name: &str, names: &dyn Names) -> Option<Trace> {
        let fits = |own: Option<usize>| table.is_none() || own == table;
        let listed = self.columns.iter().find(|column| fits(column.table) && same_without_case(&column.name, name));
        let mut whole = self.tables.iter().filter(|own| fits(Some(**own)));
        let of_whole =
            || whole.find_map(|table| Some(Trace::column(&names.asset(*table), names.member(*table, name)?)));
        listed.map(|column| column.trace.clone()).or_else(of_whole)
    }

    /// What decides its rows, its own columns aside.
    pub fn rows(&self, names: &dyn Names) -> Trace {
        self.tables.iter().map(|table| Trace::rows(&names.asset(*table))).chain([self.rest.clone()]).collect()
    }

    /// For going through its rows.
    pub fn keys(&self, names: &dyn Names) -> Trace {
        self.whole(names).used_in(Transform::GroupBy)
    }

    /// Where it is used as one value.
    pub fn whole(&self, names: &dyn Names) -> Trace {
        let columns = self.columns.iter().map(|column| column.trace.clone()).chain(self.any_other.clone());
        columns.chain([self.rows(names)]).collect()
    }

    fn add(&mut self, other: Self) {
        self.tables.extend(other.tables);
        self.tables = if self.tables.len() > 8 {
            into_set(self.tables.iter().copied())
        } else {
            std::mem::take(&mut self.tables)
        };
        self.columns.extend(other.columns);
        let excess = self.columns.split_off(self.columns.len().min(MAX_COLUMNS)).into_iter().map(|column| column.trace);
        self.any_other = self.any_other.take().into_iter().chain(other.any_other).chain(excess).reduce(Trace::and);
        self.rest.add(other.rest);
    }

    /// With each column listed, in order.
    fn spelled_out(self, names: &dyn Names) -> Self {
        let of_table = |table: &usize| {
            let asset = names.asset(*table);
            let column =
                |name: &str| Column { table: Some(*table), name: name.into(), trace: Trace::column(&asset, name) };
            names.columns(*table).into_iter().map(column).collect::<Vec<_>>()
        };
        let columns = self.tables.iter().flat_map(of_table).chain(self.columns.iter().cloned()).collect();
        Self { tables: Vec::new(), columns, rest: self.rows(names), any_other: self.any_other }
    }
}

impl Tracer<'_> {
    /// Where a column stands for a table of its values.
    fn as_table(&mut self, expression: &Expr) -> Value {
        let Expr::Member(table, name) = expression else { return self.evaluate(expression) };
        let trace = self.member(table.as_deref(), name, true);
        let table = table.as_ref().and_then(|table| self.names.table(table));
        Value { columns: vec![Column { table, name: name.clone(), trace }], ..Value::default() }
    }

    /// `{ 1, 2 }` has the column Value, and `{ (1, 2) }` has Value1 and Value2.
    pub(super) fn constructor(&mut self, rows: &[Expr]) -> Value {
        let mut traces = Vec::<Trace>::new();
        for row in rows {
            let cells = if let Expr::Row(cells) = row { cells } else { std::slice::from_ref(row) };
            traces.resize(traces.len().max(cells.len()), Trace::default());
            for (trace, cell) in traces.iter_mut().zip(cells) {
                trace.add(self.trace(cell));
            }
        }
        let is_single = traces.len() == 1;
        let name = |position: usize| if is_single { "Value".into() } else { format!("Value{}", position + 1) };
        Value::of_columns(traces.into_iter().enumerate().map(|(position, trace)| (name(position), trace)))
    }

    /// None for any other function.
    pub(super) fn table_function(&mut self, name: &str, arguments: &[Expr]) -> Option<Value> {
        let (first, rest) = arguments.split_first().unwrap_or((&Expr::Constant, &[]));
        Some(match name {
            _ if KEEPING.contains(&name) => self.picked(first, rest, Transform::Filter),
            "TOPN" | "SAMPLE" | "OFFSET" | "INDEX" if rest.first().is_some_and(|it| !is_ordering(it)) => {
                let mut table = self.picked(&rest[0], &rest[1..], Transform::Sort);
                table.restrict(self.trace(first).used_in(Transform::Filter));
                table
            }
            "ALL"
            | "ALLSELECTED"
            | "ALLNOBLANKROW"
            | "CROSSJOIN"
            | "NATURALINNERJOIN"
            | "NATURALLEFTOUTERJOIN"
            | "GENERATE"
            | "GENERATEALL"
            | "ROLLUP"
            | "ROLLUPGROUP" => {
                let mut all = Value::default();
                for argument in arguments {
                    let next = self.within(&all, |tracer| tracer.as_table(argument));
                    all.add(next);
                }
                all
            }
            "ADDCOLUMNS" | "SELECTCOLUMNS" | "SUMMARIZE" | "GROUPBY" => {
                let table = self.as_table(first);
                let mut listed =
                    self.within(&table, |tracer| tracer.listed(rest, name == "SUMMARIZE" || name == "GROUPBY"));
                if name == "ADDCOLUMNS" {
                    let mut all = table;
                    all.add(listed);
                    return Some(all);
                }
                listed.restrict(table.rows(self.names));
                listed
            }
            "SUMMARIZECOLUMNS" | "ROW" => self.listed(arguments, true),
            "UNION" => self.union(arguments),
            "TREATAS" => Value::scalar(self.trace_all(arguments, Transform::Filter)),
            "CALENDAR" => Value::of_columns([("Date".into(), self.trace_all(arguments, Transform::Transformation))]),
            "GENERATESERIES" => {
                Value::of_columns([("Value".into(), self.trace_all(arguments, Transform::Transformation))])
            }
            "CALENDARAUTO" | "DATATABLE" => Value::opaque(Trace::default()),
            "CURRENTGROUP" => self.rows.last().cloned().unwrap_or_default(),
            _ if name.starts_with("INFO.") => Value::opaque(Trace::default()),
            _ => return None,
        })
    }

    fn picked(&mut self, table: &Expr, conditions: &[Expr], transform: Transform) -> Value {
        let mut table = self.as_table(table);
        let conditions = self.within(&table, |tracer| tracer.trace_all(conditions, transform));
        table.restrict(conditions);
        table
    }

    /// Columns, filters, and pairs of a name and an expression.
    fn listed(&mut self, arguments: &[Expr], is_grouping: bool) -> Value {
        let mut table = Value::default();
        let mut arguments = arguments.iter();
        while let Some(argument) = arguments.next() {
            match argument {
                Expr::Text(name) => {
                    let trace = arguments.next().map(|expression| self.trace(expression)).unwrap_or_default();
                    table.add(Value::of_columns([(name.clone(), trace)]));
                }
                Expr::Member(..) => table.add(self.as_table(argument)),
                Expr::Call(name, _) if is_grouping && name.starts_with("ROLLUP") => table.add(self.as_table(argument)),
                filter => table.restrict(self.trace(filter).used_in(Transform::Filter)),
            }
        }
        table
    }

    /// Columns match by position, and have the names of the first table's.
    fn union(&mut self, arguments: &[Expr]) -> Value {
        let names = self.names;
        let mut parts =
            arguments.iter().map(|argument| self.as_table(argument).spelled_out(names)).collect::<Vec<_>>().into_iter();
        let mut all = parts.next().unwrap_or_default();
        for part in parts {
            for (position, column) in all.columns.iter_mut().enumerate() {
                let other = part.columns.get(position).map(|other| other.trace.clone()).or(part.any_other.clone());
                column.trace.add(other.unwrap_or_default());
            }
            if let Some(any) = &mut all.any_other {
                any.add(part.whole(names));
            }
            all.rest.add(part.rest);
        }
        all
    }
}

fn is_ordering(expression: &Expr) -> bool {
    matches!(expression, Expr::Call(name, _) if matches!(&**name, "ORDERBY" | "PARTITIONBY"))
        || matches!(expression, Expr::Constant)
}
