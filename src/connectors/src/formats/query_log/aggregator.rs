//! Adds up what the sessions did: one task for each distinct write, and counts of reads.

use std::collections::BTreeMap;
use std::fmt;

use lineage_model::dbt::is_empty_run;
use lineage_model::defaults::dialect_defaults;
use lineage_model::{AssetName, Dialect, Naming, Reads, RunState, Sym, Timestamp, datasets, fold};
use lineage_sql::Relation;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::shape::Shape;
use super::window::Ran;
use crate::items::{self, Asset, Entry, Run, Sql, Task, Time, Usage};

const DAY: u64 = 86_400_000_000;

/// The last time that a task ran, or that a table was dropped.
struct Write {
    at: Timestamp,
    entry: Entry,
}

/// One user's reads of one asset: by column, or None for the whole, and by day; a column's by week.
#[derive(Default)]
struct Counts {
    first_place: String,
    statements: usize,
    spans: BTreeMap<(Option<Sym>, u64), Reads>,
}

/// A relation with the dialect and the defaults that complete its name.
type InContext = (Relation, Dialect, Option<Sym>, Option<Sym>);

#[derive(Default)]
pub struct QueryAggregator {
    pub files: Vec<String>,
    origin: String,
    project: Option<String>,
    writes: FxHashMap<String, Write>,
    reads: FxHashMap<(AssetName, Option<Sym>), Counts>,
    names: FxHashMap<InContext, Option<AssetName>>,
    /// One spelling for each name, by its lower case.
    spellings: FxHashMap<String, AssetName>,
    /// Some name was completed with `default`.
    pub has_guessed: bool,
}

impl QueryAggregator {
    pub fn new(origin: &str, project: Option<&str>) -> Self {
        Self { origin: origin.into(), project: project.map(String::from), ..Self::default() }
    }

    /// Most places are never shown, so it is written out only when it is.
    pub fn place(&self, file: u16, line: u32) -> impl fmt::Display {
        fmt::from_fn(move |f| write!(f, "{}:{line}", self.files[usize::from(file)]))
    }

    /// None for what the graph leaves out.
    fn name(&mut self, relation: &Relation, dialect: Dialect, ran: &Ran) -> Option<AssetName> {
        let name = self
            .names
            .entry((relation.clone(), dialect, ran.catalog.clone(), ran.schema.clone()))
            .or_insert_with(|| {
                let Relation::Table { catalog, schema, name } = relation else {
                    return datasets::location(&relation.to_string()).ok().map(|found| found.name);
                };
                // PostgreSQL looks in its own catalog first.
                if matches!(dialect, Dialect::Postgres | Dialect::Redshift)
                    && schema.is_none()
                    && fold(name).starts_with("pg_")
                {
                    return None;
                }
                let (usual_catalog, usual_schema) = dialect_defaults(dialect);
                let catalog = catalog.as_deref().or(ran.catalog.as_deref()).or(usual_catalog);
                let schema = schema.as_deref().or(ran.schema.as_deref()).or(usual_schema);
                let name = AssetName::new(catalog.unwrap_or("default"), schema.unwrap_or("default"), name).ok();
                let name = name.filter(|name| !Naming::default().leaves_out(name))?;
                self.has_guessed |= catalog.is_none() || schema.is_none();
                Some(self.spellings.entry(fold(name.as_str()).into_owned()).or_insert(name).clone())
            });
        name.clone()
    }

    /// False if it reads nothing that counts.
    pub fn read(&mut self, ran: &Ran, shape: &Shape) -> bool {
        let mut is_counted = false;
        for (table, columns) in &shape.reads {
            let Some(name) = self.name(table, shape.dialect, ran) else { continue };
            let place = || format!("{}:{}", self.files[usize::from(ran.file)], ran.line);
            let counts = self
                .reads
                .entry((name, ran.user.clone()))
                .or_insert_with(|| Counts { first_place: place(), ..Counts::default() });
            counts.statements += usize::from(!std::mem::replace(&mut is_counted, true));
            let day = ran.at.micros() / DAY;
            let reads = Reads { first: ran.at, last: ran.at, count: ran.calls.into() };
            for key in columns.iter().map(|column| (Some(column.clone()), day / 7)).chain([(None, day)]) {
                counts.spans.entry(key).or_default().add(&reads);
            }
        }
        is_counted
    }

