//! The tables that a script names, and their columns.
//!
//! A name that is dropped and made again is two tables, so that each statement keeps the one that it saw.

use std::rc::Rc;

use lineage_model::{AssetKind, Sym};
use rustc_hash::{FxHashMap, FxHashSet};
use sqlparser::ast::Ident;

use super::{Field, Key, Shape, Value};
use crate::dialect::semantics::Semantics;
use crate::parse::Branch;
use crate::{Options, Relation, STAR, Schemas};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableId(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ColumnId(usize);

pub struct Table {
    pub relation: Relation,
    /// Its whole name: the same for all the tables that have had it.
    pub key: Key,
    pub temporary: bool,
    /// The script makes it.
    pub made: bool,
    /// Where the script makes it; MAIN if it does not.
    pub made_in: Branch,
    pub if_not_exists: bool,
    /// It was renamed within its schema.
    pub keeps_schema: bool,
    /// It was given another name, by a rename or a swap.
    pub moved: bool,
    pub dropped: bool,
    /// A branch drops it.
    pub may_be_dropped: bool,
    /// It was dropped before the script, which undoes that.
    pub restored: bool,
    /// All its rows are taken out, on every path.
    pub emptied: bool,
    /// A statement names it. Otherwise it was only looked for.
    pub is_named: bool,
    /// The offset of each mention, with the name's first part.
    pub places: Vec<(usize, String)>,
    pub altered: bool,
    pub kind: Option<AssetKind>,
    /// Its columns are spelled out by DDL.
    pub declared: bool,
    pub types: FxHashMap<Key, Sym>,
    /// The columns that an INSERT without a list may pass over.
    pub generated: Vec<Key>,
    /// The first line that depends on the order of its columns.
    pub order_used: Option<u32>,
    /// None until its columns matter.
    shape: Option<Rc<Shape>>,
}

pub struct Column {
    pub table: TableId,
    /// `*`, `price` or `item.price`.
    pub name: Sym,
    /// The column of which it is a field, else itself.
    pub root: ColumnId,
    /// The first line that names it.
    pub named: Option<u32>,
}

pub struct Tables<'s> {
    pub semantics: &'static Semantics,
    pub catalog: Option<Sym>,
    pub schema: Option<Sym>,
    /// Of the statement in hand.
    pub branch: Branch,
    pub notes_places: bool,
    schemas: &'s mut dyn Schemas,
    asked: FxHashSet<Key>,
    tables: Vec<Table>,
    columns: Vec<Column>,
    /// The newest lasting table of each name.
    lasting: FxHashMap<Key, TableId>,
    /// The temporary tables that exist now.
    temporary: FxHashMap<Key, TableId>,
    /// The columns that no list gave, and the fields of structs.
    unlisted: FxHashMap<(TableId, Key), ColumnId>,
}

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

/// Some catalogs list a struct's fields after it, as `address.city`.
fn without_fields(mut names: Vec<Sym>) -> Vec<Sym> {
    if names.iter().any(|name| name.contains('.')) {
        let listed: FxHashSet<Key> = names.iter().map(|name| Key::of(name)).collect();
        names.retain(|name| name.split_once('.').is_none_or(|(parent, _)| !listed.contains(&Key::of(parent))));
    }
    names
}

impl<'s> Tables<'s> {
    pub fn new(options: Options<'_>, schemas: &'s mut dyn Schemas) -> Self {
        Self {
            semantics: Semantics::of(options.dialect),
            catalog: options.catalog.map(Sym::new),
            schema: options.schema.map(Sym::new),
            branch: Branch::MAIN,
            notes_places: false,
            schemas,
            asked: FxHashSet::default(),
            tables: Vec::new(),
            columns: Vec::new(),
            lasting: FxHashMap::default(),
            temporary: FxHashMap::default(),
            unlisted: FxHashMap::default(),
        }
    }

    pub fn table(&self, id: TableId) -> &Table {
        &self.tables[id.0]
    }

    pub fn table_mut(&mut self, id: TableId) -> &mut Table {
        &mut self.tables[id.0]
    }

    pub fn ids(&self) -> impl Iterator<Item = TableId> + use<> {
        (0..self.tables.len()).map(TableId)
    }

