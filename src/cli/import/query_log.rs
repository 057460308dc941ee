//! Query logs, streamed: only a window of statements and the counts of reads are ever in memory.

use lineage_connectors::query_log::{Account, Log, Reading, open};

use super::sink::Sink;
use super::summary::ImportSummary;
use super::{Input, Settings};
use crate::cli::client::Client;

impl Account for ImportSummary {
    fn lost(&mut self, place: String, why: &str) {
        self.skip(&place, why);
    }

    fn passed_over(&mut self, place: &dyn Fn() -> String, why: &str) {
        self.pass_over(place, why);
    }
}

pub fn load(client: &Client, inputs: &[Input], settings: &Settings) -> anyhow::Result<ImportSummary> {
    let origin = format!("query-log:{}", settings.scope);
    let mut summary = ImportSummary::new("statement", inputs);
    let mut log = Log::new(&origin, settings.dbt_project.as_deref());
    let reading = Reading { dialect: settings.sql.dialect, defaults: settings.defaults(), dates: settings.dates };
    let mut sink = Sink::new(client, origin);
    for input in inputs {
        let reader = input.open(&summary.progress).map_err(Into::into);
        let records = match reader.and_then(|reader| open(reader, reading)) {
            Ok(records) => records,
            Err(why) => {
                summary.skip(&input.shown(), why);
                continue;
            }
        };
        log.begin_file(input.shown());
        for (line, record) in records {
            log.add(line, record, &mut summary);
            if log.is_full() {
                log.replay(&mut summary).try_for_each(|entry| sink.add(entry, &mut summary))?;
            }
        }
    }
    let (mut entries, warnings) = log.finish(&mut summary);
    for warning in warnings {
        summary.warn(warning);
    }
    entries.try_for_each(|entry| sink.add(entry, &mut summary))?;
    sink.finish(settings.prune, &mut summary)?;
    Ok(summary)
}
