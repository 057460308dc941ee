//! Which table each name meant when its statement ran, and which tables were only passing.
//!
//! A search path is searched among the tables that the log has shown so far, and those that the graph knows.

use std::time::Duration;

use lineage_model::defaults::dialect_defaults;
use lineage_model::{AssetKind, AssetName, Dialect, Sym, Timestamp, fold, numbered_form, quoted};
use lineage_sql::{Command, NamedTable, Relation, is_postgres_catalog};
use rustc_hash::{FxHashMap, FxHashSet};

use super::shape::Shape;
use super::window::Ran;
use crate::runner::{Cause, Emitter};
use crate::sink::Presence;

/// A table that lives longer is no step of one run.
const RUN: Duration = Duration::from_secs(86_400);
/// A scratch table that nothing has named for so long is left to expire.
const IDLE: Duration = Duration::from_secs(3_600);
/// Beyond so many names, the graph is asked again.
const MAX_REMEMBERED: usize = 1 << 18;

const UNKNOWN_SCHEMA: Cause = Cause {
    what: "a table could be in several schemas of a search path, so the first is assumed",
    fix: "take this back with `lineage undo`, run `lineage import columns`, and import the log again",
};

pub type TableId = u32;

/// Stands for every file and lasting stage.
const FILE: TableId = 0;

#[derive(Clone, Default, PartialEq)]
pub struct Schema {
    pub catalog: Option<Sym>,
    pub name: Option<Sym>,
}

/// A table from its CREATE to its DROP, as far as the window shows them.
#[derive(Default)]
pub struct Table {
    pub schema: Schema,
    /// In lower case.
    pub name: String,
    pub is_temporary: bool,
    /// Its readers are given its sources, and it is no asset.
    pub is_passing: bool,
    /// These are places among the statements.
    pub made: Option<u32>,
    pub gone: Option<u32>,
    pub last_named: u32,
    /// The next table of its name.
    next: Option<TableId>,
    moved_from: Option<TableId>,
    /// By a rename or a swap.
    is_moved: bool,
    is_swapped: bool,
    /// It was made only if it did not exist.
    may_be_older: bool,
    /// Another session names it.
    is_shared: bool,
    /// Something is built from it, or another session reads it.
    is_used: bool,
    is_guess: bool,
    /// It goes when this transaction of its session ends.
    transaction: Option<u32>,
}

/// What is kept from one window to the next. Names are `key`s.
#[derive(Default)]
pub struct Catalog {
    known: FxHashMap<String, Presence>,
    /// Whether each schema that is named after a user exists.
    user_schemas: FxHashMap<String, bool>,
}

/// One window's tables.
pub struct Resolved {
    pub tables: Vec<Table>,
    /// For each statement in turn, those of its shape's `tables`.
    ids: Vec<TableId>,
    starts: Vec<u32>,
    /// The statements that did nothing, as their table was there already.
    pub idle: FxHashSet<u32>,
}

impl Resolved {
    pub fn ids(&self, at: u32) -> &[TableId] {
        &self.ids[self.starts[at as usize] as usize..self.starts[at as usize + 1] as usize]
    }

    pub fn table(&self, id: TableId) -> &Table {
        &self.tables[id as usize]
    }
}

/// The tables that dbt builds under another name, or keeps while it replaces them.
pub fn is_dbt_scratch(name: &str) -> bool {
    name.contains("__dbt_")
}

/// Whether it looks generated for one run.
pub fn is_generated(name: &str) -> bool {
    name.bytes().filter(u8::is_ascii_digit).count() >= 3 && numbered_form(name).is_some()
}

fn is_scratch(name: &str) -> bool {
    let says_so = |word: &str| ["tmp", "temp", "stage", "staging", "scratch"].contains(&word);
    let is_stamp = |word: &str| word.len() >= 8 && is_generated(word);
    name.split('_').any(says_so) && name.split(['_', '-']).any(is_stamp)
}

