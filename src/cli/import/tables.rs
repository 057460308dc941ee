//! The importers whose files are tables of edges: `csv` and `unity-catalog`.

use lineage_connectors::import::Translation;
use lineage_connectors::spreadsheet::{self, Spreadsheet};
use lineage_connectors::tabular::{Header, Row, Table, Unreadable};
use lineage_connectors::unity_catalog::{self, Lineage, Used};

use super::tally::Tally;
use super::{Input, Settings, sender};
use crate::cli::client::Client;

pub fn load_spreadsheets(client: &Client, inputs: &[Input], settings: &Settings) -> anyhow::Result<Tally> {
    let (mut tally, mut sheet) = (Tally::new("row", inputs), Spreadsheet::new(settings.defaults()));
    for input in inputs {
        let add = |place: &str, row: &Row| sheet.add(place, row).map(|()| Used::Yes);
        read(input, spreadsheet::is_header, spreadsheet::HEADERS, &mut tally, add);
    }
    let mut translation = Translation::new(format!("csv:{}", settings.scope));
    sheet.finish(&mut translation);
    sender::send(client, translation, settings.prune, &mut tally)?;
    Ok(tally)
}

pub fn load_unity_catalog(client: &Client, inputs: &[Input], settings: &Settings) -> anyhow::Result<Tally> {
    let (mut tally, mut lineage) = (Tally::new("row", inputs), Lineage::default());
    for input in inputs {
        let add = |place: &str, row: &Row| lineage.add(place, row, settings.dates);
        read(input, unity_catalog::is_header, unity_catalog::HEADERS, &mut tally, add);
    }
    let mut translation = Translation::new(format!("unity-catalog:{}", settings.scope));
    lineage.finish(&mut translation);
    sender::send(client, translation, settings.prune, &mut tally)?;
    Ok(tally)
}

fn read(
    input: &Input,
    is_header: fn(&Header) -> bool,
    headers: &str,
    tally: &mut Tally,
    mut add: impl FnMut(&str, &Row) -> Result<Used, String>,
) {
    let file = input.shown();
    let table = match input.open(&tally.progress).map_err(Unreadable::Io).and_then(|text| Table::open(text, is_header))
    {
        Ok(table) => table,
        Err(why @ Unreadable::OtherHeader(_)) => return tally.skip(&file, format!("{why}: {headers}")),
        Err(why) => return tally.skip(&file, why),
    };
    for row in table {
        let (place, used) = match row {
            Ok(row) => {
                let place = format!("{file}:{}", row.place);
                let used = add(&place, &row);
                (place, used)
            }
            Err(fault) => (format!("{file}:{}", fault.place), Err(fault.why)),
        };
        match used {
            Ok(Used::Yes) => {}
            Ok(Used::No(why)) => tally.pass_over(|| place, why),
            Err(why) => tally.skip(&place, why),
        }
    }
}
