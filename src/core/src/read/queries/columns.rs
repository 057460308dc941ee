//! Columns as a viewer sees them.

use lineage_model::{
    AssetId, AssetName, Column, ColumnId, Facts, Found, FullName, ListStamp, SchemaChange, Sym, find_column, fold,
    same_without_case,
};

use crate::graph::{Graph, Records};
use crate::plan::Authority;
use crate::read::view::{Authorized, Key, Keyed, Listing, Page, Paging, ReadError, View};

impl Keyed for ColumnId {
    fn key<'a>(&'a self, graph: &'a Graph) -> Key<'a> {
        Key::of([graph.asset(graph.place(*self).0).name.as_str(), &graph.column(*self).name])
    }
}

impl Authorized<ColumnId> {
    fn record(&self) -> &Column {
        self.graph().column(self.item)
    }

    pub fn id(&self) -> String {
        self.view.dated(self.key())
    }

    pub fn key(&self) -> String {
        self.view.sources().ids.id("column", self.item.0)
    }

    pub fn asset(&self) -> Authorized<AssetId> {
        self.view.seen(self.graph().place(self.item).0)
    }

    pub fn name(&self) -> &str {
        &self.record().name
    }

    pub fn full_name(&self) -> String {
        self.graph().asset(self.graph().place(self.item).0).name.column(self.name())
    }

    pub fn data_type(&self) -> Option<&str> {
        Some(self.view.shown_type(self.graph().place(self.item).0, self.record().data_type.as_ref()?))
    }

    pub fn facts(&self) -> &Facts {
        self.record().facts()
    }
}

impl Authorized<AssetId> {
    /// In their order.
    pub(in crate::read) fn visible_columns(&self) -> Vec<&Column> {
        self.view.visible_columns(self.item)
    }

    pub fn columns(&self, paging: Paging<'_>) -> Result<Page<ColumnId>, ReadError> {
        self.page(("columns", ()), paging, |asset| {
            Ok(Listing::from_levels((0..).zip(asset.visible_columns()).map(|(place, column)| (place, vec![column.id]))))
        })
    }

    /// The exact match, else the only match without case.
    pub fn column(&self, name: &str) -> Option<Authorized<ColumnId>> {
        let namesakes = self.record().columns.present().filter(|column| same_without_case(&column.name, name));
        let visible = namesakes.filter(|column| self.view.may_read_column(column.id));
        match find_column(visible.map(|column| (column.id, column.name.as_str())), name) {
            Found::One(id) => Some(self.view.seen(id)),
            _ => None,
        }
    }
}

/// What SQL analysis is told of a table.
#[derive(Clone, Debug, Default)]
pub struct KnownColumns {
    /// Those that the viewer may read. None without a complete list, and for a hidden table.
    pub names: Option<Vec<Sym>>,
    /// Stands for the whole list, hidden columns too, and only ever tells the engine when to analyse again.
    pub fingerprint: u64,
    pub stamp: Option<ListStamp>,
}

/// `struct` for `struct<city:string>`, and `array` for a list of those. A type that names no fields stays whole.
fn without_fields(data_type: &str) -> &str {
    const WITH_FIELDS: [&str; 7] = ["struct", "row", "record", "tuple", "nested", "object", "{"];
    let lower = fold(data_type);
    match data_type.find(['<', '(', '{']).filter(|_| WITH_FIELDS.iter().any(|word| lower.contains(word))) {
        Some(0) => "struct",
        Some(end) => data_type[..end].trim_end(),
        None => data_type,
    }
}

impl View {
    /// It depends on the grants alone, so that what follows from it does not tell whether such a column exists.
    pub(in crate::read) fn may_hide_columns(&self, asset: AssetId) -> bool {
        self.permissions().hides_columns_of(self.judged(asset))
    }

    /// A struct's type names its fields, which are columns that may be hidden.
    pub(in crate::read) fn shown_type<'a>(&self, asset: AssetId, data_type: &'a str) -> &'a str {
        if self.may_hide_columns(asset) { without_fields(data_type) } else { data_type }
    }

    /// The newest change to known columns of which the viewer may see some part.
    pub(in crate::read) fn last_schema_change(&self, asset: AssetId) -> Option<&SchemaChange> {
        let mut schema_changes = self.graph().asset(asset).extras().schema_changes.iter();
        schema_changes.rfind(|schema_change| schema_change.edits.iter().any(|edit| self.shows_edit(Some(asset), edit)))
    }

    fn visible_columns(&self, asset: AssetId) -> Vec<&Column> {
        let mut columns = self.graph().asset(asset).columns.in_order();
        let judged = self.judged(asset);
        if self.permissions().hides_columns_of(judged) {
            columns.retain(|column| self.permissions().may_read_column(judged, &column.name));
        }
        columns
    }

    pub fn column(&self, name: &FullName) -> Option<Authorized<ColumnId>> {
        self.asset(&name.asset)?.column(name.column.as_ref()?)
    }

    pub fn known_columns(&self, table: &AssetName) -> KnownColumns {
        let Some(id) = self.graph().find_asset(table) else { return KnownColumns::default() };
        let columns = &self.graph().asset(id).columns;
        let stamp = columns.list.filter(|_| self.may_read(id));
        let names = stamp.map(|_| self.visible_columns(id).into_iter().map(|column| column.name.clone()).collect());
        KnownColumns { names, fingerprint: columns.fingerprint(), stamp }
    }
}
