//! What a template's text does not show: the expressions whose values are stand-ins or unknown.
//!
//! Such an expression has a form: its code in one layout, with each known part replaced by its value. An expression
//! with such a part has one too. A statement notes the forms that it prints or decides by.

use std::fmt::Write;
use std::sync::Arc;

use indexmap::IndexSet;
use minijinja::Value;
use minijinja::value::ValueKind;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::call::path_of;
use super::tree::{Argument, Expr};
use super::{Dict, Moment, Operator, Outcome, Renderer, Unknown, plain_sql, shortened};

const MAX_LINES: usize = 1000;
const MAX_FORM: usize = 2000;

/// An expression that has been evaluated.
pub(super) struct Part {
    value: Value,
    form: Option<Arc<str>>,
}

#[derive(Default)]
pub(super) struct StandIns {
    /// Those that no larger expression or statement has taken yet.
    pub parts: Vec<Part>,
    /// Of this pass. Lines are numbered, since two stand-ins may change places.
    pub count: usize,
    lines: IndexSet<String>,
    /// A hash of the lines past the limit.
    others: Option<u64>,
}

/// A value as a template would write it, whatever the layout of its texts and the order of its keys.
pub fn shown(value: &Value) -> String {
    let mut text = String::new();
    show(value, 0, &mut text);
    text
}

fn show(value: &Value, depth: usize, text: &mut String) {
    const MAX_DEPTH: usize = 8;
    const MAX_LENGTH: usize = 1 << 20;
    // A list may hold itself.
    if depth > MAX_DEPTH {
        return text.push('…');
    }
    let mut list = |[open, close]: [char; 2], items: Vec<(Option<Value>, Value)>| {
        text.push(open);
        for (place, (key, item)) in items.iter().enumerate() {
            if text.len() > MAX_LENGTH {
                break;
            }
            text.push_str(if place > 0 { ", " } else { "" });
            if let Some(key) = key {
                show(key, depth + 1, text);
                text.push_str(": ");
            }
            show(item, depth + 1, text);
        }
        text.push(close);
    };
    match (value.kind(), value.as_str()) {
        (_, Some(own)) if own.contains('\n') => _ = write!(text, "'{}'", plain_sql(own)),
        (_, Some(own)) => _ = write!(text, "'{own}'"),
        (ValueKind::Seq, _) => list(['[', ']'], value.try_iter().into_iter().flatten().map(|it| (None, it)).collect()),
        // A node of dbt's, which also holds its description and its tags.
        (ValueKind::Map, _) if let Some(id) = value.get_attr("unique_id").ok().and_then(|id| id.to_str()) => {
            text.push_str(&id);
        }
        (ValueKind::Map, _) => {
            let mut pairs = Dict::pairs(value);
            pairs.sort_by_cached_key(|(key, _)| key.to_string());
            list(['{', '}'], pairs.into_iter().map(|(key, item)| (Some(key), item)).collect());
        }
        _ => _ = write!(text, "{value}"),
    }
}

fn sign(operator: Operator) -> &'static str {
    match operator {
        Operator::Equal => "==",
        Operator::Less => "<",
        Operator::LessOrEqual => "<=",
        Operator::Greater => ">",
        Operator::GreaterOrEqual => ">=",
        Operator::In => "in",
        Operator::Concat => "~",
        Operator::Add => "+",
        Operator::Subtract => "-",
        Operator::Multiply => "*",
        Operator::Divide => "/",
        Operator::FloorDivide => "//",
        Operator::Remainder => "%",
        Operator::Power => "**",
    }
}

fn listed(written: &[Argument], values: &[String]) -> String {
    let (mut positional, mut named) = (Vec::new(), Vec::new());
    for (argument, value) in written.iter().zip(values) {
        match argument {
            Argument::Positional(_) => positional.push(value.clone()),
            Argument::Spread(_) => positional.push(format!("*{value}")),
            Argument::Named(name, _) => named.push(format!("{name}={value}")),
            Argument::SpreadNamed(_) => named.push(format!("**{value}")),
        }
    }
    named.sort();
    [positional, named].concat().join(", ")
}

