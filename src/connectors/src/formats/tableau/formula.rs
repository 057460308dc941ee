//! The language of calculated fields, parsed as far as it takes to tell how each field is used.

use lineage_model::Transform;

use crate::support::bi::syntax::{Escape, Kind, Lexicon, Parsed, Tokens};

const LEXICON: Lexicon = Lexicon {
    line_comments: &["//"],
    enclosures: &[
        ("[", ']', Escape::Doubled, Kind::Bracketed),
        ("\"", '"', Escape::Doubled, Kind::Text),
        ("'", '\'', Escape::Doubled, Kind::Text),
        ("#", '#', Escape::Doubled, Kind::Text),
    ],
    symbols: &["==", "!=", "<>", "<=", ">=", "&&", "||"],
    word_starts: &[],
    dots_join_words: false,
    ignores_case: true,
};
/// A backslash before a quote is read both ways.
const WITH_BACKSLASHES: Lexicon = Lexicon {
    enclosures: &[
        ("[", ']', Escape::Doubled, Kind::Bracketed),
        ("\"", '"', Escape::Backslash, Kind::Text),
        ("'", '\'', Escape::Backslash, Kind::Text),
        ("#", '#', Escape::Doubled, Kind::Text),
    ],
    ..LEXICON
};

const OPERATORS: [&str; 18] =
    ["+", "-", "*", "/", "%", "^", "=", "==", "!=", "<>", "<", "<=", ">", ">=", "and", "or", "&&", "||"];
const AGGREGATES: [&str; 17] = [
    "SUM",
    "AVG",
    "COUNT",
    "COUNTD",
    "MEDIAN",
    "ATTR",
    "STDEV",
    "STDEVP",
    "VAR",
    "VARP",
    "PERCENTILE",
    "CORR",
    "COVAR",
    "COVARP",
    "COLLECT",
    "TOTAL",
    "AGG",
];

#[derive(Debug, PartialEq)]
pub struct Mention {
    /// A field, with its data source in front if that is another.
    pub path: Vec<String>,
    pub transform: Transform,
}

#[derive(Debug, Default)]
pub struct Calculation {
    pub mentions: Vec<Mention>,
    /// Where each mention stands in the formula.
    pub spans: Vec<std::ops::Range<usize>>,
    /// It passes SQL to the database, which may name any column.
    pub has_raw_sql: bool,
}

pub fn parse(formula: &str) -> Parsed<Calculation> {
    let with = |lexicon: &Lexicon| {
        let mut tokens = lexicon.tokens(formula)?;
        let mut calculation = Calculation::default();
        if tokens.peek().kind != Kind::End {
            calculation.expression(&mut tokens)?;
        }
        tokens.expect_end().map(|()| calculation)
    };
    with(&LEXICON).or_else(|error| with(&WITH_BACKSLASHES).map_err(|_| error))
}

impl Calculation {
    /// Says how the mentions from `first` on are used, unless they only pick rows or branches already.
    fn mark(&mut self, first: usize, transform: Transform) {
        for mention in self.mentions[first..].iter_mut().filter(|it| it.transform <= Transform::Aggregation) {
            mention.transform = mention.transform.max(transform);
        }
    }

    fn expression_as(&mut self, tokens: &mut Tokens<'_>, transform: Transform) -> Parsed<()> {
        let first = self.mentions.len();
        self.expression(tokens)?;
        self.mark(first, transform);
        Ok(())
    }

    /// Precedence makes no difference to lineage.
    fn expression(&mut self, tokens: &mut Tokens<'_>) -> Parsed<()> {
        let first = self.mentions.len();
        let mut is_computed = false;
        loop {
            while tokens.eat_any(&["-", "+", "not", "!"]) {
                is_computed = true;
            }
            tokens.nested(|tokens| self.operand(tokens))?;
            if !(tokens.eat_any(&OPERATORS) || tokens.eat("in")) {
                break;
            }
            is_computed = true;
        }
        if is_computed {
            self.mark(first, Transform::Transformation);
        }
        Ok(())
    }

