//! The `metadata.yaml` and `schema.yaml` that may lie beside a table's query.

use lineage_model::AssetName;
use serde_json::Value;

use crate::input::Input;
use crate::items::{Asset, Column};
use crate::runner::Emitter;
use crate::support::json::{members, text};
use crate::support::yaml::{self, word, words};

const FILES: [&str; 2] = ["metadata.yaml", "schema.yaml"];

/// Whether the file is a query or a view in a folder of its table's own.
pub fn is_described(input: &Input) -> bool {
    matches!(input.file_name(), "query.sql" | "view.sql") && FILES.iter().any(|name| input.neighbour(name).is_some())
}

/// Adds what they say of the table. The query decides which columns it has, where it can.
pub fn describe(table: &AssetName, input: &Input, emitter: &mut Emitter<'_>) {
    let [metadata, schema] = FILES.map(|name| {
        let Some(file) = input.neighbour(name) else { return Value::Null };
        let said = file.read_text(|_| ()).map_err(|error| error.to_string()).and_then(|text| yaml::parse(&text));
        said.map_err(|why| emitter.skip(file.shown(), why)).unwrap_or_default()
    });
    let columns = members(schema.get("fields").unwrap_or(&schema)).iter().filter_map(|field| {
        let data_type = text(&field["type"]).map(String::from);
        Some(Column {
            data_type,
            description: Some(word(&field["description"])),
            ..Column::named(text(&field["name"])?)
        })
    });
    let columns = Some(columns.collect::<Vec<_>>()).filter(|columns| !columns.is_empty());
    let asset = Asset {
        title: Some(word(&metadata["friendly_name"])),
        description: Some(word(&metadata["description"])),
        owners: Some(words(&metadata["owners"])),
        columns_complete: columns.is_some(),
        columns_expected: Some(true),
        columns,
        declared: Some(false),
        ..Asset::named(table)
    };
    emitter.add(&input.name, 0, asset);
}
