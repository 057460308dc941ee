//! Function calls, with their windows, filters and lambdas.

use std::borrow::Cow;
use std::rc::Rc;

use lineage_model::Transform::{self, Aggregation, Conditional, Sort, Transformation, Window};
use lineage_model::fold;
use sqlparser::ast::{
    self, BinaryOperator, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments,
    Ident, LambdaFunction, NamedWindowExpr, ObjectName, WindowSpec, WindowType,
};

use super::functions::{self, Kind};
use super::join::side_by_side;
use super::scope::Lookup;
use super::table_function::name_in;
use super::{Form, Key, Shape, Tracer, Value, last_part, parts};
use crate::dialect::semantics::DatePart;

pub fn function_name(name: &ObjectName) -> Cow<'_, str> {
    fold(last_part(name).map_or("", |name| &name.value))
}

pub fn arguments(call: &Function) -> &[FunctionArg] {
    match &call.args {
        FunctionArguments::List(list) => &list.args,
        FunctionArguments::None | FunctionArguments::Subquery(_) => &[],
    }
}

pub fn content(argument: &FunctionArg) -> &FunctionArgExpr {
    let (FunctionArg::Named { arg, .. } | FunctionArg::ExprNamed { arg, .. } | FunctionArg::Unnamed(arg)) = argument;
    arg
}

pub fn expression(argument: &FunctionArg) -> Option<&Expr> {
    if let FunctionArgExpr::Expr(expr) = content(argument) { Some(expr) } else { None }
}

pub fn argument_name(argument: &FunctionArg) -> Option<&str> {
    match argument {
        FunctionArg::Named { name, .. } | FunctionArg::ExprNamed { name: Expr::Identifier(name), .. } => {
            Some(&name.value)
        }
        _ => None,
    }
}

pub fn string(expr: &Expr) -> Option<&str> {
    use ast::Value::{DoubleQuotedString, NationalStringLiteral, SingleQuotedString};
    match expr {
        Expr::Value(literal)
            if let SingleQuotedString(text) | DoubleQuotedString(text) | NationalStringLiteral(text) =
                &literal.value =>
        {
            Some(text)
        }
        _ => None,
    }
}

/// What the argument at this position does to the result.
fn role(kind: Kind, at: usize, count: usize) -> Transform {
    let is_last = at + 1 == count;
    match kind {
        Kind::If if at.is_multiple_of(2) && !is_last => Conditional,
        Kind::Decode if count > 2 && (at == 0 || (!at.is_multiple_of(2) && !is_last)) => Conditional,
        Kind::NullIf if at == 1 => Conditional,
        Kind::FilteredAggregate if is_last => Conditional,
        Kind::Picking if at > 0 => Sort,
        _ if is_aggregate(kind) => Aggregation,
        _ => Transformation,
    }
}

fn is_aggregate(kind: Kind) -> bool {
    use Kind::{Aggregate, CarryingAggregate, Count, FilteredAggregate, OrderedSet, Picking};
    matches!(kind, Aggregate | CarryingAggregate | Count | Picking | OrderedSet | FilteredAggregate)
}