    fn operand(&mut self, tokens: &mut Tokens<'_>) -> Parsed<()> {
        if tokens.eat("(") {
            return tokens.list(")", |tokens| self.expression(tokens)).map(drop);
        }
        if tokens.eat("{") {
            return self.level_of_detail(tokens);
        }
        if tokens.is_any(&["if", "case"]) {
            return self.branches(tokens);
        }
        if tokens.eat_any(&["true", "false", "null"]) {
            return Ok(());
        }
        match tokens.peek().kind {
            Kind::Number | Kind::Text => drop(tokens.take()),
            Kind::Word if tokens.is_any(&["then", "else", "elseif", "when", "end"]) => {
                return Err(tokens.unexpected("a value"));
            }
            Kind::Word if tokens.is_ahead(1, "(") => return self.call(tokens),
            Kind::Word | Kind::Bracketed => self.field(tokens),
            _ => return Err(tokens.unexpected("a value")),
        }
        Ok(())
    }

    fn field(&mut self, tokens: &mut Tokens<'_>) {
        let start = tokens.peek().start;
        let mut path = vec![tokens.take().text.into_owned()];
        while tokens.is(".") && matches!(tokens.ahead(1).kind, Kind::Word | Kind::Bracketed) {
            tokens.take();
            path.push(tokens.take().text.into_owned());
        }
        self.mentions.push(Mention { path, transform: Transform::Identity });
        self.spans.push(start..tokens.end_of_last());
    }

    fn call(&mut self, tokens: &mut Tokens<'_>) -> Parsed<()> {
        let name = tokens.take().text.to_uppercase();
        tokens.take();
        let first = self.mentions.len();
        let mut position = 0;
        tokens.list(")", |tokens| {
            position += 1;
            let is_condition = name == "IIF" && position == 1;
            self.expression_as(tokens, if is_condition { Transform::Conditional } else { Transform::Transformation })
        })?;
        let is_over_rows = ["WINDOW_", "RUNNING_", "RAWSQLAGG_"].iter().any(|start| name.starts_with(start));
        if is_over_rows || AGGREGATES.contains(&&*name) || (matches!(&*name, "MIN" | "MAX") && position == 1) {
            self.mark(first, Transform::Aggregation);
        }
        self.has_raw_sql |= name.starts_with("RAWSQL");
        Ok(())
    }

    /// `IF … THEN … ELSEIF … END`, or `CASE … WHEN … THEN … END`.
    fn branches(&mut self, tokens: &mut Tokens<'_>) -> Parsed<()> {
        let again = if tokens.is("if") { "elseif" } else { "when" };
        tokens.take();
        if again == "when" {
            self.expression_as(tokens, Transform::Conditional)?;
            tokens.expect("when")?;
        }
        loop {
            tokens.eat("in");
            self.expression_as(tokens, Transform::Conditional)?;
            tokens.expect("then")?;
            self.expression_as(tokens, Transform::Transformation)?;
            if !tokens.eat(again) {
                break;
            }
        }
        if tokens.eat("else") {
            self.expression_as(tokens, Transform::Transformation)?;
        }
        tokens.expect("end")
    }

    /// `{FIXED a, b : value}`, or `{value}`.
    fn level_of_detail(&mut self, tokens: &mut Tokens<'_>) -> Parsed<()> {
        let transform = if tokens.is_any(&["partition", "orderby"]) { Transform::Window } else { Transform::GroupBy };
        if tokens.eat_any(&["fixed", "include", "exclude", "partition", "orderby"]) || tokens.is(":") {
            tokens.list(":", |tokens| {
                self.expression_as(tokens, transform)?;
                tokens.eat_any(&["asc", "desc"]);
                Ok(())
            })?;
        }
        self.expression_as(tokens, Transform::Aggregation)?;
        tokens.expect("}")
    }
}
