//! Expressions, and the clauses that are not taken apart.
//!
//! The tree is used up from the leaves: each expression becomes a node, and leaves a hole in its parent. What
//! sqlparser then prints of the parent is its own part alone, whatever kind of expression or clause it is.

use std::fmt::Display;
use std::ops::ControlFlow;

use lineage_model::fold;
use sqlparser::ast::{
    AccessExpr, BinaryOperator, CastKind, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident,
    ObjectName, OrderByExpr, OrderBySort, Query, SetExpr, Value, Values, VisitMut, VisitorMut, WindowType,
};

use super::nodes::{NodeId, Part};
use super::scope::Calls;
use super::{Builder, key};
use crate::resolve::functions::{is_generator, kind};
use crate::resolve::{is_column, keyword_position, parts};
use crate::state::Key;

#[derive(Default)]
pub struct Expressions {
    /// The operands of each expression that is open.
    open: Vec<Vec<NodeId>>,
    /// The parameters of the lambdas that are open.
    parameters: Vec<Key>,
    first_line: Option<u32>,
    /// Where the names start that give a struct's field its name.
    pub field_names: Vec<usize>,
}

pub fn hole() -> Expr {
    Expr::value(Value::Placeholder(String::new()))
}

fn is_hole(expr: &Expr) -> bool {
    matches!(expr, Expr::Value(it) if matches!(&it.value, Value::Placeholder(text) if text.is_empty()))
}

/// A name that is no column.
fn word(name: &Ident) -> Expr {
    Expr::value(Value::Placeholder(fold(&name.value).into_owned()))
}

fn take(query: &mut Query) -> Query {
    let nothing = SetExpr::Values(Values { explicit_row: false, value_keyword: false, rows: Vec::new() });
    Query {
        with: query.with.take(),
        body: std::mem::replace(&mut query.body, Box::new(nothing)),
        order_by: query.order_by.take(),
        limit_clause: query.limit_clause.take(),
        fetch: query.fetch.take(),
        locks: std::mem::take(&mut query.locks),
        for_clause: query.for_clause.take(),
        settings: query.settings.take(),
        format_clause: query.format_clause.take(),
        pipe_operators: std::mem::take(&mut query.pipe_operators),
    }
}

fn content(argument: &mut FunctionArg) -> &mut FunctionArgExpr {
    match argument {
        FunctionArg::Named { arg, .. } | FunctionArg::ExprNamed { arg, .. } | FunctionArg::Unnamed(arg) => arg,
    }
}

