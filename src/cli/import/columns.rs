//! Exports of `information_schema.columns`, and live databases.

use anyhow::Context;
use lineage_connectors::columns::{Tables, is_header};
use lineage_connectors::import::Translation;
use lineage_connectors::tabular::Table;

use super::sender::Sender;
use super::tally::Tally;
use super::{Input, Settings, postgres, sender};
use crate::cli::client::Client;

pub fn load(client: &Client, inputs: &[Input], settings: &Settings) -> anyhow::Result<Tally> {
    let mut translation = Translation::new(format!("columns:{}", settings.scope));
    let (mut tally, mut tables) = (Tally::new("column", inputs), Tables::default());
    for input in inputs {
        match input.url() {
            Some(url) if url.starts_with("postgres") => {
                let database = postgres::read(url).with_context(|| format!("cannot read {}", input.name))?;
                let sender = Sender::new(client, translation.origin.clone());
                let catalog = database.sample().map(|(server, table)| sender.catalog_on(server, table, &mut tally));
                database.translate(catalog.transpose()?.as_deref(), &mut translation);
            }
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

fn read_export(input: &Input, settings: &Settings, tables: &mut Tables, tally: &mut Tally) {
    let (file, defaults) = (input.shown(), settings.defaults());
    let rows = match input.open(&tally.progress).map_err(Into::into).and_then(|reader| Table::open(reader, is_header)) {
        Ok(rows) => rows,
        Err(why) => {
            // An export in several files may be cut within a table.
            tables.has_gaps = true;
            return tally.skip(&file, why);
        }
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
