//! The tables of a FROM clause, and their joins.

use std::rc::Rc;

use lineage_model::Dialect;
use recursive::recursive;
use sqlparser::ast::TableSampleKind::{AfterTableAlias, BeforeTableAlias};
use sqlparser::ast::{Ident, Join, JoinConstraint, JoinOperator, LateralView, TableAlias, TableFactor, TableWithJoins};

use super::nodes::{NodeId, Part};
use super::rows::{Field, Rows};
use super::scope::Binding;
use super::{Builder, key};
use crate::resolve::parts;

/// A join in the words that a report shows, and its condition.
fn kind_of(operator: JoinOperator) -> (&'static str, JoinConstraint) {
    use JoinOperator as Op;
    match operator {
        Op::Join(on) | Op::Inner(on) | Op::StraightJoin(on) => ("JOIN", on),
        Op::Left(on) | Op::LeftOuter(on) => ("LEFT JOIN", on),
        Op::Right(on) | Op::RightOuter(on) => ("RIGHT JOIN", on),
        Op::FullOuter(on) => ("FULL JOIN", on),
        Op::CrossJoin(on) => ("CROSS JOIN", on),
        Op::Semi(on) | Op::LeftSemi(on) => ("SEMI JOIN", on),
        Op::Anti(on) | Op::LeftAnti(on) => ("ANTI JOIN", on),
        Op::RightSemi(on) => ("RIGHT SEMI JOIN", on),
        Op::RightAnti(on) => ("RIGHT ANTI JOIN", on),
        Op::AsOf { constraint, .. } => ("ASOF JOIN", constraint),
        Op::CrossApply => ("CROSS APPLY", JoinConstraint::None),
        Op::OuterApply => ("OUTER APPLY", JoinConstraint::None),
        Op::ArrayJoin | Op::InnerArrayJoin => ("ARRAY JOIN", JoinConstraint::None),
        Op::LeftArrayJoin => ("LEFT ARRAY JOIN", JoinConstraint::None),
    }
}

fn take_alias(factor: &mut TableFactor) -> Option<TableAlias> {
    use TableFactor as F;
    match factor {
        F::Table { alias, .. }
        | F::Derived { alias, .. }
        | F::TableFunction { alias, .. }
        | F::Function { alias, .. }
        | F::UNNEST { alias, .. }
        | F::JsonTable { alias, .. }
        | F::OpenJsonTable { alias, .. }
        | F::XmlTable { alias, .. }
        | F::NestedJoin { alias, .. }
        | F::Pivot { alias, .. }
        | F::Unpivot { alias, .. }
        | F::MatchRecognize { alias, .. }
        | F::SemanticView { alias, .. } => alias.take(),
        F::UnpivotExpr { .. } => None,
    }
}

