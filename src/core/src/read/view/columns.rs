//! Which columns a viewer may see, and what else would give a hidden one away: types, checks and schema changes.

use lineage_model::{AssetId, Column, ColumnId, SchemaChange, Sym, fold};

use super::View;
use crate::graph::{Place, Records};
use crate::plan::Authority;

impl View {
    pub(in crate::read) fn shows_place(&self, (asset, column): Place) -> bool {
        self.may_read(asset) && column.is_none_or(|column| self.may_read_column(column))
    }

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

    pub(in crate::read) fn visible_columns(&self, asset: AssetId) -> Vec<&Column> {
        let mut columns = self.graph().asset(asset).columns.in_order();
        let judged = self.judged(asset);
        if self.permissions().hides_columns_of(judged) {
            columns.retain(|column| self.permissions().may_read_column(judged, &column.name));
        }
        columns
    }

    pub(in crate::read) fn type_text(&self, column: ColumnId, data_type: &Option<Sym>) -> Option<String> {
        Some(self.shown_type(self.today().place(column).0, data_type.as_ref()?).to_owned())
    }

    /// Checks are often named after their columns, and after the tables that they compare.
    pub(in crate::read) fn may_read_check(&self, asset: AssetId, name: &str, column: Option<&str>) -> bool {
        let permissions = self.permissions();
        if !permissions.reads_everything() && self.joined_name_names_hidden(name, &[asset]) {
            return false;
        }
        let asset = self.judged(asset);
        let mut hidden = asset.columns.slots.iter().filter(|column| !permissions.may_read_column(asset, &column.name));
        !permissions.hides_columns_of(asset)
            || (column.is_none_or(|column| permissions.may_read_column(asset, column))
                && !hidden.any(|column| fold(name).contains(&*fold(&column.name))))
    }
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
