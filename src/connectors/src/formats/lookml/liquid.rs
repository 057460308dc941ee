//! Liquid in SQL. What a query will choose is not known, so a template gives one text for each of its branches.

use rustc_hash::FxHashMap;

use crate::support::bi::syntax::MAX_DEPTH;

/// Enough for every branch of all but generated templates.
const MAX_TEXTS: usize = 64;
/// Of a variable's value.
const MAX_LENGTH: usize = 1 << 14;
/// Stands for a value that a viewer chooses. SQL takes a number nearly anywhere.
const ANY_VALUE: &str = "1";

/// A placeholder, marked so that it is not taken for a field.
pub fn unknown(name: &str) -> String {
    let name: String = name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    format!("${{:{}}}", name.trim_matches('_'))
}

pub struct Rendered {
    /// Together they hold every branch, though not every combination of them.
    pub texts: Vec<String>,
    /// Why they may lack something.
    pub doubt: Option<&'static str>,
}

enum Piece<'a> {
    Text(&'a str),
    /// `{{ … }}`
    Output(&'a str),
    /// `{% name … %}`
    Tag(&'a str, &'a str),
}

/// `choices` gives the values that an unquoted parameter or a user attribute can have, if it knows them.
pub fn render(template: &str, choices: &dyn Fn(&str) -> Option<Vec<String>>) -> Rendered {
    let template = for_production(template);
    let mut renderer =
        Renderer { pieces: pieces(&template).into_iter(), choices, variables: FxHashMap::default(), doubt: None };
    let mut texts = vec![String::new()];
    // A closing tag that nothing opened ends no more than its own stretch.
    loop {
        let (more, end) = renderer.block(0);
        append(&mut texts, &more);
        if end.is_none() {
            texts.dedup();
            return Rendered { texts, doubt: renderer.doubt };
        }
    }
}

/// `-- if prod --` keeps the rest of its line, and `-- if dev --` does not.
fn for_production(template: &str) -> String {
    if !template.contains("-- if ") {
        return template.into();
    }
    let lines =
        template.lines().map(|line| line.split("-- if dev --").next().unwrap_or(line).replace("-- if prod --", ""));
    lines.collect::<Vec<_>>().join("\n")
}

fn pieces(mut template: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while let Some((start, _)) = template.match_indices('{').find(|(at, _)| template[at + 1..].starts_with(['{', '%']))
    {
        let is_tag = template[start + 1..].starts_with('%');
        let Some((inner, rest)) = template[start + 2..].split_once(if is_tag { "%}" } else { "}}" }) else { break };
        let inner = inner.trim_matches('-').trim();
        let (name, argument) = inner.split_once(char::is_whitespace).unwrap_or((inner, ""));
        pieces.push(Piece::Text(&template[..start]));
        pieces.push(if is_tag { Piece::Tag(name, argument.trim()) } else { Piece::Output(inner) });
        template = rest;
    }
    pieces.push(Piece::Text(template));
    pieces
}

fn split_unquoted(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut quote = None;
    let is_separator = move |c: char| {
        if matches!(c, '"' | '\'') && quote.is_none_or(|open| open == c) {
            quote = quote.xor(Some(c));
        }
        c == separator && quote.is_none()
    };
    text.split(is_separator).map(str::trim)
}

/// The first text gets the first ending, the second the second, and so on. Whichever list is shorter repeats its last.
fn append(texts: &mut Vec<String>, endings: &[String]) {
    let Some(last) = endings.last() else { return };
    if endings.len() > texts.len() {
        texts.resize(endings.len(), texts.last().cloned().unwrap_or_default());
    }
    for (position, text) in texts.iter_mut().enumerate() {
        text.push_str(endings.get(position).unwrap_or(last));
    }
}

struct Renderer<'a> {
    pieces: std::vec::IntoIter<Piece<'a>>,
    choices: &'a dyn Fn(&str) -> Option<Vec<String>>,
    /// All that each was assigned. None if any of that is not known.
    variables: FxHashMap<&'a str, Option<Vec<String>>>,
    doubt: Option<&'static str>,
}

impl<'a> Renderer<'a> {
    /// Up to the tag that ends it or starts another branch.
    fn block(&mut self, depth: usize) -> (Vec<String>, Option<&'a str>) {
        let mut texts = vec![String::new()];
        while let Some(piece) = self.pieces.next() {
            let mut more = match piece {
                Piece::Text(text) => vec![text.into()],
                // What opens a string is no column, whatever it is.
                Piece::Output(expression) if texts[0].ends_with('\'') => {
                    self.values(expression).unwrap_or_else(|| vec![ANY_VALUE.into()])
                }
                Piece::Output(expression) => self.output(expression),
                Piece::Tag(name, _) if name.starts_with("end") || matches!(name, "else" | "elsif" | "when") => {
                    return (texts, Some(name));
                }
                Piece::Tag(..) if depth == MAX_DEPTH => {
                    self.doubt = Some("its Liquid nests too deep");
                    continue;
                }
                Piece::Tag(name, argument) => self.tag(name, argument, depth + 1),
            };
            if more.len() > MAX_TEXTS {
                self.doubt = Some("its Liquid has more branches than are followed");
                more.truncate(MAX_TEXTS);
            }
            append(&mut texts, &more);
        }
        (texts, None)
    }

