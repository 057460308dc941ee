//! The strings that an expression may be: literals, joined, formatted and replaced, with a hole for all else.

use recursive::recursive;

use super::Interpreter;
use crate::parse::{Kind, Run, Token, Tokens};
use crate::state::{Key, Text, Texts, Type, has_hole};

const MAX_TEXTS: usize = 64;
const MAX_DEPTH: usize = 64;

/// None where there are too many to tell.
type Choices = Option<Vec<Text>>;

fn only(text: &str) -> Choices {
    Some(vec![Text::of(text)])
}

impl<'a> Interpreter<'_, 'a, '_> {
    /// None if nothing of it is known.
    pub(super) fn texts(&mut self, tokens: Tokens<'_, 'a>) -> Option<Texts> {
        if tokens.opens("NULL <end>") {
            return Some([].into());
        }
        let has_text = |token: &Token| {
            token.is_string()
                || token.is("CHAR|CHR|NCHAR|TG_ARGV")
                || self.tables.find_variable(token.text).is_some_and(|id| self.tables.texts(id).is_some())
        };
        let is_unclosed = tokens.last().is_some_and(|last| last.kind == Kind::Unclosed);
        if is_unclosed || !(tokens.opens("<number> <end>") || tokens.iter().any(has_text)) || tokens.opens("( SELECT") {
            return None;
        }
        let texts = self.joined(tokens, 0)?;
        let is_one_hole =
            |it: &Text| it.text.starts_with("${") && has_hole(&it.text) && it.text.find('}') == Some(it.text.len() - 1);
        (!texts.iter().all(is_one_hole)).then(|| texts.into())
    }

    /// `a || b`, and `a + b` unless it is a sum.
    #[recursive]
    fn joined(&mut self, tokens: Tokens<'_, 'a>, depth: usize) -> Choices {
        let mut parts = Vec::new();
        let mut start = 0;
        let mut open_cases = 0_usize;
        for at in tokens.outer() {
            open_cases =
                (open_cases + usize::from(tokens[at].is("CASE"))).saturating_sub(usize::from(tokens[at].is("END")));
            if open_cases == 0 && (tokens[at].is("+") || (tokens[at].text == "||" && tokens[at].is_bare())) {
                parts.push(&tokens[std::mem::replace(&mut start, at + 1)..at]);
            }
        }
        if parts.is_empty() {
            return self.part(tokens, depth);
        }
        parts.push(&tokens[start..]);
        let adds = tokens.find("+").is_some();
        for part in &parts {
            let data_type = self.type_of_variable(part);
            if matches!(data_type, Type::Array(_)) || (adds && (data_type.is_literal() || part.opens("<number>"))) {
                return self.hole(tokens);
            }
        }
        self.combined(&parts, depth, |texts| texts.concat())
    }

    fn type_of_variable(&mut self, tokens: Tokens<'_, 'a>) -> Type {
        match tokens {
            [name]
                if !name.is_string()
                    && let Some(id) = self.tables.find_variable(name.text) =>
            {
                self.tables.type_of(self.tables.variable(id).value)
            }
            _ => Type::Unknown,
        }
    }

    /// `make` is called for each way that the operands can go together.
    fn combined(
        &mut self,
        operands: &[Tokens<'_, 'a>],
        depth: usize,
        mut make: impl FnMut(&[&str]) -> String,
    ) -> Choices {
        let mut ways: Vec<(Text, Vec<std::rc::Rc<str>>)> = vec![Default::default()];
        for operand in operands {
            let texts = self.joined(operand, depth + 1)?;
            let mut longer = Vec::new();
            for (way, mut earlier) in ways {
                let mut fitting = texts.iter().filter_map(|text| Some((way.choices_with(text)?, text))).peekable();
                while let Some((choices, text)) = fitting.next() {
                    let mut all = if fitting.peek().is_some() { earlier.clone() } else { std::mem::take(&mut earlier) };
                    all.push(text.text.clone());
                    longer.push((Text { choices, ..Text::default() }, all));
                }
            }
            ways = Some(longer).filter(|ways| ways.len() <= MAX_TEXTS)?;
        }
        let mut made = Vec::new();
        for (way, texts) in ways {
            self.spend(texts.iter().map(|text| text.len()).sum::<usize>() / 64).then_some(())?;
            made.push(Text { text: make(&Vec::from_iter(texts.iter().map(|text| &**text))).into(), ..way });
        }
        Some(made)
    }

    /// Any one of them.
    fn one_of(&mut self, options: &[Tokens<'_, 'a>], depth: usize) -> Choices {
        self.tables.choices += 1;
        let choice = self.tables.choices;
        let mut all = Vec::new();
        for (at, option) in options.iter().enumerate() {
            all.extend(self.joined(option, depth + 1)?.into_iter().map(|mut text| {
                text.choices.push((choice, at));
                text
            }));
        }
        Some(all).filter(|all| all.len() <= MAX_TEXTS)
    }

