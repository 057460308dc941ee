//! Exports of `information_schema.columns`, and live databases.

use super::tally::Tally;
use super::{Input, Settings, sender};
use crate::cli::client::Client;
use crate::ingest::columns::{Defaults, Tables, is_header};
use crate::ingest::import::Translation;
use crate::ingest::tabular::Table;

pub fn load(client: &Client, inputs: &[Input], settings: &Settings) -> anyhow::Result<Tally> {
    let mut translation = Translation::new(format!("columns:{}", settings.scope));
    let (mut tally, mut tables) = (Tally::new("column", inputs), Tables::default());
    for input in inputs {
        read_export(input, settings, &mut tables, &mut tally);
    }
    if tables.has_gaps {
        tally.warn("rows were lost, so columns are only added, and none is taken to be gone".into());
    }
    tables.translate(&mut translation);
    sender::send(client, translation, settings.prune, &mut tally)?;
    Ok(tally)
}

fn read_export(input: &Input, settings: &Settings, tables: &mut Tables, tally: &mut Tally) {
    let (file, options) = (input.shown(), &settings.sql);
    let defaults =
        Defaults { dialect: options.dialect, catalog: options.catalog.as_deref(), schema: options.schema.as_deref() };
    let rows = match input.open(&tally.progress).map_err(Into::into).and_then(|reader| Table::open(reader, is_header)) {
        Ok(rows) => rows,
        Err(why) => return tally.skip(&file, why),
    };
    for row in rows {
        let place = format!("{file}:{}", row.as_ref().map_or_else(|fault| &fault.place, |row| &row.place));
        match row.map_err(|fault| fault.why).and_then(|row| tables.add(&row, &place, defaults)) {
            Ok(None) => {}
            Ok(Some(why)) => tally.pass_over(|| place, why),
            Err(why) => {
                tables.has_gaps = true;
                tally.skip(&place, why);
            }
        }
    }
}