impl Builder<'_, '_, '_> {
    /// Adds its tables to the scope, and gives its rows.
    pub(super) fn from(&mut self, tables: Vec<TableWithJoins>) -> NodeId {
        let mut rows = None;
        for table in tables {
            let own = self.joined(table, rows.is_some());
            rows = Some(rows.map_or(own, |left| self.script.nodes().add("CROSS JOIN", [left, own])));
        }
        rows.unwrap_or(NodeId::NOTHING)
    }

    /// A first table that `is_minor` shows by its conditions, as one after a comma does.
    #[recursive]
    pub(super) fn joined(&mut self, tables: TableWithJoins, is_minor: bool) -> NodeId {
        let (name, line) = self.title_of(&tables.relation);
        let first = self.factor(tables.relation, false);
        let part = name.map(|name| Part { text: format!("FROM {name}"), line, is_minor });
        let mut rows = part.map_or(first, |part| self.script.nodes().label(first, part));
        for join in tables.joins {
            rows = self.join(rows, join);
        }
        rows
    }

    /// The name and line of a stored table. What a subquery or a CTE holds shows by itself.
    fn title_of(&self, factor: &TableFactor) -> (Option<String>, u32) {
        let TableFactor::Table { name, args: None, .. } = factor else { return (None, self.select_line) };
        let line = parts(name).first().map_or(self.select_line, |first| self.line_at(first.span));
        let is_cte = matches!(parts(name)[..], [only] if self.ctes.iter().any(|cte| cte.name == key(only)));
        ((!is_cte).then(|| name.to_string()), line)
    }

    fn join(&mut self, left: NodeId, mut join: Join) -> NodeId {
        let first = self.scope().bindings.len();
        let (_, line) = self.title_of(&join.relation);
        let title = match &join.relation {
            TableFactor::Table { name, args: None, .. } => name.to_string(),
            _ => "(…)".into(),
        };
        let nearest = match &mut join.join_operator {
            JoinOperator::AsOf { match_condition, .. } => Some(std::mem::replace(match_condition, super::expr::hole())),
            _ => None,
        };
        let (kind, constraint) = kind_of(join.join_operator);
        let right = match join.relation {
            TableFactor::Table { name, alias, args: None, .. } if kind.contains("ARRAY") => {
                self.elements(&parts(&name), alias.as_ref())
            }
            factor => self.factor(factor, kind.ends_with("APPLY")),
        };
        let mut conditions = Vec::from_iter(nearest.map(|condition| self.condition("MATCH_CONDITION ", condition)));
        match constraint {
            JoinConstraint::On(condition) => conditions.push(self.condition("ON ", condition)),
            JoinConstraint::Using(names) | JoinConstraint::UsingAlias(names, _) => {
                let names: Vec<_> =
                    names.iter().filter_map(|name| parts(name).pop()).map(|it| it.value.clone()).collect();
                conditions.push(self.merge_columns(&names, first, kind, line));
            }
            JoinConstraint::Natural => conditions.push(self.natural(first, kind, line)),
            JoinConstraint::None => {}
        }
        if kind.contains("SEMI") || kind.contains("ANTI") {
            let (left, right) = self.scope().bindings.split_at_mut(first);
            for binding in if kind.starts_with("RIGHT") { left } else { right } {
                binding.is_unlisted = true;
            }
        }
        let node = self.script.nodes().add(kind, [left, right].into_iter().chain(conditions));
        self.script.nodes().shown(node, format!("{kind} {title}"), line)
    }

    fn natural(&mut self, first: usize, kind: &str, line: u32) -> NodeId {
        let bindings = self.scope().bindings.clone();
        let (left, right) = bindings.split_at(first);
        let named = right.iter().flat_map(|it| it.rows.fields()).filter(|field| field.star.is_none());
        let common = named.filter(|field| left.iter().any(|it| it.rows.find(&field.name).is_some()));
        let keys =
            self.merge_columns(&common.map(|field| field.name.to_string()).collect::<Vec<_>>(), first, kind, line);
        let unknown = bindings.iter().any(|it| !it.rows.is_complete());
        let all: Vec<_> = bindings.iter().filter(|_| unknown).map(|it| it.rows.row(self.script.nodes())).collect();
        self.script.nodes().with("natural", keys, all)
    }

    /// The keys of USING. The bindings from `first` on are the join's right side.
    fn merge_columns(&mut self, names: &[String], first: usize, kind: &str, line: u32) -> NodeId {
        let mut keys = Vec::new();
        for name in names {
            let scope = &self.scopes[self.scopes.len() - 1];
            let nodes = &mut self.script.structure.nodes;
            let mut side = |places: std::ops::Range<usize>| {
                let has = |at: &usize| scope.bindings[*at].rows.find(name).is_some();
                let is_listed = places.clone().any(|at| has(&at));
                let tables = places.filter(|at| !is_listed || has(at));
                let values = tables
                    .map(|at| scope.bindings[at].rows.column(name, nodes).at((Some(at), 0), nodes).node)
                    .collect();
                nodes.one_of(values)
            };
            let left = scope.merged.find(name).map_or_else(|| side(0..first), |field| field.node);
            let right = side(first..scope.bindings.len());
            let key = nodes.set("=", [left, right]);
            keys.push(nodes.shown(key, format!("USING ({name})"), line));
            let value = match kind {
                "FULL JOIN" => nodes.add("either", [left, right]),
                "RIGHT JOIN" => right,
                _ => left,
            };
            self.scope().merged.assign(name, value);
        }
        self.script.nodes().set("and", keys)
    }

    /// Adds a table to the scope, and gives its rows.
    #[recursive]
    pub(super) fn factor(&mut self, mut factor: TableFactor, is_lateral: bool) -> NodeId {
        let alias = take_alias(&mut factor);
        let mut binding = match factor {
            TableFactor::Table { name, args: None, .. } if self.is_path(&parts(&name)) => {
                return self.elements(&parts(&name), alias.as_ref());
            }
            TableFactor::Table { ref name, args: None, ref mut with_hints, .. } => {
                let mut binding = self.named_table(&parts(name));
                let plain = name.to_string();
                with_hints.clear();
                // A sample, a partition or a time to travel to
                if factor.to_string() != plain {
                    let mut rows = Rows::clone(&binding.rows);
                    rows.rows = self.clause("FROM ", factor);
                    binding.rows = Rc::new(rows);
                }
                binding
            }
            TableFactor::Derived { lateral, subquery, sample, .. } => {
                self.scope().is_hidden = !(lateral || is_lateral || self.script.semantics.implicit_lateral);
                let mut rows = self.query(*subquery);
                self.scope().is_hidden = false;
                let sample =
                    sample.map(|(BeforeTableAlias(sample) | AfterTableAlias(sample))| self.clause("", *sample));
                rows.rows = self.script.nodes().with("sample", rows.rows, sample);
                Binding::new(None, Rc::new(rows))
            }
            TableFactor::NestedJoin { table_with_joins, .. } if alias.is_none() => {
                return self.joined(*table_with_joins, false);
            }
            TableFactor::NestedJoin { table_with_joins, .. } => self.within(Vec::new(), |this| {
                let rows = this.joined(*table_with_joins, false);
                Binding::new(None, Rc::new(Rows::new(rows, this.all_columns(None))))
            }),
            other => {
                let name = match &other {
                    TableFactor::Table { name, .. } | TableFactor::Function { name, .. } => parts(name).pop().cloned(),
                    _ => None,
                };
                let definition = name.as_ref().and_then(|name| self.script.routine(&name.value, self.line));
                let node = self.clause("FROM ", other);
                Binding::new(name, Rc::new(Rows::unknown(self.script.nodes().with("function", node, definition))))
            }
        };
        if let Some(alias) = alias {
            if !alias.columns.is_empty() {
                binding.rows = Rc::new(self.aliased(Rows::clone(&binding.rows), Some(&alias)));
            }
            // ClickHouse's FINAL is parsed as an alias.
            if !alias.explicit
                && alias.name.value.eq_ignore_ascii_case("final")
                && self.script.options.dialect == Dialect::Clickhouse
            {
                let node = self.script.nodes().add("final", [binding.rows.rows]);
                Rc::make_mut(&mut binding.rows).rows = self.script.nodes().shown(node, "FINAL", self.select_line);
            } else {
                binding.name = Some(alias.name);
            }
        }
        let rows = binding.rows.rows;
        self.scope().bindings.push(binding);
        rows
    }

    pub(super) fn aliased(&mut self, rows: Rows, alias: Option<&TableAlias>) -> Rows {
        let names: Vec<&Ident> = alias.iter().flat_map(|alias| &alias.columns).map(|column| &column.name).collect();
        if names.is_empty() { rows } else { rows.renamed(&names, self.script.nodes()) }
    }

    /// Whether `o.items` is a column of the table `o`, and not a table of the schema `o`.
    fn is_path(&self, name: &[&Ident]) -> bool {
        let semantics = self.script.semantics;
        let [first, second, ..] = name else { return false };
        let may_have =
            |rows: &Rows| rows.find(&second.value).is_some() || (semantics.paths_in_from && !rows.is_complete());
        semantics.dotted_fields && self.bindings_named(first).iter().any(|(rows, _)| may_have(rows))
    }

    /// The rows of an array that a path names.
    fn elements(&mut self, path: &[&Ident], alias: Option<&TableAlias>) -> NodeId {
        let path: Vec<Ident> = path.iter().copied().cloned().collect();
        let array = self.path(&path);
        let rows = self.aliased(Rows::unknown(array), alias);
        let name = alias.map(|alias| &alias.name).or(path.last()).cloned();
        self.scope().bindings.push(Binding::new(name, Rc::new(rows)));
        array
    }

    pub(super) fn lateral_view(&mut self, left: NodeId, view: LateralView) -> NodeId {
        let prefix = if view.outer { "LATERAL VIEW OUTER " } else { "LATERAL VIEW " };
        let node = self.expr(prefix, view.lateral_view);
        let nodes = self.script.nodes();
        let rows = Rows::new(node, [Field::unknown(node)]).renamed(&Vec::from_iter(&view.lateral_col_alias), nodes);
        let joined = nodes.add(prefix, [left, node]);
        self.scope().bindings.push(Binding::new(parts(&view.lateral_view_name).pop().cloned(), Rc::new(rows)));
        joined
    }

    /// A CTE or a table.
    pub(super) fn named_table(&mut self, name: &[&Ident]) -> Binding {
        let last = name.last().copied().cloned();
        if let [only] = name
            && let Some(cte) = self.ctes.iter_mut().rfind(|cte| cte.name == key(only))
        {
            cte.is_read = true;
            return Binding::new(last, cte.rows.clone());
        }
        let table = self.script.table(name);
        let mut rows = self.script.contents(table);
        if let [only] = name
            && let Some(variable) = self.script.program.variable(&only.value)
        {
            let mut filled = Rows::clone(&rows);
            filled.rows = self.script.nodes().add("variable", [filled.rows, variable]);
            rows = Rc::new(filled);
        }
        Binding { table: Some(table), ..Binding::new(last, rows) }
    }
}
