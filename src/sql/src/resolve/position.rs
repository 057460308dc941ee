//! Matching columns by position: set operations, alias lists and the targets of INSERT.
//!
//! Around a `*` of unknown width, only the columns before the first and after the last have a known place.

use std::rc::Rc;

use lineage_model::{Transform, counted};
use sqlparser::ast::{Ident, SetOperator, SetQuantifier, TableAlias};

use super::value::Values;
use super::{Field, Form, Input, Key, Shape, Tracer, Value};
use crate::COLUMN_COUNT;
use crate::parse::SetMode;

/// The branches of a set operation so far.
pub struct Union {
    shape: Shape,
    inputs: Vec<Vec<Input>>,
}

impl Union {
    pub fn new(first: &Shape) -> Self {
        let inputs = first.fields().iter().map(|field| vec![(field.value, Transform::Identity)]).collect();
        Self { shape: first.clone(), inputs }
    }

    /// For an operation by name that leaves columns out. `first` is how many the left side had.
    pub fn keep(&mut self, mode: &SetMode<'_>, first: usize, right: &Shape) {
        let fields = self.shape.fields();
        let is_common = |at: &usize| !right.is_complete() || right.find(fields[*at].key, "").is_some();
        let kept: Vec<usize> = match mode {
            _ if !self.shape.is_complete() => return,
            SetMode::All => return,
            SetMode::Left => (0..first).collect(),
            SetMode::Common => (0..first).filter(is_common).collect(),
            SetMode::Listed(names) => {
                names.iter().filter_map(|name| self.shape.position(Key::of(name), name)).collect()
            }
        };
        self.inputs = kept.iter().map(|at| self.inputs[*at].clone()).collect();
        self.shape = kept.iter().map(|at| fields[*at].clone()).collect();
    }

    pub fn width(&self) -> usize {
        self.inputs.len()
    }

    pub fn finish(mut self, values: &mut Values<'_>) -> Shape {
        for (at, mut inputs) in self.inputs.into_iter().enumerate() {
            inputs.dedup();
            self.shape.set_value(at, values.node(Form::Carried, inputs));
        }
        self.shape
    }
}

/// How many fields at the start and at the end of two lists pair off.
fn aligned(left: &[Field], right: &[Field]) -> (usize, usize) {
    if left.len() == right.len() && left.iter().zip(right).all(|(a, b)| a.is_star() == b.is_star()) {
        return (left.len(), 0);
    }
    let are_known = |(a, b): &(&Field, &Field)| !a.is_star() && !b.is_star();
    let start = left.iter().zip(right).take_while(are_known).count();
    let end = left[start..].iter().rev().zip(right[start..].iter().rev()).take_while(are_known).count();
    (start, end)
}