    fn part(&mut self, tokens: Tokens<'_, 'a>, depth: usize) -> Choices {
        if tokens.iter().all(|token| token.is_string()) || tokens.opens("<number> <end>") {
            return only(&tokens.iter().map(Token::value).collect::<String>());
        }
        if depth > MAX_DEPTH {
            return None;
        }
        if tokens.opens("NULL <end>") {
            return only("");
        }
        if let Some((value, _)) = tokens.around("::").filter(|(_, data_type)| data_type.opens("<name> ()? ()? <end>")) {
            return self.part(value, depth + 1);
        }
        if let (Some(cases), true) = (tokens.after("CASE"), tokens.last().is_some_and(|last| last.is("END"))) {
            return self.one_of(&results_of_case(&cases[..cases.len().saturating_sub(1)]), depth);
        }
        let (name, call) = tokens.split_at(tokens.len() - tokens.past("<name>").len());
        let Some((inside, [])) = call.group() else { return self.hole(tokens) };
        let arguments: Vec<_> = inside.items().collect();
        let function = name.last().map(|last| last.text.to_ascii_lowercase()).unwrap_or_default();
        let is_collection =
            self.tables.named_types.get(&Key::of(&function)).is_some_and(|it| matches!(it, Type::Array(_)));
        match function.as_str() {
            "" | "array" if call.opens("[") => self.one_of(&arguments, depth),
            _ if is_collection => self.one_of(&arguments, depth),
            // An element of an array of strings.
            _ if matches!(self.type_of_variable(name), Type::Array(_)) => self.element(name, inside, tokens),
            "" if !inside.is_query() => self.joined(inside, depth + 1),
            _ => self.string_function(&function, &arguments, depth).unwrap_or_else(|| self.hole(tokens)),
        }
    }

    /// `names[i]`. The same index picks the same place of each array, so that sources and targets stay in pairs.
    fn element(&mut self, array: Tokens<'_, 'a>, index: Tokens<'_, 'a>, whole: Tokens<'_, 'a>) -> Choices {
        let mut all = self.hole(array)?;
        let is_in_place = |(at, text): (usize, &Text)| text.choices.last().is_some_and(|(_, place)| *place == at);
        let is_listed = all.iter().enumerate().all(is_in_place);
        let wrapped = index.after("<word>").and_then(Run::group).map(|(inside, _)| inside);
        if let [number] = wrapped.unwrap_or(index)
            && let Ok(number) = number.text.parse::<usize>()
        {
            let at = number.checked_sub(usize::from(!index.opens("OFFSET|SAFE_OFFSET")));
            let own = at.and_then(|at| all.get(at)).filter(|_| is_listed);
            return own.map(|text| vec![Text::of(&text.text)]).or_else(|| self.hole(whole));
        }
        let key = index.iter().fold(Key::of(""), |key, token| key.then(token.text));
        let choice = *self.script.indexes.entry(key).or_insert_with(|| {
            self.tables.choices += 1;
            self.tables.choices
        });
        for (at, text) in all.iter_mut().enumerate().filter(|_| is_listed) {
            text.choices = vec![(choice, at)];
        }
        Some(all)
    }

    /// None for a function that is not known.
    fn string_function(&mut self, name: &str, arguments: &[Tokens<'_, 'a>], depth: usize) -> Option<Choices> {
        let ignores_case = self.script.syntax.has_batches();
        Some(match (name, arguments) {
            ("concat", _) => self.combined(arguments, depth, |texts| texts.concat()),
            ("concat_ws", [_, ..]) => self.combined(arguments, depth, |texts| texts[1..].join(texts[0])),
            ("format" | "formatmessage" | "printf" | "format_string", [first, ..])
                if !(name == "format" && ignores_case) && self.texts(first).is_some() =>
            {
                self.combined(arguments, depth, |texts| formatted(texts[0], &texts[1..]))
            }
            ("replace", [_, _, ..]) => self.combined(arguments, depth, |texts| {
                replaced(texts[0], texts[1], texts.get(2).unwrap_or(&""), ignores_case)
            }),
            ("upper" | "lower" | "trim" | "ltrim" | "rtrim", [_]) => {
                self.combined(arguments, depth, |texts| match name {
                    "upper" => texts[0].to_uppercase(),
                    "lower" => texts[0].to_lowercase(),
                    _ => texts[0].trim().into(),
                })
            }
            (
                "to_char" | "to_varchar" | "str" | "sql_object_name" | "simple_sql_name" | "qualified_sql_name"
                | "schema_name" | "noop",
                [value],
            ) if name != "schema_name" || !ignores_case => self.joined(value, depth + 1),
            ("cast", [value]) => self.joined(value.cut("AS").0, depth + 1),
            ("convert", [_, value]) if ignores_case => self.joined(value, depth + 1),
            ("quotename", [value, [quote]]) if quote.value() == "'" => {
                self.combined(&[value], depth, |texts| literal(texts[0]))
            }
            ("quotename", [value, ..]) => {
                self.combined(&[value], depth, |texts| format!("[{}]", texts[0].replace(']', "]]")))
            }
            ("quote_ident" | "enquote_name", [value, ..]) => {
                self.combined(&[value], depth, |texts| identifier(texts[0]))
            }
            ("quote_literal" | "quote_nullable" | "quote" | "enquote_literal", [_]) => {
                self.combined(arguments, depth, |texts| literal(texts[0]))
            }
            ("char" | "nchar" | "chr", [[code]]) => {
                only(char::from_u32(code.text.parse().ok()?)?.encode_utf8(&mut [0; 4]))
            }
            ("space", [_]) => only(" "),
            ("coalesce" | "nvl" | "isnull" | "ifnull", _) => self.one_of(arguments, depth),
            ("if" | "iif" | "iff" | "nvl2", [_, results @ ..]) => self.one_of(results, depth),
            _ => return None,
        })
    }

