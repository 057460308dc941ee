//! A semantic model's tables, fields and relationships, by name.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use lineage_model::{AssetName, Transform, fold, same_without_case};
use rustc_hash::FxHashMap;

use super::dax::Names;
use super::object::Object;
use super::tmdl::take_name;
use crate::support::bi::{Content, Table, Trace};

pub struct ModelTable<'a> {
    pub object: &'a Object,
    pub name: AssetName,
    /// Its columns and measures, by their names in lower case.
    members: FxHashMap<String, &'a Object>,
}

/// A table's place, and a column's name.
type End = (usize, String);

struct Relationship {
    /// Usually the side with many rows. Filters flow to it.
    from: End,
    to: End,
    filters_both_ways: bool,
}

#[derive(Default)]
pub struct Model<'a> {
    /// The schema of its assets.
    pub schema: String,
    pub tables: Vec<ModelTable<'a>>,
    places: FxHashMap<String, usize>,
    measures: FxHashMap<String, usize>,
    functions: FxHashMap<String, &'a str>,
    /// Only the active ones.
    relationships: Vec<Relationship>,
    /// For each table, the places of its relationships.
    related: FxHashMap<usize, Vec<usize>>,
    /// The date columns that Power BI's own hidden date tables belong to.
    dates: FxHashMap<String, End>,
}

fn is_hidden_date_table(name: &str) -> bool {
    name.starts_with("LocalDateTable_") || name.starts_with("DateTableTemplate_")
}

/// A table's name and a column's.
fn end_of(relationship: &Object, table: &'static str, column: &'static str) -> Option<(String, String)> {
    let column = relationship.get(column)?;
    if let Some(table) = relationship.get(table) {
        return Some((table.into(), column.into()));
    }
    let (table, rest) = take_name(column, &['.'])?;
    Some((table, take_name(rest.strip_prefix('.')?, &[])?.0))
}

impl<'a> Model<'a> {
    /// One whose files were not given. Its tables are known by the names that they would have.
    pub fn unknown(schema: &str) -> Self {
        Self { schema: schema.into(), ..Self::default() }
    }

    pub fn new(schema: &str, root: &'a Object, content: &mut Content) -> Self {
        let mut model = Self::unknown(schema);
        for object in root.all("table").filter(|table| !is_hidden_date_table(&table.name)) {
            let place = model.tables.len();
            let columns = object.all("column").filter(|column| column.get("type") != Some("rowNumber"));
            let members = columns.chain(object.all("measure")).map(|it| (fold(&it.name).into_owned(), it)).collect();
            model.places.insert(fold(&object.name).into_owned(), place);
            model.measures.extend(object.all("measure").map(|measure| (fold(&measure.name).into_owned(), place)));
            model.tables.push(ModelTable { object, name: content.new_name(schema, &object.name), members });
        }
        model.functions =
            root.all("function").filter_map(|it| Some((it.name.to_uppercase(), it.expression()?))).collect();
        for relationship in root.all("relationship").filter(|it| it.get("isActive") != Some("false")) {
            model.relate(relationship);
        }
        model
    }

    fn relate(&mut self, relationship: &Object) -> Option<()> {
        let (from_table, from_column) = end_of(relationship, "fromTable", "fromColumn")?;
        let (to_table, to_column) = end_of(relationship, "toTable", "toColumn")?;
        let from = (self.table(&from_table)?, from_column);
        if is_hidden_date_table(&to_table) {
            self.dates.insert(to_table, from);
            return None;
        }
        let to = (self.table(&to_table)?, to_column);
        for table in [from.0, to.0] {
            self.related.entry(table).or_default().push(self.relationships.len());
        }
        let filters_both_ways = relationship.get("crossFilteringBehavior") == Some("bothDirections");
        self.relationships.push(Relationship { from, to, filters_both_ways });
        Some(())
    }