impl Builder<'_, '_, '_> {
    /// The node of anything that sqlparser can visit and print, and the line of its first name or value.
    fn consume(&mut self, mut tree: impl VisitMut + Display) -> (NodeId, u32) {
        let outer_line = self.expressions.first_line.take();
        self.expressions.open.push(Vec::new());
        let _: ControlFlow<()> = tree.visit(self);
        let operands = self.expressions.open.pop().unwrap_or_default();
        let line = self.expressions.first_line.unwrap_or(self.select_line);
        self.expressions.first_line = outer_line;
        let rest = tree.to_string();
        match operands[..] {
            [only] if rest.is_empty() => (only, line),
            _ => (self.script.nodes().add(rest, operands), line),
        }
    }

    pub(super) fn unshown(&mut self, tree: impl VisitMut + Display) -> NodeId {
        self.consume(tree).0
    }

    /// A report shows it after `prefix`, as it was written.
    pub(super) fn expr(&mut self, prefix: &str, expr: Expr) -> NodeId {
        let text = format!("{prefix}{}", self.text.expression(&expr));
        let is_minor = prefix.is_empty() && is_column(&expr);
        let (node, line) = self.consume(expr);
        self.script.nodes().label(node, Part { text, line, is_minor })
    }

    /// A report shows it after `prefix`, as sqlparser prints it.
    pub(super) fn clause(&mut self, prefix: &str, clause: impl VisitMut + Display) -> NodeId {
        let text = format!("{prefix}{}", clause.to_string().trim());
        let (node, line) = self.consume(clause);
        self.script.nodes().shown(node, text, line)
    }

    /// Each term of an AND is a part of its own, and their order does not count.
    pub(super) fn condition(&mut self, prefix: &str, condition: Expr) -> NodeId {
        let mut terms = Vec::new();
        let mut open = vec![condition];
        while let Some(term) = open.pop() {
            match term {
                Expr::BinaryOp { left, op: BinaryOperator::And, right } => open.extend([*right, *left]),
                Expr::Nested(inner) => open.push(*inner),
                term => {
                    let text = format!("{prefix}{}", self.text.expression(&term));
                    let (node, line) = self.consume(term);
                    terms.push(self.script.nodes().shown(node, text, line));
                }
            }
        }
        self.script.nodes().set("and", terms)
    }

    fn operand(&mut self, node: NodeId) {
        if let Some(operands) = self.expressions.open.last_mut() {
            operands.push(node);
        }
    }

    fn note_line(&mut self, line: u64) {
        let line = u32::try_from(line).ok().filter(|line| *line > 0);
        self.expressions.first_line = self.expressions.first_line.or(line);
    }

    fn name(&mut self, path: &[Ident]) {
        let Some(first) = path.first() else { return };
        self.note_line(first.span.start.line);
        let node = match self.expressions.parameters.iter().rposition(|parameter| *parameter == key(first)) {
            Some(at) => self.script.nodes().add(("parameter", at, Vec::from_iter(path.iter().map(key))), []),
            None => self.path(path),
        };
        self.operand(node);
    }

    /// `t.items[0].price`: the names before the first subscript are a path like any other.
    fn access(&mut self, root: &mut Expr, chain: &mut Vec<AccessExpr>) {
        let mut path = match root {
            Expr::Identifier(name) => vec![name.clone()],
            Expr::CompoundIdentifier(names) => names.clone(),
            _ => Vec::new(),
        };
        if !path.is_empty() {
            let first = path.len();
            path.extend(chain.iter().map_while(|step| match step {
                AccessExpr::Dot(Expr::Identifier(name)) => Some(name.clone()),
                _ => None,
            }));
            chain.drain(..path.len() - first);
            *root = Expr::CompoundIdentifier(path);
        }
        for step in chain {
            if let AccessExpr::Dot(field) = step
                && let Expr::Identifier(name) = field
            {
                *field = word(name);
            }
        }
    }

    fn call(&mut self, call: &mut Function) {
        let names: Vec<Ident> = parts(&call.name).into_iter().cloned().collect();
        let Some((last, before)) = names.split_last() else { return };
        self.note_line(last.span.start.line);
        let name = fold(&last.value).into_owned();
        // What comes before its name may be a package, or the column whose method it is.
        if !before.is_empty() && self.script.semantics.column_methods {
            self.name(before);
        }
        for part in &names {
            let definition = self.script.routine_named(&part.value, !before.is_empty(), self.line);
            let variable = self.script.program.variable(&part.value);
            for node in definition.into_iter().chain(variable) {
                self.operand(node);
            }
        }
        if let FunctionArguments::List(list) = &mut call.args {
            let keyword = keyword_position(kind(&name), &list.args, self.script.semantics.date_part);
            let is_plain_count = name.starts_with("count") && list.duplicate_treatment.is_none();
            for (at, argument) in list.args.iter_mut().enumerate() {
                if let FunctionArg::ExprNamed { name: label, .. } = argument
                    && let Expr::Identifier(given) = label
                {
                    *label = word(given);
                }
                if let (FunctionArg::Unnamed(FunctionArgExpr::Expr(value)), "struct") = (&*argument, name.as_str()) {
                    self.note_field(value);
                }
                self.argument(content(argument), keyword == Some(at), is_plain_count);
            }
        }
        if name == "columns" {
            self.whole_row(None);
        }
        let window = match &mut call.over {
            Some(WindowType::NamedWindow(window)) => Some(window),
            Some(WindowType::WindowSpec(window)) => window.window_name.as_mut(),
            None => None,
        };
        if let Some(window) = window
            && let Some(node) = self.scopes.last().and_then(|scope| scope.windows.get(&key(window)).copied())
        {
            window.value.clear();
            self.operand(node);
        }
        let is_aggregate = kind(&name).is_aggregate() || !call.within_group.is_empty() || call.filter.is_some();
        let reads_other_rows = is_aggregate || call.over.is_some();
        let ignores_order = call.over.is_none() && ["count", "sum", "avg", "min", "max"].contains(&name.as_str());
        if let Some(scope) = self.scopes.last_mut() {
            scope.item.add(Calls {
                aggregates: is_aggregate && call.over.is_none(),
                reads_other_rows,
                reads_order: reads_other_rows && !ignores_order,
            });
        }
    }

    fn argument(&mut self, argument: &mut FunctionArgExpr, is_keyword: bool, is_plain_count: bool) {
        match argument {
            FunctionArgExpr::Expr(expr) => {
                if let Expr::Identifier(name) = expr
                    && is_keyword
                {
                    *expr = word(name);
                }
            }
            FunctionArgExpr::Wildcard if is_plain_count => {}
            FunctionArgExpr::Wildcard | FunctionArgExpr::WildcardWithOptions(_) => self.whole_row(None),
            FunctionArgExpr::QualifiedWildcard(table) => {
                self.whole_row(Some(table));
                *argument = FunctionArgExpr::Wildcard;
            }
        }
    }

    fn whole_row(&mut self, table: Option<&ObjectName>) {
        let fields = self.all_columns(table.and_then(|table| parts(table).pop()));
        // A row that becomes JSON shows its columns' names.
        let names: Vec<_> = fields.iter().map(|field| Key::of(&field.name)).collect();
        let row = self.script.nodes().add(names, fields.iter().map(|field| field.node));
        self.operand(row);
    }
}

