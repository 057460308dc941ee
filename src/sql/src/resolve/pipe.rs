//! Pipe syntax: `FROM t |> WHERE a > 0 |> SELECT b`. Each operator turns one scope into the next.

use std::rc::Rc;

use lineage_model::Transform;
use sqlparser::ast::{AssignmentTarget, Ident, PipeOperator, Query, SetOperator, SetQuantifier};

use super::call::arguments;
use super::join::side_by_side;
use super::position::Union;
use super::scope::{Binding, Scope};
use super::wildcard::replace;
use super::{Field, Key, Shape, Tracer, Value, last_part};

impl<'a> Tracer<'a, '_, '_> {
    pub(super) fn pipe(&mut self, input: Scope<'a>, operators: &'a [PipeOperator]) -> Rc<Shape> {
        self.within(input, |this| {
            for operator in operators.iter() {
                this.pipe_operator(operator);
            }
            side_by_side(&this.scope().parts)
        })
    }

    fn pipe_operator(&mut self, operator: &'a PipeOperator) {
        let mut parts = self.scope().parts.clone();
        match operator {
            PipeOperator::Limit { .. } | PipeOperator::TableSample { .. } => {}
            PipeOperator::Where { expr } => self.condition(expr, Transform::Filter),
            PipeOperator::OrderBy { exprs } => {
                for key in exprs {
                    self.expr(&key.expr);
                }
            }
            PipeOperator::Join(join) => self.join(0, join),
            PipeOperator::Select { exprs } => {
                self.select_list(exprs);
                self.pass_on_output();
            }
            PipeOperator::Extend { exprs } => {
                self.select_list(exprs);
                let added = std::mem::take(&mut self.scope().output);
                self.scope().parts.push(Rc::new(added));
            }
            PipeOperator::Set { assignments } => {
                for assignment in assignments {
                    if let AssignmentTarget::ColumnName(name) = &assignment.target
                        && let Some(name) = last_part(name)
                    {
                        replace(&mut parts, name, Field::new(&name.value, self.labelled(&assignment.value)));
                    }
                }
                self.scope().parts = parts;
            }
            PipeOperator::Drop { columns } => {
                self.exclude(&mut parts, &Vec::from_iter(columns));
                self.scope().parts = parts;
            }
            PipeOperator::Rename { mappings } => {
                self.rename_all(&mut parts, mappings);
                self.scope().parts = parts;
            }
            PipeOperator::As { alias } => self.pass_on(side_by_side(&parts), Some(alias)),
            PipeOperator::Aggregate { full_table_exprs, group_by_expr } => {
                for key in group_by_expr.iter() {
                    self.select_item(&key.expr.expr, key.expr.alias.as_ref());
                }
                self.all_keys(Transform::GroupBy);
                for it in full_table_exprs.iter() {
                    self.select_item(&it.expr.expr, it.expr.alias.as_ref());
                }
                self.pass_on_output();
            }
            PipeOperator::Union { set_quantifier, queries } => {
                self.pipe_set(SetOperator::Union, *set_quantifier, queries)
            }
            PipeOperator::Intersect { set_quantifier, queries } => {
                self.pipe_set(SetOperator::Intersect, *set_quantifier, queries)
            }
            PipeOperator::Except { set_quantifier, queries } => {
                self.pipe_set(SetOperator::Except, *set_quantifier, queries)
            }
            PipeOperator::Call { function, alias } => {
                let inputs = [self.whole_row(None), self.computed_from(arguments(function))];
                let all = self.values.either(inputs);
                let shape = Shape::from_iter([Field::star(self.values.computed(all))]);
                self.pass_on(Rc::new(shape), alias.as_ref());
            }
            PipeOperator::Pivot { aggregate_functions, value_column, value_source, alias } => {
                let key = self.path(&Vec::from_iter(value_column));
                let shape = self.pivot(aggregate_functions, key, keys(value_column), value_source);
                self.pass_on(Rc::new(shape), alias.as_ref());
            }
            PipeOperator::Unpivot { value_column, name_column, unpivot_columns, alias } => {
                let groups: Vec<Vec<Value>> = unpivot_columns.iter().map(|name| vec![self.column(name)]).collect();
                let value_names = std::iter::once(value_column.value.as_str());
                let shape = self.unpivot(value_names, name_column, &groups, &keys(unpivot_columns));
                self.pass_on(Rc::new(shape), alias.as_ref());
            }
        }
    }

    fn pipe_set(&mut self, operator: SetOperator, quantifier: SetQuantifier, queries: &'a [Query]) {
        let mut union = Union::new(&side_by_side(&std::mem::take(self.scope()).parts));
        for query in queries {
            let next = self.query(query);
            self.combine(&mut union, &next, operator, quantifier);
        }
        let shape = union.finish(&mut self.values);
        self.pass_on(Rc::new(shape), None);
    }

    fn pass_on_output(&mut self) {
        let output = std::mem::take(&mut self.scope().output);
        self.pass_on(Rc::new(output), None);
    }

    fn pass_on(&mut self, shape: Rc<Shape>, alias: Option<&Ident>) {
        *self.scope() = Scope::of(Binding::new(alias, shape));
    }
}

fn keys(names: &[Ident]) -> Vec<Key> {
    names.iter().map(|name| Key::of(&name.value)).collect()
}
