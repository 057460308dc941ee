//! The front stage: a script's text in, its statements out, one at a time and in a few general forms.

mod unit;
mod written;

use sqlparser::ast::{ObjectType, Spanned, Statement};
use sqlparser::dialect::{GenericDialect, dialect_from_str};
use sqlparser::parser::Parser;

pub use self::unit::*;
pub use self::written::Written;
use crate::model::{AssetKind, Dialect};

/// Calls `visit` for each statement that may move data or that changes the meaning of later ones.
pub fn read(text: &str, dialect: Dialect, visit: &mut dyn FnMut(Unit<'_>)) {
    let grammar = dialect_from_str(dialect.name()).unwrap_or_else(|| Box::new(GenericDialect));
    let mut emit = |line, body| visit(Unit { line, body: &body, written: Written { text } });
    match Parser::parse_sql(&*grammar, text).or_else(|_| Parser::parse_sql(&GenericDialect, text)) {
        Ok(statements) => statements.into_iter().for_each(|it| emit(it.span().start.line as u32, lower(it))),
        Err(error) => emit(1, Body::NotUnderstood(error.to_string())),
    }
}

fn lower(statement: Statement) -> Body {
    let define = |name, kind, temporary, columns, query: Option<_>| {
        let content = query.map_or(Content::Empty, Content::Query);
        Body::Define(Box::new(Definition { name, kind, temporary, if_not_exists: false, columns, content }))
    };
    match statement {
        Statement::Query(_)
        | Statement::Insert(_)
        | Statement::Update(_)
        | Statement::Delete(_)
        | Statement::Merge(_) => Body::Statement(Box::new(statement)),
        Statement::CreateTable(table) => {
            let columns = table.columns.into_iter();
            let columns =
                columns.map(|it| ColumnDefinition { name: it.name, data_type: Some(it.data_type.to_string()) });
            define(table.name, AssetKind::Table, table.temporary, columns.collect(), table.query)
        }
        Statement::CreateView(view) => {
            let columns = view.columns.into_iter().map(|it| ColumnDefinition { name: it.name, data_type: None });
            define(view.name, AssetKind::View, view.temporary, columns.collect(), Some(view.query))
        }
        Statement::Drop { object_type: ObjectType::Table | ObjectType::View, mut names, .. } => {
            Body::Drop(names.remove(0))
        }
        _ => Body::NotUnderstood("this kind of statement is not read".into()),
    }
}
