//! Operators, filters and tests on known values, as Python's Jinja has them, and the fuel that all work burns.

use std::sync::LazyLock;

use minijinja::formatting::{FormatStyle, format};
use minijinja::value::ValueKind;
use minijinja::{Environment, Expression, State, Value, context};
use regex::Regex;

use super::{Arguments, Dict, List, Moment, Operator, Outcome, Stop, Unknown};

/// For one file. A step is one expression, one turn of a loop, or 64 bytes of text.
pub const MAX_STEPS: u64 = 5_000_000;
/// Of what a template prints, and of any text that it makes on the way.
const MAX_TEXT: usize = 8 << 20;
const MAX_NESTING: usize = 64;

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_fuel(Some(MAX_STEPS));
    minijinja_contrib::add_to_environment(&mut environment);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_filter("int", |value: &Value, otherwise: Option<Value>| {
        number(value).map_or(otherwise.unwrap_or(0.into()), |number| value.as_i64().unwrap_or(number as i64).into())
    });
    environment.add_filter("float", |value: &Value, otherwise: Option<f64>| number(value).or(otherwise).unwrap_or(0.0));
    environment.add_test("sequence", is_collection);
    environment.add_test("iterable", is_collection);
    environment.add_test("callable", |value: &Value| value.kind() == ValueKind::Plain);
    // These are dbt's.
    environment.add_filter("as_text", |value: &Value| value.to_string());
    for name in ["as_bool", "as_number", "as_native"] {
        environment.add_filter(name, native);
    }
    environment
});

/// minijinja's arithmetic and slices are not public but through an expression.
static FORMULAS: LazyLock<[Expression<'static, 'static>; 8]> = LazyLock::new(|| {
    ["a + b", "a - b", "a * b", "a / b", "a // b", "a % b", "a ** b", "a[b:c:d]"]
        .map(|formula| ENVIRONMENT.compile_expression(formula).expect("it is valid"))
});

fn number(value: &Value) -> Option<f64> {
    match value.kind() {
        ValueKind::Bool => Some(f64::from(u8::from(value.is_true()))),
        ValueKind::Number => f64::try_from(value.clone()).ok(),
        _ => value.as_str()?.trim().parse().ok(),
    }
}

fn is_collection(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::String | ValueKind::Seq | ValueKind::Map | ValueKind::Iterable)
}

/// A text such as `True` or `12` as what it spells.
fn native(value: &Value) -> Value {
    value.as_str().map_or_else(|| value.clone(), |text| super::variable_value(text.trim()))
}

pub struct Library {
    pub(super) state: State<'static, 'static>,
}

impl Default for Library {
    fn default() -> Self {
        Self { state: ENVIRONMENT.empty_state() }
    }
}

impl Library {
    pub fn spend(&self, steps: usize) -> Outcome<()> {
        Ok(self.state.consume_fuel(steps as u64)?)
    }

    /// Pays for `added` more bytes of a text that is then `length` long.
    pub fn grow_text(&self, length: usize, added: usize) -> Outcome<()> {
        if length > MAX_TEXT {
            return Err(Stop::Limit(format!("it makes a text longer than the limit of {} MiB", MAX_TEXT >> 20)));
        }
        self.spend(added / 64)
    }

    /// Pays for going through all of a value, as printing or comparing it does. One that holds itself fails here.
    pub fn weigh(&self, value: &Value) -> Outcome<()> {
        let mut bytes = 0;
        self.weigh_at(value, 0, &mut bytes)?;
        self.spend(bytes / 64)
    }

    fn weigh_at(&self, value: &Value, depth: usize, bytes: &mut usize) -> Outcome<()> {
        const BYTES_PER_ITEM: usize = 8;
        *bytes += BYTES_PER_ITEM + value.as_str().map_or(0, str::len);
        self.grow_text(*bytes, 0)?;
        if depth > MAX_NESTING {
            return Err(Stop::Limit(format!("it nests values deeper than the limit of {MAX_NESTING}")));
        }
        let inner: Vec<_> = match value.downcast_object_ref::<Dict>() {
            Some(dict) => dict.entries().iter().flat_map(|(key, item)| [key.clone(), item.clone()]).collect(),
            None if value.kind() == ValueKind::Seq => value.try_iter()?.collect(),
            None => return Ok(()),
        };
        inner.iter().try_for_each(|item| self.weigh_at(item, depth + 1, bytes))
    }