    /// False if it changes nothing that counts.
    pub fn write(&mut self, ran: &Ran, shape: &Shape, statements: usize) -> bool {
        let at = ran.at.known().map(Time);
        if let Some(output) = shape.writes.iter().find_map(|table| self.name(table, shape.dialect, ran)) {
            let task = self.task(ran, shape, &output);
            // A dbt node has one name in all its environments, which the server tells apart by what they write.
            let mut key = task.name.clone();
            for table in shape.writes.iter().filter(|_| ran.node.is_some()) {
                key.extend(self.name(table, shape.dialect, ran).map(|name| format!(" {}", fold(name.as_str()))));
            }
            self.keep(key, ran, statements, || {
                let catalog = ran.catalog.as_deref().map(String::from);
                let schema = ran.schema.as_deref().map(String::from);
                let sql =
                    Sql { text: shape.text.clone(), dialect: Some(shape.dialect), catalog, schema, ..Sql::default() };
                Task { sql: Some(sql), author: ran.user.as_deref().map(String::from), at, ..task }.into()
            });
            return true;
        }
        let dropped: Vec<_> = shape.drops.iter().filter_map(|table| self.name(table, shape.dialect, ran)).collect();
        for (place, name) in dropped.iter().enumerate() {
            let statements = if place == 0 { statements } else { 0 };
            self.keep(name.to_string(), ran, statements, || {
                Asset { dropped: Some(true), at, ..Asset::named(name) }.into()
            });
        }
        !dropped.is_empty()
    }

    /// A dbt node's statements are its own task. Any other is named by what it writes and by its shape.
    fn task(&self, ran: &Ran, shape: &Shape, output: &AssetName) -> Task {
        if let Some(node) = &ran.node {
            let project = self.project.as_deref().or(node.split('.').nth(1)).unwrap_or_default();
            return Task::named(&format!("dbt:{project}"), node);
        }
        let defaults =
            format!("{}.{}", ran.catalog.as_deref().unwrap_or_default(), ran.schema.as_deref().unwrap_or_default());
        let hash = xxh3_64_with_seed(fold(&defaults).as_bytes(), shape.key) >> 16;
        Task::named(
            &self.origin,
            format!("{}#{hash:012x}", fold(output.as_str()).chars().take(900).collect::<String>()),
        )
    }

    fn keep(&mut self, key: String, ran: &Ran, statements: usize, item: impl FnOnce() -> items::Item) {
        let place = self.place(ran.file, ran.line).to_string();
        match self.writes.get_mut(&key) {
            Some(known) if known.at >= ran.at => known.entry.records += statements,
            known => {
                let records = statements + known.map_or(0, |known| known.entry.records);
                self.writes.insert(key, Write { at: ran.at, entry: Entry { place, item: item(), records } });
            }
        }
    }

    /// Oldest first, so that each is analysed knowing the tables made before it. A task comes with its last run.
    pub fn take_writes(&mut self) -> impl Iterator<Item = Entry> + use<> {
        self.names.clear();
        let mut writes: Vec<_> = std::mem::take(&mut self.writes).into_iter().collect();
        writes.sort_by(|a, b| (a.1.at, &a.0).cmp(&(b.1.at, &b.0)));
        writes.into_iter().flat_map(|(_, Write { at, entry })| {
            let run = match &entry.item {
                items::Item::Task(task) if task.at.is_some() && !is_empty_build(task) => Some(Run {
                    task: task.reference(),
                    run_id: at.to_string(),
                    state: RunState::Succeeded,
                    at: task.at,
                    error: None,
                }),
                _ => None,
            };
            let run = run.map(|run| Entry { place: entry.place.clone(), item: run.into(), records: 0 });
            std::iter::once(entry).chain(run)
        })
    }

    pub fn into_usage(self) -> impl Iterator<Item = Entry> {
        let mut reads: Vec<_> = self.reads.into_iter().collect();
        reads.sort_by(|a, b| a.0.cmp(&b.0));
        reads.into_iter().map(|((asset, user), counts)| {
            let reads = counts.spans.into_iter().map(|((column, _), reads)| items::Reads {
                column: column.map(|column| column.to_string()),
                count: reads.count.try_into().unwrap_or(u32::MAX),
                first_at: reads.first.known().map(Time),
                last_at: reads.last.known().map(Time),
            });
            let usage =
                Usage { asset: asset.to_string(), user: user.map(|user| user.to_string()), reads: reads.collect() };
            Entry { place: counts.first_place, item: usage.into(), records: counts.statements }
        })
    }
}

/// `dbt run --empty` shows a model's lineage, but loads nothing.
fn is_empty_build(task: &Task) -> bool {
    lineage_model::project_of(&task.namespace).is_some() && task.sql.as_ref().is_some_and(|sql| is_empty_run(&sql.text))
}
