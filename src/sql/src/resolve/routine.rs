//! Calls of the user's own functions, whose bodies are run where they are called.

use std::rc::Rc;

use lineage_model::Transform::{Conditional, Identity, Transformation};
use lineage_model::{fold, quoted};
use sqlparser::ast::{self, Expr, FunctionArg, FunctionArgExpr, Ident, Select, SelectItem};

use super::call::{argument_name, arguments, content, expression, string};
use super::functions;
use super::{Field, Form, Key, TableId, Tables, Text, Texts, Tracer, Type, Value, parts};
use crate::UNKNOWN_ROUTINE;

/// The program around a statement.
pub trait Program {
    /// `may_be_stored` is false where it is surely the database's own unless this script defines it.
    fn has_function(&mut self, tables: &mut Tables<'_>, name: &[&Ident], arguments: usize, may_be_stored: bool)
    -> bool;

    /// The object type, of those that the script defines, that has a method of this name.
    fn type_with_method(&self, tables: &Tables<'_>, method: &Ident) -> Option<Ident>;

    /// Whether the parameter at this place is a row of the table of that name.
    fn takes_row(&mut self, tables: &mut Tables<'_>, name: &[&Ident], arguments: usize, at: usize, of: &str) -> bool;

    /// Each argument is a variable, perhaps with its parameter's name. So is the result. `paths` has the name that each
    /// was given as, if any, and whether with a subscript, for an output parameter to come back to.
    fn call_function(
        &mut self,
        tables: &mut Tables<'_>,
        name: &[&Ident],
        arguments: Vec<(Option<Key>, TableId)>,
        paths: &[(Vec<Ident>, bool)],
    ) -> TableId;

    /// The strings that an expression may be.
    fn texts(&mut self, tables: &mut Tables<'_>, expression: &str) -> Option<Texts>;

    /// Runs a query that is given as text, on this server or the one named. Its rows are in the variable returned.
    fn run_query(&mut self, tables: &mut Tables<'_>, texts: Texts, server: Option<&str>) -> TableId;
}

fn dotted(name: &[&Ident]) -> String {
    name.iter().map(|part| part.value.as_str()).collect::<Vec<_>>().join(".")
}

impl<'a> Tracer<'a, '_, '_> {
    /// The value of what looks like a call, if it is a collection's element, a constructor or the user's function.
    pub(super) fn users_call(&mut self, name: &[&Ident], list: &'a [FunctionArg]) -> Option<Value> {
        if let Some(value) = self.element(name, list).or_else(|| self.constructed(name, list)) {
            return Some(value);
        }
        if let Some(result) = self.users_table(name, list) {
            return Some(self.variable(result));
        }
        // A function with a schema is the user's, and may read any table.
        if let [qualifier @ .., last] = name
            && let Some(first) = qualifier.first()
            && !self.names_value(first)
            && !qualifier.iter().any(|part| functions::is_system_schema(&part.value))
            && !(self.semantics.column_methods && functions::is_method(&fold(&last.value)))
            && !self.semantics.unnests_structs
        {
            self.report_routine(name);
        }
        None
    }

    fn report_routine(&mut self, name: &[&Ident]) {
        let message =
            format!("the function {} is not known, so what it reads and writes is not", quoted(&dotted(name)));
        self.report(UNKNOWN_ROUTINE, name.first().map_or(self.line, |first| self.line_of(first)), message);
    }

    /// Its rows may be any table's if it is the user's, or if no column is passed to it.
    pub(super) fn report_unknown_table_function(&mut self, name: &[&Ident], arguments: Value) {
        let Some((last, qualifier)) = name.split_last() else { return };
        let last = fold(&last.value);
        let is_systems = qualifier.iter().any(|part| functions::is_system_schema(&part.value))
            || functions::is_system_routine(&last)
            || functions::is_method(&last)
            || last.starts_with("json");
        if !is_systems && (!qualifier.is_empty() || arguments == Value::Constant) {
            self.report_routine(name);
        }
    }

    /// `SELECT refresh_totals()` is there only for what the function does.
    pub(super) fn report_unknown_call(&mut self, select: &'a Select) {
        if let ([SelectItem::UnnamedExpr(Expr::Function(call))], [], [_]) =
            (&select.projection[..], &select.from[..], &self.scopes[..])
            && let [name] = parts(&call.name)[..]
            && self.is_for_effect
            && self.semantics.selects_procedures
            && !functions::is_system_routine(&name.value)
            && !self.program.has_function(self.tables, &[name], arguments(call).len(), true)
        {
            self.report_routine(&[name]);
        }
    }

    /// The variable with the result of the user's function, if this is one.
    pub(super) fn users_table(&mut self, name: &[&Ident], list: &'a [FunctionArg]) -> Option<TableId> {
        let is_known = || functions::is_built_in(&fold(&name[0].value));
        let may_be_stored = name.len() > 1 || !(name.is_empty() || self.semantics.qualified_functions || is_known());
        if !self.program.has_function(self.tables, name, list.len(), may_be_stored) {
            return None;
        }
        let mut given = Vec::new();
        for (at, argument) in list.iter().enumerate() {
            let first_row = self.rows.len();
            let value = match content(argument) {
                FunctionArgExpr::Expr(Expr::Identifier(table))
                    if self.semantics.row_values
                        && let Some(row) = self.binding(&[table]).map(|binding| binding.shape.clone())
                        && self.program.takes_row(self.tables, name, list.len(), at, &table.value) =>
                {
                    self.values.record(row)
                }
                FunctionArgExpr::Expr(expr) => self.labelled(expr),
                FunctionArgExpr::QualifiedWildcard(table) => self.whole_row(Some(table)),
                FunctionArgExpr::Wildcard | FunctionArgExpr::WildcardWithOptions(_) => self.whole_row(None),
            };
            let reported = self.traced.diagnostics.len();
            let variable = self.hold(value, first_row);
            // Whether a row's columns must be known shows where it is written to a table.
            self.traced.diagnostics.truncate(reported);
            let texts = expression(argument).and_then(|expr| self.texts_of(expr));
            self.tables.set_texts(variable, texts);
            given.push((argument_name(argument).map(Key::of), variable));
        }
        let path = |argument| match expression(argument) {
            Some(Expr::Identifier(name)) => (vec![name.clone()], false),
            Some(Expr::CompoundIdentifier(path)) => (path.clone(), false),
            Some(Expr::Function(element)) => (parts(&element.name).into_iter().cloned().collect(), true),
            Some(Expr::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(name), .. })) => {
                (vec![Ident::new(name)], false)
            }
            _ => (Vec::new(), false),
        };
        Some(self.program.call_function(self.tables, name, given, &Vec::from_iter(list.iter().map(path))))
    }

    /// PL/SQL calls a function that has no arguments by its name alone.
    pub(super) fn bare_call(&mut self, name: &[&Ident]) -> Option<Value> {
        let result = self.semantics.call_subscripts.then(|| self.users_table(name, &[]))??;
        Some(self.variable(result))
    }

    /// The strings that a literal or a variable may be.
    pub(super) fn texts_of(&self, expr: &Expr) -> Option<Texts> {
        let one = |text: &str| Some(Rc::from([Text::of(text)]));
        match expr {
            Expr::Cast { expr, .. } | Expr::Nested(expr) => self.texts_of(expr),
            Expr::Identifier(name) => self.tables.texts(self.tables.find_variable(&name.value)?),
            Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) => one(digits),
            _ => one(string(expr)?),
        }
    }

    /// As `texts_of`, for text that may be put together.
    pub(super) fn built_texts(&mut self, expr: &Expr) -> Option<Texts> {
        let is_built = matches!(expr, Expr::BinaryOp { .. } | Expr::Function(_) | Expr::Case { .. } | Expr::Value(_));
        self.texts_of(expr)
            .or_else(|| is_built.then(|| self.program.texts(self.tables, &self.written.expression(expr)))?)
    }

    /// PL/SQL's `items(i)`, and methods such as `items.EXISTS(i)`.
    fn element(&mut self, name: &[&Ident], list: &'a [FunctionArg]) -> Option<Value> {
        let names: Vec<&str> =
            name.iter().take_while(|_| self.semantics.call_subscripts).map(|it| it.value.as_str()).collect();
        let (id, length) = self.tables.variable_in(&names)?;
        if let Some(method) = name[length..].last()
            && let Some(owner) = self.program.type_with_method(self.tables, method)
            && let Some(result) = self.users_table(&[&owner, method], list)
        {
            let inputs = [(self.variable(id), Transformation), (self.variable(result), Transformation)];
            return Some(self.values.node(Form::Computed, inputs));
        }
        let (whole, index) = (self.variable(id), self.computed_from(list));
        let is_field = |name: &&Ident| self.tables.type_of(self.tables.variable(id).value).field(&name.value).is_some();
        Some(match name[length..].first().is_none_or(is_field) {
            true => {
                let collection = self.fields_of(whole, &name[length..]);
                self.values.node(Form::Carried, [(collection, Identity), (index, Conditional)])
            }
            false => self.values.node(Form::Computed, [(whole, Transformation), (index, Transformation)]),
        })
    }

    /// `point(x, y)` or `points(a, b)`, where the script has declared such a type.
    fn constructed(&mut self, name: &[&Ident], list: &'a [FunctionArg]) -> Option<Value> {
        let last = name.last().filter(|_| self.semantics.call_subscripts)?;
        let data_type = self.tables.named_types.get(&Key::of(&last.value))?.clone();
        let values: Vec<Value> = list.iter().filter_map(expression).map(|expr| self.expr(expr)).collect();
        let Type::Struct(fields) = data_type else { return Some(self.values.either(values)) };
        let given = |at: usize, name: &str| {
            let named = list.iter().position(|it| argument_name(it).is_some_and(|it| Key::of(it) == Key::of(name)));
            named.or(list.get(at).filter(|it| argument_name(it).is_none()).map(|_| at)).and_then(|at| values.get(at))
        };
        let fields = fields.iter().enumerate();
        let fields =
            fields.map(|(at, (name, _))| Field::new(name, given(at, name).copied().unwrap_or(Value::Constant)));
        Some(self.values.record(Rc::new(fields.collect())))
    }
}