impl VisitorMut for Builder<'_, '_, '_> {
    type Break = ();

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        self.expressions.open.push(Vec::new());
        while let Expr::Nested(inner) = expr {
            *expr = std::mem::replace(inner, hole());
        }
        match expr {
            Expr::Identifier(name) => self.name(std::slice::from_ref(name)),
            Expr::CompoundIdentifier(path) => self.name(path),
            Expr::Wildcard(_) => self.whole_row(None),
            Expr::QualifiedWildcard(table, _) => self.whole_row(Some(table)),
            Expr::Exists { subquery, negated } => {
                let rows = self.query(take(subquery)).rows;
                let node = self.script.nodes().add(("exists", *negated), [rows]);
                self.operand(node);
            }
            other => {
                match other {
                    Expr::Value(value) => {
                        self.note_line(value.span.start.line);
                        if let Value::DoubleQuotedString(text) = &mut value.value {
                            value.value = Value::SingleQuotedString(std::mem::take(text));
                        }
                    }
                    Expr::Struct { values, .. } => values.iter().for_each(|value| self.note_field(value)),
                    Expr::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
                    Expr::Function(call) => self.call(call),
                    Expr::Cast { kind: kind @ CastKind::DoubleColon, .. } => *kind = CastKind::Cast,
                    Expr::Lambda(lambda) => {
                        self.expressions.parameters.extend(lambda.params.iter().map(|it| key(&it.name)))
                    }
                    Expr::MatchAgainst { .. } => self.whole_row(None),
                    _ => {}
                }
                return ControlFlow::Continue(());
            }
        }
        *expr = hole();
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        use BinaryOperator::{And, Eq, NotEq, Or};
        let operands = self.expressions.open.pop().unwrap_or_default();
        let nodes = &mut self.script.structure.nodes;
        let node = match (&*expr, &operands[..]) {
            (_, [only]) if is_hole(expr) => *only,
            (Expr::BinaryOp { op: op @ (Eq | NotEq | And | Or), .. }, _) => nodes.set(op.to_string(), operands),
            _ => nodes.add(expr.to_string(), operands),
        };
        match &*expr {
            Expr::Lambda(lambda) => {
                let outer = self.expressions.parameters.len().saturating_sub(lambda.params.len());
                self.expressions.parameters.truncate(outer);
            }
            Expr::Function(call) if parts(&call.name).pop().is_some_and(|name| is_generator(&fold(&name.value))) => {
                if let Some(scope) = self.scopes.last_mut() {
                    scope.generators.push(node);
                }
            }
            _ => {}
        }
        *expr = hole();
        self.operand(node);
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        let node = self.query(take(query)).whole(self.script.nodes());
        self.operand(node);
        ControlFlow::Continue(())
    }

    fn pre_visit_relation(&mut self, name: &mut ObjectName) -> ControlFlow<()> {
        let name = parts(name);
        let table = self.named_table(&name).rows.whole(self.script.nodes());
        let definition = name.last().and_then(|name| self.script.routine(&name.value, self.line));
        let node = self.script.nodes().with("function", table, definition);
        self.operand(node);
        ControlFlow::Continue(())
    }

    fn pre_visit_order_by_expr(&mut self, key: &mut OrderByExpr) -> ControlFlow<()> {
        key.options.sort.take_if(|sort| *sort == OrderBySort::Asc);
        ControlFlow::Continue(())
    }

    fn pre_visit_ident(&mut self, name: &mut Ident) -> ControlFlow<()> {
        if name.quote_style.is_none() {
            name.value = fold(&name.value).into_owned();
        }
        ControlFlow::Continue(())
    }
}
