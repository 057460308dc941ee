//! Which table a name means.
//!
//! A name that is dropped and made again is two tables, so that each statement keeps the one that it saw.

use lineage_model::Sym;
use sqlparser::ast::Ident;

use super::paths::{Name, Presence};
use super::tables::Table;
use super::{Key, TableId, Tables, has_hole};
use crate::Relation;

fn key_of(relation: &Relation) -> Key {
    match relation {
        Relation::Table { catalog, schema, name } => {
            Key::of(catalog.as_deref().unwrap_or("")).then(schema.as_deref().unwrap_or("")).then(name)
        }
        // Paths keep their case.
        Relation::Location(path) => {
            path.bytes().fold(Key::of(path), |key, byte| key.then(if byte.is_ascii_uppercase() { "u" } else { "" }))
        }
    }
}

/// Whether a part of its name has a hole, perhaps one that a USE has brought.
fn is_unknown(relation: &Relation) -> bool {
    match relation {
        Relation::Table { catalog, schema, name } => {
            catalog.iter().chain(schema).chain([name]).any(|part| has_hole(part))
        }
        Relation::Location(path) => has_hole(path),
    }
}

/// All the files in a temporary stage are one table.
fn stage_key(path: &str) -> Key {
    Key::of(path.split('/').next().unwrap_or_default())
}

/// `#staging` and `@rows` are temporary by their names.
fn has_temporary_name(name: &Ident) -> bool {
    name.value.starts_with('#') || (name.value.starts_with('@') && name.quote_style.is_none())
}

/// The file or stage that a table's name stands for: `'in.csv'`, `@stage/path`, ``parquet.`/data/in` ``.
fn location_in<'n>(name: &[&'n Ident]) -> Option<&'n str> {
    const FORMATS: [&str; 9] = ["parquet", "delta", "csv", "json", "orc", "avro", "text", "binaryfile", "iceberg"];
    let is_format = |word: &Ident| FORMATS.iter().any(|format| word.value.eq_ignore_ascii_case(format));
    match name {
        [only] if matches!(only.quote_style, Some('@' | '\'')) || only.value.contains("://") => Some(&only.value),
        [format, path] if is_format(format) && path.value.contains(['/', '.']) => Some(&path.value),
        _ => None,
    }
}

/// Without BigQuery's `$20240101`, `$__NULL__` or `@1700000000`.
fn without_decorator(name: &str) -> &str {
    let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') && !text.is_empty();
    match name.rsplit_once(['$', '@']) {
        Some((table, part)) if !table.is_empty() && (is_number(part) || part.starts_with("__")) => table,
        _ => name,
    }
}

