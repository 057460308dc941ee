//! A parsed template. It owns its text, unlike minijinja's tree, and this is the only file that knows that one.

use std::sync::{Arc, LazyLock};

use minijinja::Value;
use minijinja::machinery::{Span, Token, ast, parse, tokenize};
use minijinja::syntax::SyntaxConfig;
use recursive::recursive;
use regex::Regex;

use super::Failure;

/// Of operators in one tag, and of `elif`s in one template. Each nests the tree once more.
const MAX_CHAIN: usize = 2000;

pub struct Template {
    pub(super) body: Vec<Statement>,
}

pub struct Macro {
    pub name: Arc<str>,
    /// Each with its default.
    pub(super) parameters: Vec<(Arc<str>, Option<Expr>)>,
    pub(super) body: Vec<Statement>,
}

pub(super) struct Statement {
    pub line: u32,
    pub action: Action,
}

pub(super) enum Action {
    Text(Box<str>),
    Print(Expr),
    Do(Expr),
    /// The target is a name, an attribute or a list of targets.
    Set(Expr, Expr),
    If(Expr, Vec<Statement>, Vec<Statement>),
    For(Box<Loop>),
    Scope(Vec<Statement>),
    Block(Arc<Macro>),
    Extends(Expr),
    Include {
        name: Expr,
        is_optional: bool,
    },
    Break,
    Continue,
}

pub(super) struct Loop {
    pub target: Expr,
    pub items: Expr,
    pub filter: Option<Expr>,
    pub body: Vec<Statement>,
    pub otherwise: Vec<Statement>,
}

pub(super) enum Expr {
    Constant(Value),
    Name(Arc<str>),
    Attribute(Box<Expr>, Arc<str>),
    Item(Box<[Expr; 2]>),
    /// What is sliced, the start, the end and the step.
    Slice(Box<[Expr; 4]>),
    Not(Box<Expr>),
    And(Box<[Expr; 2]>),
    Or(Box<[Expr; 2]>),
    Binary(Operator, Box<[Expr; 2]>),
    /// As in `a < b != c`. Each comparison comes with the result that it must have.
    Chain(Box<Expr>, Vec<((Operator, bool), Expr)>),
    /// The condition, and the values if it holds and if not.
    Either(Box<[Expr; 3]>),
    Filter(Box<Expr>, Box<str>, Vec<Argument>),
    Test(Box<Expr>, Box<str>, Vec<Argument>),
    Call(Box<Expr>, Vec<Argument>),
    List(Vec<Expr>),
    Tuple(Vec<Expr>),
    Dict(Vec<[Expr; 2]>),
    /// What some statements print.
    Capture(Vec<Statement>),
    Macro(Arc<Macro>),
    /// The names that another template sets.
    Module(Box<Expr>),
}

pub(super) enum Argument {
    Positional(Expr),
    Named(Arc<str>, Expr),
    Spread(Expr),
    SpreadNamed(Expr),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Equal,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    Concat,
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
}

impl Template {
    /// `first_line` is the line of its file at which the text starts.
    pub fn parse(text: &str, first_line: u32) -> Result<Self, Failure> {
        const SHORT: usize = MAX_CHAIN;
        let parse = || Self::parse_as_is(text, first_line).or_else(|_| Self::parse_as_is(&plainer(text), first_line));
        if text.len() <= SHORT {
            return parse();
        }
        match too_long_chain(text) {
            Some(offset) => Err(Failure {
                line: Lines::of(text, first_line).at(offset),
                message: format!("it chains more than the limit of {MAX_CHAIN} operators or branches"),
            }),
            None => stacker::maybe_grow(4 << 20, 32 << 20, parse),
        }
    }

    fn parse_as_is(text: &str, first_line: u32) -> Result<Self, Failure> {
        let lines = Lines::of(text, first_line);
        match parse(text, "", SyntaxConfig::default()) {
            Ok(tree) => Ok(Self { body: lines.statements(&[tree]) }),
            Err(error) => Err(Failure {
                line: lines.at(error.range().map_or(text.len(), |range| range.start)),
                message: format!("its syntax is wrong: {}", error.detail().unwrap_or("bad escape")),
            }),
        }
    }

    /// The first macro that it defines.
    pub fn into_macro(self) -> Option<Arc<Macro>> {
        self.body.into_iter().find_map(|statement| match statement.action {
            Action::Set(_, Expr::Macro(defined)) => Some(defined),
            _ => None,
        })
    }

