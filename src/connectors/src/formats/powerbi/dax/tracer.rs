//! What a DAX expression reads, and how.

use std::rc::Rc;

use lineage_model::{Transform, fold, quoted};
use rustc_hash::FxHashMap;

use super::parser::{Expr, parse, parse_function};
use super::tables::Value;
use crate::support::bi::{Table, Trace};

/// What DAX needs to know of a model. Names match without case, and tables are known by their places.
pub trait Names {
    fn table(&self, name: &str) -> Option<usize>;
    fn asset(&self, table: usize) -> Table;
    /// For a table that the model lacks.
    fn missing(&self, table: &str, member: &str) -> Trace;
    /// A column or a measure of the table, as the model spells it.
    fn member(&self, table: usize, name: &str) -> Option<&str>;
    fn columns(&self, table: usize) -> Vec<&str>;
    fn measure(&self, name: &str) -> Option<Trace>;
    /// The only table that has a column of this name.
    fn only_table_with(&self, column: &str) -> Option<usize>;
    /// The text of a function that the model defines.
    fn function(&self, name: &str) -> Option<&str>;
    /// The keys of the relationships that lead from one table to another.
    fn keys_between(&self, from: usize, to: usize) -> Trace;
}

const AGGREGATES: [&str; 29] = [
    "SUM",
    "AVERAGE",
    "AVERAGEA",
    "MIN",
    "MINA",
    "MAX",
    "MAXA",
    "COUNT",
    "COUNTA",
    "COUNTBLANK",
    "COUNTROWS",
    "PRODUCT",
    "DISTINCTCOUNT",
    "DISTINCTCOUNTNOBLANK",
    "APPROXIMATEDISTINCTCOUNT",
    "MEDIAN",
    "PERCENTILE.INC",
    "PERCENTILE.EXC",
    "STDEV.S",
    "STDEV.P",
    "VAR.S",
    "VAR.P",
    "GEOMEAN",
    "SELECTEDVALUE",
    "FIRSTNONBLANK",
    "LASTNONBLANK",
    "FIRSTDATE",
    "LASTDATE",
    "XIRR",
];
const ITERATORS: [&str; 17] = [
    "SUMX",
    "AVERAGEX",
    "MINX",
    "MAXX",
    "COUNTX",
    "COUNTAX",
    "PRODUCTX",
    "MEDIANX",
    "CONCATENATEX",
    "RANKX",
    "GEOMEANX",
    "PERCENTILEX.INC",
    "PERCENTILEX.EXC",
    "STDEVX.S",
    "STDEVX.P",
    "VARX.S",
    "VARX.P",
];
/// All their arguments but the first are filters.
const FILTERED: [&str; 11] = [
    "CALCULATE",
    "TOTALYTD",
    "TOTALQTD",
    "TOTALMTD",
    "TOTALWTD",
    "OPENINGBALANCEMONTH",
    "OPENINGBALANCEQUARTER",
    "OPENINGBALANCEYEAR",
    "CLOSINGBALANCEMONTH",
    "CLOSINGBALANCEQUARTER",
    "CLOSINGBALANCEYEAR",
];
/// They ask about the filters on a column, and not for its values.
const ABOUT_FILTERS: [&str; 7] =
    ["ISFILTERED", "ISCROSSFILTERED", "ISINSCOPE", "HASONEVALUE", "HASONEFILTER", "ISEMPTY", "ISSELECTEDMEASURE"];

pub struct Tracer<'a> {
    pub(super) names: &'a dyn Names,
    /// The table that the expression belongs to.
    home: Option<usize>,
    /// With whether each was used.
    variables: Vec<(String, Rc<Value>, bool)>,
    /// The tables whose rows are being gone through, the innermost last.
    pub(super) rows: Vec<Value>,
    /// What each of the model's functions reads, whatever its arguments.
    functions: FxHashMap<String, Trace>,
}

impl<'a> Tracer<'a> {
    pub fn new(names: &'a dyn Names, home: Option<usize>) -> Self {
        Self { names, home, variables: Vec::new(), rows: Vec::new(), functions: FxHashMap::default() }
    }

    /// For a calculated column or a role's filter, in which a bare name is first a column of its own table.
    pub fn for_each_row(mut self) -> Self {
        self.rows.extend(self.home.map(Value::of_table));
        self
    }

    /// For a visual's own calculation, in which a bare name is one of its other fields.
    pub fn among(mut self, fields: impl IntoIterator<Item = (String, Trace)>) -> Self {
        self.rows.push(Value::of_columns(fields));
        self
    }

