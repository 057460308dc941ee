//! Hands one query or DML statement to sqlparser, with repairs and other grammars if it is refused.

use std::borrow::Cow;

use lineage_model::quoted;
use sqlparser::ast::Statement;
use sqlparser::dialect::{self as grammars, Dialect as Grammar};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token as Lexeme, TokenWithSpan, Word};

use super::limits::MAX_DEPTH;
use super::pattern::Tokens;
use super::repair;
use super::token::{Kind, Token};
use crate::dialect::lenient::Lenient;
use crate::dialect::syntax::Syntax;

const OTHER_GRAMMARS: [&(dyn Grammar + Sync); 8] = [
    &Lenient,
    &grammars::SnowflakeDialect,
    &grammars::DatabricksDialect,
    &grammars::PostgreSqlDialect {},
    &grammars::MySqlDialect {},
    &grammars::BigQueryDialect,
    &grammars::ClickHouseDialect {},
    &grammars::DuckDbDialect,
];

/// How many single faults of one statement are mended.
const MAX_RETRIES: usize = 12;

pub struct Parsed<'t, 'a> {
    pub statement: Statement,
    /// A span's column is a place among these, from 1.
    pub tokens: Cow<'t, [Token<'a>]>,
}

/// The token at which the parser gave up.
enum ParseError {
    At(usize),
    TooDeep,
}

pub fn parse<'t, 'a>(tokens: Tokens<'t, 'a>, syntax: &Syntax) -> Result<Parsed<'t, 'a>, String> {
    if let Ok(statement) = attempt(tokens, syntax.grammar, syntax) {
        return Ok(Parsed { statement, tokens: tokens.into() });
    }
    let mut tokens = repair::repair(tokens);
    let mut refused_at = None;
    for _ in 0..=MAX_RETRIES {
        let mut furthest = 0;
        for grammar in [syntax.grammar].into_iter().chain(OTHER_GRAMMARS) {
            match attempt(&tokens, grammar, syntax) {
                Ok(statement) => return Ok(Parsed { statement, tokens: tokens.into() }),
                Err(ParseError::At(at)) => furthest = furthest.max(at),
                Err(ParseError::TooDeep) => return Err(format!("the statement is nested more than {MAX_DEPTH} deep")),
            }
        }
        refused_at = refused_at.max(Some(furthest));
        if !repair::mend_at(&mut tokens, furthest) {
            break;
        }
    }
    Err(match refused_at.and_then(|at| tokens.get(at)) {
        Some(token) => format!("{} was not expected on line {}", quoted(token.text), token.line),
        None => "the statement ends too early".into(),
    })
}

fn attempt(tokens: Tokens, grammar: &dyn Grammar, syntax: &Syntax) -> Result<Statement, ParseError> {
    let lexemes = tokens
        .iter()
        .enumerate()
        .map(|(at, token)| TokenWithSpan::new(lexeme(token, tokens.get(at + 1), syntax), token.span(at as u64 + 1)));
    // The parser counts up to four of its own levels for one of the text's.
    let mut parser =
        Parser::new(grammar).with_recursion_limit(4 * MAX_DEPTH + 16).with_tokens_with_locations(lexemes.collect());
    match parser.parse_statement() {
        Ok(statement) if parser.index() >= tokens.len() => Ok(statement),
        Ok(_) => Err(ParseError::At(parser.index())),
        Err(ParserError::RecursionLimitExceeded) => Err(ParseError::TooDeep),
        Err(error) => {
            let column = error.to_string().rsplit_once("Column: ").and_then(|(_, column)| column.parse::<usize>().ok());
            Err(ParseError::At(column.map_or(parser.index(), |column| column.saturating_sub(1))))
        }
    }
}

fn lexeme(token: &Token, next: Option<&Token>, syntax: &Syntax) -> Lexeme {
    match token.kind {
        Kind::Word => {
            let qualifies = next.is_some_and(|next| next.kind == Kind::Period && next.start == token.end);
            let keyword = if qualifies { Keyword::NoKeyword } else { token.keyword };
            Lexeme::Word(Word { value: token.text.into(), quote_style: None, keyword })
        }
        Kind::Quoted(_) => {
            Lexeme::Word(Word { value: token.value().into(), quote_style: token.quote(), keyword: Keyword::NoKeyword })
        }
        Kind::String { quote: b'"', .. } => Lexeme::DoubleQuotedString(token.value().into()),
        Kind::String { .. } | Kind::RawString => Lexeme::SingleQuotedString(token.value().into()),
        Kind::Number => Lexeme::Number(token.text.into(), false),
        Kind::Parameter => Lexeme::Placeholder(token.text.into()),
        Kind::Comma => Lexeme::Comma,
        Kind::Period => Lexeme::Period,
        _ if token.text == "->"
            && !syntax.only_lambda_arrows
            && next.is_some_and(|it| it.is_string() || it.kind == Kind::Number) =>
        {
            Lexeme::LongArrow
        }
        // Where `?` is no JSON operator it is a ternary, which needs a repair.
        _ if token.text == "?" && syntax.only_lambda_arrows => Lexeme::Char('?'),
        _ => symbol(token.text),
    }
}

/// Lineage does not depend on which binary operator joins two values, so the rare ones stand in as common ones.
fn symbol(text: &str) -> Lexeme {
    match text {
        "(" => Lexeme::LParen,
        ")" => Lexeme::RParen,
        "[" => Lexeme::LBracket,
        "]" => Lexeme::RBracket,
        "{" => Lexeme::LBrace,
        "}" => Lexeme::RBrace,
        "=" | "==" => Lexeme::Eq,
        "<>" | "!=" | "^=" | "<=>" | "!<" | "!>" | "!~" | "~*" | "!~*" | "~~" | "~~*" | "!~~" | "!~~*" => Lexeme::Neq,
        "<" => Lexeme::Lt,
        ">" => Lexeme::Gt,
        "<=" => Lexeme::LtEq,
        ">=" => Lexeme::GtEq,
        "<<" => Lexeme::ShiftLeft,
        ">>" => Lexeme::ShiftRight,
        "+" => Lexeme::Plus,
        "-" => Lexeme::Minus,
        "*" => Lexeme::Mul,
        "/" | "//" | "**" => Lexeme::Div,
        "%" => Lexeme::Mod,
        "&" => Lexeme::Ampersand,
        "|" => Lexeme::Pipe,
        "^" => Lexeme::Caret,
        "~" => Lexeme::Tilde,
        "!" => Lexeme::ExclamationMark,
        "@" => Lexeme::AtSign,
        ":" => Lexeme::Colon,
        "::" => Lexeme::DoubleColon,
        ":=" => Lexeme::Assignment,
        "=>" => Lexeme::RArrow,
        "->" => Lexeme::Arrow,
        "|>" => Lexeme::VerticalBarRightAngleBracket,
        "->>" | "#>" | "#>>" => Lexeme::LongArrow,
        "||" | "&&" | "@>" | "<@" | "@@" | "@?" | "#" | "#-" | "?" | "?|" | "?&" | "^@" | "<->" | "<#>" | "-|-" => {
            Lexeme::StringConcat
        }
        _ => Lexeme::Char(text.chars().next().unwrap_or_default()),
    }
}