    /// A column or a measure, whether or not the model has it.
    pub fn field(&self, table: &str, name: &str) -> Trace {
        let Some(place) = self.table(table) else {
            return self.measure(name).unwrap_or_else(|| self.missing(table, name));
        };
        let own = self.member(place, name).map(|name| Trace::column(&self.asset(place), name));
        // A visual calls the parts of a KPI `_Margin Goal` and so on.
        let of_kpi = || {
            [" Goal", " Status", " Trend"]
                .iter()
                .find_map(|part| self.measure(name.strip_prefix('_')?.strip_suffix(part)?))
        };
        own.or_else(|| self.measure(name)).or_else(of_kpi).unwrap_or_else(|| Trace::column(&self.asset(place), name))
    }

    /// The column of a hierarchy's level.
    pub fn level(&self, table: &str, hierarchy: &str, level: &str) -> Option<&str> {
        let named = |object: &'a Object, kind, name| object.all(kind).find(|it| same_without_case(&it.name, name));
        named(named(self.tables[self.table(table)?].object, "hierarchy", hierarchy)?, "level", level)?.get("column")
    }

    /// The tables that a filter on this one reaches, each with the relationship by which it does.
    pub fn filtered_by(&self, start: usize) -> FxHashMap<usize, Option<usize>> {
        let mut reached = FxHashMap::from_iter([(start, None)]);
        let mut queue = VecDeque::from([start]);
        while let Some(table) = queue.pop_front() {
            for &place in self.related.get(&table).into_iter().flatten() {
                let Relationship { from, to, filters_both_ways } = &self.relationships[place];
                let next = if to.0 == table { Some(from.0) } else { filters_both_ways.then_some(to.0) };
                if let Some(Entry::Vacant(entry)) = next.map(|next| reached.entry(next)) {
                    queue.push_back(*entry.key());
                    entry.insert(Some(place));
                }
            }
        }
        reached
    }

    /// The keys on the way to a table, given all that a filter reaches.
    pub fn keys_to(&self, reached: &FxHashMap<usize, Option<usize>>, mut table: usize) -> Trace {
        let mut keys = Trace::default();
        while let Some(Some(place)) = reached.get(&table) {
            let Relationship { from, to, .. } = &self.relationships[*place];
            for (own, column) in [from, to] {
                keys.add(Trace::column(&self.asset(*own), self.member(*own, column).unwrap_or(column)));
            }
            table = if from.0 == table { to.0 } else { from.0 };
        }
        keys.used_in(Transform::Join)
    }
}

impl Names for Model<'_> {
    fn table(&self, name: &str) -> Option<usize> {
        self.places.get(&*fold(name)).copied()
    }

    fn asset(&self, table: usize) -> Table {
        Table::from(&self.tables[table].name)
    }

    fn missing(&self, table: &str, member: &str) -> Trace {
        match self.dates.get(table) {
            Some((table, column)) => Trace::column(&self.asset(*table), column).used_in(Transform::Transformation),
            None if self.tables.is_empty() => {
                Trace::column(&Table::from(&Content::new(super::TOOL).name(&self.schema, table)), member)
            }
            None => Trace::unknown_source(format!("the model has no table {}", lineage_model::quoted(table))),
        }
    }

    fn member(&self, table: usize, name: &str) -> Option<&str> {
        self.tables[table].members.get(&*fold(name)).map(|member| member.name.as_str())
    }

    fn columns(&self, table: usize) -> Vec<&str> {
        self.tables[table].object.all("column").filter_map(|column| self.member(table, &column.name)).collect()
    }

    fn measure(&self, name: &str) -> Option<Trace> {
        let table = *self.measures.get(&*fold(name))?;
        Some(Trace::column(&self.asset(table), self.member(table, name)?))
    }

    fn only_table_with(&self, column: &str) -> Option<usize> {
        let mut holders = (0..self.tables.len()).filter(|table| self.member(*table, column).is_some());
        holders.next().filter(|_| holders.next().is_none())
    }

    fn function(&self, name: &str) -> Option<&str> {
        self.functions.get(name).copied()
    }

    fn keys_between(&self, from: usize, to: usize) -> Trace {
        self.keys_to(&self.filtered_by(to), from)
    }
}
