//! Rows of `information_schema.columns` as tables with complete lists of columns.

use std::collections::BTreeMap;

use super::defaults::Defaults;
use super::import::{Asset, Column, Member, Translation};
use super::sql::dialect_defaults;
use super::tabular::{Header, Row};
use crate::model::{AssetKind, AssetName, Dialect, Naming, quoted};

/// From what catalogs call a table's type.
pub fn kind_of_table(said: &str) -> Option<AssetKind> {
    let said = said.to_lowercase();
    let kinds = [("materialized", AssetKind::MaterializedView), ("view", AssetKind::View), ("table", AssetKind::Table)];
    kinds.into_iter().find(|(word, _)| said.contains(word)).map(|(_, kind)| kind)
}

pub fn is_header(header: &Header) -> bool {
    header.has("table_name") && header.has("column_name")
}

#[derive(Default)]
struct Listed {
    asset: Asset,
    first_place: String,
    rows: usize,
    /// Each with its position.
    columns: Vec<(f64, Column)>,
}

/// The tables of an export, whose rows may come in any order.
#[derive(Default)]
pub struct Tables {
    listed: BTreeMap<AssetName, Listed>,
    /// Some row was lost, so no list is known to be complete.
    pub has_gaps: bool,
}

impl Tables {
    /// The reason, if the row rightly gives nothing.
    pub fn add(
        &mut self,
        row: &Row,
        place: &str,
        dialect: Option<Dialect>,
        defaults: Defaults<'_>,
    ) -> Result<Option<&'static str>, String> {
        let name = table_name(row, dialect, defaults)?;
        // A column may well be called `null`.
        let column = row.get("field_path").or(row.text("column_name")).ok_or("the row has no column_name")?;
        if Naming::default().leaves_out(&name) {
            return Ok(Some("the column is a system catalog's"));
        }
        if ["is_hidden", "is_system_defined"]
            .iter()
            .any(|flag| row.get(flag).is_some_and(|said| said.eq_ignore_ascii_case("yes")))
        {
            return Ok(Some("the column is a pseudo-column"));
        }
        let number = |text: &str| {
            text.replace(',', ".").parse().map_err(|_| format!("the ordinal_position {} is not a number", quoted(text)))
        };
        let position = row.get("ordinal_position").map(number).transpose()?.unwrap_or(f64::MAX);
        let table = self.listed.entry(name).or_insert_with_key(|name| Listed {
            asset: Asset {
                kind: row.get("table_type").and_then(kind_of_table).map(Member),
                description: row.get("table_comment").map(String::from),
                platform: dialect.map(|dialect| dialect.name().into()),
                ..Asset::named(name)
            },
            first_place: place.into(),
            ..Listed::default()
        });
        let description = row.any(&["comment", "column_comment", "description"]).map(String::from);
        table.columns.push((position, Column { data_type: data_type(row), description, ..Column::named(column) }));
        table.rows += 1;
        Ok(None)
    }

    pub fn translate(self, translation: &mut Translation) {
        for Listed { asset, first_place, rows, mut columns } in self.listed.into_values() {
            // Exports that overlap list a column twice.
            let mut seen = rustc_hash::FxHashSet::default();
            columns.retain(|(_, column)| seen.insert(column.name.clone()));
            columns.sort_by(|a, b| a.0.total_cmp(&b.0));
            let columns = Some(columns.into_iter().map(|(_, column)| column).collect());
            translation.add(first_place, rows, Asset { columns, columns_complete: !self.has_gaps, ..asset });
        }
    }
}

fn table_name(row: &Row, dialect: Option<Dialect>, defaults: Defaults<'_>) -> Result<AssetName, String> {
    let (usual_catalog, usual_schema) = dialect.map(dialect_defaults).unwrap_or_default();
    let catalog = match row.any(&["table_catalog", "database_name"]) {
        // MySQL has no catalogs, and calls them all this.
        Some("def") => defaults.catalog.or(Some("mysql")),
        said => said.or(defaults.catalog).or(usual_catalog),
    };
    let schema = row.any(&["table_schema", "schema_name"]).or(defaults.schema).or(usual_schema);
    AssetName::new(
        catalog.ok_or("the row has no table_catalog; give one with --catalog")?,
        schema.ok_or("the row has no table_schema; give one with --schema")?,
        row.text("table_name").ok_or("the row has no table_name")?,
    )
}

fn data_type(row: &Row) -> Option<String> {
    let said = row.any(&["full_data_type", "column_type", "data_type"])?;
    Some(match (said, row.get("udt_name")) {
        ("USER-DEFINED", Some(own)) => own.into(),
        ("ARRAY", Some(own)) => format!("{}[]", own.trim_start_matches('_')),
        _ => said.into(),
    })
}