/// `parts` are those that were evaluated, in that order.
fn form_of(expression: &Expr, parts: &[Part], value: &Value) -> String {
    let texts = parts.iter().map(|part| part.form.as_deref().map_or_else(|| shown(&part.value), String::from));
    let texts: Vec<_> = texts.collect();
    let (first, rest) = texts.split_first().map_or(("", &[][..]), |(first, rest)| (first.as_str(), rest));
    match expression {
        Expr::Name(name) => name.to_string(),
        Expr::Attribute(_, name) => format!("{first}.{name}"),
        Expr::Item(_) | Expr::Slice(_) => format!("{first}[{}]", rest.join(":")),
        Expr::Not(_) => format!("not {first}"),
        Expr::And(_) => format!("({})", texts.join(" and ")),
        Expr::Or(_) => format!("({})", texts.join(" or ")),
        Expr::Binary(operator, _) => format!("({first} {} {})", sign(*operator), rest.concat()),
        Expr::Chain(_, steps) => steps.iter().zip(rest).fold(first.into(), |left, (((operator, holds), _), right)| {
            format!("{left} {}{} {right}", if *holds { "" } else { "not " }, sign(*operator))
        }),
        Expr::Either(_) => format!("({} if {first})", rest.concat()),
        Expr::Filter(_, name, written) => format!("{first} | {name}({})", listed(written, rest)),
        Expr::Test(_, name, written) => format!("{first} is {name}({})", listed(written, rest)),
        Expr::Call(callee, written) => {
            let arguments = listed(written, rest);
            let is_missing = parts.first().is_some_and(|part| part.value.is_undefined());
            match (&**callee, path_of(callee).filter(|_| is_missing)) {
                (_, Some(path)) => format!("{path}({arguments})"),
                // As in `params.get("days", 7)`, whose owner is known in part.
                (Expr::Attribute(_, name), _) if &**name == "get" && Unknown::of(value).is_none() => {
                    format!("({first}.get({arguments}) = {})", shown(value))
                }
                (Expr::Attribute(_, name), _) => format!("{first}.{name}({arguments})"),
                _ => format!("{first}({arguments})"),
            }
        }
        _ => format!("[{}]", texts.join(", ")),
    }
}

impl Renderer<'_> {
    /// Puts an expression in the place of its parts, which start at `start`.
    pub(super) fn trace(&mut self, expression: &Expr, start: usize, value: &Value) -> Outcome<()> {
        if let Expr::Call(_, written) = expression {
            // What the call evaluated by itself, such as a variable that is a template.
            self.note_parts(start + 1 + written.len());
        }
        let parts = &self.stand_ins.parts[start..];
        let stands_in = Unknown::of(value).is_some() || Moment::is(value);
        let has_form = match expression {
            Expr::Name(name) => stands_in || self.host.stands_in(name),
            // `params.days` may be known, though `params` is not.
            Expr::Attribute(..) | Expr::Item(_) if parts.first().is_some_and(|it| Unknown::of(&it.value).is_some()) => {
                stands_in
            }
            _ => stands_in || parts.iter().any(|part| part.form.is_some()),
        };
        let mut form = if let Expr::Name(name) = expression { self.form_of_name(name) } else { None };
        if has_form && form.is_none() {
            let text = form_of(expression, parts, value);
            self.library.spend(text.len() / 64)?;
            form = Some(shortened(text, MAX_FORM).into());
        }
        self.stand_ins.parts.truncate(start);
        self.stand_ins.parts.push(Part { value: value.clone(), form });
        Ok(())
    }

    /// Takes the expression that was evaluated last.
    pub(super) fn take_form(&mut self) -> Option<Arc<str>> {
        self.stand_ins.parts.pop()?.form
    }

    /// Takes the expressions from `start` on.
    pub(super) fn note_parts(&mut self, start: usize) {
        let parts = &mut self.stand_ins.parts;
        for form in parts.split_off(start.min(parts.len())).into_iter().filter_map(|part| part.form) {
            self.note_form(&form);
        }
    }

    pub fn note_form(&mut self, form: &str) {
        let StandIns { count, lines, others, .. } = &mut self.stand_ins;
        *count += 1;
        if lines.len() < MAX_LINES {
            lines.insert(format!("template value {count} = {form}"));
        } else {
            *others = Some(xxh3_64_with_seed(form.as_bytes(), others.unwrap_or(0)));
        }
    }

    /// Of all that it has rendered.
    pub fn take_stand_ins(&mut self) -> Vec<String> {
        self.note_parts(0);
        let StandIns { lines, others, .. } = std::mem::take(&mut self.stand_ins);
        lines.into_iter().chain(others.map(|hash| format!("further template values = #{hash:x}"))).collect()
    }
}