    /// The strings of a variable or of a function's result, else a hole that stands for its value.
    fn hole(&mut self, tokens: Tokens<'_, 'a>) -> Choices {
        let value = self.value(tokens);
        let texts = self.tables.texts(value).unwrap_or_else(|| [Text::of(Text::UNKNOWN)].into());
        if texts.is_empty() {
            return only("");
        }
        let is_literal = self.tables.type_of(self.tables.variable(value).value).is_literal();
        let mut own = |text: &Text| match text.text.contains(Text::UNKNOWN) {
            true => Text {
                text: text.text.replace(Text::UNKNOWN, &self.tables.hole(value, is_literal)).into(),
                ..text.clone()
            },
            false => text.clone(),
        };
        Some(texts.iter().map(&mut own).collect())
    }
}

/// What follows each THEN and the ELSE.
fn results_of_case<'t, 'a>(cases: Tokens<'t, 'a>) -> Vec<Tokens<'t, 'a>> {
    let mut results = Vec::new();
    let mut start = None;
    let mut open_cases = 0_usize;
    for at in cases.outer() {
        open_cases = (open_cases + usize::from(cases[at].is("CASE"))).saturating_sub(usize::from(cases[at].is("END")));
        if open_cases == 0 && cases[at].is("WHEN|THEN|ELSE") {
            results.extend(start.map(|start| &cases[start..at]));
            start = (!cases[at].is("WHEN")).then_some(at + 1);
        }
    }
    results.extend(start.map(|start| &cases[start..]));
    results
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn identifier(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\"\""))
}

/// `%s`, `%I`, `%L`, `%2$s`, and printf's.
fn formatted(mut format: &str, arguments: &[&str]) -> String {
    let mut text = String::new();
    let mut next = 0;
    while let Some((before, rest)) = format.split_once('%') {
        text.push_str(before);
        let length = rest.bytes().take_while(|byte| b"0123456789$-.*".contains(byte)).count();
        let mut after = rest[length..].chars();
        if let Some((place, _)) = rest[..length].split_once('$') {
            next = place.parse::<usize>().unwrap_or(1).saturating_sub(1);
        }
        let argument = arguments.get(next).copied().unwrap_or(Text::UNKNOWN);
        let conversion = after.next();
        text += &match conversion {
            Some('%') => "%".into(),
            Some('I') => identifier(argument),
            Some('L' | 'T') => literal(argument),
            // A width would pad it.
            _ if length > 0 && !rest[..length].ends_with('$') && !has_hole(argument) => Text::UNKNOWN.into(),
            Some('d' | 'i' | 'f') => argument.replace("${?", "${="),
            _ => argument.into(),
        };
        next += usize::from(conversion != Some('%'));
        format = after.as_str();
    }
    text + format
}

/// It leaves holes as they are.
fn replaced(text: &str, from: &str, to: &str, ignores_case: bool) -> String {
    const MAX_LENGTH: usize = 8 << 20;
    if has_hole(from) {
        return Text::UNKNOWN.into();
    }
    let mut result = String::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let is_it =
            |start: &str| !from.is_empty() && (start == from || (ignores_case && start.eq_ignore_ascii_case(from)));
        let hole = (rest.starts_with("${?") || rest.starts_with("${=")).then(|| rest.find('}')).flatten();
        let (kept, length) = match hole {
            Some(end) => (&rest[..=end], end + 1),
            None if rest.get(..from.len()).is_some_and(is_it) => (to, from.len()),
            None => (&rest[..first.len_utf8()], first.len_utf8()),
        };
        result.push_str(kept);
        if result.len() > MAX_LENGTH {
            return Text::UNKNOWN.into();
        }
        rest = &rest[length..];
    }
    result
}
