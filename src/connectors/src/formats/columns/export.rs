//! Rows of `information_schema.columns` as tables with complete lists of columns.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use lineage_model::defaults::{Defaults, dialect_defaults};
use lineage_model::{AssetName, Dialect, Naming, fold, quoted, same_without_case};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::items::{Asset, Column};
use crate::runner::{Cause, Emitter};
use crate::support::kind_of_table;
use crate::support::rows::{Layout, RowOutcome};
use crate::support::tabular::Row;

const SAME_BUT_FOR_CASE: Cause = Cause {
    what: "tables whose names differ only in case are one asset",
    fix: "set case_sensitive = true in their [[catalog]] of the configuration",
};

/// The position of a column whose row gives none.
const UNPLACED: f64 = f64::MAX;

pub const LAYOUT: Layout =
    Layout { is_header: |header| header.has("table_name") && header.has("column_name"), needs: None };

#[derive(Default)]
struct Listed {
    asset: Asset,
    first_place: String,
    /// Each with its position.
    columns: Vec<(f64, Column)>,
}

/// The tables of an export, whose rows may come in any order.
#[derive(Default)]
pub struct Tables {
    listed: BTreeMap<AssetName, Listed>,
}

impl Tables {
    pub fn add(
        &mut self,
        row: &Row,
        place: &str,
        dialect: Option<Dialect>,
        defaults: Defaults<'_>,
    ) -> Result<RowOutcome, String> {
        let name = table_name(row, dialect, defaults)?;
        // A column may well be called `null`.
        let column = row.get("field_path").or(row.text("column_name")).ok_or("the row has no column_name")?;
        let is_own = dialect.is_some_and(|dialect| lineage_model::is_system(dialect.name(), &name.parts()));
        if is_own || Naming::default().leaves_out(&name) {
            return Ok(RowOutcome::PassedOver("the column is a system catalog's"));
        }
        if ["is_hidden", "is_system_defined"]
            .iter()
            .any(|flag| row.get(flag).is_some_and(|said| said.eq_ignore_ascii_case("yes")))
        {
            return Ok(RowOutcome::PassedOver("the column is a pseudo-column"));
        }
        let number = |text: &str| {
            text.replace(',', ".").parse().map_err(|_| format!("the ordinal_position {} is not a number", quoted(text)))
        };
        let position = row.get("ordinal_position").map(number).transpose()?.unwrap_or(UNPLACED);
        let table = self.listed.entry(name).or_insert_with_key(|name| Listed {
            asset: Asset {
                kind: row.get("table_type").and_then(kind_of_table),
                description: row.get("table_comment").map(String::from),
                platform: dialect.map(|dialect| dialect.name().into()),
                ..Asset::named(name)
            },
            first_place: place.into(),
            ..Listed::default()
        });
        let description = row.any(&["comment", "column_comment", "description"]).map(String::from);
        table.columns.push((position, Column { data_type: data_type(row), description, ..Column::named(column) }));
        Ok(RowOutcome::Used)
    }

    pub fn emit(self, columns_complete: bool, emitter: &mut Emitter<'_>) {
        let mut namesakes = BTreeMap::<_, Vec<_>>::new();
        for (name, table) in self.listed {
            namesakes.entry(fold(name.as_str()).into_owned()).or_default().push(table);
        }
        for mut tables in namesakes.into_values() {
            if are_one_table(&tables) {
                // The commonest spelling counts.
                tables.sort_by_key(|table| Reverse(table.columns.len()));
                let others: Vec<_> = tables.drain(1..).flat_map(|table| table.columns).collect();
                tables[0].columns.extend(others);
            } else {
                let names: Vec<_> = tables.iter().map(|table| quoted(&table.asset.name)).collect();
                emitter.warn(
                    SAME_BUT_FOR_CASE,
                    format!(
                        "{} differ only in case, so they are one asset unless their [[catalog]] is case_sensitive",
                        names.join(" and ")
                    ),
                );
            }
            for table in tables {
                table.emit(columns_complete, emitter);
            }
        }
    }
}

impl Listed {
    fn emit(self, columns_complete: bool, emitter: &mut Emitter<'_>) {
        let Self { asset, first_place, mut columns } = self;
        let rows = columns.len();
        // Exports that overlap list a column twice, perhaps in another case.
        let mut names = FxHashSet::default();
        let mut places = FxHashSet::default();
        columns.retain(|(position, column)| {
            let is_new_there =
                *position == UNPLACED || places.insert((position.to_bits(), fold(&column.name).into_owned()));
            is_new_there && names.insert(column.name.clone())
        });
        columns.sort_by(|a, b| a.0.total_cmp(&b.0));
        let columns = Some(columns.into_iter().map(|(_, column)| column).collect());
        emitter.add(first_place, rows, Asset { columns, columns_complete, ..asset });
    }
}

/// Whether these spellings of a name agree on which column stands at each position.
fn are_one_table(spellings: &[Listed]) -> bool {
    let mut names = FxHashMap::default();
    let mut placed = spellings.iter().flat_map(|table| &table.columns).filter(|(position, _)| *position != UNPLACED);
    spellings.len() == 1
        || placed.all(|(position, column)| {
            same_without_case(names.entry(position.to_bits()).or_insert(column.name.as_str()), &column.name)
        })
}

/// Without the quotes in which SQL would have it.
fn bare(part: &str) -> &str {
    let inside = |(open, close): &(char, char)| part.strip_prefix(*open)?.strip_suffix(*close);
    [('"', '"'), ('`', '`'), ('[', ']'), ('\'', '\'')].iter().find_map(inside).map_or(part, str::trim)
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
        bare(catalog.ok_or("the row has no table_catalog; give one with --catalog")?),
        bare(schema.ok_or("the row has no table_schema; give one with --schema")?),
        bare(row.text("table_name").ok_or("the row has no table_name")?),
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
