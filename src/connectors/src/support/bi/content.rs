//! All that one import finds, and its items.

use std::collections::{BTreeMap, BTreeSet};

use lineage_model::datasets::has_two_levels;
use lineage_model::{AssetKind, AssetName, Sym, TableName, TaskKind, fold, quoted, usual_catalog, whole_of};
use rustc_hash::FxHashMap;

use super::{Field, Node, Place, Query, Table};
use crate::items::{Asset, Task};
use crate::runner::{Cause, Emitter};

const CIRCULAR: Cause =
    Cause { what: "queries read each other in a circle", fix: "correct them, since none can be run" };

/// Gives a second bearer of a name `name (2)`. Case does not count.
#[derive(Default)]
pub struct UniqueNames(FxHashMap<String, usize>);

impl UniqueNames {
    pub fn claim(&mut self, name: &str) -> String {
        self.claim_in("", name)
    }

    fn claim_in(&mut self, scope: &str, name: &str) -> String {
        let mut candidate = name.to_owned();
        loop {
            let bearers = self.0.entry(format!("{scope}\0{}", fold(&candidate))).or_default();
            *bearers += 1;
            if *bearers == 1 {
                return candidate;
            }
            candidate = format!("{candidate} ({bearers})");
        }
    }
}

/// People's text as a part of a name, which the server must not take for a placeholder.
fn as_part(text: &str) -> String {
    const MAX_LENGTH: usize = 400;
    let words: Vec<_> = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|it| !it.is_empty()).collect();
    let mut part: String = words.join(" ").chars().take(MAX_LENGTH).collect();
    for (mark, harmless) in [("${", "$ {"), ("{{", "{ {"), ("{{", "{ {"), (".$", ". $")] {
        part = part.replace(mark, harmless);
    }
    if part.is_empty() || part.starts_with('$') { format!("_{part}") } else { part }
}

pub struct Content {
    /// The catalog of its assets, and their platform.
    tool: &'static str,
    names: UniqueNames,
    pub nodes: Vec<Node>,
    pub queries: Vec<Query>,
}

/// A server, and a database on it by its catalog and, in a system that has none, its schema.
type Database = (Sym, Sym, Option<Sym>);

fn database_of(table: &Table) -> Option<Database> {
    let catalog = table.name.catalog.clone()?;
    let is_shared = has_two_levels(&catalog) || usual_catalog(&catalog) != &*catalog;
    Some((table.server.clone()?, catalog, table.name.schema.clone().filter(|_| is_shared)))
}

impl Content {
    pub fn new(tool: &'static str) -> Self {
        Self { tool, names: UniqueNames::default(), nodes: Vec::new(), queries: Vec::new() }
    }

    /// The name of something that another import may define.
    pub fn name(&self, schema: &str, object: &str) -> AssetName {
        let named = |object: &str| AssetName::new(self.tool, &as_part(schema), object).expect("the parts are valid");
        let object = as_part(object);
        let name = named(&object);
        // `Sales_20250101` is no shard.
        if whole_of(&name).is_some() { named(&format!("{object} (1)")) } else { name }
    }

    /// A name that nothing else in this import has.
    pub fn new_name(&mut self, schema: &str, object: &str) -> AssetName {
        let object = self.names.claim_in(&fold(&as_part(schema)), &as_part(object));
        self.name(schema, &object)
    }

    /// Adds a query, and gives the table by which it is read.
    pub fn add_query(&mut self, mut query: Query) -> Table {
        let table = query.table();
        let name = query.name.clone();
        let parts = name.parts();
        let branches =
            query.take_branches(|number| self.name(&parts.schema, &format!("{} (branch {number})", parts.object)));
        self.queries.extend(branches);
        self.queries.push(query);
        table
    }

