//! M's syntax. Operators keep no more precedence than it takes to work out texts and conditions.

use std::ops::Range;
use std::rc::Rc;

use lineage_model::Sym;

use crate::support::bi::syntax::{Escape, Kind, Lexicon, Parsed, Tokens};

const LEXICON: Lexicon = Lexicon {
    line_comments: &["//"],
    enclosures: &[("\"", '"', Escape::Doubled, Kind::Text), ("#\"", '"', Escape::Doubled, Kind::Quoted)],
    symbols: &["...", "..", "=>", "<=", ">=", "<>", "??"],
    word_starts: &['#'],
    dots_join_words: true,
    ignores_case: false,
};

const OPERATORS: [&str; 15] = ["&", "=", "<>", "<", "<=", ">", ">=", "+", "-", "*", "/", "and", "or", "??", ".."];
const KEYWORDS: [&str; 12] = ["in", "then", "else", "otherwise", "and", "or", "as", "is", "meta", "let", "if", "each"];

pub type Bindings = Rc<[(Sym, Rc<Expr>)]>;

#[derive(Debug)]
pub enum Expr {
    Null,
    Bool(bool),
    Number(f64),
    Text(String),
    Name(Sym),
    /// A type, an error, or `...`.
    Nothing,
    List(Vec<Expr>),
    Record(Bindings),
    Let(Bindings, Box<Expr>),
    Function(Rc<Function>),
    /// Each condition with its value, and the value if none holds.
    If(Vec<(Expr, Expr)>, Box<Expr>),
    Try(Box<Expr>, Option<Box<Expr>>),
    /// Operands, and the operators between them or, for `not` and `-`, before the only one.
    Operation(Vec<Expr>, Vec<&'static str>),
    Access(Box<Expr>, Vec<Access>),
}

#[derive(Debug)]
pub enum Access {
    Field(Sym),
    Fields(Vec<Sym>),
    Item(Expr),
    /// Each argument with where it stands.
    Call(Vec<(Expr, Range<usize>)>),
}

#[derive(Debug)]
pub struct Function {
    pub parameters: Vec<Sym>,
    pub body: Expr,
}

pub fn parse(source: &str) -> Parsed<Expr> {
    let mut tokens = LEXICON.tokens(source)?;
    let parsed = expression(&mut tokens)?;
    tokens.expect_end().map(|()| parsed)
}

fn expression(tokens: &mut Tokens<'_>) -> Parsed<Expr> {
    tokens.nested(|tokens| {
        let mut operands = vec![operand(tokens)?];
        let mut operators = Vec::new();
        loop {
            if tokens.eat("meta") {
                operand(tokens)?;
            } else if tokens.is_any(&["as", "is"]) {
                if tokens.take().text == "is" {
                    operators.push("is");
                    operands.push(Expr::Nothing);
                }
                skip_type(tokens)?;
            } else if let Some(operator) = OPERATORS.into_iter().find(|operator| tokens.eat(operator)) {
                operators.push(operator);
                operands.push(operand(tokens)?);
            } else if operators.is_empty() {
                return Ok(operands.remove(0));
            } else {
                return Ok(Expr::Operation(operands, operators));
            }
        }
    })
}

fn operand(tokens: &mut Tokens<'_>) -> Parsed<Expr> {
    if let Some(operator) = ["not", "-", "+"].into_iter().find(|operator| tokens.eat(operator)) {
        return Ok(Expr::Operation(vec![tokens.nested(operand)?], vec![operator]));
    }
    if tokens.eat("let") {
        let bindings = tokens.list("in", |tokens| binding(name(tokens)?, tokens))?;
        return Ok(Expr::Let(bindings.into(), Box::new(expression(tokens)?)));
    }
    if tokens.eat("each") {
        return Ok(Expr::Function(Rc::new(Function { parameters: vec!["_".into()], body: expression(tokens)? })));
    }
    if tokens.eat("if") {
        return branches(tokens);
    }
    if tokens.eat("try") {
        let tried = Box::new(expression(tokens)?);
        let handler = tokens.eat_any(&["otherwise", "catch"]).then(|| expression(tokens).map(Box::new));
        return Ok(Expr::Try(tried, handler.transpose()?));
    }
    if tokens.eat("error") {
        return expression(tokens).map(|_| Expr::Nothing);
    }
    if tokens.eat("type") {
        return skip_type(tokens).map(|()| Expr::Nothing);
    }
    if is_function(tokens) {
        return function(tokens);
    }
    let start = primary(tokens)?;
    let mut accesses = Vec::new();
    while let Some(access) = access(tokens)? {
        accesses.push(access);
    }
    Ok(if accesses.is_empty() { start } else { Expr::Access(Box::new(start), accesses) })
}

fn branches(tokens: &mut Tokens<'_>) -> Parsed<Expr> {
    let mut branches = Vec::new();
    loop {
        let condition = expression(tokens)?;
        tokens.expect("then")?;
        branches.push((condition, expression(tokens)?));
        tokens.expect("else")?;
        if !tokens.eat("if") {
            return Ok(Expr::If(branches, Box::new(expression(tokens)?)));
        }
    }
}

fn primary(tokens: &mut Tokens<'_>) -> Parsed<Expr> {
    if tokens.eat("(") {
        let inner = expression(tokens)?;
        return tokens.expect(")").map(|()| inner);
    }
    if tokens.eat("{") {
        return tokens.list("}", expression).map(Expr::List);
    }
    if tokens.is("[") {
        if !is_record(tokens) {
            // `[a]` alone is `_[a]`.
            return Ok(Expr::Name("_".into()));
        }
        tokens.take();
        return Ok(Expr::Record(tokens.list("]", |tokens| binding(field_name(tokens)?, tokens))?.into()));
    }
    if tokens.eat("...") {
        return Ok(Expr::Nothing);
    }
    let kind = tokens.peek().kind;
    Ok(match kind {
        Kind::Number => Expr::Number(tokens.take().text.parse().unwrap_or(f64::NAN)),
        Kind::Text => Expr::Text(unescape(&tokens.take().text)),
        _ if tokens.eat("null") => Expr::Null,
        _ if tokens.is_any(&["true", "false"]) => Expr::Bool(tokens.take().text == "true"),
        _ => {
            tokens.eat("@");
            Expr::Name(name(tokens)?)
        }
    })
}

fn access(tokens: &mut Tokens<'_>) -> Parsed<Option<Access>> {
    let access = if tokens.eat("(") {
        Access::Call(tokens.list(")", |tokens| {
            let start = tokens.peek().start;
            Ok((expression(tokens)?, start..tokens.end_of_last()))
        })?)
    } else if tokens.eat("{") {
        let key = expression(tokens)?;
        tokens.expect("}")?;
        Access::Item(key)
    } else if tokens.is("[") && tokens.is_ahead(1, "[") {
        tokens.take();
        Access::Fields(tokens.list("]", field)?)
    } else if tokens.is("[") {
        Access::Field(field(tokens)?)
    } else {
        return Ok(None);
    };
    tokens.eat("?");
    Ok(Some(access))
}

fn field(tokens: &mut Tokens<'_>) -> Parsed<Sym> {
    tokens.expect("[")?;
    let name = field_name(tokens)?;
    tokens.expect("]").map(|()| name)
}

/// It may hold spaces, digits and keywords without quotes.
fn field_name(tokens: &mut Tokens<'_>) -> Parsed<Sym> {
    if tokens.peek().kind == Kind::Quoted {
        return name(tokens);
    }
    let start = tokens.peek().start;
    while matches!(tokens.peek().kind, Kind::Word | Kind::Number) || tokens.is(".") {
        tokens.take();
    }
    match tokens.text_since(start) {
        "" => Err(tokens.unexpected("a field's name")),
        name => Ok(name.into()),
    }
}

fn name(tokens: &mut Tokens<'_>) -> Parsed<Sym> {
    match tokens.peek().kind {
        Kind::Quoted => Ok(Sym::new(&unescape(&tokens.take().text))),
        Kind::Word if !tokens.is_any(&KEYWORDS) => Ok(Sym::new(&tokens.take().text)),
        _ => Err(tokens.unexpected("a value or a name")),
    }
}

fn binding(name: Sym, tokens: &mut Tokens<'_>) -> Parsed<(Sym, Rc<Expr>)> {
    tokens.expect("=")?;
    Ok((name, Rc::new(expression(tokens)?)))
}

/// Whether `[]` or `[name = …` follows.
fn is_record(tokens: &Tokens<'_>) -> bool {
    let is_in_name = |count: &usize| {
        matches!(tokens.ahead(*count).kind, Kind::Word | Kind::Number | Kind::Quoted) || tokens.is_ahead(*count, ".")
    };
    tokens.is_ahead(1, "]") || tokens.is_ahead((1..).find(|count| !is_in_name(count)).unwrap_or_default(), "=")
}

/// Whether `(…) =>` follows, with at most a type before the arrow.
fn is_function(tokens: &Tokens<'_>) -> bool {
    if !tokens.is("(") {
        return false;
    }
    let is_in_list =
        |count: &usize| matches!(tokens.ahead(*count).kind, Kind::Word | Kind::Quoted) || tokens.is_ahead(*count, ",");
    let close = (1..).find(|count| !is_in_list(count)).unwrap_or_default();
    let type_length = [("as", 2), ("nullable", 1)].into_iter().zip(1..);
    let type_length: usize = type_length
        .take_while(|((word, _), at)| tokens.is_ahead(close + at, word))
        .map(|((_, length), _)| length)
        .sum();
    tokens.is_ahead(close, ")") && tokens.is_ahead(close + 1 + type_length, "=>")
}

fn function(tokens: &mut Tokens<'_>) -> Parsed<Expr> {
    let skip_assertion = |tokens: &mut Tokens<'_>| if tokens.eat("as") { skip_type(tokens) } else { Ok(()) };
    tokens.expect("(")?;
    let parameters = tokens.list(")", |tokens| {
        if tokens.is("optional") && matches!(tokens.ahead(1).kind, Kind::Word | Kind::Quoted) {
            tokens.take();
        }
        let name = name(tokens)?;
        skip_assertion(tokens).map(|()| name)
    })?;
    skip_assertion(tokens)?;
    tokens.expect("=>")?;
    Ok(Expr::Function(Rc::new(Function { parameters, body: expression(tokens)? })))
}

/// Types name no data.
fn skip_type(tokens: &mut Tokens<'_>) -> Parsed<()> {
    loop {
        tokens.eat("nullable");
        let is_function = tokens.is("function");
        if !tokens.is_any(&["[", "{", "("]) {
            if !matches!(tokens.peek().kind, Kind::Word | Kind::Quoted) {
                return Err(tokens.unexpected("a type"));
            }
            let is_table = tokens.take().text == "table";
            if is_table && tokens.peek().kind == Kind::Word && !tokens.is_any(&KEYWORDS) {
                continue;
            }
            if !tokens.is_any(&["[", "("]) {
                return Ok(());
            }
        }
        skip_brackets(tokens)?;
        if !(is_function && tokens.eat("as")) {
            return Ok(());
        }
    }
}

fn skip_brackets(tokens: &mut Tokens<'_>) -> Parsed<()> {
    let mut depth = 0;
    loop {
        if tokens.peek().kind == Kind::End {
            return Err(tokens.unexpected("the end of the type"));
        }
        depth += i64::from(tokens.is_any(&["[", "{", "("])) - i64::from(tokens.is_any(&["]", "}", ")"]));
        tokens.take();
        if depth == 0 {
            return Ok(());
        }
    }
}

/// `#(lf)`, `#(cr,lf)`, `#(tab)`, `#(#)` and `#(00A0)`.
fn unescape(text: &str) -> String {
    let character = |code: &str| match code {
        "lf" => Some('\n'),
        "cr" => Some('\r'),
        "tab" => Some('\t'),
        "#" => Some('#'),
        _ => char::from_u32(u32::from_str_radix(code, 16).ok().filter(|_| matches!(code.len(), 4 | 8))?),
    };
    let mut pieces = text.split("#(");
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let escaped = piece
            .split_once(')')
            .and_then(|(codes, rest)| Some((codes.split(',').map(character).collect::<Option<String>>()?, rest)));
        match escaped {
            Some((characters, rest)) => plain.extend([&characters, rest]),
            None => plain.extend(["#(", piece]),
        }
    }
    plain
}