    /// Whether it is one `{{ expression }}` and nothing else.
    pub(super) fn only_expression(&self) -> Option<&Expr> {
        match &self.body[..] {
            [Statement { action: Action::Print(expression), .. }] => Some(expression),
            _ => None,
        }
    }
}

/// Python's Jinja also takes any expression after `do`, a colon at the end of a tag, and a plus sign before a number.
fn plainer(text: &str) -> String {
    static DO: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(\{%[-+]?\s*)do\b").expect("it is valid"));
    static COLON: LazyLock<Regex> = LazyLock::new(|| Regex::new(r":(\s*[-+]?%\})").expect("it is valid"));
    let mut plain = text.to_owned();
    let mut starts_value = false;
    for (token, span) in tokenize(text, false, SyntaxConfig::default()).map_while(Result::ok) {
        if starts_value && matches!(token, Token::Plus) {
            plain.replace_range(span.start_offset as usize..span.end_offset as usize, " ");
        }
        starts_value = matches!(
            token,
            Token::VariableStart | Token::Assign | Token::Comma | Token::Colon | Token::ParenOpen | Token::BracketOpen
        );
    }
    COLON.replace_all(&DO.replace_all(&plain, "${1}set _ ="), "$1").into_owned()
}

/// minijinja limits nesting, but not chains, and would run out of stack.
fn too_long_chain(text: &str) -> Option<usize> {
    let mut operators = 0;
    let mut branches = 0;
    tokenize(text, false, SyntaxConfig::default()).map_while(Result::ok).find_map(|(token, span)| {
        match token {
            Token::VariableStart | Token::BlockStart => operators = 0,
            Token::Ident("elif") => branches += 1,
            Token::Ident("and" | "or" | "not" | "if" | "is") => operators += 1,
            Token::Plus | Token::Minus | Token::Mul | Token::Div | Token::FloorDiv | Token::Pow | Token::Mod => {
                operators += 1;
            }
            Token::Tilde | Token::Pipe | Token::Dot | Token::ParenOpen | Token::BracketOpen => operators += 1,
            _ => {}
        }
        (operators.max(branches) > MAX_CHAIN).then_some(span.start_offset as usize)
    })
}

/// Turns minijinja's tree into ours. Its own line numbers end at 65,535.
struct Lines {
    first: u32,
    ends: Vec<usize>,
}

fn constant(value: impl Into<Value>) -> Expr {
    Expr::Constant(value.into())
}

impl Lines {
    fn of(text: &str, first: u32) -> Self {
        Self { first, ends: text.match_indices('\n').map(|(at, _)| at).collect() }
    }

    fn at(&self, offset: usize) -> u32 {
        self.first + self.ends.partition_point(|end| *end < offset) as u32
    }

    #[recursive]
    fn statements(&self, statements: &[ast::Stmt<'_>]) -> Vec<Statement> {
        let mut all = Vec::with_capacity(statements.len());
        for statement in statements {
            self.add(statement, &mut all);
        }
        all
    }

    fn add(&self, statement: &ast::Stmt<'_>, all: &mut Vec<Statement>) {
        use ast::Stmt;
        let at = |span: Span, action| Statement { line: self.at(span.start_offset as usize), action };
        let set = |target, value| Action::Set(self.expr(target), self.expr(value));
        let lowered = match statement {
            Stmt::Template(it) => return all.extend(self.statements(&it.children)),
            Stmt::AutoEscape(it) => return all.extend(self.statements(&it.body)),
            Stmt::EmitRaw(it) => at(it.span(), Action::Text(it.raw.into())),
            Stmt::EmitExpr(it) => at(it.span(), Action::Print(self.expr(&it.expr))),
            Stmt::Do(it) => at(it.span(), Action::Do(self.call(&it.call, None))),
            Stmt::Set(it) => at(it.span(), set(&it.target, &it.expr)),
            Stmt::SetBlock(it) => {
                at(it.span(), Action::Set(self.expr(&it.target), self.filtered(it.filter.as_ref(), &it.body)))
            }
            Stmt::FilterBlock(it) => at(it.span(), Action::Print(self.filtered(Some(&it.filter), &it.body))),
            Stmt::IfCond(it) => {
                let [then, otherwise] = [&it.true_body, &it.false_body].map(|body| self.statements(body));
                at(it.span(), Action::If(self.expr(&it.expr), then, otherwise))
            }
            Stmt::ForLoop(it) => {
                let each = Loop {
                    target: self.expr(&it.target),
                    items: self.expr(&it.iter),
                    filter: it.filter_expr.as_ref().map(|filter| self.expr(filter)),
                    body: self.statements(&it.body),
                    otherwise: self.statements(&it.else_body),
                };
                at(it.span(), Action::For(Box::new(each)))
            }
            Stmt::WithBlock(it) => {
                let sets = it.assignments.iter().map(|(target, value)| at(it.span(), set(target, value)));
                at(it.span(), Action::Scope(sets.chain(self.statements(&it.body)).collect()))
            }
            Stmt::Macro(it) => at(it.span(), Action::Set(Expr::Name(it.name.into()), self.definition(it))),
            Stmt::CallBlock(it) => at(it.span(), Action::Print(self.call(&it.call, Some(&it.macro_decl)))),
            Stmt::Block(it) => {
                let block = Macro { name: it.name.into(), parameters: Vec::new(), body: self.statements(&it.body) };
                at(it.span(), Action::Block(Arc::new(block)))
            }
            Stmt::Extends(it) => at(it.span(), Action::Extends(self.expr(&it.name))),
            Stmt::Include(it) => {
                at(it.span(), Action::Include { name: self.expr(&it.name), is_optional: it.ignore_missing })
            }
            Stmt::Import(it) => at(it.span(), Action::Set(self.expr(&it.name), Expr::Module(self.boxed(&it.expr)))),
            Stmt::FromImport(it) => {
                return all.extend(it.names.iter().filter_map(|(name, alias)| {
                    let ast::Expr::Var(own) = name else { return None };
                    let member = Expr::Attribute(Box::new(Expr::Module(self.boxed(&it.expr))), own.id.into());
                    Some(at(it.span(), Action::Set(self.expr(alias.as_ref().unwrap_or(name)), member)))
                }));
            }
            Stmt::Break(it) => at(it.span(), Action::Break),
            Stmt::Continue(it) => at(it.span(), Action::Continue),
        };
        all.push(lowered);
    }

    fn definition(&self, defined: &ast::Macro<'_>) -> Expr {
        let required = defined.args.len() - defined.defaults.len();
        let parameters = defined.args.iter().enumerate().filter_map(|(place, parameter)| {
            let ast::Expr::Var(name) = parameter else { return None };
            Some((name.id.into(), place.checked_sub(required).map(|place| self.expr(&defined.defaults[place]))))
        });
        let body = self.statements(&defined.body);
        Expr::Macro(Arc::new(Macro { name: defined.name.into(), parameters: parameters.collect(), body }))
    }

    /// A block's text through a chain of filters, whose first has no subject.
    #[recursive]
    fn filtered(&self, filter: Option<&ast::Expr<'_>>, body: &[ast::Stmt<'_>]) -> Expr {
        let Some(ast::Expr::Filter(it)) = filter else { return Expr::Capture(self.statements(body)) };
        Expr::Filter(Box::new(self.filtered(it.expr.as_ref(), body)), it.name.into(), self.arguments(&it.args))
    }

    fn call(&self, call: &ast::Call<'_>, caller: Option<&ast::Macro<'_>>) -> Expr {
        let mut arguments = self.arguments(&call.args);
        arguments.extend(caller.map(|caller| Argument::Named("caller".into(), self.definition(caller))));
        Expr::Call(self.boxed(&call.expr), arguments)
    }

    fn arguments(&self, arguments: &[ast::CallArg<'_>]) -> Vec<Argument> {
        let lowered = arguments.iter().map(|argument| match argument {
            ast::CallArg::Pos(value) => Argument::Positional(self.expr(value)),
            ast::CallArg::Kwarg(name, value) => Argument::Named((*name).into(), self.expr(value)),
            ast::CallArg::PosSplat(values) => Argument::Spread(self.expr(values)),
            ast::CallArg::KwargSplat(values) => Argument::SpreadNamed(self.expr(values)),
        });
        lowered.collect()
    }

    fn boxed(&self, expr: &ast::Expr<'_>) -> Box<Expr> {
        Box::new(self.expr(expr))
    }

    #[recursive]
    fn expr(&self, expr: &ast::Expr<'_>) -> Expr {
        let or_none = |expr: &Option<ast::Expr<'_>>| expr.as_ref().map_or(constant(()), |expr| self.expr(expr));
        let each = |items: &[ast::Expr<'_>]| items.iter().map(|item| self.expr(item)).collect();
        match expr {
            ast::Expr::Var(it) => Expr::Name(it.id.into()),
            ast::Expr::Const(it) => constant(it.value.clone()),
            ast::Expr::GetAttr(it) => Expr::Attribute(self.boxed(&it.expr), it.name.into()),
            ast::Expr::GetItem(it) => Expr::Item(Box::new([self.expr(&it.expr), self.expr(&it.subscript_expr)])),
            ast::Expr::Slice(it) => {
                Expr::Slice(Box::new([self.expr(&it.expr), or_none(&it.start), or_none(&it.stop), or_none(&it.step)]))
            }
            ast::Expr::UnaryOp(it) => match it.op {
                ast::UnaryOpKind::Not => Expr::Not(self.boxed(&it.expr)),
                ast::UnaryOpKind::Neg => Expr::Binary(Operator::Subtract, Box::new([constant(0), self.expr(&it.expr)])),
            },
            ast::Expr::BinOp(it) => binary(it.op, Box::new([self.expr(&it.left), self.expr(&it.right)])),
            ast::Expr::Compare(it) => {
                let steps = it.ops.iter().map(|step| (comparison(step.op), self.expr(&step.expr)));
                Expr::Chain(self.boxed(&it.expr), steps.collect())
            }
            ast::Expr::IfExpr(it) => {
                let otherwise = it.false_expr.as_ref().map_or(constant(Value::UNDEFINED), |expr| self.expr(expr));
                Expr::Either(Box::new([self.expr(&it.test_expr), self.expr(&it.true_expr), otherwise]))
            }
            ast::Expr::Filter(it) => {
                Expr::Filter(Box::new(or_none(&it.expr)), it.name.into(), self.arguments(&it.args))
            }
            ast::Expr::Test(it) => Expr::Test(self.boxed(&it.expr), it.name.into(), self.arguments(&it.args)),
            ast::Expr::Call(it) => self.call(it, None),
            ast::Expr::List(it) => Expr::List(each(&it.items)),
            ast::Expr::Tuple(it) => Expr::Tuple(each(&it.items)),
            ast::Expr::Map(it) => Expr::Dict(
                it.keys.iter().zip(&it.values).map(|(key, value)| [self.expr(key), self.expr(value)]).collect(),
            ),
        }
    }
}

fn binary(kind: ast::BinOpKind, operands: Box<[Expr; 2]>) -> Expr {
    use ast::BinOpKind as Kind;
    let operator = match kind {
        Kind::ScAnd => return Expr::And(operands),
        Kind::ScOr => return Expr::Or(operands),
        Kind::Ne => return Expr::Not(Box::new(Expr::Binary(Operator::Equal, operands))),
        Kind::Eq => Operator::Equal,
        Kind::Lt => Operator::Less,
        Kind::Lte => Operator::LessOrEqual,
        Kind::Gt => Operator::Greater,
        Kind::Gte => Operator::GreaterOrEqual,
        Kind::In => Operator::In,
        Kind::Concat => Operator::Concat,
        Kind::Add => Operator::Add,
        Kind::Sub => Operator::Subtract,
        Kind::Mul => Operator::Multiply,
        Kind::Div => Operator::Divide,
        Kind::FloorDiv => Operator::FloorDivide,
        Kind::Rem => Operator::Remainder,
        Kind::Pow => Operator::Power,
    };
    Expr::Binary(operator, operands)
}

fn comparison(kind: ast::CompareOpKind) -> (Operator, bool) {
    use ast::CompareOpKind as Kind;
    match kind {
        Kind::Eq => (Operator::Equal, true),
        Kind::Ne => (Operator::Equal, false),
        Kind::Lt => (Operator::Less, true),
        Kind::Lte => (Operator::LessOrEqual, true),
        Kind::Gt => (Operator::Greater, true),
        Kind::Gte => (Operator::GreaterOrEqual, true),
        Kind::In => (Operator::In, true),
        Kind::NotIn => (Operator::In, false),
    }
}
