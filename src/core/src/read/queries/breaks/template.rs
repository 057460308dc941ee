//! A table's name with placeholders, such as `${env}_raw.orders`, and the values that make it another name.

use std::collections::BTreeMap;
use std::fmt;

/// By variable.
pub type Values = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq)]
enum Piece {
    Text(String),
    Variable(String),
}

/// No two texts are neighbours.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Template(Vec<Piece>);

impl Template {
    /// Only what `--var` can fill is a variable: `${name}` and `{{ name }}`, but not `{{ ref('orders') }}`.
    pub fn parse(text: &str) -> Self {
        let mut template = Self::default();
        let mut rest = text;
        while let Some(start) = rest.find(['$', '{']) {
            template.push_text(&rest[..start]);
            rest = match variable_at(&rest[start..]) {
                Some((name, after)) => {
                    template.0.push(Piece::Variable(name.into()));
                    after
                }
                None => {
                    template.push_text(&rest[start..=start]);
                    &rest[start + 1..]
                }
            };
        }
        template.push_text(rest);
        template
    }

    fn push_text(&mut self, text: &str) {
        match self.0.last_mut() {
            Some(Piece::Text(last)) => last.push_str(text),
            _ if text.is_empty() => {}
            _ => self.0.push(Piece::Text(text.into())),
        }
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Variable(name) => Some(name.as_str()),
            Piece::Text(_) => None,
        })
    }

    pub fn has_variables(&self) -> bool {
        self.variables().next().is_some()
    }

    /// How many parts it has, if no value holds a dot.
    pub fn part_count(&self) -> usize {
        let dots = |piece: &Piece| if let Piece::Text(text) = piece { text.matches('.').count() } else { 0 };
        1 + self.0.iter().map(dots).sum::<usize>()
    }

    /// Its last part, unless that holds a variable.
    pub fn object(&self) -> Option<&str> {
        match &self.0[..] {
            [Piece::Text(text)] => text.rsplit('.').next(),
            [.., Piece::Text(text)] => text.rsplit_once('.').map(|(_, object)| object),
            _ => None,
        }
    }

    pub fn fill(&self, values: &Values) -> Self {
        let mut filled = Self::default();
        for piece in &self.0 {
            match piece {
                Piece::Text(text) => filled.push_text(text),
                Piece::Variable(name) => match values.get(name) {
                    Some(value) => filled.push_text(value),
                    None => filled.0.push(piece.clone()),
                },
            }
        }
        filled
    }

    /// The values that make it this name, in any case. Each takes as little as it can.
    pub fn bind(&self, name: &str) -> Option<Values> {
        let lower = name.to_ascii_lowercase();
        let mut values = Values::new();
        let mut at = 0;
        for (place, piece) in self.0.iter().enumerate() {
            let rest = &lower[at..];
            let variable = match piece {
                Piece::Text(text) => {
                    at += rest.starts_with(&text.to_ascii_lowercase()).then_some(text.len())?;
                    continue;
                }
                Piece::Variable(variable) => variable,
            };
            let length = match &self.0[place + 1..] {
                [] => rest.len(),
                [Piece::Text(last)] => rest.strip_suffix(&last.to_ascii_lowercase())?.len(),
                [Piece::Text(next), ..] => rest.find(&next.to_ascii_lowercase())?,
                // Nothing tells where one ends and the next begins.
                [Piece::Variable(_), ..] => return None,
            };
            let value = &name[at..at + length];
            if !values.entry(variable.clone()).or_insert_with(|| value.into()).eq_ignore_ascii_case(value) {
                return None;
            }
            at += length;
        }
        (at == name.len()).then_some(values)
    }
}

/// The variable that the text starts with, and what follows it.
fn variable_at(text: &str) -> Option<(&str, &str)> {
    [("${", "}"), ("{{", "}}")].into_iter().find_map(|(open, close)| {
        let inner = text.strip_prefix(open)?.trim_start();
        let (name, after) = inner.split_at(inner.find(|c: char| !c.is_alphanumeric() && !"_.:-".contains(c))?);
        Some((name, after.trim_start().strip_prefix(close)?)).filter(|_| !name.is_empty())
    })
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Text(text) => f.write_str(text),
            Piece::Variable(name) => write!(f, "${{{name}}}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_the_values_of_a_template() {
        for (template, name, expected) in [
            ("${db}.raw.t", "Shop.RAW.t", Some("db=Shop")),
            ("{{ params.a }}.{{params.b}}.t", "p-1.d.t", Some("params.a=p-1 params.b=d")),
            ("${env}_raw.t", "my_raw_raw.t", Some("env=my_raw")),
            ("raw${suffix}.t", "raw.t", Some("suffix=")),
            ("${s}.t", "db.é.t", Some("s=db.é")),
            ("${e}.${e}_s.t", "a.a_s.t", Some("e=a")),
            ("${e}.${e}_s.t", "a.b_s.t", None),
            ("${db}.raw.t", "raw.t", None),
            ("${a}${b}.t", "xy.t", None),
            ("s.t", "s.t2", None),
            ("{{ ref('t') }}", "t", None),
            ("${", "t", None),
        ] {
            let values = Template::parse(template).bind(name);
            let shown = values.map(|all| all.iter().map(|(a, b)| format!("{a}={b}")).collect::<Vec<_>>().join(" "));
            assert_eq!(shown.as_deref(), expected, "{template} and {name}");
        }
    }
}