/// Whether an entry of PostgreSQL's search path always names one schema of tables.
pub fn is_schema_name(entry: &str) -> bool {
    !["$user", "pg_catalog", "pg_temp"].contains(&entry)
}

/// The last part of a table's name, or `@` and that of a stage's, in lower case.
pub fn own_name(table: &NamedTable) -> String {
    match &table.relation {
        Relation::Table { name, .. } => fold(name).into_owned(),
        Relation::Location(path) => match path.strip_prefix('@').and_then(|path| path.split('/').next()) {
            Some(stage) => format!("@{}", fold(stage.rsplit('.').next().unwrap_or(stage).trim_matches('"'))),
            None => String::new(),
        },
    }
}

/// Whether a temporary table lies in a schema, and is found by a name that has one.
pub fn has_temporary_schemas(dialect: Dialect) -> bool {
    matches!(dialect, Dialect::Snowflake | Dialect::Mysql | Dialect::Hive)
}

impl Schema {
    /// That of a name without one, if no path is searched.
    pub fn of(ran: &Ran, dialect: Dialect) -> Self {
        let name = ran.schema.clone().or_else(|| dialect_defaults(dialect).1.map(Sym::new));
        Self { catalog: ran.catalog.clone(), name }
    }

    fn key(&self, table: &str) -> String {
        let mut key = String::with_capacity(64);
        for part in [self.catalog.as_deref().unwrap_or(""), self.name.as_deref().unwrap_or(""), table] {
            key.push_str(part);
            key.push('\0');
        }
        key.make_ascii_lowercase();
        if key.is_ascii() { key } else { fold(&key).into_owned() }
    }

    fn asset(&self, table: &str) -> Option<AssetName> {
        AssetName::new(self.catalog.as_deref().unwrap_or("default"), self.name.as_deref()?, table).ok()
    }
}

/// The schema that PostgreSQL's `"$user"` stands for, if the path has that entry.
fn user_schema(ran: &Ran, dialect: Dialect) -> Option<Schema> {
    let has_entry = match &ran.path {
        Some(path) => path.iter().any(|entry| entry.as_str() == "$user"),
        None => ran.schema.is_none(),
    };
    let applies = has_entry && matches!(dialect, Dialect::Postgres | Dialect::Redshift);
    ran.role
        .as_ref()
        .or(ran.user.as_ref())
        .filter(|_| applies)
        .map(|user| Schema { catalog: ran.catalog.clone(), name: Some(user.clone()) })
}

/// Snowflake searches its path only for what a query reads, and in a view only the view's schema.
fn snowflake_candidates(ran: &Ran, shape: &Shape, table: &NamedTable, current: Schema) -> Vec<Schema> {
    if table.is_target {
        return vec![current];
    }
    let is_view = |table: &&NamedTable| {
        table.made.is_some_and(|made| matches!(made.kind, Some(AssetKind::View | AssetKind::MaterializedView)))
    };
    if let Some(Relation::Table { catalog, schema, .. }) = shape.tables.iter().find(is_view).map(|view| &view.relation)
    {
        return vec![Schema { catalog: catalog.clone().or(current.catalog), name: schema.clone().or(current.name) }];
    }
    let beside = |name: &str| Schema { catalog: ran.catalog.clone(), name: Some(Sym::new(name)) };
    let Some(path) = ran.path.as_ref().filter(|path| !path.is_empty()) else { return vec![current, beside("PUBLIC")] };
    let schema = |entry: &Sym| match entry.split_once('.') {
        Some((catalog, name)) => Schema { catalog: Some(Sym::new(catalog)), name: Some(Sym::new(name)) },
        None if entry.eq_ignore_ascii_case("$current") => current.clone(),
        None if entry.eq_ignore_ascii_case("$public") => beside("PUBLIC"),
        None => beside(entry),
    };
    path.iter().map(schema).collect()
}

