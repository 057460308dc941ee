//! Functions whose rows are stored somewhere: in files, in a table that an argument names, or behind a query in a string.

use std::rc::Rc;

use lineage_model::Transform::{Aggregation, Conditional, Filter, Identity, Transformation};
use lineage_model::{fold, quoted};
use sqlparser::ast::{Expr, FunctionArg, Ident, ObjectName};

use super::call::{arguments, expression, function_name, string};
use super::functions::Returns;
use super::scope::{Binding, Scope};
use super::table_function::name_in;
use super::{Field, Form, Key, Shape, Tracer, Value};
use crate::{DYNAMIC, NOT_FOLLOWED};

fn unknown_rows() -> Rc<Shape> {
    Rc::new(Shape::from_iter([Field::star(Value::Constant)]))
}

impl<'a> Tracer<'a, '_, '_> {
    /// The rows of a subquery, or of the table that an argument names.
    pub(super) fn table_named_by(&mut self, argument: &'a Expr) -> Option<Rc<Shape>> {
        let name = match argument {
            Expr::Subquery(query) => return Some(self.query(query)),
            Expr::Function(call) if function_name(&call.name) == "table" => {
                return self.table_named_by(arguments(call).first().and_then(expression)?);
            }
            Expr::Identifier(name) if let Some(id) = self.tables.find_variable(&name.value) => {
                match self.tables.texts(id).as_deref() {
                    Some([only]) => only.text.split('.').map(Ident::new).collect(),
                    _ if self.values.record_of(self.variable(id), self.tables).is_some() => {
                        return Some(self.rows_of(id));
                    }
                    _ => return Some(self.unknown_table()),
                }
            }
            _ => name_in(argument)?,
        };
        Some(self.named_table(&Vec::from_iter(&name)).shape)
    }

    fn unknown_table(&mut self) -> Rc<Shape> {
        self.report(DYNAMIC, self.line, "which table is read is known only when it runs".into());
        unknown_rows()
    }

    /// `names` are those that the query gives the columns.
    pub(super) fn stored_rows(
        &mut self,
        name: &ObjectName,
        returns: Returns,
        list: &'a [FunctionArg],
        names: &[&Ident],
    ) -> Option<Rc<Shape>> {
        let given: Vec<&'a Expr> = list.iter().filter_map(expression).collect();
        match returns {
            Returns::Files => Some(self.files(given.first()?)),
            Returns::Table(0) if function_name(name) == "exclude_columns" => {
                let left_out: Vec<Key> = described(given.get(1)?).iter().map(|name| Key::of(&name.value)).collect();
                Some(Rc::new(self.table_named_by(given[0])?.without(&left_out)))
            }
            Returns::Table(0) => self.table_named_by(given.first()?),
            Returns::Table(at) => {
                let mut name = name_in(given.get(at)?)?;
                if name.len() == 1 {
                    name.extend(given.get(at + 1).copied().and_then(name_in).unwrap_or_default());
                }
                Some(self.named_table(&Vec::from_iter(&name)).shape)
            }
            Returns::Windowed => self.windowed(&given),
            Returns::Predicted => self.predicted(&given),
            Returns::Nearest => self.nearest(&given),
            Returns::Ranked => self.ranked(given.first()?, list.get(1).and_then(expression)),
            Returns::Foreign => Some(self.query_in_string(name, &given, names)),
            Returns::Result => {
                let back = match given.first()?.to_string().to_ascii_lowercase().strip_prefix("last_query_id(") {
                    Some(rest) => rest.trim_matches(['-', ')']).parse().unwrap_or(1),
                    None => return Some(self.unknown_table()),
                };
                // What SHOW returns comes from no table.
                Some(self.earlier_result(back).unwrap_or_else(unknown_rows))
            }
            _ => None,
        }
    }

    fn files(&mut self, paths: &Expr) -> Rc<Shape> {
        let paths = if let Expr::Array(array) = paths { &array.elem[..] } else { std::slice::from_ref(paths) };
        let Some(texts) = paths.iter().map(|path| self.texts_of(path)).collect::<Option<Vec<_>>>() else {
            self.report(DYNAMIC, self.line, "which file is read is known only when it runs".into());
            return unknown_rows();
        };
        let files: Vec<_> =
            texts.iter().flat_map(|it| it.iter()).map(|path| self.tables.location(&path.text)).collect();
        let shapes: Vec<_> = files.into_iter().map(|file| self.read_table(file)).collect();
        let rows = self.values.either(shapes.iter().flat_map(|shape| shape.stars()).map(|star| star.value));
        Rc::new(Shape::from_iter([Field::star(rows)]))
    }

