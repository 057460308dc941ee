//! The types of a statement's values, worked out only when one is asked for.

use std::rc::Rc;

use lineage_model::Transform;
use recursive::recursive;
use sqlparser::ast::{self, BinaryOperator as Op, Expr, UnaryOperator};

use super::call::{function_name, string};
use super::value::Values;
use super::{Form, Tables, Type, Value, is_direct};

impl Values<'_> {
    #[recursive]
    pub fn type_of(&mut self, value: Value, tables: &mut Tables<'_>) -> Type {
        let at = match value {
            Value::Column(column) => return tables.type_of(column),
            Value::Node(at) => at,
            _ => return Type::Unknown,
        };
        if let Some(known) = &self.nodes[at].data_type {
            return known.clone();
        }
        // A recursive CTE leads back here.
        self.nodes[at].data_type = Some(Type::Unknown);
        let found = self.infer(at, tables);
        self.nodes[at].data_type.insert(found).clone()
    }

    fn infer(&mut self, at: usize, tables: &mut Tables<'_>) -> Type {
        let node = &self.nodes[at];
        let (form, made_by) = (node.form.clone(), node.made_by);
        if let Form::Record(shape) = &form {
            return Type::Struct(
                shape.fields().iter().map(|it| (it.name.clone(), self.type_of(it.value, tables))).collect(),
            );
        }
        let inputs = self.inputs[node.inputs.clone()].to_vec();
        let mut common = |extra: Option<Type>| {
            let direct = inputs.iter().filter(|(_, transform)| is_direct(*transform));
            widest(direct.map(|(value, _)| self.type_of(*value, tables)).chain(extra))
        };
        match made_by {
            Some(Expr::Cast { data_type, .. } | Expr::Convert { data_type: Some(data_type), .. }) => {
                Type::parse(&data_type.to_string())
            }
            Some(Expr::Array(_)) => Type::Array(Rc::new(common(None))),
            Some(Expr::Function(call)) => match result_of(&function_name(&call.name)) {
                Gives::Named(name) => Type::scalar(name),
                Gives::Array => Type::Array(Rc::new(common(None))),
                Gives::Element => common(None).element(),
                Gives::Same => common(None),
                Gives::Unknown if matches!(form, Form::Carried) => common(None),
                Gives::Unknown => Type::Unknown,
            },
            Some(Expr::BinaryOp { op: Op::Plus | Op::Minus | Op::Multiply | Op::Divide | Op::Modulo, .. }) => {
                Some(common(made_by.and_then(fraction_in))).filter(|it| it.width().is_some()).unwrap_or_default()
            }
            Some(Expr::BinaryOp { op: Op::StringConcat, .. }) => match common(None) {
                array @ Type::Array(_) => array,
                _ => Type::scalar("text"),
            },
            Some(Expr::UnaryOp { op: UnaryOperator::Minus | UnaryOperator::Plus, .. }) => common(None),
            Some(Expr::Substring { .. } | Expr::Trim { .. } | Expr::Overlay { .. }) => Type::scalar("text"),
            Some(expr) if is_predicate(expr) => Type::scalar("boolean"),
            Some(Expr::Case { conditions, .. }) => {
                common(conditions.iter().find_map(|when| literal_type(&when.result)))
            }
            _ if matches!(form, Form::Computed) => Type::Unknown,
            // An element of an array is the only value that is carried with a change.
            _ if inputs.first().is_some_and(|(_, transform)| *transform == Transform::Transformation) => {
                self.type_of(inputs[0].0, tables).element()
            }
            _ => common(None),
        }
    }
}

/// The type that holds all of them: the widest number, or else the first.
fn widest(mut types: impl Iterator<Item = Type>) -> Type {
    let first = types.next().unwrap_or_default();
    if first.width().is_none() {
        return first;
    }
    let wider = |best: Type, next: Type| Some(if next.width()? > best.width()? { next } else { best });
    types.try_fold(first, wider).unwrap_or_default()
}

fn literal_type(expr: &Expr) -> Option<Type> {
    let Expr::Value(literal) = expr else { return None };
    Some(Type::scalar(match &literal.value {
        ast::Value::Number(digits, _) if digits.contains(['.', 'e', 'E']) => "numeric",
        ast::Value::Number(..) => "int",
        ast::Value::Boolean(_) => "boolean",
        _ => string(expr).map(|_| "text")?,
    }))
}

/// In `quantity * 1.0`, the literal makes a fraction of an integer.
fn fraction_in(mut expr: &Expr) -> Option<Type> {
    let fraction = |expr| literal_type(expr).filter(|it| it.width() > Type::scalar("bigint").width());
    while let Expr::BinaryOp { left, right, .. } = expr {
        if let Some(found) = fraction(right) {
            return Some(found);
        }
        expr = left;
    }
    fraction(expr)
}

fn is_predicate(expr: &Expr) -> bool {
    matches!(
        expr,
        Expr::BinaryOp { op: Op::Eq | Op::NotEq | Op::Lt | Op::LtEq | Op::Gt | Op::GtEq | Op::And | Op::Or, .. }
            | Expr::UnaryOp { op: UnaryOperator::Not, .. }
            | Expr::IsNull(_)
            | Expr::IsNotNull(_)
            | Expr::IsDistinctFrom(..)
            | Expr::In { .. }
            | Expr::Between { .. }
            | Expr::Like { .. }
            | Expr::ILike { .. }
            | Expr::Exists { .. }
    )
}

enum Gives {
    Named(&'static str),
    Same,
    Array,
    Element,
    Unknown,
}

/// `name` is in lower case.
fn result_of(name: &str) -> Gives {
    match name {
        "count" | "count_big" | "count_if" | "countif" | "row_number" | "rank" | "dense_rank" => Gives::Named("bigint"),
        "length" | "len" | "char_length" | "year" | "month" | "day" | "strpos" | "instr" => Gives::Named("int"),
        "concat" | "concat_ws" | "lower" | "upper" | "initcap" | "replace" | "substr" | "left" | "right" | "lpad"
        | "rpad" | "ltrim" | "rtrim" | "to_char" | "to_varchar" | "format" | "format_date" | "date_format" | "md5"
        | "split_part" | "regexp_replace" | "string_agg" | "listagg" | "group_concat" | "tostring" => {
            Gives::Named("text")
        }
        "date" | "to_date" | "parse_date" | "todate" => Gives::Named("date"),
        "timestamp" | "to_timestamp" | "parse_timestamp" => Gives::Named("timestamp"),
        "avg" | "to_number" | "to_decimal" => Gives::Named("numeric"),
        "sum" | "abs" | "round" | "greatest" | "least" | "nullif" => Gives::Same,
        "array" | "array_agg" | "collect_list" | "collect_set" | "list" | "list_value" | "grouparray" => Gives::Array,
        "unnest" | "explode" | "explode_outer" | "arrayjoin" | "element_at" => Gives::Element,
        _ => Gives::Unknown,
    }
}
