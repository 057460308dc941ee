//! What a script does to each table that it names, for those who follow tables from one script to the next.

use lineage_model::AssetKind;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Relation;
use crate::state::Tables;

/// One table. A name that is dropped and made again is two, in that order.
#[derive(Clone, Debug)]
pub struct NamedTable {
    pub relation: Relation,
    /// Where its name starts in the text. Names within strings have no place.
    pub places: Vec<usize>,
    pub is_temporary: bool,
    pub made: Option<Made>,
    /// The statement is about it: it writes, alters, moves, drops or restores it.
    pub is_target: bool,
    /// Its rows or its columns are used.
    pub is_read: bool,
    /// Rows are written to it.
    pub is_filled: bool,
    /// TRUNCATE or INSERT OVERWRITE takes out all that it held, on every path.
    pub is_emptied: bool,
    /// On every path. A rename drops it too.
    pub is_dropped: bool,
    pub is_restored: bool,
    /// It is renamed or swapped, on every path.
    pub is_moved: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Made {
    pub kind: Option<AssetKind>,
    pub if_not_exists: bool,
    /// On every path.
    pub is_certain: bool,
    /// The place in the list of the table that is renamed to it, or swapped with it.
    pub from: Option<usize>,
    /// It stays in that table's schema, whatever the session's is.
    pub keeps_schema: bool,
}

pub fn outline(tables: &Tables<'_>, sql: &str) -> Vec<NamedTable> {
    let mut read = FxHashSet::default();
    let mut written = FxHashSet::default();
    let mut filled = FxHashSet::default();
    let mut moved_from = FxHashMap::default();
    for write in &tables.history.writes {
        read.extend(write.inputs.iter().copied());
        if !write.is_shown {
            continue;
        }
        written.extend(write.target.into_iter().chain(write.moved));
        filled.extend(write.target.filter(|_| !(write.inputs.is_empty() && write.columns.sources.is_empty())));
        moved_from.extend(write.target.zip(write.moved));
    }
    let named: Vec<_> = tables.ids().filter(|id| tables.table(*id).is_named).collect();
    let describe = |id| {
        let table = tables.table(id);
        let from = moved_from.get(&id).and_then(|from| named.binary_search(from).ok());
        // An offset within a string is not one in the text.
        let is_there = |(at, name): &&(usize, String)| {
            sql.get(*at..)
                .is_some_and(|rest| rest.strip_prefix(['"', '`', '[']).unwrap_or(rest).starts_with(name.as_str()))
        };
        NamedTable {
            relation: table.relation.clone(),
            places: lineage_model::into_set(table.places.iter().filter(is_there).map(|(at, _)| *at)),
            is_temporary: table.temporary,
            made: table.made.then_some(Made {
                kind: table.kind,
                if_not_exists: table.if_not_exists,
                is_certain: table.made_in == 0,
                from,
                keeps_schema: table.keeps_schema,
            }),
            is_target: written.contains(&id) || table.altered || table.may_be_dropped || table.restored,
            is_read: read.contains(&id),
            is_filled: filled.contains(&id),
            is_emptied: table.emptied,
            is_dropped: table.is_dropped(),
            is_restored: table.restored,
            is_moved: table.moved,
        }
    };
    named.iter().copied().map(describe).collect()
}
