//! Lists of column definitions, as CREATE and ALTER give them.

use super::pattern::{Run, Tokens};
use super::token::{Kind, source_of};
use super::{ColumnDefinition, Reader};

impl Reader<'_, '_> {
    pub(super) fn columns(&self, list: Tokens) -> Vec<ColumnDefinition> {
        typed_items(list).into_iter().filter_map(|item| self.column(item)).collect()
    }

    /// None for a constraint or an index.
    pub(super) fn column(&self, item: Tokens) -> Option<ColumnDefinition> {
        const OPTIONS: &str = "NOT|NULL|DEFAULT|PRIMARY|UNIQUE|REFERENCES|CHECK|CONSTRAINT|COMMENT|COLLATE|GENERATED|AS|IDENTITY|\
            AUTO_INCREMENT|AUTOINCREMENT|ENCODE|DISTKEY|SORTKEY|OPTIONS|CODEC|TTL|MATERIALIZED|ALIAS|MASKING|MASK|MASKED|TAG|\
            FIRST|AFTER|USING|SPARSE|FOREIGN|ON|INDEX|ROWGUIDCOL|FILESTREAM";
        let (name, rest) =
            item.split_first().filter(|(name, _)| (name.is_name() || name.is_string()) && !is_constraint(item))?;
        let is_option =
            |rest: Tokens| rest.opens(OPTIONS) || rest.opens("WITH MASKING|TAG|(") || rest.opens("CHARACTER SET");
        let angled = rest.iter().rposition(|token| token.is(">|>>")).filter(|_| rest.opens("<word> <")).unwrap_or(0);
        let end = rest.outer().find(|&at| at >= angled && is_option(&rest[at..])).unwrap_or(rest.len());
        let data_type =
            source_of(&rest[..end], self.source).map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
        let generated = rest.find("IDENTITY|AUTO_INCREMENT|AUTOINCREMENT|GENERATED|AS|ROWVERSION").is_some();
        Some(ColumnDefinition { name: name.ident(), data_type, generated })
    }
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
            Some(token) if token.is("<") && at > 0 && list[at - 1].is("ARRAY|MAP|STRUCT|UNIONTYPE|RANGE") => {
                angles += 1
            }
            Some(token) if token.is(">|>>") => angles = angles.saturating_sub(token.text.len()),
            Some(token) if token.kind != Kind::Comma || angles > 0 => {}
            _ => items.push(&list[std::mem::replace(&mut start, at + 1)..at]),
        }
    }
    items
}