    /// Assets come first, so that each task finds the columns that it reads.
    pub fn emit(mut self, emitter: &mut Emitter<'_>) -> anyhow::Result<()> {
        super::cycles::mark(&mut self.nodes);
        for query in super::cycles::of_queries(&self.queries) {
            emitter.warn(CIRCULAR, format!("{}: {} is made from itself", query.place, quoted(&query.title)));
        }
        let stars = self.through_stars();
        let catalogs = self.name_catalogs(&stars, emitter)?;
        let name_of = |table: &Table| match database_of(table).and_then(|database| catalogs.get(&database)) {
            Some(catalog) => TableName { catalog: Some(catalog.clone()), ..table.name.clone() },
            None => table.name.clone(),
        };
        for node in &self.nodes {
            emitter.add(&node.place, 0, node.asset(self.tool));
        }
        for query in &self.queries {
            let described = Node::new(query.name.clone(), AssetKind::View, &query.title, Place::default());
            emitter.add(
                &query.place,
                0,
                Asset { columns: None, columns_complete: false, ..described.asset(self.tool) },
            );
            let renamed = query.some_table().and_then(|table| catalogs.get(&database_of(&table)?));
            let catalog = renamed.map(ToString::to_string).or_else(|| query.connection.catalog.clone());
            for (position, sql) in query.scripts(catalog).enumerate() {
                let suffix = if position == 0 { String::new() } else { format!(" (branch {})", position + 1) };
                let task = Task { sql: Some(sql), ..task(&query.name, &suffix, &query.place, emitter) };
                emitter.add(&query.place, usize::from(position == 0), task);
            }
        }
        let of_stars = stars.iter().map(|node| (node, " (*)", 0));
        for (node, suffix, records) in of_stars.chain(self.nodes.iter().map(|node| (node, "", 1))) {
            let task = Task {
                formulas: Some(node.formulas(&name_of)),
                file: Some(node.place.file.to_string()),
                ..task(&node.name, suffix, &node.place, emitter)
            };
            emitter.add(&node.place, records, task);
        }
        Ok(())
    }

    /// For each query, the columns that others read and that only its `*` can give.
    fn through_stars(&self) -> Vec<Node> {
        let places: FxHashMap<_, _> =
            self.queries.iter().zip(0..).map(|(it, place)| (it.table().name, place)).collect();
        let columns_read = |node: &Node| {
            let reads = node.reads().filter_map(|read| Some((&read.tables, read.column.as_ref()?)));
            let reads =
                reads.flat_map(|(tables, column)| tables.first().filter(|_| tables.len() == 1).zip(Some(column)));
            reads.filter_map(|(table, column)| Some((*places.get(&table.name)?, column.clone()))).collect::<Vec<_>>()
        };
        let in_sql = self.queries.iter().flat_map(Query::uses);
        let in_sql = in_sql.filter_map(|(table, column)| Some((*places.get(&table)?, column)));
        let mut open: Vec<(usize, Sym)> = self.nodes.iter().flat_map(columns_read).chain(in_sql).collect();
        let mut seen = BTreeSet::new();
        let mut fields = BTreeMap::<usize, BTreeMap<Sym, Field>>::new();
        while let Some((place, column)) = open.pop() {
            if !seen.insert((place, fold(&column).into_owned())) {
                continue;
            }
            let trace = self.queries[place].through_star(&column);
            let certain = trace.reads.iter().filter(|read| read.tables.len() == 1);
            open.extend(certain.filter_map(|read| Some((*places.get(&read.tables[0].name)?, column.clone()))));
            if !trace.is_empty() {
                fields.entry(place).or_default().insert(column.clone(), Field::new(&*column, trace));
            }
        }
        let node = |(place, fields): (usize, BTreeMap<Sym, Field>)| {
            let Query { name, title, place, .. } = &self.queries[place];
            Node {
                fields: fields.into_values().collect(),
                ..Node::new(name.clone(), AssetKind::View, title, place.clone())
            }
        };
        fields.into_iter().map(node).collect()
    }

    /// Keeps servers apart, by asking once for each database what the graph calls it.
    fn name_catalogs(&self, stars: &[Node], emitter: &mut Emitter<'_>) -> anyhow::Result<BTreeMap<Database, Sym>> {
        let of_queries: Vec<_> = self.queries.iter().filter_map(Query::some_table).collect();
        let of_nodes = self.nodes.iter().chain(stars).flat_map(Node::reads).flat_map(|read| &read.tables);
        let mut catalogs = BTreeMap::new();
        for table in of_nodes.chain(&of_queries) {
            if let Some(database) = database_of(table).filter(|database| !catalogs.contains_key(database))
                && let Some(name) = table.name.complete()
            {
                let catalog = emitter.catalog_on(&database.0, &name)?;
                catalogs.insert(database, Sym::new(&catalog));
            }
        }
        Ok(catalogs)
    }
}

fn task(output: &AssetName, suffix: &str, place: &Place, emitter: &Emitter<'_>) -> Task {
    let parts = output.parts();
    Task {
        kind: Some(TaskKind::Bi),
        description: Some(format!("Defined in {}", place.file)),
        ..Task::named(emitter.origin(), format!("{}/{}{suffix}", parts.schema, parts.object))
    }
}
