//! Exports of `information_schema.columns`, and live databases.

use anyhow::Context;
use lineage_connectors::columns::{Tables, is_header};
use lineage_connectors::import::Translation;
use lineage_connectors::tabular::Table;

use super::sink::Sink;
use super::summary::ImportSummary;
use super::{Input, Settings, postgres, sink};
use crate::cli::client::Client;

pub fn load(client: &Client, inputs: &[Input], settings: &Settings) -> anyhow::Result<ImportSummary> {
    let mut translation = Translation::new(format!("columns:{}", settings.scope));
    let mut summary = ImportSummary::new("column", inputs);
    let mut tables = Tables::default();
    for input in inputs {
        match input.url() {
            Some(url) if url.starts_with("postgres") => {
                let database = postgres::read(url).with_context(|| format!("cannot read {}", input.name))?;
                let sink = Sink::new(client, translation.origin.clone());
                let catalog = database.sample().map(|(server, table)| sink.catalog_on(server, table, &mut summary));
                database.translate(catalog.transpose()?.as_deref(), &mut translation);
            }
            _ => read_export(input, settings, &mut tables, &mut summary),
        }
    }
    if tables.has_gaps {
        summary.warn("rows were lost, so columns are only added, and none is taken to be gone".into());
    }
    tables.translate(&mut translation);
    sink::send(client, translation, settings.prune, &mut summary)?;
    Ok(summary)
}

fn read_export(input: &Input, settings: &Settings, tables: &mut Tables, summary: &mut ImportSummary) {
    let file = input.shown();
    let defaults = settings.defaults();
    let rows = match input.open(&summary.progress).map_err(Into::into).and_then(|reader| Table::open(reader, is_header))
    {
        Ok(rows) => rows,
        Err(why) => {
            // An export in several files may be cut within a table.
            tables.has_gaps = true;
            return summary.skip(&file, why);
        }
    };
    for row in rows {
        let place = format!("{file}:{}", row.as_ref().map_or_else(|error| &error.place, |row| &row.place));
        match row.map_err(|error| error.why).and_then(|row| tables.add(&row, &place, settings.sql.dialect, defaults)) {
            Ok(None) => {}
            Ok(Some(why)) => summary.pass_over(|| place, why),
            Err(why) => {
                tables.has_gaps = true;
                summary.skip(&place, why);
            }
        }
    }
}