impl Catalog {
    /// `log` holds the statements that count, oldest first.
    pub fn resolve(&mut self, log: &[Ran], emitter: &mut Emitter<'_>) -> anyhow::Result<Resolved> {
        self.ask_for_user_schemas(log, emitter)?;
        self.ask_for_tables(log, emitter)?;
        let tables = vec![Table::default()];
        let resolved = Resolved { tables, ids: Vec::new(), starts: vec![0], idle: FxHashSet::default() };
        let (lasting, temporary) = Default::default();
        let mut replay = Replay { catalog: self, log, resolved, lasting, temporary };
        for (at, ran) in (0..).zip(log) {
            replay.statement(at, ran, emitter);
        }
        Ok(replay.finish())
    }

    /// The schemas that a name may be in, in the order of the search. A new table goes in the first.
    fn candidates(&self, ran: &Ran, shape: &Shape, table: &NamedTable) -> Vec<Schema> {
        let Relation::Table { catalog, schema, .. } = &table.relation else { return Vec::new() };
        let catalog = catalog.clone().or_else(|| ran.catalog.clone());
        if schema.is_some() {
            return vec![Schema { catalog, name: schema.clone() }];
        }
        let current = Schema { catalog, ..Schema::of(ran, shape.dialect) };
        if shape.dialect == Dialect::Snowflake {
            return snowflake_candidates(ran, shape, table, current);
        }
        let own = user_schema(ran, shape.dialect).filter(|own| self.user_schemas.get(&own.key("")) == Some(&true));
        let Some(path) = &ran.path else { return own.into_iter().chain([current]).collect() };
        let schema = |entry: &Sym| match entry.as_str() {
            "$user" => own.clone(),
            name => is_schema_name(name).then(|| Schema { catalog: ran.catalog.clone(), name: Some(entry.clone()) }),
        };
        let schemas: Vec<_> = path.iter().filter_map(schema).collect();
        if schemas.is_empty() { vec![current] } else { schemas }
    }

    fn ask_for_user_schemas(&mut self, log: &[Ran], emitter: &mut Emitter<'_>) -> anyhow::Result<()> {
        let mut seen = FxHashSet::default();
        for (ran, shape) in log.iter().filter_map(|ran| Some((ran, ran.shape()?))) {
            let own =
                user_schema(ran, shape.dialect).filter(|own| seen.insert((own.catalog.clone(), own.name.clone())));
            let Some(own) = own.filter(|own| !self.user_schemas.contains_key(&own.key(""))) else { continue };
            let exists = match own.asset("*") {
                Some(pattern) => emitter.has_assets(pattern.as_str())?,
                None => false,
            };
            self.user_schemas.insert(own.key(""), exists);
        }
        Ok(())
    }

    /// Only the names that could be in several schemas matter.
    fn ask_for_tables(&mut self, log: &[Ran], emitter: &mut Emitter<'_>) -> anyhow::Result<()> {
        let mut keys = Vec::new();
        let mut names = Vec::new();
        let mut seen = FxHashSet::default();
        let mut removed = FxHashSet::default();
        let mut new = Vec::new();
        for (ran, shape) in log.iter().filter_map(|ran| Some((ran, ran.shape()?))) {
            let user = ran.role.as_ref().or(ran.user.as_ref()).filter(|_| shape.dialect != Dialect::Snowflake);
            if !seen.insert((shape.key, &ran.catalog, &ran.schema, &ran.path, user)) {
                continue;
            }
            for table in shape.tables.iter().filter(|table| !table.is_temporary) {
                let name = own_name(table);
                let candidates = self.candidates(ran, shape, table);
                if let Some(made) = table.made {
                    let is_new = !(shape.may_replace || made.if_not_exists || removed.contains(&name));
                    new.extend(candidates.first().filter(|_| is_new).map(|schema| schema.key(&name)));
                    continue;
                }
                for schema in candidates.iter().filter(|_| candidates.len() > 1) {
                    let key = schema.key(&name);
                    if let Some(asset) = schema.asset(&name).filter(|_| !self.known.contains_key(&key)) {
                        self.known.insert(key.clone(), Presence::Unknown);
                        keys.push(key);
                        names.push(asset);
                    }
                }
                removed.extend(table.is_dropped.then_some(name));
            }
        }
        self.known.extend(keys.into_iter().zip(emitter.find_tables(&names)?));
        // The graph may be newer than the log. A table was not there before its CREATE.
        for key in new {
            self.known.entry(key).and_modify(|presence| *presence = Presence::DroppedAt(Timestamp::NEVER));
        }
        Ok(())
    }
}

