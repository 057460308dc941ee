//! Queries: CTEs, set operations, VALUES, and what sorts and cuts their rows.

use std::rc::Rc;

use recursive::recursive;
use sqlparser::ast::{
    self, Expr, Ident, LimitClause, OrderBy, OrderByKind, Query, SetExpr, SetOperator, SetQuantifier, Values, With,
};

use super::nodes::NodeId;
use super::rows::{Field, Rows};
use super::scope::Binding;
use super::{Builder, key};
use crate::parse::SetMode;
use crate::state::Key;

pub struct Cte {
    pub name: Key,
    pub rows: Rc<Rows>,
    /// It stands in for one that is still being read, and something has read it.
    pub is_read: bool,
}

/// What sorts and cuts a query's rows.
#[derive(Default)]
pub struct Tail {
    pub order_by: Option<OrderBy>,
    pub limit: Option<LimitClause>,
    pub fetch: Option<ast::Fetch>,
}

impl Builder<'_, '_, '_> {
    #[recursive]
    pub(super) fn query(&mut self, query: Query) -> Rows {
        let outer = self.ctes.len();
        let loops = query.with.map(|with| self.define_all(with)).unwrap_or_default();
        let tail = Tail { order_by: query.order_by, limit: query.limit_clause, fetch: query.fetch };
        let mut rows = match *query.body {
            SetExpr::Select(select) => self.select(*select, tail),
            body => {
                let rows = self.body(body);
                self.within(vec![Binding::new(None, Rc::new(rows.clone()))], |this| {
                    this.scope().output = rows;
                    this.sort_and_cut(tail, false);
                    this.scope().output.clone()
                })
            }
        };
        rows.rows = self.script.nodes().with("recursion", rows.rows, loops);
        let settings: Vec<_> = query.settings.into_iter().flatten().map(|it| self.clause("SETTINGS ", it)).collect();
        rows.rows = self.script.nodes().with("settings", rows.rows, settings);
        if query.for_clause.is_some() || !query.pipe_operators.is_empty() {
            let whole = rows.whole(self.script.nodes());
            let steps = self.within(vec![Binding::new(None, Rc::new(rows))], |this| {
                let mut steps: Vec<_> = query.pipe_operators.into_iter().map(|it| this.clause("|> ", it)).collect();
                steps.extend(query.for_clause.map(|clause| this.clause("", clause)));
                steps
            });
            rows = Rows::unknown(self.script.nodes().with("steps", whole, steps));
        }
        self.ctes.truncate(outer);
        rows
    }

    /// Gives the CTEs that were read before they were defined. All the query's rows then depend on all of those.
    fn define_all(&mut self, with: With) -> Vec<NodeId> {
        let first = self.ctes.len();
        let stand_in = |cte: &ast::Cte| Cte {
            name: key(&cte.alias.name),
            rows: Rc::new(Rows::unknown(NodeId::NOTHING)),
            is_read: false,
        };
        if with.recursive {
            self.ctes.extend(with.cte_tables.iter().map(stand_in));
        }
        let mut loops = Vec::new();
        for (at, cte) in with.cte_tables.into_iter().enumerate() {
            let is_union = matches!(*cte.query.body, SetExpr::SetOperation { .. });
            let own = with.recursive.then_some(first + at).or_else(|| {
                (is_union && self.script.semantics.implicit_recursion).then(|| {
                    self.ctes.push(stand_in(&cte));
                    self.ctes.len() - 1
                })
            });
            let rows = self.query(*cte.query);
            let rows = self.aliased(rows, Some(&cte.alias));
            if own.is_some_and(|own| self.ctes[own].is_read) {
                loops.push(rows.whole(self.script.nodes()));
            }
            self.ctes.push(Cte { name: key(&cte.alias.name), rows: Rc::new(rows), is_read: false });
        }
        loops
    }

    #[recursive]
    fn body(&mut self, body: SetExpr) -> Rows {
        match body {
            SetExpr::Select(select) => self.select(*select, Tail::default()),
            SetExpr::Query(query) => self.query(*query),
            SetExpr::SetOperation { .. } => self.set_operation(body),
            SetExpr::Values(values) => self.within(Vec::new(), |this| this.values(values)),
            SetExpr::Table(table) => {
                let name: Vec<&Ident> = table.schema_name.iter().chain(&table.table_name).collect();
                Rows::clone(&self.named_table(&name).rows)
            }
            SetExpr::Insert(change) | SetExpr::Update(change) | SetExpr::Delete(change) | SetExpr::Merge(change) => {
                self.statement(change).unwrap_or_else(|| Rows::unknown(NodeId::NOTHING))
            }
        }
    }

    /// A chain of them leans left, so it is followed by a loop.
    fn set_operation(&mut self, mut body: SetExpr) -> Rows {
        let mut later = Vec::new();
        while let SetExpr::SetOperation { left, op, set_quantifier, right } = body {
            later.push((op, set_quantifier, *right));
            body = *left;
        }
        let mut result = self.body(body);
        for (operator, quantifier, branch) in later.into_iter().rev() {
            let is_plain = matches!(self.text.set_mode(&branch), SetMode::All);
            let right = self.body(branch);
            result = self.combine(&result, &right, operator, quantifier);
            if !is_plain {
                result.rows = self.script.nodes().add("some columns", [result.rows]);
            }
        }
        result
    }

    fn combine(&mut self, left: &Rows, right: &Rows, operator: SetOperator, quantifier: SetQuantifier) -> Rows {
        use SetQuantifier::{All, AllByName, ByName, DistinctByName};
        let line = self.select_line;
        let nodes = self.script.nodes();
        let keeps_all = matches!(quantifier, All | AllByName);
        let mut fields = left.fields().to_vec();
        let by_name = matches!(quantifier, ByName | AllByName | DistinctByName);
        let others = if by_name {
            let only_right = right.fields().iter().filter(|field| left.find(&field.name).is_none());
            fields
                .extend(only_right.map(|field| Field { node: left.column(&field.name, nodes).node, ..field.clone() }));
            fields.iter().map(|field| right.column(&field.name, nodes).node).collect()
        } else if left.is_complete() {
            right.values_by_position(fields.len(), nodes)
        } else {
            let both = [left.row(nodes), right.row(nodes)];
            vec![nodes.add("rows", both); fields.len()]
        };
        for (at, field) in fields.iter_mut().enumerate() {
            field.node = nodes.add("branches", [field.node].into_iter().chain(others.get(at).copied()));
            field.star = field.star.take().map(|_| Default::default());
        }
        let compared = (!keeps_all || operator != SetOperator::Union)
            .then(|| nodes.set("distinct", fields.iter().map(|it| it.node)));
        let operator = if operator == SetOperator::Minus { SetOperator::Except } else { operator };
        let text = format!("{operator}{}", if keeps_all { " ALL" } else { "" });
        let rows = nodes.add(&text, [left.rows, right.rows].into_iter().chain(compared));
        Rows::new(nodes.shown(rows, text, line), fields)
    }

    pub(super) fn values(&mut self, values: Values) -> Rows {
        let rows = self.script.nodes().add(("values", values.rows.len()), []);
        let mut columns = Vec::<Vec<NodeId>>::new();
        for row in values.rows {
            columns.resize_with(columns.len().max(row.content.len()), Vec::new);
            for (column, value) in columns.iter_mut().zip(row.content) {
                column.push(self.expr("", value));
            }
        }
        let (prefix, first) = self.script.semantics.values_columns;
        let nodes = self.script.nodes();
        let field = |(values, number)| Field::new(&format!("{prefix}{number}"), nodes.add("values", values));
        Rows::new(rows, columns.into_iter().zip(first..).map(field))
    }

    /// Applies to the scope's output. An order decides which rows there are only if some are cut off.
    pub(super) fn sort_and_cut(&mut self, tail: Tail, mut is_cut: bool) {
        if let Some(OrderBy { kind, interpolate }) = tail.order_by {
            let mut keys = Vec::new();
            match kind {
                OrderByKind::Expressions(expressions) => {
                    for mut sort in expressions {
                        is_cut |= sort.with_fill.is_some() || interpolate.is_some();
                        let text = format!("ORDER BY {sort}");
                        let line = self.line_of(&sort.expr);
                        let value = self.key(std::mem::replace(&mut sort.expr, super::expr::hole()), true);
                        let direction = self.unshown(sort);
                        let key = self.script.nodes().add("key", [value, direction]);
                        keys.push(self.script.nodes().shown(key, text, line));
                    }
                }
                OrderByKind::All(options) => {
                    let row = self.scopes[self.scopes.len() - 1].output.row(self.script.nodes());
                    let key = self.script.nodes().add(options.to_string(), [row]);
                    keys.push(self.script.nodes().shown(key, format!("ORDER BY ALL{options}"), self.line));
                }
            }
            self.scope().output.order = Some(self.script.nodes().add("order", keys));
        }
        let mut cuts = Vec::from_iter(tail.limit.map(|limit| self.clause("", limit)));
        cuts.extend(tail.fetch.map(|fetch| self.clause("", fetch)));
        let output = &self.scope().output;
        let rows = output.rows;
        cuts.extend(output.order.filter(|_| is_cut || !cuts.is_empty()));
        self.scope().output.rows = self.script.nodes().with("cut", rows, cuts);
    }

    /// A key of GROUP BY or ORDER BY, where a number is a position in the select list.
    pub(super) fn key(&mut self, key: Expr, prefers_alias: bool) -> NodeId {
        let output = &self.scopes[self.scopes.len() - 1].output;
        let listed = match &key {
            Expr::Identifier(name) if prefers_alias => output.find(&name.value).map(|field| field.node),
            Expr::Value(it) if let ast::Value::Number(digits, _) = &it.value => {
                let position = digits.parse::<usize>().ok().filter(|it| (1..=1 << 16).contains(it));
                position.and_then(|position| match output.fields().get(position - 1) {
                    Some(field) if output.is_complete() => Some(field.node),
                    _ => output.values_by_position(position, self.script.nodes()).get(position - 1).copied(),
                })
            }
            _ => None,
        };
        listed.unwrap_or_else(|| self.unshown(key))
    }
}