    pub fn scalar(mut self, dax: &str) -> Trace {
        match parse(dax) {
            Ok(expression) => self.trace(&expression),
            Err(error) => Trace::not_understood(error.explain("the DAX")),
        }
    }

    /// Each of a calculated table's columns by its `sourceColumn`, and what decides its rows.
    pub fn table(mut self, dax: &str, columns: &[&str]) -> (Vec<Trace>, Trace) {
        let value = match parse(dax) {
            Ok(expression) => self.evaluate(&expression),
            Err(error) => Value::opaque(Trace::not_understood(error.explain("the DAX"))),
        };
        let column = |source: &&str| {
            // The table's name has no quotes here, whatever it holds.
            let (table, name) =
                source.strip_suffix(']').and_then(|source| source.split_once('[')).unwrap_or(("", source));
            let (table, name) = (self.names.table(table.trim_matches('\'')), name.replace("]]", "]"));
            let found = value.column(table, &name, self.names).or_else(|| value.column(None, &name, self.names));
            let found = found.or_else(|| value.any_other.clone());
            found.unwrap_or_else(|| Trace::not_understood(format!("the table's DAX gives no column {}", quoted(&name))))
        };
        (columns.iter().map(column).collect(), value.rows(self.names))
    }

    pub(super) fn trace(&mut self, expression: &Expr) -> Trace {
        self.evaluate(expression).whole(self.names)
    }

    pub(super) fn trace_all(&mut self, expressions: &[Expr], transform: Transform) -> Trace {
        expressions.iter().map(|expression| self.trace(expression)).collect::<Trace>().used_in(transform)
    }

    /// While going through the rows of a table.
    pub(super) fn within<T>(&mut self, table: &Value, work: impl FnOnce(&mut Self) -> T) -> T {
        self.rows.push(table.clone());
        let result = work(self);
        self.rows.pop();
        result
    }

    #[recursive::recursive]
    pub(super) fn evaluate(&mut self, expression: &Expr) -> Value {
        match expression {
            Expr::Constant | Expr::Text(_) => Value::default(),
            Expr::Name { name, is_quoted } => self.name(name, *is_quoted),
            Expr::Member(table, name) => Value::scalar(self.member(table.as_deref(), name, false)),
            Expr::Operation(operands) | Expr::Row(operands) => {
                Value::scalar(self.trace_all(operands, Transform::Transformation))
            }
            Expr::Rows(rows) => self.constructor(rows),
            Expr::Call(name, arguments) => match self.table_function(name, arguments) {
                Some(table) => table,
                None => Value::scalar(self.scalar_function(name, arguments)),
            },
            Expr::Variables(variables, result) => {
                let outer = self.variables.len();
                for (name, definition) in variables {
                    let value = Rc::new(self.evaluate(definition));
                    self.variables.push((fold(name).into_owned(), value, false));
                }
                let mut result = self.evaluate(result);
                // A variable that nothing uses must still be valid.
                for (_, unused, _) in self.variables.split_off(outer).into_iter().filter(|(.., is_used)| !is_used) {
                    result.restrict(unused.whole(self.names).used_in(Transform::Filter));
                }
                result
            }
        }
    }

    fn name(&mut self, name: &str, is_quoted: bool) -> Value {
        let folded = fold(name);
        if let Some((_, value, is_used)) = self.variables.iter_mut().rfind(|(own, ..)| !is_quoted && *own == folded) {
            *is_used = true;
            return Value::clone(value);
        }
        match self.names.table(name) {
            Some(table) => Value::of_table(table),
            None if is_quoted => {
                Value::opaque(Trace::unknown_source(format!("the model has no table {}", quoted(name))))
            }
            None => Value::default(),
        }
    }

    /// A bare name is a measure before it is a column, except where only a column can stand.
    pub(super) fn member(&self, table: Option<&str>, name: &str, must_be_column: bool) -> Trace {
        let names = self.names;
        let in_table = |table: usize| Some(Trace::column(&names.asset(table), names.member(table, name)?));
        let or_missing = |table: usize| in_table(table).unwrap_or_else(|| Trace::column(&names.asset(table), name));
        if let Some(written) = table {
            // A measure may have moved to another table since it was written.
            return match names.table(written) {
                Some(table) => in_table(table)
                    .or_else(|| self.made_column(name))
                    .or_else(|| names.measure(name))
                    .unwrap_or_else(|| or_missing(table)),
                None => self.made_column(name).unwrap_or_else(|| names.missing(written, name)),
            };
        }
        let in_rows = || self.rows.iter().rev().find_map(|rows| rows.column(None, name, names));
        let column = || in_rows().or_else(|| in_table(self.home?));
        let found = self.made_column(name).or_else(|| must_be_column.then(column).flatten());
        let found = found.or_else(|| names.measure(name)).or_else(column);
        let found = found.or_else(|| self.rows.iter().rev().find_map(|rows| rows.any_other.clone()));
        let found = found.or_else(|| in_table(names.only_table_with(name)?)).or_else(|| self.home.map(or_missing));
        found.unwrap_or_else(|| Trace::unknown_source(format!("there is no field {}", quoted(name))))
    }