struct Replay<'a> {
    catalog: &'a mut Catalog,
    log: &'a [Ran],
    resolved: Resolved,
    /// The newest table of each name.
    lasting: FxHashMap<String, TableId>,
    /// By session and generation.
    temporary: FxHashMap<(u64, u32), FxHashMap<String, TableId>>,
}

impl Replay<'_> {
    fn table(&mut self, id: TableId) -> &mut Table {
        &mut self.resolved.tables[id as usize]
    }

    fn statement(&mut self, at: u32, ran: &Ran, emitter: &mut Emitter<'_>) {
        let first = self.resolved.ids.len();
        if let Some(shape) = ran.shape() {
            if let Some(Command::CreateSchema(name)) = &shape.command {
                let schema = Schema { catalog: ran.catalog.clone(), name: Some(name.clone()) };
                self.catalog.user_schemas.insert(schema.key(""), true);
            }
            for table in &shape.tables {
                let id = match table.made {
                    Some(made) => self.make(
                        at,
                        shape,
                        table,
                        made.from.and_then(|from| self.resolved.ids.get(first + from).copied()),
                    ),
                    None => self.find(ran, shape, table, emitter),
                };
                self.resolved.ids.push(id);
                self.note_use(at, shape, table, id);
            }
        }
        self.resolved.starts.push(self.resolved.ids.len() as u32);
    }

    fn note_use(&mut self, at: u32, shape: &Shape, named: &NamedTable, id: TableId) {
        let log = self.log;
        let table = self.table(id);
        let is_other_session = table.made.is_some_and(|made| log[made as usize].session != log[at as usize].session);
        table.last_named = at;
        table.is_shared |= is_other_session;
        table.is_used |= named.is_read && !named.is_target && (is_other_session || !shape.only_reads);
        table.is_moved |= named.is_moved;
        table.is_swapped |= named.is_moved && !named.is_dropped;
        if named.is_dropped {
            table.gone.get_or_insert(at);
        } else if named.is_restored {
            table.gone = None;
        }
    }

    fn temporary_key(shape: &Shape, table: &NamedTable, schema: Option<&Schema>) -> Option<String> {
        const SESSION_SCHEMAS: [&str; 4] = ["pg_temp", "_session", "session", "global_temp"];
        match (&table.relation, schema) {
            (Relation::Table { .. }, Some(schema)) if has_temporary_schemas(shape.dialect) => {
                Some(schema.key(&own_name(table)))
            }
            (Relation::Table { schema: Some(schema), .. }, _) if !SESSION_SCHEMAS.contains(&&*fold(schema)) => None,
            _ => Some(own_name(table)),
        }
    }

    fn find_temporary(&self, ran: &Ran, shape: &Shape, table: &NamedTable, schema: Option<&Schema>) -> Option<TableId> {
        let tables = self.temporary.get(&(ran.session, ran.generation))?;
        let id = *tables.get(&Self::temporary_key(shape, table, schema)?)?;
        let found = self.resolved.table(id);
        (found.gone.is_none() && found.transaction.is_none_or(|own| own == ran.transaction)).then_some(id)
    }

    fn presence(&self, key: &str, at: Timestamp) -> Option<bool> {
        match self.lasting.get(key).map(|id| self.resolved.table(*id)).filter(|table| !table.is_guess) {
            Some(table) => Some(table.gone.is_none()),
            None => match self.catalog.known.get(key)? {
                Presence::Unknown => None,
                Presence::Present => Some(true),
                Presence::DroppedAt(dropped_at) => Some(at <= *dropped_at),
            },
        }
    }

    fn find(&mut self, ran: &Ran, shape: &Shape, table: &NamedTable, emitter: &mut Emitter<'_>) -> TableId {
        let mut candidates = self.catalog.candidates(ran, shape, table);
        if let Some(id) = self.find_temporary(ran, shape, table, candidates.first()) {
            return id;
        }
        if candidates.is_empty() {
            return FILE;
        }
        let name = own_name(table);
        let (place, is_guess) = self.search(ran, shape.dialect, &candidates, &name);
        let schema = candidates.swap_remove(place);
        let key = schema.key(&name);
        let is_there = |id: &TableId| self.resolved.table(*id).gone.is_none() || table.is_dropped || table.is_restored;
        if let Some(id) = self.lasting.get(&key).copied().filter(is_there) {
            self.table(id).is_guess &= is_guess;
            return id;
        }
        if is_guess && ran.path.is_some() && !table.is_dropped && !is_postgres_catalog(&name) {
            let path: Vec<_> = ran.path.iter().flat_map(|path| path.iter()).map(Sym::as_str).collect();
            emitter.warn(UNKNOWN_SCHEMA, format!("{} is not known in any of {}", quoted(&name), path.join(", ")));
        }
        // A DROP in a branch, or an ALTER TABLE IF EXISTS, does not show that the table is there.
        let is_shown = table.is_read || table.is_filled || table.is_emptied || table.is_dropped || table.is_restored;
        let is_guess = is_guess || !is_shown;
        if is_guess && self.lasting.contains_key(&key) {
            self.catalog.known.insert(key.clone(), Presence::DroppedAt(Timestamp::NEVER));
        }
        self.add(key, Table { schema, name, is_guess, is_temporary: table.is_temporary, ..Table::default() })
    }

    /// The place of the first schema that is known to hold the table, and whether that is only assumed.
    fn search(&self, ran: &Ran, dialect: Dialect, candidates: &[Schema], name: &str) -> (usize, bool) {
        if candidates.len() == 1 {
            return (0, false);
        }
        let mut possible = Vec::new();
        for (place, schema) in candidates.iter().enumerate() {
            match self.presence(&schema.key(name), ran.at) {
                Some(true) => return (place, false),
                Some(false) => {}
                None => possible.push(place),
            }
        }
        let own = user_schema(ran, dialect);
        let likeliest = possible.iter().find(|place| Some(&candidates[**place]) != own.as_ref()).or(possible.first());
        // Snowflake's PUBLIC is seldom meant, so it takes a table that is known there.
        let is_current = dialect == Dialect::Snowflake && ran.path.is_none();
        (likeliest.copied().filter(|_| !is_current).unwrap_or(0), possible.len() != 1 || is_current)
    }

    fn make(&mut self, at: u32, shape: &Shape, table: &NamedTable, from: Option<TableId>) -> TableId {
        let log = self.log;
        let ran = &log[at as usize];
        let source = from.map(|from| self.resolved.table(from));
        let is_temporary = table.is_temporary || source.is_some_and(|source| source.is_temporary);
        let beside =
            source.filter(|_| table.made.is_some_and(|made| made.keeps_schema)).map(|source| source.schema.clone());
        let schema = beside.or_else(|| self.catalog.candidates(ran, shape, table).into_iter().next());
        let name = own_name(table);
        let key = match &schema {
            _ if is_temporary => Self::temporary_key(shape, table, schema.as_ref()).unwrap_or_else(|| name.clone()),
            Some(schema) => schema.key(&name),
            None => return FILE,
        };
        let existing = match is_temporary {
            true => self.find_temporary(ran, shape, table, schema.as_ref()),
            false => self.lasting.get(&key).copied().filter(|id| self.resolved.table(*id).gone.is_none()),
        };
        let may_stay = table.made.is_some_and(|made| made.if_not_exists || !made.is_certain);
        if let Some(id) = existing {
            if may_stay && !self.table(id).is_guess {
                if shape.is_ddl && table.is_filled {
                    self.resolved.idle.insert(at);
                }
                return id;
            }
            self.table(id).gone = Some(at);
        }
        let transaction = shape.drops_on_commit.then_some(ran.transaction);
        let schema = schema.unwrap_or_default();
        let new = Table {
            schema,
            name,
            is_temporary,
            made: Some(at),
            moved_from: from,
            may_be_older: may_stay,
            transaction,
            ..Table::default()
        };
        if !is_temporary {
            return self.add(key, new);
        }
        let id = self.resolved.tables.len() as TableId;
        self.resolved.tables.push(new);
        self.temporary.entry((ran.session, ran.generation)).or_default().insert(key, id);
        id
    }

    fn add(&mut self, key: String, table: Table) -> TableId {
        let id = self.resolved.tables.len() as TableId;
        self.resolved.tables.push(table);
        if let Some(earlier) = self.lasting.insert(key, id) {
            self.table(earlier).next = Some(id);
        }
        id
    }

    fn is_passing(&self, table: &Table) -> bool {
        if table.is_temporary || is_dbt_scratch(&table.name) {
            return true;
        }
        let time = |at: u32| self.log[at as usize].at;
        let Some(made) = table.made.map(time) else { return false };
        // A table that is renamed brings its past with it, which matters unless it is only set aside to be dropped.
        if table.moved_from.is_some_and(|from| !self.resolved.table(from).is_passing) {
            return table.gone.is_some() && !table.is_used && !table.is_moved;
        }
        let Some(gone) = table.gone.map(time) else {
            let last = time(table.last_named);
            let is_over = last <= made.plus(RUN) && self.log.last().is_some_and(|end| last.plus(IDLE) <= end.at);
            return is_over && table.is_used && is_scratch(&table.name);
        };
        if table.is_moved && table.may_be_older {
            return false;
        }
        let is_brief = gone <= made.plus(RUN);
        let is_name_in_use = self.presence(&table.schema.key(&table.name), Timestamp::NEVER) == Some(true);
        let next = table.next.map(|next| self.resolved.table(next)).filter(|_| is_name_in_use);
        // A table that another is renamed in place of is no build.
        let is_build = table.is_swapped || (table.is_moved && next.is_none_or(|next| next.moved_from.is_none()));
        if is_brief && is_build && !table.is_used && table.moved_from.is_none() {
            return true;
        }
        // One that is there for most of the time is dropped only to be built again.
        let life = Duration::from_micros(gone.micros().saturating_sub(made.micros()));
        let is_rebuilt = next
            .is_some_and(|next| next.moved_from.is_some() || next.made.is_some_and(|at| time(at) <= gone.plus(life)));
        !is_rebuilt && (!table.is_shared || (is_brief && numbered_form(&table.name).is_some()))
    }

    fn finish(mut self) -> Resolved {
        for id in 0..self.resolved.tables.len() {
            self.resolved.tables[id].is_passing = self.is_passing(&self.resolved.tables[id]);
        }
        let known = &mut self.catalog.known;
        if known.len() > MAX_REMEMBERED {
            known.clear();
        }
        for (key, id) in self.lasting {
            let table = self.resolved.table(id);
            if !table.is_guess {
                known.insert(
                    key,
                    table.gone.map_or(Presence::Present, |at| Presence::DroppedAt(self.log[at as usize].at)),
                );
            }
        }
        self.resolved
    }
}