impl<'a> Tracer<'a, '_, '_> {
    /// `qualifier` is the start of its name, where the parser has put that apart.
    pub(super) fn call(&mut self, call: &'a Function, qualifier: &[&Ident]) -> Value {
        let name = function_name(&call.name);
        let kind = functions::kind(&name);
        let list = arguments(call);
        if call.over.is_none()
            && let Some(value) = self.users_call(&[qualifier, &parts(&call.name)].concat(), list)
        {
            return value;
        }
        if (is_aggregate(kind) || call.over.is_some() || call.filter.is_some())
            && let Some(scope) = self.scopes.last_mut()
        {
            scope.has_aggregate = true;
        }
        let form = match kind {
            Kind::Columns if let ([argument], false) = (list, self.scopes.is_empty()) => {
                return self.matching_columns(argument);
            }
            Kind::Table
                if let Some(rows) = list.first().and_then(expression).and_then(|it| self.table_named_by(it)) =>
            {
                return self.values.record(rows);
            }
            Kind::Lookup if let Some(value) = self.looked_up(&name, list) => return value,
            Kind::Running => return self.run_text(&call.name, list),
            Kind::Status => return self.column(&Ident::new("@@ROWCOUNT")),
            Kind::Variable if let Some(name) = list.first().and_then(expression).and_then(string) => {
                let variable = self.variable_named(name).or_else(|| self.variable_named(&format!("${name}")));
                return variable.unwrap_or(Value::Constant);
            }
            Kind::Setting(count) => {
                let keys = Vec::from_iter(list.iter().take(count).map(|key| self.texts_of(expression(key)?)));
                let inputs = [self.setting(&keys), self.computed_from(list)];
                return self.values.node(Form::Computed, inputs.map(|value| (value, Transformation)));
            }
            Kind::SetSetting if let [key, ..] = list => {
                let (key, value) = (expression(key).and_then(|key| self.texts_of(key)), self.computed_from(list));
                self.set_setting(&[key], value);
                return value;
            }
            Kind::Element
                if let [of, field] = list
                    && let Some((of, field)) = expression(of).zip(expression(field)) =>
            {
                let whole = self.expr(of);
                return self.element_at(whole, field);
            }
            Kind::Descriptor => return Value::Constant,
            Kind::Identifier if let Some(path) = list.first().and_then(expression).and_then(name_in) => {
                return self.path(&Vec::from_iter(&path));
            }
            Kind::Proposed
                if let Some(row) = self.scopes.last().and_then(|scope| scope.proposed.clone())
                    && let Some(Expr::Identifier(column)) = list.first().and_then(expression) =>
            {
                return self.column_of(&row, &[column]);
            }
            Kind::Struct if list.iter().all(|argument| expression(argument).is_some()) => {
                return self.record(list.iter().filter_map(|it| Some((expression(it)?, argument_name(it)))));
            }
            Kind::NamedStruct => {
                let pairs = list.chunks_exact(2);
                return self
                    .record(pairs.filter_map(|it| Some((expression(&it[1])?, expression(&it[0]).and_then(string)))));
            }
            Kind::Struct | Kind::Carrying | Kind::CarryingAggregate | Kind::Picking | Kind::If | Kind::Filtering => {
                Form::Carried
            }
            _ => Form::Computed,
        };
        self.gather(form, |this| {
            this.receiver(&call.name);
            // `SET doc.modify(…)` has become a call of STUFF.
            if this.semantics.column_methods && (functions::is_method(&name) || name == "stuff") {
                this.xquery_operands(list);
            }
            match functions::takes_rows(&name).then(|| this.row_argument(list)).flatten() {
                Some(row) => this.operands.push((row, role(kind, 0, 1))),
                None => this.argument_operands(kind, list),
            }
            this.clause_operands(call, kind);
        })
    }

    /// The column in `doc.value('…')` or `name.upper()`.
    pub(super) fn receiver(&mut self, name: &ObjectName) {
        if name.0.len() < 2 {
            return;
        }
        let path = parts(name);
        let [path @ .., _] = &path[..] else { return };
        let [qualifier @ .., column] = path else { return };
        let is_listed = |shapes: &[Rc<Shape>]| matches!(self.look_in(shapes, column), Lookup::Found(_));
        let is_column = match qualifier {
            [] => self.scopes.last().is_some_and(|scope| is_listed(&scope.parts)),
            _ => self.binding(qualifier).is_some(),
        };
        if (is_column && self.semantics.dotted_fields)
            || (self.semantics.column_methods && functions::is_method(&function_name(name)))
        {
            let value = self.path(path);
            self.operands.push((value, Transformation));
        }
    }

    /// What `sql:column("t.a")` and `sql:variable("@v")` name in the XQuery of a method.
    fn xquery_operands(&mut self, arguments: &[FunctionArg]) {
        let texts = arguments.iter().filter_map(expression).filter_map(string);
        for rest in texts.flat_map(|text| text.split("sql:").skip(1)) {
            let list = rest.strip_prefix("column").or(rest.strip_prefix("variable")).unwrap_or_default();
            if let Some((name, _)) = list.trim_start().strip_prefix('(').and_then(|list| list.split_once(')')) {
                let path =
                    Vec::from_iter(name.split('.').map(|it| Ident::new(it.trim_matches(['"', '\'', ' ', '[', ']']))));
                let value = self.path(&Vec::from_iter(&path));
                self.operands.push((value, Transformation));
            }
        }
    }

