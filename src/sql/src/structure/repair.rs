//! Edits that make a script follow renamed columns, while all that it gives keeps its name.

use std::ops::Range;

use lineage_model::defaults::identifier;
use lineage_model::{Dialect, Sym, fold, into_set, same_without_case, words_of};
use rustc_hash::FxHashSet;
use sqlparser::ast::{Expr, Ident};
use sqlparser::keywords::{RESERVED_FOR_COLUMN_ALIAS, RESERVED_FOR_TABLE_ALIAS};
use sqlparser::tokenizer::Span;

use super::{Builder, Structure};
use crate::dialect::semantics::Semantics;
use crate::dialect::syntax::Syntax;
use crate::parse::{Kind, tokens_of};

/// One place where the script names a stored table's column.
pub struct Reference {
    table: usize,
    column: Sym,
    /// Its bytes, with any quotes.
    place: Range<usize>,
    /// What must stand in front of it, if its name could come to mean another column.
    qualifier: Option<String>,
    /// Where the select item ends that takes its name from it.
    item_end: Option<usize>,
}

/// What a column is renamed to.
#[derive(Clone)]
pub struct NewName {
    pub name: Sym,
    /// Its definition has it in quotes.
    pub is_quoted: bool,
}

/// Replaces these bytes of the script.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Repair {
    pub start: usize,
    pub end: usize,
    pub text: String,
}

impl Builder<'_, '_, '_> {
    /// Where a piece of the current step's text lies in the script. None within a string that had escapes.
    fn offset_of(&self, piece: &str) -> Option<usize> {
        let offset = piece.as_ptr().addr().checked_sub(self.script.sql.as_ptr().addr())?;
        (offset + piece.len() <= self.script.sql.len()).then_some(offset)
    }

    fn place_of(&self, name: &Ident) -> Option<Range<usize>> {
        let start = usize::try_from(name.span.end.column).ok()?.checked_sub(1)?;
        let quotes = usize::from(name.quote_style.is_some());
        let written = self.script.source.get(start..start + name.value.len() + 2 * quotes)?;
        let start =
            self.offset_of(written).filter(|_| written.get(quotes..written.len() - quotes) == Some(&name.value))?;
        Some(start..start + written.len())
    }

    pub(super) fn end_of(&self, expr: &Expr) -> Option<usize> {
        let written = self.text.find(expr)?;
        Some(self.offset_of(written)? + written.len())
    }

    pub(super) fn note_reference(&mut self, name: &Ident, table: Option<usize>, qualifier: Option<Ident>) {
        if let Some((table, place)) = table.and_then(|table| Some((table, self.place_of(name)?))) {
            let qualifier = qualifier.map(|qualifier| qualifier.to_string());
            let item_end = self.expressions.field_names.contains(&place.start).then_some(place.end);
            let reference = Reference { table, column: Sym::new(&name.value), place, qualifier, item_end };
            self.script.structure.references.push(reference);
        }
    }

    /// A plain column gives a struct's field its name.
    pub(super) fn note_field(&mut self, value: &Expr) {
        let name = match value {
            Expr::Identifier(name) => Some(name),
            Expr::CompoundIdentifier(path) => path.last(),
            _ => None,
        };
        let place = name.and_then(|name| self.place_of(name));
        self.expressions.field_names.extend(place.map(|place| place.start));
    }

    /// The references from `first` on are those of a select item without an alias.
    pub(super) fn note_item(&mut self, first: usize, name: &str, end: Option<usize>) {
        let references = &mut self.script.structure.references;
        if let Some(at) = references[first..].iter().position(|it| *it.column == *name) {
            match end {
                Some(_) => references[first + at].item_end = end,
                // Its name could not be kept.
                None => drop(references.remove(first + at)),
            }
        }
    }

    pub(super) fn line_at(&self, span: Span) -> u32 {
        u32::try_from(span.start.line).ok().filter(|line| *line > 0).unwrap_or(self.select_line)
    }

    pub(super) fn line_of(&self, expr: &Expr) -> u32 {
        self.text.line_of(expr).unwrap_or(self.select_line)
    }
}

/// A name as the dialect takes it. It keeps the quotes of the one that it replaces.
fn spelled(NewName { name, is_quoted }: &NewName, replaced: &str, dialect: Dialect) -> String {
    let is_word = match tokens_of(name, Syntax::of(dialect), 1)[..] {
        [only] => {
            let is_reserved =
                [RESERVED_FOR_COLUMN_ALIAS, RESERVED_FOR_TABLE_ALIAS].iter().any(|it| it.contains(&only.keyword));
            only.kind == Kind::Word && only.text == name.as_str() && !is_reserved
        }
        _ => false,
    };
    let stored = match dialect {
        _ if *is_quoted => name.to_string(),
        Dialect::Postgres | Dialect::Redshift => name.to_lowercase(),
        Dialect::Snowflake | Dialect::Oracle => name.to_uppercase(),
        _ => name.to_string(),
    };
    match replaced.chars().next() {
        Some(quote @ ('"' | '`' | '[')) => Ident::with_quote(quote, stored).to_string(),
        _ if is_word && !is_quoted && !Semantics::of(dialect).is_pseudo_column(name) => name.to_string(),
        _ => identifier(&stored, dialect),
    }
}

impl Structure {
    /// `sql` is the script that this is the structure of. `renamed` gives a stored column's new name.
    pub fn repairs(
        &self,
        sql: &str,
        dialect: Dialect,
        renamed: impl Fn(usize, &str) -> Option<NewName>,
    ) -> Vec<Repair> {
        let new_names: Vec<_> = self.references.iter().map(|it| renamed(it.table, &it.column)).collect();
        let taken =
            into_set(self.listed.iter().filter_map(|(table, column)| renamed(*table, column)).map(|new| new.name));
        let words: FxHashSet<_> =
            words_of(sql).chain(self.listed.iter().map(|(_, name)| name.as_str())).map(fold).collect();
        let mut repairs = Vec::new();
        for (reference, new) in self.references.iter().zip(new_names) {
            let Range { start, end } = reference.place;
            let old = &sql[start..end];
            let qualifier = reference.qualifier.as_ref().map(|qualifier| format!("{qualifier}.")).unwrap_or_default();
            let Some(new) = new else {
                if !qualifier.is_empty() && taken.iter().any(|name| same_without_case(name, &reference.column)) {
                    repairs.push(Repair { start, end, text: qualifier + old });
                }
                continue;
            };
            let is_contested = words.contains(&*fold(&new.name));
            let mut text = if is_contested { qualifier } else { String::new() } + &spelled(&new, old, dialect);
            match reference.item_end {
                Some(item_end) if item_end == end => text += &format!(" AS {old}"),
                Some(item_end) => repairs.push(Repair { start: item_end, end: item_end, text: format!(" AS {old}") }),
                None => {}
            }
            repairs.push(Repair { start, end, text });
        }
        into_set(repairs)
    }
}
