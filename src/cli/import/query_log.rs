//! Query logs, streamed: only a window of statements and the counts of reads are ever in memory.

use lineage_connectors::query_log::{Account, Log, Reading, open};

use super::sender::Sender;
use super::tally::Tally;
use super::{Input, Settings};
use crate::cli::client::Client;

impl Account for Tally {
    fn lost(&mut self, place: String, why: &str) {
        self.skip(&place, why);
    }

    fn passed_over(&mut self, place: &dyn Fn() -> String, why: &str) {
        self.pass_over(place, why);
    }
}

pub fn load(client: &Client, inputs: &[Input], settings: &Settings) -> anyhow::Result<Tally> {
    let origin = format!("query-log:{}", settings.scope);
    let (mut tally, mut log) = (Tally::new("statement", inputs), Log::new(&origin, settings.dbt_project.as_deref()));
    let reading = Reading { dialect: settings.sql.dialect, defaults: settings.defaults(), dates: settings.dates };
    let mut sender = Sender::new(client, origin);
    for input in inputs {
        let reader = input.open(&tally.progress).map_err(Into::into);
        let records = match reader.and_then(|reader| open(reader, reading)) {
            Ok(records) => records,
            Err(why) => {
                tally.skip(&input.shown(), why);
                continue;
            }
        };
        log.begin_file(input.shown());
        for (line, record) in records {
            log.add(line, record, &mut tally);
            if log.is_full() {
                log.replay(&mut tally).try_for_each(|entry| sender.add(entry, &mut tally))?;
            }
        }
    }
    let (mut entries, warnings) = log.finish(&mut tally);
    warnings.into_iter().for_each(|warning| tally.warn(warning));
    entries.try_for_each(|entry| sender.add(entry, &mut tally))?;
    sender.finish(settings.prune, &mut tally)?;
    Ok(tally)
}