    pub(super) fn computed_from(&mut self, arguments: &'a [FunctionArg]) -> Value {
        self.gather(Form::Computed, |this| this.argument_operands(Kind::Plain, arguments))
    }

    fn argument_operands(&mut self, kind: Kind, arguments: &'a [FunctionArg]) {
        let first = self.operands.len();
        let keyword = keyword_position(kind, arguments, self.semantics.date_part);
        let mut lambdas = Vec::new();
        for (at, argument) in arguments.iter().enumerate().filter(|(at, _)| Some(*at) != keyword) {
            let value = match content(argument) {
                FunctionArgExpr::Expr(lambda) if is_lambda(lambda, kind, self.semantics.arrow_lambdas) => {
                    lambdas.push(lambda);
                    continue;
                }
                FunctionArgExpr::Expr(expr) => self.expr(expr),
                _ if kind == Kind::Count => continue,
                FunctionArgExpr::Wildcard => self.whole_row(None),
                FunctionArgExpr::QualifiedWildcard(name) => self.whole_row(Some(name)),
                FunctionArgExpr::WildcardWithOptions(options) => {
                    let shapes = self.scopes.last().map(|scope| scope.parts.clone()).unwrap_or_default();
                    let shapes = self.adjusted(shapes, options);
                    self.values.record(side_by_side(&shapes))
                }
            };
            self.operands.push((value, role(kind, at, arguments.len())));
        }
        for lambda in lambdas {
            let arrays: Vec<Value> = self.operands[first..].iter().map(|(value, _)| *value).collect();
            let value = self.any_lambda(lambda, &arrays);
            self.operands.push((value, if kind == Kind::Filtering { Conditional } else { Transformation }));
        }
    }

    /// The row in `to_json(orders)`, where the table has no alias and no known column of its own name.
    fn row_argument(&mut self, arguments: &[FunctionArg]) -> Option<Value> {
        let Expr::Identifier(name) = expression(arguments.first().filter(|_| self.semantics.row_values)?)? else {
            return None;
        };
        let shape = self.binding(&[name])?.shape.clone();
        let parts = &self.scopes.last()?.parts;
        (!matches!(self.look_in(parts, name), Lookup::Found(_))).then(|| self.values.record(shape))
    }

    fn clause_operands(&mut self, call: &'a Function, kind: Kind) {
        match &call.args {
            FunctionArguments::Subquery(query) => {
                let value = self.subquery(query);
                self.operands.push((value, Transformation));
            }
            FunctionArguments::List(list) => {
                for clause in &list.clauses {
                    match clause {
                        FunctionArgumentClause::Where(condition) => self.operand(condition, Conditional),
                        FunctionArgumentClause::OrderBy(keys) => self.operands(keys.iter().map(|key| &key.expr), Sort),
                        FunctionArgumentClause::Having(bound) => self.operand(&bound.1, Sort),
                        _ => {}
                    }
                }
            }
            FunctionArguments::None => {}
        }
        let ordering = if kind == Kind::OrderedSet { Aggregation } else { Sort };
        self.operands(call.within_group.iter().map(|key| &key.expr), ordering);
        self.operands(call.filter.as_deref(), Conditional);
        match &call.over {
            Some(WindowType::WindowSpec(window)) => self.window(Some(window), None),
            Some(WindowType::NamedWindow(name)) => self.window(None, Some(name)),
            None => {}
        }
    }

    /// The keys of a window, and of the named windows that it builds on.
    fn window(&mut self, mut window: Option<&'a WindowSpec>, mut base: Option<&'a Ident>) {
        let named = self.scopes.last().map_or(&[][..], |scope| scope.windows);
        // The definitions are set aside meanwhile, because a window's keys might name the window.
        let Some(scope) = self.scopes.len().checked_sub(1) else { return };
        self.scopes[scope].windows = &[];
        for _ in 0..=named.len() {
            if let Some(window) = window.take() {
                self.operands(window.partition_by.iter().chain(window.order_by.iter().map(|key| &key.expr)), Window);
                base = window.window_name.as_ref();
            }
            let Some(key) = base.take().map(|name| Key::of(&name.value)) else { break };
            match named.iter().find(|definition| Key::of(&definition.0.value) == key).map(|definition| &definition.1) {
                Some(NamedWindowExpr::WindowSpec(next)) => window = Some(next),
                Some(NamedWindowExpr::NamedWindow(next)) => base = Some(next),
                None => break,
            }
        }
        self.scopes[scope].windows = named;
    }