impl Tracer<'_, '_, '_> {
    pub(super) fn combine(&mut self, union: &mut Union, next: &Shape, operator: SetOperator, how: SetQuantifier) {
        // What EXCEPT takes away never reaches the result.
        let subtracts = matches!(operator, SetOperator::Except | SetOperator::Minus);
        let transform = if subtracts { Transform::Filter } else { Transform::Identity };
        if subtracts {
            self.rows.extend(next.fields().iter().map(|field| (field.value, transform)));
        }
        if matches!(how, SetQuantifier::ByName | SetQuantifier::AllByName | SetQuantifier::DistinctByName) {
            return self.combine_by_name(union, next, transform);
        }
        self.depend_on_order(&union.shape);
        self.depend_on_order(next);
        let values = self.values_by_position(union.shape.fields(), next.fields());
        for (inputs, value) in union.inputs.iter_mut().zip(values) {
            inputs.push((value, transform));
        }
    }

    fn combine_by_name(&mut self, union: &mut Union, next: &Shape, transform: Transform) {
        union.shape.follow_order_of(next);
        for star in next.stars() {
            for (field, inputs) in union.shape.fields().iter().zip(&mut union.inputs) {
                if !field.is_star() && next.find(field.key, &field.name).is_none() && star.may_hold(field.key) {
                    inputs.push((self.values.member(star.value, &field.name, self.tables), transform));
                }
            }
        }
        for field in next.fields() {
            let at = union.shape.position(field.key, &field.name).unwrap_or_else(|| {
                // The earlier branches may have it in their `*`.
                let star = union.shape.stars().find(|star| !field.is_star() && star.may_hold(field.key));
                let stars = star.and_then(|star| union.shape.position(star.key, &star.name));
                let earlier = stars.map_or(&[][..], |at| &union.inputs[at]).iter();
                let earlier =
                    earlier.map(|(star, how)| (self.values.member(*star, &field.name, self.tables), *how)).collect();
                union.shape.push(field.clone());
                union.inputs.push(earlier);
                union.inputs.len() - 1
            });
            union.inputs[at].push((field.value, transform));
        }
    }

    /// For each of `places`, the value that `given` puts there.
    fn values_by_position(&mut self, places: &[Field], given: &[Field]) -> Vec<Value> {
        let (start, end) = aligned(places, given);
        let open_places = &places[start..places.len() - end];
        let open_given = &given[start..given.len() - end];
        if places.len() != given.len() && !places.iter().chain(given).any(Field::is_star) {
            self.report_count(given.len(), places.len());
        }
        let mut values: Vec<Value> = given[..start].iter().map(|field| field.value).collect();
        if !open_places.is_empty() {
            let mut somewhere = Value::Constant;
            let mut by_name = Value::Constant;
            if !open_given.is_empty() {
                let stars = open_given.iter().filter(|field| field.is_star());
                somewhere = self.values.node(Form::Computed, stars.map(|star| (star.value, Transform::Identity)));
                let listed = self.values.record(Rc::new(open_given.iter().cloned().collect()));
                by_name = if let [only] = open_given
                    && only.is_star()
                {
                    only.value
                } else {
                    listed
                };
            }
            values.extend(open_places.iter().map(|place| if place.is_star() { by_name } else { somewhere }));
        }
        values.extend(given[given.len() - end..].iter().map(|field| field.value));
        values
    }

    /// The columns of `given` under the names of `places`. What has no known place stays `*` to `*`.
    pub fn fill(&mut self, places: &[Field], given: &Shape) -> Shape {
        self.depend_on_order(given);
        let given = given.fields();
        let places = if given.iter().any(Field::is_star) { places } else { &places[..places.len().min(given.len())] };
        let values = self.values_by_position(places, given);
        let mut filled: Shape = places.iter().zip(values).map(|(place, value)| place.with_value(value)).collect();
        if filled.is_complete() {
            filled.extend(given.iter().filter(|field| field.is_star()).cloned());
        }
        filled
    }

    pub(super) fn aliased(&mut self, shape: Rc<Shape>, alias: Option<&TableAlias>) -> Rc<Shape> {
        match alias {
            Some(alias) if !alias.columns.is_empty() => {
                Rc::new(self.renamed(&shape, alias.columns.iter().map(|column| &column.name)))
            }
            _ => shape,
        }
    }

    /// The first columns under new names, and any others under their own.
    pub fn renamed<'n>(&mut self, shape: &Shape, names: impl IntoIterator<Item = &'n Ident>) -> Shape {
        let places: Vec<Field> = names
            .into_iter()
            .map(|it| Field::new(&it.value, Value::Constant).in_case(self.semantics.case_of(it)))
            .collect();
        let (named, rest) = match shape.fields().get(..places.len()) {
            Some(named) if !named.iter().any(Field::is_star) => (named, &shape.fields()[places.len()..]),
            _ => (shape.fields(), &[][..]),
        };
        self.depend_on_order(shape);
        let values = self.values_by_position(&places, named);
        let mut renamed: Shape = places.iter().zip(values).map(|(place, value)| place.with_value(value)).collect();
        renamed.extend(named.iter().filter(|field| field.is_star()).chain(rest).cloned());
        renamed
    }

    pub(super) fn report_count(&mut self, given: usize, places: usize) {
        let message = format!("{} cannot be matched by position with {places}", counted(given, "column"));
        self.report(COLUMN_COUNT, self.line, message);
    }

    pub(super) fn depend_on_order(&mut self, shape: &Shape) {
        for table in &shape.ordered_by {
            self.tables.mark_order(*table, self.line);
        }
    }
}
