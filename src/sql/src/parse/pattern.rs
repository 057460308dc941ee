//! Matching, searching and building runs of tokens.
//!
//! A pattern is elements with spaces between them: `CREATE TEMP|TEMPORARY? TABLE <name> ()`. An element is choices
//! with `|` between them, and is optional if it ends in `?`. Beside words and symbols, a choice can be `<word>` (one
//! name), `<name>` (a dotted name), `<string>`, `<number>`, `<any>`, `<end>` or `()` (a bracketed group). Matching is
//! greedy and never goes back.

use sqlparser::ast::{Ident, ObjectName};

use super::token::{Kind, Token};

pub type Tokens<'t, 'a> = &'t [Token<'a>];

/// How many tokens one element of a pattern takes from the start of `tokens`.
pub fn element_length(element: &str, tokens: Tokens) -> Option<usize> {
    let choices = element.strip_suffix('?');
    let mut each = choices.unwrap_or(element).as_bytes().split(|byte| *byte == b'|');
    each.find_map(|choice| choice_length(choice, tokens)).or(choices.map(|_| 0))
}

fn choice_length(choice: &[u8], tokens: Tokens) -> Option<usize> {
    let Some(first) = tokens.first() else { return (choice == b"<end>").then_some(0) };
    let fits = match choice {
        b"()" => return tokens.group().map(|(inside, _)| inside.len() + 2),
        b"<name>" => return name_length(tokens),
        b"<word>" => first.is_name(),
        b"<string>" => first.is_string(),
        b"<number>" => first.kind == Kind::Number,
        b"<any>" => true,
        _ => choice.eq_ignore_ascii_case(first.text.as_bytes()) && first.is_bare(),
    };
    fits.then_some(1)
}

fn name_length(tokens: Tokens) -> Option<usize> {
    const MAX_LENGTH: usize = 16;
    tokens.first().filter(|first| first.is_name())?;
    let mut length = 1;
    while length < MAX_LENGTH {
        let periods = tokens[length..].iter().take(2).take_while(|token| token.kind == Kind::Period).count();
        if periods == 0 || !tokens.get(length + periods).is_some_and(Token::is_name) {
            break;
        }
        length += periods + 1;
    }
    Some(length)
}

pub trait Run<'t, 'a: 't>: Copy {
    fn tokens(self) -> Tokens<'t, 'a>;

    /// What follows the pattern, if it matches at the start.
    fn after(self, pattern: &str) -> Option<Tokens<'t, 'a>> {
        let mut elements = pattern.split_ascii_whitespace();
        elements.try_fold(self.tokens(), |rest, element| Some(&rest[element_length(element, rest)?..]))
    }

    fn opens(self, pattern: &str) -> bool {
        self.after(pattern).is_some()
    }

    /// Without the pattern, if it matches at the start.
    fn past(self, pattern: &str) -> Tokens<'t, 'a> {
        self.after(pattern).unwrap_or(self.tokens())
    }

    /// The start, up to its tail `rest`.
    fn until(self, rest: Tokens) -> Tokens<'t, 'a> {
        &self.tokens()[..self.tokens().len() - rest.len()]
    }

    /// The places outside all brackets, with those of the outermost opening brackets.
    fn outer(self) -> impl Iterator<Item = usize> {
        let mut depth = 0_usize;
        self.tokens().iter().enumerate().filter_map(move |(at, token)| {
            let outside = depth == 0;
            match token.kind {
                Kind::Open => depth += 1,
                Kind::Close => depth = depth.saturating_sub(1),
                _ => {}
            }
            outside.then_some(at)
        })
    }

    /// The first place outside brackets where the pattern matches, other than as a field of a dotted name.
    fn find(self, pattern: &str) -> Option<usize> {
        let tokens = self.tokens();
        self.outer().find(|&at| tokens[at..].opens(pattern) && (at == 0 || tokens[at - 1].kind != Kind::Period))
    }

    /// What comes before and after the first such match.
    fn around(self, pattern: &str) -> Option<(Tokens<'t, 'a>, Tokens<'t, 'a>)> {
        let (before, rest) = self.tokens().split_at(self.find(pattern)?);
        Some((before, rest.past(pattern)))
    }

    /// Divided where the first such match starts, else at the end.
    fn cut(self, pattern: &str) -> (Tokens<'t, 'a>, Tokens<'t, 'a>) {
        self.tokens().split_at(self.find(pattern).unwrap_or(self.tokens().len()))
    }

    /// What is inside the brackets at the start, and what follows them.
    fn group(self) -> Option<(Tokens<'t, 'a>, Tokens<'t, 'a>)> {
        let tokens = self.tokens();
        tokens.first().filter(|first| first.kind == Kind::Open)?;
        let end = self.outer().nth(1).unwrap_or(tokens.len());
        (tokens[end - 1].kind == Kind::Close).then(|| (&tokens[1..end - 1], &tokens[end..]))
    }

    /// The items that commas outside brackets divide.
    fn items(self) -> impl Iterator<Item = Tokens<'t, 'a>> {
        self.parts(",")
    }

    /// The parts that this word or symbol divides, outside brackets.
    fn parts(self, divider: &str) -> impl Iterator<Item = Tokens<'t, 'a>> {
        let tokens = self.tokens();
        let ends = self.outer().filter(move |&at| tokens[at].is(divider)).chain([tokens.len()]);
        ends.scan(0, move |start, end| Some(&tokens[std::mem::replace(start, end + 1)..end]))
            .filter(|it| !it.is_empty())
    }

    /// As `name`, in parts.
    fn idents(self) -> Option<(Vec<Ident>, Tokens<'t, 'a>)> {
        let (name, rest) = self.name().ok()?;
        Some((name.0.iter().filter_map(|part| part.as_ident().cloned()).collect(), rest))
    }

    /// The dotted name at the start, and what follows it.
    fn name(self) -> Result<(ObjectName, Tokens<'t, 'a>), String> {
        let tokens = self.tokens();
        let quoted_as_string = tokens.opens("<string>").then_some(1);
        let (name, rest) = tokens.split_at(name_length(tokens).or(quoted_as_string).ok_or("a name is missing")?);
        let parts = name.split(|token| token.kind == Kind::Period);
        Ok((parts.map(|part| part.first().map_or(Ident::new(""), Token::ident)).collect::<Vec<_>>().into(), rest))
    }

    /// Whether a query starts here, perhaps in brackets.
    fn is_query(self) -> bool {
        let tokens = self.tokens();
        let inner = &tokens[tokens.iter().take(super::limits::MAX_DEPTH).take_while(|token| token.is("(")).count()..];
        inner.opens("SELECT") || inner.opens("WITH RECURSIVE? <word> ()? AS NOT? MATERIALIZED? (")
    }
}

impl<'t, 'a> Run<'t, 'a> for Tokens<'t, 'a> {
    fn tokens(self) -> Self {
        self
    }
}

/// Fills a template such as `SELECT * FROM $0`, where `$0` is the first of `parts`.
pub fn build<'a>(template: &'static str, parts: &[Tokens<'_, 'a>]) -> Vec<Token<'a>> {
    let mut built = Vec::new();
    let Some(first) = parts.iter().find_map(|part| part.first()) else { return built };
    for element in template.split_ascii_whitespace() {
        match element.strip_prefix('$').and_then(|index| index.parse::<usize>().ok()) {
            Some(index) => built.extend_from_slice(parts[index]),
            None => {
                let near = built.last().map_or(*first, |last: &Token| Token { start: last.end, ..*last });
                built.push(Token::made(element, &near));
            }
        }
    }
    built
}
