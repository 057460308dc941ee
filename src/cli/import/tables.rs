//! The importers whose files are tables of edges: `csv` and `unity-catalog`.

use lineage_connectors::import::Translation;
use lineage_connectors::spreadsheet::{self, Spreadsheet};
use lineage_connectors::tabular::{Header, Row, Table, Unreadable};
use lineage_connectors::unity_catalog::{self, Lineage, Used};

use super::summary::ImportSummary;
use super::{Input, Settings, sink};
use crate::cli::client::Client;

pub fn load_spreadsheets(client: &Client, inputs: &[Input], settings: &Settings) -> anyhow::Result<ImportSummary> {
    let mut summary = ImportSummary::new("row", inputs);
    let mut sheet = Spreadsheet::new(settings.defaults());
    for input in inputs {
        let add = |place: &str, row: &Row| sheet.add(place, row).map(|()| Used::Yes);
        read(input, spreadsheet::is_header, spreadsheet::HEADERS, &mut summary, add);
    }
    let mut translation = Translation::new(format!("csv:{}", settings.scope));
    sheet.finish(&mut translation);
    sink::send(client, translation, settings.prune, &mut summary)?;
    Ok(summary)
}

pub fn load_unity_catalog(client: &Client, inputs: &[Input], settings: &Settings) -> anyhow::Result<ImportSummary> {
    let mut summary = ImportSummary::new("row", inputs);
    let mut lineage = Lineage::default();
    for input in inputs {
        let add = |place: &str, row: &Row| lineage.add(place, row, settings.dates);
        read(input, unity_catalog::is_header, unity_catalog::HEADERS, &mut summary, add);
    }
    let mut translation = Translation::new(format!("unity-catalog:{}", settings.scope));
    lineage.finish(&mut translation);
    sink::send(client, translation, settings.prune, &mut summary)?;
    Ok(summary)
}

fn read(
    input: &Input,
    is_header: fn(&Header) -> bool,
    headers: &str,
    summary: &mut ImportSummary,
    mut add: impl FnMut(&str, &Row) -> Result<Used, String>,
) {
    let file = input.shown();
    let table =
        match input.open(&summary.progress).map_err(Unreadable::Io).and_then(|text| Table::open(text, is_header)) {
            Ok(table) => table,
            Err(why @ Unreadable::OtherHeader(_)) => return summary.skip(&file, format!("{why}: {headers}")),
            Err(why) => return summary.skip(&file, why),
        };
    for row in table {
        let (place, used) = match row {
            Ok(row) => {
                let place = format!("{file}:{}", row.place);
                let used = add(&place, &row);
                (place, used)
            }
            Err(error) => (format!("{file}:{}", error.place), Err(error.why)),
        };
        match used {
            Ok(Used::Yes) => {}
            Ok(Used::No(why)) => summary.pass_over(|| place, why),
            Err(why) => summary.skip(&place, why),
        }
    }
}