    /// Pays beforehand for filling in a pattern, where one width such as `%999999999s` could take all memory.
    pub(super) fn weigh_format(&self, pattern: &str, values: &[Value]) -> Outcome<()> {
        static WIDTH: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?:%(?:\([^()]*\))?|\{[^{}:]*:.?)[-+<>=^ #]*(\d*)[,_]?(?:\.(\d+))?").expect("it is valid")
        });
        let longest = values.iter().filter_map(Value::as_str).map(str::len).max().unwrap_or(0);
        self.spend(pattern.matches(['%', '{']).count() * longest / 64)?;
        let numbers = WIDTH.captures_iter(pattern).flat_map(|found| [found.get(1), found.get(2)]).flatten();
        let widths = numbers.filter(|it| !it.is_empty()).map(|it| it.as_str().parse().unwrap_or(usize::MAX));
        self.grow_text(widths.fold(0, usize::saturating_add), 0)
    }

    pub fn text(&self, value: &Value) -> Outcome<String> {
        self.weigh(value)?;
        Ok(value.to_string())
    }

    /// What a loop goes through. Of an unknown value that is one unknown item.
    pub fn items(&self, value: &Value) -> Outcome<Vec<Value>> {
        if let Some(unknown) = Unknown::of(value) {
            return Ok(vec![Unknown::result(&unknown.name)]);
        }
        let items = value.try_iter().map_err(|_| Stop::error(format!("a {} has no items", value.kind())))?;
        items.map(|item| self.spend(1).map(|()| item)).collect()
    }

    /// minijinja's own lists and dictionaries cannot change.
    pub(super) fn own(&self, value: Value) -> Outcome {
        self.grow_text(value.as_str().map_or(0, str::len), 0)?;
        let is_ours = value.is_tuple() || value.downcast_object_ref::<List>().is_some();
        let is_list = matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable);
        Ok(if is_list && !is_ours { List::of(self.items(&value)?) } else { value })
    }

    pub fn binary(&self, operator: Operator, left: &Value, right: &Value) -> Outcome {
        self.weigh(left)?;
        if operator != Operator::In || !Dict::is(right) {
            self.weigh(right)?;
        }
        let is_text = |value: &Value| value.kind() == ValueKind::String;
        let formula = match operator {
            Operator::Equal => return Ok(Value::from(left == right)),
            Operator::Less => return Ok(Value::from(left < right)),
            Operator::LessOrEqual => return Ok(Value::from(left <= right)),
            Operator::Greater => return Ok(Value::from(left > right)),
            Operator::GreaterOrEqual => return Ok(Value::from(left >= right)),
            Operator::In => return Ok(Value::from(contains(right, left))),
            Operator::Concat => return self.own(format!("{left}{right}").into()),
            Operator::Add if is_text(left) || is_text(right) => return self.own(format!("{left}{right}").into()),
            Operator::Remainder if let Some(pattern) = left.as_str() => {
                let values = if right.is_tuple() { self.items(right)? } else { vec![right.clone()] };
                self.weigh_format(pattern, &values)?;
                return self.own(format(FormatStyle::Printf, pattern, &values)?.into());
            }
            _ if let Some(unknown) = Unknown::of(left).or(Unknown::of(right)) => {
                return Ok(Unknown::result(&unknown.name));
            }
            _ if Moment::is(left) || Moment::is(right) => return Ok(Moment::any()),
            Operator::Add => 0,
            Operator::Subtract => 1,
            Operator::Multiply => {
                let size = |value: &Value| value.len().or(value.as_usize()).unwrap_or(0);
                let length = size(left).saturating_mul(size(right));
                if !(left.is_number() && right.is_number()) {
                    self.grow_text(length, length)?;
                }
                2
            }
            Operator::Divide => 3,
            Operator::FloorDivide => 4,
            Operator::Remainder => 5,
            Operator::Power => 6,
        };
        self.own(FORMULAS[formula].eval(context! { a => left.clone(), b => right.clone() })?)
    }

    pub fn slice(&self, parts: [Value; 4]) -> Outcome {
        if let Some(unknown) = parts.iter().find_map(Unknown::of) {
            return Ok(Unknown::result(&unknown.name));
        }
        let [a, b, c, d] = parts;
        self.weigh(&a)?;
        self.own(FORMULAS[7].eval(context! { a, b, c, d })?)
    }

    pub fn filter(&mut self, name: &str, subject: Value, mut arguments: Arguments) -> Outcome {
        let unknown = Unknown::of(&subject);
        match name {
            "default" | "d" => {
                let is_unset = subject.is_undefined() || unknown.is_some_and(|unknown| unknown.is_variable);
                let is_false = arguments.get(1, "boolean").is_true() && !subject.is_true();
                return Ok(if is_unset || is_false { arguments.get(0, "default_value") } else { subject });
            }
            _ if let Some(unknown) = unknown => return Ok(Unknown::result(&unknown.name)),
            "length" | "count" => return Ok(subject.len().unwrap_or(0).into()),
            "format" => self.weigh_format(subject.as_str().unwrap_or_default(), &arguments.positional)?,
            // Its indentation makes no difference to lineage.
            "tojson" => arguments = Arguments::default(),
            "int" | "float" => arguments = Arguments::of(arguments.optional(0, "default")),
            "sort" | "truncate" if !arguments.positional.is_empty() => {
                let first = std::mem::take(&mut arguments.positional).remove(0);
                arguments.named.push((if name == "sort" { "reverse" } else { "length" }.into(), first));
            }
            "replace" if let Some(new) = arguments.by_name("new") => {
                arguments = Arguments::of([arguments.get(0, "old"), new]);
            }
            "replace" if arguments.positional.len() > 2 => return self.method(&subject, "replace", arguments),
            "join" | "sum" if let Some(attribute) = arguments.take("attribute") => {
                let picked = self.filter("map", subject, Arguments::named([("attribute", attribute)]))?;
                return self.filter(name, picked, arguments);
            }
            _ => {}
        }
        arguments.positional.insert(0, subject);
        let values = self.flat(arguments)?;
        let result = self.state.apply_filter(name, &values).map_err(|error| in_call(name, error))?;
        self.own(result)
    }

    pub fn test(&mut self, name: &str, subject: Value, mut arguments: Arguments) -> Outcome<bool> {
        let only_looks = arguments.positional.is_empty();
        arguments.positional.insert(0, subject);
        let values = if only_looks { arguments.positional } else { self.flat(arguments)? };
        self.state.perform_test(name, &values).map_err(|error| in_call(name, error))
    }

    /// None unless it is one of Jinja's own functions.
    pub fn function(&mut self, name: &str, arguments: &Arguments) -> Option<Outcome> {
        match name {
            "dict" | "namespace" => {
                let given = arguments.positional.first();
                let pairs = given.map_or(Ok(Vec::new()), |given| self.pairs(given));
                let named = arguments.named.iter().map(|(name, value)| (Value::from(name), value.clone()));
                Some(pairs.map(|pairs| Dict::of(pairs.into_iter().chain(named))))
            }
            "joiner" | "cycler" => {
                let values =
                    if name == "cycler" { &[List::of(&arguments.positional)][..] } else { &arguments.positional };
                Some(self.state.lookup(name)?.call(&mut self.state, values).map_err(Stop::from))
            }
            "range" => Some(match arguments.positional.iter().find_map(Unknown::of) {
                Some(unknown) => Ok(Unknown::result(&unknown.name)),
                None => {
                    let range = self.state.lookup("range")?.call(&mut self.state, &arguments.positional);
                    range
                        .map_err(|error| Stop::Limit(format!("its range is past the limit: {error}")))
                        .and_then(|range| self.own(range))
                }
            }),
            _ => None,
        }
    }

    /// Of a mapping, or of a list of pairs.
    pub fn pairs(&self, value: &Value) -> Outcome<Vec<(Value, Value)>> {
        self.spend(value.len().unwrap_or(0))?;
        if value.kind() == ValueKind::Map || Unknown::of(value).is_some() {
            return Ok(Dict::pairs(value));
        }
        let pair = |item: Value| Ok((item.get_item_by_index(0)?, item.get_item_by_index(1)?));
        self.items(value)?.into_iter().map(pair).collect()
    }

    /// As minijinja's functions take them.
    pub(super) fn flat(&self, arguments: Arguments) -> Outcome<Vec<Value>> {
        let Arguments { mut positional, named } = arguments;
        positional.iter().chain(named.iter().map(|(_, value)| value)).try_for_each(|value| self.weigh(value))?;
        if !named.is_empty() {
            let named = named.into_iter().map(|(name, value)| (name.to_string(), value));
            positional.push(named.collect::<minijinja::value::Kwargs>().into());
        }
        Ok(positional)
    }
}

pub(super) fn in_call(name: &str, error: minijinja::Error) -> Stop {
    match error.into() {
        Stop::Error(why) => Stop::Error(format!("`{name}` failed: {why}")),
        other => other,
    }
}

fn contains(whole: &Value, part: &Value) -> bool {
    match (whole.as_str(), whole.as_object()) {
        (Some(text), _) => text.contains(&part.to_string()),
        (_, Some(object)) if whole.kind() == ValueKind::Map => object.get_value(part).is_some(),
        _ => whole.try_iter().is_ok_and(|mut items| items.any(|item| item == *part)),
    }
}