impl Tables<'_> {
    /// Sets the defaults that are given, and leaves the other.
    pub fn use_defaults(&mut self, catalog: Option<&Ident>, schema: Option<&Ident>) {
        self.catalog = catalog.map(|name| Sym::new(&name.value)).or(self.catalog.take());
        self.schema = schema.map(|name| Sym::new(&name.value)).or(self.schema.take());
    }

    /// `USE name`
    pub fn use_database(&mut self, name: &Ident) {
        match self.semantics.use_names_schema {
            true => self.use_defaults(None, Some(name)),
            false => self.use_defaults(Some(name), None),
        }
    }

    /// The table that has this one's name when the script ends.
    pub fn successor(&self, id: TableId) -> TableId {
        let table = self.table(id);
        let is_heir = |heir: &TableId| !table.is_dropped() || (*heir > id && !self.table(*heir).is_original);
        self.current(id).filter(is_heir).unwrap_or(id)
    }

    /// The lasting table that this one's name means now.
    pub fn current(&self, id: TableId) -> Option<TableId> {
        let table = self.table(id);
        self.names.get(&Name::Lasting(table.key)).copied().filter(|_| !table.temporary)
    }

    fn temporary(&self, key: Key) -> Option<TableId> {
        self.names.get(&Name::Temporary(key)).copied().filter(|id| !self.table(*id).is_dropped())
    }

    /// Has a name mean this table, as `inserted` does in a trigger.
    pub fn alias(&mut self, name: &Ident, table: Option<TableId>) {
        let key = self.temporary_key(&[name], &self.relation(&[name]));
        self.bind(Name::Temporary(key), table);
        self.has_temporaries = true;
    }

    /// A stage lies in a schema, as a table does. `@~` is the user's own.
    fn located(&self, path: &str) -> Relation {
        let qualified = || {
            let rest = path.strip_prefix('@').filter(|rest| !rest.starts_with('~'))?;
            let (stage, below) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            let stage = stage.replace('"', "");
            let schema = self.schema.as_deref().unwrap_or("public");
            Some(match stage.split('.').collect::<Vec<_>>()[..] {
                [name] => format!("@{}.{schema}.{name}{below}", self.catalog.as_ref()?),
                [schema, name] => format!("@{}.{schema}.{name}{below}", self.catalog.as_ref()?),
                _ => format!("@{stage}{below}"),
            })
        };
        Relation::Location(Sym::new(qualified().as_deref().unwrap_or(path)))
    }

    pub fn relation(&self, name: &[&Ident]) -> Relation {
        if let Some(path) = location_in(name) {
            return self.located(path);
        }
        let (last, qualifier) = name.split_last().map_or(("", name), |(last, rest)| (last.value.as_str(), rest));
        let last = if self.semantics.partition_suffixes { without_decorator(last) } else { last };
        let given = |part: &str| Some(part).filter(|part| !part.is_empty()).map(Sym::new);
        let (mut catalog, mut schema) = match qualifier {
            [] => (None, None),
            [catalog @ .., schema] => {
                let catalog: Vec<&str> =
                    catalog.iter().map(|it| it.value.as_str()).filter(|it| !it.is_empty()).collect();
                (given(&catalog.join(".")), given(&schema.value))
            }
        };
        if self.semantics.skipped_schema_is_usual && catalog.is_some() && schema.is_none() {
            schema = self.semantics.usual_schema.map(Sym::new);
        }
        // A placeholder may stand for several parts.
        if !name.iter().any(|part| part.quote_style == Some('$') || has_temporary_name(part)) {
            catalog = catalog.or_else(|| self.catalog.clone());
            schema = schema.or_else(|| self.schema.clone());
        }
        Relation::Table { catalog, schema, name: Sym::new(last) }
    }

    /// What a temporary table of this name is kept under.
    fn temporary_key(&self, name: &[&Ident], relation: &Relation) -> Key {
        const SESSION: [&str; 6] = ["pg_temp", "temp", "tempdb", "_session", "session", "global_temp"];
        let is_session = |part: &Ident| SESSION.iter().any(|schema| part.value.eq_ignore_ascii_case(schema));
        if let Relation::Location(path) = relation {
            return stage_key(path);
        }
        match name {
            [.., last] if has_temporary_name(last) => Key::of(&last.value),
            _ if self.semantics.temporary_in_schema => key_of(relation),
            [only] => Key::of(&only.value),
            [first, .., last] if is_session(first) => Key::of(&last.value),
            _ => key_of(relation),
        }
    }

    /// The table that a name means now. To use a dropped name shows that something else has made it again.
    pub fn find(&mut self, name: &[&Ident]) -> TableId {
        let id = self.newest(name);
        let table = self.table(id);
        let id = if table.is_dropped() { self.add(table.relation.clone(), table.key, false) } else { id };
        self.note_name(id, name)
    }

    pub fn note_name(&mut self, id: TableId, name: &[&Ident]) -> TableId {
        let notes_places = self.notes_places;
        let table = self.table_mut(id);
        table.is_named = !table.is_unknown;
        if let Some(first) = name.first().filter(|_| notes_places) {
            let offset = usize::try_from(first.span.end.column).ok().and_then(|column| column.checked_sub(1));
            table.places.extend(offset.map(|offset| (offset, first.value.clone())));
        }
        id
    }

    /// The last table that has had a name, dropped or not.
    pub fn newest(&mut self, name: &[&Ident]) -> TableId {
        let relation = self.relation(name);
        let is_temporary = name.last().is_some_and(|last| has_temporary_name(last));
        if is_unknown(&relation) {
            return self.unknown(relation);
        }
        if is_temporary || self.has_temporaries {
            let key = self.temporary_key(name, &relation);
            match self.temporary(key) {
                Some(table) => return table,
                None if is_temporary => return self.add(relation, key, true),
                None => {}
            }
        }
        self.made_under_other_name(&relation).unwrap_or_else(|| self.lasting_table(relation))
    }

    /// A table whose name has a hole. It never reaches a result.
    fn unknown(&mut self, relation: Relation) -> TableId {
        let key = key_of(&relation);
        self.push(Table { made: true, is_unknown: true, is_read: true, ..Table::new(relation, key, true) })
    }

    /// With no default schema, `t` and `dbo.t` are two names for a table that the script makes.
    fn made_under_other_name(&self, relation: &Relation) -> Option<TableId> {
        let (Relation::Table { catalog, schema, name }, Some(usual), None) =
            (relation, self.semantics.usual_schema, &self.schema)
        else {
            return None;
        };
        let other = match schema {
            None => usual,
            Some(schema) if schema.eq_ignore_ascii_case(usual) => "",
            Some(_) => return None,
        };
        let id = *self.names.get(&Name::Lasting(Key::of(catalog.as_deref().unwrap_or("")).then(other).then(name)))?;
        (self.table(id).made && self.names.get(&Name::Lasting(key_of(relation))).is_none_or(|own| *own < id))
            .then_some(id)
    }

    /// Whether the script has made such a table, and not dropped it.
    pub fn is_made(&mut self, name: &[&Ident], temporary: bool) -> bool {
        let id = self.newest(name);
        let table = self.table(id);
        table.made && table.made_in == 0 && !table.is_dropped() && !table.may_be_dropped && table.temporary == temporary
    }

    pub fn location(&mut self, path: &str) -> TableId {
        let relation = self.located(path);
        if has_hole(path) {
            return self.unknown(relation);
        }
        let temporary = self.temporary(self.temporary_key(&[], &relation));
        let id = temporary.unwrap_or_else(|| self.lasting_table(relation));
        self.note_name(id, &[])
    }

    fn lasting_table(&mut self, relation: Relation) -> TableId {
        let key = key_of(&relation);
        self.names.get(&Name::Lasting(key)).copied().unwrap_or_else(|| {
            // It was there on every path, so no branch takes this back.
            let id = self.push(Table { is_original: true, ..Table::new(relation, key, false) });
            self.names.insert(Name::Lasting(key), id);
            id
        })
    }

    /// A new table, which takes the name from any other. Its columns are unknown until `set_columns`.
    pub fn make(&mut self, name: &[&Ident], temporary: bool) -> TableId {
        let relation = self.relation(name);
        if is_unknown(&relation) {
            return self.unknown(relation);
        }
        let is_in_session = matches!(name, [schema, _] if ["pg_temp", "_session"].iter().any(|it| schema.value.eq_ignore_ascii_case(it)));
        let temporary = temporary || is_in_session || name.last().is_some_and(|last| has_temporary_name(last));
        let key = if temporary { self.temporary_key(name, &relation) } else { key_of(&relation) };
        let id = self.add(relation, key, temporary);
        let branch = self.branch;
        let table = self.table_mut(id);
        (table.made, table.made_in) = (true, branch);
        self.change(id, |state| state.presence = Presence::Made);
        self.note_name(id, name)
    }

    fn add(&mut self, relation: Relation, key: Key, temporary: bool) -> TableId {
        let name = if temporary { Name::Temporary(key) } else { Name::Lasting(key) };
        let earlier = self.names.get(&name).map(|earlier| self.table(*earlier)).filter(|earlier| earlier.key == key);
        let id = self.push(Table::new(earlier.map_or(relation, |earlier| earlier.relation.clone()), key, temporary));
        self.has_temporaries |= temporary;
        self.bind(name, Some(id));
        id
    }

    pub fn drop_table(&mut self, id: TableId) {
        self.table_mut(id).may_be_dropped = true;
        self.change(id, |state| state.presence = Presence::Dropped);
    }

    pub fn undrop_table(&mut self, id: TableId) {
        let presence = if self.table(id).made { Presence::Made } else { Presence::AsBefore };
        self.table_mut(id).may_be_dropped = false;
        self.change(id, |state| state.presence = presence);
    }
}