    fn tag(&mut self, name: &str, argument: &'a str, depth: usize) -> Vec<String> {
        match name {
            "if" | "unless" | "case" | "for" => {
                let mut branches = Vec::new();
                for position in 0.. {
                    let (texts, end) = self.block(depth);
                    branches.extend(texts.into_iter().filter(|_| name != "case" || position > 0));
                    if end.is_none_or(|end| end.starts_with("end")) {
                        break;
                    }
                }
                // A branch that gives nothing adds no lineage, and often leaves the SQL incomplete.
                branches.retain(|text| !text.trim().is_empty());
                branches.dedup();
                branches
            }
            "condition" | "incrementcondition" => {
                self.block(depth)
                    .0
                    .iter()
                    .map(|subject| {
                        if subject.trim().is_empty() {
                            "(1 = 1)".into()
                        } else {
                            format!("(({subject}\n) IS NOT NULL)")
                        }
                    })
                    .collect()
            }
            "comment" | "capture" => {
                let (texts, _) = self.block(depth);
                self.assign(argument, Some(texts));
                Vec::new()
            }
            "assign" => {
                let (variable, value) = argument.split_once('=').unwrap_or_default();
                let values = self.values(value.trim());
                self.assign(variable.trim(), values);
                Vec::new()
            }
            "parameter" => (self.choices)(argument).unwrap_or_else(|| vec![ANY_VALUE.into()]),
            "date_start" | "date_end" => vec!["NULL".into()],
            "raw" => self.block(depth).0,
            _ => Vec::new(),
        }
    }

    fn assign(&mut self, variable: &'a str, values: Option<Vec<String>>) {
        let known = self.variables.entry(variable).or_insert(Some(Vec::new()));
        *known = known.take().zip(values).map(|(old, new)| [old, new].concat());
        known.take_if(|values| values.len() > MAX_TEXTS || values.iter().any(|value| value.len() > MAX_LENGTH));
    }

    /// Of `subject | filter: argument | …`. None if they are not known.
    fn values(&self, expression: &str) -> Option<Vec<String>> {
        let mut stages = split_unquoted(expression, '|');
        let subject = stages.next()?;
        let filtered = stages.try_fold(self.operand(subject)?, |values, filter| self.filtered(values, filter));
        // Whatever is done to a viewer's choice, it is still a value.
        let is_chosen = subject.ends_with("._parameter_value") || subject.starts_with("_filters");
        let is_placeholder = subject.starts_with('_') || subject.contains("._");
        filtered
            .or_else(|| is_chosen.then(|| vec![ANY_VALUE.into()]))
            .or_else(|| self.operand(subject).filter(|_| is_placeholder))
    }

    fn operand(&self, operand: &str) -> Option<Vec<String>> {
        if let Some(text) = ['"', '\''].iter().find_map(|quote| operand.strip_prefix(*quote)?.strip_suffix(*quote)) {
            return Some(vec![text.into()]);
        }
        match operand.rsplit_once('.') {
            _ if operand.parse::<f64>().is_ok() || operand.starts_with("_filters") => Some(vec![ANY_VALUE.into()]),
            Some((field, "_sql")) => Some(vec![format!("${{{field}}}")]),
            Some((parameter, "_parameter_value")) => (self.choices)(parameter).or(Some(vec![ANY_VALUE.into()])),
            _ if let Some(attribute) = operand.strip_prefix("_user_attributes") => {
                Some(vec![unknown(attribute.trim_matches(['[', ']', '\'', '"', '.', ' ']))])
            }
            _ if operand.starts_with('_') || operand.contains("._") => Some(vec![unknown(operand)]),
            _ => self.variables.get(operand)?.clone(),
        }
    }

    fn filtered(&self, mut values: Vec<String>, filter: &str) -> Option<Vec<String>> {
        let (name, argument) = filter.split_once(':').unwrap_or((filter, ""));
        match name.trim() {
            "append" => append(&mut values, &self.operand(argument.trim())?),
            "prepend" => {
                let endings = std::mem::replace(&mut values, self.operand(argument.trim())?);
                append(&mut values, &endings);
            }
            "plus" | "minus" | "times" | "divided_by" | "modulo" | "abs" | "round" | "size" => {
                values = vec![ANY_VALUE.into()];
            }
            // Names match without case.
            "downcase" | "upcase" | "capitalize" | "strip" => {}
            _ if values.iter().all(|value| value == ANY_VALUE) => {}
            _ => return None,
        }
        values.iter().all(|value| value.len() <= MAX_LENGTH).then_some(values)
    }

    fn output(&mut self, expression: &str) -> Vec<String> {
        self.values(expression).unwrap_or_else(|| {
            self.doubt = Some("its Liquid works out a piece of the SQL");
            vec![unknown(expression.split('|').next().unwrap_or_default())]
        })
    }
}
