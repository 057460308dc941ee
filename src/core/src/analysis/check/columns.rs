//! Finding a column by its name, in constant time however wide its table is.

use std::cell::RefCell;

use lineage_model::{AssetId, ColumnId, Found, find_column, fold};
use rustc_hash::FxHashMap;

use crate::graph::{Graph, Records};

pub struct ColumnIndex<'a> {
    graph: &'a Graph,
    /// By table and lower-case name.
    tables: RefCell<FxHashMap<AssetId, FxHashMap<String, Vec<ColumnId>>>>,
}

impl<'a> ColumnIndex<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        Self { graph, tables: RefCell::default() }
    }

    /// Whether or not the table still has it.
    pub fn find(&self, table: AssetId, name: &str) -> Option<ColumnId> {
        let mut tables = self.tables.borrow_mut();
        let columns = tables.entry(table).or_insert_with(|| {
            let mut columns = FxHashMap::<_, Vec<_>>::default();
            for column in &self.graph.asset(table).columns.slots {
                columns.entry(fold(&column.name).into_owned()).or_default().push(column.id);
            }
            columns
        });
        let namesakes = columns.get(&*fold(name))?.iter().map(|id| (*id, self.graph.column(*id).name.as_str()));
        if let Found::One(id) = find_column(namesakes, name) { Some(id) } else { None }
    }
}