    /// One that an enclosing expression adds to its table.
    fn made_column(&self, name: &str) -> Option<Trace> {
        self.rows.iter().rev().find_map(|rows| rows.made_column(name))
    }

    fn scalar_function(&mut self, name: &str, arguments: &[Expr]) -> Trace {
        let (first, rest) = arguments.split_at(arguments.len().min(1));
        match (name, first) {
            ("NAMEOF", _) => self.trace_all(first, Transform::Identity),
            ("EXTERNALMEASURE", _) => Trace::unknown_source("it is a measure of another model"),
            ("IF" | "IF.EAGER", _) => {
                self.trace_all(first, Transform::Conditional).and(self.trace_all(rest, Transform::Transformation))
            }
            ("SWITCH", _) => {
                let is_result =
                    |position: usize| position > 0 && (position.is_multiple_of(2) || position + 1 == arguments.len());
                let use_of =
                    |position| if is_result(position) { Transform::Transformation } else { Transform::Conditional };
                arguments
                    .iter()
                    .enumerate()
                    .map(|(position, argument)| self.trace(argument).used_in(use_of(position)))
                    .collect()
            }
            ("RELATED", [Expr::Member(Some(table), _)]) => {
                let from = self.rows.last().and_then(Value::first_table);
                let keys = from.zip(self.names.table(table)).map(|(from, to)| self.names.keys_between(from, to));
                self.trace_all(first, Transform::Identity).and(keys.unwrap_or_default())
            }
            ("LOOKUPVALUE", _) => {
                let (keys, otherwise) = rest.split_at(rest.len() / 2 * 2);
                let value = self
                    .trace_all(first, Transform::Identity)
                    .and(self.trace_all(otherwise, Transform::Transformation));
                value.and(self.trace_all(keys, Transform::Join))
            }
            ("ORDERBY" | "PARTITIONBY" | "MATCHBY", _) => self.trace_all(arguments, Transform::Window),
            _ if FILTERED.contains(&name) => {
                self.trace_all(first, Transform::Identity).and(self.trace_all(rest, Transform::Filter))
            }
            _ if ABOUT_FILTERS.contains(&name) => self.trace_all(arguments, Transform::Conditional),
            (_, [table]) if ITERATORS.contains(&name) => {
                let table = self.evaluate(table);
                let values = self.within(&table, |tracer| tracer.trace_all(rest, Transform::Aggregation));
                values.and(table.keys(self.names))
            }
            (_, [Expr::Member(table, column)])
                if AGGREGATES.contains(&name) && (rest.is_empty() || !matches!(name, "MIN" | "MAX")) =>
            {
                let column = self.member(table.as_deref(), column, true).used_in(Transform::Aggregation);
                column.and(self.trace_all(rest, Transform::Transformation))
            }
            ("COUNTROWS", _) => self.trace_all(arguments, Transform::Aggregation),
            _ => {
                let table = first.first().map(|first| self.evaluate(first)).unwrap_or_default();
                let others = self.within(&table, |tracer| tracer.trace_all(rest, Transform::Identity));
                table.whole(self.names).and(others).and(self.defined_function(name)).used_in(Transform::Transformation)
            }
        }
    }

    fn defined_function(&mut self, name: &str) -> Trace {
        let Some(text) = self.names.function(name) else { return Trace::default() };
        if let Some(known) = self.functions.get(name) {
            return known.clone();
        }
        self.functions
            .insert(name.into(), Trace::not_understood(format!("the function {} calls itself", quoted(name))));
        let trace = match parse_function(text, true) {
            Ok((parameters, body)) => {
                let parameters = parameters.iter().map(|name| (fold(name).into_owned(), Rc::default(), true)).collect();
                let outer = (std::mem::replace(&mut self.variables, parameters), std::mem::take(&mut self.rows));
                let trace = self.trace(&body);
                (self.variables, self.rows) = outer;
                trace
            }
            Err(error) => Trace::not_understood(error.explain(&format!("the function {}", quoted(name)))),
        };
        self.functions.insert(name.into(), trace.clone());
        trace
    }
}
