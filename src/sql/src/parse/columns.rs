//! Lists of column definitions, as CREATE and ALTER give them.

use super::define::{column_list, object_kind};
use super::pattern::{Run, Tokens, build};
use super::token::{Kind, Token, source_of};
use super::{ColumnDefinition, Position, Reader};

impl Reader<'_, '_> {
    pub(super) fn columns(&self, list: Tokens) -> Vec<ColumnDefinition> {
        typed_items(list).into_iter().filter_map(|item| self.column(item)).collect()
    }

    /// None for a constraint or an index.
    pub(super) fn column(&self, item: Tokens) -> Option<ColumnDefinition> {
        const OPTIONS: &str = "NOT|NULL|DEFAULT|PRIMARY|UNIQUE|REFERENCES|CHECK|CONSTRAINT|COMMENT|COLLATE|GENERATED|AS|IDENTITY|\
            AUTO_INCREMENT|AUTOINCREMENT|ENCODE|DISTKEY|SORTKEY|OPTIONS|CODEC|TTL|MATERIALIZED|ALIAS|MASKING|MASK|MASKED|TAG|\
            FIRST|AFTER|USING|SPARSE|FOREIGN|ON|INDEX|ROWGUIDCOL|FILESTREAM|METADATA|FORMAT|TITLE|COMPRESS|CASESPECIFIC";
        let (name, rest) =
            item.split_first().filter(|(name, _)| (name.is_name() || name.is_string()) && !is_constraint(item))?;
        let is_option =
            |rest: Tokens| rest.opens(OPTIONS) || rest.opens("WITH MASKING|TAG|(") || rest.opens("CHARACTER SET");
        let angled = rest.iter().rposition(|token| token.is(">|>>")).filter(|_| rest.opens("<word> <")).unwrap_or(0);
        let end = rest.outer().find(|&at| at >= angled && is_option(&rest[at..])).unwrap_or(rest.len());
        let data_type =
            source_of(&rest[..end], self.source).map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
        let generated = rest.find("IDENTITY|AUTO_INCREMENT|AUTOINCREMENT|GENERATED|AS|ROWVERSION|VIRTUAL").is_some();
        let position = match rest {
            [.., last] if last.is("FIRST") => Some(Position::First),
            [.., word, other] if word.is("AFTER") => Some(Position::After(other.ident())),
            _ => None,
        };
        Some(ColumnDefinition { name: name.ident(), data_type, generated, position })
    }
}

/// `expression AS name` for each generated column of a list, with commas between them.
pub fn generated_columns<'a>(list: Tokens<'_, 'a>) -> Vec<Token<'a>> {
    let items = typed_items(list).into_iter().filter(|item| !is_constraint(item)).filter_map(|item| {
        let (_, value) =
            item.get(1..)?.around("AS|MATERIALIZED|ALIAS").filter(|(_, it)| !it.opens("IDENTITY|ROW|<end>"))?;
        let value = value.cut("STORED|VIRTUAL|PERSISTED|PERSISTENT|COMMENT|CODEC|NOT|PRIMARY|UNIQUE").0;
        Some(build(", $0 AS $1", &[value, &item[..1]]))
    });
    items.flatten().skip(1).collect()
}

/// A column's name, and the expression of its DEFAULT.
pub type ColumnDefault<'t, 'a> = (Token<'a>, Tokens<'t, 'a>);

/// The table that a CREATE or an ALTER names, and the defaults that it gives.
pub fn column_defaults<'t, 'a>(tokens: Tokens<'t, 'a>) -> Option<(Tokens<'t, 'a>, Vec<ColumnDefault<'t, 'a>>)> {
    const OPTIONS: &str =
        "NOT|PRIMARY|UNIQUE|REFERENCES|CHECK|CONSTRAINT|COMMENT|CODEC|TTL|ON|OPTIONS|FIRST|AFTER|WITH";
    let rest = tokens.after("CREATE|ALTER")?;
    let named = rest[object_kind(rest)?..].after("TABLE IF? NOT? EXISTS?")?;
    let rest = named.after("<name>")?;
    let list = if tokens.opens("ALTER") { rest } else { column_list(rest) };
    let defaults = typed_items(list).into_iter().filter_map(|item| {
        let (name, rest) = item.past("ADD|ALTER|MODIFY COLUMN? IF? NOT? EXISTS?").split_first()?;
        let value = rest.around("DEFAULT").filter(|(before, _)| before.find("GENERATED|ON").is_none())?.1;
        Some((*name, value.cut(OPTIONS).0))
    });
    Some((named.until(rest), defaults.collect()))
}

pub fn is_constraint(item: Tokens) -> bool {
    let is_index = item.opens("KEY|INDEX|PROJECTION <word>")
        && !item.opens("<word> <word> ( <number>")
        && (item.opens("<word> <word> (|USING|UNIQUE|CLUSTERED|NONCLUSTERED") || item.find("TYPE").is_some())
        && !item.opens("<word> Nullable|LowCardinality|Array|VARCHAR|NVARCHAR|ENUM");
    let patterns = [
        "CONSTRAINT|UNIQUE|LIKE|FULLTEXT|SPATIAL",
        "PRIMARY|FOREIGN KEY",
        "CHECK|KEY|INDEX|EXCLUDE (",
        "EXCLUDE USING",
        "PERIOD|WATERMARK FOR",
        "SUPPLEMENTAL LOG",
    ];
    is_index || patterns.iter().any(|pattern| item.opens(pattern))
}

/// The items of a list, where the commas of `STRUCT<a INT, b INT>` divide none.
pub fn typed_items<'t, 'a>(list: Tokens<'t, 'a>) -> Vec<Tokens<'t, 'a>> {
    let mut items = Vec::new();
    let mut start = 0;
    let mut angles = 0_usize;
    for at in list.outer().chain([list.len()]) {
        match list.get(at) {
            Some(token)
                if token.is("<")
                    && at > 0
                    && list[at - 1].is("ARRAY|MAP|STRUCT|UNIONTYPE|RANGE|ROW|MULTISET|TABLE") =>
            {
                angles += 1
            }
            Some(token) if token.is(">|>>") => angles = angles.saturating_sub(token.text.len()),
            Some(token) if token.kind != Kind::Comma || angles > 0 => {}
            _ => items.push(&list[std::mem::replace(&mut start, at + 1)..at]),
        }
    }
    items
}
