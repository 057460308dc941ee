//! The SQL of a task: statements from several moments, written so that they mean the same under one set of defaults.

use std::borrow::Cow;
use std::rc::Rc;

use lineage_model::defaults::identifier;
use lineage_model::{Dialect, Sym, fold, numbered_form, same_without_case};
use lineage_sql::{self as sql, NormalizedQuery, Relation};
use rustc_hash::{FxHashMap, FxHashSet};

use super::catalog::{Resolved, Schema, Table, TableId, has_temporary_schemas, is_generated};
use super::shape::{Shape, Shapes, joined};
use super::window::Ran;

/// Writes statements for the defaults of one of them.
pub struct ScriptText<'a> {
    log: &'a [Ran],
    resolved: &'a Resolved,
    dialect: Dialect,
    defaults: Schema,
}

impl<'a> ScriptText<'a> {
    pub fn new(log: &'a [Ran], resolved: &'a Resolved, ran: &Ran, dialect: Dialect) -> Self {
        Self { log, resolved, dialect, defaults: Schema::of(ran, dialect) }
    }

    /// With the schema before each name that the defaults would place elsewhere.
    pub fn statement(&self, at: u32) -> Cow<'a, str> {
        let Some(shape) = self.log[at as usize].shape() else { return "".into() };
        let mut insertions = Vec::new();
        for (named, id) in shape.tables.iter().zip(self.resolved.ids(at)) {
            let Relation::Table { catalog, schema, .. } = &named.relation else { continue };
            if catalog.is_none() && !named.made.is_some_and(|made| made.keeps_schema) {
                let prefix = self.prefix(self.resolved.table(*id), schema.is_some());
                insertions
                    .extend(named.places.iter().filter(|_| !prefix.is_empty()).map(|place| (*place, prefix.clone())));
            }
        }
        if insertions.is_empty() {
            return shape.text.as_str().into();
        }
        insertions.sort();
        insertions.dedup_by_key(|(place, _)| *place);
        let mut text = String::new();
        let mut copied = 0;
        for (place, prefix) in insertions {
            text.extend([&shape.text[copied..place], &prefix]);
            copied = place;
        }
        (text + &shape.text[copied..]).into()
    }

    fn prefix(&self, table: &Table, has_schema: bool) -> String {
        if table.is_temporary && !has_temporary_schemas(self.dialect) {
            return String::new();
        }
        let differs = |own: &Option<Sym>, default: &Option<Sym>| {
            own.as_ref().is_some_and(|own| default.as_ref().is_none_or(|default| !same_without_case(own, default)))
        };
        let needs_catalog = differs(&table.schema.catalog, &self.defaults.catalog);
        let needs_schema = !has_schema && (needs_catalog || differs(&table.schema.name, &self.defaults.name));
        let catalog = table.schema.catalog.iter().filter(|_| needs_catalog);
        let parts = catalog.chain(table.schema.name.iter().filter(|_| needs_schema));
        parts.map(|part| identifier(part, self.dialect) + ".").collect()
    }

    /// `steps` are in order. Scripts that differ only in the names of their passing tables have one shape.
    pub fn script(&self, steps: &[u32], shapes: &mut Shapes) -> Rc<Shape> {
        let mut seen = FxHashSet::default();
        let ids: Vec<_> =
            steps.iter().flat_map(|at| self.resolved.ids(*at)).copied().filter(|id| seen.insert(*id)).collect();
        let mut statements: Vec<_> = steps.iter().map(|at| (*at, self.statement(*at))).collect();
        statements.extend(ids.iter().filter_map(|id| self.drop_statement(*id, steps)));
        statements.sort_by_key(|(at, _)| *at);
        let text = statements.into_iter().map(|(_, text)| text).collect::<Vec<_>>().join(";\n");

        let (passing, lasting): (Vec<_>, Vec<_>) =
            ids.iter().map(|id| self.resolved.table(*id)).partition(|table| table.is_passing);
        let mut taken: FxHashSet<_> = lasting.iter().map(|table| bare(&table.name).to_owned()).collect();
        let names: Vec<_> =
            passing.iter().map(|table| bare(&table.name)).filter(|name| taken.insert((*name).into())).collect();
        let by_order = names.iter().enumerate().map(|(place, name)| (*name, format!("passing_{place}"))).collect();
        let key = joined(&sql::normalized_queries(&with_names(&text, &by_order), self.dialect)).key;

        // The code would otherwise be new on each import.
        let mut steady = FxHashMap::default();
        for (place, name) in names.into_iter().enumerate().filter(|(_, name)| is_generated(name)) {
            let form = numbered_form(name).unwrap_or_default().replace('#', "n");
            steady.insert(name, if taken.insert(form.clone()) { form } else { format!("{form}{}", place + 1) });
        }
        let Schema { catalog, name: schema } = &self.defaults;
        let options = sql::Options { dialect: self.dialect, catalog: catalog.as_deref(), schema: schema.as_deref() };
        shapes.of_script(NormalizedQuery { text: with_names(&text, &steady), key }, options)
    }

    /// Where a passing table goes, if no step shows that. A temporary one needs no DROP at the end.
    fn drop_statement(&self, id: TableId, steps: &[u32]) -> Option<(u32, Cow<'a, str>)> {
        let table = self.resolved.table(id);
        let is_step = |at: u32| steps.binary_search(&at).is_ok();
        let gone = table.gone.unwrap_or(u32::MAX);
        let is_needed = table.is_passing
            && table.made.is_some_and(is_step)
            && !is_step(gone)
            && !table.name.starts_with('@')
            && (!table.is_temporary || steps.last().is_some_and(|last| gone < *last));
        let name = || format!("{}{}", self.prefix(table, false), identifier(&table.name, self.dialect));
        is_needed.then(|| (gone, format!("DROP TABLE {}", name()).into()))
    }
}

/// Without the mark of a stage or of a temporary table.
pub fn bare(name: &str) -> &str {
    name.trim_start_matches(['@', '#'])
}

/// Replaces whole words, whatever their case.
pub fn with_names(text: &str, names: &FxHashMap<&str, String>) -> String {
    let has_hyphens = names.keys().any(|name| name.contains('-'));
    let ends_word = |c: char| !(c.is_alphanumeric() || c == '_' || c == '$' || (c == '-' && has_hyphens));
    let mut changed = String::with_capacity(text.len());
    for piece in text.split_inclusive(ends_word) {
        let word = piece.trim_end_matches(ends_word);
        changed.push_str(names.get(&*fold(word)).map_or(word, String::as_str));
        changed.push_str(&piece[word.len()..]);
    }
    changed
}
