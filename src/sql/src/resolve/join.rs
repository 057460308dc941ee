//! Joins: their conditions, and the columns that USING and NATURAL merge.

use std::rc::Rc;

use lineage_model::Transform;
use sqlparser::ast::{Ident, Join, JoinConstraint, JoinOperator, TableFactor, TableWithJoins};

use super::scope::{Binding, Lookup};
use super::{Field, Form, Key, Shape, Tracer, Value, last_part};
use crate::UNEXPANDED_STAR;
use crate::dialect::semantics::Aliases;

/// Whose rows a join keeps, which is whose value a merged column has.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Left,
    Right,
    Both,
    /// A semi or anti join, which shows no column of the other side.
    LeftOnly,
    RightOnly,
}

fn side_and_constraint(operator: &JoinOperator) -> (Side, &JoinConstraint) {
    use JoinOperator as Op;
    match operator {
        Op::Join(on) | Op::Inner(on) | Op::Left(on) | Op::LeftOuter(on) | Op::CrossJoin(on) | Op::StraightJoin(on) => {
            (Side::Left, on)
        }
        Op::AsOf { constraint, .. } => (Side::Left, constraint),
        Op::Right(on) | Op::RightOuter(on) => (Side::Right, on),
        Op::FullOuter(on) => (Side::Both, on),
        Op::Semi(on) | Op::LeftSemi(on) | Op::Anti(on) | Op::LeftAnti(on) => (Side::LeftOnly, on),
        Op::RightSemi(on) | Op::RightAnti(on) => (Side::RightOnly, on),
        Op::CrossApply | Op::OuterApply | Op::ArrayJoin | Op::LeftArrayJoin | Op::InnerArrayJoin => {
            (Side::Left, &JoinConstraint::None)
        }
    }
}

pub fn side_by_side(shapes: &[Rc<Shape>]) -> Rc<Shape> {
    if let [only] = shapes {
        return only.clone();
    }
    let mut all: Shape = shapes.iter().flat_map(|shape| shape.fields()).cloned().collect();
    for shape in shapes.iter() {
        all.follow_order_of(shape);
    }
    Rc::new(all)
}

impl<'a> Tracer<'a, '_, '_> {
    pub(super) fn joined(&mut self, tables: &'a TableWithJoins) {
        let left = self.scope().parts.len();
        // The list of an ARRAY JOIN is parsed as if its later arrays were tables.
        match self.scope().joins_arrays {
            true => self.array_join(&tables.relation),
            false => self.factor(&tables.relation),
        }
        for join in tables.joins.iter() {
            self.join(left, join);
        }
    }

    /// Joins a table to the scope's parts from `left` on.
    pub(super) fn join(&mut self, left: usize, join: &'a Join) {
        use JoinOperator::{ArrayJoin, AsOf, CrossApply, InnerArrayJoin, LeftArrayJoin, OuterApply};
        let right = self.scope().parts.len();
        self.scope().joins_arrays = matches!(join.join_operator, ArrayJoin | LeftArrayJoin | InnerArrayJoin);
        match (&join.join_operator, &join.relation) {
            (_, array) if self.scope().joins_arrays => return self.array_join(array),
            (CrossApply | OuterApply, TableFactor::Derived { subquery, alias, .. }) => {
                let binding = self.derived(subquery, true, alias.as_ref());
                self.scope().bind(binding);
            }
            (_, factor) => self.factor(factor),
        }
        if let AsOf { match_condition, .. } = &join.join_operator {
            self.condition(match_condition, Transform::Join);
        }
        let right = right.min(self.scope().parts.len());
        let left = left.min(right);
        let (side, constraint) = side_and_constraint(&join.join_operator);
        let merged = match constraint {
            JoinConstraint::On(condition) => {
                self.condition(condition, Transform::Join);
                Shape::default()
            }
            JoinConstraint::Using(names) | JoinConstraint::UsingAlias(names, _) => {
                self.merged(names.iter().filter_map(last_part), left, right, side)
            }
            JoinConstraint::Natural => {
                let names = self.common_names(left, right);
                self.merged(names.iter(), left, right, side)
            }
            JoinConstraint::None => Shape::default(),
        };
        if let JoinConstraint::UsingAlias(_, alias) = constraint {
            self.scope().bindings.push(Binding::new(Some(alias), Rc::new(merged.clone())));
        }
        match side {
            Side::LeftOnly => self.scope().parts.truncate(right),
            Side::RightOnly => drop(self.scope().parts.drain(left..right)),
            _ if merged.fields().is_empty() => {}
            _ => self.show_once(merged, left, right),
        }
    }

    fn common_names(&mut self, left: usize, right: usize) -> Vec<Ident> {
        let parts = &self.scope().parts;
        let left = side_by_side(&parts[left..right]);
        let right = side_by_side(&parts[right..]);
        if !left.is_complete() || !right.is_complete() {
            let message = "the keys of a NATURAL JOIN are not known, because its tables' columns are not";
            self.report(UNEXPANDED_STAR, self.line, message.to_owned());
        }
        let common = left.fields().iter().filter(|it| !it.is_star() && right.find(it.key, &it.name).is_some());
        common.map(|field| Ident::new(field.name.as_str())).collect()
    }

    fn merged<'n>(&mut self, names: impl Iterator<Item = &'n Ident>, left: usize, right: usize, side: Side) -> Shape {
        let parts = self.scope().parts[left..].to_vec();
        let (left, right) = parts.split_at(right - left);
        let (from_left, from_right) = match side {
            Side::Left | Side::LeftOnly => (Transform::Identity, Transform::Join),
            Side::Right | Side::RightOnly => (Transform::Join, Transform::Identity),
            Side::Both => (Transform::Identity, Transform::Identity),
        };
        let mut merged = Shape::default();
        for name in names {
            // ClickHouse can join on an alias of the select list, which is not traced yet.
            let [left, right] = [left, right].map(|side| match self.look_in(side, name) {
                Lookup::Unknown if self.semantics.aliases_in_where == Aliases::First => Value::Constant,
                lookup => self.accept(lookup, name),
            });
            self.rows.extend([(left, Transform::Join), (right, Transform::Join)]);
            merged.push(Field::new(
                &name.value,
                self.values.node(Form::Carried, [(left, from_left), (right, from_right)]),
            ));
        }
        merged
    }

    /// Makes one part of a join's two sides, in which each merged column appears once.
    fn show_once(&mut self, merged: Shape, left: usize, right: usize) {
        let keys: Vec<Key> = merged.fields().iter().map(|field| field.key).collect();
        let parts = self.scope().parts.split_off(left);
        let (left, right) = parts.split_at(right - left);
        let mut all = if self.semantics.using_first { merged.clone() } else { Shape::default() };
        for field in left.iter().flat_map(|shape| shape.fields()) {
            let in_place = merged.find(field.key, &field.name).filter(|_| all.find(field.key, "").is_none());
            all.extend(in_place.cloned().or_else(|| field.without(&keys)));
        }
        let unplaced: Vec<Field> =
            merged.fields().iter().filter(|it| all.find(it.key, "").is_none()).cloned().collect();
        all.extend(unplaced);
        all.extend(right.iter().flat_map(|shape| shape.fields()).filter_map(|field| field.without(&keys)));
        for shape in parts.iter() {
            all.follow_order_of(shape);
        }
        self.scope().parts.push(Rc::new(all));
    }
}