    /// `TUMBLE(TABLE t, DESCRIPTOR(time), …)`
    fn windowed(&mut self, given: &[&'a Expr]) -> Option<Rc<Shape>> {
        let rows = self.table_named_by(given.first()?)?;
        let columns: Vec<Ident> = given[1..].iter().flat_map(|argument| described(argument)).take(1).collect();
        let times: Vec<_> =
            columns.iter().map(|name| (self.column_in(std::slice::from_ref(&rows), name), Transformation)).collect();
        let bound = self.values.node(Form::Computed, times);
        let added = ["window_start", "window_end", "window_time"].map(|name| Field::new(name, bound));
        let mut shape = rows.without(&added.each_ref().map(|field| field.key));
        shape.extend(added.into_iter().take(if self.semantics.unnest_spreads { 2 } else { 3 }));
        Some(Rc::new(shape))
    }

    /// `ML.PREDICT(MODEL m, TABLE t)`. Only the model knows which columns it adds, but their names give them away.
    fn predicted(&mut self, given: &[&'a Expr]) -> Option<Rc<Shape>> {
        const ADDED: [&str; 8] = [
            "predicted_",
            "ml_",
            "centroid_id",
            "nearest_centroids",
            "is_anomaly",
            "anomaly_",
            "probability",
            "top_feature",
        ];
        let rows = self.table_named_by(given.iter().find(|it| matches!(it, Expr::Subquery(_) | Expr::Function(_)))?)?;
        let result = self.values.node(Form::Computed, rows.fields().iter().map(|field| (field.value, Transformation)));
        let mut shape = (*rows).clone();
        if rows.is_complete() {
            shape.push(Field::star(result));
        }
        for name in self.written.names().filter(|name| ADDED.iter().any(|start| fold(name).starts_with(start))) {
            if !rows.is_complete() && shape.find(Key::of(name), name).is_none() {
                shape.push(Field::new(name, result));
            }
        }
        Some(Rc::new(shape))
    }

    /// `VECTOR_SEARCH(TABLE base, 'column', TABLE query, 'column', …)`
    fn nearest(&mut self, given: &[&'a Expr]) -> Option<Rc<Shape>> {
        let [base, column, query @ (Expr::Subquery(_) | Expr::Function(_)), rest @ ..] = given else { return None };
        let column = string(column)?;
        let query_column = rest.first().and_then(|it| string(it)).unwrap_or(column);
        let [base, query] = [self.table_named_by(base)?, self.table_named_by(query)?];
        let vectors = [(&base, column), (&query, query_column)]
            .map(|(rows, name)| (self.column_in(std::slice::from_ref(rows), &Ident::new(name)), Transformation));
        let distance = self.values.node(Form::Computed, vectors);
        let columns =
            [("query", self.values.record(query)), ("base", self.values.record(base)), ("distance", distance)];
        Some(Rc::new(columns.into_iter().map(|(name, value)| Field::new(name, value)).collect()))
    }

    /// `CONTAINSTABLE(t, (a, b), 'word')`. Without columns, it searches all.
    fn ranked(&mut self, table: &'a Expr, columns: Option<&'a Expr>) -> Option<Rc<Shape>> {
        let rows = self.table_named_by(table)?;
        let searched = match columns {
            Some(columns) => self.within(Scope::of(Binding::new(None, rows)), |this| this.expr(columns)),
            None => self.values.record(rows),
        };
        self.rows.push((searched, Filter));
        Some(Rc::new(Shape::from_iter([
            Field::new("KEY", Value::Constant),
            Field::new("RANK", self.values.computed(searched)),
        ])))
    }

    /// `OPENQUERY(server, 'SELECT …')`, `dblink('dbname=x', 'SELECT …')`, `crosstab('SELECT …')`
    fn query_in_string(&mut self, name: &ObjectName, given: &[&'a Expr], names: &[&Ident]) -> Rc<Shape> {
        let function = function_name(name);
        let is_query = |text: &str| {
            const VERBS: &str =
                "select with exec execute call insert update delete merge create truncate refresh vacuum do";
            let text = text.trim_start();
            let verb = text.split_once(char::is_whitespace).unwrap_or_default().0;
            VERBS.split(' ').any(|known| known.eq_ignore_ascii_case(verb)) || text.starts_with(['(', '-', '/'])
        };
        let mut queries = given.iter().enumerate().filter_map(|(at, it)| Some((at, self.built_texts(it)?)));
        let Some((at, texts)) = queries.find(|(_, texts)| texts.iter().any(|it| is_query(&it.text))) else {
            if let Some(table) =
                given.get(2).filter(|_| function == "openrowset").and_then(|it| self.table_named_by(it))
            {
                return table;
            }
            let message = format!("the query that {} runs is not known", quoted(&name.to_string()));
            self.report(NOT_FOLLOWED, self.line, message);
            return unknown_rows();
        };
        let server = match &*function {
            "schedule" => None,
            "openrowset" => given[..at].last(),
            _ => given[..at].first(),
        };
        let server = server.map(|server| string(server).map_or_else(|| server.to_string(), str::to_owned));
        let result = self.program.run_query(self.tables, texts, server.as_deref());
        let rows = self.rows_of(result);
        if !function.starts_with("crosstab") {
            return rows;
        }
        // The first columns name the row, the next to last picks a column, and the last is its value.
        if let Some(categories) =
            given.get(1).and_then(|it| self.texts_of(it)).filter(|it| it.iter().any(|it| is_query(&it.text)))
        {
            let result = self.program.run_query(self.tables, categories, None);
            self.rows_of(result);
        }
        let [own @ .., category, value] = rows.fields() else { return rows };
        let cell = self.values.node(Form::Computed, [(value.value, Aggregation), (category.value, Conditional)]);
        let count = names.len().max(own.len() + 1);
        Rc::new(own.iter().cloned().chain(std::iter::repeat(Field::new("category", cell))).take(count).collect())
    }

    /// `dblink_exec(server, 'INSERT …')`, `query_to_xml('SELECT …', …)`
    pub(super) fn run_text(&mut self, name: &ObjectName, list: &'a [FunctionArg]) -> Value {
        let rows = self.query_in_string(name, &Vec::from_iter(list.iter().filter_map(expression)), &[]);
        self.values.node(Form::Computed, rows.fields().iter().map(|field| (field.value, Transformation)))
    }

    /// ClickHouse's `dictGet('zones', 'name', key)` and `joinGet(…)`.
    pub(super) fn looked_up(&mut self, function: &str, list: &'a [FunctionArg]) -> Option<Value> {
        let name = name_in(list.first().and_then(expression)?)?;
        let table: Binding = self.named_table(&Vec::from_iter(&name));
        let attributes = match list.get(1).and_then(expression).filter(|_| function.contains("get")) {
            Some(Expr::Tuple(several)) => several.iter().filter_map(string).collect(),
            one => Vec::from_iter(one.and_then(string)),
        };
        let rest = &list[(1 + usize::from(!attributes.is_empty())).min(list.len())..];
        let (keys, default) =
            rest.split_at(rest.len() - usize::from(function.ends_with("ordefault") && rest.len() > 1));
        let fields = attributes.iter().map(|name| Field::new(name, self.column_of(&table, &[&Ident::new(*name)])));
        let fields: Shape = fields.collect();
        let found = if let [only] = fields.fields() { only.value } else { self.values.record(Rc::new(fields)) };
        let by_key = if attributes.is_empty() { Transformation } else { Conditional };
        let inputs =
            [(found, Identity), (self.computed_from(keys), by_key), (self.computed_from(default), Transformation)];
        Some(self.values.node(Form::Carried, inputs))
    }
}

/// The columns that `DESCRIPTOR(a, b)` or `'a'` names.
fn described(argument: &Expr) -> Vec<Ident> {
    match argument {
        Expr::Function(call) if function_name(&call.name) == "descriptor" => {
            arguments(call).iter().filter_map(expression).filter_map(|name| name_in(name)?.pop()).collect()
        }
        _ => string(argument).map(Ident::new).into_iter().collect(),
    }
}
