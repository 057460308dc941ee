//! Exports of `information_schema.columns`, and live databases.

use serde_json::json;

use super::tally::Tally;
use super::{Input, Settings, postgres, sender};
use crate::cli::client::{Client, items};
use crate::ingest::columns::{Tables, is_header};
use crate::ingest::import::{Translation, graph_import};
use crate::ingest::tabular::Table;
use crate::model::AssetName;

pub fn load(client: &Client, inputs: &[Input], settings: &Settings) -> anyhow::Result<Tally> {
    let mut translation = Translation::new(format!("columns:{}", settings.scope));
    let (mut tally, mut tables) = (Tally::new("column", inputs), Tables::default());
    for input in inputs {
        match input.url() {
            Some(url) if url.starts_with("postgres") => read_database(client, url, &mut translation, &mut tally)?,
            _ => read_export(input, settings, &mut tables, &mut tally),
        }
    }
    if tables.has_gaps {
        tally.warn("rows were lost, so columns are only added, and none is taken to be gone".into());
    }
    tables.translate(&mut translation);
    sender::send(client, translation, settings.prune, &mut tally)?;
    Ok(tally)
}

/// Sends the tables at once, since only the server knows what it calls their database. The views follow with the rest.
fn read_database(client: &Client, url: &str, rest: &mut Translation, tally: &mut Tally) -> anyhow::Result<()> {
    const PLACE: &str =
        "mutation($input: GraphImportInput!) { graphImport(input: $input) { diagnostics { code asset { name } } } }";
    let mut database = postgres::read(url, &rest.origin)?;
    let tables = std::mem::take(&mut database.assets);
    let first = tables.entries.first().map(|entry| entry.item.clone());
    sender::send(client, tables, false, tally)?;
    let reply = client.call(PLACE, json!({ "input": graph_import(&rest.origin, &first) }))?;
    let contested = items(&reply["graphImport"]["diagnostics"]).find(|found| found["code"] == "CATALOG_CONTESTED");
    let renamed = contested.and_then(|found| AssetName::parse(found["asset"]["name"].as_str()?).ok());
    let (catalog, origin) = (renamed.as_ref().map(|name| name.parts().catalog), rest.origin.clone());
    database.view_tasks(&origin, catalog.as_deref()).for_each(|task| rest.add(task.name.clone(), 0, task));
    Ok(())
}

fn read_export(input: &Input, settings: &Settings, tables: &mut Tables, tally: &mut Tally) {
    let (file, defaults) = (input.shown(), settings.defaults());
    let rows = match input.open(&tally.progress).map_err(Into::into).and_then(|reader| Table::open(reader, is_header)) {
        Ok(rows) => rows,
        Err(why) => return tally.skip(&file, why),
    };
    for row in rows {
        let place = format!("{file}:{}", row.as_ref().map_or_else(|fault| &fault.place, |row| &row.place));
        match row.map_err(|fault| fault.why).and_then(|row| tables.add(&row, &place, settings.sql.dialect, defaults)) {
            Ok(None) => {}
            Ok(Some(why)) => tally.pass_over(|| place, why),
            Err(why) => {
                tables.has_gaps = true;
                tally.skip(&place, why);
            }
        }
    }
}
