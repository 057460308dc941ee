//! Ingestion, subscribers, and how reads and writes fare beside other work and as the store grows.

use std::io::BufRead;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use anyhow::{Result, ensure};
use fastrand::Rng;
use serde_json::json;

use crate::lineage::{Http, Lineage};
use crate::measure::{CONNECTIONS, Samples, joined, rate, timed, under_load};
use crate::reads::{WHOLE, small_read};
use crate::results::Results;
use crate::warehouse::{COLUMNS, Warehouse};
use crate::{Bench, Options};

const ROUTE: &str = "/api/v1/lineage";
/// The jobs that run again and again.
const JOBS: u64 = 1_000;
/// Single requests timed for one figure.
pub const SINGLES: usize = 300;

/// Numbers every run, and with it every job that is new.
static RUNS: AtomicU64 = AtomicU64::new(JOBS);

/// A completed run that copies ten columns from two of the warehouse's tables.
fn event(warehouse: &Warehouse, job: u64, run: u64) -> String {
    let dataset = |name: &str| format!(r#""namespace":"postgres://warehouse:5432","name":"{name}""#);
    // They lie upstream of what the small reads walk, and so leave those answers alone.
    let inputs = [0, 1].map(|which| dataset(&Warehouse::name(warehouse.source(&mut Rng::with_seed(2 * job + which)))));
    let fields = COLUMNS.iter().enumerate().map(|(place, column)| {
        format!(r#""{column}":{{"inputFields":[{{{},"field":"{column}","transformations":[{{"type":"DIRECT","subtype":"IDENTITY"}}]}}]}}"#, inputs[place % 2])
    });
    let schema = COLUMNS.map(|column| format!(r#"{{"name":"{column}","type":"bigint"}}"#)).join(",");
    let facets = format!(
        r#""schema":{{"fields":[{schema}]}},"columnLineage":{{"fields":{{{}}}}}"#,
        fields.collect::<Vec<_>>().join(",")
    );
    let time = chrono::Utc::now().to_rfc3339();
    let output = dataset(&format!("wh.live.copy_{job}"));
    format!(
        r#"{{"eventType":"COMPLETE","eventTime":"{time}","producer":"https://example.com/bench","run":{{"runId":"00000000-0000-4000-8000-{run:012}"}},"job":{{"namespace":"live","name":"copy_{job}"}},"inputs":[{{{}}},{{{}}}],"outputs":[{{{output},"facets":{{{facets}}}}}]}}"#,
        inputs[0], inputs[1]
    )
}

pub fn rerun(warehouse: &Warehouse) -> String {
    let run = RUNS.fetch_add(1, Ordering::Relaxed);
    event(warehouse, run % JOBS, run)
}

pub fn new_job(warehouse: &Warehouse) -> String {
    let run = RUNS.fetch_add(1, Ordering::Relaxed);
    event(warehouse, run, run)
}

pub fn touch(http: &mut Http, warehouse: &Warehouse) -> Result<()> {
    http.post(ROUTE, &rerun(warehouse)).map(drop)
}

pub fn sender<'a>(
    lineage: &Lineage,
    warehouse: &'a Warehouse,
    event: fn(&Warehouse) -> String,
) -> Result<impl FnMut() -> Result<()> + Send + use<'a>> {
    let mut http = lineage.connect()?;
    Ok(move || http.post(ROUTE, &event(warehouse)).map(drop))
}

fn send_reruns(lineage: &Lineage, warehouse: &Warehouse, count: u64) -> Result<()> {
    let send = || {
        let mut http = lineage.connect()?;
        (0..count / 1_000).try_for_each(|_| {
            let reply = http.post(
                "/api/v1/lineage/batch",
                &format!("[{}]", (0..500).map(|_| rerun(warehouse)).collect::<Vec<_>>().join(",")),
            )?;
            ensure!(String::from_utf8_lossy(reply).contains(r#""status":"success""#), "a batch failed");
            Ok(())
        })
    };
    std::thread::scope(|scope| [scope.spawn(send), scope.spawn(send)].into_iter().try_for_each(joined))
}

/// The times until a write to one server is acknowledged, and until a subscriber of the other has it.
pub fn until_heard(writer: &Lineage, reader: &Lineage, warehouse: &Warehouse) -> Result<(Samples, Samples)> {
    let mut events = reader.connect()?.subscribe("kinds: [ASSET_CREATED]")?.lines();
    let mut http = writer.connect()?;
    let mut writes = Vec::new();
    let mut arrivals = Vec::new();
    for _ in 0..SINGLES {
        let event = new_job(warehouse);
        let started = Instant::now();
        http.post(ROUTE, &event)?;
        writes.push(started.elapsed().as_secs_f64());
        ensure!(events.any(|line| line.is_ok_and(|line| line.contains("wh.live.copy_"))), "the subscription ended");
        arrivals.push(started.elapsed().as_secs_f64());
    }
    Ok((Samples::times(writes), Samples::times(arrivals)))
}

impl Bench<'_> {
    pub fn writes(&self, results: &mut Results) -> Result<()> {
        let repeats = self.options.repeats;
        let period = self.options.period();
        send_reruns(self.lineage, self.warehouse, JOBS)?;
        let columns = self.lineage.connect()?.query(
            r#"{ column(name: "wh.live.copy_7.amount") { upstream(depth: 1) { columns { totalCount } } } }"#,
            json!({}),
        )?;
        ensure!(columns["column"]["upstream"]["columns"]["totalCount"] == 1, "the events' column lineage is missing");
        let theirs = rate(repeats, period, |_| {
            let mut peer = self.postgres.connect()?;
            let insert = peer.prepare("insert into events values ($1::text::jsonb)")?;
            Ok(move || Ok(peer.execute(&insert, &[&rerun(self.warehouse)]).map(drop)?))
        })?;
        results.beside_postgres(
            "durable events of jobs that run again, 16 connections",
            &rate(repeats, period, |_| sender(self.lineage, self.warehouse, rerun))?,
            &theirs,
        );
        let alone = rate(repeats, period, |_| sender(self.lineage, self.warehouse, new_job))?;
        results.beside_postgres("durable events that each add a job and a table", &alone, &theirs);
        self.subscribers(results, &alone)?;

        let idle = timed(SINGLES, small_read(self.lineage, self.warehouse, 3)?)?;
        let (beside, _) = under_load(CONNECTIONS, &|_| sender(self.lineage, self.warehouse, rerun), || {
            timed(SINGLES, small_read(self.lineage, self.warehouse, 4)?)
        })?;
        results.beside("a small read during full-rate ingestion", &beside, "idle", &idle);
        let walker = |_| {
            self.lineage
                .connect()
                .map(|mut http| move || http.ask(WHOLE, json!({ "name": Warehouse::name(Warehouse::ROOT) })).map(drop))
        };
        let (beside, _) = under_load(1, &walker, || timed(10 * SINGLES, small_read(self.lineage, self.warehouse, 5)?))?;
        results.beside("a small read beside a whole-graph walk", &beside, "idle", &idle);
        Ok(())
    }

    fn subscribers(&self, results: &mut Results, alone: &Samples) -> Result<()> {
        let (writes, arrivals) = until_heard(self.lineage, self.lineage, self.warehouse)?;
        results.beside("a write reaching a subscriber", &arrivals, "the write", &writes);

        // One wants everything and never reads. Each other wants one table that is soon to be made, or all that
        // lies upstream of one that is there.
        let count = 1_000.min(self.warehouse.len() as u64 / 10);
        let next = RUNS.load(Ordering::Relaxed);
        let filter = |n| match n {
            0 => String::new(),
            _ if n % 2 == 0 => format!("upstreamOf: \"wh.live.copy_{n}\""),
            _ => format!("pattern: \"wh.live.copy_{}\"", next + 10 * n),
        };
        let mut subscribers =
            (0..count).map(|n| self.lineage.connect()?.subscribe(&filter(n))).collect::<Result<Vec<_>>>()?;
        let beside =
            rate(self.options.repeats, self.options.period(), |_| sender(self.lineage, self.warehouse, new_job))?;
        let wanted = format!("wh.live.copy_{}\"", next + 10);
        ensure!(
            (&mut subscribers[1]).lines().any(|line| line.is_ok_and(|line| line.contains(&wanted))),
            "a subscriber missed its change"
        );
        results.beside(&format!("ingestion with {count} filtered subscribers, one stalled"), &beside, "alone", alone);
        // Re-runs add nothing to the graph, so any growth would be the subscribers' or the runs'.
        let before = self.lineage.memory()?;
        rate(self.options.repeats, self.options.period(), |_| sender(self.lineage, self.warehouse, rerun))?;
        results.size("growth in memory while re-runs pass those subscribers", self.lineage.memory()? - before);
        Ok(())
    }
}

/// A small read and a single write on a tenth of the graph, and after as many unchanged re-runs as there are assets.
pub fn growth(options: &Options, warehouse: &Warehouse, lineage: &Lineage, results: &mut Results) -> Result<()> {
    let singles = |lineage: &Lineage, warehouse: &Warehouse| {
        timed(SINGLES, small_read(lineage, warehouse, 6)?)?;
        anyhow::Ok([
            timed(10 * SINGLES, small_read(lineage, warehouse, 7)?)?,
            timed(SINGLES, sender(lineage, warehouse, new_job)?)?,
        ])
    };
    let mut compare = |after: &[Samples; 2], situation: &str, other: &str, before: &[Samples; 2]| {
        for (work, (after, before)) in ["a small read", "a single write"].into_iter().zip(after.iter().zip(before)) {
            results.beside(&format!("{work} {situation}"), after, other, before);
        }
    };
    if let assets @ 1_000.. = options.assets / 10 {
        let smaller = Warehouse::new(assets);
        let before = singles(&Lineage::loaded(&smaller, None)?, &smaller)?;
        compare(&singles(lineage, warehouse)?, "at full size", &format!("{assets} assets"), &before);
    }
    let before = singles(lineage, warehouse)?;
    send_reruns(lineage, warehouse, options.assets as u64)?;
    compare(&singles(lineage, warehouse)?, &format!("after {} unchanged re-runs", options.assets), "before", &before);
    Ok(())
}