    fn any_lambda(&mut self, lambda: &'a Expr, arrays: &[Value]) -> Value {
        match lambda {
            Expr::Lambda(lambda) => self.lambda(lambda, arrays),
            _ => self.with_parameters(arrow_parameters(lambda).unwrap_or_default(), lambda, arrays),
        }
    }

    pub(super) fn lambda(&mut self, lambda: &'a LambdaFunction, arrays: &[Value]) -> Value {
        self.with_parameters(lambda.params.iter().map(|parameter| &parameter.name).collect(), &lambda.body, arrays)
    }

    /// A lambda's first parameter is an element of the call's first array; the others add no column of their own.
    fn with_parameters(&mut self, names: Vec<&Ident>, body: &'a Expr, arrays: &[Value]) -> Value {
        let outer = self.parameters.len();
        let element = if let ([array], [_]) = (arrays, &names[..]) { *array } else { Value::Constant };
        self.parameters.extend(names.iter().map(|name| (Key::of(&name.value), element)));
        let value = self.expr(body);
        self.parameters.truncate(outer);
        value
    }

    /// `*` or `t.*` as an argument.
    pub(super) fn whole_row(&mut self, of: Option<&ObjectName>) -> Value {
        let shape = match of {
            Some(name) => self.columns_of(name),
            None => side_by_side(self.scopes.last().map_or(&[], |scope| &scope.parts)),
        };
        self.values.record(shape)
    }
}

fn is_lambda(expr: &Expr, kind: Kind, arrow_lambdas: bool) -> bool {
    matches!(expr, Expr::Lambda(_))
        || ((arrow_lambdas || matches!(kind, Kind::Filtering | Kind::Mapping)) && arrow_parameters(expr).is_some())
}

/// The parameters of `x -> x + 1`, where the parser took the arrow for an operator.
fn arrow_parameters(mut expr: &Expr) -> Option<Vec<&Ident>> {
    loop {
        expr = match expr {
            Expr::BinaryOp { left, op: BinaryOperator::Arrow, right } if !matches!(**right, Expr::Value(_)) => {
                let names = match &**left {
                    Expr::Tuple(names) => &names[..],
                    Expr::Nested(name) => std::slice::from_ref(&**name),
                    name => std::slice::from_ref(name),
                };
                return names
                    .iter()
                    .map(|it| if let Expr::Identifier(name) = it { Some(name) } else { None })
                    .collect();
            }
            Expr::BinaryOp { left: inner, .. }
            | Expr::IsNull(inner)
            | Expr::IsNotNull(inner)
            | Expr::Like { expr: inner, .. } => inner,
            _ => return None,
        };
    }
}

/// The argument that is a word such as `day`, and not a column.
pub fn keyword_position(kind: Kind, arguments: &[FunctionArg], date_part: DatePart) -> Option<usize> {
    let is_word = |at: &usize| match arguments.get(*at).and_then(expression) {
        Some(Expr::Identifier(word)) => functions::is_keyword_argument(&word.value),
        Some(Expr::Function(call)) => *at > 0 && function_name(&call.name) == "week",
        _ => false,
    };
    let last = arguments.len().checked_sub(1).filter(|last| *last > 0);
    match kind {
        Kind::Typed => Some(0).filter(|_| last.is_some()),
        Kind::DatedLast => last.filter(is_word),
        Kind::Dated(fewest) if arguments.len() >= fewest => match date_part {
            DatePart::First => Some(0).filter(is_word),
            DatePart::Last => Some(fewest - 1).filter(is_word),
            DatePart::Either if expression(&arguments[0]).and_then(string).is_some() => None,
            DatePart::Either => [0, fewest - 1].into_iter().find(is_word),
        },
        _ => None,
    }
}
