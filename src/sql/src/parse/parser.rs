//! Hands one query or DML statement to sqlparser.

use std::borrow::Cow;

use sqlparser::ast::Statement;
use sqlparser::dialect::Dialect as Grammar;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token as Lexeme, TokenWithSpan, Word};

use super::limits::MAX_DEPTH;
use super::pattern::Tokens;
use super::repair::{Failure, Repairer};
use super::token::{Kind, Token};
use crate::dialect::syntax::Syntax;

pub struct Parsed<'t, 'a> {
    pub statement: Statement,
    /// A span's column is a place among these, from 1.
    pub tokens: Cow<'t, [Token<'a>]>,
}

/// Where the parser gave up. It may have taken the token that it refused, or gone back to where it made a choice.
pub struct Refusal {
    pub at: usize,
    error: Option<ParserError>,
}

impl Refusal {
    pub fn is_too_deep(&self) -> bool {
        self.error == Some(ParserError::RecursionLimitExceeded)
    }
}

pub fn parse<'t, 'a>(tokens: Tokens<'t, 'a>, syntax: &Syntax) -> Result<Parsed<'t, 'a>, String> {
    let refusal = match attempt(tokens, syntax.grammar, syntax) {
        Ok(statement) => return Ok(Parsed { statement, tokens: tokens.into() }),
        Err(refusal) => refusal,
    };
    if refusal.is_too_deep() {
        return Err(format!("the statement is nested more than {MAX_DEPTH} deep"));
    }
    Repairer::new(syntax, tokens.len()).parse(tokens).map_err(|failure| {
        let Failure { tokens, grammar, refusal } = failure;
        // If it fails in the same way without what follows, the last token taken is the one.
        let same = attempt(&tokens[..refusal.at.min(tokens.len())], grammar, syntax).err();
        let was_taken =
            refusal.at <= tokens.len() && refusal.error.is_some() && same.is_some_and(|it| it.error == refusal.error);
        match tokens.get(refusal.at.saturating_sub(usize::from(was_taken))) {
            Some(token) => format!("{} was not expected on line {}", token.quoted(), token.line),
            None => "the statement ends too early".into(),
        }
    })
}

pub fn attempt(tokens: Tokens, grammar: &dyn Grammar, syntax: &Syntax) -> Result<Statement, Refusal> {
    let lexemes = tokens
        .iter()
        .enumerate()
        .map(|(at, token)| TokenWithSpan::new(lexeme(token, tokens.get(at + 1), syntax), token.span(at as u64 + 1)));
    // The parser counts up to four of its own levels for one of the text's.
    let mut parser =
        Parser::new(grammar).with_recursion_limit(4 * MAX_DEPTH + 16).with_tokens_with_locations(lexemes.collect());
    match parser.parse_statement() {
        Ok(statement) if parser.index() >= tokens.len() => Ok(statement),
        outcome => Err(Refusal { at: parser.index(), error: outcome.err() }),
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
