//! Python's expressions.

use minijinja::value::Tuple;
use recursive::recursive;
use tree_sitter::Node;

use super::objects::{Function, Instance, is_known, member, text};
use super::{Frame, Interpreter, Place, children};
use crate::support::python::unescape;
use crate::template::{Dict, List, Operator, Outcome, Stop, Symbol, Unknown, Value};

pub(super) fn unknown() -> Value {
    Unknown::result("value")
}

/// What Python would refuse is only unknown here.
pub(super) fn lenient(outcome: Outcome) -> Outcome {
    outcome.or_else(|stop| if matches!(stop, Stop::Limit(_)) { Err(stop) } else { Ok(unknown()) })
}

/// With whether it must hold.
fn operator(written: &str) -> Option<(Operator, bool)> {
    let operator = match written {
        "!=" | "is not" => return Some((Operator::Equal, false)),
        "not in" => return Some((Operator::In, false)),
        "==" | "is" => Operator::Equal,
        "in" => Operator::In,
        "<" => Operator::Less,
        "<=" => Operator::LessOrEqual,
        ">" => Operator::Greater,
        ">=" => Operator::GreaterOrEqual,
        "+" | "+=" => Operator::Add,
        "-" | "-=" => Operator::Subtract,
        "*" | "*=" => Operator::Multiply,
        "/" | "/=" => Operator::Divide,
        "//" => Operator::FloorDivide,
        "%" | "%=" => Operator::Remainder,
        _ => return None,
    };
    Some((operator, true))
}