    /// The table that has this one's name when the script ends.
    pub fn successor(&self, id: TableId) -> TableId {
        let table = self.table(id);
        if table.temporary { id } else { self.lasting[&table.key] }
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

    fn relation(&self, name: &[&Ident]) -> Relation {
        if let Some(path) = location_in(name) {
            return self.located(path);
        }
        let (last, qualifier) = name.split_last().map_or(("", name), |(last, rest)| (last.value.as_str(), rest));
        let last = match last.rsplit_once('$').filter(|_| self.semantics.partition_suffixes) {
            Some((table, date)) if !table.is_empty() && date.parse::<u64>().is_ok() => table,
            _ => last,
        };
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
        let Table { relation, key, dropped, .. } = self.table(id);
        let id = if *dropped { self.add(relation.clone(), *key, false) } else { id };
        self.note_name(id, name)
    }

    pub fn note_name(&mut self, id: TableId, name: &[&Ident]) -> TableId {
        let table = &mut self.tables[id.0];
        table.is_named = true;
        if let Some(first) = name.first().filter(|_| self.notes_places) {
            let offset = usize::try_from(first.span.end.column).ok().and_then(|column| column.checked_sub(1));
            table.places.extend(offset.map(|offset| (offset, first.value.clone())));
        }
        id
    }

    /// The last table that has had a name, dropped or not.
    pub fn newest(&mut self, name: &[&Ident]) -> TableId {
        let relation = self.relation(name);
        let is_temporary = name.last().is_some_and(|last| has_temporary_name(last));
        if is_temporary || !self.temporary.is_empty() {
            let key = self.temporary_key(name, &relation);
            match self.temporary.get(&key) {
                Some(table) => return *table,
                None if is_temporary => return self.add(relation, key, true),
                None => {}
            }
        }
        self.made_under_other_name(&relation).unwrap_or_else(|| self.lasting_table(relation))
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
        let id = *self.lasting.get(&Key::of(catalog.as_deref().unwrap_or("")).then(other).then(name))?;
        (self.table(id).made && self.lasting.get(&key_of(relation)).is_none_or(|own| *own < id)).then_some(id)
    }

    /// Whether the script has made such a table, and not dropped it.
    pub fn is_made(&mut self, name: &[&Ident], temporary: bool) -> bool {
        let id = self.newest(name);
        let table = self.table(id);
        table.made && !table.dropped && !table.may_be_dropped && table.temporary == temporary
    }

    pub fn location(&mut self, path: &str) -> TableId {
        let relation = self.located(path);
        let temporary = self.temporary.get(&self.temporary_key(&[], &relation)).copied();
        let id = temporary.unwrap_or_else(|| self.lasting_table(relation));
        self.note_name(id, &[])
    }

    fn lasting_table(&mut self, relation: Relation) -> TableId {
        let key = key_of(&relation);
        self.lasting.get(&key).copied().unwrap_or_else(|| self.add(relation, key, false))
    }

    /// A new table, which takes the name from any other. Its columns are unknown until `set_columns`.
    pub fn make(&mut self, name: &[&Ident], temporary: bool) -> TableId {
        let relation = self.relation(name);
        let is_in_session = matches!(name, [schema, _] if ["pg_temp", "_session"].iter().any(|it| schema.value.eq_ignore_ascii_case(it)));
        let temporary = temporary || is_in_session || name.last().is_some_and(|last| has_temporary_name(last));
        let key = if temporary { self.temporary_key(name, &relation) } else { key_of(&relation) };
        let id = self.add(relation, key, temporary);
        self.tables[id.0].made = true;
        self.tables[id.0].made_in = self.branch.max(Branch::AFTER_EXIT);
        self.note_name(id, name)
    }

    fn add(&mut self, relation: Relation, key: Key, temporary: bool) -> TableId {
        let id = TableId(self.tables.len());
        let earlier = if temporary { &mut self.temporary } else { &mut self.lasting }.insert(key, id);
        self.tables.push(Table {
            relation: earlier.map_or(relation, |earlier| self.table(earlier).relation.clone()),
            key,
            temporary,
            made: false,
            made_in: Branch::MAIN,
            if_not_exists: false,
            keeps_schema: false,
            moved: false,
            dropped: false,
            may_be_dropped: false,
            restored: false,
            emptied: false,
            is_named: false,
            places: Vec::new(),
            altered: false,
            kind: None,
            declared: false,
            types: FxHashMap::default(),
            generated: Vec::new(),
            order_used: None,
            shape: None,
        });
        id
    }

    pub fn drop_table(&mut self, id: TableId) {
        let table = &mut self.tables[id.0];
        table.dropped = true;
        if table.temporary {
            self.temporary.remove(&table.key);
        }
    }

    pub fn shape(&mut self, id: TableId) -> Rc<Shape> {
        let table = &self.tables[id.0];
        if let Some(shape) = &table.shape {
            return shape.clone();
        }
        let is_stored = !table.made && !table.temporary && matches!(table.relation, Relation::Table { .. });
        let names =
            if is_stored && self.asked.insert(table.key) { self.schemas.columns(&table.relation) } else { None };
        let names = names.map(without_fields).filter(|names| !names.is_empty()).unwrap_or_else(|| vec![Sym::new(STAR)]);
        self.set_columns(id, names.into_iter().map(|name| Field::named(name, Value::Constant)), &[])
    }

    /// Its columns, if the script has needed them.
    pub fn known_shape(&self, id: TableId) -> Option<&Shape> {
        self.table(id).shape.as_deref()
    }

    /// Gives a table columns of these fields' names. Their order also depends on that of `ordered_by`.
    pub fn set_columns(
        &mut self,
        id: TableId,
        fields: impl Iterator<Item = Field>,
        ordered_by: &[TableId],
    ) -> Rc<Shape> {
        let mut shape = Shape::default();
        for mut field in fields {
            if field.is_star() && !shape.is_complete() {
                continue;
            }
            field.value = Value::Column(self.add_column(id, field.name.clone(), None));
            shape.push(field);
        }
        shape.ordered_by = ordered_by.iter().copied().filter(|other| !self.table(*other).made).chain([id]).collect();
        self.table_mut(id).shape.insert(Rc::new(shape)).clone()
    }

    fn add_column(&mut self, table: TableId, name: Sym, root: Option<ColumnId>) -> ColumnId {
        let id = ColumnId(self.columns.len());
        self.columns.push(Column { table, name, root: root.unwrap_or(id), named: None });
        id
    }

    /// The column of this name, whether or not the table is known to have it.
    pub fn column(&mut self, table: TableId, name: &str) -> ColumnId {
        match self.known_shape(table).and_then(|shape| shape.find(Key::of(name), name)) {
            Some(Field { value: Value::Column(column), .. }) => *column,
            _ => self.unlisted_column(table, name, None),
        }
    }

    fn unlisted_column(&mut self, table: TableId, name: &str, root: Option<ColumnId>) -> ColumnId {
        let key = (table, Key::of(name));
        self.unlisted.get(&key).copied().unwrap_or_else(|| {
            let column = self.add_column(table, Sym::new(name), root);
            self.unlisted.insert(key, column);
            column
        })
    }

    /// A column of a `*`, or a field of a column. Fields deeper than any real struct count as their parent.
    pub fn member(&mut self, of: ColumnId, name: &str) -> ColumnId {
        const MAX_DEPTH: usize = 8;
        let Column { table, name: parent, root, .. } = &self.columns[of.0];
        match parent.as_str() {
            STAR => self.column(*table, name),
            _ if parent.matches('.').count() >= MAX_DEPTH => of,
            _ => self.unlisted_column(*table, &format!("{parent}.{name}"), Some(*root)),
        }
    }

    /// Whether the script has named this column of a `*`.
    pub fn has_member(&self, star: ColumnId, key: Key) -> bool {
        self.is_star(star) && self.unlisted.contains_key(&(self.table_of(star), key))
    }

    /// Grows whenever the script shows that a table has a column.
    pub fn evidence(&self) -> usize {
        self.unlisted.len()
    }

    pub fn columns(&self) -> impl Iterator<Item = (ColumnId, &Column)> {
        self.columns.iter().enumerate().map(|(at, column)| (ColumnId(at), column))
    }

    pub fn root_of(&self, column: ColumnId) -> ColumnId {
        self.columns[column.0].root
    }

    pub fn table_of(&self, column: ColumnId) -> TableId {
        self.columns[column.0].table
    }

    pub fn name_of(&self, column: ColumnId) -> &Sym {
        &self.columns[column.0].name
    }

    pub fn is_star(&self, column: ColumnId) -> bool {
        self.name_of(column).as_str() == STAR
    }

    pub fn mark_named(&mut self, column: ColumnId, line: u32) {
        let root = self.root_of(column);
        let named = &mut self.columns[root.0].named;
        *named = Some(named.map_or(line, |earlier| earlier.min(line)));
    }

    pub fn mark_order(&mut self, table: TableId, line: u32) {
        self.table_mut(table).order_used.get_or_insert(line);
    }
}
