//! DAX's syntax, without the precedence of its operators.

use crate::support::bi::syntax::{Escape, Kind, Lexicon, Parsed, Tokens};

const LEXICON: Lexicon = Lexicon {
    line_comments: &["//", "--"],
    enclosures: &[
        ("[", ']', Escape::Doubled, Kind::Bracketed),
        ("'", '\'', Escape::Doubled, Kind::Quoted),
        ("\"", '"', Escape::Doubled, Kind::Text),
        ("dt\"", '"', Escape::Doubled, Kind::Text),
    ],
    symbols: &["==", "<>", "<=", ">=", "&&", "||", "=>"],
    word_starts: &['@'],
    dots_join_words: true,
    ignores_case: true,
};

const OPERATORS: [&str; 16] = ["+", "-", "*", "/", "^", "&", "=", "==", "<>", "<", "<=", ">", ">=", "&&", "||", "in"];

#[derive(Debug)]
pub enum Expr {
    /// A number, or an argument that is left out.
    Constant,
    Text(String),
    /// A table, a variable, or a keyword such as `DESC`.
    Name {
        name: String,
        is_quoted: bool,
    },
    /// `'Table'[Name]`, or `[Name]`.
    Member(Option<String>, String),
    /// With its name in upper case.
    Call(String, Vec<Expr>),
    Operation(Vec<Expr>),
    /// `(a, b)`.
    Row(Vec<Expr>),
    /// `{ … }`.
    Rows(Vec<Expr>),
    Variables(Vec<(String, Expr)>, Box<Expr>),
}

pub fn parse(source: &str) -> Parsed<Expr> {
    parse_function(source, false).map(|(_, body)| body)
}

/// With `has_parameters`, `(a : TYPE, b) => body`.
pub fn parse_function(source: &str, has_parameters: bool) -> Parsed<(Vec<String>, Expr)> {
    let mut tokens = LEXICON.tokens(source)?;
    let mut parameters = Vec::new();
    if has_parameters {
        tokens.expect("(")?;
        parameters = tokens.list(")", |tokens| {
            let name = tokens.take().text.into_owned();
            while !tokens.is_any(&[",", ")"]) && tokens.take().kind != Kind::End {}
            Ok(name)
        })?;
        tokens.expect("=>")?;
    }
    tokens.eat("=");
    let body = if tokens.peek().kind == Kind::End { Expr::Constant } else { expression(&mut tokens)? };
    tokens.expect_end().map(|()| (parameters, body))
}

fn expression(tokens: &mut Tokens<'_>) -> Parsed<Expr> {
    let mut operands = Vec::new();
    let mut is_computed = false;
    loop {
        while tokens.eat_any(&["-", "+", "not"]) {
            is_computed = true;
        }
        operands.push(tokens.nested(operand)?);
        if !tokens.eat_any(&OPERATORS) {
            return Ok(if is_computed { Expr::Operation(operands) } else { operands.remove(0) });
        }
        is_computed = true;
    }
}

fn operand(tokens: &mut Tokens<'_>) -> Parsed<Expr> {
    if tokens.eat("(") {
        let mut items = tokens.list(")", argument)?;
        return Ok(if items.len() == 1 { items.remove(0) } else { Expr::Row(items) });
    }
    if tokens.eat("{") {
        return tokens.list("}", argument).map(Expr::Rows);
    }
    if tokens.is("var") && tokens.ahead(1).kind == Kind::Word {
        return variables(tokens);
    }
    if matches!(tokens.peek().kind, Kind::Symbol | Kind::End) || tokens.is("return") {
        return Err(tokens.unexpected("a value"));
    }
    let token = tokens.take();
    let text = token.text.into_owned();
    let member = match token.kind {
        Kind::Number => return Ok(Expr::Constant),
        Kind::Text => return Ok(Expr::Text(text)),
        Kind::Bracketed => Expr::Member(None, text),
        Kind::Word if tokens.eat("(") => return Ok(Expr::Call(text.to_uppercase(), tokens.list(")", argument)?)),
        _ if tokens.peek().kind == Kind::Bracketed => Expr::Member(Some(text), tokens.take().text.into_owned()),
        kind => return Ok(Expr::Name { name: text, is_quoted: kind == Kind::Quoted }),
    };
    // `[Date].[Year]` is a part of the date.
    if tokens.is(".") && tokens.ahead(1).kind == Kind::Bracketed {
        tokens.take();
        tokens.take();
        return Ok(Expr::Operation(vec![member]));
    }
    // `[Measure](filter)` is short for CALCULATE.
    if tokens.eat("(") {
        let filters = tokens.list(")", argument)?;
        return Ok(Expr::Call("CALCULATE".into(), [member].into_iter().chain(filters).collect()));
    }
    Ok(member)
}

fn argument(tokens: &mut Tokens<'_>) -> Parsed<Expr> {
    if tokens.is_any(&[",", ")"]) {
        return Ok(Expr::Constant);
    }
    let argument = expression(tokens)?;
    // ORDERBY has `ASC BLANKS LAST`.
    while tokens.eat_any(&["blanks", "first", "last", "default"]) {}
    Ok(argument)
}

fn variables(tokens: &mut Tokens<'_>) -> Parsed<Expr> {
    let mut variables = Vec::new();
    while tokens.eat("var") {
        let name = tokens.take().text.into_owned();
        tokens.expect("=")?;
        variables.push((name, expression(tokens)?));
    }
    tokens.expect("return")?;
    Ok(Expr::Variables(variables, Box::new(expression(tokens)?)))
}
