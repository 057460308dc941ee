//! Two servers on one PostgreSQL with its default settings, on a tenth of the graph.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::Options;
use crate::cluster::Cluster;
use crate::lineage::Lineage;
use crate::measure::{rate, timed};
use crate::reads::small_read;
use crate::results::Results;
use crate::warehouse::Warehouse;
use crate::writes::{SINGLES, rerun, sender, until_heard};

pub fn measure(options: &Options, results: &mut Results) -> Result<()> {
    let warehouse = Warehouse::new((options.assets / 10).max(1_000));
    let database = Cluster::start(&[])?;
    let url = database.url();
    let label = |work: &str| format!("replicas, {} assets: {work}", warehouse.len());
    let first = Lineage::loaded(&warehouse, Some(&url))?;
    let size = database.connect()?.query_one("select pg_total_relation_size('lineage_records')", &[])?;
    results.size(&label("the database once loaded"), size.get::<_, i64>(0) as f64);
    let events = rate(options.repeats, options.period(), |_| sender(&first, &warehouse, rerun))?;
    results.plain(&label("durable events through one server"), &events);

    let mut servers = vec![first];
    let start = timed(1, || Lineage::start(Some(&url)).map(|second| servers.push(second)))?;
    results.plain(&label("starting another"), &start);
    results.plain(&label("a small read"), &timed(SINGLES, small_read(&servers[1], &warehouse, 8)?)?);
    let (writes, arrivals) = until_heard(&servers[0], &servers[1], &warehouse)?;
    results.plain(&label("a single write"), &writes);
    results.plain(&label("a write reaching the other's subscriber"), &arrivals);
    let either = |turn: u64| sender(&servers[turn as usize % 2], &warehouse, rerun);
    results.plain(&label("durable events through both"), &rate(options.repeats, options.period(), either)?);

    let count = |server: &Lineage| server.connect()?.query("{ revision assets(first: 0) { totalCount } }", json!({}));
    ensure!(count(&servers[0])? == count(&servers[1])?, "the replicas differ");
    Ok(())
}