impl Interpreter<'_> {
    pub(super) fn field(&mut self, node: Node<'_>, field: &str, frame: &Frame) -> Outcome {
        node.child_by_field_name(field).map_or(Ok(Value::from(())), |child| self.evaluate(child, frame))
    }

    pub(super) fn last_of(&mut self, node: Node<'_>, frame: &Frame) -> Outcome {
        Ok(self.elements(node, frame)?.pop().unwrap_or(Value::from(())))
    }

    #[recursive]
    pub(super) fn evaluate(&mut self, node: Node<'_>, frame: &Frame) -> Outcome {
        self.library.spend(1)?;
        let written = frame.written(node);
        let value = match node.kind() {
            "identifier" => frame.scope.get(written).unwrap_or_else(|| Symbol::named(written)),
            "string" => self.string(node, frame)?,
            "concatenated_string" => self.elements(node, frame)?.iter().map(text).collect::<String>().into(),
            "integer" => written.replace('_', "").parse::<i64>().map_or_else(|_| unknown(), Value::from),
            "float" => written.parse::<f64>().map_or_else(|_| unknown(), Value::from),
            "true" | "false" => Value::from(node.kind() == "true"),
            "none" => Value::from(()),
            "expression_statement" | "parenthesized_expression" | "await" => self.last_of(node, frame)?,
            "list" | "set" => List::of(self.elements(node, frame)?),
            "tuple" | "expression_list" => {
                let tuple = Value::from(Tuple::from(self.elements(node, frame)?));
                self.library.weigh(&tuple).map(|()| tuple)?
            }
            "pair" => List::of([self.field(node, "key", frame)?, self.field(node, "value", frame)?]),
            "dictionary" => {
                let pairs = List::of(self.elements(node, frame)?);
                Dict::of(self.library.pairs(&pairs).unwrap_or_default())
            }
            "list_comprehension" | "set_comprehension" | "generator_expression" | "dictionary_comprehension" => {
                self.comprehension(node, frame)?
            }
            "attribute" => {
                let owner = self.field(node, "object", frame)?;
                self.attribute(&owner, frame.written_field(node, "attribute"))
            }
            "subscript" => self.subscript(node, frame)?,
            "call" => self.call_expression(node, frame)?,
            "lambda" => self.define(node, frame)?,
            "assignment" | "named_expression" => {
                let [target, source] = if node.kind() == "assignment" { ["left", "right"] } else { ["name", "value"] };
                let value = self.field(node, source, frame)?;
                self.assign(node.child_by_field_name(target), value.clone(), frame).map(|()| value)?
            }
            "augmented_assignment" | "binary_operator" => self.operation(node, frame)?,
            "comparison_operator" | "not_operator" | "boolean_operator" | "conditional_expression" => {
                return self.logic(node, frame);
            }
            "unary_operator" => self.field(node, "argument", frame)?.as_i64().map_or_else(unknown, |it| (-it).into()),
            _ => self.elements(node, frame).map(|_| unknown())?,
        };
        self.note_place(&value, || frame.place(node))?;
        Ok(value)
    }

    /// A text keeps the place where it was first seen.
    pub(super) fn note_place(&mut self, value: &Value, place: impl FnOnce() -> Place) -> Outcome<()> {
        if let Some(text) = value.as_str().filter(|text| text.contains(char::is_whitespace)) {
            self.library.grow_text(text.len(), text.len())?;
            if !self.places.contains_key(text) {
                self.places.insert(text.into(), place());
            }
        }
        Ok(())
    }

    /// Its children's values, with `*items` and `**pairs` spread.
    fn elements(&mut self, node: Node<'_>, frame: &Frame) -> Outcome<Vec<Value>> {
        let mut values = Vec::new();
        for child in children(node) {
            match child.kind() {
                "list_splat" => {
                    let items = self.last_of(child, frame)?;
                    values.extend(self.items(&items, "value")?);
                }
                "dictionary_splat" => {
                    let pairs = self.last_of(child, frame)?;
                    let pairs = self.library.pairs(&pairs).unwrap_or_default();
                    values.extend(pairs.into_iter().map(|(key, value)| List::of([key, value])));
                }
                _ => values.push(self.evaluate(child, frame)?),
            }
        }
        Ok(values)
    }

    fn string(&mut self, node: Node<'_>, frame: &Frame) -> Outcome {
        let mut whole = String::new();
        let mut prefix = String::new();
        for part in children(node) {
            let more = match part.kind() {
                "string_start" => {
                    prefix = frame.written(part).to_ascii_lowercase();
                    continue;
                }
                "string_content" => unescape(frame.written(part), &prefix),
                "interpolation" => text(&self.field(part, "expression", frame)?),
                _ => continue,
            };
            self.library.grow_text(whole.len() + more.len(), more.len())?;
            whole += &more;
        }
        Ok(whole.into())
    }

    fn comprehension(&mut self, node: Node<'_>, frame: &Frame) -> Outcome {
        let inner = Frame { scope: self.new_scope(Some(frame.scope.clone())), ..frame.clone() };
        let parts = children(node);
        let mut items = Vec::new();
        if let [body, clauses @ ..] = &parts[..] {
            self.gather(*body, clauses, &inner, &mut items)?;
        }
        let items = List::of(items);
        let is_dictionary = node.kind() == "dictionary_comprehension";
        Ok(if is_dictionary { Dict::of(self.library.pairs(&items).unwrap_or_default()) } else { items })
    }

    #[recursive]
    fn gather(&mut self, body: Node<'_>, clauses: &[Node<'_>], frame: &Frame, items: &mut Vec<Value>) -> Outcome<()> {
        let [clause, later @ ..] = clauses else { return self.evaluate(body, frame).map(|item| items.push(item)) };
        if clause.kind() == "if_clause" {
            let passes = self.last_of(*clause, frame)?.is_true();
            return if passes { self.gather(body, later, frame, items) } else { Ok(()) };
        }
        let subject = self.field(*clause, "right", frame)?;
        for item in self.items(&subject, frame.written_field(*clause, "left"))? {
            self.assign(clause.child_by_field_name("left"), item, frame)?;
            self.gather(body, later, frame, items)?;
        }
        Ok(())
    }

    pub(super) fn attribute(&self, owner: &Value, name: &str) -> Value {
        if let Some(Symbol(path)) = owner.downcast_object_ref() {
            return Symbol::named(&format!("{path}.{name}"));
        }
        // A `Path` is its text.
        if let Some(path) = owner.as_str() {
            let (folder, file) = path.trim_end_matches('/').rsplit_once('/').unwrap_or(("", path));
            return match name {
                "parent" => folder.into(),
                "parents" => List::of(path.rmatch_indices('/').map(|(at, _)| &path[..at]).take(20)),
                "name" => file.into(),
                "stem" => file.rsplit_once('.').map_or(file, |(stem, _)| stem).into(),
                "suffix" => file.rfind('.').map_or("", |at| &file[at..]).into(),
                "value" => owner.clone(),
                _ => Unknown::result(name),
            };
        }
        let own = Instance::of(owner).map_or(owner, |instance| &instance.members).get_attr(name).unwrap_or_default();
        let is_object = Instance::of(owner).is_some_and(|instance| !matches!(&*instance.class, "module" | "type"));
        match own.downcast_object_ref::<Function>() {
            Some(method) if is_object => {
                Value::from_object(Function { receiver: Some(owner.clone()), ..method.clone() })
            }
            _ if own.is_undefined() || Unknown::of(owner).is_some() => Unknown::result(name),
            _ => own,
        }
    }

    fn subscript(&mut self, node: Node<'_>, frame: &Frame) -> Outcome {
        let owner = self.field(node, "value", frame)?;
        if let Some(slice) = node.child_by_field_name("subscript").filter(|key| key.kind() == "slice") {
            let mut parts = [owner, ().into(), ().into(), ().into()];
            let mut place = 1;
            for part in slice.children(&mut slice.walk()).collect::<Vec<_>>() {
                match part.kind() {
                    ":" => place += 1,
                    _ => parts[place.min(3)] = self.evaluate(part, frame)?,
                }
            }
            return lenient(self.library.slice(parts));
        }
        let key = self.field(node, "subscript", frame)?;
        Ok(match key.as_str() {
            Some(name) if owner.downcast_object_ref().is_some_and(|Symbol(path)| path.ends_with("environ")) => {
                self.variable(name, name, None)
            }
            Some(name) if Unknown::of(&owner).is_some() => self.variable(name, name, None),
            Some(name) if Instance::of(&owner).is_some() => member(&owner, name).unwrap_or_else(unknown),
            _ => owner.get_item(&key).ok().filter(|item| !item.is_undefined()).unwrap_or_else(unknown),
        })
    }

    fn operation(&mut self, node: Node<'_>, frame: &Frame) -> Outcome {
        let [left, right] = [self.field(node, "left", frame)?, self.field(node, "right", frame)?];
        let plain = |value: &Value| {
            if is_known(value) { value.clone() } else { Unknown::result(text(value).trim_matches(['{', '}', ' '])) }
        };
        let written = frame.written_field(node, "operator");
        let value = match operator(written) {
            Some((Operator::Divide, _)) if right.as_str().is_some() => format!("{}/{right}", text(&left)).into(),
            Some((operator, _)) => lenient(self.library.binary(operator, &plain(&left), &plain(&right)))?,
            None if written == "|" && Dict::is(&left) => {
                Dict::of(self.library.pairs(&left)?.into_iter().chain(Dict::pairs(&right)))
            }
            // As in `extract >> load`.
            None => right,
        };
        let target = node.child_by_field_name("left").filter(|_| node.kind() == "augmented_assignment");
        self.assign(target, value.clone(), frame).map(|()| value)
    }

    fn logic(&mut self, node: Node<'_>, frame: &Frame) -> Outcome {
        let parts = children(node);
        let mut part = |place: usize| parts.get(place).map_or(Ok(unknown()), |part| self.evaluate(*part, frame));
        let first = part(usize::from(node.kind() == "conditional_expression"))?;
        let is_certain = is_known(&first);
        let word = node.child_by_field_name("operator").or(node.child_by_field_name("operators"));
        match (node.kind(), word.map_or("", |word| word.kind())) {
            ("conditional_expression", _) if is_certain => part(if first.is_true() { 0 } else { 2 }),
            ("conditional_expression", _) => {
                let [then, otherwise] = [part(0)?, part(2)?];
                self.either(unknown(), then, otherwise)
            }
            ("not_operator", _) => Ok(if is_certain { Value::from(!first.is_true()) } else { unknown() }),
            (_, word @ ("and" | "or")) if is_certain && first.is_true() == (word == "and") => part(1),
            (_, "and" | "or") => Ok(first),
            (_, word) => {
                let second = part(1)?;
                let comparison = operator(word).filter(|_| is_certain && is_known(&second) && parts.len() == 2);
                let Some((operator, wanted)) = comparison else { return Ok(unknown()) };
                self.library.binary(operator, &first, &second).map(|result| Value::from(result.is_true() == wanted))
            }
        }
    }
}
